//! Runs statements on a HiveServer2. The numbers are the fields of its `TCLIService.thrift`.

mod discovery;
mod http;
mod https;
mod login;
mod url;
mod zookeeper;

use std::time::Duration;

use tracing::info;

pub use self::login::USUAL_URL;
use self::login::{Login, Transport};
use self::url::Server;
pub use self::url::server_spec;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::thrift::Struct;
use crate::data::error::{Error, ErrorKind, Result, on_one_line, quoted};

/// Version 8 of the HiveServer2 protocol, counted from 0. Every Hive since 1.2 supports it.
const PROTOCOL: i32 = 7;

pub struct Session {
    transport: Transport,
    handle: Struct,
    /// Whose session it is.
    user: String,
    /// The server's own, with its host's name filled in.
    principal: Option<String>,
}

impl Session {
    /// Opens it on the first server that accepts.
    pub fn open(spec: &DatabaseSpec, access: &Access) -> Result<Self> {
        let login = Login::new(spec, access)?;
        let mut outcome = Err(Error::invalid("the URL names no host"));
        for (index, server) in login.servers()?.iter().enumerate() {
            outcome = outcome.or_else(|earlier: Error| {
                Self::open_on(server, &login).map_err(|error| if index > 0 { earlier.also(error) } else { error })
            });
        }
        login.url.unused.report_unused();
        outcome
    }

    fn open_on(server: &Server, login: &Login) -> Result<Self> {
        let mut transport = login.connect(server)?;
        let request = Struct::new().with(1, PROTOCOL).with(2, login.user()).with(4, &login.session_settings(server));
        let handle = call(&mut transport, "OpenSession", request)?.part(3).clone();
        let user = login.proxied(server).unwrap_or(login.user()).to_owned();
        let host = server.host.name.to_lowercase();
        let principal = server.principal.as_ref().map(|principal| principal.replace("_HOST", &host));
        Ok(Self { transport, handle, user, principal })
    }

    /// An error of the kind `Database` is the server's word that the statement has failed.
    pub fn execute(&mut self, statement: &str) -> Result<()> {
        info!("HiveServer2: {}", on_one_line(statement));
        self.run(statement).map(drop)
    }

    /// Gives the handle of the finished operation.
    fn run(&mut self, statement: &str) -> Result<Struct> {
        const FINISHED: i64 = 2;
        let request = Struct::new().with(1, self.handle.clone()).with(2, statement).with(4, true);
        let operation = call(&mut self.transport, "ExecuteStatement", request)?.part(2).clone();
        loop {
            let status = call(&mut self.transport, "GetOperationStatus", Struct::new().with(1, operation.clone()));
            let status = status.map_err(|error| error.with_kind(ErrorKind::Connection))?;
            match status.number(2) {
                FINISHED => return Ok(operation),
                // It is new, running or pending.
                0 | 1 | 7 => std::thread::sleep(Duration::from_millis(100)),
                _ => return Err(Error::database(format!("HiveServer2 says: {}", on_one_line(status.text(5))))),
            }
        }
    }

    /// The first row of a statement whose first column is a string.
    pub fn first_text(&mut self, statement: &str) -> Result<Option<String>> {
        const FETCH_NEXT: i32 = 0;
        let request = Struct::new().with(1, self.run(statement)?).with(2, FETCH_NEXT).with(3, 1_i64);
        let reply = call(&mut self.transport, "FetchResults", request)?;
        let column = reply.part(3).list(3).first();
        Ok(column.and_then(|column| column.as_struct().part(7).list(1).first()).map(|value| value.text().to_owned()))
    }

    fn setting(&mut self, name: &str) -> Result<String> {
        let line = self.first_text(&format!("SET {name}"))?.unwrap_or_default();
        match line.split_once('=') {
            Some((_, value)) => Ok(value.trim().to_owned()),
            None => Err(Error::database(format!("HiveServer2 answers SET {name} with {}", quoted(line)))),
        }
    }

    /// The user as whom the server reads files for this session.
    pub fn file_user(&mut self, access: &Access) -> Result<String> {
        if self.setting("hive.server2.enable.doAs")?.eq_ignore_ascii_case("true") {
            // Hive cuts off a host or a domain.
            return Ok(self.user.split(['/', '@']).next().unwrap_or_default().to_owned());
        }
        let rules = access.settings.name_rules().ok();
        let by_rules = self.principal.as_ref().zip(rules).and_then(|(principal, rules)| rules.user_of(principal).ok());
        by_rules.map_or_else(|| self.setting("system:user.name"), Ok)
    }

    pub fn ignore_stop(&mut self) {
        self.transport.ignore_stop();
    }
}

fn call(transport: &mut Transport, method: &str, request: Struct) -> Result<Struct> {
    let reply = transport
        .call(method, &Struct::new().with(1, request))?
        .ok_or_else(|| Error::invalid("the URL's port is no HiveServer2's"))?;
    match reply.part(0).part(1) {
        status if status.number(1) <= 2 => Ok(reply.part(0).clone()),
        status => Err(Error::database(format!("HiveServer2 says: {}", on_one_line(status.text(5))))),
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // The server also ends a session whose connection closes or, over HTTP, that stays idle.
        let _ = call(&mut self.transport, "CloseSession", Struct::new().with(1, self.handle.clone()));
    }
}

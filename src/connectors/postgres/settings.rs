//! A session's settings, also behind a pooler.
//!
//! A pooler may lend its server connection to another client after each transaction. A plain `SET` would then be lost
//! to this client, and would change the other's results. So there, every transaction starts with the settings anew.

use std::io;
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::client::{Client, bind};
use super::login::Login;
use crate::connectors::shared::sql::Session;
use crate::connectors::shared::sql::postgres::session::SPELLINGS;
use crate::data::control::Control;
use crate::data::error::Result;
use crate::formats::values::Zone;
use crate::formats::values::calendar::SECOND;

/// Each with the version that brought it. They are meant for short statements, while one split or one load may take
/// hours, and a connection may wait as long for the others.
const TIME_LIMITS: [(&str, u32); 3] =
    [("statement_timeout", 10), ("idle_session_timeout", 14), ("transaction_timeout", 17)];

impl Client {
    /// A session for a table's rows. Without a `zone` it is in the server's, as `psql` would open it.
    pub fn for_rows(login: &Login, control: &Arc<Control>, zone: Option<&str>) -> Result<Self> {
        let mut client = Self::connect(login, control)?;
        let mut settings = SPELLINGS.to_vec();
        settings.push(("client_min_messages", "error"));
        for (name, since) in TIME_LIMITS {
            if client.version.is_at_least(&[since]) && !login.sets(name) {
                settings.push((name, "0"));
            }
        }
        client.set(&settings)?;
        if let Some(zone) = zone {
            client.set_zone(zone)?;
        }
        Ok(client)
    }

    /// A session for single statements, as the JDBC driver would open it.
    pub fn for_statements(login: &Login, control: &Arc<Control>, zone: &str) -> Result<Self> {
        let mut client = Self::connect(login, control)?;
        client.set(&SPELLINGS)?;
        client.set_zone(zone)?;
        Ok(client)
    }

    /// Call it outside a transaction.
    pub fn set(&mut self, settings: &[(&'static str, &str)]) -> Result<()> {
        if self.is_pooled {
            self.local_settings.extend(settings.iter().map(|(name, value)| (*name, (*value).to_owned())));
            return Ok(());
        }
        let statement = |(name, value): &(&str, &str)| format!("SET {name} = {}", self.quote_text(value));
        self.run(&settings.iter().map(statement).collect::<Vec<_>>().join("; "))
    }

    pub fn reset(&mut self, name: &str) -> Result<()> {
        if self.is_pooled {
            self.local_settings.remove(name);
            return Ok(());
        }
        self.run(&format!("RESET {name}"))
    }

    pub fn make_read_only(&mut self) -> Result<()> {
        let name = if self.is_pooled { "transaction_read_only" } else { "default_transaction_read_only" };
        self.set(&[(name, "on")])
    }

    /// For statements that may not follow another in one request, such as `COMMIT PREPARED` and `VACUUM`.
    pub fn send_no_more_settings(&mut self) {
        self.local_settings.clear();
    }

    /// In another zone, a time in the user's SQL would select other rows. Poolers keep the zone for each client.
    fn set_zone(&mut self, name: &str) -> Result<()> {
        // The server would read `GMT+08:00` as west of Greenwich.
        let offset = name.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let is_an_offset =
            offset.starts_with(['+', '-']) && !offset.contains(|letter: char| letter.is_ascii_alphabetic());
        let zone = Zone::named(name)?;
        let setting = if is_an_offset {
            format!("INTERVAL '{} seconds'", zone.wall_clock(0) / SECOND)
        } else {
            self.quote_text(zone.rules().iana_name().unwrap_or(name))
        };
        let set = self.run(&format!("SET TIME ZONE {setting}"));
        set.map_err(|error| error.and("Set TZ to a zone that the server knows, such as UTC"))
    }

    /// The names and quoted values that the next request must begin with.
    fn due_settings(&self) -> Vec<(&'static str, String)> {
        if self.is_in_transaction {
            return Vec::new();
        }
        self.local_settings.iter().map(|(name, value)| (*name, self.quote_text(value))).collect()
    }

    /// Sends statements in the simple protocol.
    pub fn send_query(&mut self, sql: &str) -> Result<()> {
        let settings = self.due_settings();
        let start: String = settings.iter().map(|(name, value)| format!("SET LOCAL {name} = {value}; ")).collect();
        self.send(|out| frontend::query(&(start + sql), out))?;
        self.skip_answers(settings.len())
    }

    /// Sends a statement in the extended protocol, and the `rest` of its messages.
    pub fn send_parse(&mut self, sql: &str, rest: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let settings = self.due_settings();
        let calls: Vec<_> =
            settings.iter().map(|(name, value)| format!("set_config('{name}', {value}, true)")).collect();
        self.send(|out| {
            if !calls.is_empty() {
                frontend::parse("", &format!("SELECT {}", calls.join(", ")), [], out)?;
                bind([], out)?;
                frontend::execute("", 0, out)?;
            }
            frontend::parse("", sql, [], out)?;
            rest(out)?;
            frontend::sync(out);
            Ok(())
        })?;
        self.skip_answers(calls.len().min(1))
    }

    fn skip_answers(&mut self, mut statements: usize) -> Result<()> {
        while statements > 0 {
            match self.receive() {
                Ok(Message::CommandComplete(_)) => statements -= 1,
                Ok(_) => {}
                Err(error) => return Err(self.ready_after(error)),
            }
        }
        Ok(())
    }
}

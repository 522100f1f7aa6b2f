//! A blocking client for as much of PostgreSQL's protocol as planning, reading and COPY need.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::{
    COMMAND_COMPLETE_TAG, DATA_ROW_TAG, DataRowBody, ErrorResponseBody, Message,
};
use postgres_protocol::message::frontend;

use super::known_tables::KnownTables;
use super::login::Login;
use super::pooler;
use super::types::Field;
use crate::connectors::shared::net::socket::{CANCEL_TIMEOUT, Socket, first_available};
use crate::connectors::shared::net::url::Host;
use crate::connectors::shared::net::version::Version;
use crate::connectors::shared::sql::postgres::errors;
use crate::connectors::shared::sql::{Row, Session, one_line, text};
use crate::data::control::Control;
use crate::data::error::{Cause, Error, ErrorKind, Result};

pub const HEADER_BYTES: usize = 5;
const NO_AUTHORIZATION: [u8; 5] = *b"28000";
const OLDEST: [u32; 1] = [10];
/// They speak PostgreSQL's protocol, but lack its catalogue, its locks or its snapshots.
const OTHER_PRODUCTS: [&str; 2] = ["Redshift", "CockroachDB"];
const DISTRIBUTED: [&str; 2] = ["Greenplum", "Cloudberry"];

pub struct Client {
    pub socket: Socket,
    /// What a cancel request must show.
    pub backend_key: (i32, i32),
    /// The line of COPY's input that the last error was about.
    pub failed_copy_line: Option<u64>,
    /// The constraint that it was about.
    pub failed_constraint: Option<String>,
    pub version: Version,
    /// Whether a pooler has made up the process number. Each transaction may then run in another session.
    pub is_pooled: bool,
    pub is_in_transaction: bool,
    /// What each transaction starts with, behind a pooler.
    pub local_settings: BTreeMap<&'static str, String>,
    /// Whether it waits for a lock only for one [turn](crate::connectors::shared::sql::postgres::lock_turns).
    pub takes_turns: bool,
    pub known: KnownTables,
}

impl Client {
    pub fn connect(login: &Login, control: &Arc<Control>) -> Result<Self> {
        first_available(&login.hosts, |host| Self::connect_to(host, login, control))
    }

    fn new(socket: Socket) -> Self {
        Self {
            socket,
            backend_key: (0, 0),
            failed_copy_line: None,
            failed_constraint: None,
            version: Version::default(),
            is_pooled: false,
            is_in_transaction: false,
            local_settings: BTreeMap::new(),
            takes_turns: false,
            known: KnownTables::default(),
        }
    }

    fn log_in(host: &Host, login: &Login, control: &Arc<Control>) -> Result<Self> {
        let mut client = Self::new(Socket::connect(host, login.connect_timeout, control)?);
        client.encrypt(login)?;
        let Err(mut error) = client.authenticate(login) else { return Ok(client) };
        if error.kind == ErrorKind::Database {
            error = error.with_kind(ErrorKind::Connection).within(format_args!("{host} refused the login"));
        }
        // A `hostnossl` line lets in only connections without TLS.
        let has_no_rule = matches!(error.cause, Some(Cause::Server { state: NO_AUTHORIZATION, .. }));
        if has_no_rule && client.socket.has_tls() && login.may_go_without_tls() {
            return Self::log_in(host, &Login { tls: None, ..login.clone() }, control)
                .map_err(|other| error.also(other));
        }
        Err(error)
    }

    fn connect_to(host: &Host, login: &Login, control: &Arc<Control>) -> Result<Self> {
        let mut client = Self::log_in(host, login, control)?;
        client.limit_silence(login)?;
        client.end_on_stop(login, control)?;
        let server = client
            .first_row("SELECT version(), pg_backend_pid()")
            .map_err(|error| pooler::explain_wait(error, host))?;
        client.version = Version::new(text(&server, 0));
        client.version.refuse_products(&OTHER_PRODUCTS)?;
        let product = client.version.product(&DISTRIBUTED).map(|product| format!("{product} on PostgreSQL"));
        client.version.refuse_before(product.as_deref().unwrap_or("PostgreSQL"), &OLDEST)?;
        client.is_pooled = text(&server, 1) != client.backend_key.0.to_string();
        if let Some(wants_standby) = login.wants_standby
            && (text(&client.first_row("SELECT pg_is_in_recovery()")?, 0) == "t") != wants_standby
        {
            let role = if wants_standby { "secondary" } else { "primary" };
            return Err(Error::connection(format!("{} is not of the targetServerType {role}", client.socket.host)));
        }
        Ok(client)
    }

    pub fn limit_silence(&mut self, login: &Login) -> Result<()> {
        if login.socket_timeout.is_some() {
            return self.socket.set_timeout(login.socket_timeout);
        }
        let asker = login.clone();
        let host = self.socket.host.clone();
        let process = self.backend_key.0;
        self.socket.watch(login.silence_timeout, move || Self::is_working(&host, &asker, process))
    }

    /// The product that keeps a table's rows on other servers, which a snapshot taken here does not reach.
    pub fn distributed_product(&mut self) -> Result<Option<&'static str>> {
        if self.has_rows("pg_catalog.pg_extension WHERE extname = 'citus'")? {
            return Ok(Some("Citus"));
        }
        Ok(self.version.product(&DISTRIBUTED))
    }

    pub fn end_on_stop(&mut self, login: &Login, control: &Arc<Control>) -> Result<()> {
        let login = login.clone();
        let host = self.socket.host.clone();
        let key = self.backend_key;
        self.socket.on_stop(control, move || {
            // If the request does not arrive, closing the socket still ends the run.
            let _ = Self::cancel(&host, &login, key);
        })
    }

    /// A pooler makes up its own process numbers, so behind one any busy session of this user counts.
    fn is_working(host: &Host, login: &Login, process: i32) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM pg_catalog.pg_stat_activity WHERE state = 'active' AND wait_event_type IS DISTINCT FROM 'Client'
               AND usename = current_user AND pid <> pg_backend_pid()
               AND (pid = {process} OR {process} NOT IN (SELECT pid FROM pg_catalog.pg_stat_activity))"
        );
        let mut client = Self::log_in(host, login, &Arc::default())?;
        // A pooler lets a client in at once, and has its query wait until a server connection is free.
        let rows = client.rows(&sql).map_err(|error| Error::connection(error.message()))?;
        Ok(!rows.is_empty())
    }

    fn cancel(host: &Host, login: &Login, (process, secret): (i32, i32)) -> Result<()> {
        let socket = Socket::connect(host, login.connect_timeout.min(CANCEL_TIMEOUT), &Arc::default())?;
        let mut client = Self::new(socket);
        client.encrypt(login)?;
        client.send(|out| {
            frontend::cancel_request(process, secret, out);
            Ok(())
        })?;
        // The server hangs up once it has acted.
        client.socket.peek(1)?;
        Ok(())
    }

    pub fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<()> {
        let mut out = BytesMut::new();
        write(&mut out)
            .map_err(|error| Error::invalid(format!("PostgreSQL cannot take this text: {error}")).with_source(error))?;
        self.socket.send(&out)
    }

    /// The whole length of the next message.
    #[inline]
    pub fn next_length(&mut self) -> Result<usize> {
        let header = self.socket.peek(HEADER_BYTES)?;
        Ok((u32::from_be_bytes([header[1], header[2], header[3], header[4]]) as usize + 1).max(HEADER_BYTES))
    }

    /// `None` for a message that the server may send at any time. An error is returned as one.
    pub fn receive_any(&mut self) -> Result<Option<Message>> {
        let length = self.next_length()?;
        let mut bytes = BytesMut::from(self.socket.peek(length)?);
        self.socket.take(length);
        match Message::parse(&mut bytes).map_err(|error| self.socket.garbled(error))? {
            Some(Message::ErrorResponse(body)) => Err(self.refusal(&body)),
            Some(Message::NoticeResponse(_) | Message::ParameterStatus(_) | Message::NotificationResponse(_)) => {
                Ok(None)
            }
            message => Ok(message),
        }
    }

    pub fn receive(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = self.receive_any()? {
                return Ok(message);
            }
        }
    }

    fn refusal(&mut self, body: &ErrorResponseBody) -> Error {
        let field = |code: u8| {
            let found = body.fields().find(|field| Ok(field.type_() == code)).ok().flatten();
            found.map(|field| String::from_utf8_lossy(field.value_bytes()).into_owned())
        };
        let message = one_line(&field(b'M').unwrap_or_default());
        let mut error = errors::classify(Error::database(message), field(b'C').unwrap_or_default().as_bytes());
        for sentence in [b'D', b'H'].into_iter().filter_map(field) {
            error = error.and(one_line(sentence.trim_end_matches('.')));
        }
        self.failed_constraint = field(b'n');
        // `COPY table, line 7, column name`, in the server's language.
        let context = field(b'W').unwrap_or_default();
        let mut places =
            context.rsplit_once("COPY ").map(|(_, place)| place).unwrap_or_default().split([',', ':']).skip(1);
        self.failed_copy_line = places.next().and_then(|line| line.split(' ').find_map(|word| word.parse().ok()));
        match places.next().map(str::trim).filter(|place| place.starts_with("column ")) {
            Some(column) => error.within(one_line(column)),
            None => error,
        }
    }

    /// Hands on the messages of a request until the server is ready again, which it is after an error too.
    pub fn until_ready(&mut self, mut handle: impl FnMut(Message) -> io::Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        loop {
            match self.receive() {
                Ok(Message::ReadyForQuery(body)) => {
                    self.is_in_transaction = body.status() != b'I';
                    break;
                }
                Ok(Message::CopyInResponse(_)) => return Err(Error::invalid("the query must be a SELECT")),
                Ok(message) => {
                    handle(message).map_err(|error| self.socket.garbled(error))?;
                    self.socket.release_if_large();
                }
                Err(error) if error.kind == ErrorKind::Database && outcome.is_ok() => outcome = Err(error),
                Err(error) => return outcome.and(Err(error)),
            }
        }
        self.socket.release();
        outcome
    }

    pub fn describe(&mut self, sql: &str) -> Result<Vec<Field>> {
        self.send_parse(sql, |out| frontend::describe(b'S', "", out))?;
        self.described_fields()
    }

    /// The same for many statements, with few round trips. Only an error of the connection ends it.
    pub fn describe_each(&mut self, statements: &[String]) -> Result<Vec<Result<Vec<Field>>>> {
        /// The server stops reading while nobody reads its answers, so what is sent at once must fit a socket's buffer.
        const AT_ONCE_BYTES: usize = 8 << 10;
        let mut answers = Vec::new();
        while let Some(first) = statements.get(answers.len()) {
            let mut bytes = 0;
            let fits = |sql: &&String| {
                bytes += sql.len();
                bytes <= AT_ONCE_BYTES
            };
            let some = Vec::from_iter(statements[answers.len()..].iter().take_while(fits));
            if self.is_pooled || some.is_empty() {
                answers.push(of_statement(self.describe(first))?);
                continue;
            }
            self.send(|out| {
                for sql in &some {
                    frontend::parse("", sql, [], out)?;
                    frontend::describe(b'S', "", out)?;
                    frontend::sync(out);
                }
                Ok(())
            })?;
            for _ in some {
                answers.push(of_statement(self.described_fields())?);
            }
        }
        Ok(answers)
    }

    fn described_fields(&mut self) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        self.until_ready(|message| {
            if let Message::RowDescription(body) = message {
                fields = body.fields().map(|field| Ok(Field::from(field))).collect()?;
            }
            Ok(())
        })?;
        Ok(fields)
    }

    pub fn start_copy(&mut self, sql: &str) -> Result<()> {
        self.send_query(sql)?;
        match self.receive()? {
            Message::CopyInResponse(_) => Ok(()),
            _ => Err(self.socket.garbled("no answer to COPY")),
        }
    }

    /// Starts a query whose rows all come at once, each column as text or in binary.
    pub fn stream(&mut self, sql: &str, is_text: impl IntoIterator<Item = bool>) -> Result<()> {
        let formats = is_text.into_iter().map(|is_text| i16::from(!is_text));
        self.send_parse(sql, |out| {
            bind(formats, out)?;
            frontend::execute("", 0, out)
        })?;
        match self.receive().and_then(|first| Ok((first, self.receive()?))) {
            Ok((Message::ParseComplete, Message::BindComplete)) => Ok(()),
            Ok(_) => Err(self.socket.garbled("no answer to a query")),
            Err(error) => Err(self.ready_after(error)),
        }
    }

    /// Reads to the end of a query that the server has refused, so that the connection can take another.
    pub fn ready_after(&mut self, error: Error) -> Error {
        if error.kind == ErrorKind::Database {
            let _ = self.until_ready(|_| Ok(()));
        }
        error
    }

    /// Where in the socket's buffer the next row lies. `None` after the last, and then `finish_statement` is due.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<Range<usize>>> {
        loop {
            let length = self.next_length()?;
            let tag = self.socket.peek(length)?[0];
            match tag {
                DATA_ROW_TAG => {
                    let start = self.socket.take(length);
                    return Ok(Some(start + HEADER_BYTES..start + length));
                }
                COMMAND_COMPLETE_TAG => return Ok(None),
                _ => match self.receive_any() {
                    Ok(None) => {}
                    Ok(Some(_)) => return Err(self.socket.garbled("a message among the rows")),
                    Err(error) => return Err(self.ready_after(error)),
                },
            }
        }
    }

    pub fn send_copy_data(&mut self, bytes: &[u8]) -> Result<()> {
        for chunk in bytes.chunks(1 << 20) {
            self.send(|out| frontend::CopyData::new(chunk).map(|data| data.write(out)))?;
        }
        Ok(())
    }

    /// Gives the number of rows that the statement has changed.
    pub fn execute(&mut self, sql: &str) -> Result<u64> {
        self.send_query(sql)?;
        self.finish_statement()
    }

    /// Reads the end of a statement, and returns the number of rows that the server counted.
    pub fn finish_statement(&mut self) -> Result<u64> {
        let mut rows = 0;
        self.until_ready(|message| {
            if let Message::CommandComplete(body) = message {
                rows = body.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or_default();
            }
            Ok(())
        })?;
        Ok(rows)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A goodbye keeps a complaint out of the server's log. It must not wait on a full socket.
        let _ = self.socket.set_timeout(Some(std::time::Duration::from_millis(100)));
        let _ = self.send(|out| {
            frontend::terminate(out);
            Ok(())
        });
    }
}

/// Keeps the server's refusal of one statement as that statement's outcome.
fn of_statement<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.kind != ErrorKind::Database => Err(error),
        outcome => Ok(outcome),
    }
}

/// Binds the unnamed statement, which has no parameters, with these formats for its columns.
pub fn bind(formats: impl IntoIterator<Item = i16>, out: &mut BytesMut) -> io::Result<()> {
    frontend::bind("", "", [], [(); 0], |(), _| Ok(IsNull::Yes), formats, out)
        .map_err(|_| io::Error::other("too many columns"))
}

pub fn text_row(row: &DataRowBody) -> io::Result<Row> {
    let value = |range: Range<usize>| String::from_utf8_lossy(&row.buffer()[range]).into_owned();
    row.ranges().map(|range| Ok(range.map(value))).collect()
}

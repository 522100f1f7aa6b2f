//! A blocking client for as much of MySQL's protocol as planning, streaming and loading need.

use std::sync::Arc;
use std::time::Duration;

use mysql_common::io::ParseBuf;
use mysql_common::packets::Column as Definition;
use tracing::info;

use super::handshake::log_in;
use super::login::Login;
use super::packets::{OK, Packets, is_end, length_encoded};
use super::types::Field;
use crate::connectors::shared::net::socket::{CANCEL_TIMEOUT, Socket, first_available};
use crate::connectors::shared::net::url::Host;
use crate::connectors::shared::net::version::Version;
use crate::connectors::shared::sql::console::{Answer, Heading};
use crate::connectors::shared::sql::mysql::errors;
use crate::connectors::shared::sql::{Row, Session, one_line, text};
use crate::data::control::Control;
use crate::data::error::{Cause, Error, ErrorKind, Result};

const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE_STATEMENT: u8 = 0x19;
const NULL_OR_FILE_REQUEST: u8 = 0xfb;
/// The server drops a client that keeps it waiting, which a slow target or source can make Ladle do.
const TIMEOUTS: &str = "SET net_write_timeout = 86400, net_read_timeout = 86400, wait_timeout = 86400";
/// They are meant for short statements, while one split or one load may take hours. Each server knows one of the two.
const NO_TIME_LIMIT: &str = " /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */";
/// Refusals to explain a session's statement: two for want of a privilege, and two for its kind.
const SESSION_EXISTS: [u16; 4] = [1045, 1227, 1933, 3012];
/// In the status that ends a result.
const MORE_RESULTS: u8 = 0x08;
/// These decide which rows, values and messages a statement gives, so they come after the URL's own variables.
const SETTINGS: &str = "SET NAMES utf8mb4, sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, \
                        sql_safe_updates = 0, lc_messages = 'en_US'";

type Show<'a> = &'a mut dyn FnMut(&[Field], Answer) -> Result<()>;

pub struct Client {
    pub packets: Packets,
    pub version: Version,
}

/// How a statement without rows ended.
pub struct Outcome {
    pub affected_rows: u64,
    pub warnings: u16,
    /// The rows that an UPDATE has matched. A row that had its values already is not among `affected_rows`.
    pub matched_rows: Option<u64>,
    has_more_results: bool,
}

impl Outcome {
    fn parse(payload: &[u8]) -> Option<Self> {
        let rest = payload.strip_prefix(&[OK])?;
        let (affected_rows, width) = length_encoded(rest)?;
        let (_, id_width) = length_encoded(&rest[width..])?;
        let (&[status, _, low, high], remark) = rest[width + id_width..].split_first_chunk()?;
        let remark = String::from_utf8_lossy(remark);
        let matched_rows =
            remark.split_once("Rows matched: ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        Some(Self {
            affected_rows: affected_rows as u64,
            warnings: u16::from_le_bytes([low, high]),
            matched_rows,
            has_more_results: status & MORE_RESULTS != 0,
        })
    }
}

impl Client {
    pub fn connect(login: &Login, control: &Arc<Control>) -> Result<Self> {
        let (mut client, id) = first_available(&login.hosts, |host| Self::log_in(host, login, control))?;
        let socket = &mut client.packets.socket;
        socket.set_timeout(login.socket_timeout)?;
        if login.socket_timeout.is_none() {
            let host = socket.host.clone();
            let asker = login.clone();
            socket.watch(login.silence_timeout, move || Self::is_working(&host, &asker, id))?;
        }
        let host = socket.host.clone();
        let killer = Login { connect_timeout: CANCEL_TIMEOUT, ..login.clone() };
        socket.on_stop(control, move || {
            // If this fails, closing the socket still ends the run.
            if let Ok((mut client, _)) = Self::log_in(&host, &killer, &Arc::default()) {
                let _ = client.run(&format!("KILL {id}"));
            }
        })?;
        client.learn_version()?;
        client.run(&format!("{TIMEOUTS}{}", if login.is_for_statements { "" } else { NO_TIME_LIMIT }))?;
        if let Some(variables) = &login.session_variables {
            client.rows(&format!("SET {variables}")).map_err(|error| error.within("the URL's sessionVariables"))?;
        }
        client.run(SETTINGS)?;
        let host = &client.packets.socket.host;
        if login.hosts.first() != Some(host) {
            info!("Connected to {host}, since the hosts before it in the URL are not available.");
            if !login.writes_to_any_host {
                client.run("SET SESSION TRANSACTION READ ONLY")?;
            }
        }
        Ok(client)
    }

    fn log_in(host: &Host, login: &Login, control: &Arc<Control>) -> Result<(Self, u32)> {
        let mut packets = Packets::new(Socket::connect(host, login.connect_timeout, control)?);
        match log_in(&mut packets, login) {
            Ok(id) => Ok((Self { packets, version: Version::default() }, id)),
            Err(error) if error.kind == ErrorKind::Database => {
                Err(error.with_kind(ErrorKind::Connection).within(format_args!("{host} refused the login")))
            }
            Err(error) => Err(error),
        }
    }

    /// A proxy's greeting may show any version, so the server is asked.
    fn learn_version(&mut self) -> Result<()> {
        self.version = Version::new(text(&self.first_row("SELECT VERSION()")?, 0));
        // It has neither read-only transactions nor XA, and may commit a LOAD DATA in parts.
        self.version.refuse_products(&["TiDB"])?;
        if self.is_mariadb() {
            self.version.refuse_before("MariaDB", &[10, 1])
        } else {
            self.version.refuse_before("MySQL", &[5, 7])
        }
    }

    pub fn is_mariadb(&self) -> bool {
        self.version.product(&["MariaDB"]).is_some()
    }

    /// A proxy makes up its own numbers, so behind one any busy session that this user can see counts.
    fn is_working(host: &Host, login: &Login, id: u32) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM information_schema.processlist WHERE command <> 'Sleep' AND id <> CONNECTION_ID() \
             AND COALESCE(state, '') NOT RLIKE ' net$| client$|^Reading file' \
             AND (id = {id} OR {id} NOT IN (SELECT id FROM information_schema.processlist))"
        );
        let (mut client, _) = Self::log_in(host, login, &Arc::default())?;
        if !client.rows(&sql)?.is_empty() {
            return Ok(true);
        }
        // Inside a trigger or a stored routine, a session belongs to the definer, and is hidden from its own user.
        if client.has_rows(&format!("information_schema.processlist WHERE id = {id}"))? {
            return Ok(false);
        }
        client.learn_version()?;
        let explain = if client.is_mariadb() { "SHOW EXPLAIN FOR" } else { "EXPLAIN FOR CONNECTION" };
        match client.run(&format!("{explain} {id}")) {
            Err(Error { cause: Some(Cause::Server { number, .. }), .. }) => Ok(SESSION_EXISTS.contains(&number)),
            explained => explained.map(|()| true),
        }
    }

    pub fn garbled(&self) -> Error {
        self.packets.socket.garbled("a packet that breaks the protocol")
    }

    /// Reads definitions up to the packet that ends them.
    fn fields(&mut self) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        loop {
            let payload = self.packets.payload()?;
            if is_end(payload) {
                return Ok(fields);
            }
            let definition = ParseBuf(payload).parse::<Definition>(());
            fields.push(Field::new(&definition.map_err(|_| self.garbled())?));
        }
    }

    /// Reads the start of a result: its columns, or none if it has no rows to follow.
    fn result_fields(&mut self) -> Result<Vec<Field>> {
        match self.packets.payload()?.first() {
            Some(&OK) => Ok(Vec::new()),
            // Ladle never sends a file that a server names.
            Some(&NULL_OR_FILE_REQUEST) | None => Err(self.garbled()),
            _ => self.fields(),
        }
    }

    fn prepare(&mut self, sql: &str) -> Result<([u8; 4], Vec<Field>)> {
        self.packets.command(PREPARE, sql.as_bytes())?;
        let Some(&[OK, a, b, c, d, columns_low, columns_high, parameters_low, parameters_high]) =
            self.packets.payload()?.first_chunk()
        else {
            return Err(self.garbled());
        };
        if [parameters_low, parameters_high] != [0, 0] {
            return Err(Error::invalid("the SQL holds a ? with no value. Write the value in its place"));
        }
        Ok(([a, b, c, d], if [columns_low, columns_high] == [0, 0] { Vec::new() } else { self.fields()? }))
    }

    pub fn describe(&mut self, sql: &str) -> Result<Vec<Field>> {
        let (id, fields) = self.prepare(sql)?;
        self.close_statement(id).map(|()| fields)
    }

    /// Starts a query whose rows then come in the binary protocol, which spares the server from printing them.
    pub fn stream(&mut self, sql: &str) -> Result<([u8; 4], Vec<Field>)> {
        let (id, _) = self.prepare(sql)?;
        // No cursor, and one iteration.
        self.packets.command(EXECUTE, &[&id[..], &[0, 1, 0, 0, 0]].concat())?;
        Ok((id, self.result_fields()?))
    }

    pub fn close_statement(&mut self, id: [u8; 4]) -> Result<()> {
        self.packets.command(CLOSE_STATEMENT, &id)
    }

    /// Passes over the rows that a procedure selects.
    pub fn execute(&mut self, sql: &[u8]) -> Result<Outcome> {
        self.packets.command(QUERY, sql)?;
        self.answers(&mut |_, _| Ok(()))?.ok_or_else(|| self.garbled())
    }

    /// Takes a warning for an error.
    pub fn execute_strictly(&mut self, sql: &[u8]) -> Result<Outcome> {
        let outcome = self.execute(sql)?;
        self.refuse_warnings(&outcome, |_| true).map(|()| outcome)
    }

    /// Gives the first warning of the last statement as an error, of those whose number `matters`.
    pub fn refuse_warnings(&mut self, outcome: &Outcome, matters: fn(u16) -> bool) -> Result<()> {
        if outcome.warnings == 0 {
            return Ok(());
        }
        let warnings = self.rows("SHOW WARNINGS")?;
        match warnings.iter().find(|row| text(row, 0) != "Note" && matters(text(row, 1).parse().unwrap_or(0))) {
            Some(warning) => {
                self.packets.error_text = one_line(text(warning, 2));
                Err(errors::classify(Error::database(&self.packets.error_text), b"22000", 0))
            }
            None if warnings.is_empty() => {
                Err(Error::database(format!("the server gave {} warnings", outcome.warnings)))
            }
            None => Ok(()),
        }
    }

    pub fn outcome(&mut self) -> Result<Outcome> {
        Outcome::parse(self.packets.payload()?).ok_or_else(|| self.garbled())
    }

    /// Hands on the answers to a statement as they come.
    pub fn query(&mut self, sql: &[u8], show: Show) -> Result<()> {
        self.packets.command(QUERY, sql)?;
        self.answers(show)?;
        Ok(())
    }

    /// A procedure, or several statements, give several results. Returns how the last has ended, if it had no rows.
    fn answers(&mut self, show: Show) -> Result<Option<Outcome>> {
        loop {
            let payload = self.packets.payload()?;
            if let Some(outcome) = Outcome::parse(payload) {
                show(&[], Answer::Changed(outcome.matched_rows.unwrap_or(outcome.affected_rows)))?;
                if !outcome.has_more_results {
                    return Ok(Some(outcome));
                }
            } else if matches!(payload.first(), Some(&NULL_OR_FILE_REQUEST) | None) {
                return Err(self.garbled());
            } else if !self.show_rows(show)? {
                return Ok(None);
            }
        }
    }

    /// Tells whether another result follows.
    fn show_rows(&mut self, show: Show) -> Result<bool> {
        let fields = self.fields()?;
        let heading = |field: &Field| Heading { width: field.display_width, name: field.name.clone() };
        show(&fields, Answer::Columns(fields.iter().map(heading).collect()))?;
        loop {
            let payload = self.packets.payload()?;
            if is_end(payload) {
                // The status follows the number of warnings.
                return Ok(payload.get(3).is_some_and(|status| status & MORE_RESULTS != 0));
            }
            show(&fields, Answer::Row(text_row(payload).ok_or_else(|| self.garbled())?))?;
            self.packets.socket.release_if_large();
        }
    }

    /// Starts a `LOAD DATA LOCAL`. Its file is the packets that follow, up to an empty one.
    pub fn start_load(&mut self, sql: &str) -> Result<()> {
        self.packets.command(QUERY, sql.as_bytes())?;
        if self.packets.payload()?.first() == Some(&NULL_OR_FILE_REQUEST) { Ok(()) } else { Err(self.garbled()) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // A goodbye keeps a complaint out of the server's log. It must not wait on a full socket.
        let _ = self.packets.socket.set_timeout(Some(Duration::from_millis(100)));
        let _ = self.packets.command(QUIT, b"");
    }
}

fn text_row(mut payload: &[u8]) -> Option<Row> {
    let mut row = Vec::new();
    while let Some(first) = payload.first() {
        let (length, width) = if *first == NULL_OR_FILE_REQUEST { (0, 1) } else { length_encoded(payload)? };
        let (value, rest) = payload[width..].split_at_checked(length)?;
        row.push(if *first != NULL_OR_FILE_REQUEST { Some(String::from_utf8_lossy(value).into_owned()) } else { None });
        payload = rest;
    }
    Some(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_fuzzing() {
        crate::fuzz::bytes(&[b"\0\xfc\x01\x01\0\x02\0\0\0Rows matched: 1 "], |payload| {
            Outcome::parse(payload).is_some()
        });
        crate::fuzz::bytes(&[b"\x01a\xfb\xfc\x02\0bc"], |payload| text_row(payload).is_some());
    }
}

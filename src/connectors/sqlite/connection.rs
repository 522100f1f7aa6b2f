//! An open SQLite file, which can reach no other file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags};

use super::types::push_text;
use crate::connectors::RunContext;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::net::url::Properties;
use crate::connectors::shared::sql::errors;
use crate::connectors::shared::sql::increment::TextOf;
use crate::connectors::shared::sql::increment::writers::{OpenWriter, Probe};
use crate::connectors::shared::sql::splits::KeyType;
use crate::connectors::shared::sql::{Row, Session, Table, double_quoted, increment, one_line, push_row};
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;
use crate::formats::values::times::parse_moment;
use crate::storage::permitted_path;

const DEFAULT_BUSY_TIMEOUT: Duration = Duration::from_secs(10);
const STEPS_BETWEEN_STOP_CHECKS: i32 = 100_000;

pub struct Connection {
    pub sqlite: rusqlite::Connection,
    pub path: PathBuf,
}

pub fn failed(error: rusqlite::Error) -> Error {
    let state = match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch) => b"23000",
        _ => b"HY000",
    };
    errors::classify(Error::database(one_line(&error.to_string())), state, 0).with_source(error)
}

/// The file of `jdbc:sqlite:PATH` or `jdbc:sqlite:file:PATH`.
pub fn path_of(url: &str, context: &RunContext) -> Result<PathBuf> {
    let named = url.splitn(3, ':').nth(2).unwrap_or_default();
    permitted_path(Path::new(named.strip_prefix("file:").unwrap_or(named)), &context.local_access)
}

impl Connection {
    pub fn open(spec: &DatabaseSpec, context: &RunContext, access: OpenFlags) -> Result<Self> {
        let path = path_of(&spec.url, context)?;
        if !path.is_file() {
            return Err(Error::connection(format!("the SQLite file {path:?} does not exist. Check the URL")));
        }
        let mut properties = Properties::of(spec, context)?;
        let busy_timeout =
            properties.timeout("busy_timeout", Duration::from_millis(1))?.unwrap_or(DEFAULT_BUSY_TIMEOUT);
        let checks_foreign_keys =
            properties.choice(&["foreign_keys"], &[("true", true), ("on", true), ("false", false), ("off", false)])?;
        // Front ends that demand a login send one, and a file has none.
        properties.take(&["user", "password"]);
        properties.report_unused();
        let open = || {
            let mut sqlite = rusqlite::Connection::open_with_flags(&path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
            // SQLite forgets an interrupt that comes between two statements, so it is made to ask instead.
            let control = Arc::clone(&context.control);
            sqlite.progress_handler(STEPS_BETWEEN_STOP_CHECKS, Some(move || control.is_stopped()))?;
            sqlite.busy_timeout(busy_timeout)?;
            sqlite.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
            sqlite.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES as i32)?;
            sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
            sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, checks_foreign_keys.unwrap_or(false))?;
            sqlite.execute_batch("SELECT 1 FROM sqlite_master WHERE 0").map(|()| sqlite)
        };
        let sqlite = open().map_err(|error| {
            Error::connection(format!("cannot open the SQLite file {path:?}: {error}")).with_source(error)
        })?;
        Ok(Self { sqlite, path })
    }

    /// Calls `visit` with each row.
    pub fn each_row(&self, sql: &str, mut visit: impl FnMut(&rusqlite::Row) -> Result<()>) -> Result<()> {
        let mut statement = self.sqlite.prepare(sql).map_err(failed)?;
        let mut rows = statement.query([]).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            visit(row)?;
        }
        Ok(())
    }
}

pub fn text_row(row: &rusqlite::Row) -> Row {
    let text = |value: ValueRef| {
        let mut text = Vec::new();
        push_text(&mut text, value);
        if value != ValueRef::Null { Some(String::from_utf8_lossy(&text).into_owned()) } else { None }
    };
    (0..).map_while(|index| row.get_ref(index).ok()).map(text).collect()
}

impl Session for Connection {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(sql, |row| push_row(&mut rows, text_row(row)))?;
        Ok(rows)
    }

    fn quote_name(&self, name: &str) -> String {
        double_quoted(name)
    }

    fn quote_text(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    fn views_named(&mut self, names: &[String]) -> Result<Vec<Row>> {
        let list = names.join(", ");
        self.rows(&format!(
            "SELECT name, sql FROM sqlite_master WHERE type = 'view' AND name COLLATE NOCASE IN ({list})"
        ))
    }

    fn tables_named(&mut self, schema: Option<&str>, name: &str) -> Result<Vec<Row>> {
        self.rows(&format!(
            "SELECT 'main', name FROM sqlite_master WHERE type IN ('table', 'view') \
             AND name = {} COLLATE NOCASE AND 'main' = {} COLLATE NOCASE",
            self.quote_text(name),
            self.quote_text(schema.unwrap_or("main"))
        ))
    }

    /// Its values decide, since a column without a type converts nothing, and no number is above any text.
    fn compares_with_numbers(&mut self, key: &str, relation: &str) -> Result<bool> {
        let kind = self.first_row(&format!("SELECT typeof(MAX({key})) FROM {relation}"))?.pop().flatten();
        Ok(matches!(kind.as_deref(), Some("integer" | "real")))
    }

    /// One transaction writes at a time, so its row ids are above all others. Its times need not be.
    fn open_writers(&mut self, probe: &Probe) -> Result<Vec<OpenWriter>> {
        let take_turn = || {
            let other = rusqlite::Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            other
                .busy_timeout(Duration::from_millis(100))
                .and_then(|()| other.execute_batch("BEGIN IMMEDIATE; ROLLBACK"))
        };
        if probe.is_by_time
            && take_turn().is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
        {
            return Ok(vec![OpenWriter::unnamed("another connection")]);
        }
        Ok(Vec::new())
    }

    fn columns_of(&mut self, table: &Table) -> Result<Vec<Row>> {
        self.rows(&format!(r#"SELECT name, NOT "notnull" FROM pragma_table_xinfo({})"#, self.quote_text(&table.name)))
    }

    fn text_as_value(&self, sql: &str, text_of: TextOf) -> Option<String> {
        if text_of == TextOf::Numbers {
            return Some(format!("CAST({sql} AS NUMERIC)"));
        }
        // SQLite's own functions keep only milliseconds.
        let fraction = format!("CAST(iif(substr({sql}, 20, 1) = '.', substr({sql}, 20), 0) AS REAL)");
        Some(format!("(unixepoch({sql}) * 1000000 + CAST(round({fraction} * 1e9) AS INTEGER) / 1000)"))
    }

    /// SQLite's own clock is UTC, and an application's may be local.
    fn now(&mut self, select: &str, since: jiff::Timestamp) -> Result<Option<String>> {
        let sample = self.first_row(&format!("WITH keys(k) AS ({select}) SELECT MAX(k) FROM keys"))?.pop().flatten();
        if sample.as_ref().is_some_and(|sample| parse_moment(sample.as_bytes()).is_none()) {
            return Ok(None);
        }
        increment::await_second_after(since);
        let now = if sample.is_some_and(|sample| sample.contains(':')) { "datetime" } else { "date" };
        Ok(self.first_row(&format!("SELECT min({now}('now'), {now}('now', 'localtime'))"))?.pop().flatten())
    }

    fn as_whole_number(&self, column: &str) -> Option<String> {
        Some(column.to_owned())
    }

    fn split_key(&mut self, select: &str) -> Result<KeyType> {
        let statement = self.sqlite.prepare(select).map_err(failed)?;
        // Any other column may compare numbers as text, in which they do not rise.
        let is_integer = statement
            .columns()
            .any(|column| column.decl_type().is_some_and(|name| name.to_ascii_uppercase().contains("INT")));
        let kind = if is_integer { ColumnType::Int64 } else { ColumnType::Other };
        Ok(KeyType { kind, literal_of: Some(|key| format!("quote({key})")) })
    }
}

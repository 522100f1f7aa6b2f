//! The questions that planning asks of a connection, in MySQL's SQL.

use super::client::Client;
use super::types::Field;
use crate::connectors::shared::sql::console::Answer;
use crate::connectors::shared::sql::increment::TextOf;
use crate::connectors::shared::sql::increment::writers::{OpenWriter, Probe};
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::mysql::session;
use crate::connectors::shared::sql::splits::KeyType;
use crate::connectors::shared::sql::{Row, Session, Table, increment, push_row, text};
use crate::data::error::{Cause, Error, ErrorKind, Result};
use crate::data::schema::ColumnType;

const VIEW_IS_OPAQUE: u16 = 1345;

impl Session for Client {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.query(sql.as_bytes(), &mut |_, answer| {
            if let Answer::Row(row) = answer { push_row(&mut rows, row) } else { Ok(()) }
        })?;
        Ok(rows)
    }

    fn quote_name(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    /// What a backslash means depends on the session's mode, so text with one goes in hexadecimal.
    fn quote_text(&self, text: &str) -> String {
        if text.contains(['\\', '\0']) {
            format!("_utf8mb4 x'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
        } else {
            format!("'{}'", text.replace('\'', "''"))
        }
    }

    fn views_named(&mut self, names: &[String]) -> Result<Vec<Row>> {
        session::views_named(self, names)
    }

    fn tables_named(&mut self, schema: Option<&str>, name: &str) -> Result<Vec<Row>> {
        let place = schema.map_or_else(|| "DATABASE()".to_owned(), |schema| self.quote_text(schema));
        let listed = self.rows(&format!(
            "SELECT table_schema, table_name FROM information_schema.tables \
             WHERE table_schema = {place} AND LOWER(table_name) = LOWER({})",
            self.quote_text(name)
        ))?;
        if !listed.is_empty() {
            return Ok(listed);
        }
        // The catalogue lacks a table while RENAME swaps it. A statement waits for the swap.
        let table = Table::new(self, schema.unwrap_or_default(), name).sql;
        let probe =
            format!("SELECT {place}, {} FROM (SELECT COUNT(*) FROM {table} WHERE 1 = 0) t", self.quote_text(name));
        match self.rows(&probe) {
            Err(error) if error.kind == ErrorKind::Database && !error.is_transient => Ok(Vec::new()),
            found => found,
        }
    }

    fn open_writers(&mut self, probe: &Probe) -> Result<Vec<OpenWriter>> {
        super::activity::open_writers(self, probe)
    }

    fn columns_of(&mut self, table: &Table) -> Result<Vec<Row>> {
        let described = |column: &Declaration| {
            vec![Some(column.name().to_owned()), Some(u8::from(!column.is_required()).to_string())]
        };
        Ok(Declaration::of_table(self, table)?.iter().map(described).collect())
    }

    /// MariaDB's CAST drops an offset.
    fn text_as_value(&self, sql: &str, text_of: TextOf) -> Option<String> {
        match text_of {
            TextOf::Numbers => Some(format!("CAST({sql} AS DECIMAL(65, 9))")),
            TextOf::WallClocks => Some(format!("CAST({sql} AS DATETIME(6))")),
            TextOf::Instants => None,
        }
    }

    fn instant(&self, seconds: i64) -> Option<String> {
        Some(format!("FROM_UNIXTIME({})", seconds.max(0)))
    }

    fn last_number(&mut self, table: &Table, column: &str) -> Result<Option<i128>> {
        // MySQL 8 would answer from a cache that can be a day old.
        self.run("SET @ladle_unused = 0 /*!80003 , information_schema_stats_expiry = 0 */")?;
        let place = format!(
            "table_schema = {} AND table_name = {}",
            self.quote_text(&table.schema),
            self.quote_text(&table.name)
        );
        let row = self.first_row(&format!(
            "SELECT auto_increment - 1 FROM information_schema.tables WHERE {place} AND EXISTS (SELECT 1 \
             FROM information_schema.columns WHERE {place} AND column_name = {} AND extra LIKE '%auto_increment%')",
            self.quote_text(column)
        ))?;
        Ok(text(&row, 0).parse().ok())
    }

    /// InnoDB's guess at a wide range can be off by half, so it only shows skew.
    fn estimate(&mut self, select: &str) -> Result<Option<(u64, bool)>> {
        let mut column = None;
        let mut rows = None;
        let explained = self.query(format!("EXPLAIN FORMAT=TRADITIONAL {select}").as_bytes(), &mut |fields, answer| {
            column = column.or(fields.iter().position(|field| field.name == "rows"));
            if let (Answer::Row(row), Some(column)) = (answer, column) {
                rows = rows.or(Some(text(&row, column).parse().unwrap_or_default()));
            }
            Ok(())
        });
        match explained {
            // The plan of a view is shown only to those who may read the tables behind it.
            Err(Error { cause: Some(Cause::Server { number: VIEW_IS_OPAQUE, .. }), .. }) => Ok(None),
            explained => explained.map(|()| rows.map(|rows| (rows, false))),
        }
    }

    fn now(&mut self, select: &str, since: jiff::Timestamp) -> Result<Option<String>> {
        let now = match self.split_key(select)?.kind {
            ColumnType::Date => "SELECT CURRENT_DATE",
            ColumnType::Timestamp | ColumnType::TimestampTz => "SELECT NOW()",
            _ => return Ok(None),
        };
        increment::await_second_after(since);
        Ok(self.first_row(now)?.pop().flatten())
    }

    fn as_whole_number(&self, column: &str) -> Option<String> {
        Some(column.to_owned())
    }

    fn split_key(&mut self, select: &str) -> Result<KeyType> {
        self.describe(select)?.first().map(Field::key_type).ok_or_else(|| self.garbled())
    }
}

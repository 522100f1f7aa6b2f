//! The questions that planning asks of a connection, in PostgreSQL's SQL.

use std::io;

use postgres_protocol::message::backend::Message;

use super::client::{Client, text_row};
use super::{activity, types};
use crate::connectors::shared::sql::increment::TextOf;
use crate::connectors::shared::sql::increment::writers::{OpenWriter, Probe};
use crate::connectors::shared::sql::postgres::session;
use crate::connectors::shared::sql::splits::KeyType;
use crate::connectors::shared::sql::{Row, Session, Table, double_quoted, push_row, text};
use crate::data::error::{ErrorKind, Result};
use crate::data::schema::{ColumnType, Typing};

impl Session for Client {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.send_query(sql)?;
        let mut rows = Vec::new();
        self.until_ready(|message| {
            if let Message::DataRow(row) = message {
                push_row(&mut rows, text_row(&row)?).map_err(io::Error::other)?;
            }
            Ok(())
        })?;
        Ok(rows)
    }

    fn rows_of_all(&mut self, statements: &[String]) -> Result<Vec<Row>> {
        self.rows(&statements.join("; "))
    }

    fn quote_name(&self, name: &str) -> String {
        double_quoted(name)
    }

    fn quote_text(&self, text: &str) -> String {
        postgres_protocol::escape::escape_literal(text)
    }

    fn views_named(&mut self, names: &[String]) -> Result<Vec<Row>> {
        session::views_named(self, names)
    }

    fn tables_named(&mut self, schema: Option<&str>, name: &str) -> Result<Vec<Row>> {
        if let Some(tables) = self.known.tables_named(schema, name) {
            return Ok(tables);
        }
        let name = self.quote_text(name);
        let schema = schema.map(|schema| self.quote_text(schema));
        let place = schema.as_ref().map(|schema| format!("lower(nspname) = lower({schema})"));
        let in_any_case = format!(
            "SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace \
             WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(relname) = lower({name}) AND {}",
            place.as_deref().unwrap_or("pg_table_is_visible(c.oid)")
        );
        // Only the exact name has an index.
        let schema = schema.as_deref().unwrap_or("nspname");
        let exact = self.rows(&format!("{in_any_case} AND relname = {name} AND nspname = {schema}"))?;
        if exact.is_empty() { self.rows(&in_any_case) } else { Ok(exact) }
    }

    fn now(&mut self, select: &str, since: jiff::Timestamp) -> Result<Option<String>> {
        activity::now(self, select, since)
    }

    fn open_writers(&mut self, probe: &Probe) -> Result<Vec<OpenWriter>> {
        activity::open_writers(self, probe)
    }

    fn columns_of(&mut self, table: &Table) -> Result<Vec<Row>> {
        self.rows(&format!(
            "SELECT attname, (NOT attnotnull)::int FROM pg_catalog.pg_attribute WHERE attrelid = {}::regclass",
            self.quote_text(&table.sql)
        ))
    }

    fn text_as_value(&self, sql: &str, text_of: TextOf) -> Option<String> {
        let name = match text_of {
            TextOf::Numbers => "numeric",
            TextOf::WallClocks => "timestamp",
            TextOf::Instants => "timestamptz",
        };
        Some(format!("CAST({sql} AS {name})"))
    }

    fn last_number(&mut self, table: &Table, column: &str) -> Result<Option<i128>> {
        let mut found = self.first_row(&format!(
            "SELECT name FROM pg_get_serial_sequence({}, {}) name WHERE has_sequence_privilege(name, 'SELECT')",
            self.quote_text(&table.sql),
            self.quote_text(column)
        ))?;
        let Some(sequence) = found.pop().flatten() else { return Ok(None) };
        let row = self.first_row(&format!("SELECT last_value::numeric - (NOT is_called)::int FROM {sequence}"))?;
        Ok(text(&row, 0).parse().ok())
    }

    /// A restart gives the sequence a new file, and `setval` does not.
    fn sequence_version(&mut self, table: &Table, column: &str) -> Result<Option<String>> {
        let sequence = format!("pg_get_serial_sequence({}, {})", self.quote_text(&table.sql), self.quote_text(column));
        match self.first_row(&format!("SELECT pg_relation_filenode({sequence}::regclass)")) {
            // Some of PostgreSQL's kin lack these functions.
            Err(error) if error.kind == ErrorKind::Database && !error.is_transient => Ok(None),
            row => Ok(row?.pop().flatten()),
        }
    }

    fn estimate(&mut self, select: &str) -> Result<Option<(u64, bool)>> {
        let plan: serde_json::Value =
            serde_json::from_str(text(&self.first_row(&format!("EXPLAIN (FORMAT JSON) {select}"))?, 0))
                .unwrap_or_default();
        Ok(plan[0]["Plan"]["Plan Rows"].as_f64().map(|rows| (rows as u64, true)))
    }

    fn as_whole_number(&self, column: &str) -> Option<String> {
        Some(format!("{column}::int8"))
    }

    fn split_key(&mut self, select: &str) -> Result<KeyType> {
        let fields = self.describe(select)?;
        let kind =
            fields.first().filter(|field| field.type_id != types::MONEY).map(|field| field.reading(Typing::Exact).kind);
        Ok(KeyType { kind: kind.unwrap_or(ColumnType::Other), literal_of: Some(|key| format!("quote_literal({key})")) })
    }
}

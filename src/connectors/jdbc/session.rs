//! The questions of planning, in SQL that every database has.

use super::connection::{Connection, Executed};
use super::dialect::{self, Dialect};
use super::literals;
use super::types::Wire;
use crate::bridge::Request;
use crate::connectors::shared::sql::increment::TextOf;
use crate::connectors::shared::sql::increment::writers::{OpenWriter, Probe};
use crate::connectors::shared::sql::splits::{Cut, KeyType};
use crate::connectors::shared::sql::{Row, Savepoint, Session, Table, increment, mysql, postgres, push_row};
use crate::data::error::Result;
use crate::data::schema::{ColumnType, Typing};

impl Connection {
    /// `skipped` rows never leave Java.
    fn rows_after(&mut self, sql: &str, skipped: usize, max_rows: usize) -> Result<Vec<Row>> {
        let (Executed::Result(fields), mut rows) = (self.execute(sql, max_rows)?, Vec::new()) else {
            return Ok(Vec::new());
        };
        if skipped > 0 {
            self.call(&Request::new("skip").text(skipped))?;
        }
        // A driver's own text of a time or a decimal may follow the locale.
        let wires = fields.iter().map(|field| field.reading(self.dialect, Typing::Exact).1);
        let wires: Vec<_> =
            wires.map(|wire| if wire.is_dated() || wire == Wire::Decimal { wire } else { Wire::Text }).collect();
        self.each_row(&wires, &mut |row| push_row(&mut rows, row)).map(|()| rows)
    }
}

impl Session for Connection {
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.rows_after(sql, 0, 0)
    }

    fn has_rows(&mut self, relation: &str) -> Result<bool> {
        Ok(!self.rows_after(&format!("SELECT 1 FROM {relation}"), 0, 1)?.is_empty())
    }

    fn dialect_name(&self) -> Option<&'static str> {
        dialect::NAMES.iter().find(|(_, dialect)| *dialect == self.dialect).map(|(name, _)| *name)
    }

    /// In these databases, COUNT has 32 bits.
    fn count_of(&self, counted: &str) -> String {
        if self.is_really(Dialect::SqlServer) || self.is_really(Dialect::Db2) {
            return format!("COUNT_BIG({counted})");
        }
        if self.dialect == Dialect::Teradata {
            return format!("CAST(COUNT({counted}) AS BIGINT)");
        }
        format!("COUNT({counted})")
    }

    fn quote_name(&self, name: &str) -> String {
        self.dialect.quote_name(name, &self.quote)
    }

    fn quote_text(&self, text: &str) -> String {
        literals::text(self.dialect, text)
    }

    fn views_named(&mut self, names: &[String]) -> Result<Vec<Row>> {
        if self.is_really(Dialect::Postgres) {
            postgres::session::views_named(self, names)
        } else if self.is_really(Dialect::MySql) {
            mysql::session::views_named(self, names)
        } else {
            Ok(Vec::new())
        }
    }

    fn literal(&self, kind: ColumnType, value: &str) -> String {
        literals::time(self.dialect, kind, value, &self.zone).unwrap_or_else(|| self.quote_text(value))
    }

    fn tables_named(&mut self, schema: Option<&str>, name: &str) -> Result<Vec<Row>> {
        let key = (schema.map(str::to_owned), name.to_owned());
        if !self.found_tables.contains_key(&key) {
            let found = self.probe(schema.unwrap_or_default(), name)?;
            self.found_tables.insert(key.clone(), found);
        }
        Ok(self.found_tables[&key].clone())
    }

    fn split_key(&mut self, select: &str) -> Result<KeyType> {
        let fields = self.query(select, 1)?;
        let kind = fields.first().map_or(ColumnType::Other, |field| field.reading(self.dialect, Typing::Exact).0.kind);
        Ok(KeyType { kind, literal_of: if kind == ColumnType::Text { Some(str::to_owned) } else { None } })
    }

    fn nth_key(&mut self, select: &str, skipped: usize, _literal_of: fn(&str) -> String) -> Result<Option<Cut>> {
        let key = self
            .rows_after(&format!("{select} ORDER BY 1"), skipped, skipped + 1)?
            .pop()
            .and_then(|mut row| row.pop()?);
        // Any text will do as a cut, and some databases take a backslash for an escape.
        let start = key.as_ref().and_then(|key| key.split(['\\', '\0']).next()).filter(|start| !start.is_empty());
        Ok(start.map(|start| Cut { literal: self.quote_text(start), is_exact: false }))
    }

    fn compares_with_numbers(&mut self, key: &str, relation: &str) -> Result<bool> {
        Ok(self.split_key(&format!("SELECT {key} FROM {relation}"))?.kind.is_number())
    }

    fn now(&mut self, select: &str, since: jiff::Timestamp) -> Result<Option<String>> {
        let kind = self.split_key(select)?.kind;
        let length = match kind {
            ColumnType::Date => "2020-12-31".len(),
            ColumnType::Timestamp | ColumnType::TimestampTz => "2020-12-31 23:59:59".len(),
            _ => return Ok(None),
        };
        increment::await_second_after(since);
        let mut clock = self.dialect.clock(kind == ColumnType::TimestampTz);
        // GMT is only Sqoop's habit, and tells nothing of the sessions that fill the column.
        if self.dialect == Dialect::Oracle
            && kind != ColumnType::TimestampTz
            && self.zone.rules().iana_name() == Some("GMT")
        {
            clock = "SELECT CAST(SYSDATE AS TIMESTAMP) FROM dual";
        }
        let now = self.first_row(clock)?.pop().flatten().unwrap_or_default();
        let offset = now.get(length..).and_then(|rest| Some(&rest[rest.find(['+', '-'])?..]));
        let offset = if kind == ColumnType::TimestampTz { offset.unwrap_or_default() } else { "" };
        Ok(now.get(..length).map(|seconds| format!("{seconds}{offset}")))
    }

    /// JDBC does not show them.
    fn open_writers(&mut self, _probe: &Probe) -> Result<Vec<OpenWriter>> {
        Ok(Vec::new())
    }

    fn columns_of(&mut self, table: &Table) -> Result<Vec<Row>> {
        let columns = self.listed_columns(table)?.into_iter();
        Ok(columns.map(|column| vec![Some(column.name), Some(u8::from(column.is_nullable).to_string())]).collect())
    }

    /// How a time is read from text depends on the session's settings, in most dialects.
    fn text_as_value(&self, sql: &str, text_of: TextOf) -> Option<String> {
        if text_of == TextOf::Numbers { Some(format!("CAST({sql} AS DECIMAL(31, 6))")) } else { None }
    }

    fn savepoint(&mut self, step: Savepoint) -> Result<()> {
        let operation = match step {
            Savepoint::Set => "savepoint",
            Savepoint::Undo => "undo",
            Savepoint::Release => "release",
        };
        self.call(&Request::new(operation))?;
        Ok(())
    }
}

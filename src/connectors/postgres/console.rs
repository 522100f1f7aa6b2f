//! Listings and single statements.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::Message;

use super::client::{Client, text_row};
use super::types::Field;
use crate::connectors::shared::sql::console::{
    Answer, Console, Descendant, Heading, ListedTable, listed_tables, names,
};
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::definition::Definition;
use crate::data::error::Result;

impl Console for Client {
    fn databases(&mut self) -> Result<Vec<String>> {
        self.rows("SELECT datname FROM pg_catalog.pg_database").map(names)
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<ListedTable>> {
        self.rows(&format!(
            "SELECT relname, CASE WHEN NOT relhassubclass THEN pg_table_size(c.oid) END
             FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
             WHERE relkind IN ('r', 'p') AND nspname = {} ORDER BY c.oid",
            schema.map_or_else(|| "current_schema()".to_owned(), |schema| self.quote_text(schema))
        ))
        .map(listed_tables)
    }

    fn descendants(&mut self, schema: Option<&str>) -> Result<Vec<Descendant>> {
        let rows = self.rows(&format!(
            "WITH RECURSIVE lineage(ancestor, heir) AS (
               SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
               UNION SELECT ancestor, inhrelid FROM lineage JOIN pg_catalog.pg_inherits ON inhparent = heir)
             SELECT h.relname, a.relname, a.relkind, h.oid
             FROM lineage JOIN pg_catalog.pg_class a ON a.oid = ancestor JOIN pg_catalog.pg_class h ON h.oid = heir
             JOIN pg_catalog.pg_namespace n ON n.oid = a.relnamespace AND n.oid = h.relnamespace
             WHERE a.relkind IN ('r', 'p') AND h.relkind IN ('r', 'p') AND nspname = {} ORDER BY h.oid",
            schema.map_or_else(|| "current_schema()".to_owned(), |schema| self.quote_text(schema))
        ))?;
        let descendant = |row: &Row| Descendant {
            name: text(row, 0).to_owned(),
            ancestor: text(row, 1).to_owned(),
            is_partition: text(row, 2) == "p",
            without_its_rows: format!("tableoid <> {}", text(row, 3)),
        };
        Ok(rows.iter().map(descendant).collect())
    }

    fn primary_key(&mut self, table: &Table) -> Result<Vec<String>> {
        self.rows(&format!(
            "SELECT attname FROM pg_catalog.pg_index JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
             WHERE indrelid = {}::regclass AND indisprimary ORDER BY array_position(indkey::int2[], attnum)",
            self.quote_text(&table.sql)
        )).map(names)
    }

    fn definition(&mut self, table: &Table) -> Result<Definition> {
        super::definitions::of(self, table)
    }

    fn evaluate(&mut self, sql: &str, show: &mut dyn FnMut(Answer) -> Result<()>) -> Result<()> {
        self.send_no_more_settings();
        self.send_query(sql)?;
        let mut shown = Ok(());
        let mut has_rows = false;
        self.until_ready(|message| {
            let answer = match message {
                Message::RowDescription(body) => {
                    has_rows = true;
                    let heading = |field: Field| Ok(Heading { width: field.display_width(), name: field.name });
                    Answer::Columns(body.fields().map(|field| heading(Field::from(field))).collect()?)
                }
                Message::DataRow(row) => Answer::Row(text_row(&row)?),
                Message::CommandComplete(body) if !std::mem::take(&mut has_rows) => Answer::Changed(
                    body.tag()?.rsplit(' ').next().and_then(|count| count.parse().ok()).unwrap_or_default(),
                ),
                _ => return Ok(()),
            };
            shown = shown.clone().and_then(|()| show(answer));
            Ok(())
        })?;
        if self.is_in_transaction {
            self.run("COMMIT")?;
        }
        shown
    }

    fn end_users_of(&mut self, table: &Table) -> Result<()> {
        self.run(&format!(
            "SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_locks JOIN pg_catalog.pg_stat_activity USING (pid)
             WHERE relation = to_regclass({}) AND datname = current_database() AND usename = current_user",
            self.quote_text(&table.sql)
        ))
    }

    fn rehearse(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.describe(sql)?.into_iter().map(|field| field.name).collect())
    }
}

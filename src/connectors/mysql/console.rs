//! Listings and single statements.

use super::client::Client;
use crate::connectors::shared::sql::console::{Answer, Console, ListedTable, listed_tables, names};
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::definition::Definition;
use crate::data::error::{Cause, Result};
use crate::data::sql_text;

const SYNTAX_ERROR: u16 = 1064;

impl Console for Client {
    fn databases(&mut self) -> Result<Vec<String>> {
        self.rows("SELECT schema_name FROM information_schema.schemata").map(names)
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<ListedTable>> {
        self.rows(&format!(
            "SELECT table_name, data_length, table_type FROM information_schema.tables WHERE table_schema = {} ORDER BY 1",
            schema.map_or_else(|| "DATABASE()".to_owned(), |schema| self.quote_text(schema))
        ))
        .map(listed_tables)
    }

    /// `SHOW` waits for a `RENAME`, while `information_schema` would lack the table.
    fn primary_key(&mut self, table: &Table) -> Result<Vec<String>> {
        let parts = self.rows(&format!("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY'", table.sql))?;
        Ok(parts.iter().map(|part| text(part, 4).to_owned()).collect())
    }

    fn definition(&mut self, table: &Table) -> Result<Definition> {
        super::definitions::of(self, table)
    }

    fn evaluate(&mut self, sql: &str, show: &mut dyn FnMut(Answer) -> Result<()>) -> Result<()> {
        // If one of several statements fails, the others are undone with it.
        self.run("SET autocommit = 0")?;
        let evaluated = self.query(sql.as_bytes(), &mut |fields, mut answer| {
            if let Answer::Row(row) = &mut answer {
                for (value, field) in row.iter_mut().zip(fields) {
                    if let Some(text) = value {
                        field.respell_as_driver(text);
                    }
                }
            }
            show(answer)
        });
        evaluated.map_err(|error| match error.cause {
            Some(Cause::Server { number: SYNTAX_ERROR, .. }) if sql_text::statements(sql).len() > 1 => {
                error.and("Several statements need allowMultiQueries=true in the URL")
            }
            _ => error,
        })?;
        self.run("COMMIT")?;
        self.run("SET autocommit = 1")
    }

    fn end_users_of(&mut self, table: &Table) -> Result<()> {
        let naming = format!(
            "SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND LOCATE({}, info)",
            self.quote_text(&table.name)
        );
        for row in self.rows(&naming)? {
            // It may have ended meanwhile.
            let _ = self.run(&format!("KILL {}", text(&row, 0)));
        }
        self.run("SET lock_wait_timeout = 30")
    }

    fn rehearse(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.describe(sql)?.into_iter().map(|field| field.name).collect())
    }
}

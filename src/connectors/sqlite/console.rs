//! Listings and single statements.

use super::connection::{Connection, failed, text_row};
use crate::connectors::shared::sql::console::{
    Answer, Console, Descendant, Heading, ListedTable, listed_tables, names,
};
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::definition::Definition;
use crate::data::error::Result;

impl Console for Connection {
    fn databases(&mut self) -> Result<Vec<String>> {
        self.rows("SELECT name FROM pragma_database_list").map(names)
    }

    /// A file is read over one connection, so every table counts as small.
    fn tables(&mut self, _schema: Option<&str>) -> Result<Vec<ListedTable>> {
        self.rows(r"SELECT name, 0 FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'")
            .map(listed_tables)
    }

    /// A virtual table such as FTS5 keeps its rows in shadow tables, where no mask of its columns would reach them.
    fn descendants(&mut self, _schema: Option<&str>) -> Result<Vec<Descendant>> {
        let shadow = |row: &Row| {
            let name = text(row, 0);
            Some(Descendant {
                name: name.to_owned(),
                ancestor: name.rsplit_once('_')?.0.to_owned(),
                is_partition: true,
                without_its_rows: "1 = 1".to_owned(),
            })
        };
        let rows = self.rows("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'shadow'")?;
        Ok(rows.iter().filter_map(shadow).collect())
    }

    fn primary_key(&mut self, table: &Table) -> Result<Vec<String>> {
        self.rows(&format!(
            "SELECT name FROM pragma_table_info({}) WHERE pk > 0 ORDER BY pk",
            self.quote_text(&table.name)
        ))
        .map(names)
    }

    fn definition(&mut self, table: &Table) -> Result<Definition> {
        super::definitions::of(self, table)
    }

    fn evaluate(&mut self, sql: &str, show: &mut dyn FnMut(Answer) -> Result<()>) -> Result<()> {
        let names = self.rehearse(sql)?;
        if names.is_empty() {
            return show(Answer::Changed(self.sqlite.execute(sql, []).map_err(failed)? as u64));
        }
        show(Answer::Columns(names.into_iter().map(|name| Heading { name, width: usize::MAX }).collect()))?;
        self.each_row(sql, |row| show(Answer::Row(text_row(row))))
    }

    fn rehearse(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.sqlite.prepare(sql).map_err(failed)?.column_names().map(str::to_owned).collect())
    }
}

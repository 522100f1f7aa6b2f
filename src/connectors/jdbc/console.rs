//! Listings and single statements.

use super::connection::{Connection, Executed};
use super::types::{Field, Wire};
use crate::bridge::Request;
use crate::connectors::shared::sql::console::{Answer, Console, Heading, ListedTable};
use crate::connectors::shared::sql::{Table, text};
use crate::data::error::Result;

impl Console for Connection {
    fn databases(&mut self) -> Result<Vec<String>> {
        let (listing, label) =
            if self.dialect.has_databases() { ("catalogs", "TABLE_CAT") } else { ("schemas", "TABLE_SCHEM") };
        Ok(self.list(listing, "", "", &[label])?.iter().map(|row| text(row, 0).to_owned()).collect())
    }

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<ListedTable>> {
        let schema = schema.unwrap_or_default();
        let mut rows = Vec::new();
        for schema in [schema.to_owned(), schema.to_uppercase(), schema.to_lowercase()] {
            rows = self.list("tables", &schema, "", &["TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE"])?;
            rows.retain(|row| {
                schema.is_empty() || row[0].as_ref().is_none_or(|found| found.eq_ignore_ascii_case(&schema))
            });
            if !rows.is_empty() {
                break;
            }
        }
        // Oracle keeps what was dropped under such names.
        rows.retain(|row| {
            ["TABLE", "BASE TABLE", "PARTITIONED TABLE"].contains(&text(row, 2)) && !text(row, 1).starts_with("BIN$")
        });
        Ok(rows.iter().map(|row| ListedTable { name: text(row, 1).to_owned(), bytes: None, is_view: false }).collect())
    }

    fn primary_key(&mut self, table: &Table) -> Result<Vec<String>> {
        self.key_columns(table)
    }

    fn evaluate(&mut self, sql: &str, show: &mut dyn FnMut(Answer) -> Result<()>) -> Result<()> {
        let fields = match self.execute(sql, 0)? {
            Executed::Changed(rows) => return show(Answer::Changed(rows)),
            Executed::Result(fields) => fields,
        };
        let wires = vec![Wire::Text; fields.len()];
        show(Answer::Columns(
            fields.into_iter().map(|field| Heading { name: field.name, width: field.width }).collect(),
        ))?;
        self.each_row(&wires, &mut |row| show(Answer::Row(row)))
    }

    fn rehearse(&mut self, sql: &str) -> Result<Vec<String>> {
        let cells = self.call(&Request::new("rehearse").text(sql))?.texts()?;
        Ok(Field::all(&cells).into_iter().map(|field| field.name).collect())
    }
}

//! The function or procedure that an export calls for each row.

use super::client::Client;
use super::types::Field;
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::{Session, Table, double_quoted, text};
use crate::data::error::{Error, Result, quoted};

pub struct Routine {
    pub name: Table,
    pub parameters: Vec<Field>,
    is_procedure: bool,
}

impl Routine {
    pub fn find(client: &mut Client, wanted: &TableName) -> Result<Self> {
        let (schema, name) = wanted.qualified();
        let place = schema.map_or("pg_function_is_visible(p.oid)".to_owned(), |schema| {
            format!("lower(nspname) = lower({})", client.quote_text(schema))
        });
        // Through JSON, because servers before 11 lack the catalog's column.
        let mut found = client.rows(&format!(
            "SELECT nspname, proname, p.oid, row_to_json(p) ->> 'prokind' FROM pg_catalog.pg_proc p
             JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace WHERE lower(proname) = lower({}) AND {place}",
            client.quote_text(name)
        ))?;
        if found.iter().any(|row| text(row, 1) == name) {
            found.retain(|row| text(row, 1) == name);
        }
        let [row] = &found[..] else {
            let count = found.len();
            let name = quoted(&wanted.name);
            return Err(Error::database(format!(
                "{count} functions or procedures are named {name}. Name one that is alone"
            )));
        };
        let parameters = client.rows(&format!(
            "SELECT coalesce(nullif(name, ''), 'argument' || place), type FROM pg_catalog.pg_proc,
               unnest(coalesce(proallargtypes, proargtypes::oid[]), proargnames, proargmodes) WITH ORDINALITY u(type, name, mode, place)
             WHERE oid = {} AND coalesce(mode, 'i') IN ('i', 'b', 'v') ORDER BY place",
            text(row, 2)
        ))?;
        let field = |row| Field {
            name: text(row, 0).to_owned(),
            type_id: text(row, 1).parse().unwrap_or_default(),
            modifier: -1,
        };
        Ok(Self {
            name: Table::new(client, text(row, 0), text(row, 1)),
            parameters: parameters.iter().map(field).collect(),
            is_procedure: text(row, 3) == "p",
        })
    }

    /// A statement that calls it for each row of `select`. Those who leave parameters out give the others by name.
    pub fn call_for_each_row(&self, client: &Client, select: &str, given: &[Field]) -> String {
        let is_in_order = given.iter().zip(&self.parameters).all(|(one, other)| one.name == other.name);
        let argument = |field: &Field| {
            let name = double_quoted(&field.name);
            if is_in_order { format!("r.{name}") } else { format!("{name} => r.{name}") }
        };
        let verb = if self.is_procedure { "CALL" } else { "PERFORM" };
        let arguments = given.iter().map(argument).collect::<Vec<_>>().join(", ");
        let block = format!(
            "DECLARE r record; BEGIN FOR r IN {select} LOOP {verb} {}({arguments}); END LOOP; END",
            self.name.sql
        );
        format!("DO {}", client.quote_text(&block))
    }
}

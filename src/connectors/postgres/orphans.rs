//! Finds the rows that break a foreign key. Trying halves would also blame a child whose parent is in the other half.

use super::client::Client;
use crate::connectors::shared::sql::culprits::{Culprit, FOREIGN_KEY_VIOLATION};
use crate::connectors::shared::sql::postgres::errors;
use crate::connectors::shared::sql::sent_rows::ROW_NUMBER;
use crate::connectors::shared::sql::{Row, Session, Table, double_quoted, one_line, text};
use crate::data::error::{Error, Result, quoted};

/// Up to `most` of `rows`, which are meant for `table`. None if the key is another table's, or was not loaded.
pub fn find(client: &mut Client, constraint: &str, table: &Table, rows: &str, most: usize) -> Result<Vec<Culprit>> {
    let pairs = client.rows(&format!(
        "SELECT confrelid::regclass, confrelid = conrelid, child.attname, parent.attname
         FROM pg_catalog.pg_constraint, unnest(conkey, confkey) AS pair(own, other),
           pg_catalog.pg_attribute child, pg_catalog.pg_attribute parent
         WHERE conname = {} AND conrelid = {}::regclass
           AND (child.attrelid, child.attnum, parent.attrelid, parent.attnum) = (conrelid, own, confrelid, other)",
        client.quote_text(constraint),
        client.quote_text(&table.sql)
    ))?;
    let loaded = client.describe(&format!("SELECT * FROM {rows} AS s"))?;
    let is_loaded = |index| pairs.iter().all(|pair| loaded.iter().any(|field| field.name == text(pair, index)));
    let Some(first) = pairs.first() else { return Ok(Vec::new()) };
    if !is_loaded(2) {
        return Ok(Vec::new());
    }
    let list = |spell: &dyn Fn(&Row) -> String| pairs.iter().map(spell).collect::<Vec<_>>().join(", ");
    let own = list(&|pair| format!("s.{}", double_quoted(text(pair, 2))));
    let other = list(&|pair| format!("p.{}", double_quoted(text(pair, 3))));
    let parent = text(first, 0);
    let lacks = |relation: &str| format!(" AND NOT EXISTS (SELECT FROM {relation} AS p WHERE ({other}) = ({own}))");
    let mut condition = format!("ROW({own}) IS NOT NULL{}", lacks(parent));
    if text(first, 1) == "t" && is_loaded(3) {
        condition += &lacks(rows);
    }
    let number = double_quoted(ROW_NUMBER);
    let orphans = client
        .rows(&format!("SELECT s.{number}, ROW({own}) FROM {rows} AS s WHERE {condition} ORDER BY 1 LIMIT {most}"))?;
    let columns = list(&|pair| text(pair, 2).to_owned());
    let culprit = |orphan: &Row| {
        let reason = format!(
            "the row violates foreign key constraint {}. Key ({columns})={} is not present in table {parent}",
            quoted(constraint),
            text(orphan, 1)
        );
        let error = errors::classify(Error::database(one_line(&reason)), &FOREIGN_KEY_VIOLATION);
        Ok(Culprit { row: text(orphan, 0).parse().map_err(Error::internal)?, error })
    };
    orphans.iter().map(culprit).collect()
}

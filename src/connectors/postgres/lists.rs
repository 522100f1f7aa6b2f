//! Which columns of a result are arrays that files hold as lists.

use super::client::Client;
use super::types::{Field, JSON, JSONB, MONEY, UUID};
use crate::connectors::shared::sql::{Row, Session, Table, text};
use crate::data::error::Result;
use crate::data::schema::{ColumnType, List, MAX_DIMENSIONS, Typing};

/// One for each field. Only a table or a view declares dimensions, so a query's arrays have one.
pub fn find(client: &mut Client, fields: &[Field], table: Option<&Table>) -> Result<Vec<Option<List>>> {
    let may_be_an_array = |field: &&Field| {
        field.reading(Typing::Exact).kind == ColumnType::Other && ![JSON, JSONB, UUID].contains(&field.type_id)
    };
    let ids: Vec<_> = fields.iter().filter(may_be_an_array).map(|field| field.type_id.to_string()).collect();
    if ids.is_empty() {
        return Ok(vec![None; fields.len()]);
    }
    // The two vectors have elements but another text, and an array of boxes has semicolons between them.
    let arrays = client.rows(&format!(
        "SELECT a.oid, e.oid FROM pg_catalog.pg_type a JOIN pg_catalog.pg_type e ON e.oid = a.typelem
         WHERE a.oid IN ({}) AND a.typlen = -1 AND a.typname NOT IN ('int2vector', 'oidvector') AND e.typdelim = ','",
        ids.join(", ")
    ))?;
    let mut declared = Vec::new();
    if let Some(table) = table
        && !arrays.is_empty()
    {
        // A domain has the dimensions in its type.
        declared = client.rows(&format!(
            "SELECT attname, greatest(attndims, typndims)
             FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid WHERE attrelid = {}::regclass",
            client.quote_text(&table.sql)
        ))?;
    }
    let list = |field: &Field| {
        let item_id = number_for(&arrays, &field.type_id.to_string())?;
        list_of(field, item_id, number_for(&declared, &field.name).unwrap_or(1).max(1))
    };
    Ok(fields.iter().map(list).collect())
}

fn number_for(rows: &[Row], key: &str) -> Option<u32> {
    text(rows.iter().find(|row| text(row, 0) == key)?, 1).parse().ok()
}

fn list_of(array: &Field, item_id: u32, dimensions: u32) -> Option<List> {
    let dimensions = u8::try_from(dimensions).ok().filter(|dimensions| *dimensions <= MAX_DIMENSIONS)?;
    let is_json = [JSON, JSONB].contains(&item_id);
    // In JSON Lines, an inner list would look just like an item that is an array of JSON's.
    if is_json && dimensions > 1 {
        return None;
    }
    let item = Field { type_id: item_id, ..array.clone() };
    // Inside an array, money has the symbols of the server's locale.
    let item = if item_id == MONEY { ColumnType::Other } else { item.reading(Typing::Exact).kind };
    Some(List { item, dimensions, is_json })
}

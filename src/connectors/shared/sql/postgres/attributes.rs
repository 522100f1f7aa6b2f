//! What the catalogue says about the columns of a table that is to be loaded.

use super::limits::TypeLimits;
use super::type_ids::element_of;
use crate::connectors::shared::sql::target::TargetColumn;
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::Result;
use crate::data::schema::Notation;

pub fn describe(session: &mut dyn Session, table: &Table, columns: &mut [TargetColumn]) -> Result<()> {
    // Through JSON, because servers before 12 lack some of the catalog's columns.
    // A view does not show the defaults of its tables, so any of its columns may have one.
    let rows = session.rows(&format!(
        "SELECT attname, row_to_json(a) ->> 'attgenerated' <> '', attnotnull OR typnotnull,
           row_to_json(a) ->> 'attidentity' <> '' OR (SELECT relkind = 'v' FROM pg_catalog.pg_class WHERE oid = attrelid)
             OR coalesce(pg_get_expr(adbin, adrelid), typdefault, 'NULL') !~ '^NULL(::.*)?$',
           atttypid, atttypmod, typcategory = 'A' AND typdelim = ','
         FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = atttypid
           LEFT JOIN pg_catalog.pg_attrdef ON adrelid = attrelid AND adnum = attnum
         WHERE attrelid = {}::regclass AND attnum > 0",
        session.quote_text(&table.sql)
    ))?;
    let mut limits = TypeLimits::new(session);
    for row in &rows {
        if let Some(column) = columns.iter_mut().find(|it| it.column.name == text(row, 0)) {
            column.is_generated = text(row, 1) == "t";
            column.is_required = text(row, 2) == "t";
            column.has_default = text(row, 3) == "t";
            let type_id = text(row, 4).parse().unwrap_or(0);
            if text(row, 6) == "t" && column.column.notation.is_plain() {
                column.column.notation = Notation::Array(element_of(type_id));
            }
            column.limits = limits.of_column(&column.column, type_id, text(row, 5).parse().unwrap_or(-1))?;
        }
    }
    Ok(())
}

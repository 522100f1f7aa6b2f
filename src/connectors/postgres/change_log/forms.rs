//! From the text that the log has of a row to the columns that a snapshot gives.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::PostgresLog;
use super::catalogue::{Catalogue, Listed};
use super::messages::{Relation, Tuple};
use crate::connectors::postgres::types::{MONEY, XML};
use crate::connectors::shared::sql::capture::{Form, LoggedTable};
use crate::data::error::Result;
use crate::data::schema::{Column, Typing, column_position};
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::{CodecContext, Spelling, parse};

#[derive(Default)]
struct TextForm {
    columns: Vec<Column>,
    type_ids: Vec<u32>,
    money_scale: usize,
}

impl Form for TextForm {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn decode(&self, column: usize, cells: Cells, codec_context: &CodecContext) -> Result<ArrayRef> {
        let parse = |cells: Cells| parse(cells, &self.columns[column], Spelling::Exact, codec_context);
        if self.type_ids[column] != MONEY {
            return parse(cells);
        }
        let numbers = cells.rewritten(|_, text, out| {
            push_money(text, self.money_scale, out);
            Ok(())
        });
        Cells::of_array(&numbers?, parse)
    }
}

/// The server spells it by its locale, with all places.
fn push_money(text: &[u8], scale: usize, out: &mut Vec<u8>) {
    if text.contains(&b'-') || text.contains(&b'(') {
        out.push(b'-');
    }
    out.extend(text.iter().filter(|byte| byte.is_ascii_digit()));
    if scale > 0 {
        out.insert(out.len().saturating_sub(scale), b'.');
    }
}

/// With the columns that the table has now.
pub fn present_form(catalogue: &Catalogue, table: &LoggedTable<PostgresLog>) -> Arc<dyn Form> {
    let scan = &table.described.scan;
    let money_scale = catalogue.money_scale;
    Arc::new(TextForm { columns: scan.columns.clone(), type_ids: scan.layout.type_ids().collect(), money_scale })
}

/// How the rows of one relation of the log reach one table of the job.
pub struct Route {
    pub table: usize,
    pub form: Arc<dyn Form>,
    /// For each of the form's columns: its position in the log's rows.
    positions: Vec<Option<usize>>,
    /// Whether its columns or its identity were not as they are now.
    pub is_outdated: bool,
    /// Whether each changed row must be read from the table.
    pub is_distrusted: bool,
}

impl Route {
    pub fn new(
        relation: &Relation,
        catalogue: &Catalogue,
        index: usize,
        table: &LoggedTable<PostgresLog>,
        present: &Arc<dyn Form>,
    ) -> Self {
        let listed = &catalogue.tables[index];
        let position = |name: &str| relation.fields.iter().position(|field| field.name == name);
        let logged = listed.attributes.iter().filter(|attribute| catalogue.logs(attribute));
        let has_these_columns = logged.clone().count() == relation.fields.len()
            && logged.clone().all(|attribute| relation.fields.iter().any(|field| attribute.is(field)));
        let key = &table.followed.key;
        let is_identity = |name: &String| {
            listed.attribute(name).and_then(|it| position(&it.name)).is_some_and(|it| relation.is_identity[it])
        };
        let mut form = Arc::clone(present);
        if !has_these_columns {
            form = Arc::new(earlier_form(relation, catalogue, listed, table));
        }
        let positions = Vec::from_iter(form.columns().iter().map(|column| position(&column.name)));
        // The log drops the declaration of an XML document, which a snapshot keeps.
        let is_distrusted = positions.contains(&None)
            || table.described.scan.layout.type_ids().any(|type_id| type_id == XML)
            || (!key.is_empty() && !listed.unique_key(key).is_some_and(|index| index.is_immediate));
        let is_outdated = !has_these_columns || !key.iter().all(is_identity);
        Self { table: index, form, positions, is_outdated, is_distrusted }
    }

    /// Puts the form's values into `spans`, and gives the first column whose value the log has left out.
    #[inline]
    pub fn project(&self, tuple: &Tuple, spans: &mut Vec<Span>) -> Option<usize> {
        spans.clear();
        spans.extend(
            self.positions.iter().map(|it| it.and_then(|it| tuple.spans.get(it).copied()).unwrap_or(Span::NULL)),
        );
        if tuple.unchanged.is_empty() {
            return None;
        }
        self.positions.iter().position(|it| it.is_some_and(|it| tuple.unchanged.contains(&it)))
    }
}

/// For a history table, which takes rows from before DDL too.
fn earlier_form(
    relation: &Relation,
    catalogue: &Catalogue,
    listed: &Listed,
    table: &LoggedTable<PostgresLog>,
) -> TextForm {
    let scan = &table.described.scan;
    let type_ids = Vec::from_iter(scan.layout.type_ids());
    let mut form = TextForm { money_scale: catalogue.money_scale, ..TextForm::default() };
    for field in &relation.fields {
        let (column, type_id) = match column_position(&scan.columns, &field.name) {
            Some(index) if listed.attributes.iter().any(|attribute| attribute.is(field)) => {
                (scan.columns[index].clone(), type_ids[index])
            }
            None if scan.selection.names_its_columns() => continue,
            _ => (field.column(Typing::Exact), field.type_id),
        };
        form.columns.push(column);
        form.type_ids.push(type_id);
    }
    form
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_is_read_in_any_locale() {
        for (text, scale, wanted) in [
            ("-$1,234.50", 2, "-1234.50"),
            ("1.234,50 €", 2, "1234.50"),
            ("(£0.05)", 2, "-0.05"),
            ("￥1,234", 0, "1234"),
        ] {
            let mut out = b"7".to_vec();
            push_money(text.as_bytes(), scale, &mut out);
            assert_eq!(str::from_utf8(&out[1..]), Ok(wanted));
        }
    }
}

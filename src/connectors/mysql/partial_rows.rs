//! The statements of rows that each leave out other columns. Each names only the columns that its row gives.
//!
//! `DEFAULT` among the values would not do: it cannot see a later column, and stores 0 for `AUTO_INCREMENT`.

use arrow_array::BinaryArray;
use arrow_array::cast::AsArray;

use super::statements::STATEMENT_END;
use crate::connectors::shared::sql::changes::Keyed;
use crate::data::batch::Batch;
use crate::data::presence::Presence;

pub struct PartialRows {
    pub table: String,
    /// Quoted.
    pub names: Vec<String>,
    pub keyed: Option<Keyed>,
    pub presence: Presence,
}

impl PartialRows {
    /// An update, an insert, or for an upsert both.
    pub fn statements_per_row(&self) -> usize {
        if self.keyed.as_ref().is_some_and(|keyed| keyed.inserts_the_rest) { 2 } else { 1 }
    }

    /// `fields` are the batch's values as SQL.
    pub fn encode(&self, fields: &[BinaryArray], batch: &Batch, out: &mut Vec<u8>) {
        for row in 0..batch.rows {
            let is_given = |column: &usize| {
                self.presence.flag(*column).is_none_or(|flag| batch.arrays[flag].as_boolean().value(row))
            };
            let pairs = |columns: &[usize], operator: &[u8], separator: &[u8]| {
                let pair =
                    |column: &usize| [self.names[*column].as_bytes(), operator, fields[*column].value(row)].concat();
                columns.iter().map(pair).collect::<Vec<_>>().join(separator)
            };
            if let Some(Keyed { key, others, .. }) = &self.keyed {
                let given: Vec<_> = others.iter().copied().filter(is_given).collect();
                out.extend(format!("UPDATE {} SET ", self.table).bytes());
                if given.is_empty() {
                    // Only the count of matches is wanted.
                    out.extend(format!("{0} = {0}", self.names[key[0]]).bytes());
                }
                out.extend(pairs(&given, b" = ", b", "));
                out.extend(b" WHERE ");
                out.extend(pairs(key, b" <=> ", b" AND "));
                out.push(STATEMENT_END);
            }
            if self.keyed.as_ref().is_none_or(|keyed| keyed.inserts_the_rest) {
                let given: Vec<_> = (0..self.names.len()).filter(is_given).collect();
                let form = if given.is_empty() { "() VALUES ()" } else { "SET " };
                out.extend(format!("INSERT INTO {} {form}", self.table).bytes());
                out.extend(pairs(&given, b" = ", b", "));
                out.push(STATEMENT_END);
            }
        }
    }
}

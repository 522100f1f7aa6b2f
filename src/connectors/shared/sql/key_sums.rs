//! Has a database sum up the keys of a table.

use std::ops::RangeInclusive;

use super::{Row, Session, text};
use crate::data::error::Result;
use crate::data::key_ranges::{KeyRanges, KeySum, KeySums};
use crate::data::schema::ColumnType;

/// A key whose columns all hold signed whole numbers.
pub struct WholeKey {
    /// SQL for each column.
    columns: Vec<String>,
    relation: String,
}

pub fn can_be_summed(kind: ColumnType) -> bool {
    matches!(kind, ColumnType::Int16 | ColumnType::Int32 | ColumnType::Int64)
}

impl WholeKey {
    /// `None` for any other key. `relation` is what follows FROM.
    pub fn of<'a>(
        session: &mut dyn Session,
        names: impl Iterator<Item = &'a str>,
        relation: &str,
    ) -> Result<Option<Self>> {
        let mut columns = Vec::new();
        for name in names {
            let name = session.quote_name(name);
            let Some(number) = session.as_whole_number(&name) else { return Ok(None) };
            if !can_be_summed(session.split_key(&format!("SELECT {name} FROM {relation}"))?.kind) {
                return Ok(None);
            }
            columns.push(number);
        }
        Ok(Some(Self { columns, relation: relation.to_owned() }))
    }

    /// The lowest and the highest value of a column. `None` if there are no rows.
    pub fn span(&self, session: &mut dyn Session, name: &str) -> Result<Option<RangeInclusive<i64>>> {
        let name = session.quote_name(name);
        let ends = session.first_row(&format!("SELECT MIN({name}), MAX({name}) FROM {}", self.relation))?;
        let [lowest, highest] = [0, 1].map(|index| text(&ends, index).parse().ok());
        Ok(lowest.zip(highest).map(|(lowest, highest)| lowest..=highest))
    }

    /// `None` if some values are no whole numbers after all, as SQLite allows.
    pub fn sums(&self, session: &mut dyn Session, ranges: &KeyRanges) -> Result<Option<KeySums>> {
        let sum = |row: &Row| {
            let label = row[0].as_deref().map(str::parse).transpose().ok()?;
            let hashes = row[2].as_deref().unwrap_or("0").parse().ok()?;
            Some((label, KeySum { rows: text(row, 1).parse().ok()?, hashes }))
        };
        Ok(session.rows(&ranges.statement(&self.columns, &self.relation))?.iter().map(sum).collect())
    }
}

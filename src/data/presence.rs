//! Rows that leave a column out, as a line of JSON does by lacking a key. NULL cannot say that, since it is a value.
//!
//! For each column that some rows leave out, a batch has a flag after all its values: true where the row gives one.

use super::schema::{Column, ColumnType};
use super::target::Target;

const SUFFIX: &str = " is given";

pub fn flag_for(column: &Column) -> Column {
    Column::new(format!("{}{SUFFIX}", column.name), ColumnType::Boolean)
}

/// The name of the column that this one is the flag of.
pub fn flagged<'a>(column: &'a Column, target: &Target) -> Option<&'a str> {
    let name = column.name.strip_suffix(SUFFIX)?;
    let is_a_flag = target.takes_partial_rows && target.find(&column.name).is_none() && target.find(name).is_some();
    if is_a_flag && column.kind == ColumnType::Boolean { Some(name) } else { None }
}

/// How the flags among some columns belong to the others.
#[derive(Clone, Default)]
pub struct Presence {
    /// For each column of values, the position of its flag.
    flags: Vec<Option<usize>>,
}

impl Presence {
    pub fn of(columns: &[Column], target: &Target) -> Self {
        let values = columns.len() - columns.iter().rev().map_while(|column| flagged(column, target)).count();
        let flag_of = |column: &Column| {
            (values..columns.len()).find(|flag| flagged(&columns[*flag], target) == Some(&column.name))
        };
        Self { flags: columns[..values].iter().map(flag_of).collect() }
    }

    /// How many columns hold values.
    pub fn width(&self) -> usize {
        self.flags.len()
    }

    pub fn flag(&self, column: usize) -> Option<usize> {
        self.flags.get(column).copied().flatten()
    }

    /// The position of each column that has a flag, with that of the flag.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.flags.iter().enumerate().filter_map(|(column, flag)| Some((column, (*flag)?)))
    }

    pub fn has_flags(&self) -> bool {
        self.pairs().next().is_some()
    }
}

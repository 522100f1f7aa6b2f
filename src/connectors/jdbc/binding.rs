//! How a load hands the values of one column to the driver, and what it checks first that only this connector knows.

use arrow_array::{ArrayRef, BinaryArray};

use super::dialect::Dialect;
use super::repertoire::Repertoire;
use super::sql_server_times::TimeType;
use super::types::{Field, Wire};
use super::values;
use crate::data::error::{Result, quoted};
use crate::data::java::sql_type::VARCHAR;
use crate::data::losses::{Loss, LossKind, Tally};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::CodecContext;

const ROUNDED_DIGITS: Loss = Loss::new(
    LossKind::Rounding,
    "the number has more digits than the column keeps, so it is rounded. Raise the column's precision",
);

/// The setter of a column's values, and the JDBC type of its NULL.
pub fn parameter(field: &Field, dialect: Dialect) -> (Wire, i16) {
    match field.time_type(dialect) {
        Some(_) => (Wire::Text, VARCHAR),
        None => (field.writing(dialect).1, field.sql_type),
    }
}

pub struct Binding {
    column: Column,
    wire: Wire,
    time_type: Option<TimeType>,
    repertoire: Option<Repertoire>,
    /// Teradata counts a column's length in units of UTF-16.
    most_units: Option<usize>,
    most_digits: Option<usize>,
}

impl Binding {
    pub fn new(column: &Column, field: &Field, dialect: Dialect) -> Self {
        let counts_units = dialect == Dialect::Teradata && column.kind == ColumnType::Text;
        Self {
            column: column.clone(),
            wire: field.writing(dialect).1,
            time_type: field.time_type(dialect),
            repertoire: field.repertoire,
            most_units: field.declared_length(dialect).filter(|_| counts_units),
            most_digits: field.significant_digits(),
        }
    }

    pub fn encode(&self, array: &ArrayRef, codec_context: &CodecContext) -> Result<BinaryArray> {
        let values = values::encode(array, &self.column, self.wire, codec_context)?;
        let mut tally = codec_context.losses.tally(&self.column.name);
        if let Some(time_type) = self.time_type {
            return time_type.spell(&values, &codec_context.zone, &mut tally);
        }
        if self.repertoire.is_some() || self.most_units.is_some() || self.most_digits.is_some() {
            for (row, value) in values.iter().enumerate() {
                self.check(row, &String::from_utf8_lossy(value.unwrap_or_default()), &mut tally)?;
            }
        }
        Ok(values)
    }

    fn check(&self, row: usize, text: &str, tally: &mut Tally) -> Result<()> {
        if let Some(letter) = self.repertoire.and_then(|repertoire| repertoire.first_missing(text)) {
            let reason = format!("its character set lacks {letter:?}, and the database would store another character");
            return Err(tally.refuse(row, format_args!("{reason}. Use an NVARCHAR column")));
        }
        if let Some(most) = self.most_units
            && text.trim_end_matches(' ').encode_utf16().count() > most
        {
            let reason = format!("the column holds {most} characters, and one such as an emoji counts twice");
            return Err(tally.refuse(row, format_args!("{} is too long: {reason}. Make it longer", quoted(text))));
        }
        if self.most_digits.is_some_and(|most| significant_digits(text) > most) {
            tally.note(row, ROUNDED_DIGITS)?;
        }
        Ok(())
    }
}

fn significant_digits(number: &str) -> usize {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

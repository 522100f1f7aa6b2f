//! From columns to SQLite's storage classes. Each value is stored in the class that its column would turn it into,
//! so that SQLite converts nothing itself.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Float64Array, Int64Array};
use arrow_cast::cast;
use arrow_schema::DataType;
use rusqlite::types::ValueRef;

use super::types::push_text;
use crate::connectors::shared::sql::load::RowEncoder;
use crate::data::batch::Batch;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::{CodecContext, Number, Spelling, parse_decimal, render};

const TEXT_AS_NUMBER: Loss = Loss::new(
    LossKind::Rounding,
    "SQLite takes the text for a number, and spells that otherwise. Declare the column as TEXT",
);

/// What a column turns its values into, where it can.
#[derive(Clone, Copy, PartialEq)]
pub enum Affinity {
    None,
    Text,
    Real,
    /// An integer, or else a float.
    Numeric,
}

impl Affinity {
    pub fn of(declared: &str, is_strict: bool) -> Self {
        let declared = declared.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        if has(&["INT"]) {
            Self::Numeric
        } else if has(&["CHAR", "CLOB", "TEXT"]) {
            Self::Text
        } else if has(&["BLOB"]) || declared.is_empty() || (is_strict && declared == "ANY") {
            Self::None
        } else if has(&["REAL", "FLOA", "DOUB"]) {
            Self::Real
        } else {
            Self::Numeric
        }
    }
}

pub struct StoredColumn {
    /// In the type of its values.
    pub column: Column,
    pub affinity: Affinity,
    /// Whether its declared type is a number's. One such as JSON or UUID has a number's affinity all the same.
    pub is_for_numbers: bool,
}

pub enum Values {
    Integers(Int64Array),
    Reals(Float64Array),
    Text(BinaryArray),
    Blobs(BinaryArray),
    /// Text, and the number that takes its place where it is one.
    Numbers(BinaryArray, Vec<Option<ValueRef<'static>>>),
}

impl Values {
    pub fn at(&self, row: usize) -> ValueRef<'_> {
        match self {
            Self::Integers(array) if array.is_valid(row) => ValueRef::Integer(array.value(row)),
            Self::Reals(array) if array.is_valid(row) => ValueRef::Real(array.value(row)),
            Self::Text(array) if array.is_valid(row) => ValueRef::Text(array.value(row)),
            Self::Blobs(array) if array.is_valid(row) => ValueRef::Blob(array.value(row)),
            Self::Numbers(text, numbers) if text.is_valid(row) => {
                numbers[row].unwrap_or(ValueRef::Text(text.value(row)))
            }
            _ => ValueRef::Null,
        }
    }
}

pub struct ValueEncoder {
    pub columns: Vec<StoredColumn>,
    pub codec_context: CodecContext,
}

impl ValueEncoder {
    fn values(&self, array: &ArrayRef, stored: &StoredColumn) -> Result<Values> {
        let StoredColumn { column, affinity, .. } = stored;
        let cast = |to| cast(array, &to).map_err(Error::internal);
        Ok(match column.kind {
            ColumnType::Int64 if *affinity == Affinity::Real => self.numbers(array, stored)?,
            ColumnType::Boolean | ColumnType::Int16 | ColumnType::Int32 | ColumnType::Int64 => {
                Values::Integers(cast(DataType::Int64)?.as_primitive::<Int64Type>().clone())
            }
            // SQLite's own text of a float has only 15 digits.
            ColumnType::Float32 | ColumnType::Float64 if *affinity != Affinity::Text => {
                let reals = cast(DataType::Float64)?.as_primitive::<Float64Type>().clone();
                if let Some(row) = reals.iter().position(|real| real.is_some_and(f64::is_nan)) {
                    return Err(Error::in_value(
                        row,
                        &column.name,
                        "SQLite would store NaN as NULL. Replace it in the source",
                    ));
                }
                Values::Reals(reals)
            }
            ColumnType::Binary => Values::Blobs(array.as_binary().clone()),
            kind if !kind.is_temporal() && matches!(affinity, Affinity::Real | Affinity::Numeric) => {
                self.numbers(array, stored)?
            }
            _ => Values::Text(render(array, column, Spelling::Exact, &self.codec_context)?),
        })
    }

    fn numbers(&self, array: &ArrayRef, stored: &StoredColumn) -> Result<Values> {
        let text = render(array, &stored.column, Spelling::Exact, &self.codec_context)?;
        let mut tally = self.codec_context.losses.tally(&stored.column.name);
        let must_keep_spelling = stored.column.kind.is_string() && !stored.is_for_numbers;
        let mut numbers = Vec::with_capacity(text.len());
        let mut spelled = Vec::new();
        for (row, value) in text.iter().enumerate() {
            let value = value.unwrap_or_default();
            let Some((number, is_exact)) = as_number(value, stored.affinity) else {
                numbers.push(None);
                continue;
            };
            if !is_exact {
                tally.note(row, Loss::ROUNDED_FLOAT)?;
            } else if must_keep_spelling {
                spelled.clear();
                push_text(&mut spelled, number);
                if spelled != value {
                    tally.note(row, TEXT_AS_NUMBER)?;
                }
            }
            numbers.push(Some(number));
        }
        Ok(Values::Numbers(text, numbers))
    }
}

/// The number that SQLite would make of the text, and whether it has the same value.
fn as_number(text: &[u8], affinity: Affinity) -> Option<(ValueRef<'static>, bool)> {
    // Unlike Rust, SQLite counts a vertical tab as a space.
    let text = str::from_utf8(text).ok()?.trim_matches(|letter: char| letter.is_ascii_whitespace() || letter == '\x0b');
    let number = Number::scan(text.as_bytes())?;
    if affinity == Affinity::Numeric
        && let Some((whole, false)) = parse_decimal(text.as_bytes(), 0)
        && let Ok(whole) = whole.try_into()
    {
        return Some((ValueRef::Integer(whole), true));
    }
    let real: f64 = text.parse().ok()?;
    Some((ValueRef::Real(real), number.is_held_by(real)))
}

impl RowEncoder for ValueEncoder {
    type Encoded = Vec<Values>;

    fn encode(&self, batch: &Batch, encoded: &mut Vec<Values>) -> Result<usize> {
        let values = batch.arrays.iter().zip(&self.columns).map(|(array, column)| self.values(array, column));
        *encoded = values.collect::<Result<_>>()?;
        Ok(batch.arrays.iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or_default()).sum())
    }
}

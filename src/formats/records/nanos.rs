//! Times that may be finer than the microseconds of a batch.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array, StringArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::Unit;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, Tally};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::times::{Fraction, push_time, push_timestamp};
use crate::formats::values::{CodecContext, Converter};

pub struct Times {
    /// Rounded down.
    pub micros: Int64Array,
    /// The rows that have more, in their order, with their 1 to 999 nanoseconds.
    pub finer: Vec<(usize, u16)>,
}

impl Times {
    /// From integers that count `unit`.
    pub fn counted(array: &ArrayRef, unit: Unit, tally: &Tally) -> Result<Self> {
        let mut finer = Vec::new();
        let mut split = |row: usize, nanos: Option<i128>| {
            let Some(nanos) = nanos else { return Ok(None) };
            if nanos % 1000 != 0 {
                finer.push((row, nanos.rem_euclid(1000) as u16));
            }
            i64::try_from(nanos.div_euclid(1000)).map(Some).map_err(|_| tally.refuse(row, "the time is out of range"))
        };
        let micros = if let Some(nanos) = array.as_primitive_opt::<Decimal128Type>() {
            nanos.iter().enumerate().map(|(row, nanos)| split(row, nanos)).collect::<Result<_>>()?
        } else {
            let counts = cast(array, &DataType::Int64).map_err(Error::internal)?;
            let counts = counts.as_primitive::<Int64Type>();
            if unit == Unit::Micros {
                return Ok(Self { micros: counts.clone(), finer });
            }
            let nanos = counts.iter().map(|count| Some(i128::from(count?) * i128::from(unit.nanos())));
            nanos.enumerate().map(|(row, nanos)| split(row, nanos)).collect::<Result<_>>()?
        };
        Ok(Self { micros, finer })
    }

    /// Gives times of the type `kind` the type of `wanted`. Text gets all their digits.
    pub fn convert(&self, kind: ColumnType, wanted: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
        if !wanted.kind.is_string() {
            let mut tally = codec_context.losses.tally(&wanted.name);
            for (row, _) in &self.finer {
                tally.note(*row, Loss::NANOSECONDS)?;
            }
        }
        let times = cast(&self.micros, &kind.arrow()).map_err(Error::internal)?;
        let converted = Converter::new(&Column::new(&wanted.name, kind), wanted, codec_context).apply(&times)?;
        if self.finer.is_empty() || !wanted.kind.is_string() {
            return Ok(converted);
        }
        let mut texts: Vec<_> = converted.as_string::<i32>().iter().map(|text| text.map(str::to_owned)).collect();
        for (row, nanos) in self.finer.iter().filter(|(row, _)| self.micros.is_valid(*row)) {
            texts[*row] = Some(spell(self.micros.value(*row), *nanos, kind));
        }
        Ok(Arc::new(StringArray::from(texts)))
    }
}

fn spell(micros: i64, nanos: u16, kind: ColumnType) -> String {
    let digits = |nanos: u16| format!("{nanos:03}").trim_end_matches('0').to_owned();
    let mut text = Vec::new();
    match kind {
        ColumnType::Timestamp | ColumnType::TimestampTz => {
            let offset = if kind == ColumnType::TimestampTz { "+00:00" } else { "" };
            push_timestamp(&mut text, micros, Fraction::AtLeast(6), (digits(nanos) + offset).as_bytes());
        }
        _ if micros < 0 => {
            text.push(b'-');
            push_time(&mut text, -(micros + 1), Fraction::AtLeast(6));
            text.extend(digits(1000 - nanos).bytes());
        }
        _ => {
            push_time(&mut text, micros, Fraction::AtLeast(6));
            text.extend(digits(nanos).bytes());
        }
    }
    String::from_utf8_lossy(&text).into_owned()
}

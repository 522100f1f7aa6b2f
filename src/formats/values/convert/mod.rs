//! From a source's column type to a target's.

pub(super) mod arrays;
mod intervals;
mod json;
mod limits;
mod literals;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, BinaryArray};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;

use super::cells::{Cells, into_text};
use super::numbers::Number;
use super::{CodecContext, Spelling, lists, parse, render};
use crate::data::error::{Error, Result};
use crate::data::losses::Loss;
use crate::data::schema::{Column, ColumnType, FRACTION_DIGITS, Notation};
use crate::data::target::Limit;

#[derive(Clone, Copy)]
enum Route {
    Same,
    /// Arrow's cast, which is exact for these types or fails.
    Cast,
    /// Bytes that must be UTF-8.
    Utf8,
    /// The same, or the 16 bytes of a UUID.
    Uuid,
    /// Lists whose items change their type.
    Items,
    /// Slow but general, and it checks ranges and counts what is rounded.
    ThroughText,
}

pub struct Converter {
    from: Column,
    to: Column,
    route: Route,
    is_like_jdbc: bool,
    limits: Vec<Limit>,
    codec_context: CodecContext,
}

impl Converter {
    pub fn new(from: &Column, to: &Column, codec_context: &CodecContext) -> Self {
        use ColumnType::{BigDecimal, Binary, Boolean, Decimal, Float32, Float64};
        let are_lists = from.dimensions() > 0 && from.dimensions() == to.dimensions();
        let items = [from.item().kind, to.item().kind];
        let route = match (from.kind, to.kind) {
            _ if are_lists && items[0] != items[1] && !items.iter().all(|kind| kind.is_string()) => Route::Items,
            (from, to) if from == to || (to.is_string() && (from.is_string() || from == BigDecimal)) => Route::Same,
            (from, to) if from.is_integer() && to.is_integer() => Route::Cast,
            (Boolean, to) if to.is_integer() || matches!(to, Float32 | Float64) => Route::Cast,
            (Float32, Float64) => Route::Cast,
            (from, Binary) if from.is_string() => Route::Cast,
            (Binary, _) if to.notation == Notation::Uuid => Route::Uuid,
            (Binary, to) if to.is_string() => Route::Utf8,
            (Decimal { precision, scale }, Decimal { precision: room, scale: places })
                if scale == places && precision <= room =>
            {
                Route::Cast
            }
            _ => Route::ThroughText,
        };
        Self {
            from: from.clone(),
            to: to.clone(),
            route,
            is_like_jdbc: false,
            limits: Vec::new(),
            codec_context: codec_context.clone(),
        }
    }

    /// As a driver's getters convert: a number is spelled as in Java, and a whole number drops the fraction.
    pub fn like_jdbc(self) -> Self {
        Self { is_like_jdbc: true, ..self }
    }

    /// Also checks each value against what the target's column holds.
    pub fn within(self, limits: Vec<Limit>) -> Self {
        Self { limits, ..self }
    }

    pub fn apply(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let mut converted = match self.route {
            Route::Same => Arc::clone(array),
            Route::Cast => {
                let options = CastOptions { safe: false, ..CastOptions::default() };
                // Arrow's error names no row, so the slow route finds it.
                cast_with_options(array, &self.to.kind.arrow(), &options).or_else(|_| self.through_text(array))?
            }
            Route::Utf8 => into_text(array.as_binary().clone(), &self.codec_context.losses.tally(&self.to.name))?,
            Route::Uuid => into_text(spell_uuids(array.as_binary()), &self.codec_context.losses.tally(&self.to.name))?,
            Route::Items => self.convert_items(array)?,
            Route::ThroughText => self.through_text(array)?,
        };
        if let Notation::Array(element) = self.to.notation
            && self.to.kind.is_string()
        {
            converted = arrays::of_lists(&converted, &self.to.name, element)?;
        }
        if self.to.fraction_digits < FRACTION_DIGITS && self.to.kind.is_temporal() && self.to.kind != ColumnType::Date {
            self.count_cut_fractions(&converted)?;
        }
        for limit in &self.limits {
            limits::check(&converted, &self.to, limit, &self.codec_context)?;
        }
        Ok(converted)
    }

    fn convert_items(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let codec_context = &self.codec_context;
        let item = self.to.item();
        let converter = Self::new(&self.from.item(), &item, codec_context);
        let spell = |items: &ArrayRef| lists::spell_items(&converter.apply(items)?, &item, codec_context);
        let texts = lists::join(&lists::parse(array, &self.from, codec_context)?, &lists::Marks::OF_ARRAYS, &spell)?;
        into_text(texts, &codec_context.losses.tally(&self.to.name))
    }

    fn through_text(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let spelling = match (self.is_like_jdbc && self.to.kind.is_string(), self.from.kind.is_number()) {
            (true, true) => Spelling::Sqoop2,
            (true, false) => Spelling::Sqoop,
            _ => Spelling::Exact,
        };
        let mut text = if self.from.kind == ColumnType::Boolean && self.to.kind.is_number() {
            array.as_boolean().iter().map(|value| value.map(|value| if value { "1" } else { "0" })).collect()
        } else if matches!(self.from.kind, ColumnType::Float32 | ColumnType::Float64) && self.to.kind.is_integer() {
            with_every_whole_digit(array, &render(array, &self.from, spelling, &self.codec_context)?)?
        } else {
            render(array, &self.from, spelling, &self.codec_context)?
        };
        if self.is_like_jdbc && self.to.kind.is_integer() {
            text = self.without_fractions(&text)?;
        }
        if self.to.kind == ColumnType::Binary {
            return Ok(Arc::new(text));
        }
        Cells::of_array(&text, |cells| parse(cells, &self.to, Spelling::Exact, &self.codec_context))
    }

    fn without_fractions(&self, numbers: &BinaryArray) -> Result<BinaryArray> {
        let mut tally = self.codec_context.losses.tally(&self.to.name);
        Cells::of_array(numbers, |cells| {
            cells.rewritten(|row, text, out| {
                let mut plain = String::from_utf8_lossy(text);
                if plain.contains(['e', 'E'])
                    && let Ok(float) = plain.parse::<f64>()
                {
                    plain = float.to_string().into();
                }
                let (whole, fraction) = match plain.split_once('.') {
                    Some(parts) if Number::scan(plain.as_bytes()).is_some() => parts,
                    _ => (&*plain, ""),
                };
                out.extend(whole.bytes());
                if fraction.bytes().all(|digit| digit == b'0') {
                    Ok(())
                } else {
                    tally.note(row, Loss::DROPPED_FRACTION)
                }
            })
        })
    }

    /// The database rounds or cuts them in its own way.
    fn count_cut_fractions(&self, times: &ArrayRef) -> Result<()> {
        let unit = 10_i64.pow((FRACTION_DIGITS - self.to.fraction_digits).into());
        let mut tally = self.codec_context.losses.tally(&self.to.name);
        let micros = cast(times, &DataType::Int64).map_err(Error::internal)?;
        for (row, micros) in micros.as_primitive::<Int64Type>().iter().enumerate() {
            if micros.is_some_and(|micros| micros % unit != 0 && micros != i64::MAX && micros != i64::MIN) {
                tally.note(row, Loss::TARGET_FRACTION)?;
            }
        }
        Ok(())
    }
}

/// No text of a UUID is as short as its bytes.
fn spell_uuids(values: &BinaryArray) -> BinaryArray {
    let spell =
        |bytes: &[u8]| uuid::Uuid::from_slice(bytes).map_or_else(|_| bytes.to_vec(), |it| it.to_string().into());
    values.iter().map(|bytes| bytes.map(spell)).collect()
}

/// The shortest spelling of a large float ends in zeros where its value has other digits.
fn with_every_whole_digit(floats: &ArrayRef, shortest: &BinaryArray) -> Result<BinaryArray> {
    let floats = cast(floats, &DataType::Float64).map_err(Error::internal)?;
    let spell = |float: f64, shortest: &[u8]| {
        if float.fract() == 0.0 && float.abs() <= u64::MAX as f64 {
            format!("{float:.0}").into_bytes()
        } else {
            shortest.to_vec()
        }
    };
    let pairs = floats.as_primitive::<Float64Type>().iter().zip(shortest);
    Ok(pairs.map(|(float, shortest)| Some(spell(float?, shortest?))).collect())
}

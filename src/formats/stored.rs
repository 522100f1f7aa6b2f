//! Columns as the binary formats store them, where that differs from how they travel.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, ArrowPrimitiveType};

use super::check_distinct;
use super::values::millis::to_millis;
use super::values::{CodecContext, Converter, lists};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, DECIMAL_NAN, Notation};

/// Sqoop's types: a decimal is a string, and a date is milliseconds.
pub fn sqoop_type(kind: ColumnType) -> ColumnType {
    match kind {
        ColumnType::Int16 => ColumnType::Int32,
        ColumnType::Decimal { .. } | ColumnType::BigDecimal | ColumnType::Other => ColumnType::Text,
        kind if kind.is_temporal() || kind == ColumnType::UInt64 => ColumnType::Int64,
        kind => kind,
    }
}

/// For Avro and ORC, which have neither unsigned numbers nor spans of time.
pub fn signed_type(kind: ColumnType) -> ColumnType {
    match kind {
        ColumnType::UInt64 => ColumnType::decimal(20, 0),
        ColumnType::BigDecimal | ColumnType::Other | ColumnType::Duration => ColumnType::Text,
        kind => kind,
    }
}

/// A column as a format with the database's types has it. `held` gives the type in which that format holds another.
pub fn exact_column(column: &Column, held: impl Fn(ColumnType) -> ColumnType) -> Column {
    match column.notation {
        Notation::List(list) => Column::in_lists(&column.name, held(list.item), list.dimensions),
        Notation::Bit => Column::new(&column.name, ColumnType::Boolean),
        Notation::Clock => Column::new(&column.name, ColumnType::Text),
        _ => Column::new(&column.name, held(column.kind)),
    }
}

pub struct Storing {
    format: &'static str,
    given: Vec<Column>,
    pub columns: Vec<Column>,
    /// For lists, those of their items.
    converters: Vec<Converter>,
    codec_context: CodecContext,
}

impl Storing {
    /// `columns` are the `given` ones as they are stored.
    pub fn new(
        format: &'static str,
        given: &[Column],
        columns: Vec<Column>,
        codec_context: &CodecContext,
    ) -> Result<Self> {
        check_distinct(given.iter().map(|column| column.name.as_str()))?;
        check_distinct(columns.iter().map(|column| column.name.as_str()))?;
        let mut given = given.to_vec();
        // Sqoop's formats keep a list as its text.
        for (given, _) in given.iter_mut().zip(&columns).filter(|(_, stored)| stored.dimensions() == 0) {
            given.notation = Notation::Plain;
        }
        let converter = |(from, to): (&Column, &Column)| {
            Converter::new(&from.item(), &Column::new(&from.name, to.item().kind), codec_context)
        };
        let converters = given.iter().zip(&columns).map(converter).collect();
        Ok(Self { format, given, columns, converters, codec_context: codec_context.clone() })
    }

    pub fn apply(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let stored = |(index, array)| {
            let values = lists::parse(array, &self.given[index], &self.codec_context)?;
            lists::map_items(&values, &|items| self.stored(index, items))
        };
        batch.arrays.iter().enumerate().map(stored).collect()
    }

    fn stored(&self, index: usize, array: &ArrayRef) -> Result<ArrayRef> {
        let column = &self.given[index].item();
        let stored = self.columns[index].item().kind;
        let array = &match column.kind {
            kind if kind == stored => Arc::clone(array),
            kind if kind.is_temporal() && stored == ColumnType::Int64 => to_millis(array, column, &self.codec_context)?,
            _ => self.converters[index].apply(array)?,
        };
        let unstorable = match stored {
            ColumnType::Decimal { .. } => find::<Decimal128Type>(array, [DECIMAL_NAN; 2]).zip(Some("NaN in a decimal")),
            ColumnType::Date => find::<Date32Type>(array, [i32::MIN, i32::MAX]).zip(Some("infinite date")),
            ColumnType::Timestamp | ColumnType::TimestampTz => {
                find::<TimestampMicrosecondType>(array, [i64::MIN, i64::MAX]).zip(Some("infinite timestamp"))
            }
            _ => None,
        };
        let Some((row, what)) = unstorable else { return Ok(Arc::clone(array)) };
        let reason = format!("{} has no {what}", self.format);
        Err(Error::in_value(row, &column.name, reason)
            .hint("Use {target.format=csv}, or replace the value in a {query}"))
    }
}

fn find<T: ArrowPrimitiveType>(array: &ArrayRef, [one, other]: [T::Native; 2]) -> Option<usize> {
    let array = array.as_primitive::<T>();
    // The pass that every batch takes has no branch, so that it is vectorised.
    let occurs = array.values().iter().fold(false, |occurs, value| occurs | (*value == one) | (*value == other));
    if !occurs {
        return None;
    }
    array.iter().position(|value| value == Some(one) || value == Some(other))
}

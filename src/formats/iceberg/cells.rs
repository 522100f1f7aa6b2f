//! Single values in the bytes that Iceberg gives them in bounds, except that a decimal always has 16.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int32Array, Int64Array,
    StringArray, new_null_array,
};
use arrow_schema::DataType;
use iceberg::spec::PrimitiveLiteral;

use crate::data::error::{Error, Result};

/// The value of each row of a stored array that is not nested.
pub fn of_array(array: &ArrayRef) -> Result<BinaryArray> {
    fn collect<V: AsRef<[u8]>>(array: &ArrayRef, value: impl Fn(usize) -> V) -> BinaryArray {
        let mut cells = BinaryBuilder::with_capacity(array.len(), array.len() * size_of::<u64>());
        let nulls = array.nulls();
        for row in 0..array.len() {
            cells.append_option(if nulls.is_some_and(|nulls| nulls.is_null(row)) { None } else { Some(value(row)) });
        }
        cells.finish()
    }
    let data = array.to_data();
    Ok(match (array.data_type(), array.data_type().primitive_width()) {
        (DataType::Binary, _) => array.as_binary().clone(),
        (DataType::Utf8, _) => array.as_string::<i32>().clone().into(),
        (DataType::FixedSizeBinary(_), _) => array.as_fixed_size_binary().iter().collect(),
        (DataType::Boolean, _) => collect(array, |row| [u8::from(array.as_boolean().value(row))]),
        (DataType::Decimal128(..), _) => {
            let numbers = array.as_primitive::<Decimal128Type>();
            collect(array, |row| numbers.value(row).to_be_bytes())
        }
        (_, Some(4)) => {
            let numbers = data.buffer::<u32>(0);
            collect(array, |row| numbers[row].to_le_bytes())
        }
        (_, Some(8)) => {
            let numbers = data.buffer::<u64>(0);
            collect(array, |row| numbers[row].to_le_bytes())
        }
        (other, _) => return Err(Error::invalid(format!("a {other} can be neither a key nor a partition"))),
    })
}

pub fn of_literal(literal: &PrimitiveLiteral) -> Vec<u8> {
    match literal {
        PrimitiveLiteral::Boolean(flag) => vec![u8::from(*flag)],
        PrimitiveLiteral::Int(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::Long(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::Float(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::Double(number) => number.to_le_bytes().into(),
        PrimitiveLiteral::String(text) => text.as_bytes().into(),
        PrimitiveLiteral::Binary(bytes) => bytes.clone(),
        PrimitiveLiteral::Int128(number) => number.to_be_bytes().into(),
        PrimitiveLiteral::UInt128(number) => number.to_be_bytes().into(),
        PrimitiveLiteral::AboveMax | PrimitiveLiteral::BelowMin => Vec::new(),
    }
}

/// A stored array that has one value in each row.
pub fn repeated(literal: Option<&PrimitiveLiteral>, kind: &DataType, rows: usize) -> Result<ArrayRef> {
    let plain: ArrayRef = match literal {
        None => return Ok(new_null_array(kind, rows)),
        Some(PrimitiveLiteral::Boolean(flag)) => Arc::new(BooleanArray::from(vec![*flag; rows])),
        Some(PrimitiveLiteral::Int(number)) => Arc::new(Int32Array::from_value(*number, rows)),
        Some(PrimitiveLiteral::Long(number)) => Arc::new(Int64Array::from_value(*number, rows)),
        Some(PrimitiveLiteral::Float(number)) => Arc::new(Float32Array::from_value(number.0, rows)),
        Some(PrimitiveLiteral::Double(number)) => Arc::new(Float64Array::from_value(number.0, rows)),
        Some(PrimitiveLiteral::String(text)) => Arc::new(StringArray::new_repeated(text, rows)),
        Some(PrimitiveLiteral::Int128(digits)) if matches!(kind, DataType::Decimal128(..)) => {
            Arc::new(Decimal128Array::from_value(*digits, rows).with_data_type(kind.clone()))
        }
        Some(other) => Arc::new(BinaryArray::new_repeated(of_literal(other), rows)),
    };
    arrow_cast::cast(&plain, kind).map_err(Error::internal)
}

/// Calls `each` with the number of each row and bytes that are equal only for equal values in all these arrays.
pub fn each_key(arrays: &[ArrayRef], mut each: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<()> {
    let columns = arrays.iter().map(of_array).collect::<Result<Vec<_>>>()?;
    let mut key = Vec::new();
    for row in 0..columns.first().map_or(0, Array::len) {
        key.clear();
        for cells in &columns {
            let length = if cells.is_valid(row) { cells.value_length(row) } else { -1 };
            key.extend(length.to_le_bytes());
            if length > 0 {
                key.extend_from_slice(cells.value(row));
            }
        }
        each(row, &key)?;
    }
    Ok(())
}

//! Values as the fields of a table's own Avro schema take them. Hive cannot read a file that has any other.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, BinaryArray, Int32Array};
use uuid::Uuid;

use super::avro_table::FieldRules;
use crate::data::error::{Result, quoted};
use crate::data::losses::Tally;
use crate::data::schema::ColumnType;

impl FieldRules {
    /// An enum is stored as the number of its symbol.
    pub fn stored_kind(&self, usual: ColumnType) -> ColumnType {
        match self {
            Self { symbols: Some(_), .. } => ColumnType::Int32,
            Self { fixed_size: Some(_), .. } => ColumnType::Binary,
            _ => usual,
        }
    }

    pub fn apply(&self, array: ArrayRef, tally: &Tally) -> Result<ArrayRef> {
        if self.is_required
            && let Some(row) = array.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid))
        {
            return Err(
                tally.refuse(row, "the table's Avro schema allows no NULL here. Add \"null\" to the field's type")
            );
        }
        if let Some(symbols) = &self.symbols {
            let number = |(row, text): (usize, Option<&str>)| {
                let Some(text) = text else { return Ok(None) };
                let unknown =
                    || tally.refuse(row, format_args!("{} is not a symbol of the table's Avro enum", quoted(text)));
                symbols.iter().position(|symbol| symbol == text).map(|number| Some(number as i32)).ok_or_else(unknown)
            };
            return Ok(Arc::new(
                array.as_string::<i32>().iter().enumerate().map(number).collect::<Result<Int32Array>>()?,
            ));
        }
        let Some(size) = self.fixed_size else { return Ok(array) };
        let fixed = |row: usize| {
            if array.is_null(row) {
                return Ok(None);
            }
            let bytes = self.bytes_of(&array, row, size).filter(|bytes| bytes.len() == size);
            let misfit = || tally.refuse(row, format_args!("the value does not fit the field's {size} bytes of Avro"));
            bytes.map(Some).ok_or_else(misfit)
        };
        Ok(Arc::new((0..array.len()).map(fixed).collect::<Result<BinaryArray>>()?))
    }

    fn bytes_of(&self, array: &ArrayRef, row: usize, size: usize) -> Option<Vec<u8>> {
        if let Some(numbers) = array.as_primitive_opt::<Decimal128Type>() {
            let number = numbers.value(row);
            let needed = 16 - ((number ^ (number >> 127)).leading_zeros() as usize - 1) / 8;
            let mut bytes = vec![(number >> 127) as u8; size.checked_sub(needed)?];
            bytes.extend(&number.to_be_bytes()[16 - needed..]);
            return Some(bytes);
        }
        if self.is_uuid
            && let Some(texts) = array.as_string_opt::<i32>()
        {
            return Uuid::try_parse(texts.value(row)).ok().map(|uuid| uuid.as_bytes().into());
        }
        Some(array.as_binary_opt::<i32>()?.value(row).into())
    }
}

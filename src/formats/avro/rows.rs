//! Decodes rows into columns. A batch can so end after any row, and each byte of a block is accounted for.

use std::io;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::{BinaryBuilder, BooleanBuilder, Float32Builder, Float64Builder, Int64Builder};

use super::types::{Flat, Schema, Shape, TypeId};
use crate::data::batch::MAX_ROW_BYTES;
use crate::formats::codecs::{damaged, from_zigzag, read_varint};
use crate::formats::records::{MAX_NESTING, row_too_large};

#[inline]
pub fn check_depth(depth: usize) -> io::Result<()> {
    if depth > MAX_NESTING {
        return Err(io::Error::other(format!("a value is nested more than {MAX_NESTING} deep")));
    }
    Ok(())
}

#[cold]
fn ended() -> io::Error {
    damaged("a block holds fewer rows than it declares")
}

#[inline]
pub fn take_long(rest: &mut &[u8]) -> io::Result<i64> {
    read_varint(|| rest.split_off_first().copied().ok_or_else(ended)).map(from_zigzag)
}

#[inline]
pub fn take_index(rest: &mut &[u8]) -> io::Result<usize> {
    take_long(rest)?.try_into().map_err(|_| damaged("a length or an index is negative"))
}

#[inline]
fn take_exactly<'a>(rest: &mut &'a [u8], length: usize) -> io::Result<&'a [u8]> {
    rest.split_off(..length).ok_or_else(ended)
}

#[inline]
fn take_bytes<'a>(rest: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let length = take_index(rest)?;
    take_exactly(rest, length)
}

fn take_array<const BYTES: usize>(rest: &mut &[u8]) -> io::Result<[u8; BYTES]> {
    take_exactly(rest, BYTES)?.try_into().map_err(|_| ended())
}

pub fn no_such_branch() -> io::Error {
    damaged("a value is of a type or a symbol that its schema lacks")
}

/// Passes over one value.
pub fn skip(schema: &Schema, id: TypeId, rest: &mut &[u8], depth: usize) -> io::Result<()> {
    check_depth(depth)?;
    match &schema.types[id].shape {
        Shape::Null => {}
        Shape::Boolean => {
            take_exactly(rest, 1)?;
        }
        Shape::Int | Shape::Long | Shape::Enum(_) => {
            take_long(rest)?;
        }
        Shape::Float => {
            take_exactly(rest, 4)?;
        }
        Shape::Double => {
            take_exactly(rest, 8)?;
        }
        Shape::Bytes | Shape::String => {
            take_bytes(rest)?;
        }
        Shape::Fixed(size) => {
            take_exactly(rest, *size)?;
        }
        Shape::Union(branches) => {
            let branch = branches.get(take_index(rest)?).ok_or_else(no_such_branch)?;
            skip(schema, *branch, rest, depth + 1)?;
        }
        Shape::Record(fields) => {
            for field in fields {
                skip(schema, *field, rest, depth + 1)?;
            }
        }
        shape @ (Shape::Array(item) | Shape::Map(item)) => loop {
            let is_map = matches!(shape, Shape::Map(_));
            match take_long(rest)? {
                0 => break,
                // A negative count is followed by the length of its items.
                ..0 => {
                    take_bytes(rest)?;
                }
                _ if !is_map && schema.takes_no_bytes(*item) => {}
                count => {
                    for _ in 0..count {
                        if is_map {
                            take_bytes(rest)?;
                        }
                        skip(schema, *item, rest, depth + 1)?;
                    }
                }
            }
        },
    }
    Ok(())
}

enum Values {
    Nulls(BinaryBuilder),
    Booleans(BooleanBuilder),
    Integers(Int64Builder),
    Floats(Float32Builder),
    Doubles(Float64Builder),
    Bytes(BinaryBuilder),
    Fixed(BinaryBuilder, usize),
    Symbols(BinaryBuilder, Vec<String>),
}

/// The values of one field, for one batch.
pub struct ColumnBuilder {
    flat: Flat,
    values: Values,
}

impl ColumnBuilder {
    pub fn new(schema: &Schema, flat: Flat) -> Self {
        Self::of_shape(&schema.types[flat.id].shape, flat)
    }

    pub fn of_shape(shape: &Shape, flat: Flat) -> Self {
        let bytes = || BinaryBuilder::with_capacity(0, 0);
        let values = match shape {
            Shape::Boolean => Values::Booleans(BooleanBuilder::with_capacity(0)),
            Shape::Int | Shape::Long => Values::Integers(Int64Builder::with_capacity(0)),
            Shape::Float => Values::Floats(Float32Builder::with_capacity(0)),
            Shape::Double => Values::Doubles(Float64Builder::with_capacity(0)),
            Shape::Bytes | Shape::String => Values::Bytes(bytes()),
            Shape::Fixed(size) => Values::Fixed(bytes(), *size),
            Shape::Enum(symbols) => Values::Symbols(bytes(), symbols.clone()),
            _ => Values::Nulls(bytes()),
        };
        Self { flat, values }
    }

    /// Takes one value, and adds what it needs in memory to `batch_bytes`.
    #[inline]
    pub fn add(&mut self, rest: &mut &[u8], batch_bytes: &mut usize) -> io::Result<()> {
        *batch_bytes += 8;
        if self.flat.is_union {
            let branch = Some(take_index(rest)?);
            if branch == self.flat.null_branch {
                self.add_null();
                return Ok(());
            } else if branch != self.flat.value_branch {
                return Err(no_such_branch());
            }
        }
        let mut add_bytes = |values: &mut BinaryBuilder, bytes: &[u8]| {
            *batch_bytes += bytes.len();
            if *batch_bytes > 2 * MAX_ROW_BYTES {
                return Err(io::Error::other(row_too_large()));
            }
            values.append_value(bytes);
            Ok(())
        };
        match &mut self.values {
            Values::Nulls(values) => values.append_null(),
            Values::Booleans(values) => match take_array(rest)? {
                [byte @ (0 | 1)] => values.append_value(byte == 1),
                _ => return Err(damaged("a boolean is neither 0 nor 1")),
            },
            Values::Integers(values) => values.append_value(take_long(rest)?),
            Values::Floats(values) => values.append_value(f32::from_le_bytes(take_array(rest)?)),
            Values::Doubles(values) => values.append_value(f64::from_le_bytes(take_array(rest)?)),
            Values::Bytes(values) => add_bytes(values, take_bytes(rest)?)?,
            Values::Fixed(values, size) => add_bytes(values, take_exactly(rest, *size)?)?,
            Values::Symbols(values, symbols) => {
                add_bytes(values, symbols.get(take_index(rest)?).ok_or_else(no_such_branch)?.as_bytes())?;
            }
        }
        Ok(())
    }

    fn add_null(&mut self) {
        match &mut self.values {
            Values::Booleans(values) => values.append_null(),
            Values::Integers(values) => values.append_null(),
            Values::Floats(values) => values.append_null(),
            Values::Doubles(values) => values.append_null(),
            Values::Nulls(values) | Values::Bytes(values) | Values::Fixed(values, _) | Values::Symbols(values, _) => {
                values.append_null();
            }
        }
    }

    /// Gives the values, and leaves the builder empty for the next batch.
    pub fn finish(&mut self) -> ArrayRef {
        match &mut self.values {
            Values::Booleans(values) => Arc::new(values.finish()),
            Values::Integers(values) => Arc::new(values.finish()),
            Values::Floats(values) => Arc::new(values.finish()),
            Values::Doubles(values) => Arc::new(values.finish()),
            Values::Nulls(values) | Values::Bytes(values) | Values::Fixed(values, _) | Values::Symbols(values, _) => {
                Arc::new(values.finish())
            }
        }
    }
}

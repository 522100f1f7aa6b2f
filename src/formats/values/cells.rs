//! Rows of undecoded values. A reader first finds where each value lies, and then decodes column by column.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, StringArray};

use super::fields::{FieldsBuilder, NullRows};
use crate::data::error::{Result, quoted};
use crate::data::losses::Tally;
use crate::data::schema::ColumnType;

/// Where one value lies in a buffer of less than 4 GiB.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    start: u32,
    length: u32,
}

impl Span {
    pub const NULL: Self = Self { start: u32::MAX, length: 0 };

    #[inline]
    pub fn new(start: usize, length: usize) -> Self {
        Self { start: start as u32, length: length as u32 }
    }

    #[inline]
    pub fn of(self, buffer: &[u8]) -> Option<&[u8]> {
        buffer.get(self.start as usize..self.start as usize + self.length as usize)
    }
}

/// One column of spans that are stored row after row.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    buffer: &'a [u8],
    spans: &'a [Span],
    width: usize,
}

impl<'a> Cells<'a> {
    pub fn column(buffer: &'a [u8], spans: &'a [Span], width: usize, index: usize) -> Self {
        Self { buffer, spans: spans.get(index..).unwrap_or_default(), width }
    }

    /// Lends the values of an array as cells.
    pub fn of_array<T>(array: &BinaryArray, work: impl FnOnce(Cells) -> T) -> T {
        let span = |(row, ends): (usize, &[i32])| {
            if array.is_valid(row) { Span::new(ends[0] as usize, (ends[1] - ends[0]) as usize) } else { Span::NULL }
        };
        let spans: Vec<_> = array.value_offsets().windows(2).enumerate().map(span).collect();
        work(Cells::column(array.value_data(), &spans, 1, 0))
    }

    fn spans(self) -> impl ExactSizeIterator<Item = Span> {
        self.spans.iter().copied().step_by(self.width)
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<&'a [u8]>> {
        self.spans().map(move |span| span.of(self.buffer))
    }

    /// Decodes every value that is not NULL. `decode` may still find it to be NULL.
    #[inline]
    pub fn primitives<T: ArrowPrimitiveType>(
        self,
        kind: ColumnType,
        mut decode: impl FnMut(usize, &'a [u8]) -> Result<Option<T::Native>>,
    ) -> Result<ArrayRef> {
        let rows = self.spans().len();
        let mut values = vec![T::Native::default(); rows];
        let mut nulls = NullRows::default();
        for (row, (cell, slot)) in self.iter().zip(&mut values).enumerate() {
            match cell.map(|cell| decode(row, cell)).transpose()?.flatten() {
                Some(value) => *slot = value,
                None => nulls.add(row),
            }
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.among(rows)).with_data_type(kind.arrow())))
    }

    pub fn booleans(self, mut decode: impl FnMut(usize, &'a [u8]) -> Result<bool>) -> Result<ArrayRef> {
        let values = self.iter().enumerate().map(|(row, cell)| cell.map(|cell| decode(row, cell)).transpose());
        Ok(Arc::new(values.collect::<Result<BooleanArray>>()?))
    }

    /// The values as they are.
    pub fn bytes(self) -> BinaryArray {
        let size = self.spans().map(|span| span.length as usize).sum();
        let mut fields = FieldsBuilder::new(self.spans().len(), size);
        for span in self.spans() {
            if span == Span::NULL {
                fields.end_null();
            } else {
                fields.copy(self.buffer, span.start as usize, span.length as usize);
                fields.end();
            }
        }
        fields.finish()
    }

    /// The values as `rewrite` appends them.
    pub fn rewritten(
        self,
        mut rewrite: impl FnMut(usize, &'a [u8], &mut Vec<u8>) -> Result<()>,
    ) -> Result<BinaryArray> {
        let mut fields = FieldsBuilder::new(self.spans().len(), 0);
        for (row, cell) in self.iter().enumerate() {
            match cell {
                Some(cell) => {
                    rewrite(row, cell, &mut fields.bytes)?;
                    fields.end();
                }
                None => fields.end_null(),
            }
        }
        Ok(fields.finish())
    }
}

/// Checks that bytes are UTF-8.
pub fn into_text(array: BinaryArray, tally: &Tally) -> Result<ArrayRef> {
    if let Ok(text) = StringArray::try_from_binary(array.clone()) {
        return Ok(Arc::new(text));
    }
    // Arrow checks the whole buffer, of which a slice may use only a good part.
    let hint = "If it comes from a text file, name the file's encoding with {source.text.encoding}. \
                Else convert it, or move it as binary";
    let value = |(row, value): (usize, Option<&[u8]>)| {
        let refusal = |shown: String| tally.refuse(row, format_args!("{shown} is not UTF-8")).hint(hint);
        value.map(|value| String::from_utf8(value.to_vec()).map_err(|_| refusal(quoted(value)))).transpose()
    };
    Ok(Arc::new(array.iter().enumerate().map(value).collect::<Result<StringArray>>()?))
}

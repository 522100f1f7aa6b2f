//! Rows of undecoded values become batches, without those that must be set aside.

use std::ops::Range;

use arrow_array::ArrayRef;

use super::cells::{Cells, Span};
use super::{CodecContext, Spelling, render};
use crate::data::batch::{Batch, Deliver, Origin};
use crate::data::error::Result;
use crate::data::losses::Losses;
use crate::data::rejects::kept;
use crate::data::schema::Column;

/// The spans of whole rows in a buffer.
pub struct Undecoded<'a> {
    pub buffer: &'a [u8],
    pub spans: &'a [Span],
    pub columns: &'a [Column],
}

impl Undecoded<'_> {
    pub fn deliver(
        &self,
        origin: &Origin,
        codec_context: &CodecContext,
        decode: &dyn Fn(usize, Cells) -> Result<ArrayRef>,
        deliver: Deliver,
    ) -> Result<()> {
        let width = self.columns.len();
        let cells = |rows: &Range<usize>, index| {
            Cells::column(self.buffer, &self.spans[rows.start * width..rows.end * width], width, index)
        };
        let is_masked = |index: usize| codec_context.is_masked(&self.columns[index].name);
        let decode = |index: usize, cells: Cells| {
            if !is_masked(index) {
                return decode(index, cells);
            }
            let column = &self.columns[index];
            let masked = decode(index, cells).and_then(|array| codec_context.masks.apply(array, column, codec_context));
            masked.map_err(|error| error.without_value(&column.name))
        };
        let mut attempt = |rows: Range<usize>, origin| {
            let arrays = (0..width).map(|index| decode(index, cells(&rows, index))).collect::<Result<_>>()?;
            deliver(Batch { arrays, rows: rows.len(), origin })
        };
        let value = |row: usize, index: usize| match decode(index, cells(&(row..row + 1), index)) {
            _ if is_masked(index) => None,
            Ok(array) => shown_row(&[array], &self.columns[index..], 0, codec_context).pop().flatten(),
            Err(_) => self.spans[row * width + index].of(self.buffer).map(kept),
        };
        codec_context.rejects.sift(0..self.spans.len() / width, origin, &mut attempt, &|row| {
            (0..width).map(|index| value(row, index)).collect()
        })
    }
}

/// A row's values as text, for a person.
pub fn shown_row(
    arrays: &[ArrayRef],
    columns: &[Column],
    row: usize,
    codec_context: &CodecContext,
) -> Vec<Option<String>> {
    let uncounted = CodecContext { losses: Losses::scanning(), ..codec_context.clone() };
    let value = |(array, column): (&ArrayRef, _)| {
        render(&array.slice(row, 1), column, Spelling::Exact, &uncounted).ok()?.iter().next()?.map(kept)
    };
    arrays.iter().zip(columns).map(value).collect()
}

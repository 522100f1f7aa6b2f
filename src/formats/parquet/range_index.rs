//! An index of pandas that counts evenly. It is only noted in the footer, and has no column in the file.

use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use serde_json::Value;

use super::footer::Footer;
use crate::formats::records::ColumnReader;

#[derive(Clone, Copy)]
pub struct RangeIndex {
    next: i64,
    step: i64,
}

impl RangeIndex {
    /// One without a name is no data. One of another length was noted for a whole that this file is a part of.
    pub fn noted(footer: &Footer) -> Option<(String, Self)> {
        let note: Value = footer.notes.get("pandas")?.parse().ok()?;
        let index = note["index_columns"].as_array()?.iter().find(|index| index["kind"] == "range")?;
        let number = |name: &str| index[name].as_i64();
        let start = number("start")?;
        let stop = number("stop")?;
        let step = number("step").filter(|step| *step != 0)?;
        let distance = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
        let name = index["name"].as_str()?.to_owned();
        if distance.div_ceil(step.unsigned_abs()) != footer.rows() {
            return None;
        }
        Some((name, Self { next: start, step }))
    }

    pub fn after(self, rows: u64) -> Self {
        Self { next: self.next.wrapping_add(self.step.wrapping_mul(rows.cast_signed())), ..self }
    }
}

impl ColumnReader for RangeIndex {
    fn look_ahead(&mut self, rows: usize) -> io::Result<usize> {
        Ok(rows)
    }

    fn add_lengths(&self, _row_bytes: &mut [usize]) {}

    fn take(&mut self, rows: usize) -> io::Result<ArrayRef> {
        let numbers = Int64Array::from_iter_values((0..rows as u64).map(|row| self.after(row).next));
        *self = self.after(rows as u64);
        Ok(Arc::new(numbers))
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

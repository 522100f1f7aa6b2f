//! The two levels by which Parquet tells where each value of a column stands among its lists. See [`nested`](super::nested).

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use crate::formats::values::lists;

/// One entry for each value, each NULL and each empty list.
pub struct Entries {
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
    /// The innermost items, with those that are NULL.
    pub values: ArrayRef,
}

impl Entries {
    /// For a column in which every list and every item is optional.
    pub fn of(array: &ArrayRef) -> Self {
        let mut values = Arc::clone(array);
        while let Some(outer) = values.as_list_opt() {
            values = lists::items_of(outer);
        }
        let mut entries = Self { definitions: Vec::new(), repetitions: Vec::new(), values };
        for row in 0..array.len() {
            entries.add(array, row, 0, 0);
        }
        entries
    }

    /// `depth` counts the lists around `array`. Each gives two definition levels: it is not NULL, and has an item.
    fn add(&mut self, array: &ArrayRef, index: usize, depth: i16, repetition: i16) {
        if let Some(lists) = array.as_list_opt::<i32>()
            && lists.value_length(index) > 0
        {
            let start = lists.value_offsets()[index] as usize;
            self.add(lists.values(), start, depth + 1, repetition);
            for item in start + 1..lists.value_offsets()[index + 1] as usize {
                self.add(lists.values(), item, depth + 1, depth + 1);
            }
            return;
        }
        self.definitions.push(2 * depth + i16::from(array.is_valid(index)));
        self.repetitions.push(repetition);
    }
}

//! Folders named `column=value`, as Hive, Spark and Arrow spell them.

use std::collections::HashMap;

use arrow_array::{ArrayRef, BinaryArray, UInt32Array};
use arrow_select::take::take_arrays;

use crate::data::batch::Batch;
use crate::data::error::{Error, Result};

/// Stands for NULL.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The values of each partition, with its rows.
pub type Dealt = Vec<(Vec<String>, Batch)>;

pub trait Partitioning: Sync {
    /// The rows of each partition, as its files hold them.
    fn deal(&self, batch: &Batch) -> Result<Dealt>;
}

pub fn path_of<'a>(keys: impl Iterator<Item = &'a str>, values: &[String]) -> String {
    let pair = |(key, value): (&str, &String)| format!("{}={}", escaped(key), escaped(value));
    keys.zip(values).map(pair).collect::<Vec<_>>().join("/")
}

fn escaped(text: &str) -> String {
    let spell = |letter: char| match letter.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(letter) {
        true => format!("%{:02X}", u32::from(letter)),
        false => letter.to_string(),
    };
    text.chars().map(spell).collect()
}

/// NULL and empty text both go to the default partition.
pub fn value_of(text: Option<&[u8]>) -> String {
    text.filter(|text| !text.is_empty())
        .map_or_else(|| DEFAULT_PARTITION.to_owned(), |text| String::from_utf8_lossy(text).into_owned())
}

/// Deals the rows of `stored` by the `texts` of their keys.
pub fn deal(stored: &Batch, texts: &[BinaryArray]) -> Result<Dealt> {
    let mut groups = HashMap::<Vec<&[u8]>, Vec<u32>>::new();
    let mut values = Vec::new();
    for row in 0..stored.rows {
        values.clear();
        values.extend(texts.iter().map(|texts| texts.value(row)));
        match groups.get_mut(&values) {
            Some(rows) => rows.push(row as u32),
            None => {
                groups.insert(values.clone(), vec![row as u32]);
            }
        }
    }
    let group = |(values, rows): (Vec<&[u8]>, Vec<u32>)| {
        let count = rows.len();
        let values = values.into_iter().map(|value| value_of(Some(value))).collect();
        let arrays: Vec<ArrayRef> =
            take_arrays(&stored.arrays, &UInt32Array::from(rows), None).map_err(Error::internal)?;
        Ok((values, Batch { arrays, rows: count, origin: stored.origin.clone() }))
    };
    groups.into_iter().map(group).collect()
}

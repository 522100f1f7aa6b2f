//! Rows as a key and the text of each cell, spelled as Sqoop spells them.

use std::sync::Mutex;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, BinaryArray};

use super::config::Store;
use crate::bridge::Request;
use crate::connectors::shared::seen_keys::SeenKeys;
use crate::connectors::shared::sql::load::RowEncoder;
use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, find_column};
use crate::formats::values::{CodecContext, Spelling, render};

/// The longest that HBase takes.
const MAX_HBASE_KEY_BYTES: usize = i16::MAX as usize;

const KEYS_IN_MEMORY_BYTES: usize = 48 << 20;
const REPEATED_KEY: Loss = Loss::new(
    LossKind::SkippedRows,
    "the row key is that of an earlier row, so the two become one. Name columns that tell all rows apart as the row key",
);

pub struct CellEncoder {
    columns: Vec<Column>,
    /// The row key's columns, and those that become cells, by their positions.
    key: Vec<usize>,
    cells: Vec<usize>,
    is_for_hbase: bool,
    /// `None` where no two rows can have one key.
    seen_keys: Option<Mutex<SeenKeys>>,
    codec_context: CodecContext,
}

impl CellEncoder {
    pub fn new(
        columns: &[Column],
        key: &[String],
        primary_key: &[String],
        store: &Store,
        codec_context: &CodecContext,
    ) -> Result<Self> {
        let key = key.iter().map(|name| find_column(columns, name, "the import")).collect::<Result<Vec<_>>>();
        let key = key.map_err(|error| error.within("the row key"))?;
        let keeps_key = matches!(store, Store::Hbase { keeps_key_columns: true, .. });
        let cells: Vec<_> = (0..columns.len()).filter(|index| keeps_key || !key.contains(index)).collect();
        if cells.is_empty() {
            return Err(Error::invalid("every column is part of the row key, so no row would have a cell")
                .hint("Import another column, or for HBase give {target.keeps_key_columns=true}"));
        }
        let is_repeated =
            |(index, column): &(usize, &Column)| columns[..*index].iter().any(|it| it.name == column.name);
        if let Some((_, column)) = columns.iter().enumerate().find(is_repeated) {
            return Err(Error::invalid(format!(
                "two columns are called {}. Rename one in the query",
                quoted(&column.name)
            )));
        }
        let is_for_hbase = matches!(store, Store::Hbase { .. });
        let is_in_key = |name: &String| key.iter().any(|index| columns[*index].name == *name);
        // Two texts can be joined by `_` in more than one way.
        let texts = key.iter().filter(|index| columns[**index].kind.is_string()).count();
        let is_unique = !primary_key.is_empty() && primary_key.iter().all(is_in_key) && texts <= 1;
        let seen_keys = if !is_unique { Some(Mutex::new(SeenKeys::new(KEYS_IN_MEMORY_BYTES))) } else { None };
        Ok(Self {
            columns: columns.to_vec(),
            key,
            cells,
            is_for_hbase,
            seen_keys,
            codec_context: codec_context.clone(),
        })
    }

    pub fn qualifiers(&self) -> impl ExactSizeIterator<Item = &str> {
        self.cells.iter().map(|index| self.columns[*index].name.as_str())
    }

    fn keys(&self, texts: &[BinaryArray], rows: usize) -> Result<BinaryArray> {
        let mut keys = BinaryBuilder::new();
        let mut key = Vec::new();
        for row in 0..rows {
            key.clear();
            for index in &self.key {
                if texts[*index].is_null(row) {
                    return Err(Error::in_value(
                        row,
                        &self.columns[*index].name,
                        "a row key cannot be NULL. Choose another",
                    ));
                }
                key.extend_from_slice(texts[*index].value(row));
                key.push(b'_');
            }
            key.pop();
            if self.is_for_hbase && !(1..=MAX_HBASE_KEY_BYTES).contains(&key.len()) {
                return Err(Error::in_row(
                    row,
                    format_args!("a row key must have 1 to {MAX_HBASE_KEY_BYTES} bytes. Choose another"),
                ));
            }
            keys.append_value(&key);
        }
        Ok(keys.finish())
    }
}

impl RowEncoder for CellEncoder {
    type Encoded = Request;

    fn encode(&self, batch: &Batch, encoded: &mut Request) -> Result<usize> {
        let text = |(array, column): (_, &Column)| {
            // For Accumulo, Sqoop lets a small decimal have an exponent.
            let has_exponents =
                !self.is_for_hbase && matches!(column.kind, ColumnType::Decimal { .. } | ColumnType::BigDecimal);
            render(array, column, if has_exponents { Spelling::Sqoop2 } else { Spelling::Sqoop }, &self.codec_context)
        };
        let texts = batch.arrays.iter().zip(&self.columns).map(text).collect::<Result<Vec<_>>>()?;
        let cells = self.cells.iter().map(|index| texts[*index].clone());
        let columns: Vec<_> = [self.keys(&texts, batch.rows)?].into_iter().chain(cells).collect();
        let mut tally = self.codec_context.losses.tally(&self.columns[self.key[0]].name);
        let is_empty = |row: &usize| columns[1..].iter().all(|column| column.is_null(*row));
        for row in (0..batch.rows).filter(is_empty) {
            tally.note(row, Loss::NO_CELLS)?;
        }
        if let Some(seen_keys) = &self.seen_keys {
            let are_new = lock(seen_keys).add(columns[0].iter().flatten())?;
            let repeated = are_new.iter().filter(|is_new| !**is_new).count();
            self.codec_context.losses.note_rows("the source", repeated as u64, REPEATED_KEY)?;
        }
        *encoded = Request::load(batch.rows, &columns);
        Ok(encoded.size())
    }
}

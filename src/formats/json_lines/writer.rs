//! Writes JSON Lines.

use std::io::Write;

use arrow_array::{ArrayRef, BinaryArray};

use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, Notation};
use crate::formats::checksum::Checksum;
use crate::formats::codecs::compressor;
use crate::formats::values::fields::{Punctuation, interleave, rewrite};
use crate::formats::values::lists::{self, Marks};
use crate::formats::values::{CodecContext, Converter, json};
use crate::formats::{Encoder, Encoding, check_distinct, checksum, write_failed};
use crate::storage::OutputFile;

pub struct JsonEncoding {
    codec: Compression,
    columns: Vec<Column>,
    codec_context: CodecContext,
}

impl JsonEncoding {
    pub fn new(compression: Option<Compression>, columns: &[Column], codec_context: &CodecContext) -> Result<Self> {
        check_distinct(columns.iter().map(|column| column.name.as_str()))?;
        Ok(Self {
            codec: compression.unwrap_or(Compression::None),
            columns: columns.to_vec(),
            codec_context: codec_context.clone(),
        })
    }

    fn values(&self, array: &ArrayRef, column: &Column) -> Result<BinaryArray> {
        let codec_context = &self.codec_context;
        if column.notation == Notation::Bit {
            let booleans = Column::new(&column.name, ColumnType::Boolean);
            return self.values(&Converter::new(column, &booleans, codec_context).apply(array)?, &booleans);
        }
        let item = column.item();
        let spell = |items: &ArrayRef| {
            let values = json::values(items, &item, item.kind, codec_context)?;
            if column.dimensions() > 0
                && let Some(index) = values.iter().position(|value| value == Some(b"null"))
            {
                let reason = "the array holds JSON's null, which would be read as NULL";
                return Err(Error::in_value(index, &column.name, reason).hint(lists::KEEP_TEXT));
            }
            Ok(values)
        };
        let marks = Marks { open: b'[', close: b']', null: b"null" };
        lists::join(&lists::parse(array, column, codec_context)?, &marks, &spell)
    }

    /// Encodes each value of a column as `"name":value`.
    fn members(&self, array: &ArrayRef, column: &Column) -> Result<BinaryArray> {
        let key = format!("{}:", serde_json::json!(column.name));
        rewrite(&self.values(array, column)?, |_, value, out| {
            out.extend_from_slice(key.as_bytes());
            out.extend_from_slice(match value {
                None => b"null",
                // Only the space tells JSON's own null from SQL's, and only to Ladle's reader.
                Some(b"null") => b" null",
                Some(value) => value,
            });
            Ok(())
        })
    }
}

impl Encoding for JsonEncoding {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        Ok(Box::new(JsonEncoder {
            encoding: self,
            file: Box::new(compressor(self.codec, file).map_err(write_failed)?),
        }))
    }

    fn extension(&self) -> String {
        format!(".jsonl{}", self.codec.extension())
    }
}

struct JsonEncoder<'a> {
    encoding: &'a JsonEncoding,
    file: Box<dyn OutputFile>,
}

impl Encoder for JsonEncoder<'_> {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        let members =
            batch.arrays.iter().zip(&self.encoding.columns).map(|(array, column)| self.encoding.members(array, column));
        let mut lines = Vec::new();
        interleave(
            &members.collect::<Result<Vec<_>>>()?,
            Punctuation { start: b"{", separator: b",", end: b"}\n" },
            &mut lines,
        );
        sum.add(checksum::of_lines(&lines, b'\n'));
        self.file.write_all(&lines).map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.close().map_err(write_failed)
    }
}

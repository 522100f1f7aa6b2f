//! Writes JSON Lines.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray};
use base64::prelude::*;

use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType};
use crate::formats::checksum::Checksum;
use crate::formats::codecs::compressor;
use crate::formats::values::fields::{Punctuation, interleave, rewrite};
use crate::formats::values::{CodecContext, Spelling, render};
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

    /// Encodes each value of a column as `"name":value`.
    fn members(&self, array: &ArrayRef, column: &Column) -> Result<BinaryArray> {
        let key = format!("{}:", serde_json::json!(column.name));
        let kind = column.kind;
        let text = match kind {
            ColumnType::Binary => array.as_binary().clone(),
            _ => render(array, column, Spelling::Exact, &self.codec_context)?,
        };
        let is_bare = |text: &[u8]| {
            kind == ColumnType::Boolean || (kind.is_number() && text.last().is_some_and(u8::is_ascii_digit))
        };
        rewrite(&text, |_, value, out| {
            out.extend_from_slice(key.as_bytes());
            let start = out.len();
            match value {
                None => out.extend(b"null"),
                Some(bytes) if kind == ColumnType::Binary => {
                    write!(out, "\"{}\"", base64::display::Base64Display::new(bytes, &BASE64_STANDARD))
                        .map_err(Error::internal)?
                }
                Some(text) if is_bare(text) => out.extend_from_slice(text),
                Some(text) => {
                    serde_json::to_writer(&mut *out, &String::from_utf8_lossy(text)).map_err(Error::internal)?
                }
            }
            if matches!(kind, ColumnType::Timestamp | ColumnType::TimestampTz)
                && let Some(space) = out[start..].iter_mut().find(|byte| **byte == b' ')
            {
                *space = b'T';
            }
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

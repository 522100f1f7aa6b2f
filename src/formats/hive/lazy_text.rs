//! Values as text, the way of `LazySimpleSerDe` and `ColumnarSerDe`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{ArrayRef, BinaryArray};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use super::Container;
use super::timestamp_formats::TimestampFormats;
use crate::data::error::{Error, Result};
use crate::data::losses::Loss;
use crate::data::schema::{Column, ColumnType};
use crate::formats::records::Times;
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::fields::{ByteSet, rewrite, used_bytes};
use crate::formats::values::{CodecContext, Spelling, parse, render};

#[derive(Debug, Clone, PartialEq)]
pub struct LazyText {
    pub delimiter: u8,
    pub escape: Option<u8>,
    pub escapes_line_ends: bool,
    pub null: String,
    pub last_takes_the_rest: bool,
}

impl LazyText {
    pub fn encode(
        &self,
        array: &ArrayRef,
        column: &Column,
        timestamp_formats: Option<&TimestampFormats>,
        container: Container,
        codec_context: &CodecContext,
    ) -> Result<BinaryArray> {
        let mut text: BinaryArray = match column.kind {
            ColumnType::Binary => {
                array.as_binary::<i32>().iter().map(|bytes| bytes.map(|bytes| STANDARD.encode(bytes))).collect()
            }
            // Java reads only its own spelling of infinity.
            ColumnType::Float32 | ColumnType::Float64 => render(array, column, Spelling::Sqoop, codec_context)?,
            _ => render(array, column, Spelling::Exact, codec_context)?,
        };
        if let Some(formats) = timestamp_formats
            && column.kind == ColumnType::Timestamp
        {
            let mistaken = "Hive would read another time here, by the table's timestamp.formats. Use ORC or Parquet";
            text = Cells::of_array(&text, |cells| {
                cells.rewritten(|row, iso, out| {
                    out.extend(formats.unmistakable(iso).ok_or_else(|| Error::in_value(row, &column.name, mistaken))?);
                    Ok(())
                })
            })?;
        }
        let mut special: Vec<u8> = self.escape.into_iter().collect();
        if container != Container::RcText {
            special.push(self.delimiter);
        }
        if container == Container::Text {
            special.extend(b"\n\r");
        }
        let special = ByteSet::new(special);
        let is_plain = !special.occurs_in(used_bytes(&text));
        let mut tally = codec_context.losses.tally(&column.name);
        rewrite(&text, |row, value, out| {
            let start = out.len();
            let mut is_cut = false;
            match value {
                Some(value) if !is_plain => {
                    for byte in value {
                        is_cut |= !self.push(*byte, &special, out);
                    }
                }
                value => out.extend_from_slice(value.unwrap_or(self.null.as_bytes())),
            }
            if value.is_some() && out[start..] == *self.null.as_bytes() {
                return tally.note(row, Loss::HIVE_NULL);
            }
            if is_cut {
                return tally.note(row, Loss::HIVE_DELIMITER);
            }
            Ok(())
        })
    }

    /// Tells whether a reader gets the byte back.
    fn push(&self, byte: u8, special: &ByteSet, out: &mut Vec<u8>) -> bool {
        let escape = if special.has(byte) { self.escape } else { None };
        match (byte, escape) {
            (b'\n', Some(escape)) if self.escapes_line_ends => out.extend([escape, b'n']),
            (b'\r', Some(escape)) if self.escapes_line_ends => out.extend([escape, b'r']),
            (b'\n' | b'\r', _) | (_, None) => {
                out.push(byte);
                return !special.has(byte);
            }
            (_, Some(escape)) => out.extend([escape, byte]),
        }
        true
    }

    /// Adds the first `width` fields of the line that starts at `start` and ends `buffer`. Hive reads no others.
    pub fn cut(&self, buffer: &[u8], mut start: usize, width: usize, spans: &mut Vec<Span>) {
        for field in 1..=width {
            let Some(rest) = buffer.get(start..) else {
                spans.push(Span::NULL);
                continue;
            };
            let mut is_escaped = false;
            let ends = |byte: &u8| {
                let ends = *byte == self.delimiter && !is_escaped;
                is_escaped = Some(*byte) == self.escape && !is_escaped;
                ends && !(self.last_takes_the_rest && field == width)
            };
            let length = rest.iter().position(ends).unwrap_or(rest.len());
            spans.push(Span::new(start, length));
            start += length + 1;
        }
    }

    /// The fields as bare text, or NULL.
    fn values(&self, cells: Cells, kind: ColumnType) -> Result<BinaryArray> {
        // Hive takes any word that is no number for NULL. Sqoop leaves these two there, and others are errors.
        let is_word = kind.is_string() || kind == ColumnType::Binary;
        let is_null = |text: &&[u8]| {
            *text == self.null.as_bytes() || (!is_word && (text.is_empty() || text.eq_ignore_ascii_case(b"null")))
        };
        let text: BinaryArray = cells.iter().map(|cell| cell.filter(|text| !is_null(text))).collect();
        let Some(escape) = self.escape.filter(|escape| used_bytes(&text).contains(escape)) else { return Ok(text) };
        Cells::of_array(&text, |cells| {
            cells.rewritten(|_, text, out| {
                unescape(text, escape, out);
                Ok(())
            })
        })
    }

    /// With all nine digits of a second that Hive keeps.
    pub fn decode_times(
        &self,
        cells: Cells,
        column: &Column,
        formats: Option<&TimestampFormats>,
        codec_context: &CodecContext,
    ) -> Result<Times> {
        let mut finer = Vec::new();
        let text = Cells::of_array(&self.values(cells, column.kind)?, |cells| {
            cells.rewritten(|row, text, out| {
                let respelled = formats.and_then(|formats| formats.read(text));
                let (text, nanos) = split_nanos(respelled.as_deref().unwrap_or(text));
                out.extend_from_slice(text);
                if nanos > 0 {
                    finer.push((row, nanos));
                }
                Ok(())
            })
        })?;
        let times = Cells::of_array(&text, |cells| parse(cells, column, Spelling::Exact, codec_context))?;
        Ok(Times { micros: times.as_primitive::<TimestampMicrosecondType>().reinterpret_cast(), finer })
    }

    pub fn decode(&self, cells: Cells, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
        let text = self.values(cells, column.kind)?;
        if column.kind == ColumnType::Binary {
            // Hive takes what is no Base64 for the bytes themselves.
            let bytes = |text: &[u8]| {
                STANDARD.decode(text).or_else(|_| STANDARD_NO_PAD.decode(text)).unwrap_or_else(|_| text.to_vec())
            };
            return Ok(Arc::new(text.iter().map(|text| text.map(bytes)).collect::<BinaryArray>()));
        }
        Cells::of_array(&text, |cells| parse(cells, column, Spelling::Exact, codec_context))
    }
}

/// Takes the seventh to ninth digits of a second off the end of a timestamp.
fn split_nanos(text: &[u8]) -> (&[u8], u16) {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    if !(7..=9).contains(&digits) || !text[..text.len() - digits].ends_with(b".") {
        return (text, 0);
    }
    let (micros, rest) = text.split_at(text.len() - digits + 6);
    (micros, rest.iter().zip([100, 10, 1]).map(|(digit, unit)| u16::from(digit - b'0') * unit).sum())
}

fn unescape(text: &[u8], escape: u8, out: &mut Vec<u8>) {
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == escape { bytes.next() } else { None };
        out.push(match escaped {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            escaped => escaped.unwrap_or(byte),
        });
    }
}

//! Lists, maps, structs and unions, which a table gets as JSON. A list of plain values can also be the text of an array.
//!
//! A format walks each row, and writes its [`Outline`]: the JSON, with a mark in the place of each plain value. Those
//! values are decoded by the column, as any others are, and then take their places.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, ListArray, StringArray, StructArray};
use arrow_buffer::OffsetBuffer;

use super::decoder::ColumnDecoder;
use super::{ColumnReader, Field, TableRules, row_too_large};
use crate::data::batch::{BATCH_BYTES, MAX_ROW_BYTES};
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, Element, List, Notation};
use crate::formats::values::{CodecContext, json, lists};

/// How deeply types may be nested.
pub const MAX_NESTING: usize = 200;
/// No UTF-8 has these bytes. The leaf's number follows in four more.
const VALUE_MARK: u8 = 0xff;
const KEY_MARK: u8 = 0xfe;
/// The most that a plain value takes in its array, beside its bytes.
const VALUE_BYTES: usize = 16;

/// The rows of one batch. A leaf is a plain type inside the nested one.
pub struct Outline {
    text: Vec<u8>,
    ends: Vec<i32>,
    /// For each leaf: how many values there were before each row, and then how many there are.
    counts: Vec<Vec<i32>>,
    needs_comma: bool,
    row_bytes: usize,
}

impl Outline {
    pub fn new(leaves: usize) -> Self {
        Self { text: Vec::new(), ends: vec![0], counts: vec![vec![0, 0]; leaves], needs_comma: false, row_bytes: 0 }
    }

    fn write(&mut self, text: &[u8], is_whole: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.needs_comma, is_whole) {
            self.text.push(b',');
        }
        self.text.extend_from_slice(text);
        self.row_bytes = self.row_bytes.saturating_add(text.len() + 1);
        if self.row_bytes > MAX_ROW_BYTES { Err(io::Error::other(row_too_large())) } else { Ok(()) }
    }

    pub fn open(&mut self, bracket: u8) -> io::Result<()> {
        self.write(&[bracket], false)
    }

    pub fn close(&mut self, bracket: u8) -> io::Result<()> {
        self.needs_comma = false;
        self.write(&[bracket], true)
    }

    pub fn null(&mut self) -> io::Result<()> {
        self.write(b"null", true)
    }

    pub fn name(&mut self, name: &str) -> io::Result<()> {
        self.write(format!("{}:", serde_json::json!(name)).as_bytes(), false)
    }

    /// The next value of a leaf, which has so many bytes.
    pub fn value(&mut self, leaf: usize, bytes: usize) -> io::Result<()> {
        self.mark(VALUE_MARK, leaf, bytes)
    }

    /// The same for the key of a map's entry.
    pub fn key(&mut self, leaf: usize, bytes: usize) -> io::Result<()> {
        self.mark(KEY_MARK, leaf, bytes)
    }

    fn mark(&mut self, mark: u8, leaf: usize, bytes: usize) -> io::Result<()> {
        self.row_bytes = self.row_bytes.saturating_add(bytes).saturating_add(VALUE_BYTES);
        if let Some(count) = self.counts[leaf].last_mut() {
            *count += 1;
        }
        let [a, b, c, d] = (leaf as u32).to_le_bytes();
        self.write(&[mark, a, b, c, d], mark == VALUE_MARK)
    }

    /// Gives what the row takes in memory.
    pub fn end_row(&mut self) -> usize {
        self.ends.push(self.text.len() as i32);
        self.counts.iter_mut().for_each(|counts| counts.extend(counts.last().copied()));
        self.needs_comma = false;
        std::mem::take(&mut self.row_bytes) + self.counts.len() * size_of::<i32>()
    }

    /// Gives the rows as an array that can be sliced, and starts the next batch. `take` gets a leaf and its count.
    pub fn finish(&mut self, mut take: impl FnMut(usize, usize) -> io::Result<ArrayRef>) -> io::Result<ArrayRef> {
        let Self { text, ends, counts, .. } = std::mem::replace(self, Self::new(self.counts.len()));
        let mut parts: Vec<ArrayRef> =
            vec![Arc::new(BinaryArray::new(OffsetBuffer::new(ends.into()), text.into(), None))];
        for (leaf, mut counts) in counts.into_iter().enumerate() {
            let values = take(leaf, counts.pop().unwrap_or_default() as usize)?;
            let list = ListArray::try_new(arrow_field(&values), OffsetBuffer::new(counts.into()), values, None);
            parts.push(Arc::new(list.map_err(io::Error::other)?));
        }
        let rows = StructArray::try_new(parts.iter().map(arrow_field).collect(), parts, None);
        Ok(Arc::new(rows.map_err(io::Error::other)?))
    }
}

fn arrow_field(array: &ArrayRef) -> arrow_schema::FieldRef {
    Arc::new(arrow_schema::Field::new("", array.data_type().clone(), true))
}

/// A nested column of a format that stores each leaf by itself.
pub trait Walk {
    fn add_row(&mut self, outline: &mut Outline) -> io::Result<()>;
    /// The values of a leaf that have been marked since the last call.
    fn take(&mut self, leaf: usize, count: usize) -> io::Result<ArrayRef>;
    /// As [`ColumnReader::finish`].
    fn finish(&mut self) -> io::Result<()>;
}

pub struct NestedColumn<W> {
    walk: W,
    outline: Outline,
    /// The rows that have been looked at, and the size of each.
    ready: Option<ArrayRef>,
    sizes: VecDeque<usize>,
}

impl<W: Walk + 'static> NestedColumn<W> {
    pub fn boxed(walk: W, leaves: usize) -> Box<dyn ColumnReader> {
        Box::new(Self { walk, outline: Outline::new(leaves), ready: None, sizes: VecDeque::new() })
    }
}

impl<W: Walk> ColumnReader for NestedColumn<W> {
    fn look_ahead(&mut self, rows: usize) -> io::Result<usize> {
        if self.sizes.is_empty() {
            let mut bytes = 0;
            while self.sizes.len() < rows && bytes < BATCH_BYTES {
                self.walk.add_row(&mut self.outline)?;
                let size = self.outline.end_row();
                self.sizes.push_back(size);
                bytes += size;
            }
            self.ready = Some(self.outline.finish(|leaf, count| self.walk.take(leaf, count))?);
        }
        Ok(self.sizes.len())
    }

    fn add_lengths(&self, row_bytes: &mut [usize]) {
        row_bytes.iter_mut().zip(&self.sizes).for_each(|(bytes, size)| *bytes = bytes.saturating_add(*size));
    }

    fn take(&mut self, rows: usize) -> io::Result<ArrayRef> {
        let ready = self.ready.take().ok_or_else(|| io::Error::other("rows are taken before they are looked at"))?;
        self.sizes.drain(..rows);
        self.ready = Some(ready.slice(rows, ready.len() - rows));
        Ok(ready.slice(0, rows))
    }

    fn finish(&mut self) -> io::Result<()> {
        self.walk.finish()
    }
}

/// Makes text of what [`Outline::finish`] gives.
pub(super) struct NestedDecoder {
    leaves: Vec<Leaf>,
    /// Whether that is PostgreSQL's text of an array, and not JSON.
    is_array: bool,
    name: String,
    codec_context: CodecContext,
}

struct Leaf {
    decoder: ColumnDecoder,
    decoded: Column,
    meant: ColumnType,
}

impl NestedDecoder {
    pub fn new(
        fields: &[Field],
        list: Option<List>,
        wanted: &Column,
        table: Option<TableRules>,
        codec_context: &CodecContext,
    ) -> io::Result<Self> {
        let name = &wanted.name;
        let is_array = list.is_some_and(|list| match wanted.notation {
            Notation::List(_) => true,
            // Each string is the text of an element, as it would be for a column of JSON.
            Notation::Array(Element::Json) => list.item.is_string() && list.dimensions == 1,
            _ => false,
        });
        let leaf = |field: &Field| {
            // An array's element gets text and bytes as a column of its type would, and not as JSON spells them.
            let meant = match (field.meaning.kind(), wanted.notation) {
                (kind, Notation::Array(Element::Bytes)) if kind.is_string() => ColumnType::Binary,
                (ColumnType::Binary, Notation::Array(Element::Uuid | Element::Other)) => ColumnType::Text,
                // The file's zone need not be that of the database's session.
                (ColumnType::Timestamp, Notation::Array(Element::Instant)) => ColumnType::TimestampTz,
                (kind, _) => kind,
            };
            // Only text holds nanoseconds.
            let keeps_nanos = field.meaning.has_nanos() && wanted.notation != Notation::Array(Element::Instant);
            let mut decoded = Column::new(name, if keeps_nanos { ColumnType::Text } else { meant });
            if wanted.notation == Notation::Array(Element::Uuid) {
                decoded.notation = Notation::Uuid;
            }
            let decoder = ColumnDecoder::new(&field.meaning.clone().into(), &decoded, false, table, codec_context)?;
            Ok(Leaf { decoder, decoded, meant })
        };
        let leaves = fields.iter().map(leaf).collect::<io::Result<_>>()?;
        Ok(Self { leaves, is_array, name: name.to_owned(), codec_context: codec_context.clone() })
    }

    fn values_of(&self, leaf: &Leaf, lists: &ListArray) -> Result<BinaryArray> {
        let in_its_row = |error| lists::in_its_list(error, lists);
        let decoded = leaf.decoder.apply(&lists::items_of(lists)).map_err(in_its_row)?;
        if self.is_array {
            return lists::spell_items(&decoded, &leaf.decoded, &self.codec_context).map_err(in_its_row);
        }
        json::values(&decoded, &leaf.decoded, leaf.meant, &self.codec_context).map_err(in_its_row)
    }

    /// Adds a piece of JSON that has no value but `null`.
    fn add_outline(&self, outline: &[u8], text: &mut Vec<u8>) {
        if !self.is_array {
            return text.extend_from_slice(outline);
        }
        text.extend(outline.iter().map(|byte| match byte {
            b'[' => b'{',
            b']' => b'}',
            other => other.to_ascii_uppercase(),
        }));
    }

    pub fn apply(&self, stored: &ArrayRef) -> Result<ArrayRef> {
        let parts = stored.as_struct().columns();
        let values = self.leaves.iter().zip(&parts[1..]).map(|(leaf, lists)| self.values_of(leaf, lists.as_list()));
        let values = values.collect::<Result<Vec<_>>>()?;
        let mut values: Vec<_> = values.iter().map(BinaryArray::iter).collect();
        let fill_in = |(row, outline): (usize, Option<&[u8]>)| {
            let mut rest = outline.unwrap_or_default();
            if rest == b"null" {
                return Ok(None);
            }
            let mut text = Vec::new();
            while let Some(at) = memchr::memchr2(VALUE_MARK, KEY_MARK, rest) {
                self.add_outline(&rest[..at], &mut text);
                let leaf = u32::from_le_bytes(std::array::from_fn(|index| rest[at + 1 + index]));
                match (rest[at], values[leaf as usize].next().flatten()) {
                    (VALUE_MARK, Some(value)) => text.extend_from_slice(value),
                    (VALUE_MARK, None) => self.add_outline(b"null", &mut text),
                    (_, Some(key)) if key.starts_with(b"\"") => text.extend([key, b":"].concat()),
                    (_, Some(key)) => text.extend([b"\"", key, b"\":"].concat()),
                    (_, None) => return Err(Error::in_value(row, &self.name, "a key of a map is NULL")),
                }
                rest = &rest[at + 5..];
            }
            self.add_outline(rest, &mut text);
            Ok(if text == b"null" { None } else { Some(String::from_utf8(text).map_err(Error::internal)?) })
        };
        Ok(Arc::new(parts[0].as_binary::<i32>().iter().enumerate().map(fill_in).collect::<Result<StringArray>>()?))
    }
}

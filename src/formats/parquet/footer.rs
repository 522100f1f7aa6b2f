//! What a reader needs of the footer. The numbers are the fields of `parquet.thrift`.

use std::io;

use parquet::file::metadata::ParquetMetaDataReader;
use parquet::schema::types::SchemaDescPtr;

use super::ENCRYPTED;
use super::guard::guarded;
use super::thrift::{BINARY, I32, I64, LIST, STRUCT, Thrift};
use crate::formats::Input;
use crate::formats::codecs::damaged;
use crate::formats::records::Notes;

const MAGIC: &[u8] = b"PAR1";
const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// The crate follows a schema by recursion.
const MAX_SCHEMA_DEPTH: usize = 100;

pub struct Footer {
    pub schema: SchemaDescPtr,
    pub groups: Vec<RowGroup>,
    pub notes: Notes,
    pub created_by: String,
}

#[derive(Default)]
pub struct RowGroup {
    pub rows: u64,
    /// One for each leaf of the schema.
    pub chunks: Vec<ChunkPlace>,
}

#[derive(Default, Clone, Copy)]
pub struct ChunkPlace {
    pub codec: u64,
    pub values: u64,
    pub start: u64,
    pub length: u64,
    /// The length once it is unpacked.
    pub plain_length: u64,
}

impl ChunkPlace {
    pub fn end(&self) -> u64 {
        self.start.saturating_add(self.length)
    }
}

type Walker<'a> = Thrift<&'a [u8]>;

impl Footer {
    pub fn read(input: &Input) -> io::Result<Self> {
        let input = Input { progress: None, ..input.clone() };
        let cut_short = || io::Error::other("its end is missing. The file is damaged or cut short");
        let end = input.file.length().checked_sub(8).ok_or_else(cut_short)?;
        let last = input.range(end, 8)?;
        let length = last.strip_suffix(MAGIC).and_then(|length| length.try_into().ok()).ok_or_else(cut_short)?;
        let length = u64::from(u32::from_le_bytes(length));
        if length > end.min(MAX_FOOTER_BYTES) {
            return Err(damaged("its footer has an impossible length"));
        }
        let start = end - length;
        let footer = Self::decode(&input.range(start, length)?)?;
        footer.check_is_whole(&input, start)?;
        Ok(footer)
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        let mut rows = 0;
        let mut groups = Vec::new();
        let mut notes = Notes::default();
        let mut created_by = String::new();
        Thrift::new(bytes).fields(|thrift, number, kind| {
            match (number, kind) {
                (2, LIST) => check_schema(&thrift.list(children_of_element)?)?,
                (3, I64) => rows = thrift.count()?,
                (4, LIST) => groups = thrift.list(row_group)?,
                (5, LIST) => notes.0.extend(thrift.list(note)?),
                (6, BINARY) => created_by = thrift.text()?,
                (8, STRUCT) => return Err(io::Error::other(ENCRYPTED)),
                (2..=5, _) => return Err(damaged("a field of its footer has the wrong type")),
                _ => thrift.skip(kind)?,
            }
            Ok(())
        })?;
        let schema = guarded(|| ParquetMetaDataReader::decode_schema(bytes))?;
        if groups.iter().any(|group| group.chunks.len() != schema.num_columns()) {
            return Err(damaged("a row group does not have the columns of the schema"));
        }
        let footer = Self { schema, groups, notes, created_by };
        // Early writers left the total at 0.
        if rows != 0 && rows != footer.rows() {
            return Err(damaged(format_args!("it declares {rows} rows, and its row groups {}", footer.rows())));
        }
        Ok(footer)
    }

    pub fn rows(&self) -> u64 {
        self.groups.iter().map(|group| group.rows).fold(0, u64::saturating_add)
    }

    /// Where two files were joined, the second's footer can describe the first's data, and the rest would go unread.
    fn check_is_whole(&self, input: &Input, footer_start: u64) -> io::Result<()> {
        /// Indexes and Bloom filters may follow the data, so only the start of what follows is searched.
        const SEARCHED_BYTES: u64 = 1 << 20;
        let chunks = self.groups.iter().flat_map(|group| &group.chunks);
        let data_end = chunks.map(ChunkPlace::end).max().unwrap_or(4);
        if data_end > footer_start {
            return Err(damaged("a column lies past the end of the data"));
        }
        let after = input.range(data_end, SEARCHED_BYTES.min(footer_start - data_end))?;
        // The end of one file, its magic, the magic of the next, and the header of a page.
        if memchr::memmem::find(&after, b"\0PAR1PAR1\x15").is_some() {
            return Err(damaged("it has data that none of its row groups covers, as when two files are joined"));
        }
        Ok(())
    }
}

fn children_of_element(thrift: &mut Walker) -> io::Result<u64> {
    let mut children = 0;
    thrift.fields(|thrift, number, kind| match (number, kind) {
        (5, I32) => thrift.count().map(|count| children = count),
        (1..=3 | 6..=9, I32) | (4, BINARY) | (10, STRUCT) | (11.., _) => thrift.skip(kind),
        _ => Err(damaged("a field of its schema has the wrong type")),
    })?;
    Ok(children)
}

/// The elements are a tree in the order of a walk, each with the count of its children.
fn check_schema(elements: &[u64]) -> io::Result<()> {
    let mut awaited = vec![1];
    for children in elements {
        *awaited.last_mut().ok_or_else(|| damaged("its schema has two roots"))? -= 1;
        awaited.push(*children);
        if awaited.len() > MAX_SCHEMA_DEPTH {
            return Err(io::Error::other(format!("its schema is nested more than {MAX_SCHEMA_DEPTH} deep")));
        }
        while awaited.pop_if(|count| *count == 0).is_some() {}
    }
    if awaited.is_empty() { Ok(()) } else { Err(damaged("its schema ends too early")) }
}

fn note(thrift: &mut Walker) -> io::Result<(String, String)> {
    let mut note = (String::new(), String::new());
    thrift.fields(|thrift, number, kind| match (number, kind) {
        (1, BINARY) => thrift.text().map(|key| note.0 = key),
        (2, BINARY) => thrift.text().map(|value| note.1 = value),
        _ => thrift.skip(kind),
    })?;
    Ok(note)
}

fn row_group(thrift: &mut Walker) -> io::Result<RowGroup> {
    let mut group = RowGroup::default();
    thrift.fields(|thrift, number, kind| match (number, kind) {
        (1, LIST) => thrift.list(column_chunk).map(|chunks| group.chunks = chunks),
        (3, I64) => thrift.count().map(|rows| group.rows = rows),
        _ => thrift.skip(kind),
    })?;
    Ok(group)
}

fn column_chunk(thrift: &mut Walker) -> io::Result<ChunkPlace> {
    let mut place = None;
    thrift.fields(|thrift, number, kind| match (number, kind) {
        (1, BINARY) if !thrift.text()?.is_empty() => Err(io::Error::other(
            "it is a Parquet summary file, whose rows are in other files. Name those or their folder",
        )),
        (1, BINARY) => Ok(()),
        (3, STRUCT) => chunk_place(thrift).map(|found| place = Some(found)),
        (8, STRUCT) => Err(io::Error::other(ENCRYPTED)),
        _ => thrift.skip(kind),
    })?;
    place.ok_or_else(|| damaged("a column has no metadata"))
}

fn chunk_place(thrift: &mut Walker) -> io::Result<ChunkPlace> {
    let mut place = ChunkPlace::default();
    thrift.fields(|thrift, number, kind| {
        match (number, kind) {
            (4, I32) => place.codec = thrift.count()?,
            (5, I64) => place.values = thrift.count()?,
            (6, I64) => place.plain_length = thrift.integer()?.try_into().unwrap_or_default(),
            (7, I64) => place.length = thrift.count()?,
            // The first data page and the dictionary. Some writers give 0 for one that is not there.
            (9 | 11, I64) => {
                let offset = thrift.integer()?;
                if offset > 0 && (place.start == 0 || offset.cast_unsigned() < place.start) {
                    place.start = offset.cast_unsigned();
                }
            }
            _ => thrift.skip(kind)?,
        }
        Ok(())
    })?;
    Ok(place)
}

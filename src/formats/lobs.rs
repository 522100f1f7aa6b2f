//! Sqoop's large objects: a BLOB above a limit lies in a file under `_lob`, and its field holds a reference.

use std::fmt;
use std::io::{self, Write};

use crate::data::batch::MAX_ROW_BYTES;
use crate::data::writable::{push_field, push_number, read_number};
use crate::storage::{InputFile, OutputFile};

pub const FOLDER: &str = "_lob";
const MAGIC: &[u8] = b"LOB\0";
const MARK_BYTES: usize = 16;
const ENTRIES_PER_SEGMENT: usize = 4096;
/// In place of a record's id: -1, -2 and -3.
const SEGMENT: u8 = 0xff;
const TABLE_OFFSET: u8 = 0xfe;
const TABLE: u8 = 0xfd;

pub struct Reference<'a> {
    /// `_lob/NAME`, from the folder of the data file.
    pub file: &'a str,
    pub offset: u64,
    pub length: u64,
}

impl<'a> Reference<'a> {
    pub fn parse(field: &'a [u8]) -> Option<Self> {
        let inside = str::from_utf8(field.strip_prefix(b"externalLob(lf,")?.strip_suffix(b")")?).ok()?;
        let [file, offset, length] = inside.split(',').collect::<Vec<_>>()[..] else { return None };
        let is_plain = |name: &str| name.ends_with(".lob") && !name.contains('/');
        file.strip_prefix(FOLDER)?.strip_prefix('/').filter(|name| is_plain(name))?;
        Some(Self { file, offset: offset.parse().ok()?, length: length.parse().ok()? })
    }

    pub fn read(&self, file: &dyn InputFile) -> io::Result<bytes::Bytes> {
        let damaged = || io::Error::other("it has no large object at that offset");
        let at = |offset: u64, length: u64| match offset.checked_add(length) {
            Some(end) if end <= file.length() && length <= MAX_ROW_BYTES as u64 => {
                file.read_at(offset, length as usize)
            }
            _ => Err(damaged()),
        };
        // The mark, the id and the length. The index at the file's end is longer than these can be.
        let start = at(0, (MAGIC.len() + MARK_BYTES) as u64)?;
        let head = at(self.offset, MARK_BYTES as u64 + 18)?;
        let mut rest = start.strip_prefix(MAGIC).and_then(|mark| head.strip_prefix(mark)).ok_or_else(damaged)?;
        let mut number = || read_number(|| rest.split_off_first().copied());
        number().and_then(|_id| number()).filter(|length| *length == self.length).ok_or_else(damaged)?;
        at(self.offset + (head.len() - rest.len()) as u64, self.length)
    }
}

impl fmt::Display for Reference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "externalLob(lf,{},{},{})", self.file, self.offset, self.length)
    }
}

pub struct LobWriter {
    file: Box<dyn OutputFile>,
    mark: [u8; MARK_BYTES],
    written: u64,
    offsets: Vec<u64>,
}

impl LobWriter {
    pub fn start(file: Box<dyn OutputFile>) -> io::Result<Self> {
        let mut writer = Self { file, mark: uuid::Uuid::new_v4().into_bytes(), written: 0, offsets: Vec::new() };
        let mut header = [MAGIC, &writer.mark, &[2]].concat();
        let mut per_segment = Vec::new();
        push_number(&mut per_segment, ENTRIES_PER_SEGMENT as u64);
        for (key, value) in [("EntriesPerSegment", &per_segment[..]), ("EntryEncoding", b"BLOB")] {
            push_field(&mut header, key.as_bytes());
            header.extend([&(value.len() as u32).to_be_bytes(), value].concat());
        }
        writer.put(&header).map(|_| writer)
    }

    /// Gives where it starts.
    fn put(&mut self, bytes: &[u8]) -> io::Result<u64> {
        self.file.write_all(bytes)?;
        self.written += bytes.len() as u64;
        Ok(self.written - bytes.len() as u64)
    }

    fn put_part(&mut self, kind: &[u8], numbers: &[u64]) -> io::Result<u64> {
        let mut part = [&self.mark, kind].concat();
        for number in numbers {
            push_number(&mut part, *number);
        }
        self.put(&part)
    }

    /// Gives the offset for its reference.
    pub fn add(&mut self, object: &[u8]) -> io::Result<u64> {
        let offset = self.put_part(b"", &[self.offsets.len() as u64, object.len() as u64])?;
        self.offsets.push(offset);
        self.put(object).map(|_| offset)
    }

    /// The index lists the records' lengths in segments, and a table says where those are.
    pub fn finish(mut self) -> io::Result<()> {
        let offsets = std::mem::take(&mut self.offsets);
        let ends = offsets.iter().skip(1).copied().chain([self.written]);
        let records: Vec<_> = offsets.iter().copied().zip(ends).collect();
        let mut table = vec![records.len().div_ceil(ENTRIES_PER_SEGMENT) as u64];
        for (index, segment) in records.chunks(ENTRIES_PER_SEGMENT).enumerate() {
            let mut lengths = Vec::new();
            for (start, end) in segment {
                push_number(&mut lengths, end - start);
            }
            let place = self.put_part(&[SEGMENT], &[lengths.len() as u64])?;
            self.put(&lengths)?;
            table.extend([place, (index * ENTRIES_PER_SEGMENT) as u64, segment[0].0, segment[segment.len() - 1].0]);
        }
        let place = self.put_part(&[TABLE], &table)?;
        self.put_part(&[TABLE_OFFSET], &[place])?;
        self.file.close()
    }
}

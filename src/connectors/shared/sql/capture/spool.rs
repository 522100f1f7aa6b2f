//! The records of a batch, by table, in blocks of one temporary file. The file has no name, so it goes with the process.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use crate::data::batch::BATCH_BYTES;
use crate::data::error::{Error, Result};
use crate::formats::values::cells::Span;

/// For the open blocks of all tables.
const MOST_BUFFERED_BYTES: usize = 8 << 20;
const NULL_LENGTH: u32 = u32::MAX;

/// Records of one table that have the same form. Each is its tag, and then each value after its length.
#[derive(Clone, Copy)]
pub struct Block {
    offset: u64,
    pub bytes: usize,
    pub form: usize,
    /// The number of its first record, among those of its table.
    pub first: u64,
    pub records: u64,
}

#[derive(Default)]
struct TableBlocks {
    closed: Vec<Block>,
    open: Vec<u8>,
    form: usize,
    records: u64,
}

#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    written: u64,
    buffered: usize,
    tables: Vec<TableBlocks>,
}

fn failed(error: io::Error) -> Error {
    Error::storage(format!("cannot keep the changes in a temporary file: {error}. Set TMPDIR to a folder with room"))
        .with_source(error)
}

impl Spool {
    pub fn new(tables: usize) -> Self {
        Self { tables: (0..tables).map(|_| TableBlocks::default()).collect(), ..Self::default() }
    }

    pub fn bytes(&self) -> u64 {
        self.written + self.buffered as u64
    }

    pub fn records(&self, table: usize) -> u64 {
        self.tables[table].records
    }

    /// Those that are closed.
    pub fn blocks(&self, table: usize) -> &[Block] {
        &self.tables[table].closed
    }

    #[inline]
    pub fn add<'a>(
        &mut self,
        table: usize,
        form: usize,
        tag: u8,
        values: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result<()> {
        if self.tables[table].form != form {
            self.close(table)?;
        }
        let blocks = &mut self.tables[table];
        let before = blocks.open.len();
        blocks.open.push(tag);
        for value in values {
            blocks.open.extend(value.map_or(NULL_LENGTH, |value| value.len() as u32).to_le_bytes());
            blocks.open.extend_from_slice(value.unwrap_or_default());
        }
        blocks.form = form;
        blocks.records += 1;
        self.buffered += blocks.open.len() - before;
        if blocks.open.len() >= BATCH_BYTES {
            self.close(table)?;
        }
        if self.buffered >= MOST_BUFFERED_BYTES {
            self.close_all()?;
        }
        Ok(())
    }

    pub fn close_all(&mut self) -> Result<()> {
        (0..self.tables.len()).try_for_each(|table| self.close(table))
    }

    fn close(&mut self, table: usize) -> Result<()> {
        let blocks = &mut self.tables[table];
        let open = std::mem::take(&mut blocks.open);
        if open.is_empty() {
            return Ok(());
        }
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok).map_err(failed)?;
        self.file.insert(file).write_all(&open).map_err(failed)?;
        let first = blocks.closed.last().map_or(0, |last| last.first + last.records);
        let records = blocks.records - first;
        blocks.closed.push(Block { offset: self.written, bytes: open.len(), form: blocks.form, first, records });
        self.written += open.len() as u64;
        self.buffered -= open.len();
        Ok(())
    }

    /// Each of the block's records has `width` values.
    pub fn read(&self, block: &Block, width: usize, into: &mut Records) -> Result<()> {
        let file = self.file.as_ref().ok_or_else(|| Error::internal("a block without a file"))?;
        into.buffer.resize(block.bytes, 0);
        file.read_exact_at(&mut into.buffer, block.offset).map_err(failed)?;
        into.scan(width).ok_or_else(|| Error::internal("a block of changes is damaged"))
    }
}

/// The records of one block.
#[derive(Default)]
pub struct Records {
    pub buffer: Vec<u8>,
    pub tags: Vec<u8>,
    spans: Vec<Span>,
    width: usize,
}

impl Records {
    fn scan(&mut self, width: usize) -> Option<()> {
        self.tags.clear();
        self.spans.clear();
        self.width = width;
        let mut at = 0;
        while let Some(tag) = self.buffer.get(at) {
            self.tags.push(*tag);
            at += 1;
            for _ in 0..width {
                let length = u32::from_le_bytes(*self.buffer.get(at..)?.first_chunk()?);
                at += size_of::<u32>();
                if length == NULL_LENGTH {
                    self.spans.push(Span::NULL);
                } else {
                    self.spans.push(Span::new(at, length as usize));
                    at += length as usize;
                }
            }
        }
        Some(())
    }

    #[inline]
    pub fn spans(&self, record: usize) -> &[Span] {
        &self.spans[record * self.width..][..self.width]
    }
}

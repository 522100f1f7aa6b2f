//! Walks Thrift's compact protocol, in which the footer and the headers of pages are written.
//!
//! The `parquet` crate reserves memory for what these declare, and shows them only afterwards.

use std::io::{self, Read};

use crate::formats::codecs::{damaged, from_zigzag, read_byte, read_bytes, read_varint};

const MAX_DEPTH: usize = 32;

pub const TRUE: u8 = 1;
pub const FALSE: u8 = 2;
pub const I32: u8 = 5;
pub const I64: u8 = 6;
pub const BINARY: u8 = 8;
pub const LIST: u8 = 9;
pub const STRUCT: u8 = 12;

pub struct Thrift<R> {
    pub input: R,
    depth: usize,
}

impl<R: Read> Thrift<R> {
    pub fn new(input: R) -> Self {
        Self { input, depth: 0 }
    }

    fn varint(&mut self) -> io::Result<u64> {
        read_varint(|| read_byte(&mut self.input))
    }

    pub fn integer(&mut self) -> io::Result<i64> {
        self.varint().map(from_zigzag)
    }

    /// An integer that cannot be negative.
    pub fn count(&mut self) -> io::Result<u64> {
        self.integer()?.try_into().map_err(|_| damaged("a count or a length is negative"))
    }

    pub fn text(&mut self) -> io::Result<String> {
        let length = self.varint()?;
        let mut bytes = Vec::new();
        read_bytes(&mut self.input, length, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Reads a struct. `field` gets each field's number and type, and must read or skip its value.
    pub fn fields(&mut self, mut field: impl FnMut(&mut Self, i64, u8) -> io::Result<()>) -> io::Result<()> {
        let mut number = 0_i64;
        loop {
            let header = read_byte(&mut self.input)?;
            number = match header >> 4 {
                _ if header == 0 => return Ok(()),
                0 => self.integer()?,
                step => number.saturating_add(step.into()),
            };
            field(self, number, header & 15)?;
        }
    }

    fn list_header(&mut self) -> io::Result<(u64, u8)> {
        let header = read_byte(&mut self.input)?;
        let count = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
        Ok((count, header & 15))
    }

    /// Reads a list of structs.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        let (count, kind) = self.list_header()?;
        if count > 0 && kind != STRUCT {
            return Err(damaged("a list of its footer has the wrong type"));
        }
        let mut items = Vec::new();
        for _ in 0..count {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_bytes(&mut self, length: u64) -> io::Result<()> {
        let skipped = io::copy(&mut (&mut self.input).take(length), &mut io::sink())?;
        if skipped == length { Ok(()) } else { Err(damaged("a part of it ends too early")) }
    }

    /// In a list or a map, a boolean has a byte of its own.
    fn skip_item(&mut self, kind: u8) -> io::Result<()> {
        if kind == TRUE || kind == FALSE { self.skip_bytes(1) } else { self.skip(kind) }
    }

    pub fn skip(&mut self, kind: u8) -> io::Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(damaged("its metadata is nested too deeply"));
        }
        self.depth += 1;
        match kind {
            TRUE | FALSE => {}
            3 => self.skip_bytes(1)?,
            4 | I32 | I64 => {
                self.varint()?;
            }
            7 => self.skip_bytes(8)?,
            BINARY => self.varint().and_then(|length| self.skip_bytes(length))?,
            // A list or a set.
            LIST | 10 => {
                let (count, kind) = self.list_header()?;
                for _ in 0..count {
                    self.skip_item(kind)?;
                }
            }
            // A map.
            11 => {
                let count = self.varint()?;
                let kinds = if count > 0 { read_byte(&mut self.input)? } else { 0 };
                for _ in 0..count {
                    self.skip_item(kinds >> 4)?;
                    self.skip_item(kinds & 15)?;
                }
            }
            STRUCT => self.fields(|thrift, _, kind| thrift.skip(kind))?,
            // A UUID.
            13 => self.skip_bytes(16)?,
            _ => return Err(damaged("its metadata has a value of no known type")),
        }
        self.depth -= 1;
        Ok(())
    }
}

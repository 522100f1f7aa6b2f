//! A file to read, and what its first bytes say it is.

use std::fmt::Display;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::codecs::{LZOP_MAGIC, decompressor};

use super::records::RecordFile;
use super::registry::FORMATS;
use super::sequence::LineReader;
use crate::data::compression::Compression;
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::storage::{InputFile, from_io};

#[derive(Clone)]
pub struct Input {
    pub url: Arc<str>,
    pub file: Arc<dyn InputFile>,
    /// Told of the bytes that have been read.
    pub progress: Option<Arc<Control>>,
}

pub enum Content {
    Empty,
    Records(Box<dyn RecordFile>),
    /// Sqoop 1's SequenceFile.
    Rows {
        class: String,
        codec: Compression,
    },
    Text(Packing),
}

/// What a file's text is wrapped in.
#[derive(Clone, Copy)]
pub enum Packing {
    Codec(Compression),
    Sequence,
}

const UNREADABLE_STARTS: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a ZIP archive or a spreadsheet. Unpack it first"),
    (b"\x04\x22\x4d\x18", "packed by the program lz4, whose frames are not Hadoop's. Unpack it first"),
    (b"\xff\x06\0\0sNaPpY", "Snappy in frames that are not Hadoop's. Unpack it first"),
    (b"ARROW1\0\0", "an Arrow or Feather file. Convert it to Parquet"),
    (b"Obj\0", "in the format of Avro 1.2, which today's Avro has dropped. Convert it with that release"),
    (b"SEQ\x03", OLD_SEQUENCE_FILE),
    (b"SEQ\x04", OLD_SEQUENCE_FILE),
    (b"SEQ\x05", OLD_SEQUENCE_FILE),
];
const OLD_SEQUENCE_FILE: &str = "a SequenceFile of a version before 6. Copy it with Hadoop";

const START_BYTES: u64 = 64;
/// Hadoop goes by a file's name alone. These can be told by their content too.
const PACKED_STARTS: &[(&[u8], Packing)] = &[
    (b"\x1f\x8b", Packing::Codec(Compression::Gzip)),
    (b"\x28\xb5\x2f\xfd", Packing::Codec(Compression::Zstd)),
    (LZOP_MAGIC, Packing::Codec(Compression::Lzop)),
    (b"\xfd7zXZ\0", Packing::Codec(Compression::Xz)),
];

impl Input {
    /// The error for a file that is not what it should be.
    pub fn failed(&self, reason: impl Display) -> Error {
        Error::storage(format!("cannot read {}: {reason}", self.url))
    }

    /// The error for a read that has failed. A transient error of the file system stays transient.
    pub(super) fn read_failed(&self, error: io::Error) -> Error {
        from_io(error).within(format_args!("cannot read {}", self.url))
    }

    /// Like [`Self::read_failed`], and says what was being done, such as "as ORC".
    pub(super) fn read_failed_in(&self, step: impl Display, error: io::Error) -> Error {
        from_io(error).within(format_args!("cannot read {}: {step}", self.url))
    }

    pub(super) fn content(&self) -> Result<Content> {
        let length = self.file.length();
        if length == 0 {
            return Ok(Content::Empty);
        }
        let start = self.file.read_at(0, length.min(START_BYTES) as usize).map_err(|error| self.read_failed(error))?;
        for format in FORMATS {
            if let Some(content) = format.recognise(self, &start)? {
                return Ok(content);
            }
        }
        if start.starts_with(b"RCF\x01") {
            return Err(self
                .failed("it is an RCFile, which does not name its columns")
                .hint("Read its table with {source.kind=hive}"));
        }
        if let Some((_, kind)) = UNREADABLE_STARTS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(self.failed(format_args!("it is {kind}")));
        }
        for format in FORMATS {
            if format.reserved_extension().is_some_and(|extension| self.url.ends_with(extension)) {
                return Err(self.failed(format_args!(
                    "it has the name of a file of {}, but does not start as one. It may be damaged or encrypted",
                    format.title()
                )));
            }
        }
        if let Some((_, packing)) = PACKED_STARTS.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Ok(Content::Text(*packing));
        }
        if start.starts_with(b"BZh") && start.get(4..10) == Some(b"1AY&SY") {
            return Ok(Content::Text(Packing::Codec(Compression::Bzip2)));
        }
        let mut codecs = Compression::CODECS.into_iter().chain(Compression::ONLY_READ);
        let named = codecs.find(|codec| self.url.ends_with(codec.extension()));
        Ok(Content::Text(Packing::Codec(named.unwrap_or(Compression::None))))
    }

    /// A line of text may start with the letters of a format's magic number too. So the file must also look binary, or
    /// have the format's extension, or end as the format does. `is_end` gets the last five bytes.
    pub(super) fn confirms_magic(&self, start: &[u8], extension: &str, is_end: impl Fn(&[u8]) -> bool) -> Result<bool> {
        // Text may have Hive's delimiters, tabs and line ends, but hardly another control character.
        let is_binary = start.iter().any(|byte| matches!(byte, 0 | 4..=8 | 14..=26));
        if is_binary || self.url.ends_with(extension) {
            return Ok(true);
        }
        let length = self.file.length().min(5);
        let end = self.file.read_at(self.file.length() - length, length as usize);
        Ok(is_end(&end.map_err(|error| self.read_failed(error))?))
    }

    /// The file's text, from its start, as UTF-8.
    pub(super) fn text(&self, packing: Packing) -> Result<Box<dyn Read>> {
        Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.unpacked(packing)?)))
    }

    pub(super) fn unpacked(&self, packing: Packing) -> Result<Box<dyn Read>> {
        let raw = self.stream(0, self.file.best_read_bytes());
        let unpacked = match packing {
            Packing::Codec(codec) => decompressor(codec, raw),
            Packing::Sequence => LineReader::open(raw).map(|reader| Box::new(reader) as _),
        };
        unpacked.map_err(|error| self.unpacking_failed(packing, error))
    }

    pub(super) fn unpacking_failed(&self, packing: Packing, error: io::Error) -> Error {
        match packing {
            Packing::Codec(Compression::None) => self.read_failed(error),
            Packing::Codec(codec) => {
                self.read_failed_in(format_args!("while decompressing its {}", codec.name()), error)
            }
            Packing::Sequence => self.read_failed_in("as a SequenceFile", error),
        }
    }

    pub(super) fn range(&self, start: u64, length: u64) -> io::Result<Bytes> {
        if start.saturating_add(length) > self.file.length() {
            return Err(io::Error::other("a part lies past the end of the file, which may have been cut short"));
        }
        // S3 refuses an empty range.
        if length == 0 {
            return Ok(Bytes::new());
        }
        self.add_progress(length);
        self.file.read_at(start, length as usize)
    }

    fn add_progress(&self, bytes: u64) {
        if let Some(control) = &self.progress {
            control.add_work(bytes);
        }
    }

    /// Reads on from `offset`, `step` bytes at a time.
    pub fn stream(&self, offset: u64, step: usize) -> Stream {
        Stream { input: self.clone(), offset, step, unread: Bytes::new() }
    }
}

pub struct Stream {
    input: Input,
    offset: u64,
    step: usize,
    unread: Bytes,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let next = self.input.file.length().saturating_sub(self.offset).min(self.step as u64);
        if self.unread.is_empty() && next > 0 {
            self.unread = self.input.file.read_at(self.offset, next as usize)?;
            self.offset += next;
            self.input.add_progress(next);
        }
        (&mut self.unread).reader().read(buffer)
    }
}

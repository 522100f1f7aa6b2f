//! The parts of the binlog's events that a batch needs. Nothing here knows how the bytes arrive.
//!
//! `mysql_common` reads the events that are rare. Rows are only cut into spans here, which allocates nothing.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::ZlibDecoder;
use mysql_common::binlog::BinlogCtx;
use mysql_common::binlog::consts::BinlogVersion;
use mysql_common::binlog::events::{FormatDescriptionEvent, QueryEvent, TableMapEvent, TransactionPayloadEvent};
use mysql_common::io::ParseBuf;
use mysql_common::proto::MyDeserialize;

use super::cells::Wire;
use super::position::Place;
use crate::connectors::mysql::packets::length_encoded;
use crate::data::batch::MAX_ROW_BYTES;

pub const HEADER_BYTES: usize = 19;
pub const CHECKSUM_BYTES: usize = 4;
pub const ROTATE: u8 = 4;
pub const FORMAT_DESCRIPTION: u8 = 15;
const QUERY: u8 = 2;
const TABLE_MAP: u8 = 19;
const PAYLOAD: u8 = 40;
const COMPRESSED_QUERY: u8 = 165;
const MARIADB_GTID: u8 = 162;
const MAY_BE_IGNORED: u16 = 0x80;
const CRC32: u8 = 1;
const IS_PREPARED_XA: u8 = 64;

#[derive(Clone, Copy)]
pub struct Header {
    /// In epoch seconds.
    pub time: u32,
    pub kind: u8,
    /// With the header and any checksum.
    pub length: u32,
    /// 0 for an event that is not in the file.
    pub end: u32,
    flags: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Insert,
    Update,
    Delete,
    /// An update with only the differences of a JSON value.
    Partial,
}

pub enum Kind {
    /// A transaction or a statement starts.
    Gtid,
    Query,
    /// A `LOAD DATA` that is logged as a statement.
    Load,
    TableMap,
    Rows(Change),
    Commit,
    XaPrepare,
    /// The compressed events of one transaction.
    Payload,
    /// It changes no row.
    Idle,
    /// Such as the server's own word that changes are missing.
    Unknown,
}

impl Header {
    #[inline]
    pub fn parse(event: &[u8]) -> Option<Self> {
        let header = event.first_chunk::<HEADER_BYTES>()?;
        let number = |at: usize| header[at..].first_chunk().copied().map(u32::from_le_bytes);
        let flags = u16::from_le_bytes([header[17], header[18]]);
        Some(Self { time: number(0)?, kind: header[4], length: number(9)?, end: number(13)?, flags })
    }

    #[inline]
    pub fn meaning(self) -> Kind {
        match self.kind {
            33 | 34 | 42 | MARIADB_GTID => Kind::Gtid,
            QUERY | COMPRESSED_QUERY => Kind::Query,
            18 => Kind::Load,
            TABLE_MAP => Kind::TableMap,
            23 | 30 | 166 | 169 => Kind::Rows(Change::Insert),
            24 | 31 | 167 | 170 => Kind::Rows(Change::Update),
            25 | 32 | 168 | 171 => Kind::Rows(Change::Delete),
            39 => Kind::Rows(Change::Partial),
            16 => Kind::Commit,
            38 => Kind::XaPrepare,
            PAYLOAD => Kind::Payload,
            3..=5 | 9 | 11 | 13..=15 | 17 | 27..=29 | 35..=37 | 41 | 160 | 161 | 163 | 164 => Kind::Idle,
            _ if self.flags & MAY_BE_IGNORED != 0 => Kind::Idle,
            _ => Kind::Unknown,
        }
    }

    /// For a GTID's event: the time of its commit in epoch microseconds, and whether it says that it starts XA.
    pub fn transaction(self, body: &[u8]) -> (i64, bool) {
        /// After the GTID and the logical clock. MySQL 5.7 ends before it.
        const COMMIT_TIME: std::ops::Range<usize> = 42..49;
        let seconds = i64::from(self.time) * 1_000_000;
        match (self.kind, body.get(COMMIT_TIME)) {
            (MARIADB_GTID, _) => (seconds, body.get(12).is_some_and(|flags| flags & IS_PREPARED_XA != 0)),
            (33 | 34, Some(time)) => ((little_endian(time) & (u64::MAX >> 9)).cast_signed(), false),
            _ => (seconds, false),
        }
    }
}

#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// What a file's first event says about the others.
pub fn has_checksums(description: &[u8]) -> bool {
    description.iter().nth_back(CHECKSUM_BYTES) == Some(&CRC32)
}

/// `None` if it is damaged.
#[inline]
pub fn without_checksum(event: &[u8]) -> Option<&[u8]> {
    let (rest, checksum) = event.split_last_chunk::<CHECKSUM_BYTES>().filter(|(rest, _)| rest.len() >= HEADER_BYTES)?;
    if crc32fast::hash(rest) == u32::from_le_bytes(*checksum) { Some(rest) } else { None }
}

pub fn rotation(body: &[u8]) -> Option<Place> {
    let (offset, file) = body.split_first_chunk()?;
    Some(Place { file: String::from_utf8_lossy(file).into_owned(), offset: u64::from_le_bytes(*offset) })
}

/// Has `mysql_common` read the events whose layout is the same in every version.
pub struct Parser(FormatDescriptionEvent<'static>);

pub struct TableMap {
    pub schema: String,
    pub name: String,
    /// `None` if a column has a type that cannot be read.
    pub wires: Option<Vec<Wire>>,
}

impl Parser {
    pub fn new() -> Self {
        Self(FormatDescriptionEvent::new(BinlogVersion::Version4))
    }

    fn parse<'a, T: MyDeserialize<'a, Ctx = BinlogCtx<'a>>>(&'a self, kind: u8, body: &'a [u8]) -> Option<T> {
        ParseBuf(body).parse(BinlogCtx::new(HEADER_BYTES + body.len(), &self.0, kind)).ok()
    }

    /// The default schema, and the statement.
    pub fn query(&self, header: Header, body: &[u8]) -> Option<(String, Vec<u8>)> {
        let event: QueryEvent = self.parse(QUERY, body)?;
        let text =
            if header.kind == COMPRESSED_QUERY { inflate(event.query_raw())? } else { event.query_raw().to_vec() };
        Some((event.schema().into_owned(), text))
    }

    pub fn table_map(&self, body: &[u8]) -> Option<TableMap> {
        let event: TableMapEvent = self.parse(TABLE_MAP, body)?;
        let wire = |index| Wire::new(event.get_raw_column_type(index).ok()??, event.get_column_metadata(index)?);
        let wires = (0..event.columns_count() as usize).map(wire).collect();
        Some(TableMap { schema: event.database_name().into_owned(), name: event.table_name().into_owned(), wires })
    }

    pub fn payload<'a>(&'a self, body: &'a [u8]) -> Option<TransactionPayloadEvent<'a>> {
        self.parse(PAYLOAD, body)
    }
}

/// The first of both a table's map and its rows.
#[inline]
pub fn table_id(body: &[u8]) -> Option<u64> {
    body.get(..6).map(little_endian)
}

pub struct Rows<'a> {
    pub columns: usize,
    /// Whether each image has all columns.
    pub is_whole: bool,
    pub images: Cow<'a, [u8]>,
}

#[inline]
pub fn rows(header: Header, change: Change, body: &[u8]) -> Option<Rows<'_>> {
    // The table's id and the flags.
    let mut rest = body.get(8..)?;
    if matches!(header.kind, 30..=32 | 39 | 169..=171) {
        rest = rest.get(little_endian(rest.get(..2)?) as usize..)?;
    }
    let (columns, width) = length_encoded(rest)?;
    rest = &rest[width..];
    let mut is_whole = change != Change::Partial;
    for _ in 0..if change == Change::Insert || change == Change::Delete { 1 } else { 2 } {
        let present;
        (present, rest) = rest.split_at_checked(columns.div_ceil(8))?;
        is_whole &= (0..columns).all(|column| present[column / 8] >> (column % 8) & 1 == 1);
    }
    let images = if header.kind > COMPRESSED_QUERY { Cow::Owned(inflate(rest)?) } else { Cow::Borrowed(rest) };
    Some(Rows { columns, is_whole, images })
}

/// MariaDB's compression: a byte that tells the width of the length, that length, and zlib.
fn inflate(bytes: &[u8]) -> Option<Vec<u8>> {
    let packed = bytes.get(1 + usize::from(bytes.first()? & 7)..)?;
    let mut inflated = Vec::new();
    ZlibDecoder::new(packed).take(MAX_ROW_BYTES as u64).read_to_end(&mut inflated).ok()?;
    Some(inflated).filter(|inflated| inflated.len() < MAX_ROW_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_fuzzing() {
        let parser = Parser::new();
        let header = |kind| Header { time: 0, kind, length: 0, end: 0, flags: 0 };
        crate::fuzz::bytes(&[b"\x01\0\0\0\0\0\0\0\x01s\0\x01t\0\x02\x03\x0f\x02\x10\0\x02"], |body| {
            parser.table_map(body).is_some()
        });
        crate::fuzz::bytes(&[b"\x01\0\0\0\0\0\0\0\x02\0\x02\x03\x03\0\x01\0\0\0\x01a"], |body| {
            rows(header(170), Change::Update, body);
            rows(header(31), Change::Update, body).is_some()
        });
        crate::fuzz::bytes(&[b"\0\0\0\0\0\0\0\0\x01\0\0\0\0s\0BEGIN"], |body| {
            parser.query(header(QUERY), body).is_some()
        });
    }
}

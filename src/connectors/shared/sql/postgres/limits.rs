//! What each of PostgreSQL's types would change in a value without a word.

use std::collections::HashMap;

use super::type_ids::{
    BPCHAR, DATE, FLOAT4, FLOAT8, JSONB, MONEY, NAME, NUMERIC, OID, TIME, TIMESTAMP, TIMESTAMPTZ, TIMETZ, VARCHAR,
};
use crate::connectors::shared::sql::{Row, Session, text};
use crate::data::error::Result;
use crate::data::schema::{Column, ColumnType, FRACTION_DIGITS};
use crate::data::target::{IntervalUnit, Limit, TimeKind};
use crate::formats::values::calendar::SECOND;

const ONE_BYTE_CHAR: u32 = 18;
const XID: u32 = 28;
const CID: u32 = 29;
const POINT: u32 = 600;
const LSEG: u32 = 601;
const PATH: u32 = 602;
const BOX: u32 = 603;
const POLYGON: u32 = 604;
const LINE: u32 = 628;
const CIRCLE: u32 = 718;
const INTERVAL: u32 = 1186;
const XID8: u32 = 5069;
/// `bool`, `bytea`, `int8`, `int2`, `int4`, `text`, `json` and `uuid`, which are too common to ask the server about.
const WITHOUT_LIMITS: [u32; 8] = [16, 17, 20, 21, 23, 25, 114, 2950];
/// The modifier of a type with a length counts its header too.
const HEADER_BYTES: i32 = 4;
const NAME_BYTES: usize = 63;

/// Asks the server once about each type.
pub struct TypeLimits<'a> {
    session: &'a mut dyn Session,
    known: HashMap<(u32, i32), Vec<Limit>>,
}

impl<'a> TypeLimits<'a> {
    pub fn new(session: &'a mut dyn Session) -> Self {
        Self { session, known: HashMap::new() }
    }

    /// Without those that the column's own type has checked already.
    pub fn of_column(&mut self, column: &Column, type_id: u32, modifier: i32) -> Result<Vec<Limit>> {
        let is_checked = column.kind.is_temporal()
            || matches!(column.kind, ColumnType::Decimal { .. } | ColumnType::Float32 | ColumnType::Float64);
        if is_checked { Ok(Vec::new()) } else { self.of(type_id, modifier) }
    }

    fn of(&mut self, type_id: u32, modifier: i32) -> Result<Vec<Limit>> {
        if let Some(limits) = self.known.get(&(type_id, modifier)) {
            return Ok(limits.clone());
        }
        let limits = match built_in(type_id, modifier) {
            Some(limits) => limits,
            None if type_id == MONEY => {
                let places = self.session.first_row("SELECT scale(1::money::numeric)")?;
                vec![Limit::Finite, Limit::Places(text(&places, 0).parse().unwrap_or(2))]
            }
            None => self.of_parts(type_id, modifier)?,
        };
        self.known.insert((type_id, modifier), limits.clone());
        Ok(limits)
    }

    /// The limits of a domain, an array, a range or a row.
    fn of_parts(&mut self, type_id: u32, modifier: i32) -> Result<Vec<Limit>> {
        // Through JSON, because servers before 14 have no multiranges.
        let parts = self.session.rows(&format!(
            "SELECT 'domain', typbasetype, typtypmod, 0 FROM pg_catalog.pg_type WHERE oid = {type_id} AND typtype = 'd'
             UNION ALL SELECT 'array', typelem, {modifier}, 0 FROM pg_catalog.pg_type
               WHERE oid = {type_id} AND typinput = 'array_in'::regproc
             UNION ALL SELECT 'range', rngsubtype, -1, 0 FROM pg_catalog.pg_range r
               WHERE rngtypid = {type_id} OR row_to_json(r) ->> 'rngmultitypid' = '{type_id}'
             UNION ALL SELECT 'row', atttypid, atttypmod, attnum FROM pg_catalog.pg_attribute WHERE attnum > 0
               AND NOT attisdropped AND attrelid = (SELECT typrelid FROM pg_catalog.pg_type WHERE oid = {type_id})
             ORDER BY 4"
        ))?;
        let of_part = |part: &Row| self.of(text(part, 1).parse().unwrap_or(0), text(part, 2).parse().unwrap_or(-1));
        let limits = parts.iter().map(of_part).collect::<Result<Vec<_>>>()?;
        if limits.iter().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        Ok(match text(&parts[0], 0) {
            "domain" => limits.concat(),
            "row" => vec![Limit::Fields(limits)],
            "range" => vec![Limit::Bounds(limits.concat())],
            _ => vec![Limit::Elements(limits.concat())],
        })
    }
}

/// `None` for a type that the server must be asked about.
fn built_in(type_id: u32, modifier: i32) -> Option<Vec<Limit>> {
    let length = usize::try_from(modifier - HEADER_BYTES).ok();
    let time = |kind| Limit::Time { kind, digits: u8::try_from(modifier).unwrap_or(FRACTION_DIGITS) };
    let limit = match (type_id, length) {
        (VARCHAR, Some(length)) | (BPCHAR, Some(length @ 1)) => Limit::Characters(length),
        (BPCHAR, Some(length)) => return Some(vec![Limit::Characters(length), Limit::PaddedText(length)]),
        // The scale is the last 11 bits, with a sign.
        (NUMERIC, Some(packed)) => Limit::Places(((packed as i64 & 0x7ff) ^ 0x400) - 0x400),
        (VARCHAR | BPCHAR | NUMERIC, None) => return Some(Vec::new()),
        (NAME, _) => Limit::Bytes(NAME_BYTES),
        (ONE_BYTE_CHAR, _) => Limit::Bytes(1),
        (OID | XID | CID, _) => Limit::Whole(vec![0..=u32::MAX.into()]),
        (XID8, _) => Limit::Whole(vec![0..=u64::MAX.into()]),
        (FLOAT4, _) => Limit::Float32,
        (FLOAT8, _) => Limit::Float64,
        (POINT | LSEG | PATH | BOX | POLYGON | LINE | CIRCLE, _) => Limit::Bounds(vec![Limit::Float64]),
        (DATE, _) => time(TimeKind::Date),
        (TIME, _) => time(TimeKind::Time),
        (TIMETZ, _) => time(TimeKind::TimeWithZone),
        (TIMESTAMP, _) => time(TimeKind::Timestamp),
        (TIMESTAMPTZ, _) => time(TimeKind::TimestampWithZone),
        (INTERVAL, _) => Limit::Interval(smallest_unit(modifier)),
        (JSONB, _) => Limit::UniqueKeys,
        _ if WITHOUT_LIMITS.contains(&type_id) => return Some(Vec::new()),
        _ => return None,
    };
    Some(vec![limit])
}

/// The modifier has a bit for each field in its upper half, and the digits of a second in its lower.
fn smallest_unit(modifier: i32) -> IntervalUnit {
    let has = |bit: u8| modifier >> (16 + bit) & 1 == 1;
    let digits = (modifier & 0xffff).min(FRACTION_DIGITS.into()) as u32;
    let fields = [
        (12, IntervalUnit::Microseconds(SECOND / 10_i64.pow(digits))),
        (11, IntervalUnit::Microseconds(60 * SECOND)),
        (10, IntervalUnit::Microseconds(3600 * SECOND)),
        (3, IntervalUnit::Day),
        (1, IntervalUnit::Months(1)),
    ];
    fields.into_iter().find(|(bit, _)| has(*bit)).map_or(IntervalUnit::Months(12), |(_, unit)| unit)
}

//! SQLite's types belong to values. A column gets its declared type only if every value in it bears that out.

use rusqlite::types::ValueRef;

use crate::connectors::shared::sql::declared_decimal;
use crate::data::schema::ColumnType;
use crate::formats::values::calendar::DAY;
use crate::formats::values::times::{Clock, parse_clock, parse_moment};
use crate::formats::values::{parse_decimal, power_of_ten, push_float, push_integer};

/// What a declaration suggests, by SQLite's rules of affinity and the names that schemas use for dates and decimals.
pub fn declared_type(declared: &str) -> ColumnType {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match () {
        () if has(&["INT"]) => ColumnType::Int64,
        () if has(&["CHAR", "CLOB", "TEXT"]) => ColumnType::Text,
        () if has(&["BLOB", "BINARY"]) => ColumnType::Binary,
        () if has(&["REAL", "FLOA", "DOUB"]) => ColumnType::Float64,
        () if has(&["BOOL"]) => ColumnType::Boolean,
        () if has(&["DATETIME", "TIMESTAMP"]) => ColumnType::Timestamp,
        () if has(&["DATE"]) => ColumnType::Date,
        () if has(&["TIME"]) => ColumnType::Time,
        () if has(&["DEC", "NUM"]) => declared_decimal(&declared),
        () => ColumnType::Text,
    }
}

pub fn push_text(out: &mut Vec<u8>, value: ValueRef) {
    match value {
        ValueRef::Null => {}
        ValueRef::Integer(number) => push_integer(out, number),
        ValueRef::Real(number) => push_float(out, number, false),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => out.extend_from_slice(bytes),
    }
}

/// What the values of one column have shown so far.
pub struct Survey {
    declared: ColumnType,
    /// Whether the column has no declared type, as that of an expression.
    is_undeclared: bool,
    all_fit: bool,
    /// Integers that a float cannot hold.
    has_long_integers: bool,
    has_reals: bool,
    has_text: bool,
    has_blobs: bool,
    scratch: Vec<u8>,
}

impl Survey {
    pub fn new(declared: Option<&str>) -> Self {
        Self {
            declared: declared_type(declared.unwrap_or_default()),
            is_undeclared: declared.is_none_or(|name| name.eq_ignore_ascii_case("ANY")),
            all_fit: true,
            has_long_integers: false,
            has_reals: false,
            has_text: false,
            has_blobs: false,
            scratch: Vec::new(),
        }
    }

    pub fn add(&mut self, value: ValueRef) {
        match value {
            ValueRef::Null => return,
            ValueRef::Integer(number) => self.has_long_integers |= number.unsigned_abs() > 1 << 53,
            ValueRef::Real(_) => self.has_reals = true,
            ValueRef::Text(_) => self.has_text = true,
            ValueRef::Blob(_) => self.has_blobs = true,
        }
        self.all_fit = self.all_fit && !self.is_undeclared && self.fits(value);
    }

    fn fits(&mut self, value: ValueRef) -> bool {
        let is_plain = |clock: &Clock| clock.offset.is_none() && !clock.is_cut && (0..DAY).contains(&clock.micros);
        match (self.declared, value) {
            (ColumnType::Boolean, ValueRef::Integer(number)) => matches!(number, 0 | 1),
            (ColumnType::Date, ValueRef::Text(text)) => {
                parse_moment(text).is_some_and(|moment| moment.clock == Clock::default())
            }
            (ColumnType::Timestamp, ValueRef::Text(text)) => {
                parse_moment(text).is_some_and(|moment| is_plain(&moment.clock))
            }
            (ColumnType::Time, ValueRef::Text(text)) => parse_clock(text).is_some_and(|clock| is_plain(&clock)),
            (ColumnType::Decimal { precision, scale }, ValueRef::Integer(_) | ValueRef::Real(_)) => {
                self.scratch.clear();
                push_text(&mut self.scratch, value);
                parse_decimal(&self.scratch, scale)
                    .is_some_and(|(number, is_rounded)| !is_rounded && number.abs() < power_of_ten(precision))
            }
            _ => false,
        }
    }

    /// The declared type, if the values need one of another family.
    pub fn defied_type(&self) -> Option<ColumnType> {
        let is_kept =
            self.kind() == self.declared || (self.kind().is_number() && self.declared == ColumnType::BigDecimal);
        if !self.is_undeclared && !is_kept { Some(self.declared) } else { None }
    }

    pub fn kind(&self) -> ColumnType {
        match self {
            Self { all_fit: true, .. } => self.declared,
            Self { has_blobs: true, .. } => ColumnType::Binary,
            Self { has_text: true, .. } => ColumnType::Text,
            Self { has_reals: true, has_long_integers: true, .. } => ColumnType::BigDecimal,
            Self { has_reals: true, .. } => ColumnType::Float64,
            _ => ColumnType::Int64,
        }
    }
}

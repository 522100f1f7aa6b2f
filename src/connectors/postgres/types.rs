//! PostgreSQL's types, and the column type that each travels as.

pub use crate::connectors::shared::sql::postgres::type_ids::*;
use crate::data::java::{JavaType, Jdbc, sql_type};
use crate::data::schema::{Column, ColumnType, FRACTION_DIGITS, Notation, Typing};

/// The ids of the arrays of the usual types.
const ARRAYS: [u32; 19] =
    [199, 1000, 1001, 1005, 1007, 1009, 1014, 1015, 1016, 1021, 1022, 1028, 1115, 1182, 1183, 1185, 1231, 2951, 3807];

/// Binary dates and times count from the year 2000.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;
/// The signature, then no flags and no extension.
pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const COPY_TRAILER: &[u8] = b"\xff\xff";
pub const NUMERIC_NEGATIVE: u16 = 0x4000;
pub const NUMERIC_NAN: u16 = 0xc000;

/// A column as the server describes it. For a domain, that is its base type.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    pub type_id: u32,
    pub modifier: i32,
}

impl From<postgres_protocol::message::backend::Field<'_>> for Field {
    fn from(field: postgres_protocol::message::backend::Field) -> Self {
        Self { name: field.name().to_owned(), type_id: field.type_oid(), modifier: field.type_modifier() }
    }
}

pub struct Reading {
    pub kind: ColumnType,
    /// What stands before and after the column's name in a select list.
    pub cast: (&'static str, &'static str),
}

impl Field {
    /// The column type whose binary form is this type's own.
    pub fn binary_kind(&self) -> Option<ColumnType> {
        Some(match self.type_id {
            BOOL => ColumnType::Boolean,
            INT2 => ColumnType::Int16,
            INT4 => ColumnType::Int32,
            INT8 => ColumnType::Int64,
            FLOAT4 => ColumnType::Float32,
            FLOAT8 => ColumnType::Float64,
            NUMERIC if self.modifier >= 4 => {
                let packed = i64::from(self.modifier - 4);
                return Some(ColumnType::decimal(packed >> 16, packed & 0xffff))
                    .filter(|kind| *kind != ColumnType::BigDecimal);
            }
            TEXT | VARCHAR | BPCHAR | NAME => ColumnType::Text,
            JSON => ColumnType::Other,
            BYTEA => ColumnType::Binary,
            DATE => ColumnType::Date,
            TIME => ColumnType::Time,
            TIMESTAMP => ColumnType::Timestamp,
            TIMESTAMPTZ => ColumnType::TimestampTz,
            _ => return None,
        })
    }

    pub fn reading(&self, typing: Typing) -> Reading {
        let (kind, cast) = match (self.binary_kind(), self.type_id, typing) {
            // The cast would spell it out.
            (_, BOOL, Typing::Shown) => (ColumnType::Other, ("textin(boolout(", "))")),
            (Some(kind), _, Typing::Shown) if !kind.is_string() => (ColumnType::Other, ("", "::text")),
            (_, NUMERIC | OID | MONEY, Typing::Shown) | (_, FLOAT4 | FLOAT8 | MONEY | TIMESTAMPTZ, Typing::Dumped) => {
                (ColumnType::Other, ("", "::text"))
            }
            (Some(kind), ..) => (kind, ("", "")),
            (_, NUMERIC, _) => (ColumnType::BigDecimal, ("", "::text")),
            (_, OID, _) => (ColumnType::Int64, ("", "::int8")),
            (_, MONEY, _) => (ColumnType::BigDecimal, ("", "::numeric::text")),
            (_, TIMETZ, Typing::Sqoop) => (ColumnType::Time, ("", "")),
            (_, BIT, Typing::Sqoop | Typing::Dumped) if self.modifier == 1 => (ColumnType::Boolean, ("(", " = B'1')")),
            // The cast would add a mask that the value was not shown with.
            (_, INET, _) => (ColumnType::Other, ("textin(inet_out(", "))")),
            _ => (ColumnType::Other, ("", "::text")),
        };
        Reading { kind, cast }
    }

    pub fn column(&self, typing: Typing) -> Column {
        let column = Column::new(&self.name, self.reading(typing).kind).with_sql_type(self.sql_type());
        let is_json = typing == Typing::Exact && self.notation() == Notation::Json;
        column.with_notation(if is_json { Notation::Json } else { Notation::Plain })
    }

    fn notation(&self) -> Notation {
        match self.type_id {
            JSON | JSONB => Notation::Json,
            UUID => Notation::Uuid,
            other if ARRAYS.contains(&other) => Notation::Array(element_of(other)),
            _ => Notation::Plain,
        }
    }

    fn sql_type(&self) -> i16 {
        match self.type_id {
            INT2 => sql_type::SMALLINT,
            BPCHAR => sql_type::CHAR,
            MONEY => sql_type::DOUBLE,
            BIT => sql_type::BIT,
            _ => match self.reading(Typing::Sqoop).kind {
                ColumnType::Other if ARRAYS.contains(&self.type_id) => sql_type::ARRAY,
                ColumnType::Other => sql_type::OTHER,
                kind => Jdbc::usual(JavaType::holding(kind)).sql_type,
            },
        }
    }

    pub fn display_width(&self) -> usize {
        let length = usize::try_from(self.modifier - 4).ok();
        let digits = usize::try_from(self.modifier).unwrap_or(6);
        match (self.type_id, length) {
            (INT2, _) => 6,
            (INT4, _) => 11,
            (OID, _) => 10,
            (FLOAT4, _) => 15,
            (BOOL, _) => 1,
            (BIT, _) => digits,
            (DATE, _) => 13,
            (TIME, _) => 8 + digits + digits.min(1),
            (NUMERIC, Some(packed)) => 1 + (packed >> 16) + (packed & 0xffff).min(1),
            (VARCHAR | BPCHAR, Some(length)) => length,
            _ => usize::MAX,
        }
    }

    /// The column as a load fills it.
    pub fn target_column(&self) -> Column {
        let kind = self.binary_kind().unwrap_or(match self.type_id {
            NUMERIC | MONEY => ColumnType::BigDecimal,
            OID => ColumnType::Int64,
            BIT if self.modifier == 1 => ColumnType::UInt64,
            _ => ColumnType::Other,
        });
        let class = if self.type_id == MONEY { JavaType::Double } else { self.column(Typing::Sqoop).jdbc().class };
        let sql_type = if self.type_id == VARBIT { sql_type::BIT } else { self.sql_type() };
        let digits = if kind.is_temporal() { u8::try_from(self.modifier).ok() } else { None };
        Column {
            fraction_digits: digits.unwrap_or(FRACTION_DIGITS),
            notation: self.notation(),
            ..Column::new(&self.name, kind).with_jdbc(Jdbc { sql_type, class })
        }
    }
}

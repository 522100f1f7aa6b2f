//! MySQL's types, and the column type that each travels as.

use mysql_common::constants::{ColumnFlags, ColumnType as Wire};
use mysql_common::packets::Column as Definition;

use crate::connectors::shared::sql::mysql::columns::base_type;
use crate::connectors::shared::sql::splits::KeyType;
use crate::connectors::shared::sql::{declared_decimal, type_arguments};
use crate::data::java::{JavaType, Jdbc, sql_type};
use crate::data::schema::{Column, ColumnType, Notation, Typing};
use crate::formats::values::{push_as_big_decimal, push_float};

const BINARY_CHARSET: u16 = 63;

/// How a value lies in a binary row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    /// Big-endian bytes after a length.
    Bits,
    /// Anything else, after a length.
    Counted,
}

/// A column of a result.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    /// The exact type. A TIMESTAMP is an instant, but arrives as the session's wall clock.
    pub kind: ColumnType,
    pub layout: Layout,
    /// Whether it is `tinyint(1)` or `bit(1)`.
    is_flag: bool,
    is_enum: bool,
    is_json: bool,
    sql_type: i16,
    pub display_width: usize,
}

impl Field {
    pub fn new(definition: &Definition) -> Self {
        let wire = definition.column_type();
        let length = i64::from(definition.column_length());
        let is_unsigned = definition.flags().contains(ColumnFlags::UNSIGNED_FLAG);
        let integer = |bytes, signed, unsigned| {
            if is_unsigned { (unsigned, Layout::Unsigned(bytes)) } else { (signed, Layout::Signed(bytes)) }
        };
        let counted = |kind| (kind, Layout::Counted);
        let (kind, layout) = match wire {
            Wire::MYSQL_TYPE_TINY => integer(1, ColumnType::Int16, ColumnType::Int16),
            Wire::MYSQL_TYPE_SHORT => integer(2, ColumnType::Int16, ColumnType::Int32),
            Wire::MYSQL_TYPE_YEAR => integer(2, ColumnType::Int16, ColumnType::Int16),
            Wire::MYSQL_TYPE_INT24 => integer(4, ColumnType::Int32, ColumnType::Int32),
            Wire::MYSQL_TYPE_LONG => integer(4, ColumnType::Int32, ColumnType::Int64),
            Wire::MYSQL_TYPE_LONGLONG => integer(8, ColumnType::Int64, ColumnType::UInt64),
            Wire::MYSQL_TYPE_FLOAT => (ColumnType::Float32, Layout::Float(4)),
            Wire::MYSQL_TYPE_DOUBLE => (ColumnType::Float64, Layout::Float(8)),
            Wire::MYSQL_TYPE_BIT => (ColumnType::UInt64, Layout::Bits),
            Wire::MYSQL_TYPE_DECIMAL | Wire::MYSQL_TYPE_NEWDECIMAL => {
                // The length counts the sign and the point.
                let scale = i64::from(definition.decimals());
                counted(ColumnType::decimal(length - i64::from(scale > 0) - i64::from(!is_unsigned), scale))
            }
            Wire::MYSQL_TYPE_DATE | Wire::MYSQL_TYPE_NEWDATE => counted(ColumnType::Date),
            Wire::MYSQL_TYPE_TIME => counted(ColumnType::Duration),
            Wire::MYSQL_TYPE_DATETIME => counted(ColumnType::Timestamp),
            Wire::MYSQL_TYPE_TIMESTAMP => counted(ColumnType::TimestampTz),
            Wire::MYSQL_TYPE_JSON | Wire::MYSQL_TYPE_NULL => counted(ColumnType::Text),
            _ if definition.character_set() == BINARY_CHARSET => counted(ColumnType::Binary),
            _ => counted(ColumnType::Text),
        };
        // Connector/J takes an unsigned tinyint for a number, whatever its width.
        let is_flag = length == 1 && (wire == Wire::MYSQL_TYPE_BIT || (wire == Wire::MYSQL_TYPE_TINY && !is_unsigned));
        let is_enum = definition.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG);
        let is_long = matches!(
            wire,
            Wire::MYSQL_TYPE_BLOB | Wire::MYSQL_TYPE_MEDIUM_BLOB | Wire::MYSQL_TYPE_LONG_BLOB | Wire::MYSQL_TYPE_JSON
        );
        let characters = if kind == ColumnType::Text && length < i64::from(u32::MAX) { length / 4 } else { length };
        let sql_type = match (wire, kind) {
            (Wire::MYSQL_TYPE_TINY, _) => sql_type::TINYINT,
            (Wire::MYSQL_TYPE_SHORT, _) => sql_type::SMALLINT,
            (Wire::MYSQL_TYPE_INT24, _) if is_unsigned => sql_type::BIGINT,
            (Wire::MYSQL_TYPE_YEAR, _) => sql_type::DATE,
            (Wire::MYSQL_TYPE_BIT, _) => sql_type::BIT,
            (_, ColumnType::Decimal { .. } | ColumnType::BigDecimal) => sql_type::DECIMAL,
            (Wire::MYSQL_TYPE_STRING | Wire::MYSQL_TYPE_GEOMETRY, ColumnType::Binary) => sql_type::BINARY,
            (_, ColumnType::Binary) if is_long && length > 255 => sql_type::LONGVARBINARY,
            (_, ColumnType::Binary) => sql_type::VARBINARY,
            (Wire::MYSQL_TYPE_STRING, _) => sql_type::CHAR,
            _ if is_long && characters > 255 => sql_type::LONGVARCHAR,
            _ => Jdbc::usual(JavaType::holding(kind)).sql_type,
        };
        let display_width = match (wire, layout, kind) {
            (Wire::MYSQL_TYPE_INT24, Layout::Signed(_), _) => length - 2,
            (_, Layout::Signed(_), _) => length - 1,
            (.., ColumnType::Decimal { precision, .. }) => precision.into(),
            _ => characters,
        };
        let name = definition.name_str().into_owned();
        let display_width = display_width.max(1) as usize;
        Self { name, kind, layout, is_flag, is_enum, is_json: wire == Wire::MYSQL_TYPE_JSON, sql_type, display_width }
    }

    pub fn column(&self, typing: Typing, tinyint_is_boolean: bool) -> Column {
        let is_boolean = self.is_flag && (self.layout == Layout::Bits || tinyint_is_boolean);
        let kind = match (typing, self.kind) {
            (Typing::Sqoop, _) if is_boolean => ColumnType::Boolean,
            (Typing::Sqoop, ColumnType::TimestampTz) => ColumnType::Timestamp,
            (Typing::Sqoop, ColumnType::Int32) if self.sql_type == sql_type::BIGINT => ColumnType::Int64,
            (Typing::Shown, _) if self.sql_type == sql_type::DATE => ColumnType::Text,
            (Typing::Shown | Typing::Dumped, kind) if kind.is_temporal() => ColumnType::Text,
            (Typing::Dumped, ColumnType::Float32 | ColumnType::Float64) => ColumnType::BigDecimal,
            (_, kind) => kind,
        };
        let class = if self.sql_type == sql_type::LONGVARBINARY { JavaType::Blob } else { JavaType::holding(kind) };
        Column::new(&self.name, kind)
            .with_jdbc(Jdbc { sql_type: if is_boolean { sql_type::BIT } else { self.sql_type }, class })
            .with_notation(if typing == Typing::Exact { self.notation() } else { Notation::Plain })
    }

    fn notation(&self) -> Notation {
        if self.is_json {
            Notation::Json
        } else if self.is_flag && self.layout == Layout::Bits {
            Notation::Bit
        } else if self.kind == ColumnType::Duration {
            Notation::Clock
        } else {
            Notation::Plain
        }
    }

    /// SQL that gives its values as the type `kind`. `None` where they come so anyway.
    pub fn selected_as(&self, kind: ColumnType, typing: Typing, name: &str) -> Option<String> {
        match kind {
            // The session's wall clock would be ambiguous once a year, and changing its zone would change the user's SQL.
            ColumnType::TimestampTz => Some(format!("CAST(UNIX_TIMESTAMP({name}) * 1000000 AS SIGNED)")),
            // The driver shows a year as a date.
            ColumnType::Text if self.kind.is_integer() => Some(format!("CONCAT({name}, '-01-01')")),
            ColumnType::Text if typing == Typing::Shown && self.kind.is_temporal() => {
                Some(format!("IF(MICROSECOND({name}) > 0, CONCAT({name}), SUBSTRING_INDEX({name}, '.', 1))"))
            }
            // A dump has only six digits of a float, so its whole value comes along.
            ColumnType::BigDecimal if self.kind == ColumnType::Float32 => {
                Some(format!("CONCAT({name}, ' ', {name} + 0e0)"))
            }
            ColumnType::Text | ColumnType::BigDecimal if kind != self.kind => Some(format!("CONCAT({name})")),
            _ => None,
        }
    }

    /// Rewrites a value from the MySQL server's text to the JDBC driver's text.
    pub fn respell_as_driver(&self, text: &mut String) {
        if self.kind.is_temporal() && text.trim_end_matches('0').ends_with('.') {
            text.truncate(text.trim_end_matches('0').len() - 1);
        } else if self.kind.is_integer() && self.sql_type == sql_type::DATE {
            text.push_str("-01-01");
        } else if self.sql_type == sql_type::DECIMAL {
            let mut spelled = Vec::new();
            push_as_big_decimal(&mut spelled, text.as_bytes());
            *text = spelled.escape_ascii().to_string();
        } else if let (Layout::Float(_), Ok(number)) = (self.layout, text.parse::<f64>()) {
            let mut spelled = Vec::new();
            push_float(&mut spelled, number, true);
            *text = spelled.escape_ascii().to_string();
        }
    }

    pub fn key_type(&self) -> KeyType {
        let literal_of: Option<fn(&str) -> String> = match self.kind {
            // An index and a scan can disagree on which side of these a row lies.
            ColumnType::TimestampTz | ColumnType::Float32 => None,
            _ if self.is_enum || self.layout == Layout::Bits => None,
            ColumnType::Binary => Some(|key| format!("CONCAT('x''', HEX({key}), '''')")),
            ColumnType::Text => Some(|key| format!("CONCAT('_utf8mb4 x''', HEX(CONVERT({key} USING utf8mb4)), '''')")),
            kind if kind.is_number() => Some(str::to_owned),
            _ => Some(|key| format!("CONCAT('''', {key}, '''')")),
        };
        KeyType { kind: if self.layout == Layout::Bits { ColumnType::Other } else { self.kind }, literal_of }
    }
}

/// A column of a table to load, from its declared type, and whether it takes a number only as a number and not as text.
pub fn target_column(name: &str, declared: &str, tinyint_is_boolean: bool) -> (Column, bool) {
    let declared = declared.to_ascii_lowercase();
    let base = base_type(&declared);
    let either = |signed, unsigned| if declared.contains(" unsigned") { unsigned } else { signed };
    let kind = match base {
        "tinyint" | "year" => ColumnType::Int16,
        "smallint" => either(ColumnType::Int16, ColumnType::Int32),
        "mediumint" => ColumnType::Int32,
        "int" => either(ColumnType::Int32, ColumnType::Int64),
        "bigint" => either(ColumnType::Int64, ColumnType::UInt64),
        "bit" => ColumnType::UInt64,
        "float" => ColumnType::Float32,
        "double" => ColumnType::Float64,
        "decimal" => declared_decimal(&declared),
        "date" => ColumnType::Date,
        "time" => ColumnType::Duration,
        "datetime" => ColumnType::Timestamp,
        "timestamp" => ColumnType::TimestampTz,
        "geometry" | "geometrycollection" | "geomcollection" | "vector" => ColumnType::Binary,
        _ if ["binary", "blob", "point", "linestring", "polygon"].iter().any(|end| base.ends_with(end)) => {
            ColumnType::Binary
        }
        _ => ColumnType::Text,
    };
    let class = match base {
        _ if declared == "bit(1)" || (tinyint_is_boolean && declared == "tinyint(1)") => JavaType::Boolean,
        "mediumint" if declared.contains(" unsigned") => JavaType::Long,
        "blob" | "mediumblob" | "longblob" => JavaType::Blob,
        _ => JavaType::holding(kind),
    };
    let mut column = Column::new(name, kind).with_jdbc(Jdbc::usual(class));
    column.notation = match base {
        "json" => Notation::Json,
        "uuid" => Notation::Uuid,
        _ => Notation::Plain,
    };
    if kind.is_temporal() {
        column.fraction_digits = type_arguments(&declared).first().map_or(0, |digits| *digits as u8);
    }
    (column, matches!(base, "bit" | "year"))
}

/// Whether UTF-8 is stored as it comes. A type such as `uuid` or `json` would take bytes for its own form.
pub fn stores_utf8(declared: &str, collation: &str) -> bool {
    let base = base_type(declared).to_ascii_lowercase();
    (base.ends_with("char") || base.ends_with("text")) && collation.starts_with("utf8")
}

//! JDBC's types and its vendors' own, and how the values of each cross the bridge.

use super::dialect::Dialect::{self, MySql, Oracle, Postgres, SqlServer, Sqlite, Teradata};
use super::repertoire::Repertoire;
use super::sql_server_times::TimeType;
use crate::data::error::{Error, Result, quoted};
use crate::data::java::sql_type::*;
use crate::data::java::{JavaType, Jdbc};
use crate::data::schema::{Column, ColumnType, FRACTION_DIGITS, Typing};
use crate::data::target::Limit;

/// Which getter or setter of the driver a column goes through. `Wire.java` has the same names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Boolean,
    Long,
    Float,
    Double,
    Decimal,
    Text,
    /// Text that must not pass through the database's own character set.
    National,
    /// Text that the server reads as the column's type.
    Untyped,
    /// PostgreSQL's own text, which its driver hands over without making a Java object of it.
    Spelled,
    Bytes,
    Date,
    Time,
    Timestamp,
    Instant,
}

impl Wire {
    pub fn is_dated(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::Instant)
    }
}

const ORACLE_BINARY_FLOAT: i16 = 100;
const ORACLE_BINARY_DOUBLE: i16 = 101;
const ORACLE_TIMESTAMP_TZ: i16 = -101;
const ORACLE_TIMESTAMP_LTZ: i16 = -102;
/// BFILE, STRUCT, ARRAY, REF and JAVA_STRUCT, of which its driver gives no text.
const ORACLE_OBJECTS: [i16; 5] = [-13, 2002, ARRAY, 2006, 2008];
const SQL_SERVER_DATETIMEOFFSET: i16 = -155;

/// A column or a parameter, as the driver describes it.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub name: String,
    /// The name in its table, where `name` is a label.
    pub stored_name: String,
    pub sql_type: i16,
    /// The database's name for the type, in lower case.
    type_name: String,
    precision: i64,
    scale: i64,
    pub width: usize,
    /// The characters that a column of a target holds, where that is known and is not all of Unicode.
    pub repertoire: Option<Repertoire>,
}

impl Field {
    /// Describes a column from its label, type, type name, precision, scale, width and stored name.
    pub fn new(cells: &[Option<String>]) -> Self {
        let text = |index: usize| cells.get(index).and_then(Option::as_deref).unwrap_or_default();
        Self {
            name: text(0).to_owned(),
            stored_name: text(6).to_owned(),
            sql_type: text(1).parse().unwrap_or(OTHER),
            type_name: text(2).to_ascii_lowercase(),
            precision: text(3).parse().unwrap_or(0),
            scale: text(4).parse().unwrap_or(0),
            width: text(5).parse().unwrap_or(usize::MAX),
            repertoire: None,
        }
    }

    pub fn all(cells: &[Option<String>]) -> Vec<Self> {
        cells.chunks(7).map(Self::new).collect()
    }

    fn kind(&self, dialect: Dialect) -> (ColumnType, Wire) {
        let is_unsigned = self.type_name.contains("unsigned");
        let whole = |signed, unsigned| (if is_unsigned { unsigned } else { signed }, Wire::Long);
        match (self.sql_type, dialect, self.type_name.as_str()) {
            (_, Postgres, "timestamptz") => (ColumnType::TimestampTz, Wire::Instant),
            (_, Postgres, "timetz" | "money") | (_, _, "uuid" | "uniqueidentifier") => (ColumnType::Other, Wire::Text),
            (BIT, Postgres, "bit") if self.precision > 1 => (ColumnType::Other, Wire::Text),
            // Java's types have no NaN and no 24:00.
            (NUMERIC, Postgres, _) => (ColumnType::decimal(self.precision, self.scale), Wire::Text),
            (TIME, Postgres, _) => (ColumnType::Time, Wire::Text),
            (TIME, MySql, _) => (ColumnType::Duration, Wire::Text),
            (_, MySql, "year") => (ColumnType::Int16, Wire::Long),
            (BIT, MySql, "bit") if self.precision > 1 => (ColumnType::Int64, Wire::Long),
            // A tinyint(1) holds more than two values.
            (BIT | BOOLEAN, MySql, _) => (ColumnType::Boolean, Wire::Long),
            (BIT | BOOLEAN, ..) => (ColumnType::Boolean, Wire::Boolean),
            (TINYINT, ..) => (ColumnType::Int16, Wire::Long),
            (SMALLINT, ..) => whole(ColumnType::Int16, ColumnType::Int32),
            (INTEGER, ..) => whole(ColumnType::Int32, ColumnType::Int64),
            (BIGINT, ..) if is_unsigned => (ColumnType::UInt64, Wire::Decimal),
            (BIGINT, ..) => (ColumnType::Int64, Wire::Long),
            (REAL, ..) | (ORACLE_BINARY_FLOAT, Oracle, _) => (ColumnType::Float32, Wire::Float),
            (_, _, "decfloat") | (FLOAT, Oracle, "float") => (ColumnType::BigDecimal, Wire::Decimal),
            (FLOAT | DOUBLE, ..) | (ORACLE_BINARY_DOUBLE, Oracle, _) => (ColumnType::Float64, Wire::Double),
            // Oracle's plain NUMBER has the precision 0 or the scale -127, and so gets no fixed type.
            (NUMERIC | DECIMAL, ..) => (ColumnType::decimal(self.precision, self.scale), Wire::Decimal),
            (CHAR | VARCHAR | LONGVARCHAR | CLOB, ..) => (ColumnType::Text, Wire::Text),
            (NCHAR | NVARCHAR | LONGNVARCHAR | NCLOB, ..) => (ColumnType::Text, Wire::National),
            (BINARY | VARBINARY | LONGVARBINARY | BLOB, ..) => (ColumnType::Binary, Wire::Bytes),
            (DATE, ..) => (ColumnType::Date, Wire::Date),
            (TIME, ..) => (ColumnType::Time, Wire::Time),
            (TIMESTAMP_WITH_TIMEZONE, ..)
            | (TIMESTAMP, _, "timestamp with time zone")
            | (ORACLE_TIMESTAMP_TZ | ORACLE_TIMESTAMP_LTZ, Oracle, _)
            | (SQL_SERVER_DATETIMEOFFSET, SqlServer, _) => (ColumnType::TimestampTz, Wire::Instant),
            (TIMESTAMP, ..) => (ColumnType::Timestamp, Wire::Timestamp),
            _ => (ColumnType::Other, Wire::Text),
        }
    }

    fn column(&self, kind: ColumnType) -> Column {
        let is_large = kind == ColumnType::Binary && matches!(self.sql_type, LONGVARBINARY | BLOB);
        let class = if is_large { JavaType::Blob } else { JavaType::holding(kind) };
        // The rest of Ladle knows the older types, which are all that Sqoop maps.
        let sql_type = match self.sql_type {
            known @ (BIT..=NUMERIC | DECIMAL..=SMALLINT | VARCHAR | ARRAY) => known,
            NCHAR => CHAR,
            _ if kind == ColumnType::Other => OTHER,
            _ => Jdbc::usual(class).sql_type,
        };
        Column::new(&self.name, kind).with_jdbc(Jdbc { sql_type, class })
    }

    /// Whether a value has an offset of its own, which Sqoop keeps by holding it in a string.
    pub fn keeps_its_offset(&self, dialect: Dialect) -> bool {
        dialect == SqlServer && self.sql_type == SQL_SERVER_DATETIMEOFFSET
    }

    pub fn is_large_object(&self) -> bool {
        matches!(self.sql_type, CLOB | NCLOB | BLOB | LONGVARCHAR | LONGVARBINARY)
    }

    /// Whether it holds text in the database's own character set.
    pub fn has_narrow_text(&self) -> bool {
        matches!(self.sql_type, CHAR | VARCHAR | LONGVARCHAR | CLOB)
    }

    pub fn expect_readable(&self, dialect: Dialect) -> Result<()> {
        if dialect != Oracle || !ORACLE_OBJECTS.contains(&self.sql_type) {
            return Ok(());
        }
        let (name, type_name) = (quoted(&self.name), quoted(&self.type_name));
        Err(Error::invalid(format!("column {name} has the type {type_name}, of which Oracle's driver gives no text"))
            .hint("Convert it in a {query}, or leave it out with {columns}"))
    }

    pub fn reading(&self, dialect: Dialect, typing: Typing) -> (Column, Wire) {
        let (kind, wire) = match (self.kind(dialect), typing) {
            ((kind, _), Typing::Shown) if !kind.is_string() => (ColumnType::Other, Wire::Text),
            (_, Typing::Sqoop) if self.keeps_its_offset(dialect) => (ColumnType::Other, Wire::Text),
            ((ColumnType::Boolean, Wire::Long), Typing::Exact) => (ColumnType::Int16, Wire::Long),
            (usual, _) => usual,
        };
        (self.column(kind), wire)
    }

    /// The most characters or bytes of a value. `None` where the driver's number may be no limit: many drivers make
    /// one up for a type that has none, and SQLite ignores what was declared.
    pub fn declared_length(&self, dialect: Dialect) -> Option<usize> {
        let has_length = ["char", "graphic", "varbinary"].iter().any(|word| self.type_name.contains(word));
        let is_limit = match dialect {
            Sqlite => false,
            Teradata => true,
            _ => has_length && !self.is_large_object(),
        };
        usize::try_from(self.precision).ok().filter(|length| is_limit && *length > 0)
    }

    /// The significant digits of a DECFLOAT.
    pub fn significant_digits(&self) -> Option<usize> {
        usize::try_from(self.precision).ok().filter(|digits| self.type_name == "decfloat" && *digits > 0)
    }

    /// What any database might change in a value of the column.
    pub fn limits(&self, kind: ColumnType, dialect: Dialect) -> Vec<Limit> {
        let mut limits = Vec::new();
        let length = usize::try_from(self.precision).unwrap_or(0);
        if kind == ColumnType::Text && length > 0 {
            limits.push(self.declared_length(dialect).map_or(Limit::SpacesPast(length), Limit::Characters));
            if matches!(self.sql_type, CHAR | NCHAR) {
                limits.push(Limit::PaddedText(length));
            }
        }
        if kind == ColumnType::Binary {
            limits.extend(self.declared_length(dialect).map(Limit::Bytes));
        }
        // Some drivers give this type to bytes of any length too.
        let is_padded = ["binary", "byte"].contains(&self.type_name.as_str()) || self.type_name.starts_with("char");
        if self.sql_type == BINARY && is_padded {
            limits.push(Limit::PaddedBytes(length));
        }
        // Oracle's plain NUMBER has the scale -127.
        let has_scale = self.precision > 0 && self.scale > -127 && !self.type_name.contains("float");
        if kind == ColumnType::BigDecimal && has_scale {
            limits.push(Limit::Places(self.scale));
        }
        if dialect == Oracle && matches!(kind, ColumnType::Text | ColumnType::Binary) {
            limits.push(Limit::NotEmpty);
        }
        limits
    }

    /// Set for a column of SQL Server's dates or times, which a load sends as text.
    pub fn time_type(&self, dialect: Dialect) -> Option<TimeType> {
        if dialect == SqlServer { TimeType::named(&self.type_name, self.scale) } else { None }
    }

    /// The column as a load fills it.
    pub fn writing(&self, dialect: Dialect) -> (Column, Wire) {
        if self.keeps_its_offset(dialect) {
            return (Column::new(&self.name, ColumnType::Other).with_sql_type(TIMESTAMP_WITH_TIMEZONE), Wire::Text);
        }
        let (kind, wire) = match (self.kind(dialect), dialect) {
            ((ColumnType::Boolean, _), Postgres) if self.type_name == "bit" => (ColumnType::UInt64, Wire::Untyped),
            (plain @ (_, Wire::Boolean | Wire::Long | Wire::Float | Wire::Double | Wire::Bytes), Postgres) => plain,
            // It casts no typed text to an enum or to JSON, and only its own text has the infinities.
            ((kind, _), Postgres) => (kind, Wire::Untyped),
            // Their setters move a time out of a skipped hour, or a date into the Julian calendar.
            ((kind, Wire::Date | Wire::Timestamp), Dialect::Derby | Dialect::Hsqldb) => (kind, Wire::Text),
            // MySQL's own driver drops the fraction for MariaDB, which it takes for MySQL 5.5.
            ((kind, Wire::Timestamp), MySql) => (kind, Wire::Text),
            ((ColumnType::Boolean, Wire::Long), _) => (ColumnType::Int16, Wire::Long),
            (usual, _) => usual,
        };
        let digits = u8::try_from(self.scale).ok().filter(|digits| kind.is_temporal() && *digits < FRACTION_DIGITS);
        (Column { fraction_digits: digits.unwrap_or(FRACTION_DIGITS), ..self.column(kind) }, wire)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vendors_own_types_keep_their_values() {
        for (dialect, described, wanted) in [
            (Oracle, "2|NUMBER|0|-127", ColumnType::BigDecimal),
            (Oracle, "2|NUMBER|126|-127", ColumnType::BigDecimal),
            (Oracle, "2|NUMBER|10|2", ColumnType::decimal(10, 2)),
            (Oracle, "93|DATE|7|0", ColumnType::Timestamp),
            (Oracle, "-102|TIMESTAMP WITH LOCAL TIME ZONE|0|6", ColumnType::TimestampTz),
            (Oracle, "101|BINARY_DOUBLE|0|0", ColumnType::Float64),
            (SqlServer, "-155|datetimeoffset|34|7", ColumnType::TimestampTz),
            (SqlServer, "3|money|19|4", ColumnType::decimal(19, 4)),
            (Dialect::Db2, "1111|DECFLOAT|34|0", ColumnType::BigDecimal),
            (Dialect::Teradata, "93|TIMESTAMP WITH TIME ZONE|32|6", ColumnType::TimestampTz),
        ] {
            let cells: Vec<_> = format!("c|{described}").split('|').map(|cell| Some(cell.to_owned())).collect();
            assert_eq!(Field::new(&cells).reading(dialect, Typing::Exact).0.kind, wanted, "{described}");
        }
    }
}

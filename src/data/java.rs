//! Columns as Sqoop sees them: a JDBC type, and the Java class that holds its values.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::quoted;
use super::schema::{Column, ColumnType};

/// The numbers of `java.sql.Types`.
pub mod sql_type {
    pub const LONGNVARCHAR: i16 = -16;
    pub const NCHAR: i16 = -15;
    pub const NVARCHAR: i16 = -9;
    pub const BIT: i16 = -7;
    pub const TINYINT: i16 = -6;
    pub const BIGINT: i16 = -5;
    pub const LONGVARBINARY: i16 = -4;
    pub const VARBINARY: i16 = -3;
    pub const BINARY: i16 = -2;
    pub const LONGVARCHAR: i16 = -1;
    pub const CHAR: i16 = 1;
    pub const NUMERIC: i16 = 2;
    pub const DECIMAL: i16 = 3;
    pub const INTEGER: i16 = 4;
    pub const SMALLINT: i16 = 5;
    pub const FLOAT: i16 = 6;
    pub const REAL: i16 = 7;
    pub const DOUBLE: i16 = 8;
    pub const VARCHAR: i16 = 12;
    pub const BOOLEAN: i16 = 16;
    pub const DATE: i16 = 91;
    pub const TIME: i16 = 92;
    pub const TIMESTAMP: i16 = 93;
    pub const OTHER: i16 = 1111;
    pub const ARRAY: i16 = 2003;
    pub const BLOB: i16 = 2004;
    pub const CLOB: i16 = 2005;
    pub const NCLOB: i16 = 2011;
    pub const TIMESTAMP_WITH_TIMEZONE: i16 = 2014;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum JavaType {
    Boolean,
    Integer,
    Long,
    Float,
    Double,
    BigDecimal,
    String,
    Date,
    Time,
    Timestamp,
    Bytes,
    /// Bytes that may lie in a file of their own.
    Blob,
}

/// Each with its class, the type that carries its values, and the JDBC type that it usually comes from.
const JAVA_TYPES: [(JavaType, &str, ColumnType, i16); 12] = [
    (JavaType::Boolean, "java.lang.Boolean", ColumnType::Boolean, sql_type::BIT),
    (JavaType::Integer, "java.lang.Integer", ColumnType::Int32, sql_type::INTEGER),
    (JavaType::Long, "java.lang.Long", ColumnType::Int64, sql_type::BIGINT),
    (JavaType::Float, "java.lang.Float", ColumnType::Float32, sql_type::REAL),
    (JavaType::Double, "java.lang.Double", ColumnType::Float64, sql_type::DOUBLE),
    (JavaType::BigDecimal, "java.math.BigDecimal", ColumnType::BigDecimal, sql_type::NUMERIC),
    (JavaType::String, "java.lang.String", ColumnType::Text, sql_type::VARCHAR),
    (JavaType::Date, "java.sql.Date", ColumnType::Date, sql_type::DATE),
    (JavaType::Time, "java.sql.Time", ColumnType::Time, sql_type::TIME),
    (JavaType::Timestamp, "java.sql.Timestamp", ColumnType::Timestamp, sql_type::TIMESTAMP),
    (JavaType::Bytes, "org.apache.hadoop.io.BytesWritable", ColumnType::Binary, sql_type::BINARY),
    (JavaType::Blob, "com.cloudera.sqoop.lib.BlobRef", ColumnType::Binary, sql_type::LONGVARBINARY),
];

impl JavaType {
    pub fn holding(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Int16 => Self::Integer,
            ColumnType::UInt64 => Self::Long,
            ColumnType::Decimal { .. } => Self::BigDecimal,
            ColumnType::Duration => Self::Time,
            ColumnType::TimestampTz => Self::Timestamp,
            kind => JAVA_TYPES.iter().find(|row| row.2 == kind).map_or(Self::String, |row| row.0),
        }
    }

    pub fn class(self) -> &'static str {
        JAVA_TYPES[self as usize].1
    }

    pub fn kind(self) -> ColumnType {
        JAVA_TYPES[self as usize].2
    }
}

/// From a class, with or without its package.
impl FromStr for JavaType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let simple = |class: &str| class.trim().rsplit('.').next().unwrap_or_default().to_owned();
        let found = JAVA_TYPES.iter().find(|row| simple(row.1) == simple(text)).map(|row| row.0);
        found.ok_or_else(|| {
            let known = JAVA_TYPES.map(|row| simple(row.1)).join(", ");
            format!("{} is not one of the Java types {known}", quoted(text))
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Jdbc {
    pub sql_type: i16,
    pub class: JavaType,
}

impl Jdbc {
    pub fn usual(class: JavaType) -> Self {
        Self { sql_type: JAVA_TYPES[class as usize].3, class }
    }
}

/// One field of the class that Sqoop makes for a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordField {
    pub name: String,
    pub class: JavaType,
}

impl RecordField {
    pub fn column(&self) -> Column {
        Column::new(&self.name, self.class.kind()).with_jdbc(Jdbc::usual(self.class))
    }
}

/// What Sqoop's binary formats call a row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RecordName {
    /// The table that the class is named after. Leave it out for a query.
    pub table: Option<String>,
    /// The Java package of the record class.
    pub package: Option<String>,
    /// The name of the record class, without its package. By default it is made from the table's name.
    pub class: Option<String>,
}

impl RecordName {
    pub fn table_or_query(&self) -> &str {
        self.table.as_deref().unwrap_or("QueryResult")
    }

    pub fn simple_class(&self) -> String {
        self.class.clone().unwrap_or_else(|| identifier(self.table_or_query()))
    }

    pub fn full_class(&self) -> String {
        self.package.iter().cloned().chain([self.simple_class()]).collect::<Vec<_>>().join(".")
    }

    /// `class` may hold a package.
    pub fn with_class(self, class: &str) -> Self {
        let (package, class) = class.rsplit_once('.').map_or((None, class), |(package, class)| (Some(package), class));
        Self { package: package.map(str::to_owned), class: Some(class.to_owned()), ..self }
    }
}

const JAVA_WORDS: &str = "abstract assert boolean break byte case catch char class const continue default do double \
    else enum extends false final finally float for goto if implements import instanceof int interface long native \
    new null package private protected public return short static strictfp super switch synchronized this throw \
    throws transient true try void volatile while";

/// A name as Sqoop spells it in Java.
pub fn identifier(name: &str) -> String {
    let legal = |letter: char| if letter.is_alphanumeric() || letter == '$' { letter } else { '_' };
    let spelled: String = name.chars().filter(|letter| !letter.is_whitespace()).map(legal).collect();
    let needs_prefix = spelled.starts_with(char::is_numeric) || name.starts_with('_');
    if needs_prefix || JAVA_WORDS.split(' ').any(|word| word == spelled) { format!("_{spelled}") } else { spelled }
}

/// A name as Sqoop spells it in Avro and Parquet.
pub fn field_name(name: &str) -> String {
    let mut letters: Vec<_> = identifier(name).chars().collect();
    letters.dedup_by(|one, other| *one == '$' && *other == '$');
    letters.into_iter().map(|letter| if letter == '$' { '_' } else { letter }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_java_identifiers() {
        let names = ["Unit Price", "a-b", "2nd", "_id", "class", "año", "a$$b"].map(field_name);
        assert_eq!(names, ["UnitPrice", "a_b", "_2nd", "__id", "_class", "año", "a_b"]);
    }

    #[test]
    fn each_type_is_found_by_its_class() {
        for row in JAVA_TYPES.iter() {
            assert_eq!(row.0.class().parse(), Ok(row.0));
        }
    }
}

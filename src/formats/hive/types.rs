//! Hive's column types.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shape;
use crate::data::error::{Error, Result, quoted};
use crate::data::java::sql_type;
use crate::data::schema::{Column, ColumnType, MAX_DIMENSIONS, Notation};
use crate::formats::decimals::{DecimalSize, Decimals};
use crate::formats::records::Unit;

/// Whose rules choose the columns' types.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HiveTypes {
    /// The database's own.
    #[default]
    Exact,
    /// A decimal is a DOUBLE, and a date a STRING.
    Sqoop,
    /// A decimal is a STRING, and a date a BIGINT of milliseconds.
    SqoopParquet,
    /// A date is a STRING.
    Hcatalog,
    /// A decimal is a DECIMAL, of this size if it has none of its own, and a date a BIGINT of milliseconds.
    SqoopDecimals(Option<DecimalSize>),
}

impl HiveTypes {
    /// Whether a column is named like its field in Sqoop's Avro schema.
    pub fn has_java_names(self) -> bool {
        matches!(self, Self::SqoopParquet | Self::SqoopDecimals(_))
    }

    pub fn decimals(self) -> Decimals {
        match self {
            Self::SqoopDecimals(default_size) => Decimals { are_logical: true, default_size },
            _ => Decimals::default(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HiveType {
    TinyInt,
    /// With its maximum length in characters.
    Varchar(u16),
    Char(u16),
    Plain(ColumnType),
    /// An `int` or a `bigint` to Hive, where the table's Avro schema says that it counts times of this kind.
    Count {
        kind: ColumnType,
        unit: Unit,
        is_long: bool,
    },
}

const NAMES: [(&str, HiveType); 13] = [
    ("boolean", HiveType::Plain(ColumnType::Boolean)),
    ("tinyint", HiveType::TinyInt),
    ("smallint", HiveType::Plain(ColumnType::Int16)),
    ("int", HiveType::Plain(ColumnType::Int32)),
    ("integer", HiveType::Plain(ColumnType::Int32)),
    ("bigint", HiveType::Plain(ColumnType::Int64)),
    ("float", HiveType::Plain(ColumnType::Float32)),
    ("double", HiveType::Plain(ColumnType::Float64)),
    ("doubleprecision", HiveType::Plain(ColumnType::Float64)),
    ("string", HiveType::STRING),
    ("binary", HiveType::Plain(ColumnType::Binary)),
    ("date", HiveType::Plain(ColumnType::Date)),
    ("timestamp", HiveType::Plain(ColumnType::Timestamp)),
];

impl HiveType {
    pub const STRING: Self = Self::Plain(ColumnType::Text);

    /// `None` for a type that no table of a database has, such as a map.
    pub fn parse(text: &str) -> Option<Self> {
        let text: String = text.to_ascii_lowercase().split_whitespace().collect();
        let (name, sizes) = text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((&text, ""));
        let sizes = sizes.split_terminator(',').map(str::parse).collect::<Result<Vec<u16>, _>>().ok()?;
        let decimal = |precision: u16, scale: u16| {
            Some(ColumnType::decimal(precision.into(), scale.into())).filter(|kind| *kind != ColumnType::BigDecimal)
        };
        match (name, &sizes[..]) {
            ("decimal" | "numeric", []) => decimal(10, 0).map(Self::Plain),
            ("decimal" | "numeric", &[precision]) => decimal(precision, 0).map(Self::Plain),
            ("decimal" | "numeric", &[precision, scale]) => decimal(precision, scale).map(Self::Plain),
            ("varchar", &[length @ 1..=u16::MAX]) => Some(Self::Varchar(length)),
            ("char", &[length @ 1..=255]) => Some(Self::Char(length)),
            (name, []) => NAMES.iter().find(|(known, _)| *known == name).map(|(_, kind)| *kind),
            _ => None,
        }
    }

    pub fn kind(self) -> ColumnType {
        match self {
            Self::TinyInt => ColumnType::Int16,
            Self::Varchar(_) | Self::Char(_) => ColumnType::Text,
            Self::Plain(kind) => kind,
            Self::Count { is_long: true, .. } => ColumnType::Int64,
            Self::Count { is_long: false, .. } => ColumnType::Int32,
        }
    }

    /// The type that a new table gets for a column.
    pub fn holding(column: &Column, rules: HiveTypes) -> Result<Self> {
        use ColumnType::*;
        use HiveTypes::{Exact, Hcatalog, Sqoop, SqoopDecimals, SqoopParquet};
        if let Some(decimal) = rules.decimals().holding(column.kind) {
            return Ok(Self::Plain(decimal));
        }
        Ok(Self::Plain(match (column.kind, rules) {
            (_, SqoopDecimals(_)) => return Self::holding(column, SqoopParquet),
            (Int16, Sqoop) if column.jdbc().sql_type == sql_type::TINYINT => return Ok(Self::TinyInt),
            (Binary, Sqoop) => {
                return Err(Error::invalid(format!(
                    "Sqoop's text has no Hive type for the binary column {}",
                    quoted(&column.name)
                ))
                .hint("Use {target.format}, or {target.new_table.column_types}"));
            }
            (_, Exact) if column.notation == Notation::Bit => Boolean,
            (Int16, Sqoop | SqoopParquet | Hcatalog) => Int32,
            (UInt64, Sqoop | SqoopParquet) => Int64,
            (UInt64, _) => ColumnType::decimal(20, 0),
            (Float32 | Decimal { .. } | BigDecimal, Sqoop) => Float64,
            (Decimal { .. }, SqoopParquet) => Text,
            (kind, SqoopParquet) if kind.is_temporal() => Int64,
            (Date, Exact) => Date,
            (Timestamp | TimestampTz, Exact) => Timestamp,
            (kind, _) if kind.is_temporal() || kind.is_string() || kind == BigDecimal => Text,
            (kind, _) => kind,
        }))
    }
}

/// The exact type that a new table gets for a column, where its files can hold arrays.
pub fn declared_with_arrays(column: &Column) -> Result<String> {
    let item = HiveType::holding(&column.item(), HiveTypes::Exact)?.to_string();
    Ok((0..column.dimensions()).fold(item, |inner, _| format!("array<{inner}>")))
}

impl Display for HiveType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, NAMES.iter().find(|(_, kind)| kind == self)) {
            (Self::Varchar(length), _) => write!(f, "varchar({length})"),
            (Self::Char(length), _) => write!(f, "char({length})"),
            (Self::Count { .. }, _) => Self::Plain(self.kind()).fmt(f),
            (_, Some((name, _))) => f.write_str(name),
            (decimal, None) => decimal.kind().fmt(f),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HiveColumn {
    pub name: String,
    /// As the Metastore spells it.
    pub declared: String,
    /// Where an Avro schema tells more than that spelling.
    #[serde(skip)]
    exact_type: Option<HiveType>,
}

impl HiveColumn {
    pub fn new(name: impl Into<String>, declared: impl Into<String>) -> Self {
        Self { name: name.into(), declared: declared.into(), exact_type: None }
    }

    pub fn of_type(name: String, kind: HiveType) -> Self {
        Self { name, declared: kind.to_string(), exact_type: Some(kind) }
    }

    pub fn hive_type(&self) -> Result<HiveType> {
        self.exact_type.or_else(|| HiveType::parse(&self.declared)).ok_or_else(|| {
            let name = quoted(&self.name);
            let declared = quoted(&self.declared);
            Error::invalid(format!("Hive's column {name} is a {declared}, which Ladle cannot carry"))
                .hint("Leave it out with {columns}")
        })
    }

    /// For an array of a plain type, or of such arrays: that type, and the count of dimensions.
    pub fn array_type(&self) -> Option<(HiveType, u8)> {
        let mut shape = Shape::parse(&self.declared)?;
        let mut dimensions = 0;
        while let Shape::List(inner) = shape {
            shape = *inner;
            dimensions += 1;
        }
        match (shape, dimensions) {
            (Shape::Flat(item), 1..=MAX_DIMENSIONS) => Some((item, dimensions)),
            _ => None,
        }
    }

    pub fn column(&self) -> Result<Column> {
        match self.array_type() {
            Some((item, dimensions)) => Ok(Column::in_lists(&self.name, item.kind(), dimensions)),
            None => Ok(Column::new(&self.name, self.hive_type()?.kind())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_read_as_people_type_them_and_survive_fuzzing() {
        let read = |text| HiveType::parse(text).map(|kind| kind.to_string());
        let typed = ["DECIMAL( 12, 2 )", "numeric", "Double Precision", "VarChar(9)", "INTEGER"];
        assert_eq!(
            typed.map(read).map(Option::unwrap),
            ["decimal(12,2)", "decimal(10,0)", "double", "varchar(9)", "int"]
        );
        assert_eq!(["decimal(39,0)", "char(0)", "int(4)", "array<int>"].map(read), [const { None }; 4]);
        crate::fuzz::text(&typed, |text| HiveType::parse(text).is_some());
    }
}

//! The names by which a job file gives a column another type.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::error::quoted;
use crate::data::schema::{ColumnType, MAX_DECIMAL_DIGITS};

const NAMES: [(&str, ColumnType); 12] = [
    ("boolean", ColumnType::Boolean),
    ("smallint", ColumnType::Int16),
    ("int", ColumnType::Int32),
    ("bigint", ColumnType::Int64),
    ("float", ColumnType::Float32),
    ("double", ColumnType::Float64),
    ("text", ColumnType::Text),
    ("binary", ColumnType::Binary),
    ("date", ColumnType::Date),
    ("time", ColumnType::Time),
    ("timestamp", ColumnType::Timestamp),
    ("timestamptz", ColumnType::TimestampTz),
];

/// One of boolean, smallint, int, bigint, float, double, decimal(P,S), text, binary, date, time, timestamp and
/// timestamptz.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct NamedType(pub ColumnType);

impl TryFrom<String> for NamedType {
    type Error = String;

    fn try_from(given: String) -> Result<Self, String> {
        let name = given.to_lowercase().replace(' ', "");
        let name = match name.as_str() {
            "integer" => "int",
            "string" | "varchar" => "text",
            other => other,
        };
        if let Some((_, kind)) = NAMES.iter().find(|(known, _)| *known == name) {
            return Ok(Self(*kind));
        }
        let Some(size) = name.strip_prefix("decimal").or(name.strip_prefix("numeric")) else {
            let names = NAMES.map(|(name, _)| name).join(", ");
            return Err(format!("there is no type {}. Give decimal(P,S), or one of {names}", quoted(given)));
        };
        let numbers = size.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or_default();
        let (precision, scale) = numbers.split_once(',').unwrap_or((numbers, "0"));
        match precision.parse().ok().zip(scale.parse().ok()).map(|(digits, places)| ColumnType::decimal(digits, places))
        {
            Some(kind @ ColumnType::Decimal { .. }) => Ok(Self(kind)),
            _ => Err(format!(
                "{} is no decimal. Give up to {MAX_DECIMAL_DIGITS} digits and the places among them, in quotes, as in \
                 \"decimal(12,2)\"",
                quoted(given)
            )),
        }
    }
}

impl From<NamedType> for String {
    fn from(NamedType(kind): NamedType) -> Self {
        NAMES.iter().find(|(_, known)| *known == kind).map_or_else(|| kind.to_string(), |(name, _)| (*name).to_owned())
    }
}

//! Sqoop's settings for decimals in its Avro and Parquet, where they are strings by default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::data::schema::{ColumnType, MAX_DECIMAL_DIGITS};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Decimals {
    /// Whether a decimal stays one.
    pub are_logical: bool,
    /// For a number whose own precision is unknown or too large. Without this, it is a string.
    pub default_size: Option<DecimalSize>,
}

impl Decimals {
    /// The decimal type that holds a column. `None` where it is not stored as one.
    pub fn holding(self, kind: ColumnType) -> Option<ColumnType> {
        match (kind, self.default_size) {
            (ColumnType::Decimal { .. }, _) if self.are_logical => Some(kind),
            (ColumnType::BigDecimal, Some(DecimalSize { precision, scale })) => {
                Some(ColumnType::Decimal { precision, scale })
            }
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "UncheckedSize")]
pub struct DecimalSize {
    pub precision: u8,
    pub scale: u8,
}

/// The type of a number whose own precision is unknown, or above 38.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UncheckedSize {
    /// All digits, up to 38.
    precision: i64,
    /// The digits after the point.
    scale: i64,
}

impl DecimalSize {
    pub fn new(precision: i64, scale: i64) -> Result<Self, String> {
        match ColumnType::decimal(precision, scale) {
            ColumnType::Decimal { precision, scale } => Ok(Self { precision, scale }),
            _ => Err(format!(
                "there is no decimal({precision},{scale}). \
                 Give a precision from 1 to {MAX_DECIMAL_DIGITS}, and a scale from 0 to the precision"
            )),
        }
    }
}

impl TryFrom<UncheckedSize> for DecimalSize {
    type Error = String;

    fn try_from(size: UncheckedSize) -> Result<Self, String> {
        Self::new(size.precision, size.scale)
    }
}

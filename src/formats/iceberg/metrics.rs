//! The counts and bounds that a manifest keeps of each column, so that readers can skip files.

use std::collections::HashMap;

use iceberg::spec::{PrimitiveType, Schema};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use serde::{Deserialize, Serialize};

use crate::data::error::{Error, Result, quoted};

const USUAL_MODE: Mode = Mode::Bounds(16);
const USUAL_COLUMN_LIMIT: usize = 100;

#[derive(Clone, Copy)]
enum Mode {
    None,
    Counts,
    /// Of at most so many characters or bytes.
    Bounds(usize),
}

impl Mode {
    fn parse(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let length = name.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        match (name.as_str(), length) {
            ("none", _) => Ok(Self::None),
            ("counts", _) => Ok(Self::Counts),
            ("full", _) => Ok(Self::Bounds(usize::MAX)),
            (_, Some(length @ 1..)) => Ok(Self::Bounds(length)),
            _ => Err(Error::invalid(format!(
                "write.metadata.metrics cannot be {}, only none, counts, truncate(N) or full",
                quoted(text)
            ))),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ColumnMetrics {
    pub id: i32,
    pub bytes: u64,
    pub values: u64,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
    /// As [`cells`](super::cells) has values.
    pub lower: Option<Vec<u8>>,
    pub upper: Option<Vec<u8>>,
}

/// What to keep of the columns that are not nested, by field id.
pub struct Metrics(HashMap<i32, (PrimitiveType, Mode)>);

impl Metrics {
    /// By the table's `write.metadata.metrics` properties.
    pub fn new(schema: &Schema, properties: &HashMap<String, String>) -> Result<Self> {
        let property = |name: &str| properties.get(&format!("write.metadata.metrics.{name}"));
        let limit = property("max-inferred-column-defaults").and_then(|limit| limit.parse().ok());
        let mut columns = HashMap::new();
        for (position, field) in schema.as_struct().fields().iter().enumerate() {
            let Some(kind) = field.field_type.as_primitive_type() else { continue };
            let mode = match property(&format!("column.{}", field.name)).or(property("default")) {
                Some(mode) => Mode::parse(mode)?,
                None if position < limit.unwrap_or(USUAL_COLUMN_LIMIT) => USUAL_MODE,
                None => Mode::None,
            };
            columns.insert(field.id, (kind.clone(), mode));
        }
        Ok(Self(columns))
    }

    /// `nans` has a count for each field of floats.
    pub fn of_file(&self, groups: &[RowGroupMetaData], nans: &HashMap<i32, u64>) -> Vec<ColumnMetrics> {
        let of_leaf = |leaf: usize| {
            let chunks = Vec::from_iter(groups.iter().map(|group| group.column(leaf)));
            let facts = chunks[0].column_descr().self_type().get_basic_info();
            let id = if facts.has_id() { facts.id() } else { return None };
            let (kind, mode) = self.0.get(&id)?;
            let (lower, upper) = match mode {
                Mode::None => return None,
                Mode::Counts => (None, None),
                Mode::Bounds(length) => bounds(&chunks, kind, *length),
            };
            Some(ColumnMetrics {
                id,
                bytes: chunks.iter().map(|chunk| chunk.compressed_size().cast_unsigned()).sum(),
                values: chunks.iter().map(|chunk| chunk.num_values().cast_unsigned()).sum(),
                nulls: chunks.iter().map(|chunk| chunk.statistics()?.null_count_opt()).sum(),
                nans: nans.get(&id).copied(),
                lower,
                upper,
            })
        };
        (0..groups.first().map_or(0, RowGroupMetaData::num_columns)).filter_map(of_leaf).collect()
    }
}

/// A bound in a form that sorts as its values do.
#[derive(PartialEq, PartialOrd)]
enum Bound {
    Whole(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

impl Bound {
    fn pair(statistics: &Statistics, kind: &PrimitiveType) -> Option<(Self, Self)> {
        let of_bytes = |bytes: &[u8]| match kind {
            PrimitiveType::Decimal { .. } => {
                let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
                Self::Whole(bytes.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte)))
            }
            _ => Self::Bytes(bytes.to_vec()),
        };
        let whole = |low: Option<i128>, high: Option<i128>| Some((Self::Whole(low?), Self::Whole(high?)));
        let float = |low: Option<f64>, high: Option<f64>| Some((Self::Float(low?), Self::Float(high?)));
        match statistics {
            Statistics::Boolean(it) => whole(it.min_opt().map(|it| (*it).into()), it.max_opt().map(|it| (*it).into())),
            Statistics::Int32(it) => whole(it.min_opt().map(|it| (*it).into()), it.max_opt().map(|it| (*it).into())),
            Statistics::Int64(it) => whole(it.min_opt().map(|it| (*it).into()), it.max_opt().map(|it| (*it).into())),
            Statistics::Float(it) => float(it.min_opt().map(|it| (*it).into()), it.max_opt().map(|it| (*it).into())),
            Statistics::Double(it) => float(it.min_opt().copied(), it.max_opt().copied()),
            _ => Some((of_bytes(statistics.min_bytes_opt()?), of_bytes(statistics.max_bytes_opt()?))),
        }
    }

    fn into_cell(self, kind: &PrimitiveType) -> Vec<u8> {
        match (self, kind) {
            (Self::Whole(flag), PrimitiveType::Boolean) => vec![flag as u8],
            (Self::Whole(number), PrimitiveType::Int | PrimitiveType::Date) => (number as i32).to_le_bytes().into(),
            (Self::Whole(digits), PrimitiveType::Decimal { .. }) => digits.to_be_bytes().into(),
            (Self::Whole(number), _) => (number as i64).to_le_bytes().into(),
            (Self::Float(number), PrimitiveType::Float) => (number as f32).to_le_bytes().into(),
            (Self::Float(number), _) => number.to_le_bytes().into(),
            (Self::Bytes(bytes), _) => bytes,
        }
    }
}

fn bounds(chunks: &[&ColumnChunkMetaData], kind: &PrimitiveType, length: usize) -> (Option<Vec<u8>>, Option<Vec<u8>>) {
    // Java's library compares UUIDs as signed numbers, and others as bytes.
    if matches!(kind, PrimitiveType::Uuid | PrimitiveType::Fixed(_)) {
        return (None, None);
    }
    let is_all_null = |chunk: &ColumnChunkMetaData| {
        chunk.statistics().and_then(Statistics::null_count_opt) == Some(chunk.num_values().cast_unsigned())
    };
    let pairs = chunks.iter().filter(|chunk| !is_all_null(chunk)).map(|chunk| Bound::pair(chunk.statistics()?, kind));
    let widen = |(lowest, highest), (low, high)| {
        (if low < lowest { low } else { lowest }, if high > highest { high } else { highest })
    };
    let Some((lower, upper)) = pairs.collect::<Option<Vec<_>>>().and_then(|pairs| pairs.into_iter().reduce(widen))
    else {
        return (None, None);
    };
    let [lower, upper] = [lower, upper].map(|bound| bound.into_cell(kind));
    match kind {
        PrimitiveType::String => {
            let [lower, upper] =
                [lower, upper].map(|bytes| String::from_utf8_lossy(&bytes).chars().collect::<Vec<_>>());
            let bytes = |letters: &[char]| String::from_iter(letters).into_bytes();
            let upper = cut_upwards(upper, length, |letter| (letter..=char::MAX).nth(1));
            (Some(bytes(&lower[..lower.len().min(length)])), upper.as_deref().map(bytes))
        }
        PrimitiveType::Binary => {
            (Some(lower[..lower.len().min(length)].to_vec()), cut_upwards(upper, length, |byte| byte.checked_add(1)))
        }
        _ => (Some(lower), Some(upper)),
    }
}

/// A sequence of at most `length` items that is not below `items`, if there is one.
fn cut_upwards<T: Copy>(mut items: Vec<T>, length: usize, next: impl Fn(T) -> Option<T>) -> Option<Vec<T>> {
    if items.len() <= length {
        return Some(items);
    }
    items.truncate(length);
    loop {
        if let Some(higher) = next(items.pop()?) {
            items.push(higher);
            return Some(items);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_upper_bound_stays_above_its_value() {
        let cut = |text: &str| {
            cut_upwards(text.chars().collect(), 2, |letter| (letter..=char::MAX).nth(1)).map(String::from_iter)
        };
        assert_eq!(cut("ab").as_deref(), Some("ab"));
        assert_eq!(cut("abc").as_deref(), Some("ac"));
        assert_eq!(cut("a\u{d7ff}z").as_deref(), Some("a\u{e000}"));
        assert_eq!(cut("a\u{10ffff}z").as_deref(), Some("b"));
        assert_eq!(cut("\u{10ffff}\u{10ffff}z"), None);
    }
}

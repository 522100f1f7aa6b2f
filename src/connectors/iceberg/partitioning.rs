//! Hidden partitions: what a job's `partition_by` stands for, and which partition each row is in.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, BinaryArray};
use iceberg::spec::{
    Datum, NestedFieldRef, PartitionSpec, PrimitiveType, Schema, Transform, UnboundPartitionField, UnboundPartitionSpec,
};
use iceberg::transform::create_transform_function;

use super::invalid;
use super::manifests::Partition;
use crate::connectors::shared::folders::partitions::{self, Dealt, Partitioning};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::find_name;
use crate::formats::iceberg::cells;
use crate::formats::values::calendar::{DAY, Day, SECOND};

const HOUR: i64 = 3600 * SECOND;
/// Starts a value among the texts by which rows are dealt, so that an empty one is not taken for NULL.
const VALUE_MARK: &str = "x";

/// `given` is a column's name, or one such as `day(created_at)` or `bucket(16, id)`.
fn parse<'a>(given: &str, schema: &'a Schema) -> Result<(&'a NestedFieldRef, Transform)> {
    let fields = schema.as_struct().fields();
    let find = |name: &str| find_name(fields.iter().map(|field| field.name.as_str()), name).map(|at| &fields[at]);
    let column =
        |name: &str| find(name).ok_or_else(|| Error::invalid(format!("there is no column {}", quoted(name.trim()))));
    let call = given.trim().strip_suffix(')').and_then(|call| call.split_once('('));
    let Some((function, arguments)) = call.filter(|_| find(given).is_none()) else {
        return Ok((column(given)?, Transform::Identity));
    };
    // Spark has the number first, and Trino last.
    let sized = |transform: fn(u32) -> Transform| {
        let size = |text: &str| text.trim().parse::<i32>().ok().filter(|size| *size > 0);
        let first = arguments.split_once(',').and_then(|(size_text, name)| Some((name, size(size_text)?)));
        let last = arguments.rsplit_once(',').and_then(|(name, size_text)| Some((name, size(size_text)?)));
        let unsized_call =
            || Error::invalid(format!("{} needs a number above 0 and a column, as in bucket(16, id)", quoted(given)));
        let (name, size) = first.or(last).ok_or_else(unsized_call)?;
        Ok((column(name)?, transform(size.cast_unsigned())))
    };
    let transform = match function.trim().to_ascii_lowercase().trim_end_matches('s') {
        "bucket" => return sized(Transform::Bucket),
        "truncate" => return sized(Transform::Truncate),
        "identity" => Transform::Identity,
        "year" => Transform::Year,
        "month" => Transform::Month,
        "day" => Transform::Day,
        "hour" => Transform::Hour,
        _ => {
            let known = "year(), month(), day(), hour(), bucket() and truncate()";
            return Err(Error::invalid(format!("{} is none of {known}", quoted(given))));
        }
    };
    Ok((column(arguments)?, transform))
}

/// The names are those that Spark gives a field that is added to a spec.
pub fn spec_for(partition_by: &[String], schema: &Schema) -> Result<UnboundPartitionSpec> {
    let field = |given: &String| {
        let (column, transform) = parse(given, schema)?;
        let has_values = column.field_type.is_primitive() && !column.field_type.is_floating_type();
        if !has_values || transform.result_type(&column.field_type).is_err() {
            let (name, kind) = (quoted(&column.name), &column.field_type);
            return Err(Error::invalid(format!("column {name} is a {kind}, which has no partition {}", quoted(given))));
        }
        let name = match transform {
            Transform::Identity => column.name.clone(),
            Transform::Bucket(count) => format!("{}_bucket_{count}", column.name),
            Transform::Truncate(width) => format!("{}_trunc_{width}", column.name),
            span => format!("{}_{span}", column.name),
        };
        Ok(UnboundPartitionField { source_id: column.id, field_id: None, name, transform })
    };
    let spec = || {
        let fields = partition_by.iter().map(field).collect::<Result<Vec<_>>>()?;
        let spec = UnboundPartitionSpec::builder().add_partition_fields(fields).map_err(invalid)?.build();
        spec.clone().bind(schema.clone()).map_err(invalid)?;
        Ok(spec)
    };
    spec().map_err(|error: Error| error.within("cannot partition the rows").hint("Change {partition_by}"))
}

struct Key {
    name: String,
    /// Among the table's columns. `None` for a field that only keeps the place of one that was dropped.
    column: Option<(usize, PrimitiveType)>,
    transform: Transform,
}

pub struct Partitioner(Vec<Key>);

impl Partitioner {
    /// `None` where the spec has no fields.
    pub fn new(spec: &PartitionSpec, schema: &Schema) -> Result<Option<Self>> {
        let fields = schema.as_struct().fields();
        let mut keys = Vec::new();
        for field in spec.fields() {
            let position = fields.iter().position(|column| column.id == field.source_id);
            let column = position.and_then(|at| Some((at, fields[at].field_type.as_primitive_type()?.clone())));
            if column.is_none() && field.transform != Transform::Void {
                let name = quoted(&field.name);
                return Err(Error::invalid(format!(
                    "its partition {name} is of a nested field, which Ladle does not support"
                )));
            }
            let column = column.filter(|_| field.transform != Transform::Void);
            keys.push(Key { name: field.name.clone(), column, transform: field.transform });
        }
        Ok(if keys.is_empty() { None } else { Some(Self(keys)) })
    }
}

/// The reverse of what [`Partitioner::deal`] gives.
pub fn partition_of(values: &[String]) -> Partition {
    values.iter().map(|value| hex::decode(value.strip_prefix(VALUE_MARK)?).ok()).collect()
}

impl Key {
    fn texts(&self, batch: &Batch) -> Result<BinaryArray> {
        let Some((position, kind)) = &self.column else { return Ok(BinaryArray::new_null(batch.rows)) };
        let array = &batch.arrays[*position];
        let values = match self.transform {
            Transform::Identity => cells::of_array(array)?,
            Transform::Truncate(width) if *kind == PrimitiveType::Binary => array
                .as_binary::<i32>()
                .iter()
                .map(|bytes| bytes.map(|it| &it[..it.len().min(width as usize)]))
                .collect(),
            Transform::Bucket(_) | Transform::Truncate(_) => self.transformed(&cells::of_array(array)?, kind)?,
            _ => self.spans(array)?,
        };
        Ok(BinaryArray::from_iter_values(values.iter().map(|value| match value {
            Some(value) => VALUE_MARK.to_owned() + &hex::encode(value),
            None => String::new(),
        })))
    }

    fn transformed(&self, values: &BinaryArray, kind: &PrimitiveType) -> Result<BinaryArray> {
        let function = create_transform_function(&self.transform).map_err(invalid)?;
        let transformed = |value: &[u8]| {
            let result =
                Datum::try_from_bytes(value, kind.clone()).and_then(|it| function.transform_literal_result(&it));
            Ok(cells::of_literal(result.map_err(invalid)?.literal()))
        };
        values.iter().map(|value| value.map(transformed).transpose()).collect()
    }

    /// The crate puts some times before 1970 into the next day, and panics at a year that PostgreSQL allows.
    fn spans(&self, array: &ArrayRef) -> Result<BinaryArray> {
        let hours: Vec<_> = match array.as_primitive_opt::<Date32Type>() {
            Some(dates) => dates.iter().map(|days| Some(i64::from(days?) * (DAY / HOUR))).collect(),
            None => array
                .as_primitive::<TimestampMicrosecondType>()
                .iter()
                .map(|time| Some(time?.div_euclid(HOUR)))
                .collect(),
        };
        let span = |(row, hours): (usize, Option<i64>)| {
            let Some(hours) = hours else { return Ok(None) };
            let days = hours.div_euclid(DAY / HOUR);
            let Day { year, month, .. } = Day::from_days(days);
            let number = match self.transform {
                Transform::Year => year - 1970,
                Transform::Month => (year - 1970) * 12 + i64::from(month) - 1,
                Transform::Day => days,
                _ => hours,
            };
            let number =
                i32::try_from(number).map_err(|_| Error::in_value(row, &self.name, "no partition is that late"))?;
            Ok(Some(number.to_le_bytes()))
        };
        hours.into_iter().enumerate().map(span).collect()
    }
}

impl Partitioning for Partitioner {
    fn deal(&self, batch: &Batch) -> Result<Dealt> {
        partitions::deal(batch, &self.0.iter().map(|key| key.texts(batch)).collect::<Result<Vec<_>>>()?)
    }
}

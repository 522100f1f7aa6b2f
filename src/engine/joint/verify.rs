//! Compares each table of a job with its target by value, without holding any rows.
//!
//! The target's values are converted to the source's types, or both to those that the job names. Both sides are then summed up in hashes, which no order
//! of the rows changes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, BinaryArray, StringArray};

use super::types::named_types;
use super::{JointJob, Member};
use crate::connectors::joint::{SharedSnapshot, TableError, TableRequest, target_as_source};
use crate::connectors::{Environment, Reading, Wanted};
use crate::data::batch::Batch;
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::java::sql_type;
use crate::data::schema::{Column, ColumnType, Notation, Typing, column_position};
use crate::data::target::Target;
use crate::engine::workers::guarded;
use crate::formats::checksum::{self, Checksum};
use crate::formats::values::{CodecContext, Converter, json, lists};

pub struct Comparison {
    pub source_rows: u64,
    /// `None` if the target could not be read to its end.
    pub target_rows: Option<u64>,
    /// `None` if they are equal.
    pub difference: Option<String>,
}

#[derive(Clone, PartialEq)]
struct Digest {
    rows: u64,
    of_rows: Checksum,
    of_columns: Vec<Checksum>,
}

/// The source is read whole, whatever its watermarks.
pub fn verify(job: &JointJob) -> Result<Vec<Comparison>, TableError> {
    let environments = job.environments()?;
    let mut sources: Vec<_> = job.members.iter().map(|member| member.spec.source.clone()).collect();
    sources.iter_mut().for_each(|source| source.remove_watermark());
    let wanted = Wanted { keeps_small_tables_whole: true, ..Wanted::typed(Typing::Exact) };
    let request = |(spec, environment): (_, &Environment)| TableRequest {
        spec,
        wanted: wanted.clone(),
        environment: environment.clone(),
    };
    let (snapshot, _) = job.open_snapshot(sources.iter().zip(&environments).map(request).collect())?;
    let mut comparisons = Vec::new();
    for (index, (member, mut environment)) in job.members.iter().zip(environments).enumerate() {
        environment.context.control = Arc::clone(&job.context.control);
        let compared = guarded(&job.context.control, || compare(member, &snapshot, index, environment));
        comparisons.push(compared.map_err(TableError::of(index))?);
    }
    snapshot.confirm()?;
    Ok(comparisons)
}

fn compare(
    member: &Member,
    snapshot: &Arc<dyn SharedSnapshot>,
    index: usize,
    mut environment: Environment,
) -> Result<Comparison> {
    if member.keeps_history {
        return Err(Error::invalid("a history has other rows than its source, so it cannot be compared")
            .hint("Verify a copy of the job in which the table has {skip=true}"));
    }
    if member.spec.sink.wanted().typing != Typing::Exact {
        return Err(Error::invalid(
            "Sqoop's formats hold other types than the source. Verify the folder with --target-dir",
        ));
    }
    let read = &snapshot.description(index).columns;
    let retyped =
        |(column, kind): (&Column, Option<_>)| kind.map_or_else(|| column.clone(), |it| Column::new(&column.name, it));
    let columns: &Vec<_> = &read.iter().zip(named_types(member, read)).map(retyped).collect();
    let converter = |(from, to)| Converter::new(from, to, &environment.codec_context);
    let converters: Vec<_> = read.iter().zip(columns).map(converter).collect();
    let convert = |batch: Batch| converters.iter().zip(&batch.arrays).map(|(it, array)| it.apply(array)).collect();
    let source = digest(Arc::clone(snapshot).source(index, &environment).open()?, columns, &convert, &environment)?;
    environment.codec_context.masks = Arc::default();
    let target = match digest_target(member, columns, &environment) {
        Err(error) if error.kind != ErrorKind::Stopped && error.kind != ErrorKind::Connection => {
            return Ok(Comparison {
                source_rows: source.rows,
                target_rows: None,
                difference: Some(error.message().to_owned()),
            });
        }
        target => target?,
    };
    let differing = columns.iter().zip(source.of_columns.iter().zip(&target.of_columns));
    let differing: Vec<_> =
        differing.filter(|(_, (one, other))| one != other).map(|(column, _)| column.name.as_str()).collect();
    let difference = if source.rows != target.rows {
        Some("the number of rows differs".to_owned())
    } else if !differing.is_empty() {
        Some(format!("values differ in {}", differing.join(", ")))
    } else if source != target {
        Some("the same values are in other rows".to_owned())
    } else {
        None
    };
    Ok(Comparison { source_rows: source.rows, target_rows: Some(target.rows), difference })
}

fn digest_target(member: &Member, columns: &[Column], environment: &Environment) -> Result<Digest> {
    let wanted = Wanted { keeps_small_tables_whole: true, ..Wanted::typed(Typing::Exact) };
    let mut target = target_as_source(member.target())?.connect(&wanted, None, environment)?;
    // Text has no types of its own.
    let like_the_source = Target {
        name: "the source".to_owned(),
        columns: columns.to_vec(),
        // Hive has a column for each span of time that names a partition.
        chosen: member.listed_as.is_some(),
        ..Target::default()
    };
    let found = target.describe(Some(&like_the_source), None)?.columns;
    let mut steps = Vec::new();
    for column in columns {
        let lacking = || Error::invalid(format!("the target has no column {}", quoted(&column.name)));
        let position = column_position(&found, &column.name).ok_or_else(lacking)?;
        steps.push((position, Converter::new(&found[position], column, &environment.codec_context)));
    }
    let convert =
        |batch: Batch| steps.iter().map(|(position, converter)| converter.apply(&batch.arrays[*position])).collect();
    digest(target.open()?, columns, &convert, environment)
}

fn digest(
    mut reading: Reading,
    columns: &[Column],
    convert: &dyn Fn(Batch) -> Result<Vec<ArrayRef>>,
    environment: &Environment,
) -> Result<Digest> {
    let mut digest =
        Digest { rows: 0, of_rows: Checksum::default(), of_columns: vec![Checksum::default(); columns.len()] };
    let Some(reader) = reading.readers.first_mut() else { return Ok(digest) };
    for split in 0..reading.splits.len() {
        reader.read(split, &mut |batch| {
            let rows = batch.rows;
            let compared = |(array, column)| as_compared(array, column, &environment.codec_context);
            let arrays: Vec<_> = convert(batch)?.into_iter().zip(columns).map(compared).collect();
            digest.rows += rows as u64;
            digest.of_rows.add(checksum::of_rows(&arrays, rows));
            for (sum, array) in digest.of_columns.iter_mut().zip(arrays) {
                sum.add(checksum::of_rows(&[array], rows));
            }
            Ok(())
        })?;
    }
    Ok(digest)
}

/// A database may fill a decimal up with zeros and a CHAR with spaces, and may store -0 as 0.
/// JSON Lines has no line break in a value.
fn as_compared(array: ArrayRef, column: &Column, codec_context: &CodecContext) -> ArrayRef {
    if column.dimensions() > 0 {
        return lists::respelled(&array, column, codec_context);
    }
    if column.notation == Notation::Json {
        let on_one_line = |text: &str| json::on_one_line(text.as_bytes()).collect::<Vec<_>>();
        return Arc::new(array.as_string::<i32>().iter().map(|text| text.map(on_one_line)).collect::<BinaryArray>());
    }
    let trim: fn(&str) -> &str = match column.kind {
        ColumnType::BigDecimal => {
            |text| if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
        }
        ColumnType::Text if column.jdbc().sql_type == sql_type::CHAR => |text| text.trim_end_matches(' '),
        ColumnType::Float32 => {
            return Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(|it| it + 0.0));
        }
        ColumnType::Float64 => {
            return Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(|it| it + 0.0));
        }
        _ => return array,
    };
    Arc::new(array.as_string::<i32>().iter().map(|text| text.map(trim)).collect::<StringArray>())
}

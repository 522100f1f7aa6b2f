//! A table of Hive's, or a folder, that has become an Iceberg table. The scripts that name it go on working.

use serde_json::Value;
use tracing::info;

use super::hive::config::{HiveSinkSpec, HiveSourceSpec};
use super::iceberg::config::{IcebergSinkSpec, IcebergSourceSpec, IcebergTable};
use super::iceberg::{self, HivesRules};
use super::{Environment, Recovered, RunContext, RunOptions, Sink, Source, UnfinishedLoad, Wanted};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::Typing;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::job::Mode;

fn translate(spec: &HiveSinkSpec) -> (IcebergSinkSpec, HivesRules) {
    let mode = if spec.overwrite { Mode::Replace } else { Mode::Append };
    let rules = HivesRules {
        is_like_sqoop: spec.typing() == Typing::Sqoop,
        line_break_replacement: spec.options.line_break_replacement.clone(),
        values: spec.options.partition.iter().filter_map(|key| Some((key.name.clone(), key.value.clone()?))).collect(),
    };
    let mut sink = IcebergSinkSpec::new(IcebergTable::in_sites_hive(&spec.table), mode);
    sink.options.keep_other_partitions = spec.overwrite;
    (sink, rules)
}

pub fn sink(spec: &HiveSinkSpec, environment: &Environment) -> Result<Box<dyn Sink>> {
    let (spec, rules) = translate(spec);
    let sink = iceberg::connect_sink(&spec, Some(rules), iceberg::Origin::Ordered, environment)?;
    info!("{} has its own format and types, so flags for those have no effect.", spec.table);
    Ok(sink)
}

pub fn checkpoint(
    spec: &HiveSinkSpec,
    stream: &Stream,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Option<TableCheckpoint>> {
    let (spec, rules) = translate(spec);
    iceberg::checkpoint(&spec, Some(&rules), stream, options, context)
}

/// `None` unless the run has written an Iceberg table.
pub fn recover(
    spec: &HiveSinkSpec,
    unfinished: &UnfinishedLoad,
    options: &RunOptions,
    context: &RunContext,
) -> Option<Result<Recovered>> {
    if !iceberg::is_own_record(unfinished.record) {
        return None;
    }
    Some(iceberg::recover(&IcebergTable::in_sites_hive(&spec.table), unfinished, options, context))
}

/// `None` unless the coordinator writes an Iceberg table.
pub fn task(shared: &Value, environment: &Environment) -> Option<Result<Box<dyn Sink>>> {
    if iceberg::is_own_record(shared) { Some(iceberg::connect_task(shared, environment)) } else { None }
}

pub fn source(spec: &HiveSourceSpec, wanted: &Wanted, environment: &Environment) -> Result<Box<dyn Source>> {
    let mut values = Vec::new();
    for key in &spec.options.partition {
        let lacking = || Error::invalid(format!("the partition key {} needs a value", quoted(&key.name)));
        values.push((key.name.clone(), key.value.clone().ok_or_else(lacking)?));
    }
    iceberg::connect_source(
        &IcebergSourceSpec::new(IcebergTable::in_sites_hive(&spec.table)),
        &values,
        wanted,
        environment,
    )
}

pub fn folder_source(url: &str, wanted: &Wanted, environment: &Environment) -> Result<Box<dyn Source>> {
    iceberg::connect_source(&IcebergSourceSpec::new(IcebergTable::in_folder(url.to_owned())), &[], wanted, environment)
}

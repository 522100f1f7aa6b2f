//! Hive's overwrite, which replaces only the partitions that get rows.

use std::collections::BTreeSet;

use iceberg::spec::Transform;

use super::change::{Change, Intent};
use super::destination::Planned;
use super::manifests::{LiveFile, Partition};
use super::rewrite;
use super::scan::Scan;
use crate::connectors::Environment;
use crate::data::error::{Error, Result, quoted};
use crate::formats::iceberg::storing::FieldStoring;

/// A file's values in these partitions, each a field's id and its transform. `None` if its spec lacks one of them.
pub fn values_in(scan: &Scan, file: &LiveFile, fields: &[(i32, Transform)]) -> Result<Option<Partition>> {
    let spec = scan.table.spec(file.spec_id)?.fields();
    let position = |field: &(i32, Transform)| spec.iter().position(|it| (it.source_id, it.transform) == *field);
    Ok(fields.iter().map(|field| Some(file.partition.get(position(field)?)?.clone())).collect())
}

/// Narrows a change that replaces all rows, if the table has partitions. As in Hive, a bucket is none.
pub fn keep_other_partitions(change: &mut Change, planned: &Planned, environment: &Environment) -> Result<()> {
    let Planned { table, layout, manifests, .. } = planned;
    let fixed_keys = layout.rules.as_ref().map_or(&[][..], |rules| &rules.values);
    let identities = layout.spec.fields().iter().filter(|field| field.transform == Transform::Identity).count();
    // A script that names its partition means all of it, however Iceberg has divided it since.
    let is_named_in_full = !fixed_keys.is_empty() && fixed_keys.len() == identities;
    let counts = |transform: Transform| match transform {
        Transform::Identity => true,
        Transform::Bucket(_) | Transform::Void => false,
        _ => !is_named_in_full,
    };
    let counted = layout.spec.fields().iter().enumerate().filter(|(_, field)| counts(field.transform));
    let (positions, fields): (Vec<_>, Vec<_>) =
        counted.map(|(position, field)| (position, (field.source_id, field.transform))).unzip();
    let mut fixed = vec![None; fields.len()];
    for (name, value) in fixed_keys {
        let id = layout.filling.get(name);
        let (Some(position), Some(field)) = (
            fields.iter().position(|(own, transform)| Some(own) == id && *transform == Transform::Identity),
            id.and_then(|id| table.field(*id)),
        ) else {
            return Err(Error::invalid(format!(
                "it has no partition for each value of {}, so none can be replaced",
                quoted(name)
            )));
        };
        fixed[position] = Some(FieldStoring::cell_of(value, field, &environment.codec_context)?);
    }
    if fields.is_empty() {
        return Ok(());
    }
    let written = change.added.iter().map(|file| positions.iter().map(|at| file.partition[*at].clone()).collect());
    let mut values: BTreeSet<Partition> = written.collect();
    // A partition that is named in full is emptied even by no rows.
    if fixed.iter().all(Option::is_some) {
        values.insert(fixed);
    }
    let scan = Scan::new(table, manifests.current_files(table)?, &manifests.files, &environment.context.control)?;
    for task in &scan.tasks {
        let Some(own) = values_in(&scan, &task.file, &fields)? else {
            return Err(Error::invalid(
                "some of its files are from before it had these partitions, and would keep their rows",
            )
            .and("Run Spark's rewrite_data_files on it first"));
        };
        if values.contains(&own) {
            change.touched.insert(task.file.url.clone());
            change.removed.insert(task.file.url.clone());
        }
    }
    rewrite::remove_idle_deletes(change, &scan);
    change.intent = Intent::ReplacePartitions { fields, values };
    Ok(())
}

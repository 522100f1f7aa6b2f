//! Finds the tables of a job that commits them all at once, and resolves and validates each.

use super::job_tables::{self, JobTable};
use crate::connectors::joint::{not_a_database, whole_target};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result, quoted};
use crate::data::mask::Mask;
use crate::data::schema::Typing;
use crate::data::yarn::Executor;
use crate::engine::joint::{Guards, Member};
use crate::engine::{self, RunContext, Site, TransferSpec};
use crate::job::{Checkpoint, Job, Mode, Table};

/// Finds the job's tables in its source, and validates each.
pub fn find(job: &Job, site: &dyn Site, context: &RunContext) -> Result<Vec<Member>> {
    job.check_for_one_commit()?;
    let pattern = TransferSpec::of(job, &Job::any_table(), &Checkpoint::default())?;
    let SourceSpec::Database(source) = &pattern.source else { return Err(not_a_database()) };
    let mut console = engine::console(&source.database, context, &pattern.time_zone_here())?;
    resolve_all(job, job_tables::find(job, console.as_mut())?, site)
}

/// Validates as much as can be without connecting, and gives the spec of any one table.
pub fn check(job: &Job, site: &dyn Site) -> Result<TransferSpec> {
    job.check_for_one_commit()?;
    let pattern = TransferSpec::of(job, &Job::any_table(), &Checkpoint::default())?;
    if !matches!(pattern.source, SourceSpec::Database(_)) {
        return Err(not_a_database());
    }
    let mut tables = job_tables::declared(job)?;
    for JobTable { table, .. } in &mut tables {
        if table.key.is_empty() && job.mode_of(table).is_some_and(Mode::needs_key) {
            table.key.push("its primary key".to_owned());
        }
    }
    let member = resolve_all(job, tables, site)?.pop();
    Ok(member.ok_or_else(|| Error::invalid("the job has no table").hint("Give {tables}"))?.spec)
}

/// The same, with a target that stands for those of all tables.
pub fn whole(job: &Job, site: &dyn Site) -> Result<TransferSpec> {
    let spec = check(job, site)?;
    Ok(TransferSpec { sink: whole_target(&spec.sink, false)?, ..spec })
}

fn resolve_all(job: &Job, tables: Vec<JobTable>, site: &dyn Site) -> Result<Vec<Member>> {
    // Each spec is made from a copy of the job.
    let job = Job { tables: Vec::new(), executor: Some(Executor::Local), ..job.clone() };
    let resolve = |table: JobTable| {
        let name = quoted(&table.table.name);
        member(&job, table, site).map_err(|error| error.within(format_args!("table {name}")))
    };
    tables.into_iter().map(resolve).collect()
}

fn member(job: &Job, table: JobTable, site: &dyn Site) -> Result<Member> {
    let JobTable { mut table, masks, types, has_dot_in_name } = table;
    let named_mode = job.mode_of(&table);
    let mode = named_mode.unwrap_or(Mode::Replace);
    // A merge's rows take the path of an upsert's. Its deletes are the job's own work.
    table.mode = Some(if mode == Mode::Merge { Mode::Upsert } else { mode });
    table.check_guards(mode, job)?;
    if table
        .to
        .as_deref()
        .is_some_and(|to| matches!(to.trim_end_matches('/').rsplit('/').next(), Some("" | "." | "..")))
    {
        return Err(Error::invalid("it needs a folder of its own inside the target").hint("Give {to} a name"));
    }
    for (column, hint) in
        [(&table.watermark, "Choose another {watermark}"), (&table.split_by, "Choose another {split_by}")]
    {
        // Its values would show in the log and in the checkpoint.
        let words: Vec<_> =
            column.iter().flat_map(|sql| crate::data::sql_text::possible_names(&sql.to_lowercase())).collect();
        if let Some(rule) = masks.iter().find(|rule| words.contains(&rule.column.trim().to_lowercase())) {
            return Err(
                Error::invalid(format!("the masked column {} cannot bound a read", quoted(&rule.column))).hint(hint)
            );
        }
    }
    if job.mask_key.is_none() && masks.iter().any(|rule| rule.mask == Mask::Hash) {
        return Err(Error::invalid("a hash needs a secret key, or anyone could try values until one fits")
            .hint("Give {mask_key}"));
    }
    let is_key = |column: &str| table.key.iter().any(|key| key.eq_ignore_ascii_case(column));
    if let Some(rule) = masks.iter().find(|rule| rule.mask != Mask::Hash && is_key(&rule.column)) {
        return Err(Error::invalid(format!("without {}, no row can be told from another", quoted(&rule.column)))
            .hint("Give it the {mask} hash, or choose another {key}"));
    }
    let spec = engine::resolve(job, &table, &Checkpoint::of(&table.name, table.start_after.clone()), site)?;
    if has_dot_in_name && table.to.is_none() && matches!(spec.sink, SinkSpec::Database(_)) {
        return Err(Error::invalid("the dot in its name would be taken for the end of a schema's")
            .hint("Give it another name with {to}"));
    }
    let format = spec.sink.file_format().filter(|_| mode == Mode::Merge);
    if format.is_some_and(|format| format.typing() != Typing::Exact || !format.names_its_columns()) {
        return Err(Error::invalid("a merge compares keys in the source's own types, which this format does not keep")
            .hint("Change {target.format}, or give {mode=upsert}"));
    }
    if !types.is_empty() && (spec.sink.wanted().typing != Typing::Exact || !table.java_types.is_empty()) {
        return Err(
            Error::invalid("Sqoop's formats have only Java's types").hint("Give either {types} or {java_types}")
        );
    }
    let can_partition = matches!(&spec.sink, SinkSpec::Files(_)) && spec.sink.wanted().typing == Typing::Exact;
    if !table.partition_by.is_empty() && (!can_partition || mode.needs_key() || table.onto.is_some()) {
        return Err(Error::invalid(
            "only a folder that is replaced or appended to has partitions, and none in Sqoop's formats",
        )
        .hint("Leave out {partition_by}"));
    }
    let Table { min_rows, max_shrink_percent, .. } = table;
    Ok(Member {
        guards: Guards { replaces_only_its_own: named_mode.is_none(), min_rows, max_shrink_percent },
        is_filtered: table.filter.is_some() || table.start_after.is_some(),
        copies_foreign_keys: table.foreign_keys != Some(false),
        name: table.name,
        key: table.key,
        spec,
        mode,
        masks,
        types,
    })
}

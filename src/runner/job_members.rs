//! Finds the tables of a job that commits them all at once, and resolves and validates each.

use std::sync::Arc;

use tracing::info;

use super::job_sources::JobSource;
use super::job_tables::{self, JobTable};
use crate::connectors::catalog::{self, Placement};
use crate::connectors::change_log::has_no_log;
use crate::connectors::joint::{TableError, cannot_be_listed, share_logins, whole_target};
use crate::connectors::shared::login::kind_of_url;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result, quoted};
use crate::data::mask::Mask;
use crate::data::schema::Typing;
use crate::data::yarn::Executor;
use crate::engine::joint::{Guards, Member, unjoinable_snapshot};
use crate::engine::{self, RunContext, Site, TransferSpec};
use crate::job::{Checkpoint, Endpoint, Job, Mode, Settings, Side, Table};

/// Finds the job's tables in its source, and validates each.
pub fn find(job: &Job, site: &dyn Site, context: &RunContext) -> Result<Vec<Arc<Member>>> {
    let job = &with_executor(job, site)?;
    let tables = job_tables::find(job, &mut JobSource::connect(job, site, context)?)?;
    resolve_all(job, tables, site, |targets| catalog::place(targets, &job.hadoop, context))
}

/// Validates as much as can be without connecting, and gives a spec whose target stands for those of all tables.
pub fn check(job: &Job, site: &dyn Site) -> Result<TransferSpec> {
    let job = &with_executor(job, site)?;
    let mut tables = job_tables::declared(job)?;
    for JobTable { table, .. } in &mut tables {
        if table.key.is_empty() && job.mode_of(table).is_some_and(Mode::needs_key) {
            table.key.push("its primary key".to_owned());
        }
    }
    let anywhere = |(index, target): (usize, &SinkSpec)| {
        Ok(Placement {
            url: Job::any_table().name,
            options: catalog::options_of(target).map_err(TableError::of(index))?,
        })
    };
    let mut members = resolve_all(job, tables, site, |targets| targets.iter().enumerate().map(anywhere).collect())?;
    let member = members.pop().ok_or_else(|| Error::invalid("the job has no table").hint("Give {tables}"))?;
    Ok(TransferSpec { sink: whole_target(member.target(), false)?, ..TransferSpec::clone(&member.spec) })
}

/// Checks what holds for the job as a whole.
fn with_executor(job: &Job, site: &dyn Site) -> Result<Job> {
    job.check_for_one_commit()?;
    let any = TransferSpec::of(job, &Job::any_table(), &Checkpoint::default())?;
    if !matches!(any.source, SourceSpec::Database(_) | SourceSpec::Files(_) | SourceSpec::Iceberg(_)) {
        return Err(cannot_be_listed());
    }
    Ok(Job { executor: Some(executor_of(job, &any, site)?), ..job.clone() })
}

fn resolve_all(
    job: &Job,
    mut tables: Vec<JobTable>,
    site: &dyn Site,
    place: impl FnOnce(&[SinkSpec]) -> Result<Vec<Placement>, TableError>,
) -> Result<Vec<Arc<Member>>> {
    let any = TransferSpec::of(job, &Job::any_table(), &Checkpoint::default())?;
    // Each spec is made from a copy of the job.
    let mut job = Job { tables: Vec::new(), ..job.clone() };
    let names = Vec::from_iter(tables.iter().map(|it| quoted(&it.table.name)));
    let in_table = |TableError { table, error }| match table {
        Some(index) => error.within(format_args!("table {}", names[index])),
        None => error,
    };
    let mut listed = Vec::new();
    if catalog::is_listed(&any.sink) {
        listed = redirect_to_folders(&mut job, &mut tables, place).map_err(in_table)?;
    }
    let mut listed = listed.into_iter();
    let mut members: Vec<Arc<Member>> = Vec::new();
    for (index, table) in tables.into_iter().enumerate() {
        let mut member = member(&job, table, site).map_err(TableError::of(index)).map_err(in_table)?;
        member.listed_as = listed.next().map(Box::new);
        if let Some(first) = members.first() {
            let spec = &mut *member.spec;
            share_logins((&mut spec.source, &mut spec.sink), (&first.spec.source, &first.spec.sink));
        }
        members.push(Arc::new(member));
    }
    Ok(members)
}

/// Has each table of a catalog written as a folder, and gives those tables.
fn redirect_to_folders(
    job: &mut Job,
    tables: &mut [JobTable],
    place: impl FnOnce(&[SinkSpec]) -> Result<Vec<Placement>, TableError>,
) -> Result<Vec<SinkSpec>, TableError> {
    let target = |(index, JobTable { table, has_dot_in_name, .. }): (usize, &JobTable)| {
        if *has_dot_in_name && table.to.is_none() {
            return Err(TableError::of(index)(dot_in_name()));
        }
        if table.name.contains('.') && table.to.is_none() && !table.name.contains('*') {
            let error = Error::invalid("it is of another schema, and a job writes to one database of Hive's");
            return Err(TableError::of(index)(error.hint("Give it a name with {to}, or give {source.schema}")));
        }
        Ok(TransferSpec::of(job, table, &Checkpoint::default()).map_err(TableError::of(index))?.sink)
    };
    let targets = tables.iter().enumerate().map(target).collect::<Result<Vec<_>, _>>()?;
    for (JobTable { table, .. }, Placement { url, options }) in tables.iter_mut().zip(place(&targets)?) {
        table.set_name_at(Side::Target, Some(url));
        table.target = Settings::of(&options);
    }
    job.target = Endpoint::default();
    Ok(targets)
}

fn dot_in_name() -> Error {
    Error::invalid("the dot in its name would be taken for the end of a schema's")
        .hint("Give it another name with {to}")
}

/// The job's own executor, or else the site's where the job can run on it.
fn executor_of(job: &Job, any: &TransferSpec, site: &dyn Site) -> Result<Executor> {
    if job.executor.unwrap_or(site.default_executor()) == Executor::Local {
        return Ok(Executor::Local);
    }
    let obstacle = if matches!(any.sink, SinkSpec::Database(_)) {
        Some("one connection loads all its tables, in one transaction")
    } else if !matches!(any.source, SourceSpec::Database(_)) {
        Some("its tasks read only databases")
    } else {
        any.source.capabilities().common.yarn_obstacle.or(site.yarn_objection(any))
    };
    let is_joinable = any.source.login().and_then(|login| kind_of_url(&login.url)).is_some_and(|it| it == "postgresql");
    let refusal = match obstacle {
        Some(obstacle) => Job::not_for_yarn(obstacle),
        None if is_joinable || job.safeguards.waive_snapshot => return Ok(Executor::Yarn),
        None => unjoinable_snapshot(),
    };
    if job.executor.is_some() {
        return Err(refusal);
    }
    info!("Reading on this machine, since {}", refusal.message());
    Ok(Executor::Local)
}

fn check_can_follow(spec: &TransferSpec) -> Result<()> {
    let kind = spec.source.login().and_then(|login| kind_of_url(&login.url)).unwrap_or_default();
    if !["postgresql", "mysql", "mariadb"].contains(&kind.as_str()) {
        return Err(has_no_log());
    }
    if !spec.safeguards.manifest || spec.safeguards.waive_snapshot {
        return Err(Error::invalid("the mode changes keeps an exact position of the log in the target")
            .hint("Leave out {safeguards.manifest} and {safeguards.waive_snapshot}"));
    }
    Ok(())
}

fn member(job: &Job, table: JobTable, site: &dyn Site) -> Result<Member> {
    let JobTable { mut table, masks, types, has_dot_in_name } = table;
    let named_mode = job.mode_of(&table);
    let mode = named_mode.unwrap_or(Mode::Replace);
    table.check_guards(mode, job)?;
    let key = table.key.clone();
    // Merged and changed rows take the path of an upsert's, or of an append's. Deletes are the job's own work.
    table.mode = Some(match mode {
        Mode::Changes if table.history || key.is_empty() => Mode::Append,
        Mode::Merge | Mode::Changes => Mode::Upsert,
        mode => mode,
    });
    if table.history {
        table.key.clear();
    }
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
    let is_key = |column: &str| key.iter().any(|key| key.eq_ignore_ascii_case(column));
    if let Some(rule) = masks.iter().find(|rule| rule.mask != Mask::Hash && is_key(&rule.column)) {
        return Err(Error::invalid(format!("without {}, no row can be told from another", quoted(&rule.column)))
            .hint("Give it the {mask} hash, or choose another {key}"));
    }
    let mut spec = engine::resolve(job, &table, &Checkpoint::of(&table.name, table.start_after.clone()), site)?;
    spec.safeguards.allow_schema_change |= table.history;
    if mode == Mode::Changes {
        check_can_follow(&spec)?;
    }
    if has_dot_in_name && table.to.is_none() && spec.sink.capabilities().common.has_schemas {
        return Err(dot_in_name());
    }
    if !matches!(spec.source, SourceSpec::Database(_)) && (!masks.is_empty() || table.watermark.is_some()) {
        return Err(
            Error::invalid("this job reads its source whole, and as it is").hint("Leave out {mask} and {watermark}")
        );
    }
    if let (SourceSpec::Files(source), SinkSpec::Files(target)) = (&spec.source, &spec.sink)
        && target.url.starts_with(&format!("{}/", source.url))
    {
        return Err(Error::invalid("its target lies inside the folder that it reads").hint("Change {target.url}"));
    }
    let format = spec.sink.file_format().filter(|_| mode.needs_one_commit());
    if format.is_some_and(|format| format.typing() != Typing::Exact || !format.names_its_columns()) {
        return Err(Error::invalid("a merge compares keys in the source's own types, which this format does not keep")
            .hint("Change {target.format}, or give {mode=upsert}"));
    }
    if !types.is_empty() && (spec.sink.wanted().typing != Typing::Exact || !table.java_types.is_empty()) {
        return Err(
            Error::invalid("Sqoop's formats have only Java's types").hint("Give either {types} or {java_types}")
        );
    }
    let can_partition =
        matches!(&spec.sink, SinkSpec::Files(_) | SinkSpec::Iceberg(_)) && spec.sink.wanted().typing == Typing::Exact;
    if !table.partition_by.is_empty() && (!can_partition || table.onto.is_some()) {
        return Err(Error::invalid(
            "only a folder or an Iceberg table has partitions, and none in Sqoop's formats or with `onto`",
        )
        .hint("Leave out {partition_by}"));
    }
    let Table { min_rows, max_shrink_percent, .. } = table;
    Ok(Member {
        guards: Guards { replaces_only_its_own: named_mode.is_none(), min_rows, max_shrink_percent },
        is_filtered: table.filter.is_some() || table.start_after.is_some(),
        copies_foreign_keys: table.foreign_keys != Some(false),
        name: table.name,
        keeps_history: table.history,
        key,
        spec: spec.into(),
        mode,
        listed_as: None,
        masks,
        types,
    })
}

//! The rules that a job must meet, whichever front end it comes from. Nothing here connects to anything.

use super::capabilities::{Capabilities, SourceCapabilities, TargetCapabilities, Watermarks};
use super::{CONDITIONS, IncrementMode, Job, MAX_PARALLELISM, MODIFICATION_TIME, Mode, Side, Table};
use crate::data::error::{Error, Result, quoted};
use crate::data::hint::Hint;
use crate::data::rejects::MAX_REJECTS;
use crate::data::yarn::{Executor, MAX_TASKS};

impl Job {
    /// Checks one table against what the connectors of its two ends can do.
    pub fn validate(&self, table: &Table, source: &SourceCapabilities, target: &TargetCapabilities) -> Result<()> {
        self.check_end(table, Side::Source, &source.common)?;
        self.check_end(table, Side::Target, &target.common)?;
        check_selection(table, source)?;
        let mode = self.checked_mode(table, target)?;
        check_key(table, mode, target)?;
        check_watermark(table, mode, source, target)?;
        self.check_counts()?;
        self.check_safeguards(table, mode, source, target)?;
        self.check_side_folders([&source.common, &target.common])?;
        if self.executor == Some(Executor::Yarn)
            && let Some(obstacle) = self.yarn_obstacle(source, target)
        {
            return Err(Self::not_for_yarn(obstacle));
        }
        Ok(())
    }

    /// Why tasks on YARN cannot do this job, if they cannot.
    pub fn yarn_obstacle(&self, source: &SourceCapabilities, target: &TargetCapabilities) -> Option<&'static str> {
        if self.safeguards.resume {
            return Some("it tries failed tasks again by itself, and resumes no run");
        }
        if let Some(obstacle) = source.common.yarn_obstacle.or(target.common.yarn_obstacle) {
            return Some(obstacle);
        }
        if !target.checks_rows_on_yarn && (self.validate || self.safeguards.rejects.is_some()) {
            return Some("tasks only insert, with no validation or rejects");
        }
        None
    }

    pub fn not_for_yarn(obstacle: &str) -> Error {
        Error::invalid(format!("this run cannot be on YARN: {obstacle}")).hint("Give {executor=local}")
    }

    fn check_end(&self, table: &Table, side: Side, end: &Capabilities) -> Result<()> {
        let endpoint = self.endpoint(side);
        let name = table.name_at(side);
        let hint = |of_source, of_target| if side == Side::Source { of_source } else { of_target };
        if name.trim().is_empty() {
            let error = Error::invalid(format!("the {} has no name for this table", side.name()));
            return Err(error.hint(hint("Give {from}", "Give {to}")));
        }
        if end.folder.is_some() && table.folder_at(side, endpoint).is_none() {
            let error = Error::invalid(format!("the table's name {} cannot be a folder's", quoted(name)));
            return Err(error.hint(hint("Give {from}", "Give {to}")));
        }
        if endpoint.schema.is_some() && !end.has_schemas {
            let error = Error::invalid(format!("{} has no schemas", end.noun));
            return Err(error.hint(hint("Leave out {source.schema}", "Leave out {target.schema}")));
        }
        let has_login = !endpoint.properties.is_empty() || endpoint.password.is_some();
        if has_login && !end.takes_login {
            let error = Error::invalid(format!("{} takes no login", end.noun));
            return Err(error.hint(hint(
                "Leave out {source.properties} and {source.password}",
                "Leave out {target.properties} and {target.password}",
            )));
        }
        Ok(())
    }

    fn checked_mode(&self, table: &Table, target: &TargetCapabilities) -> Result<Mode> {
        let noun = target.common.noun;
        let modes = target.modes.iter().map(|mode| mode.name()).collect::<Vec<_>>().join(", ");
        let Some(mode) = self.mode_of(table).or(target.default_mode) else {
            let error = Error::invalid(format!("a job that writes to {noun} must name one of the modes {modes}"));
            return Err(error.hint("Give {mode}"));
        };
        if mode.needs_one_commit() {
            let mode = mode.name();
            let error =
                Error::invalid(format!("only a job with one_commit has the mode {mode}, which also deletes rows"));
            return Err(error.hint("Give {mode=upsert}, or write a job file"));
        }
        if !target.modes.contains(&mode) {
            let error = Error::invalid(format!("{noun} does not have the mode {}, only {modes}", mode.name()));
            return Err(error.hint("Change {mode}"));
        }
        Ok(mode)
    }

    fn check_counts(&self) -> Result<()> {
        let limit = if self.executor == Some(Executor::Yarn) { MAX_TASKS } else { MAX_PARALLELISM };
        let counts = [Some(self.parallelism.splits), Some(self.parallelism.connections), self.parallelism.files];
        if counts.into_iter().flatten().any(|count| count.get() > limit) {
            return Err(Error::invalid(format!(
                "a run has at most {MAX_PARALLELISM} splits, connections and files, or {MAX_TASKS} on YARN"
            ))
            .hint("Lower {parallelism}"));
        }
        if self.safeguards.writers.get() > MAX_PARALLELISM {
            let error = Error::invalid(format!("a run has at most {MAX_PARALLELISM} writers"));
            return Err(error.hint("Lower {safeguards.writers}"));
        }
        if self.safeguards.rejects.as_ref().is_some_and(|rejects| rejects.limit > MAX_REJECTS) {
            let error = Error::invalid(format!("at most {MAX_REJECTS} rows can be rejected"));
            return Err(error.hint("Lower {safeguards.rejects.limit}"));
        }
        Ok(())
    }

    fn check_safeguards(
        &self,
        table: &Table,
        mode: Mode,
        source: &SourceCapabilities,
        target: &TargetCapabilities,
    ) -> Result<()> {
        let safeguards = &self.safeguards;
        let checks_rows = self.validate || safeguards.rejects.is_some();
        if self.validate && mode == Mode::Call {
            let error = Error::invalid("the calls of a procedure cannot be validated, since it has no rows to count");
            return Err(error.hint("Leave out {validate}"));
        }
        let is_on_yarn = self.executor == Some(Executor::Yarn);
        if safeguards.two_phase_commit && (!target.has_two_phase_commit || checks_rows || is_on_yarn) {
            return Err(Error::invalid(
                "two-phase commit is for plain inserts from this machine: not with updates, calls, a staging table, \
                 validation, rejects or YARN",
            )
            .hint("Leave out {safeguards.two_phase_commit}"));
        }
        let has_a_file_for_each_split = source.cuts_splits && target.can_resume && self.parallelism.files.is_none();
        if safeguards.resume && (!has_a_file_for_each_split || checks_rows) {
            return Err(Error::invalid(
                "only an import with one file for each split, and without rejects or validation, can be resumed",
            )
            .hint("Leave out {safeguards.resume}"));
        }
        let merges = mode == Mode::Upsert || table.onto.is_some();
        let increment = table.incremental.unwrap_or(IncrementMode::default_for(Some(mode)));
        let reads_changes = table.watermark.is_some()
            && source.watermarks == Watermarks::Column
            && increment == IncrementMode::LastModified;
        if safeguards.overlap_seconds > 0 && !(merges && reads_changes) {
            return Err(Error::invalid("an overlap would repeat rows, unless they are merged").hint(
                "Leave out {safeguards.overlap_seconds}, or give {mode=upsert} and {incremental=last_modified}",
            ));
        }
        Ok(())
    }

    /// A reader of the data would take a file of rejected rows, or a manifest, for more data.
    fn check_side_folders(&self, ends: [&Capabilities; 2]) -> Result<()> {
        let data = ends.into_iter().filter_map(|end| end.folder.as_deref());
        self.safeguards.check_folders_are_outside(data)
    }
}

fn check_selection(table: &Table, source: &SourceCapabilities) -> Result<()> {
    let fields = [
        (table.filter.is_some(), "Leave out {where}"),
        (!table.columns.is_empty(), "Leave out {columns}"),
        (table.query.is_some(), "Leave out {query}"),
        (table.split_by.is_some(), "Leave out {split_by}"),
    ];
    let first_given = fields.into_iter().find(|(is_given, _)| *is_given);
    if !source.runs_sql
        && let Some((_, hint)) = first_given
    {
        return Err(Error::invalid(format!("{} is read whole, with no SQL", source.common.noun)).hint(hint));
    }
    let Some(query) = &table.query else { return Ok(()) };
    if table.filter.is_some() || !table.columns.is_empty() || table.from.is_some() {
        return Err(Error::invalid("a query chooses its own tables, rows and columns")
            .hint("Beside {query}, leave out {from}, {where} and {columns}"));
    }
    if !query.contains(CONDITIONS) {
        return Err(
            Error::invalid(format!("the query must hold {CONDITIONS} in its WHERE clause")).hint("Add it to {query}")
        );
    }
    Ok(())
}

fn check_key(table: &Table, mode: Mode, target: &TargetCapabilities) -> Result<()> {
    if table.onto.is_some() && !target.merges_onto_folders {
        let error = Error::invalid(format!("rows cannot be merged into {}", target.common.noun));
        return Err(error.hint("Leave out {onto}"));
    }
    let needs_key = mode.needs_key() || table.onto.is_some();
    if needs_key && table.key.is_empty() {
        let error = Error::invalid(format!("the mode {} needs the columns that identify a row", mode.name()));
        return Err(error.hint("Give {key}"));
    }
    if !needs_key && !table.key.is_empty() {
        let error = Error::invalid(format!("the mode {} matches no rows by key", mode.name()));
        return Err(error.hint("Leave out {key}, or change {mode}"));
    }
    Ok(())
}

fn check_watermark(table: &Table, mode: Mode, source: &SourceCapabilities, target: &TargetCapabilities) -> Result<()> {
    let Some(watermark) = &table.watermark else {
        if table.incremental.is_some() || table.refuse_text_watermark {
            return Err(
                Error::invalid("an incremental read needs a column that shows the new rows").hint("Give {watermark}")
            );
        }
        return Ok(());
    };
    let noun = source.common.noun;
    match source.watermarks {
        Watermarks::None => {
            return Err(Error::invalid(format!("{noun} cannot be read incrementally")).hint("Leave out {watermark}"));
        }
        Watermarks::ModificationTime if watermark != MODIFICATION_TIME || table.incremental.is_some() => {
            return Err(Error::invalid(format!("{noun} shows what is new only by its files' times"))
                .with_hint(Hint::with_value("Give {watermark=}, and leave out {incremental}", MODIFICATION_TIME)));
        }
        Watermarks::ModificationTime | Watermarks::Column => {}
    }
    if mode == Mode::Replace && !target.replaces_partitions {
        return Err(Error::invalid(format!(
            "an incremental run cannot replace {}: it would delete the rows of every earlier run",
            target.common.noun
        ))
        .hint("Leave out {mode=replace}, or else {watermark}"));
    }
    Ok(())
}

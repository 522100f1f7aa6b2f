//! Connects a job to its targets, finds where each table starts, and takes the snapshot. Nothing changes yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tracing::warn;

use super::following::FollowedTable;
use super::guards::check_masked_parents;
use super::types::Typer;
use super::{JointJob, Member};
use crate::connectors::change_log::{self, BatchRequest, ChangeLog, LogBatch, Need};
use crate::connectors::joint::{
    self, Holding, JointLoad, JointRun, JointTable, SharedSnapshot, TableError, TableRequest,
};
use crate::connectors::{Description, Environment, RunContext, RunOptions, Wanted};
use crate::data::control::Control;
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::hint::Hint;
use crate::data::losses::Losses;
use crate::data::schema::{Column, column_position, find_column, needs_time_zone};
use crate::data::shared::Shared;
use crate::data::table_checkpoint::{Start, TableCheckpoint};
use crate::engine::plan::environment;
use crate::engine::{TransferSpec, checkpoints};
use crate::formats::checksum;
use crate::formats::values::Masks;
use crate::formats::values::is_same_zone;
use crate::job::Mode;

pub struct Planned {
    pub(super) load: Box<dyn JointLoad>,
    pub(super) snapshot: Arc<dyn SharedSnapshot>,
    pub(super) tables: Vec<PlannedTable>,
    /// The whole job's.
    pub(super) environment: Environment,
    /// Set if any table is in the mode changes.
    pub(super) batch: Option<LogBatch>,
}

pub(super) struct PlannedTable {
    /// With the watermark from which it starts.
    pub spec: Shared<TransferSpec>,
    pub environment: Environment,
    pub holding: Holding,
    /// With the types that the target gets.
    pub arriving: Description,
    /// Whether no checkpoint keeps it to the new ones.
    pub reads_all_rows: bool,
    /// Whether it is merged, and has old rows that could stay.
    pub compares_keys: bool,
    /// Set in the mode changes.
    pub followed: Option<FollowedTable>,
}

impl PlannedTable {
    pub fn new(spec: Shared<TransferSpec>, environment: Environment, holding: Holding) -> Self {
        let arriving = Description::default();
        Self { spec, environment, holding, arriving, reads_all_rows: true, compares_keys: false, followed: None }
    }

    /// For a table that gets only its changes: how many rows it loses.
    pub fn deleted_in_log(&self) -> Option<u64> {
        self.followed.as_ref()?.deleted()
    }
}

impl Planned {
    /// What the source lacks for the mode changes.
    pub fn needs(&self) -> &[Need] {
        self.batch.as_ref().map_or(&[], |batch| &batch.needs)
    }

    /// Whether a table in the mode changes would get all its rows.
    pub fn is_copied(&self, table: usize) -> bool {
        self.tables[table].followed.is_some() && self.tables[table].reads_all_rows
    }

    pub fn columns(&self, table: usize) -> &[Column] {
        &self.tables[table].arriving.columns
    }

    pub fn exists(&self, table: usize) -> bool {
        self.tables[table].holding.exists
    }

    /// How a run would change the columns of its target.
    pub fn alterations(&self, table: usize) -> Result<Vec<String>> {
        self.load.alterations(table)
    }

    fn is_written_alike(&self, table: usize) -> Result<bool> {
        Ok(self.load.is_written_alike(table, self.columns(table))? && self.other_time_zone(table)?.is_none())
    }

    /// The one on which the target's rows depend, if that is not the job's.
    fn other_time_zone(&self, table: usize) -> Result<Option<String>> {
        let PlannedTable { arriving, spec, holding, .. } = &self.tables[table];
        if !holding.has_rows {
            return Ok(None);
        }
        Ok(self.load.time_zone_of_rows(table, arriving)?.filter(|zone| !is_same_zone(zone, &spec.time_zone)))
    }

    /// Where an incremental read starts.
    pub fn watermark(&self, table: usize) -> Option<String> {
        self.tables[table].spec.source.watermark()
    }
}

/// A snapshot of tables that each go on to a run of their own, with [`RunContext::shared_snapshot`] set.
pub fn share_snapshot(specs: &[TransferSpec], context: &RunContext) -> Result<Arc<dyn SharedSnapshot>, TableError> {
    let mut requests = Vec::new();
    for spec in specs {
        let environment = environment(spec.options(), Losses::accepting(&spec.accepted()), context)?;
        requests.push(TableRequest { spec: &spec.source, wanted: spec.sink.wanted(), environment });
    }
    joint::share_snapshot(requests, &environment_of_all(specs.iter(), context)?)
}

fn environment_of_all<'a>(
    specs: impl Iterator<Item = &'a TransferSpec> + Clone,
    context: &RunContext,
) -> Result<Environment> {
    let first = specs.clone().next().ok_or_else(|| Error::internal("a job without tables"))?;
    let java_types = specs.flat_map(|spec| spec.java_types.clone()).collect();
    environment(RunOptions { java_types, ..first.options() }, Losses::accepting(&first.accepted()), context)
}

impl JointJob<'_> {
    /// Each table counts its rows and losses by itself.
    pub(super) fn environments(&self) -> Result<Vec<Environment>> {
        let shared_pace = Some(Arc::new(Mutex::new(Instant::now())));
        let mut environments: Vec<Environment> = Vec::with_capacity(self.members.len());
        for Member { spec, masks, .. } in self.members.iter().map(Arc::as_ref) {
            let control = Arc::new(Control::part_of(&self.context.control));
            let context = RunContext { shared_pace: shared_pace.clone(), control, ..self.context.clone() };
            let mut environment = environment(spec.options(), Losses::accepting(&spec.accepted()), &context)?;
            environment.codec_context.masks = Arc::new(Masks::new(masks.clone(), self.mask_key));
            // All its other options are the job's, which resumes no run.
            if let Some(first) = environments.first().filter(|first| first.options.java_types == spec.java_types) {
                environment.options = Arc::clone(&first.options);
            }
            environments.push(environment);
        }
        Ok(environments)
    }

    pub(super) fn open_snapshot(
        &self,
        requests: Vec<TableRequest>,
    ) -> Result<(Arc<dyn SharedSnapshot>, Environment), TableError> {
        let environment = environment_of_all(self.members.iter().map(|member| &*member.spec), self.context)?;
        let snapshot = joint::share_snapshot(requests, &environment)?;
        self.check_masked_columns_exist()?;
        Ok((snapshot, environment))
    }

    fn check_masked_columns_exist(&self) -> Result<(), TableError> {
        for (index, member) in self.members.iter().enumerate() {
            if let Some(rule) = member.masks.iter().find(|rule| !rule.is_matched.load(Relaxed)) {
                let error = Error::invalid(format!("there is no column {} to mask", quoted(&rule.column)));
                return Err(TableError::of(index)(error.hint("Correct {mask}")));
            }
        }
        Ok(())
    }

    /// It comes before the targets are read, since it waits for any other run that could move their checkpoints.
    fn connect_to_log(&self, is_dry: bool, environment: &Environment) -> Result<Option<Box<dyn ChangeLog>>> {
        let member = self.members.iter().find(|member| member.mode == Mode::Changes);
        let Some((following, member)) = self.following.zip(member) else { return Ok(None) };
        change_log::connect(&member.spec.source, &following.subscriber, &self.wanted(member), is_dry, environment)
            .map(Some)
    }

    fn wanted(&self, member: &Member) -> Wanted {
        let wanted = member.spec.sink.wanted();
        Wanted {
            definition: wanted.table.is_some() || self.has_masks(),
            keeps_small_tables_whole: true,
            rows_ahead: member.mode == Mode::Merge,
            ..wanted
        }
    }

    /// Changes nothing.
    pub fn dry_run(&self) -> Result<Planned, TableError> {
        self.plan_rereading(true, &mut BTreeSet::new())
    }

    /// The tables in `reread` are read whole, whatever their checkpoints. It adds those whose columns have changed.
    pub(super) fn plan_rereading(&self, is_dry: bool, reread: &mut BTreeSet<usize>) -> Result<Planned, TableError> {
        loop {
            let mut planned = match self.connect(is_dry, reread) {
                // Such as a watermark that has gone backwards, since its highest row is deleted.
                Err(TableError { table: Some(index), error })
                    if error.kind == ErrorKind::Loss
                        && self.members[index].mode == Mode::Merge
                        && reread.insert(index) =>
                {
                    warn!(
                        "Reading all rows of table {}: its checkpoint no longer holds.",
                        quoted(&self.members[index].name)
                    );
                    continue;
                }
                planned => planned?,
            };
            let known = reread.len();
            for (index, member) in self.members.iter().enumerate() {
                let keeps_old_rows = member.mirrors_the_source() || member.mode == Mode::Upsert;
                let is_partial =
                    keeps_old_rows && member.mode != Mode::Replace && !planned.tables[index].reads_all_rows;
                if is_partial && !planned.is_written_alike(index).map_err(TableError::of(index))? {
                    let name = quoted(&member.name);
                    warn!("Reading all rows of table {name}: its target was written with other columns or settings.");
                    reread.insert(index);
                }
            }
            if reread.len() == known {
                self.check(&mut planned)?;
                return Ok(planned);
            }
        }
    }

    fn connect(&self, is_dry: bool, reread: &BTreeSet<usize>) -> Result<Planned, TableError> {
        let mut environments = self.environments()?;
        let first = &self.members[0].spec;
        self.context.control.set_lock_wait_seconds(first.safeguards.wait_for_lock_seconds);
        let run = JointRun { job_name: self.name, is_dry, time_zone: &first.time_zone, context: self.context };
        let environment = environment_of_all(self.members.iter().map(|member| &*member.spec), self.context)?;
        let log = self.connect_to_log(is_dry, &environment)?;
        let targets = self.members.iter().zip(&environments).map(|(member, environment)| JointTable {
            spec: &member.spec.sink,
            listed_as: member.listed_as.as_deref(),
            source: member.spec.source.profile(),
            stream: member.stream(),
            is_merged: member.mode != Mode::Replace && member.mirrors_the_source(),
            follows_log: member.mode == Mode::Changes,
            environment: environment.clone(),
        });
        let mut load = joint::join_targets(targets.collect(), &run)?;

        let mut tables = Vec::with_capacity(self.members.len());
        for (index, (member, environment)) in self.members.iter().zip(environments.drain(..)).enumerate() {
            let is_reread = reread.contains(&index);
            let table = match self.following.filter(|_| member.mode == Mode::Changes) {
                Some(following) => following.plan_table(load.as_ref(), index, member, is_reread, environment),
                None => plan_table(load.as_mut(), self.name, index, member, is_reread, environment),
            };
            tables.push(table.map_err(TableError::of(index))?);
        }
        let requests = tables.iter().zip(self.members).map(|(PlannedTable { spec, environment, .. }, member)| {
            TableRequest { spec: &spec.source, wanted: self.wanted(member), environment: environment.clone() }
        });
        let (snapshot, batch) = match self.following.zip(log) {
            Some((following, log)) => {
                let (snapshot, mut batch) = log.read(BatchRequest {
                    tables: requests.collect(),
                    followed: tables.iter().map(|table| Some(table.followed.as_ref()?.followed.clone())).collect(),
                    most_bytes: u64::from(following.options.batch_mib.get()) << 20,
                    is_resync: following.is_resync(),
                    is_dry,
                    environment: &environment,
                })?;
                following.settle(&mut batch, &mut tables, load.as_mut());
                (snapshot, Some(batch))
            }
            None => (joint::share_snapshot(requests.collect(), &environment)?, None),
        };
        self.check_masked_columns_exist()?;
        self.check_typed_columns_exist(snapshot.as_ref())?;
        let typer = Typer { snapshot: snapshot.as_ref(), load: load.as_ref() };
        for (index, (member, table)) in self.members.iter().zip(&mut tables).enumerate() {
            table.arriving = typer.arriving(index, member, table).map_err(TableError::of(index))?;
            table.arriving.columns = load.fit(index, &table.arriving.columns).map_err(TableError::of(index))?;
            let mut pairs = snapshot.description(index).columns.iter().zip(&table.arriving.columns);
            table.arriving.has_local_times |= pairs.any(|(read, arriving)| needs_time_zone(read, arriving));
            keep_possible_keys(member, &mut table.arriving);
        }
        Ok(Planned { load, snapshot, tables, environment, batch })
    }

    fn check_typed_columns_exist(&self, snapshot: &dyn SharedSnapshot) -> Result<()> {
        let mut matches = BTreeMap::new();
        for (index, member) in self.members.iter().enumerate() {
            for rule in &member.types {
                let is_matched = column_position(&snapshot.description(index).columns, &rule.column).is_some();
                *matches.entry((&rule.entry, &rule.column)).or_insert(false) |= is_matched;
            }
        }
        let Some(((entry, column), _)) = matches.into_iter().find(|(_, is_matched)| !is_matched) else { return Ok(()) };
        Err(Error::invalid(format!("there is no column {} in {}", quoted(column), quoted(entry)))
            .hint("Correct {types}"))
    }

    fn has_masks(&self) -> bool {
        self.members.iter().any(|member| !member.masks.is_empty())
    }

    fn check(&self, planned: &mut Planned) -> Result<(), TableError> {
        for index in (0..self.members.len()).filter(|index| !self.members[*index].mirrors_the_source()) {
            if let Some(zone) = planned.other_time_zone(index)? {
                let error = Error::invalid("the target's rows were written in another time zone");
                let hint =
                    Hint::with_value("Give {time_zone=}, or empty the target so that the job writes it again", zone);
                return Err(TableError::of(index)(error.with_hint(hint)));
            }
        }
        let Planned { load, snapshot, tables, .. } = planned;
        let arriving = Vec::from_iter(tables.iter().map(|table| &table.arriving));
        load.plan(&arriving)?;
        for (index, member) in self.members.iter().enumerate() {
            let holding = &tables[index].holding;
            member.guards.check_target(holding, &member.target().title()).map_err(TableError::of(index))?;
            check_key(member, snapshot.description(index), arriving[index]).map_err(TableError::of(index))?;
            if !member.mirrors_the_source() && load.has_other_masks(index)? {
                let error = Error::invalid("the target's rows were written under other masks, or another mask_key");
                return Err(TableError::of(index)(error.and("Remove the target, so that the job writes it again")));
            }
        }
        if self.has_masks() {
            let masks = tables.iter().map(|table| table.environment.codec_context.masks.as_ref());
            let definitions = (0..tables.len()).map(|index| snapshot.description(index).definition.as_deref());
            check_masked_parents(&definitions.zip(masks).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

fn plan_table(
    load: &mut dyn JointLoad,
    job_name: &str,
    index: usize,
    member: &Member,
    is_reread: bool,
    mut environment: Environment,
) -> Result<PlannedTable> {
    let mut spec = member.spec.clone();
    let is_merged = member.mode == Mode::Merge;
    let mut in_target = spec.stream().map(|stream| load.checkpoint(index, &stream)).transpose()?.flatten();
    let holding = match in_target {
        // Looking at a folder's rows means reading the manifest of every run that has appended some.
        Some(_) if !is_merged => Holding { exists: true, has_rows: true, ..Holding::default() },
        _ => load.holding(index, member.guards.max_shrink_percent.is_some())?,
    };
    if is_merged && holding.has_rows && in_target.is_none() {
        member.check_kind_of_rows(load, index)?;
    }
    let reads_all_rows = in_target.is_none() || is_reread || !holding.has_rows;
    if spec.stream().is_some() {
        let first_start =
            spec.source.watermark().map(|value| checksum::of_bytes(format!("{job_name}\n{value}").as_bytes()));
        if holding.has_rows && member.mode == Mode::Append && in_target.is_none() {
            check_first_start(load, index, first_start)?;
        }
        if reads_all_rows {
            // Its time still tells whether another run commits meanwhile.
            in_target = in_target.map(|checkpoint| TableCheckpoint::bare(None, checkpoint.time_ms));
        }
        let start = checkpoints::start_from_target(&mut spec, in_target)?.map(|start| Start { first_start, ..start });
        environment.options = Arc::new(RunOptions { start, ..spec.options() });
    }
    let is_replaced = is_merged && reads_all_rows && load.replaces_by_all_rows(index);
    let compares_keys = is_merged && holding.has_rows && !is_replaced;
    Ok(PlannedTable { reads_all_rows, compares_keys, ..PlannedTable::new(spec, environment, holding) })
}

fn check_key(member: &Member, read: &Description, arriving: &Description) -> Result<()> {
    for name in &member.key {
        let position = find_column(&read.columns, name, "the data").map_err(|error| error.within("the key"))?;
        if read.columns[position].kind.is_string() && !arriving.columns[position].kind.is_string() {
            return Err(Error::invalid(format!(
                "the key {} is text, and two texts such as 7 and 007 could become one value",
                quoted(name)
            ))
            .hint("Leave it out of {types}"));
        }
    }
    Ok(())
}

/// Takes the keys from a table's definition that its copy cannot have.
fn keep_possible_keys(member: &Member, description: &mut Description) {
    let Some(definition) = &mut description.definition else { return };
    definition.lacks_rows = member.is_filtered || member.keeps_history;
    if !member.copies_foreign_keys || member.keeps_history {
        definition.foreign_keys.clear();
    }
    if member.mode == Mode::Append && !member.spec.source.reads_each_row_once() {
        definition.primary_key.clear();
    }
}

/// Refuses to append to rows that no checkpoint covers, unless the job has a new `start_after` that tells where they end.
fn check_first_start(load: &dyn JointLoad, table: usize, first_start: Option<u64>) -> Result<()> {
    let mut cause =
        "the target has rows, but no checkpoint of this source, table and filter, so they could be added twice"
            .to_owned();
    if first_start.is_some() {
        let earlier = load.all_checkpoints(table)?.into_iter().filter(|it| it.first_start == first_start);
        let Some(last) = earlier.max_by_key(|checkpoint| checkpoint.time_ms) else { return Ok(()) };
        let end = quoted(last.watermark.as_deref().unwrap_or_default());
        cause += &format!(". A job of this name has already gone from this start up to {end}");
    }
    Err(Error::invalid(cause)
        .hint("Give the watermark's last value in the target as {start_after}, or remove the target's rows"))
}

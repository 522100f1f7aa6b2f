//! A run of all tables of a job: one snapshot, one pool of connections, one journal and one commit.

mod deletes;
mod following;
mod guards;
mod planning;
mod shaping;
mod staging;
mod turns;
mod types;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tracing::warn;

pub use self::following::Following;
pub use self::guards::Guards;
pub use self::planning::{Planned, share_snapshot};
pub use self::shaping::Shaping;
pub use self::verify::{Comparison, verify};
use super::commit::{Committer, Leftovers};
use super::workers::guarded;
use super::{Journal, Summary, TransferSpec, retry};
use crate::connectors::joint::{self, TableError};
use crate::connectors::{RunContext, SinkSpec};
use crate::data::control::{Control, Totals, lock};
use crate::data::error::{Error, Result, quoted};
use crate::data::journal::Phase;
use crate::data::mask::MaskRule;
use crate::data::report::LogReport;
use crate::data::schema::ColumnType;
use crate::data::shared::Shared;
use crate::job::Mode;

/// One table of a job, with everything resolved.
pub struct Member {
    pub name: String,
    pub spec: Shared<TransferSpec>,
    /// For a merge, the spec is that of an upsert. For changes it is that too, or without a key that of an append.
    pub mode: Mode,
    /// Whether it gets a row for each change. Its spec is then that of an append.
    pub keeps_history: bool,
    /// For a folder: the table under which a catalog lists it.
    pub listed_as: Option<Box<SinkSpec>>,
    pub key: Vec<String>,
    pub guards: Guards,
    pub masks: Vec<MaskRule>,
    /// Of two for one column, the later counts.
    pub types: Vec<TypeRule>,
    /// Whether the job reads only some of its rows.
    pub is_filtered: bool,
    pub copies_foreign_keys: bool,
}

impl Member {
    /// As the job names it.
    pub fn target(&self) -> &SinkSpec {
        self.listed_as.as_deref().unwrap_or(&self.spec.sink)
    }

    fn mirrors_the_source(&self) -> bool {
        self.mode.mirrors_the_source() && !self.keeps_history
    }
}

#[derive(Clone)]
pub struct TypeRule {
    /// The name or the pattern under which the job has it. One of its tables must have the column.
    pub entry: String,
    pub column: String,
    pub kind: ColumnType,
}

#[derive(Clone, Copy)]
pub struct JointJob<'a> {
    /// Empty if it has none.
    pub name: &'a str,
    pub members: &'a [Arc<Member>],
    pub mask_key: Option<&'a str>,
    pub context: &'a RunContext,
    /// Set if any table is in the mode changes.
    pub following: Option<&'a Following>,
    /// Whether `members` lacks a table that has failed.
    pub has_left_tables_out: bool,
}

pub struct TableSummary {
    /// Whether the target was there before the run.
    pub has_existed: bool,
    /// Whether an incremental read has found nothing, so that the target was left alone.
    pub is_unchanged: bool,
    /// Of a merge that has compared keys, or of a table that has got its changes.
    pub deleted: Option<u64>,
    /// Whether a table in the mode changes has got all its rows.
    pub is_copied: bool,
    pub summary: Summary,
    pub elapsed: Duration,
}

pub struct JointSummary {
    /// In the order of the members.
    pub tables: Vec<TableSummary>,
    /// Of the whole run, for its record.
    pub whole: Summary,
    pub log: Option<LogReport>,
    /// Whether the log has more changes than this batch could take.
    pub is_cut: bool,
}

/// The tables that are being read, for a display of progress.
#[derive(Default)]
pub struct Running(Mutex<BTreeMap<String, Arc<Control>>>);

impl Running {
    /// Each table's name, its totals, and the fraction of it that is done.
    pub fn now(&self) -> Vec<(String, Totals, Option<f64>)> {
        let tables = lock(&self.0);
        tables.iter().map(|(name, control)| (name.clone(), control.totals(), control.fraction_done())).collect()
    }
}

impl JointJob<'_> {
    /// The spec that stands for the whole job in a journal.
    pub fn whole(&self) -> Result<TransferSpec> {
        let first = self.members.first().ok_or_else(|| Error::internal("a job without tables"))?;
        // A checkpoint in the target keeps an incremental table from getting its rows again.
        let repeats = |member: &Arc<Member>| {
            member.spec.sink.capabilities().duplicates_repeated_rows && member.stream().is_none()
        };
        let sink = joint::whole_target(first.target(), self.members.iter().any(repeats))?;
        let mut whole = TransferSpec { sink, ..TransferSpec::clone(&first.spec) };
        whole.source.remove_watermark();
        Ok(whole)
    }

    /// Moves the rows of all tables and commits them. After a transient error it starts again, with a new snapshot.
    ///
    /// Unless an error's `needs_recovery` is set, every target is as it was.
    pub fn run(&self, journal: Option<&dyn Journal>, running: &Running) -> Result<JointSummary, TableError> {
        let control = &self.context.control;
        let whole = self.whole()?;
        let mut failed_table = None;
        let mut reread = BTreeSet::new();
        let mut has_met_gaps = false;
        let outcome = retry::with_retries(whole.safeguards.retries, control, "Starting", || {
            loop {
                control.start_over();
                failed_table = None;
                let incomplete = Mutex::default();
                let outcome = guarded(control, || {
                    let planned = self.plan_rereading(false, &mut reread);
                    let attempt = |planned| self.attempt(planned, &whole, journal, running, &incomplete);
                    planned.and_then(attempt).map_err(|failed| {
                        failed_table = failed.table;
                        failed.error
                    })
                });
                let incomplete = std::mem::take(&mut *lock(&incomplete));
                if incomplete.is_empty()
                    || outcome.as_ref().is_err_and(|it| it.needs_recovery)
                    || control.is_told_to_stop()
                {
                    return outcome;
                }
                for index in &incomplete {
                    let name = quoted(&self.members[*index].name);
                    warn!("Starting again with all rows of table {name}, since its target would still lack some.");
                }
                reread.extend(incomplete);
                // A database shows one such table at a time, and each try loads all before it.
                if std::mem::replace(&mut has_met_gaps, true) {
                    reread.extend((0..self.members.len()).filter(|index| self.members[*index].mode == Mode::Merge));
                }
            }
        });
        outcome.map_err(|error| TableError { table: failed_table, error })
    }

    fn attempt(
        &self,
        planned: Planned,
        whole: &TransferSpec,
        journal: Option<&dyn Journal>,
        running: &Running,
        incomplete: &Mutex<BTreeSet<usize>>,
    ) -> Result<JointSummary, TableError> {
        let control = &self.context.control;
        let Planned { mut load, snapshot, tables, environment, mut batch } = planned;
        let committer =
            Committer { spec: whole, environment: &environment, journal, watermark: None, checkpoint: OnceLock::new() };
        let record = load.recovery_record();
        let write_journal = &|| committer.write_journal(Phase::Writing, &record);
        write_journal()?;
        let stager = staging::Stager {
            members: self.members,
            tables: &tables,
            control,
            running,
            incomplete,
            mask_key: self.mask_key,
            write_journal,
        };
        let mut failed_table = None;
        let staged = guarded(control, || {
            stager.stage_all(snapshot, load.as_mut()).map_err(|failed| {
                failed_table = failed.table;
                failed.error
            })
        });
        let secure = |staged| batch.as_mut().map_or(Ok(()), |batch| batch.subscription.secure()).map(|()| staged);
        let mut staged = match staged.and_then(secure) {
            Ok(staged) => staged,
            Err(error) => return Err(TableError { table: failed_table, error: committer.abort(load, error) }),
        };

        let totals = staged.iter().map(|table| table.summary.totals).sum();
        control.set_progress(totals, u64::MAX);
        let committed = if staged.iter().all(|table| table.is_unchanged) && !load.is_behind() {
            Ok(load.abort().is_err())
        } else {
            committer.commit(load).map(|leftovers| leftovers == Leftovers::ForRecovery)
        };
        let may_have_committed = committed.as_ref().err().is_none_or(|error| error.needs_recovery);
        if let Some(batch) = batch.as_mut().filter(|_| may_have_committed) {
            batch.subscription.keep();
        }
        let needs_recovery = committed?;
        for (done, followed) in
            staged.iter_mut().zip(&tables).filter_map(|(done, it)| Some((done, it.followed.as_ref()?)))
        {
            done.deleted = followed.deleted();
            done.is_copied = done.deleted.is_none();
        }
        let is_cut = batch.as_ref().is_some_and(|batch| batch.is_cut);
        let acknowledge =
            |(following, batch): (&Following, _)| following.acknowledge(batch, &tables, !self.has_left_tables_out);
        let log = self.following.zip(batch).map(acknowledge);
        let whole = Summary { totals, needs_recovery, ..Summary::default() };
        Ok(JointSummary { tables: staged, whole, log, is_cut })
    }
}

pub fn unjoinable_snapshot() -> Error {
    Error::invalid("tasks on YARN cannot join this database's snapshot, so the tables would be from different moments")
        .hint("Give {executor=local}, or {safeguards.waive_snapshot}")
}

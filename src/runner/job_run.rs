//! One commit of a job whose tables all commit together, and what becomes of each table.

use std::sync::Arc;

use tracing::warn;

use super::{RunRecord, RunStore, recovery};
use crate::connectors::joint::TableError;
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::hint::Wording;
use crate::data::report::{LogReport, TableReport};
use crate::engine::joint::{JointJob, JointSummary, Member, Running, TableSummary};
use crate::engine::{Journal, TransferSpec};
use crate::job::{Mode, OnError};

const UNCHANGED: &str = "unchanged";
const CHANGED: &str = "changed";

/// What became of each table, in one batch or in several.
#[derive(Default)]
pub struct JobOutcome {
    /// With [`OnError::PublishOthers`], those that were left out come last.
    pub tables: Vec<TableReport>,
    pub log: Option<LogReport>,
}

impl JobOutcome {
    pub fn has_failed_tables(&self) -> bool {
        self.tables.iter().any(|table| table.error.is_some())
    }

    /// Counts a later batch in. Of a table's warnings, it keeps the latest.
    pub(super) fn add(&mut self, batch: &Self) {
        let earlier = std::mem::replace(&mut self.tables, batch.tables.clone());
        let mut earlier =
            std::collections::HashMap::<_, _>::from_iter(earlier.into_iter().map(|it| (it.name.clone(), it)));
        for table in self.tables.iter_mut().filter(|table| table.error.is_none()) {
            let Some(before) = earlier.remove(&table.name) else { continue };
            table.rows += before.rows;
            table.bytes += before.bytes;
            table.seconds += before.seconds;
            table.deleted_rows =
                table.deleted_rows.into_iter().chain(before.deleted_rows).reduce(|one, more| one + more);
            if table.change == UNCHANGED || (table.change == CHANGED && before.change != UNCHANGED) {
                table.change = before.change;
            }
            if table.warnings.is_empty() {
                table.warnings = before.warnings;
            }
        }
        self.log = batch.log;
    }
}

/// What a run does to a table, in one word. `is_copied` is for the mode changes.
pub fn change(mode: Mode, has_existed: bool, is_copied: bool) -> &'static str {
    match mode {
        _ if !has_existed => "created",
        Mode::Changes if is_copied => "copied",
        Mode::Changes => CHANGED,
        Mode::Replace => "replaced",
        Mode::Merge => "merged",
        Mode::Upsert => "upserted",
        Mode::Update => "updated",
        Mode::Append | Mode::Create | Mode::Fill | Mode::Call => "appended",
    }
}

fn change_made(member: &Member, table: &TableSummary) -> &'static str {
    let has_merged_nothing = table.deleted == Some(0) && table.summary.totals.rows == 0 && table.has_existed;
    if table.is_unchanged || has_merged_nothing {
        UNCHANGED
    } else {
        change(member.mode, table.has_existed, table.is_copied)
    }
}

fn report_of(member: &Member, change: &str) -> TableReport {
    let target = member.target().title();
    TableReport { name: member.name.clone(), target, change: change.to_owned(), ..TableReport::default() }
}

/// Puts the table's name before an error.
pub fn in_table(members: &[Arc<Member>], failed: TableError) -> Error {
    let TableError { table: Some(table), error } = failed else { return failed.error };
    let name = &members[table].name;
    if error.kind == ErrorKind::Stopped || error.message().starts_with(&format!("table {name},")) {
        return error;
    }
    error.within(format_args!("table {}", quoted(name)))
}

/// Settles the runs that were cut off, and gives the spec that stands for the whole job in the next run's record.
pub fn prepare(job: &JointJob, store: &dyn RunStore) -> Result<TransferSpec> {
    let whole = job.whole()?;
    for earlier in store.interrupted_runs(&whole)? {
        recovery::settle_before(&whole, &earlier)?;
    }
    Ok(whole)
}

/// All that a front end gives one run of a job.
pub struct JobRun<'a> {
    pub job: JointJob<'a>,
    /// From [`prepare`].
    pub whole: &'a TransferSpec,
    pub on_error: OnError,
    pub record: Option<&'a dyn RunRecord>,
    pub running: &'a Running,
    pub wording: Wording<'a>,
    /// Lists the job's tables again.
    pub find_members: &'a dyn Fn() -> Result<Vec<Arc<Member>>>,
    /// Gets each batch that has committed, and all so far.
    pub on_batch: &'a dyn Fn(&JobOutcome, &JobOutcome),
}

impl JobRun<'_> {
    /// Where the job publishes the other tables after one has failed, they are read again, from one new snapshot.
    pub(super) fn commit_once(
        &self,
        members: &[Arc<Member>],
        journal: Option<&dyn Journal>,
    ) -> Result<(JobOutcome, JointSummary)> {
        let mut members = members.to_vec();
        let mut failed = Vec::new();
        let summary = loop {
            let job = JointJob { members: &members, has_left_tables_out: !failed.is_empty(), ..self.job };
            let failure = match job.run(journal, self.running) {
                Ok(summary) => break summary,
                Err(failure) => failure,
            };
            let may_go_on = self.on_error == OnError::PublishOthers
                && members.len() > 1
                && !failure.error.needs_recovery
                && !job.context.control.is_told_to_stop();
            let Some(table) = failure.table.filter(|_| may_go_on) else { return Err(in_table(&members, failure)) };
            // The error may hold a row's values, and others may read a server's log.
            warn!("Going on without table {}, which has failed.", quoted(&members[table].name));
            let error = Some(failure.error.worded(self.wording));
            failed.push(TableReport { error, ..report_of(&members.remove(table), "failed") });
            if let Some(record) = self.record {
                record.note_left_out(&Vec::from_iter(failed.iter().map(|table| table.name.as_str())))?;
            }
        };
        let published = members.iter().zip(&summary.tables).map(|(member, table)| TableReport {
            rows: table.summary.totals.rows,
            deleted_rows: table.deleted,
            bytes: table.summary.totals.bytes,
            seconds: table.elapsed.as_secs_f64(),
            watermark: table.summary.watermark.clone(),
            warnings: table.summary.worded_warnings(self.wording),
            ..report_of(member, change_made(member, table))
        });
        Ok((JobOutcome { tables: published.chain(failed).collect(), log: summary.log }, summary))
    }
}

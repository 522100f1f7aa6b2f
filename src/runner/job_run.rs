//! Runs a job whose tables all commit together, after settling its earlier runs.

use std::sync::Arc;

use tracing::warn;

use super::{RunRecord, RunStore, recovery};
use crate::connectors::joint::TableError;
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::hint::Wording;
use crate::data::report::TableReport;
use crate::engine::TransferSpec;
use crate::engine::joint::{JointJob, Member, Running, TableSummary};
use crate::job::{Mode, OnError};

/// What became of each table.
pub struct JobOutcome {
    pub published: Vec<(Arc<Member>, TableSummary)>,
    /// With [`OnError::PublishOthers`], the tables that were left out.
    pub failed: Vec<(Arc<Member>, Error)>,
}

impl JobOutcome {
    pub fn reports(&self, wording: Wording) -> Vec<TableReport> {
        let named = |member: &Member, change: &str| TableReport {
            name: member.name.clone(),
            target: member.target().title(),
            change: change.to_owned(),
            ..TableReport::default()
        };
        let published = self.published.iter().map(|(member, table)| TableReport {
            rows: table.summary.totals.rows,
            deleted_rows: table.deleted,
            bytes: table.summary.totals.bytes,
            seconds: table.elapsed.as_secs_f64(),
            watermark: table.summary.watermark.clone(),
            warnings: table.summary.worded_warnings(wording),
            ..named(member, change_made(member, table))
        });
        let failed = self.failed.iter();
        let failed =
            failed.map(|(member, error)| TableReport { error: Some(error.worded(wording)), ..named(member, "failed") });
        published.chain(failed).collect()
    }
}

/// What a run does to a table, in one word.
pub fn change(mode: Mode, has_existed: bool) -> &'static str {
    match mode {
        _ if !has_existed => "created",
        Mode::Replace => "replaced",
        Mode::Merge => "merged",
        Mode::Upsert => "upserted",
        Mode::Update => "updated",
        Mode::Append | Mode::Create | Mode::Fill | Mode::Call => "appended",
    }
}

fn change_made(member: &Member, table: &TableSummary) -> &'static str {
    let has_merged_nothing = table.deleted == Some(0) && table.summary.totals.rows == 0 && table.has_existed;
    if table.is_unchanged || has_merged_nothing { "unchanged" } else { change(member.mode, table.has_existed) }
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

/// `whole` comes from [`prepare`]. `report` tells the user the result, before the run's record is concluded.
///
/// Where the job publishes the other tables after one has failed, they are read again, from one new snapshot.
pub fn run(
    job: JointJob,
    whole: &TransferSpec,
    on_error: OnError,
    record: Option<&dyn RunRecord>,
    running: &Running,
    report: impl FnOnce(Result<JobOutcome>),
) {
    let mut members = job.members.to_vec();
    let mut failed = Vec::new();
    let result = loop {
        let failure = match (JointJob { members: &members, ..job }).run(record.map(|record| record as _), running) {
            Ok(summary) => break Ok(summary),
            Err(failure) => failure,
        };
        let may_go_on = on_error == OnError::PublishOthers
            && members.len() > 1
            && !failure.error.needs_recovery
            && !job.context.control.is_told_to_stop();
        let Some(table) = failure.table.filter(|_| may_go_on) else { break Err(in_table(&members, failure)) };
        // The error may hold a row's values, and others may read a server's log.
        warn!("Going on without table {}, which has failed.", quoted(&members[table].name));
        failed.push((members.remove(table), failure.error));
        let names = Vec::from_iter(failed.iter().map(|(member, _)| member.name.as_str()));
        if let Some(Err(error)) = record.map(|record| record.note_left_out(&names)) {
            break Err(error);
        }
    };
    let whole_result = match result {
        Ok(summary) => {
            report(Ok(JobOutcome { published: members.into_iter().zip(summary.tables).collect(), failed }));
            Ok(summary.whole)
        }
        Err(error) => {
            report(Err(error.clone()));
            Err(error)
        }
    };
    if let Some(record) = record {
        super::conclude(&whole_result, whole, job.context, record);
    }
}

//! Commits changes, and builds their snapshots again for as long as other writers come first without a conflict.

use std::sync::Arc;
use std::time::{Duration, Instant};

use uuid::Uuid;

use super::catalog::{Catalog, Swap};
use super::change::{Change, Intent};
use super::config::IcebergTable;
use super::files::Files;
use super::manifests::Manifests;
use super::run_files::RunFiles;
use super::snapshot::SnapshotWriter;
use super::table::Table;
use super::{conflicts, notes};
use crate::connectors::shared::wait;
use crate::data::error::{Error, Result};
use crate::storage::side_by_side;

const FIRST_PAUSE_MS: u64 = 20;
const LONGEST_PAUSE_MS: u64 = 2000;
/// However short the run's wait for locks is.
const LEAST_TRIES: u32 = 5;

/// A change whose files are written.
pub struct Pending {
    pub name: IcebergTable,
    pub change: Change,
    pub run_files: RunFiles,
    pub manifests: Arc<Manifests>,
}

pub enum Outcome {
    Committed,
    /// Some table has not got its change, and no request that is still on its way can bring it. The error is transient.
    Conflict(Error),
}

enum State {
    Committed,
    Open(Arc<Table>),
    Conflict(Error),
}

impl Pending {
    fn conflict(&self, deed: &str) -> State {
        State::Conflict(Error::storage(format!("another writer {deed} during the run")).within(&self.name).transient())
    }

    fn state(&self, catalog: &dyn Catalog) -> Result<State> {
        let draft = || self.change.draft.clone().map(|metadata| Table { metadata, file: None });
        let Some(current) = catalog.load(&self.name)?.or_else(draft).map(Arc::new) else {
            return Ok(self.conflict("has dropped it"));
        };
        if notes::has_run(&current, self.run_files.run) {
            return Ok(State::Committed);
        }
        if current.check_is_writable().is_err() {
            return Ok(self.conflict("has changed its properties"));
        }
        Ok(conflicts::find(&self.change, &current, &self.manifests)?
            .map_or(State::Open(current), |deed| self.conflict(deed)))
    }

    /// Fails if a commit would now meet a conflict.
    pub fn check(&self, catalog: &dyn Catalog) -> Result<()> {
        if let State::Conflict(error) = self.state(catalog)? { Err(error) } else { Ok(()) }
    }

    /// Also gives the files that only this swap needs.
    fn swap<'a>(&'a self, current: &'a Table) -> Result<(Swap<'a>, Vec<String>)> {
        let run = self.run_files.run;
        let mut writer = SnapshotWriter::new(&self.change, current, &self.run_files, &self.manifests)?;
        let builder = writer.write(current, run).map_err(|error| error.within(&self.name))?;
        Ok((Swap::new(&self.name, run, current, builder)?, writer.into_written()))
    }
}

/// Calls `attempt` until it gives a result, with pauses of random length so that two writers fall out of step.
pub fn until_swapped<T>(files: &Files, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let control = &files.context.control;
    let end = Instant::now() + Duration::from_secs(control.lock_wait_seconds().into());
    let mut longest_ms = FIRST_PAUSE_MS;
    for tries in 1.. {
        if let Some(result) = attempt()? {
            return Ok(result);
        }
        if tries >= LEAST_TRIES && Instant::now() >= end {
            break;
        }
        wait::pause(control, Duration::from_millis(Uuid::new_v4().as_u64_pair().1 % longest_ms))?;
        longest_ms = LONGEST_PAUSE_MS.min(2 * longest_ms);
    }
    Err(Error::storage("other writers have come first at every try to commit")
        .hint("Raise {safeguards.wait_for_lock_seconds}"))
}

pub fn commit_one(catalog: &dyn Catalog, pending: &Pending) -> Result<Outcome> {
    let files = &pending.manifests.files;
    until_swapped(files, || {
        let current = match pending.state(catalog)? {
            State::Committed => return Ok(Some(Outcome::Committed)),
            State::Conflict(error) => return Ok(Some(Outcome::Conflict(error))),
            State::Open(current) => current,
        };
        let (swap, written) = pending.swap(&current)?;
        if catalog.swap(&swap).map_err(|error| error.within(&pending.name))? {
            return Ok(Some(Outcome::Committed));
        }
        remove_unless_committed(catalog, pending, &written)?;
        Ok(None)
    })
}

/// A proxy that sends a request twice gets a conflict for the second, after the first has taken effect.
fn remove_unless_committed(catalog: &dyn Catalog, pending: &Pending, written: &[String]) -> Result<()> {
    if catalog.load(&pending.name)?.is_some_and(|table| notes::has_run(&table, pending.run_files.run)) {
        return Ok(());
    }
    pending.manifests.files.remove_all(written)
}

/// In one transaction if the catalog has those, and else table by table.
pub fn commit_all(catalog: &dyn Catalog, all: &[&Pending]) -> Result<Outcome> {
    if all.len() > 1
        && catalog.has_transactions()
        && let Some(outcome) = commit_together(catalog, all)?
    {
        return Ok(outcome);
    }
    // A plain append meets no conflict, and is the one change that a second run would repeat. So it comes last.
    let (appends, others): (Vec<_>, Vec<_>) = all.iter().partition(|pending| pending.change.would_repeat_rows());
    // Of two runs of one job, the first table decides which goes on, so that they do not each commit a part.
    let (first, others) = others.split_at(others.len().min(1));
    for group in [first, others, &appends] {
        let outcomes = side_by_side(group, |pending: &&Pending| commit_one(catalog, pending))?;
        if let Some(conflict) = outcomes.into_iter().find(|outcome| matches!(outcome, Outcome::Conflict(_))) {
            return Ok(conflict);
        }
    }
    Ok(Outcome::Committed)
}

/// `None` if the catalog turns out to have no transactions.
fn commit_together(catalog: &dyn Catalog, all: &[&Pending]) -> Result<Option<Outcome>> {
    // A transaction only changes tables, so new ones are first created without rows.
    for pending in all.iter().filter(|pending| pending.change.draft.is_some()) {
        if let State::Open(draft) = pending.state(catalog)?
            && draft.file.is_none()
        {
            let unchanged = draft.metadata.clone().into_builder(None);
            catalog.swap(&Swap::new(&pending.name, pending.run_files.run, &draft, unchanged)?)?;
        }
    }
    until_swapped(&all[0].manifests.files, || {
        let mut open = Vec::new();
        for (pending, state) in all.iter().zip(side_by_side(all, |pending| pending.state(catalog))?) {
            match state {
                State::Committed => {}
                State::Conflict(error) => return Ok(Some(Some(Outcome::Conflict(error)))),
                State::Open(current) => open.push((*pending, current)),
            }
        }
        let swaps = open.iter().map(|(pending, current)| pending.swap(current)).collect::<Result<Vec<_>>>()?;
        let (swaps, written): (Vec<_>, Vec<_>) = swaps.into_iter().unzip();
        let is_swapped = if swaps.is_empty() { Some(true) } else { catalog.swap_together(&swaps)? };
        if is_swapped == Some(true) {
            return Ok(Some(Some(Outcome::Committed)));
        }
        for ((pending, _), written) in open.iter().zip(written) {
            remove_unless_committed(catalog, pending, &written)?;
        }
        Ok(if is_swapped.is_none() { Some(None) } else { None })
    })
}

/// The commit of a run. Where it is certain to have failed, recovery is told not to finish it.
pub fn commit_run(catalog: &dyn Catalog, all: &[&Pending]) -> Result<()> {
    let error = match commit_all(catalog, all) {
        Ok(Outcome::Committed) => return Ok(()),
        Err(error) if error.is_transient => return Err(error),
        Ok(Outcome::Conflict(error)) | Err(error) => error,
    };
    for pending in all.iter().filter(|pending| !matches!(pending.state(catalog), Ok(State::Committed))) {
        pending.run_files.abandon(&pending.manifests.files)?;
    }
    Err(error)
}

impl Pending {
    /// Whether a commit would leave the table just as it is.
    pub fn is_idle(&self) -> bool {
        let Change { draft, updates, intent, added, removed, progress, .. } = &self.change;
        // The source keeps its log from the oldest position that a target has.
        let moves_in_log = progress.as_ref().is_some_and(|progress| progress.checkpoint.log.is_some());
        draft.is_none()
            && !moves_in_log
            && updates.is_empty()
            && added.is_empty()
            && removed.is_empty()
            && !matches!(intent, Intent::Replace)
    }
}

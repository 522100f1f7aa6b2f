//! The lock of a folder, and the listing that no commit is in the middle of.
//!
//! A run puts up its marker and then lists the folder. It has the lock if no other marker is there, and else takes its
//! own down and tries again. Of two runs, the later to list sees the other's marker, so they never both have it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::info;
use uuid::Uuid;

use super::jobs;
use super::markers::{Kind, Lease, Marker};
use super::record::{Found, Record, find_commit};
use super::settle::settle;
use super::stage::Stage;
use crate::connectors::shared::wait;
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::stamp::Stamp;
use crate::storage::{Entry, FileSystem, split_last};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Takes the lock of the folder that holds `stage`, and settles any other stage's commit that was cut off.
pub fn take(files: &Arc<dyn FileSystem>, stage: &Stage, control: &Control) -> Result<Lease> {
    let mut waiting = Waiting::default();
    loop {
        let lease = Lease::take(files, stage, Kind::Lock)?;
        let mut of_jobs = Vec::new();
        let outcome = is_alone(files.as_ref(), stage, &lease, &mut of_jobs);
        if matches!(outcome, Ok(true)) {
            return Ok(lease);
        }
        let released = lease.release();
        outcome?;
        released?;
        if of_jobs.is_empty() {
            waiting.pause(&files.url(stage.parent()), control)?;
        } else {
            jobs::outwait(files, stage.parent(), &of_jobs, control)?;
        }
    }
}

/// `of_jobs` gets the markers of the jobs that are in the way.
fn is_alone(files: &dyn FileSystem, stage: &Stage, lease: &Lease, of_jobs: &mut Vec<Marker>) -> Result<bool> {
    let folder = stage.parent();
    let unsettled = |error: Error| {
        error.within(format_args!("cannot settle another run's commit to {}", files.url(folder).escape_debug()))
    };
    loop {
        let entries = files.list(folder)?;
        let Some(now_ms) = lease.renewed_ms(&entries) else { return Ok(false) };
        *of_jobs = jobs::markers(folder, &entries, Some(stage));
        if !of_jobs.is_empty() {
            return Ok(false);
        }
        let mut others = Marker::all(folder, &entries);
        others.retain(|marker| marker.kind == Kind::Lock && marker.stage.run != stage.run);
        if others.iter().any(|marker| !marker.has_expired(files, now_ms)) {
            return Ok(false);
        }
        let found = find_commit(files, folder, &entries, Some(stage)).map_err(unsettled)?;
        if !others.is_empty() {
            // A run writes its record and then checks its lock. So either it sees this, or the next round finds it.
            for marker in others {
                files.remove(&marker.path())?;
            }
            continue;
        }
        match found {
            Found::NoCommit => return Ok(true),
            Found::Change => {}
            // If this run has lost the lock meanwhile, the commit may be a live one.
            Found::Commit(_) if !lease.is_kept()? => return Ok(false),
            Found::Commit(other) => settle(files, &other, Record::Commit, stage).map_err(|error| {
                let advice = "If it is another user's, run that user's import again";
                if error.is_transient { unsettled(error) } else { unsettled(error).and(advice) }
            })?,
        }
    }
}

/// Lists a folder as it is between commits. It waits for one that is under way, and refuses one that was cut off.
pub fn list_whole(files: &dyn FileSystem, folder: &str, control: &Control) -> Result<Vec<Entry>> {
    let locks = |entries: &[Entry]| Marker::all(folder, entries).into_iter().filter(|marker| marker.kind == Kind::Lock);
    let mut waiting = Waiting::default();
    loop {
        let entries = files.list(folder)?;
        let has_jobs = !jobs::markers(folder, &entries, None).is_empty();
        if has_jobs {
            list_whole(files, split_last(folder).unwrap_or_default().0, control)?;
        }
        match find_commit(files, folder, &entries, None)? {
            Found::NoCommit if !has_jobs && locks(&entries).next().is_none() => return Ok(entries),
            // A commit may have ended since the listing.
            Found::NoCommit if data_in(&entries) == data_in(&files.list(folder)?) => return Ok(entries),
            Found::NoCommit | Found::Change => {}
            Found::Commit(stage) => {
                let now_ms = Stamp::now(None).epoch_ms;
                let is_alive = locks(&files.list(folder)?).any(|marker| !marker.has_expired(files, now_ms));
                if !is_alive && files.exists(&Record::Commit.path(&stage))? {
                    let url = files.url(folder);
                    return Err(Error::storage(format!(
                        "{} may be incomplete, since a run was cut off while it committed there",
                        url.escape_debug()
                    ))
                    .and("Run an import into that folder, which finishes or undoes the commit first"));
                }
            }
        }
        waiting.pause(&files.url(folder), control)?;
    }
}

fn data_in(entries: &[Entry]) -> BTreeSet<(&str, u64, i64)> {
    let data = entries.iter().filter(|entry| !entry.is_hidden());
    data.map(|entry| (entry.name.as_str(), entry.length, entry.changed_ms)).collect()
}

/// A wait for another run, which fails once it has lasted as long as the run allows.
#[derive(Default)]
pub struct Waiting {
    since: Option<Instant>,
}

impl Waiting {
    /// `locked` names what the other run has locked.
    pub fn pause(&mut self, locked: &str, control: &Control) -> Result<()> {
        let locked = locked.escape_debug();
        let seconds = control.lock_wait_seconds();
        if self.since.is_none() {
            info!("Waiting up to {seconds} seconds for another run that has locked {locked}");
        }
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        if waited >= Duration::from_secs(seconds.into()) {
            return Err(Error::storage(format!("another run has kept {locked} locked for {seconds} seconds"))
                .hint("Run this again when that run has ended, or raise {safeguards.wait_for_lock_seconds}"));
        }
        // At random, so that two runs which have seen each other do not meet again.
        let share = 0.5 + f64::from(Uuid::new_v4().as_bytes()[0]) / 256.0;
        wait::pause(control, (waited / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).mul_f64(share))
    }
}

//! Settles a commit that was cut off, whichever run it belongs to, and removes what dead runs have left.

use tracing::{info, warn};

use super::deletions;
use super::markers::{self, Kind, Marker};
use super::record::{self, Record};
use super::stage::{Stage, new_run_id};
use crate::data::error::{Error, Result};
use crate::storage::{Entry, FileSystem, join, split_last};

/// Ends the name of a stage that has been taken from its run.
const SETTLING: &str = ".settling";

/// Where a stage was before it was taken from its run.
fn first_path(stage_folder: &str) -> String {
    let (folder, name) = split_last(stage_folder).unwrap_or_default();
    let end = name.match_indices('.').nth(1).map_or(name.len(), |(end, _)| end);
    join(folder, &name[..end])
}

/// Where the stage of a run may be now.
pub fn folders_of(stage: &Stage, entries: &[Entry]) -> Vec<String> {
    let mut folders = markers::stages(stage.parent(), entries);
    folders.retain(|folder| first_path(folder) == stage.folder);
    folders
}

/// [`Kind::Committed`] or [`Kind::Undone`], if the run's commit has been settled.
pub fn outcome(files: &dyn FileSystem, stage: &Stage) -> Result<Option<Kind>> {
    for kind in [Kind::Committed, Kind::Undone] {
        if files.exists(&kind.path(stage))? {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}

/// Finishes or undoes the commit in a stage, notes the outcome for its run's recovery, and removes the stage.
///
/// `own` is the caller's stage. For a [`Record::Commit`], the caller must have the folder's lock.
pub fn settle(files: &dyn FileSystem, stage_folder: &str, record: Record, own: &Stage) -> Result<()> {
    let first_path = first_path(stage_folder);
    let mut folder = stage_folder.to_owned();
    if files.has_renames() {
        // Each rename of a commit or an undo starts or ends in the stage, so this stops whoever else is still at it.
        folder = format!("{first_path}.{}{SETTLING}", new_run_id());
        match files.rename(stage_folder, &folder) {
            Err(error) if !error.is_transient && !files.exists(stage_folder)? => return Ok(()),
            renamed => renamed?,
        }
    }
    let Some(recorded) = record.read(files, &folder)? else { return Ok(()) };
    let stage = record::relocate(files, &recorded, &folder)?;
    let owner = Stage { folder: first_path, ..recorded };
    if outcome(files, &owner)?.is_none() {
        let decided = deletions::announce(files, own, &stage, || finish_or_undo(files, &stage))?;
        // A stage that was taken away meanwhile looks like one whose files have all been published.
        if !files.exists(&record.path(&folder))? {
            return Ok(());
        }
        match decided {
            Some(kind) => note(files, &owner, kind)?,
            None => warn!(
                "A commit to {} was cut off, and its staged files have been removed. The folder may be incomplete.",
                files.url(owner.parent()).escape_debug()
            ),
        }
    }
    // The record goes first, for the same reason.
    files.remove(&record.path(&folder))?;
    files.remove(&folder)?;
    files.remove(&Kind::Running.path(&owner))?;
    files.remove(&Kind::Abandoned.path(&owner))
}

fn note(files: &dyn FileSystem, owner: &Stage, outcome: Kind) -> Result<()> {
    files.write(&outcome.path(owner), b"")?;
    files.sync_folder(owner.parent())?;
    let result = if outcome == Kind::Committed { "complete" } else { "undone" };
    info!("A commit in {} was cut off, and is now {result}.", files.url(owner.parent()).escape_debug());
    Ok(())
}

/// `None` if someone has removed the staged files, which alone could show how far the commit came.
fn finish_or_undo(files: &dyn FileSystem, stage: &Stage) -> Result<Option<Kind>> {
    if !files.has_renames() && !stage.has_begun(files)? {
        return Ok(Some(Kind::Undone));
    }
    if stage.has_lost_files(files)? {
        return Ok(None);
    }
    Ok(Some(if stage.finish_or_undo(files)? { Kind::Committed } else { Kind::Undone }))
}

/// Removes the stages of dead runs from the folder that holds `own`. What cannot be removed is in no run's way.
pub fn sweep(files: &dyn FileSystem, own: &Stage, entries: &[Entry], now_ms: i64) {
    let folder = own.parent();
    let complain = |error: Error| warn!("What an earlier run staged is still there: {error}");
    for marker in Marker::all(folder, entries) {
        if matches!(marker.kind, Kind::Lock | Kind::Job) || !marker.has_expired(files, now_ms) {
            continue;
        }
        let removed = match marker.kind {
            Kind::Running | Kind::Abandoned => remove_stage_of(files, &marker, entries, own),
            _ => files.remove(&marker.path()),
        };
        removed.unwrap_or_else(complain);
    }
    for stage in markers::stages(folder, entries).iter().filter(|stage| stage.ends_with(SETTLING)) {
        remove_half_settled(files, stage, own).unwrap_or_else(complain);
    }
}

fn remove_half_settled(files: &dyn FileSystem, stage_folder: &str, own: &Stage) -> Result<()> {
    if Record::Commit.read(files, stage_folder)?.is_some() {
        return Ok(());
    }
    if Record::Creation.read(files, stage_folder)?.is_some() {
        return settle(files, stage_folder, Record::Creation, own);
    }
    files.remove(stage_folder)
}

fn remove_stage_of(files: &dyn FileSystem, marker: &Marker, entries: &[Entry], own: &Stage) -> Result<()> {
    let stage = &marker.stage;
    let abandoned = Kind::Abandoned.path(stage);
    // A run writes its record and then checks its lease. So either it sees this, or its record is found below.
    if marker.kind == Kind::Running {
        match files.rename(&marker.path(), &abandoned) {
            Err(_) if !files.exists(&marker.path())? => return Ok(()),
            renamed => renamed?,
        }
    }
    for folder in folders_of(stage, entries) {
        if Record::Commit.read(files, &folder)?.is_some() {
            // That is for the next run that has the lock.
            return Ok(());
        }
        if Record::Creation.read(files, &folder)?.is_some_and(|recorded| recorded.run == stage.run) {
            settle(files, &folder, Record::Creation, own)?;
        } else if !stage.is_resumable() {
            files.remove(&folder)?;
            info!("Removed {}, which a run that died had left.", files.url(&folder).escape_debug());
        }
    }
    files.remove(&abandoned)
}

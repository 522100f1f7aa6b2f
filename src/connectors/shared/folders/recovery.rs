//! Settles a load into a folder that was cut short.

use std::sync::Arc;

use super::lock;
use super::markers::Kind;
use super::record::Record;
use super::stage::{Identity, Stage};
use super::staged_run::{remove_leftovers, settle_own};
use crate::connectors::{Recovered, RunContext, RunOptions, UnfinishedLoad};
use crate::data::control::Control;
use crate::data::error::Result;
use crate::data::journal::Phase;
use crate::storage::{self, FileSystem};

/// `url` is any on the stage's file system.
pub fn recover(
    url: &str,
    unfinished: &UnfinishedLoad,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Recovered> {
    let (files, _) = storage::connect(url, &options.hadoop, context)?;
    let stage: Stage = unfinished.record()?;

    let mut phase = unfinished.phase;
    if phase == Phase::Committing {
        let has_committed = if stage.run.is_empty() {
            settle_by_journal(&files, &stage, &context.control)?
        } else {
            settle_by_record(&files, &stage, &context.control)?
        };
        let Some(has_committed) = has_committed else {
            if !stage.run.is_empty() {
                remove_leftovers(&files, &stage, false)?;
            }
            let url = files.url(&stage.folder);
            return Ok(Recovered::Unknown(format!("{url} has been removed, or a later run has written the folder")));
        };
        phase = if has_committed { Phase::Committed } else { Phase::Writing };
        (unfinished.settle)(phase)?;
    }
    let has_committed = phase == Phase::Committed;
    remove_leftovers(&files, &stage, options.safeguards.resume && !has_committed)?;
    Ok(if has_committed { Recovered::Committed(unfinished.totals) } else { Recovered::RolledBack })
}

/// Whether the run has committed. `None` if nothing can tell.
fn settle_by_record(files: &Arc<dyn FileSystem>, stage: &Stage, control: &Control) -> Result<Option<bool>> {
    if let Some(outcome) = settle_own(files, stage, control)? {
        return Ok(Some(outcome == Kind::Committed));
    }
    // Someone has removed the stage. The file that was published last still proves a commit.
    if let Some(last) = stage.publish.last()
        && last.identity.is_some()
        && files.status(&last.to)?.is_some_and(|found| Identity::of(&found) == last.identity)
    {
        return Ok(Some(true));
    }
    Ok(None)
}

/// The same for a run of a release that left no record in the folder, so that later runs have not seen its commit.
fn settle_by_journal(files: &Arc<dyn FileSystem>, stage: &Stage, control: &Control) -> Result<Option<bool>> {
    if stage.has_lost_files(files.as_ref())? {
        return Ok(None);
    }
    let settle = || {
        if !files.has_renames() && stage.is_overtaken(files.as_ref())? {
            return files.remove(&stage.folder).map(|()| None);
        }
        stage.finish_or_undo(files.as_ref()).map(Some)
    };
    if Record::of(stage) == Record::Creation {
        return settle();
    }
    let lock = lock::take(files, &Stage::inside(stage.parent(), "recovery"), control)?;
    let outcome = settle();
    lock.release()?;
    outcome
}

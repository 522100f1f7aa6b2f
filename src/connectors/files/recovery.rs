//! Settles a load into a folder that was cut short.

use super::config::FileSinkSpec;
use super::resume;
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::{Recovered, RunContext, RunOptions, UnfinishedLoad};
use crate::data::error::Result;
use crate::data::journal::Phase;
use crate::storage::{self, FileSystem};

pub fn recover(
    spec: &FileSinkSpec,
    unfinished: &UnfinishedLoad,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Recovered> {
    let (files, _) = storage::connect(&spec.url, &options.hadoop, context)?;
    let files = files.as_ref();
    let stage: Stage = unfinished.record()?;

    let mut phase = unfinished.phase;
    if phase == Phase::Committing {
        if has_lost_evidence(files, &stage)? {
            return Ok(Recovered::Unknown(format!("{} has been removed", files.url(&stage.folder))));
        }
        phase = finish_or_undo(files, &stage)?;
        (unfinished.settle)(phase)?;
    }
    if phase == Phase::Committed {
        files.remove(&stage.folder)?;
        return Ok(Recovered::Committed(unfinished.totals));
    }
    let will_be_resumed = options.safeguards.resume && resume::is_resumable(&stage);
    if !will_be_resumed {
        files.remove(&stage.folder)?;
    }
    Ok(Recovered::RolledBack)
}

/// Whether someone has removed the staged files, which alone could show how far the commit came.
fn has_lost_evidence(files: &dyn FileSystem, stage: &Stage) -> Result<bool> {
    if !files.has_renames() {
        return stage.has_lost_files(files);
    }
    let last_published = stage.publish.last().map_or("", |last| last.to.as_str());
    Ok(!files.exists(&stage.folder)? && !files.exists(last_published)?)
}

/// Gives the phase that the load is in afterwards.
fn finish_or_undo(files: &dyn FileSystem, stage: &Stage) -> Result<Phase> {
    if !files.has_renames() {
        // A published object cannot be taken back, so the only way is forward.
        stage.commit(files)?;
        return Ok(Phase::Committed);
    }
    if stage.is_published(files)? {
        return Ok(Phase::Committed);
    }
    stage.undo(files)?;
    Ok(Phase::Writing)
}

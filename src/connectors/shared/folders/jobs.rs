//! How the commit of a job, which locks only the folder above its tables, keeps other runs out of each table's folder.
//!
//! Under its lock, the job puts a marker into each table's folder, and then looks for that folder's own lock. Another
//! run puts up its lock and then looks for markers. If it finds one, it takes the lock above, which waits for the job's
//! commit or settles it.

use std::sync::Arc;

use super::lock;
use super::markers::{Kind, Marker};
use super::record::{self, Found, find_commit};
use super::stage::Stage;
use crate::data::control::Control;
use crate::data::error::Result;
use crate::storage::{Entry, FileSystem, LatePaths, join, split_last};

/// Stands for the job in a table's folder, where it has no stage.
fn presence(job: &Stage, table_folder: &str) -> Stage {
    Stage { run: job.run.clone(), ..Stage::inside(table_folder, "job") }
}

pub fn marker_path(job: &Stage, table_folder: &str) -> String {
    Kind::Job.path(&presence(job, table_folder))
}

/// What a job writes before its record: the folders of its tables in its stage, and its markers.
pub fn staged_paths(job: &Stage) -> LatePaths {
    let (stage, record) = (join(&job.folder, ""), record::folder_in(&job.folder));
    let marker = marker_path(job, "");
    Box::new(move |path| (path.starts_with(&stage) && !path.starts_with(&record)) || path.ends_with(&marker))
}

/// The markers of all jobs but the run `own`.
pub fn markers(folder: &str, entries: &[Entry], own: Option<&Stage>) -> Vec<Marker> {
    let mut markers = Marker::all(folder, entries);
    markers.retain(|marker| marker.kind == Kind::Job && own.is_none_or(|own| own.run != marker.stage.run));
    markers
}

/// Gives the job a table's folder until it removes its marker. It must have the lock of the folder above.
pub fn enter(files: &Arc<dyn FileSystem>, job: &Stage, table_folder: &str, control: &Control) -> Result<()> {
    files.write(&marker_path(job, table_folder), b"")?;
    let entries = files.list(table_folder)?;
    for stale in markers(table_folder, &entries, Some(job)) {
        files.remove(&stale.path())?;
    }
    let is_locked = Marker::all(table_folder, &entries).iter().any(|marker| marker.kind == Kind::Lock);
    if is_locked || !matches!(find_commit(files.as_ref(), table_folder, &entries, None)?, Found::NoCommit) {
        lock::take(files, &presence(job, table_folder), control)?.release()?;
    }
    Ok(())
}

pub fn leave(files: &dyn FileSystem, job: &Stage) -> Result<()> {
    for name in &job.tables {
        let marker = marker_path(job, &join(job.parent(), name));
        if files.exists(&marker)? {
            files.remove(&marker)?;
        }
    }
    Ok(())
}

/// Waits for the jobs that have left these markers in `folder`, or settles their commits, and removes the markers.
pub fn outwait(files: &Arc<dyn FileSystem>, folder: &str, markers: &[Marker], control: &Control) -> Result<()> {
    let above = split_last(folder).unwrap_or_default().0;
    let lock = lock::take(files, &Stage::inside(above, "recovery"), control)?;
    let removed = markers.iter().try_for_each(|marker| files.remove(&marker.path()));
    removed.and(lock.release())
}

//! A commit's renames, written into its stage before the first of them, so that any run can settle it.

use std::collections::BTreeSet;
use std::io::{self, BufWriter};

use super::markers::{self, Kind, Marker};
use super::stage::{Move, Stage};
use crate::data::error::{Error, Result};
use crate::storage::{Entry, FileSystem, from_io, join, split_last};

/// A folder of its own, since a new file in the stage would change the time from which the stage is known to be in use.
const FOLDER: &str = "record";
const WRITE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Record {
    /// Several renames into the folder that holds the stage. They need its lock.
    Commit,
    /// One rename that creates the target. It fails if another run has come first, so it needs no lock.
    Creation,
}

impl Record {
    pub const ALL: [Self; 2] = [Self::Commit, Self::Creation];

    pub fn of(stage: &Stage) -> Self {
        let is_in_stage = |path: &str| split_last(path).is_some_and(|(folder, _)| folder == stage.folder);
        match stage.publish.as_slice() {
            [only] if is_in_stage(&only.from) && !is_in_stage(&only.to) => Self::Creation,
            _ => Self::Commit,
        }
    }

    pub fn path(self, stage_folder: &str) -> String {
        join(&folder_in(stage_folder), if self == Self::Commit { "commit.json" } else { "creation.json" })
    }

    pub fn write(self, files: &dyn FileSystem, stage: &Stage) -> Result<()> {
        let path = self.path(&stage.folder);
        let mut file = BufWriter::with_capacity(WRITE_BYTES, files.create(&path)?);
        let written = serde_json::to_writer(&mut file, stage).map_err(io::Error::from);
        let closed = written.and_then(|()| file.into_inner()?.close());
        closed
            .map_err(|error| from_io(error).within(format_args!("cannot write {}", files.url(&path).escape_debug())))?;
        files.sync_folder(&folder_in(&stage.folder))
    }

    /// The stage as its run wrote it down. `None` also for a record that is cut short, which no rename has followed.
    pub fn read(self, files: &dyn FileSystem, stage_folder: &str) -> Result<Option<Stage>> {
        let path = self.path(stage_folder);
        if !files.exists(&path)? {
            return Ok(None);
        }
        let bytes = match files.read(&path) {
            Err(_) if !files.exists(&path)? => return Ok(None),
            bytes => bytes?,
        };
        match serde_json::from_slice::<Stage>(&bytes) {
            Ok(stage) if stage.run.chars().all(|letter| letter.is_ascii_alphanumeric()) => Ok(Some(stage)),
            Err(error) if error.is_eof() => Ok(None),
            _ => Err(damaged(files, stage_folder)),
        }
    }
}

pub fn folder_in(stage_folder: &str) -> String {
    join(stage_folder, FOLDER)
}

fn damaged(files: &dyn FileSystem, stage_folder: &str) -> Error {
    Error::storage(format!("the record of a commit in {} is damaged", files.url(stage_folder).escape_debug()))
        .and("That folder may hold old files of the target. Move it away, and import the whole table again")
}

/// The recorded moves, for a stage that is now at `stage_folder`. Another machine may have mounted it elsewhere.
///
/// Anyone who can write to the target can write a record, so no move may lead out of the stage or the target.
pub fn relocate(files: &dyn FileSystem, recorded: &Stage, stage_folder: &str) -> Result<Stage> {
    let target = split_last(stage_folder).unwrap_or_default().0;
    let mut passed = BTreeSet::from([stage_folder.to_owned()]);
    let mut rebase = |path: &str, old: &str, new: &str| {
        let rest = path.strip_prefix(&join(old, "")).ok_or_else(|| damaged(files, stage_folder))?;
        if rest.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err(damaged(files, stage_folder));
        }
        passed.extend(rest.match_indices('/').map(|(end, _)| join(new, &rest[..end])));
        Ok(join(new, rest))
    };
    let mut stage = Stage { folder: stage_folder.to_owned(), ..recorded.clone() };
    for Move { from, to, .. } in &mut stage.retire {
        *from = rebase(from, recorded.parent(), target)?;
        *to = rebase(to, &recorded.folder, stage_folder)?;
    }
    for Move { from, to, .. } in &mut stage.publish {
        *from = rebase(from, &recorded.folder, stage_folder)?;
        *to = rebase(to, recorded.parent(), target)?;
    }
    if passed.iter().any(|folder| files.is_link(folder)) {
        return Err(damaged(files, stage_folder));
    }
    Ok(stage)
}

/// What the stages in a listing show.
pub enum Found {
    NoCommit,
    /// The path of a stage whose commit is under way, or was cut off.
    Commit(String),
    /// A stage has gone or moved since the listing, which is therefore out of date.
    Change,
}

/// Looks for a [`Record::Commit`] in each stage but `own`.
pub fn find_commit(files: &dyn FileSystem, folder: &str, entries: &[Entry], own: Option<&Stage>) -> Result<Found> {
    let markers = Marker::all(folder, entries);
    for stage in markers::stages(folder, entries) {
        if own.is_some_and(|own| own.folder == stage) {
            continue;
        }
        // Another user's stage may be closed to this one, which matters only if its run has asked for the lock.
        let has_lock = markers.iter().any(|marker| marker.kind == Kind::Lock && marker.stage.folder == stage);
        let has_record = match files.exists(&Record::Commit.path(&stage)) {
            Err(error) if !error.is_transient && !has_lock => continue,
            has_record => has_record?,
        };
        if has_record && Record::Commit.read(files, &stage)?.is_some() {
            return Ok(Found::Commit(stage));
        }
        if !files.exists(&stage)? {
            return Ok(Found::Change);
        }
    }
    Ok(Found::NoCommit)
}

//! The hidden folder in which output is written, and the renames that publish it.
//!
//! A run has committed once all that it staged has left the stage. Until then every rename can be undone.
//! Where there are no renames nothing can be, so a commit that has begun is always finished.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tracing::warn;
use uuid::Uuid;

use super::jobs;
use crate::data::error::Result;
use crate::storage::{Entry, FileSystem, STAGE_PREFIX, join, side_by_side, split_last};

pub const SUCCESS_MARKER: &str = "_SUCCESS";
/// Starts the name of a stage that a later run may take over, after [`STAGE_PREFIX`].
pub const RESUMABLE: &str = "resume-";
/// Marker files of a commit without renames: it is planned, the journal knows of it, and it is done.
const ARMED: &str = "armed";
const BEGUN: &str = "committing";
const FINISHED: &str = "finished";
/// S3 gives an object's time in whole seconds, except in a listing.
pub const S3_ROUNDING_MS: i64 = 1000;

/// What tells a file from a later one of the same name. A rename keeps it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    length: u64,
    changed_ms: i64,
}

impl Identity {
    pub fn of(entry: &Entry) -> Option<Self> {
        if entry.is_folder { None } else { Some(Self { length: entry.length, changed_ms: entry.changed_ms }) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Move {
    pub from: String,
    pub to: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// In the commit of a job: the number of its table.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub table: usize,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Move {
    pub fn new(from: String, to: String) -> Self {
        Self { from, to, identity: None, table: 0 }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stage {
    pub folder: String,
    /// Tells the runs apart that use one stage in turn. Empty in the journal of a release that took no locks.
    #[serde(default)]
    pub run: String,
    /// What the run replaces, on its way into the stage.
    pub retire: Vec<Move>,
    /// What the run has written, on its way out.
    pub publish: Vec<Move>,
    /// For a job: the names of its tables' folders, which lie beside the stage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
}

pub fn new_run_id() -> String {
    Uuid::new_v4().simple().to_string()[..12].to_owned()
}

fn folder_of(path: &str) -> &str {
    split_last(path).unwrap_or_default().0
}

fn name_of(path: &str) -> &str {
    split_last(path).unwrap_or_default().1
}

impl Stage {
    pub fn inside(folder: &str, name: &str) -> Self {
        let folder = join(folder, &format!("{STAGE_PREFIX}{name}"));
        Self { folder, run: new_run_id(), retire: Vec::new(), publish: Vec::new(), tables: Vec::new() }
    }

    /// The folder that holds the stage.
    pub fn parent(&self) -> &str {
        folder_of(&self.folder)
    }

    pub fn is_resumable(&self) -> bool {
        name_of(&self.folder).strip_prefix(STAGE_PREFIX).is_some_and(|name| name.starts_with(RESUMABLE))
    }

    pub fn new_files(&self) -> String {
        join(&self.folder, "new")
    }

    /// Call it before a commit without renames.
    pub fn arm(&self, files: &dyn FileSystem) -> Result<()> {
        files.write(&join(&self.folder, ARMED), b"")
    }

    /// Passes the point after which a commit without renames is finished by whoever finds it.
    pub fn begin(&self, files: &dyn FileSystem) -> Result<()> {
        files.write(&join(&self.folder, BEGUN), b"")
    }

    pub fn has_begun(&self, files: &dyn FileSystem) -> Result<bool> {
        files.exists(&join(&self.folder, BEGUN))
    }

    /// Whether a commit without renames has come to its end.
    pub fn is_finished(&self, files: &dyn FileSystem) -> Result<bool> {
        files.exists(&join(&self.folder, FINISHED))
    }

    /// Whether somebody has removed the staged files, which alone could show how far the commit came.
    pub fn has_lost_files(&self, files: &dyn FileSystem) -> Result<bool> {
        if files.has_renames() {
            let source = self.publish.last().map_or(self.folder.as_str(), |last| folder_of(&last.from));
            return Ok(!files.exists(source)?);
        }
        let has = |name| files.exists(&join(&self.folder, name));
        let is_lost = |Move { from, to, .. }: &Move| Ok(!files.exists(from)? && !files.exists(to)?);
        Ok(!has(FINISHED)? && (!has(ARMED)? || side_by_side(&self.publish, is_lost)?.contains(&true)))
    }

    /// Whether a commit without renames would overwrite or remove data that was written after it was planned.
    pub fn is_overtaken(&self, files: &dyn FileSystem) -> Result<bool> {
        let Some(armed) = files.status(&join(&self.folder, ARMED))? else { return Ok(false) };
        if self.is_finished(files)? {
            return Ok(false);
        }
        let mut paths: Vec<_> = self.retire.iter().map(|old| &old.from).collect();
        paths.extend(self.publish.iter().map(|new| &new.to));
        let published: HashMap<_, _> = self.publish.iter().map(|new| (&new.to, &new.from)).collect();
        let is_later = |path: &&String| {
            let is_newer = |found: Entry| !found.is_hidden() && found.changed_ms > armed.changed_ms;
            let is_pending = published.get(*path).map_or(Ok(true), |staged| files.exists(staged))?;
            Ok(is_pending && files.status(path)?.is_some_and(is_newer))
        };
        Ok(side_by_side(&paths, is_later)?.contains(&true))
    }

    /// Commits without renames. It can be repeated. `_SUCCESS` is absent while old and new files are mixed.
    fn finish(&self, files: &dyn FileSystem) -> Result<()> {
        let finished = join(&self.folder, FINISHED);
        if files.exists(&finished)? {
            return Ok(());
        }
        let is_marker = |path: &str| path.ends_with(SUCCESS_MARKER);
        let (markers, others): (Vec<_>, Vec<_>) = self.publish.iter().partition(|moved| is_marker(&moved.to));
        let publish = |Move { from, to, .. }: &&Move| if files.exists(from)? { files.rename(from, to) } else { Ok(()) };
        let remove = |old: &Move| {
            if let Some(planned) = old.identity
                && let Some(found) = files.status(&old.from)?
                && (found.length != planned.length || found.changed_ms > planned.changed_ms + S3_ROUNDING_MS)
            {
                // A later run has written it.
                return Ok(());
            }
            files.remove(&old.from)
        };
        // The new markers are published last, so once the first has left the stage, all data is done.
        let has_data = match markers.first() {
            Some(marker) => !files.exists(&marker.from)?,
            None => false,
        };
        if !has_data {
            for old in self.retire.iter().filter(|old| is_marker(&old.from)) {
                remove(old)?;
            }
            side_by_side(&others, publish)?;
            let replaced: HashSet<_> = self.publish.iter().map(|moved| &moved.to).collect();
            side_by_side(&self.retire, |old| if replaced.contains(&old.from) { Ok(()) } else { remove(old) })?;
        }
        for marker in &markers {
            publish(marker)?;
        }
        files.write(&finished, b"")
    }

    pub fn commit(&self, files: &dyn FileSystem) -> Result<()> {
        if !files.has_renames() {
            return self.finish(files);
        }
        // Table by table, so that none is empty for longer than its own renames take.
        let mut moves: Vec<_> = self.retire.iter().chain(&self.publish).collect();
        moves.sort_by_key(|moved| moved.table);
        for Move { from, to, .. } in moves {
            files.rename(from, to)?;
        }
        let folders: BTreeSet<_> = self.publish.iter().filter_map(|moved| Some(split_last(&moved.to)?.0)).collect();
        if self.tables.is_empty() {
            return folders.into_iter().try_for_each(|folder| files.sync_folder(folder));
        }
        files.sync_folders(&Vec::from_iter(folders))
    }

    /// Renames go in order, so the last one decides.
    pub fn is_published(&self, files: &dyn FileSystem) -> Result<bool> {
        let Some(last) = self.publish.last() else { return Ok(false) };
        Ok(!files.exists(&last.from)?)
    }

    /// Settles a commit that has begun, and tells whether it has taken effect.
    pub fn finish_or_undo(&self, files: &dyn FileSystem) -> Result<bool> {
        if !files.has_renames() {
            // A published object cannot be taken back, so the only way is forward.
            self.finish(files)?;
            return Ok(true);
        }
        if self.is_published(files)? {
            return Ok(true);
        }
        self.undo(files)?;
        Ok(false)
    }

    /// Takes back the renames of a commit that did not finish. It can be repeated after any crash.
    ///
    /// It leaves every file that it cannot prove to be this run's.
    pub fn undo(&self, files: &dyn FileSystem) -> Result<()> {
        // A published file may bear a retired one's name, so all of them go back first.
        for Move { from, to, .. } in self.published_files(files)?.into_iter().rev() {
            files.rename(to, from)?;
        }
        let last_retired_ms = files.status(&self.folder)?.map_or(i64::MAX, |stage| stage.changed_ms);
        let mut retired = Vec::new();
        let mut is_rewritten = false;
        for old in &self.retire {
            let found = files.status(&old.from)?;
            if files.exists(&old.to)? {
                retired.push(old);
                is_rewritten |= found.is_some();
            } else if let Some(found) = found {
                let is_planned = old.identity.is_some() && old.identity == Identity::of(&found);
                is_rewritten |= !is_planned && !found.is_folder && found.changed_ms > last_retired_ms;
            }
        }
        // If another run has taken the stage meanwhile, the files that look rewritten are that run's.
        if is_rewritten && !retired.is_empty() && files.exists(&self.folder)? {
            return self.set_aside(files, &retired);
        }
        for Move { from, to, .. } in retired {
            files.rename(to, from)?;
        }
        Ok(())
    }

    /// The moves that have taken place, and whose file is still there.
    fn published_files(&self, files: &dyn FileSystem) -> Result<Vec<&Move>> {
        let mut own = Vec::new();
        for moved in &self.publish {
            if files.exists(&moved.from)? {
                continue;
            }
            let Some(found) = files.status(&moved.to)? else { continue };
            let is_own = match moved.identity {
                Some(identity) => Identity::of(&found) == Some(identity),
                // A run that has come to this new table since has changed its time.
                None if found.is_folder
                    && !self.tables.is_empty()
                    && files.exists(&jobs::marker_path(self, &moved.to))? =>
                {
                    true
                }
                // The staged folder changed when the file left it. What a later run has written is newer than that.
                None => files.status(folder_of(&moved.from))?.is_some_and(|left| found.changed_ms <= left.changed_ms),
            };
            if is_own {
                own.push(moved);
            }
        }
        Ok(own)
    }

    /// Old files must not mix with those of a later writer, and may still be the only copy of their rows.
    fn set_aside(&self, files: &dyn FileSystem, retired: &[&Move]) -> Result<()> {
        let folder = join(self.parent(), &format!(".replaced-{}", new_run_id()));
        files.make_folder(&folder)?;
        for Move { from, to, .. } in retired {
            files.rename(to, &join(&folder, &format!("{}-{}", name_of(to), name_of(from))))?;
        }
        warn!(
            "{} was written again after a commit to it was cut off. The old files that the commit had moved are in {}",
            files.url(self.parent()).escape_debug(),
            files.url(&folder).escape_debug()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::data::context::UserContext;
    use crate::data::hadoop::HadoopSpec;
    use crate::storage;

    #[test]
    fn a_replacement_cut_short_after_any_rename_is_undone_or_complete() {
        for renames in 0..=4 {
            let folder = tempfile::tempdir().unwrap();
            let (files, target) = storage::connect(
                folder.path().to_str().unwrap(),
                &HadoopSpec::default(),
                &UserContext::of_this_process(),
            )
            .unwrap();
            let mut stage = Stage::inside(&target, "run");
            files.make_folder(&stage.new_files()).unwrap();
            for name in ["a", "b"] {
                let live = join(&target, name);
                let new = join(&stage.new_files(), name);
                fs::write(&live, "old").unwrap();
                fs::write(&new, "new").unwrap();
                stage.retire.push(Move::new(live.clone(), join(&stage.folder, name)));
                stage.publish.push(Move::new(new, live));
            }
            for Move { from, to, .. } in stage.retire.iter().chain(&stage.publish).take(renames) {
                files.rename(from, to).unwrap();
            }
            assert_eq!(stage.is_published(files.as_ref()).unwrap(), renames == 4);
            if renames < 4 {
                stage.undo(files.as_ref()).unwrap();
                stage.undo(files.as_ref()).unwrap();
            }
            let content = ["a", "b"].map(|name| fs::read_to_string(join(&target, name)).unwrap());
            assert_eq!(content, [if renames == 4 { "new" } else { "old" }; 2]);
        }
    }
}

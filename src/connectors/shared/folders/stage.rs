//! The hidden folder in which output is written, and the renames that publish it.
//!
//! A run has committed once all that it staged has left the stage. Until then every rename can be undone.
//! Where there are no renames nothing can be, so a commit that has begun is always finished.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::data::error::Result;
use crate::storage::{FileSystem, STAGE_PREFIX, join, side_by_side, split_last};

pub const SUCCESS_MARKER: &str = "_SUCCESS";
/// Marker files of a commit without renames. The first is written before the commit, and the second after it.
const ARMED: &str = "armed";
const FINISHED: &str = "finished";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Move {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stage {
    pub folder: String,
    /// What the run replaces, on its way into the stage.
    pub retire: Vec<Move>,
    /// What the run has written, on its way out.
    pub publish: Vec<Move>,
}

impl Stage {
    pub fn inside(folder: &str, run: &str) -> Self {
        Self { folder: join(folder, &format!("{STAGE_PREFIX}{run}")), retire: Vec::new(), publish: Vec::new() }
    }

    pub fn new_files(&self) -> String {
        join(&self.folder, "new")
    }

    /// Call it before a commit without renames.
    pub fn arm(&self, files: &dyn FileSystem) -> Result<()> {
        files.write(&join(&self.folder, ARMED), b"")
    }

    /// Whether somebody has removed what a commit without renames still needs.
    pub fn has_lost_files(&self, files: &dyn FileSystem) -> Result<bool> {
        let has = |name| files.exists(&join(&self.folder, name));
        let is_lost = |Move { from, to }: &Move| Ok(!files.exists(from)? && !files.exists(to)?);
        Ok(!has(FINISHED)? && (!has(ARMED)? || side_by_side(&self.publish, is_lost)?.contains(&true)))
    }

    /// Commits without renames. It can be repeated. `_SUCCESS` is absent while old and new files are mixed.
    fn finish(&self, files: &dyn FileSystem) -> Result<()> {
        let finished = join(&self.folder, FINISHED);
        if files.exists(&finished)? {
            return Ok(());
        }
        let is_marker = |path: &str| path.ends_with(SUCCESS_MARKER);
        let (markers, others): (Vec<_>, Vec<_>) = self.publish.iter().partition(|moved| is_marker(&moved.to));
        let publish = |Move { from, to }: &&Move| if files.exists(from)? { files.rename(from, to) } else { Ok(()) };
        // The new marker is published last, so once it has left the stage, all else is done.
        let is_done = match markers.first() {
            Some(marker) => !files.exists(&marker.from)?,
            None => false,
        };
        if !is_done {
            for old in self.retire.iter().filter(|old| is_marker(&old.from)) {
                files.remove(&old.from)?;
            }
            side_by_side(&others, publish)?;
            let replaced: HashSet<_> = self.publish.iter().map(|moved| &moved.to).collect();
            side_by_side(
                &self.retire,
                |old| if replaced.contains(&old.from) { Ok(()) } else { files.remove(&old.from) },
            )?;
            for marker in &markers {
                publish(marker)?;
            }
        }
        files.write(&finished, b"")
    }

    pub fn commit(&self, files: &dyn FileSystem) -> Result<()> {
        if !files.has_renames() {
            return self.finish(files);
        }
        for Move { from, to } in self.retire.iter().chain(&self.publish) {
            files.rename(from, to)?;
        }
        let folders: BTreeSet<_> = self.publish.iter().filter_map(|moved| Some(split_last(&moved.to)?.0)).collect();
        for folder in folders {
            files.sync_folder(folder)?;
        }
        Ok(())
    }

    /// Renames go in order, so the last one decides.
    pub fn is_published(&self, files: &dyn FileSystem) -> Result<bool> {
        let Some(last) = self.publish.last() else { return Ok(false) };
        Ok(!files.exists(&last.from)?)
    }

    /// Takes back the renames of a commit that did not finish. It can be repeated after any crash.
    pub fn undo(&self, files: &dyn FileSystem) -> Result<()> {
        // A published file may bear a retired one's name, so all of them go back first.
        for Move { from, to } in self.publish.iter().rev() {
            if !files.exists(from)? && files.exists(to)? {
                files.rename(to, from)?;
            }
        }
        for Move { from, to } in &self.retire {
            if files.exists(to)? {
                files.rename(to, from)?;
            }
        }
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
                stage.retire.push(Move { from: live.clone(), to: join(&stage.folder, name) });
                stage.publish.push(Move { from: new, to: live });
            }
            for Move { from, to } in stage.retire.iter().chain(&stage.publish).take(renames) {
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

//! The files that a task writes: each attempt into a folder of its own, inside the run's stage.

use std::collections::BTreeSet;

use crate::connectors::Attempt;
use crate::data::error::Result;
use crate::storage::{self, FileSystem, join};

pub fn folder_of(stage: &str, attempt: u64) -> String {
    join(stage, &format!("attempt-{attempt}"))
}

/// Moves the files of the attempts that count. The files of any other attempt go with the stage.
pub fn take_in(files: &dyn FileSystem, stage: &str, into: &str, attempts: &[Attempt]) -> Result<()> {
    let mut moves = Vec::new();
    for Attempt { number, receipts, .. } in attempts {
        let names = receipts.iter().flat_map(|receipt| &receipt.files).map(|file| &file.name);
        moves.extend(names.map(|name| (join(&folder_of(stage, *number), name), name)));
    }
    files.make_folder(into)?;
    let subfolders: BTreeSet<_> = moves.iter().filter_map(|(_, name)| Some(name.rsplit_once('/')?.0)).collect();
    storage::side_by_side(&Vec::from_iter(subfolders), |folder| files.make_folder(&join(into, folder)))?;
    storage::side_by_side(&moves, |(from, name)| files.rename(from, &join(into, name)))?;
    Ok(())
}

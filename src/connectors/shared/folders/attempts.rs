//! The files that a task writes: each attempt into a folder of its own, inside the run's stage.

use std::sync::Arc;

use super::parts::Parts;
use crate::connectors::{Attempt, Load, Receipt, Writer};
use crate::data::error::Result;
use crate::formats::lobs;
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
    let has_lobs = moves.iter().any(|(_, name)| name.starts_with(lobs::FOLDER));
    files.make_folder(&if has_lobs { join(into, lobs::FOLDER) } else { into.to_owned() })?;
    storage::side_by_side(&moves, |(from, name)| files.rename(from, &join(into, name)))?;
    Ok(())
}

pub struct AttemptLoad {
    pub files: Arc<dyn FileSystem>,
    pub parts: Parts,
}

impl Load for AttemptLoad {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.files.make_folder(&self.parts.folder)?;
        self.parts.writer(part)
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        self.files.remove(&self.parts.folder)
    }
}

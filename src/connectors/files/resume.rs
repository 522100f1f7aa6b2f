//! What an import leaves in its stage, so that another can go on from its finished splits.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tracing::warn;

use crate::connectors::shared::folders::manifests::read_json;
use crate::connectors::shared::folders::stage::{RESUMABLE, Stage};
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{ReadPlan, Receipt};
use crate::data::error::Result;
use crate::data::schema::Column;
use crate::formats::{checksum, lobs};
use crate::storage::{FileSystem, join};

const PLAN: &str = "plan.json";
const DONE: &str = "done";

/// A cut comes back from a file and goes into SQL, so it must be a number or a plain string.
static LITERAL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(-?[0-9][0-9.eE+-]*|(_utf8mb4 x|x|X)?'([^'\\]|'')*')$").ok());

/// What a run must have in common with the one that it resumes.
#[derive(Serialize, Deserialize)]
pub struct StagedPlan {
    pub fingerprint: u64,
    pub columns: Vec<Column>,
    #[serde(rename = "findings")]
    pub read: ReadPlan,
}

/// The same for every run on one target.
pub fn stage(folder: &str, target: &str) -> Stage {
    Stage::inside(folder, &format!("{RESUMABLE}{:016x}", checksum::of_bytes(target.as_bytes())))
}

/// The plan that a failed run with the same `fingerprint` has left in its stage.
pub fn earlier_plan(files: &dyn FileSystem, stage: &Stage, fingerprint: u64) -> Result<Option<StagedPlan>> {
    let path = join(&stage.folder, PLAN);
    if !files.exists(&path)? {
        return Ok(None);
    }
    let is_literal = |cut: &String| LITERAL.as_ref().is_some_and(|literal| literal.is_match(cut));
    if let Ok(plan) = read_json::<StagedPlan>(files, &path)
        && plan.fingerprint == fingerprint
        && plan.read.cuts.iter().flatten().all(is_literal)
    {
        return Ok(Some(plan));
    }
    warn!("Starting from the beginning: the failed run had other options, or splits that cannot be used again.");
    Ok(None)
}

/// Whether the stage still holds the splits of `plan`. Another run may have had it since that was read.
pub fn has_plan(files: &dyn FileSystem, stage: &Stage, plan: &StagedPlan) -> bool {
    let found = read_json::<StagedPlan>(files, &join(&stage.folder, PLAN));
    found.is_ok_and(|found| serde_json::json!(found) == serde_json::json!(plan))
}

/// Gives the receipts of the splits that are complete, removes all else from the stage, and writes `plan` into it.
pub fn take_over(files: &dyn FileSystem, stage: &Stage, plan: &StagedPlan) -> Result<Vec<Receipt>> {
    let done = join(&stage.folder, DONE);
    let new = stage.new_files();
    files.make_folder(&done)?;
    files.make_folder(&new)?;
    let mut lengths = lengths(files, &new)?;
    let mut receipts = Vec::new();
    for entry in files.list(&done)? {
        let path = join(&done, &entry.name);
        match read_json::<Receipt>(files, &path)
            .ok()
            .filter(|receipt| receipt.files.iter().all(|file| is_whole(file, &lengths)))
        {
            Some(receipt) => receipts.push(receipt),
            None => files.remove(&path)?,
        }
    }
    lengths.retain(|name, _| receipts.iter().flat_map(|receipt| &receipt.files).all(|file| file.name != *name));
    for name in lengths.keys() {
        files.remove(&join(&new, name))?;
    }
    for entry in files.list(&stage.folder)? {
        let path = join(&stage.folder, &entry.name);
        if path != done && path != new {
            files.remove(&path)?;
        }
    }
    files.write(&join(&stage.folder, PLAN), serde_json::json!(plan).to_string().as_bytes())?;
    Ok(receipts)
}

pub fn record(files: &dyn FileSystem, stage: &Stage, receipt: &Receipt) -> Result<()> {
    files.write(
        &join(&stage.folder, &format!("{DONE}/{}.json", receipt.part)),
        serde_json::json!(receipt).to_string().as_bytes(),
    )
}

/// The length of each file in a staged folder, by its name. Files of large objects are among them.
pub fn lengths(files: &dyn FileSystem, folder: &str) -> Result<HashMap<String, u64>> {
    let mut lengths = HashMap::new();
    for entry in files.list(folder)? {
        let is_partition = entry.name.contains('=') && !entry.is_hidden();
        if entry.is_folder && (is_partition || entry.name == lobs::FOLDER) {
            let inner = self::lengths(files, &join(folder, &entry.name))?;
            lengths.extend(inner.into_iter().map(|(name, length)| (join(&entry.name, &name), length)));
        } else {
            lengths.insert(entry.name, entry.length);
        }
    }
    Ok(lengths)
}

/// The same for the files that a reader takes for data.
pub fn data_lengths(files: &dyn FileSystem, folder: &str) -> Result<HashMap<String, u64>> {
    let mut lengths = lengths(files, folder)?;
    lengths.retain(|name, _| !name.split('/').any(|part| part.starts_with(['_', '.'])));
    Ok(lengths)
}

pub fn is_whole(file: &FileFacts, lengths: &HashMap<String, u64>) -> bool {
    file.bytes.is_some_and(|(length, _)| lengths.get(&file.name) == Some(&length))
}

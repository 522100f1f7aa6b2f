//! What an import leaves in its stage, so that another can go on from its finished splits.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::manifests::read_json;
use super::stage::Stage;
use crate::connectors::Receipt;
use crate::connectors::shared::manifest::{FileFacts, Findings};
use crate::data::error::Result;
use crate::data::schema::Column;
use crate::engine::TransferSpec;
use crate::formats::{checksum, lobs};
use crate::storage::{FileSystem, join, split_last};

const PLAN: &str = "plan.json";
const DONE: &str = "done";

/// A cut comes back from a file and goes into SQL, so it must be a number or a plain string.
static LITERAL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(-?[0-9][0-9.eE+-]*|(_utf8mb4 x|x|X)?'([^'\\]|'')*')$").ok());

#[derive(Serialize, Deserialize)]
struct Plan {
    fingerprint: u64,
    columns: Vec<Column>,
    findings: Findings,
}

/// The same for every run on one target.
pub fn stage(folder: &str, target: &str) -> Stage {
    Stage::inside(folder, &format!("resume-{:016x}", checksum::of_bytes(target.as_bytes())))
}

pub fn is_resumable(stage: &Stage) -> bool {
    split_last(&stage.folder).is_some_and(|(_, name)| name.contains("-resume-"))
}

fn fingerprint(spec: &TransferSpec) -> u64 {
    let TransferSpec { source, sink, parallelism, time_zone, java_types, accept, .. } = spec;
    checksum::of_bytes(
        serde_json::json!([source, sink, parallelism.splits, time_zone, java_types, accept]).to_string().as_bytes(),
    )
}

/// The findings and the columns of the same run, if one has died.
pub fn earlier_findings(
    files: &dyn FileSystem,
    stage: &Stage,
    spec: &TransferSpec,
) -> Result<Option<(Findings, Vec<Column>)>> {
    let path = join(&stage.folder, PLAN);
    if !files.exists(&path)? {
        return Ok(None);
    }
    let is_literal = |cut: &String| LITERAL.as_ref().is_some_and(|literal| literal.is_match(cut));
    let plan = read_json::<Plan>(files, &path).ok().filter(|plan| plan.fingerprint == fingerprint(spec));
    let findings = plan
        .map(|plan| (plan.findings, plan.columns))
        .filter(|(findings, _)| findings.cuts.iter().flatten().all(is_literal));
    if findings.is_none() {
        warn!("Starting from the beginning: the run that died had other flags, or cuts that cannot be used again.");
    }
    Ok(findings)
}

/// Gives the splits that are whole, and removes all else.
pub fn take_over(
    files: &dyn FileSystem,
    stage: &Stage,
    spec: &TransferSpec,
    columns: &[Column],
    findings: &Findings,
) -> Result<Vec<Receipt>> {
    let done = join(&stage.folder, DONE);
    let new = stage.new_files();
    [&done, &new].into_iter().try_for_each(|folder| files.make_folder(folder))?;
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
    lengths.keys().try_for_each(|name| files.remove(&join(&new, name)))?;
    files
        .list(&stage.folder)?
        .iter()
        .map(|entry| join(&stage.folder, &entry.name))
        .filter(|path| ![&done, &new].contains(&path))
        .try_for_each(|path| files.remove(&path))?;
    let plan = Plan { fingerprint: fingerprint(spec), columns: columns.to_vec(), findings: findings.clone() };
    files.write(&join(&stage.folder, PLAN), serde_json::json!(plan).to_string().as_bytes()).map(|()| receipts)
}

pub fn record(files: &dyn FileSystem, stage: &Stage, receipt: &Receipt) -> Result<()> {
    files.write(
        &join(&stage.folder, &format!("{DONE}/{}.json", receipt.part)),
        serde_json::json!(receipt).to_string().as_bytes(),
    )
}

/// Of all that a folder in the stage holds, with its large objects one by one.
pub fn lengths(files: &dyn FileSystem, folder: &str) -> Result<HashMap<String, u64>> {
    let mut lengths: HashMap<_, _> = files.list(folder)?.into_iter().map(|entry| (entry.name, entry.length)).collect();
    if lengths.remove(lobs::FOLDER).is_some() {
        lengths.extend(
            files
                .list(&join(folder, lobs::FOLDER))?
                .into_iter()
                .map(|entry| (join(lobs::FOLDER, &entry.name), entry.length)),
        );
    }
    Ok(lengths)
}

pub fn is_whole(file: &FileFacts, lengths: &HashMap<String, u64>) -> bool {
    file.bytes.is_some_and(|(length, _)| lengths.get(&file.name) == Some(&length))
}

//! What a run leaves in its snapshot for later runs: its id, what it has filled, and its checkpoint.
//!
//! The table's properties have a copy of the latest notes, for the day when another engine has expired that snapshot.

use std::collections::{BTreeSet, HashMap};

use iceberg::spec::{Operation, SnapshotRef};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::warn;
use uuid::Uuid;

use super::avro;
use super::files::Files;
use super::rows::Filling;
use super::table::Table;
use crate::data::error::{Error, Result};
use crate::data::table_checkpoint::TableCheckpoint;

const RUN: &str = "ladle.run-id";
const LOAD: &str = "ladle.load";
const CHECKPOINT_PREFIX: &str = "ladle.checkpoint.";
/// In a summary: the run has replaced all rows, and with them those of every earlier checkpoint.
const REPLACED: &str = "ladle.replaced";
/// A lookback window is too large for a summary, so it is in the header of the snapshot's manifest list.
pub const WINDOW: &str = "ladle.window";
const MOST_COPIED_CHECKPOINTS: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoadNote {
    /// It also has the columns that earlier runs have filled, as long as the table has those.
    pub filling: Filling,
    /// The ids of the fields that this run has filled.
    pub filled: BTreeSet<i32>,
    /// Stands for the job and its table, if they have put all rows there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maker: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub masks: Option<String>,
    /// Set where it has decided values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// An incremental run's step.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    /// Stands for the rows that it is of, among all that the table gets.
    pub source: u64,
    pub checkpoint: TableCheckpoint,
    /// The time of the table's checkpoint as the run was planned.
    pub after_ms: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct PropertyCopy {
    sequence: i64,
    note: serde_json::Value,
}

fn summary_of(snapshot: &SnapshotRef) -> &HashMap<String, String> {
    &snapshot.summary().additional_properties
}

/// Whether it only moves rows between files, as a compaction does.
pub fn keeps_the_rows(snapshot: &SnapshotRef) -> bool {
    snapshot.summary().operation == Operation::Replace
}

fn checkpoint_key(source: u64) -> String {
    format!("{CHECKPOINT_PREFIX}{source:016x}")
}

fn parse<T: DeserializeOwned>(key: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| Error::invalid(format!("its {key} is damaged: {cause}")))
}

pub fn has_run(table: &Table, run: Uuid) -> bool {
    let id = run.to_string();
    table.metadata.snapshots().any(|snapshot| summary_of(snapshot).get(RUN) == Some(&id))
}

/// The latest note that still holds, with its snapshot unless that has expired.
fn find<'a, T: DeserializeOwned>(table: &'a Table, key: &str) -> Result<Option<(T, Option<&'a SnapshotRef>)>> {
    let mut oldest = None;
    for snapshot in table.ancestors() {
        let summary = summary_of(snapshot);
        if let Some(text) = summary.get(key) {
            return Ok(Some((parse(key, text)?, Some(snapshot))));
        }
        if summary.contains_key(REPLACED) || summary.get("total-data-files").is_some_and(|count| count == "0") {
            return Ok(None);
        }
        oldest = Some(snapshot);
    }
    let Some((oldest, text)) = oldest.filter(|it| it.parent_snapshot_id().is_some()).zip(table.text(key)) else {
        return Ok(None);
    };
    let copy: PropertyCopy = parse(key, text)?;
    let is_rolled_back = copy.sequence >= oldest.sequence_number();
    if is_rolled_back && key == LOAD {
        return Ok(None);
    }
    if is_rolled_back {
        return Err(Error::invalid("its last increment was rolled back, and any checkpoint before that has expired")
            .and(format!("Remove its property {key}, and say after which value the rows are missing"))
            .hint("Give it as {start_after}"));
    }
    Ok(Some((parse(key, &copy.note.to_string())?, None)))
}

pub struct LastLoad {
    pub note: LoadNote,
    /// Whether nobody is known to have changed a row since.
    pub is_untouched: bool,
}

pub fn last_load(table: &Table) -> Result<Option<LastLoad>> {
    let is_untouched = table.ancestors().take_while(|it| !summary_of(it).contains_key(LOAD)).all(keeps_the_rows);
    Ok(find(table, LOAD)?.map(|(note, snapshot)| LastLoad { note, is_untouched: is_untouched && snapshot.is_some() }))
}

/// What the latest run has filled, whether or not its rows are still there. Iceberg never gives a field's id again.
pub fn copied_filling(table: &Table) -> Filling {
    let copy = table.text(LOAD).and_then(|text| serde_json::from_str::<PropertyCopy>(text).ok());
    copy.and_then(|copy| LoadNote::deserialize(copy.note).ok()).unwrap_or_default().filling
}

pub fn checkpoint_time(table: &Table, source: u64) -> Result<Option<i64>> {
    Ok(find::<TableCheckpoint>(table, &checkpoint_key(source))?.map(|(checkpoint, _)| checkpoint.time_ms))
}

pub fn checkpoint(table: &Table, source: u64, files: &Files) -> Result<Option<TableCheckpoint>> {
    let Some((checkpoint, snapshot)) = find::<TableCheckpoint>(table, &checkpoint_key(source))? else {
        return Ok(None);
    };
    let Some(snapshot) = snapshot else {
        warn!("The last run's snapshot has expired, so rows that were committed late at that time are not looked for.");
        return Ok(Some(checkpoint));
    };
    let window = avro::header(&files.read(snapshot.manifest_list())?)?.remove(WINDOW);
    let window = window.map(|window| parse(WINDOW, &String::from_utf8_lossy(&window))).transpose()?;
    Ok(Some(TableCheckpoint { window, ..checkpoint }))
}

fn copied_checkpoints(table: &Table) -> Result<Vec<(&String, PropertyCopy)>> {
    let copies = table.metadata.properties().iter().filter(|(key, _)| key.starts_with(CHECKPOINT_PREFIX));
    copies.map(|(key, text)| Ok((key, parse(key, text)?))).collect()
}

/// The latest of each source, whether or not its rows are still there.
pub fn all_checkpoints(table: &Table) -> Result<Vec<TableCheckpoint>> {
    copied_checkpoints(table)?.into_iter().map(|(key, copy)| parse(key, &copy.note.to_string())).collect()
}

/// What one snapshot adds.
#[derive(Default)]
pub struct NewNotes {
    pub summary: HashMap<String, String>,
    pub properties: HashMap<String, String>,
    pub stale_properties: Vec<String>,
}

impl NewNotes {
    pub fn new(
        table: &Table,
        run: Uuid,
        load: Option<&LoadNote>,
        progress: Option<&Progress>,
        replaces: bool,
    ) -> Result<Self> {
        let mut notes = Self::default();
        notes.summary.insert(RUN.to_owned(), run.to_string());
        if replaces {
            notes.summary.insert(REPLACED.to_owned(), "true".to_owned());
        }
        let load = load.map(|load| (LOAD.to_owned(), serde_json::json!(load)));
        let checkpoint = progress.map(|Progress { source, checkpoint, .. }| {
            (checkpoint_key(*source), serde_json::json!(TableCheckpoint { window: None, ..checkpoint.clone() }))
        });
        for (key, note) in load.into_iter().chain(checkpoint) {
            notes.summary.insert(key.clone(), note.to_string());
            let copy = PropertyCopy { sequence: table.metadata.next_sequence_number(), note };
            notes.properties.insert(key, serde_json::json!(copy).to_string());
        }
        let mut others = copied_checkpoints(table)?;
        others.retain(|(key, _)| !notes.properties.contains_key(*key));
        others.sort_by_key(|(_, copy)| std::cmp::Reverse(copy.sequence));
        let kept = if replaces { 0 } else { MOST_COPIED_CHECKPOINTS };
        notes.stale_properties = others.into_iter().skip(kept).map(|(key, _)| key.clone()).collect();
        Ok(notes)
    }
}

/// Whether a later run starts from this snapshot's notes.
pub fn is_a_loads(snapshot: &SnapshotRef) -> bool {
    summary_of(snapshot).contains_key(LOAD)
}

//! The data files that a path means: a file, a folder with or without partitions, or what a pattern matches.

use globset::GlobMatcher;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::provenance::Provenance;
use crate::connectors::shared::folders::lock::list_whole;
use crate::connectors::shared::folders::markers::{Kind, Marker};
use crate::connectors::shared::folders::partitions::DEFAULT_PARTITION;
use crate::connectors::shared::folders::table_formats::{check_entries, check_folders_above};
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::formats::options::FileFormat;
use crate::storage::{self, Entry, FileSystem, STAGE_PREFIX, join, split_last};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

#[derive(Clone, Serialize, Deserialize)]
pub struct DataFile {
    pub path: String,
    pub length: u64,
    pub changed_ms: i64,
    pub partition: Vec<PartitionValue>,
    /// What a manifest says of it.
    pub provenance: Option<Provenance>,
}

impl DataFile {
    /// As the manifests of `folder` have it, with the folders of its partition.
    pub fn name_in(&self, folder: &str) -> &str {
        self.path.strip_prefix(&join(folder, "")).unwrap_or(self.name())
    }

    pub fn name(&self) -> &str {
        split_last(&self.path).unwrap_or_default().1
    }

    pub fn written_format(&self) -> Option<&FileFormat> {
        self.provenance.as_ref()?.format.as_ref()
    }
}

/// From a folder named `column=value`.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartitionValue {
    pub column: String,
    pub value: Option<String>,
    /// Whether the user's own path has that folder. All rows then have this value, and a table need not keep it.
    pub is_named: bool,
}

pub struct Listing {
    /// The data files, in the order of their paths.
    pub inputs: Vec<DataFile>,
    /// The folders that were searched for inputs.
    pub folders: Vec<(String, Choice)>,
    /// When the first of the runs that are writing into these folders began.
    pub oldest_stage_ms: Option<i64>,
}

/// Which files of a folder are inputs.
#[derive(Clone)]
pub enum Choice {
    All,
    Matching(GlobMatcher),
}

impl Choice {
    pub fn takes(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Matching(pattern) => pattern.is_match(name),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Partitions {
    Enter,
    Refuse,
}

pub fn list_inputs(files: &dyn FileSystem, path: &str, partitions: Partitions, control: &Control) -> Result<Listing> {
    let mut searched = Vec::new();
    let (mut pending, named_depth) = match files.status(path)? {
        Some(entry) => (vec![(path.to_owned(), entry)], path.split('/').count()),
        None => (
            expand(files, path, &mut searched, control)?,
            path.split('/').take_while(|name| !name.contains(WILDCARDS)).count(),
        ),
    };
    if pending.is_empty() {
        return Err(Error::storage(format!("{} does not exist. Check the path", files.url(path).escape_debug())));
    }
    // One match in each folder tells of the folders above them all.
    let mut matches: Vec<_> = pending.iter().map(|(path, _)| path.as_str()).collect();
    matches.dedup_by_key(|path| split_last(path).map(|(folder, _)| folder));
    for path in matches {
        check_folders_above(files, path)?;
    }

    let mut listing = Listing { inputs: Vec::new(), folders: searched, oldest_stage_ms: None };
    while let Some((path, entry)) = pending.pop() {
        if !entry.is_folder {
            let partition = partition_of(&path, named_depth);
            listing.inputs.push(DataFile {
                path,
                length: entry.length,
                changed_ms: entry.changed_ms,
                partition,
                provenance: None,
            });
            continue;
        }
        let entries = list_whole(files, &path, control)?;
        check_entries(files, &path, &entries)?;
        listing.oldest_stage_ms =
            oldest_stage_ms(files, &path, &entries).into_iter().chain(listing.oldest_stage_ms).min();
        for entry in entries {
            let is_partition = entry.is_folder && !entry.name.starts_with('.') && key_and_value(&entry.name).is_some();
            if entry.is_hidden() && !is_partition {
                continue;
            }
            let inner = join(&path, &entry.name);
            if entry.is_folder && (!is_partition || partitions == Partitions::Refuse) {
                return Err(Error::storage(format!(
                    "{} is a folder inside the input, and its rows would be missed. Move it away, or end the path with /*",
                    files.url(&inner).escape_debug()
                )));
            }
            pending.push((inner, entry));
        }
        listing.folders.push((path, Choice::All));
    }
    listing.inputs.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(listing)
}

/// Leaves out the stage of a run that is known to be dead, since its files will never be published.
fn oldest_stage_ms(files: &dyn FileSystem, folder: &str, entries: &[Entry]) -> Option<i64> {
    let mut dead = Marker::all(folder, entries);
    dead.retain(|marker| marker.kind == Kind::Running && !marker.stage.is_resumable());
    dead.retain(|marker| files.is_held(&marker.path()) == Some(false));
    let is_dead = |stage: &Entry| dead.iter().any(|marker| marker.stage.folder == join(folder, &stage.name));
    let stages = entries.iter().filter(|entry| entry.is_folder && entry.name.starts_with(STAGE_PREFIX));
    stages.filter(|stage| !is_dead(stage)).map(|stage| stage.changed_ms).min()
}

/// The keys of the folders that lead to a data file. `None` if it finds none.
pub fn partition_keys(files: &dyn FileSystem, folder: &str) -> Result<Option<Vec<String>>> {
    for entry in files.list(folder)?.iter().filter(|entry| !entry.is_hidden()) {
        let Some((key, _)) = key_and_value(&entry.name).filter(|_| entry.is_folder) else {
            return Ok(Some(Vec::new()));
        };
        if let Some(inner) = partition_keys(files, &join(folder, &entry.name))? {
            return Ok(Some([vec![percent_decode_str(key).decode_utf8_lossy().into_owned()], inner].concat()));
        }
    }
    Ok(None)
}

fn key_and_value(name: &str) -> Option<(&str, &str)> {
    name.split_once('=').filter(|(key, _)| !key.is_empty())
}

/// Of the first `named_depth` names of the path, which the user has typed, only the partitions at the end count.
fn partition_of(path: &str, named_depth: usize) -> Vec<PartitionValue> {
    let folders: Vec<_> = path.rsplit_once('/').unwrap_or_default().0.split('/').collect();
    let named = &folders[..named_depth.min(folders.len())];
    let first = named.iter().rposition(|name| key_and_value(name).is_none()).map_or(0, |plain| plain + 1);
    let decoded = |text| percent_decode_str(text).decode_utf8().map_or_else(|_| text.to_owned(), String::from);
    let value_of = |(depth, name)| {
        let (key, value) = key_and_value(name)?;
        let value = if value != DEFAULT_PARTITION { Some(decoded(value)) } else { None };
        Some(PartitionValue { column: decoded(key), value, is_named: depth < named_depth })
    };
    folders.into_iter().enumerate().skip(first).filter_map(value_of).collect()
}

/// What a path with `*`, `?`, `[ab]` or `{a,b}` in it matches. `searched` gets the folders of its last name.
fn expand(
    files: &dyn FileSystem,
    pattern: &str,
    searched: &mut Vec<(String, Choice)>,
    control: &Control,
) -> Result<Vec<(String, Entry)>> {
    let last_name = if pattern.contains(WILDCARDS) { storage::split_last(pattern) } else { None };
    let Some((folder, name)) = last_name else {
        return Ok(files.status(pattern)?.map(|entry| (pattern.to_owned(), entry)).into_iter().collect());
    };
    let glob = globset::Glob::new(name)
        .map_err(|error| Error::invalid(format!("the path is no valid pattern: {error}")).with_source(error))?;
    let glob = glob.compile_matcher();
    let mut matches = Vec::new();
    for (folder, _) in expand(files, folder, &mut Vec::new(), control)?.into_iter().filter(|(_, entry)| entry.is_folder)
    {
        let entries = list_whole(files, &folder, control)?;
        let is_match = |entry: &&Entry| entry.name == name || (!entry.is_hidden() && glob.is_match(&entry.name));
        let found: Vec<_> = entries.iter().filter(is_match).cloned().collect();
        check_entries(files, &folder, &found)?;
        searched.push((folder.clone(), Choice::Matching(glob.clone())));
        matches.extend(found.into_iter().map(|entry| (join(&folder, &entry.name), entry)));
    }
    Ok(matches)
}

//! The checkpoint that a folder holds: a hidden file that is published with the rows of an incremental run.
//!
//! Its name has the watermark. Beside the manifests it also has content, with the lookback window. Where the manifests
//! are kept elsewhere it lies among the data and is empty, so that `hadoop fs -cat DIR/*` gives only the data.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::record::{Found, find_commit};
use crate::connectors::shared::manifest;
use crate::data::error::{Error, Result};
use crate::data::table_checkpoint::{Start, TableCheckpoint};
use crate::storage::{Entry, FileSystem, join};

pub const PREFIX: &str = ".checkpoint_";
const LONGEST_NAME: usize = 255;
/// HDFS allows no colon in a name, and a shell or a glob would trip over others.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// A percent sign would be decoded by any tool that takes the path for a URL.
fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string().replace('%', "~")
}

fn unescape(text: &str) -> Option<String> {
    Some(percent_decode_str(&text.replace('~', "%")).decode_utf8().ok()?.into_owned())
}

struct CheckpointFile {
    /// From the target's folder.
    path: String,
    time_ms: i64,
    data_file: DataFile,
    watermark: Option<String>,
}

/// A file of a checkpoint's run, or of an earlier one. Once that is gone, somebody has taken the rows back.
#[derive(Clone, Default)]
pub struct DataFile {
    /// From the target's folder.
    pub path: String,
    /// For a name that another file can get later.
    pub length: Option<u64>,
}

impl DataFile {
    const ANY: &str = "*";

    /// Stands for whatever data the folder has, where users may remove any part of it.
    pub fn any() -> Self {
        Self { path: Self::ANY.to_owned(), length: None }
    }
}

impl CheckpointFile {
    /// Those of `source` in a folder that exists, the oldest first.
    fn all(files: &dyn FileSystem, folder: &str, source: u64) -> Result<Vec<Self>> {
        let mut paths = Vec::new();
        for entry in files.list(folder)? {
            if entry.name == manifest::FOLDER {
                let inside = files.list(&join(folder, &entry.name))?;
                paths.extend(inside.iter().map(|inner| join(&entry.name, &inner.name)));
            } else if entry.name.starts_with(PREFIX) {
                paths.push(entry.name);
            }
        }
        let mut found: Vec<_> = paths.into_iter().filter_map(|path| Self::parse(path, source)).collect();
        found.sort_by_key(|file| file.time_ms);
        Ok(found)
    }

    fn parse(path: String, source: u64) -> Option<Self> {
        let name = path.rsplit('/').next()?.strip_prefix(&format!("{PREFIX}{source:016x}_"))?;
        let [time_ms, data_file, length, watermark] = name.split('_').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            time_ms: time_ms.parse().ok()?,
            data_file: DataFile { path: unescape(data_file)?, length: length.parse().ok() },
            watermark: Some(unescape(watermark)?).filter(|watermark| !watermark.is_empty()),
            path: path.clone(),
        })
    }

    /// The last of `all`, unless its rows are gone.
    fn current<'a>(files: &dyn FileSystem, folder: &str, all: &'a [Self]) -> Result<Option<&'a Self>> {
        let Some(last) = all.last() else { return Ok(None) };
        let DataFile { path, length } = &last.data_file;
        if path == DataFile::ANY {
            return Ok(if files.list(folder)?.iter().all(Entry::is_hidden) { None } else { Some(last) });
        }
        let found = files.status(&join(folder, path))?;
        let is_there = found.is_some_and(|file| !file.is_folder && length.is_none_or(|length| length == file.length));
        Ok(if is_there { Some(last) } else { None })
    }

    fn has_content(&self) -> bool {
        self.path.starts_with(manifest::FOLDER)
    }
}

/// The checkpoint of `source` in a folder. `None` during a commit: the run finds out under the lock that it was wrong.
pub fn read(files: &dyn FileSystem, folder: &str, source: u64) -> Result<Option<TableCheckpoint>> {
    if !files.status(folder)?.is_some_and(|entry| entry.is_folder) {
        return Ok(None);
    }
    let found = read_last(files, folder, source);
    if !matches!(find_commit(files, folder, &files.list(folder)?, None)?, Found::NoCommit) {
        return Ok(None);
    }
    found
}

fn read_last(files: &dyn FileSystem, folder: &str, source: u64) -> Result<Option<TableCheckpoint>> {
    let all = CheckpointFile::all(files, folder, source)?;
    let Some(file) = CheckpointFile::current(files, folder, &all)? else { return Ok(None) };
    if !file.has_content() {
        return Ok(Some(TableCheckpoint::bare(file.watermark.clone(), file.time_ms)));
    }
    read_file(files, &join(folder, &file.path))
}

/// Those that lie beside a folder's manifests, of any source, and whether or not their data is still there.
pub fn read_all(files: &dyn FileSystem, folder: &str) -> Result<Vec<TableCheckpoint>> {
    let folder = join(folder, manifest::FOLDER);
    let entries = if files.exists(&folder)? { files.list(&folder)? } else { Vec::new() };
    let checkpoints = entries.iter().filter(|entry| entry.name.starts_with(PREFIX));
    checkpoints.filter_map(|entry| read_file(files, &join(&folder, &entry.name)).transpose()).collect()
}

fn read_file(files: &dyn FileSystem, path: &str) -> Result<Option<TableCheckpoint>> {
    let content = match files.read(path) {
        // A run that has committed since the listing has removed it.
        Err(_) if !files.exists(path)? => return Ok(None),
        content => content?,
    };
    serde_json::from_slice(&content).map_err(|cause| {
        Error::storage(format!("the checkpoint {} is damaged: {cause}. Remove it", files.url(path).escape_debug()))
    })
}

/// One run's checkpoint on its way into a folder.
pub struct NewCheckpoint<'a> {
    checkpoint: &'a TableCheckpoint,
    source: u64,
    are_manifests_inside: bool,
    /// The folder's checkpoints of the same rows.
    earlier: Vec<CheckpointFile>,
}

impl<'a> NewCheckpoint<'a> {
    /// `source` stands for the rows that it is of, among all that the folder gets.
    pub fn new(checkpoint: &'a TableCheckpoint, source: u64, are_manifests_inside: bool) -> Self {
        Self { checkpoint, source, are_manifests_inside, earlier: Vec::new() }
    }

    /// Call it under the folder's lock. It fails if another run of the same rows has committed since `start`.
    pub fn after(self, start: &Start, files: &dyn FileSystem, existing_folder: Option<&str>) -> Result<Self> {
        let mut earlier = Vec::new();
        if let Some(folder) = existing_folder {
            earlier = CheckpointFile::all(files, folder, self.source)?;
            let time_ms = CheckpointFile::current(files, folder, &earlier)?.map(|file| file.time_ms);
            if time_ms.is_some() && time_ms != start.targets_time_ms {
                let url = files.url(folder);
                return Err(Error::storage(format!("another run has just read the same rows into {url}")).transient());
            }
        }
        Ok(Self { earlier, ..self })
    }

    /// Writes it into the folder `staged`, and gives its name if it is not among the manifests.
    ///
    /// `data_file` is one that the run publishes.
    pub fn stage(&self, files: &dyn FileSystem, staged: &str, data_file: Option<DataFile>) -> Result<Option<String>> {
        let TableCheckpoint { time_ms, watermark, .. } = self.checkpoint;
        let data_file =
            data_file.or_else(|| self.earlier.last().map(|last| last.data_file.clone())).unwrap_or_default();
        let mut name = format!(
            "{PREFIX}{:016x}_{time_ms}_{}_{}_",
            self.source,
            escape(&data_file.path),
            data_file.length.map(|length| length.to_string()).unwrap_or_default(),
        );
        let watermark = escape(watermark.as_deref().unwrap_or_default());
        // Among the manifests, the content has it too.
        if !self.are_manifests_inside || name.len() + watermark.len() <= LONGEST_NAME {
            name += &watermark;
        }
        if name.len() > LONGEST_NAME {
            return Ok(None);
        }
        if !self.are_manifests_inside {
            files.write(&join(staged, &name), b"")?;
            return Ok(Some(name));
        }
        let path = join(manifest::FOLDER, &name);
        files.make_folder(&join(staged, manifest::FOLDER))?;
        files.write(&join(staged, &path), &serde_json::to_vec(self.checkpoint).map_err(Error::internal)?)?;
        Ok(None)
    }

    /// The paths of the checkpoints that it replaces, from the target's folder.
    pub fn replaced(&self) -> impl Iterator<Item = &str> {
        self.earlier.iter().map(|file| file.path.as_str())
    }
}

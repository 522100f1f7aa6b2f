//! The journal of a command-line run: a file in the user's state directory, locked for as long as the run lives.
//!
//! Its first line is the target, and each further line an entry. A file that is not locked was left by a killed run.

use std::env;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use uuid::Uuid;

use crate::connectors::SinkSpec;
use crate::connectors::shared::manifest::Manifest;
use crate::data::error::{Error, Result};
use crate::data::journal::{JournalEntry, Phase};
use crate::engine::Journal;

pub struct FileJournal {
    path: PathBuf,
    file: File,
}

impl FileJournal {
    pub fn create(sink: &SinkSpec) -> Result<Self> {
        let folder = folder().ok_or_else(|| Error::storage("cannot keep a journal: XDG_STATE_HOME is not set"))?;
        let path = folder.join(format!("{}.jsonl", Uuid::new_v4()));
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(&path)?;
            // Locked before it names a target, so no other run can take it for a killed one.
            file.lock()?;
            append(&file, sink)?;
            File::open(&folder)?.sync_all()?;
            Ok(file)
        };
        let file = create().map_err(|error| cannot_write(&folder, &error))?;
        Ok(Self { path, file })
    }

    /// Takes over the journals that killed runs on the same target have left, each with that run's own sink.
    pub fn left_behind(sink: &SinkSpec) -> Vec<(Self, SinkSpec)> {
        let take_over = |path: PathBuf| {
            let earlier = serde_json::from_str(lines(&path).first()?).ok().filter(|it| is_same_target(it, sink))?;
            let file = OpenOptions::new().append(true).open(&path).ok()?;
            // A run removes its file before it lets go of the lock.
            (file.try_lock().is_ok() && path.exists()).then_some((Self { path, file }, earlier))
        };
        let listing = folder().and_then(|folder| fs::read_dir(folder).ok());
        listing.into_iter().flatten().flatten().filter_map(|entry| take_over(entry.path())).collect()
    }

    /// A line that a crash cut short does not count.
    pub fn last_entry(&self) -> Option<JournalEntry> {
        lines(&self.path).iter().rev().find_map(|line| serde_json::from_str(line).ok())
    }

    /// Whether the run got so far that its rows may be in the target.
    pub fn is_in_doubt(&self) -> bool {
        self.last_entry().is_some_and(|entry| entry.phase != Phase::Writing)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Has the next run remove what this one could not.
    pub fn keep_for_tidying(self) {
        if self.last_entry().is_none_or(|entry| self.record(&JournalEntry { is_reported: true, ..entry }).is_err()) {
            self.remove();
        }
    }

    pub fn remove(self) {
        if let Err(error) = fs::remove_file(&self.path) {
            tracing::warn!("Cannot remove the journal {}: {error}", self.path.display());
        }
    }
}

impl Journal for FileJournal {
    fn record(&self, entry: &JournalEntry) -> Result<()> {
        append(&self.file, entry).and_then(|()| self.file.sync_data()).map_err(|error| cannot_write(&self.path, &error))
    }
}

/// That of an export, whose table has no place for it.
pub fn keep_manifest(manifest: &Manifest) {
    let Some(folder) = manifest_folder() else { return };
    let path = folder.join(manifest.file_name());
    match DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .and_then(|()| fs::write(&path, format!("{:#}\n", serde_json::json!(manifest))))
    {
        Ok(()) => tracing::info!("The manifest is {}", path.display()),
        Err(error) => tracing::warn!("Cannot write the manifest {}: {error}", path.display()),
    }
}

pub fn manifest_folder() -> Option<PathBuf> {
    folder().map(|runs| runs.with_file_name("manifests"))
}

fn folder() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("ladle/runs"))
}

/// The line feed comes first, which ends any line that was cut short.
fn append(mut file: &File, line: &impl Serialize) -> io::Result<()> {
    file.write_all(format!("\n{}", serde_json::to_string(line)?).as_bytes())
}

fn lines(path: &Path) -> Vec<String> {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines().skip(1).map(str::to_owned).collect()
}

fn is_same_target(one: &SinkSpec, other: &SinkSpec) -> bool {
    match (one, other) {
        (SinkSpec::Files(one), SinkSpec::Files(other)) => one.url == other.url,
        (SinkSpec::Hive(one), SinkSpec::Hive(other)) => one.table == other.table,
        (SinkSpec::Cells(one), SinkSpec::Cells(other)) => one.to_string() == other.to_string(),
        (SinkSpec::Database(one), SinkSpec::Database(other)) => {
            one.database.url == other.database.url && one.table == other.table
        }
        _ => false,
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::storage(format!("cannot keep a journal in {}: {error}", path.display()))
        .and("Set XDG_STATE_HOME to a folder that can be written")
}

//! The records of runs from the command line: files in the user's state directory, each locked while its run lives.
//!
//! A file's first line is the target, and each further line a journal entry. One that is not locked was left behind.

use std::env;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;
use tracing::{info, warn};
use uuid::Uuid;

use super::recovery::spec_of_earlier_run;
use super::shelf_folder;
use super::store::{Conclusion, ForegroundStore, InterruptedRun, Outcome, RunRecord, RunStore};
use crate::connectors::SinkSpec;
use crate::connectors::shared::manifest::Manifest;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::journal::{JournalEntry, Phase};
use crate::data::table_checkpoint::{History, TableCheckpoint};
use crate::engine::RunContext;
use crate::engine::{Journal, TransferSpec};
use crate::job::Checkpoint;

/// The store of a job that is typed anew for each run. Its user keeps the checkpoint.
pub struct JournalFiles<'a> {
    pub checkpoint: &'a Checkpoint,
    pub context: &'a RunContext,
}

impl RunStore for JournalFiles<'_> {
    fn interrupted_runs(&self, next: &TransferSpec) -> Result<Vec<InterruptedRun<'_>>> {
        let mut runs = Vec::new();
        let Some(Ok(listing)) = journal_folder().map(fs::read_dir) else { return Ok(runs) };
        for entry in listing.flatten() {
            let Some((file, sink)) = JournalFile::take_over(entry.path(), &next.sink) else { continue };
            runs.push(InterruptedRun {
                record: Box::new(TypedRun::new(file, next, self.context)),
                spec: spec_of_earlier_run(next, sink),
                context: self.context.clone(),
                moves_checkpoint: false,
                shows_outcome: false,
            });
        }
        Ok(runs)
    }

    fn checkpoint(&self) -> Result<Checkpoint> {
        Ok(self.checkpoint.clone())
    }

    fn history(&self, next: &TransferSpec) -> Result<History> {
        shelf_folder::history(next, self.context)
    }
}

impl ForegroundStore for JournalFiles<'_> {
    fn begin(&self, spec: &TransferSpec) -> Option<Box<dyn RunRecord + '_>> {
        match JournalFile::create(&spec.sink) {
            Ok(journal) => Some(Box::new(TypedRun::new(journal, spec, self.context))),
            Err(error) => {
                warn!("{error}. If this run is killed, the next will not clean up after it.");
                None
            }
        }
    }

    fn keep_without_record(&self, spec: &TransferSpec, checkpoint: &TableCheckpoint) {
        shelf_folder::keep(checkpoint, spec, self.context);
    }
}

struct TypedRun<'a> {
    journal: JournalFile,
    /// It leads to the shelf of checkpoints.
    spec: TransferSpec,
    context: &'a RunContext,
    /// Of its last entry.
    phase: Mutex<Phase>,
}

impl<'a> TypedRun<'a> {
    fn new(journal: JournalFile, spec: &TransferSpec, context: &'a RunContext) -> Self {
        Self { journal, spec: spec.clone(), context, phase: Mutex::new(Phase::Writing) }
    }
}

struct JournalFile {
    path: PathBuf,
    file: File,
}

impl JournalFile {
    fn create(sink: &SinkSpec) -> Result<Self> {
        let folder =
            journal_folder().ok_or_else(|| Error::storage("cannot keep a journal: XDG_STATE_HOME is not set"))?;
        let path = folder.join(format!("{}.jsonl", Uuid::new_v4()));
        let create = || {
            create_private_folder(&folder)?;
            let file = OpenOptions::new().append(true).create_new(true).mode(0o600).open(&path)?;
            // Locked before it names a target, so no other run can take it for a killed one.
            file.lock()?;
            append(&file, sink)?;
            File::open(&folder)?.sync_all()?;
            Ok(file)
        };
        let file = create().map_err(|error| cannot_write(&folder, error))?;
        Ok(Self { path, file })
    }

    /// `None` unless a killed run on the same target has left it. Also gives that run's own settings of the target.
    fn take_over(path: PathBuf, target: &SinkSpec) -> Option<(Self, SinkSpec)> {
        let earlier: SinkSpec = serde_json::from_str(lines(&path).first()?).ok()?;
        if earlier.location() != target.location() {
            return None;
        }
        let file = OpenOptions::new().append(true).open(&path).ok()?;
        // A run removes its file before it lets go of the lock.
        if file.try_lock().is_err() || !path.exists() {
            return None;
        }
        Some((Self { path, file }, earlier))
    }
}

impl Journal for TypedRun<'_> {
    fn record(&self, entry: &JournalEntry) -> Result<()> {
        let JournalFile { path, file } = &self.journal;
        // A run that follows a log starts its next batch only once the last is settled.
        let follows_a_commit = std::mem::replace(&mut *lock(&self.phase), entry.phase) == Phase::Committed;
        if follows_a_commit && entry.phase == Phase::Writing {
            let first_line = lines(path).first().map_or(0, |line| line.len() + 1);
            file.set_len(first_line as u64).map_err(|error| cannot_write(path, error))?;
        }
        append(file, entry).and_then(|()| file.sync_data()).map_err(|error| cannot_write(path, error))
    }
}

impl RunRecord for TypedRun<'_> {
    /// A line that a crash cut short does not count.
    fn last_entry(&self) -> Result<Option<JournalEntry>> {
        Ok(lines(&self.journal.path).iter().rev().find_map(|line| serde_json::from_str(line).ok()))
    }

    fn conclude(&self, conclusion: &Conclusion) -> Result<()> {
        if let Outcome::Committed { checkpoint: Some(checkpoint), .. } = &conclusion.outcome {
            shelf_folder::keep(checkpoint, &self.spec, self.context);
        }
        let path = self.journal.path.display();
        if !conclusion.is_settled {
            info!("The next run on this target will settle the run of the journal {path}");
        } else if let Err(error) = fs::remove_file(&self.journal.path) {
            warn!("Cannot remove the journal {path}: {error}");
        }
        Ok(())
    }
}

/// Stores the manifest of a run whose target, such as a table, has no place for it.
pub fn keep_manifest(manifest: &Manifest) {
    let Some(folder) = manifest_folder() else { return };
    let path = folder.join(manifest.file_name());
    let text = format!("{:#}\n", serde_json::json!(manifest));
    match create_private_folder(&folder).and_then(|()| fs::write(&path, text)) {
        Ok(()) => info!("The manifest is {}", path.display()),
        Err(error) => warn!("Cannot write the manifest {}: {error}", path.display()),
    }
}

pub fn manifest_folder() -> Option<PathBuf> {
    Some(state_folder()?.join("manifests"))
}

fn journal_folder() -> Option<PathBuf> {
    Some(state_folder()?.join("runs"))
}

fn state_folder() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("ladle"))
}

fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The line feed comes first, which ends any line that was cut short.
fn append(mut file: &File, line: &impl Serialize) -> io::Result<()> {
    file.write_all(format!("\n{}", serde_json::to_string(line)?).as_bytes())
}

fn lines(path: &Path) -> Vec<String> {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).lines().skip(1).map(str::to_owned).collect()
}

fn cannot_write(path: &Path, error: io::Error) -> Error {
    Error::storage(format!("cannot keep a journal in {}: {error}", path.display()))
        .and("Set XDG_STATE_HOME to a folder that can be written")
        .with_source(error)
}

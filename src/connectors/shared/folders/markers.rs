//! The empty files beside a stage, by which runs on one folder know of each other: `.ladle-STAGE.RUN.KIND`.
//!
//! No two runs share a name, so whoever removes a dead run's marker never removes a later one.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use tracing::debug;

use super::stage::Stage;
use crate::data::error::{Error, Result};
use crate::storage::{Entry, FileSystem, Hold, STAGE_PREFIX, join, split_last};

const RENEWALS_PER_EXPIRY: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A lease: the run uses its stage.
    Running,
    /// What that lease becomes when another run revokes it, until the stage is removed.
    Abandoned,
    /// A lease: the run has the folder's lock, or asks for it.
    Lock,
    /// The outcome of a commit that was cut off, kept until its own run's recovery has read it.
    Committed,
    Undone,
    /// The run may still delete old files of a commit that has no renames.
    Deleting,
    /// A job that has locked the folder above may be committing to this one.
    Job,
}

impl Kind {
    /// Those that lie beside a stage.
    pub const ALL: [Self; 6] =
        [Self::Lock, Self::Running, Self::Abandoned, Self::Committed, Self::Undone, Self::Deleting];

    fn suffix(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Abandoned => "abandoned",
            Self::Lock => "lock",
            Self::Committed => "committed",
            Self::Undone => "undone",
            Self::Deleting => "deleting",
            Self::Job => "job",
        }
    }

    /// How long a marker counts after its last change.
    fn lifetime(self, lock_expiry: Duration) -> Duration {
        match self {
            Self::Abandoned => Duration::ZERO,
            // Other runs wait for a lock, while a stage is in nobody's way and may hold hours of work.
            Self::Lock => lock_expiry,
            Self::Running => 10 * lock_expiry,
            Self::Committed | Self::Undone | Self::Deleting | Self::Job => Duration::from_secs(30 * 24 * 3600),
        }
    }

    pub fn path(self, stage: &Stage) -> String {
        format!("{}.{}.{}", stage.folder, stage.run, self.suffix())
    }
}

pub struct Marker {
    /// Without its moves.
    pub stage: Stage,
    pub kind: Kind,
    changed_ms: i64,
}

impl Marker {
    /// The markers in a listing of `folder`.
    pub fn all(folder: &str, entries: &[Entry]) -> Vec<Self> {
        entries.iter().filter_map(|entry| Self::parse(folder, entry)).collect()
    }

    fn parse(folder: &str, entry: &Entry) -> Option<Self> {
        let (name, rest) = entry.name.strip_prefix(STAGE_PREFIX)?.split_once('.')?;
        let (run, suffix) = rest.split_once('.')?;
        let kind = Kind::ALL.into_iter().chain([Kind::Job]).find(|kind| kind.suffix() == suffix)?;
        let stage = Stage { run: run.to_owned(), ..Stage::inside(folder, name) };
        Some(Self { stage, kind, changed_ms: entry.changed_ms })
    }

    pub fn path(&self) -> String {
        self.kind.path(&self.stage)
    }

    /// `now_ms` should come from the file system's clock, as the marker's time does.
    pub fn has_expired(&self, files: &dyn FileSystem, now_ms: i64) -> bool {
        if matches!(self.kind, Kind::Running | Kind::Lock)
            && let Some(is_held) = files.is_held(&self.path())
        {
            return !is_held;
        }
        let lifetime_ms = self.kind.lifetime(files.lock_expiry()).as_millis() as i64;
        self.kind == Kind::Abandoned || now_ms - self.changed_ms > lifetime_ms
    }
}

/// The paths of the stages in a listing of `folder`.
pub fn stages(folder: &str, entries: &[Entry]) -> Vec<String> {
    let stages = entries.iter().filter(|entry| entry.is_folder && entry.name.starts_with(STAGE_PREFIX));
    stages.map(|entry| join(folder, &entry.name)).collect()
}

/// A marker that is renewed for as long as this value lives. Dropping it leaves the marker to expire, as a crash does.
pub struct Lease {
    files: Arc<dyn FileSystem>,
    path: String,
    _hold: Hold,
    _renewing: Sender<()>,
}

impl Lease {
    pub fn take(files: &Arc<dyn FileSystem>, stage: &Stage, kind: Kind) -> Result<Self> {
        let path = kind.path(stage);
        let hold = files.hold(&path)?;
        let (renewing, dropped) = mpsc::channel();
        let renew = {
            let files = Arc::clone(files);
            let path = path.clone();
            move || {
                while dropped.recv_timeout(files.lock_expiry() / RENEWALS_PER_EXPIRY) == Err(RecvTimeoutError::Timeout)
                {
                    if let Err(error) = files.touch(&path) {
                        debug!("A lease was not renewed: {error}");
                    }
                }
            }
        };
        thread::Builder::new().name("lease".to_owned()).spawn(renew).map_err(Error::internal)?;
        Ok(Self { files: Arc::clone(files), path, _hold: hold, _renewing: renewing })
    }

    /// `false` once another run has revoked it.
    pub fn is_kept(&self) -> Result<bool> {
        self.files.exists(&self.path)
    }

    /// The file system's time of its last renewal, from a listing of its folder. `None` if it has been revoked.
    pub fn renewed_ms(&self, entries: &[Entry]) -> Option<i64> {
        let (_, name) = split_last(&self.path)?;
        entries.iter().find(|entry| entry.name == name).map(|entry| entry.changed_ms)
    }

    pub fn release(self) -> Result<()> {
        self.files.remove(&self.path)
    }
}

//! Where one run keeps its files in a table: a folder and a marker among the data, and manifests whose names show the run.
//!
//! Buckets for tables allow only the names of Java's library in the metadata folder.
//! The marker stands from before the first file until all is tidy, so an old one shows that there may be orphans.
//! Once the run is prepared, it holds the [`Change`].

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::change::Change;
use super::files::{Files, parent_of};
use super::table::Table;
use crate::data::error::{Error, Result};
use crate::data::stamp::Stamp;
use crate::storage::join;

const DAY_MS: i64 = 24 * 3600 * 1000;
/// From this age on, a run's files that no snapshot names are taken for orphans.
pub const ORPHAN_AGE_MS: i64 = 7 * DAY_MS;
/// A run commits only while its files are safe from that.
const LATEST_COMMIT_MS: i64 = ORPHAN_AGE_MS - DAY_MS;

#[derive(Clone, Serialize, Deserialize)]
pub struct RunFiles {
    pub run: Uuid,
    pub data: String,
    /// All runs share this folder.
    pub metadata: String,
    pub id_start: String,
    pub marker: String,
    /// Set if the run creates the table.
    pub new_location: Option<String>,
}

/// Two tables can share a location, as when one was renamed, so the names of files show their table.
fn tag(table: &Table) -> String {
    format!("{:08x}", table.metadata.uuid().as_u128() as u32)
}

/// Starts the name of each run's folder.
pub fn folder_prefix(table: &Table) -> String {
    format!("ladle-{}-", tag(table))
}

/// Whether one of Ladle's runs has written this manifest, or list of manifests, for the table.
pub fn is_own_manifest(table: &Table, name: &str) -> bool {
    name.ends_with(".avro") && format!("-{name}").contains(&format!("-{}-", tag(table)))
}

/// Starts the UUID in the name of each of a run's files in the metadata folder.
pub fn id_start(table: &Table, run: Uuid) -> String {
    format!("{}-{}-", tag(table), &run.to_string()[9..23])
}

pub fn fresh_id(id_start: &str) -> String {
    format!("{id_start}{}", &Uuid::new_v4().to_string()[24..])
}

/// Readers and Spark's removal of orphans pass over a name that starts so.
pub fn marker_name(folder_name: &str) -> String {
    format!("_{folder_name}")
}

/// For a file on its way to its name.
pub fn scratch_name(run: Uuid) -> String {
    format!("_ladle_{run}")
}

impl RunFiles {
    pub fn new(table: &Table, run: Uuid) -> Self {
        let name = format!("{}{}", folder_prefix(table), run.simple());
        Self {
            run,
            data: join(&table.data_folder(), &name),
            metadata: table.metadata_folder(),
            id_start: id_start(table, run),
            marker: join(&table.data_folder(), &marker_name(&name)),
            new_location: if table.file.is_none() { Some(table.metadata.location().to_owned()) } else { None },
        }
    }

    pub fn mark(&self, files: &Files) -> Result<()> {
        files.make_folder(parent_of(&self.marker))?;
        files.write(&self.marker, b"")
    }

    pub fn open(&self, files: &Files) -> Result<()> {
        self.mark(files)?;
        files.make_folder(&self.data)?;
        files.make_folder(&self.metadata)
    }

    /// The URLs of its files in the metadata folder.
    pub fn among_metadata(&self, files: &Files) -> Result<Vec<String>> {
        let own = files.list(&self.metadata)?.into_iter().filter(|entry| entry.name.contains(&self.id_start));
        Ok(own.map(|entry| join(&self.metadata, &entry.name)).collect())
    }

    /// `false` if the marker is gone, or so old that another run may be removing the files.
    pub fn can_commit(&self, files: &Files) -> Result<bool> {
        let (system, path) = files.at(&self.marker)?;
        Ok(system.status(&path)?.is_some_and(|marker| Stamp::now(None).epoch_ms - marker.changed_ms < LATEST_COMMIT_MS))
    }

    /// Removes the files that the change does not name, such as those of a split that was read again.
    /// It then makes the others durable.
    pub fn seal(&self, files: &Files, change: &Change) -> Result<()> {
        if !self.can_commit(files)? {
            return Err(Error::storage("the run has taken six days, after which its files count as orphans"));
        }
        let named: HashSet<_> = change.added.iter().map(|file| &file.url).collect();
        let found = Vec::from_iter(files.list(&self.data)?.iter().map(|entry| join(&self.data, &entry.name)));
        let (kept, unnamed): (Vec<_>, Vec<_>) = found.into_iter().partition(|url| named.contains(url));
        if kept.len() < named.len() {
            return Err(Error::storage(format!("some files of the run are gone from {}", self.data.escape_debug())));
        }
        files.remove_all(&unnamed)?;
        if named.is_empty() {
            files.remove_if_empty(&self.data)?;
        } else {
            files.sync_folder(&self.data)?;
            files.sync_folder(parent_of(&self.data))?;
        }
        files.sync_folder(parent_of(parent_of(&self.data)))?;
        self.new_location.iter().try_for_each(|location| files.sync_folder(&format!("{}/", parent_of(location))))
    }

    pub fn keep(&self, files: &Files, change: &Change) -> Result<()> {
        self.set_marker(files, &serde_json::to_vec(change).map_err(Error::internal)?)
    }

    /// Tells recovery that the change has not been committed, and is not to be.
    pub fn abandon(&self, files: &Files) -> Result<()> {
        self.set_marker(files, b"")
    }

    fn scratch(&self) -> String {
        join(parent_of(&self.marker), &scratch_name(self.run))
    }

    fn set_marker(&self, files: &Files, content: &[u8]) -> Result<()> {
        let (system, path) = files.at(&self.marker)?;
        system.overwrite(&path, content, &files.at(&self.scratch())?.1)
    }

    /// The marker's content, which is empty unless the run is prepared and not abandoned.
    pub fn read_marker(&self, files: &Files) -> Result<Option<bytes::Bytes>> {
        files.read_if_present(&self.marker)
    }

    /// After a commit.
    pub fn close(&self, files: &Files) -> Result<()> {
        files.remove(&self.marker)
    }

    /// For a run that is certain not to commit: removes all its files.
    pub fn discard(&self, files: &Files) -> Result<()> {
        files.remove_all(&self.among_metadata(files)?)?;
        for url in [&self.data, &self.scratch(), &self.marker] {
            files.remove(url)?;
        }
        let Some(location) = &self.new_location else { return Ok(()) };
        [parent_of(&self.data), &self.metadata, location].iter().try_for_each(|url| files.remove_if_empty(url))
    }
}

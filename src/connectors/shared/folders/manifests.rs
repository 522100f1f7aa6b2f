//! The manifests in a folder of data, and what they say about a source whose columns have changed.

use std::sync::Arc;

use tracing::warn;

use crate::connectors::Environment;
use crate::connectors::RunContext;
use crate::connectors::shared::folders::stage::SUCCESS_MARKER;
pub use crate::connectors::shared::manifest::FOLDER;
use crate::connectors::shared::manifest::{MANIFEST_VERSION, Manifest};
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::{Column, needs_time_zone};
use crate::formats::options::FileFormat;
use crate::formats::{checksum, stored_column};
use crate::storage::{self, FileSystem, join};

const MAX_BYTES: u64 = 64 << 20;

/// Where the manifests of one folder are.
pub struct ManifestFolder {
    files: Arc<dyn FileSystem>,
    path: String,
    pub is_inside: bool,
    /// The time of the data's `_SUCCESS`, if the manifests are outside.
    success_marker_ms: Option<i64>,
}

impl ManifestFolder {
    /// Under `root` if there is one, unless the folder has its manifests inside already.
    pub fn of(
        files: &Arc<dyn FileSystem>,
        folder: &str,
        root: Option<&str>,
        hadoop: &HadoopSpec,
        context: &RunContext,
    ) -> Result<Self> {
        let inside =
            Self { files: Arc::clone(files), path: join(folder, FOLDER), is_inside: true, success_marker_ms: None };
        match root {
            Some(root) if !files.exists(&inside.path)? => {
                let name = format!("{:016x}", checksum::of_bytes(files.url(folder).as_bytes()));
                let success_marker_ms = success_marker_ms(files.as_ref(), folder)?;
                let (files, root) = storage::connect(root, hadoop, context)?;
                Ok(Self { files, path: join(&root, &name), is_inside: false, success_marker_ms })
            }
            _ => Ok(inside),
        }
    }

    pub fn of_run(files: &Arc<dyn FileSystem>, folder: &str, environment: &Environment) -> Result<Self> {
        let Environment { options, context, .. } = environment;
        Self::of(files, folder, options.safeguards.manifest_root.as_deref(), &options.hadoop, context)
    }

    pub fn url(&self) -> String {
        self.files.url(&self.path)
    }

    /// When a manifest was last kept here, in epoch milliseconds.
    pub fn changed_ms(&self) -> Result<Option<i64>> {
        Ok(self.files.list(&self.path)?.iter().map(|entry| entry.changed_ms).max())
    }

    /// The manifests of the present data, the oldest first.
    pub fn all(&self) -> Result<Vec<Manifest>> {
        let mut manifests = storage::side_by_side(&self.names()?, |name| self.read(name))?;
        manifests.retain(|manifest| self.is_current(manifest));
        Ok(manifests)
    }

    /// Not once a run that keeps its manifests elsewhere, or has died before it kept one, has merged or replaced the data.
    pub fn is_current(&self, manifest: &Manifest) -> bool {
        manifest.success_marker_ms.zip(self.success_marker_ms).is_none_or(|(then, now)| then == now)
    }

    /// The manifests' file names, the oldest first.
    pub fn names(&self) -> Result<Vec<String>> {
        let entries = if self.files.exists(&self.path)? { self.files.list(&self.path)? } else { Vec::new() };
        let mut names: Vec<_> = entries
            .into_iter()
            .filter(|entry| !entry.is_hidden() && entry.name.ends_with(".json"))
            .map(|entry| entry.name)
            .collect();
        names.sort();
        Ok(names)
    }

    pub fn read(&self, name: &str) -> Result<Manifest> {
        let path = join(&self.path, name);
        let manifest: Manifest = read_json(self.files.as_ref(), &path)?;
        if manifest.version > MANIFEST_VERSION {
            let url = self.files.url(&path);
            return Err(Error::invalid(format!("{url} was written by a newer Ladle. Upgrade to read it")));
        }
        Ok(manifest)
    }

    pub fn latest(&self) -> Result<Option<Manifest>> {
        let latest = self.names()?.last().map(|name| self.read(name)).transpose()?;
        Ok(latest.filter(|manifest| self.is_current(manifest)))
    }

    /// The columns that the last run has written as plain text.
    pub fn plain_columns(&self) -> Result<Vec<String>> {
        let columns = self.latest()?.into_iter().flat_map(|manifest| manifest.columns);
        Ok(columns.filter(|column| column.notation.is_plain()).map(|column| column.name).collect())
    }

    /// Writes a manifest that is kept outside the data folder, where no rename can publish it with the data.
    pub fn keep(&self, manifest: &Manifest, is_the_only_one: bool) -> Result<()> {
        if is_the_only_one {
            self.files.remove(&self.path)?;
        }
        write(self.files.as_ref(), &self.path, manifest)
    }

    pub fn remove(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.files.remove(&join(&self.path, name)))
    }
}

pub fn success_marker_ms(files: &dyn FileSystem, folder: &str) -> Result<Option<i64>> {
    Ok(files.status(&join(folder, SUCCESS_MARKER))?.map(|marker| marker.changed_ms))
}

pub fn write(files: &dyn FileSystem, folder: &str, manifest: &Manifest) -> Result<()> {
    let unfinished = join(folder, &format!(".{}", manifest.file_name()));
    let path = join(folder, &manifest.file_name());
    files.make_folder(folder)?;
    files.write(&unfinished, format!("{:#}\n", serde_json::json!(manifest)).as_bytes())?;
    files.rename(&unfinished, &path)
}

pub fn read_json<T: serde::de::DeserializeOwned>(files: &dyn FileSystem, path: &str) -> Result<T> {
    let failed = |cause: &dyn std::fmt::Display| {
        Error::storage(format!("cannot read {}: {cause}", files.url(path).escape_debug()))
    };
    let file = files.open(path)?;
    let bytes = file.read_at(0, file.length().min(MAX_BYTES) as usize).map_err(|error| {
        crate::storage::from_io(error).within(format_args!("cannot read {}", files.url(path).escape_debug()))
    })?;
    serde_json::from_slice(&bytes)
        .map_err(|error| failed(&format_args!("{error}. It is damaged, so remove it")).with_source(error))
}

/// Readers take one type for a column of a folder, which other settings of the same format may change.
fn change_of_storage(column: &Column, before: &FileFormat, now: &FileFormat) -> Option<String> {
    let old = stored_column(before, column)?.type_name();
    let new = stored_column(now, column)?.type_name();
    if old == new || before.name() != now.name() {
        return None;
    }
    Some(format!("{} was stored as {old}, and these settings make it {new}", quoted(&column.name)))
}

/// Gives the columns that older files lack. Any change but a new column that may be NULL is an error.
pub fn added_columns(last: &Manifest, now: &[Column], required: &[String], format: &FileFormat) -> Result<Vec<String>> {
    let mut changes = Vec::new();
    let mut added = Vec::new();
    let place = |name: &str| now.iter().position(|column| column.name == name);
    let goes_by_place = !format.names_its_columns();
    for (index, old) in last.columns.iter().enumerate() {
        let name = quoted(&old.name);
        changes.extend(match place(&old.name) {
            None => Some(format!("{name} is gone")),
            Some(new) if !old.has_type_of(&now[new]) => {
                let (before, after) = (old.column().type_name(), now[new].type_name());
                if before == after && needs_time_zone(&old.column(), &now[new]) {
                    Some(format!("{name} has gained or lost its time zone"))
                } else {
                    Some(format!("{name} was {before} and is {after}"))
                }
            }
            Some(new) if new != index && goes_by_place => {
                Some(format!("{name} was field {} and is field {}", index + 1, new + 1))
            }
            Some(new) => last.format.as_ref().and_then(|before| change_of_storage(&now[new], before, format)),
        });
    }
    for new in now.iter().filter(|new| last.columns.iter().all(|old| old.name != new.name)) {
        if required.contains(&new.name) {
            changes.push(format!("{} is new and cannot be NULL", quoted(&new.name)))
        } else {
            added.push(new.name.clone())
        }
    }
    if !changes.is_empty() {
        let error =
            Error::invalid(format!("the columns have changed since the run of {}: {}", last.time, changes.join("; ")));
        return Err(error.hint("Import the whole table again, or give {safeguards.allow_schema_change}"));
    }
    for name in &added {
        warn!("Column {} is new since the last run. Older rows have NULL in it.", quoted(name));
    }
    Ok([last.added_columns.clone(), added].concat())
}

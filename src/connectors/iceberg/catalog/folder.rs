//! No catalog: the table is a folder, and its current metadata is the `vN.metadata.json` with the highest N.
//!
//! Java's library calls this a Hadoop table. `version-hint.text` has N, and may lag behind.

use tracing::warn;
use uuid::Uuid;

use super::{Catalog, NewTable, Swap};
use crate::connectors::iceberg::config::IcebergTable;
use crate::connectors::iceberg::files::{Files, parent_of};
use crate::connectors::iceberg::run_files::scratch_name;
use crate::connectors::iceberg::table::Table;
use crate::connectors::shared::folders::table_formats::check_folders_above;
use crate::data::error::{Error, Result, quoted};
use crate::storage::{Entry, join};

const HINT: &str = "version-hint.text";
const ENDINGS: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];

pub struct FolderCatalog {
    pub files: Files,
}

fn version_of(url: &str) -> Option<u64> {
    let name = url.rsplit('/').next()?.strip_prefix('v')?;
    ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)?.parse().ok())
}

fn is_a_metadata_file(name: &str) -> bool {
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn metadata_folder(table: &IcebergTable) -> String {
    join(&table.name, "metadata")
}

impl FolderCatalog {
    fn file_of(&self, folder: &str, version: u64) -> Result<Option<String>> {
        for url in ENDINGS.map(|ending| join(folder, &format!("v{version}{ending}"))) {
            if self.files.exists(&url)? {
                return Ok(Some(url));
            }
        }
        Ok(None)
    }

    /// A read can fail because another writer replaces the hint just then. A listing tells the same.
    fn hinted(&self, folder: &str) -> Option<u64> {
        String::from_utf8_lossy(&self.files.read(&join(folder, HINT)).ok()?).trim().parse().ok()
    }

    /// The number and the URL of the current metadata file.
    fn latest(&self, folder: &str) -> Result<Option<(u64, String)>> {
        let mut latest = match self.hinted(folder) {
            Some(version) => self.file_of(folder, version)?.map(|url| (version, url)),
            None => None,
        };
        if latest.is_none() {
            let entries = self.files.list(folder)?;
            latest = entries.iter().filter_map(|it| Some((version_of(&it.name)?, join(folder, &it.name)))).max();
            if latest.is_none() && entries.iter().any(|entry| !entry.is_hidden() && is_a_metadata_file(&entry.name)) {
                return Err(Error::invalid("it belongs to a catalog, which alone knows its current state")
                    .and("Name that catalog, and the table's name there"));
            }
        }
        while let Some((version, _)) = latest
            && let Some(next) = self.file_of(folder, version + 1)?
        {
            latest = Some((version + 1, next));
        }
        Ok(latest)
    }

    /// DuckDB trusts the hint, and a slower writer may put an older number over this one. So each looks again.
    fn write_hint(&self, folder: &str, mut version: u64, run: Uuid) -> Result<()> {
        let (files, path) = self.files.at(folder)?;
        loop {
            // Hadoop's local file system would hold the new content to the old one's checksum.
            if folder.starts_with("file:") {
                files.remove(&join(&path, &format!(".{HINT}.crc")))?;
            }
            files.overwrite(&join(&path, HINT), version.to_string().as_bytes(), &join(&path, &scratch_name(run)))?;
            if self.file_of(folder, version + 1)?.is_none() {
                return Ok(());
            }
            version = self.latest(folder)?.map_or(version + 1, |(latest, _)| latest);
        }
    }
}

impl Catalog for FolderCatalog {
    fn load(&self, name: &IcebergTable) -> Result<Option<Table>> {
        if is_a_metadata_file(&name.name) {
            return Table::read(&self.files, &name.name).map(Some);
        }
        let (files, path) = self.files.at(&name.name)?;
        match files.status(&path)? {
            None => Ok(None),
            Some(entry) if !entry.is_folder => Err(Error::invalid("it is a file. Name a folder")),
            Some(_) => self.latest(&metadata_folder(name))?.map(|(_, url)| Table::read(&self.files, &url)).transpose(),
        }
    }

    fn names(&self, beside: &IcebergTable) -> Result<Vec<String>> {
        let parent = parent_of(&beside.name);
        if !self.files.exists(&format!("{parent}/"))? {
            return Err(Error::invalid(format!("there is no folder {}", quoted(parent))).hint("Check {source.url}"));
        }
        if self.files.exists(&join(parent, &format!("metadata/{HINT}")))? {
            return Err(Error::invalid(format!("{} is one table", quoted(parent)))
                .hint("Give the folder above it as {source.url}, and its name in {tables}"));
        }
        let mut names = Vec::new();
        for Entry { name, is_folder, .. } in self.files.list(&format!("{parent}/"))? {
            if is_folder && self.files.exists(&join(parent, &format!("{name}/metadata")))? {
                names.push(name);
            } else if is_folder && !name.starts_with(['.', '_']) {
                warn!("{} is no Iceberg table, so it is not read.", quoted(&name));
            }
        }
        Ok(names)
    }

    fn check_can_create(&self, name: &IcebergTable) -> Result<()> {
        let is_icebergs = |entry: &Entry| entry.is_folder && matches!(entry.name.as_str(), "data" | "metadata");
        let entries = self.files.list(&name.name)?;
        if let Some(other) = entries.iter().find(|entry| !entry.is_hidden() && !is_icebergs(entry)) {
            return Err(Error::invalid(format!("its folder holds other files, such as {}", quoted(&other.name)))
                .and("Name a new folder, or empty this one"));
        }
        let (files, path) = self.files.at(&name.name)?;
        check_folders_above(files.as_ref(), &path)
    }

    fn draft(&self, name: &IcebergTable, new: &NewTable) -> Result<Table> {
        new.draft_at(name.name.clone())
    }

    fn swap(&self, swap: &Swap) -> Result<bool> {
        let folder = metadata_folder(swap.name);
        let base = swap.base.file.as_deref().and_then(version_of);
        // Old versions may be removed, so that a number is free does not prove that it is the next.
        if self.latest(&folder)?.map(|(version, _)| version) != base {
            return Ok(false);
        }
        let version = base.unwrap_or(0) + 1;
        let (ending, content) = swap.next.to_file()?;
        let (files, path) = self.files.at(&folder)?;
        let file = join(&path, &format!("v{version}{ending}"));
        let is_new = files.write_if_absent(&file, &content, &join(&path, &scratch_name(swap.run)));
        // A request that is sent again after a lost reply finds its own object.
        if !is_new.map_err(|error| error.within("cannot commit"))? && files.read(&file)? != content {
            return Ok(false);
        }
        if let Err(error) = self.write_hint(&folder, version, swap.run) {
            warn!("{} has its commit, but DuckDB and PyIceberg see it only after the next run: {error}", swap.name);
        }
        swap.remove_forgotten(&self.files);
        Ok(true)
    }

    fn catch_up(&self, name: &IcebergTable, current: &Table, run: Uuid) -> Result<()> {
        let folder = metadata_folder(name);
        match current.file.as_deref().and_then(version_of) {
            Some(version) if self.hinted(&folder) < Some(version) => self.write_hint(&folder, version, run),
            _ => Ok(()),
        }
    }

    fn mend(&self, name: &IcebergTable, run: Uuid) -> Result<()> {
        let folder = metadata_folder(name);
        self.files.remove(&join(&folder, &scratch_name(run)))?;
        self.load(name)?.map_or(Ok(()), |current| self.catch_up(name, &current, run))
    }
}

//! Brings staged files into a table, with the Metastore's part of that.
//!
//! What a run adds to the Metastore has the run's tag in its properties until it has committed, so that a failed one can be taken back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::checkpoints::TablesCheckpoint;
use super::config::{Creation, HiveSinkSpec};
use super::definition::MADE_BY;
use super::trash;
use super::unfinished::{check_is_unchanged, has_unfinished_load, replaced};
use super::warehouse::PURGES;
use crate::connectors::shared::folders::lock;
use crate::connectors::shared::folders::markers::{self, Kind, Lease};
use crate::connectors::shared::folders::overtaking::overtaken;
use crate::connectors::shared::folders::stage::{Identity, Move, Stage};
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::table::{Definition, Partition, Properties, Table};
use crate::data::error::{Error, Result};
use crate::storage::{self, FileSystem, join, split_last};

/// A folder in the stage, which tells recovery that the Metastore may have been changed.
const HAS_BEGUN: &str = "begun";
const CLOCK: &str = "clock";
const IS_EXACT: &str = "COLUMN_STATS_ACCURATE";

#[derive(Clone, Serialize, Deserialize)]
pub struct RecoveryRecord {
    /// The URL of the folder that the stage is in.
    pub place: String,
    pub stage: Stage,
    /// The table's definition, if the run creates the table.
    pub definition: Option<Definition>,
    /// The partitions that were loaded. An unpartitioned table counts as one partition.
    pub partitions: Vec<Loaded>,
    /// Whether a HiveServer2 inserts the rows.
    pub is_by_server: bool,
    /// Whether the stage has a record of its renames, so that another run may have settled them and removed it.
    #[serde(default)]
    pub is_recorded: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Loaded {
    pub values: Vec<String>,
    pub files: Vec<String>,
    pub rows: u64,
}

pub struct Publisher<'a> {
    pub spec: &'a HiveSinkSpec,
    pub access: &'a Access,
    pub files: &'a Arc<dyn FileSystem>,
}

impl RecoveryRecord {
    /// The value of [`MADE_BY`] on a table or a partition that this run has made.
    pub fn run_tag(&self) -> &str {
        self.stage.folder.rsplit('/').next().unwrap_or_default()
    }

    pub fn has_made(&self, properties: &Properties) -> bool {
        properties.get(MADE_BY).is_some_and(|tag| tag == self.run_tag())
    }
}

impl Publisher<'_> {
    fn table(&self, metastore: &mut Metastore) -> Result<Table> {
        metastore.table(&self.spec.table)?.ok_or_else(|| Error::database("it was dropped during the run"))
    }

    fn partitions(&self, metastore: &mut Metastore, table: &Table, record: &RecoveryRecord) -> Result<Vec<Partition>> {
        let loaded = record.partitions.iter().filter(|loaded| !loaded.values.is_empty());
        metastore.partitions(
            &self.spec.table,
            &loaded.map(|loaded| table.partition_name(&loaded.values)).collect::<Vec<_>>(),
        )
    }

    /// The path of a table's or a partition's folder.
    fn folder(&self, location: &str) -> Result<String> {
        let url = storage::resolve(location, &self.access.hadoop, &self.access.context.local_access)?;
        let root = self.files.url("");
        let elsewhere =
            || Error::invalid(format!("{} is not on {root}, where the run has written", url.escape_debug()));
        // One bucket's name can be the start of another's.
        let path = url.strip_prefix(&root).filter(|path| path.starts_with('/')).ok_or_else(elsewhere)?;
        if self.access.must_check_each_place(self.files.as_ref()) {
            storage::connect(&url, &self.access.hadoop, &self.access.context)?;
        }
        Ok(path.to_owned())
    }

    /// The run's stage as if it were in the table's folder, which names its lock. `None` where no run locks that folder.
    fn stage_in(&self, table: &Table, record: &RecoveryRecord) -> Result<Option<Stage>> {
        if table.is_view() || table.needs_hive_to_write().is_some() {
            return Ok(None);
        }
        let Ok(folder) = self.folder(table.location()) else { return Ok(None) };
        if self.files.has_renames() && !self.files.exists(&folder)? {
            return Ok(None);
        }
        let folder = join(&folder, record.run_tag());
        Ok(Some(Stage {
            folder,
            run: record.stage.run.clone(),
            retire: Vec::new(),
            publish: Vec::new(),
            tables: Vec::new(),
        }))
    }

    /// Takes the lock of the table's folder, for a run that stages elsewhere or is being recovered.
    fn lock(&self, table: &Table, record: &RecoveryRecord) -> Result<Option<Lease>> {
        self.unlock(table, record)?;
        let Some(stage) = self.stage_in(table, record)? else { return Ok(None) };
        lock::take(self.files, &stage, &self.access.context.control).map(Some)
    }

    /// Also removes a lock that the run had when it was killed.
    fn unlock(&self, table: &Table, record: &RecoveryRecord) -> Result<()> {
        let Some(stage) = self.stage_in(table, record)? else { return Ok(()) };
        let marker = Kind::Lock.path(&stage);
        // HDFS refuses to remove a missing file from a folder that the user cannot write.
        if self.files.exists(&marker)? { self.files.remove(&marker) } else { Ok(()) }
    }

    /// Fails if the planned renames would overwrite a file that was written since `began`.
    pub fn check_is_not_overtaken(&self, record: &RecoveryRecord, began: Instant) -> Result<()> {
        let folders: BTreeSet<_> =
            record.stage.retire.iter().filter_map(|moved| Some(split_last(&moved.from)?.0)).collect();
        if folders.is_empty() {
            return Ok(());
        }
        // The file system's clock may differ from this machine's.
        self.files.write(&join(&record.stage.folder, CLOCK), b"")?;
        // S3 may round a file's time otherwise in a listing, and that is where the other times come from.
        let staged = self.files.list(&record.stage.folder)?;
        let now_ms = staged.iter().find(|entry| entry.name == CLOCK).map_or(0, |entry| entry.changed_ms);
        let meanwhile = now_ms - began.elapsed().as_millis() as i64..=now_ms;
        for folder in folders {
            let entries = self.files.list(folder)?;
            if let Some(new) = entries.iter().find(|entry| !entry.is_hidden() && meanwhile.contains(&entry.changed_ms))
            {
                return Err(overtaken(&self.files.url(&join(folder, &new.name))));
            }
        }
        Ok(())
    }

    /// The run that was creating `table` may only be frozen. Without its stage, it has no file to move into the next table.
    fn remove_stage_of_maker(&self, table: &Table, record: &RecoveryRecord) -> Result<()> {
        let properties = table.properties();
        let Some(tag) = properties.get(MADE_BY) else { return Ok(()) };
        // It is in the database's folder, as this run's is, or in the table's.
        let own_folder = self.folder(table.location()).ok();
        for folder in [record.stage.parent()].into_iter().chain(own_folder.as_deref()) {
            if !self.files.exists(folder)? {
                continue;
            }
            let stages = markers::stages(folder, &self.files.list(folder)?);
            if let Some(stage) = stages.iter().find(|stage| **stage == join(folder, tag)) {
                self.files.remove(stage)?;
            }
        }
        Ok(())
    }

    /// Apache's Hive 3 does not know `external.table.purge`, and the next table would take the old files for its own.
    fn files_that_a_drop_may_leave(&self, metastore: &mut Metastore, table: &Table) -> Result<Vec<String>> {
        let Ok(folder) = self.folder(table.location()) else { return Ok(Vec::new()) };
        if !table.storage().is_on(PURGES) || metastore.is_hive_4()? || !self.files.exists(&folder)? {
            return Ok(Vec::new());
        }
        let entries = self.files.list(&folder)?;
        Ok(entries.iter().filter(|entry| !entry.is_hidden()).map(|entry| join(&folder, &entry.name)).collect())
    }

    /// Creates the table, unless this run has already created it.
    fn create_table(&self, metastore: &mut Metastore, definition: &Definition, record: &RecoveryRecord) -> Result<()> {
        let name = &self.spec.table;
        if let Some(found) = metastore.table(name)? {
            if record.has_made(&found.properties()) {
                return Ok(());
            }
            if self.spec.options.creation != Creation::Replace {
                return Err(Error::database("it was created during the run. Run it again"));
            }
            let lock = self.lock(&found, record)?;
            self.remove_stage_of_maker(&found, record)?;
            let to_purge = self.files_that_a_drop_may_leave(metastore, &found)?;
            metastore.drop_table(name, true)?;
            storage::side_by_side(&to_purge, |path| self.files.remove(path))?;
            if let Some(lock) = lock {
                lock.release()?;
            }
        }
        let mut definition = definition.clone();
        definition.properties.insert(MADE_BY.to_owned(), record.run_tag().to_owned());
        metastore.create_table(Table::new(name, &definition, &self.access.hadoop.user))
    }

    /// Creates the table and its partitions, and plans the renames. Safe to repeat.
    ///
    /// The caller has locked a table that was `existing` when the run began. The lock of a new one is returned.
    pub fn prepare(
        &self,
        record: &mut RecoveryRecord,
        existing: Option<&Table>,
        checkpoint: Option<&TablesCheckpoint>,
    ) -> Result<Option<Lease>> {
        let name = &self.spec.table;
        let metastore = &mut Metastore::connect(self.access)?;
        self.files.make_folder(&join(&record.stage.folder, HAS_BEGUN))?;
        self.files.sync_folder(&record.stage.folder)?;
        let tag = Properties::from([(MADE_BY.to_owned(), record.run_tag().to_owned())]);
        let mut lock = None;
        if let Some(definition) = &record.definition {
            self.create_table(metastore, definition, record)?;
            lock = self.lock(&self.table(metastore)?, record)?;
        }
        // The Metastore has its own say in the kind and the place of a new table.
        let table = self.table(metastore)?;
        if let Some(existing) = existing {
            check_is_unchanged(existing, &table.clone().with_own_schema(self.access)?)?;
            if has_unfinished_load(&table, self.access)? {
                return Err(Error::database("another run's load into it is unfinished").transient());
            }
        } else if !record.has_made(&table.properties()) {
            return Err(replaced());
        }
        if let Some(reason) = table.needs_hive_to_write() {
            return Err(super::needs_a_server(reason));
        }
        let mut places = Vec::new();
        if table.partition_keys().is_empty() {
            places.push((Vec::new(), table.location().to_owned()));
            if let Some(properties) = inexact(table.properties()) {
                metastore.alter_table(name, table.clone().with_properties(&properties))?;
            }
        } else {
            let new: Vec<_> =
                record.partitions.iter().map(|loaded| table.new_partition(&loaded.values, &tag)).collect();
            metastore.add_partitions(name, &new)?;
            let mut flagged = Vec::new();
            for partition in self.partitions(metastore, &table, record)? {
                if !partition.storage(&table).is_laid_out_as(&table.storage()) || partition.columns() != table.columns()
                {
                    let name = table.partition_name(&partition.values());
                    return Err(Error::invalid(format!("its partition {name} has another format or other columns"))
                        .hint("Have a HiveServer2 load it, with {target.url}"));
                }
                places.push((partition.values(), partition.location().to_owned()));
                let mut properties = partition.properties();
                properties.remove(IS_EXACT);
                // The recovery of a killed run that made the partition would drop it, with this run's rows.
                if !record.has_made(&properties) {
                    properties.remove(MADE_BY);
                }
                if properties != partition.properties() {
                    flagged.push(partition.with_properties(&properties));
                }
            }
            metastore.alter_partitions(name, &flagged)?;
        }
        self.plan_renames(record, &places.into_iter().collect())?;
        if let Some(checkpoint) = checkpoint {
            checkpoint.plan(self.files.as_ref(), &self.folder(table.location())?, record)?;
        }
        Ok(lock)
    }

    fn plan_renames(
        &self,
        record: &mut RecoveryRecord,
        places: &std::collections::HashMap<Vec<String>, String>,
    ) -> Result<()> {
        let RecoveryRecord { stage, partitions, .. } = record;
        stage.retire.clear();
        stage.publish.clear();
        for Loaded { values, files, .. } in partitions {
            let lost = || Error::database(format!("the Metastore has made another partition of the values {values:?}"));
            let folder = self.folder(places.get(values).ok_or_else(lost)?)?;
            self.files.make_folder(&folder)?;
            let old = if self.spec.overwrite { self.files.list(&folder)? } else { Vec::new() };
            for entry in old.iter().filter(|entry| !entry.is_hidden() && !files.contains(&entry.name)) {
                let in_stage = join(&stage.folder, &stage.retire.len().to_string());
                stage.retire.push(Move {
                    table: 0,
                    from: join(&folder, &entry.name),
                    to: in_stage,
                    identity: Identity::of(entry),
                });
            }
            let new = stage.new_files();
            stage.publish.extend(files.iter().map(|name| Move::new(join(&new, name), join(&folder, name))));
        }
        if self.files.has_renames() {
            // The last rename decides, and a run may have no file to move.
            stage.publish.push(Move::new(stage.new_files(), join(&stage.folder, "published")));
        }
        Ok(())
    }

    fn may_have_changed_the_metastore(&self, record: &RecoveryRecord) -> Result<bool> {
        Ok(record.is_recorded || self.files.exists(&join(&record.stage.folder, HAS_BEGUN))?)
    }

    /// Keeps other runs from loading a table or a partition that [`Self::take_back`] is about to drop.
    pub fn lock_for_recovery(&self, record: &RecoveryRecord) -> Result<Option<Lease>> {
        if record.is_by_server || !self.may_have_changed_the_metastore(record)? {
            return Ok(None);
        }
        let Some(table) = Metastore::connect(self.access)?.table(&self.spec.table)? else { return Ok(None) };
        let may_have_added_partitions = record.definition.is_none() && !table.partition_keys().is_empty();
        if may_have_added_partitions || record.has_made(&table.properties()) {
            self.lock(&table, record)
        } else {
            Ok(None)
        }
    }

    /// Removes the table and the partitions that the run has made.
    pub fn take_back(&self, record: &RecoveryRecord) -> Result<()> {
        if !self.may_have_changed_the_metastore(record)? {
            return Ok(());
        }
        let name = &self.spec.table;
        let metastore = &mut Metastore::connect(self.access)?;
        let Some(table) = metastore.table(name)? else { return Ok(()) };
        // A folder may have held files before, so it goes only if it is empty.
        let remove_if_empty = |location: &str| {
            let Ok(folder) = self.folder(location) else { return Ok(()) };
            if self.files.exists(&folder)? && self.files.list(&folder)?.is_empty() {
                self.files.remove(&folder)
            } else {
                Ok(())
            }
        };
        let names = if table.partition_keys().is_empty() { Vec::new() } else { metastore.partition_names(name)? };
        for partition in
            metastore.partitions(name, &names)?.iter().filter(|partition| record.has_made(&partition.properties()))
        {
            metastore.drop_partition(name, &partition.values())?;
            let mut location = partition.location();
            for _ in partition.values() {
                remove_if_empty(location)?;
                location = location.rsplit_once('/').unwrap_or_default().0;
            }
        }
        if record.has_made(&table.properties()) {
            metastore.drop_table(name, false)?;
            self.unlock(&table, record)?;
            remove_if_empty(table.location())?;
        } else if record.definition.is_some() {
            self.unlock(&table, record)?;
        }
        Ok(())
    }

    /// Moves old files to the trash, removes the run's tags, and gives Hive's planner its estimates. Safe to repeat.
    pub fn conclude(&self, record: &RecoveryRecord) -> Result<()> {
        let name = &self.spec.table;
        let metastore = &mut Metastore::connect(self.access)?;
        let Some(table) = metastore.table(name)? else { return Ok(()) };
        trash::keep_replaced(self.files.as_ref(), &record.stage, &table, self.access)?;
        let loaded = |values: &[String]| record.partitions.iter().find(|loaded| loaded.values == values);
        let untagged = |mut properties: Properties| {
            if record.has_made(&properties) {
                properties.remove(MADE_BY);
            }
            properties
        };
        let mut partitions = Vec::new();
        for partition in self.partitions(metastore, &table, record)? {
            let properties =
                self.counted(untagged(partition.properties()), partition.location(), loaded(&partition.values()))?;
            partitions.push(partition.with_properties(&properties));
        }
        metastore.alter_partitions(name, &partitions)?;
        let properties = self.counted(untagged(table.properties()), table.location(), loaded(&[]))?;
        if properties != table.properties() {
            metastore.alter_table(name, table.clone().with_properties(&properties))?;
        }
        if record.definition.is_some() {
            self.unlock(&table, record)?;
        }
        Ok(())
    }

    fn counted(&self, mut properties: Properties, location: &str, loaded: Option<&Loaded>) -> Result<Properties> {
        let Some(loaded) = loaded else { return Ok(properties) };
        let mut entries = self.files.list(&self.folder(location)?)?;
        entries.retain(|entry| !entry.is_hidden());
        let mut take = |name| properties.remove(name).and_then(|number| number.parse::<u64>().ok());
        let counted_files = take("numFiles");
        let counted_rows = take("numRows");
        // The old count of rows holds only if it was of just the other files.
        let rows = match (entries.len() as u64).saturating_sub(loaded.files.len() as u64) {
            0 => Some(loaded.rows),
            others => {
                counted_rows.filter(|rows| *rows > 0 && counted_files == Some(others)).map(|rows| rows + loaded.rows)
            }
        };
        properties.retain(|name, _| ![IS_EXACT, "rawDataSize", "transient_lastDdlTime"].contains(&name.as_str()));
        let sizes = [("numFiles", entries.len() as u64), ("totalSize", entries.iter().map(|entry| entry.length).sum())];
        properties.extend(
            sizes
                .into_iter()
                .chain(rows.map(|rows| ("numRows", rows)))
                .map(|(name, number)| (name.to_owned(), number.to_string())),
        );
        Ok(properties)
    }
}

/// Hive answers `COUNT(*)` from statistics that are flagged as exact. `None` where they are not.
fn inexact(mut properties: Properties) -> Option<Properties> {
    properties.remove(IS_EXACT).map(|_| properties)
}

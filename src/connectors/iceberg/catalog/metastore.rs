//! Hive's Metastore, where a table's property `metadata_location` names its current metadata file.
//!
//! A swap takes the lock that Java's `HiveCatalog` takes, so Spark and Ladle wait for each other.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::warn;
use uuid::Uuid;

use super::{Catalog, NewTable, Swap, hive_types};
use crate::connectors::iceberg::config::IcebergTable;
use crate::connectors::iceberg::files::Files;
use crate::connectors::iceberg::invalid;
use crate::connectors::iceberg::run_files::{fresh_id, id_start};
use crate::connectors::iceberg::table::Table;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::locks::LockId;
use crate::connectors::shared::metastore::name::{HiveTable, SITES_HIVE};
use crate::connectors::shared::metastore::table::{Definition, Properties, Table as Listed};
use crate::data::control::lock;
use crate::data::error::{Error, Result, quoted};
use crate::formats::hive::Storage;
use crate::storage::join;

const POINTER: &str = "metadata_location";
const ADDRESS_KEYS: [&str; 2] = ["metastore.thrift.uris", "hive.metastore.uris"];
/// With `true`, the table has the classes through which Hive itself reads it.
const FOR_HIVE: &str = "engine.hive.enabled";
/// A Metastore or a firewall may close a connection that waits through a whole load.
const LONGEST_IDLE: Duration = Duration::from_secs(20);
/// The Metastore's statistics, and their names in a snapshot's summary.
const STATISTICS: [(&str, &str); 3] =
    [("numFiles", "total-data-files"), ("numRows", "total-records"), ("totalSize", "total-files-size")];

pub struct MetastoreCatalog {
    access: Access,
    files: Files,
    idle: Mutex<Vec<(Metastore, Instant)>>,
}

fn hives(name: &IcebergTable) -> HiveTable {
    HiveTable { database: name.namespace.clone(), name: name.name.clone() }
}

fn holder(run: Uuid) -> String {
    format!("Ladle-{run}")
}

fn pointer(listed: &Listed) -> Option<String> {
    listed.properties().remove(POINTER)
}

fn storage(is_for_hive: bool) -> Storage {
    let [serde, input_format, output_format] = if is_for_hive {
        ["SerDe", "InputFormat", "OutputFormat"].map(|class| format!("org.apache.iceberg.mr.hive.HiveIceberg{class}"))
    } else {
        ["hive.serde2.lazy.LazySimpleSerDe", "mapred.FileInputFormat", "mapred.FileOutputFormat"]
            .map(|class| format!("org.apache.hadoop.{class}"))
    };
    Storage { serde, input_format, output_format, properties: Properties::new() }
}

/// Hive shows these, and Iceberg's handler in Hive goes by some of them.
fn updated_properties(mut properties: Properties, swap: &Swap, file: &str) -> Properties {
    let metadata = &swap.next.metadata;
    let is_copied = |key: &str| !key.starts_with("ladle.") && key != "gc.enabled";
    let copied = metadata.properties().iter().filter(|(key, _)| is_copied(key));
    properties.extend(copied.map(|(key, value)| (key.clone(), value.clone())));
    // A copy that is out of date would mislead.
    for stale in ["current-schema", "default-partition-spec", "current-snapshot-summary"] {
        properties.remove(stale);
    }
    let mut set = |key: &str, value: String| properties.insert(key.to_owned(), value);
    set("table_type", "ICEBERG".to_owned());
    set(POINTER, file.to_owned());
    set("uuid", metadata.uuid().to_string());
    set("snapshot-count", metadata.snapshots().len().to_string());
    if let Some(previous) = &swap.base.file {
        set("previous_metadata_location", previous.clone());
    }
    if let Some(snapshot) = metadata.current_snapshot() {
        set("current-snapshot-id", snapshot.snapshot_id().to_string());
        set("current-snapshot-timestamp-ms", snapshot.timestamp_ms().to_string());
        for (hives, icebergs) in STATISTICS {
            snapshot.summary().additional_properties.get(icebergs).map(|total| set(hives, total.clone()));
        }
    }
    properties
}

impl MetastoreCatalog {
    pub fn new(url: &str, files: &Files) -> Result<Self> {
        let mut access = Access::new(&files.hadoop, &files.context)?;
        let url = url.trim().trim_end_matches('/');
        let own = access.setting(&ADDRESS_KEYS).unwrap_or_default();
        let is_the_sites = |given: &str| own.split(',').any(|own| own.trim().eq_ignore_ascii_case(given.trim()));
        if !url.eq_ignore_ascii_case(SITES_HIVE) && !url.split(',').all(is_the_sites) {
            // Any other host would be shown the server's own ticket.
            if files.context.is_for_a_caller() {
                return Err(Error::invalid(format!("{} is not this server's Metastore. Give hive:", quoted(url))));
            }
            if url.split(',').any(|address| address.split('/').count() != 3) {
                return Err(Error::invalid("a Metastore's URL is thrift://HOST:PORT, with no database in it"));
            }
            let mut hadoop = files.hadoop.clone();
            hadoop.overrides.extend(ADDRESS_KEYS.map(|key| (key.to_owned(), url.to_owned())));
            access = Access::new(&hadoop, &files.context)?;
        }
        Ok(Self { access, files: files.clone(), idle: Mutex::default() })
    }

    fn call<T>(&self, work: impl FnOnce(&mut Metastore) -> Result<T>) -> Result<T> {
        let idle = lock(&self.idle).pop().filter(|(_, since)| since.elapsed() < LONGEST_IDLE);
        let mut metastore = idle.map_or_else(|| Metastore::connect(&self.access), |(idle, _)| Ok(idle))?;
        let result = work(&mut metastore)?;
        lock(&self.idle).push((metastore, Instant::now()));
        Ok(result)
    }

    /// A table's property `engine.hive.NAME`, or else the site's setting for all tables.
    fn switch(&self, table: &Table, property: &str) -> Option<bool> {
        let value =
            table.text(property).map(str::to_owned).or_else(|| self.access.setting(&[&format!("iceberg.{property}")]));
        value.map(|value| value.eq_ignore_ascii_case("true"))
    }

    fn swap_under(&self, held: Option<LockId>, metastore: &mut Metastore, swap: &Swap, file: &str) -> Result<bool> {
        let name = &hives(swap.name);
        let listed = metastore.table(name)?;
        if listed.as_ref().map(pointer) != swap.base.file.clone().map(Some) {
            return Ok(false);
        }
        let columns = hive_types::columns(swap.next.metadata.current_schema());
        held.map_or(Ok(()), |lock| metastore.renew_lock(lock))?;
        let outcome = match (listed, &swap.base.file) {
            (Some(mut listed), Some(base)) => {
                let alter = |metastore: &mut Metastore, table| match held {
                    Some(_) => metastore.alter_table(name, table),
                    None => metastore.alter_table_if(name, table, POINTER, base),
                };
                if swap.next.metadata.current_schema_id() != swap.base.metadata.current_schema_id() {
                    if let Some(shortened) = listed.without_columns_unlike(&columns) {
                        alter(metastore, shortened)?;
                    }
                    listed = listed.with_columns(&columns);
                }
                let properties = updated_properties(listed.properties(), swap, file);
                alter(metastore, listed.with_properties(&properties))
            }
            _ => metastore.create_table(Listed::new(name, &self.definition(swap, file), &self.access.hadoop.user)),
        };
        match outcome {
            // Without a lock, this is how a competitor shows.
            Err(error) if held.is_none() && !error.is_transient => {
                let now = metastore.table(name)?.as_ref().and_then(pointer);
                if now == swap.base.file || now.as_deref() == Some(file) { Err(error) } else { Ok(false) }
            }
            outcome => outcome.map(|()| true),
        }
    }

    fn definition(&self, swap: &Swap, file: &str) -> Definition {
        let is_for_hive = self.switch(&swap.next, FOR_HIVE) == Some(true);
        let mut properties = updated_properties(Properties::new(), swap, file);
        if is_for_hive {
            properties.insert(
                "storage_handler".to_owned(),
                "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler".to_owned(),
            );
        }
        Definition {
            columns: hive_types::columns(swap.next.metadata.current_schema()),
            partition_keys: Vec::new(),
            storage: storage(is_for_hive),
            properties,
            location: Some(swap.next.metadata.location().to_owned()),
            is_external: true,
        }
    }

    /// Java's library numbers them in the same way.
    fn write_metadata(&self, swap: &Swap) -> Result<String> {
        let number_of = |url: &str| url.rsplit('/').next()?.split('-').next()?.parse::<u64>().ok();
        let number = swap.base.file.as_deref().and_then(number_of).map_or(0, |number| number + 1);
        let (ending, content) = swap.next.to_file()?;
        let folder = swap.next.metadata_folder();
        let file = join(&folder, &format!("{number:05}-{}{ending}", fresh_id(&id_start(&swap.next, swap.run))));
        self.files.write(&file, &content)?;
        self.files.sync_folder(&folder)?;
        Ok(file)
    }
}

impl Catalog for MetastoreCatalog {
    fn load(&self, name: &IcebergTable) -> Result<Option<Table>> {
        let Some(listed) = self.call(|metastore| metastore.table(&hives(name)))? else { return Ok(None) };
        let Some(file) = pointer(&listed).filter(|_| listed.is_icebergs()) else {
            return Err(Error::invalid("the Metastore has a table of this name that is not Iceberg's")
                .and("Choose another name, or convert that table first"));
        };
        Table::read(&self.files, &file).map(Some)
    }

    fn names(&self, beside: &IcebergTable) -> Result<Vec<String>> {
        self.call(|metastore| {
            metastore.database_location(&beside.namespace)?;
            let mut names = Vec::new();
            for name in metastore.table_names(&beside.namespace)? {
                let table = HiveTable { name, ..hives(beside) };
                if metastore.table(&table)?.is_some_and(|listed| listed.is_icebergs()) {
                    names.push(table.name);
                }
            }
            Ok(names)
        })
    }

    fn check_can_create(&self, name: &IcebergTable) -> Result<()> {
        if !name.name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
            return Err(
                Error::invalid("a name in the Metastore has only letters, digits and underscores").hint("Give {to}")
            );
        }
        self.call(|metastore| metastore.database_location(&name.namespace)).map(drop)
    }

    fn draft(&self, name: &IcebergTable, new: &NewTable) -> Result<Table> {
        let (folder, is_hive_4) =
            self.call(|metastore| Ok((metastore.database_location(&name.namespace)?, metastore.is_hive_4()?)))?;
        let mut draft = new.draft_at(new.location.clone().unwrap_or_else(|| join(&folder, &name.name)))?;
        // Hive 4 comes with Iceberg's handler, and an older one could not even describe a table that names it.
        if self.switch(&draft, FOR_HIVE).unwrap_or(is_hive_4) {
            let builder =
                draft.metadata.into_builder(None).set_properties([(FOR_HIVE.to_owned(), "true".to_owned())].into());
            draft.metadata = builder.and_then(|builder| builder.build()).map_err(invalid)?.metadata;
        }
        Ok(draft)
    }

    fn swap(&self, swap: &Swap) -> Result<bool> {
        let name = &hives(swap.name);
        let file = self.write_metadata(swap)?;
        let is_swapped = self.call(|metastore| {
            if self.switch(swap.base, "engine.hive.lock-enabled") == Some(false) {
                return self.swap_under(None, metastore, swap, &file);
            }
            let held = metastore.lock(name, &holder(swap.run), &self.access)?;
            let outcome = self.swap_under(Some(held), metastore, swap, &file);
            if let Err(error) = metastore.unlock(held) {
                warn!("The lock on {} stays until the Metastore times it out: {error}", swap.name);
            }
            outcome
        })?;
        if is_swapped {
            swap.remove_forgotten(&self.files);
        } else {
            self.files.remove(&file)?;
        }
        Ok(is_swapped)
    }

    fn mend(&self, name: &IcebergTable, run: Uuid) -> Result<()> {
        match self.call(|metastore| metastore.unlock_all_of(&hives(name), &holder(run))) {
            // A Metastore without the tables for locks has none to free.
            Err(error) if !error.is_transient => Ok(()),
            outcome => outcome,
        }
    }
}

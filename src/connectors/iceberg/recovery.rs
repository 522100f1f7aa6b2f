//! Settles a run that was cut off. A commit that has begun is finished, unless another writer's has got in its way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tracing::warn;

use super::catalog::{self, Catalog};
use super::change::Change;
use super::commit::{self, Outcome, Pending};
use super::config::{IcebergTable, is_rest};
use super::files::Files;
use super::manifests::Manifests;
use super::run_files::RunFiles;
use super::{maintenance, notes};
use crate::connectors::{Recovered, RunContext, RunOptions, UnfinishedLoad};
use crate::data::error::Result;
use crate::data::journal::Phase;

/// Tells what Iceberg's loads put into a journal, or give to tasks, from what Hive's do.
pub const RECORD_KEY: &str = "iceberg";

/// One table of a run, as its journal has it. The catalog is that of the run's spec.
#[derive(Serialize, Deserialize)]
pub struct TableRecord {
    pub namespace: String,
    pub name: String,
    pub run_files: RunFiles,
    /// The snapshot on which the run has built.
    pub base: Option<i64>,
}

pub fn record_of(tables: Vec<TableRecord>) -> Value {
    serde_json::json!({ RECORD_KEY: tables })
}

pub fn is_own_record(record: &Value) -> bool {
    record.get(RECORD_KEY).is_some()
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Committed,
    NotCommitted,
    /// Snapshots have expired, among which the run's could have been.
    Unknown,
}

struct Recovery {
    catalog: Arc<dyn Catalog>,
    files: Files,
    tables: Vec<(IcebergTable, TableRecord)>,
}

/// `beside` is any table of the catalog.
pub fn recover(
    beside: &IcebergTable,
    unfinished: &UnfinishedLoad,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Recovered> {
    #[derive(Deserialize)]
    struct Record {
        iceberg: Vec<TableRecord>,
    }
    let Record { iceberg: records } = unfinished.record()?;
    let files = Files::new(&options.hadoop, context);
    if unfinished.phase == Phase::Writing {
        records.iter().try_for_each(|record| record.run_files.discard(&files))?;
        return Ok(Recovered::RolledBack);
    }
    let named = |record: TableRecord| {
        (IcebergTable { namespace: record.namespace.clone(), name: record.name.clone(), ..beside.clone() }, record)
    };
    let recovery = Recovery {
        catalog: catalog::connect(beside, &files)?,
        files,
        tables: records.into_iter().map(named).collect(),
    };
    for (name, record) in &recovery.tables {
        recovery.catalog.mend(name, record.run_files.run)?;
    }
    if unfinished.phase == Phase::Committed {
        recovery.tables.iter().try_for_each(|(name, record)| recovery.tidy(name, record))?;
        return Ok(Recovered::Committed(unfinished.totals));
    }
    recovery.finish()?;
    recovery.settle(unfinished)
}

impl Recovery {
    fn fate(&self, name: &IcebergTable, record: &TableRecord) -> Result<Fate> {
        let TableRecord { run_files, base, .. } = record;
        let is_abandoned = run_files.read_marker(&self.files)?.is_some_and(|marker| marker.is_empty());
        let Some(table) = self.catalog.load(name)? else {
            // It may have been renamed, with the run's rows in it.
            let is_certain = is_abandoned || !self.files.exists(&run_files.data)?;
            return Ok(if is_certain { Fate::NotCommitted } else { Fate::Unknown });
        };
        if notes::has_run(&table, run_files.run) {
            return Ok(Fate::Committed);
        }
        if table.snapshots_since(*base).is_some() {
            return Ok(Fate::NotCommitted);
        }
        if maintenance::names_a_file_of(&table, run_files, &self.files)? {
            return Ok(Fate::Committed);
        }
        Ok(if is_abandoned { Fate::NotCommitted } else { Fate::Unknown })
    }

    /// The first commit may still be on its way to the catalog. Of the two, only one can take effect.
    fn finish(&self) -> Result<()> {
        let mut all = Vec::new();
        for (name, record) in &self.tables {
            let run_files = &record.run_files;
            let is_open = match self.catalog.load(name)? {
                Some(table) if notes::has_run(&table, run_files.run) => continue,
                Some(table) => table.snapshots_since(record.base).is_some(),
                None => run_files.new_location.is_some(),
            };
            let marker = run_files.read_marker(&self.files)?.filter(|marker| !marker.is_empty());
            let Some(marker) = marker.filter(|_| is_open) else { return Ok(()) };
            if !run_files.can_commit(&self.files)? {
                return Ok(());
            }
            let change = Change::parse(&marker).map_err(|error| error.within(name))?;
            let manifests = Arc::new(Manifests::new(&self.files, change.key_field()));
            all.push(Pending { name: name.clone(), change, run_files: run_files.clone(), manifests });
        }
        let obstacle = match commit::commit_all(self.catalog.as_ref(), &Vec::from_iter(&all)) {
            Ok(Outcome::Committed) => return Ok(()),
            Err(error) if error.is_transient => return Err(error),
            Ok(Outcome::Conflict(error)) | Err(error) => error,
        };
        warn!("The commit cannot be finished: {obstacle}");
        all.iter().try_for_each(|pending| pending.run_files.abandon(&self.files))
    }

    fn settle(&self, unfinished: &UnfinishedLoad) -> Result<Recovered> {
        let fates = self.tables.iter().map(|(name, record)| self.fate(name, record)).collect::<Result<Vec<_>>>()?;
        let having =
            |wanted: Fate| self.tables.iter().zip(&fates).filter(move |(_, fate)| **fate == wanted).map(|(it, _)| it);
        let list = |fate| Vec::from_iter(having(fate).map(|(name, _)| name.to_string())).join(", ");
        let recovered = if fates.iter().all(|fate| *fate == Fate::Committed) {
            unfinished.settle_as_committed()?
        } else if fates.contains(&Fate::Unknown) {
            Recovered::Unknown(format!("the snapshots that would tell are gone from {}", list(Fate::Unknown)))
        } else if fates.contains(&Fate::Committed) {
            let [done, undone] = [Fate::Committed, Fate::NotCommitted].map(list);
            Recovered::Unknown(format!(
                "the catalog commits one table at a time, and has taken {done}, but not {undone}"
            ))
        } else {
            Recovered::RolledBack
        };
        for (name, record) in having(Fate::Committed) {
            self.tidy(name, record)?;
        }
        for (_, record) in having(Fate::NotCommitted) {
            record.run_files.discard(&self.files)?;
        }
        Ok(recovered)
    }

    /// A commit that was built twice leaves manifests that no snapshot has.
    fn tidy(&self, name: &IcebergTable, record: &TableRecord) -> Result<()> {
        // A Metastore may yet carry out the first try, since its lock does not fence a request that is under way.
        let is_final = name.catalog.as_ref().is_none_or(|catalog| is_rest(&catalog.url));
        let table = self.catalog.load(name)?.filter(|table| notes::has_run(table, record.run_files.run));
        if let Some(table) = table.filter(|_| is_final) {
            maintenance::remove_unused_manifests(&table, &record.run_files, &self.files)?;
        }
        record.run_files.close(&self.files)
    }
}

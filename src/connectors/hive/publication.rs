//! A load's commit, and its recovery from the journal.

use std::sync::Arc;

use super::checkpoints::TablesCheckpoint;
use super::config::{Creation, HiveSinkSpec};
use super::insertion::Insertion;
use super::publish::{Publisher, RecoveryRecord};
use super::server::{USUAL_URL, server_spec};
use crate::connectors::shared::folders::markers::{Kind, Lease};
use crate::connectors::shared::folders::staged_run::{remove_leftovers, settle_own};
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::table::Table;
use crate::connectors::{Recovered, RunContext, RunOptions, UnfinishedLoad};
use crate::data::error::{Error, Result};
use crate::data::journal::Phase;
use crate::storage::{self, FileSystem};

/// The settings with the HiveServer2 of `hive-site.xml`, if the run names none and `is_needed`.
pub fn with_usual_server(spec: &HiveSinkSpec, access: &mut Access, is_needed: bool) -> HiveSinkSpec {
    let mut spec = spec.clone();
    if is_needed
        && spec.server.is_none()
        && let Some(url) = access.setting(&[USUAL_URL])
    {
        spec.server = Some(server_spec(&url, [], &mut access.context.secrets));
    }
    spec
}

pub fn recover(
    sink: &HiveSinkSpec,
    unfinished: &UnfinishedLoad,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Recovered> {
    let record: RecoveryRecord = unfinished.record()?;
    let mut access = Access::new(&options.hadoop, context)?;
    let sink = with_usual_server(sink, &mut access, record.is_by_server);
    let (files, _) = storage::connect(&record.place, &options.hadoop, context)?;
    let mut publication = Publication { spec: sink, access, files, record, lock: None };
    let recovered = match unfinished.phase {
        Phase::Writing => Recovered::RolledBack,
        Phase::Committing => publication.finish_or_undo(unfinished)?,
        Phase::Committed => Recovered::Committed(unfinished.totals),
    };
    match recovered {
        Recovered::Committed(_) => {
            (unfinished.settle)(Phase::Committed)?;
            publication.tidy_metastore(true)?;
        }
        Recovered::RolledBack => {
            (unfinished.settle)(Phase::Writing)?;
            publication.lock = publication.publisher().lock_for_recovery(&publication.record)?;
            publication.tidy_metastore(false)?;
        }
        // The user is told to check the table. With the run's tag on it, other runs would wait for ever.
        Recovered::Unknown(_) if publication.record.definition.is_some() => publication.tidy_metastore(true)?,
        Recovered::Unknown(_) => {}
    }
    remove_leftovers(&publication.files, &publication.record.stage, false)?;
    if let Some(lock) = publication.lock {
        lock.release()?;
    }
    Ok(recovered)
}

/// The part of a load that recovery can rebuild from the journal.
pub struct Publication {
    pub spec: HiveSinkSpec,
    pub access: Access,
    pub files: Arc<dyn FileSystem>,
    pub record: RecoveryRecord,
    /// The lock of a table that the run has created, or that its recovery changes.
    pub lock: Option<Lease>,
}

impl Publication {
    pub fn publisher(&self) -> Publisher<'_> {
        Publisher { spec: &self.spec, access: &self.access, files: &self.files }
    }

    pub fn prepare(&mut self, existing: Option<&Table>, checkpoint: Option<&TablesCheckpoint>) -> Result<()> {
        let Self { spec, access, files, record, lock } = self;
        *lock = Publisher { spec, access, files }.prepare(record, existing, checkpoint)?;
        Ok(())
    }

    /// A dropped table cannot be brought back, so that is left to the commit, and recovery goes forward from it.
    pub fn replaces_the_table(&self) -> bool {
        self.spec.options.creation == Creation::Replace
    }

    pub fn publish(&mut self) -> Result<()> {
        if self.replaces_the_table() {
            self.prepare(None, None)?;
            if self.files.has_renames() {
                self.record.stage.undo(self.files.as_ref())?;
            }
        }
        if let Some(lock) = &self.lock
            && !lock.is_kept()?
        {
            let reason = format!("the lock on {} is lost: another run has taken this one for dead", self.spec.table);
            return Err(Error::storage(reason).transient());
        }
        self.record.stage.commit(self.files.as_ref())
    }

    fn finish_or_undo(&mut self, unfinished: &UnfinishedLoad) -> Result<Recovered> {
        let Self { files, record, .. } = &*self;
        let removed = || Recovered::Unknown(format!("{} has been removed", files.url(&record.stage.folder)));
        if record.is_recorded {
            return Ok(match settle_own(files, &record.stage, &self.access.context.control)? {
                Some(Kind::Committed) => Recovered::Committed(unfinished.totals),
                Some(_) => Recovered::RolledBack,
                None => removed(),
            });
        } else if !files.exists(&record.stage.folder)? {
            return Ok(removed());
        } else if record.is_by_server {
            return Insertion::outcome(files, record, unfinished.totals);
        } else if !files.has_renames() {
            return self.finish_without_renames(unfinished);
        } else if !files.exists(&record.stage.new_files())? {
            return Ok(Recovered::Committed(unfinished.totals));
        }
        let is_old = |table: Table| !record.has_made(&table.properties());
        if self.replaces_the_table() && !Metastore::connect(&self.access)?.table(&self.spec.table)?.is_some_and(is_old)
        {
            return self.publish().map(|()| Recovered::Committed(unfinished.totals));
        }
        record.stage.undo(files.as_ref()).map(|()| Recovered::RolledBack)
    }

    /// A published object cannot be taken back, so the commit goes on for as long as the table is still the run's.
    fn finish_without_renames(&mut self, unfinished: &UnfinishedLoad) -> Result<Recovered> {
        let Self { spec, access, files, record, .. } = &*self;
        let committed = Recovered::Committed(unfinished.totals);
        if record.stage.is_finished(files.as_ref())? {
            return Ok(committed);
        }
        if record.stage.has_lost_files(files.as_ref())? {
            return Ok(Recovered::Unknown(format!("files in {} have been removed", files.url(&record.stage.folder))));
        }
        let table = Metastore::connect(access)?.table(&spec.table)?;
        let is_anothers = |table: &Table| record.definition.is_some() && !record.has_made(&table.properties());
        if self.replaces_the_table() {
            if table.as_ref().is_some_and(is_anothers) {
                return Ok(Recovered::RolledBack);
            }
        } else if table.as_ref().is_none_or(is_anothers) {
            return Ok(Recovered::Unknown(format!("{} was dropped after the commit was cut off", spec.table)));
        }
        self.publish().map(|()| committed)
    }

    pub fn tidy_metastore(&self, is_committed: bool) -> Result<()> {
        let Self { spec, files, record, .. } = self;
        let publisher = Publisher { spec, access: &self.access.unstoppable(), files };
        match &spec.server {
            Some(server) if record.is_by_server => {
                if record.definition.is_some()
                    && let Some(table) = Metastore::connect(publisher.access)?.table(&spec.table)?
                    && record.has_made(&table.properties())
                {
                    Insertion::settle(server, spec, publisher.access, is_committed)?;
                }
            }
            _ if is_committed => publisher.conclude(record)?,
            _ => publisher.take_back(record)?,
        }
        Ok(())
    }
}

//! The load of one table: its writers, and the change that their files make.

use std::sync::{Arc, Mutex, OnceLock};

use serde::Deserialize;
use serde_json::Value;
use tracing::info;

use super::change::{Change, Intent};
use super::commit::{self, Pending};
use super::data_files::{NewFile, Writers};
use super::destination::{Destination, Planned};
use super::merge::{self, DeletedRows};
use super::notes::{LoadNote, Progress};
use super::recovery::{self, TableRecord};
use super::{maintenance, overwrite};
use crate::connectors::merging::MergeResult;
use crate::connectors::{Attempt, DistributedLoad, Environment, Load, ReadPlan, Receipt, Writer};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::data::table_checkpoint::TableCheckpoint;
use crate::job::Mode;

/// What a run does to one table. A job keeps it beside the table's load, which it prepares but does not commit.
pub struct TableRun {
    pub destination: Arc<Destination>,
    pub planned: Planned,
    /// Whether its rows take the place of the old ones.
    pub replaces: bool,
    /// Stands for the job and its table.
    pub maker: Option<String>,
    pub has_local_times: bool,
    /// For a merge that compares keys.
    pub deleted: Mutex<Option<DeletedRows>>,
    pub merge_result: OnceLock<MergeResult>,
    /// Set once it is prepared, unless it changes nothing.
    pub pending: OnceLock<Pending>,
    is_open: Mutex<bool>,
}

impl TableRun {
    pub fn new(destination: Arc<Destination>, planned: Planned, replaces: bool) -> Self {
        Self {
            destination,
            planned,
            replaces,
            maker: None,
            has_local_times: false,
            deleted: Mutex::default(),
            merge_result: OnceLock::new(),
            pending: OnceLock::new(),
            is_open: Mutex::default(),
        }
    }

    /// Call it only once the journal has the run's record.
    fn open(&self) -> Result<()> {
        let mut is_open = lock(&self.is_open);
        if !std::mem::replace(&mut is_open, true) {
            let opened = self.planned.run_files.open(&self.destination.files);
            opened.map_err(|error| error.within(format_args!("cannot write to {}", self.destination.spec.table)))?;
        }
        Ok(())
    }

    pub fn record(&self) -> TableRecord {
        let name = &self.destination.spec.table;
        TableRecord {
            namespace: name.namespace.clone(),
            name: name.name.clone(),
            run_files: self.planned.run_files.clone(),
            base: self.planned.base.metadata.current_snapshot_id(),
        }
    }

    pub fn discard(&self) -> Result<()> {
        let mut is_open = lock(&self.is_open);
        if *is_open {
            self.planned.run_files.discard(&self.destination.files)?;
        }
        *is_open = false;
        Ok(())
    }

    /// After the journal has recorded the commit.
    pub fn tidy(&self) -> Result<()> {
        if self.pending.get().is_none() {
            return Ok(());
        }
        self.planned.run_files.close(&self.destination.files)?;
        maintenance::run(&self.destination);
        Ok(())
    }
}

pub struct TableLoad {
    run: Arc<TableRun>,
    environment: Environment,
    /// `None` once no more rows come.
    writers: Option<Writers>,
    needs_time_zone: bool,
    written: Vec<NewFile>,
    checkpoint: Option<Arc<TableCheckpoint>>,
    is_prepared: bool,
}

impl TableLoad {
    pub fn new(run: Arc<TableRun>, columns: &[Column], environment: &Environment) -> Result<Self> {
        let writers = Writers::new(&run.planned.layout, columns, &run.destination.files, environment)?;
        Ok(Self {
            needs_time_zone: writers.mapper.needs_time_zone || run.has_local_times,
            writers: Some(writers),
            run,
            environment: environment.clone(),
            written: Vec::new(),
            checkpoint: None,
            is_prepared: false,
        })
    }

    fn note(&self) -> LoadNote {
        let TableRun { destination, planned, replaces, maker, .. } = self.run.as_ref();
        let has_only_own_rows = |maker: &String| *replaces || !destination.has_rows || destination.is_made_by(maker);
        let mut filling = planned.layout.filling.clone();
        // A column that the source has lost is still no user's own.
        for (name, id) in destination.filled_before() {
            if planned.layout.schema.field_by_id(id).is_some() && !filling.values().any(|filled| *filled == id) {
                filling.entry(name).or_insert(id);
            }
        }
        LoadNote {
            filled: planned.layout.filling.values().copied().collect(),
            filling,
            maker: maker.clone().filter(has_only_own_rows),
            masks: self.environment.codec_context.masks.fingerprint(),
            time_zone: if self.needs_time_zone { Some(self.environment.options.time_zone.clone()) } else { None },
        }
    }

    fn change(&mut self) -> Result<Change> {
        let TableRun { destination, planned, replaces, deleted, merge_result, .. } = self.run.as_ref();
        let mut change = Change::new(&planned.base, if *replaces { Intent::Replace } else { Intent::Append });
        change.updates.clone_from(&planned.updates);
        change.added = std::mem::take(&mut self.written);
        change.added.sort_by_key(|file| file.part);
        change.load = Some(self.note());
        change.progress =
            self.checkpoint.as_ref().zip(self.environment.options.start.as_ref()).map(|(checkpoint, start)| Progress {
                source: destination.source_id(&start.stream),
                checkpoint: checkpoint.as_ref().clone(),
                after_ms: start.targets_time_ms,
            });
        if *replaces && destination.spec.options.keep_other_partitions {
            overwrite::keep_other_partitions(&mut change, planned, &self.environment)?;
        } else if !replaces && destination.spec.mode == Mode::Upsert {
            let result =
                merge::apply(&mut change, planned, destination.origin, lock(deleted).take(), &self.environment)?;
            result.map(|result| merge_result.get_or_init(|| result));
        }
        Ok(change)
    }
}

impl Load for TableLoad {
    fn recovery_record(&self) -> Value {
        let is_idle = self.is_prepared && self.run.pending.get().is_none();
        recovery::record_of(if is_idle { Vec::new() } else { vec![self.run.record()] })
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.run.open()?;
        Ok(self.writers.as_ref().ok_or_else(|| Error::internal("a file is begun after the last"))?.writer(part))
    }

    fn distributed(&mut self) -> Option<&mut dyn DistributedLoad> {
        Some(self)
    }

    fn end_writing(&mut self) {
        self.written.extend(self.writers.take().iter().flat_map(Writers::written));
    }

    fn keep_checkpoint(&mut self, checkpoint: &Arc<TableCheckpoint>) {
        self.checkpoint = Some(Arc::clone(checkpoint));
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        self.end_writing();
        let [listed, received]: [u64; 2] =
            [self.written.iter().map(|file| file.rows).sum(), receipts.iter().map(Receipt::rows).sum()];
        if listed != received {
            return Err(Error::internal(format_args!("{received} rows were written, and the files have {listed}")));
        }
        self.run.open()?;
        let run = Arc::clone(&self.run);
        let TableRun { destination, planned, .. } = run.as_ref();
        let name = destination.spec.table.clone();
        let change = self.change().map_err(|error| error.within(&name))?;
        let pending =
            Pending { name, change, run_files: planned.run_files.clone(), manifests: Arc::clone(&planned.manifests) };
        if pending.is_idle() {
            run.discard()?;
        } else {
            planned.run_files.seal(&destination.files, &pending.change)?;
            planned.run_files.keep(&destination.files, &pending.change)?;
            planned.alterations.iter().for_each(|alteration| info!("Altering {} to {alteration}.", pending.name));
            run.pending.get_or_init(|| pending);
        }
        self.is_prepared = true;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        commit::commit_run(self.run.destination.catalog.as_ref(), &Vec::from_iter(self.run.pending.get()))
    }

    fn abort(&mut self) -> Result<()> {
        self.run.discard()
    }

    fn tidy(&mut self) -> Result<()> {
        self.run.tidy()
    }
}

impl DistributedLoad for TableLoad {
    fn staging_url(&self) -> Option<String> {
        self.run.destination.files.full_url(&self.run.planned.run_files.data).ok()
    }

    fn share(&mut self) -> Result<Value> {
        if self.staging_url().is_some_and(|url| url.starts_with("file:")) {
            return Err(Error::invalid("tasks on YARN cannot reach the table's files, which are on this machine")
                .hint("Give {executor=local}"));
        }
        self.run.open()?;
        Ok(serde_json::json!({ recovery::RECORD_KEY: self.run.planned.layout }))
    }

    /// The files of any other attempt go when the run is sealed.
    fn take_in(&mut self, attempts: &[Attempt], _plan: &ReadPlan) -> Result<()> {
        for attempt in attempts {
            self.written.extend(Vec::<NewFile>::deserialize(&attempt.record).map_err(Error::internal)?);
        }
        Ok(())
    }
}

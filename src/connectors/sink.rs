//! What every target promises, and the values that pass between a target and the engine.
//!
//! A run calls [`Sink::check`], [`Sink::begin`], the writers, [`Load::prepare`], [`Load::commit`] and [`Load::tidy`],
//! in this order. Before the commit, any error leads to [`Load::abort`]. After a crash, and whenever the outcome is in
//! doubt, [`SinkConfig::recover`](super::config::SinkConfig::recover) settles the load.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shared::folders::stage::Stage;
use super::shared::manifest::FileFacts;
use super::shared::sql::tables::JobConnection;
use super::{Description, Environment, ReadPlan, RunContext, RunOptions, SourceProfile};
use crate::data::batch::Batch;
use crate::data::control::Totals;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::journal::Phase;
use crate::data::lookback::Keys;
use crate::data::schema::Column;
use crate::data::table_checkpoint::TableCheckpoint;
use crate::data::target::Target;
use crate::formats::values::CodecContext;

/// A target that has connected, and has changed nothing yet.
pub trait Sink: Send {
    /// The columns that it has already. `None` if it takes any columns.
    fn target(&self) -> Option<&Target>;

    /// The plan of an earlier run whose finished splits it has kept. The source must then keep to that plan.
    fn resumed_plan(&self) -> Option<&ReadPlan> {
        None
    }

    /// `Some` if it holds a decimal only with a fixed size, and then the columns that it has so far.
    fn sized_types(&self) -> Result<Option<Vec<Column>>> {
        Ok(None)
    }

    /// Refuses `columns`, as they are after conversion, if it could not write them. It changes nothing.
    fn check(&mut self, columns: &[Column], source: &Description) -> Result<()>;

    /// The full URL of its files, if only connecting has shown it, as for a table of Hive. Asked after `check`.
    fn data_folder(&self) -> Option<String> {
        None
    }

    /// Starts a load. The journal does not know the load yet, so this may leave nothing that would outlast a crash.
    fn begin(self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>>;

    /// For a scan: a load that meets the losses which a real one would, and changes nothing. It is never committed.
    fn rehearse(self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>>;
}

#[derive(Clone, Copy)]
pub struct LoadStart<'a> {
    /// The columns of every batch, as `check` has accepted them.
    pub columns: &'a [Column],
    pub plan: &'a ReadPlan,
    /// Whether a journal will keep the load's recovery record, so that someone calls `recover` after a crash.
    ///
    /// Only then may a load prepare a transaction that outlives its connection, as XA does in MySQL. Without a
    /// journal nothing would end that transaction, and it would hold its locks for good.
    pub is_journalled: bool,
}

/// One run's writes. Readers of the target see none of them before `commit`, and all of them after it.
///
/// A target that cannot keep this, such as HBase, says so in the error of `abort`.
pub trait Load: Send + Sync {
    /// What recovery needs to find this load. The journal stores it, so later releases must be able to read it.
    ///
    /// It is asked before the first writer opens, and must lead to all that writers will stage. It is asked again
    /// after `prepare`, and must then also show whether `commit` has taken effect. It holds no secret.
    fn recovery_record(&self) -> Value;

    /// Opens the writer of one part, numbered from 0. Writers of different parts work at once, on several threads.
    ///
    /// A part is opened a second time only after its first writer has been discarded.
    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>>;

    /// The parts that the resumed run has staged. Their splits are not read again.
    fn finished_parts(&self) -> &[Receipt] {
        &[]
    }

    /// Called as each writer finishes. A load that can be resumed records the part here.
    fn part_finished(&self, _receipt: &Receipt) -> Result<()> {
        Ok(())
    }

    /// `Some` if tasks on YARN can write its rows, in place of writers in this process.
    fn distributed(&mut self) -> Option<&mut dyn DistributedLoad> {
        None
    }

    /// `Some` if it can take its rows from another table of the same database, in place of from writers.
    fn adoption(&mut self) -> Option<&mut dyn Adoption> {
        None
    }

    /// For a table of a job, which may wait long for `prepare`: frees what only its writers need.
    fn end_writing(&mut self) {}

    /// After `prepare`, for a table of a job: the connection that it was loaded over, for the next table.
    fn into_connection(self: Box<Self>) -> Option<Box<dyn JobConnection>> {
        None
    }

    /// After `prepare`, for a folder of a job: the moves that publish it.
    fn planned_moves(&self) -> Option<&Stage> {
        None
    }

    /// After `prepare`, for a merged folder of a job: the rows that it will hold.
    fn merged_rows(&self) -> Option<u64> {
        None
    }

    /// Before `prepare`: gives it the run's checkpoint, which it commits with the rows if the target can hold one.
    fn keep_checkpoint(&mut self, _checkpoint: &Arc<TableCheckpoint>) {}

    /// Called once all writers have finished, with their receipts in the order of the parts.
    ///
    /// It does all that can fail for a reason in the rows, and shows no row to a reader. `abort` can still undo it.
    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()>;

    /// Makes all rows visible and durable. It is called at most once, after the journal says that the run commits.
    ///
    /// An error does not mean that nothing happened: the engine drops the load, and asks `recover`.
    fn commit(&mut self) -> Result<()>;

    /// Undoes the writes, and is never called after `commit`. An error says what is left behind.
    fn abort(&mut self) -> Result<()>;

    /// After the journal has recorded the commit: removes what was staged. If it fails, `recover` does that later.
    fn tidy(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Stages the rows of one part. It is used by one thread at a time.
pub trait Writer: Send {
    /// Stages the rows in their order. After an error about a row it has taken none of the batch, and can go on.
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Ends the part. The receipt counts exactly the rows that `write` has accepted.
    fn finish(self: Box<Self>) -> Result<Receipt>;

    /// Removes what it has staged, so that its part can start again. `false` if it cannot.
    fn discard(self: Box<Self>) -> bool {
        false
    }
}

/// What one writer has staged.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub part: usize,
    /// The writer of a table lists one entry, without a name.
    pub files: Vec<FileFacts>,
    /// The keys of its rows, for a run that resumes this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<Keys>,
}

impl Receipt {
    pub fn new(part: usize, files: Vec<FileFacts>) -> Self {
        Self { part, files, keys: None }
    }

    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }
}

/// What became of a run that did not see its own end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Recovered {
    Committed(Totals),
    RolledBack,
    /// The target will never tell, for this reason. A target that cannot tell yet gives an error instead.
    Unknown(String),
}

/// A load that was cut short, as the journal's last entry describes it.
pub struct UnfinishedLoad<'a> {
    pub phase: Phase,
    pub totals: Totals,
    /// From [`Load::recovery_record`].
    pub record: &'a Value,
    /// Writes the outcome to the journal. Call it before removing the evidence for that outcome.
    pub settle: &'a dyn Fn(Phase) -> Result<()>,
}

impl UnfinishedLoad<'_> {
    pub fn record<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self.record)
            .map_err(|error| Error::storage(format!("the run's journal is damaged: {error}")).with_source(error))
    }

    /// Writes to the journal that the load has committed, and gives that outcome.
    pub fn settle_as_committed(&self) -> Result<Recovered> {
        (self.settle)(Phase::Committed)?;
        Ok(Recovered::Committed(self.totals))
    }
}

/// The task's side of a target that tasks on YARN can write to.
pub trait DistributedSink {
    /// Gives a sink whose load stages its rows under the number `attempt`, and whose commit publishes nothing.
    ///
    /// `shared` comes from [`DistributedLoad::share`]. Several attempts at one task may run, even at once.
    fn connect_task(
        &self,
        source: &SourceProfile,
        shared: &Value,
        attempt: u64,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>>;
}

/// The coordinator's side of a target that tasks on YARN can write to.
pub trait DistributedLoad {
    /// The full URL of the folder under which tasks stage files, so that they get the tokens or keys for it.
    fn staging_url(&self) -> Option<String>;

    /// Makes the place in which tasks stage their rows, and describes it for them. `abort` removes that place.
    fn share(&mut self) -> Result<Value>;

    /// Before `prepare`: takes what these attempts have staged, and nothing of any other attempt.
    ///
    /// `plan` names the snapshots that the tasks have read.
    fn take_in(&mut self, attempts: &[Attempt], plan: &ReadPlan) -> Result<()>;
}

/// What one attempt at a task has staged.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub number: u64,
    pub receipts: Vec<Receipt>,
    /// The [recovery record](Load::recovery_record) of the attempt's load.
    pub record: Value,
}

/// A load into a database's table that can take its rows from a staging table.
pub trait Adoption {
    /// Names a new staging table, which other runs leave alone for as long as this load can commit.
    fn claim_stage(&mut self) -> Result<String>;
    /// Has `prepare` insert the `rows` rows of `relation`, which is what follows FROM. `names` lists the columns.
    fn adopt(&mut self, relation: &str, names: &str, rows: u64);
}

/// A target that can be verified: its source is imported once more, and the two results are compared.
pub trait Comparable {
    /// Changes these settings to write the same rows into the new folder `url`, or says why they cannot be compared.
    fn redirect(&mut self, url: &str, options: &RunOptions, context: &RunContext) -> Result<()>;

    /// Compares the target's rows with those in `url`, in any order. It changes neither.
    fn compare(
        &self,
        url: &str,
        columns: &[Column],
        codec_context: &CodecContext,
        hadoop: &HadoopSpec,
        context: &RunContext,
    ) -> Result<Verdict>;
}

/// The result of verifying a target.
#[derive(Default)]
pub struct Verdict {
    pub records: u64,
    pub differences: Vec<String>,
    /// What could not be checked.
    pub remarks: Vec<String>,
}

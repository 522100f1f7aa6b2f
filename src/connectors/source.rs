//! What every source promises, and the values that pass between a source and the engine.

use serde::{Deserialize, Serialize};

use super::RunOptions;
use super::config::Location;
use super::shared::sql::config::Rows;
use crate::data::batch::Deliver;
use crate::data::definition::Definition;
use crate::data::error::Result;
use crate::data::java::JavaType;
use crate::data::lookback::{Keys, Window};
use crate::data::schema::{Column, Typing};
use crate::data::target::Target;

/// A source that has connected. It never changes what it reads.
///
/// The engine calls `describe` once and then `open` once. A run that is retried connects again.
pub trait Source: Send {
    /// Gives the columns of every batch. A source whose values have no types, such as text, takes those of `target`.
    ///
    /// With `resumed`, the source must keep to that plan's cuts and watermark, since some of its splits are written.
    fn describe(&mut self, target: Option<&Target>, resumed: Option<&ReadPlan>) -> Result<Description>;

    /// The full URL of its files, if only connecting has shown it, as for a table of Hive.
    fn data_folder(&self) -> Option<String> {
        None
    }

    /// Fixes the snapshot, and cuts it into splits. Every row of the snapshot is in exactly one split.
    fn open(self: Box<Self>) -> Result<Reading>;
}

/// One connection or file handle. It is used by one thread at a time, and can read any split.
pub trait Reader: Send {
    /// Passes every row of a split to `deliver`, in the source's order, and stops at the first error of `deliver`.
    ///
    /// Reading a split again, after `rejoin`, gives the same rows.
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()>;

    /// The keys of the rows that the last `read` has delivered, if the run keeps a lookback window.
    fn take_keys(&mut self) -> Option<Keys> {
        None
    }

    /// After a transient error: replaces its connection by one in the same snapshot. `false` if that is not possible.
    fn rejoin(&mut self) -> bool {
        false
    }

    /// Called after its last split. It fails if what it has read turns out not to be from the run's snapshot.
    fn confirm_snapshot(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called once all splits of the run are read, and before the commit. It may keep its connection for another run.
    fn retire(self: Box<Self>) {}
}

/// What a target asks of any source. It follows from the target's settings, without connecting.
#[derive(Debug, Clone)]
pub struct Wanted {
    /// Whose types the columns are to have.
    pub typing: Typing,
    /// Whether a decimal is stored as the text that Sqoop would write, so that zeros at its end matter.
    pub spells_decimals: bool,
    /// Whether it can store lines of text that have no columns.
    pub takes_lines: bool,
    /// Whether it may get more splits, and so more files, than Sqoop would write.
    pub allows_more_splits: bool,
    /// Whether a small table is to be one split, whatever the run's parallelism.
    pub keeps_small_tables_whole: bool,
    /// Whether an incremental read is to leave out no row of its snapshot for being too new. Such a row comes again.
    pub rows_ahead: bool,
    /// Whether it needs [`Description::required_columns`].
    pub required_columns: bool,
    /// Whether it needs [`Description::primary_key`].
    pub primary_key: bool,
    /// Whether it needs [`Description::definition`].
    pub definition: bool,
    /// Whether it needs to know where in the database's log the snapshot lies.
    pub log_position: bool,
    pub order: RowOrder,
    /// Set if the rows go to a table or a procedure of a database.
    pub table: Option<TableLoading>,
}

/// In which order a target needs the versions of a row, from a source that may hold several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowOrder {
    Any,
    /// The target applies each row in turn, so one reader must deliver them all.
    OldestFirst,
    /// The target merges by a key, and keeps the first row of each.
    NewestFirst,
}

/// How a database takes the rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TableLoading {
    Inserts,
    /// Rows with these key columns are updated.
    Updates {
        key: Vec<String>,
    },
    Calls,
}

impl Wanted {
    /// For a target that asks for nothing but types.
    pub fn typed(typing: Typing) -> Self {
        Self {
            typing,
            spells_decimals: false,
            takes_lines: false,
            allows_more_splits: false,
            keeps_small_tables_whole: false,
            rows_ahead: false,
            required_columns: false,
            primary_key: false,
            definition: false,
            log_position: false,
            order: RowOrder::Any,
            table: None,
        }
    }

    /// Whose type one column is to have, given the Java type that the user has mapped it to.
    pub fn typing_of(&self, column: &str, options: &RunOptions) -> Typing {
        if self.typing != Typing::Sqoop {
            return self.typing;
        }
        match options.java_type(column) {
            Some(JavaType::String) => Typing::Shown,
            Some(class) if class.kind().is_number() => Typing::Exact,
            _ => Typing::Sqoop,
        }
    }
}

/// What any target may know of a source. It follows from the source's settings, without connecting.
#[derive(Debug, Clone)]
pub struct SourceProfile {
    pub location: Location,
    /// For the manifest, and never to compare.
    pub title: String,
    /// What is asked of a database. `None` for a source of files.
    pub selection: Option<Rows>,
    /// The column that the user has named to split by.
    pub split_by: Option<String>,
    /// Whether its files hold values in Sqoop's types.
    pub has_sqoop_types: bool,
    /// Whether it can tell which of two rows with one key is the newer, and so deliver them in a [`RowOrder`].
    pub has_ordered_rows: bool,
}

impl SourceProfile {
    /// For a source of files in their own types.
    pub fn of(location: Location, title: String) -> Self {
        Self { location, title, selection: None, split_by: None, has_sqoop_types: false, has_ordered_rows: true }
    }

    /// A database gives one version of each row, and its splits are statements, which may hold secrets.
    pub fn is_a_database(&self) -> bool {
        self.selection.is_some()
    }
}

/// What a source has found out about its rows, before it reads any.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub columns: Vec<Column>,
    /// The names of the columns that cannot be NULL. Empty unless [`Wanted`] asks for them.
    pub required_columns: Vec<String>,
    /// Empty if there is none, and unless [`Wanted`] asks for it.
    pub primary_key: Vec<String>,
    /// `None` for a query, and unless [`Wanted`] asks for it.
    pub definition: Option<Box<Definition>>,
    /// Whether a job turns instants into the local times of its zone, or the reverse.
    pub has_local_times: bool,
}

/// What a source has settled about one read. A manifest records it, and a resumed run keeps to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReadPlan {
    /// The names of the snapshots that the rows come from.
    pub snapshots: Vec<String>,
    /// The SQL literals between its splits, if it is split by a key.
    pub cuts: Option<Vec<String>>,
    /// Where an incremental read ends. `None` if the checkpoint stays as it is.
    #[serde(rename = "mark")]
    pub watermark: Option<String>,
}

/// An open snapshot.
#[derive(Default)]
pub struct Reading {
    /// What each split reads, for the user to see: a statement, or a file's URL.
    pub splits: Vec<String>,
    /// Each gets a thread. Empty if an incremental read has found nothing new, and the target is then left alone.
    pub readers: Vec<Box<dyn Reader>>,
    pub plan: ReadPlan,
    /// The source's own count of the snapshot's rows, if the run is to be validated.
    pub counted_rows: Option<u64>,
    /// How tasks on YARN can read the splits. With `None`, this process reads them.
    pub shared: Option<SharedSplits>,
    pub window: Option<OpenWindow>,
}

/// An incremental run's lookback window, which still lacks the keys of the rows that the run delivers.
pub struct OpenWindow {
    pub window: Window,
    /// The transactions that may yet commit rows below the run's watermark.
    pub writers: Vec<String>,
}

/// All that another process needs to read some splits. Only the source reads the texts and the details.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SharedSplits {
    pub snapshot: Joining,
    /// Each split's condition, or all that is known of its file.
    pub splits: Vec<String>,
    /// What holds for all splits.
    pub details: serde_json::Value,
    /// For an incremental read: how its rows get their keys, and which are late.
    pub tracking: serde_json::Value,
}

/// Whether another process can read from a source's snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Joining {
    /// It can, by this name, for as long as a reader of the first process lives.
    Joinable(String),
    /// It cannot: the readers of one process take their snapshot together as they open.
    Fixed,
    /// There is no snapshot.
    Absent,
}

/// What a task's source reads, in place of planning splits of its own.
#[derive(Debug, Clone)]
pub struct Assignment {
    /// With only this task's splits.
    pub shared: SharedSplits,
    /// Where the coordinator's incremental read ends.
    pub watermark: Option<String>,
}

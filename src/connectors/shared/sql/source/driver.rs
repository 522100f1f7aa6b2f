//! What differs between databases when a table is read: types, the snapshot protocol, and the bytes of a row.

use std::sync::Arc;

use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::Table;
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::{Console, Environment, Joining, SharedSplits, Wanted};
use crate::data::batch::Deliver;
use crate::data::error::{Error, Result};
use crate::data::schema::Column;

/// One run's access to one server. It holds the login and the snapshot, which any number of tables can share.
///
/// The source calls `connect`, then `describe` and `inspect` for each table, then `begin` and `open_readers` for all
/// tables together. All connections go to the server that the first one has reached.
pub trait Driver: Sized + Send + Sync + 'static {
    type Connection: Console + Send + 'static;
    /// What the driver keeps about one table, such as how to decode each column.
    type Layout: Send + Sync + 'static;

    /// Whether a column's type follows from its values, so that the source must call `survey` before it can describe.
    const SURVEYS_VALUES: bool = false;

    /// Logs in. The connection is in no transaction.
    fn connect(database: &DatabaseSpec, wanted: &Wanted, environment: &Environment)
    -> Result<(Self, Self::Connection)>;

    /// Has the database refuse all changes on the first connection. Later ones only read within the snapshot.
    fn make_read_only(&self, connection: &mut Self::Connection) -> Result<()>;

    /// Runs statements that come before the snapshot, so that they take no part in a deadlock. It may repeat them.
    fn before_snapshot<T>(
        &self,
        connection: &mut Self::Connection,
        mut statements: impl FnMut(&mut Self::Connection) -> Result<T>,
    ) -> Result<T> {
        statements(connection)
    }

    /// Comes first where many tables are read, so that it can ask about all of them at once.
    fn look_ahead(&self, _connection: &mut Self::Connection, _tables: &[&TableName]) -> Result<()> {
        Ok(())
    }

    /// Chooses the type of each column and the SQL that selects it. It reads no row, and leaves no transaction open.
    fn describe(
        &self,
        connection: &mut Self::Connection,
        selection: Selection,
        wanted: &Wanted,
        environment: &Environment,
    ) -> Result<Scan<Self::Layout>>;

    /// What `read` needs for only the columns at these positions.
    fn layout_of(&self, layout: &Self::Layout, columns: &[usize]) -> Self::Layout;

    /// The wall clock that a table has, for one that `read` has delivered.
    fn stored_time(&self, wall_clock: i64) -> i64 {
        wall_clock
    }

    /// Starts the snapshot, and sets the types of the columns from the rows that `statement` gives.
    fn survey(
        &self,
        _connection: &mut Self::Connection,
        _scan: &mut Scan<Self::Layout>,
        _statement: &str,
    ) -> Result<()> {
        Ok(())
    }

    /// Asks the catalogue about a table, before `begin`. The answers only decide how the table is split.
    fn inspect(&self, connection: &mut Self::Connection, scan: &mut Scan<Self::Layout>) -> Result<TableShape>;

    /// Takes the snapshot on the first connection, if that can be done before the number of readers is known.
    ///
    /// A task on YARN gets `shared` from its coordinator. If that snapshot is joinable, it takes no new one.
    fn begin(
        &mut self,
        connection: &mut Self::Connection,
        scans: &[&Scan<Self::Layout>],
        shared: Option<&SharedSplits>,
    ) -> Result<()>;

    /// Whether, after `begin`, each statement still sees its own state of the tables, and the user has not asked for that.
    fn lacks_snapshot(&self) -> bool {
        false
    }

    /// The conditions of up to `wanted` splits that follow the table's storage, if that is better than a key.
    ///
    /// They need to hold only within this snapshot.
    fn physical_splits(&self, _scan: &Scan<Self::Layout>, _wanted: usize) -> Option<Vec<String>> {
        None
    }

    /// The column to split a table by if the user names none: the first of its primary key.
    fn default_split_key(
        &self,
        connection: &mut Self::Connection,
        scan: &Scan<Self::Layout>,
        table: &Table,
    ) -> Result<Option<String>>;

    /// How many more connections the server would take. `None` if that is not known.
    fn free_connections(&self, _connection: &mut Self::Connection) -> Result<Option<usize>> {
        Ok(None)
    }

    /// Gives between one and `wanted` connections that all see the same state of every table in `scans`.
    ///
    /// It gives fewer sooner than break that promise, unless it says that the snapshot is [absent](Joining::Absent).
    /// `splits` is the number of splits that they will read.
    fn open_readers(
        &mut self,
        first: Self::Connection,
        scans: &[&Scan<Self::Layout>],
        wanted: usize,
        splits: usize,
    ) -> Result<Snapshot<Self::Connection>>;

    /// Runs a split's statement, and delivers all its rows in batches of the scan's columns.
    fn read(
        &self,
        connection: &mut Self::Connection,
        scan: &Scan<Self::Layout>,
        split: &Split,
        deliver: Deliver,
    ) -> Result<()>;

    /// After `open_readers`, if it was [wanted](Wanted::log_position): where the snapshot lies in the log.
    fn log_position(&self) -> Option<String> {
        None
    }

    /// What tasks on YARN must know to read from this snapshot. They get it as the `details` in `begin`.
    fn details(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Fails if DDL has changed what a connection has read, in a way that locks could not prevent.
    fn confirm_snapshot(&self, _connection: &mut Self::Connection) -> Result<()> {
        Ok(())
    }

    /// Whether reading a scan could meet such a change.
    fn may_reach_unlocked_tables(&self, _scan: &Scan<Self::Layout>) -> bool {
        false
    }

    /// A new connection in the same snapshot, to replace a broken one. `None` if the snapshot cannot be joined.
    fn rejoin(&self) -> Option<Self::Connection> {
        None
    }

    /// Takes back a connection whose splits are all read.
    fn retire(&self, _connection: Self::Connection) {}
}

/// One table or query, and how it is read.
pub struct Scan<Layout> {
    pub selection: Selection,
    /// Every column, also those that are not read. A split key or a watermark may be any of them.
    pub all_columns: Vec<Column>,
    /// The columns of every batch.
    pub columns: Vec<Column>,
    /// `None` runs the user's query as it is, which keeps its order.
    pub select_list: Option<Vec<String>>,
    /// What follows the relation, to rename its columns.
    pub aliases: String,
    pub layout: Layout,
    /// Whether it is known that just one statement will read its rows.
    pub is_read_once: bool,
}

impl<Layout> Scan<Layout> {
    /// Reads only the columns at these positions, of the rows of `selection`.
    pub fn projected<D: Driver<Layout = Layout>>(&self, driver: &D, selection: &Selection, columns: &[usize]) -> Self {
        Self {
            selection: selection.clone(),
            all_columns: Vec::new(),
            columns: chosen(&self.columns, columns),
            select_list: self.select_list.as_ref().map(|list| chosen(list, columns)),
            aliases: self.aliases.clone(),
            layout: driver.layout_of(&self.layout, columns),
            is_read_once: false,
        }
    }

    /// The statement that reads the rows which meet `condition`.
    pub fn statement(&self, condition: &str) -> String {
        self.statement_over(&self.selection, condition)
    }

    /// The same for other rows of its table or query.
    pub fn statement_over(&self, selection: &Selection, condition: &str) -> String {
        match &self.select_list {
            Some(list) => format!("SELECT {} FROM {}{}", list.join(", "), selection.relation(condition), self.aliases),
            None => selection.statement(condition),
        }
    }
}

/// The items at these positions.
pub fn chosen<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|position| items[*position].clone()).collect()
}

/// What the catalogue says about a table. The default is for a query, of which nothing is known.
#[derive(Default)]
pub struct TableShape {
    pub estimated_rows: Option<u64>,
    pub bytes: Option<u64>,
    /// Whether only a single statement sees one state of the table, as in an engine without transactions.
    pub needs_one_statement: bool,
    /// Whether it has grown so much that the planner's statistics no longer tell where its keys lie.
    pub has_outgrown_statistics: bool,
}

pub struct Snapshot<Connection> {
    /// For the manifest.
    pub name: String,
    pub joining: Joining,
    pub connections: Vec<Connection>,
}

pub struct Split<'a> {
    pub statement: String,
    /// How an error names it.
    pub place: Arc<str>,
    /// Where its losses and rejected rows are counted.
    pub environment: &'a Environment,
}

impl Split<'_> {
    /// Says that an error has happened while reading this split.
    pub fn failed(&self, error: Error) -> Error {
        error.within(format_args!("cannot read {}", self.place))
    }
}

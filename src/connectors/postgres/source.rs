//! Reads over several connections that share one exported snapshot.

use std::sync::{Arc, Mutex, OnceLock};

use tracing::{debug, info, warn};

use super::client::Client;
use super::decode::{comes_as_text, decode, scan_row};
use super::known_tables::KnownTables;
use super::lists;
use super::login::Login;
use super::types::{Field, MONEY};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::postgres::facts::TableFacts;
use crate::connectors::shared::sql::postgres::lock_turns;
use crate::connectors::shared::sql::postgres::session;
use crate::connectors::shared::sql::postgres::snapshot::{self, READER_LOCK_WAIT_SECONDS, TASK_LOCK_WAIT_SECONDS};
use crate::connectors::shared::sql::selection::{ALL_ROWS, Batcher, NO_ROWS, Selection};
use crate::connectors::shared::sql::source::{Driver, Scan, Snapshot, Split, TableShape, chosen};
use crate::connectors::shared::sql::{Session, Table, double_quoted, text};
use crate::connectors::{Environment, Joining, Role, RunContext, SharedSplits, Wanted};
use crate::data::batch::Deliver;
use crate::data::control::lock;
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::schema::{Column, ColumnType, Notation, Typing};
use crate::formats::values::Converter;
use crate::formats::values::cells::Cells;

pub const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";

pub struct PostgresDriver {
    pub login: Login,
    wanted: Wanted,
    environment: Environment,
    snapshot: snapshot::Snapshot,
    /// Each connection exports the one snapshot, so it can be joined while any of them lives.
    exports: Mutex<Vec<String>>,
    is_pooled: bool,
    distributed_product: OnceLock<Option<&'static str>>,
}

#[derive(Default)]
pub struct Layout {
    /// Every column, as the server has described it.
    all: Vec<Field>,
    fields: Vec<SelectedField>,
    facts: TableFacts,
    /// Whether the rows lie on other servers, where each statement sees its own state of them.
    is_distributed: bool,
}

impl Layout {
    /// Of the columns that are read. For a domain, that of its base type.
    pub fn type_ids(&self) -> impl Iterator<Item = u32> {
        self.fields.iter().map(|field| field.type_id)
    }

    /// Whether these are still all its columns.
    pub fn describes(&self, fields: &[Field]) -> bool {
        self.all == fields
    }
}

#[derive(Clone)]
struct SelectedField {
    /// The column as it arrives.
    column: Column,
    type_id: u32,
    /// Sqoop holds money in a double.
    is_double: bool,
}

impl SelectedField {
    fn new(field: &Field, typing: Typing) -> Self {
        let is_double = field.type_id == MONEY && typing == Typing::Sqoop;
        Self { column: field.column(typing), type_id: field.type_id, is_double }
    }

    fn delivered(&self) -> Column {
        if self.is_double { Column::new(&self.column.name, ColumnType::Float64) } else { self.column.clone() }
    }
}

impl PostgresDriver {
    fn new_client(&self, login: &Login) -> Result<Client> {
        let RunContext { spare_connections, control, .. } = &self.environment.context;
        if let Some(mut client) = spare_connections.as_ref().and_then(|spare| lock(&spare.postgres).pop()) {
            client.end_on_stop(login, control)?;
            client.limit_silence(login)?;
            return Ok(client);
        }
        // A dump shows times in the server's zone, as `psql` does.
        let zone = if self.wanted.typing == Typing::Dumped { None } else { Some(&*self.environment.options.time_zone) };
        let mut client = Client::for_rows(login, control, zone)?;
        // A query then ends with its connection, even if no request to cancel it arrives. Not every system can do this.
        if client.version.is_at_least(&[14])
            && !client.is_pooled
            && let Err(error) = client.set(&[("client_connection_check_interval", "1000")])
        {
            debug!("{error}");
        }
        Ok(client)
    }

    fn export_snapshot(&self, client: &mut Client) -> Result<()> {
        let exported = client.first_row("SELECT pg_export_snapshot()")?;
        lock(&self.exports).push(text(&exported, 0).to_owned());
        Ok(())
    }

    /// A new connection in a transaction that has imported the snapshot.
    fn import_snapshot(&self, login: &Login) -> Result<Client> {
        let mut client = self.new_client(login)?;
        let exports = lock(&self.exports).clone();
        let mut refusal = Error::internal("no snapshot was exported");
        // An export dies with its connection, so each is tried in turn.
        for export in &exports {
            match client.run(&format!("{BEGIN}; SET TRANSACTION SNAPSHOT {}", client.quote_text(export))) {
                Ok(()) => return Ok(client),
                Err(error) if error.kind == ErrorKind::Database => refusal = error,
                Err(error) => return Err(error),
            }
            client.run("ROLLBACK")?;
        }
        Err(refusal)
    }

    fn join_snapshot(&self) -> Result<Client> {
        let mut client = self.import_snapshot(&self.login.for_spare(self.is_pooled))?;
        client.limit_silence(&self.login)?;
        self.snapshot.join(&mut client, READER_LOCK_WAIT_SECONDS)?;
        self.export_snapshot(&mut client)?;
        Ok(client)
    }
}

impl Driver for PostgresDriver {
    type Connection = Client;
    type Layout = Layout;

    fn connect(database: &DatabaseSpec, wanted: &Wanted, environment: &Environment) -> Result<(Self, Client)> {
        let mut driver = Self {
            login: Login::new(database, &environment.context)?,
            wanted: wanted.clone(),
            environment: environment.clone(),
            snapshot: snapshot::Snapshot::default(),
            exports: Mutex::default(),
            is_pooled: false,
            distributed_product: OnceLock::new(),
        };
        let mut client = driver.new_client(&driver.login)?;
        driver.is_pooled = client.is_pooled;
        driver.login.hosts = vec![client.socket.host.clone()];
        if environment.options.is_a_task() {
            // Behind an ALTER that waits for the coordinator, a task would wait for ever.
            client.set(&[("lock_timeout", &format!("{TASK_LOCK_WAIT_SECONDS}s"))])?;
        }
        Ok((driver, client))
    }

    fn make_read_only(&self, client: &mut Client) -> Result<()> {
        client.make_read_only()
    }

    fn before_snapshot<T>(
        &self,
        client: &mut Client,
        mut statements: impl FnMut(&mut Client) -> Result<T>,
    ) -> Result<T> {
        if self.environment.options.is_a_task() {
            return statements(client);
        }
        if client.takes_turns {
            return lock_turns::repeat(client, statements);
        }
        client.set(&[("lock_timeout", &lock_turns::TURN_MS.to_string())])?;
        client.takes_turns = true;
        let result = lock_turns::repeat(client, statements);
        client.takes_turns = false;
        let result = result?;
        client.reset("lock_timeout")?;
        Ok(result)
    }

    fn look_ahead(&self, client: &mut Client, tables: &[&TableName]) -> Result<()> {
        client.known = KnownTables::ask(client, tables)?;
        Ok(())
    }

    fn describe(
        &self,
        client: &mut Client,
        selection: Selection,
        wanted: &Wanted,
        environment: &Environment,
    ) -> Result<Scan<Layout>> {
        let typing = |field: &Field| wanted.typing_of(&field.name, &environment.options);
        let known = client.known.whole(&selection).map(|table| table.fields.clone());
        let is_known = known.is_some();
        let all = known.map_or_else(|| client.describe(&selection.statement(NO_ROWS)), Ok)?;
        if !is_known && !self.environment.options.is_a_task() {
            session::check_row_security(client, &selection, &environment.codec_context.losses)?;
        }
        // A query's columns are renamed by position, since their own names may repeat.
        let mut names: Vec<_> = all.iter().map(|field| double_quoted(&field.name)).collect();
        let mut aliases = String::new();
        if selection.table().is_none() {
            names = (0..all.len()).map(|index| format!("c{index}")).collect();
            aliases = format!("({})", names.join(", "));
        }
        let all_columns: Vec<_> = all.iter().map(|field| field.column(typing(field))).collect();
        let mut lists = vec![None; all.len()];
        if wanted.typing == Typing::Exact {
            lists = lists::find(client, &all, selection.table())?;
        }
        let mut select_list = Vec::new();
        let mut fields = Vec::new();
        for index in selection.chosen(&all_columns)? {
            let field = &all[index];
            let (before, after) = field.reading(typing(field)).cast;
            select_list.push(format!("{before}{}{after}", names[index]));
            let mut selected = SelectedField::new(field, typing(field));
            if let Some(list) = lists[index] {
                selected.column.notation = Notation::List(list);
            }
            fields.push(selected);
        }
        Ok(Scan {
            selection,
            all_columns,
            columns: fields.iter().map(SelectedField::delivered).collect(),
            select_list: Some(select_list),
            aliases,
            layout: Layout { all, fields, ..Layout::default() },
            is_read_once: false,
        })
    }

    fn layout_of(&self, layout: &Layout, columns: &[usize]) -> Layout {
        Layout { fields: chosen(&layout.fields, columns), ..Layout::default() }
    }

    fn inspect(&self, client: &mut Client, scan: &mut Scan<Layout>) -> Result<TableShape> {
        let mut shape = TableShape::default();
        if let Some(table) = scan.selection.table() {
            let known = client.known.facts(table).cloned();
            scan.layout.facts = known.map_or_else(|| TableFacts::of(client, table), Ok)?;
            shape.estimated_rows = Some(scan.layout.facts.estimated_rows);
            shape.bytes = scan.layout.facts.bytes;
            shape.has_outgrown_statistics = scan.layout.facts.has_outgrown_statistics;
        }
        if self.distributed_product.get().is_none() {
            let product = client.distributed_product()?;
            self.distributed_product.get_or_init(|| product);
        }
        if let Some(Some(product)) = self.distributed_product.get() {
            info!("A snapshot does not reach the servers on which {product} keeps the rows.");
            scan.layout.is_distributed = true;
            shape.needs_one_statement = true;
        }
        Ok(shape)
    }

    fn begin(&mut self, client: &mut Client, scans: &[&Scan<Layout>], shared: Option<&SharedSplits>) -> Result<()> {
        client.known = KnownTables::default();
        let (simple, planned): (Vec<&&Scan<Layout>>, Vec<_>) =
            scans.iter().partition(|scan| scan.is_read_once && scan.layout.facts.stands_alone(&scan.selection));
        let statements = planned.iter().map(|scan| scan.statement(ALL_ROWS)).collect();
        if let Some(SharedSplits { snapshot: Joining::Joinable(name), details, .. }) = shared {
            self.snapshot = snapshot::Snapshot::of_coordinator(details, statements)?;
            client.run(&format!("{BEGIN}; SET TRANSACTION SNAPSHOT {}", client.quote_text(name)))?;
            self.snapshot.join(client, TASK_LOCK_WAIT_SECONDS)?;
        } else {
            let tables = scans.iter().map(|scan| scan.layout.facts.name_to_lock(&scan.selection)).collect();
            let simple = simple.iter().filter_map(|scan| Some(scan.selection.table()?.sql.clone())).collect();
            self.snapshot = snapshot::Snapshot::new(statements, simple).take(client, &[BEGIN], tables)?;
        }
        let described =
            client.describe_each(&Vec::from_iter(scans.iter().map(|it| it.selection.statement(NO_ROWS))))?;
        for (Scan { selection, layout, .. }, fields) in scans.iter().zip(described) {
            if !layout.describes(&fields?) {
                let title = selection.title();
                return Err(Error::database(format!("the columns of {title} changed as the run began. Run it again"))
                    .transient());
            }
        }
        Ok(())
    }

    fn physical_splits(&self, scan: &Scan<Layout>, wanted: usize) -> Option<Vec<String>> {
        if scan.layout.is_distributed { None } else { scan.layout.facts.page_ranges(wanted) }
    }

    fn default_split_key(&self, _client: &mut Client, scan: &Scan<Layout>, _table: &Table) -> Result<Option<String>> {
        Ok(scan.layout.facts.key.clone())
    }

    fn free_connections(&self, client: &mut Client) -> Result<Option<usize>> {
        session::free_connections(client)
    }

    fn open_readers(
        &mut self,
        mut first: Client,
        _scans: &[&Scan<Layout>],
        wanted: usize,
        _splits: usize,
    ) -> Result<Snapshot<Client>> {
        if wanted > 1 || self.wanted.log_position || self.environment.options.role == Role::Coordinator {
            self.export_snapshot(&mut first)?;
        }
        let mut connections = vec![first];
        while connections.len() < wanted {
            match self.join_snapshot() {
                Ok(client) => connections.push(client),
                Err(error) => {
                    self.environment.context.control.check()?;
                    warn!("Reading over {} of {wanted} connections, since {error}", connections.len());
                    break;
                }
            }
        }
        let joining = lock(&self.exports).first().cloned().map_or(Joining::Fixed, Joining::Joinable);
        Ok(Snapshot { name: format!("PostgreSQL {}", self.snapshot.transactions()), joining, connections })
    }

    fn read(&self, client: &mut Client, scan: &Scan<Layout>, split: &Split, deliver: Deliver) -> Result<()> {
        let fields = &scan.layout.fields;
        let width = fields.len();
        let failed = |error| split.failed(error);
        let decode = |index: usize, cells: Cells| {
            let field = &fields[index];
            let codec_context = &split.environment.codec_context;
            let array = decode(cells, &field.column, field.type_id, codec_context)?;
            if field.is_double {
                return Converter::new(&field.column, &field.delivered(), codec_context).apply(&array);
            }
            Ok(array)
        };
        let is_text = fields.iter().map(|field| comes_as_text(field.column.kind));
        client.stream(&split.statement, is_text).map_err(failed)?;
        let mut batcher = Batcher::new(&scan.columns, Arc::clone(&split.place), split.environment, deliver);
        while let Some(range) = client.next_row().map_err(failed)? {
            let buffer = client.socket.taken();
            scan_row(buffer, range, width, &mut batcher.spans)
                .ok_or_else(|| client.socket.garbled("a row that breaks the protocol"))?;
            if batcher.is_full(buffer) {
                batcher.flush(buffer, decode)?;
                client.socket.release();
            }
        }
        batcher.flush(client.socket.taken(), decode)?;
        let sent = client.finish_statement().map_err(failed)?;
        let read = batcher.rows();
        if read != sent {
            return Err(Error::internal(format_args!(
                "the server sent {sent} rows of {}, but {read} were read",
                split.place
            )));
        }
        Ok(())
    }

    /// The log's own connection joins the snapshot by this name.
    fn log_position(&self) -> Option<String> {
        lock(&self.exports).first().cloned().filter(|_| self.wanted.log_position)
    }

    fn details(&self) -> serde_json::Value {
        serde_json::json!(self.snapshot)
    }

    fn confirm_snapshot(&self, client: &mut Client) -> Result<()> {
        self.snapshot.confirm(client)
    }

    fn may_reach_unlocked_tables(&self, scan: &Scan<Layout>) -> bool {
        !scan.layout.facts.stands_alone(&scan.selection)
    }

    fn rejoin(&self) -> Option<Client> {
        self.join_snapshot().ok()
    }

    fn retire(&self, mut client: Client) {
        if let Some(spare) = &self.environment.context.spare_connections
            && client.run("ROLLBACK").is_ok()
        {
            client.socket.ignore_stop();
            lock(&spare.postgres).push(client);
        }
    }
}

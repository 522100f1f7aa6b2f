//! Reads a table or a query over several connections that share one exported snapshot.

use std::sync::{Arc, Mutex};

use tracing::{info, warn};

use super::client::Client;
use super::decode::{comes_as_text, decode, scan_row};
use super::facts::TableFacts;
use super::login::Login;
use super::session;
use super::types::{Field, MONEY};
use crate::connectors::RunContext;
use crate::connectors::shared::sql::config::DatabaseSourceSpec;
use crate::connectors::shared::sql::increment::Narrowed;
use crate::connectors::shared::sql::selection::{ALL_ROWS, Batcher, NO_ROWS, Selection};
use crate::connectors::shared::sql::{Session, double_quoted, increment, readers, splits, text};
use crate::connectors::{Environment, Reader, Reading, Source};
use crate::data::batch::Deliver;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, Typing};
use crate::data::target::Target;
use crate::data::yarn::{Joining, Sharing};
use crate::formats::values::Converter;
use crate::formats::values::cells::Cells;

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";
/// A connection sits idle in its transaction while others finish, or while the target is slow.
pub const NO_IDLE_TIMEOUT: &str = "SELECT set_config('idle_in_transaction_session_timeout', '0', true) \
    WHERE current_setting('server_version_num')::int >= 90600";
const ENDS_WITH_ITS_CLIENT: &str = "SELECT set_config('client_connection_check_interval', '1000', false) \
    WHERE current_setting('server_version_num')::int >= 140000";

pub struct PostgresSource {
    client: Client,
    spec: DatabaseSourceSpec,
    all_columns: Vec<Column>,
    query: Query,
}

/// What all readers share.
struct Query {
    selection: Selection,
    fields: Vec<SelectedField>,
    select_list: String,
    /// A query's columns are renamed by position, since their own names may repeat.
    aliases: String,
    conditions: Vec<String>,
    environment: Environment,
    login: Login,
    /// Each connection exports the one snapshot, so it can be joined while any of them lives.
    exports: Mutex<Vec<String>>,
}

struct SelectedField {
    /// As it arrives.
    column: Column,
    type_id: u32,
    /// Sqoop holds money in a double.
    to_double: Option<Converter>,
}

impl SelectedField {
    fn new(field: &Field, environment: &Environment) -> Self {
        let typing = environment.spec.typing(&field.name);
        let column = field.column(typing);
        let double = Column::new(&field.name, ColumnType::Float64);
        let is_double = field.type_id == MONEY && typing == Typing::Sqoop;
        Self {
            to_double: is_double.then(|| Converter::new(&column, &double, &environment.conventions)),
            column,
            type_id: field.type_id,
        }
    }

    fn delivered(&self) -> Column {
        if self.to_double.is_some() { Column::new(&self.column.name, ColumnType::Float64) } else { self.column.clone() }
    }
}

impl Query {
    /// Planning a query takes its locks, and holds them to the end of the transaction.
    fn take_locks(&self) -> String {
        format!("EXPLAIN {}", self.statement(ALL_ROWS))
    }

    fn export_snapshot(&self, client: &mut Client) -> Result<()> {
        let exported = client.first_row("SELECT pg_export_snapshot()")?;
        lock(&self.exports).push(text(&exported, 0).to_owned());
        Ok(())
    }

    fn join_snapshot(&self) -> Result<Client> {
        let mut client = connect(&self.login, &self.environment)?;
        let exports = lock(&self.exports).clone();
        let mut join = |export: &String| {
            client.rows(&format!(
                "ROLLBACK; {BEGIN}; SET TRANSACTION SNAPSHOT {}; {NO_IDLE_TIMEOUT}",
                client.quote_text(export)
            ))
        };
        let mut joined = Err(Error::internal("no snapshot was exported"));
        for export in &exports {
            joined = joined.or_else(|_| join(export));
        }
        joined?;
        // Behind a waiting ALTER, which waits for the first connection, this one would wait for ever.
        client.rows(&format!(
            "SET LOCAL lock_timeout = '2s'; {}; SET LOCAL lock_timeout TO DEFAULT",
            self.take_locks()
        ))?;
        self.export_snapshot(&mut client).map(|()| client)
    }

    fn statement(&self, condition: &str) -> String {
        format!("SELECT {} FROM {}{}", self.select_list, self.selection.relation(condition), self.aliases)
    }
}

/// A query then ends with its connection, even if no request to cancel it arrives. Not every server can do this.
fn connect(login: &Login, environment: &Environment) -> Result<Client> {
    let RunContext { spare_connections, control, .. } = &environment.context;
    if let Some(mut client) = spare_connections.as_ref().and_then(|spare| lock(&spare.postgres).pop()) {
        return client.end_on_stop(login, control).map(|()| client);
    }
    let mut client = Client::for_run(login, environment)?;
    drop(client.rows(ENDS_WITH_ITS_CLIENT));
    Ok(client)
}

impl PostgresSource {
    pub fn new(spec: &DatabaseSourceSpec, environment: &Environment) -> Result<Self> {
        let mut login = Login::new(&spec.database, &environment.context)?;
        let mut client = connect(&login, environment)?;
        login.hosts = vec![client.socket.host.clone()];
        if environment.share.is_some() {
            // Behind an ALTER that waits for the coordinator, a task would wait for ever.
            client.rows("SET lock_timeout = '60s'")?;
        }
        let selection = Selection::resolve(&mut client, &spec.rows)?;
        selection.find_required_columns(&mut client, environment)?;
        let all = client.describe(&selection.statement(NO_ROWS))?;
        if environment.share.is_none() {
            session::check_row_security(&mut client, &selection, &environment.conventions.losses)?;
        }
        let all_columns: Vec<_> = all.iter().map(|field| field.column(environment.spec.typing(&field.name))).collect();
        let chosen = selection.chosen(&all_columns)?;
        let is_query = selection.table().is_none();
        let name = |index: usize| if is_query { format!("c{index}") } else { double_quoted(&all[index].name) };
        let selected = |index: &usize| {
            let (before, after) = all[*index].reading(environment.spec.typing(&all[*index].name)).cast;
            format!("{before}{}{after}", name(*index))
        };
        let query = Query {
            select_list: chosen.iter().map(selected).collect::<Vec<_>>().join(", "),
            aliases: if is_query {
                format!("({})", (0..all.len()).map(name).collect::<Vec<_>>().join(", "))
            } else {
                String::new()
            },
            fields: chosen.iter().map(|index| SelectedField::new(&all[*index], environment)).collect(),
            selection,
            conditions: Vec::new(),
            environment: environment.clone(),
            login,
            exports: Mutex::default(),
        };
        Ok(Self { client, spec: spec.clone(), all_columns, query })
    }

    fn conditions(&mut self, facts: &TableFacts) -> Result<Vec<String>> {
        let Self { client, spec, all_columns, query: Query { selection, environment, .. } } = self;
        let wanted = environment.spec.parallelism.splits.get().into();
        let by_key = || splits::by_key(client, spec, selection, all_columns, facts.key.as_deref(), wanted, environment);
        facts.page_ranges(spec, environment).map_or_else(by_key, Ok)
    }

    fn more_clients(&mut self, wanted: usize) -> Result<Vec<Client>> {
        let mut clients = Vec::new();
        if wanted == 0 && !self.query.environment.is_coordinator() {
            return Ok(clients);
        }
        self.query.export_snapshot(&mut self.client)?;
        while clients.len() < wanted {
            match self.query.join_snapshot() {
                Ok(client) => clients.push(client),
                Err(error) => {
                    self.query.environment.context.control.check()?;
                    warn!("Reading over {} of {} connections, since {error}", clients.len() + 1, wanted + 1);
                    break;
                }
            }
        }
        Ok(clients)
    }
}

impl Source for PostgresSource {
    fn describe(&mut self, _wanted: Option<&Target>) -> Result<Vec<Column>> {
        Ok(self.query.fields.iter().map(SelectedField::delivered).collect())
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let Query { selection, environment, .. } = &mut self.query;
        let Narrowed { mark, has_nothing_new } =
            increment::narrow(&mut self.client, &mut self.spec, selection, &self.all_columns, environment)?;
        if has_nothing_new {
            return Ok(Reading::default());
        }
        let table = self.query.selection.table();
        let facts = table.map(|table| TableFacts::of(&mut self.client, table)).transpose()?.unwrap_or_default();
        // The lock comes before the snapshot: to an older snapshot, a table that was rewritten looks empty.
        let table_lock =
            table.filter(|_| facts.is_lockable).map(|table| format!("LOCK TABLE {} IN ACCESS SHARE MODE;", table.sql));
        let joining = self
            .query
            .environment
            .given_snapshot()
            .map(|name| format!("SET TRANSACTION SNAPSHOT {};", self.client.quote_text(name)));
        let mut answers = self.client.rows(&format!(
            "{BEGIN}; {} {NO_IDLE_TIMEOUT}; {}; SELECT txid_current_snapshot()",
            joining.or(table_lock).unwrap_or_default(),
            self.query.take_locks()
        ))?;
        let snapshot = answers.pop().unwrap_or_default();
        lock(&self.query.environment.findings).snapshots.push(format!("PostgreSQL {}", text(&snapshot, 0)));
        let described = self.client.describe(&self.query.selection.statement(NO_ROWS))?;
        let column = |field: &Field| field.column(self.query.environment.spec.typing(&field.name));
        if !described.iter().map(column).eq(self.all_columns.iter().cloned()) {
            return Err(Error::database(format!(
                "the columns of {} changed as the run began. Run it again",
                self.query.selection.title()
            )));
        }
        self.query.environment.context.control.expect_work(if self.spec.increment.is_some() {
            0
        } else {
            facts.estimated_rows
        });
        readers::suit_to(facts.bytes, &mut self.query.environment);
        self.query.conditions = self.conditions(&facts)?;
        let splits = self.query.conditions.len();
        let connections = self.query.environment.readers_for(splits);
        let more = self.more_clients(connections - 1)?;
        info!(
            "Reading {} from one snapshot: splits {splits}, connections {}",
            self.query.selection.title(),
            more.len() + 1
        );
        let counted_rows = self.query.selection.counted_rows(&mut self.client, &self.query.environment)?;
        let query = Arc::new(self.query);
        let splits = query.conditions.iter().map(|condition| query.statement(condition)).collect();
        let reader = |client| Box::new(RowReader { client, query: Arc::clone(&query) }) as _;
        let snapshot = lock(&query.exports).first().cloned().map_or(Joining::Fixed, Joining::Joinable);
        let sharing = Sharing { snapshot, pieces: query.conditions.clone() };
        Ok(Reading {
            splits,
            mark,
            counted_rows,
            sharing,
            readers: [self.client].into_iter().chain(more).map(reader).collect(),
        })
    }
}

struct RowReader {
    client: Client,
    query: Arc<Query>,
}

impl Reader for RowReader {
    fn retire(self: Box<Self>) {
        let Self { mut client, query } = *self;
        if let Some(spare) = &query.environment.context.spare_connections
            && client.rows("ROLLBACK").is_ok()
        {
            client.socket.ignore_stop();
            lock(&spare.postgres).push(client);
        }
    }

    fn rejoin(&mut self) -> bool {
        self.query.join_snapshot().map(|client| self.client = client).is_ok()
    }

    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let client = &mut self.client;
        let query = self.query.as_ref();
        let width = query.fields.len();
        let place = query.selection.place(split, query.conditions.len());
        let failed = |error: Error| error.within(format_args!("cannot read {place}"));
        let decode = |index: usize, cells: Cells| {
            let SelectedField { column, type_id, to_double } = &query.fields[index];
            let array = decode(cells, column, *type_id, &query.environment.conventions)?;
            to_double.as_ref().map_or(Ok(Arc::clone(&array)), |converter| converter.apply(&array))
        };
        let is_text = query.fields.iter().map(|field| comes_as_text(field.column.kind));
        client.stream(&query.statement(&query.conditions[split]), is_text).map_err(failed)?;
        let columns: Vec<_> = query.fields.iter().map(SelectedField::delivered).collect();
        let mut batcher = Batcher::new(&columns, Arc::clone(&place), &query.environment, deliver);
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
        match batcher.rows() {
            read if read == sent => Ok(()),
            read => Err(Error::internal(format_args!("the server sent {sent} rows of {place}, but {read} were read"))),
        }
    }
}

//! Reads a table or a query. MySQL cannot share a snapshot, so connections take theirs under one brief lock.

use std::sync::Arc;

use tracing::{info, warn};

use super::client::Client;
use super::columns::Readable;
use super::decode::{Decoder, scan_row, width};
use super::login::{Login, ZeroDates};
use super::packets::is_end;
use super::session;
use super::types::Field;
use super::url_zone::UrlZone;
use crate::connectors::shared::sql::config::DatabaseSourceSpec;
use crate::connectors::shared::sql::increment::Narrowed;
use crate::connectors::shared::sql::selection::{Batcher, NO_ROWS, Selection};
use crate::connectors::shared::sql::{Session, Table, increment, readers, splits, text};
use crate::connectors::{Environment, Reader, Reading, Source};
use crate::data::batch::Deliver;
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::data::target::Target;
use crate::data::yarn::{Joining, Sharing};
use crate::formats::values::cells::Cells;

/// Writers queue behind a lock that is being waited for, so the wait is short.
const LOCK_WAIT_SECONDS: u32 = 2;

pub struct MySqlSource {
    client: Client,
    login: Login,
    spec: DatabaseSourceSpec,
    all_columns: Vec<Column>,
    query: Query,
}

/// What all readers share.
struct Query {
    selection: Selection,
    columns: Vec<Column>,
    /// `None` runs the user's query as it is, which keeps its order.
    select_list: Option<String>,
    /// What the rows must look like when they come.
    fields: Vec<Field>,
    conditions: Vec<String>,
    zero_dates: ZeroDates,
    url_zone: Option<UrlZone>,
    environment: Environment,
}

impl Query {
    fn statement(&self, condition: &str) -> String {
        match &self.select_list {
            Some(list) => format!("SELECT {list} FROM {}", self.selection.relation(condition)),
            None => self.selection.statement(condition),
        }
    }
}

/// What a table's storage engine allows.
#[derive(Default)]
pub struct Storage {
    /// Empty for a view.
    pub engine: String,
    pub has_transactions: bool,
    estimated_rows: u64,
    estimated_bytes: Option<u64>,
}

impl Storage {
    pub fn of(client: &mut Client, table: &Table) -> Result<Self> {
        let row = client.first_row(&format!(
            "SELECT t.engine, e.transactions, t.table_rows, t.data_length FROM information_schema.tables t \
             LEFT JOIN information_schema.engines e ON e.engine = t.engine WHERE t.table_schema = {} AND t.table_name = {}",
            client.quote_text(&table.schema),
            client.quote_text(&table.name)
        ))?;
        let engine = text(&row, 0).to_owned();
        Ok(Self {
            has_transactions: engine.is_empty() || text(&row, 1) == "YES",
            engine,
            estimated_rows: text(&row, 2).parse().unwrap_or_default(),
            estimated_bytes: text(&row, 3).parse().ok(),
        })
    }
}

fn begin_snapshot(client: &mut Client) -> Result<()> {
    client.rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")?;
    client.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").map(drop)
}

impl MySqlSource {
    pub fn new(spec: &DatabaseSourceSpec, environment: &Environment) -> Result<Self> {
        let mut login = Login::new(&spec.database, &environment.context)?;
        let mut client = Client::connect(&login, &environment.context.control)?;
        login.hosts = vec![client.packets.socket.host.clone()];
        session::prepare_to_read(&mut client)?;
        let selection = Selection::resolve(&mut client, &spec.rows)?;
        selection.find_required_columns(&mut client, environment)?;
        let readable = Readable::of(&mut client, &selection, environment)?;
        let url_zone = UrlZone::of(&mut client, &login, environment)?;
        let all = client.describe(&readable.statement)?;
        let column = |field: &Field| field.column(environment.spec.typing(&field.name), login.tinyint_is_boolean);
        let all_columns: Vec<_> = all.iter().map(column).collect();
        let mut chosen = selection.chosen(&all_columns)?;
        chosen.retain(|index| !readable.left_out.contains(&all[*index].name));
        let columns: Vec<_> = chosen.iter().map(|index| all_columns[*index].clone()).collect();
        let name = |index: usize| client.quote_name(&all[index].name);
        let converted = |index: usize| {
            all[index].selected_as(all_columns[index].kind, environment.spec.typing(&all[index].name), &name(index))
        };
        let selected = |index: &usize| converted(*index).unwrap_or_else(|| name(*index));
        let needs_list = selection.table().is_some() || chosen.iter().any(|index| converted(*index).is_some());
        let mut query = Query {
            select_list: needs_list.then(|| chosen.iter().map(selected).collect::<Vec<_>>().join(", ")),
            selection,
            columns,
            fields: Vec::new(),
            conditions: Vec::new(),
            zero_dates: login.zero_dates,
            url_zone,
            environment: environment.clone(),
        };
        query.fields = client.describe(&query.statement(NO_ROWS))?;
        Ok(Self { client, login, spec: spec.clone(), all_columns, query })
    }

    fn primary_key(&mut self) -> Result<Option<String>> {
        let Some(table) = self.query.selection.table() else { return Ok(None) };
        let sql = format!("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY' AND Seq_in_index = 1", table.sql);
        let name = self.client.first_row(&sql)?.get(4).cloned().flatten();
        Ok(name.filter(|name| self.all_columns.iter().any(|column| column.name == *name)))
    }

    /// The one table that the run reads, where it can be known that there is no other.
    fn only_table(&self, storage: &Storage) -> Option<&Table> {
        let Selection::Table { table, filter, .. } = &self.query.selection else { return None };
        let has_subquery = filter.as_ref().is_some_and(|filter| filter.to_ascii_lowercase().contains("select"));
        (!has_subquery && storage.engine.eq_ignore_ascii_case("InnoDB")).then_some(table)
    }

    /// Opens `count` connections whose snapshots are all alike, since no write can commit between them.
    fn snapshots_under_lock(&self, table: &Table, count: usize) -> Result<Vec<Client>> {
        let connect = || Client::connect(&self.login, &self.query.environment.context.control);
        let mut clients = (0..count).map(|_| connect()).collect::<Result<Vec<_>>>()?;
        clients.iter_mut().try_for_each(|client| session::prepare_to_read(client))?;
        let mut locker = connect()?;
        locker.rows(&format!("SET lock_wait_timeout = {LOCK_WAIT_SECONDS}, innodb_lock_wait_timeout = {LOCK_WAIT_SECONDS}, autocommit = 0"))?;
        // The server ends an idle session, so the lock cannot outlast a client that stalls.
        locker.rows(&format!("SET wait_timeout = {LOCK_WAIT_SECONDS}"))?;
        locker.rows(&format!("LOCK TABLES {} READ", table.sql))?;
        clients.iter_mut().try_for_each(begin_snapshot)?;
        locker.rows("UNLOCK TABLES").map(|_| clients)
    }
}

impl Source for MySqlSource {
    fn describe(&mut self, _wanted: Option<&Target>) -> Result<Vec<Column>> {
        Ok(self.query.columns.clone())
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let storage = self.query.selection.table().map(|table| Storage::of(&mut self.client, table)).transpose()?;
        let storage = storage.unwrap_or(Storage { has_transactions: true, ..Storage::default() });
        readers::suit_to(storage.estimated_bytes, &mut self.query.environment);
        let Environment { spec, context, .. } = self.query.environment.clone();
        let Query { selection, environment, .. } = &mut self.query;
        let Narrowed { mark, has_nothing_new } =
            increment::narrow(&mut self.client, &mut self.spec, selection, &self.all_columns, environment)?;
        if has_nothing_new {
            return Ok(Reading::default());
        }
        context.control.expect_work(if self.spec.increment.is_some() { 0 } else { storage.estimated_rows });
        // Without transactions, only a single statement sees one state of the table.
        let wanted = if storage.has_transactions { spec.parallelism.splits.get().into() } else { 1 };
        if self.spec.options.split_limit.take_if(|_| !storage.has_transactions).is_some() {
            info!("--split-limit has no effect: a table without transactions is read by one statement.");
        }
        let key = self.primary_key()?;
        self.query.conditions = splits::by_key(
            &mut self.client,
            &self.spec,
            &self.query.selection,
            &self.all_columns,
            key.as_deref(),
            wanted,
            &self.query.environment,
        )?;
        let splits = self.query.conditions.len();
        let connections = self.query.environment.readers_for(splits);
        let several = self
            .only_table(&storage)
            .filter(|_| connections > 1)
            .map(|table| self.snapshots_under_lock(table, connections));
        context.control.check()?;
        let unlocked = |error: &Error| {
            warn!(
                "Reading over one connection: more need a brief LOCK TABLES to share a snapshot (GRANT LOCK TABLES), but {error}"
            )
        };
        let Self { mut client, query, .. } = *self;
        let mut clients = match several.and_then(|clients| clients.inspect_err(unlocked).ok()) {
            Some(clients) => clients,
            None => begin_snapshot(&mut client).map(|()| vec![client])?,
        };
        info!("Reading {} from one snapshot: splits {splits}, connections {}", query.selection.title(), clients.len());
        let time = clients[0].first_row("SELECT UTC_TIMESTAMP(6)")?;
        lock(&query.environment.findings).snapshots.push(format!("MySQL at {} UTC", text(&time, 0)));
        let counted_rows = query.selection.counted_rows(&mut clients[0], &query.environment)?;
        let query = Arc::new(query);
        Ok(Reading {
            splits: query.conditions.iter().map(|condition| query.statement(condition)).collect(),
            sharing: Sharing { snapshot: Joining::Fixed, pieces: query.conditions.clone() },
            counted_rows,
            mark,
            readers: clients
                .into_iter()
                .map(|client| Box::new(RowReader { client, query: Arc::clone(&query) }) as _)
                .collect(),
        })
    }
}

struct RowReader {
    client: Client,
    query: Arc<Query>,
}

impl Reader for RowReader {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let query = self.query.as_ref();
        let place = query.selection.place(split, query.conditions.len());
        let failed = |error: Error| error.within(format_args!("cannot read {place}"));
        let (statement, fields) = self.client.stream(&query.statement(&query.conditions[split])).map_err(failed)?;
        let form = |field: &Field| (std::mem::discriminant(&field.kind), field.layout);
        if !fields.iter().map(form).eq(query.fields.iter().map(form)) {
            return Err(failed(Error::database(
                "the types of its columns changed as the run began. Run it again, or CAST them in the query",
            )));
        }
        let widths: Vec<_> = fields.iter().map(|field| width(field.layout)).collect();
        let decoder = Decoder { zero_dates: query.zero_dates, conventions: &query.environment.conventions };
        let decode = |index: usize, cells: Cells| {
            let column = &query.columns[index];
            let array = decoder.decode(cells, column, fields[index].layout)?;
            match &query.url_zone {
                Some(zone) => zone.shift(&array, column),
                None => Ok(array),
            }
        };
        let mut batcher = Batcher::new(&query.columns, Arc::clone(&place), &query.environment, deliver);
        let packets = &mut self.client.packets;
        loop {
            let range = packets.next().map_err(failed)?;
            let buffer = packets.socket.taken();
            if is_end(&buffer[range.clone()]) {
                batcher.flush(buffer, decode)?;
                return self.client.close_statement(statement);
            }
            scan_row(buffer, range, &widths, &mut batcher.spans)
                .ok_or_else(|| packets.socket.garbled("a row that breaks the protocol"))?;
            if batcher.is_full(buffer) {
                batcher.flush(buffer, decode)?;
                packets.socket.release();
            }
        }
    }
}

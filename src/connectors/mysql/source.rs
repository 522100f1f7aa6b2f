//! Reads a table or a query over connections that see the same rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::{info, warn};

use super::binlog::position::Position;
use super::client::Client;
use super::decode::{Decoder, scan_row, width};
use super::login::Login;
use super::packets::is_end;
use super::server;
use super::snapshots::Held;
use super::table_engine::Storage;
use super::tables_behind::TablesBehind;
use super::types::Field;
use super::url_zone::UrlZone;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::mysql::columns::Readable;
use crate::connectors::shared::sql::mysql::session;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::selection::{Batcher, NO_ROWS, Selection};
use crate::connectors::shared::sql::source::{Driver, Scan, Snapshot, Split, TableShape, chosen};
use crate::connectors::shared::sql::{Session, Table, text};
use crate::connectors::{Console, Environment, Joining, Role, SharedSplits, Wanted};
use crate::data::batch::Deliver;
use crate::data::error::{Error, ErrorKind, Result};
use crate::data::java::sql_type;
use crate::data::schema::{Column, Notation, Typing};
use crate::formats::values::cells::Cells;

const REPEATABLE_READ: &str = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

pub struct MySqlDriver {
    pub login: Login,
    /// Named only once a second connection needs it.
    server: OneServer,
    url_zone: Option<UrlZone>,
    environment: Environment,
    wants_log_position: bool,
    log_position: Option<Position>,
}

#[derive(Default)]
pub struct Layout {
    /// What the rows must look like when they come.
    fields: Vec<Field>,
    tables: TablesBehind,
}

impl MySqlDriver {
    /// Another connection to the server of the first.
    fn new_client(&self) -> Result<Client> {
        self.server.connect(|| {
            let mut client = Client::connect(&self.login, &self.environment.context.control)?;
            let name = server::name(&mut client)?;
            Ok((client, name))
        })
    }

    fn new_reader(&self) -> Result<Client> {
        let mut client = self.new_client()?;
        session::prepare_to_read(&mut client)?;
        client.run(REPEATABLE_READ)?;
        Ok(client)
    }

    /// Adds connections until there are `wanted`, or the server takes no more.
    fn add_readers(&mut self, readers: &mut Vec<Client>, wanted: usize) -> Result<()> {
        self.server = OneServer::named(&server::name(&mut readers[0])?);
        while readers.len() < wanted {
            match self.new_reader() {
                Ok(client) => readers.push(client),
                Err(error) => {
                    self.environment.context.control.check()?;
                    warn!("Reading over {} of {wanted} connections, since {error}", readers.len());
                    break;
                }
            }
        }
        Ok(())
    }

    fn share_snapshot(&self, readers: &mut Vec<Client>, scans: &[&Scan<Layout>]) -> Result<()> {
        // If the server takes no more connections, one of the readers serves as the spare.
        let spare = match self.new_client() {
            Ok(client) => client,
            Err(_) if readers.len() > 2 => readers.remove(readers.len() - 1),
            Err(error) => return Err(error),
        };
        held(scans).share(readers, spare, &self.environment.context.control)
    }

    /// Gives the snapshot's place in the binlog. MariaDB knows it, and in MySQL only a lock holds it still.
    fn share_in_log(&mut self, readers: &mut Vec<Client>, scans: &[&Scan<Layout>]) -> Result<Position> {
        if !readers[0].is_mariadb() {
            self.server = OneServer::named(&server::name(&mut readers[0])?);
            return held(scans).share_at_log_position(readers, &mut self.new_client()?);
        }
        if readers.len() > 1 {
            let Err(error) = self.share_snapshot(readers, scans) else { return Position::of_snapshot(&mut readers[0]) };
            self.environment.context.control.check()?;
            warn!("Reading over one connection of {}: {error}.", readers.len());
            readers.truncate(1);
        }
        held(scans).start(&mut readers[0])?;
        Position::of_snapshot(&mut readers[0])
    }

    fn connections(
        &mut self,
        mut first: Client,
        scans: &[&Scan<Layout>],
        wanted: usize,
    ) -> Result<(Vec<Client>, Joining)> {
        first.run(REPEATABLE_READ)?;
        let mut readers = vec![first];
        let is_waived = self.environment.options.safeguards.waive_snapshot;
        if wanted > 1 && !is_waived && scans.iter().any(|scan| scan.layout.tables.engines.are_not_all_innodb) {
            info!("Reading over one connection, since more can share a snapshot only of InnoDB tables.");
        } else if wanted > 1 {
            self.add_readers(&mut readers, wanted)?;
        }
        if self.wants_log_position {
            self.log_position = Some(self.share_in_log(&mut readers, scans)?);
            return Ok((readers, Joining::Fixed));
        }
        if readers.len() > 1 && !is_waived {
            let Err(error) = self.share_snapshot(&mut readers, scans) else { return Ok((readers, Joining::Fixed)) };
            self.environment.context.control.check()?;
            warn!("Reading over one connection of {wanted}: {error}. To read over all anyway, waive the snapshot.");
            readers.truncate(1);
            readers[0].run("SET lock_wait_timeout = DEFAULT")?;
        }
        // The first read takes the snapshot, once it holds its tables. An earlier one could miss the rows of a table
        // that is renamed into their place.
        for client in &mut readers {
            client.run("START TRANSACTION READ ONLY")?;
            if scans.len() > 1 {
                held(scans).hold(client)?;
            }
        }
        let joining = if readers.len() > 1 { Joining::Absent } else { Joining::Fixed };
        Ok((readers, joining))
    }
}

fn held(scans: &[&Scan<Layout>]) -> Held {
    let behind = || scans.iter().map(|scan| &scan.layout.tables);
    let names: BTreeSet<_> = behind().flat_map(|tables| tables.names.clone()).collect();
    let are_known = !names.is_empty() && !behind().any(|tables| tables.calls_functions);
    Held {
        relations: scans.iter().map(|scan| scan.selection.relation(NO_ROWS)).collect(),
        tables: if are_known { Some(names.into_iter().collect()) } else { None },
    }
}

impl Driver for MySqlDriver {
    type Connection = Client;
    type Layout = Layout;

    fn connect(database: &DatabaseSpec, wanted: &Wanted, environment: &Environment) -> Result<(Self, Client)> {
        let mut login = Login::new(database, &environment.context)?;
        let mut client = Client::connect(&login, &environment.context.control)?;
        login.hosts = vec![client.packets.socket.host.clone()];
        session::prepare_to_read(&mut client)?;
        let mut url_zone = None;
        if wanted.typing == Typing::Sqoop {
            url_zone = UrlZone::for_reading(&mut client, &login, &environment.codec_context)?;
        }
        let server = OneServer::default();
        let environment = environment.clone();
        let wants_log_position = wanted.log_position;
        Ok((Self { login, server, url_zone, environment, wants_log_position, log_position: None }, client))
    }

    fn make_read_only(&self, client: &mut Client) -> Result<()> {
        client.run(session::READ_ONLY)
    }

    fn describe(
        &self,
        client: &mut Client,
        selection: Selection,
        wanted: &Wanted,
        environment: &Environment,
    ) -> Result<Scan<Layout>> {
        let readable = Readable::of(client, &selection, wanted.typing, environment)?;
        let all = client.describe(&readable.statement)?;
        let typing = |field: &Field| wanted.typing_of(&field.name, &environment.options);
        let mut all_columns: Vec<_> =
            all.iter().map(|field| field.column(typing(field), self.login.tinyint_is_boolean)).collect();
        if let Some(table) = selection.table().filter(|_| client.is_mariadb() && wanted.typing == Typing::Exact) {
            mark_json(client, table, &mut all_columns)?;
        }

        let mut columns = Vec::new();
        let mut selected = Vec::new();
        let mut needs_list = selection.table().is_some();
        for index in selection.chosen(&all_columns)? {
            let field = &all[index];
            if readable.left_out.contains(&field.name) {
                continue;
            }
            let name = client.quote_name(&field.name);
            let converted = field.selected_as(all_columns[index].kind, typing(field), &name);
            needs_list |= converted.is_some();
            selected.push(converted.unwrap_or(name));
            columns.push(all_columns[index].clone());
        }
        let select_list = if needs_list { Some(selected) } else { None };
        let mut scan = Scan {
            selection,
            all_columns,
            columns,
            select_list,
            aliases: String::new(),
            layout: Layout::default(),
            is_read_once: false,
        };
        scan.layout.fields = client.describe(&scan.statement(NO_ROWS))?;
        Ok(scan)
    }

    fn layout_of(&self, layout: &Layout, columns: &[usize]) -> Layout {
        Layout { fields: chosen(&layout.fields, columns), tables: layout.tables.clone() }
    }

    fn stored_time(&self, wall_clock: i64) -> i64 {
        self.url_zone.as_ref().map_or(wall_clock, |zone| zone.unshifted(wall_clock))
    }

    fn inspect(&self, client: &mut Client, scan: &mut Scan<Layout>) -> Result<TableShape> {
        let storage = scan.selection.table().map(|table| Storage::of(client, table)).transpose()?;
        scan.layout.tables = TablesBehind::of(client, &scan.selection, storage.as_ref())?;
        let is_unlisted = storage.as_ref().is_some_and(|storage| !storage.is_listed);
        Ok(TableShape {
            estimated_rows: storage.as_ref().map(|storage| storage.estimated_rows),
            bytes: storage.and_then(|storage| storage.estimated_bytes),
            needs_one_statement: is_unlisted || scan.layout.tables.engines.lack_transactions,
            has_outgrown_statistics: false,
        })
    }

    /// The snapshot has to wait until the number of readers is known. The splits are open at both ends, so cuts that
    /// are older than the snapshot miss no row.
    fn begin(&mut self, client: &mut Client, _scans: &[&Scan<Layout>], shared: Option<&SharedSplits>) -> Result<()> {
        if self.environment.options.role == Role::Coordinator {
            self.server = OneServer::named(&server::name(client)?);
        }
        // Another server may lack rows below the coordinator's watermark.
        if let Some(name) = shared.and_then(|shared| shared.details.as_str())
            && server::name(client)? != name
        {
            self.server = OneServer::named(name);
            *client = self.new_reader()?;
        }
        Ok(())
    }

    fn log_position(&self) -> Option<String> {
        self.log_position.as_ref().map(|position| serde_json::json!(position).to_string())
    }

    fn details(&self) -> serde_json::Value {
        serde_json::json!(self.server.name())
    }

    fn free_connections(&self, client: &mut Client) -> Result<Option<usize>> {
        match server::free_connections(client) {
            // Some of MySQL's kin lack these variables.
            Err(error) if error.kind == ErrorKind::Database => Ok(None),
            free => free,
        }
    }

    fn default_split_key(&self, client: &mut Client, scan: &Scan<Layout>, table: &Table) -> Result<Option<String>> {
        let key = client.primary_key(table)?.into_iter().next();
        Ok(key.filter(|name| scan.all_columns.iter().any(|column| column.name == *name)))
    }

    fn open_readers(
        &mut self,
        first: Client,
        scans: &[&Scan<Layout>],
        wanted: usize,
        _splits: usize,
    ) -> Result<Snapshot<Client>> {
        let (mut connections, joining) = self.connections(first, scans, wanted)?;
        let time = connections[0].first_row("SELECT UTC_TIMESTAMP(6)")?;
        Ok(Snapshot { name: format!("MySQL at {} UTC", text(&time, 0)), joining, connections })
    }

    fn read(&self, client: &mut Client, scan: &Scan<Layout>, split: &Split, deliver: Deliver) -> Result<()> {
        let failed = |error| split.failed(error);
        let (statement, fields) = client.stream(&split.statement).map_err(failed)?;
        let form = |field: &Field| (std::mem::discriminant(&field.kind), field.layout);
        if !fields.iter().map(form).eq(scan.layout.fields.iter().map(form)) {
            return Err(failed(Error::database(
                "the types of its columns changed as the run began. Run it again, or CAST them in the query",
            )));
        }
        let widths: Vec<_> = fields.iter().map(|field| width(field.layout)).collect();
        let decoder = Decoder { zero_dates: self.login.zero_dates, codec_context: &split.environment.codec_context };
        let decode = |index: usize, cells: Cells| {
            let column = &scan.columns[index];
            let array = decoder.decode(cells, column, fields[index].layout)?;
            match &self.url_zone {
                Some(zone) => zone.shift(&array, column, &split.environment.codec_context),
                None => Ok(array),
            }
        };
        let mut batcher = Batcher::new(&scan.columns, Arc::clone(&split.place), split.environment, deliver);
        let packets = &mut client.packets;
        loop {
            let range = packets.next().map_err(failed)?;
            let buffer = packets.socket.taken();
            if is_end(&buffer[range.clone()]) {
                batcher.flush(buffer, decode)?;
                return client.close_statement(statement);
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

/// MariaDB's JSON is long text with a check.
fn mark_json(client: &mut Client, table: &Table, columns: &mut [Column]) -> Result<()> {
    let is_long_text = |column: &Column| column.jdbc().sql_type == sql_type::LONGVARCHAR;
    if !columns.iter().any(is_long_text) {
        return Ok(());
    }
    let shown = match client.first_row(&format!("SHOW CREATE TABLE {}", table.sql)) {
        // A user may have rights on only some columns.
        Err(error) if error.kind == ErrorKind::Database && !error.is_transient => return Ok(()),
        shown => shown?,
    };
    for column in columns.iter_mut().filter(|column| is_long_text(column)) {
        if text(&shown, 1).contains(&format!("CHECK (json_valid({}))", client.quote_name(&column.name))) {
            column.notation = Notation::Json;
        }
    }
    Ok(())
}

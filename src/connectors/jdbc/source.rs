//! Reads through a JDBC driver. Java fetches the next rows while these are decoded.

use std::sync::Arc;

use tracing::{info, warn};

use super::connection::{Connection, Isolation, failure};
use super::dialect::Dialect;
use super::snapshot::Consistency;
use super::types::{Field, Wire};
use super::values;
use crate::connectors::shared::login::{DatabaseSpec, kind_of_url};
use crate::connectors::shared::sql::mysql::columns::Readable;
use crate::connectors::shared::sql::postgres::facts::TableFacts;
use crate::connectors::shared::sql::postgres::lock_turns;
use crate::connectors::shared::sql::postgres::session::{check_row_security, free_connections};
use crate::connectors::shared::sql::postgres::snapshot::READER_LOCK_WAIT_SECONDS;
use crate::connectors::shared::sql::selection::{ALL_ROWS, Batcher, NO_ROWS, Selection};
use crate::connectors::shared::sql::source::{Driver, Scan, Snapshot, Split, TableShape, chosen};
use crate::connectors::shared::sql::{Session, Table, mysql, postgres};
use crate::connectors::{Environment, Joining, SharedSplits, Wanted};
use crate::data::batch::{Deliver, Origin};
use crate::data::error::{Error, Result};
use crate::data::java::JavaType;
use crate::data::schema::{Column, ColumnType, Typing};
use crate::formats::values::cells::Cells;

const CHEAPEST_TRANSFER: [(&str, &str); 3] = [
    ("binaryTransfer", "false"),
    ("binaryTransferEnable", "INT2,INT4,INT8,DATE,TIMESTAMP"),
    ("prepareThreshold", "-1"),
];
/// Whoever sets one of these has chosen otherwise, such as for a pooler.
const TRANSFER_PROPERTIES: [&str; 3] = ["binarytransfer", "preparethreshold", "preferquerymode"];

/// Has PostgreSQL's driver ask for integers and dates in binary, which costs the server less, and for the rest as text.
fn with_cheapest_transfer(database: &DatabaseSpec, environment: &Environment) -> DatabaseSpec {
    let mut database = database.clone();
    let given = database.properties.keys().chain([&database.url]).map(|text| text.to_ascii_lowercase());
    let is_chosen = given.flat_map(|text| TRANSFER_PROPERTIES.map(|name| text.contains(name))).any(|is_named| is_named);
    // A column that is mapped to a string must keep the server's own text.
    let wants_text = environment.options.java_types.values().any(|class| *class == JavaType::String);
    if kind_of_url(&database.url).is_some_and(|kind| kind == "postgresql") && !is_chosen && !wants_text {
        database.properties.extend(CHEAPEST_TRANSFER.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    database
}

pub struct JdbcDriver {
    database: DatabaseSpec,
    dialect: Dialect,
    /// Settled by `begin`.
    consistency: Consistency,
    environment: Environment,
}

pub struct Layout {
    /// How each column that is read comes from Java.
    wires: Vec<Wire>,
    wanted: Wanted,
    /// Known only of a table in PostgreSQL.
    facts: TableFacts,
}

impl JdbcDriver {
    fn reading(&self, field: &Field, wanted: &Wanted, environment: &Environment) -> (Column, Wire) {
        let options = &environment.options;
        let typing = match options.java_type(&field.name) {
            Some(JavaType::Timestamp) if field.keeps_its_offset(self.dialect) => Typing::Exact,
            _ => wanted.typing_of(&field.name, options),
        };
        let (mut column, wire) = field.reading(self.dialect, typing);
        // Oracle keeps no zeros at the end, so Sqoop wrote none.
        if self.dialect == Dialect::Oracle
            && wanted.spells_decimals
            && matches!(column.kind, ColumnType::Decimal { .. })
        {
            column.kind = ColumnType::BigDecimal;
        }
        let has_plain_text = wire == Wire::Text && (column.kind == ColumnType::Text || column.kind.is_number());
        (column, if self.dialect == Dialect::Postgres && has_plain_text { Wire::Spelled } else { wire })
    }

    fn join(&self) -> Result<Connection> {
        let mut connection = Connection::for_run(&self.database, &self.environment)?;
        self.consistency.join(&mut connection, READER_LOCK_WAIT_SECONDS)?;
        Ok(connection)
    }
}

impl Driver for JdbcDriver {
    type Connection = Connection;
    type Layout = Layout;

    fn connect(database: &DatabaseSpec, _wanted: &Wanted, environment: &Environment) -> Result<(Self, Connection)> {
        let database = with_cheapest_transfer(database, environment);
        let connection = Connection::for_run(&database, environment)?;
        let driver = Self {
            database,
            dialect: connection.dialect,
            consistency: Consistency::Own,
            environment: environment.clone(),
        };
        Ok((driver, connection))
    }

    /// JDBC's own switch is only a hint, which many drivers ignore.
    fn make_read_only(&self, connection: &mut Connection) -> Result<()> {
        if connection.is_really(Dialect::Postgres) {
            return connection.run(postgres::session::READ_ONLY);
        }
        if connection.is_really(Dialect::MySql) {
            return connection.run(mysql::session::READ_ONLY);
        }
        Err(Error::invalid(format!("a session of {} cannot be made read-only", connection.product))
            .and("Give the link a login that can only read, and grant LOAD on it too"))
    }

    fn before_snapshot<T>(
        &self,
        connection: &mut Connection,
        mut statements: impl FnMut(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        if connection.is_really(Dialect::Postgres) && !self.environment.options.is_a_task() {
            return lock_turns::with_turns(connection, statements);
        }
        statements(connection)
    }

    fn describe(
        &self,
        connection: &mut Connection,
        mut selection: Selection,
        wanted: &Wanted,
        environment: &Environment,
    ) -> Result<Scan<Layout>> {
        if let Selection::Table { table, .. } = &mut selection {
            table.sql = connection.options.hinted(&table.sql);
        } else if connection.options.table_hints.is_some() {
            info!("Table hints have no effect on a query.");
        }
        let readable = if connection.is_really(Dialect::MySql) {
            Readable::of(connection, &selection, wanted.typing, environment)?
        } else {
            Readable { statement: selection.statement(NO_ROWS), left_out: Vec::new() }
        };
        let all = match selection.table() {
            Some(_) => connection.columns_of_table(&readable.statement)?,
            None => connection.query(&readable.statement, 1)?,
        };
        if connection.is_really(Dialect::Postgres) && !self.environment.options.is_a_task() {
            check_row_security(connection, &selection, &environment.codec_context.losses)?;
        }
        let all_columns: Vec<_> = all.iter().map(|field| self.reading(field, wanted, environment).0).collect();
        let selected = selection.chosen(&all_columns)?.into_iter().map(|index| &all[index]);
        let fields: Vec<_> = selected.filter(|field| !readable.left_out.contains(&field.name)).collect();
        for field in &fields {
            field.expect_readable(self.dialect)?;
        }
        let (columns, wires) = fields.iter().map(|field| self.reading(field, wanted, environment)).unzip();
        let names: Vec<_> = fields.iter().map(|field| connection.quote_name(&field.name)).collect();
        let select_list = if selection.table().is_some() { Some(names) } else { None };
        let layout = Layout { wires, wanted: wanted.clone(), facts: TableFacts::default() };
        Ok(Scan { selection, all_columns, columns, select_list, aliases: String::new(), layout, is_read_once: false })
    }

    fn layout_of(&self, layout: &Layout, columns: &[usize]) -> Layout {
        Layout { wires: chosen(&layout.wires, columns), wanted: layout.wanted.clone(), facts: TableFacts::default() }
    }

    fn inspect(&self, connection: &mut Connection, scan: &mut Scan<Layout>) -> Result<TableShape> {
        let Some(table) = scan.selection.table() else { return Ok(TableShape::default()) };
        if self.dialect == Dialect::Postgres && !connection.options.relaxed_isolation {
            // Some of PostgreSQL's kin refuse the question, and are then split by a key.
            scan.layout.facts = TableFacts::of(connection, table).unwrap_or_default();
        }
        Ok(TableShape::default())
    }

    fn default_split_key(
        &self,
        connection: &mut Connection,
        _scan: &Scan<Layout>,
        table: &Table,
    ) -> Result<Option<String>> {
        Ok(connection.key_columns(table)?.into_iter().next())
    }

    fn begin(
        &mut self,
        connection: &mut Connection,
        scans: &[&Scan<Layout>],
        shared: Option<&SharedSplits>,
    ) -> Result<()> {
        let statements = scans.iter().map(|scan| scan.statement(ALL_ROWS)).collect();
        if let Some(SharedSplits { snapshot: Joining::Joinable(join), details, .. }) = shared {
            self.consistency = Consistency::of_coordinator(connection, join, details, statements)?;
        } else {
            let tables = scans.iter().map(|scan| scan.layout.facts.name_to_lock(&scan.selection)).collect();
            self.consistency = Consistency::take(connection, tables, statements)?;
        }
        Ok(())
    }

    fn details(&self) -> serde_json::Value {
        self.consistency.details()
    }

    fn confirm_snapshot(&self, connection: &mut Connection) -> Result<()> {
        self.consistency.confirm(connection)
    }

    fn may_reach_unlocked_tables(&self, scan: &Scan<Layout>) -> bool {
        !scan.layout.facts.stands_alone(&scan.selection)
    }

    fn lacks_snapshot(&self) -> bool {
        matches!(self.consistency, Consistency::None(Isolation::Unchanged))
            && !self.environment.options.safeguards.waive_snapshot
    }

    fn physical_splits(&self, scan: &Scan<Layout>, wanted: usize) -> Option<Vec<String>> {
        scan.layout.facts.page_ranges(wanted)
    }

    fn free_connections(&self, connection: &mut Connection) -> Result<Option<usize>> {
        if matches!(self.consistency, Consistency::Exported { .. }) { free_connections(connection) } else { Ok(None) }
    }

    fn open_readers(
        &mut self,
        first: Connection,
        _scans: &[&Scan<Layout>],
        wanted: usize,
        splits: usize,
    ) -> Result<Snapshot<Connection>> {
        if splits > 1 {
            self.consistency.explain(&first, self.environment.options.safeguards.waive_snapshot);
        }
        let name = self.consistency.name(&first.product);
        let wanted = if matches!(self.consistency, Consistency::Own) { 1 } else { wanted };
        let mut connections = vec![first];
        while connections.len() < wanted {
            match self.join() {
                Ok(connection) => connections.push(connection),
                Err(error) => {
                    self.environment.context.control.check()?;
                    warn!("Reading over {} of {wanted} connections, since {error}", connections.len());
                    break;
                }
            }
        }
        Ok(Snapshot { name, joining: self.consistency.joining(), connections })
    }

    fn read(&self, connection: &mut Connection, scan: &Scan<Layout>, split: &Split, deliver: Deliver) -> Result<()> {
        let columns = &scan.columns;
        let wires = &scan.layout.wires;
        let failed = |error| split.failed(error);
        let locking = if connection.options.access_lock { "LOCKING ROW FOR ACCESS " } else { "" };
        let fields = connection.query(&format!("{locking}{}", split.statement), 0).map_err(failed)?;
        let kind_of = |field| self.reading(field, &scan.layout.wanted, split.environment).0.kind;
        if !fields.iter().map(kind_of).eq(columns.iter().map(|column| column.kind)) {
            return Err(failed(Error::database("its columns changed as the run began. Run it again")));
        }
        let codec_context = &split.environment.codec_context;
        let decode = |index: usize, cells: Cells| values::decode(cells, &columns[index], wires[index], codec_context);
        let mut batcher = Batcher::new(columns, Arc::clone(&split.place), split.environment, deliver);
        let fetch = Connection::fetch(wires);
        connection.channel.send(&fetch);
        loop {
            let rows = connection.channel.receive().map_err(failed)?.map_err(|refusal| {
                let error = failure(self.dialect, &refusal);
                match refusal.row.zip(refusal.column.and_then(|index| columns.get(index))) {
                    Some((row, column)) => error
                        .within(format_args!("column {}", column.name.escape_debug()))
                        .within(Origin::rows(&split.place, batcher.rows()).describe(row)),
                    None => failed(error),
                }
            })?;
            if !rows.has_cells() {
                return Ok(());
            }
            connection.channel.send(&fetch);
            rows.find_cells(&mut batcher.spans)?;
            batcher.flush(rows.bytes(), decode)?;
        }
    }
}

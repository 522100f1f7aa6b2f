//! Reads a table or a query. Java fetches the next rows while these are decoded.

use std::sync::Arc;

use tracing::{info, warn};

use super::connection::{Connection, failure};
use super::dialect::Dialect;
use super::snapshot::Snapshot;
use super::types::{Field, Wire};
use super::values;
use crate::connectors::mysql::columns::Readable;
use crate::connectors::postgres::facts::TableFacts;
use crate::connectors::postgres::session::check_row_security;
use crate::connectors::shared::login::{DatabaseSpec, kind_of_url};
use crate::connectors::shared::sql::config::DatabaseSourceSpec;
use crate::connectors::shared::sql::increment::{self, Narrowed};
use crate::connectors::shared::sql::selection::{Batcher, NO_ROWS, Selection};
use crate::connectors::shared::sql::{Session, splits};
use crate::connectors::{Environment, Reader, Reading, SinkSpec, Source};
use crate::data::batch::{Deliver, Origin};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::java::JavaType;
use crate::data::schema::{Column, ColumnType, Typing};
use crate::data::target::Target;
use crate::data::yarn::Sharing;
use crate::formats::options::FileFormat;
use crate::formats::values::cells::Cells;

const CHEAPEST_TRANSFER: [(&str, &str); 3] = [
    ("binaryTransfer", "false"),
    ("binaryTransferEnable", "INT2,INT4,INT8,DATE,TIMESTAMP"),
    ("prepareThreshold", "-1"),
];
/// Whoever sets one of these has chosen otherwise, such as for a pooler.
const TRANSFER_PROPERTIES: [&str; 3] = ["binarytransfer", "preparethreshold", "preferquerymode"];

pub struct JdbcSource {
    connection: Connection,
    spec: DatabaseSourceSpec,
    selection: Selection,
    all_columns: Vec<Column>,
    /// Those that are read.
    fields: Vec<Field>,
    environment: Environment,
}

fn reading(field: &Field, dialect: Dialect, environment: &Environment) -> (Column, Wire) {
    let (mut column, wire) = field.reading(dialect, environment.spec.typing(&field.name));
    let spells_decimals = match &environment.spec.sink {
        SinkSpec::Files(sink) if let FileFormat::SqoopAvro { logical_decimals } = sink.options.format => {
            !logical_decimals
        }
        SinkSpec::Files(sink) => sink.options.format.typing() == Typing::Sqoop,
        sink => matches!(sink, SinkSpec::Cells(_)),
    };
    // Oracle keeps no zeros at the end, so Sqoop wrote none.
    if dialect == Dialect::Oracle && spells_decimals && matches!(column.kind, ColumnType::Decimal { .. }) {
        column.kind = ColumnType::BigDecimal;
    }
    let has_plain_text = wire == Wire::Text && (column.kind == ColumnType::Text || column.kind.is_number());
    (column, if dialect == Dialect::Postgres && has_plain_text { Wire::Spelled } else { wire })
}

/// Has PostgreSQL's driver ask for integers and dates in binary, which costs the server less, and for the rest as text.
fn with_cheapest_transfer(database: &DatabaseSpec, environment: &Environment) -> DatabaseSpec {
    let mut database = database.clone();
    let given = database.properties.keys().chain([&database.url]).map(|text| text.to_ascii_lowercase());
    let is_chosen = given.flat_map(|text| TRANSFER_PROPERTIES.map(|name| text.contains(name))).any(|is_named| is_named);
    // A column that is mapped to a string must keep the server's own text.
    let wants_text = environment.spec.java_types.values().any(|class| *class == JavaType::String);
    if kind_of_url(&database.url).is_some_and(|kind| kind == "postgresql") && !is_chosen && !wants_text {
        database.properties.extend(CHEAPEST_TRANSFER.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    database
}

impl JdbcSource {
    pub fn new(spec: &DatabaseSourceSpec, environment: &Environment) -> Result<Self> {
        let spec = DatabaseSourceSpec { database: with_cheapest_transfer(&spec.database, environment), ..spec.clone() };
        let mut connection = Connection::for_run(&spec.database, environment)?;
        let mut selection = Selection::resolve(&mut connection, &spec.rows)?;
        selection.find_required_columns(&mut connection, environment)?;
        match &mut selection {
            Selection::Table { table, .. } => table.sql = connection.options.hinted(&table.sql),
            _ if connection.options.table_hints.is_some() => info!("--table-hints has no effect on a query."),
            _ => {}
        }
        let readable = match connection.is_really(Dialect::MySql) {
            true => Readable::of(&mut connection, &selection, environment)?,
            false => Readable { statement: selection.statement(NO_ROWS), left_out: Vec::new() },
        };
        let all = connection.query(&readable.statement, 1)?;
        if connection.is_really(Dialect::Postgres) && environment.share.is_none() {
            check_row_security(&mut connection, &selection, &environment.conventions.losses)?;
        }
        let all_columns: Vec<_> = all.iter().map(|field| reading(field, connection.dialect, environment).0).collect();
        let chosen = selection.chosen(&all_columns)?.into_iter().map(|index| all[index].clone());
        let fields = chosen.filter(|field| !readable.left_out.contains(&field.name)).collect();
        Ok(Self { connection, spec, selection, all_columns, fields, environment: environment.clone() })
    }

    fn readings(&self) -> (Vec<Column>, Vec<Wire>) {
        self.fields.iter().map(|field| reading(field, self.connection.dialect, &self.environment)).unzip()
    }

    fn statement(&self, condition: &str) -> String {
        if self.selection.table().is_none() {
            return self.selection.statement(condition);
        }
        let names: Vec<_> = self.fields.iter().map(|field| self.connection.quote_name(&field.name)).collect();
        format!("SELECT {} FROM {}", names.join(", "), self.selection.relation(condition))
    }

    /// Ask it outside a transaction: some of PostgreSQL's kin refuse the question, and are then cut by a key.
    fn page_ranges(&mut self) -> Option<Vec<String>> {
        let Self { connection, selection, spec, environment, .. } = self;
        let has_snapshot = connection.dialect == Dialect::Postgres && !connection.options.relaxed_isolation;
        let table = selection.table().filter(|_| has_snapshot)?;
        TableFacts::of(connection, table).ok()?.page_ranges(spec, environment)
    }

    fn ranges_of_a_key(&mut self) -> Result<Vec<String>> {
        let wanted = self.environment.spec.parallelism.splits.get().into();
        let table = self.selection.table().filter(|_| self.spec.split_by.is_none());
        let key = table.map(|table| self.connection.key_columns(table)).transpose()?;
        if key.as_ref().is_some_and(Vec::is_empty) && wanted > 1 {
            info!("The rows are read as one split, since they have no primary key. --split-by names another.");
        }
        let key = key.as_ref().and_then(|key| key.first()).map(String::as_str);
        let Self { connection, spec, selection, all_columns, environment, .. } = self;
        splits::by_key(connection, spec, selection, all_columns, key, wanted, environment)
    }
}

impl Source for JdbcSource {
    fn describe(&mut self, _wanted: Option<&Target>) -> Result<Vec<Column>> {
        Ok(self.readings().0)
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let Self { connection, spec, selection, all_columns, environment, .. } = self.as_mut();
        let Narrowed { mark, has_nothing_new } =
            increment::narrow(connection, spec, selection, all_columns, environment)?;
        if has_nothing_new {
            return Ok(Reading::default());
        }
        let page_ranges = self.page_ranges();
        let Self { connection, selection, environment, .. } = self.as_mut();
        let snapshot = Snapshot::take(connection, environment.given_snapshot())?;
        lock(&environment.findings).snapshots.push(snapshot.name(&connection.product));
        let counted_rows = selection.counted_rows(connection, environment)?;
        let pieces = page_ranges.map_or_else(|| self.ranges_of_a_key(), Ok)?;
        let sharing = Sharing { snapshot: snapshot.joining(), pieces };
        let statements: Vec<_> = sharing.pieces.iter().map(|condition| self.statement(condition)).collect();
        let (columns, wires) = self.readings();
        let Self { connection, spec, selection, environment, .. } = *self;
        if statements.len() > 1 {
            snapshot.explain(&connection);
        }
        let wanted = match snapshot {
            Snapshot::Own => 1,
            _ => environment.readers_for(statements.len()),
        };
        let query =
            Arc::new(Query { database: spec.database, selection, statements, columns, wires, snapshot, environment });
        let connections = query.connections(connection, wanted)?;
        info!(
            "Reading {}: splits {}, connections {}",
            query.selection.title(),
            query.statements.len(),
            connections.len()
        );
        let reader = |connection| Box::new(SplitReader { connection, query: Arc::clone(&query) }) as _;
        let readers = connections.into_iter().map(reader).collect();
        Ok(Reading { splits: query.statements.clone(), mark, counted_rows, sharing, readers })
    }
}

/// What all readers share.
struct Query {
    database: DatabaseSpec,
    selection: Selection,
    statements: Vec<String>,
    columns: Vec<Column>,
    wires: Vec<Wire>,
    snapshot: Snapshot,
    environment: Environment,
}

impl Query {
    fn connections(&self, first: Connection, wanted: usize) -> Result<Vec<Connection>> {
        let mut connections = vec![first];
        while connections.len() < wanted {
            match Connection::for_run(&self.database, &self.environment)
                .and_then(|mut other| self.snapshot.join(&mut other).map(|()| other))
            {
                Ok(other) => connections.push(other),
                Err(error) => {
                    self.environment.context.control.check()?;
                    warn!("Reading over {} of {wanted} connections, since {error}", connections.len());
                    break;
                }
            }
        }
        Ok(connections)
    }
}

struct SplitReader {
    connection: Connection,
    query: Arc<Query>,
}

impl Reader for SplitReader {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let connection = &mut self.connection;
        let Query { selection, statements, columns, wires, environment, .. } = self.query.as_ref();
        let place = selection.place(split, statements.len());
        let dialect = connection.dialect;
        let failed = |error: Error| error.within(format_args!("cannot read {place}"));
        let locking = if connection.options.access_lock { "LOCKING ROW FOR ACCESS " } else { "" };
        let fields = connection.query(&format!("{locking}{}", statements[split]), 0).map_err(failed)?;
        if !fields.iter().map(|field| reading(field, dialect, environment).0.kind).eq(columns.iter().map(|it| it.kind))
        {
            return Err(failed(Error::database("its columns changed as the run began. Run it again")));
        }
        let decode =
            |index: usize, cells: Cells| values::decode(cells, &columns[index], wires[index], &environment.conventions);
        let mut batcher = Batcher::new(columns, Arc::clone(&place), environment, deliver);
        let fetch = Connection::fetch(wires);
        connection.channel.send(&fetch);
        loop {
            let rows = connection.channel.receive().map_err(failed)?.map_err(|refusal| {
                let error = failure(dialect, &refusal);
                match refusal.row.zip(refusal.column.and_then(|index| columns.get(index))) {
                    Some((row, column)) => error
                        .within(format_args!("column {}", column.name.escape_debug()))
                        .within(Origin::rows(&place, batcher.rows()).describe(row)),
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

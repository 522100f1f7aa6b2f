//! A JDBC connection in the child, and the statements that it runs.

use std::collections::HashMap;

use tracing::debug;

use super::dialect::{Dialect, usual_driver};
use super::options::{DEFAULT_ROWS, Options};
use super::types::{Field, Wire};
use super::{literals, values};
use crate::bridge::{Channel, Refusal, Reply, Request};
use crate::connectors::Environment;
use crate::connectors::RunContext;
use crate::connectors::shared::login::{DatabaseSpec, kind_of_url};
use crate::connectors::shared::sql::Row;
use crate::connectors::shared::sql::{mysql, postgres};
use crate::data::batch::BATCH_BYTES;
use crate::data::error::{Error, ErrorKind, Result};
use crate::formats::values::Zone;
use crate::formats::values::cells::Span;

/// The numbers of `java.sql.Connection`, and SQL Server's own.
#[derive(Clone, Copy)]
pub enum Isolation {
    Unchanged = 0,
    ReadUncommitted = 1,
    ReadCommitted = 2,
    RepeatableRead = 4,
    Serializable = 8,
    SqlServerSnapshot = 4096,
}

/// What a statement has given.
pub enum Executed {
    Changed(u64),
    Result(Vec<Field>),
}

pub struct Connection {
    pub channel: Channel,
    pub options: Options,
    pub dialect: Dialect,
    pub product: String,
    pub quote: String,
    pub has_transactions: bool,
    pub zone: Zone,
    /// What `tables_named` has found. A failed probe would end PostgreSQL's transaction.
    pub found_tables: HashMap<(Option<String>, String), Vec<Row>>,
    fetch_size: i32,
}

fn login(spec: &DatabaseSpec, options: &Options, context: &RunContext) -> Result<Request> {
    let kind = kind_of_url(&spec.url).unwrap_or_default();
    let (class, jar) = usual_driver(&kind).unzip();
    let jar = jar.unwrap_or("the driver's jar");
    // This is no field of a job, and only a command line runs for no caller.
    let advice = if context.is_for_a_caller() {
        format!("Have the server's administrator name {jar} in ladle.jdbc.jars")
    } else {
        format!("Put {jar} into $SQOOP_HOME/lib or /var/lib/sqoop, or name it with -libjars")
    };
    if context.java.jars.is_empty() {
        return Err(Error::invalid(format!("a URL that starts with jdbc:{kind}: needs a JDBC driver. {advice}"))
            .and("URLs with jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: and jdbc:sqlite: need none"));
    }
    let request = Request::new("jdbc").text(&options.url).properties(&options.for_driver);
    Ok(request.optional(options.driver.as_ref()).optional(class).text(format_args!(". {advice}")))
}

impl Connection {
    pub fn for_run(spec: &DatabaseSpec, environment: &Environment) -> Result<Self> {
        Self::open(spec, &environment.context, &environment.options.time_zone)
    }

    pub fn open(spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Self> {
        let options = Options::of(spec, context)?;
        let login = login(spec, &options, context)?;
        let mut channel = Channel::open(&context.launch(&context.java.jars, Some(time_zone)))?;
        if let Err(refusal) = channel.ask(&login)? {
            let mut error = failure(Dialect::Standard, &refusal);
            if error.kind == ErrorKind::Database {
                error.kind = ErrorKind::Connection;
            }
            return Err(error.within(format_args!("cannot connect to {}", spec.url.escape_debug())));
        }
        let [product, driver, quote, has_transactions] = channel.call(&Request::new("product"))?.words()?;
        let dialect = options.dialect.unwrap_or_else(|| Dialect::of_product(&product));
        debug!("Connected to {product:?} through {driver:?}, in the dialect {dialect:?}");
        options.expect_fit(dialect, &product)?;
        // MySQL's own driver holds the whole result in memory at any other size.
        let usual_size = if driver.starts_with("MySQL Connector") { i32::MIN } else { DEFAULT_ROWS };
        let mut connection = Self {
            fetch_size: options.fetch_size.unwrap_or(usual_size),
            has_transactions: has_transactions == "true",
            zone: Zone::named(time_zone)?,
            found_tables: HashMap::new(),
            channel,
            options,
            dialect,
            product,
            quote,
        };
        let settings = postgres::session::SPELLINGS.map(|(name, value)| format!("SET {name} = {value}"));
        if connection.is_really(Dialect::Postgres)
            && let Err(error) = connection.execute(&settings.join("; "), 0)
        {
            // Some of its kin lack these settings.
            debug!("{error}");
        }
        if connection.is_really(Dialect::MySql) {
            mysql::session::prepare_to_read(&mut connection)?;
        }
        if let Some(band) = &connection.options.query_band {
            let band = literals::text(dialect, &format!("{};", band.trim().trim_end_matches(';')));
            connection.execute(&format!("SET QUERY_BAND = {band} FOR SESSION"), 0)?;
        }
        Ok(connection)
    }

    /// Whether the server is that one, and does not only take its dialect.
    pub fn is_really(&self, dialect: Dialect) -> bool {
        self.dialect == dialect && Dialect::of_product(&self.product) == dialect
    }

    pub fn call(&mut self, request: &Request) -> Result<Reply> {
        self.channel.ask(request)?.map_err(|refusal| failure(self.dialect, &refusal))
    }

    /// Ends auto-commit. Tells whether the driver has that level.
    pub fn begin(&mut self, isolation: Isolation) -> Result<bool> {
        Ok(self.call(&Request::new("begin").text(isolation as i32))?.words()? == ["true"])
    }

    /// Ends auto-commit. A driver that lacks this isolation level keeps its own.
    pub fn begin_transaction(&mut self, isolation: Isolation) -> Result<()> {
        self.begin(isolation)?;
        Ok(())
    }

    /// A `max_rows` of 0 is no limit.
    pub fn execute(&mut self, sql: &str, max_rows: usize) -> Result<Executed> {
        debug!("Running {sql:?}");
        let max_rows = i32::try_from(max_rows).unwrap_or(0);
        // Some drivers refuse to fetch more rows than there may be.
        let fetch_size = if max_rows > 0 { self.fetch_size.min(max_rows) } else { self.fetch_size };
        let cells = self.call(&Request::new("execute").text(sql).text(fetch_size).text(max_rows))?.texts()?;
        Ok(match cells.first().and_then(|changed| changed.as_ref()?.parse().ok()) {
            Some(changed) => Executed::Changed(changed),
            None => Executed::Result(Field::all(cells.get(1..).unwrap_or_default())),
        })
    }

    pub fn query(&mut self, sql: &str, max_rows: usize) -> Result<Vec<Field>> {
        match self.execute(sql, max_rows)? {
            Executed::Result(fields) => Ok(fields),
            Executed::Changed(_) => Err(Error::invalid("the statement gives no rows. Write a SELECT")),
        }
    }

    /// The columns of a statement that gives them no alias, under the names that SQL knows them by.
    pub fn columns_of_table(&mut self, sql: &str) -> Result<Vec<Field>> {
        let mut fields = self.query(sql, 1)?;
        // Their drivers label a column with its TITLE, or with the text of LABEL ON.
        if matches!(self.dialect, Dialect::Teradata | Dialect::Db2) {
            for field in &mut fields {
                field.name.clone_from(&field.stored_name);
            }
        }
        Ok(fields)
    }

    /// Asks for the next rows of the open result. A reply without cells is its end.
    pub fn fetch(wires: &[Wire]) -> Request {
        Request::new("fetch").text(BATCH_BYTES).list(wires.iter().map(|wire| format!("{wire:?}")))
    }

    /// The rest of the open result, as text.
    pub fn each_row(&mut self, wires: &[Wire], visit: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        loop {
            let reply = self.call(&Self::fetch(wires))?;
            let mut spans = Vec::new();
            reply.find_cells(&mut spans)?;
            if spans.is_empty() {
                return Ok(());
            }
            for row in spans.chunks(wires.len()) {
                let text = |(span, wire): (&Span, &Wire)| {
                    let cell = span.of(reply.bytes()).filter(|cell| !values::is_zero_date(cell, *wire))?;
                    Some(values::text(cell, *wire, &self.zone))
                };
                visit(row.iter().zip(wires).map(text).collect())?;
            }
        }
    }
}

pub fn failure(dialect: Dialect, refusal: &Refusal) -> Error {
    let error = refusal.error();
    if error.kind == ErrorKind::Database { dialect.classify(error, &refusal.state, refusal.code) } else { error }
}

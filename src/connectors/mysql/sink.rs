//! Loads a table in one transaction. The server turns bad values into warnings, and Ladle turns those into errors.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::{info, warn};
use uuid::Uuid;

use super::client::{Client, Outcome};
use super::encode::{STATEMENT_END, TextEncoder};
use super::login::Login;
use super::source::Storage;
use super::statements::{self, ColumnNeeds, LOADED, Method};
use super::types::{stores_utf8, target_column};
use crate::connectors::sql::changes::{self, Growth, Keyed};
use crate::connectors::sql::load::{self, SentRows, TableLoad, TargetColumn, Transaction};
use crate::connectors::sql::{Row, Session, Table, one_line, stage_table, text, two_phase};
use crate::connectors::{Environment, Load, Recovered, Remains, Sink};
use crate::model::batch::Batch;
use crate::model::context::RunContext;
use crate::model::error::{Cause, Error, ErrorKind, Result, quoted};
use crate::model::journal::Phase;
use crate::model::schema::{Column, ColumnType, find_name};
use crate::model::spec::{DatabaseSinkSpec, LoadMode, TableName};
use crate::model::target::Target;

/// Warnings show only when a statement ends, so this bounds the work that a bad row wastes.
const STATEMENT_BYTES: usize = 32 << 20;
const PACKET_BYTES: usize = 128 << 10;
const MAY_KEEP_ROWS: &str = "a table without transactions may be behind the target, and keep rows of the run";
const UNKNOWN_XA_ID: u16 = 1397;
const XA_ROLLED_BACK: u16 = 1402;

pub struct MySqlSink {
    client: Client,
    login: Login,
    table: Table,
    target: Target,
    mode: LoadMode,
    needs: ColumnNeeds,
    environment: Environment,
}

impl MySqlSink {
    pub fn new(spec: &DatabaseSinkSpec, environment: &Environment) -> Result<Self> {
        let login = Login::new(&spec.database, &environment.context)?;
        let mut client = Client::connect(&login, &environment.context.control)?;
        let (table, declarations) = if spec.mode == LoadMode::Call {
            find_procedure(&mut client, &spec.table)?
        } else {
            let table = Table::find(&mut client, &spec.table)?;
            stage_table::check(&mut client, spec, &table)?;
            let declarations = client.rows(&format!("SHOW FULL COLUMNS FROM {}", table.sql))?;
            (table, declarations)
        };
        let mut columns = Vec::new();
        let mut needs = ColumnNeeds::default();
        for row in declarations {
            let (name, extra) = (text(&row, 0), text(&row, 6).to_ascii_uppercase());
            if extra.contains("INVISIBLE") && find_name(spec.columns.iter().map(String::as_str), name).is_none() {
                continue;
            }
            let (column, is_strictly_numeric) = target_column(name, text(&row, 1), login.tinyint_is_boolean);
            needs.numbers.extend(is_strictly_numeric.then(|| name.to_owned()));
            needs.conversion |= column.kind == ColumnType::Text && !stores_utf8(text(&row, 1), text(&row, 2));
            columns.push(TargetColumn {
                column,
                is_generated: extra.contains(" GENERATED"),
                has_default: matches!(row.get(5), Some(Some(_))) || extra.contains("AUTO_INCREMENT"),
                is_required: text(&row, 3) == "NO",
            });
        }
        let target = Target { has_session_zone: true, ..load::target(spec, &table, &columns)? };
        Ok(Self { client, login, table, target, mode: spec.mode.clone(), needs, environment: environment.clone() })
    }

    fn configure_session(&mut self, mode: &str, columns: &[Column]) -> Result<()> {
        let harmful = ["", "NO_BACKSLASH_ESCAPES", "EMPTY_STRING_IS_NULL"];
        let modes: Vec<_> = mode
            .split(',')
            .filter(|mode| !harmful.contains(mode))
            .chain(["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"])
            .collect();
        let has_instants = columns.iter().any(|column| column.kind == ColumnType::TimestampTz);
        let zone = if has_instants { ", time_zone = '+00:00'" } else { "" };
        self.client
            .rows(&format!("SET sql_mode = {}, sql_notes = 0{zone}", self.client.quote_text(&modes.join(","))))
            .map(drop)
    }

    /// Also gives the key, where the rows go to a temporary table first.
    fn method(&mut self, columns: &[Column], can_load: bool) -> Result<(Method, Option<Keyed>)> {
        let keyed = Keyed::of(&self.mode, columns, &self.client)?;
        if let Some(keyed) = keyed.as_ref().filter(|keyed| keyed.inserts_the_rest) {
            self.warn_unless_unique(keyed)?;
        }
        let Self { client, table, needs, .. } = self;
        let has_temporary = keyed.as_ref().is_some_and(|keyed| statements::create_loaded(client, table, keyed).is_ok());
        let in_bulk = |table| {
            if can_load {
                Method::load_data(client, table, columns, needs)
            } else {
                Method::insert(client, table, columns, None)
            }
        };
        Ok(match keyed {
            _ if self.mode == LoadMode::Call => (Method::call(table, columns.len()), None),
            None => (in_bulk(&table.sql), None),
            Some(keyed) if has_temporary => (in_bulk(LOADED), Some(keyed)),
            Some(keyed) if keyed.inserts_the_rest => (Method::insert(client, &table.sql, columns, Some(&keyed)), None),
            Some(keyed) => (Method::update(table, &keyed), None),
        })
    }

    fn warn_unless_unique(&mut self, keyed: &Keyed) -> Result<()> {
        let parts = self.client.rows(&format!("SHOW KEYS FROM {} WHERE Non_unique = 0", self.table.sql))?;
        let is_in_key =
            |part: &Row| keyed.key.iter().any(|index| keyed.names[*index] == self.client.quote_name(text(part, 4)));
        if !parts.chunk_by(|one, other| one[2] == other[2]).any(|index| index.iter().all(is_in_key)) {
            warn!(
                "No unique index of {} lies on the update key. As in Sqoop, only unique indexes tell old rows from new.",
                self.table.title()
            );
        }
        Ok(())
    }

    /// A view or a procedure may write to any of them.
    fn has_neighbours_without_transactions(&mut self) -> Result<bool> {
        let found = self.client.rows(&format!(
            "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) \
             WHERE table_schema = {} AND transactions <> 'YES' LIMIT 1",
            self.client.quote_text(&self.table.schema)
        ));
        found.map(|rows| !rows.is_empty())
    }

    /// Starts an XA transaction, whose fate can be asked after a crash. `None` where the server has none to offer.
    fn start_xa(&mut self, version: &str) -> Result<Option<Uuid>> {
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        // Older servers roll a prepared transaction back when its connection closes.
        let oldest: &[u32] = if version.contains("MariaDB") { &[10, 5, 2] } else { &[5, 7, 7] };
        let id = Uuid::new_v4();
        let is_started = numbers[..] >= *oldest
            && self
                .client
                .rows(&format!("DO GET_LOCK({}, 0)", xa_name(id)))
                .and_then(|_| self.client.rows(&format!("XA START {}", xa_name(id))))
                .is_ok();
        self.environment.context.control.check().map(|()| is_started.then_some(id))
    }
}

/// With the name and the type of each parameter.
fn find_procedure(client: &mut Client, wanted: &TableName) -> Result<(Table, Vec<Row>)> {
    let (schema, name) = wanted.qualified();
    let parameters = client.rows(&format!(
        "SELECT parameter_name, dtd_identifier, specific_schema FROM information_schema.parameters \
         WHERE routine_type = 'PROCEDURE' AND specific_schema = {} AND specific_name = {} ORDER BY ordinal_position",
        schema.map_or_else(|| "DATABASE()".to_owned(), |schema| client.quote_text(schema)),
        client.quote_text(name)
    ))?;
    let missing =
        || Error::database(format!("there is no procedure {} with parameters. Check its name", quoted(&wanted.name)));
    Ok((Table::new(client, text(parameters.first().ok_or_else(missing)?, 2), name), parameters))
}

fn xa_name(id: Uuid) -> String {
    format!("'ladle-{id}'")
}

impl Sink for MySqlSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        Keyed::of(&self.mode, columns, &self.client).map(drop)
    }

    fn begin(mut self: Box<Self>, columns: &[Column], journalled: bool) -> Result<Box<dyn Load>> {
        let server = self.client.first_row("SELECT @@local_infile, @@max_allowed_packet, @@sql_mode, VERSION()")?;
        let storage = Storage::of(&mut self.client, &self.table)?;
        let can_load = self.login.allows_load_data && text(&server, 0) == "1" && !storage.engine.is_empty();
        self.configure_session(text(&server, 2), columns)?;
        let (method, keyed) = self.method(columns, can_load)?;
        info!("Loading {} by {}", self.target.name, method.title());
        if !storage.has_transactions {
            warn!(
                "The engine of {} is {}, which has no transactions: a failed run leaves rows behind.",
                self.table.title(),
                storage.engine
            );
        }
        let may_keep_rows = storage.engine.is_empty() && self.has_neighbours_without_transactions()?;
        let xa = if journalled && storage.has_transactions { self.start_xa(text(&server, 3))? } else { None };
        if self.environment.spec.safeguards.two_phase_commit {
            let lack = "it needs a table with transactions, in MySQL 5.7.7, MariaDB 10.5.2 or later";
            xa.filter(|_| !may_keep_rows).ok_or_else(|| two_phase::refusal(lack))?;
            self.client.rows(&format!("SET innodb_lock_wait_timeout = {}", two_phase::LOCK_WAIT_SECONDS))?;
        } else if xa.is_none() {
            self.client.rows("START TRANSACTION")?;
        }
        stage_table::clear(&mut self.client, &self.environment)?;
        let growth = Growth::watch(&mut self.client, &self.table, &self.mode, &self.environment)?;
        let (method, environment) = (Arc::new(method), self.environment);
        let transaction = Loading {
            client: self.client,
            title: self.target.name,
            table: self.table,
            mode: self.mode,
            method: Arc::clone(&method),
            keyed,
            growth,
            passed_over: 0,
            adopted: None,
            max_packet: text(&server, 1).parse().unwrap_or(usize::MAX),
            footprint: Footprint { xa, has_transactions: storage.has_transactions, may_keep_rows },
            is_prepared: false,
            open_bytes: 0,
            sent: SentRows::default(),
            finished_rows: 0,
            environment: environment.clone(),
        };
        Ok(TableLoad::boxed(TextEncoder::new(columns, method, &environment.conventions), transaction, &environment))
    }
}

#[derive(Serialize, Deserialize)]
struct Footprint {
    xa: Option<Uuid>,
    has_transactions: bool,
    /// A table behind the target may have no transactions.
    may_keep_rows: bool,
}

struct Loading {
    client: Client,
    title: String,
    table: Table,
    mode: LoadMode,
    method: Arc<Method>,
    /// Set where the rows go to a temporary table first.
    keyed: Option<Keyed>,
    growth: Option<Growth>,
    passed_over: u64,
    /// A statement that brings this many rows.
    adopted: Option<(String, u64)>,
    max_packet: usize,
    footprint: Footprint,
    is_prepared: bool,
    /// What the running LOAD DATA has been sent. Zero when none runs.
    open_bytes: usize,
    sent: SentRows,
    finished_rows: u64,
    environment: Environment,
}

impl Loading {
    /// A table without transactions keeps what it can of a statement, so there its rows still count.
    fn refused(&mut self, error: Error) -> Error {
        let error = self.failed(error);
        if self.footprint.has_transactions {
            self.sent = SentRows::default();
        }
        error
    }

    fn failed(&mut self, error: Error) -> Error {
        let message = error.to_string();
        let row = message
            .rsplit_once(" at row ")
            .and_then(|(_, rest)| rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok());
        let located = match row {
            None if error.kind == ErrorKind::Database => match self.diagnosed_row(&message) {
                None => self.sent.narrow_down(error),
                row => self.sent.locate(row, error),
            },
            row => self.sent.locate(row, error),
        };
        located.within(format_args!("cannot load {}", self.title))
    }

    /// From 10.7 on, MariaDB knows the row even where its message names none.
    fn diagnosed_row(&mut self, message: &str) -> Option<u64> {
        let conditions = self.client.rows("SHOW WARNINGS").ok()?;
        let number = conditions.iter().position(|condition| message.contains(&one_line(text(condition, 2))))? + 1;
        self.client.rows(&format!("GET DIAGNOSTICS CONDITION {number} @ladle_row = ROW_NUMBER")).ok()?;
        text(&self.client.first_row("SELECT @ladle_row").ok()?, 0).parse().ok().filter(|row| *row > 0)
    }

    fn execute(&mut self, statement: &[u8]) -> Result<Outcome> {
        if statement.len() >= self.max_packet {
            let advice = "Raise it, or turn on local_infile";
            return Err(Error::database(format!(
                "{} bytes of rows exceed max_allowed_packet. {advice}",
                statement.len()
            )));
        }
        self.client.execute(statement)
    }

    fn send_one_row(&mut self, statement: &[u8]) -> Result<()> {
        let outcome = self.execute(statement)?;
        self.finished_rows += 1;
        self.passed_over += u64::from(outcome.matched_rows == Some(0) && self.mode != LoadMode::Call);
        // A procedure's warnings are its own business.
        if self.mode == LoadMode::Call { Ok(()) } else { self.refuse_warnings(&outcome) }
    }

    fn load(&mut self, statement: &str, encoded: &[u8]) -> Result<()> {
        if self.open_bytes == 0 {
            self.client.start_load(statement)?;
        }
        encoded.chunks(PACKET_BYTES.min(self.max_packet / 2)).try_for_each(|piece| self.client.packets.send(piece))?;
        self.open_bytes += encoded.len();
        if self.open_bytes >= STATEMENT_BYTES { self.end_load() } else { Ok(()) }
    }

    fn end_load(&mut self) -> Result<()> {
        if std::mem::take(&mut self.open_bytes) == 0 {
            return Ok(());
        }
        self.client.packets.send(b"")?;
        let outcome = self.client.outcome()?;
        self.check(&outcome)
    }

    fn refuse_warnings(&mut self, outcome: &Outcome) -> Result<()> {
        if outcome.warnings == 0 {
            return Ok(());
        }
        // 1287 says that VALUES() is deprecated, which MariaDB has no other spelling for.
        let warnings = self.client.rows("SHOW WARNINGS")?;
        match warnings.iter().find(|row| text(row, 0) != "Note" && text(row, 1) != "1287") {
            Some(warning) => Err(Error::database(one_line(text(warning, 2))).with_state(b"22000", 0)),
            None if warnings.is_empty() => {
                Err(Error::database(format!("the server gave {} warnings", outcome.warnings)))
            }
            None => Ok(()),
        }
    }

    fn check(&mut self, outcome: &Outcome) -> Result<()> {
        self.refuse_warnings(outcome)?;
        // An upsert counts a changed row twice, and an unchanged one not at all.
        let only_inserts = self.mode == LoadMode::Insert || self.keyed.is_some();
        if only_inserts && outcome.affected_rows != self.sent.count {
            return Err(Error::database(format!(
                "the server stored {} of {} rows",
                outcome.affected_rows, self.sent.count
            )));
        }
        self.finished_rows += std::mem::take(&mut self.sent).count;
        Ok(())
    }

    fn apply_loaded(&mut self) -> Result<()> {
        if let Some((statement, rows)) = self.adopted.take() {
            self.finished_rows = rows;
            let outcome = self.execute(statement.as_bytes())?;
            let short = || Error::database(format!("the server stored {} of {rows} rows", outcome.affected_rows));
            return self
                .refuse_warnings(&outcome)
                .and_then(|()| (outcome.affected_rows == rows).then_some(()).ok_or_else(short));
        }
        let Some(keyed) = self.keyed.take() else { return Ok(()) };
        let (statement, passed_over) = statements::apply_loaded(&mut self.client, &self.table, &keyed)?;
        self.passed_over = passed_over;
        self.execute(statement.as_bytes()).and_then(|outcome| self.refuse_warnings(&outcome))
    }

    fn xa(&mut self, verb: &str) -> Result<()> {
        self.footprint.xa.map_or(Ok(()), |id| self.client.rows(&format!("XA {verb} {}", xa_name(id))).map(drop))
    }
}

impl Transaction<Vec<u8>> for Loading {
    fn footprint(&self) -> serde_json::Value {
        serde_json::json!(self.footprint)
    }

    fn send(&mut self, encoded: &Vec<u8>, batch: &Batch) -> Result<()> {
        let sent = match Arc::clone(&self.method).as_ref() {
            Method::LoadData(statement) => {
                self.sent.add(batch);
                self.load(statement, encoded)
            }
            Method::Insert(before, after) => {
                self.sent.add(batch);
                self.execute(&[before.as_bytes(), encoded, after.as_bytes()].concat())
                    .and_then(|outcome| self.check(&outcome))
            }
            Method::EachRow(..) => {
                (0..batch.rows).zip(encoded.split(|byte| *byte == STATEMENT_END)).try_for_each(|(row, statement)| {
                    self.send_one_row(statement).map_err(|error| error.within(batch.origin.describe(row)))
                })
            }
        };
        sent.map_err(|error| self.refused(error))
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        Some(&mut self.client as _).filter(|_| {
            self.footprint.has_transactions && !self.footprint.may_keep_rows && self.mode == LoadMode::Insert
        })
    }

    fn flush(&mut self) -> Result<()> {
        self.end_load().map_err(|error| self.refused(error))
    }

    fn adopt(&mut self, table: &str, names: &str, rows: u64) {
        self.adopted = Some((format!("INSERT INTO {} ({names}) SELECT {names} FROM {table}", self.table.sql), rows));
    }

    fn prepare(&mut self) -> Result<()> {
        self.end_load().and_then(|()| self.apply_loaded()).map_err(|error| self.failed(error))?;
        changes::report_unmatched(self.passed_over, &self.title, &self.environment)?;
        self.growth.as_ref().map_or(Ok(()), |growth| growth.check(&mut self.client, self.finished_rows))?;
        // A prepared transaction outlives its connection, so a stop must leave that for the rollback.
        self.client.packets.socket.ignore_stop();
        self.environment.context.control.check()?;
        self.xa("END")?;
        self.is_prepared = true;
        self.xa("PREPARE")
    }

    fn commit(&mut self) -> Result<()> {
        if self.footprint.xa.is_some() { self.xa("COMMIT") } else { self.client.rows("COMMIT").map(drop) }
    }

    fn abort(&mut self) -> Result<()> {
        let most = if self.keyed.is_some() { 0 } else { self.finished_rows + self.sent.count };
        if !self.footprint.has_transactions && most > 0 {
            return Err(Error::database(format!(
                "{} has no transactions, and keeps up to {most} rows of this run",
                self.title
            )));
        }
        // Any other transaction is rolled back when the connection closes.
        match self.footprint.xa.filter(|_| self.is_prepared).map(|id| (id, self.xa("ROLLBACK"))) {
            Some((id, Err(error))) => {
                Err(error
                    .within(format_args!("the transaction may hold locks until you run XA ROLLBACK {}", xa_name(id))))
            }
            _ if self.footprint.may_keep_rows => Err(Error::database(MAY_KEEP_ROWS)),
            _ => Ok(()),
        }
    }
}

pub fn recover(spec: &DatabaseSinkSpec, context: &RunContext, remains: &Remains) -> Result<Recovered> {
    match settle(spec, context, remains)? {
        Recovered::RolledBack if remains.footprint::<Footprint>()?.may_keep_rows => {
            Ok(Recovered::Unknown(MAY_KEEP_ROWS.to_owned()))
        }
        recovered => Ok(recovered),
    }
}

fn settle(spec: &DatabaseSinkSpec, context: &RunContext, remains: &Remains) -> Result<Recovered> {
    let is_committing = remains.phase == Phase::Committing;
    let id = match remains.footprint()? {
        Footprint { xa: Some(id), .. } => id,
        Footprint { has_transactions: false, .. } if is_committing => return Ok(Recovered::Committed(remains.totals)),
        Footprint { has_transactions: false, .. } => {
            return Ok(Recovered::Unknown("the table has no transactions, and may keep some rows".to_owned()));
        }
        _ if is_committing => return Ok(Recovered::Unknown("this server keeps no record of a commit".to_owned())),
        _ => return Ok(Recovered::RolledBack),
    };
    let mut client = Client::connect(&Login::new(&spec.database, context)?, &context.control)?;
    let name = xa_name(id);
    // The old connection holds this lock, and the transaction with it, until the server sees that it has gone.
    if let Some(holder) = client.first_row(&format!("SELECT IS_USED_LOCK({name})"))?.pop().flatten() {
        drop(client.rows(&format!("KILL {holder}")));
    }
    let in_use = || Error::database(format!("XA transaction {name} is still in use")).caused_by(Some(Cause::Network));
    if text(&client.first_row(&format!("SELECT GET_LOCK({name}, 30)"))?, 0) != "1" {
        return Err(in_use());
    }
    // Committing is recorded only after the prepare, so a transaction that has since vanished was committed.
    match client.rows(&format!("XA {} {}", if is_committing { "COMMIT" } else { "ROLLBACK" }, xa_name(id))) {
        Err(error) if !matches!(client.packets.error_code, Some(UNKNOWN_XA_ID | XA_ROLLED_BACK)) => Err(error),
        // It is unknown, too, in the moment between the old connection's lock and its transaction.
        Err(_)
            if client
                .rows("XA RECOVER")
                .is_ok_and(|prepared| prepared.iter().any(|row| name.trim_matches('\'') == text(row, 3))) =>
        {
            Err(in_use())
        }
        _ if is_committing => (remains.settle)(Phase::Committed).map(|()| Recovered::Committed(remains.totals)),
        _ => Ok(Recovered::RolledBack),
    }
}

//! Loads a table by one COPY in one transaction. Updates and calls go on from a temporary table.

use postgres_protocol::message::frontend;
use tracing::warn;
use uuid::Uuid;

use super::attributes;
use super::client::Client;
use super::encode::CopyEncoder;
use super::login::Login;
use super::recovery::{Footprint, prepared_name};
use super::routine::Routine;
use super::source::NO_IDLE_TIMEOUT;
use super::types::{COPY_HEADER, COPY_TRAILER, Field, MONEY};
use crate::connectors::sql::changes::{self, Growth, Keyed};
use crate::connectors::sql::load::{self, SentRows, TableLoad, TargetColumn, Transaction};
use crate::connectors::sql::{Session, Table, double_quoted, stage_table, text, two_phase};
use crate::connectors::{Environment, Load, Sink};
use crate::model::batch::Batch;
use crate::model::error::{Cause, Error, Result};
use crate::model::schema::Column;
use crate::model::spec::{DatabaseSinkSpec, LoadMode};
use crate::model::target::Target;

const TEMPORARY_TABLE: &str = "pg_temp.ladle_load";
const DURABLE_COMMIT: &str =
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";
/// With the default of 4 MB, each step of an update goes through files.
const ROOM_FOR_JOINS: &str =
    "SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < 64 << 20";
const NO_SUCH_OBJECT: &[u8; 5] = b"42704";
const ROW_NUMBER: &str = "\"ladle row\"";

pub struct PostgresSink {
    client: Client,
    login: Login,
    table: Table,
    fields: Vec<Field>,
    mode: LoadMode,
    routine: Option<Routine>,
    target: Target,
    environment: Environment,
}

impl PostgresSink {
    pub fn new(spec: &DatabaseSinkSpec, environment: &Environment) -> Result<Self> {
        let mut login = Login::new(&spec.database, &environment.context)?;
        let mut client = Client::for_run(&login, environment)?;
        login.hosts = vec![client.socket.host.clone()];
        let routine = (spec.mode == LoadMode::Call).then(|| Routine::find(&mut client, &spec.table)).transpose()?;
        let (table, fields) = match &routine {
            Some(routine) => (routine.name.clone(), routine.parameters.clone()),
            None => {
                let table = Table::find(&mut client, &spec.table)?;
                stage_table::check(&mut client, spec, &table)?;
                let fields = client.describe(&format!("SELECT * FROM {}", table.sql))?;
                (table, fields)
            }
        };
        let mut columns: Vec<_> = fields.iter().map(|field| TargetColumn::new(field.target_column())).collect();
        if routine.is_none() {
            attributes::describe(&mut client, &table, &mut columns)?;
        }
        let target = load::target(spec, &table, &columns)?;
        Ok(Self {
            client,
            login,
            table,
            fields,
            mode: spec.mode.clone(),
            routine,
            target,
            environment: environment.clone(),
        })
    }

    /// What moves the rows on, where they cannot be copied straight into the table.
    fn sequel(&mut self, columns: &[Column], fields: &[Field], names: &str) -> Result<Option<Sequel>> {
        if let Some(routine) = &self.routine {
            let select = format!("SELECT * FROM {TEMPORARY_TABLE} ORDER BY {ROW_NUMBER}");
            return Ok(Some(Sequel::Call(routine.for_each(&self.client, &select, fields))));
        }
        let insert = format!("INSERT INTO {} ({names}) OVERRIDING SYSTEM VALUE SELECT {names} FROM", self.table.sql);
        Ok(match Keyed::of(&self.mode, columns, &self.client)? {
            Some(mut keyed) => {
                let fixed = self.client.rows(&format!(
                    "SELECT attname FROM pg_catalog.pg_attribute a
                     WHERE attrelid = {}::regclass AND row_to_json(a) ->> 'attidentity' = 'a'",
                    self.client.quote_text(&self.table.sql)
                ))?;
                for index in
                    keyed.others.extract_if(.., |index| fixed.iter().any(|row| text(row, 0) == columns[*index].name))
                {
                    warn!("Column {} is GENERATED ALWAYS, so an updated row keeps its own value.", keyed.names[index]);
                }
                Some(Sequel::Update { keyed, insert })
            }
            None => self.needs_insert(fields)?.then(|| Sequel::Insert(format!("{insert} {TEMPORARY_TABLE}"))),
        })
    }

    /// COPY cannot fill a view, passes by rules, refuses row security, and reads money by the server's locale.
    fn needs_insert(&mut self, fields: &[Field]) -> Result<bool> {
        let row = self.client.first_row(&format!(
            "SELECT relhasrules OR row_security_active(oid) FROM pg_catalog.pg_class WHERE oid = {}::regclass",
            self.client.quote_text(&self.table.sql)
        ))?;
        Ok(text(&row, 0) == "t" || fields.iter().any(|field| field.type_id == MONEY))
    }

    fn begin_branch(&mut self, can_copy: bool) -> Result<()> {
        if !can_copy {
            return Err(two_phase::refusal("a view, rules, row security and the type money need a temporary table"));
        }
        let free =
            "SELECT current_setting('max_prepared_transactions')::int - count(*) FROM pg_catalog.pg_prepared_xacts";
        let (free, wanted) =
            (text(&self.client.first_row(free)?, 0).parse().unwrap_or(0_u32), self.environment.spec.safeguards.writers);
        if free < wanted.get().into() {
            return Err(two_phase::refusal(format_args!(
                "max_prepared_transactions leaves room for {free} of {wanted} writers"
            )));
        }
        self.client.rows(&format!("SET LOCAL lock_timeout = '{}s'", two_phase::LOCK_WAIT_SECONDS)).map(drop)
    }

    fn create_temporary_table(&mut self, fields: &[Field]) -> Result<()> {
        let mut definitions = vec![format!("{ROW_NUMBER} bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000)")];
        for Field { name, type_id, modifier } in fields {
            let declared = self.client.first_row(&format!("SELECT format_type({type_id}, {modifier})"))?;
            definitions.push(format!(
                "{} {}",
                double_quoted(name),
                if *type_id == MONEY { "numeric" } else { text(&declared, 0) }
            ));
        }
        self.client
            .rows(&format!("CREATE TABLE {TEMPORARY_TABLE} ({}) ON COMMIT DROP", definitions.join(", ")))
            .map(drop)
    }
}

impl Sink for PostgresSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column]) -> Result<()> {
        Keyed::of(&self.mode, columns, &self.client).map(drop)
    }

    fn begin(mut self: Box<Self>, columns: &[Column], _journalled: bool) -> Result<Box<dyn Load>> {
        let field = |column: &Column| self.fields.iter().find(|field| field.name == column.name).cloned();
        let fields: Vec<_> = columns.iter().filter_map(field).collect();
        let is_binary = fields.iter().all(|field| field.binary_kind().is_some());
        let names = columns.iter().map(|column| double_quoted(&column.name)).collect::<Vec<_>>().join(", ");
        // Others' rows must not show up between two counts.
        let isolation = if self.environment.spec.validate { "ISOLATION LEVEL REPEATABLE READ" } else { "" };
        self.client.rows(&format!("BEGIN {isolation}; {NO_IDLE_TIMEOUT}"))?;
        self.client.rows(DURABLE_COMMIT)?;
        let id = self.client.first_row("SELECT txid_current(), pg_backend_pid()")?;
        let footprint = Footprint {
            transaction: text(&id, 0).parse().map_err(Error::internal)?,
            process: text(&id, 1).parse().ok(),
            prepared_as: self.environment.spec.safeguards.two_phase_commit.then(Uuid::new_v4),
        };
        stage_table::clear(&mut self.client, &self.environment)?;
        let growth = Growth::watch(&mut self.client, &self.table, &self.mode, &self.environment)?;
        let sequel = self.sequel(columns, &fields, &names)?;
        if footprint.prepared_as.is_some() {
            self.begin_branch(sequel.is_none())?;
        } else if sequel.is_some() {
            self.create_temporary_table(&fields)?;
        }
        let Self { client, login, table, target, environment, .. } = *self;
        let destination = if sequel.is_some() { TEMPORARY_TABLE } else { &table.sql };
        let statement =
            format!("COPY {destination} ({names}) FROM STDIN (FORMAT {})", if is_binary { "binary" } else { "text" });
        let copy = Copy {
            client,
            login,
            statement,
            is_copying: false,
            is_prepared: false,
            finished: 0,
            stored: 0,
            table,
            title: target.name,
            is_binary,
            sequel,
            growth,
            footprint,
            sent: SentRows::default(),
            environment: environment.clone(),
        };
        let encoder = CopyEncoder::new(columns, is_binary, &environment.conventions);
        Ok(TableLoad::boxed(encoder, copy, &environment))
    }
}

enum Sequel {
    Insert(String),
    Update { keyed: Keyed, insert: String },
    Call(String),
}

struct Copy {
    client: Client,
    login: Login,
    statement: String,
    is_copying: bool,
    is_prepared: bool,
    /// The rows of the statements that have ended, as sent and as the server counts them.
    finished: u64,
    stored: u64,
    table: Table,
    title: String,
    is_binary: bool,
    sequel: Option<Sequel>,
    growth: Option<Growth>,
    footprint: Footprint,
    sent: SentRows,
    environment: Environment,
}

/// Gives how many rows it has passed over.
fn update(client: &mut Client, table: &str, keyed: &Keyed, insert: &str) -> Result<u64> {
    let (key, matches) = (keyed.each(&keyed.key, ", ", |name, _| name.to_owned()), keyed.matches());
    let unmatched = keyed.unmatched(TEMPORARY_TABLE, table);
    client.rows(&format!("{ROOM_FOR_JOINS}; ANALYZE {TEMPORARY_TABLE} ({key})"))?;
    let passed_over = if keyed.inserts_the_rest { 0 } else { changes::count(client, &unmatched)? };
    client.rows(&format!(
        "DELETE FROM {TEMPORARY_TABLE} s USING (
           SELECT {key}, max({ROW_NUMBER}) AS {ROW_NUMBER} FROM {TEMPORARY_TABLE} GROUP BY {key} HAVING count(*) > 1
         ) t WHERE {matches} AND s.{ROW_NUMBER} < t.{ROW_NUMBER}"
    ))?;
    if !keyed.others.is_empty() {
        let set = keyed.each(&keyed.others, ", ", |name, _| format!("{name} = s.{name}"));
        client.rows(&format!("UPDATE {table} t SET {set} FROM {TEMPORARY_TABLE} s WHERE {matches}"))?;
    }
    if keyed.inserts_the_rest {
        client.rows(&format!("{insert} {unmatched} ORDER BY {ROW_NUMBER}"))?;
    }
    Ok(passed_over)
}

impl Copy {
    /// A server that crashes forgets the transaction numbers that have not reached its disk, and gives them out again.
    /// Recovery would then ask about another's. A later transaction that is flushed rules that out.
    fn secure_transaction_number(&self) {
        let flush = format!("BEGIN; {DURABLE_COMMIT}; CREATE TEMPORARY TABLE ladle_flush() ON COMMIT DROP; COMMIT");
        drop(
            Client::connect(&self.login, &self.environment.context.control).and_then(|mut client| client.rows(&flush)),
        );
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        work(&mut self.client).map_err(|error| {
            self.sent.locate(self.client.failed_copy_line, error).within(format_args!("cannot load {}", self.title))
        })
    }
}

impl Transaction<Vec<u8>> for Copy {
    fn footprint(&self) -> serde_json::Value {
        serde_json::json!(self.footprint)
    }

    fn send(&mut self, encoded: &Vec<u8>, batch: &Batch) -> Result<()> {
        self.sent.add(batch);
        let start = (!std::mem::replace(&mut self.is_copying, true))
            .then(|| (self.statement.clone(), if self.is_binary { COPY_HEADER } else { b"" }));
        self.attempt(|client| {
            if let Some((statement, header)) = start {
                client.start_copy(&statement)?;
                return client.send_copy_data(header).and_then(|()| client.send_copy_data(encoded));
            }
            // After an error the server drops what it is sent, so without this the rest would be read for nothing.
            while client.socket.has_input()? {
                client.receive_any()?;
                client.socket.release();
            }
            client.send_copy_data(encoded)
        })
    }

    fn undoable(&mut self) -> Option<&mut dyn Session> {
        Some(&mut self.client)
    }

    fn flush(&mut self) -> Result<()> {
        let trailer = if self.is_binary { COPY_TRAILER } else { b"" };
        let end = |client: &mut Client| {
            client.send_copy_data(trailer)?;
            client.send(|out| {
                frontend::copy_done(out);
                Ok(())
            })?;
            client.finish_statement()
        };
        let stored = if std::mem::take(&mut self.is_copying) { self.attempt(end) } else { Ok(0) };
        let sent = std::mem::take(&mut self.sent).count;
        stored.map(|stored| (self.finished, self.stored) = (self.finished + sent, self.stored + stored))
    }

    fn adopt(&mut self, table: &str, names: &str, rows: u64) {
        let insert =
            format!("INSERT INTO {} ({names}) OVERRIDING SYSTEM VALUE SELECT {names} FROM {table}", self.table.sql);
        (self.sequel, self.finished) = (Some(Sequel::Insert(insert)), rows);
    }

    fn prepare(&mut self) -> Result<()> {
        self.flush()?;
        let (sequel, table, mut stored, mut passed_over) = (self.sequel.take(), self.table.sql.clone(), self.stored, 0);
        let stored = self.attempt(|client| {
            match sequel {
                Some(Sequel::Insert(insert)) => {
                    client.send(|out| frontend::query(&insert, out))?;
                    stored = client.finish_statement()?;
                }
                Some(Sequel::Update { keyed, insert }) => passed_over = update(client, &table, &keyed, &insert)?,
                Some(Sequel::Call(block)) => drop(client.rows(&block)?),
                None => {}
            }
            client.rows("SET CONSTRAINTS ALL IMMEDIATE").map(|_| stored)
        })?;
        if stored != self.finished {
            warn!(
                "Triggers or rules sent rows elsewhere, or dropped them: {} took {stored} of {}.",
                self.title, self.finished
            );
        }
        if let Some(id) = self.footprint.prepared_as {
            // A prepared transaction outlives its connection, so a stop must leave that for the rollback.
            self.client.socket.ignore_stop();
            self.environment.context.control.check()?;
            self.is_prepared = true;
            return self.attempt(|client| client.rows(&format!("PREPARE TRANSACTION {}", prepared_name(id))).map(drop));
        }
        self.secure_transaction_number();
        changes::report_unmatched(passed_over, &self.title, &self.environment)?;
        self.growth.as_ref().map_or(Ok(()), |growth| growth.check(&mut self.client, self.finished))
    }

    fn commit(&mut self) -> Result<()> {
        let prepared = |id| format!("COMMIT PREPARED {}", prepared_name(id));
        let statement = self.footprint.prepared_as.map_or("COMMIT".to_owned(), prepared);
        self.attempt(|client| client.rows(&statement).map(drop))
    }

    fn abort(&mut self) -> Result<()> {
        // The server rolls any other back when the connection closes.
        let Some(id) = self.footprint.prepared_as.filter(|_| self.is_prepared) else { return Ok(()) };
        let statement = format!("ROLLBACK PREPARED {}", prepared_name(id));
        match self.client.rows(&statement) {
            Err(error) if !matches!(error.cause, Some(Cause::Server { state, .. }) if &state == NO_SUCH_OBJECT) => {
                Err(error.within(format_args!("the transaction may hold locks until you run {statement}")))
            }
            _ => Ok(()),
        }
    }
}

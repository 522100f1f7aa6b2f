//! Loads a table by one COPY in one transaction. Updates and calls go on from a temporary table.

use tracing::info;
use uuid::Uuid;

use super::behaviour::Behaviour;
use super::changes::Changes;
use super::client::Client;
use super::copy::{Copy, DURABLE_COMMIT};
use super::dead_runs;
use super::encode::CopyEncoder;
use super::insertion::Insertion;
use super::job_connection::Connection;
use super::login::Login;
use super::recovery::RecoveryRecord;
use super::routine::Routine;
use super::server;
use super::staged_rows::{Action, StagedRows, TEMPORARY_TABLE};
use super::types::{BOOL, Field, MONEY};
use crate::connectors::shared::sql::changes::{Growth, Keyed};
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, LoadMode, StageTable};
use crate::connectors::shared::sql::dead_runs::drop_stages;
use crate::connectors::shared::sql::load::{self, TableLoad};
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::postgres::attributes;
use crate::connectors::shared::sql::postgres::limits::TypeLimits;
use crate::connectors::shared::sql::postgres::session::NO_IDLE_TIMEOUT;
use crate::connectors::shared::sql::tables::Deferral;
use crate::connectors::shared::sql::target::{self, TargetColumn};
use crate::connectors::shared::sql::{Session, Table, double_quoted, stage_table, text, two_phase};
use crate::connectors::{Description, Environment, Load, LoadStart, Sink};
use crate::data::error::{Error, Result};
use crate::data::presence::Presence;
use crate::data::schema::Column;
use crate::data::target::Target;

pub struct PostgresSink {
    client: Client,
    login: Login,
    server: OneServer,
    table: Table,
    fields: Vec<Field>,
    behaviour: Behaviour,
    mode: LoadMode,
    replaces: bool,
    /// Whether the transaction is a job's, which also checks the foreign keys.
    is_in_job: bool,
    deferral: Option<Deferral>,
    stage: Option<StageTable>,
    routine: Option<Routine>,
    /// The prepared transactions of other exports on the table, once the load has begun.
    others_prepared: Vec<String>,
    target: Target,
    environment: Environment,
}

impl PostgresSink {
    pub fn new(spec: &DatabaseSinkSpec, environment: &Environment, server: &OneServer) -> Result<Self> {
        let mut login = Login::for_load(&spec.database, &environment.context)?;
        let client = server::connect(server, || {
            Client::for_rows(&login, &environment.context.control, Some(&environment.options.time_zone))
        })?;
        login.hosts = vec![client.socket.host.clone()];
        Self::over(Connection { client, login }, spec, environment, server)
    }

    pub fn in_job(
        connection: Connection,
        spec: &DatabaseSinkSpec,
        key_table: Option<&Table>,
        environment: &Environment,
    ) -> Result<Self> {
        let sink = Self { is_in_job: true, ..Self::over(connection, spec, environment, &OneServer::default())? };
        Ok(match key_table {
            Some(table) => Self { table: table.clone(), behaviour: Behaviour::default(), ..sink },
            None => sink,
        })
    }

    fn over(
        connection: Connection,
        spec: &DatabaseSinkSpec,
        environment: &Environment,
        server: &OneServer,
    ) -> Result<Self> {
        let Connection { mut client, login } = connection;
        let routine = if spec.mode == LoadMode::Call { Some(Routine::find(&mut client, &spec.table)?) } else { None };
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
        } else {
            let mut limits = TypeLimits::new(&mut client);
            for (column, field) in columns.iter_mut().zip(&fields) {
                column.limits = limits.of_column(&column.column, field.type_id, field.modifier)?;
            }
        }
        let behaviour = if routine.is_none() { Behaviour::of(&mut client, &table)? } else { Behaviour::default() };
        let target = Target { takes_partial_rows: true, ..target::of(spec, &table, &columns)? };
        Ok(Self {
            client,
            login,
            server: server.clone(),
            table,
            fields,
            behaviour,
            mode: spec.mode.of_new_rows(),
            replaces: spec.mode == LoadMode::Replace,
            is_in_job: false,
            deferral: None,
            stage: spec.options.stage.clone(),
            routine,
            others_prepared: Vec::new(),
            target,
            environment: environment.clone(),
        })
    }

    fn fields_of(&self, columns: &[Column]) -> Vec<Field> {
        let values = Presence::of(columns, &self.target).width();
        let field = |column: &Column| self.fields.iter().find(|field| field.name == column.name).cloned();
        // A flag's own name could be too long.
        let flag = |index| Field { name: format!("ladle flag {index}"), type_id: BOOL, modifier: -1 };
        columns[..values].iter().filter_map(field).chain((values..columns.len()).map(flag)).collect()
    }

    fn insertion(&self, fields: &[Field], presence: &Presence) -> Insertion {
        let mut names = Vec::new();
        let mut optional = Vec::new();
        for (index, Field { name, .. }) in fields[..presence.width()].iter().enumerate() {
            // Without a default, NULL is what a column gets anyway.
            match presence.flag(index) {
                Some(flag) if self.target.defaulted.contains(name) => {
                    optional.push((double_quoted(name), double_quoted(&fields[flag].name)))
                }
                _ => names.push(double_quoted(name)),
            }
        }
        Insertion::new(&self.table, names, optional, self.behaviour.has_rules)
    }

    /// What moves the rows on, where they are not copied straight into the table.
    fn action(&mut self, columns: &[Column], fields: &[Field], presence: &Presence) -> Result<Option<Action>> {
        if let Some(routine) = self.routine.take() {
            return Ok(Some(Action::Call(routine, fields.to_vec())));
        }
        if let Some(keyed) = Keyed::of(&self.mode, &columns[..presence.width()], &self.client)? {
            let changes = Changes::new(&mut self.client, keyed, fields, presence, &self.table, &self.behaviour)?;
            return Ok(Some(Action::Change(changes)));
        }
        // COPY would read money by the server's locale.
        if self.behaviour.needs_insert || presence.has_flags() || fields.iter().any(|field| field.type_id == MONEY) {
            return Ok(Some(Action::Insert));
        }
        if !self.behaviour.refuses_late
            || self.checks_at_the_end()
            || self.environment.options.safeguards.two_phase_commit
        {
            return Ok(None);
        }
        let may_create = self.client.first_row("SELECT has_database_privilege(current_database(), 'TEMPORARY')")?;
        Ok(if text(&may_create, 0) == "t" { Some(Action::Insert) } else { None })
    }

    /// A row can only be rejected by a check that comes with its own table.
    fn checks_at_the_end(&self) -> bool {
        self.is_in_job && !self.environment.codec_context.rejects.are_allowed()
    }

    fn begin_branch(&mut self, can_copy: bool) -> Result<()> {
        if !can_copy {
            return Err(two_phase::refusal("a view, rules, row security and the type money need a temporary table"));
        }
        let free =
            "SELECT current_setting('max_prepared_transactions')::int - count(*) FROM pg_catalog.pg_prepared_xacts";
        let free = text(&self.client.first_row(free)?, 0).parse().unwrap_or(0_u32);
        let wanted = self.environment.options.safeguards.writers;
        if free < wanted.get().into() {
            return Err(two_phase::refusal(format_args!(
                "max_prepared_transactions leaves room for {free} of {wanted} writers"
            )));
        }
        self.client.run(&format!("SET LOCAL lock_timeout = '{}s'", two_phase::LOCK_WAIT_SECONDS))
    }

    fn begin_transaction(&mut self) -> Result<RecoveryRecord> {
        let isolation = match self.mode {
            // Others' rows must not show up between two counts.
            LoadMode::Insert if self.environment.options.validate => "ISOLATION LEVEL REPEATABLE READ",
            // It must see the rows of the upsert that it has waited for.
            LoadMode::Upsert { .. } => "ISOLATION LEVEL READ COMMITTED",
            _ => "",
        };
        // Some hosted servers refuse these questions, which inside the transaction would end it.
        let server = server::lasting_name(&mut self.client).ok();
        let timeline = server::timeline(&mut self.client).ok();
        self.client.rows(&format!("BEGIN {isolation}; {NO_IDLE_TIMEOUT}"))?;
        self.client.rows(DURABLE_COMMIT)?;
        let id = self.client.first_row("SELECT txid_current(), pg_backend_pid()")?;
        Ok(RecoveryRecord {
            transaction: text(&id, 0).parse().map_err(Error::internal)?,
            process: text(&id, 1).parse().ok(),
            prepared_as: if self.environment.options.safeguards.two_phase_commit { Some(Uuid::new_v4()) } else { None },
            server,
            timeline,
            prepared_at: None,
        })
    }

    fn into_load(
        mut self,
        columns: &[Column],
        record: Option<RecoveryRecord>,
        growth: Option<Growth>,
    ) -> Result<Box<dyn Load>> {
        let fields = self.fields_of(columns);
        let presence = Presence::of(columns, &self.target);
        let action = self.action(columns, &fields, &presence)?;
        let insertion = self.insertion(&fields, &presence);
        if record.as_ref().is_some_and(|record| record.prepared_as.is_some()) {
            self.begin_branch(action.is_none())?;
        }
        let leaves_checks = self.checks_at_the_end();
        let inserts = matches!(self.mode, LoadMode::Insert | LoadMode::Upsert { .. });
        let inserted = fields.iter().filter(|_| inserts).map(|field| field.name.clone()).collect();
        let Self {
            mut client, login, server, table, behaviour, others_prepared, deferral, target, environment, ..
        } = self;
        let mut staged = None;
        if let Some(action) = action {
            let rows = StagedRows::new(&mut client, action, insertion, &table, &fields, &environment)?;
            staged.insert(rows).leaves_checks = leaves_checks;
        }
        let is_binary = is_binary(&fields);
        let statement = format!(
            "COPY {} ({}) FROM STDIN (FORMAT {})",
            if staged.is_some() { TEMPORARY_TABLE } else { &table.sql },
            fields.iter().map(|field| double_quoted(&field.name)).collect::<Vec<_>>().join(", "),
            if is_binary { "binary" } else { "text" }
        );
        let copy = Copy {
            client,
            login,
            server,
            statement,
            table,
            behaviour,
            title: target.name,
            is_binary,
            staged,
            growth,
            record,
            deferral,
            inserted,
            others_prepared,
            progress: Default::default(),
            environment: environment.clone(),
        };
        let encoder = CopyEncoder::new(columns, is_binary, &environment.codec_context);
        Ok(TableLoad::boxed(encoder, copy, &environment))
    }
}

fn is_binary(fields: &[Field]) -> bool {
    fields.iter().all(|field| field.binary_kind().is_some())
}

impl Sink for PostgresSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        Keyed::of(&self.mode, columns, &self.client)?;
        Ok(())
    }

    fn begin(mut self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let columns = start.columns;
        if self.routine.is_none() && !self.is_in_job {
            drop_stages(&mut self.client, &self.table)?;
            self.others_prepared = dead_runs::prepared_on(&mut self.client, &self.table)?;
        }
        let record = if self.is_in_job { None } else { Some(self.begin_transaction()?) };
        if !self.others_prepared.is_empty() {
            dead_runs::limit_lock_waits(&mut self.client)?;
        }
        stage_table::clear(&mut self.client, self.stage.as_ref())?;
        if self.replaces {
            self.deferral = Some(Deferral::replacing(&mut self.client, &self.table)?);
        }
        let growth = Growth::watch(&mut self.client, &self.table, &self.mode, &self.environment)?;
        // An upsert waits there for its turn.
        let others_prepared = self.others_prepared.clone();
        self.into_load(columns, record, growth).map_err(|error| dead_runs::explain_wait(error, &others_prepared))
    }

    /// Rows with a key go to the temporary table, and no further.
    fn rehearse(mut self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        if self.behaviour.may_skip_rows {
            info!(
                "A scan runs no trigger or rule of {}, so it cannot count rows that they pass over.",
                self.target.name
            );
        }
        if matches!(self.mode, LoadMode::Insert | LoadMode::Call) {
            let is_binary = is_binary(&self.fields_of(columns));
            return Ok(load::only_encoding(CopyEncoder::new(columns, is_binary, &self.environment.codec_context)));
        }
        let record = self.begin_transaction()?;
        self.into_load(columns, Some(record), None)
    }
}

//! Plans the load of a table: how its rows are sent.

use std::sync::Arc;

use tracing::info;

use super::changes::{Changes, LOADED};
use super::client::Client;
use super::encode::TextEncoder;
use super::job_connection::Connection;
use super::loading::Loading;
use super::login::Login;
use super::own_parents;
use super::partial_rows::PartialRows;
use super::recovery::RecoveryRecord;
use super::replay::Replay;
use super::server;
use super::statements::{ColumnNeeds, Method};
use super::table_engine::Storage;
use super::transaction::{self, Started};
use super::types::{stores_utf8, target_column};
use super::url_zone::UrlZone;
use super::xa_conflicts::Watch;
use crate::connectors::shared::sql::changes::{Growth, Keyed};
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, LoadMode, StageTable, TableName};
use crate::connectors::shared::sql::dead_runs::drop_stages;
use crate::connectors::shared::sql::load::{self, TableLoad};
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::mysql::session;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::sent_rows::ROW_NUMBER;
use crate::connectors::shared::sql::tables::Deferral;
use crate::connectors::shared::sql::{Row, Session, Table, stage_table, target, text};
use crate::connectors::{Description, Environment, Load, LoadStart, Sink, SourceProfile};
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::presence::Presence;
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;
use crate::formats::values::calendar::SECOND;

const CLOCK_IN_UTC: Loss = Loss::new(
    LossKind::TimeZone,
    "the server cannot take its own offset as a session's zone, so times that it fills in are in UTC. \
     Choose a zone with sessionVariables=time_zone in the URL",
);
const DISCARDED_ROWS: Loss =
    Loss::new(LossKind::SkippedRows, "its engine is BLACKHOLE, which keeps no row. Give it another");

pub struct MySqlSink {
    client: Client,
    login: Login,
    table: Table,
    target: Target,
    mode: LoadMode,
    replaces: bool,
    /// Whether the transaction is a job's, which also checks the foreign keys.
    is_in_job: bool,
    deferral: Option<Deferral>,
    stage: Option<StageTable>,
    needs: ColumnNeeds,
    /// Whether the source's files hold times as Sqoop wrote them.
    has_sqoop_times: bool,
    environment: Environment,
}

/// How the rows reach the server.
struct Route {
    method: Arc<Method>,
    changes: Option<Changes>,
    encoder: TextEncoder,
    max_packet: usize,
    /// Whether the row of every refusal is known without a second try.
    names_rows: bool,
}

impl MySqlSink {
    pub fn new(
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
        server: &OneServer,
    ) -> Result<Self> {
        let login = Login::new(&spec.database, &environment.context)?;
        let client = server::connect_to_load(&login, &environment.context.control, server)?;
        Self::over(Connection { client, login }, spec, source, environment)
    }

    pub fn in_job(
        connection: Connection,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        key_table: Option<&Table>,
        environment: &Environment,
    ) -> Result<Self> {
        let mut sink = Self { is_in_job: true, ..Self::over(connection, spec, source, environment)? };
        if let Some(key_table) = key_table {
            // The catalogue does not list a temporary table, so its questions go on to name the real one.
            sink.table.sql.clone_from(&key_table.sql);
        }
        Ok(sink)
    }

    fn over(
        connection: Connection,
        spec: &DatabaseSinkSpec,
        source: &SourceProfile,
        environment: &Environment,
    ) -> Result<Self> {
        let Connection { mut client, login } = connection;
        let (table, declarations) = if spec.mode == LoadMode::Call {
            let (procedure, parameters) = find_procedure(&mut client, &spec.table)?;
            (procedure, parameters.into_iter().map(Declaration).collect())
        } else {
            let table = Table::find(&mut client, &spec.table)?;
            stage_table::check(&mut client, spec, &table)?;
            let declarations = Declaration::of_table(&mut client, &table)?;
            (table, declarations)
        };
        let mut columns = Vec::new();
        let mut needs = ColumnNeeds::default();
        for declaration in &declarations {
            let declared = declaration.data_type();
            let (column, is_strictly_numeric) = target_column(declaration.name(), declared, login.tinyint_is_boolean);
            if is_strictly_numeric {
                needs.numbers.push(column.name.clone());
            }
            needs.conversion |= column.kind == ColumnType::Text && !stores_utf8(declared, declaration.collation());
            columns.push(declaration.describe(column));
        }
        let target = Target { has_session_zone: true, takes_partial_rows: true, ..target::of(spec, &table, &columns)? };
        Ok(Self {
            client,
            login,
            table,
            target,
            mode: spec.mode.of_new_rows(),
            replaces: spec.mode == LoadMode::Replace,
            is_in_job: false,
            deferral: None,
            stage: spec.options.stage.clone(),
            has_sqoop_times: source.has_sqoop_types,
            needs,
            environment: environment.clone(),
        })
    }

    /// Fixes the session's zone at its present offset, and gives that. Each time then names one instant, and `NOW()`
    /// in a default or a trigger stays what it is for other sessions.
    fn fix_offset(&mut self) -> Result<i64> {
        let row = self.client.first_row("SELECT TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())")?;
        let minutes = text(&row, 0).parse::<i64>().map_err(Error::internal)? / 60;
        let sign = if minutes < 0 { '-' } else { '+' };
        match self.client.rows(&format!("SET time_zone = '{sign}{:02}:{:02}'", minutes.abs() / 60, minutes.abs() % 60))
        {
            // Some servers take no offset past 13 hours.
            Err(error) if error.kind == ErrorKind::Database => {
                self.environment.codec_context.losses.note_table(&self.target.name, CLOCK_IN_UTC)?;
                self.client.rows("SET time_zone = '+00:00'").map(|_| 0)
            }
            set => set.map(|_| minutes * 60 * SECOND),
        }
    }

    /// Chooses how the rows are loaded, and prepares the session for that.
    fn route(&mut self, columns: &[Column], storage: &Storage) -> Result<Route> {
        let losses = Arc::clone(&self.environment.codec_context.losses);
        if storage.engine.eq_ignore_ascii_case("BLACKHOLE") {
            losses.note_table(&self.target.name, DISCARDED_ROWS)?;
        }
        session::prepare_to_load(&mut self.client)?;
        session::change_modes(&mut self.client, &["NO_BACKSLASH_ESCAPES"], &[])?;
        self.client.rows("SET sql_notes = 0")?;
        let mut url_zone = None;
        if self.has_sqoop_times {
            url_zone = UrlZone::for_reading(&mut self.client, &self.login, &self.environment.codec_context)?
                .map(UrlZone::reversed);
        }
        let has_instants = columns.iter().any(|column| column.kind == ColumnType::TimestampTz);
        let session_offset = if has_instants { self.fix_offset()? } else { 0 };
        let server = self.client.first_row("SELECT @@local_infile, @@max_allowed_packet")?;
        let can_load = self.login.allows_load_data && text(&server, 0) == "1" && !storage.engine.is_empty();

        let presence = Presence::of(columns, &self.target);
        let columns = &columns[..presence.width()];
        let is_partial = presence.has_flags();
        let Self { client, table, needs, .. } = self;
        let keyed = match Keyed::of(&self.mode, columns, client)? {
            Some(keyed) if is_partial => Some(Err(keyed)),
            Some(keyed) => Some(Changes::new(client, table, keyed, ROW_NUMBER)?),
            None => None,
        };
        let mut columns = columns.to_vec();
        let in_bulk = |table: &str, columns: &[Column]| {
            if can_load {
                Method::load_data(client, table, columns, needs)
            } else {
                Method::insert(client, table, columns)
            }
        };
        let method = Arc::new(match &keyed {
            Some(Err(keyed)) if losses.is_scan() => Method::look_up(table, keyed),
            _ if is_partial => Method::Partial(PartialRows {
                table: table.sql.clone(),
                names: columns.iter().map(|column| client.quote_name(&column.name)).collect(),
                keyed: Keyed::of(&self.mode, &columns, client)?,
                presence,
            }),
            None if self.mode == LoadMode::Call => Method::call(table, columns.len()),
            None => in_bulk(&table.sql, &columns),
            Some(Ok(_)) => {
                columns.push(Column::new(ROW_NUMBER, ColumnType::Int64));
                in_bulk(LOADED, &columns)
            }
            Some(Err(keyed)) => Method::update(table, keyed),
        });
        let changes = keyed.and_then(Result::ok);
        let mut encoder = TextEncoder::new(&columns, Arc::clone(&method), &self.environment.codec_context);
        encoder.session_offset = session_offset;
        encoder.url_zone = url_zone;
        encoder.numbers = changes.as_ref().map(|changes| Arc::clone(&changes.sent));
        let names_rows = is_partial || (client.is_mariadb() && client.version.is_at_least(&[10, 7]));
        Ok(Route { names_rows, method, changes, encoder, max_packet: text(&server, 1).parse().unwrap_or(usize::MAX) })
    }

    /// A rejected row must be found as it comes, and several writers do not see each other's rows.
    fn may_check_keys_last(&self) -> bool {
        let Environment { options, codec_context, .. } = &self.environment;
        self.mode == LoadMode::Insert
            && !self.is_in_job
            && !codec_context.rejects.are_allowed()
            && options.safeguards.writers.get() == 1
            && !options.safeguards.two_phase_commit
            && !options.is_on_yarn()
    }

    fn into_load(
        self,
        route: Route,
        record: RecoveryRecord,
        growth: Option<Growth>,
        watch: Option<Watch>,
    ) -> Box<dyn Load> {
        let Self { client, login, table, target, mode, is_in_job, deferral, environment, .. } = self;
        let Route { method, changes, encoder, max_packet, names_rows } = route;
        // With rejects, each batch is sifted anyway.
        let can_replay = mode == LoadMode::Insert
            && record.has_transactions
            && !record.may_keep_rows
            && !environment.codec_context.rejects.are_allowed();
        let loading = Loading {
            client,
            job_login: if is_in_job { Some(login) } else { None },
            deferral,
            title: target.name,
            table,
            mode,
            method,
            changes,
            growth,
            watch,
            replay: if can_replay && !names_rows { Some(Replay::default()) } else { None },
            max_packet,
            record,
            progress: Default::default(),
            environment: environment.clone(),
        };
        TableLoad::boxed(encoder, loading, &environment)
    }
}

/// Finds a stored procedure, with the name and the type of each parameter.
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

impl Sink for MySqlSink {
    fn target(&self) -> Option<&Target> {
        Some(&self.target)
    }

    fn check(&mut self, columns: &[Column], _source: &Description) -> Result<()> {
        Keyed::of(&self.mode, columns, &self.client)?;
        Ok(())
    }

    fn begin(mut self: Box<Self>, start: &LoadStart) -> Result<Box<dyn Load>> {
        let columns = start.columns;
        if !self.is_in_job {
            drop_stages(&mut self.client, &self.table)?;
        }
        let storage = Storage::of(&mut self.client, &self.table)?;
        if self.replaces || self.is_in_job {
            transaction::expect_rollback(&mut self.client, &self.table, &storage)?;
        }
        let route = self.route(columns, &storage)?;
        if self.replaces || matches!(self.mode, LoadMode::Upsert { .. }) {
            session::take_turn(&mut self.client, &self.table)?;
        }
        info!("Loading {} by {}", self.target.name, route.method.title());
        let needs = transaction::Needs {
            table: &self.table,
            storage: &storage,
            is_a_call: self.mode == LoadMode::Call,
            is_journalled: start.is_journalled,
            uses_temporary_tables: route.changes.is_some(),
            environment: &self.environment,
        };
        let Started { record, needs_watch } =
            if self.is_in_job { Started::by_job() } else { needs.start(&mut self.client)? };
        stage_table::clear(&mut self.client, self.stage.as_ref())?;
        if self.replaces {
            self.deferral = Some(Deferral::replacing(&mut self.client, &self.table)?);
        } else if self.may_check_keys_last() && storage.has_transactions {
            self.deferral = own_parents::deferral(&mut self.client, &self.table)?;
        }
        let growth = Growth::watch(&mut self.client, &self.table, &self.mode, &self.environment)?;
        let watch = if needs_watch { Some(Watch::start(&mut self.client)?) } else { None };
        Ok(self.into_load(route, record, growth, watch))
    }

    /// The rows of an update go to the temporary table, and no further.
    fn rehearse(mut self: Box<Self>, columns: &[Column]) -> Result<Box<dyn Load>> {
        let storage = Storage::of(&mut self.client, &self.table)?;
        let route = self.route(columns, &storage)?;
        if !matches!(self.mode, LoadMode::Update { .. }) {
            return Ok(load::only_encoding(route.encoder));
        }
        Ok(self.into_load(route, RecoveryRecord { has_transactions: true, ..RecoveryRecord::default() }, None, None))
    }
}

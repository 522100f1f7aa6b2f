//! Plans the load of a table: how its rows are sent, and in what kind of transaction.

use std::sync::Arc;

use tracing::{debug, info, warn};
use uuid::Uuid;

use super::changes::{Changes, LOADED};
use super::client::Client;
use super::encode::TextEncoder;
use super::loading::Loading;
use super::login::Login;
use super::partial_rows::PartialRows;
use super::recovery::{RecoveryRecord, xa_name};
use super::replay::Replay;
use super::server;
use super::statements::{ColumnNeeds, Method};
use super::table_engine::{Engines, Storage};
use super::types::{stores_utf8, target_column};
use super::url_zone::UrlZone;
use super::xa_conflicts::{self, Watch};
use crate::connectors::shared::sql::changes::{Growth, Keyed};
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, LoadMode, StageTable, TableName};
use crate::connectors::shared::sql::dead_runs::drop_stages;
use crate::connectors::shared::sql::load::{self, TableLoad};
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::mysql::session;
use crate::connectors::shared::sql::one_server::OneServer;
use crate::connectors::shared::sql::sent_rows::ROW_NUMBER;
use crate::connectors::shared::sql::{Row, Session, Table, stage_table, target, text, two_phase};
use crate::connectors::{Description, Environment, Load, LoadStart, Sink, SourceProfile};
use crate::data::error::{Cause, Error, ErrorKind, Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::presence::Presence;
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;
use crate::formats::values::calendar::SECOND;

const NEEDS_A_PRIVILEGE: u16 = 1227;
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
        let mut client = server::connect_to_load(&login, &environment.context.control, server)?;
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
            mode: spec.mode.clone(),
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

    fn into_load(
        self,
        route: Route,
        record: RecoveryRecord,
        growth: Option<Growth>,
        watch: Option<Watch>,
    ) -> Box<dyn Load> {
        let Self { client, table, target, mode, environment, .. } = self;
        let Route { method, changes, encoder, max_packet, names_rows } = route;
        // With rejects, each batch is sifted anyway.
        let can_replay = mode == LoadMode::Insert
            && record.has_transactions
            && !record.may_keep_rows
            && !environment.codec_context.rejects.are_allowed();
        let loading = Loading {
            client,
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

    /// From 8.0.29 on, MySQL keeps them out unless a privileged user turns that off. An update then goes without XA
    /// rather than without its temporary tables: it is safe to repeat, and row by row it would be far slower.
    fn allow_temporary_tables_in_xa(&mut self) -> Result<bool> {
        if !server::is_any_on(&mut self.client, &["xa_detach_on_prepare"])? {
            return Ok(true);
        }
        match self.client.run("SET xa_detach_on_prepare = OFF") {
            Ok(()) => Ok(true),
            Err(Error { cause: Some(Cause::Server { number: NEEDS_A_PRIVILEGE, .. }), .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Starts an XA transaction, whose fate can be asked after a crash. `None` where the server has none to offer.
    fn start_xa(&mut self) -> Result<Option<Uuid>> {
        // Older servers roll a prepared transaction back when its connection closes.
        if self.client.is_mariadb() && !self.client.version.is_at_least(&[10, 5, 2]) {
            return Ok(None);
        }
        let id = Uuid::new_v4();
        let name = xa_name(id);
        match self
            .client
            .run(&format!("DO GET_LOCK({name}, 0)"))
            .and_then(|()| self.client.run(&format!("XA START {name}")))
        {
            Ok(()) => Ok(Some(id)),
            // Galera has neither.
            Err(error) if error.kind == ErrorKind::Database && !error.is_transient => {
                debug!("The load runs without XA: {error}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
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
        drop_stages(&mut self.client, &self.table)?;
        let mut storage = Storage::of(&mut self.client, &self.table)?;
        let route = self.route(columns, &storage)?;
        if matches!(self.mode, LoadMode::Upsert { .. }) {
            session::take_turn(&mut self.client, &self.table)?;
        }
        info!("Loading {} by {}", self.target.name, route.method.title());
        let is_a_call = self.mode == LoadMode::Call;
        let avoids_xa = xa_conflicts::were_met(&self.environment.context);
        let commits_each_call = is_a_call && avoids_xa;
        if commits_each_call {
            warn!(
                "Each call of {} commits by itself: a failed run leaves the earlier calls' work behind.",
                self.target.name
            );
            storage.has_transactions = false;
        } else if !storage.has_transactions {
            warn!(
                "The engine of {} is {}, which has no transactions: a failed run leaves rows behind.",
                self.table.title(),
                storage.engine
            );
        }
        // A view or a procedure may write to any table beside it.
        let may_keep_rows =
            storage.engine.is_empty() && Engines::of_schema(&mut self.client, &self.table.schema)?.lack_transactions;
        // Only XA keeps a procedure from rolling back the calls before it.
        let mut wants_xa = (start.is_journalled || is_a_call) && storage.has_transactions && !avoids_xa;
        let refuses_temporary_tables = wants_xa && !self.allow_temporary_tables_in_xa()?;
        wants_xa &= !(refuses_temporary_tables && route.changes.is_some());
        let xa = if wants_xa { self.start_xa()? } else { None };
        let is_watched = xa.is_some() && (is_a_call || refuses_temporary_tables);
        if self.environment.options.safeguards.two_phase_commit {
            let lack = "it needs a table with transactions, in MySQL, or in MariaDB 10.5.2 or later";
            if xa.is_none() || may_keep_rows {
                return Err(two_phase::refusal(lack));
            }
            // A writer can also wait behind DDL, which waits for another writer.
            let seconds = two_phase::LOCK_WAIT_SECONDS;
            self.client.run(&format!("SET innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"))?;
        } else if commits_each_call {
            self.client.run("SET autocommit = 1")?;
        } else if xa.is_none() {
            self.client.rows("START TRANSACTION")?;
        }
        stage_table::clear(&mut self.client, self.stage.as_ref())?;
        let growth = Growth::watch(&mut self.client, &self.table, &self.mode, &self.environment)?;
        let server = if xa.is_some() { Some(server::lasting_name(&mut self.client)?) } else { None };
        let has_transactions = storage.has_transactions;
        let record = RecoveryRecord { xa, has_transactions, may_keep_rows, server, ..RecoveryRecord::default() };
        let watch = if is_watched { Some(Watch::start(&mut self.client)?) } else { None };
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

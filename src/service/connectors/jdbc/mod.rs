//! `generic-jdbc-connector`: tables and queries of any database, through a connector of Ladle's own or a driver.

pub mod inputs;
mod passwords;

use std::sync::Arc;

use self::inputs::*;
use super::{Connector, End, LOGIN_TIMEOUT};
use crate::connectors::shared::login::{DatabaseSpec, for_bridge, login_properties};
use crate::connectors::shared::sql::config::{
    Boundary, DatabaseSinkSpec, DatabaseSourceSpec, Increment, LoadMode, LoadOptions, Rows, SplitOptions, StageTable,
    TableName,
};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Configurable, Input};
use crate::data::error::{self, ErrorKind};
use crate::data::findings::Findings;
use crate::data::inputs::{Inputs, split_list};
use crate::data::secret::Secrets;
use crate::engine;
use crate::job::{CONDITIONS, IncrementMode};
use crate::service::site::Site;

const SQOOP2_CONDITIONS: &str = "${CONDITIONS}";
const SOURCE_ROLE: &str = "source";
const TARGET_ROLE: &str = "target";

pub struct Jdbc;

impl Connector for Jdbc {
    fn catalogue(&self) -> &'static Configurable {
        &CATALOGUE
    }

    fn check_link(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings) {
        if !link.text(&URL).is_some_and(|url| url.starts_with("jdbc:")) {
            findings.error(URL.name, "give a JDBC URL, such as jdbc:postgresql://HOST/DATABASE");
        } else if let Err(error) = passwords::check_url(link) {
            findings.error(URL.name, error);
        }
        for input in [&FETCH_SIZE, &MAX_CONNECTIONS]
            .into_iter()
            .filter(|input| link.integer(input).is_some_and(i64::is_negative))
        {
            findings.error(input.name, "it cannot be below 0");
        }
        let fetch_size = (!database(link, SOURCE_ROLE, &mut Secrets::default()).is_bridged()).then_some(&FETCH_SIZE);
        for input in fetch_size.into_iter().chain([&IDENTIFIER_QUOTE]).filter(|input| link.get(input).is_some()) {
            tracing::info!("{} is kept. {}", input.name, input.help);
        }
        passwords::refuse_masks(link, findings);
        if findings.has_errors() {
            return;
        }
        let mut secrets = Secrets::default();
        let database = database(link, SOURCE_ROLE, &mut secrets);
        let context = site.context(caller, secrets, Arc::default());
        match engine::with_deadline(&context.control, LOGIN_TIMEOUT, || engine::check_login(&database, &context)) {
            Ok(()) => {}
            Err(_) if context.control.is_stopped() => {
                findings.warn("linkConfig", format_args!("the login did not end within {LOGIN_TIMEOUT:?}"));
            }
            Err(error) if error.kind == ErrorKind::Invalid => findings.error(URL.name, error),
            // The database may be up by the time a job runs.
            Err(error) => findings.warn("linkConfig", error),
        }
    }

    fn reach(&self, _: &Inputs, _: &Site, _: &Caller, _: &mut Findings) -> bool {
        true
    }

    fn database(&self, link: &Inputs, secrets: &mut Secrets) -> Option<error::Result<DatabaseSpec>> {
        Some(passwords::check_url(link).map(|()| database(link, SOURCE_ROLE, secrets)))
    }

    fn borrows_servers_identity(&self, link: &Inputs) -> bool {
        database(link, SOURCE_ROLE, &mut Secrets::default()).names_kerberos_identity()
    }

    fn source(&self, mut end: End) -> Option<SourceSpec> {
        passwords::check_url(end.link)
            .map_err(|error| end.findings.error("fromJobConfig", error.within("its link")))
            .ok()?;
        let null_keys = end.job.boolean(&NULL_KEYS);
        let boundary = end.job.text(&BOUNDARY_QUERY);
        if null_keys == Some(false) && boundary.is_none() {
            end.findings.warn(NULL_KEYS.name, "rows whose partition column is NULL are read all the same");
        }
        if end.job.text(&CHECK_COLUMN).is_some()
            != end.job.text(&LAST_VALUE).or(end.job.text(&INCREMENT_MODE)).is_some()
        {
            end.findings.error("incrementalRead", "give both checkColumn and lastValue, or neither");
        }
        Some(SourceSpec::Database(DatabaseSourceSpec {
            increment: increment(end.job),
            database: database(end.link, SOURCE_ROLE, end.secrets),
            rows: rows(&mut end)?,
            split_by: match end.job.text(&FROM_SQL) {
                Some(_) => end.job.text(&PARTITION_COLUMN).map(str::to_owned),
                None => end.job.text(&PARTITION_COLUMN).map(unquoted),
            },
            options: SplitOptions {
                split_limit: None,
                boundary: boundary
                    .map(|query| Boundary { query: query.to_owned(), read_null_keys: null_keys == Some(true) }),
            },
        }))
    }

    fn sink(&self, end: End) -> Option<SinkSpec> {
        passwords::check_url(end.link)
            .map_err(|error| end.findings.error("toJobConfig", error.within("its link")))
            .ok()?;
        if end.job.text(&TO_SQL).is_some() {
            end.findings.error(TO_SQL.name, "rows cannot be written through a statement. Name a table in its place");
        }
        let is_cleared = end.job.boolean(&CLEAR_STAGE_TABLE) == Some(true);
        let stage = table(end.job, &TO_SCHEMA, &STAGE_TABLE).map(|table| StageTable { table, is_cleared });
        if is_cleared && stage.is_none() {
            end.findings.error("toJobConfig", "shouldClearStageTable needs a stageTableName. Unset it");
        }
        let Some(table) = table(end.job, &TO_SCHEMA, &TO_TABLE) else {
            end.findings.error("toJobConfig", "give the tableName to load");
            return None;
        };
        Some(SinkSpec::Database(DatabaseSinkSpec {
            database: database(end.link, TARGET_ROLE, end.secrets),
            table,
            options: LoadOptions { columns: columns(end.job, &TO_COLUMNS), skip_unmatched_columns: false, stage },
            mode: LoadMode::Insert,
        }))
    }

    fn mark_input(&self, job: &Inputs) -> Option<&'static Input> {
        increment(job).map(|_| &LAST_VALUE)
    }

    fn max_connections(&self, link: &Inputs) -> Option<u16> {
        link.integer(&MAX_CONNECTIONS)?.try_into().ok().filter(|limit| *limit > 0)
    }

    fn left_to_do(&self, link: &Inputs) -> Option<String> {
        if let Err(error) = passwords::check_url(link) {
            return Some(format!("cannot be used: {error}"));
        }
        if database(link, SOURCE_ROLE, &mut Secrets::default()).is_bridged() {
            let password = if passwords::is_lacking(link) { ", and its password again if it has one" } else { "" };
            return Some(format!("needs its JDBC driver's jar in ladle.jdbc.jars{password}"));
        }
        passwords::is_lacking(link)
            .then(|| "needs its password again, if it has one. Enter it with `update link`".to_owned())
    }

    fn conceal(&self, link: &mut Inputs) {
        passwords::conceal(link);
    }

    fn restore(&self, stored: &Inputs, update: &mut Inputs, findings: &mut Findings) {
        passwords::restore(stored, update, findings);
    }

    fn secrets_for(&self, link: &Inputs, sink: &SinkSpec) -> Secrets {
        let mut secrets = Secrets::default();
        let now = database(link, TARGET_ROLE, &mut secrets);
        match sink {
            SinkSpec::Database(then) if passwords::is_same_server(&now, &then.database) => secrets,
            _ => Secrets::default(),
        }
    }
}

fn database(link: &Inputs, role: &str, secrets: &mut Secrets) -> DatabaseSpec {
    let login = login_properties(link.text(&USER), link.exact_text(&PASSWORD).filter(|text| !text.is_empty()));
    let properties = link.map(&PROPERTIES).cloned().unwrap_or_default();
    let mut database =
        DatabaseSpec::new(link.text(&URL).unwrap_or_default(), properties.into_iter().chain(login), role, secrets);
    let for_driver = [
        (for_bridge::DRIVER, link.text(&DRIVER_CLASS).map(str::to_owned)),
        (for_bridge::FETCH_SIZE, link.integer(&FETCH_SIZE).map(|rows| rows.to_string())),
    ];
    if database.is_bridged() {
        database.properties.extend(for_driver.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    }
    database
}

fn increment(job: &Inputs) -> Option<Increment> {
    let column = job.text(&CHECK_COLUMN)?;
    let column = if job.text(&FROM_SQL).is_some() { column.to_owned() } else { unquoted(column) };
    // Spaces count in the mark of a text column.
    let after = job.text(&LAST_VALUE).and(job.exact_text(&LAST_VALUE)).map(str::to_owned);
    let mode = match job.text(&INCREMENT_MODE) {
        Some("LAST_MODIFIED") => IncrementMode::LastModified,
        None if after.is_none() => return None,
        _ => IncrementMode::Append,
    };
    Some(Increment { column, after, mode, refuses_text: false })
}

fn rows(end: &mut End) -> Option<Rows> {
    let problem = match (table(end.job, &FROM_SCHEMA, &FROM_TABLE), end.job.text(&FROM_SQL)) {
        (Some(table), None) => {
            return Some(Rows::Table { table, columns: columns(end.job, &FROM_COLUMNS), filter: None });
        }
        (None, None) => "give a tableName or an sql query",
        (Some(_), Some(_)) => "give a tableName or an sql query, not both",
        (None, Some(sql)) if !sql.contains(SQOOP2_CONDITIONS) => {
            end.findings.error(FROM_SQL.name, format_args!("put {SQOOP2_CONDITIONS} in the query's WHERE clause"));
            return None;
        }
        (None, Some(_)) if end.job.text(&FROM_SCHEMA).is_some() => "name the schema in the query, and unset schemaName",
        (None, Some(_)) if end.job.text(&PARTITION_COLUMN).is_none() && !end.is_one_piece => {
            "a query needs a partitionColumn"
        }
        (None, Some(sql)) => {
            let sql = sql.trim_end_matches(';').replace(SQOOP2_CONDITIONS, CONDITIONS);
            // Beside a query, the column list is as much the user's own SQL as the query is.
            let sql = match end.job.text(&FROM_COLUMNS) {
                Some(columns) => format!("SELECT {columns} FROM ({sql}\n) ladle_rows"),
                None => sql,
            };
            return Some(Rows::Query { sql });
        }
    };
    end.findings.error("fromJobConfig", problem);
    None
}

fn table(job: &Inputs, schema: &Input, table: &Input) -> Option<TableName> {
    Some(TableName { schema: job.text(schema).map(unquoted), name: unquoted(job.text(table)?) })
}

fn columns(job: &Inputs, input: &Input) -> Vec<String> {
    job.text(input).filter(|list| *list != "*").into_iter().flat_map(split_list).map(unquoted).collect()
}

/// Sqoop 1.99.5 pastes names into SQL as they are, so its users put quotes around the odd ones.
fn unquoted(name: &str) -> String {
    let inside = |quote| name.strip_prefix(quote)?.strip_suffix(quote).filter(|inside| !inside.contains(quote));
    inside('"').or_else(|| inside('`')).unwrap_or(name).to_owned()
}

//! The settings of an SQL database, as a source and as a target.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{joint_load, staged, two_phase};
use crate::connectors::check_url;
use crate::connectors::config::{Config, End, IncrementalRows, Location, SinkConfig, SourceConfig};
use crate::connectors::registry::database;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{
    Assignment, DistributedSink, Environment, Recovered, RowOrder, RunContext, RunOptions, Sink, Source, SourceProfile,
    TableLoading, UnfinishedLoad, Wanted,
};
use crate::data::error::Result;
use crate::data::journal::Phase;
use crate::data::losses::{Acceptance, LossKind};
use crate::data::schema::Typing;
use crate::data::secret::Secrets;
use crate::data::shared::Shared;
use crate::job::capabilities::{Capabilities, SourceCapabilities, TargetCapabilities, Watermarks};
use crate::job::{Endpoint, IncrementMode, Mode, Settings, Table};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSourceSpec {
    pub database: Shared<DatabaseSpec>,
    pub rows: Rows,
    /// A column of a table, or any SQL expression of a query. Left out, the connector chooses.
    pub split_by: Option<String>,
    pub increment: Option<Increment>,
    #[serde(flatten)]
    pub options: SplitOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SplitOptions {
    pub boundary: Option<Boundary>,
    /// The widest range of keys that a split may have, in seconds for a time. More splits are cut to keep to it.
    pub split_limit: Option<NonZeroU64>,
}

/// Reads only the rows that are new since an earlier run. The watermark at which one run ends, its `mark`, is the `after` of the next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Increment {
    /// The watermark column.
    pub column: String,
    /// Left out for the first run.
    pub after: Option<String>,
    #[serde(default)]
    pub mode: IncrementMode,
    /// Fail if the column holds text, as Sqoop 1 does.
    #[serde(default)]
    pub refuses_text: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Rows {
    Table {
        table: TableName,
        /// Empty means all.
        #[serde(default)]
        columns: Vec<String>,
        /// An SQL condition.
        filter: Option<String>,
    },
    /// A SELECT that holds $CONDITIONS wherever a split's condition belongs.
    Query { sql: String },
}

/// A query for the lowest and the highest value of the split column. Rows outside them are not read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Boundary {
    pub query: String,
    /// Also read the rows whose split column is NULL.
    #[serde(default)]
    pub read_null_keys: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSinkSpec {
    pub database: Shared<DatabaseSpec>,
    pub table: TableName,
    #[serde(default)]
    pub mode: LoadMode,
    #[serde(flatten)]
    pub options: LoadOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoadOptions {
    /// The columns to fill, in the order of a text file's fields. The default is all.
    pub columns: Vec<String>,
    /// Leave out a source column that the table lacks. This accepts the loss dropped-column.
    pub skip_unmatched_columns: bool,
    pub stage: Option<StageTable>,
}

/// What is done with each row. Of rows with one key, the last counts.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum LoadMode {
    #[default]
    Insert,
    /// Deletes the table's rows and inserts the new ones, in one transaction.
    Replace,
    /// Changes the table's rows with the same `key` columns, and passes over a row that matches none.
    Update { key: Vec<String> },
    /// The same, but inserts a row that matches none.
    Upsert { key: Vec<String> },
    /// `table` names a procedure, whose arguments are the columns.
    Call,
}

impl LoadMode {
    /// What is done with the new rows.
    pub fn of_new_rows(&self) -> Self {
        if *self == Self::Replace { Self::Insert } else { self.clone() }
    }
}

/// A table that must be empty for the load to start, unless it is cleared with the load.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StageTable {
    pub table: TableName,
    #[serde(default)]
    pub is_cleared: bool,
}

/// Names as the user typed them. Connectors quote them, and accept another letter case where only one fits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// Takes a dot in the name for the end of a schema's, unless that is given.
    pub fn qualified(&self) -> (Option<&str>, &str) {
        match (&self.schema, self.name.split_once('.')) {
            (None, Some((schema, name))) => (Some(schema), name),
            (schema, _) => (schema.as_deref(), &self.name),
        }
    }
}

impl TableName {
    fn of(end: &End) -> Self {
        Self { schema: end.endpoint.schema.clone(), name: end.name().to_owned() }
    }

    fn location_in(&self, database: &DatabaseSpec) -> Location {
        Location::Table { server: database.url.clone(), schema: self.schema.clone(), name: self.name.clone() }
    }
}

impl DatabaseSourceSpec {
    pub fn new(database: DatabaseSpec, rows: Rows) -> Self {
        Self { database: database.into(), rows, split_by: None, increment: None, options: SplitOptions::default() }
    }
}

fn database_capabilities(database: &DatabaseSpec) -> Capabilities {
    Capabilities {
        noun: "a database",
        has_schemas: true,
        takes_login: true,
        folder: None,
        yarn_obstacle: if database.is_a_local_file() { Some("tasks cannot reach this machine's files") } else { None },
        needs_jvm: database.is_bridged(),
    }
}

fn extract_secrets(database: &mut DatabaseSpec, role: &str, secrets: &mut Secrets) -> Result<()> {
    database.replace_by(DatabaseSpec::new(&database.url, database.properties.clone(), role, secrets));
    check_url(database)
}

impl Config for DatabaseSourceSpec {
    fn claims(url: &str) -> bool {
        url.starts_with("jdbc:")
    }

    fn from_job(end: &End) -> Result<Self> {
        let table = end.table;
        let rows = match &table.query {
            Some(sql) => Rows::Query { sql: sql.clone() },
            None => {
                Rows::Table { table: TableName::of(end), columns: table.columns.clone(), filter: table.filter.clone() }
            }
        };
        let increment = table.watermark.clone().map(|column| Increment {
            column,
            after: end.watermark.map(str::to_owned),
            mode: table.incremental.unwrap_or(IncrementMode::default_for(end.mode)),
            refuses_text: table.refuse_text_watermark,
        });
        let database = DatabaseSpec::of(end.endpoint);
        Ok(Self {
            database: database.into(),
            rows,
            split_by: table.split_by.clone(),
            increment,
            options: end.settings()?,
        })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        let mut endpoint = Endpoint { settings: Settings::of(&self.options), ..self.database.to_endpoint() };
        match &self.rows {
            Rows::Query { sql } => table.query = Some(sql.clone()),
            Rows::Table { table: name, columns, filter } => {
                endpoint.schema.clone_from(&name.schema);
                table.from = Some(name.name.clone());
                table.columns.clone_from(columns);
                table.filter.clone_from(filter);
            }
        }
        table.split_by.clone_from(&self.split_by);
        if let Some(increment) = &self.increment {
            table.watermark = Some(increment.column.clone());
            table.incremental = Some(increment.mode);
            table.refuse_text_watermark = increment.refuses_text;
        }
        endpoint
    }

    fn location(&self) -> Location {
        match &self.rows {
            Rows::Table { table, .. } => table.location_in(&self.database),
            Rows::Query { .. } => Location::Query { server: self.database.url.clone() },
        }
    }

    fn title(&self) -> String {
        match &self.rows {
            Rows::Table { table, .. } => format!("table {} of {}", table.name, self.database.url),
            Rows::Query { .. } => format!("a query of {}", self.database.url),
        }
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        Some(&self.database)
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        Some(&mut self.database)
    }

    fn extract_secrets(&mut self, role: &str, secrets: &mut Secrets) -> Result<()> {
        extract_secrets(&mut self.database, role, secrets)
    }
}

impl SourceConfig for DatabaseSourceSpec {
    fn capabilities(&self) -> SourceCapabilities {
        SourceCapabilities {
            common: database_capabilities(&self.database),
            runs_sql: true,
            watermarks: Watermarks::Column,
            cuts_splits: true,
        }
    }

    fn watermark(&self) -> Option<String> {
        self.increment.as_ref()?.after.clone()
    }

    fn incremental_rows(&self) -> Option<IncrementalRows> {
        let Increment { column, mode, .. } = self.increment.as_ref()?;
        Some(match &self.rows {
            Rows::Table { table, filter, .. } => {
                IncrementalRows { rows: json!([table.schema, table.name, column, mode]), filter: filter.clone() }
            }
            Rows::Query { sql } => IncrementalRows { rows: json!([sql, column, mode]), filter: None },
        })
    }

    fn set_watermark(&mut self, watermark: &str) -> Result<()> {
        if let Some(increment) = &mut self.increment {
            increment.after = Some(watermark.to_owned());
        }
        Ok(())
    }

    fn reads_each_row_once(&self) -> bool {
        self.increment.as_ref().is_some_and(|increment| increment.mode == IncrementMode::Append)
    }

    fn remove_watermark(&mut self) {
        self.increment = None;
    }

    fn profile(&self) -> SourceProfile {
        SourceProfile {
            selection: Some(self.rows.clone()),
            split_by: self.split_by.clone(),
            has_ordered_rows: false,
            ..SourceProfile::of(self.location(), self.title())
        }
    }

    fn connect(
        &self,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        database(&self.database)?.source(self, wanted, assignment, environment)
    }
}

impl Config for DatabaseSinkSpec {
    fn claims(url: &str) -> bool {
        url.starts_with("jdbc:")
    }

    fn from_job(end: &End) -> Result<Self> {
        let key = end.table.key.clone();
        let mode = match end.mode {
            Some(Mode::Update) => LoadMode::Update { key },
            Some(Mode::Upsert) => LoadMode::Upsert { key },
            Some(Mode::Call) => LoadMode::Call,
            Some(Mode::Replace) => LoadMode::Replace,
            _ => LoadMode::Insert,
        };
        Ok(Self {
            database: DatabaseSpec::of(end.endpoint).into(),
            table: TableName::of(end),
            mode,
            options: end.settings()?,
        })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.to = Some(self.table.name.clone());
        table.mode = Some(match self.mode {
            LoadMode::Insert => Mode::Append,
            LoadMode::Replace => Mode::Replace,
            LoadMode::Update { .. } => Mode::Update,
            LoadMode::Upsert { .. } => Mode::Upsert,
            LoadMode::Call => Mode::Call,
        });
        if let LoadMode::Update { key } | LoadMode::Upsert { key } = &self.mode {
            table.key.clone_from(key);
        }
        Endpoint {
            schema: self.table.schema.clone(),
            settings: Settings::of(&self.options),
            ..self.database.to_endpoint()
        }
    }

    fn location(&self) -> Location {
        self.table.location_in(&self.database)
    }

    fn title(&self) -> String {
        let noun = if self.mode == LoadMode::Call { "procedure" } else { "table" };
        format!("{noun} {} of {}", self.table.name, self.database.url)
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        Some(&self.database)
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        Some(&mut self.database)
    }

    fn extract_secrets(&mut self, role: &str, secrets: &mut Secrets) -> Result<()> {
        extract_secrets(&mut self.database, role, secrets)
    }
}

impl SinkConfig for DatabaseSinkSpec {
    fn modes() -> &'static [Mode] {
        &[Mode::Append, Mode::Upsert, Mode::Update, Mode::Call, Mode::Replace]
    }

    fn capabilities(&self) -> TargetCapabilities {
        let mut common = database_capabilities(&self.database);
        if self.database.is_bridged() {
            common.yarn_obstacle.get_or_insert("a JDBC driver loads over one connection");
        }
        if self.mode != LoadMode::Insert {
            common.yarn_obstacle.get_or_insert("tasks only insert, with no updates, deletions or calls");
        }
        TargetCapabilities {
            common,
            // Only the database's own catalogue tells what else a deletion would take along.
            modes: if self.database.is_bridged() { &Self::modes()[..4] } else { Self::modes() },
            has_two_phase_commit: self.mode == LoadMode::Insert && self.options.stage.is_none(),
            duplicates_repeated_rows: matches!(self.mode, LoadMode::Insert | LoadMode::Call),
            writer_mib: 2,
            ..TargetCapabilities::default()
        }
    }

    fn effect(&self) -> String {
        match &self.mode {
            LoadMode::Insert => "rows are inserted".to_owned(),
            LoadMode::Replace => "its rows are replaced".to_owned(),
            LoadMode::Update { key } => format!("rows are updated by {}", key.join(", ")),
            LoadMode::Upsert { key } => format!("rows are updated by {}, or else inserted", key.join(", ")),
            LoadMode::Call => "it is called for each row".to_owned(),
        }
    }

    fn wanted(&self) -> Wanted {
        let loading = match &self.mode {
            LoadMode::Insert | LoadMode::Replace => TableLoading::Inserts,
            LoadMode::Update { key } | LoadMode::Upsert { key } => TableLoading::Updates { key: key.clone() },
            LoadMode::Call => TableLoading::Calls,
        };
        let order = if loading == TableLoading::Inserts { RowOrder::Any } else { RowOrder::OldestFirst };
        Wanted { order, table: Some(loading), ..Wanted::typed(Typing::Exact) }
    }

    fn implied_losses(&self) -> Vec<Acceptance> {
        if self.options.skip_unmatched_columns {
            vec![Acceptance::everywhere(LossKind::DroppedColumn)]
        } else {
            Vec::new()
        }
    }

    fn connect(&self, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
        staged::connect(database(&self.database)?, self, source, environment)
    }

    fn recover(&self, unfinished: &UnfinishedLoad, _options: &RunOptions, context: &RunContext) -> Result<Recovered> {
        let database = database(&self.database)?;
        if let Some(recovered) = joint_load::recover(database, &self.database, context, unfinished) {
            return recovered;
        }
        let recovered = match unfinished.phase {
            Phase::Committed => Recovered::Committed(unfinished.totals),
            Phase::Writing | Phase::Committing => two_phase::recover(database, self, context, unfinished)?,
        };
        staged::drop_stage(database, &self.database, context, unfinished.record)?;
        Ok(recovered)
    }

    fn distributed(&self) -> Option<&dyn DistributedSink> {
        Some(self)
    }
}

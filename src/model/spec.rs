//! `TransferSpec`: all that a run is asked to do. Every front end translates into it.

use std::collections::BTreeMap;
use std::num::{NonZeroU16, NonZeroU64};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::cell_spec::*;
pub use super::compression::Compression;
pub use super::database_spec::*;
pub use super::file_spec::*;
pub use super::hive_spec::*;
use super::java::JavaType;
use super::losses::{Acceptance, LossKind};
use super::safeguards::Safeguards;
use super::schema::Typing;
use super::secret::{SecretRef, Secrets, is_secret_name};
use super::yarn::Executor;

pub const SPEC_VERSION: u32 = 1;

/// The most splits, connections or files that a run may ask for.
pub const MAX_PARALLELISM: u16 = 1000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransferSpec {
    #[serde(default = "current_version")]
    pub version: u32,
    pub source: SourceSpec,
    pub sink: SinkSpec,
    #[serde(default)]
    pub parallelism: Parallelism,
    /// An IANA name or a POSIX rule. Sqoop's formats hold wall-clock times of this zone. Left out, it is the server's.
    #[serde(default)]
    pub time_zone: String,
    /// The losses that the run may cause. Any other stops it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Acceptance>,
    /// Set the site's `ladle.accept` aside.
    #[serde(default)]
    pub strict: bool,
    /// Have the database count the rows too, and commit only if the counts agree.
    #[serde(default)]
    pub validate: bool,
    /// By column: the Java type that Sqoop's formats hold it in, where that is not the usual one.
    #[serde(default)]
    pub java_types: BTreeMap<String, JavaType>,
    #[serde(default)]
    pub safeguards: Safeguards,
    #[serde(default)]
    pub hadoop: HadoopSpec,
    /// Where the splits run. Left out, a server chooses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor: Option<Executor>,
}

impl TransferSpec {
    pub fn new(source: SourceSpec, sink: SinkSpec, time_zone: String, hadoop: HadoopSpec) -> Self {
        Self {
            version: SPEC_VERSION,
            source,
            sink,
            parallelism: Parallelism::default(),
            time_zone,
            accept: Vec::new(),
            strict: false,
            validate: false,
            java_types: BTreeMap::new(),
            safeguards: Safeguards::default(),
            hadoop,
            executor: None,
        }
    }

    pub fn also_accept(&mut self, more: impl IntoIterator<Item = Acceptance>) {
        self.accept.extend(more);
        self.accept.sort();
        self.accept.dedup();
    }

    /// With the loss that an option stands for.
    pub fn accepted(&self) -> Vec<Acceptance> {
        let mut accepted = self.accept.clone();
        if matches!(&self.sink, SinkSpec::Database(sink) if sink.skip_unmatched_columns) {
            accepted.push(Acceptance::everywhere(LossKind::DroppedColumn));
        }
        accepted
    }

    /// Takes over the losses that a site's settings accept, unless the run is strict.
    pub fn accept_as_the_site_does(&mut self, site: &[Acceptance]) {
        if !self.strict {
            self.also_accept(site.iter().cloned());
        }
    }

    /// Every file and folder that it names.
    pub fn urls(&mut self) -> Vec<&mut String> {
        let source = if let SourceSpec::Files(files) = &mut self.source { Some(&mut files.url) } else { None };
        let sink = match &mut self.sink {
            SinkSpec::Files(FileSinkSpec { url, merge, .. }) => {
                merge.iter_mut().flat_map(|merge| &mut merge.onto).chain([url]).collect()
            }
            SinkSpec::Hive(hive) => hive.urls().collect(),
            SinkSpec::Database(_) | SinkSpec::Cells(_) => Vec::new(),
        };
        source.into_iter().chain(sink).chain(self.safeguards.urls()).collect()
    }

    pub fn is_on_yarn(&self) -> bool {
        self.executor == Some(Executor::Yarn)
    }

    /// Whether its rows can be loaded in any order, and over several connections.
    pub fn is_a_plain_insert(&self) -> bool {
        matches!(&self.sink, SinkSpec::Database(sink) if sink.mode == LoadMode::Insert)
            && !self.validate
            && self.safeguards.rejects.is_none()
    }

    pub fn java_type(&self, column: &str) -> Option<JavaType> {
        let fits = |name: &str| name.eq_ignore_ascii_case(column) || name == super::java::identifier(column);
        self.java_types
            .get(column)
            .or_else(|| self.java_types.iter().find(|(name, _)| fits(name)).map(|(_, class)| class))
            .copied()
    }

    /// Whether its rows join those that a folder has.
    pub fn adds_to_a_folder(&self) -> bool {
        matches!(&self.sink, SinkSpec::Files(sink) if sink.existing == ExistingTarget::Append || sink.merge.as_ref().is_some_and(|merge| merge.onto.is_none()))
    }

    /// In whose types the source gives a column.
    pub fn typing(&self, column: &str) -> Typing {
        let typing = match &self.sink {
            SinkSpec::Database(_) => return Typing::Exact,
            SinkSpec::Files(sink) => sink.format.typing(),
            SinkSpec::Hive(sink) => sink.typing(),
            SinkSpec::Cells(_) => Typing::Sqoop,
        };
        match (self.java_type(column), typing) {
            (Some(JavaType::String), Typing::Sqoop) => Typing::Shown,
            (Some(class), Typing::Sqoop) if class.kind().is_number() => Typing::Exact,
            (_, typing) => typing,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Parallelism {
    /// How many pieces a database source is cut into.
    pub splits: NonZeroU16,
    /// How many pieces are read at once.
    pub connections: NonZeroU16,
    /// How many files are written. `None` is one for each split.
    pub files: Option<NonZeroU16>,
    /// Whether the counts may follow the size of the table. Only the process that has made the spec knows it.
    #[serde(skip)]
    pub is_automatic: bool,
}

impl Default for Parallelism {
    fn default() -> Self {
        Self { splits: DEFAULT_MAPPERS, connections: DEFAULT_MAPPERS, files: None, is_automatic: false }
    }
}

/// Sqoop's default.
pub const DEFAULT_MAPPERS: NonZeroU16 = NonZeroU16::new(4).unwrap();

fn current_version() -> u32 {
    SPEC_VERSION
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum SourceSpec {
    Database(DatabaseSourceSpec),
    Files(FileSourceSpec),
    Hive(HiveSourceSpec),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum SinkSpec {
    Database(DatabaseSinkSpec),
    Files(FileSinkSpec),
    Hive(Box<HiveSinkSpec>),
    Cells(CellSinkSpec),
}

impl SourceSpec {
    pub fn title(&self) -> String {
        match self {
            Self::Files(files) => files.url.clone(),
            Self::Hive(hive) => hive.table.to_string(),
            Self::Database(source) => match &source.rows {
                Rows::Table { table, .. } => format!("table {} of {}", table.name, source.database.url),
                Rows::Query { .. } => format!("a query of {}", source.database.url),
            },
        }
    }
}

impl SinkSpec {
    pub fn login(&mut self) -> Option<&mut DatabaseSpec> {
        match self {
            Self::Database(sink) => Some(&mut sink.database),
            Self::Hive(sink) => sink.server.as_mut(),
            Self::Cells(sink) => sink.store.login(),
            Self::Files(_) => None,
        }
    }

    /// What a run does to it, in words.
    pub fn effect(&self) -> String {
        match self {
            Self::Files(sink) => {
                let format = serde_json::json!(sink.format)["kind"].as_str().unwrap_or_default().replace('_', " ");
                let action = match (&sink.merge, sink.existing) {
                    (Some(merge), _) => format!(
                        "merged by {} with {}",
                        merge.key.join(", "),
                        merge.onto.as_deref().unwrap_or("what is there")
                    ),
                    (_, ExistingTarget::Replace) => "in the place of what is there".to_owned(),
                    (_, ExistingTarget::Append) => "beside what is there".to_owned(),
                    _ => "in a new folder".to_owned(),
                };
                format!(
                    "{format}{}, {action}",
                    sink.compression.map(|codec| format!(" with {}", codec.name())).unwrap_or_default()
                )
            }
            Self::Hive(sink) => match (sink.creation, sink.overwrite) {
                (Creation::Replace, _) => "it is dropped and created anew",
                (_, true) => "the rows replace those that are there",
                _ => "rows are added",
            }
            .to_owned(),
            Self::Cells(sink) => format!("each value becomes a cell in the family {}", sink.family),
            Self::Database(sink) => match &sink.mode {
                LoadMode::Insert => "rows are inserted".to_owned(),
                LoadMode::Update { key } => format!("rows are updated by {}", key.join(", ")),
                LoadMode::Upsert { key } => format!("rows are updated by {}, or else inserted", key.join(", ")),
                LoadMode::Call => "it is called for each row".to_owned(),
            },
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Files(files) => files.url.clone(),
            Self::Hive(hive) => hive.table.to_string(),
            Self::Cells(cells) => cells.to_string(),
            Self::Database(sink) => {
                let noun = if sink.mode == LoadMode::Call { "procedure" } else { "table" };
                format!("{noun} {} of {}", sink.table.name, sink.database.url)
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSourceSpec {
    pub database: DatabaseSpec,
    pub rows: Rows,
    /// A column of a table, or any SQL expression of a query. `None` leaves the choice to the connector.
    pub split_by: Option<String>,
    pub boundary: Option<Boundary>,
    /// The widest range of keys that a split may have: in seconds for a time. More splits are cut to keep to it.
    pub split_limit: Option<NonZeroU64>,
    pub increment: Option<Increment>,
}

impl DatabaseSourceSpec {
    pub fn new(database: DatabaseSpec, rows: Rows) -> Self {
        Self { database, rows, split_by: None, boundary: None, split_limit: None, increment: None }
    }
}

/// Only the rows that are new since an earlier run. The run's mark is the `after` of the next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Increment {
    pub column: String,
    /// `None` for the first run.
    pub after: Option<String>,
    #[serde(default)]
    pub mode: IncrementMode,
    /// Refuse a column of text, as Sqoop 1 does.
    #[serde(default)]
    pub refuses_text: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IncrementMode {
    /// Above `after`, up to the column's highest value.
    #[default]
    Append,
    /// From the time `after` on, until just before now.
    LastModified,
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
    /// A SELECT that holds [`CONDITIONS`] wherever a split's condition belongs.
    Query { sql: String },
}

pub const CONDITIONS: &str = "$CONDITIONS";

/// The user's own lowest and highest split key. Rows outside them are not read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Boundary {
    pub query: String,
    #[serde(default)]
    pub read_null_keys: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSinkSpec {
    pub database: DatabaseSpec,
    pub table: TableName,
    /// The columns to fill, in the order of a text file's fields. Empty means all.
    #[serde(default)]
    pub columns: Vec<String>,
    /// Leave out a source column that the table lacks. This names the loss `dropped-column`.
    #[serde(default)]
    pub skip_unmatched_columns: bool,
    pub stage: Option<StageTable>,
    #[serde(default)]
    pub mode: LoadMode,
}

/// What is done with each row. Of rows with one key, the last counts.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum LoadMode {
    #[default]
    Insert,
    /// Changes the table's rows with the same `key` columns, and passes over a row that matches none.
    Update { key: Vec<String> },
    /// The same, but inserts a row that matches none.
    Upsert { key: Vec<String> },
    /// `table` names a procedure, whose arguments are the columns.
    Call,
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
        let dotted = self.name.split_once('.').filter(|_| self.schema.is_none());
        dotted.map_or((self.schema.as_deref(), &self.name), |(schema, name)| (Some(schema), name))
    }
}

/// Where Hadoop's settings come from. Later sources win: folder, files, overrides.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HadoopSpec {
    /// As `storage::find_hadoop_conf_dir` gives it.
    pub conf_dir: Option<PathBuf>,
    pub conf_files: Vec<PathBuf>,
    /// Read before those, by a run that needs Hive.
    pub hive_site: Option<PathBuf>,
    pub overrides: BTreeMap<String, String>,
    /// The overrides that are secret, such as S3's key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_overrides: BTreeMap<String, SecretRef>,
    /// Who owns new files in HDFS, and whose home a relative path starts from.
    pub user: String,
}

impl HadoopSpec {
    pub fn set(&mut self, key: &str, value: &str, secrets: &mut Secrets) {
        if is_secret_name(key) {
            self.secret_overrides.insert(key.to_owned(), secrets.keep(format!("hadoop.{key}"), value.to_owned()));
        } else {
            self.overrides.insert(key.to_owned(), value.to_owned());
        }
    }
}

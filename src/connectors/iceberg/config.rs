//! The settings of an Iceberg table, as a source and as a target.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::destination::Origin;
use super::{destination, recovery, sink, source, tasks};
use crate::connectors::config::{Config, End, Location, SinkConfig, SourceConfig};
use crate::connectors::shared::folders::parts::COLUMNAR_WRITER_MIB;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::metastore::name::{HiveTable, SITES_HIVE};
use crate::connectors::{
    Assignment, DistributedSink, Environment, Recovered, RowOrder, RunContext, RunOptions, Sink, Source, SourceProfile,
    UnfinishedLoad, Wanted,
};
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::Typing;
use crate::data::secret::Secrets;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::iceberg::writer::codec_name;
use crate::job::capabilities::{Capabilities, SourceCapabilities, TargetCapabilities};
use crate::job::{Endpoint, Mode, Settings, Side, Table};

/// The value of `format` that stands for an Iceberg table.
pub const FORMAT: &str = "iceberg";
pub const REST_PROPERTIES: [&str; 5] = ["warehouse", "user", "password", "oauth2-server-uri", "scope"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IcebergTable {
    /// hive: or thrift://HOST:PORT for a Metastore, or the URL of a REST catalog. Without one, the table is a folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<DatabaseSpec>,
    /// In a catalog. Its levels have dots between them.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name in the catalog, or else its folder. In a stored spec a folder is a full URL.
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IcebergSourceSpec {
    pub table: IcebergTable,
    #[serde(flatten)]
    pub options: IcebergReadOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IcebergReadOptions {
    /// Only iceberg.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// A snapshot's id, a branch or a tag. The default is the current snapshot.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "optional_word")]
    pub snapshot: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IcebergSinkSpec {
    pub table: IcebergTable,
    /// One of create, fill, replace, append and upsert.
    pub mode: Mode,
    /// For an upsert, the columns that identify a row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// Columns, or transforms such as day(created_at), bucket(16, id) and truncate(2, code). Empty keeps the table's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_by: Vec<String>,
    #[serde(flatten)]
    pub options: IcebergWriteOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IcebergWriteOptions {
    /// Only iceberg.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// The default is the table's own codec, and snappy for a new table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    #[serde(skip_serializing_if = "TableProperties::is_empty")]
    pub table_properties: TableProperties,
    /// The folder of a table that is created in a catalog. The default is the catalog's choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// With the mode replace, only the partitions that get rows lose their old ones, as in Hive.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keep_other_partitions: bool,
}

/// Iceberg's properties, such as write.merge.mode. Each run gives the table those that it lacks or has otherwise.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableProperties(#[serde(deserialize_with = "words")] pub BTreeMap<String, String>);

impl TableProperties {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// YAML takes `true` and `1048576` for other things than text.
fn word<E: serde::de::Error>(value: Value) -> Result<String, E> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        _ => Err(E::custom("a value is not text or a number")),
    }
}

fn optional_word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Option::deserialize(deserializer)?.map(word).transpose()
}

fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    BTreeMap::<String, Value>::deserialize(deserializer)?
        .into_iter()
        .map(|(key, value)| Ok((key, word(value)?)))
        .collect()
}

pub fn is_rest(url: &str) -> bool {
    ["http://", "https://"].iter().any(|scheme| url.trim().to_ascii_lowercase().starts_with(scheme))
}

/// Whether only a catalog has such a URL. `hive:` also has Hive's own tables.
pub fn is_a_catalog(url: &str) -> bool {
    is_rest(url) || url.trim().to_ascii_lowercase().starts_with("thrift://")
}

/// With `format: iceberg`, the kinds that a folder's or Hive's link gives lead here too.
pub fn has_the_format(endpoint: &Endpoint) -> bool {
    let is_a_database = endpoint.url.as_deref().is_some_and(|url| url.trim().to_ascii_lowercase().starts_with("jdbc:"));
    matches!(endpoint.kind.as_deref(), None | Some("files" | "hive"))
        && !is_a_database
        && endpoint.settings.text("format").is_some_and(|format| format.trim().eq_ignore_ascii_case(FORMAT))
}

fn check_format(format: Option<String>, side: Side) -> Result<()> {
    let Some(other) = format.filter(|format| !format.trim().eq_ignore_ascii_case(FORMAT)) else { return Ok(()) };
    let hint = if side == Side::Source { "Give {source.format=iceberg}" } else { "Give {target.format=iceberg}" };
    Err(Error::invalid(format!("an Iceberg table cannot have the format {}", quoted(other))).hint(hint))
}

impl Display for IcebergTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.namespace.is_empty() { "" } else { "." };
        write!(f, "Iceberg table {}{dot}{}", self.namespace.escape_debug(), self.name.escape_debug())
    }
}

impl IcebergTable {
    pub fn in_folder(url: String) -> Self {
        Self { catalog: None, namespace: String::new(), name: url }
    }

    /// `name` may be `NAMESPACE.TABLE`.
    pub fn in_catalog(catalog: DatabaseSpec, namespace: Option<&str>, name: &str) -> Self {
        if !is_rest(&catalog.url) {
            let HiveTable { database, name } = HiveTable::new(namespace, name);
            return Self { catalog: Some(catalog), namespace: database, name };
        }
        let (namespace, name) = name.rsplit_once('.').unwrap_or((namespace.unwrap_or("default"), name));
        Self { catalog: Some(catalog), namespace: namespace.trim().to_owned(), name: name.trim().to_owned() }
    }

    pub fn in_sites_hive(table: &HiveTable) -> Self {
        let catalog = DatabaseSpec::of(&Endpoint { url: Some(SITES_HIVE.to_owned()), ..Endpoint::default() });
        Self { catalog: Some(catalog), namespace: table.database.clone(), name: table.name.clone() }
    }

    fn of(end: &End) -> Result<Self> {
        let url = end.endpoint.url.as_deref().unwrap_or_default();
        if !is_a_catalog(url) && !url.trim().eq_ignore_ascii_case(SITES_HIVE) {
            return Ok(Self::in_folder(end.folder()));
        }
        let catalog = DatabaseSpec::of(end.endpoint);
        // One such as `token` would be shown and stored like any other.
        let mut names = catalog.properties.keys().chain(catalog.secret_properties.keys());
        if let Some(name) = names.find(|name| is_rest(url) && !REST_PROPERTIES.contains(&name.as_str())) {
            let known = REST_PROPERTIES.join(", ");
            return Err(Error::invalid(format!("a REST catalog has no property {}, only {known}", quoted(name)))
                .and("A token is its password"));
        }
        if url.contains(['@', '?']) && !is_rest(url) {
            return Err(Error::invalid("a Metastore's URL is thrift://HOST:PORT, with no login"));
        }
        let table = Self::in_catalog(catalog, end.endpoint.schema.as_deref(), end.name());
        if table.name.contains('.') {
            return Err(Error::invalid(format!(
                "a name in the Metastore is DATABASE.TABLE, and not {}",
                quoted(end.name())
            )));
        }
        Ok(table)
    }

    /// Stands for all tables beside this one.
    pub fn whole(&self) -> Self {
        match self.catalog {
            Some(_) => Self { name: "*".to_owned(), ..self.clone() },
            None => Self::in_folder(format!("{}/", super::files::parent_of(&self.name))),
        }
    }

    fn endpoint(&self, settings: Settings) -> Endpoint {
        let Some(catalog) = &self.catalog else { return Endpoint { settings, ..Endpoint::default() } };
        Endpoint { schema: Some(self.namespace.clone()), settings, ..catalog.to_endpoint() }
    }

    fn location(&self) -> Location {
        let Some(catalog) = &self.catalog else { return Location::Folder { url: self.name.clone() } };
        Location::Table { server: catalog.url.clone(), schema: Some(self.namespace.clone()), name: self.name.clone() }
    }

    fn folder_mut(&mut self) -> Option<&mut String> {
        if self.catalog.is_none() { Some(&mut self.name) } else { None }
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        self.catalog.as_ref().filter(|catalog| is_rest(&catalog.url))
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        self.catalog.as_mut().filter(|catalog| is_rest(&catalog.url))
    }

    fn extract_secrets(&mut self, role: &str, secrets: &mut Secrets) {
        if let Some(login) = self.login_mut() {
            login.replace_by(DatabaseSpec::parsed(&login.url, login.properties.clone(), role, secrets));
        }
    }

    fn capabilities(&self) -> Capabilities {
        let is_local = self.catalog.is_none() && self.name.starts_with("file:");
        Capabilities {
            noun: "an Iceberg table",
            has_schemas: self.catalog.is_some(),
            takes_login: self.login().is_some(),
            folder: if self.catalog.is_none() { Some(self.name.clone()) } else { None },
            yarn_obstacle: if is_local { Some("tasks cannot reach this machine's files") } else { None },
            needs_jvm: false,
        }
    }
}

impl IcebergSourceSpec {
    pub fn new(table: IcebergTable) -> Self {
        Self { table, options: IcebergReadOptions::default() }
    }
}

impl Config for IcebergSourceSpec {
    fn claims(url: &str) -> bool {
        is_a_catalog(url)
    }

    fn takes_over(endpoint: &Endpoint) -> bool {
        has_the_format(endpoint)
    }

    fn from_job(end: &End) -> Result<Self> {
        let mut options: IcebergReadOptions = end.settings()?;
        check_format(options.format.take(), end.side)?;
        Ok(Self { table: IcebergTable::of(end)?, options })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.from = Some(self.table.name.clone());
        self.table
            .endpoint(Settings::of(&IcebergReadOptions { format: Some(FORMAT.to_owned()), ..self.options.clone() }))
    }

    fn location(&self) -> Location {
        self.table.location()
    }

    fn title(&self) -> String {
        self.table.to_string()
    }

    fn folders_mut(&mut self) -> Vec<&mut String> {
        self.table.folder_mut().into_iter().collect()
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        self.table.login()
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        self.table.login_mut()
    }

    fn extract_secrets(&mut self, role: &str, secrets: &mut Secrets) -> Result<()> {
        self.table.extract_secrets(role, secrets);
        Ok(())
    }
}

impl SourceConfig for IcebergSourceSpec {
    fn capabilities(&self) -> SourceCapabilities {
        let common =
            Capabilities { yarn_obstacle: Some("tasks do not read Iceberg's tables"), ..self.table.capabilities() };
        SourceCapabilities { common, ..SourceCapabilities::default() }
    }

    /// A compaction moves rows between files, so a file's age says nothing of theirs.
    fn profile(&self) -> SourceProfile {
        SourceProfile { has_ordered_rows: false, ..SourceProfile::of(self.location(), self.title()) }
    }

    fn connect(
        &self,
        wanted: &Wanted,
        _assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        source::connect(self, &[], wanted, environment)
    }
}

impl IcebergSinkSpec {
    pub fn new(table: IcebergTable, mode: Mode) -> Self {
        Self { table, mode, key: Vec::new(), partition_by: Vec::new(), options: IcebergWriteOptions::default() }
    }
}

impl Config for IcebergSinkSpec {
    fn claims(url: &str) -> bool {
        is_a_catalog(url)
    }

    fn takes_over(endpoint: &Endpoint) -> bool {
        has_the_format(endpoint)
    }

    fn from_job(end: &End) -> Result<Self> {
        let mut options: IcebergWriteOptions = end.settings()?;
        check_format(options.format.take(), end.side)?;
        options.compression.map(codec_name).transpose().map_err(|error| error.hint("Change {target.compression}"))?;
        let table = IcebergTable::of(end)?;
        if table.catalog.is_none() && options.location.is_some() {
            return Err(Error::invalid("without a catalog, a table is its folder").hint("Leave out {target.location}"));
        }
        if options.keep_other_partitions && end.mode != Some(Mode::Replace) {
            return Err(Error::invalid("only the mode replace removes partitions")
                .hint("Leave out {target.keep_other_partitions}"));
        }
        let Table { key, partition_by, .. } = end.table;
        Ok(Self {
            table,
            mode: end.mode.unwrap_or(Mode::Fill),
            key: key.clone(),
            partition_by: partition_by.clone(),
            options,
        })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.to = Some(self.table.name.clone());
        table.mode = Some(self.mode);
        table.key.clone_from(&self.key);
        table.partition_by.clone_from(&self.partition_by);
        self.table
            .endpoint(Settings::of(&IcebergWriteOptions { format: Some(FORMAT.to_owned()), ..self.options.clone() }))
    }

    fn location(&self) -> Location {
        self.table.location()
    }

    fn title(&self) -> String {
        self.table.to_string()
    }

    fn folders_mut(&mut self) -> Vec<&mut String> {
        self.table.folder_mut().into_iter().chain(&mut self.options.location).collect()
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        self.table.login()
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        self.table.login_mut()
    }

    fn extract_secrets(&mut self, role: &str, secrets: &mut Secrets) -> Result<()> {
        self.table.extract_secrets(role, secrets);
        Ok(())
    }
}

impl SinkConfig for IcebergSinkSpec {
    fn modes() -> &'static [Mode] {
        &[Mode::Create, Mode::Fill, Mode::Replace, Mode::Append, Mode::Upsert]
    }

    fn capabilities(&self) -> TargetCapabilities {
        TargetCapabilities {
            common: self.table.capabilities(),
            modes: Self::modes(),
            default_mode: Some(Mode::Fill),
            checks_rows_on_yarn: true,
            duplicates_repeated_rows: self.mode == Mode::Append,
            writer_mib: COLUMNAR_WRITER_MIB,
            ..TargetCapabilities::default()
        }
    }

    fn effect(&self) -> String {
        match self.mode {
            Mode::Replace if self.options.keep_other_partitions => {
                "the rows replace those of their partitions".to_owned()
            }
            Mode::Replace => "the rows replace those that are there".to_owned(),
            Mode::Upsert => format!("the rows are merged by {} with those that are there", self.key.join(", ")),
            Mode::Append => "rows are added".to_owned(),
            _ => "it gets its first rows".to_owned(),
        }
    }

    fn wanted(&self) -> Wanted {
        let order = if self.mode == Mode::Upsert { RowOrder::NewestFirst } else { RowOrder::Any };
        Wanted { allows_more_splits: true, keeps_small_tables_whole: true, order, ..Wanted::typed(Typing::Exact) }
    }

    fn connect(&self, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
        let origin = if source.has_ordered_rows { Origin::Ordered } else { Origin::Unordered };
        sink::connect(self, None, origin, environment)
    }

    fn checkpoint(
        &self,
        stream: &Stream,
        options: &RunOptions,
        context: &RunContext,
    ) -> Result<Option<TableCheckpoint>> {
        destination::checkpoint(self, None, stream, options, context)
    }

    fn recover(&self, unfinished: &UnfinishedLoad, options: &RunOptions, context: &RunContext) -> Result<Recovered> {
        recovery::recover(&self.table, unfinished, options, context)
    }

    fn distributed(&self) -> Option<&dyn DistributedSink> {
        Some(self)
    }
}

impl DistributedSink for IcebergSinkSpec {
    fn connect_task(
        &self,
        _: &SourceProfile,
        shared: &Value,
        _attempt: u64,
        environment: &Environment,
    ) -> Result<Box<dyn Sink>> {
        tasks::connect(shared, environment)
    }
}

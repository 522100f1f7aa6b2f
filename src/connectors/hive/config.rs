//! The settings of a Hive table, as a source and as a target. HCatalog's tables are the same tables.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoints;
use super::{publication, registration, sink, source};
use crate::connectors::config::{Config, End, Location, SinkConfig, SourceConfig};
use crate::connectors::hosts_of;
use crate::connectors::shared::folders::parts::COLUMNAR_WRITER_MIB;
use crate::connectors::shared::login::DatabaseSpec;
pub use crate::connectors::shared::metastore::name::{HiveTable, SITES_HIVE};
use crate::connectors::{
    Assignment, DistributedSink, Environment, Recovered, RunContext, RunOptions, Sink, Source, SourceProfile,
    UnfinishedLoad, Wanted, moved_tables,
};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::schema::Typing;
use crate::data::secret::Secrets;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::hive::types::HiveTypes;
use crate::formats::options::{FileFormat, TextOptions};
use crate::job::capabilities::{Capabilities, SourceCapabilities, TargetCapabilities};
use crate::job::{Endpoint, Mode, Settings, Table};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PartitionKey {
    pub name: String,
    /// `None` takes each row's value from the source's column of this name.
    pub value: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HiveSourceSpec {
    pub table: HiveTable,
    #[serde(flatten)]
    pub options: HiveReadOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HiveReadOptions {
    /// Read only the partitions with these values.
    pub partition: Vec<PartitionKey>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HiveSinkSpec {
    pub table: HiveTable,
    /// Replace the rows of the table, or of each partition that the run writes.
    #[serde(default)]
    pub overwrite: bool,
    /// A HiveServer2 that is to insert the rows. A transactional table needs one.
    pub server: Option<DatabaseSpec>,
    #[serde(flatten)]
    pub options: HiveWriteOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HiveWriteOptions {
    /// When the table is created.
    pub creation: Creation,
    /// Partition keys, with or without a fixed value. The table's other keys are taken from the source's columns.
    pub partition: Vec<PartitionKey>,
    pub new_table: NewHiveTable,
    /// Fill a text table with the bytes of Sqoop's text, column by column, as `--hive-import` does.
    pub sqoop_text: Option<TextOptions>,
    /// What LF, CR and 0x01 in a string become. Empty drops them.
    pub line_break_replacement: Option<String>,
    /// The format of a table that is created, unless `new_table` has a stanza.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<TableFormat>,
    /// The default is the table's own codec, or else that of its format.
    pub compression: Option<Compression>,
    /// The folder in which rows are staged for a HiveServer2. The default is the user's home, or `/tmp` if that is closed to Hive.
    pub staging: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TableFormat {
    Orc,
    Parquet,
}

impl From<TableFormat> for FileFormat {
    fn from(format: TableFormat) -> Self {
        match format {
            TableFormat::Orc => Self::Orc,
            TableFormat::Parquet => Self::Parquet,
        }
    }
}

impl HiveSinkSpec {
    pub fn new(table: HiveTable) -> Self {
        Self { table, overwrite: false, server: None, options: HiveWriteOptions::default() }
    }

    pub fn typing(&self) -> Typing {
        if self.options.new_table.types == HiveTypes::Exact { Typing::Exact } else { Typing::Sqoop }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Creation {
    #[default]
    IfMissing,
    /// Fail if the table exists.
    Always,
    /// Fail unless it does.
    Never,
    /// Drop the one that exists, once all rows are written.
    Replace,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewHiveTable {
    pub types: HiveTypes,
    /// By column, a type in Hive's words.
    pub column_types: BTreeMap<String, String>,
    /// What follows the columns in CREATE TABLE, such as `STORED AS ORC`. `None` is Sqoop's text, or else Parquet.
    pub stanza: Option<String>,
    pub is_external: bool,
    /// In a stored spec it is a full URL.
    pub location: Option<String>,
}

impl HiveTable {
    fn of(end: &End) -> Self {
        Self::new(end.endpoint.schema.as_deref(), end.name())
    }

    /// A job takes what stands before the first dot for the database, so a name with a dot needs that in front.
    fn name_in_job(&self) -> String {
        if self.name.contains('.') { format!("{}.{}", self.database, self.name) } else { self.name.clone() }
    }

    fn location(&self) -> Location {
        Location::Table { server: SITES_HIVE.to_owned(), schema: Some(self.database.clone()), name: self.name.clone() }
    }

    fn endpoint(&self, server: Option<&DatabaseSpec>, settings: Settings) -> Endpoint {
        let address = match server {
            Some(server) => server.to_endpoint(),
            None => Endpoint { url: Some(SITES_HIVE.to_owned()), ..Endpoint::default() },
        };
        Endpoint { schema: Some(self.database.clone()), settings, ..address }
    }
}

fn hive_capabilities() -> Capabilities {
    Capabilities { noun: "a Hive table", has_schemas: true, ..Capabilities::default() }
}

impl Config for HiveSourceSpec {
    fn claims(url: &str) -> bool {
        url == SITES_HIVE
    }

    fn from_job(end: &End) -> Result<Self> {
        Ok(Self { table: HiveTable::of(end), options: end.settings()? })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.from = Some(self.table.name_in_job());
        self.table.endpoint(None, Settings::of(&self.options))
    }

    fn location(&self) -> Location {
        self.table.location()
    }

    fn title(&self) -> String {
        self.table.to_string()
    }
}

impl SourceConfig for HiveSourceSpec {
    fn capabilities(&self) -> SourceCapabilities {
        let common = Capabilities { yarn_obstacle: Some("tasks do not read Hive's tables"), ..hive_capabilities() };
        SourceCapabilities { common, ..SourceCapabilities::default() }
    }

    fn connect(
        &self,
        wanted: &Wanted,
        _assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        source::connect(self, wanted, environment)
    }
}

impl Config for HiveSinkSpec {
    fn claims(url: &str) -> bool {
        url == SITES_HIVE
    }

    /// Any URL but that of the site's own Hive is a HiveServer2's.
    fn from_job(end: &End) -> Result<Self> {
        let server = match end.endpoint.url.as_deref() {
            Some(url) if !url.trim().eq_ignore_ascii_case(SITES_HIVE) => Some(DatabaseSpec::of(end.endpoint)),
            _ => None,
        };
        let overwrite = end.mode == Some(Mode::Replace);
        Ok(Self { table: HiveTable::of(end), overwrite, server, options: end.settings()? })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.to = Some(self.table.name_in_job());
        table.mode = Some(if self.overwrite { Mode::Replace } else { Mode::Append });
        self.table.endpoint(self.server.as_ref(), Settings::of(&self.options))
    }

    fn location(&self) -> Location {
        self.table.location()
    }

    fn title(&self) -> String {
        self.table.to_string()
    }

    fn folders_mut(&mut self) -> Vec<&mut String> {
        self.options.new_table.location.iter_mut().chain(&mut self.options.staging).collect()
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        self.server.as_ref()
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        self.server.as_mut()
    }

    fn extract_secrets(&mut self, _role: &str, secrets: &mut Secrets) -> Result<()> {
        let Some(server) = &mut self.server else { return Ok(()) };
        server.replace_by(super::server_spec(&server.url, server.properties.clone(), secrets));
        hosts_of(server)?;
        Ok(())
    }
}

impl SinkConfig for HiveSinkSpec {
    fn modes() -> &'static [Mode] {
        &[Mode::Append, Mode::Replace]
    }

    fn capabilities(&self) -> TargetCapabilities {
        TargetCapabilities {
            common: Capabilities { takes_login: self.server.is_some(), ..hive_capabilities() },
            modes: Self::modes(),
            replaces_partitions: true,
            checks_rows_on_yarn: true,
            duplicates_repeated_rows: !self.overwrite && self.options.creation != Creation::Replace,
            // Several partitions may be open at once.
            writer_mib: 3 * COLUMNAR_WRITER_MIB,
            ..TargetCapabilities::default()
        }
    }

    fn effect(&self) -> String {
        let effect = if self.options.creation == Creation::Replace {
            "it is dropped and created anew"
        } else if self.overwrite {
            "the rows replace those that are there"
        } else {
            "rows are added"
        };
        effect.to_owned()
    }

    fn wanted(&self) -> Wanted {
        Wanted::typed(self.typing())
    }

    fn connect(&self, _source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
        sink::connect(self, environment)
    }

    fn checkpoint(
        &self,
        stream: &Stream,
        options: &RunOptions,
        context: &RunContext,
    ) -> Result<Option<TableCheckpoint>> {
        checkpoints::read(self, stream, options, context)
    }

    fn recover(&self, unfinished: &UnfinishedLoad, options: &RunOptions, context: &RunContext) -> Result<Recovered> {
        if let Some(recovered) = moved_tables::recover(self, unfinished, options, context) {
            return recovered;
        }
        if unfinished.record.get("listed").is_some() {
            return registration::recover(&unfinished.record()?, unfinished, options, context);
        }
        publication::recover(self, unfinished, options, context)
    }

    fn distributed(&self) -> Option<&dyn DistributedSink> {
        Some(self)
    }
}

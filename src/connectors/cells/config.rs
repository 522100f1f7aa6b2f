//! The settings of an HBase or Accumulo table as a target.

use std::fmt::{self, Display};
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connectors::config::{Config, End, Location, SinkConfig};
use crate::connectors::shared::login::{DatabaseSpec, login_properties};
use crate::connectors::{Environment, Recovered, RunContext, RunOptions, Sink, SourceProfile, UnfinishedLoad, Wanted};
use crate::data::error::{Error, Result};
use crate::data::schema::Typing;
use crate::data::secret::Secrets;
use crate::job::capabilities::{Capabilities, TargetCapabilities};
use crate::job::{Endpoint, Mode, Settings, Table};

/// The URL of the HBase that the site's hbase-site.xml names.
pub const SITES_HBASE: &str = "hbase:";
const ACCUMULO_SCHEME: &str = "accumulo://";
/// Sqoop's defaults.
pub const ACCUMULO_BATCH_BYTES: NonZeroU64 = NonZeroU64::new(10_240_000).unwrap();
pub const ACCUMULO_LATENCY_MS: u64 = 5000;

/// Each value becomes a cell: Sqoop's text of it, under its column's name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CellSinkSpec {
    pub store: Store,
    pub table: String,
    pub family: String,
    /// Their values are joined by `_`. Empty means the source's `split_by`, or else its primary key.
    #[serde(default)]
    pub row_key: Vec<String>,
    /// Create the table and the family, where they are missing.
    #[serde(default)]
    pub create_table: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Store {
    Hbase {
        /// Write HFiles, and have HBase adopt them at the end.
        #[serde(default)]
        bulk_load: bool,
        /// Give the row key's columns cells too.
        #[serde(default)]
        keeps_key_columns: bool,
        #[serde(default)]
        nulls: NullCells,
    },
    Accumulo {
        /// `accumulo://ZOOKEEPERS/INSTANCE`, with `user` and `password`. What is left out comes from the site's file.
        login: DatabaseSpec,
        visibility: Option<String>,
        batch_bytes: Option<NonZeroU64>,
        max_latency_ms: Option<u64>,
    },
}

/// What NULL does to a cell that HBase has. `HbaseSession.java` has the same names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NullCells {
    /// Deletes its newest version, as Sqoop 1.4.7 does.
    #[default]
    DeleteNewest,
    /// Deletes every version.
    Delete,
    Ignore,
}

impl Store {
    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Hbase { .. }) { "HBase" } else { "Accumulo" }
    }

    pub fn is_bulk(&self) -> bool {
        matches!(self, Self::Hbase { bulk_load: true, .. })
    }
}

impl Display for CellSinkSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} table {}", self.store.name(), self.table)
    }
}

pub fn accumulo_login(
    [zookeepers, instance, user, password]: [Option<&str>; 4],
    secrets: &mut Secrets,
) -> DatabaseSpec {
    let url = format!("{ACCUMULO_SCHEME}{}/{}", zookeepers.unwrap_or_default(), instance.unwrap_or_default());
    DatabaseSpec::parsed(&url, login_properties(user, password), "accumulo", secrets)
}

/// The ZooKeepers and the instance. Either may be empty.
pub fn accumulo_address(login: &DatabaseSpec) -> Option<(&str, &str)> {
    login.url.strip_prefix(ACCUMULO_SCHEME)?.rsplit_once('/')
}

/// What a job's target can say. HBase and Accumulo each refuse the settings of the other.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CellSettings {
    /// The column family of every cell.
    pub family: String,
    /// The columns whose values, joined by `_`, make the row key. The default is `split_by`, or else the primary key.
    pub row_key: Vec<String>,
    /// Create the table and the family, where they are missing.
    pub create_table: bool,
    /// HBase: write HFiles, and have HBase adopt them at the end.
    pub bulk_load: bool,
    /// HBase: give the row key's columns cells too.
    pub keeps_key_columns: bool,
    /// HBase: what NULL does to an existing cell.
    pub nulls: NullCells,
    /// Accumulo: the visibility of every cell.
    pub visibility: Option<String>,
    /// Accumulo: how many bytes the writer holds before it sends them.
    pub batch_bytes: Option<NonZeroU64>,
    /// Accumulo: how long the writer holds a row.
    pub max_latency_ms: Option<u64>,
}

impl CellSettings {
    fn store(&self, endpoint: &Endpoint) -> Result<Store> {
        let Self { bulk_load, keeps_key_columns, nulls, visibility, batch_bytes, max_latency_ms, .. } = self.clone();
        let is_accumulo = endpoint.url.as_ref().is_some_and(|url| url.starts_with(ACCUMULO_SCHEME));
        if is_accumulo {
            if bulk_load || keeps_key_columns || nulls != NullCells::default() {
                return Err(Error::invalid("bulk_load, keeps_key_columns and nulls are settings of HBase alone"));
            }
            return Ok(Store::Accumulo { login: DatabaseSpec::of(endpoint), visibility, batch_bytes, max_latency_ms });
        }
        if visibility.is_some() || batch_bytes.is_some() || max_latency_ms.is_some() {
            return Err(Error::invalid("visibility, batch_bytes and max_latency_ms are settings of Accumulo alone"));
        }
        if bulk_load && nulls == NullCells::Delete {
            return Err(Error::invalid("a bulk load deletes no cell")
                .hint("Leave out {target.nulls=delete}, or else {target.bulk_load}"));
        }
        Ok(Store::Hbase { bulk_load, keeps_key_columns, nulls })
    }
}

impl Config for CellSinkSpec {
    fn claims(url: &str) -> bool {
        url == SITES_HBASE || url.starts_with(ACCUMULO_SCHEME)
    }

    fn from_job(end: &End) -> Result<Self> {
        let settings: CellSettings = end.settings()?;
        let store = settings.store(end.endpoint)?;
        let CellSettings { family, row_key, create_table, .. } = settings;
        if family.trim().is_empty() {
            return Err(Error::invalid("every cell needs a column family").hint("Give {target.family}"));
        }
        Ok(Self { store, table: end.name().to_owned(), family, row_key, create_table })
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        table.to = Some(self.table.clone());
        table.mode = Some(Mode::Append);
        let shared = CellSettings {
            family: self.family.clone(),
            row_key: self.row_key.clone(),
            create_table: self.create_table,
            ..CellSettings::default()
        };
        match self.store.clone() {
            Store::Hbase { bulk_load, keeps_key_columns, nulls } => Endpoint {
                url: Some(SITES_HBASE.to_owned()),
                settings: Settings::of(&CellSettings { bulk_load, keeps_key_columns, nulls, ..shared }),
                ..Endpoint::default()
            },
            Store::Accumulo { login, visibility, batch_bytes, max_latency_ms } => Endpoint {
                settings: Settings::of(&CellSettings { visibility, batch_bytes, max_latency_ms, ..shared }),
                ..login.to_endpoint()
            },
        }
    }

    fn location(&self) -> Location {
        let server = self.login().map_or(SITES_HBASE, |login| &login.url).to_owned();
        Location::Table { server, schema: None, name: self.table.clone() }
    }

    fn title(&self) -> String {
        self.to_string()
    }

    fn login(&self) -> Option<&DatabaseSpec> {
        if let Store::Accumulo { login, .. } = &self.store { Some(login) } else { None }
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        if let Store::Accumulo { login, .. } = &mut self.store { Some(login) } else { None }
    }

    fn extract_secrets(&mut self, _role: &str, secrets: &mut Secrets) -> Result<()> {
        let Some(login) = self.login_mut() else { return Ok(()) };
        login.replace_by(DatabaseSpec::parsed(&login.url, login.properties.clone(), "accumulo", secrets));
        if accumulo_address(login).is_none() || login.url.contains([';', '=']) {
            return Err(Error::invalid("Accumulo's URL must be accumulo://ZOOKEEPERS/INSTANCE"));
        }
        Ok(())
    }
}

impl SinkConfig for CellSinkSpec {
    fn modes() -> &'static [Mode] {
        &[Mode::Append]
    }

    fn capabilities(&self) -> TargetCapabilities {
        let common = Capabilities {
            noun: "a table of HBase or Accumulo",
            takes_login: self.login().is_some(),
            yarn_obstacle: Some("tasks do not write to HBase or Accumulo"),
            needs_jvm: true,
            ..Capabilities::default()
        };
        TargetCapabilities {
            common,
            modes: Self::modes(),
            default_mode: Some(Mode::Append),
            writer_mib: 2,
            ..TargetCapabilities::default()
        }
    }

    fn effect(&self) -> String {
        format!("each value becomes a cell in the family {}", self.family)
    }

    fn wanted(&self) -> Wanted {
        Wanted { spells_decimals: true, primary_key: true, ..Wanted::typed(Typing::Sqoop) }
    }

    fn connect(&self, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>> {
        Ok(Box::new(super::CellSink::new(self, source, environment)))
    }

    fn recover(&self, unfinished: &UnfinishedLoad, _options: &RunOptions, _context: &RunContext) -> Result<Recovered> {
        super::recover(self, unfinished)
    }
}

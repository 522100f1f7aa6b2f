//! A table of HBase or Accumulo as the target of a run.

use std::fmt::{self, Display};
use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::database_spec::{DatabaseSpec, login_properties};
use super::secret::Secrets;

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

    pub fn login(&mut self) -> Option<&mut DatabaseSpec> {
        if let Self::Accumulo { login, .. } = self { Some(login) } else { None }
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

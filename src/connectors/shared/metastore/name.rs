//! The name of a table in a Metastore.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The URL of the Hive that the site's hive-site.xml names.
pub const SITES_HIVE: &str = "hive:";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HiveTable {
    #[serde(default = "default_database")]
    pub database: String,
    pub name: String,
}

fn default_database() -> String {
    "default".to_owned()
}

impl HiveTable {
    /// `name` may be `DATABASE.TABLE`, and have backticks. Hive keeps its names in lower case.
    pub fn new(database: Option<&str>, name: &str) -> Self {
        let plain = |name: &str| name.trim().trim_matches('`').to_lowercase();
        let (database, name) = name.split_once('.').map_or((database, name), |(database, name)| (Some(database), name));
        Self { database: database.map_or_else(default_database, plain), name: plain(name) }
    }
}

impl Display for HiveTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Hive table {}.{}", self.database.escape_debug(), self.name.escape_debug())
    }
}

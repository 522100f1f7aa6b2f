//! A saved job of Sqoop 1: a tool and its flags, under the keys of Sqoop's metastore.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connectors::SinkSpec;
use crate::data::journal::JournalEntry;
use crate::data::secret::is_secret_name;
use crate::data::table_checkpoint::TableCheckpoint;
use crate::repository::HoldStep;

pub type Properties = BTreeMap<String, String>;

pub const LAST_VALUE: &str = "incremental.last.value";
const CONNECT: &str = "db.connect.string";
/// Their names sound secret, but they only say where the password is.
const POINTERS: [&str; 3] = [".password.file", ".password.alias", "password-file"];

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedJob {
    pub tool: String,
    pub properties: Properties,
    /// Hadoop's and Sqoop's settings, as `-D` gives them.
    #[serde(default)]
    pub settings: Properties,
    /// A run whose outcome is not in the last value yet.
    #[schemars(with = "Option<serde_json::Value>")]
    pub unsettled: Option<UnsettledRun>,
    /// What the last run has left beside the last value. Only a run gets it, as it takes the job, and sends the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub checkpoint: Option<Arc<TableCheckpoint>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnsettledRun {
    pub sink: SinkSpec,
    pub entry: JournalEntry,
    /// Set by the server, if that user may not act as the job's owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_by: Option<String>,
}

impl SavedJob {
    pub fn last_value(&self) -> Option<&str> {
        self.properties.get(LAST_VALUE).map(String::as_str).filter(|value| *value != "null")
    }

    pub fn holds_secret(key: &str, value: &str) -> bool {
        match key {
            CONNECT => is_secret_name(value.split_once(['?', ';']).unwrap_or_default().1) || value.contains('@'),
            _ if key.starts_with("ladle.connection-param.") => {
                is_secret_name(value.split('=').next().unwrap_or_default())
            }
            _ => {
                is_secret_name(key)
                    && !POINTERS.iter().any(|end| key.trim_end_matches(".0").ends_with(end))
                    && !key.ends_with(".require.password")
                    && !key.ends_with(".record.password")
            }
        }
    }

    /// The first key whose value holds a secret.
    pub fn secret(&self) -> Option<&str> {
        let mut all = self.properties.iter().chain(&self.settings);
        all.find(|(key, value)| Self::holds_secret(key, value)).map(|(key, _)| key.as_str())
    }
}

/// How a run keeps others from its job, and stores what it has done.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    /// Any text that is unique to this run.
    pub holder: String,
    pub step: HoldStep,
    /// Replaces the stored saved job. Only the last value and `unsettled` may change.
    pub job: Option<SavedJob>,
}

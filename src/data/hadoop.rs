//! Where a run finds Hadoop's settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secret::{SecretRef, Secrets, is_secret_name};

/// Where Hadoop's settings come from. Later sources win: folder, files, overrides.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HadoopSpec {
    /// The folder of core-site.xml and hdfs-site.xml.
    pub conf_dir: Option<PathBuf>,
    pub conf_files: Vec<PathBuf>,
    /// The hive-site.xml of a run that needs Hive. `conf_files` override it.
    pub hive_site: Option<PathBuf>,
    pub overrides: BTreeMap<String, String>,
    /// The overrides that are secret, such as S3's key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_overrides: BTreeMap<String, SecretRef>,
    /// Who owns new files in HDFS, and whose home a relative path starts from.
    pub user: String,
}

impl HadoopSpec {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn set(&mut self, key: &str, value: &str, secrets: &mut Secrets) {
        if is_secret_name(key) {
            self.secret_overrides.insert(key.to_owned(), secrets.keep(format!("hadoop.{key}"), value.to_owned()));
        } else {
            self.overrides.insert(key.to_owned(), value.to_owned());
        }
    }
}

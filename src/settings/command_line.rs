//! The settings that the command line takes from `sqoop-site.xml`, Hadoop's files and `-D`.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::section;
use super::values::{AcceptedLosses, ExecutorName, Port};
use crate::data::error::{Result, quoted};
use crate::data::losses::Acceptance;
use crate::data::yarn::Executor;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct CommandLineSettings {
    /// The losses that every command may cause, unless it is strict.
    #[serde(rename = "ladle.accept", deserialize_with = "accepted_losses")]
    pub accept: Vec<Acceptance>,
    /// Where a run's splits are read, unless a flag says so.
    #[serde(rename = "ladle.executor", deserialize_with = "executor")]
    pub executor: Option<Executor>,
    /// Whether a run writes a manifest.
    #[serde(rename = "ladle.manifest", deserialize_with = "unless_false")]
    pub manifest: bool,
    /// The folder for manifests that are not kept beside their data.
    #[serde(rename = "ladle.manifest.dir")]
    pub manifest_root: Option<String>,
    /// Whether Sqoop's Avro holds decimals as decimals, and not as strings.
    #[serde(rename = "sqoop.avro.logical_types.decimal.enable", deserialize_with = "if_true")]
    pub avro_decimals: bool,
    /// The same for Sqoop's Parquet.
    #[serde(rename = "sqoop.parquet.logical_types.decimal.enable", deserialize_with = "if_true")]
    pub parquet_decimals: bool,
    /// The precision, in both, of a number that declares none.
    #[serde(rename = "sqoop.avro.logical_types.decimal.default.precision", deserialize_with = "digits")]
    pub default_precision: Option<i64>,
    /// The scale of such a number.
    #[serde(rename = "sqoop.avro.logical_types.decimal.default.scale", deserialize_with = "digits")]
    pub default_scale: Option<i64>,
    /// Whether the columns of an HBase row key become cells too.
    #[serde(rename = "sqoop.hbase.add.row.key", deserialize_with = "if_true")]
    pub keeps_key_columns: bool,
    /// Whether a saved job keeps its password.
    #[serde(rename = "sqoop.metastore.client.record.password", deserialize_with = "if_true")]
    pub record_password: bool,
    /// Where saved jobs are, unless a flag says so.
    #[serde(rename = "sqoop.metastore.client.autoconnect.url")]
    pub metastore_url: Option<String>,
    /// The port on which `metastore` listens.
    #[serde(rename = "sqoop.metastore.server.port", deserialize_with = "port")]
    pub metastore_port: u16,
    /// The time zone of a run that reads or loads Oracle.
    #[serde(rename = "oracle.sessionTimeZone")]
    pub oracle_time_zone: Option<String>,
    /// The settings of the Teradata connector, by their whole keys.
    #[serde(skip)]
    pub teradata: BTreeMap<String, String>,
}

impl Default for CommandLineSettings {
    fn default() -> Self {
        Self {
            accept: Vec::new(),
            executor: None,
            manifest: true,
            manifest_root: None,
            avro_decimals: false,
            parquet_decimals: false,
            default_precision: None,
            default_scale: None,
            keeps_key_columns: false,
            record_password: false,
            metastore_url: None,
            metastore_port: Self::DEFAULT_METASTORE_PORT,
            oracle_time_zone: None,
            teradata: BTreeMap::new(),
        }
    }
}

impl CommandLineSettings {
    pub const DEFAULT_METASTORE_PORT: u16 = 16000;
    pub const AVRO_DECIMALS: &str = "sqoop.avro.logical_types.decimal.enable";
    pub const PARQUET_DECIMALS: &str = "sqoop.parquet.logical_types.decimal.enable";
    pub const DEFAULT_PRECISION: &str = "sqoop.avro.logical_types.decimal.default.precision";
    pub const DEFAULT_SCALE: &str = "sqoop.avro.logical_types.decimal.default.scale";
    pub const TERADATA_PREFIX: &str = "teradata.db.";

    /// Other keys are Hadoop's, and are passed over. A blank value stands for the default.
    pub fn read(values: &BTreeMap<String, String>) -> Result<Self> {
        let mut settings: Self =
            section::look_up(|key| values.get(key).filter(|value| !value.trim().is_empty()).cloned())?;
        for (key, value) in values {
            if key.starts_with(Self::TERADATA_PREFIX) {
                settings.teradata.insert(key.clone(), value.clone());
            }
        }
        Ok(settings)
    }

    /// All keys but those under [`Self::TERADATA_PREFIX`].
    pub fn keys() -> &'static [&'static str] {
        section::fields::<Self>()
    }

    /// Whether [`Self::read`] reads the key.
    pub fn has_key(key: &str) -> bool {
        Self::keys().contains(&key) || key.starts_with(Self::TERADATA_PREFIX)
    }
}

fn accepted_losses<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<Acceptance>, D::Error> {
    Ok(AcceptedLosses::deserialize(value)?.0)
}

fn executor<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Executor>, D::Error> {
    Ok(Some(ExecutorName::deserialize(value)?.0))
}

fn port<'de, D: Deserializer<'de>>(value: D) -> Result<u16, D::Error> {
    Ok(Port::deserialize(value)?.0)
}

fn digits<'de, D: Deserializer<'de>>(value: D) -> Result<Option<i64>, D::Error> {
    let text = String::deserialize(value)?;
    let count =
        text.trim().parse().map_err(|_| D::Error::custom(format!("{} is not a count of digits", quoted(&text))));
    count.map(Some)
}

/// As in Hadoop, a word that is neither true nor false stands for the default, which here is false.
fn if_true<'de, D: Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    Ok(String::deserialize(value)?.trim().eq_ignore_ascii_case("true"))
}

/// Like [`if_true`], for a setting whose default is true.
fn unless_false<'de, D: Deserializer<'de>>(value: D) -> Result<bool, D::Error> {
    Ok(!String::deserialize(value)?.trim().eq_ignore_ascii_case("false"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<CommandLineSettings> {
        CommandLineSettings::read(&pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect())
    }

    #[test]
    fn every_key_changes_a_setting_and_other_keys_change_none() {
        let pairs = [
            ("ladle.accept", "null, delimiter:city"),
            ("ladle.executor", " YARN"),
            ("ladle.manifest", "False"),
            ("ladle.manifest.dir", "/manifests"),
            (CommandLineSettings::AVRO_DECIMALS, "true "),
            (CommandLineSettings::PARQUET_DECIMALS, "true"),
            (CommandLineSettings::DEFAULT_PRECISION, "38"),
            (CommandLineSettings::DEFAULT_SCALE, " 0"),
            ("sqoop.hbase.add.row.key", "TRUE"),
            ("sqoop.metastore.client.record.password", "true"),
            ("sqoop.metastore.client.autoconnect.url", "http://metastore"),
            ("sqoop.metastore.server.port", "1"),
            ("oracle.sessionTimeZone", "Asia/Tokyo"),
        ];
        assert_eq!(CommandLineSettings::keys(), pairs.map(|(key, _)| key));
        for pair in pairs.into_iter().chain([("teradata.db.input.method", "split.by.hash")]) {
            assert!(CommandLineSettings::has_key(pair.0));
            assert_ne!(read(&[pair]).unwrap(), CommandLineSettings::default(), "{pair:?}");
        }
        let without_effect = [("fs.defaultFS", "file:///"), ("ladle.manifest.dir", " "), ("ladle.manifest", "no")];
        assert_eq!(read(&without_effect).unwrap(), CommandLineSettings::default());
    }

    #[test]
    fn a_bad_value_is_refused_under_its_key() {
        let error = read(&[("ladle.executor", "spark")]).unwrap_err();
        assert_eq!(error.to_string(), "ladle.executor: \"spark\" is not an executor. Use local or yarn");
    }
}

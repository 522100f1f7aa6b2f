//! Connectors, links, jobs and their inputs, as the server sends them.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::session::Session;
use crate::data::error::{Error, Result};
use crate::sqoop::v2::wire::configs::encode;

/// Labels and help, under `NAME.label` and `NAME.help`.
pub type Resources = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Connector {
    pub id: i64,
    pub name: String,
    pub class: String,
    pub version: String,
    pub link_config: Configs,
    /// Under `FROM` and `TO`.
    pub job_config: BTreeMap<String, Configs>,
    pub all_config_resources: Resources,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Driver {
    pub id: i64,
    pub job_config: Configs,
    pub all_config_resources: Resources,
}

/// What links and jobs share.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Head {
    pub id: i64,
    pub name: String,
    pub enabled: bool,
    pub creation_user: Option<String>,
    pub creation_date: i64,
    pub update_user: Option<String>,
    pub update_date: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Link {
    #[serde(flatten)]
    pub head: Head,
    pub connector_id: i64,
    pub connector_name: String,
    pub link_config_values: Configs,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Job {
    #[serde(flatten)]
    pub head: Head,
    pub from_link_id: i64,
    pub from_link_name: String,
    pub from_connector_name: String,
    pub from_config_values: Configs,
    pub to_link_id: i64,
    pub to_link_name: String,
    pub to_connector_name: String,
    pub to_config_values: Configs,
    pub driver_config_values: Configs,
    /// The fields that no input shows.
    pub ladle_job: Option<serde_json::Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Configs {
    pub configs: Vec<Config>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    pub name: String,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub sensitive: bool,
    pub size: Option<i64>,
    /// The choices, with commas between them.
    pub values: Option<String>,
    pub value: Option<Value>,
}

/// A name as a part of a path, where 1.99.7 encodes it twice.
pub fn in_path(name: &str) -> Result<String> {
    if name.trim().is_empty() || name == "all" {
        return Err(Error::invalid("give a name or an id. Nothing can be called \"all\" or have an empty name"));
    }
    Ok(encode(&encode(name)).replace('.', "%252E"))
}

/// The list in a reply such as `{"links": [...]}`.
pub fn only_list<T>(reply: BTreeMap<String, Vec<T>>) -> Vec<T> {
    reply.into_values().flatten().collect()
}

pub fn only_one<T>(reply: BTreeMap<String, Vec<T>>) -> Result<T> {
    only_list(reply).pop().ok_or_else(|| Error::invalid("the server's reply is empty"))
}

impl Session {
    pub fn list<T: DeserializeOwned>(&mut self, path: &str) -> Result<Vec<T>> {
        self.client()?.get(path).map(only_list)
    }

    pub fn find<T: DeserializeOwned>(&mut self, noun: &str, key: &str) -> Result<T> {
        only_one(self.client()?.get(&format!("v1/{noun}/{}", in_path(key)?))?)
    }

    pub fn driver(&mut self) -> Result<Driver> {
        self.client()?.get("v1/driver")
    }
}

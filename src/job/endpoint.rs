//! A job's source or target: where it is, how to log in, and the settings of its connector.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::data::error::Error;
use crate::data::json::typed;
use crate::data::secret::SecretRef;

/// Any other field is a setting of the connector, such as `format` for a folder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "an object with a url or a link")]
pub struct Endpoint {
    /// On a server: the name or id of the link that has the address and the login.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<LinkRef>,
    /// A database's JDBC URL, or the folder under which each table has its own folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The connector, where neither the link nor the URL tells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The schema of the tables or, in MySQL and Hive, their database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The driver's properties, `user` among them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, String>,
    /// Where the password is. A job never holds the password itself.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "without_quoting")]
    pub password: Option<PasswordSource>,
    /// The properties whose values are among a run's secrets. They are never stored.
    #[serde(skip)]
    pub secret_properties: BTreeMap<String, SecretRef>,
    #[serde(flatten)]
    pub settings: Settings,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a link is given by its name or its id")]
pub enum LinkRef {
    Id(i64),
    Name(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", expecting = "an object such as {\"file\": PATH}")]
pub enum PasswordSource {
    /// The path or URL of a file that holds it.
    File(String),
    /// On the command line: the name of an environment variable.
    Env(String),
    /// On the command line: a line for sh that prints it.
    Command(String),
    /// On the command line: its alias in Hadoop's credential providers.
    Alias(String),
}

impl PasswordSource {
    /// A server would read any other source with its own rights.
    pub fn file(&self) -> Result<&str, Error> {
        match self {
            Self::File(path) => Ok(path),
            _ => Err(Error::invalid("a server reads a secret only from a file. Give {file: PATH}, or use a link")),
        }
    }
}

/// serde would quote a word that it does not know, and that may be the password.
pub(super) fn without_quoting<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PasswordSource>, D::Error> {
    let unknown = |_| serde::de::Error::custom("a value is not an object such as {\"file\": PATH}");
    Option::deserialize(Value::deserialize(deserializer)?).map_err(unknown)
}

impl Endpoint {
    /// Replaces its own address and login by a link's.
    pub fn use_link(&mut self, id: i64) {
        let Self { schema, settings, .. } = std::mem::take(self);
        *self = Self { link: Some(LinkRef::Id(id)), schema, settings, ..Self::default() };
    }

    /// `None` also for a link that is still given by its name.
    pub fn link_id(&self) -> Option<i64> {
        match self.link {
            Some(LinkRef::Id(id)) => Some(id),
            _ => None,
        }
    }

    /// The path or URL of a table's folder. A relative `name` lies under this endpoint's URL.
    pub fn folder(&self, name: &str) -> String {
        let is_absolute = name.starts_with('/') || name.contains(":/");
        match &self.url {
            Some(parent) if !is_absolute => format!("{}/{name}", parent.strip_suffix('/').unwrap_or(parent)),
            _ => name.to_owned(),
        }
    }
}

/// A connector's own settings. The connector declares them as a struct, and only it knows what they mean.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings(Map<String, Value>);

impl Settings {
    /// Keeps the fields that differ from their defaults.
    pub fn of<T: Serialize + Default>(settings: &T) -> Self {
        let defaults = json!(T::default());
        let Value::Object(mut fields) = json!(settings) else { return Self::default() };
        fields.retain(|name, value| defaults[name] != *value);
        Self(fields)
    }

    /// The error names the field that is unknown or has the wrong type.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        typed(Value::Object(self.0.clone()))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str()
    }

    pub fn overridden_by(&self, other: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(other.0.clone()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

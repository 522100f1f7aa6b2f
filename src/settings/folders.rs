//! The server's own folders, which other paths name as `@BASEDIR@` and `@LOGDIR@`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::file::PropertiesFile;
use super::section;
use crate::data::error::{Error, Result, quoted};

/// The defaults under `ladle.user`, which are the folders of the systemd unit.
const SERVICE_DATA_DIR: &str = "/var/lib/ladle";
const SERVICE_LOG_DIR: &str = "/var/log/ladle";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The environment variables that stand in for keys that the file does not set.
#[derive(Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub struct Variables {
    state_directory: Option<String>,
    logs_directory: Option<String>,
    xdg_state_home: Option<String>,
    home: Option<String>,
    /// It stays text, since a wrong one does not matter where the file names a port.
    pub sqoop_http_port: Option<String>,
}

impl Variables {
    pub fn read(environment: Environment) -> Result<Self> {
        section::look_up(|name| environment(name).filter(|value| !value.is_empty()))
    }
}

#[derive(PartialEq, Deserialize)]
struct FolderKeys {
    #[serde(rename = "ladle.data.dir")]
    data_dir: Option<String>,
    #[serde(rename = "ladle.log.dir")]
    log_dir: Option<String>,
    #[serde(rename = "ladle.user")]
    user: Option<String>,
}

pub struct Folders {
    pub data_dir: PathBuf,
    pub log_dir: PathBuf,
    /// The account of a system service, which changes the defaults of both folders.
    pub user: Option<String>,
}

impl Folders {
    pub fn read(file: &mut PropertiesFile, variables: &Variables) -> Result<Self> {
        let keys: FolderKeys = file.section("")?;
        let data_dir = match &keys.data_dir {
            Some(folder) => absolute(folder)?,
            None => default_data_dir(variables, keys.user.is_some())?,
        };
        let log_dir = match keys.log_dir.as_ref().or(variables.logs_directory.as_ref()) {
            Some(folder) => absolute(&folder.replace("@BASEDIR@", &data_dir.to_string_lossy()))?,
            None if keys.user.is_some() && keys.data_dir.is_none() => SERVICE_LOG_DIR.into(),
            None => data_dir.join("logs"),
        };
        Ok(Self { data_dir, log_dir, user: keys.user })
    }

    pub fn keys_dir(&self) -> PathBuf {
        self.data_dir.join("keys")
    }

    /// Fills in `@BASEDIR@` and `@LOGDIR@`, and makes the path absolute.
    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        let path = path.replace("@BASEDIR@", &self.data_dir.to_string_lossy());
        absolute(&path.replace("@LOGDIR@", &self.log_dir.to_string_lossy()))
    }

    pub fn resolve_optional(&self, path: Option<String>) -> Result<Option<PathBuf>> {
        path.map(|path| self.resolve(&path)).transpose()
    }

    pub fn resolve_all(&self, paths: &[String]) -> Result<Vec<PathBuf>> {
        paths.iter().map(|path| self.resolve(path)).collect()
    }
}

fn default_data_dir(variables: &Variables, is_service: bool) -> Result<PathBuf> {
    if let Some(folder) = &variables.state_directory {
        return Ok(folder.into());
    }
    if is_service {
        return Ok(SERVICE_DATA_DIR.into());
    }
    if let Some(folder) = &variables.xdg_state_home {
        return Ok(Path::new(folder).join("ladle"));
    }
    match &variables.home {
        Some(home) => Ok(Path::new(home).join(".local/state/ladle")),
        None => Err(Error::invalid("there is no home directory to keep the repository in. Set ladle.data.dir")),
    }
}

fn absolute(path: &str) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|error| Error::invalid(format!("{} is not a path: {error}", quoted(path))).with_source(error))
}

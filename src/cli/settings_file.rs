//! `--config`, and where the settings are without it.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;

use crate::data::error::{Error, Result};
use crate::settings::{Environment, Settings};

const SYSTEM_SETTINGS: &str = "/etc/ladle/sqoop.properties";
const MAX_SETTINGS_BYTES: u64 = 1024 * 1024;

#[derive(Debug, Args)]
pub struct SettingsFile {
    /// The server's settings file [default: $SQOOP_CONF_DIR/sqoop.properties, then /etc/ladle/sqoop.properties, if present]
    #[arg(long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
}

impl SettingsFile {
    /// A file that may be there but cannot be looked at is chosen too, so that it fails instead of being passed over.
    pub fn path(&self) -> Option<PathBuf> {
        let sqoop = env::var_os("SQOOP_CONF_DIR").filter(|folder| !folder.is_empty());
        let sqoop = sqoop.map(|folder| Path::new(&folder).join("sqoop.properties"));
        let mut usual = sqoop.into_iter().chain([SYSTEM_SETTINGS.into()]);
        self.config.clone().or_else(|| usual.find(|file| file.try_exists().unwrap_or(true)))
    }

    pub fn read(&self) -> Result<Settings> {
        self.read_by(Settings::parse)
    }

    /// A mistake in the settings file must not keep anyone from stopping the server.
    pub fn read_or_place(&self) -> Result<Settings> {
        self.read().or_else(|_| self.read_by(Settings::parse_place))
    }

    fn read_by(&self, parse: fn(&[u8], Environment) -> Result<Settings>) -> Result<Settings> {
        let parse = |bytes: &[u8]| parse(bytes, &|name| env::var(name).ok());
        let Some(file) = self.path() else { return parse(&[]) };
        read_limited(&file).and_then(|bytes| parse(&bytes)).map_err(|error| error.within(file.display()))
    }
}

fn read_limited(file: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(file).and_then(|file| file.take(MAX_SETTINGS_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(Error::storage)? as u64 > MAX_SETTINGS_BYTES {
        return Err(Error::invalid(format!("a settings file may hold at most {MAX_SETTINGS_BYTES} bytes")));
    }
    Ok(bytes)
}

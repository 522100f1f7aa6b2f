//! `repositoryencryption`: encrypts every link under another key. The repository is never left unencrypted.

use clap::Args;
use tracing::{info, warn};

use crate::data::error::{Error, Result};
use crate::security::keys;
use crate::settings::{EncryptionSettings, Password, RepositorySettings, Settings};

const PREFIX: &str = "org.apache.sqoop.security.repo_encryption.";
const USE_SETTINGS: &str = "useConf";

/// With no flag, a new key is added to the key file.
#[derive(Debug, Args)]
pub struct Change {
    /// The old password, as a key of org.apache.sqoop.security.repo_encryption with its value, or `useConf`
    #[arg(short = 'F', value_name = "KEY=VALUE")]
    from: Vec<String>,
    /// The new password, as a key of org.apache.sqoop.security.repo_encryption with its value, or `useConf` [default: a new key in the key file]
    #[arg(short = 'T', value_name = "KEY=VALUE")]
    to: Vec<String>,
}

impl Change {
    pub fn apply(&self, settings: &Settings) -> Result<()> {
        let current = &settings.repository.encryption;
        let from = password("-F", &self.from, current)?;
        let to = password("-T", &self.to, current)?;
        if self.from.is_empty() && self.to.is_empty() && current.password.is_some() {
            return Err(Error::invalid(format!(
                "the settings have a password. Give the new one with -T{PREFIX}password_generator=COMMAND"
            )));
        }
        let opening = EncryptionSettings { old_password: from.or(current.old_password.clone()), ..current.clone() };
        let mut repository =
            super::open(settings, &RepositorySettings { encryption: opening, ..settings.repository.clone() })?;
        if to.is_none() {
            keys::add_key(&current.key_file)?;
        }
        let must_edit = to.as_ref().map(|to| (&to.text, to.is_command))
            != current.password.as_ref().map(|now| (&now.text, now.is_command));
        let encryption = EncryptionSettings { password: to, old_password: None, ..current.clone() };
        repository.encrypt_anew(&encryption).map_err(Error::storage)?;
        match (&encryption.password, must_edit) {
            (Some(new), true) => {
                warn!("The links are encrypted under the new password. Put it under {} in the settings.", new.key)
            }
            (None, true) => {
                warn!("The links are encrypted under a new key of the key file. Take the password out of the settings.")
            }
            (Some(_), false) => info!("The links are encrypted under the password of the settings."),
            (None, false) => info!("The links are encrypted under a new key. Back up {}.", current.key_file.display()),
        }
        Ok(())
    }
}

/// No message quotes what was given.
fn password(flag: &str, given: &[String], settings: &EncryptionSettings) -> Result<Option<Password>> {
    let mut found = None;
    for setting in given {
        match setting.split_once('=').map(|(key, text)| (key.strip_prefix(PREFIX), key, text)) {
            None if setting == USE_SETTINGS => found.clone_from(&settings.password),
            Some((Some(name @ ("password" | "password_generator")), key, text)) if !text.is_empty() => {
                found = Some(Password { key: key.to_owned(), text: text.to_owned(), is_command: name != "password" });
            }
            Some((Some(name), key, _)) if EncryptionSettings::IGNORED.contains(&name) => {
                warn!("{key} has no effect: there is one cipher.")
            }
            _ => {
                return Err(Error::invalid(format!(
                    "{flag} takes {USE_SETTINGS}, {PREFIX}password=... or {PREFIX}password_generator=..."
                )));
            }
        }
    }
    Ok(found)
}

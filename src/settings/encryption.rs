//! TLS, and the keys that seal the repository.

use std::path::{Path, PathBuf};

use super::table::{Password, Table, required};
use crate::data::error::{Error, Result, quoted};

const TLS: &str = "org.apache.sqoop.security.tls.";
const REPOSITORY: &str = "org.apache.sqoop.security.repo_encryption.";
pub const CLIENT_AUTHORITIES: &str = "ladle.tls.client.authorities";

#[derive(Debug, Clone, PartialEq)]
pub struct TlsSettings {
    /// Together they hold the server's certificate chain and its key.
    pub files: Vec<PathBuf>,
    pub store_password: Option<Password>,
    /// Where a JKS store's key has a password of its own.
    pub key_password: Option<Password>,
    pub allows_1_2: bool,
    pub client_authorities: Option<PathBuf>,
    /// Revocation lists for client certificates.
    pub revocations: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SealingSettings {
    pub key_file: PathBuf,
    /// Takes the place of the file's first key.
    pub password: Option<Password>,
    pub old_password: Option<Password>,
}

impl TlsSettings {
    pub(super) fn read(table: &mut Table) -> Result<Option<Self>> {
        let is_enabled = table.flag(&format!("{TLS}enabled"))?;
        let store = table.path(&format!("{TLS}keystore"))?;
        let pem = [table.path("ladle.tls.certificate")?, table.path("ladle.tls.key")?];
        let has_pem = pem.iter().any(Option::is_some);
        if has_pem && (store.is_some() || is_enabled == Some(false)) {
            return Err(Error::invalid(format!(
                "ladle.tls.certificate turns TLS on in place of a keystore. Remove it, or {TLS}keystore and {TLS}enabled"
            )));
        }
        let settings = Self {
            files: pem.into_iter().chain([store]).flatten().collect(),
            store_password: table.password(&format!("{TLS}keystore_password"))?,
            key_password: table.password(&format!("{TLS}keymanager_password"))?,
            allows_1_2: table.take(&format!("{TLS}protocol"), allows_1_2)?.unwrap_or(true),
            client_authorities: table.path(CLIENT_AUTHORITIES)?,
            revocations: table.path("ladle.tls.client.revocations")?,
        };
        if settings.revocations.is_some() {
            required(settings.client_authorities.as_ref(), CLIENT_AUTHORITIES, "ladle.tls.client.revocations")?;
        }
        let is_meant =
            !settings.files.is_empty() || settings.client_authorities.is_some() || settings.store_password.is_some();
        if !is_enabled.unwrap_or(is_meant) {
            return Ok(None);
        }
        required(
            settings.files.first(),
            &format!("ladle.tls.certificate or {TLS}keystore"),
            &format!("TLS ({TLS}enabled)"),
        )?;
        Ok(Some(settings))
    }
}

fn allows_1_2(protocol: &str) -> Result<bool, String> {
    match protocol.to_ascii_lowercase().as_str() {
        "tls" | "tlsv1.2" => Ok(true),
        "tlsv1.3" => Ok(false),
        _ => Err(format!("Ladle does not speak {}. Use TLSv1.2 or TLSv1.3", quoted(protocol))),
    }
}

impl SealingSettings {
    /// Sealing is always on, and has one cipher.
    pub const IGNORED: [&str; 8] = [
        "enabled",
        "hmac_algorithm",
        "cipher_algorithm",
        "cipher_key_size",
        "cipher_spec",
        "initialization_vector_size",
        "pbkdf2_algorithm",
        "pbkdf2_rounds",
    ];

    pub(super) fn read(table: &mut Table, keys_dir: &Path) -> Result<Self> {
        for name in Self::IGNORED {
            table.ignore(&format!("{REPOSITORY}{name}"));
        }
        Ok(Self {
            key_file: table.path("ladle.repository.keys")?.unwrap_or_else(|| keys_dir.join("repository.keys")),
            password: table.password(&format!("{REPOSITORY}password"))?,
            old_password: table.password("ladle.repository.old_password")?,
        })
    }
}

//! TLS, and the keys that encrypt the repository.

use std::path::PathBuf;

use serde::Deserialize;

use super::file::{PropertiesFile, required};
use super::folders::Folders;
use super::values::{Flag, Password};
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
pub struct EncryptionSettings {
    pub key_file: PathBuf,
    /// Takes the place of the file's first key.
    pub password: Option<Password>,
    pub old_password: Option<Password>,
}

#[derive(PartialEq, Deserialize)]
struct TlsKeys {
    #[serde(rename = "org.apache.sqoop.security.tls.enabled")]
    enabled: Option<Flag>,
    #[serde(rename = "org.apache.sqoop.security.tls.protocol")]
    protocol: Option<OldestProtocol>,
    #[serde(rename = "org.apache.sqoop.security.tls.keystore")]
    keystore: Option<String>,
    #[serde(rename = "org.apache.sqoop.security.tls.keystore_password")]
    store_password: Option<String>,
    #[serde(rename = "org.apache.sqoop.security.tls.keystore_password_generator")]
    store_password_command: Option<String>,
    #[serde(rename = "org.apache.sqoop.security.tls.keymanager_password")]
    key_password: Option<String>,
    #[serde(rename = "org.apache.sqoop.security.tls.keymanager_password_generator")]
    key_password_command: Option<String>,
    #[serde(rename = "ladle.tls.certificate")]
    certificate: Option<String>,
    #[serde(rename = "ladle.tls.key")]
    key: Option<String>,
    #[serde(rename = "ladle.tls.client.authorities")]
    client_authorities: Option<String>,
    #[serde(rename = "ladle.tls.client.revocations")]
    revocations: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum OldestProtocol {
    Tls12,
    Tls13,
}

impl TryFrom<String> for OldestProtocol {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "tls" | "tlsv1.2" => Ok(Self::Tls12),
            "tlsv1.3" => Ok(Self::Tls13),
            _ => Err(format!("Ladle does not support {}. Use TLSv1.2 or TLSv1.3", quoted(name))),
        }
    }
}

impl TlsSettings {
    /// `None` where TLS is off.
    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Option<Self>> {
        let keys: TlsKeys = file.section("")?;
        let has_pem = keys.certificate.is_some() || keys.key.is_some();
        if has_pem && (keys.keystore.is_some() || keys.enabled == Some(Flag(false))) {
            return Err(Error::invalid(format!(
                "ladle.tls.certificate turns TLS on in place of a keystore. Remove it, or {TLS}keystore and {TLS}enabled"
            )));
        }
        if keys.revocations.is_some() {
            required(keys.client_authorities.as_ref(), CLIENT_AUTHORITIES, "ladle.tls.client.revocations")?;
        }
        let files: Vec<_> = [keys.certificate, keys.key, keys.keystore].into_iter().flatten().collect();
        let settings = Self {
            files: folders.resolve_all(&files)?,
            store_password: Password::of(
                &format!("{TLS}keystore_password"),
                keys.store_password,
                keys.store_password_command,
            )?,
            key_password: Password::of(
                &format!("{TLS}keymanager_password"),
                keys.key_password,
                keys.key_password_command,
            )?,
            allows_1_2: keys.protocol != Some(OldestProtocol::Tls13),
            client_authorities: folders.resolve_optional(keys.client_authorities)?,
            revocations: folders.resolve_optional(keys.revocations)?,
        };
        let is_enabled = match keys.enabled {
            Some(Flag(is_enabled)) => is_enabled,
            None => !files.is_empty() || settings.client_authorities.is_some() || settings.store_password.is_some(),
        };
        if !is_enabled {
            return Ok(None);
        }
        required(files.first(), &format!("ladle.tls.certificate or {TLS}keystore"), &format!("TLS ({TLS}enabled)"))?;
        Ok(Some(settings))
    }
}

#[derive(PartialEq, Deserialize)]
struct EncryptionKeys {
    #[serde(rename = "ladle.repository.keys")]
    key_file: Option<String>,
    #[serde(rename = "org.apache.sqoop.security.repo_encryption.password")]
    password: Option<String>,
    #[serde(rename = "org.apache.sqoop.security.repo_encryption.password_generator")]
    password_command: Option<String>,
    #[serde(rename = "ladle.repository.old_password")]
    old_password: Option<String>,
    #[serde(rename = "ladle.repository.old_password_generator")]
    old_password_command: Option<String>,
}

impl EncryptionSettings {
    /// Sqoop's keys that have no effect, since encryption is always on and has one cipher.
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

    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Self> {
        file.ignore(REPOSITORY, &Self::IGNORED);
        let keys: EncryptionKeys = file.section("")?;
        Ok(Self {
            key_file: folders
                .resolve_optional(keys.key_file)?
                .unwrap_or_else(|| folders.keys_dir().join("repository.keys")),
            password: Password::of(&format!("{REPOSITORY}password"), keys.password, keys.password_command)?,
            old_password: Password::of("ladle.repository.old_password", keys.old_password, keys.old_password_command)?,
        })
    }
}

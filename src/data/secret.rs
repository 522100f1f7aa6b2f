//! Passwords, kept apart from everything that is stored or printed.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};

/// The name under which a spec asks for a secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef(String);

/// The secrets of one run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secrets(BTreeMap<SecretRef, String>);

impl Secrets {
    pub fn keep(&mut self, name: String, secret: String) -> SecretRef {
        let reference = SecretRef(name);
        self.0.insert(reference.clone(), secret);
        reference
    }

    pub fn reveal(&self, reference: &SecretRef) -> Result<&str> {
        let secret = self.0.get(reference).map(String::as_str);
        secret.ok_or_else(|| Error::invalid(format!("the secret {} was not given", reference.0)))
    }

    /// Masks the secrets in the output of another program. A short secret may be an ordinary word, and is hidden only as a setting's value.
    pub fn hide_in(&self, text: &str) -> String {
        let mut secrets: Vec<_> = self.0.values().filter(|secret| !secret.is_empty()).collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.to_owned(), |text, secret| match secret.len() {
            ..8 => text.replace(&format!("={secret}"), "=***"),
            _ => text.replace(secret, "***"),
        })
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// Whether a driver property or a Hadoop setting of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let of_clouds = [
        "access.key",
        "session.token",
        "account.key",
        "sas.fixed.token",
        "private.key",
        "gs.encryption.key",
        "client-provided-key",
    ];
    ["password", "passwd", "pwd", "secret", "accesstoken", "apikey"]
        .iter()
        .chain(&of_clouds)
        .any(|word| name.contains(word))
}

/// Whether a driver property is secret, by its name or because a private key is written into it.
pub fn is_secret(name: &str, value: &str) -> bool {
    is_secret_name(name) || (value.contains("-----BEGIN") && value.contains("PRIVATE"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_of_each_object_store_are_secret() {
        for name in [
            "fs.s3a.bucket.lake.secret.key",
            "fs.azure.account.key.lake.dfs.core.windows.net",
            "fs.azure.sas.fixed.token",
            "fs.azure.encryption.encoded.client-provided-key",
            "fs.gs.auth.service.account.private.key",
            "fs.gs.encryption.key",
        ] {
            assert!(is_secret_name(name), "{name}");
        }
        assert!(!is_secret_name("fs.gs.auth.service.account.json.keyfile"));
    }
}

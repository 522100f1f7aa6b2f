//! The addresses that a schedule's webhooks may have.

use serde::Deserialize;
use ureq::http::Uri;

use super::file::PropertiesFile;
use super::values::List;
use crate::data::error::{Error, Result};

const KEY: &str = "ladle.webhooks.allowed";

#[derive(PartialEq, Deserialize)]
struct WebhookKeys {
    #[serde(rename = "ladle.webhooks.allowed", default)]
    allowed: AllowedWebhooks,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "List")]
pub struct AllowedWebhooks(Vec<Address>);

#[derive(Debug, Clone, PartialEq)]
struct Address {
    origin: (String, String, u16),
    /// It ends with a slash.
    path: String,
}

impl Address {
    /// Refuses all that another server could read as a different host or folder.
    fn of(url: &str) -> Option<Self> {
        let url: Uri = url.parse().ok()?;
        let scheme = url.scheme_str()?;
        let authority = url.authority()?;
        let usual_port = [("http", 80), ("https", 443)].into_iter().find(|(known, _)| *known == scheme)?.1;
        let port = if authority.as_str() == authority.host() { usual_port } else { authority.port_u16()? };
        let decoded = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        if authority.as_str().contains('@') || decoded.contains("..") || decoded.contains(['\\', '%']) {
            return None;
        }
        Some(Self {
            origin: (scheme.to_owned(), authority.host().to_ascii_lowercase(), port),
            path: format!("{}/", url.path().trim_end_matches('/')),
        })
    }
}

impl TryFrom<List> for AllowedWebhooks {
    type Error = String;

    fn try_from(List(urls): List) -> Result<Self, String> {
        let mut addresses = Vec::new();
        for (index, url) in urls.iter().enumerate() {
            match Address::of(url) {
                Some(address) if !url.contains('?') => addresses.push(address),
                _ => return Err(format!("entry {} is not like https://HOST/PATH", index + 1)),
            }
        }
        Ok(Self(addresses))
    }
}

impl AllowedWebhooks {
    pub(super) fn read(file: &mut PropertiesFile) -> Result<Self> {
        Ok(file.section::<WebhookKeys>("")?.allowed)
    }

    /// No message shows the URL, which often holds a token.
    pub fn check(&self, url: &str) -> Result<()> {
        let asked = Address::of(url).ok_or_else(|| Error::invalid("it is not a plain http:// or https:// URL"))?;
        if self.0.iter().any(|allowed| allowed.origin == asked.origin && asked.path.starts_with(&allowed.path)) {
            return Ok(());
        }
        Err(Error::invalid(format!("its address is not allowed. An administrator can add it to {KEY}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_lies_under_an_allowed_address_passes() {
        let allowed = AllowedWebhooks(vec![Address::of("https://chat.example/hooks/").unwrap()]);
        for url in ["https://chat.example/hooks", "https://CHAT.example:443/hooks/a?b=c"] {
            assert!(allowed.check(url).is_ok(), "{url}");
        }
        for url in [
            "http://chat.example/hooks",
            "https://chat.example:444/hooks",
            "https://chat.example.other/hooks",
            "https://chat.example@other.example/hooks",
            "https://chat.example/hooks2",
            "https://chat.example/hooks/../admin",
            "https://chat.example/hooks/%2e%2E/admin",
            "/hooks",
        ] {
            assert!(allowed.check(url).is_err(), "{url}");
        }
    }
}

//! The hosts, database and properties of a JDBC URL.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tracing::info;

use crate::connectors::RunContext;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result, quoted};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    pub port: u16,
}

impl Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') {
            write!(f, "[{}]:{}", self.name, self.port)
        } else {
            write!(f, "{}:{}", self.name, self.port)
        }
    }
}

/// The hosts, to try in order, and the database of `jdbc:KIND:[MODE:]//HOST[:PORT][,…][/DATABASE]` or `jdbc:KIND:DATABASE`.
pub fn hosts_and_database(url: &str, default_port: u16) -> Result<(Vec<Host>, String)> {
    if url.contains([';', '(', '&']) {
        return Err(Error::invalid(
            "the URL has properties in a form that Ladle cannot read. Write //HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE",
        ));
    }
    let (hosts, database) = match url.split_once("//") {
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => ("", url.splitn(3, ':').nth(2).unwrap_or_default().trim_start_matches('/')),
    };
    let host = |text: &str| {
        let (name, port) =
            text.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((text.trim(), ""));
        let port = if port.is_empty() { Ok(default_port) } else { port.parse() };
        let port = port.map_err(|_| {
            Error::invalid(format!("the port after {} in the URL is not a number up to 65535", quoted(name)))
        })?;
        let name = if name.is_empty() { "localhost" } else { name.trim_matches(['[', ']']) };
        Ok(Host { name: name.escape_debug().to_string(), port })
    };
    Ok((
        hosts.split(',').map(host).collect::<Result<_>>()?,
        percent_decode_str(database).decode_utf8_lossy().into_owned(),
    ))
}

/// The hosts that a login goes to, exactly as a connector reads them from the URL.
pub fn hosts_of(spec: &DatabaseSpec) -> Result<Vec<String>> {
    let (hosts, _) = hosts_and_database(&spec.url, 0)?;
    Ok(hosts.iter().map(|host| host.to_string().to_lowercase()).collect())
}

/// Driver properties, in any letter case. Each is taken once, so what is left was not used.
pub struct Properties(BTreeMap<String, (String, String)>);

impl Properties {
    pub fn of(spec: &DatabaseSpec, context: &RunContext) -> Result<Self> {
        let mut all = spec.properties.clone();
        for (name, secret) in &spec.secret_properties {
            all.insert(name.clone(), context.secrets.reveal(secret)?.to_owned());
        }
        Ok(Self(all.into_iter().map(|(name, value)| (name.trim().to_ascii_lowercase(), (name, value))).collect()))
    }

    /// The value under the first of a property's names that is set.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        let found: Vec<_> = names.iter().filter_map(|name| self.0.remove(&name.to_ascii_lowercase())).collect();
        found.into_iter().next().map(|(_, value)| value)
    }

    /// One of some words, whatever its letter case, dashes and underscores.
    pub fn choice<T: Copy>(&mut self, names: &[&str], choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.take(names) else { return Ok(None) };
        let plain = |word: &str| word.trim().replace(['-', '_'], "").to_ascii_lowercase();
        match choices.iter().find(|(word, _)| plain(word) == plain(&value)) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).filter(|word| !word.is_empty()).collect();
                Err(Error::invalid(format!(
                    "the property {} cannot be {}. Use one of {}",
                    names[0],
                    quoted(value),
                    words.join(", ")
                )))
            }
        }
    }

    pub fn flag(&mut self, names: &[&str]) -> Result<Option<bool>> {
        self.choice(
            names,
            &[("true", true), ("false", false), ("yes", true), ("no", false), ("1", true), ("0", false), ("", true)],
        )
    }

    /// A number of `unit`s, where zero means no limit.
    pub fn timeout(&mut self, name: &str, unit: Duration) -> Result<Option<Duration>> {
        let parse = |value: String| match value.trim().parse::<u32>() {
            Ok(count) => Ok(unit * count),
            Err(_) => {
                Err(Error::invalid(format!("the property {name} cannot be {}. Give a whole number", quoted(value))))
            }
        };
        Ok(self.take(&[name]).map(parse).transpose()?.filter(|timeout| !timeout.is_zero()))
    }

    /// Under the names that they were given by.
    pub fn into_rest(self) -> BTreeMap<String, String> {
        self.0.into_values().collect()
    }

    pub fn report_unused(self) {
        let names: Vec<_> = self.0.into_values().map(|(name, _)| name.escape_debug().to_string()).collect();
        if !names.is_empty() {
            info!("These driver properties have no effect without a JDBC driver: {}", names.join(", "));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_is_read() {
        let read = |url| {
            let (hosts, database) = hosts_and_database(url, 5432).unwrap();
            format!("{} {database}", hosts.iter().map(Host::to_string).collect::<Vec<_>>().join(" "))
        };
        assert_eq!(read("jdbc:postgresql:shop"), "localhost:5432 shop");
        assert_eq!(read("jdbc:postgresql://[::1],b:1/my%20shop"), "[::1]:5432 b:1 my shop");
        assert_eq!(read("jdbc:mariadb:sequential://[::1]:7"), "[::1]:7 ");
        assert!(hosts_and_database("jdbc:mysql://a:x/shop", 1).is_err());
    }

    #[test]
    fn survives_fuzzing() {
        crate::fuzz::text(&["jdbc:mysql://a:1,[::1]:2/d%20b"], |url| hosts_and_database(url, 1).is_ok());
    }
}

//! Hands out the keys of `sqoop.properties` section by section. The keys that are left over are unknown.

use std::collections::{BTreeMap, BTreeSet};

use config::Value;
use serde::de::DeserializeOwned;

use super::properties;
use super::section::{self, Entry};
use crate::data::error::{Error, Result};

/// Sqoop's code reads most keys under this prefix, and its guide prints them under [`SQOOP`]. Both spellings work.
pub const SECURITY: &str = "org.apache.sqoop.security.";
pub const SQOOP: &str = "org.apache.sqoop.";

/// An unknown key that is at most this many typos away from a known one is an error.
const MAX_TYPOS: usize = 3;

pub struct PropertiesFile {
    unread: BTreeMap<String, Value>,
    /// Every key that a section has declared, in both spellings.
    pub known: BTreeSet<String>,
    /// The keys that are set and accepted, and have no effect.
    ignored: Vec<String>,
}

impl PropertiesFile {
    /// `only` chooses keys, unless it is empty.
    pub fn parse(bytes: &[u8], only: &'static [&'static str]) -> Result<Self> {
        let unread = properties::read(bytes, only)?.into_iter().collect();
        Ok(Self { unread, known: BTreeSet::new(), ignored: Vec::new() })
    }

    /// Takes the keys that consist of `prefix` and the name of a field of `T`.
    pub fn section<T: DeserializeOwned + PartialEq>(&mut self, prefix: &str) -> Result<T> {
        self.take(prefix, section::fields::<T>())
    }

    /// Takes one key whose name is not known before the file is read.
    pub fn value<T: DeserializeOwned + PartialEq>(&mut self, key: &str) -> Result<Option<T>> {
        let values: BTreeMap<String, T> = self.take("", &[key])?;
        Ok(values.into_values().next())
    }

    /// Takes all keys that start with `prefix`, by the rest of their names.
    pub fn map(&mut self, prefix: &str) -> Result<BTreeMap<String, String>> {
        let names = self.names_under(prefix);
        self.take(prefix, &names.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn take<T: DeserializeOwned + PartialEq>(&mut self, prefix: &str, fields: &[&str]) -> Result<T> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut repeated = Vec::new();
        for field in fields {
            for key in spellings(&format!("{prefix}{field}")) {
                self.known.insert(key.clone());
                let Some(value) = self.unread.remove(&key) else { continue };
                let entry = Entry { field: (*field).to_owned(), key, value };
                if entries.iter().any(|earlier| earlier.field == entry.field) {
                    repeated.push(entry);
                } else {
                    entries.push(entry);
                }
            }
        }
        let settings = section::deserialize(&entries)?;
        // Both spellings of a key may be set, if their values mean the same.
        for entry in repeated {
            let with_other_value = [&entries[..], std::slice::from_ref(&entry)].concat();
            if section::deserialize::<T>(&with_other_value)? != settings {
                let error = disagreement(&format!("{prefix}{}", entry.field), &entry.key);
                return Err(section::at_line_of(&entry.value, error));
            }
        }
        Ok(settings)
    }

    /// The rest of each unread key that starts with either spelling of `prefix`.
    pub fn names_under(&self, prefix: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for prefix in spellings(prefix) {
            names.extend(self.unread.keys().filter_map(|key| key.strip_prefix(&prefix)).map(str::to_owned));
        }
        names
    }

    /// Accepts keys of Sqoop's that have no meaning here.
    pub fn ignore(&mut self, prefix: &str, names: &[&str]) {
        for name in names {
            for key in spellings(&format!("{prefix}{name}")) {
                if self.unread.remove(&key).is_some() {
                    self.ignored.push(key.clone());
                }
                self.known.insert(key);
            }
        }
    }

    /// The keys that have no effect. An unknown key that looks like a security setting is an error, since the server
    /// might be open without it.
    pub fn unused_keys(&self) -> Result<Vec<String>> {
        for (key, value) in &self.unread {
            self.check_is_harmless(key).map_err(|error| section::at_line_of(value, error))?;
        }
        let mut unused: Vec<_> = self.ignored.iter().chain(self.unread.keys()).cloned().collect();
        unused.sort();
        Ok(unused)
    }

    fn check_is_harmless(&self, unknown_key: &str) -> Result<()> {
        let lower = unknown_key.to_ascii_lowercase();
        let distance = |known: &&String| strsim::damerau_levenshtein(&lower, &known.to_ascii_lowercase());
        let nearest = self.known.iter().min_by_key(distance).filter(|known| distance(known) <= MAX_TYPOS);
        let is_for_security =
            ["security", "authentic", "authoriz", "kerberos", "keytab"].iter().any(|word| lower.contains(word));
        // Sqoop hands these on unread, so they may hold any word.
        let is_free_form = lower.contains(".log4j.") || lower.contains(".sysprop.");
        if lower.starts_with("ladle.") || (!is_free_form && (is_for_security || nearest.is_some())) {
            let advice = nearest.map_or("Check its spelling".to_owned(), |known| format!("Did you mean {known}?"));
            return Err(Error::invalid(format!("{} is not a setting of Ladle. {advice}", unknown_key.escape_debug())));
        }
        Ok(())
    }
}

fn spellings(key: &str) -> Vec<String> {
    match key.strip_prefix(SECURITY) {
        Some(rest) => vec![key.to_owned(), format!("{SQOOP}{rest}")],
        None => vec![key.to_owned()],
    }
}

pub fn disagreement(one: &str, other: &str) -> Error {
    Error::invalid(format!("{one} and {other} disagree. Remove the one that is wrong"))
}

/// The value of a key that `purpose` cannot do without.
pub fn required<T>(value: Option<T>, key: &str, purpose: &str) -> Result<T> {
    value.ok_or_else(|| Error::invalid(format!("{purpose} needs {key}. Set it")))
}

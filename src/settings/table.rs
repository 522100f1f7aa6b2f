//! The keys that have several spellings or a form of their own. Each is taken once, so what is left over was never understood.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::data::error::{Error, Result, quoted};

/// Sqoop's code reads most keys under this prefix, and its guide prints them under [`SQOOP`].
pub const SECURITY: &str = "org.apache.sqoop.security.";
pub const SQOOP: &str = "org.apache.sqoop.";

/// How many typing slips still count as meaning a security key.
const NEAR: usize = 3;

pub struct Table<'a> {
    values: BTreeMap<String, String>,
    /// Every key that was asked for.
    known: &'a mut BTreeSet<String>,
    /// Accepted, and of no effect.
    ignored: Vec<String>,
    resolve: &'a dyn Fn(&str) -> Result<PathBuf>,
}

/// A password that the file holds, or a command that prints it.
#[derive(Clone, PartialEq)]
pub struct Password {
    /// The key that gave it.
    pub key: String,
    pub text: String,
    pub is_command: bool,
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)
    }
}

impl<'a> Table<'a> {
    pub fn new(
        values: BTreeMap<String, String>,
        resolve: &'a dyn Fn(&str) -> Result<PathBuf>,
        known: &'a mut BTreeSet<String>,
    ) -> Self {
        Self { values, known, ignored: Vec::new(), resolve }
    }

    /// The value under either spelling of a key. No message of this method quotes it.
    pub fn take<T: PartialEq>(&mut self, key: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
        let mut found: Option<T> = None;
        for spelling in spellings(key) {
            if let Some(text) = self.values.remove(&spelling) {
                let value = parse(&text).map_err(|reason| Error::invalid(format!("{spelling}: {reason}")))?;
                if found.as_ref().is_some_and(|first| *first != value) {
                    return Err(disagreement(key, &spelling));
                }
                found = Some(value);
            }
            self.known.insert(spelling);
        }
        Ok(found)
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.take(key, |text| Ok(text.to_owned()))
    }

    pub fn list(&mut self, key: &str) -> Result<Vec<String>> {
        Ok(self.take(key, |text| Ok(split_list(text)))?.unwrap_or_default())
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.take(key, |text| {
            text.to_ascii_lowercase().parse().map_err(|_| format!("{} is neither true nor false", quoted(text)))
        })
    }

    pub fn seconds(&mut self, key: &str, default: u32) -> Result<Duration> {
        let parse = |text: &str| text.parse().ok().filter(|seconds| *seconds > 0);
        let given = self.take(key, |text| parse(text).ok_or(format!("{} is no number of seconds", quoted(text))))?;
        Ok(Duration::from_secs(given.unwrap_or(default).into()))
    }

    pub fn path(&mut self, key: &str) -> Result<Option<PathBuf>> {
        self.text(key)?.map(|text| self.resolve(&text)).transpose()
    }

    pub fn resolve(&self, path: &str) -> Result<PathBuf> {
        (self.resolve)(path)
    }

    /// Under `key`, or as a command under `key_generator`.
    pub fn password(&mut self, key: &str) -> Result<Option<Password>> {
        let generator = format!("{key}_generator");
        match (self.text(key)?, self.text(&generator)?) {
            (Some(_), Some(_)) => Err(Error::invalid(format!("{key} and {generator} are both set. Remove one"))),
            (Some(text), None) => Ok(Some(Password { key: key.to_owned(), text, is_command: false })),
            (None, command) => Ok(command.map(|text| Password { key: generator, text, is_command: true })),
        }
    }

    /// The rest of each key that starts with either spelling of `prefix`.
    pub fn names_under(&self, prefix: &str) -> BTreeSet<String> {
        let under =
            |prefix: String| self.values.keys().filter_map(move |key| Some(key.strip_prefix(&prefix)?.to_owned()));
        spellings(prefix).flat_map(under).collect()
    }

    /// Accepts a key of Sqoop's that has no meaning here.
    pub fn ignore(&mut self, key: &str) {
        for spelling in spellings(key) {
            self.ignored.extend(self.values.remove(&spelling).map(|_| spelling.clone()));
            self.known.insert(spelling);
        }
    }

    /// The keys that have no meaning. One that looks meant for security is an error: it may be all that protects.
    pub fn finish(mut self) -> Result<Vec<String>> {
        for key in self.values.keys() {
            let lower = key.to_ascii_lowercase();
            let distance = |known: &&String| strsim::damerau_levenshtein(&lower, &known.to_ascii_lowercase());
            let nearest = self.known.iter().min_by_key(distance).filter(|known| distance(known) <= NEAR);
            let is_for_security =
                ["security", "authentic", "authoriz", "kerberos", "keytab"].iter().any(|word| lower.contains(word));
            // Sqoop hands these on unread, so they may hold any word.
            let is_free_form = lower.contains(".log4j.") || lower.contains(".sysprop.");
            if lower.starts_with("ladle.") || (!is_free_form && (is_for_security || nearest.is_some())) {
                let advice = nearest.map_or("Check its spelling".to_owned(), |known| format!("Did you mean {known}?"));
                return Err(Error::invalid(format!("{} is not a setting of Ladle. {advice}", key.escape_debug())));
            }
        }
        self.ignored.extend(self.values.into_keys());
        self.ignored.sort();
        Ok(self.ignored)
    }
}

fn spellings(key: &str) -> impl Iterator<Item = String> + use<> {
    [key.to_owned()].into_iter().chain(key.strip_prefix(SECURITY).map(|rest| format!("{SQOOP}{rest}")))
}

pub fn disagreement(one: &str, other: &str) -> Error {
    Error::invalid(format!("{one} and {other} disagree. Remove the one that is wrong"))
}

/// Says which key a value needs.
pub fn required<T>(value: Option<T>, key: &str, purpose: &str) -> Result<T> {
    value.ok_or_else(|| Error::invalid(format!("{purpose} needs {key}. Set it")))
}

pub fn split_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

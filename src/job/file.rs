//! A job file: YAML or JSON. A mistake is reported with its line and column, and never with a value.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Value, json};
use serde_saphyr::{Location, Spanned};

use super::Job;
use super::schedule::Schedule;
use crate::data::error::{Error, Result};
use crate::data::json::{Mistake, typed_at};

/// The fields of an endpoint, which a connector's settings stand beside.
const OF_AN_ENDPOINT: [&str; 6] = ["link", "url", "kind", "schema", "properties", "password"];
const SECRET_SOURCES: [&str; 2] = ["password", "mask_key"];

pub struct JobFile {
    text: String,
    pub tree: Value,
}

impl JobFile {
    pub fn parse(text: String) -> Result<Self> {
        // So that a table called `no` or `on` keeps its name.
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false, leading_zero_numbers_as_strings: true };
        let tree = serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
            let mut reason = format!("it is not YAML or JSON: {}", error.without_snippet());
            reason = reason.replace(", set DuplicateKeyPolicy in Options if acceptable", "");
            if error
                .location()
                .and_then(|place| text.lines().nth(place.line() as usize - 1))
                .is_some_and(|line| line.trim_start().starts_with('*'))
            {
                reason += ". Put a name that starts with * in quotes";
            }
            Error::invalid(reason)
        })?;
        Ok(Self { text, tree })
    }

    /// A spec has a `sink` where a job has a `target`.
    pub fn is_a_spec(&self) -> bool {
        self.tree.get("sink").is_some()
    }

    pub fn job(&self) -> Result<(Job, Option<Schedule>)> {
        let mut tree = self.tree.clone();
        let Some(fields) = tree.as_object_mut() else {
            return Err(Error::invalid("it is not a job. Give it a `source` and a `target`"));
        };
        let schedule = fields.shift_remove("schedule").unwrap_or_default();
        let schedule: Option<Schedule> = typed_at(schedule).map_err(|mistake| self.report(&["schedule"], mistake))?;
        if let Some(mut checked) = schedule.clone() {
            if checked.time_zone.is_empty() {
                checked.time_zone = "UTC".to_owned();
            }
            checked.first_tick_after(0).map_err(|error| self.place(&["schedule"], error))?;
        }
        if fields.get("tables").is_none_or(Value::is_null) {
            fields.insert("tables".to_owned(), json!({ "*": null }));
        }
        Ok((typed_at(tree).map_err(|mistake| self.report(&[], mistake))?, schedule))
    }

    /// For a mistake in the part of the file that `above` leads to.
    pub fn report(&self, above: &[&str], mistake: Mistake) -> Error {
        let mut path: Vec<_> = above.iter().copied().chain(mistake.path.iter().map(String::as_str)).collect();
        // Whatever is wrong there may be the secret itself.
        if let Some(end) =
            path.iter().take(2).position(|name| SECRET_SOURCES.contains(name)).filter(|_| path[0] != "tables")
        {
            path.truncate(end + 1);
            let reason = "a job file holds no secret. Give {env: NAME}, {file: PATH}, {command: LINE} or {alias: NAME}";
            return self.place(&path, Error::invalid(reason));
        }
        let others = if matches!(above, ["source" | "target"]) { &OF_AN_ENDPOINT[..] } else { &[] };
        let error = match nearest_name(&mistake.reason, others) {
            Some((unknown, nearest)) => Error::invalid(format!("{unknown}. Did you mean `{nearest}`?")),
            None => Error::invalid(&mistake.reason),
        };
        self.place(&path, error)
    }

    /// Puts the line and column of the field at `path` before an error, or those of the nearest field above it.
    pub fn place(&self, path: &[&str], error: Error) -> Error {
        let located = serde_saphyr::with_deserializer_from_str(&self.text, |text| Locator(path).deserialize(text));
        let error = if path.is_empty() { error } else { error.within(path.join(".").escape_debug()) };
        match located.ok().flatten() {
            Some(location) => error.within(format_args!("line {}, column {}", location.line(), location.column())),
            None => error,
        }
    }

    pub fn write(job: &Job) -> Result<String> {
        let mut tree = json!(job);
        let usual = json!(Job::default());
        if let Some(fields) = tree.as_object_mut() {
            fields.retain(|name, value| usual[name] != *value);
        }
        serde_saphyr::to_string(&tree).map_err(Error::internal)
    }

    pub fn schema() -> Value {
        let mut generator = schemars::generate::SchemaSettings::draft07().into_generator();
        let schedule = generator.subschema_for::<Schedule>();
        let mut schema = generator.into_root_schema_for::<Job>().to_value();
        schema["properties"]["schedule"] = schedule.to_value();
        schema["required"] = json!(["source", "target"]);
        schema
    }
}

/// serde words such an error as ``unknown field `a`, expected one of `b`, `c` ``. This gives its start, and `b` or `c`.
fn nearest_name<'a>(reason: &'a str, others: &[&'a str]) -> Option<(&'a str, &'a str)> {
    let (unknown, expected) = reason.rsplit_once(", expected ").filter(|_| reason.starts_with("unknown "))?;
    let typed = unknown.split('`').nth(1)?.to_lowercase();
    let names = expected.split('`').skip(1).step_by(2).chain(others.iter().copied());
    let distance = |name: &&str| strsim::damerau_levenshtein(name, &typed);
    Some((unknown, names.min_by_key(distance).filter(|name| distance(name) <= 2)?))
}

/// Finds the key at the end of a path of keys.
struct Locator<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Locator<'_> {
    type Value = Option<Location>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0.is_empty() {
            return IgnoredAny::deserialize(deserializer).map(|_| None);
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Locator<'_> {
    type Value = Option<Location>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("fields")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = fields.next_key::<Spanned<String>>()? {
            let is_on_path = self.0.first() == Some(&key.value.as_str());
            let below = fields.next_value_seed(Locator(if is_on_path { &self.0[1..] } else { &[] }))?;
            if is_on_path {
                found = below.or(Some(key.referenced));
            }
        }
        Ok(found)
    }
}

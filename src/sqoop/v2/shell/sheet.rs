//! A link or a job while it is filled in, and the values of its inputs as people type them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::objects::{Configs, Connector, Input, Resources};
use super::session::{Session, switch};
use crate::data::error::{Error, Result, quoted};
use crate::data::inputs::split_list;
use crate::settings::Dialect;
use crate::sqoop::v2::wire::configs::{decode, decode_list, encode, encode_list};
use crate::sqoop::v2::wire::forms::is_native;

pub struct Sheet {
    pub name: Option<String>,
    /// What the body holds beside the name and the inputs.
    pub fixed: Value,
    /// In the order of the server's verdict.
    pub sections: Vec<Section>,
}

pub struct Section {
    /// `link`, `from`, `to` or `driver`.
    pub side: &'static str,
    pub list: Configs,
    pub resources: Resources,
}

impl Section {
    pub fn text(&self, name: &str, part: &str) -> String {
        self.resources.get(&format!("{name}.{part}")).map_or(name, String::as_str).to_owned()
    }
}

impl Sheet {
    pub fn body(&self) -> Value {
        let mut body = self.fixed.clone();
        body["name"] = json!(self.name);
        for section in &self.sections {
            body[format!("{}-config-values", section.side)] = json!(section.list);
        }
        body
    }

    /// Each input with its flag, which is such as `link-linkConfig-uri`.
    pub fn inputs(&mut self) -> impl Iterator<Item = (String, &mut Input)> {
        self.sections.iter_mut().flat_map(|Section { side, list, .. }| {
            let inputs = list.configs.iter_mut().flat_map(|config| &mut config.inputs);
            inputs.map(move |input| (format!("{side}-{}", input.name.replace('.', "-")), input))
        })
    }

    /// As in Sqoop, an input that has no flag is cleared, but not one that the script's own Sqoop lacked.
    pub fn fill_from_flags(&mut self, flags: &[(String, Option<String>)], written_for: Dialect) -> Result<()> {
        for (_, input) in self.inputs() {
            if is_native(written_for, &input.name) {
                input.value = None;
            }
        }
        let known = self.inputs().map(|(flag, _)| format!("--{flag}")).collect::<Vec<_>>().join(", ");
        for (flag, value) in flags {
            // 1.99.5 has `columns`, with commas, for the list of 1.99.7.
            let as_list = flag.strip_suffix("-columns").map(|start| format!("{start}-columnList"));
            let found = self.inputs().find(|(name, _)| name.eq_ignore_ascii_case(as_list.as_ref().unwrap_or(flag)));
            let (_, input) =
                found.ok_or_else(|| Error::invalid(format!("there is no flag {} here, only {known}", quoted(flag))))?;
            let set = match (input.kind.as_str(), value) {
                _ if flags.iter().filter(|(other, _)| other == flag).count() > 1 => {
                    Err(Error::invalid("it is given twice"))
                }
                ("BOOLEAN", None) => input.set("true"),
                (_, None) => Err(Error::invalid("it needs a value")),
                ("LIST", Some(text)) if as_list.is_none() => {
                    input.value = Some(encode_list(text.split('&')).into());
                    Ok(())
                }
                ("MAP", Some(text)) => {
                    text.split('&').filter(|entry| !entry.is_empty()).try_for_each(|entry| input.put(entry))
                }
                (_, Some(text)) => input.set(text),
            };
            set.map_err(|error| error.within(format_args!("--{flag}")))?;
        }
        Ok(())
    }
}

impl Input {
    pub fn choices(&self) -> Vec<&str> {
        self.values.iter().flat_map(|values| values.split(',')).collect()
    }

    /// The value as it would be typed. A map has `entries` instead.
    pub fn shown(&self) -> String {
        let Some(Value::String(text)) = &self.value else { return String::new() };
        let shown = match self.kind.as_str() {
            "STRING" => decode(&self.name, text).ok(),
            "LIST" => decode_list(&self.name, text).ok(),
            "DATETIME" => {
                text.parse().ok().and_then(|millis| Some(Timestamp::from_millisecond(millis).ok()?.to_string()))
            }
            _ => None,
        };
        shown.unwrap_or_else(|| text.clone())
    }

    pub fn entries(&self) -> Vec<String> {
        let entries = self.value.iter().flat_map(Value::as_object).flatten();
        entries.map(|(key, value)| format!("{key} = {}", value.as_str().unwrap_or_default())).collect()
    }

    /// Sets the input from typed text. Empty text clears the input.
    pub fn set(&mut self, text: &str) -> Result<()> {
        let trimmed = text.trim();
        let unfit = |wanted: &str| Error::invalid(format!("{} is not {wanted}", quoted(text)));
        let value = match self.kind.as_str() {
            "STRING" if !text.is_empty() => encode(text),
            _ if trimmed.is_empty() => {
                self.value = None;
                return Ok(());
            }
            "INTEGER" => trimmed.parse::<i32>().map_err(|_| unfit("a whole number"))?.to_string(),
            "BOOLEAN" => switch(text)?.to_string(),
            "LIST" => encode_list(split_list(text)),
            "DATETIME" => epoch_ms(trimmed)
                .ok_or_else(|| unfit("a time such as 2015-02-27T13:05:09Z, or epoch milliseconds"))?
                .to_string(),
            "ENUM" => {
                let choices = self.choices();
                let numbered = trimmed.parse().ok().and_then(|number: usize| choices.get(number));
                let choice = numbered.or(choices.iter().find(|choice| choice.eq_ignore_ascii_case(trimmed)));
                (*choice.ok_or_else(|| unfit(&format!("one of {}", choices.join(", "))))?).to_owned()
            }
            _ => text.to_owned(),
        };
        self.value = Some(value.into());
        Ok(())
    }

    /// `KEY=VALUE` sets an entry of a map, and the key alone removes it.
    pub fn put(&mut self, entry: &str) -> Result<()> {
        let mut map = if let Some(Value::Object(map)) = self.value.take() { map } else { Map::new() };
        let is_understood = match entry.split_once('=') {
            Some((key, value)) => {
                map.insert(key.trim().to_owned(), value.trim().into());
                true
            }
            None => map.shift_remove(entry.trim()).is_some(),
        };
        self.value = Some(map.into());
        if !is_understood {
            return Err(Error::invalid("write KEY=VALUE, or a key alone to remove its entry"));
        }
        Ok(())
    }
}

/// A time without an offset is in this machine's zone.
fn epoch_ms(text: &str) -> Option<i64> {
    let local =
        || Some(text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok()?.timestamp());
    text.parse().ok().or_else(|| text.parse().ok().or_else(local).map(Timestamp::as_millisecond))
}

impl Session {
    /// Values, with the labels of their connector.
    pub fn section(&mut self, side: &'static str, list: Configs, connector: &str) -> Result<Section> {
        Ok(Section { side, list, resources: self.find::<Connector>("connector", connector)?.all_config_resources })
    }
}

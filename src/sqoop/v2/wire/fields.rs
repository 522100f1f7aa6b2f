//! Reads the fields of JSON. A message names the field and never quotes it, since it may be a password.

use std::str::FromStr;

use serde_json::{Map, Value};

use super::Result;
use crate::data::access::Principal;
use crate::data::fault::{Code, Fault};
use crate::data::stamp::Stamp;

/// The id of something that is not saved yet.
const UNSAVED: i64 = -1;

#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a Map<String, Value>);

impl<'a> Fields<'a> {
    pub fn of_body(body: &'a Value) -> Result<Self> {
        body.as_object().map(Self).ok_or_else(|| wrong_type("the body", "a JSON object"))
    }

    pub fn has(self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// `null` counts as missing.
    pub fn get(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// A blank string counts as missing.
    pub fn text(self, key: &str) -> Result<Option<&'a str>> {
        self.filled(key).map(|value| value.as_str().ok_or_else(|| wrong_type(key, "a string"))).transpose()
    }

    pub fn integer(self, key: &str) -> Result<Option<i64>> {
        self.filled(key).map(|value| integer(key, value)).transpose()
    }

    pub fn boolean(self, key: &str) -> Result<Option<bool>> {
        self.filled(key).map(|value| boolean(key, value)).transpose()
    }

    pub fn id(self, key: &str) -> Result<Option<i64>> {
        Ok(self.integer(key)?.filter(|id| *id != UNSAVED))
    }

    pub fn required_id(self, key: &str) -> Result<i64> {
        self.id(key)?.ok_or_else(|| missing(key))
    }

    /// A missing list is empty.
    pub fn objects(self, key: &str) -> Result<Vec<Self>> {
        let Some(list) = self.get(key) else { return Ok(Vec::new()) };
        let objects = list.as_array().and_then(|list| list.iter().map(|item| item.as_object().map(Self)).collect());
        objects.ok_or_else(|| wrong_type(key, "an array of objects"))
    }

    pub fn required_objects(self, key: &str) -> Result<Vec<Self>> {
        self.get(key).ok_or_else(|| missing(key)).and_then(|_| self.objects(key))
    }

    pub fn object(self, key: &str) -> Result<Self> {
        self.get(key).ok_or_else(|| missing(key))?.as_object().map(Self).ok_or_else(|| wrong_type(key, "an object"))
    }

    pub fn required_text(self, key: &str) -> Result<&'a str> {
        self.text(key)?.ok_or_else(|| missing(key))
    }

    /// The type's error lists its choices.
    pub fn choice<T: FromStr<Err = String>>(self, key: &str) -> Result<T> {
        self.required_text(key)?.parse().map_err(|choices: String| wrong_type(key, &choices))
    }

    pub fn principal(self) -> Result<Principal> {
        Ok(Principal::new(self.choice("type")?, self.required_text("name")?))
    }

    /// A missing date is now.
    pub fn stamp(self, user_key: &str, date_key: &str) -> Result<Stamp> {
        let now = Stamp::now(self.text(user_key)?);
        Ok(Stamp { epoch_ms: self.integer(date_key)?.unwrap_or(now.epoch_ms), ..now })
    }

    pub fn expect_no_id(self, code: Code) -> Result<()> {
        match self.id("id")? {
            Some(id) => Err(code.because(format_args!("the id is {id}. Leave it out or make it -1, or PUT to update"))),
            None => Ok(()),
        }
    }

    pub fn expect_id(self, in_url: i64) -> Result<()> {
        match self.id("id")?.filter(|id| *id != in_url) {
            Some(id) => {
                Err(Code::BadArgument.because(format_args!("the id is {id} in the body but {in_url} in the URL")))
            }
            None => Ok(()),
        }
    }

    /// An update that has no such key keeps the name. An id that stood in for a missing name does not become one.
    pub fn name(self, stored: Option<(i64, &Option<String>)>) -> Result<Option<String>> {
        Ok(match (stored, self.text("name")?) {
            (Some((_, name)), _) if !self.has("name") => name.clone(),
            (Some((id, None)), Some(given)) if given == id.to_string() => None,
            (_, given) => given.map(str::to_owned),
        })
    }

    fn filled(self, key: &str) -> Option<&'a Value> {
        self.get(key).filter(|value| !is_blank(value))
    }
}

pub fn is_blank(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim().is_empty())
}

pub fn integer(name: &str, value: &Value) -> Result<i64> {
    value.as_i64().or_else(|| value.as_str()?.trim().parse().ok()).ok_or_else(|| wrong_type(name, "a whole number"))
}

pub fn boolean(name: &str, value: &Value) -> Result<bool> {
    let spelled = || value.as_str()?.trim().to_ascii_lowercase().parse().ok();
    value.as_bool().or_else(spelled).ok_or_else(|| wrong_type(name, "true or false"))
}

pub fn missing(key: &str) -> Fault {
    Code::MissingKey.because(format_args!("{key} is missing"))
}

pub fn wrong_type(name: &str, expected: &str) -> Fault {
    Code::BadRequest.because(format_args!("{name} must be {expected}"))
}

/// Adds the keys that links and jobs share.
pub fn with_stamps(mut object: Value, created: &Stamp, updated: &Stamp) -> Value {
    object["creation-user"] = created.user.clone().into();
    object["creation-date"] = created.epoch_ms.into();
    object["update-user"] = updated.user.clone().into();
    object["update-date"] = updated.epoch_ms.into();
    object
}

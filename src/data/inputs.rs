//! The values that a user gave, by input name.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::catalogue::Input;

#[derive(Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum InputValue {
    Boolean(bool),
    Integer(i64),
    /// Text, a password or a choice.
    Text(String),
    Map(BTreeMap<String, String>),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs(BTreeMap<String, InputValue>);

impl Inputs {
    pub fn get(&self, input: &Input) -> Option<&InputValue> {
        self.0.get(input.name)
    }

    pub fn set(&mut self, input: &Input, value: InputValue) {
        self.0.insert(input.name.to_owned(), value);
    }

    /// `None` leaves the input unset.
    pub fn set_text(&mut self, input: &Input, text: Option<impl Into<String>>) {
        if let Some(text) = text {
            self.set(input, InputValue::Text(text.into()));
        }
    }

    /// Sets the input only to true, since an unset one means false.
    pub fn set_switch(&mut self, input: &Input, is_on: bool) {
        if is_on {
            self.set(input, InputValue::Boolean(true));
        }
    }

    pub fn remove(&mut self, input: &Input) -> Option<InputValue> {
        self.0.remove(input.name)
    }

    /// The text without the spaces around it. A blank field of a form counts as unset.
    pub fn text(&self, input: &Input) -> Option<&str> {
        self.exact_text(input).map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn exact_text(&self, input: &Input) -> Option<&str> {
        match self.get(input)? {
            InputValue::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn integer(&self, input: &Input) -> Option<i64> {
        match self.get(input)? {
            InputValue::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub fn boolean(&self, input: &Input) -> Option<bool> {
        match self.get(input)? {
            InputValue::Boolean(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn map(&self, input: &Input) -> Option<&BTreeMap<String, String>> {
        match self.get(input)? {
            InputValue::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &InputValue)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// For values that come back from storage, where only their names are known.
    pub fn set_by_name(&mut self, name: String, value: InputValue) {
        self.0.insert(name, value);
    }
}

/// Names only, because any value may hold a password.
impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// The items of a list. A comma inside double quotes or backticks divides nothing.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut open_quote = None;
    let divides = |letter: char| {
        if open_quote == Some(letter) {
            open_quote = None;
        } else if open_quote.is_none() && matches!(letter, '"' | '`') {
            open_quote = Some(letter);
        }
        letter == ',' && open_quote.is_none()
    };
    text.split(divides).map(str::trim).filter(|item| !item.is_empty()).collect()
}

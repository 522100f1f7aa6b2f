//! What to do about an error, in terms that each front end can put into its own words.

use std::borrow::Cow;
use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A sentence of advice whose placeholders name fields of a job.
///
/// `{split_by}` names a field, `{mode=replace}` a field with a fixed value, and `{accept=}` a field with this hint's
/// `value`. The command line shows a placeholder as a flag, and the server as the field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hint {
    template: Cow<'static, str>,
    /// It may come from the user, so it is never searched for placeholders.
    value: Option<String>,
}

/// A field of a job that a hint names: a table's own, such as `where`, or a path from the top, such as `target.format`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field<'a> {
    pub path: &'a str,
    pub value: Option<&'a str>,
}

/// Turns a field into the words of one front end.
pub type Wording<'a> = &'a dyn Fn(Field) -> String;

impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.value {
            Some(value) if self.path == "accept" => write!(f, "`accept: [{value}]`"),
            Some(value) => write!(f, "`{}: {value}`", self.path),
            None => write!(f, "`{}`", self.path),
        }
    }
}

impl Hint {
    pub fn new(template: &'static str) -> Self {
        Self { template: template.into(), value: None }
    }

    pub fn with_value(template: &'static str, value: impl Display) -> Self {
        Self { template: template.into(), value: Some(value.to_string()) }
    }

    /// Puts another sentence in front. Its placeholders must not use this hint's value.
    pub fn after(self, sentence: &str) -> Self {
        Self { template: format!("{sentence}. {}", self.template).into(), ..self }
    }

    pub fn worded(&self, wording: Wording) -> String {
        let mut sentence = String::new();
        let mut rest = self.template.as_ref();
        while let Some((before, placeholder, after)) = next_placeholder(rest) {
            sentence.push_str(before);
            sentence.push_str(&wording(self.field(placeholder)));
            rest = after;
        }
        sentence + rest
    }

    /// The field to change, which is the first that the hint names.
    pub fn first_field(&self) -> Option<Field<'_>> {
        next_placeholder(&self.template).map(|(_, placeholder, _)| self.field(placeholder))
    }

    fn field<'a>(&'a self, placeholder: &'a str) -> Field<'a> {
        match placeholder.split_once('=') {
            Some((path, "")) => Field { path, value: self.value.as_deref() },
            Some((path, value)) => Field { path, value: Some(value) },
            None => Field { path: placeholder, value: None },
        }
    }
}

impl Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&|field| field.to_string()))
    }
}

/// Splits a template into the text before its first placeholder, the placeholder, and the text after it.
fn next_placeholder(template: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = template.split_once('{')?;
    let (placeholder, after) = rest.split_once('}')?;
    Some((before, placeholder, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_value_is_not_taken_for_a_placeholder() {
        let hint = Hint::with_value("Give {accept=}, {mode=append} or {where}", "null:{key}");
        assert_eq!(hint.to_string(), "Give `accept: [null:{key}]`, `mode: append` or `where`");
        assert_eq!(hint.worded(&|field| format!("--{}", field.path)), "Give --accept, --mode or --where");
    }
}

//! Lists of configs, and the values of their inputs.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Result;
use super::fields::{self, Fields, wrong_type};
use super::forms::{Field, View};
use crate::data::catalogue::InputKind;
use crate::data::error::quoted;
use crate::data::fault::Code;
use crate::data::inputs::{InputValue, Inputs, split_list};
use crate::settings::Dialect;
use crate::sqoop::v2::inputs::Section;

/// Writes a list of configs, including any password in `values`. The service hands out links without passwords.
pub fn write(view: &View, values: &Inputs) -> Value {
    let has_validators = view.dialect == Dialect::V1_99_7;
    let with_validators = |mut object: Value| {
        if has_validators {
            object["validators"] = json!([]);
        }
        object
    };
    let configs = view.forms.iter().map(|form| {
        let kind = match (view.section, view.dialect) {
            (Section::Link, Dialect::V1_99_3) => "CONNECTION",
            (Section::Link, _) => "LINK",
            _ => "JOB",
        };
        let mut config = json!({ "id": form.id, "name": form.name, "type": kind });
        config["inputs"] = form.fields.iter().map(|field| with_validators(write_input(field, values))).collect();
        with_validators(config)
    });
    let configs: Value = configs.collect();
    if has_validators { with_validators(Value::from_iter([("configs", configs)])) } else { configs }
}

fn write_input(field: &Field, values: &Inputs) -> Value {
    let (kind, particular) = match field.kind {
        InputKind::Text { size } | InputKind::Password { size } => ("STRING", Some(("size", json!(size)))),
        InputKind::Integer => ("INTEGER", None),
        InputKind::Boolean => ("BOOLEAN", None),
        InputKind::Choice(choices) => ("ENUM", Some(("values", json!(choices.join(","))))),
        InputKind::Map => ("MAP", Some(("sensitive-pattern", json!("")))),
        InputKind::List => ("LIST", None),
        InputKind::DateTime => ("DATETIME", None),
    };
    let value = values.get(field.input).map(|value| match value {
        InputValue::Text(text) if field.kind == InputKind::List => encode_list(split_list(text)).into(),
        InputValue::Text(text) => encode(text).into(),
        InputValue::Integer(number) => number.to_string().into(),
        InputValue::Boolean(flag) => flag.to_string().into(),
        InputValue::Map(map) => json!(map),
    });
    let common = [
        ("id", json!(field.id)),
        ("name", json!(field.name)),
        ("type", json!(kind)),
        ("sensitive", json!(field.input.is_sensitive())),
        ("editable", json!("ANY")),
        ("overrides", json!("")),
    ];
    common.into_iter().chain(particular).chain(value.map(|value| ("value", value))).collect()
}

/// What a list of configs says.
#[derive(Default)]
pub struct Given {
    pub values: Inputs,
    /// The stored names of the inputs that it lists, with a value or without.
    pub mentioned: HashSet<&'static str>,
}

impl Given {
    /// The values after an update. It keeps those that its sender cannot have meant to clear.
    pub fn over(mut self, stored: Option<&Inputs>, view: &View) -> Inputs {
        let is_native = |name: &str| view.fields().any(|field| field.is_native && field.input.name == name);
        for (name, value) in stored.into_iter().flat_map(Inputs::iter) {
            if !self.mentioned.contains(name) && !is_native(name) {
                self.values.set_by_name(name.to_owned(), value.clone());
            }
        }
        self.values
    }
}

/// The inputs of all configs under a key, in the form of either generation.
pub fn inputs_under<'a>(parent: Fields<'a>, key: &str) -> Result<Vec<Fields<'a>>> {
    let configs = match parent.get(key).filter(|list| list.get("configs").is_some()) {
        Some(list) => Fields::of_body(list)?.objects("configs")?,
        None => parent.objects(key)?,
    };
    Ok(configs.into_iter().map(|config| config.objects("inputs")).collect::<Result<Vec<_>>>()?.concat())
}

/// Inputs are matched by name, in any config and any order. One without a name goes by its id.
pub fn read(parent: Fields, key: &str, view: &View) -> Result<Given> {
    let mut given = Given::default();
    for input in inputs_under(parent, key)? {
        let field = find_field(input, key, view);
        let value = input.get("value");
        if let Ok(field) = &field {
            given.mentioned.insert(field.input.name);
        }
        let Some(value) = value else { continue };
        let field = field?;
        if given.values.get(field.input).is_some() {
            return Err(Code::BadRequest.because(format_args!("{} is given twice", field.name)));
        }
        if let Some(value) = read_value(field, value)? {
            given.values.set(field.input, value);
        }
    }
    Ok(given)
}

fn find_field<'a>(input: Fields, key: &str, view: &'a View) -> Result<&'a Field> {
    let mut fields = view.fields().chain(&view.aliases);
    let (found, shown) = match (input.text("name")?, input.integer("id")?) {
        (Some(name), _) => (fields.find(|field| field.name.eq_ignore_ascii_case(name.trim())), quoted(name)),
        (None, Some(id)) => (fields.find(|field| field.id == id), format!("with the id {id}")),
        (None, None) => (None, "without a name".to_owned()),
    };
    found.ok_or_else(|| {
        let known = view.fields().map(|field| field.name).collect::<Vec<_>>().join(", ");
        Code::BadRequest.because(format_args!("{key} has an input {shown}, but those that it can have are {known}"))
    })
}

fn read_value(field: &Field, value: &Value) -> Result<Option<InputValue>> {
    let name = field.name;
    Ok(Some(match field.kind {
        InputKind::Text { .. } | InputKind::Password { .. } => InputValue::Text(decode(name, &text(name, value)?)?),
        _ if fields::is_blank(value) => return Ok(None),
        InputKind::Integer | InputKind::DateTime => InputValue::Integer(fields::integer(name, value)?),
        InputKind::Boolean => InputValue::Boolean(fields::boolean(name, value)?),
        InputKind::List => InputValue::Text(decode_list(name, &text(name, value)?)?),
        InputKind::Choice(choices) => {
            let given = text(name, value)?;
            let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(given.trim())).ok_or_else(|| {
                Code::NotAChoice.because(format_args!(
                    "{name} is {}, not one of {}",
                    quoted(&given),
                    choices.join(", ")
                ))
            })?;
            InputValue::Text((*choice).to_owned())
        }
        InputKind::Map => {
            let map = value.as_object();
            let map = map.ok_or_else(|| Code::NotAMap.because(format_args!("{name} must be a JSON object")))?;
            let entry = |(key, value): (&String, _)| Ok((key.clone(), text(&format!("each value of {name}"), value)?));
            InputValue::Map(map.iter().filter(|(_, value)| !value.is_null()).map(entry).collect::<Result<_>>()?)
        }
    }))
}

fn text(name: &str, value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(wrong_type(name, "a string")),
    }
}

pub fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub fn encode_list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    items.into_iter().map(encode).collect::<Vec<_>>().join("&")
}

/// As strict as Java's URLDecoder: a stray `%` shows that the text was not encoded, so its `+` would be misread.
pub fn decode(name: &str, text: &str) -> Result<String> {
    let is_escape = |rest: &str| rest.as_bytes().get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit));
    let malformed = || wrong_type(name, "form-encoded UTF-8, with %25 for % and %2B for +");
    if !text.split('%').skip(1).all(is_escape) {
        return Err(malformed());
    }
    let spaced = text.replace('+', " ");
    percent_decode_str(&spaced).decode_utf8().map(String::from).map_err(|_| malformed())
}

/// Gives the items with commas between them, and quotes around one that holds a comma.
pub fn decode_list(name: &str, text: &str) -> Result<String> {
    let whole = |item: String| if split_list(&item).len() > 1 { format!("\"{item}\"") } else { item };
    Ok(text.split('&').map(|item| decode(name, item).map(whole)).collect::<Result<Vec<_>>>()?.join(","))
}

//! One request and its reply, as a dialect sees them.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::fault::{Code, Fault};
use crate::data::json::parse_body;
use crate::service::Service;
use crate::settings::Dialect;
use crate::sqoop::v2::wire::fields::Fields;
use crate::sqoop::v2::wire::objects::Names;

pub type Result<T> = std::result::Result<T, Fault>;

/// The handler of a Sqoop 2 route. Runs on a thread that may block.
pub type Action = fn(&Call) -> Result<Answer>;
/// Paths that mean the same, each with at most one `{key}`, and what each HTTP method does there.
pub type Route = (&'static [&'static str], &'static [(&'static str, Action)]);

pub const GET: &str = "GET";
pub const POST: &str = "POST";
pub const PUT: &str = "PUT";
pub const DELETE: &str = "DELETE";

pub struct Call {
    pub service: Arc<Service>,
    pub caller: Caller,
    pub dialect: Dialect,
    /// The `{key}` of the route's pattern, decoded.
    pub key: String,
    /// The query parameters that have a value.
    pub parameters: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The body as JSON, whatever the Content-Type says, since Sqoop's client labels its JSON as a form.
    pub fn json(&self) -> Result<Value> {
        parse_body(&self.body, "Send UTF-8 or, from Sqoop's 1.99.5 client, keep names to ASCII")
    }

    /// The one object in a body such as `{"link": {...}}`.
    pub fn unwrap<'a>(&self, body: &'a Value, noun: &str) -> Result<Fields<'a>> {
        let (object, shape) = if self.dialect == Dialect::V1_99_5 {
            (body.get(noun), format!("{{\"{noun}\": {{...}}}}"))
        } else {
            let key = self.list_key(noun);
            let list = body.get(&key).and_then(Value::as_array).filter(|list| list.len() == 1);
            (list.and_then(|list| list.first()), format!("{{\"{key}\": [{{...}}]}}, with one {noun}"))
        };
        let fields = object.and_then(|object| Fields::of_body(object).ok());
        fields.ok_or_else(|| Code::MissingKey.because(format_args!("the body must be {shape}")))
    }

    pub fn one(&self, noun: &str, object: Value) -> Result<Answer> {
        match self.dialect {
            Dialect::V1_99_5 => Ok(Value::from_iter([(noun, object)]).into()),
            _ => self.list(noun, [Ok(object)]),
        }
    }

    pub fn list(&self, noun: &str, objects: impl IntoIterator<Item = Result<Value>>) -> Result<Answer> {
        Answer::list(&json!({}), &self.list_key(noun), objects)
    }

    fn list_key(&self, noun: &str) -> String {
        if self.dialect == Dialect::V1_99_3 { "all".to_owned() } else { format!("{noun}s") }
    }

    /// The names of these links or jobs, or of all. Only 1.99.7 needs any.
    pub fn names(&self, kind: ResourceKind, ids: Option<&[i64]>) -> Result<Names> {
        let named = |id: &i64| self.service.name(kind, *id).map(|name| Some((*id, name?))).transpose();
        if self.dialect != Dialect::V1_99_7 {
            return Ok(Names::new());
        }
        match ids {
            Some(ids) => ids.iter().filter_map(named).collect(),
            None => self.service.names(kind),
        }
    }
}

/// The JSON of a reply. It has `\u` escapes, because the Java client reads replies in its platform's charset.
pub struct Answer(pub String);

impl Answer {
    /// `beside`, with a list under `key`. Only one of its objects is a tree at a time, since a tree is many times
    /// the size of its text.
    pub fn list(beside: &Value, key: &str, objects: impl IntoIterator<Item = Result<Value>>) -> Result<Self> {
        let mut json = format!("{{\"{key}\":[");
        for (index, object) in objects.into_iter().enumerate() {
            json.extend([if index > 0 { "," } else { "" }, &ascii(&object?)]);
        }
        let beside = ascii(beside);
        json.extend([if beside == "{}" { "]" } else { "]," }, &beside[1..]]);
        Ok(Self(json))
    }
}

impl From<Value> for Answer {
    fn from(body: Value) -> Self {
        Self(ascii(&body))
    }
}

impl From<()> for Answer {
    fn from((): ()) -> Self {
        json!({}).into()
    }
}

fn ascii(body: &Value) -> String {
    let json = body.to_string();
    if json.is_ascii() {
        return json;
    }
    let mut escaped = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => _ = write!(escaped, "\\u{unit:04x}"),
        }
    }
    escaped
}

/// The client of 1.99.7 form-encodes a name in a path twice. `key` has been decoded once.
pub fn decoded_key(dialect: Dialect, key: String) -> String {
    if dialect != Dialect::V1_99_7 {
        return key;
    }
    percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned()
}

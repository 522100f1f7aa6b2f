//! One request, as a dialect sees it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::{Value, json};

use super::reply::Answer;
use super::tls::Tls;
use crate::data::access::ResourceKind;
use crate::data::caller::Caller;
use crate::data::fault::{Code, Fault};
use crate::data::json::typed;
use crate::service::{MAX_PAGE, Service};
use crate::settings::Dialect;
use crate::sqoop::v2::wire::fields::Fields;
use crate::sqoop::v2::wire::objects::Names;

pub type Result<T> = std::result::Result<T, Fault>;

const DEFAULT_PAGE: i64 = 100;

pub struct Call {
    pub tls: Option<Arc<Tls>>,
    pub service: Arc<Service>,
    pub caller: Caller,
    pub dialect: Dialect,
    /// The `{key}` of the route's pattern, decoded.
    pub key: String,
    pub parameters: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Call {
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// Whatever the Content-Type says, since Sqoop's client labels its JSON as a form.
    pub fn json(&self) -> Result<Value> {
        let text = str::from_utf8(&self.body).map_err(|error| {
            Code::BadRequest.because(format_args!(
                "the body is not UTF-8 at byte {}. Send UTF-8 or, from Sqoop's 1.99.5 client, keep names to ASCII",
                error.valid_up_to() + 1
            ))
        })?;
        // A syntax error tells a place and quotes nothing, so it cannot show a password.
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Code::NotJson.because(format_args!("the body is not valid JSON: {error}")))
    }

    pub fn body_as<T: serde::de::DeserializeOwned>(&self, noun: &str) -> Result<T> {
        typed(self.json()?).map_err(|cause| Code::BadRequest.because(format_args!("the body is not a {noun}: {cause}")))
    }

    pub fn number(&self, name: &str, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        let unfit =
            || Code::BadRequest.because(format_args!("{name} must be from {} to {}", range.start(), range.end()));
        let parse = |text: &str| text.parse().ok().filter(|number| range.contains(number)).ok_or_else(unfit);
        self.parameter(name).map(parse).transpose()
    }

    /// The parameters `skip` and `limit`.
    pub fn paging(&self) -> Result<(usize, usize)> {
        let limit = self.number("limit", 1..=MAX_PAGE as i64)?.unwrap_or(DEFAULT_PAGE);
        Ok((self.number("skip", 0..=i64::MAX)?.unwrap_or(0) as usize, limit as usize))
    }

    /// The one object in a body such as `{"link": {...}}`.
    pub fn unwrap<'a>(&self, body: &'a Value, noun: &str) -> Result<Fields<'a>> {
        let (object, shape) = match self.list_key(noun) {
            _ if self.dialect == Dialect::V1_99_5 => (body.get(noun), format!("{{\"{noun}\": {{...}}}}")),
            key => {
                let list = body.get(&key).and_then(Value::as_array).filter(|list| list.len() == 1);
                (list.and_then(|list| list.first()), format!("{{\"{key}\": [{{...}}]}}, with one {noun}"))
            }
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
        match ids {
            _ if self.dialect != Dialect::V1_99_7 => Ok(Names::new()),
            Some(ids) => ids.iter().filter_map(named).collect(),
            None => self.service.names(kind),
        }
    }
}

pub fn parameters(query: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

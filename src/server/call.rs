//! One request to `/api/v1`.

use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::Value;

use super::tls::Tls;
use crate::data::caller::Caller;
use crate::data::fault::{Code, Fault};
use crate::data::json::parse_body;
use crate::data::json::typed;
use crate::service::{MAX_PAGE, Service};

pub type Result<T> = std::result::Result<T, Fault>;

const DEFAULT_PAGE: i64 = 100;

pub struct Call {
    pub tls: Option<Arc<Tls>>,
    pub service: Arc<Service>,
    pub caller: Caller,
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

    /// The body as JSON, whatever the Content-Type says, since `curl -d` labels JSON as a form.
    pub fn json(&self) -> Result<Value> {
        parse_body(&self.body, "Send UTF-8")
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

    pub fn truth(&self, name: &str) -> Result<Option<bool>> {
        let unfit = |_| Code::BadRequest.because(format_args!("{name} must be true or false"));
        self.parameter(name).map(|text| text.to_lowercase().parse().map_err(unfit)).transpose()
    }

    /// The parameters `skip` and `limit`.
    pub fn paging(&self) -> Result<(usize, usize)> {
        let limit = self.number("limit", 1..=MAX_PAGE as i64)?.unwrap_or(DEFAULT_PAGE);
        Ok((self.number("skip", 0..=i64::MAX)?.unwrap_or(0) as usize, limit as usize))
    }
}

pub fn parameters(query: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

//! Replies, with the headers and the error body that each API's clients expect.

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, HttpResponseBuilder};
use serde::Serialize;
use serde_json::{Value, json};

use super::api::run_bodies::Problem;
use super::call::Result;
use crate::data::fault::{Code, Fault};
use crate::settings::Dialect;
use crate::sqoop::v2::errors::{self, ErrorReply};
use crate::sqoop::v2::rest::call as sqoop;

/// Whose conventions a path follows.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplyStyle {
    Sqoop(Dialect),
    Plain,
}

/// The JSON that an action gives.
pub struct Answer {
    json: String,
    /// Where to follow what has only been accepted so far.
    location: Option<String>,
    status: StatusCode,
}

impl Answer {
    pub fn of(body: &impl Serialize) -> Result<Self> {
        serde_json::to_string(body).map(Self::of_text).map_err(|cause| Code::Unexpected.because(cause))
    }

    fn of_text(json: String) -> Self {
        Self { json, location: None, status: StatusCode::OK }
    }

    pub fn accepted_at(self, location: String) -> Self {
        Self { location: Some(location), status: StatusCode::ACCEPTED, ..self }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

impl From<Value> for Answer {
    fn from(body: Value) -> Self {
        Self::of_text(body.to_string())
    }
}

impl From<()> for Answer {
    fn from((): ()) -> Self {
        json!({}).into()
    }
}

impl From<sqoop::Answer> for Answer {
    fn from(answer: sqoop::Answer) -> Self {
        Self::of_text(answer.0)
    }
}

pub fn success(style: ReplyStyle, Answer { json, location, status }: Answer) -> HttpResponse {
    let mut response = with_headers(style, status);
    if let Some(location) = location {
        response.insert_header((header::LOCATION, location));
    }
    response.body(json)
}

pub fn failure(style: ReplyStyle, status: StatusCode, fault: &Fault) -> HttpResponse {
    failure_with(style, status, fault, errors::reply)
}

/// For a request that has been turned away before it has reached a route.
pub fn refusal(style: ReplyStyle, status: StatusCode, fault: &Fault) -> HttpResponse {
    failure_with(style, status, fault, errors::refusal)
}

fn failure_with(
    style: ReplyStyle,
    status: StatusCode,
    fault: &Fault,
    for_sqoop: fn(Dialect, &Fault) -> ErrorReply,
) -> HttpResponse {
    let mut response = with_headers(style, status);
    let ReplyStyle::Sqoop(dialect) = style else {
        return response.body(json!(Problem { message: fault.detail.clone() }).to_string());
    };
    let ErrorReply { body, headers } = for_sqoop(dialect, fault);
    for header in headers {
        response.insert_header(header);
    }
    response.body(sqoop::Answer::from(body).0)
}

fn with_headers(style: ReplyStyle, status: StatusCode) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(status);
    response.insert_header(("cache-control", "no-store")).insert_header(("x-content-type-options", "nosniff"));
    if style == ReplyStyle::Plain {
        response.content_type("application/json");
    } else {
        for header in errors::status_headers(status.is_success()) {
            response.insert_header(header);
        }
    }
    response
}

//! Replies, with the headers and the error body that each API's clients expect.

use std::fmt::Write;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, HttpResponseBuilder};
use serde::Serialize;
use serde_json::{Value, json};

use super::api::run_bodies::Problem;
use super::call::Result;
use crate::data::fault::{Code, Fault};
use crate::settings::Dialect;

const MAX_HEADER_CHARS: usize = 1000;

/// The enums that the 1.99.5 client can load, by the start of their codes. Naming any other would crash it.
const ERROR_CLASSES: [(&str, &str); 6] = [
    ("SERVER_", "org.apache.sqoop.error.code.ServerError"),
    ("COMMON_", "org.apache.sqoop.error.code.CommonRepositoryError"),
    ("GENERIC_JDBC_", "org.apache.sqoop.error.code.GenericJdbcConnectorError"),
    ("GENERIC_HDFS_", "org.apache.sqoop.error.code.HdfsConnectorError"),
    ("SERIALIZATION_", "org.apache.sqoop.json.util.SerializationError"),
    ("MODEL_", "org.apache.sqoop.model.ModelError"),
];

/// Whose conventions a path follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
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
        serde_json::to_value(body).map(Self::from).map_err(|cause| Code::Unexpected.because(cause))
    }

    /// `beside`, with a list under `key`. Only one of its objects is a tree at a time, since a tree is many times
    /// the size of its text.
    pub fn list(beside: &Value, key: &str, objects: impl IntoIterator<Item = Result<Value>>) -> Result<Self> {
        let mut json = format!("{{\"{key}\":[");
        for (index, object) in objects.into_iter().enumerate() {
            json.extend([if index > 0 { "," } else { "" }, &ascii(&object?)]);
        }
        let beside = ascii(beside);
        json.extend([if beside == "{}" { "]" } else { "]," }, &beside[1..]]);
        Ok(Self { json, location: None, status: StatusCode::OK })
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
        Self { json: ascii(&body), location: None, status: StatusCode::OK }
    }
}

impl From<()> for Answer {
    fn from((): ()) -> Self {
        json!({}).into()
    }
}

pub fn success(manner: Manner, Answer { json, location, status }: Answer) -> HttpResponse {
    let mut response = with_headers(manner, status);
    if let Some(location) = location {
        response.insert_header((header::LOCATION, location));
    }
    response.body(json)
}

pub fn failure(manner: Manner, status: StatusCode, fault: &Fault) -> HttpResponse {
    failure_with(manner, status, fault, None)
}

/// For a request that has reached no route. Hadoop's part of a client reads these, and throws the class named.
pub fn refusal(manner: Manner, status: StatusCode, fault: &Fault) -> HttpResponse {
    let (package, class) = match fault.code {
        Code::BadToken => ("org.apache.hadoop.security.authentication.client", "AuthenticationException"),
        _ => ("org.apache.hadoop.security.authorize", "AuthorizationException"),
    };
    let exception =
        json!({ "message": fault.detail, "exception": class, "javaClassName": format!("{package}.{class}") });
    failure_with(manner, status, fault, Some(exception))
}

fn code_name(dialect: Dialect, code: Code) -> &'static str {
    use Code::{JobNotFound, LinkNotFound, MissingKey, NoJobToChange, NoLinkToChange, UnknownName};
    match (dialect, code) {
        (Dialect::V1_99_7, UnknownName | LinkNotFound | JobNotFound | NoLinkToChange | NoJobToChange) => "SERVER_0006",
        (Dialect::V1_99_7, MissingKey) => "SERIALIZATION_003",
        _ => code.name(),
    }
}

fn failure_with(manner: Manner, status: StatusCode, fault: &Fault, remote_exception: Option<Value>) -> HttpResponse {
    let Manner::Sqoop(dialect) = manner else {
        return with_headers(manner, status).body(ascii(&json!(Problem { message: fault.detail.clone() })));
    };
    let code = code_name(dialect, fault.code);
    let in_full = format!("{code}:{} - {fault}", fault.code.summary());
    let mut body = json!({
        "message": fault.detail,
        "error-code": code,
        "class": "org.apache.sqoop.common.SqoopException",
        "stack-trace": [],
    });
    match (dialect, ERROR_CLASSES.iter().find(|(prefix, _)| code.starts_with(prefix))) {
        (Dialect::V1_99_7, _) => body["error-code-message"] = json!(fault.code.summary()),
        (Dialect::V1_99_5, Some((_, class))) => body["error-code-class"] = json!(class),
        // The client then shows nothing but the message.
        _ => body["message"] = json!(in_full),
    }
    if let Some(exception) = remote_exception {
        body["RemoteException"] = exception;
    }
    let printable = |c: char| if c == ' ' || c.is_ascii_graphic() { c } else { '?' };
    let header: String = in_full.chars().take(MAX_HEADER_CHARS).map(printable).collect();
    with_headers(manner, status)
        .insert_header(("sqoop-internal-error-code", code))
        .insert_header(("sqoop-internal-error-message", header))
        .body(ascii(&body))
}

fn with_headers(manner: Manner, status: StatusCode) -> HttpResponseBuilder {
    let mut response = HttpResponse::build(status);
    response.insert_header(("cache-control", "no-store")).insert_header(("x-content-type-options", "nosniff"));
    let (code, message) = if status.is_success() { ("1000", "OK") } else { ("2000", "ERROR") };
    match manner {
        Manner::Plain => response.content_type("application/json"),
        Manner::Sqoop(_) => response
            .content_type("application/json; charset=\"UTF-8\"")
            .insert_header(("sqoop-error-code", code))
            .insert_header(("sqoop-error-message", message)),
    };
    response
}

/// JSON with `\u` escapes, because the Java client reads replies in its platform's charset.
fn ascii(body: &Value) -> String {
    let json = body.to_string();
    if json.is_ascii() {
        return json;
    }
    json.encode_utf16().fold(String::with_capacity(json.len()), |mut escaped, unit| {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => escaped.push(byte.into()),
            None => drop(write!(escaped, "\\u{unit:04x}")),
        }
        escaped
    })
}

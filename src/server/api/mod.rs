//! `/api/v1`: plain JSON for what Sqoop has no route for. One table gives both its routes and its OpenAPI document.

pub mod applying;
mod catalogue;
mod job_bodies;
mod jobs;
mod link_bodies;
mod links;
mod openapi;
mod overview;
pub mod run_bodies;
mod runs;
mod saved_jobs;
mod schedules;
mod site;
mod table;
pub mod users;

use actix_web::http::{Method, StatusCode};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::Value;

use self::link_bodies::Checked;
pub use self::table::operations;
use super::call::Result;
use super::reply::Answer;
use super::routing::{Action, DELETE, GET, POST};
use crate::data::fault::Code;
use crate::service::Page;

pub const BASE: &str = "/api/v1";

type Describe = fn(&mut SchemaGenerator) -> Schema;

/// The name, the JSON type and the meaning of a query parameter.
type Parameter = (&'static str, &'static str, &'static str);

pub struct Operation {
    pub method: Method,
    /// A name in braces is the call's key.
    pub path: &'static str,
    pub action: Action,
    id: &'static str,
    pub summary: &'static str,
    parameters: &'static [Parameter],
    body: Option<Describe>,
    status: StatusCode,
    reply: Describe,
}

impl Operation {
    const fn get<Reply: JsonSchema>(
        path: &'static str,
        id: &'static str,
        action: Action,
        summary: &'static str,
    ) -> Self {
        let reply = SchemaGenerator::subschema_for::<Reply>;
        Self { method: GET, path, action, id, summary, parameters: &[], body: None, status: StatusCode::OK, reply }
    }

    fn post(self, status: StatusCode) -> Self {
        Self { method: POST, status, ..self }
    }

    fn taking<Body: JsonSchema>(self, method: Method) -> Self {
        Self { method, body: Some(SchemaGenerator::subschema_for::<Body>), ..self }
    }

    fn delete(path: &'static str, id: &'static str, action: Action, summary: &'static str) -> Self {
        Self { method: DELETE, ..Self::get::<Value>(path, id, action, summary) }
    }

    fn with(self, parameters: &'static [Parameter]) -> Self {
        Self { parameters, ..self }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Listing<T> {
    /// The number of items on all pages together.
    total: usize,
    items: Vec<T>,
}

impl<T> From<Page<T>> for Listing<T> {
    fn from(Page { total, items }: Page<T>) -> Self {
        Self { total, items }
    }
}

fn checked(outcome: Checked) -> Result<Answer> {
    let status = if outcome.message.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    Ok(Answer::of(&outcome)?.with_status(status))
}

pub fn status_of(code: Code) -> StatusCode {
    use Code::*;
    match code {
        BadRequest | MissingKey | NotAMap | NotJson | NotAChoice | LinkHasId | JobHasId => StatusCode::BAD_REQUEST,
        AccessDenied | BadToken => StatusCode::FORBIDDEN,
        UnknownName | LinkNotFound | JobNotFound | NoLinkToChange | NoJobToChange => StatusCode::NOT_FOUND,
        WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
        LinkNotSaved | JobNotSaved | LinkInUse | JobInUse | StaleCopy | AlreadyRunning | NotRunning | JobDisabled
        | LinkDisabled | FolderNotEmpty | StageNotEmpty => StatusCode::CONFLICT,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        BadArgument | BadName | NoConnection | StatementFailed | FilesFailed => StatusCode::UNPROCESSABLE_ENTITY,
        Busy => StatusCode::TOO_MANY_REQUESTS,
        Unexpected => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

//! The OpenAPI 3.1 document, made from the table of operations and the types of their bodies.

use schemars::Schema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::run_bodies::Problem;
use super::{BASE, operations};
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;

pub fn document(_: &Call) -> Result<Answer> {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = json!({});
    let problem =
        json!({ "description": "A refusal or a failure", "content": content(generator.subschema_for::<Problem>()) });
    for operation in operations() {
        let key = operation.path.split(['{', '}']).nth(1);
        let key =
            key.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
        let query = operation.parameters.iter().map(|(name, kind, meaning)| {
            json!({ "name": name, "in": "query", "description": meaning, "schema": { "type": kind } })
        });
        let reply = json!({ "description": operation.status.canonical_reason(), "content": content((operation.reply)(&mut generator)) });
        let mut entry = json!({
            "operationId": operation.id,
            "summary": operation.summary,
            "parameters": key.into_iter().chain(query).collect::<Value>(),
            "responses": { operation.status.as_str(): reply, "default": problem },
        });
        if let Some(body) = operation.body {
            entry["requestBody"] = json!({ "required": true, "content": content(body(&mut generator)) });
        }
        paths[operation.path][operation.method.as_str().to_ascii_lowercase()] = entry;
    }
    let http = |scheme| json!({ "type": "http", "scheme": scheme });
    let schemes = json!({
        "simple": { "type": "apiKey", "in": "query", "name": "user.name" },
        "kerberos": http("negotiate"),
        "ldap": http("basic"),
        "jwt": http("bearer"),
    });
    let security: Value = schemes.as_object().into_iter().flatten().map(|(name, _)| json!({ name: [] })).collect();
    Ok(Answer::from(json!({
        "openapi": "3.1.0",
        "info": { "title": "Ladle", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": BASE }],
        "security": security,
        "paths": paths,
        "components": { "schemas": for_the_server(generator.take_definitions(true)), "securitySchemes": schemes },
    })))
}

fn content(mut schema: Schema) -> Value {
    // `true` is a valid schema for any value, but generators of clients take only `{}`.
    schema.ensure_object();
    json!({ "application/json": { "schema": schema } })
}

/// Leaves out the fields and choices that a server refuses, whose descriptions start with "On the command line".
fn for_the_server(mut schemas: Map<String, Value>) -> Map<String, Value> {
    let is_taken =
        |part: &Value| !part["description"].as_str().is_some_and(|text| text.starts_with("On the command line"));
    for schema in schemas.values_mut() {
        if let Some(Value::Object(fields)) = schema.get_mut("properties") {
            fields.retain(|_, field| is_taken(field));
        }
        let choices = schema["oneOf"].as_array().map(Vec::as_slice).unwrap_or_default();
        if let [only] = choices.iter().filter(|choice| is_taken(choice)).collect::<Vec<_>>()[..]
            && choices.len() > 1
        {
            *schema = only.clone();
        }
    }
    schemas
}

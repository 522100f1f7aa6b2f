//! Roles and privileges.

use serde_json::{Value, json};

use super::grammar::{ACTION, Flag, PRINCIPAL, PRINCIPAL_TYPE, RESOURCE, RESOURCE_TYPE, ROLE, WITH_GRANT};
use super::objects::in_path;
use super::parsing::Arguments;
use super::screen::{print_table, say};
use super::session::Session;
use crate::data::error::Result;

const BASE: &str = "v1/authorization";
const OF_PRINCIPAL: [(&str, &Flag); 2] = [("principal_name", &PRINCIPAL), ("principal_type", &PRINCIPAL_TYPE)];

pub fn show_roles(session: &mut Session, given: &Arguments) -> Result<()> {
    show(session, given, "roles", &OF_PRINCIPAL, [("Role Name", "name")])
}

pub fn show_principals(session: &mut Session, given: &Arguments) -> Result<()> {
    given.required(&ROLE)?;
    show(
        session,
        given,
        "principals",
        &[("role_name", &ROLE)],
        [("Principal Name", "name"), ("Principal Type", "type")],
    )
}

pub fn show_privileges(session: &mut Session, given: &Arguments) -> Result<()> {
    principal(given)?;
    let query = [OF_PRINCIPAL, [("resource_name", &RESOURCE), ("resource_type", &RESOURCE_TYPE)]].concat();
    let columns = [
        ("Action", "action"),
        ("Resource Name", "resource-name"),
        ("Resource Type", "resource-type"),
        ("With Grant", "with-grant-option"),
    ];
    show(session, given, "privileges", &query, columns)
}

/// Each column has its title, and its key in the reply.
fn show<const N: usize>(
    session: &mut Session,
    given: &Arguments,
    list: &str,
    query: &[(&str, &'static Flag)],
    columns: [(&str, &str); N],
) -> Result<()> {
    let pairs = query.iter().filter_map(|(name, flag)| Some((name, given.value(flag)?)));
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let found: Vec<Value> = session.list(&format!("{BASE}/{list}?{query}"))?;
    print_table(columns.map(|(title, _)| title), found.iter().map(|object| columns.map(|(_, key)| cell(&object[key]))));
    Ok(())
}

pub fn create_role(session: &mut Session, given: &Arguments) -> Result<()> {
    let role = given.required(&ROLE)?;
    send(session, "POST", "roles/create", Some(&json!({ "roles": [{ "name": role }] })))?;
    say!("New role was successfully created with name {role}");
    Ok(())
}

pub fn delete_role(session: &mut Session, given: &Arguments) -> Result<()> {
    send(session, "DELETE", &format!("roles/{}", in_path(given.required(&ROLE)?)?), None)
}

pub fn set_role(session: &mut Session, given: &Arguments, grants: bool) -> Result<()> {
    let role = given.required(&ROLE)?;
    change(session, given, grants, "roles", json!({ "name": role }), &format!("role {role}"))
}

pub fn set_privilege(session: &mut Session, given: &Arguments, grants: bool) -> Result<()> {
    let action = given.required(&ACTION)?;
    let kind = given.required(&RESOURCE_TYPE)?;
    let name = given.required(&RESOURCE)?;
    let privilege = json!({ "action": action, "resource-type": kind, "resource-name": name, "with-grant-option": given.has(&WITH_GRANT) });
    change(session, given, grants, "privileges", privilege, &format!("action {action} on resource {kind} {name}"))
}

fn change(session: &mut Session, given: &Arguments, grants: bool, list: &str, object: Value, what: &str) -> Result<()> {
    let (kind, name) = principal(given)?;
    let [route, done, toward] = if grants { ["grant", "Granted", "to"] } else { ["revoke", "Revoked", "from"] };
    let body = json!({ list: [object], "principals": [{ "type": kind, "name": name }] });
    send(session, "PUT", &format!("{list}/{route}"), Some(&body))?;
    say!("{done} {what} {toward} principal {kind} {name} successfully");
    Ok(())
}

fn principal(given: &Arguments) -> Result<(&str, &str)> {
    Ok((given.required(&PRINCIPAL_TYPE)?, given.required(&PRINCIPAL)?))
}

fn send(session: &mut Session, method: &str, path: &str, body: Option<&Value>) -> Result<()> {
    session.client()?.call::<Value>(method, &format!("{BASE}/{path}"), body).map(drop)
}

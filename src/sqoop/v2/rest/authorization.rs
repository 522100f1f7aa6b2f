//! The routes of roles and privileges. They came with Sqoop 1.99.6, and clash with no dialect.

use std::str::FromStr;

use serde_json::{Value, json};

use super::call::Answer;
use super::call::{Call, Result};
use super::call::{DELETE, GET, POST, PUT, Route};
use crate::data::access::{NamedPrivilege, Principal};
use crate::sqoop::v2::wire::fields::{Fields, missing, wrong_type};

pub static ROUTES: &[Route] = &[
    (&["/v1/authorization/roles"], &[(GET, roles)]),
    (&["/v1/authorization/roles/create"], &[(POST, create_roles)]),
    (&["/v1/authorization/roles/grant"], &[(PUT, |call| set_members(call, true))]),
    (&["/v1/authorization/roles/revoke"], &[(PUT, |call| set_members(call, false))]),
    (&["/v1/authorization/roles/{key}"], &[(DELETE, drop_role)]),
    (&["/v1/authorization/principals"], &[(GET, members)]),
    (&["/v1/authorization/privileges"], &[(GET, privileges)]),
    (&["/v1/authorization/privileges/grant"], &[(PUT, |call| set_privileges(call, true))]),
    (&["/v1/authorization/privileges/revoke"], &[(PUT, |call| set_privileges(call, false))]),
];

fn roles(call: &Call) -> Result<Answer> {
    let of = named_in_query(call, "principal")?.map(|(kind, name)| Principal::new(kind, name));
    let roles = call.service.roles(of.as_ref(), &call.caller)?;
    Ok(json!({ "roles": roles.iter().map(|name| json!({ "name": name })).collect::<Value>() }).into())
}

fn create_roles(call: &Call) -> Result<Answer> {
    call.service.create_roles(&read_roles(Fields::of_body(&call.json()?)?)?, &call.caller).map(Answer::from)
}

fn drop_role(call: &Call) -> Result<Answer> {
    call.service.drop_role(&call.key, &call.caller).map(Answer::from)
}

fn set_members(call: &Call, are_members: bool) -> Result<Answer> {
    let body = call.json()?;
    let body = Fields::of_body(&body)?;
    call.service.set_members(&read_roles(body)?, &read_principals(body)?, are_members, &call.caller).map(Answer::from)
}

fn members(call: &Call) -> Result<Answer> {
    let members = call.service.members(present("role_name", call.parameter("role_name"))?, &call.caller)?;
    let write = |member: &Principal| json!({ "name": member.name, "type": member.kind.name() });
    Ok(json!({ "principals": members.iter().map(write).collect::<Value>() }).into())
}

fn privileges(call: &Call) -> Result<Answer> {
    let (kind, name) = present("principal_name", named_in_query(call, "principal")?)?;
    let found =
        call.service.privileges(&Principal::new(kind, name), named_in_query(call, "resource")?, &call.caller)?;
    let write = |privilege: &NamedPrivilege| {
        json!({
            "resource-name": privilege.name,
            "resource-type": privilege.kind.name(),
            "action": privilege.action.name(),
            "with-grant-option": privilege.may_grant,
        })
    };
    Ok(json!({ "privileges": found.iter().map(write).collect::<Value>() }).into())
}

/// A revoke that has no `privileges` takes them all.
fn set_privileges(call: &Call, are_held: bool) -> Result<Answer> {
    let body = call.json()?;
    let body = Fields::of_body(&body)?;
    let principals = read_principals(body)?;
    if !are_held && body.get("privileges").is_none() {
        return call.service.revoke_all_privileges(&principals, &call.caller).map(Answer::from);
    }
    let read = |fields: Fields| {
        Ok(NamedPrivilege {
            kind: fields.choice("resource-type")?,
            name: fields.required_text("resource-name")?.to_owned(),
            action: fields.choice("action")?,
            may_grant: fields.boolean("with-grant-option")?.unwrap_or(false),
        })
    };
    call.service
        .set_privileges(&principals, &read_list(body, "privileges", read)?, are_held, &call.caller)
        .map(Answer::from)
}

/// 1.99.6 creates one `role`, and 1.99.7 a list of `roles`.
fn read_roles(body: Fields) -> Result<Vec<String>> {
    let read = |role: Fields| Ok(role.required_text("name")?.to_owned());
    match body.get("role") {
        Some(role) => Ok(vec![read(Fields::of_body(role)?)?]),
        None => read_list(body, "roles", read),
    }
}

fn read_principals(body: Fields) -> Result<Vec<Principal>> {
    read_list(body, "principals", |fields| fields.principal())
}

fn read_list<T>(body: Fields, key: &str, read: impl Fn(Fields) -> Result<T>) -> Result<Vec<T>> {
    present(key, Some(body.objects(key)?).filter(|objects| !objects.is_empty()))?.into_iter().map(read).collect()
}

/// The parameters `WHAT_type` and `WHAT_name`, which come together or not at all.
fn named_in_query<'a, K: FromStr<Err = String>>(call: &'a Call, what: &str) -> Result<Option<(K, &'a str)>> {
    let kind_key = format!("{what}_type");
    let name_key = format!("{what}_name");
    match (call.parameter(&kind_key), call.parameter(&name_key)) {
        (None, None) => Ok(None),
        (kind, name) => Ok(Some((choice(&kind_key, kind)?, present(&name_key, name)?))),
    }
}

fn choice<T: FromStr<Err = String>>(key: &str, text: Option<&str>) -> Result<T> {
    present(key, text)?.parse().map_err(|choices: String| wrong_type(key, &choices))
}

fn present<T>(key: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| missing(key))
}

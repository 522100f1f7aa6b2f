//! Roles and their members.

use std::collections::BTreeSet;

use diesel::prelude::*;

use super::privileges::{held_by, parse};
use super::schema::{role_members, roles};
use super::{Database, Repository, Result, is_duplicate};
use crate::data::access::{PUBLIC_ROLE, Principal, PrincipalKind};
use crate::data::error::quoted;
use crate::data::fault::Code;

#[diesel::dsl::auto_type(no_type_alias)]
fn memberships_of<'a>(principal: &'a Principal) -> _ {
    let (kind, name): (&'a str, &'a str) = (principal.kind.name(), &principal.name);
    role_members::table.filter(role_members::principal_kind.eq(kind)).filter(role_members::principal_name.eq(name))
}

impl Repository {
    pub fn create_roles(&self, names: &[String]) -> Result<()> {
        self.write(|database| {
            for name in names {
                match diesel::insert_into(roles::table).values(roles::name.eq(name)).execute(database) {
                    Err(error) if is_duplicate(&error) => {
                        return Err(Code::BadArgument.because(format_args!("there is a role {} already", quoted(name))));
                    }
                    inserted => inserted?,
                };
            }
            Ok(())
        })
    }

    /// Deletes a role with its members, its own memberships and its privileges.
    pub fn delete_role(&self, name: &str) -> Result<()> {
        let role = Principal::new(PrincipalKind::Role, name);
        self.write(|database| {
            expect_role(database, name)?;
            diesel::delete(roles::table.find(name)).execute(database)?;
            diesel::delete(memberships_of(&role)).execute(database)?;
            Ok(diesel::delete(held_by(&role)).execute(database).map(drop)?)
        })
    }

    pub fn find_roles(&self) -> Result<Vec<String>> {
        self.read(|database| Ok(roles::table.select(roles::name).order(roles::name).load(database)?))
    }

    /// The roles granted directly to a principal.
    pub fn find_roles_of(&self, principal: &Principal) -> Result<Vec<String>> {
        self.read(|database| roles_of(database, principal))
    }

    pub fn find_members(&self, role: &str) -> Result<Vec<Principal>> {
        self.read(|database| {
            expect_role(database, role)?;
            members_of(database, role)
        })
    }

    /// These principals, and every role that they have, directly or through another role.
    pub fn with_roles(&self, mut waiting: Vec<Principal>) -> Result<BTreeSet<Principal>> {
        let key = waiting.clone();
        let read = |database: &mut Database| {
            let mut found = BTreeSet::new();
            while let Some(principal) = waiting.pop() {
                if !found.contains(&principal) {
                    let roles = roles_of(database, &principal)?;
                    waiting.extend(roles.into_iter().map(|role| Principal::new(PrincipalKind::Role, role)));
                    found.insert(principal);
                }
            }
            Ok(found)
        };
        self.remembered(&self.memos.roles, key, || self.read(read))
    }

    pub fn set_members(&self, roles: &[String], principals: &[Principal], are_members: bool) -> Result<()> {
        self.write(|database| {
            for principal in principals {
                expect_principal(database, principal)?;
            }
            for role in roles {
                expect_role(database, role)?;
                for principal in principals {
                    if are_members {
                        insert_member(database, role, principal)?;
                    } else {
                        delete_member(database, role, principal)?;
                    }
                }
            }
            Ok(())
        })
    }
}

pub(super) fn members_of(database: &mut Database, role: &str) -> Result<Vec<Principal>> {
    let columns = (role_members::principal_kind, role_members::principal_name);
    let rows = role_members::table.filter(role_members::role.eq(role)).select(columns).order(columns);
    rows.load::<(String, String)>(database)?
        .into_iter()
        .map(|(kind, name)| Ok(Principal::new(parse(&kind)?, name)))
        .collect()
}

pub(super) fn insert_member(database: &mut Database, role: &str, member: &Principal) -> Result<()> {
    delete_member(database, role, member)?;
    let row = (
        role_members::role.eq(role),
        role_members::principal_kind.eq(member.kind.name()),
        role_members::principal_name.eq(&member.name),
    );
    Ok(diesel::insert_into(role_members::table).values(row).execute(database).map(drop)?)
}

fn delete_member(database: &mut Database, role: &str, member: &Principal) -> Result<()> {
    Ok(diesel::delete(memberships_of(member).filter(role_members::role.eq(role))).execute(database).map(drop)?)
}

fn roles_of(database: &mut Database, principal: &Principal) -> Result<Vec<String>> {
    Ok(memberships_of(principal).select(role_members::role).order(role_members::role).load(database)?)
}

fn expect_role(database: &mut Database, name: &str) -> Result<()> {
    let found = roles::table.find(name).select(roles::name).first::<String>(database).optional()?;
    found.map(drop).ok_or_else(|| Code::UnknownName.because(format_args!("there is no role {}", quoted(name))))
}

/// Any user or group may exist, but a role must.
pub(super) fn expect_principal(database: &mut Database, principal: &Principal) -> Result<()> {
    let is_stored = principal.kind == PrincipalKind::Role && principal.name != PUBLIC_ROLE;
    if is_stored { expect_role(database, &principal.name) } else { Ok(()) }
}

//! The settings of each authentication handler.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::file::{PropertiesFile, required};
use super::folders::Folders;
use super::values::{Flag, List, Seconds};
use crate::data::error::Result;

pub const KERBEROS_HTTP: &str = "org.apache.sqoop.security.authentication.kerberos.http.";
pub const LDAP: &str = "ladle.authentication.ldap.";
pub const JWT: &str = "ladle.authentication.jwt.";
pub const PROGRAM: &str = "ladle.authentication.program.";
pub const CUSTOM: &str = "ladle.authentication.custom.";

#[derive(Debug, Clone, PartialEq)]
pub struct KerberosSettings {
    /// Each may hold `_HOST`, and `*` is every HTTP principal of the keytab.
    pub principals: Vec<String>,
    pub keytab: PathBuf,
    pub cookie_lifetime: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LdapSettings {
    pub url: String,
    /// Holds `{user}`.
    pub user_dn: String,
    pub start_tls: Option<bool>,
    pub authorities: Option<PathBuf>,
    pub group_base: Option<String>,
    pub group_filter: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct JwtSettings {
    pub keys: KeySetPlace,
    pub authorities: Option<PathBuf>,
    pub issuer: String,
    pub audience: String,
    pub user_claim: String,
    pub groups_claim: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum KeySetPlace {
    File(PathBuf),
    Url(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProgramSettings {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub timeout: Duration,
}

#[derive(Clone, PartialEq)]
pub struct CustomSettings {
    pub name: String,
    pub options: BTreeMap<String, String>,
}

/// The options may hold secrets.
impl std::fmt::Debug for CustomSettings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(PartialEq, Deserialize)]
struct KerberosKeys {
    #[serde(rename = "org.apache.sqoop.security.authentication.kerberos.http.principal", default)]
    principals: List,
    #[serde(rename = "org.apache.sqoop.security.authentication.kerberos.http.keytab")]
    keytab: Option<String>,
    #[serde(rename = "ladle.authentication.cookie.seconds")]
    cookie_lifetime: Option<Seconds<1>>,
}

impl KerberosSettings {
    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Self> {
        let keys: KerberosKeys = file.section("")?;
        required(keys.principals.0.first(), &format!("{KERBEROS_HTTP}principal"), "KERBEROS")?;
        Ok(Self {
            principals: keys.principals.0,
            keytab: folders.resolve(&required(keys.keytab, &format!("{KERBEROS_HTTP}keytab"), "KERBEROS")?)?,
            cookie_lifetime: keys.cookie_lifetime.unwrap_or(Seconds::new(10 * 60 * 60)).0,
        })
    }
}

/// The keys under [`LDAP`].
#[derive(PartialEq, Deserialize)]
struct LdapKeys {
    url: Option<String>,
    #[serde(rename = "user.dn")]
    user_dn: Option<UserDn>,
    starttls: Option<Flag>,
    authorities: Option<String>,
    #[serde(rename = "group.base")]
    group_base: Option<String>,
    #[serde(rename = "group.filter")]
    group_filter: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct UserDn(String);

impl TryFrom<String> for UserDn {
    type Error = &'static str;

    fn try_from(template: String) -> Result<Self, Self::Error> {
        if !template.contains("{user}") {
            return Err("it must hold {user}, as in uid={user},ou=people,dc=example,dc=com");
        }
        Ok(Self(template))
    }
}

impl LdapSettings {
    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Self> {
        const GROUP_FILTER: &str = "(|(member={dn})(uniqueMember={dn})(memberUid={user}))";
        let keys: LdapKeys = file.section(LDAP)?;
        if keys.group_filter.is_some() {
            required(keys.group_base.as_ref(), &format!("{LDAP}group.base"), &format!("{LDAP}group.filter"))?;
        }
        Ok(Self {
            url: required(keys.url, &format!("{LDAP}url"), "LDAP")?,
            user_dn: required(keys.user_dn, &format!("{LDAP}user.dn"), "LDAP")?.0,
            start_tls: keys.starttls.map(|flag| flag.0),
            authorities: folders.resolve_optional(keys.authorities)?,
            group_base: keys.group_base,
            group_filter: keys.group_filter.unwrap_or_else(|| GROUP_FILTER.to_owned()),
        })
    }
}

/// The keys under [`JWT`].
#[derive(PartialEq, Deserialize)]
struct JwtKeys {
    #[serde(rename = "keys")]
    key_set: Option<String>,
    authorities: Option<String>,
    issuer: Option<String>,
    audience: Option<String>,
    #[serde(rename = "user.claim")]
    user_claim: Option<String>,
    #[serde(rename = "groups.claim")]
    groups_claim: Option<String>,
}

impl JwtSettings {
    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Self> {
        let keys: JwtKeys = file.section(JWT)?;
        let key_set = required(keys.key_set, &format!("{JWT}keys"), "JWT")?;
        Ok(Self {
            keys: if key_set.contains("://") {
                KeySetPlace::Url(key_set)
            } else {
                KeySetPlace::File(folders.resolve(&key_set)?)
            },
            authorities: folders.resolve_optional(keys.authorities)?,
            issuer: required(keys.issuer, &format!("{JWT}issuer"), "JWT")?,
            audience: required(keys.audience, &format!("{JWT}audience"), "JWT")?,
            user_claim: keys.user_claim.unwrap_or_else(|| "sub".to_owned()),
            groups_claim: keys.groups_claim,
        })
    }
}

/// The keys under [`PROGRAM`].
#[derive(PartialEq, Deserialize)]
struct ProgramKeys {
    command: Option<Command>,
    seconds: Option<Seconds<1>>,
}

/// A command line, quoted as for a shell.
#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Command {
    program: String,
    arguments: Vec<String>,
}

impl TryFrom<String> for Command {
    type Error = &'static str;

    fn try_from(line: String) -> Result<Self, Self::Error> {
        let mut words = shlex::split(&line).ok_or("a quote is not closed")?.into_iter();
        Ok(Self { program: words.next().ok_or("it names no program")?, arguments: words.collect() })
    }
}

impl ProgramSettings {
    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Self> {
        let keys: ProgramKeys = file.section(PROGRAM)?;
        let command = required(keys.command, &format!("{PROGRAM}command"), "PROGRAM")?;
        Ok(Self {
            program: folders.resolve(&command.program)?,
            arguments: command.arguments,
            timeout: keys.seconds.unwrap_or(Seconds::new(5)).0,
        })
    }
}

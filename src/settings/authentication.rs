//! Which handlers tell who is calling, and what each of them is given.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::table::{Table, disagreement, required, split_list};
use crate::data::error::{Error, Result, quoted};

pub const TYPE: &str = "org.apache.sqoop.security.authentication.type";
pub const HANDLER: &str = "org.apache.sqoop.security.authentication.handler";
const KERBEROS: &str = "org.apache.sqoop.security.authentication.kerberos.";
const OURS: &str = "ladle.authentication.";

#[derive(Debug, Clone, PartialEq)]
pub struct AuthenticationSettings {
    /// In the order in which they are asked. Never empty, and SIMPLE stands alone.
    pub handlers: Vec<HandlerSettings>,
    /// The server's own identity. SIMPLE has none, since it would lend it to anyone.
    pub login: Option<LoginSettings>,
    /// Whether a job reaches HDFS as the user who started it, and not as the server.
    pub jobs_run_as_caller: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum HandlerSettings {
    Simple { allow_anonymous: bool },
    Kerberos(KerberosSettings),
    Ldap(LdapSettings),
    Jwt(JwtSettings),
    Certificate,
    Program(ProgramSettings),
    Custom(CustomSettings),
}

#[derive(Debug, Clone, PartialEq)]
pub struct LoginSettings {
    /// May hold `_HOST`.
    pub principal: String,
    pub keytab: PathBuf,
}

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

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Simple,
    Kerberos,
    Ldap,
    Jwt,
    Certificate,
    Program,
    Custom,
}

/// Each with its name, and the prefix of the keys that only it reads.
const KINDS: [(Kind, &str, Option<&str>); 7] = [
    (Kind::Simple, "SIMPLE", None),
    (Kind::Kerberos, "KERBEROS", Some("org.apache.sqoop.security.authentication.kerberos.http.")),
    (Kind::Ldap, "LDAP", Some("ladle.authentication.ldap.")),
    (Kind::Jwt, "JWT", Some("ladle.authentication.jwt.")),
    (Kind::Certificate, "CERTIFICATE", None),
    (Kind::Program, "PROGRAM", Some("ladle.authentication.program.")),
    (Kind::Custom, "CUSTOM", Some("ladle.authentication.custom.")),
];

/// What the handler key names.
#[derive(PartialEq)]
struct Class {
    kind: Kind,
    /// Only a custom handler keeps its name.
    name: String,
}

impl AuthenticationSettings {
    pub fn is_simple(&self) -> bool {
        matches!(self.handlers[..], [HandlerSettings::Simple { .. }])
    }

    pub(super) fn read(table: &mut Table) -> Result<Self> {
        let class = table.take(HANDLER, |name| Ok(class(name)))?;
        let kinds = match (table.take(TYPE, kinds)?, &class) {
            (Some(kinds), Some(class)) if !kinds.contains(&class.kind) => return Err(disagreement(TYPE, HANDLER)),
            (Some(kinds), _) => kinds,
            (None, class) => vec![class.as_ref().map_or(Kind::Simple, |class| class.kind)],
        };
        refuse_orphans(table, &kinds)?;
        let handlers = kinds.iter().map(|kind| handler(*kind, class.as_ref(), table)).collect::<Result<_>>()?;
        let login = login(table, kinds.contains(&Kind::Kerberos))?;
        let as_caller = table.flag(&format!("{KERBEROS}proxyuser"))?;
        if kinds == [Kind::Simple] && login.is_some() {
            return Err(Error::invalid(format!(
                "{KERBEROS}keytab is set, but the authentication is SIMPLE, under which anyone could use it. Set {TYPE}"
            )));
        }
        ANONYMOUS.iter().for_each(|key| table.ignore(key));
        table.ignore("org.apache.sqoop.security.authentication.default.user");
        Ok(Self { handlers, login, jobs_run_as_caller: as_caller.unwrap_or(true) })
    }
}

fn kinds(list: &str) -> Result<Vec<Kind>, String> {
    let find = |name: &String| {
        let found = KINDS.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name));
        let known = KINDS.map(|(_, name, _)| name).join(", ");
        found.map(|(kind, ..)| *kind).ok_or(format!("there is no type {}. Use one or more of {known}", quoted(name)))
    };
    match split_list(list).iter().map(find).collect::<Result<Vec<_>, _>>()? {
        kinds if kinds.is_empty() => Err("it is empty. Name a type, such as KERBEROS".to_owned()),
        kinds if kinds.len() > 1 && kinds.contains(&Kind::Simple) => {
            Err("SIMPLE believes everyone, so it cannot stand beside another type".to_owned())
        }
        kinds if (1..kinds.len()).any(|index| kinds[..index].contains(&kinds[index])) => {
            Err("it names a type twice".to_owned())
        }
        kinds => Ok(kinds),
    }
}

/// Sqoop's package is `security.Authentication` in 1.99.5, `security.authentication` later, and `security` before.
fn class(name: &str) -> Class {
    let lower = name.to_ascii_lowercase();
    let in_sqoop = lower.strip_prefix("org.apache.sqoop.security.");
    match in_sqoop.map(|rest| rest.trim_start_matches("authentication.")) {
        Some("simpleauthenticationhandler") => Class { kind: Kind::Simple, name: String::new() },
        Some("kerberosauthenticationhandler") => Class { kind: Kind::Kerberos, name: String::new() },
        _ => Class { kind: Kind::Custom, name: name.to_owned() },
    }
}

/// The settings of a handler that is not switched on show that the type was forgotten.
fn refuse_orphans(table: &Table, kinds: &[Kind]) -> Result<()> {
    for (kind, name, prefix) in KINDS {
        let Some(prefix) = prefix.filter(|_| !kinds.contains(&kind)) else { continue };
        if let Some(rest) = table.names_under(prefix).first() {
            return Err(Error::invalid(format!(
                "{prefix}{} is set, but {TYPE} does not name {name}. Add it there, or remove the key",
                rest.escape_debug()
            )));
        }
    }
    Ok(())
}

const ANONYMOUS: [&str; 2] = ["org.apache.sqoop.security.authentication.anonymous", "org.apache.sqoop.anonymous"];

fn handler(kind: Kind, class: Option<&Class>, table: &mut Table) -> Result<HandlerSettings> {
    Ok(match kind {
        Kind::Simple => match (table.flag(ANONYMOUS[0])?, table.flag(ANONYMOUS[1])?) {
            (Some(one), Some(other)) if one != other => return Err(disagreement(ANONYMOUS[0], ANONYMOUS[1])),
            (one, other) => HandlerSettings::Simple { allow_anonymous: one.or(other).unwrap_or(true) },
        },
        Kind::Kerberos => HandlerSettings::Kerberos(kerberos(table)?),
        Kind::Ldap => HandlerSettings::Ldap(ldap(table)?),
        Kind::Jwt => HandlerSettings::Jwt(jwt(table)?),
        Kind::Certificate => HandlerSettings::Certificate,
        Kind::Program => HandlerSettings::Program(program(table)?),
        Kind::Custom => {
            let class = required(class.filter(|class| class.kind == Kind::Custom), HANDLER, "CUSTOM")?;
            let mut options = BTreeMap::new();
            for name in table.names_under(&format!("{OURS}custom.")) {
                options.extend(table.text(&format!("{OURS}custom.{name}"))?.map(|value| (name, value)));
            }
            HandlerSettings::Custom(CustomSettings { name: class.name.clone(), options })
        }
    })
}

fn login(table: &mut Table, is_needed: bool) -> Result<Option<LoginSettings>> {
    let [principal_key, keytab_key] = ["principal", "keytab"].map(|name| format!("{KERBEROS}{name}"));
    let principal = table.text(&principal_key)?;
    let keytab = table.path(&keytab_key)?;
    if principal.is_none() && keytab.is_none() && !is_needed {
        return Ok(None);
    }
    Ok(Some(LoginSettings {
        principal: required(principal, &principal_key, "Kerberos")?,
        keytab: required(keytab, &keytab_key, "Kerberos")?,
    }))
}

fn kerberos(table: &mut Table) -> Result<KerberosSettings> {
    let [principal_key, keytab_key] = ["principal", "keytab"].map(|name| format!("{KERBEROS}http.{name}"));
    let principals = Some(table.list(&principal_key)?).filter(|principals| !principals.is_empty());
    Ok(KerberosSettings {
        principals: required(principals, &principal_key, "KERBEROS")?,
        keytab: required(table.path(&keytab_key)?, &keytab_key, "KERBEROS")?,
        cookie_lifetime: table.seconds(&format!("{OURS}cookie.seconds"), 10 * 60 * 60)?,
    })
}

fn ldap(table: &mut Table) -> Result<LdapSettings> {
    const GROUP_FILTER: &str = "(|(member={dn})(uniqueMember={dn})(memberUid={user}))";
    let key = |name: &str| format!("{OURS}ldap.{name}");
    let template = |text: &str| match text.contains("{user}") {
        true => Ok(text.to_owned()),
        false => Err("it must hold {user}, as in uid={user},ou=people,dc=example,dc=com".to_owned()),
    };
    let group_base = table.text(&key("group.base"))?;
    let group_filter = table.text(&key("group.filter"))?;
    if group_filter.is_some() {
        required(group_base.as_ref(), &key("group.base"), &key("group.filter"))?;
    }
    Ok(LdapSettings {
        url: required(table.text(&key("url"))?, &key("url"), "LDAP")?,
        user_dn: required(table.take(&key("user.dn"), template)?, &key("user.dn"), "LDAP")?,
        start_tls: table.flag(&key("starttls"))?,
        authorities: table.path(&key("authorities"))?,
        group_base,
        group_filter: group_filter.unwrap_or_else(|| GROUP_FILTER.to_owned()),
    })
}

fn jwt(table: &mut Table) -> Result<JwtSettings> {
    let key = |name: &str| format!("{OURS}jwt.{name}");
    let mut needed = |name: &str| required(table.text(&key(name))?, &key(name), "JWT");
    let keys = needed("keys")?;
    let issuer = needed("issuer")?;
    let audience = needed("audience")?;
    Ok(JwtSettings {
        keys: if keys.contains("://") { KeySetPlace::Url(keys) } else { KeySetPlace::File(table.resolve(&keys)?) },
        authorities: table.path(&key("authorities"))?,
        issuer,
        audience,
        user_claim: table.text(&key("user.claim"))?.unwrap_or_else(|| "sub".to_owned()),
        groups_claim: table.text(&key("groups.claim"))?,
    })
}

fn program(table: &mut Table) -> Result<ProgramSettings> {
    let key = format!("{OURS}program.command");
    let words = |line: &str| shlex::split(line).filter(|words| !words.is_empty()).ok_or("a quote is not closed".into());
    let mut arguments = required(table.take(&key, words)?, &key, "PROGRAM")?;
    Ok(ProgramSettings {
        program: table.resolve(&arguments.remove(0))?,
        arguments,
        timeout: table.seconds(&format!("{OURS}program.seconds"), 5)?,
    })
}

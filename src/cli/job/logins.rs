//! A job file's addresses and secrets: URLs as the databases' own clients take them, and where each password is.

use std::env;
use std::process::{Command, Stdio};

use nix::unistd::{User, getuid};

use crate::connectors::check_url;
use crate::connectors::hive::config::SITES_HIVE;
use crate::connectors::iceberg::config::is_rest;
use crate::connectors::shared::login::{DatabaseSpec, kind_of_url};
use crate::data::error::{Error, Result, quoted};
use crate::data::secret::Secrets;
use crate::job::{Endpoint, PasswordSource, Side};
use crate::runner::password_file;
use crate::sqoop::v1::context::ToolContext;
use crate::sqoop::v1::passwords;

/// No JDBC URL has this kind.
const REST_CATALOG: &str = "REST catalog";
/// The scheme of a client's URL, and what follows `jdbc:` for it.
const SCHEMES: [(&str, &str); 5] = [
    ("postgresql", "postgresql"),
    ("postgres", "postgresql"),
    ("mysql", "mysql"),
    ("mariadb", "mariadb"),
    ("sqlite", "sqlite"),
];
/// A property as a client spells it, and as the JDBC driver does.
const SPELLINGS: [(&str, &str); 4] = [
    ("application_name", "ApplicationName"),
    ("channel_binding", "channelBinding"),
    ("connect_timeout", "connectTimeout"),
    ("ssl-mode", "sslMode"),
];
/// A variable of `psql`, and the property that it gives where the URL does not.
const OF_POSTGRESQL: [(&str, &str); 8] = [
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGCHANNELBINDING", "channelBinding"),
    ("PGOPTIONS", "options"),
];

/// `None` unless it is a database's.
pub fn jdbc_url(url: &str) -> Option<String> {
    let url = url.trim();
    if kind_of_url(url).is_some() {
        return Some(url.to_owned());
    }
    let (scheme, rest) = url.split_once(':')?;
    let (_, kind) = SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme))?;
    let rest = if *kind == "sqlite" { rest.strip_prefix("//").unwrap_or(rest) } else { rest };
    Some(format!("jdbc:{kind}:{rest}"))
}

/// Takes the secrets out of a database's URL and properties. Tells whether there were any.
pub fn take_secrets(endpoint: &mut Endpoint, side: Side, secrets: &mut Secrets) -> Result<bool> {
    name_hives_database(endpoint)?;
    if let Some(url) = endpoint.url.as_deref().filter(|url| is_rest(url)) {
        DatabaseSpec::parsed(url, endpoint.properties.clone(), side.name(), secrets).put_into(endpoint);
        return Ok(!endpoint.secret_properties.is_empty());
    }
    let Some(url) = endpoint.url.as_deref().and_then(jdbc_url) else { return Ok(false) };
    let is_native = endpoint.url.as_deref().and_then(kind_of_url).is_none();
    let mut login = DatabaseSpec::new(&url, std::mem::take(&mut endpoint.properties), side.name(), secrets);
    if is_native {
        for (of_client, of_driver) in SPELLINGS {
            if let Some(value) = login.properties.remove(of_client) {
                login.properties.insert(of_driver.to_owned(), value);
            }
        }
        if kind_of_url(&login.url).as_deref() == Some("postgresql") {
            login.url = with_postgresql_address(&login.url);
        }
    }
    check_url(&login).map_err(|error| error.within(format_args!("the {}", side.name())))?;
    let had_secrets = !login.secret_properties.is_empty();
    login.put_into(endpoint);
    Ok(had_secrets)
}

/// `hive:shop` is short for the URL `hive:` with the schema `shop`.
fn name_hives_database(endpoint: &mut Endpoint) -> Result<()> {
    let named = endpoint.url.as_deref().and_then(|url| url.trim().strip_prefix(SITES_HIVE));
    let Some(database) = named.filter(|database| !database.is_empty()).map(str::to_owned) else { return Ok(()) };
    if database.contains('/') || endpoint.schema.is_some() {
        return Err(Error::invalid(
            "Hive's address is hive:DATABASE, with no schema beside it. hive-site.xml names the host",
        ));
    }
    endpoint.url = Some(SITES_HIVE.to_owned());
    endpoint.schema = Some(database);
    Ok(())
}

fn with_postgresql_address(url: &str) -> String {
    let address = url.strip_prefix("jdbc:postgresql://").unwrap_or_default();
    let (host, database) = address.split_once('/').unwrap_or((address, ""));
    let or_variable =
        |given: &str, name| if given.is_empty() { env::var(name).unwrap_or_default() } else { given.to_owned() };
    let mut host = or_variable(host, "PGHOST");
    if host.is_empty() {
        host = "localhost".to_owned();
    }
    if let Some(port) = env::var("PGPORT").ok().filter(|_| !host.contains(':')) {
        host = format!("{host}:{port}");
    }
    format!("jdbc:postgresql://{host}/{}", or_variable(database, "PGDATABASE"))
}

/// Reads the endpoint's password, and fills in what the database's own client would take from the environment.
pub fn complete(endpoint: &mut Endpoint, side: Side, context: &mut ToolContext) -> Result<()> {
    let kind_of = |url: &str| if is_rest(url) { Some(REST_CATALOG.to_owned()) } else { kind_of_url(url) };
    let Some(kind) = endpoint.url.as_deref().and_then(kind_of) else { return Ok(()) };
    if let Some(path) = endpoint.url.as_deref().and_then(|url| url.strip_prefix("jdbc:sqlite:")) {
        // A job knows its own tables by their source's URL, which must not mean another file in another folder.
        let path = std::path::absolute(path.strip_prefix("file:").unwrap_or(path));
        let path = path.map_err(|_| Error::invalid(format!("the {} names no SQLite file", side.name())))?;
        endpoint.url = Some(format!("jdbc:sqlite:{}", path.display()));
    }
    let mut more = Vec::new();
    if let Some(source) = &endpoint.password {
        let password = read(source, context).map_err(|error| error.within(format_args!("{}.password", side.name())))?;
        more.push(("password", password));
    }
    let variables = match kind.as_str() {
        "postgresql" => &OF_POSTGRESQL[..],
        "mysql" | "mariadb" => &[("MYSQL_PWD", "password")],
        REST_CATALOG => &[("LADLE_CATALOG_PASSWORD", "password")],
        _ => &[],
    };
    more.extend(variables.iter().filter_map(|(variable, name)| Some((*name, env::var(variable).ok()?))));
    if !variables.is_empty() && kind != REST_CATALOG {
        more.extend(User::from_uid(getuid()).ok().flatten().map(|user| ("user", user.name)));
    }
    for (name, value) in more {
        let mut given = endpoint.properties.keys().chain(endpoint.secret_properties.keys());
        if given.any(|given| given.eq_ignore_ascii_case(name)) {
            continue;
        }
        if name == "password" {
            let reference = context.run.secrets.keep(format!("{}.password", side.name()), value);
            endpoint.secret_properties.insert(name.to_owned(), reference);
        } else {
            endpoint.properties.insert(name.to_owned(), value);
        }
    }
    Ok(())
}

pub fn read(source: &PasswordSource, context: &ToolContext) -> Result<String> {
    match source {
        PasswordSource::File(path) => passwords::from_file(&super::local_if_dotted(path)?, context),
        PasswordSource::Alias(alias) => passwords::from_alias(alias, context),
        PasswordSource::Env(name) => {
            env::var(name).map_err(|_| Error::invalid(format!("the variable {} is not set", quoted(name))))
        }
        PasswordSource::Command(line) => {
            let mut shell = Command::new("sh");
            let output = shell.args(["-c", line]).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
            let output = output.map_err(|error| Error::invalid(format!("cannot run its command: {error}")))?;
            if !output.status.success() {
                return Err(Error::invalid(format!("its command has ended with {}", output.status)));
            }
            password_file::decode(&output.stdout, "the command's output")
        }
    }
}

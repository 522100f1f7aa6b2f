//! Where the repository is, by Sqoop's own keys.

use std::fmt;
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::table::{Password, Table};
use crate::data::error::{Error, Result, quoted};

const JDBC: &str = "org.apache.sqoop.repository.jdbc.";

/// The properties of PostgreSQL's JDBC driver, with their names in libpq.
const PROPERTIES: [(&str, &str); 11] = [
    ("user", "user"),
    ("password", "password"),
    ("sslmode", "sslmode"),
    ("sslrootcert", "sslrootcert"),
    ("sslcert", "sslcert"),
    ("sslkey", "sslkey"),
    ("sslpassword", "sslpassword"),
    ("gssEncMode", "gssencmode"),
    ("kerberosServerName", "krbsrvname"),
    ("connectTimeout", "connect_timeout"),
    ("ApplicationName", "application_name"),
];

#[derive(Debug, Clone, PartialEq)]
pub enum RepositoryPlace {
    Sqlite(PathBuf),
    Postgres {
        /// For libpq, with the login in it.
        url: Password,
        /// The hosts and the database.
        address: String,
        /// A plain name, which needs no quotes.
        schema: String,
    },
}

impl fmt::Display for RepositoryPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(f),
            Self::Postgres { address, .. } => write!(f, "postgresql://{address}"),
        }
    }
}

impl RepositoryPlace {
    /// No message shows the URL, since it may hold a password.
    pub(super) fn read(table: &mut Table) -> Result<Self> {
        let url =
            table.text(&format!("{JDBC}url"))?.unwrap_or_else(|| "jdbc:sqlite:@BASEDIR@/repository.db".to_owned());
        if let Some(file) = url.strip_prefix("jdbc:sqlite:").filter(|file| !file.is_empty()) {
            ["user", "password"].iter().for_each(|name| table.ignore(&format!("{JDBC}{name}")));
            return table.resolve(file).map(Self::Sqlite);
        }
        if let Some(rest) = url.strip_prefix("jdbc:postgresql://") {
            return postgres(rest, table);
        }
        let advice = match url.starts_with("jdbc:derby:") {
            true => {
                "Ladle cannot open Derby. Remove the key, and bring the links and jobs over: with Sqoop 1.99.6 or later by \
                     `sqoop2-tool repositorydump --include-sensitive -o FILE` and `ladle tool repositoryload -i FILE`, \
                     and with any Sqoop by `ladle tool repositorycopy --from URL` while it runs"
            }
            false => "Use jdbc:postgresql://HOST/DATABASE or jdbc:sqlite:FILE, or remove the key",
        };
        Err(Error::invalid(format!("{JDBC}url is of a kind that Ladle lacks. {advice}")))
    }
}

fn postgres(url: &str, table: &mut Table) -> Result<RepositoryPlace> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    if address.contains(['@', ';', '&']) {
        return Err(Error::invalid(format!("{JDBC}url must be jdbc:postgresql://HOST/DATABASE?NAME=VALUE&NAME=VALUE")));
    }
    let mut given =
        vec![("connectTimeout".to_owned(), "10".to_owned()), ("ApplicationName".to_owned(), "ladle".to_owned())];
    for name in ["user", "password"] {
        given.extend(table.text(&format!("{JDBC}{name}"))?.map(|value| (name.to_owned(), value)));
    }
    for name in table.names_under(&format!("{JDBC}properties.")) {
        given.extend(table.text(&format!("{JDBC}properties.{name}"))?.map(|value| (name, value)));
    }
    given.extend(form_urlencoded::parse(query.as_bytes()).into_owned());

    let mut schema = "ladle".to_owned();
    let mut options = Vec::new();
    for (name, value) in given {
        match PROPERTIES.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
            Some((_, option)) => options.push(format!("{option}={}", utf8_percent_encode(&value, NON_ALPHANUMERIC))),
            // First, so that an sslmode wins over it.
            None if name == "ssl" => {
                options.splice(..0, (value != "false").then(|| "sslmode=verify-full".to_owned())).for_each(drop)
            }
            None if name == "currentSchema"
                && value.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') =>
            {
                schema = value
            }
            None => {
                let known = PROPERTIES.map(|(name, _)| name).join(", ");
                return Err(Error::invalid(format!(
                    "the repository cannot use the property {}. It takes {known}, ssl, and a plain name as currentSchema",
                    quoted(name)
                )));
            }
        }
    }
    let text = format!("postgresql://{address}?{}", options.join("&"));
    let url = Password { key: format!("{JDBC}url"), text, is_command: false };
    Ok(RepositoryPlace::Postgres { url, address: address.to_owned(), schema })
}

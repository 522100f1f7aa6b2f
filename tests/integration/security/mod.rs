//! Kerberos, the other handlers, rights, TLS, encryption and the audit log.

mod command_line;
mod databases;
mod encryption;
pub mod fixture;
mod handlers;
mod hdfs;
mod java_client;
mod jwt;
mod ldap;
mod negotiate;
mod rights;
mod startup;
mod tls;
mod tokens;

use self::fixture::Backend;

const BACKEND: Backend = Backend::Sqlite;

#[allow(clippy::duplicate_mod)]
#[path = "."]
mod on_postgresql {
    use super::{Backend, fixture};

    const BACKEND: Backend = Backend::Postgres;

    mod rights;
    mod tokens;
}

//! The one list of sources, the one list of targets, and the one list of databases that need no JDBC driver.

use std::ops::{Deref, DerefMut};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::config::{Config, End, SinkConfig, SourceConfig};
use super::shared::login::{DatabaseSpec, kind_of_url};
use super::shared::sql::{self, Database};
use super::{Console, RunContext, cells, files, hive, hosts_of, iceberg, jdbc, mysql, postgres, sqlite};
use crate::data::error::{Error, Result, quoted};
use crate::data::json::{Mistake, typed_at};
use crate::data::secret::Secrets;
use crate::job::{Endpoint, Mode, Settings, Table};

/// Declares the enum of one side's connectors. Each line has the variant, its `kind`, its resolved settings, and the
/// settings that a job's endpoint can have. Without a `kind`, the first connector that claims the URL gets it.
macro_rules! connectors {
    (@own SourceConfig $($unused:tt)+) => {};
    (@own SinkConfig $name:ident { $($(#[$only:meta])* $kind:literal, $spec:ty;)+ }) => {
        impl $name {
            /// For each kind, the modes that a job can write it in.
            pub fn modes_by_kind() -> Vec<(&'static str, &'static [Mode])> {
                vec![$($(#[$only])* ($kind, <$spec>::modes()),)+]
            }
        }
    };
    ($(#[$doc:meta])* $name:ident: $config:ident { $($(#[$only:meta])* $variant:ident = $kind:literal, $spec:ty, $settings:ty;)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "kind")]
        #[allow(clippy::large_enum_variant, reason = "a run has one")]
        pub enum $name {
            $($(#[$only])* #[serde(rename = $kind)] $variant($spec),)+
        }

        impl $name {
            pub const KINDS: &[&str] = &[$($(#[$only])* $kind),+];

            pub fn kind(&self) -> &'static str {
                match self { $($(#[$only])* Self::$variant(_) => $kind,)+ }
            }

            fn kind_of(endpoint: &Endpoint) -> &str {
                $($(#[$only])* if <$spec>::takes_over(endpoint) { return $kind; })+
                if let Some(kind) = &endpoint.kind {
                    return kind;
                }
                let url = endpoint.url.as_deref().unwrap_or_default().trim().to_ascii_lowercase();
                $($(#[$only])* if <$spec>::claims(&url) { return $kind; })+
                ""
            }

            pub fn from_job(end: &End) -> Result<Self> {
                match Self::kind_of(end.endpoint) {
                    $($(#[$only])* $kind => <$spec>::from_job(end).map(Self::$variant),)+
                    other => Err(Error::invalid(format!(
                        "a {} cannot be of the kind {}, only {}",
                        end.side.name(),
                        quoted(other),
                        Self::KINDS.join(", ")
                    ))),
                }
            }

            /// Finds a mistake in settings for the connector of this endpoint.
            pub fn check_settings(endpoint: &Endpoint, settings: &Settings) -> Result<(), Mistake> {
                match Self::kind_of(endpoint) {
                    $($(#[$only])* $kind => typed_at::<$settings>(serde_json::json!(settings)).map(drop),)+
                    _ => Ok(()),
                }
            }

            /// The endpoint names its kind only where its URL does not tell it.
            pub fn to_endpoint(&self, table: &mut Table) -> Endpoint {
                let mut endpoint = self.to_job(table);
                if Self::kind_of(&endpoint) != self.kind() {
                    endpoint.kind = Some(self.kind().to_owned());
                }
                endpoint
            }

            /// For each kind, the JSON Schema of the settings that its endpoint can have.
            pub fn settings_schemas(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
                vec![$($(#[$only])* ($kind, generator.subschema_for::<$settings>()),)+]
            }
        }

        connectors!(@own $config $name { $($(#[$only])* $kind, $spec;)+ });

        impl Deref for $name {
            type Target = dyn $config;

            fn deref(&self) -> &Self::Target {
                match self { $($(#[$only])* Self::$variant(spec) => spec,)+ }
            }
        }

        impl DerefMut for $name {
            fn deref_mut(&mut self) -> &mut Self::Target {
                match self { $($(#[$only])* Self::$variant(spec) => spec,)+ }
            }
        }
    };
}

connectors! {
    /// Where a run reads.
    SourceSpec: SourceConfig {
        Database = "database", sql::config::DatabaseSourceSpec, sql::config::SplitOptions;
        Hive = "hive", hive::config::HiveSourceSpec, hive::config::HiveReadOptions;
        Iceberg = "iceberg", iceberg::config::IcebergSourceSpec, iceberg::config::IcebergReadOptions;
        #[cfg(test)]
        Memory = "memory", super::memory::MemorySpec, super::memory::NoSettings;
        Files = "files", files::config::FileSourceSpec, crate::formats::options::ReadOptions;
    }
}

connectors! {
    /// Where a run writes.
    SinkSpec: SinkConfig {
        Database = "database", sql::config::DatabaseSinkSpec, sql::config::LoadOptions;
        Hive = "hive", hive::config::HiveSinkSpec, hive::config::HiveWriteOptions;
        Cells = "cells", cells::config::CellSinkSpec, cells::config::CellSettings;
        Iceberg = "iceberg", iceberg::config::IcebergSinkSpec, iceberg::config::IcebergWriteOptions;
        #[cfg(test)]
        Memory = "memory", super::memory::MemorySpec, super::memory::NoSettings;
        Files = "files", files::config::FileSinkSpec, crate::formats::options::WriteOptions;
    }
}

/// By what follows `jdbc:` in a URL. A JDBC driver serves any other kind.
const DATABASES: &[(&str, &dyn Database)] = &[
    ("postgresql", &postgres::Postgres),
    ("mysql", &mysql::MySql),
    ("mariadb", &mysql::MySql),
    ("sqlite", &sqlite::Sqlite),
];

/// Ladle's own connector for this kind of URL, if it has one.
pub fn native_database(url: &str) -> Option<&'static dyn Database> {
    let kind = kind_of_url(url)?;
    DATABASES.iter().find(|(name, _)| *name == kind).map(|(_, database)| *database)
}

/// The connector that serves a login.
pub fn database(spec: &DatabaseSpec) -> Result<&'static dyn Database> {
    if spec.is_bridged() {
        return Ok(&jdbc::Jdbc);
    }
    if let Some(database) = native_database(&spec.url) {
        return Ok(database);
    }
    // Only the start is shown, since a URL of an unknown form may have a password further along.
    let start: Vec<_> = spec.url.split([':', '/', ';', '@', ' ']).take(2).collect();
    let prefixes: Vec<_> = DATABASES.iter().map(|(kind, _)| format!("jdbc:{kind}:")).collect();
    Err(Error::invalid(format!(
        "Ladle has no connector for a URL that starts with {}. Start it with one of {}, or with jdbc:KIND: for a JDBC driver",
        quoted(start.join(":")),
        prefixes.join(" ")
    )))
}

pub fn check_login(spec: &DatabaseSpec, context: &RunContext) -> Result<()> {
    database(spec)?.check_login(spec, context)
}

/// Gives a login the password from this user's files, which a task on another machine cannot read.
pub fn make_portable(spec: &mut DatabaseSpec, role: &str, context: &RunContext, secrets: &mut Secrets) -> Result<()> {
    if let Some(password) = database(spec)?.stored_password(spec, context)? {
        spec.secret_properties.insert("password".to_owned(), secrets.keep(format!("{role}.password"), password));
    }
    Ok(())
}

pub fn console(spec: &DatabaseSpec, context: &RunContext, time_zone: &str) -> Result<Box<dyn Console>> {
    database(spec)?.console(spec, context, time_zone)
}

/// Until this has passed, a URL may hold a password anywhere, and must not be shown or stored.
pub fn check_url(spec: &DatabaseSpec) -> Result<()> {
    database(spec)?;
    if native_database(&spec.url).is_some_and(|database| !database.is_a_local_file()) {
        hosts_of(spec)?;
    }
    Ok(())
}

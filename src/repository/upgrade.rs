//! The repository's own tables: creating them, and bringing them up to date.

use diesel::backend::Backend;
use diesel::connection::SimpleConnection;
use diesel::migration::MigrationSource;
use diesel::prelude::*;
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use nix::unistd::{AccessFlags, access};

use super::released_jobs::{JobTranslator, ReleasedJobs};
use super::{Database, Repository, Result, failed};
use crate::data::fault::Code;
use crate::settings::RepositoryPlace;

/// The last migration of the first release. No older tables were ever released.
const FIRST_RELEASE: &str = "0006";
const FOR_SQLITE: EmbeddedMigrations = embed_migrations!("src/repository/migrations/sqlite");
const FOR_POSTGRES: EmbeddedMigrations = embed_migrations!("src/repository/migrations/postgres");

diesel::table! {
    __diesel_schema_migrations (version) {
        version -> Text,
    }
}

impl Repository {
    /// Runs all the migrations that are missing, or none. A repository that has no jobs needs no `translator`.
    pub fn create_or_upgrade(&self, translator: Option<&dyn JobTranslator>) -> Result<()> {
        // With foreign keys on, SQLite would delete every submission when a migration rebuilds the table of jobs.
        self.enforce_foreign_keys(false)?;
        let upgraded = self.write(|database| upgrade(database, translator));
        self.enforce_foreign_keys(true)?;
        upgraded
    }

    fn enforce_foreign_keys(&self, is_on: bool) -> Result<()> {
        if let Database::Sqlite(sqlite) = &mut *self.writer()? {
            sqlite.batch_execute(&format!("PRAGMA foreign_keys = {is_on}"))?;
        }
        Ok(())
    }

    /// Whether this process has the right to make the tables.
    pub fn check_creatable(place: &RepositoryPlace) -> Result<()> {
        let is_allowed = match place {
            RepositoryPlace::Sqlite(file) => {
                let nearest = file.ancestors().find(|path| path.exists()).filter(|path| path == file || path.is_dir());
                nearest.is_some_and(|path| access(path, AccessFlags::W_OK).is_ok())
            }
            RepositoryPlace::Postgres { .. } => Self::open_to_read(place).read(|database| {
                let right = "coalesce(has_schema_privilege(current_schema(), 'CREATE'), has_database_privilege(current_database(), 'CREATE'))";
                Ok(diesel::select(diesel::dsl::sql::<diesel::sql_types::Bool>(right)).get_result(database)?)
            })?,
        };
        if !is_allowed {
            return Err(Code::Unexpected.because("this user may not create its tables"));
        }
        Ok(())
    }

    /// Whether the tables are those that this version expects. It writes nothing.
    pub fn is_suitable_for_use(&self) -> Result<bool> {
        match &self.place {
            RepositoryPlace::Sqlite(file) if !file.exists() => Ok(false),
            _ => self.read(is_current),
        }
    }
}

fn upgrade(database: &mut Database, translator: Option<&dyn JobTranslator>) -> Result<()> {
    if is_current(database)? {
        return Ok(());
    }
    let mut released = None;
    if applied_version(database)?.as_deref() == Some(FIRST_RELEASE) {
        released = Some(ReleasedJobs::read(database)?);
    }
    let migrated = match database {
        Database::Sqlite(sqlite) => sqlite.run_pending_migrations(FOR_SQLITE),
        Database::Postgres(postgres) => postgres.run_pending_migrations(FOR_POSTGRES),
    };
    migrated.map_err(failed)?;
    match released {
        Some(released) => released.write(database, translator),
        None => Ok(()),
    }
}

/// Fails for tables that this Ladle cannot upgrade.
fn is_current(database: &mut Database) -> Result<bool> {
    let latest = match database {
        Database::Sqlite(_) => latest_version::<diesel::sqlite::Sqlite>(&FOR_SQLITE)?,
        Database::Postgres(_) => latest_version::<diesel::pg::Pg>(&FOR_POSTGRES)?,
    };
    let Some(applied) = applied_version(database)? else { return Ok(false) };
    if applied > latest {
        return Err(Code::Unexpected.because("it was written by a newer Ladle. Run that version, or restore a backup"));
    }
    if applied.as_str() < FIRST_RELEASE {
        return Err(Code::Unexpected.because("it is older than any release of Ladle. Name another repository"));
    }
    Ok(applied == latest)
}

/// `None` where there are no tables yet.
fn applied_version(database: &mut Database) -> Result<Option<String>> {
    let has_versions = match database {
        Database::Sqlite(_) => "EXISTS (SELECT 1 FROM sqlite_master WHERE name = '__diesel_schema_migrations')",
        Database::Postgres(_) => "to_regclass('__diesel_schema_migrations') IS NOT NULL",
    };
    if !diesel::select(diesel::dsl::sql::<diesel::sql_types::Bool>(has_versions)).get_result(database)? {
        return Ok(None);
    }
    let applied: Vec<String> =
        __diesel_schema_migrations::table.select(__diesel_schema_migrations::version).load(database)?;
    Ok(applied.into_iter().max())
}

fn latest_version<B: Backend>(source: &impl MigrationSource<B>) -> Result<String> {
    let migrations = source.migrations().map_err(failed)?;
    Ok(migrations.iter().map(|migration| migration.name().version().to_string()).max().unwrap_or_default())
}

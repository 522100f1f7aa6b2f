//! The repository's own tables: creating them, and bringing them up to date.

use diesel::backend::Backend;
use diesel::migration::MigrationSource;
use diesel::prelude::*;
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use nix::unistd::{AccessFlags, access};

use super::{Database, Repository, Result, failed};
use crate::data::fault::Code;
use crate::settings::RepositoryPlace;

const FOR_SQLITE: EmbeddedMigrations = embed_migrations!("src/repository/migrations/sqlite");
const FOR_POSTGRES: EmbeddedMigrations = embed_migrations!("src/repository/migrations/postgres");

diesel::table! {
    __diesel_schema_migrations (version) {
        version -> Text,
    }
}

impl Repository {
    /// Runs all the migrations that are missing, or none.
    pub fn create_or_upgrade(&self) -> Result<()> {
        self.write(|database| {
            if !is_current(database)? {
                match database {
                    Database::Sqlite(sqlite) => sqlite.run_pending_migrations(FOR_SQLITE).map(drop),
                    Database::Postgres(postgres) => postgres.run_pending_migrations(FOR_POSTGRES).map(drop),
                }
                .map_err(failed)?;
            }
            Ok(())
        })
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
        is_allowed.then_some(()).ok_or_else(|| Code::Unexpected.because("this user may not create its tables"))
    }

    /// Whether the tables are those that this version expects. It writes nothing.
    pub fn is_suitable_for_use(&self) -> Result<bool> {
        match &self.place {
            RepositoryPlace::Sqlite(file) if !file.exists() => Ok(false),
            _ => self.read(is_current),
        }
    }
}

/// Fails for the tables of a newer Ladle.
fn is_current(database: &mut Database) -> Result<bool> {
    let (known, has_versions) = match database {
        Database::Sqlite(_) => (
            versions::<diesel::sqlite::Sqlite>(&FOR_SQLITE)?,
            "EXISTS (SELECT 1 FROM sqlite_master WHERE name = '__diesel_schema_migrations')",
        ),
        Database::Postgres(_) => {
            (versions::<diesel::pg::Pg>(&FOR_POSTGRES)?, "to_regclass('__diesel_schema_migrations') IS NOT NULL")
        }
    };
    if !diesel::select(diesel::dsl::sql::<diesel::sql_types::Bool>(has_versions)).get_result(database)? {
        return Ok(false);
    }
    let applied: Vec<String> =
        __diesel_schema_migrations::table.select(__diesel_schema_migrations::version).load(database)?;
    if applied.iter().all(|version| known.contains(version)) {
        return Ok(applied.len() == known.len());
    }
    Err(Code::Unexpected.because("it was written by a newer Ladle. Run that version, or restore a backup"))
}

fn versions<B: Backend>(source: &impl MigrationSource<B>) -> Result<Vec<String>> {
    Ok(source.migrations().map_err(failed)?.iter().map(|migration| migration.name().version().to_string()).collect())
}

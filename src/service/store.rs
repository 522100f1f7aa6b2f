//! Opens the repository for the server or for a tool, and brings it up to date where that is allowed.

use std::fs;

use super::Result;
use super::link_kinds::every_link_kind;
use crate::data::fault::{Code, Fault};
use crate::repository::JobTranslator;
use crate::repository::Repository;
use crate::settings::{RepositoryPlace, RepositorySettings};

/// Opens the repository for writing, locked against other processes.
pub fn open_repository(settings: &RepositorySettings, translator: &dyn JobTranslator) -> Result<Repository> {
    let open = || {
        if let RepositoryPlace::Sqlite(file) = &settings.place {
            fs::create_dir_all(file.parent().unwrap_or(file)).map_err(|cause| Code::Unexpected.because(cause))?;
        }
        prepare_repository(Repository::open(&settings.place)?, settings, translator)
    };
    open().map_err(|fault| unusable(settings, &fault))
}

/// Upgrades a writable repository if that is allowed, and loads its encryption keys.
pub fn prepare_repository(
    repository: Repository,
    settings: &RepositorySettings,
    translator: &dyn JobTranslator,
) -> Result<Repository> {
    if !settings.schema_immutable {
        repository.create_or_upgrade(Some(translator))?;
    }
    prepare(repository, settings)?.ok_or_else(immutable)
}

/// Changes nothing, so it is safe beside a running server. `None` where a start would create or upgrade the tables.
pub fn open_repository_to_read(settings: &RepositorySettings) -> Result<Option<Repository>> {
    let repository =
        prepare(Repository::open_to_read(&settings.place), settings).and_then(|repository| match repository {
            None if settings.schema_immutable => Err(immutable()),
            repository => Ok(repository),
        });
    repository.map_err(|fault| unusable(settings, &fault))
}

/// Checks that the server could start with this repository, without changing it.
pub fn check_repository(settings: &RepositorySettings) -> Result<()> {
    if open_repository_to_read(settings)?.is_none() {
        tracing::info!("The next start will create or upgrade the tables of {}", settings.place);
        Repository::check_creatable(&settings.place).map_err(|fault| unusable(settings, &fault))?;
        let passwords = [&settings.encryption.password, &settings.encryption.old_password];
        for password in passwords.into_iter().flatten() {
            crate::security::keys::reveal(password)?;
        }
    }
    Ok(())
}

fn prepare(mut repository: Repository, settings: &RepositorySettings) -> Result<Option<Repository>> {
    if !repository.is_suitable_for_use()? {
        return Ok(None);
    }
    let known: Vec<_> = every_link_kind().map(|kind| kind.form()).collect();
    let is_known = |name: &String| known.iter().any(|form| form.name == name);
    if let Some(name) = repository.find_link_kinds()?.into_iter().find(|name| !is_known(name)) {
        return Err(Code::Unexpected.because(format_args!("it needs {name}. Run the Ladle that wrote it")));
    }
    repository.register(&known, settings.upgrade_connectors)?;
    repository.unlock(&settings.encryption)?;
    Ok(Some(repository))
}

fn immutable() -> Fault {
    Code::Unexpected.because(
        "its tables are missing or old. Back it up, then run `ladle tool upgrade`, or set \
         org.apache.sqoop.repository.schema.immutable=false",
    )
}

fn unusable(settings: &RepositorySettings, fault: &Fault) -> Fault {
    fault.code.because(format_args!("cannot use the repository {}: {fault}", settings.place))
}

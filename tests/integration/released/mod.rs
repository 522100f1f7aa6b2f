//! What the last release stored still opens, runs and keeps its watermarks. `tests/released` holds the stores.

mod backups;
mod command_line;
mod jobs;
mod repository;
pub mod stores;

use crate::daemon::fixture::Backend;

const BACKEND: Backend = Backend::Sqlite;

#[allow(clippy::duplicate_mod)]
#[path = "."]
mod on_postgresql {
    use super::{Backend, jobs, stores};

    const BACKEND: Backend = Backend::Postgres;

    mod repository;
}

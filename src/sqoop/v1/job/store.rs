//! Where saved jobs are kept: in a repository of the user's own, or in a server's.

use std::env;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::*;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::take_over;
use crate::cli::server::DEFAULT_METASTORE_PORT;
use crate::client::{Client, Credentials, ServerUrl};
use crate::data::control::lock;
use crate::data::error::{Error, Result, quoted};
use crate::repository::Repository;
use crate::sqoop::v1::context::Surroundings;
use crate::sqoop::v1::saved_job::{Hold, SavedJob};

/// A lock on a file shows at once whether a run lives, so to the repository every hold has run out.
const END_OF_TIME: i64 = i64::MAX;

pub enum Store {
    /// The file is made with the first job.
    Own(PathBuf),
    Shared(Mutex<Client>),
}

impl Store {
    pub fn open(url: Option<&str>, around: &Surroundings) -> Result<Self> {
        let Some(url) = url.map(|url| url.trim().split(';').next().unwrap_or_default()) else {
            let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            let folder = chosen.or_else(|| Some(env::home_dir()?.join(".local/share")));
            return Ok(Self::Own(
                folder.ok_or_else(|| Error::storage("saved jobs need HOME or XDG_DATA_HOME"))?.join("ladle/jobs.db"),
            ));
        };
        if let Some(path) = url.strip_prefix("jdbc:hsqldb:file:") {
            return Ok(Self::Own(format!("{path}.ladle").into()));
        }
        let of_hsqldb = |(scheme, prefix): (&str, &str)| {
            let host = url.strip_prefix(prefix)?.split('/').next()?;
            let has_port = host.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
            Some(if has_port {
                format!("{scheme}://{host}")
            } else {
                format!("{scheme}://{host}:{DEFAULT_METASTORE_PORT}")
            })
        };
        let url = [("http", "jdbc:hsqldb:hsql://"), ("https", "jdbc:hsqldb:hsqls://")]
            .into_iter()
            .find_map(of_hsqldb)
            .unwrap_or_else(|| url.to_owned());
        let server: ServerUrl = url.parse().map_err(|advice| Error::invalid(advice).within("--meta-connect"))?;
        Ok(Self::Shared(
            Client::new(server.with_api("/api/v1"), Credentials::new(around.context.users_tickets.clone()), None)?
                .into(),
        ))
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        match self {
            Self::Own(file) if !file.exists() => Ok(Vec::new()),
            Self::Own(file) => {
                Ok(with_repository(file, Repository::find_saved_jobs)?.into_iter().map(|(name, _)| name).collect())
            }
            Self::Shared(client) => lock(client).get("saved-jobs"),
        }
    }

    pub fn find(&self, name: &str) -> Result<SavedJob> {
        let found = match self {
            Self::Own(file) if !file.exists() => None,
            Self::Own(file) => with_repository(file, |repository| repository.find_saved_job(name))?,
            Self::Shared(client) => return call(client, "GET", name, "", None),
        };
        let advice = if take_over::is_worthwhile() {
            "`job --take-over` copies Sqoop's jobs"
        } else {
            "`job --list` names them"
        };
        found
            .map(|(job, _)| job)
            .ok_or_else(|| Error::invalid(format!("there is no saved job {}. {advice}", quoted(name))))
    }

    pub fn create(&self, name: &str, job: &SavedJob) -> Result<()> {
        match self {
            Self::Own(file) => with_repository(file, |repository| repository.create_saved_job(name, None, job)),
            Self::Shared(client) => call::<Value>(client, "POST", name, "", Some(json!(job))).map(drop),
        }
    }

    pub fn delete(&self, name: &str) -> Result<()> {
        let _unused_meanwhile = self.lock(name)?;
        match self {
            Self::Own(file) => with_repository(file, |repository| repository.delete_saved_job(name, END_OF_TIME)),
            Self::Shared(client) => call::<Value>(client, "DELETE", name, "", None).map(drop),
        }
    }

    /// The user's own job must be locked first.
    pub fn hold(&self, name: &str, hold: &Hold) -> Result<SavedJob> {
        match self {
            Self::Own(file) => with_repository(file, |repository| repository.hold_saved_job(name, hold, END_OF_TIME)),
            Self::Shared(client) => call(client, "POST", name, "/hold", Some(json!(hold))),
        }
    }

    /// `None` for a shared job, which its hold guards.
    pub fn lock(&self, name: &str) -> Result<Option<File>> {
        let Self::Own(file) = self else { return Ok(None) };
        let folder = file.with_added_extension("locks");
        let path = folder.join(BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, name.as_bytes())));
        let failed = |error| Error::storage(format!("cannot lock {}: {error}", path.display()));
        let file = fs::create_dir_all(&folder).and_then(|()| File::create(&path)).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::invalid(format!("the job {} is running. Wait for its end", quoted(name))))
            }
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }
}

fn with_repository<T>(
    file: &Path,
    work: impl FnOnce(&Repository) -> Result<T, crate::data::fault::Fault>,
) -> Result<T> {
    let unusable =
        |cause: &dyn std::fmt::Display| Error::storage(format!("cannot keep jobs in {}: {cause}", file.display()));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(file.parent().unwrap_or(file))
        .map_err(|error| unusable(&error))?;
    work(&Repository::open_users_own(file).map_err(|fault| unusable(&fault))?).map_err(Error::invalid)
}

fn call<T: DeserializeOwned>(
    client: &Mutex<Client>,
    method: &str,
    name: &str,
    part: &str,
    body: Option<Value>,
) -> Result<T> {
    lock(client).call(
        method,
        &format!("saved-jobs/{}{part}", utf8_percent_encode(name, NON_ALPHANUMERIC)),
        body.as_ref(),
    )
}

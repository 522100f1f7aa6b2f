//! `--password-file` and `--password-alias`. As in Sqoop, a path without a scheme is on Hadoop's default file system.

use super::context::Surroundings;
use super::small_files;
use crate::data::context::LocalAccess;
use crate::data::error::{Error, Result, quoted};
use crate::storage::{self, PROVIDERS};

/// Anything longer is some other file.
const MAX_PASSWORD_BYTES: usize = 64 << 10;

pub fn from_file(path: &str, around: &Surroundings) -> Result<String> {
    let text = small_files::decode(&read(path, around)?, path)?;
    if text.len() > MAX_PASSWORD_BYTES {
        return Err(Error::invalid(format!(
            "{path} is too long for a password: the limit is {MAX_PASSWORD_BYTES} bytes"
        )));
    }
    // An editor adds a line ending, which is never meant.
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// As in Hadoop, a setting of that name is the last resort.
pub fn from_alias(alias: &str, around: &Surroundings) -> Result<String> {
    if let Some(password) =
        storage::stored_secret(&[alias.to_owned()], &around.settings, &around.hadoop, &around.context)?
    {
        return Ok(password);
    }
    let missing =
        || Error::invalid(format!("no provider has {}. Name its store with -D {PROVIDERS}=jceks://...", quoted(alias)));
    around.settings.get(alias).ok_or_else(missing)
}

fn read(path: &str, around: &Surroundings) -> Result<Vec<u8>> {
    // What a shell gives for a pipe. It has no length, and no name that could be resolved.
    let is_pipe = path == "/dev/stdin" || path.starts_with("/dev/fd/");
    let url = if is_pipe {
        format!("file://{path}")
    } else {
        storage::resolve(path, &around.hadoop, &LocalAccess::Anywhere)?
    };
    if let Some(path) = url.strip_prefix("file://") {
        return small_files::bytes(path.as_ref());
    }
    let read = || {
        let (files, path) = storage::connect(&url, &around.hadoop, &around.context)?;
        let file = files.open(&path)?;
        small_files::check_length(file.length(), &url)?;
        file.read_at(0, file.length() as usize)
            .map(Vec::from)
            .map_err(|error| Error::storage(format!("cannot read {url}: {error}")))
    };
    read().map_err(|error| error.and("For a local file, write file:///path"))
}

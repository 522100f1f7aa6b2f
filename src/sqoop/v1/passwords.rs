//! `--password-file` and `--password-alias`. As in Sqoop, a path without a scheme is on Hadoop's default file system.

use super::context::ToolContext;
use super::small_files;
use crate::data::error::{Error, Result, quoted};
use crate::engine::Site;
use crate::runner::password_file;
use crate::storage::{self, PROVIDERS};

pub fn from_file(path: &str, context: &ToolContext) -> Result<String> {
    // What a shell gives for a pipe. It has no length, and no name that could be resolved.
    if path == "/dev/stdin" || path.starts_with("/dev/fd/") {
        return password_file::decode(&small_files::bytes(path.as_ref())?, path);
    }
    let url = context.locate(path)?;
    match url.strip_prefix("file://") {
        Some(local_path) => password_file::decode(&small_files::bytes(local_path.as_ref())?, path),
        None => password_file::read(&url, &context.hadoop, &context.run)
            .map_err(|error| error.and("For a local file, write file:///path")),
    }
}

/// As in Hadoop, a setting of that name is the last resort.
pub fn from_alias(alias: &str, context: &ToolContext) -> Result<String> {
    if let Some(password) =
        storage::stored_secret(&[alias.to_owned()], &context.hadoop_settings, &context.hadoop, &context.run)?
    {
        return Ok(password);
    }
    let missing =
        || Error::invalid(format!("no provider has {}. Name its store with -D {PROVIDERS}=jceks://...", quoted(alias)));
    context.hadoop_settings.get(alias).ok_or_else(missing)
}

//! Folders of data files: writing them in a staging folder, and publishing them by rename.

pub mod attempts;
pub mod checkpoints;
mod deletions;
pub mod jobs;
pub mod lock;
pub mod manifests;
pub mod markers;
pub mod overtaking;
pub mod partition_writer;
pub mod partitions;
pub mod parts;
pub mod record;
pub mod recovery;
mod settle;
#[cfg(test)]
mod simulation;
pub mod stage;
pub mod staged_run;
pub mod table_formats;

use std::sync::Arc;

use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::formats::Input;
use crate::storage::FileSystem;

/// Opens a data file. The bytes that are read count as the work of `progress`.
pub fn open(files: &dyn FileSystem, path: &str, progress: Option<Arc<Control>>) -> Result<Input> {
    let url = files.url(path).escape_debug().to_string();
    if files.is_being_written(path)? {
        return Err(Error::storage(format!(
            "{url} is still open for writing, so the rows of its last block would be missed. Wait for its writer to \
             close it, or if that has died, run `hdfs debug recoverLease -path` on it"
        )));
    }
    Ok(Input { url: url.into(), file: files.open(path)?, progress })
}

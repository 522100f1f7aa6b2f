//! Moves the files that an overwrite has replaced to the user's trash in HDFS, as Hive does.

use tracing::{info, warn};

use crate::connectors::shared::folders::stage::{Move, Stage};
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::table::Table;
use crate::data::error::{Error, Result};
use crate::storage::{self, FileSystem, join, split_last};

const TRASH: &str = ".Trash";

/// Call it after the commit, while the old files are still in the stage. Safe to repeat.
pub fn keep_replaced(files: &dyn FileSystem, stage: &Stage, table: &Table, access: &Access) -> Result<()> {
    // The hidden ones are Ladle's own checkpoints.
    let is_data = |old: &&Move| split_last(&old.from).is_some_and(|(_, name)| !name.starts_with(['_', '.']));
    let replaced: Vec<_> = stage.retire.iter().filter(is_data).collect();
    let storage = table.storage();
    if replaced.is_empty() || storage.is_on("auto.purge") || storage.is_on("skip.trash") {
        return Ok(());
    }
    match move_to_trash(files, stage, &replaced, access) {
        // Hive deletes them too. In the table's folder they would use up its quota for ever.
        Err(error) if !error.is_transient => {
            warn!("The old files are deleted, since no trash takes them: {error}");
            Ok(())
        }
        moved => moved,
    }
}

fn move_to_trash(files: &dyn FileSystem, stage: &Stage, replaced: &[&Move], access: &Access) -> Result<()> {
    if !has_trash(files, access)? {
        return Ok(());
    }
    let user = &access.hadoop.user;
    let refusal = match move_all(files, replaced, &join(&access.settings.home(user), TRASH)) {
        Err(error) if !error.is_transient => error,
        moved => return moved,
    };
    // No file can leave an encryption zone, so that has a trash of its own at its top.
    for (above, _) in std::iter::successors(split_last(&stage.folder), |(folder, _)| split_last(folder)) {
        let of_zone = join(above, TRASH);
        if files.exists(&of_zone)? {
            return move_all(files, replaced, &join(&of_zone, user));
        }
    }
    Err(refusal)
}

/// The NameNode's setting counts, or else the client's.
fn has_trash(files: &dyn FileSystem, access: &Access) -> Result<bool> {
    if !storage::is_in_hdfs(&files.url("/")) {
        return Ok(false);
    }
    let minutes = access.setting(&["fs.trash.interval"]).and_then(|text| text.parse::<f64>().ok());
    Ok(minutes.is_some_and(|minutes| minutes > 0.0) || files.has_trash()?)
}

fn move_all(files: &dyn FileSystem, replaced: &[&Move], trash: &str) -> Result<()> {
    if !files.exists(trash)? {
        files.make_folder(trash)?;
        files.set_mode(trash, 0o700)?;
    }
    storage::side_by_side(replaced, |Move { from: in_table, to: in_stage, .. }| {
        if !files.exists(in_stage)? {
            return Ok(());
        }
        let mut in_trash = format!("{trash}/Current{in_table}");
        files.make_folder(split_last(&in_trash).ok_or_else(|| Error::internal("a path without a folder"))?.0)?;
        // Hadoop tells two files of one name apart in this way.
        if files.exists(&in_trash)? {
            in_trash.push_str(&jiff::Timestamp::now().as_millisecond().to_string());
        }
        files.rename(in_stage, &in_trash)
    })?;
    info!("The old files are in the trash, {}.", files.url(trash).escape_debug());
    Ok(())
}

//! The loads that no other run can settle, since the table's folder has no record of their renames.
//!
//! They are those that create the table, and those into a partition outside its folder. Other runs wait for their end.

use std::sync::Arc;

use super::config::HiveTable;
use super::definition::MADE_BY;
use crate::connectors::shared::folders::lock::Waiting;
use crate::connectors::shared::folders::markers;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::table::Table;
use crate::data::error::{Error, ErrorKind, Result};
use crate::storage::{self, FileSystem, join};

/// A marker in the stage of a load whose renames lead out of the table's folder.
pub const UNRECORDED: &str = "unrecorded";

/// The table's own folder, if it exists and Ladle can reach it.
pub fn folder_of(table: &Table, access: &Access) -> Result<Option<(Arc<dyn FileSystem>, String)>> {
    if table.is_view() {
        return Ok(None);
    }
    let Ok((files, path)) = storage::connect(table.location(), &access.hadoop, &access.context) else {
        return Ok(None);
    };
    Ok(if is_known_to_exist(files.as_ref(), &path)? { Some((files, path)) } else { None })
}

/// A table that a HiveServer2 loads, or another user's stage, may be closed to this user.
fn is_known_to_exist(files: &dyn FileSystem, path: &str) -> Result<bool> {
    match files.exists(path) {
        Err(error) if !error.is_transient => Ok(false),
        exists => exists,
    }
}

/// Whether a load that creates the table is under way, or was cut off.
pub fn is_being_created(table: &Table) -> bool {
    table.properties().contains_key(MADE_BY)
}

/// Whether any such load is under way, or was cut off.
pub fn has_unfinished_load(table: &Table, access: &Access) -> Result<bool> {
    if is_being_created(table) {
        return Ok(true);
    }
    if table.partition_keys().is_empty() || table.needs_hive_to_write().is_some() {
        return Ok(false);
    }
    let Some((files, folder)) = folder_of(table, access)? else { return Ok(false) };
    let entries = match files.list(&folder) {
        Err(error) if !error.is_transient => return Ok(false),
        entries => entries?,
    };
    for stage in markers::stages(&folder, &entries) {
        // The last rename of a commit takes `new` away. Without renames, it goes before the old files do.
        if is_known_to_exist(files.as_ref(), &join(&stage, UNRECORDED))?
            && (!files.has_renames() || files.exists(&join(&stage, "new"))?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Calls `find` until the table has no unfinished load.
pub fn wait_for_loads(
    name: &HiveTable,
    access: &Access,
    mut find: impl FnMut() -> Result<Option<Table>>,
) -> Result<Option<Table>> {
    let mut waiting = Waiting::default();
    loop {
        let Some(table) = find()? else { return Ok(None) };
        if !has_unfinished_load(&table, access)? {
            return Ok(Some(table));
        }
        if let Err(error) = waiting.pause(&name.to_string(), &access.context.control) {
            if error.kind == ErrorKind::Stopped {
                return Err(error);
            }
            let error = error.and("If that run was killed, the table may be incomplete: run it again where it ran");
            if is_being_created(&table) {
                return Err(error.and(format_args!("To keep the table as it is instead, unset its property {MADE_BY}")));
            }
            return Err(error);
        }
    }
}

/// Fails unless files that fit `planned` also fit `found`, which must have its own schema too.
pub fn check_is_unchanged(planned: &Table, found: &Table) -> Result<()> {
    if found.location() == planned.location()
        && found.columns() == planned.columns()
        && found.partition_keys() == planned.partition_keys()
        && found.storage().is_laid_out_as(&planned.storage())
    {
        return Ok(());
    }
    Err(replaced())
}

pub fn replaced() -> Error {
    Error::database("it was replaced or altered during the run").transient()
}

//! Folders whose files are not their rows, because a log beside them says which files and rows count.

use std::sync::LazyLock;

use regex::Regex;

use crate::data::error::{Error, Result};
use crate::storage::{Entry, FileSystem, join, split_last};

/// What lies at the top of such a table, and whose it is.
const LOGS: [(&str, &str); 3] =
    [("_delta_log", "a Delta table"), (".hoodie", "a Hudi table"), ("_spark_metadata", "the output of a Spark stream")];
const ICEBERG: &str = "an Iceberg table";
const HIVE_ACID: &str = "a transactional table of Hive";

/// Hive pads its write ids to seven digits, which tells these from a user's `base_20240101`.
static ACID_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^(_orc_acid_version|(base_0\d{6}|(delete_)?delta_0\d{6}_\d{7}(_\d+)?)(_v\d+)?)$").ok()
});

fn is_acid(name: &str) -> bool {
    ACID_NAME.as_ref().is_some_and(|pattern| pattern.is_match(name))
}

/// Refuses a path that is such a table, or lies inside one. It need not exist.
pub fn check_is_loose(files: &dyn FileSystem, path: &str) -> Result<()> {
    if files.status(path)?.is_some_and(|entry| entry.is_folder) {
        check_entries(files, path, &files.list(path)?)?;
    }
    check_folders_above(files, path)
}

pub fn check_entries(files: &dyn FileSystem, folder: &str, entries: &[Entry]) -> Result<()> {
    for entry in entries {
        if let Some((_, owner)) = LOGS.iter().find(|(log, _)| entry.name == *log) {
            return Err(refusal(files, folder, owner));
        }
        if is_acid(&entry.name) {
            return Err(refusal(files, folder, HIVE_ACID));
        }
        if entry.is_folder && entry.name == "metadata" && has_iceberg_metadata(files, folder) {
            return Err(refusal(files, folder, ICEBERG));
        }
    }
    Ok(())
}

/// A folder that the user may not look into counts as a plain one.
pub fn check_folders_above(files: &dyn FileSystem, path: &str) -> Result<()> {
    for inner in std::iter::successors(Some(path), |path| Some(split_last(path)?.0)) {
        let Some((folder, _)) = split_last(inner) else { break };
        if let Some((_, owner)) = LOGS.iter().find(|(log, _)| files.exists(&join(folder, log)).unwrap_or_default()) {
            return Err(refusal(files, folder, owner));
        }
        check_name(files, inner)?;
    }
    Ok(())
}

/// Refuses a path whose last name is one that such a table gives its own folders.
pub fn check_name(files: &dyn FileSystem, path: &str) -> Result<()> {
    let Some((folder, name)) = split_last(path) else { return Ok(()) };
    if is_acid(name) {
        return Err(refusal(files, folder, HIVE_ACID));
    }
    if matches!(name, "data" | "metadata") && has_iceberg_metadata(files, folder) {
        return Err(refusal(files, folder, ICEBERG));
    }
    Ok(())
}

pub fn has_iceberg_metadata(files: &dyn FileSystem, table: &str) -> bool {
    let entries = files.list(&join(table, "metadata")).unwrap_or_default();
    entries.iter().any(|entry| entry.name.trim_end_matches(".gz").ends_with(".metadata.json"))
}

fn refusal(files: &dyn FileSystem, folder: &str, owner: &str) -> Error {
    let url = files.url(folder).escape_debug().to_string();
    if owner == ICEBERG {
        return Error::invalid(format!("{url} is {owner}, whose files are not its rows"))
            .and("Name the table's own folder, with the format iceberg");
    }
    Error::invalid(format!(
        "{url} is {owner}, whose files are not its rows, so Ladle neither reads nor writes them. \
         Copy the rows to or from a plain folder with the engine that owns the table"
    ))
}

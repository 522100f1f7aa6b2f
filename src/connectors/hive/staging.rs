//! Where rows are staged for a HiveServer2, and who may read them: the run's user, and the user as whom Hive reads.

use tracing::info;
use uuid::Uuid;

use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::metastore::access::Access;
use crate::data::error::Result;
use crate::storage::{self, FileSystem, join};

const HOME: &str = ".";
const SHARED_FOLDER: &str = "/tmp";
const OWNER_ONLY: u32 = 0o700;
const OTHERS_PASS: u32 = 0o001;
const OTHERS_WRITE: u32 = 0o002;

/// In HDFS, the files that a run writes belong to its user.
fn is_owner(reader: &str, files: &dyn FileSystem, access: &Access) -> bool {
    storage::is_in_hdfs(&files.url("/")) && reader == access.hadoop.user
}

/// The URL of the folder for the stage. `named` is the one that the run asks for.
pub fn place(named: Option<&str>, table_folders: &[&String], reader: &str, access: &Access) -> Result<String> {
    // Hive would take the stage for a part of the table, or drop it with a table that is replaced.
    let is_in_table = |url: &str| {
        let url = join(&access.full_url(url), "");
        table_folders.iter().any(|folder| url.starts_with(&join(&access.full_url(folder), "")))
    };
    let url = match named {
        Some(url) if !is_in_table(url) => url.to_owned(),
        _ => usual_place(reader, access)?,
    };
    let (files, path) = storage::connect(&url, &access.hadoop, &access.context)?;
    Ok(files.url(above_hidden_folders(&path)))
}

/// Hive 4 finds no ORC file below a name that starts with `.` or `_`, however far up that is, and says nothing.
fn above_hidden_folders(path: &str) -> &str {
    let first_hidden = ["/.", "/_"].iter().filter_map(|start| path.find(start)).min();
    first_hidden.map_or(path, |end| &path[..end.max(1)])
}

/// Unlike other stages, it is not hidden. See [`above_hidden_folders`].
pub fn stage_in(folder: &str) -> Stage {
    Stage { folder: join(folder, &format!("ladle-stage-{}", Uuid::new_v4())), ..Stage::inside(folder, "") }
}

/// The user's home, unless that is closed to `reader`.
fn usual_place(reader: &str, access: &Access) -> Result<String> {
    let (files, home) = storage::connect(HOME, &access.hadoop, &access.context)?;
    let is_closed = files.mode(&home)?.is_some_and(|mode| mode & OTHERS_PASS == 0);
    if is_closed
        && !is_owner(reader, files.as_ref(), access)
        && files.mode(SHARED_FOLDER)?.is_some_and(|mode| mode & OTHERS_WRITE != 0)
    {
        return Ok(files.url(SHARED_FOLDER));
    }
    Ok(HOME.to_owned())
}

/// Call it before the first file is written.
pub fn make_closed(files: &dyn FileSystem, stage: &Stage) -> Result<()> {
    files.make_folder(&stage.folder)?;
    files.set_mode(&stage.folder, OWNER_ONLY)
}

/// Lets `reader` read the staged files, and gives their folder.
pub fn open_to(reader: &str, files: &dyn FileSystem, stage: &Stage, access: &Access) -> Result<String> {
    let rows = stage.new_files();
    // An object store has no rights for single folders.
    if !files.has_renames() || is_owner(reader, files, access) {
        return Ok(rows);
    }
    // The stage alone decides who comes in, whatever the umask is.
    storage::side_by_side(&files.list(&rows)?, |file| files.set_mode(&join(&rows, &file.name), 0o644))?;
    files.set_mode(&rows, 0o755)?;
    if files.admit_only(&stage.folder, reader)? {
        return Ok(rows);
    }
    info!(
        "No ACL can admit {} to the staged rows, so they get a random name in a folder that nobody else can list.",
        reader.escape_debug()
    );
    // Tasks that have failed leave files under names that can be guessed.
    for entry in files.list(&stage.folder)? {
        let path = join(&stage.folder, &entry.name);
        if path != rows {
            files.set_mode(&path, OWNER_ONLY)?;
        }
    }
    let unknown = join(&stage.folder, &Uuid::new_v4().to_string());
    files.rename(&rows, &unknown)?;
    files.set_mode(&stage.folder, 0o711)?;
    Ok(unknown)
}

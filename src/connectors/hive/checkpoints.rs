//! The checkpoint of a job that appends to a table: an empty hidden file in the table's folder, published with the rows.

use std::sync::Arc;

use super::config::{Creation, HiveSinkSpec};
use super::publish::RecoveryRecord;
use super::unfinished::folder_of;
use crate::connectors::shared::folders::checkpoints::{self, DataFile, NewCheckpoint};
use crate::connectors::shared::folders::stage::Move;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::{Environment, RunContext, RunOptions, moved_tables};
use crate::data::error::Result;
use crate::data::table_checkpoint::{Start, Stream, TableCheckpoint};
use crate::formats::checksum;
use crate::storage::{FileSystem, join};

fn appends_files(spec: &HiveSinkSpec, options: &RunOptions) -> bool {
    options.safeguards.manifest
        && spec.server.is_none()
        && !spec.overwrite
        && spec.options.creation != Creation::Replace
}

/// Two jobs may load the same rows into different partitions.
fn source_id(spec: &HiveSinkSpec, stream: &Stream) -> u64 {
    checksum::of_bytes(serde_json::json!([stream.source, spec.options.partition]).to_string().as_bytes())
}

pub fn read(
    spec: &HiveSinkSpec,
    stream: &Stream,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Option<TableCheckpoint>> {
    if !appends_files(spec, options) {
        return Ok(None);
    }
    let access = Access::new(&options.hadoop, context)?;
    let table = Metastore::connect(&access)?.table(&spec.table)?;
    if table.as_ref().is_some_and(|table| table.is_icebergs()) {
        return moved_tables::checkpoint(spec, stream, options, context);
    }
    let Some(table) = table.filter(|table| table.needs_hive_to_write().is_none()) else { return Ok(None) };
    let Some((files, folder)) = folder_of(&table, &access)? else { return Ok(None) };
    checkpoints::read(files.as_ref(), &folder, source_id(spec, stream))
}

/// A job's checkpoint on its way into a table.
pub struct TablesCheckpoint {
    start: Start,
    source: u64,
    pub checkpoint: Option<Arc<TableCheckpoint>>,
}

impl TablesCheckpoint {
    /// `None` unless the run is one of a job that appends.
    pub fn of_run(spec: &HiveSinkSpec, environment: &Environment) -> Option<Self> {
        let options = &environment.options;
        let start = options.start.clone().filter(|start| start.is_a_jobs && appends_files(spec, options))?;
        Some(Self { source: source_id(spec, &start.stream), start, checkpoint: None })
    }

    /// Adds it to the planned renames. Call it under the lock of the table's `folder`.
    pub fn plan(&self, files: &dyn FileSystem, folder: &str, record: &mut RecoveryRecord) -> Result<()> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        files.make_folder(folder)?;
        let new = NewCheckpoint::new(checkpoint, self.source, false).after(&self.start, files, Some(folder))?;
        let stage = &mut record.stage;
        // Where there are renames, the last is no file's, and decides the commit.
        let file_count = stage.publish.len().saturating_sub(files.has_renames().into());
        let data_file = stage.publish[..file_count].iter().find_map(|moved| moved.to.strip_prefix(&join(folder, "")));
        let data_file = data_file.map(|path| DataFile { path: path.to_owned(), length: None });
        let Some(name) = new.stage(files, &stage.new_files(), data_file)? else { return Ok(()) };
        files.sync_folder(&stage.new_files())?;
        stage.publish.insert(file_count, Move::new(join(&stage.new_files(), &name), join(folder, &name)));
        for old in new.replaced() {
            let in_stage = join(&stage.folder, &stage.retire.len().to_string());
            stage.retire.push(Move::new(join(folder, old), in_stage));
        }
        Ok(())
    }
}

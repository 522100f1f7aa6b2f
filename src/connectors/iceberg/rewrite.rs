//! Takes rows out of data files: by copying the others, or by listing their positions in a delete file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StringArray};
use iceberg::spec::DataContentType;

use super::change::Change;
use super::data_files::{NewFile, Output};
use super::deletes::position_schema;
use super::manifests::LiveFile;
use super::scan::{Positions, Scan, Task};
use crate::data::batch::{Batch, Origin};
use crate::data::error::Result;
use crate::formats::iceberg::writer::{CODEC_PROPERTY, FileEncoding};

const DELETES_IN_A_BATCH: usize = 2048;

/// Copies the rows of some files of one partition, but for those that are deleted or among their `Positions`.
pub fn copy(scan: &Scan, parts: &[(&Task, &Positions)], output: &Output) -> Result<Vec<NewFile>> {
    let Some((first, _)) = parts.first() else { return Ok(Vec::new()) };
    let mut writer = output.writer(first.file.spec_id, first.file.partition.clone());
    for (task, left_out) in parts {
        let left_out = scan.deleted(task)? | *left_out;
        if left_out.len() < task.file.rows {
            scan.read_without(&task.file, &left_out, &output.encoding.fields, &mut |batch| writer.add(&batch))?;
        }
    }
    writer.into_files()
}

/// How files of position deletes are written beside those of `data`.
pub fn output_for_deletes(data: &Output, table_properties: &HashMap<String, String>) -> Result<Output> {
    let codec = table_properties.get("write.delete.parquet.compression-codec").or(table_properties.get(CODEC_PROPERTY));
    let mut properties = HashMap::from([("write.metadata.metrics.default".to_owned(), "counts".to_owned())]);
    properties.extend(codec.map(|codec| (CODEC_PROPERTY.to_owned(), codec.clone())));
    let encoding = FileEncoding::new(&position_schema()?, &properties)?;
    Ok(Output {
        files: data.files.clone(),
        folder: data.folder.clone(),
        encoding,
        target_bytes: u64::MAX,
        counter: None,
    })
}

/// The delete files that list positions in this data file alone.
pub fn own_deletes(task: &Task) -> impl Iterator<Item = &Arc<LiveFile>> {
    task.deletes.iter().filter(|it| it.content == DataContentType::PositionDeletes && it.only_target().is_some())
}

/// Writes one delete file with these positions and those of [`own_deletes`], so that a reader never needs more.
pub fn list_deletes(scan: &Scan, task: &Task, positions: &Positions, output: &Output) -> Result<Vec<NewFile>> {
    let mut all = positions.clone();
    for earlier in own_deletes(task) {
        all |= scan.positions_in(earlier, &task.file)?;
    }
    let url = &task.file.url;
    let mut writer = output.writer(task.file.spec_id, task.file.partition.clone());
    let mut rest = all.iter().map(u64::cast_signed);
    loop {
        let positions = Int64Array::from_iter_values(rest.by_ref().take(DELETES_IN_A_BATCH));
        let rows = positions.len();
        if rows == 0 {
            return Ok(writer
                .into_files()?
                .into_iter()
                .map(|file| NewFile { target: Some(url.clone()), ..file })
                .collect());
        }
        let arrays: Vec<ArrayRef> = vec![Arc::new(StringArray::new_repeated(url, rows)), Arc::new(positions)];
        writer.add(&Batch { arrays, rows, origin: Origin::rows(&"".into(), 0) })?;
    }
}

/// Has the change also remove the delete files that apply to no data file that stays.
pub fn remove_idle_deletes(change: &mut Change, scan: &Scan) {
    let staying = scan.tasks.iter().filter(|task| !change.removed.contains(&task.file.url));
    let needed: HashSet<_> = staying.flat_map(|task| &task.deletes).map(|deletes| &deletes.url).collect();
    let idle = scan.delete_files.iter().filter(|deletes| !needed.contains(&deletes.url));
    change.removed.extend(idle.map(|deletes| deletes.url.clone()));
}

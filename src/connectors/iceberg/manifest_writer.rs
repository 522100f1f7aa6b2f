//! Writes the manifests and the manifest list of one snapshot. The crate encodes them in memory.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use iceberg::io::FileIO;
use iceberg::metadata_columns::RESERVED_FIELD_ID_DELETE_FILE_PATH as DELETED_PATH;
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, Literal, ManifestContentType, ManifestEntry,
    ManifestFile, ManifestListWriter, ManifestWriterBuilder, PartitionSpec, PrimitiveType, SchemaRef,
    UNASSIGNED_SEQUENCE_NUMBER,
};
use uuid::Uuid;

use super::data_files::NewFile;
use super::files::Files;
use super::manifests::with_avro_names;
use super::run_files::{RunFiles, fresh_id};
use super::table::Table;
use super::{avro, invalid, notes};
use crate::data::error::{Error, Result};
use crate::formats::iceberg::metrics::ColumnMetrics;
use crate::storage::join;

const IN_MEMORY: &str = "memory:///file";

pub enum Entry {
    Added(DataFile),
    Existing(ManifestEntry),
    Deleted(ManifestEntry),
}

pub struct ManifestWriter<'a> {
    files: &'a Files,
    folder: &'a str,
    id: String,
    pub snapshot_id: i64,
    pub written: Vec<String>,
}

/// Memory never makes the crate wait.
fn at_once<T>(work: impl Future<Output = iceberg::Result<T>>) -> Result<T> {
    work.now_or_never().ok_or_else(|| Error::internal("a write to memory waits"))?.map_err(invalid)
}

impl<'a> ManifestWriter<'a> {
    pub fn new(files: &'a Files, run_files: &'a RunFiles) -> Self {
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self {
            files,
            folder: &run_files.metadata,
            id: fresh_id(&run_files.id_start),
            snapshot_id: ((high ^ low) >> 1).cast_signed().max(1),
            written: Vec::new(),
        }
    }

    fn store(&mut self, name: String, content: &[u8]) -> Result<String> {
        let url = join(self.folder, &name);
        self.written.push(url.clone());
        self.files.write(&url, content)?;
        Ok(url)
    }

    pub fn write(
        &mut self,
        schema: &SchemaRef,
        spec: &PartitionSpec,
        content: ManifestContentType,
        entries: impl Iterator<Item = Entry>,
    ) -> Result<ManifestFile> {
        let fields = with_avro_names(spec.fields()).into_iter().map(|field| field.into_unbound());
        let spec = PartitionSpec::builder(Arc::clone(schema)).with_spec_id(spec.spec_id()).add_unbound_fields(fields);
        let spec = spec.and_then(|spec| spec.build()).map_err(invalid)?;
        let memory = FileIO::new_with_memory();
        let file = at_once(async {
            let output = memory.new_output(IN_MEMORY)?;
            let builder = ManifestWriterBuilder::new(output, Some(self.snapshot_id), Arc::clone(schema), spec);
            let mut writer = match content {
                ManifestContentType::Data => builder.build_v2_data(),
                ManifestContentType::Deletes => builder.build_v2_deletes(),
            };
            for entry in entries {
                match entry {
                    Entry::Added(file) => writer.add_file(file, UNASSIGNED_SEQUENCE_NUMBER)?,
                    Entry::Existing(ManifestEntry {
                        data_file,
                        snapshot_id,
                        sequence_number,
                        file_sequence_number,
                        ..
                    }) => {
                        let [snapshot, sequence] = [snapshot_id, sequence_number].map(Option::unwrap_or_default);
                        writer.add_existing_file(data_file, snapshot, sequence, file_sequence_number)?;
                    }
                    Entry::Deleted(ManifestEntry { data_file, sequence_number, file_sequence_number, .. }) => {
                        writer.add_delete_file(data_file, sequence_number.unwrap_or_default(), file_sequence_number)?;
                    }
                }
            }
            writer.write_manifest_file().await
        })?;
        let bytes = at_once(async { memory.new_input(IN_MEMORY)?.read().await })?;
        let manifest_path = self.store(format!("{}-m{}.avro", self.id, self.written.len()), &bytes)?;
        Ok(ManifestFile { manifest_path, ..file })
    }

    /// Gives its URL, and makes all that was written durable.
    pub fn write_list(
        &mut self,
        manifests: Vec<ManifestFile>,
        parent: Option<i64>,
        sequence: i64,
        window: Option<Vec<u8>>,
    ) -> Result<String> {
        let memory = FileIO::new_with_memory();
        let mut bytes = at_once(async {
            let output = memory.new_output(IN_MEMORY)?.writer().await?;
            let mut writer = ManifestListWriter::v2(output, self.snapshot_id, parent, sequence);
            writer.add_manifests(manifests.into_iter())?;
            writer.close().await?;
            memory.new_input(IN_MEMORY)?.read().await
        })?;
        if let Some(window) = window {
            bytes = avro::with_header(&bytes, notes::WINDOW, &window)?.into();
        }
        let url = self.store(format!("snap-{}-1-{}.avro", self.snapshot_id, self.id), &bytes)?;
        self.files.sync_folder(self.folder)?;
        Ok(url)
    }
}

/// `partition_types` are those of the file's spec.
pub fn data_file(file: &NewFile, table: &Table, partition_types: &[PrimitiveType]) -> Result<DataFile> {
    let datum = |bytes: &[u8], kind: &PrimitiveType| Datum::try_from_bytes(bytes, kind.clone()).map_err(invalid);
    let value = |(bytes, kind): (&Option<Vec<u8>>, _)| {
        bytes.as_ref().map(|bytes| Ok(Literal::Primitive(datum(bytes, kind)?.literal().clone()))).transpose()
    };
    let counts = |count: fn(&ColumnMetrics) -> Option<u64>| {
        file.columns.iter().filter_map(|column| Some((column.id, count(column)?))).collect::<HashMap<_, _>>()
    };
    let bounds = |bound: fn(&ColumnMetrics) -> Option<&Vec<u8>>| {
        let of_column = |column: &ColumnMetrics| {
            let kind = table.field(column.id)?.field_type.as_primitive_type()?;
            Some(datum(bound(column)?, kind).map(|value| (column.id, value)))
        };
        // Readers that do not know `referenced_data_file` find a delete file's target by its bounds.
        let target = file.target.iter().map(|url| Ok((DELETED_PATH, Datum::string(url))));
        file.columns.iter().filter_map(of_column).chain(target).collect::<Result<HashMap<_, _>>>()
    };
    DataFileBuilder::default()
        .content(if file.target.is_some() { DataContentType::PositionDeletes } else { DataContentType::Data })
        .file_path(file.url.clone())
        .file_format(DataFileFormat::Parquet)
        .partition(file.partition.iter().zip(partition_types).map(value).collect::<Result<_>>()?)
        .partition_spec_id(file.spec_id)
        .record_count(file.rows)
        .file_size_in_bytes(file.bytes)
        .column_sizes(counts(|column| Some(column.bytes)))
        .value_counts(counts(|column| Some(column.values)))
        .null_value_counts(counts(|column| column.nulls))
        .nan_value_counts(counts(|column| column.nans))
        .lower_bounds(bounds(|column| column.lower.as_ref())?)
        .upper_bounds(bounds(|column| column.upper.as_ref())?)
        .split_offsets(Some(file.split_offsets.clone()))
        .referenced_data_file(file.target.clone())
        .build()
        .map_err(Error::internal)
}

//! Reads a snapshot's manifests, and keeps only what a scan or a commit needs of each file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use iceberg::metadata_columns::RESERVED_FIELD_ID_DELETE_FILE_PATH as DELETED_PATH;
use iceberg::spec::{
    DataContentType, DataFile, DataFileFormat, Datum, Literal, Manifest, ManifestEntry, ManifestFile, ManifestList,
    ManifestMetadata, ManifestStatus, PartitionField, PrimitiveLiteral, PrimitiveType, Snapshot,
};

use super::files::Files;
use super::key_bounds::{self, Bounds};
use super::table::Table;
use super::{avro, invalid};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::formats::iceberg::cells;
use crate::storage::on_threads;

/// A manifest is decoded whole, so this bounds the memory.
const MANIFESTS_AT_ONCE: usize = 4;
const SPEC_KEY: &str = "partition-spec";

/// The values of a partition, as [`cells`] has them.
pub type Partition = Vec<Option<Vec<u8>>>;

/// A data file or a delete file that a snapshot has.
pub struct LiveFile {
    pub url: String,
    pub content: DataContentType,
    pub format: DataFileFormat,
    pub spec_id: i32,
    pub partition: Partition,
    pub rows: u64,
    pub bytes: u64,
    pub sequence: i64,
    /// Those of the field that [`Manifests`] was made for, if it has no NULL here.
    pub key_bounds: Option<Bounds>,
    /// Of position deletes: the lowest and the highest URL that they can be for.
    pub targets: Option<(String, String)>,
    pub equality_ids: Vec<i32>,
}

impl LiveFile {
    pub fn is_data(&self) -> bool {
        self.content == DataContentType::Data
    }

    /// The one data file that its position deletes are all for.
    pub fn only_target(&self) -> Option<&str> {
        self.targets.as_ref().filter(|(lowest, highest)| lowest == highest).map(|(url, _)| url.as_str())
    }
}

/// A manifest's URL, and the types that its partitions were given.
type Reading = (String, Vec<PrimitiveType>);

pub struct Manifests {
    pub files: Files,
    key_field: Option<i32>,
    known: Mutex<HashMap<Reading, Vec<Arc<LiveFile>>>>,
}

impl Manifests {
    pub fn new(files: &Files, key_field: Option<i32>) -> Self {
        avro::allow_any_name();
        Self { files: files.clone(), key_field, known: Mutex::default() }
    }

    pub fn list(&self, table: &Table, snapshot: Option<&Snapshot>) -> Result<Vec<ManifestFile>> {
        let Some(url) = snapshot.map(Snapshot::manifest_list) else { return Ok(Vec::new()) };
        let list = ManifestList::parse_with_version(&self.files.read(url)?, table.metadata.format_version());
        let list = list.map_err(|error| invalid(error).within(format_args!("cannot read {}", url.escape_debug())))?;
        Ok(list.consume_entries().into_iter().collect())
    }

    pub fn current_list(&self, table: &Table) -> Result<Vec<ManifestFile>> {
        self.list(table, table.metadata.current_snapshot().map(Arc::as_ref))
    }

    /// The entries that are not deleted, each with the snapshot and the sequence numbers that it inherits.
    pub fn entries(&self, manifest: &ManifestFile) -> Result<(Vec<ManifestEntry>, ManifestMetadata)> {
        let url = &manifest.manifest_path;
        let bytes = self.files.read(url)?;
        let parsed = parse(&bytes).map_err(|error| error.within(format_args!("cannot read {}", url.escape_debug())))?;
        let (entries, metadata) = parsed.into_parts();
        let inherit = |mut entry: ManifestEntry| {
            entry.snapshot_id.get_or_insert(manifest.added_snapshot_id);
            if entry.status == ManifestStatus::Added || manifest.sequence_number == 0 {
                entry.sequence_number.get_or_insert(manifest.sequence_number);
            }
            // Writers before Iceberg 1.1 left it out of an existing entry.
            entry.file_sequence_number = entry.file_sequence_number.or(match entry.status {
                ManifestStatus::Added => Some(manifest.sequence_number),
                _ => entry.sequence_number,
            });
            entry
        };
        Ok((
            entries.into_iter().map(Arc::unwrap_or_clone).filter(ManifestEntry::is_alive).map(inherit).collect(),
            metadata,
        ))
    }

    pub fn files_of(&self, table: &Table, manifest: &ManifestFile) -> Result<Vec<Arc<LiveFile>>> {
        if !manifest.has_added_files() && !manifest.has_existing_files() {
            return Ok(Vec::new());
        }
        let types = table.partition_types(table.spec(manifest.partition_spec_id)?)?;
        let reading = (manifest.manifest_path.clone(), types.clone());
        if let Some(known) = lock(&self.known).get(&reading) {
            return Ok(known.clone());
        }
        let (entries, _) = self.entries(manifest)?;
        let files = entries.iter().map(|entry| self.live_file(entry, manifest, &types).map(Arc::new));
        let files = files.collect::<Result<Vec<_>>>()?;
        lock(&self.known).insert(reading, files.clone());
        Ok(files)
    }

    pub fn files_of_all(&self, table: &Table, manifests: &[ManifestFile]) -> Result<Vec<Arc<LiveFile>>> {
        Ok(on_threads(MANIFESTS_AT_ONCE, manifests, |manifest| self.files_of(table, manifest))?.concat())
    }

    pub fn current_files(&self, table: &Table) -> Result<Vec<Arc<LiveFile>>> {
        self.files_of_all(table, &self.current_list(table)?)
    }

    fn live_file(&self, entry: &ManifestEntry, manifest: &ManifestFile, types: &[PrimitiveType]) -> Result<LiveFile> {
        let file = &entry.data_file;
        let unnumbered = || Error::invalid(format!("{} has no sequence number", file.file_path().escape_debug()));
        // A column may have been widened since, and its partitions must still compare as equal.
        let value = |(literal, kind): (Option<&Literal>, &PrimitiveType)| {
            let Some(literal) = literal.and_then(Literal::as_primitive_literal) else { return Ok(None) };
            let widened = Datum::try_from_bytes(&cells::of_literal(&literal), kind.clone()).map_err(invalid)?;
            Ok(Some(cells::of_literal(widened.literal())))
        };
        Ok(LiveFile {
            url: file.file_path().to_owned(),
            content: file.content_type(),
            format: file.file_format(),
            spec_id: manifest.partition_spec_id,
            partition: file.partition().iter().zip(types).map(value).collect::<Result<_>>()?,
            rows: file.record_count(),
            bytes: file.file_size_in_bytes(),
            sequence: entry.sequence_number.ok_or_else(unnumbered)?,
            key_bounds: self.key_field.and_then(|field| key_bounds_of(file, field)),
            targets: targets_of(file),
            equality_ids: file.equality_ids().unwrap_or_default(),
        })
    }
}

fn key_bounds_of(file: &DataFile, field: i32) -> Option<Bounds> {
    if file.null_value_counts().get(&field) != Some(&0) {
        return None;
    }
    key_bounds::sortable(file.lower_bounds().get(&field)?).zip(key_bounds::sortable(file.upper_bounds().get(&field)?))
}

fn targets_of(file: &DataFile) -> Option<(String, String)> {
    if let Some(url) = file.referenced_data_file() {
        return Some((url.clone(), url));
    }
    let url = |bounds: &HashMap<i32, Datum>| match bounds.get(&DELETED_PATH)?.literal() {
        PrimitiveLiteral::String(url) => Some(url.clone()),
        _ => None,
    };
    url(file.lower_bounds()).zip(url(file.upper_bounds()))
}

/// The crate looks for a partition's value under its name in the spec, and takes it for NULL if Avro spells that otherwise.
fn parse(bytes: &[u8]) -> Result<Manifest> {
    let manifest = Manifest::parse_avro(bytes).map_err(invalid)?;
    let fields = manifest.metadata().partition_spec().fields();
    let respelled = with_avro_names(fields);
    if respelled == fields {
        return Ok(manifest);
    }
    let spec = serde_json::to_vec(&respelled).map_err(Error::internal)?;
    Manifest::parse_avro(&avro::with_header(bytes, SPEC_KEY, &spec)?).map_err(invalid)
}

pub fn with_avro_names(fields: &[PartitionField]) -> Vec<PartitionField> {
    fields.iter().map(|field| PartitionField { name: avro::field_name(&field.name), ..field.clone() }).collect()
}

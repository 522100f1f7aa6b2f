//! What a run has written, and from where, so that it can be checked later.

use serde::{Deserialize, Serialize};

use super::sql::config::Rows;
use crate::connectors::{Environment, ReadPlan, SourceProfile};
use crate::data::schema::{Column, ColumnType, Notation};
use crate::formats::checksum::Checksum;
use crate::formats::options::FileFormat;

pub const MANIFEST_VERSION: u32 = 1;
/// A hidden folder, which neither Hive nor `hadoop fs -getmerge` nor a shell's `*` takes for data.
pub const FOLDER: &str = ".manifests";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub time: String,
    pub source: String,
    /// What was asked of a database. SQL may hold a secret, so only its hash is here.
    pub rows: Option<Rows>,
    pub target: String,
    /// More than one where the run was resumed.
    pub snapshots: Vec<String>,
    #[serde(rename = "mark")]
    pub watermark: Option<String>,
    pub time_zone: String,
    /// Whether a job has stored instants as the local times of that zone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_local_times: bool,
    /// `None` for a table.
    pub format: Option<FileFormat>,
    pub columns: Vec<ManifestColumn>,
    /// The columns that older files in the folder lack.
    pub added_columns: Vec<String>,
    /// For a table, the files that were read.
    pub files: Vec<FileFacts>,
    /// Data files that were in the folder before its first manifest.
    pub older_files: Vec<String>,
    /// The columns of a merge's key. No two rows in `files` have the same values in them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unique_key: Vec<String>,
    /// The name before the `=` in each level of subfolders. One that is no column's is a span of time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<String>,
    pub rejected_rows: u64,
    /// For a manifest outside its folder: the time of the folder's `_SUCCESS`, which any merge or replace writes anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub success_marker_ms: Option<i64>,
    /// Stands for the job file and the table that have written it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maker: Option<String>,
    /// Stands for the masks under which the files were written, and their key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub masks: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ManifestColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
    #[serde(default, skip_serializing_if = "Notation::is_plain")]
    pub notation: Notation,
}

impl ManifestColumn {
    pub fn column(&self) -> Column {
        Column::new(&self.name, self.kind).with_notation(self.notation)
    }

    /// Whether more values of `column` would be stored in the same type. A column that is plain here stays so.
    pub fn has_type_of(&self, column: &Column) -> bool {
        let decides_the_type = !matches!(self.notation, Notation::Plain | Notation::Json);
        self.kind == column.kind && (!decides_the_type || self.notation == column.notation)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileFacts {
    pub name: String,
    pub rows: u64,
    /// The sum of the records' hashes, so their order does not count. `None` for a file of large objects.
    pub checksum: Option<Checksum>,
    /// The length and the CRC-32 of a file that the run wrote.
    pub bytes: Option<(u64, u32)>,
}

fn without_sql(rows: &Rows) -> Rows {
    let hash = |sql: &String| format!("{:016x}", twox_hash::XxHash3_64::oneshot(sql.as_bytes()));
    match rows.clone() {
        Rows::Table { table, columns, filter } => Rows::Table { table, columns, filter: filter.as_ref().map(hash) },
        Rows::Query { sql } => Rows::Query { sql: hash(&sql) },
    }
}

impl Manifest {
    pub fn new(
        source: &SourceProfile,
        target: String,
        plan: &ReadPlan,
        columns: &[Column],
        files: Vec<FileFacts>,
        environment: &Environment,
    ) -> Self {
        Self {
            version: MANIFEST_VERSION,
            time: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string(),
            source: source.title.clone(),
            rows: source.selection.as_ref().map(without_sql),
            target,
            snapshots: plan.snapshots.clone(),
            watermark: plan.watermark.clone(),
            time_zone: environment.options.time_zone.clone(),
            has_local_times: false,
            format: None,
            columns: columns
                .iter()
                .map(|column| ManifestColumn {
                    name: column.name.clone(),
                    kind: column.kind,
                    notation: column.notation,
                })
                .collect(),
            added_columns: Vec::new(),
            files,
            older_files: Vec::new(),
            unique_key: Vec::new(),
            partitions: Vec::new(),
            rejected_rows: environment.codec_context.rejects.count(),
            success_marker_ms: None,
            maker: None,
            masks: environment.codec_context.masks.fingerprint(),
        }
    }

    pub fn typed_columns(&self) -> Vec<Column> {
        self.columns.iter().map(ManifestColumn::column).collect()
    }

    /// Those that the files hold, and not only the names of their partitions.
    pub fn stored_columns(&self) -> Vec<Column> {
        self.typed_columns().into_iter().filter(|column| !self.partitions.contains(&column.name)).collect()
    }

    /// Names sort by time. HDFS allows no colon in them.
    pub fn file_name(&self) -> String {
        format!("{}-{}.json", self.time.replace(['-', ':'], ""), &uuid::Uuid::new_v4().simple().to_string()[..8])
    }
}

//! What a run has written, and from where, so that it can be checked later.

use serde::{Deserialize, Serialize};

use super::sql::config::Rows;
use crate::connectors::SourceSpec;
use crate::data::schema::ColumnType;
use crate::engine::TransferSpec;
use crate::formats::checksum::Checksum;
use crate::formats::options::FileFormat;

pub const MANIFEST_VERSION: u32 = 1;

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
    pub mark: Option<String>,
    pub time_zone: String,
    /// `None` for a table.
    pub format: Option<FileFormat>,
    pub columns: Vec<ManifestColumn>,
    /// The columns that older files in the folder lack.
    pub added_columns: Vec<String>,
    /// For a table, the files that were read.
    pub files: Vec<FileFacts>,
    /// Data files that were in the folder before its first manifest.
    pub older_files: Vec<String>,
    pub rejected_rows: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ManifestColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ColumnType,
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

/// What a run finds out about its source. A resumed run starts with those of the run that died.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    pub snapshots: Vec<String>,
    /// The literals between its splits.
    pub cuts: Option<Vec<String>>,
    pub mark: Option<String>,
    /// The columns that cannot be NULL, where the target needs to know.
    pub required_columns: Vec<String>,
    /// What the source tells the tasks of a run on YARN, beside their splits. Only it reads this.
    #[serde(skip)]
    pub for_tasks: serde_json::Value,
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
        spec: &TransferSpec,
        findings: &Findings,
        columns: Vec<ManifestColumn>,
        files: Vec<FileFacts>,
        rejected_rows: u64,
    ) -> Self {
        Self {
            version: MANIFEST_VERSION,
            time: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string(),
            source: spec.source.title(),
            rows: if let SourceSpec::Database(source) = &spec.source { Some(without_sql(&source.rows)) } else { None },
            target: spec.sink.title(),
            snapshots: findings.snapshots.clone(),
            mark: findings.mark.clone(),
            time_zone: spec.time_zone.clone(),
            format: None,
            columns,
            added_columns: Vec::new(),
            files,
            older_files: Vec::new(),
            rejected_rows,
        }
    }

    /// Names sort by time. HDFS allows no colon in them.
    pub fn file_name(&self) -> String {
        format!("{}-{}.json", self.time.replace(['-', ':'], ""), &uuid::Uuid::new_v4().simple().to_string()[..8])
    }
}

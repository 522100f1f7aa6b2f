//! What one run does to one table. It is stored before the commit, so that recovery can finish that.

use std::collections::BTreeSet;

use iceberg::TableUpdate;
use iceberg::spec::TableMetadata;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::data_files::NewFile;
use super::key_bounds::KeyBounds;
use super::manifests::Partition;
use super::notes::{LoadNote, Progress};
use super::table::Table;
use crate::data::error::{Error, Result};

const CHANGE_VERSION: u32 = 1;

/// The table as the run has found it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Base {
    pub uuid: Uuid,
    pub snapshot: Option<i64>,
    pub sequence: i64,
    /// The current schema, the last field, the default spec and the last partition field.
    pub ids: [i32; 4],
}

impl Base {
    pub fn of(table: &Table) -> Self {
        let metadata = &table.metadata;
        Self {
            uuid: metadata.uuid(),
            snapshot: metadata.current_snapshot_id(),
            sequence: metadata.current_snapshot().map_or(0, |snapshot| snapshot.sequence_number()),
            ids: [
                metadata.current_schema_id(),
                metadata.last_column_id(),
                metadata.default_partition_spec_id(),
                metadata.last_partition_id(),
            ],
        }
    }
}

/// It decides which commits of other writers are a conflict.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intent {
    Append,
    /// Every file that the table has at the commit goes.
    Replace,
    /// The files go that have these values in these partitions, each a field's id and its transform.
    ReplacePartitions {
        fields: Vec<(i32, iceberg::spec::Transform)>,
        values: BTreeSet<Partition>,
    },
    Upsert {
        key_field: i32,
        keys: KeyBounds,
    },
    /// An upsert with deletes, after which the table has the source's rows and no others.
    Merge,
    Compact,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    version: u32,
    pub base: Base,
    /// Set if the run creates the table.
    pub draft: Option<TableMetadata>,
    /// Those of its schema, its partition spec and its properties.
    pub updates: Vec<TableUpdate>,
    pub intent: Intent,
    pub added: Vec<NewFile>,
    /// The data files and delete files that go.
    pub removed: BTreeSet<String>,
    /// The data files that lose rows or are copied. They must still be there, with no new deletes.
    pub touched: BTreeSet<String>,
    pub load: Option<LoadNote>,
    pub progress: Option<Progress>,
}

impl Change {
    pub fn new(base: &Table, intent: Intent) -> Self {
        Self {
            version: CHANGE_VERSION,
            base: Base::of(base),
            draft: if base.file.is_none() { Some(base.metadata.clone()) } else { None },
            updates: Vec::new(),
            intent,
            added: Vec::new(),
            removed: BTreeSet::new(),
            touched: BTreeSet::new(),
            load: None,
            progress: None,
        }
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        let damaged = |cause| Error::storage(format!("the record of its commit is damaged: {cause}"));
        let json: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
        if json["version"].as_u64().is_some_and(|version| version > CHANGE_VERSION.into()) {
            return Err(Error::invalid("the record of its commit was written by a newer Ladle. Upgrade to settle it"));
        }
        Self::deserialize(json).map_err(damaged)
    }

    pub fn key_field(&self) -> Option<i32> {
        if let Intent::Upsert { key_field, .. } = self.intent { Some(key_field) } else { None }
    }

    /// Whether the same run, repeated, would add its rows a second time.
    pub fn would_repeat_rows(&self) -> bool {
        matches!(self.intent, Intent::Append) && self.progress.is_none()
    }
}

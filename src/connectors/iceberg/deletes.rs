//! Which rows of a data file its position deletes and equality deletes remove.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::FieldRef;
use iceberg::metadata_columns::{RESERVED_FIELD_ID_DELETE_FILE_PATH, RESERVED_FIELD_ID_DELETE_FILE_POS};
use iceberg::spec::{DataContentType, NestedField, PrimitiveType, Schema};
use twox_hash::XxHash3_128;

use super::invalid;
use super::manifests::LiveFile;
use super::scan::{Positions, Scan, Scope, Task};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::memory::Hold;
use crate::formats::checksum;
use crate::formats::iceberg::{cells, types};

/// They are all held in memory, at about [`KEY_BYTES`] each.
const MAX_EQUALITY_DELETES: u64 = 20_000_000;
const KEY_BYTES: usize = 48;

/// By the hash of a key, the sequence number of the last file that deletes it.
type DeletedKeys = HashMap<[u8; 16], i64>;

/// Those of a whole scan, read when they are first needed.
#[derive(Default)]
pub struct EqualityDeletes(Mutex<Option<(Arc<DeletedKeys>, Hold)>>);

/// The columns of a file of position deletes.
pub fn position_schema() -> Result<Schema> {
    let url = NestedField::required(RESERVED_FIELD_ID_DELETE_FILE_PATH, "file_path", PrimitiveType::String.into());
    let position = NestedField::required(RESERVED_FIELD_ID_DELETE_FILE_POS, "pos", PrimitiveType::Long.into());
    Schema::builder().with_fields([url.into(), position.into()]).build().map_err(invalid)
}

fn is_by_equality(deletes: &LiveFile) -> bool {
    deletes.content == DataContentType::EqualityDeletes
}

impl Scan {
    pub fn deleted(&self, task: &Task) -> Result<Positions> {
        let mut positions = Positions::new();
        let mut by_seed = HashMap::new();
        for deletes in &task.deletes {
            if is_by_equality(deletes) {
                by_seed.insert(self.seed(deletes)?, deletes);
            } else {
                positions |= self.positions_in(deletes, &task.file)?;
            }
        }
        for (seed, deletes) in by_seed {
            let keys = self.deleted_keys()?;
            let mut position = 0;
            self.each_hash(&task.file, &self.key_fields(deletes)?, seed, &mut |hash| {
                if keys.get(&hash).is_some_and(|sequence| *sequence > task.file.sequence) {
                    positions.insert(position);
                }
                position += 1;
            })?;
        }
        Ok(positions)
    }

    pub fn positions_in(&self, deletes: &LiveFile, data: &LiveFile) -> Result<Positions> {
        let schema = position_schema()?;
        let fields = schema.as_struct().fields().iter().map(|field| types::arrow_field(field));
        let mut positions = Positions::new();
        self.read(deletes, &fields.collect::<Result<Vec<_>>>()?, &mut |batch| {
            let pairs =
                batch.arrays[0].as_string::<i32>().iter().zip(batch.arrays[1].as_primitive::<Int64Type>().values());
            let own = pairs.filter(|(url, _)| *url == Some(&data.url)).map(|(_, position)| position.cast_unsigned());
            positions.extend(own.filter(|position| *position < data.rows));
            Ok(())
        })?;
        Ok(positions)
    }

    /// Keeps the keys of other columns, or of another partition, apart.
    fn seed(&self, deletes: &LiveFile) -> Result<u64> {
        let is_global = Scope::of(deletes, &self.table)? == Scope::Table;
        let scope = if is_global { None } else { Some((deletes.spec_id, &deletes.partition)) };
        Ok(checksum::of_bytes(serde_json::json!([deletes.equality_ids, scope]).to_string().as_bytes()))
    }

    fn key_fields(&self, deletes: &LiveFile) -> Result<Vec<FieldRef>> {
        let is_a_column =
            |id: i32| self.table.metadata.schemas_iter().any(|it| it.as_struct().field_by_id(id).is_some());
        let fields = deletes.equality_ids.iter().map(|id| self.table.field(*id).filter(|_| is_a_column(*id)));
        let Some(fields) = fields.collect::<Option<Vec<_>>>().filter(|fields| !fields.is_empty()) else {
            let url = deletes.url.escape_debug();
            return Err(Error::invalid(format!(
                "{url} has equality deletes by a nested field, which Ladle does not support"
            )));
        };
        let optional = |field: &Arc<NestedField>| NestedField { required: false, ..field.as_ref().clone() };
        fields.into_iter().map(|field| types::arrow_field(&optional(field))).collect()
    }

    fn each_hash(&self, file: &LiveFile, fields: &[FieldRef], seed: u64, each: &mut dyn FnMut([u8; 16])) -> Result<()> {
        self.read(file, fields, &mut |batch| {
            cells::each_key(&batch.arrays, |_, key| {
                each(XxHash3_128::oneshot_with_seed(seed, key).to_le_bytes());
                Ok(())
            })
        })
    }

    fn deleted_keys(&self) -> Result<Arc<DeletedKeys>> {
        if let Some((keys, _)) = lock(&self.equality_deletes.0).as_ref() {
            return Ok(Arc::clone(keys));
        }
        let all = || self.delete_files.iter().filter(|deletes| is_by_equality(deletes));
        let count = all().map(|deletes| deletes.rows).fold(0, u64::saturating_add);
        if count > MAX_EQUALITY_DELETES {
            return Err(Error::invalid(format!(
                "it has {count} equality deletes, and Ladle reads {MAX_EQUALITY_DELETES}"
            ))
            .and("Compact it with Spark's rewrite_data_files"));
        }
        // The wait for memory must come before the lock, which the run's other threads need.
        let mut hold = Hold::for_block(1);
        hold.resize(count as usize * KEY_BYTES)?;
        let mut known = lock(&self.equality_deletes.0);
        if let Some((keys, _)) = known.as_ref() {
            return Ok(Arc::clone(keys));
        }
        let mut keys = DeletedKeys::new();
        for deletes in all() {
            self.each_hash(deletes, &self.key_fields(deletes)?, self.seed(deletes)?, &mut |hash| {
                let sequence = keys.entry(hash).or_insert(deletes.sequence);
                *sequence = deletes.sequence.max(*sequence);
            })?;
        }
        Ok(Arc::clone(&known.insert((keys.into(), hold)).0))
    }
}

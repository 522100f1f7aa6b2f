//! Reads some fields of a data file or a delete file, in the types that the table has now.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::FieldRef;
use iceberg::spec::{MappedField, PrimitiveLiteral};

use super::conform::Conformer;
pub use super::conform::NameMapping;
use super::{cells, types};
use crate::data::batch::{Batch, Deliver, Origin};
use crate::data::error::Result;
use crate::formats::Input;
use crate::formats::parquet::ArrowFile;

impl NameMapping {
    /// From the table's property `schema.name-mapping.default`.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let mut names = HashMap::new();
        let mut fields: Vec<Arc<MappedField>> = serde_json::from_str(json)?;
        while let Some(field) = fields.pop() {
            names.extend(field.field_id().map(|id| (id, field.names().to_vec())));
            fields.extend_from_slice(field.fields());
        }
        Ok(Self(names))
    }
}

pub struct FileReader<'a> {
    pub input: &'a Input,
    /// As many as the manifest lists for the file.
    pub rows: u64,
    pub names: &'a NameMapping,
    /// By field id, the values of its identity partitions. A file that Hive once wrote lacks those columns.
    pub constants: &'a HashMap<i32, PrimitiveLiteral>,
}

impl FileReader<'_> {
    /// Delivers a stored array for each of `fields`, and all rows in order.
    pub fn read(&self, fields: &[FieldRef], deliver: Deliver) -> Result<()> {
        let Self { input, names, constants, .. } = self;
        let file = ArrowFile::open(input)?;
        if file.rows() != self.rows {
            return Err(input.failed(format_args!("it has {} rows, and its manifest says {}", file.rows(), self.rows)));
        }
        if names.0.is_empty() && file.fields.iter().all(|field| types::id_of(field).is_none()) {
            return Err(input.failed("its columns have no field ids, and the table has no schema.name-mapping.default"));
        }
        let positions = Vec::from_iter(fields.iter().map(|field| names.position(&file.fields, field)));
        let mut projected = Vec::from_iter(positions.iter().flatten().copied());
        projected.sort_unstable();
        projected.dedup();
        if projected.is_empty() {
            projected.push(0);
        }
        let mut rows_before = 0;
        file.read(&projected, &mut |stored, rows| {
            let origin = Origin::rows(&input.url, rows_before);
            rows_before += rows as u64;
            let array = |(field, position): (&FieldRef, &Option<usize>)| {
                let constant = types::id_of(field).and_then(|id| constants.get(&id));
                let values = match position {
                    Some(position) => Arc::clone(&stored[projected.partition_point(|other| other < position)]),
                    None => cells::repeated(constant, field.data_type(), rows)?,
                };
                Conformer { column: field.name(), names }.apply(&values, field)
            };
            let arrays = fields.iter().zip(&positions).map(array).collect::<Result<_>>();
            // It is the file's fault and not one row's, so no row may be set aside for it.
            let arrays = arrays.map_err(|error| input.failed(error.without_row().message()))?;
            deliver(Batch { arrays, rows, origin })
        })
    }
}

//! Writes stored arrays as a data file or a delete file.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::FieldRef;
use iceberg::spec::{PrimitiveType, Schema};
use parquet::basic::Compression as Codec;

use super::metrics::{ColumnMetrics, Metrics};
use super::types;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::Typing;
use crate::formats::parquet::{self as own, FileSchema, FileWriter, failed};
use crate::storage::OutputFile;

pub const CODEC_PROPERTY: &str = "write.parquet.compression-codec";
/// DuckDB cannot read Hadoop's LZ4.
const CODECS: [(&str, Compression); 4] = [
    ("snappy", Compression::Snappy),
    ("zstd", Compression::Zstd),
    ("gzip", Compression::Gzip),
    ("uncompressed", Compression::None),
];

/// Its value of [`CODEC_PROPERTY`].
pub fn codec_name(codec: Compression) -> Result<&'static str> {
    let found = CODECS.iter().find(|(_, known)| *known == codec);
    found.map(|(name, _)| *name).ok_or_else(|| unknown_codec(codec.name()))
}

fn unknown_codec(name: &str) -> Error {
    let known = CODECS.map(|(name, _)| name).join(", ");
    Error::invalid(format!("Ladle cannot write Iceberg's files with the codec {}, only with {known}", quoted(name)))
}

fn codec_of(properties: &HashMap<String, String>) -> Result<Codec> {
    let Some(name) = properties.get(CODEC_PROPERTY) else { return own::codec(None) };
    let found = CODECS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
    own::codec(Some(found.ok_or_else(|| unknown_codec(name))?.1))
}

/// How the files of one schema are written.
pub struct FileEncoding {
    pub fields: Vec<FieldRef>,
    schema: Arc<FileSchema>,
    metrics: Metrics,
}

impl FileEncoding {
    /// `properties` are the table's.
    pub fn new(schema: &Schema, properties: &HashMap<String, String>) -> Result<Self> {
        let fields = schema.as_struct().fields().iter().map(|field| types::arrow_field(field));
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let all_fields = schema.field_id_to_fields().values();
        let uuids = all_fields.filter(|field| field.field_type.as_primitive_type() == Some(&PrimitiveType::Uuid));
        let arrow = arrow_schema::Schema::new(fields.clone());
        let stored = own::stored_schema(&arrow, Typing::Exact, &Vec::from_iter(uuids.map(|field| field.id)));
        let settings = own::properties().set_key_value_metadata(Some(own::notes_for_readers(&[]))).build();
        let file_schema = FileSchema::new(arrow, stored.map_err(failed)?, settings, codec_of(properties)?);
        Ok(Self { fields, schema: file_schema.into(), metrics: Metrics::new(schema, properties)? })
    }

    pub fn start(&self, file: Box<dyn OutputFile>) -> Result<DataFileWriter<'_>> {
        Ok(DataFileWriter { encoding: self, writer: FileWriter::new(&self.schema, file)?, nans: HashMap::new() })
    }
}

pub struct DataFileWriter<'a> {
    encoding: &'a FileEncoding,
    writer: FileWriter,
    nans: HashMap<i32, u64>,
}

pub struct WrittenFile {
    pub rows: u64,
    pub columns: Vec<ColumnMetrics>,
    /// Where its row groups start, so that readers can split it.
    pub split_offsets: Vec<i64>,
}

impl DataFileWriter<'_> {
    pub fn write(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<()> {
        for (field, array) in self.encoding.fields.iter().zip(arrays) {
            if array.data_type().is_floating()
                && let Some(id) = types::id_of(field)
            {
                *self.nans.entry(id).or_default() += own::count_nans(array) as u64;
            }
        }
        self.writer.write(arrays, rows)
    }

    /// About the length that the file would have if it ended here.
    pub fn bytes(&self) -> u64 {
        self.writer.bytes()
    }

    pub fn finish(self) -> Result<WrittenFile> {
        let groups = self.writer.finish()?;
        Ok(WrittenFile {
            rows: groups.iter().map(|group| group.num_rows().cast_unsigned()).sum(),
            columns: self.encoding.metrics.of_file(&groups, &self.nans),
            split_offsets: groups.iter().map(|group| group.column(0).byte_range().0.cast_signed()).collect(),
        })
    }
}

//! Writes Arrow's arrays as the row groups of one file.

use std::io::BufWriter;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression as Codec;
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use super::chunk::Chunk;
use super::{LibraryChunk, failed};
use crate::data::error::Result;
use crate::formats::write_failed;
use crate::storage::OutputFile;

/// A row group is built in memory, so this bounds what each open file takes.
const ROW_GROUP_BYTES: usize = 8 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// The library writes in pieces of 8 KiB.
const WRITE_BYTES: usize = 256 << 10;

/// What all files of a run have in common.
pub struct FileSchema {
    arrow: SchemaRef,
    stored: TypePtr,
    /// They name no codec, since Ladle packs the pages.
    of_chunks: Arc<WriterProperties>,
    /// With the codec, for the columns that the crate writes whole.
    of_file: Arc<WriterProperties>,
    codec: Codec,
}

impl FileSchema {
    pub fn new(arrow: Schema, stored: TypePtr, properties: WriterProperties, codec: Codec) -> Self {
        let of_chunks = Arc::new(properties);
        let mut of_file = Arc::clone(&of_chunks);
        if !arrow.fields().iter().all(|field| has_plain_levels(field)) {
            of_file = WriterProperties::clone(&of_chunks).into_builder().set_compression(codec).build().into();
        }
        Self { arrow: arrow.into(), stored, of_chunks, of_file, codec }
    }
}

/// Whether it is one plain type, with at most lists around it, in which anything may be NULL.
fn has_plain_levels(field: &Field) -> bool {
    match field.data_type() {
        DataType::List(item) => field.is_nullable() && item.is_nullable() && has_plain_levels(item),
        kind => !kind.is_nested(),
    }
}

enum ColumnWriter {
    Own(Box<Chunk>),
    Library(Box<LibraryChunk>),
    /// One for each leaf of a struct, of a map, or of a list with a part that is required.
    Nested(Vec<ArrowColumnWriter>),
}

impl ColumnWriter {
    /// Gives what it now holds in memory.
    fn write(&mut self, field: &Field, array: &ArrayRef) -> Result<usize, ParquetError> {
        match self {
            Self::Own(chunk) => chunk.write(array).map(|()| chunk.bytes()),
            Self::Library(chunk) => chunk.write(array).map(|()| chunk.bytes),
            Self::Nested(writers) => {
                for (writer, leaf) in writers.iter_mut().zip(compute_leaves(field, array)?) {
                    writer.write(&leaf)?;
                }
                Ok(writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum())
            }
        }
    }
}

pub struct FileWriter {
    schema: Arc<FileSchema>,
    writer: SerializedFileWriter<BufWriter<Box<dyn OutputFile>>>,
    /// The columns of the open row group.
    columns: Vec<ColumnWriter>,
    rows: usize,
    held_bytes: usize,
}

impl FileWriter {
    pub fn new(schema: &Arc<FileSchema>, file: Box<dyn OutputFile>) -> Result<Self> {
        let file = BufWriter::with_capacity(WRITE_BYTES, file);
        let writer = SerializedFileWriter::new(file, Arc::clone(&schema.stored), Arc::clone(&schema.of_file));
        Ok(Self {
            schema: Arc::clone(schema),
            writer: writer.map_err(failed)?,
            columns: Vec::new(),
            rows: 0,
            held_bytes: 0,
        })
    }

    /// About the length that the file would have if it ended here.
    pub fn bytes(&self) -> u64 {
        (self.writer.bytes_written() + self.held_bytes) as u64
    }

    fn start_row_group(&self) -> Result<Vec<ColumnWriter>, ParquetError> {
        let FileSchema { arrow, of_chunks, codec, .. } = self.schema.as_ref();
        let stored = self.writer.schema_descr();
        let mut of_crate = Vec::new();
        if !arrow.fields().iter().all(|field| has_plain_levels(field)) {
            let factory = ArrowRowGroupWriterFactory::new(&self.writer, Arc::clone(arrow));
            of_crate = factory.create_column_writers(self.writer.flushed_row_groups().len())?;
        }
        let mut of_crate = of_crate.into_iter();
        let mut writers = Vec::new();
        for (leaf, column) in stored.columns().iter().enumerate() {
            let root = stored.get_column_root_idx(leaf);
            let field = arrow.field(root);
            let nested = of_crate.next();
            if let Some(ColumnWriter::Nested(leaves)) = writers.get_mut(root) {
                leaves.extend(nested);
            } else if !has_plain_levels(field) {
                writers.push(ColumnWriter::Nested(Vec::from_iter(nested)));
            } else if let Some(chunk) = Chunk::new(Arc::clone(column), field.data_type(), *codec) {
                writers.push(ColumnWriter::Own(chunk.into()));
            } else {
                writers.push(ColumnWriter::Library(LibraryChunk::new(Arc::clone(column), of_chunks, *codec).into()));
            }
        }
        Ok(writers)
    }

    pub fn write(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<()> {
        self.add(arrays, rows).map_err(failed)
    }

    fn add(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<(), ParquetError> {
        if self.rows == 0 {
            self.columns = self.start_row_group()?;
        }
        self.held_bytes = 0;
        for ((column, array), field) in self.columns.iter_mut().zip(arrays).zip(self.schema.arrow.fields()) {
            if array.data_type() != field.data_type() {
                return Err(ParquetError::General(format!(
                    "column {} has come as {}",
                    field.name(),
                    array.data_type()
                )));
            }
            self.held_bytes += column.write(field, array)?;
        }
        self.rows += rows;
        if self.held_bytes >= ROW_GROUP_BYTES || self.rows >= ROW_GROUP_ROWS { self.end_row_group() } else { Ok(()) }
    }

    fn end_row_group(&mut self) -> Result<(), ParquetError> {
        self.held_bytes = 0;
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        for column in self.columns.drain(..) {
            match column {
                ColumnWriter::Own(chunk) => chunk.append_to(&mut group)?,
                ColumnWriter::Library(chunk) => chunk.append_to(&mut group)?,
                ColumnWriter::Nested(leaves) => {
                    leaves.into_iter().try_for_each(|leaf| leaf.close()?.append_to_row_group(&mut group))?;
                }
            }
        }
        group.close()?;
        Ok(())
    }

    /// Ends the file and closes it.
    pub fn finish(mut self) -> Result<Vec<RowGroupMetaData>> {
        self.end_row_group().map_err(failed)?;
        let groups = self.writer.flushed_row_groups().to_vec();
        let buffered = self.writer.into_inner().map_err(failed)?;
        buffered
            .into_inner()
            .map_err(|error| error.into_error())
            .and_then(|file| file.close())
            .map_err(write_failed)?;
        Ok(groups)
    }
}

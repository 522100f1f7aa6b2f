//! Reads a file of a table as Hive would: a column that the file lacks is NULL.

use std::sync::Arc;

use arrow_array::ArrayRef;

use super::{AvroTable, Container, HiveColumn, Storage, lazy_rows};
use crate::data::batch::{Batch, Deliver};
use crate::data::error::{Result, quoted};
use crate::data::schema::{Column, ColumnType};
use crate::formats::Input;
use crate::formats::avro::AvroFile;
use crate::formats::input::Content;
use crate::formats::options::FileFormat;
use crate::formats::records::{self, Layout, RecordFile, TableRules, Wanted};
use crate::formats::values::millis::from_millis;
use crate::formats::values::{CodecContext, Converter};

const ORC_BY_POSITION: &str = "orc.force.positional.evolution";
const PARQUET_BY_POSITION: &str = "parquet.column.index.access";
const ORC_IS_GREGORIAN: &str = "orc.proleptic.gregorian.default";
const PARQUET_IS_GREGORIAN: &str = "hive.parquet.date.proleptic.gregorian.default";
const AVRO_IS_GREGORIAN: &str = "hive.avro.proleptic.gregorian.default";
/// The keys of `hive-site.xml` that say how to read a file.
pub const SITE_SETTINGS: [&str; 5] =
    [ORC_BY_POSITION, PARQUET_BY_POSITION, ORC_IS_GREGORIAN, PARQUET_IS_GREGORIAN, AVRO_IS_GREGORIAN];

/// How the files of a partition, or of a table without any, are read.
#[derive(Default)]
pub struct FolderReader {
    /// With the site's settings among its properties.
    pub storage: Storage,
    /// The table's, without its partition keys.
    pub columns: Arc<[HiveColumn]>,
    /// These stay as they were when the table's are changed.
    pub partitions_columns: Vec<HiveColumn>,
    pub avro: Option<Arc<AvroTable>>,
    /// Hive 4 reads ORC by position unless it is told otherwise. Of older ones, only some vendors' do.
    pub is_of_hive_4: bool,
}

impl FolderReader {
    /// Delivers the table's columns of these places, each in the type that is given with it.
    pub fn read(
        &self,
        input: &Input,
        wanted: &[(usize, Column)],
        codec_context: &CodecContext,
        deliver: Deliver,
    ) -> Result<()> {
        let container = self.storage.container()?;
        if input.file.length() == 0 {
            return Ok(());
        }
        if matches!(container, Container::Avro | Container::Parquet | Container::Orc) {
            return self.read_records(input, wanted, codec_context, deliver);
        }
        if !wanted.is_empty() {
            return lazy_rows::read(input, self, wanted, codec_context, deliver);
        }
        // Some column must be read, for the count of rows.
        let index = self.columns.iter().position(|column| column.hive_type().is_ok());
        let index = index.ok_or_else(|| input.failed("all its columns are nested"))?;
        let any = (index, self.columns[index].column()?);
        lazy_rows::read(input, self, &[any], codec_context, &mut |batch| deliver(Batch { arrays: Vec::new(), ..batch }))
    }

    fn read_records(
        &self,
        input: &Input,
        wanted: &[(usize, Column)],
        codec_context: &CodecContext,
        deliver: Deliver,
    ) -> Result<()> {
        let container = self.storage.container()?;
        let file: Box<dyn RecordFile> = match (input.content()?, &self.avro) {
            (Content::Records(_), Some(table)) => Box::new(AvroFile::open(input)?.through(&table.schema)),
            (Content::Records(file), None) => file,
            _ => return Err(input.failed("it is not in the format of its table")),
        };
        let layout = file.layout();
        let is_by_position = self.is_by_position(input, layout, wanted)?;
        let mut columns = Vec::new();
        for (index, column) in wanted {
            let in_table = self.columns[*index].column()?;
            let position = if is_by_position {
                if *index < layout.names.len() { Some(*index) } else { None }
            } else {
                layout.find(&in_table.name)
            };
            let has_millis = layout.has_millis || in_table.kind == ColumnType::Int64;
            columns.push(Wanted {
                column: column.clone(),
                position,
                has_millis,
                takes_json: in_table.dimensions() > 0,
            });
        }
        let is_gregorian = self.storage.is_on(match container {
            Container::Orc => ORC_IS_GREGORIAN,
            Container::Parquet => PARQUET_IS_GREGORIAN,
            _ => AVRO_IS_GREGORIAN,
        });
        let rules = TableRules { is_julian_by_default: !is_gregorian };
        records::read_columns(input, file.as_ref(), &columns, Some(rules), codec_context, deliver)
    }

    fn is_by_position(&self, input: &Input, layout: &Layout, wanted: &[(usize, Column)]) -> Result<bool> {
        if layout.is_nameless() || self.avro.is_some() {
            return Ok(true);
        }
        if layout.format != FileFormat::Orc {
            return Ok(self.storage.container()? == Container::Parquet && self.storage.is_on(PARQUET_BY_POSITION));
        }
        if self.storage.property(ORC_BY_POSITION).is_some() {
            return Ok(self.storage.is_on(ORC_BY_POSITION));
        }
        // Spark reads the tables that it has made by name.
        if self.storage.property("spark.sql.sources.provider").is_some_and(|provider| provider != "hive") {
            return Ok(false);
        }
        for (index, _) in wanted {
            let name = &self.columns[*index].name;
            let by_name = layout.find(name);
            let in_its_place = layout.names.get(*index);
            if by_name == in_its_place.map(|_| *index) {
                continue;
            }
            let is_in_table = |own: &String| self.columns.iter().any(|column| column.name.eq_ignore_ascii_case(own));
            let is_renamed = by_name.is_none() && !in_its_place.is_some_and(is_in_table);
            if !(is_renamed && self.is_of_hive_4) {
                return Err(input.failed(format_args!(
                    "it has {} where the table has the column {}, and readers differ on whether the name or the position \
                     counts",
                    in_its_place.map_or_else(|| "nothing".to_owned(), quoted),
                    quoted(name))).hint("Give {hadoop.overrides=orc.force.positional.evolution=true} for the position, or =false for the name"));
            }
        }
        Ok(true)
    }
}

/// A `bigint` that fills a date or a time holds milliseconds, as in a table over Sqoop's Parquet.
pub fn as_delivered(
    array: &ArrayRef,
    in_table: &Column,
    delivered: &Column,
    codec_context: &CodecContext,
) -> Result<ArrayRef> {
    if in_table.kind == ColumnType::Int64 && delivered.kind.is_temporal() {
        from_millis(array, delivered, codec_context)
    } else {
        Converter::new(in_table, delivered, codec_context).apply(array)
    }
}

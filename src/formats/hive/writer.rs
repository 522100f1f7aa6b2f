//! Writes the files of a table.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, new_null_array};
use serde_json::Value;

use super::avro_table::{FieldRules, record_of};
use super::fitting::Storer;
use super::parquet::HiveParquet;
use super::{AvroTable, Container, HiveColumn, HiveType, Shape, Storage, rcfile};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::Losses;
use crate::data::schema::Column;
use crate::data::writable::push_field;
use crate::formats::avro::AvroEncoding;
use crate::formats::checksum::Checksum;
use crate::formats::codecs::compressor;
use crate::formats::orc::OrcEncoding;
use crate::formats::records::hives_notes;
use crate::formats::sequence::SequenceWriter;
use crate::formats::values::fields::{Punctuation, interleave};
use crate::formats::values::{CodecContext, Zone, lists};
use crate::formats::{Encoder, Encoding, checksum, write_failed};
use crate::storage::OutputFile;

const SEQUENCE_CLASSES: [&str; 2] = ["org.apache.hadoop.io.BytesWritable", "org.apache.hadoop.io.Text"];

/// A column of the table that its files have values for.
pub(super) struct Filled {
    /// Its place among the table's columns.
    index: usize,
    pub name: String,
    /// For an array, the type of its items.
    pub kind: HiveType,
    pub dimensions: u8,
}

/// Turns the columns of a table into those of its files, which no value can then make fail.
pub struct HiveFiles {
    storer: Box<Storer>,
    columns: Vec<Filled>,
    /// The rules for each of `columns`.
    rules: Vec<FieldRules>,
    losses: Arc<Losses>,
}

impl HiveFiles {
    /// `avro_schema` is the one that the table names, if any. A column of a type that Ladle lacks is NULL.
    pub fn new(
        storage: &Storage,
        table: &[HiveColumn],
        avro_schema: Option<&Value>,
        compression: Option<Compression>,
        time_zone: &str,
        codec_context: &CodecContext,
    ) -> Result<(Self, Box<dyn Encoding>)> {
        // Java must know the zone by its name.
        let zone = &Zone::named(time_zone)?.javas_name().unwrap_or_else(|| "UTC".to_owned());
        let codec_context = &CodecContext { zone: Zone::named(zone)?, ..codec_context.clone() };
        let container = storage.container()?;
        let storer = Box::new(Storer::new(storage, codec_context)?);
        let has_names = matches!(container, Container::Avro | Container::Parquet | Container::Orc);
        let typed = |(index, column): (usize, &HiveColumn)| {
            let (kind, dimensions) = match column.hive_type() {
                Ok(kind) => (kind, 0),
                Err(_) if has_names => column.array_type()?,
                Err(_) => (HiveType::STRING, 0),
            };
            Some(Filled { index, name: column.name.clone(), kind, dimensions })
        };
        let columns: Vec<_> = table.iter().enumerate().filter_map(typed).collect();
        let avro = match avro_schema {
            Some(json) if container == Container::Avro => Some(AvroTable::new(json)?),
            _ => None,
        };
        let rules: Vec<_> = columns
            .iter()
            .map(|column| avro.as_ref().map(|avro| avro.rules(&column.name)).unwrap_or_default())
            .collect();
        let stored = |(column, rules): (&Filled, &FieldRules)| {
            Column::in_lists(&column.name, rules.stored_kind(storer.stored_kind(column.kind)), column.dimensions)
        };
        let stored: Vec<_> = columns.iter().zip(&rules).map(stored).collect();
        let own_codec =
            ["orc.compress", "parquet.compression", "avro.output.codec"].iter().find_map(|name| storage.property(name));
        let own_codec = own_codec.and_then(|name| {
            name.to_lowercase().replace("zlib", "deflate").replace("uncompressed", "none").parse().ok()
        });
        let compression = compression.or(own_codec);
        let encoding: Box<dyn Encoding> = match container {
            Container::Orc => Box::new(OrcEncoding::new(compression, &stored, codec_context)?.among(shapes(table)?)),
            Container::Parquet => Box::new(HiveParquet::new(&shapes(table)?, &columns, compression, zone)?),
            Container::Avro => {
                let schema = record_of(&columns, avro.as_ref())?;
                Box::new(AvroEncoding::of_schema(
                    &schema,
                    &hives_notes(zone),
                    compression.unwrap_or(Compression::Snappy),
                    &stored,
                    codec_context,
                )?)
            }
            _ if storage.skipped_lines() != [0, 0] => {
                return Err(Error::invalid(
                    "it skips lines of each file, which would be rows. Unset skip.header.line.count and skip.footer.line.count",
                ));
            }
            Container::Sequence | Container::RcText | Container::RcBinary if compression == Some(Compression::Lzop) => {
                return Err(Error::invalid("a SequenceFile or an RCFile cannot be compressed with lzop. Use lzo"));
            }
            _ => Box::new(Delimited {
                container,
                delimiter: storage.text().map_or(1, |text| text.delimiter),
                codec: compression.unwrap_or(Compression::None),
                width: stored.len(),
            }),
        };
        Ok((Self { storer, columns, rules, losses: Arc::clone(&codec_context.losses) }, encoding))
    }

    /// Whether the files hold the table's column in this place as an array.
    pub fn has_array(&self, index: usize) -> bool {
        self.columns.iter().any(|column| column.index == index && column.dimensions > 0)
    }

    /// `table` has an array in Hive's type for each column that is filled.
    pub fn store(&self, table: &[Option<ArrayRef>], rows: usize) -> Result<Vec<ArrayRef>> {
        let store = |(Filled { index, name, kind, dimensions }, rules): (&Filled, &FieldRules)| {
            let nulls = || new_null_array(&lists::arrow_type(&Column::in_lists(name, kind.kind(), *dimensions)), rows);
            lists::map_items(&table[*index].clone().unwrap_or_else(nulls), &|values| {
                rules.apply(self.storer.apply(Arc::clone(values), name, *kind)?, &self.losses.tally(name))
            })
        };
        self.columns.iter().zip(&self.rules).map(store).collect()
    }
}

/// ORC and Parquet get every column of the table, since some readers go by position.
fn shapes(table: &[HiveColumn]) -> Result<Vec<(String, Shape)>> {
    let shape = |column: &HiveColumn| {
        let shape = column.hive_type().map(Shape::Flat).ok().or_else(|| Shape::parse(&column.declared));
        let unknown = || {
            let name = quoted(&column.name);
            let declared = quoted(&column.declared);
            Error::invalid(format!("Ladle cannot write its column {name} of the type {declared}"))
                .hint("Give {target.url}")
        };
        Ok((column.name.clone(), shape.ok_or_else(unknown)?))
    };
    table.iter().map(shape).collect()
}

/// Text, SequenceFile or RCFile, of values that are encoded already.
struct Delimited {
    container: Container,
    delimiter: u8,
    codec: Compression,
    width: usize,
}

enum DelimitedFile {
    Text(Box<dyn OutputFile>),
    Sequence(SequenceWriter),
    Rc(Box<dyn OutputFile>, [u8; 16]),
}

impl Encoding for Delimited {
    fn start(&self, mut file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>> {
        let marker = uuid::Uuid::new_v4().into_bytes();
        let file = match self.container {
            Container::Text => compressor(self.codec, file).map(|file| DelimitedFile::Text(Box::new(file))),
            Container::Sequence => {
                SequenceWriter::start(file, SEQUENCE_CLASSES, self.codec).map(DelimitedFile::Sequence)
            }
            _ => rcfile::write_header(&mut file, self.width, self.codec, &marker)
                .map(|()| DelimitedFile::Rc(file, marker)),
        };
        Ok(Box::new((self, file.map_err(write_failed)?)))
    }

    fn extension(&self) -> String {
        if self.container == Container::Text { self.codec.extension() } else { "" }.to_owned()
    }
}

impl Delimited {
    fn write(&self, file: &mut DelimitedFile, fields: &[BinaryArray], rows: usize) -> io::Result<()> {
        let mut text = Vec::new();
        let mut value = Vec::new();
        match file {
            DelimitedFile::Text(file) => {
                interleave(fields, Punctuation { start: b"", separator: &[self.delimiter], end: b"\n" }, &mut text);
                file.write_all(&text)
            }
            DelimitedFile::Sequence(file) => {
                for row in 0..rows {
                    text.clear();
                    value.clear();
                    for field in fields {
                        text.extend(field.value(row).iter().chain([&self.delimiter]));
                    }
                    push_field(&mut value, &text[..text.len() - 1]);
                    file.add(&[0; 4], &value);
                }
                file.end_block()
            }
            DelimitedFile::Rc(file, marker) => rcfile::write_group(file, fields, self.codec, marker),
        }
    }
}

impl Encoder for (&Delimited, DelimitedFile) {
    fn write(&mut self, batch: &Batch, sum: &mut Checksum) -> Result<()> {
        sum.add(checksum::of_rows(&batch.arrays, batch.rows));
        let fields: Vec<_> = batch.arrays.iter().map(|array| array.as_binary().clone()).collect();
        self.0.write(&mut self.1, &fields, batch.rows).map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let (DelimitedFile::Text(file)
        | DelimitedFile::Rc(file, _)
        | DelimitedFile::Sequence(SequenceWriter { file, .. })) = self.1;
        file.close().map_err(write_failed)
    }
}

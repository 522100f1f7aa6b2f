//! Batches to and from the bytes of files.

mod avro;
pub mod checksum;
mod codecs;
mod decoding;
mod forecast;
#[cfg(test)]
mod fuzzing;
pub mod hive;
mod input;
mod json_lines;
pub mod lobs;
pub mod options;
mod orc;
mod parquet;
mod records;
mod sequence;
mod spellings;
mod stored;
mod text;
pub mod values;
pub mod verbatim;

use std::io;

pub use avro::schema::schema as avro_schema;
pub use decoding::{Decoding, check_text_reading};
pub use forecast::{possible_losses, stored_type};
pub use input::Input;
use values::Conventions;

use self::checksum::Checksum;
use self::options::{FileFormat, TextOptions};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::Column;
use crate::formats::options::WriteOptions;
use crate::storage::{OutputFile, from_io};

/// Writes one file.
pub trait Encoder: Send {
    /// Adds the records to `checksum` too. After an error about a row, it has taken none.
    fn write(&mut self, batch: &Batch, checksum: &mut Checksum) -> Result<()>;
    /// Ends the file and closes it.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// How the files of one run are written.
pub trait Encoding: Send + Sync {
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>>;
    /// The end of a file's name. Sqoop 1's text has none of its own, and Sqoop 2's has one.
    fn extension(&self) -> String;
}

pub fn encoding(spec: &WriteOptions, columns: &[Column], conventions: &Conventions) -> Result<Box<dyn Encoding>> {
    let WriteOptions { format, compression, .. } = spec;
    Ok(match (text::Dialect::of(format)?, format) {
        (Some(dialect), _) => Box::new(text::TextEncoding::new(dialect, format, *compression, columns, conventions)?),
        (_, FileFormat::Avro | FileFormat::SqoopAvro { .. }) => {
            Box::new(avro::AvroEncoding::new(spec, columns, conventions)?)
        }
        (_, FileFormat::SqoopSequence) => Box::new(sequence::RowEncoding::new(spec, columns, conventions)),
        (_, FileFormat::Orc) => Box::new(orc::OrcEncoding::new(*compression, columns, conventions)?),
        (_, FileFormat::JsonLines) => Box::new(json_lines::JsonEncoding::new(*compression, columns, conventions)?),
        _ => Box::new(parquet::ParquetEncoding::new(spec, columns, conventions)?),
    })
}

/// For rows that were read by [`Decoding::keeping_line_ends`]: a CR that was bare in a value may stay so.
pub fn encoding_keeping_line_ends(
    spec: &WriteOptions,
    columns: &[Column],
    conventions: &Conventions,
) -> Result<Box<dyn Encoding>> {
    let Some(mut dialect) = text::Dialect::of(&spec.format)? else { return encoding(spec, columns, conventions) };
    dialect.keep_line_ends();
    Ok(Box::new(text::TextEncoding::new(dialect, &spec.format, spec.compression, columns, conventions)?))
}

/// Sqoop's text as a table of Hive's has it.
pub fn text_for_hive(
    options: &TextOptions,
    compression: Option<Compression>,
    columns: &[Column],
    conventions: &Conventions,
) -> Result<Box<dyn Encoding>> {
    let format = FileFormat::SqoopText(options.clone());
    let dialect = text::Dialect::of(&format)?.ok_or_else(|| Error::internal("Sqoop's text has no dialect"))?;
    Ok(Box::new(text::TextEncoding::new(dialect.with_bare_nulls(), &format, compression, columns, conventions)?))
}

/// Files with named columns need each name once.
pub fn check_distinct<'a>(names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match names.into_iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::invalid(format!("two columns are named {}. Give one another name", quoted(name)))),
        None => Ok(()),
    }
}

/// The error of an output file, whose message starts with the file's URL.
pub fn write_failed(error: io::Error) -> Error {
    let cause = from_io(error);
    let mut failure = Error::storage(format_args!("cannot write {}", cause.message()));
    failure.is_transient = cause.is_transient;
    failure.with_source(cause)
}

//! Batches to and from the bytes of files.

mod avro;
pub mod checksum;
mod codecs;
mod counted;
pub mod decimals;
mod decoding;
mod format;
#[cfg(test)]
mod fuzzing;
pub mod hive;
pub mod iceberg;
mod input;
mod json_lines;
pub mod lobs;
pub mod options;
mod orc;
mod parquet;
mod records;
mod registry;
mod sequence;
mod spellings;
mod stored;
#[cfg(test)]
mod tests;
mod text;
pub mod values;
pub mod verbatim;

use std::io;

pub use avro::schema::schema as avro_schema;
pub use decoding::{Decoding, check_text_reading};

pub use input::Input;
use values::CodecContext;

use self::checksum::Checksum;
use self::options::{FileFormat, TextOptions};
use crate::data::batch::Batch;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::Loss;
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
    /// Begins a file, with its header if the format has one.
    fn start(&self, file: Box<dyn OutputFile>) -> Result<Box<dyn Encoder + '_>>;
    /// The end of a file's name. Sqoop 1's text has none of its own, and Sqoop 2's has one.
    fn extension(&self) -> String;
}

pub fn encoding(spec: &WriteOptions, columns: &[Column], codec_context: &CodecContext) -> Result<Box<dyn Encoding>> {
    spec.format.implementation().encoding(spec, columns, codec_context)
}

/// What a format could lose of a column, as far as its type tells.
pub fn possible_losses(format: &FileFormat, column: &Column) -> Vec<Loss> {
    format.implementation().possible_losses(format, column)
}

/// `None` for a format that has no types of its own.
pub fn stored_column(format: &FileFormat, column: &Column) -> Option<Column> {
    format.implementation().stored_column(format, column)
}

/// The columns of a file that names and types its own, but for those that no source has. Any other file gives none.
pub fn own_columns(input: &Input) -> Result<Vec<Column>> {
    let input::Content::Records(file) = input.content()? else { return Ok(Vec::new()) };
    let layout = file.layout();
    Ok((0..layout.names.len()).filter_map(|index| layout.own_column(index, input, false).ok()).collect())
}

/// For rows that were read by [`Decoding::keeping_line_ends`]: a CR that was bare in a value may stay so.
pub fn encoding_keeping_line_ends(
    spec: &WriteOptions,
    columns: &[Column],
    codec_context: &CodecContext,
) -> Result<Box<dyn Encoding>> {
    let Some(mut dialect) = spec.format.implementation().dialect(&spec.format)? else {
        return encoding(spec, columns, codec_context);
    };
    dialect.keep_line_ends();
    Ok(Box::new(text::TextEncoding::new(dialect, &spec.format, spec.compression, columns, codec_context)?))
}

/// Sqoop's text as a table of Hive's has it.
pub fn text_for_hive(
    options: &TextOptions,
    compression: Option<Compression>,
    columns: &[Column],
    codec_context: &CodecContext,
) -> Result<Box<dyn Encoding>> {
    let format = FileFormat::SqoopText(options.clone());
    let dialect = text::Dialect::of(&format)?.ok_or_else(|| Error::internal("Sqoop's text has no dialect"))?;
    Ok(Box::new(text::TextEncoding::new(dialect.with_bare_nulls(), &format, compression, columns, codec_context)?))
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

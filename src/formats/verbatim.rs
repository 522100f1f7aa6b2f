//! Files that are read in order to be written again just as they were, as a merge needs.

use super::Input;
use super::input::{Content, Packing};
use super::options::{FileFormat, TextOptions};
use crate::data::error::Result;
use crate::data::java::{JavaType, Jdbc, RecordName};
use crate::data::schema::{Column, ColumnType};
use crate::formats::options::WriteOptions;

/// Gives `spec` the format, the codec and the record's name of a file. `false` if it is empty, and tells nothing.
pub fn imitate(input: &Input, spec: &mut WriteOptions) -> Result<bool> {
    match input.content()? {
        Content::Empty => return Ok(false),
        Content::Records(file) => {
            let layout = file.layout();
            spec.format = layout.format.clone();
            spec.compression = Some(layout.compression);
            spec.record = layout.annotations.record_name();
        }
        Content::Rows { class, codec } => {
            spec.format = FileFormat::SqoopSequence;
            spec.compression = Some(codec);
            spec.record = RecordName::default().with_class(&class);
        }
        Content::Text(Packing::Codec(codec)) => {
            spec.compression = Some(codec);
            match (input.url.strip_suffix(codec.extension()).and_then(|name| name.rsplit('.').next()), &spec.format) {
                (Some("csv"), FileFormat::SqoopText(_)) if input.url.contains("/part-") => {
                    spec.format = FileFormat::Csv { delimiter: ',' }
                }
                (Some("jsonl"), _) => spec.format = FileFormat::JsonLines,
                _ => {}
            }
        }
        Content::Text(Packing::Sequence) => return Err(input.failed("it is a SequenceFile of Sqoop 2's")),
    }
    Ok(true)
}

/// The format that a file shows, or else `assumed`.
pub fn format_of(input: &Input, assumed: &FileFormat) -> Result<FileFormat> {
    let mut spec = WriteOptions::of(assumed.clone());
    imitate(input, &mut spec).map(|_| spec.format)
}

/// Refuses a file whose values could not be written as they are in `format`.
pub fn check_alike(input: &Input, format: &FileFormat) -> Result<()> {
    // A Parquet file does not show whose types it has, and is read by those that it names.
    let family = |format: &FileFormat| {
        std::mem::discriminant(if *format == FileFormat::SqoopParquet { &FileFormat::Parquet } else { format })
    };
    if family(&format_of(input, format)?) == family(format) {
        Ok(())
    } else {
        Err(input.failed("its format is not that of the new rows"))
    }
}

/// How to see the files of a format so that no value is spelled anew. `None` where they name and type their columns.
pub fn view(format: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
    let as_text = |keeps: fn(ColumnType) -> bool| {
        let text = |column: &Column| {
            Column::new(&column.name, if keeps(column.kind) { column.kind } else { ColumnType::Text })
        };
        Some(columns.iter().map(text).collect())
    };
    match format {
        // Either token is then text like any other, unless it is this one.
        FileFormat::SqoopText(options) => {
            let options = TextOptions { hive_delimiter_replacement: None, ..options.clone() };
            (FileFormat::SqoopText(options), as_text(|_| false))
        }
        FileFormat::Csv { .. } | FileFormat::PostgresText { .. } => (format.clone(), as_text(|_| false)),
        FileFormat::MysqlText(_) => (format.clone(), as_text(|kind| kind.is_number() || kind == ColumnType::Binary)),
        FileFormat::SqoopSequence => {
            // An instant and a span of time go to milliseconds and back in any zone.
            let kind = |Jdbc { class, .. }| match class {
                JavaType::Timestamp => ColumnType::TimestampTz,
                JavaType::Time => ColumnType::Duration,
                class => class.kind(),
            };
            let exact = |column: &Column| Column::new(&column.name, kind(column.jdbc())).with_jdbc(column.jdbc());
            (format.clone(), Some(columns.iter().map(exact).collect()))
        }
        FileFormat::JsonLines | FileFormat::Sqoop2Csv { .. } | FileFormat::Sqoop2Sequence { .. } => {
            (format.clone(), Some(columns.to_vec()))
        }
        _ => (format.clone(), None),
    }
}

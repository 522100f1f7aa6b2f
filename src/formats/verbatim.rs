//! Files that are read in order to be written again just as they were, as a merge needs.

use super::Input;
use super::input::{Content, Packing};
use super::options::FileFormat;
use super::registry::FORMATS;
use crate::data::error::Result;
use crate::data::java::RecordName;
use crate::data::schema::Column;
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
            if let Some(url) = input.url.strip_suffix(codec.extension())
                && let Some(format) = FORMATS.iter().find(|format| format.claims_text_file(url, &spec.format))
                && let Some(settings) = FileFormat::named(format.name())
            {
                spec.format = settings;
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
        std::mem::discriminant(if matches!(format, FileFormat::SqoopParquet { .. }) {
            &FileFormat::Parquet
        } else {
            format
        })
    };
    if family(&format_of(input, format)?) == family(format) {
        Ok(())
    } else {
        Err(input.failed("its format is not that of the new rows"))
    }
}

/// How to see the files of a format so that no value is spelled anew. `None` where they name and type their columns.
pub fn view(format: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
    format.implementation().verbatim_view(format, columns)
}

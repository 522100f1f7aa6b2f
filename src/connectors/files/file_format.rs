//! The format in which a file is read for a table: its manifest's, with what the user has said on top.

use crate::formats::options::{FileFormat, SQOOP2_NULL, TextOptions, TextReading};

/// A spec cannot tell a default from a choice, so only what differs from the default counts as one.
pub fn as_written(asked: &FileFormat, written: &FileFormat) -> FileFormat {
    match (asked, written) {
        (FileFormat::SqoopText(asked), FileFormat::SqoopText(written)) => {
            FileFormat::SqoopText(overlay(asked, written))
        }
        (FileFormat::Csv { delimiter: ',' }, FileFormat::Csv { .. }) => written.clone(),
        (FileFormat::Csv { .. } | FileFormat::JsonLines, _) => asked.clone(),
        _ => written.clone(),
    }
}

/// With the words for NULL that the user has chosen as a part of the format.
pub fn with_asked_nulls(reading: &TextReading, asked: &FileFormat) -> TextReading {
    let mut reading = reading.clone();
    let usual = TextOptions::default();
    match asked {
        FileFormat::SqoopText(asked) => {
            reading.null_string = Some(asked.null_string.clone()).filter(|word| *word != usual.null_string);
            reading.null_non_string = Some(asked.null_non_string.clone()).filter(|word| *word != usual.null_non_string);
        }
        FileFormat::PostgresText { text, .. } if !text.null_string.is_empty() => {
            reading.null_string = Some(text.null_string.clone());
            reading.null_non_string = Some(text.null_non_string.clone());
        }
        FileFormat::Sqoop2Csv { null_token } if null_token != SQOOP2_NULL => {
            reading.null_string = Some(null_token.clone());
            reading.null_non_string = Some(null_token.clone());
        }
        _ => {}
    }
    reading
}

fn overlay(asked: &TextOptions, written: &TextOptions) -> TextOptions {
    fn choose<T: PartialEq + Clone>(asked: &T, usual: &T, written: &T) -> T {
        if asked == usual { written.clone() } else { asked.clone() }
    }
    let usual = TextOptions::default();
    let encloser_of = if asked.encloser.is_some() { asked } else { written };
    TextOptions {
        field_delimiter: choose(&asked.field_delimiter, &usual.field_delimiter, &written.field_delimiter),
        record_delimiter: choose(&asked.record_delimiter, &usual.record_delimiter, &written.record_delimiter),
        encloser: encloser_of.encloser,
        always_enclose: encloser_of.always_enclose,
        escape: asked.escape.or(written.escape),
        hive_delimiter_replacement: None,
        ..written.clone()
    }
}

/// Whether the records of one can be cut into fields as those of the other.
pub fn has_same_marks(one: &FileFormat, other: &FileFormat) -> bool {
    let marks = |format: &FileFormat| match format {
        FileFormat::SqoopText(text) | FileFormat::MysqlText(text) | FileFormat::PostgresText { text, .. } => {
            Some((text.field_delimiter, text.record_delimiter, text.encloser, text.escape))
        }
        FileFormat::Csv { delimiter } => Some((*delimiter, '\n', Some('"'), None)),
        _ => None,
    };
    marks(one) == marks(other)
}

pub fn has_same_nulls(one: &FileFormat, other: &FileFormat) -> bool {
    match (one, other) {
        (FileFormat::SqoopText(one), FileFormat::SqoopText(other))
        | (FileFormat::PostgresText { text: one, .. }, FileFormat::PostgresText { text: other, .. }) => {
            one.null_string == other.null_string && one.null_non_string == other.null_non_string
        }
        (FileFormat::Sqoop2Csv { null_token: one }, FileFormat::Sqoop2Csv { null_token: other }) => one == other,
        _ => true,
    }
}

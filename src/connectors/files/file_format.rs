//! The format in which a file is read for a table: its manifest's, with what the user has said on top.

use crate::model::spec::{FileFormat, SQOOP2_NULL, TextOptions};

/// A spec cannot tell a default from a choice, so only what differs from the default counts as one.
pub fn as_written(asked: &FileFormat, written: &FileFormat) -> FileFormat {
    match (asked, written) {
        (FileFormat::SqoopText(asked), FileFormat::SqoopText(written)) => {
            FileFormat::SqoopText(overlay(asked, written))
        }
        (FileFormat::Csv { delimiter: ',' }, FileFormat::Csv { .. }) => written.clone(),
        (FileFormat::Sqoop2Csv { null_token }, FileFormat::Sqoop2Csv { .. } | FileFormat::Sqoop2Sequence { .. })
            if null_token != SQOOP2_NULL =>
        {
            asked.clone()
        }
        (FileFormat::Csv { .. } | FileFormat::JsonLines, _) => asked.clone(),
        _ => written.clone(),
    }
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
        null_string: choose(&asked.null_string, &usual.null_string, &written.null_string),
        null_non_string: choose(&asked.null_non_string, &usual.null_non_string, &written.null_non_string),
        hive_delimiter_replacement: None,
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

//! What a format could lose of a column, as far as its type tells.

use super::options::FileFormat;
use crate::data::losses::Loss;
use crate::data::schema::{Column, ColumnType};

pub fn possible_losses(format: &FileFormat, column: &Column) -> Vec<Loss> {
    let kind = column.kind;
    let is_time = matches!(column.kind, ColumnType::Time | ColumnType::Duration);
    let is_stamp = matches!(kind, ColumnType::Timestamp | ColumnType::TimestampTz);
    let candidates = match format {
        FileFormat::SqoopText(text) => {
            let is_bare = kind.is_string() && text.escape.is_none();
            vec![
                (is_bare && text.encloser.is_none(), Loss::BARE_DELIMITER),
                (is_bare && text.encloser.is_some(), Loss::BARE_ENCLOSER),
                (kind.is_string(), Loss::LOOKS_LIKE_NULL),
                (is_time, Loss::TIME_FRACTION),
                (kind == ColumnType::TimestampTz, Loss::REPEATED_HOUR),
            ]
        }
        FileFormat::MysqlText(text) => vec![(!kind.is_number() && !text.is_like_mysql(), Loss::BARE_DELIMITER)],
        FileFormat::SqoopAvro { .. } | FileFormat::SqoopParquet => {
            vec![(is_time || is_stamp, Loss::MICROSECONDS), (kind == ColumnType::Timestamp, Loss::SKIPPED_HOUR)]
        }
        FileFormat::SqoopSequence => {
            vec![(is_time, Loss::MICROSECONDS), (kind == ColumnType::Timestamp, Loss::SKIPPED_HOUR)]
        }
        _ => Vec::new(),
    };
    candidates.into_iter().filter_map(|(is_possible, loss)| is_possible.then_some(loss)).collect()
}

/// `None` for a format that has no types of its own.
pub fn stored_type(format: &FileFormat, column: &Column) -> Option<ColumnType> {
    match format {
        FileFormat::Avro | FileFormat::SqoopAvro { .. } | FileFormat::SqoopParquet => {
            Some(super::avro::schema::as_stored(column, format).kind)
        }
        FileFormat::Orc => Some(super::stored::signed_type(column.kind)),
        FileFormat::Parquet | FileFormat::SqoopSequence => Some(column.kind),
        _ => None,
    }
}

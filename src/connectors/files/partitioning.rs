//! Which `column=value` folder each row goes to.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{ArrayRef, BinaryArray};

use crate::connectors::shared::folders::partitions::{self, DEFAULT_PARTITION, Dealt, Partitioning};
use crate::connectors::shared::sql::source::chosen;
use crate::data::batch::Batch;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, column_position, find_column};
use crate::formats::checksum::Checksum;
use crate::formats::values::fields::rewrite;
use crate::formats::values::{CodecContext, Spelling, render};
use crate::formats::{Encoding, check_distinct};

const READ_AS_NULL: Loss = Loss::new(LossKind::Null, "a partition of this name is read as NULL")
    .hint("Choose another {partition_by}, or replace the value in a {query}");

/// The spans of time, each with the number of leading parts of a timestamp that name it.
const SPANS: [(&str, usize); 4] = [("year", 1), ("month", 2), ("day", 3), ("hour", 4)];

struct Key {
    name: String,
    position: usize,
    /// `None` for the column's own value, which the files then lack.
    parts_of_time: Option<usize>,
}

pub struct Partitioner {
    keys: Vec<Key>,
    columns: Vec<Column>,
    /// The positions of the columns that the files hold.
    stored: Vec<usize>,
    codec_context: CodecContext,
}

impl Key {
    /// `given` is a column's name, or one such as `day(created_at)`.
    fn new(given: &str, columns: &[Column]) -> Result<Self> {
        let call = given.trim().strip_suffix(')').and_then(|call| call.split_once('('));
        let Some((span, name)) = call.filter(|_| column_position(columns, given).is_none()) else {
            let position = find_column(columns, given, "the data")?;
            let Column { name, kind, .. } = &columns[position];
            let is_discrete = matches!(kind, ColumnType::Boolean | ColumnType::Date | ColumnType::Decimal { .. });
            if !is_discrete && !kind.is_integer() && !kind.is_string() {
                let error = Error::invalid(format!("column {} is a {kind}, which cannot name a folder", quoted(name)));
                return Err(error.and("Of a time, take its year(), month(), day() or hour()"));
            }
            return Ok(Self { name: name.clone(), position, parts_of_time: None });
        };
        let Some((span, parts)) = SPANS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(span.trim())) else {
            return Err(Error::invalid(format!("{} is none of year(), month(), day() and hour()", quoted(given))));
        };
        let position = find_column(columns, name, "the data")?;
        let Column { name, kind, .. } = &columns[position];
        let has_span = matches!(kind, ColumnType::Timestamp | ColumnType::TimestampTz)
            || (*kind == ColumnType::Date && span != "hour");
        if !has_span {
            return Err(Error::invalid(format!("column {} is a {kind}, which has no {span}", quoted(name))));
        }
        Ok(Self { name: format!("{name}_{span}"), position, parts_of_time: Some(parts) })
    }
}

impl Partitioner {
    /// `None` without keys.
    pub fn new(given: &[String], columns: &[Column], codec_context: &CodecContext) -> Result<Option<Self>> {
        if given.is_empty() {
            return Ok(None);
        }
        let in_keys = |error: Error| error.within("cannot partition the rows");
        let keys = given.iter().map(|key| Key::new(key, columns)).collect::<Result<Vec<_>>>().map_err(in_keys)?;
        let is_in_path =
            |position: &usize| keys.iter().any(|it| it.position == *position && it.parts_of_time.is_none());
        let stored: Vec<_> = (0..columns.len()).filter(|position| !is_in_path(position)).collect();
        let stored_names = stored.iter().map(|position| columns[*position].name.as_str());
        check_distinct(stored_names.chain(keys.iter().map(|key| key.name.as_str()))).map_err(in_keys)?;
        if let Some(key) = keys.iter().find(|key| key.name.starts_with(['_', '.'])) {
            let error = Error::invalid(format!("readers pass over folders that start like {}", quoted(&key.name)));
            return Err(in_keys(error).hint("Rename the column in a {query}"));
        }
        if stored.is_empty() {
            return Err(in_keys(Error::invalid("no column is left for the files")).hint("Shorten {partition_by}"));
        }
        Ok(Some(Self { keys, columns: columns.to_vec(), stored, codec_context: codec_context.clone() }))
    }

    /// Those before the `=` of each level of folders.
    pub fn names(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.name.clone()).collect()
    }

    pub fn folder_of(&self, values: &[String]) -> String {
        partitions::path_of(self.keys.iter().map(|key| key.name.as_str()), values)
    }

    pub fn needs_time_zone(&self) -> bool {
        self.keys.iter().any(|key| self.columns[key.position].kind == ColumnType::TimestampTz)
    }

    pub fn stored_columns(&self) -> Vec<Column> {
        chosen(&self.columns, &self.stored)
    }

    fn texts(&self, key: &Key, batch: &Batch) -> Result<BinaryArray> {
        let column = &self.columns[key.position];
        let mut tally = self.codec_context.losses.tally(&column.name);
        let array = &batch.arrays[key.position];
        let texts = if column.kind == ColumnType::TimestampTz {
            let is_infinite = |instant: i64| instant == i64::MIN || instant == i64::MAX;
            let shown =
                |instant| if is_infinite(instant) { instant } else { self.codec_context.zone.wall_clock(instant) };
            let times = array.as_primitive::<TimestampMicrosecondType>().unary::<_, TimestampMicrosecondType>(shown);
            let wall_clocks = Column::new(&column.name, ColumnType::Timestamp);
            render(&(Arc::new(times) as ArrayRef), &wall_clocks, Spelling::Exact, &self.codec_context)?
        } else {
            render(array, column, Spelling::Exact, &self.codec_context)?
        };
        rewrite(&texts, |row, text, out| {
            let Some(text) = text else { return Ok(()) };
            let Some(count) = key.parts_of_time else {
                if text.is_empty() || text.eq_ignore_ascii_case(b"null") || text == DEFAULT_PARTITION.as_bytes() {
                    tally.note(row, READ_AS_NULL)?;
                }
                out.extend_from_slice(text);
                return Ok(());
            };
            if !text.last().is_some_and(u8::is_ascii_digit) {
                return Err(tally.refuse(row, format_args!("{} has no partition", quoted(text))));
            }
            out.extend(text.split(|byte| b"- :".contains(byte)).take(count).collect::<Vec<_>>().join(&b'-'));
            Ok(())
        })
    }
}

/// Deals rows only once they are known to be writable, since some wait for their file and then have no place to name.
pub struct CheckedPartitioner {
    pub partitioner: Partitioner,
    /// One that counts no loss twice.
    pub trial: Box<dyn Encoding>,
}

impl Partitioning for CheckedPartitioner {
    fn deal(&self, batch: &Batch) -> Result<Dealt> {
        let Partitioner { keys, stored, .. } = &self.partitioner;
        let stored = Batch { arrays: chosen(&batch.arrays, stored), ..batch.clone() };
        self.trial.start(Box::new(std::io::sink()))?.write(&stored, &mut Checksum::default())?;
        let texts = keys.iter().map(|key| self.partitioner.texts(key, batch)).collect::<Result<Vec<_>>>()?;
        partitions::deal(&stored, &texts)
    }
}

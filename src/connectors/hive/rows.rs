//! Which source column fills which column of a table, and into which partition each row goes.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, StringArray};
use tracing::info;

use super::config::HiveSinkSpec;
use super::definition::{column_list, hive_column, table_name};
use crate::connectors::Environment;
use crate::connectors::shared::folders::partitions::{self, DEFAULT_PARTITION, Dealt, Partitioning};
use crate::data::batch::Batch;
use crate::data::error::{Error, ErrorKind, Result, on_one_line, quoted};
use crate::data::hint::Hint;
use crate::data::java::field_name;
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, Typing, find_name, list};
use crate::formats::hive::{Fitter, HiveColumn, HiveFiles, Storage};
use crate::formats::options::TextOptions;
use crate::formats::values::{CodecContext, Spelling, render};

const DROPPED_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the table lacks this column, so its values are left out")
        .hint("Add it, or choose the others with {columns}");
const ENCLOSED: Loss =
    Loss::new(LossKind::Delimiter, "Hive knows no enclosing character, and will take it for a part of each value")
        .hint("Use {target.sqoop_text.escape} instead");

/// A source's column, by its place.
type Filling = (usize, Fitter);

pub enum Key {
    Static(String),
    /// From the source's column in this place.
    Dynamic(usize, Box<Fitter>),
}

enum Values {
    /// For each column of the files.
    ByName(Vec<Option<Filling>>, HiveFiles),
    /// The source's own, which are only checked for what Hive will make of them.
    SqoopText { checks: Vec<Filling>, text_checks: Vec<TextCheck> },
}

/// What Hive would misread in one column of Sqoop's text, although Sqoop could read it back.
struct TextCheck {
    index: usize,
    name: String,
    /// Whether the column's NULL is spelled in a way that Hive takes for text.
    shows_null: bool,
    /// Hive's NULL, where a value could be spelled like it unnoticed.
    hives_null: Option<String>,
    /// Where Hive cuts a value that Sqoop has enclosed or escaped.
    cuts_at: Vec<char>,
}

impl TextCheck {
    fn apply(&self, batch: &Batch, codec_context: &CodecContext) -> Result<()> {
        let array = &batch.arrays[self.index];
        let mut tally = codec_context.losses.tally(&self.name);
        if self.shows_null && array.null_count() > 0 {
            for row in (0..batch.rows).filter(|row| array.is_null(*row)) {
                tally.note(row, Loss::NULL_AS_TEXT)?;
            }
        }
        if self.hives_null.is_none() && self.cuts_at.is_empty() {
            return Ok(());
        }
        for (row, text) in array.as_string_opt::<i32>().into_iter().flatten().enumerate() {
            let Some(text) = text else { continue };
            if self.hives_null.as_deref() == Some(text) {
                tally.note(row, Loss::HIVE_NULL)?;
            }
            if text.contains(&self.cuts_at[..]) {
                tally.note(row, Loss::HIVE_DELIMITER)?;
            }
        }
        Ok(())
    }
}

pub struct Rows {
    values: Values,
    keys: Vec<Key>,
    codec_context: CodecContext,
}

fn names(columns: &[HiveColumn]) -> String {
    columns.iter().map(|column| column.name.escape_debug().to_string()).collect::<Vec<_>>().join(", ")
}

/// Sqoop's Parquet has the names of Java's fields.
fn is_for(source: &Column, hives: &HiveColumn) -> bool {
    [source.name.trim(), &field_name(&source.name)].iter().any(|name| name.to_lowercase() == hives.name)
}

/// Has the columns of one run, and what it was asked to do with them.
pub struct Matcher<'a> {
    pub spec: &'a HiveSinkSpec,
    pub source: &'a [Column],
    pub environment: &'a Environment,
}

impl Matcher<'_> {
    fn filling(&self, index: usize, column: &HiveColumn) -> Result<Filling> {
        let fitter =
            Fitter::new(&self.source[index], column.hive_type()?, self.spec.typing(), &self.environment.codec_context);
        Ok((index, fitter.replacing_line_breaks(self.spec.options.line_break_replacement.as_deref())))
    }

    fn position(&self, column: &HiveColumn) -> Option<usize> {
        let exact = self.source.iter().position(|source| source.name.to_lowercase() == column.name);
        exact.or_else(|| self.source.iter().position(|source| is_for(source, column)))
    }

    fn find(&self, column: &HiveColumn) -> Result<Option<Filling>> {
        self.position(column).map(|index| self.filling(index, column)).transpose()
    }

    /// `None` unless the column is an array, and the source has lists for it.
    fn find_lists(&self, column: &HiveColumn) -> Option<Filling> {
        let index = self.position(column).filter(|index| self.source[*index].dimensions() > 0)?;
        let fitter = Fitter::of_lists(&self.source[index], column.array_type()?, &self.environment.codec_context);
        Some((index, fitter.replacing_line_breaks(self.spec.options.line_break_replacement.as_deref())))
    }

    /// Where each of the table's partition keys gets its value.
    pub fn keys(&self, keys: &[HiveColumn]) -> Result<Vec<Key>> {
        let mut values = vec![None; keys.len()];
        for given in &self.spec.options.partition {
            let index = find_name(keys.iter().map(|key| key.name.as_str()), &given.name);
            let unknown =
                || Error::invalid(format!("it has no partition key {}, but [{}]", quoted(&given.name), names(keys)));
            values[index.ok_or_else(unknown)?] = given.value.as_deref();
        }
        let key = |(key, value): (&HiveColumn, Option<&str>)| match (value, self.find(key)?) {
            (Some(value), None) => self.static_value(key, value).map(Key::Static),
            (None, Some((index, fitter))) => Ok(Key::Dynamic(index, Box::new(fitter.for_partition_key()))),
            (Some(_), Some(_)) => Err(Error::invalid(format!(
                "the partition key {} has a value, and is a column of the source too. Leave out one of the two",
                quoted(&key.name)
            ))),
            (None, None) => {
                Err(Error::invalid(format!("its partition key {} is no column of the source", quoted(&key.name)))
                    .hint("Give it a value with {target.partition}"))
            }
        };
        keys.iter().zip(values).map(key).collect()
    }

    /// A static partition value in Hive's own spelling. Otherwise `07` and `7` would be two partitions with one value.
    fn static_value(&self, key: &HiveColumn, value: &str) -> Result<String> {
        let codec_context = &self.environment.codec_context;
        let fitter =
            Fitter::new(&Column::new(&key.name, ColumnType::Text), key.hive_type()?, Typing::Exact, codec_context);
        let texts =
            partition_values(&fitter, &(std::sync::Arc::new(StringArray::from(vec![value])) as _), codec_context);
        let texts =
            texts.map_err(|error| error.with_kind(ErrorKind::Invalid).without_row().within("the partition's value"))?;
        Ok(partitions::value_of(texts.iter().next().flatten()))
    }

    pub fn by_name(&self, columns: &[HiveColumn], keys: Vec<Key>, files: HiveFiles) -> Result<Rows> {
        let filling = |(index, column): (usize, &HiveColumn)| match self.find_lists(column) {
            Some(lists) if files.has_array(index) => Ok(Some(lists)),
            _ => self.find(column),
        };
        let fillings = columns.iter().enumerate().map(filling).collect::<Result<Vec<_>>>()?;
        let is_used = |index: usize| {
            fillings.iter().flatten().any(|(used, _)| *used == index)
                || keys.iter().any(|key| matches!(key, Key::Dynamic(used, _) if *used == index))
        };
        for index in (0..self.source.len()).filter(|index| !is_used(*index)) {
            let noted = self.environment.codec_context.losses.note_column(&self.source[index].name, DROPPED_COLUMN);
            noted.map_err(|error| error.within(format_args!("its columns are {}", names(columns))))?;
        }
        for (column, _) in columns.iter().zip(&fillings).filter(|(_, filling)| filling.is_none()) {
            info!("The source has no column {}, so it is NULL.", quoted(&column.name));
        }
        Ok(Rows {
            values: Values::ByName(fillings, files),
            keys,
            codec_context: self.environment.codec_context.clone(),
        })
    }

    /// Puts the table's own NULL in the place of Sqoop's `null`, wherever Hive would show that as a word.
    pub fn with_tables_null(
        &self,
        text: &TextOptions,
        columns: &[HiveColumn],
        storage: &Storage,
    ) -> Result<TextOptions> {
        let usual = TextOptions::default();
        let tables_null = storage.text()?.null;
        let mut text = text.clone();
        if text.null_string == usual.null_string {
            text.null_string.clone_from(&tables_null);
        }
        for (index, column) in columns.iter().enumerate().take(self.source.len()) {
            let becomes_text = !self.source[index].kind.is_string() && shows_any_word(&self.filling(index, column)?.1);
            if becomes_text && text.null_non_string == usual.null_non_string {
                text.null_non_string.clone_from(&tables_null);
            }
        }
        Ok(text)
    }

    /// Names the columns that the source has gained, with the statement that adds them to the table.
    fn check_has_no_new_columns(&self, columns: &[HiveColumn], has_partitions: bool) -> Result<()> {
        let new: Vec<_> = self.source.iter().filter(|own| !columns.iter().any(|hives| is_for(own, hives))).collect();
        // Otherwise the names differ anyway, and say nothing of which column is new.
        if new.len() + columns.len() != self.source.len() {
            return Ok(());
        }
        let added = new.iter().map(|column| hive_column(self.spec, column)).collect::<Result<Vec<_>>>()?;
        let cascade = if has_partitions { " CASCADE" } else { "" };
        let statement = format!("ALTER TABLE {} ADD COLUMNS ({}){cascade}", table_name(self.spec), column_list(&added));
        let (noun, pronoun) = if new.len() == 1 { ("column", "it") } else { ("columns", "them") };
        let error = Error::invalid(format!("it lacks the source's new {noun} {}", names(&added)));
        let error = error.and(format_args!("To add {pronoun}, run this in Hive: {}", on_one_line(&statement)));
        if self.source.iter().zip(columns).all(|(own, hives)| is_for(own, hives)) {
            return Err(error.hint("Or choose the others with {columns}"));
        }
        Err(error.hint("Then give {columns} in the table's order, which has new columns last"))
    }

    /// Hive goes by the table's delimiters and by the fields' places, whatever the files were written with.
    pub fn as_sqoop_text(
        &self,
        text: &TextOptions,
        columns: &[HiveColumn],
        storage: &Storage,
        keys: Vec<Key>,
    ) -> Result<Rows> {
        let tables = storage.text()?;
        let source = self.source;
        let delimiter = char::from(tables.delimiter);
        let escape = tables.escape.map(char::from);
        let is_misplaced = |(index, own): (usize, &Column)| {
            !is_for(own, &columns[index]) && columns.iter().any(|other| is_for(own, other))
        };
        if text.record_delimiter != '\n' {
            return Err(
                Error::invalid("Hive ends lines only with \\n").hint("Leave out {target.sqoop_text.record_delimiter}")
            );
        }
        if delimiter != text.field_delimiter {
            let error = Error::invalid(format!(
                "its fields end with {}, and the run's with {}",
                quoted(delimiter.to_string()),
                quoted(text.field_delimiter.to_string())
            ));
            return Err(error.with_hint(Hint::with_value("Give {target.sqoop_text.field_delimiter=}", delimiter)));
        }
        if escape != text.escape {
            let shown =
                |escape: Option<char>| escape.map_or_else(|| "nothing".to_owned(), |escape| quoted(escape.to_string()));
            let error =
                Error::invalid(format!("it is escaped by {}, and the run by {}", shown(escape), shown(text.escape)));
            return Err(error.hint("Make {target.sqoop_text.escape} the same"));
        }
        if source.len() > columns.len() {
            self.check_has_no_new_columns(columns, !keys.is_empty())?;
        }
        if source.len() > columns.len() || source.iter().enumerate().any(is_misplaced) {
            let error =
                Error::invalid(format!("its columns are {}, and the source's {}", names(columns), list(source)));
            return Err(error.hint("Give {columns} in its order"));
        }
        if storage.property("timestamp.formats").is_some() && columns.iter().any(|it| it.declared == "timestamp") {
            let error = Error::invalid("it has its own timestamp.formats, which Sqoop's text does not follow");
            return Err(error.hint("Use {target.new_table.types=hcatalog}, with no Sqoop text"));
        }
        if storage.skipped_lines() != [0, 0] {
            return Err(Error::invalid("it skips lines of each file, which would be rows"));
        }
        if source.len() < columns.len() || !source.iter().zip(columns).all(|(own, hives)| is_for(own, hives)) {
            info!("The source's columns {} fill {} by their places.", list(source), names(columns));
        }
        if text.always_enclose {
            for column in source {
                self.environment.codec_context.losses.note_column(&column.name, ENCLOSED)?;
            }
        }
        let mut checks =
            (0..source.len()).map(|index| self.filling(index, &columns[index])).collect::<Result<Vec<_>>>()?;
        let token = |column: &Column| if column.kind.is_string() { &text.null_string } else { &text.null_non_string };
        // Sqoop's text counts a delimiter only where it is bare, but Hive knows no encloser, and no escaped line break.
        let mut cuts_at = Vec::new();
        if (text.escape.is_some() || text.encloser.is_some()) && text.hive_delimiter_replacement.is_none() {
            cuts_at.extend(['\n', '\r']);
        }
        if text.encloser.is_some() && !(delimiter == '\u{1}' && text.hive_delimiter_replacement.is_some()) {
            cuts_at.push(delimiter);
        }
        let text_check = |(index, fitter): &Filling| {
            let column = &source[*index];
            let has_other_null = *token(column) != tables.null;
            let is_escaped = escape.is_some_and(|escape| tables.null.contains(escape));
            TextCheck {
                index: *index,
                name: column.name.clone(),
                shows_null: has_other_null && shows_any_word(fitter),
                hives_null: if has_other_null && !is_escaped { Some(tables.null.clone()) } else { None },
                cuts_at: cuts_at.clone(),
            }
        };
        let text_checks = checks.iter().map(text_check).collect();
        checks.retain(|(index, fitter)| !fitter.is_needless() && source[*index].kind != ColumnType::Binary);
        Ok(Rows {
            values: Values::SqoopText { checks, text_checks },
            keys,
            codec_context: self.environment.codec_context.clone(),
        })
    }
}

/// In a column of any other type, Hive reads a word that it cannot parse as NULL.
fn shows_any_word(fitter: &Fitter) -> bool {
    let kind = fitter.column().kind;
    kind.is_string() || kind == ColumnType::Binary
}

fn partition_values(fitter: &Fitter, array: &ArrayRef, codec_context: &CodecContext) -> Result<BinaryArray> {
    let column = fitter.column();
    let spelling = if matches!(column.kind, ColumnType::Float32 | ColumnType::Float64) {
        Spelling::Sqoop
    } else {
        Spelling::Exact
    };
    let texts = render(&fitter.apply(array)?, &column, spelling, codec_context)?;
    let mut tally = codec_context.losses.tally(&column.name);
    let lost = texts
        .iter()
        .enumerate()
        .filter(|(_, text)| text.is_some_and(|text| text.is_empty() || text == DEFAULT_PARTITION.as_bytes()));
    for (row, _) in lost {
        tally.note(row, Loss::HIVE_NULL)?;
    }
    Ok(texts.clone())
}

impl Rows {
    /// The partition that all rows go to, if there is only one. An unpartitioned table counts as one partition.
    pub fn static_partition(&self) -> Option<Vec<String>> {
        self.keys.iter().map(|key| if let Key::Static(value) = key { Some(value.clone()) } else { None }).collect()
    }

    fn stored(&self, batch: &Batch) -> Result<Vec<ArrayRef>> {
        let fit = |(index, fitter): &Filling| fitter.apply(&batch.arrays[*index]);
        match &self.values {
            Values::ByName(fillings, files) => files.store(
                &fillings.iter().map(|filling| filling.as_ref().map(fit).transpose()).collect::<Result<Vec<_>>>()?,
                batch.rows,
            ),
            Values::SqoopText { checks, text_checks } => {
                for check in checks {
                    fit(check)?;
                }
                for check in text_checks {
                    check.apply(batch, &self.codec_context)?;
                }
                Ok(batch.arrays.clone())
            }
        }
    }
}

impl Partitioning for Rows {
    fn deal(&self, batch: &Batch) -> Result<Dealt> {
        let stored = Batch { arrays: self.stored(batch)?, rows: batch.rows, origin: batch.origin.clone() };
        if let Some(values) = self.static_partition() {
            return Ok(vec![(values, stored)]);
        }
        let texts = |key: &Key| match key {
            Key::Static(value) => Ok(BinaryArray::new_repeated(value, batch.rows)),
            Key::Dynamic(index, fitter) => partition_values(fitter, &batch.arrays[*index], &self.codec_context),
        };
        let texts = self.keys.iter().map(texts).collect::<Result<Vec<_>>>()?;
        partitions::deal(&stored, &texts)
    }
}

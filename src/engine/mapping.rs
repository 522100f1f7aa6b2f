//! Which source column fills which target column, and through what conversion.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use tracing::info;

use super::TransferSpec;
use crate::connectors::{Environment, RunOptions};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result, quoted};
use crate::data::java::{JavaType, Jdbc, identifier, sql_type};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::presence::{self, Presence};
use crate::data::schema::{Column, ColumnType, Typing, find_column, find_name, list};
use crate::data::target::{Limit, Target};
use crate::formats::hive::{Fitter, HiveType};
use crate::formats::values::{CodecContext, Converter};

const DROPPED_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the target has no such column, so its values are left out")
        .hint("Add the column, or choose the others with {target.columns}");

pub struct Mapping {
    source_columns: Vec<Column>,
    target_columns: Vec<Column>,
    /// For each target column: the position of its source column, and the conversion.
    steps: Vec<(usize, Converter)>,
    /// The target's columns that a row may leave out but not set to NULL, each with its flag.
    never_null: Vec<(usize, usize)>,
    /// The target's columns by which later runs find a row.
    key: Vec<usize>,
    /// The target's columns of which Hive cannot show every value.
    hives_limits: Vec<(usize, Fitter)>,
}

impl Mapping {
    pub fn new(
        source_columns: Vec<Column>,
        target: Option<&Target>,
        spec: &TransferSpec,
        environment: &Environment,
    ) -> Result<Self> {
        let Environment { options, codec_context, .. } = environment;
        check_java_types(options, target.map_or(&source_columns, |target| &target.columns))?;
        let pairs = match target {
            Some(target) => match_by_name(&source_columns, target, &codec_context.losses)?,
            None => source_columns.iter().map(|column| in_java_type(column, options)).enumerate().collect(),
        };
        if pairs.is_empty() {
            return Err(Error::invalid("there is no column to transfer"));
        }
        let target_columns: Vec<_> = pairs.iter().map(|(_, column)| column.clone()).collect();
        let presence = target.map(|target| Presence::of(&target_columns, target)).unwrap_or_default();
        let is_like_sqoop = spec.sink.wanted().typing == Typing::Sqoop;
        let is_from_a_database = spec.source.profile().is_a_database();

        let mut steps = Vec::new();
        let mut never_null = Vec::new();
        for (position, (index, to)) in pairs.iter().enumerate() {
            let from = &source_columns[*index];
            let mut converter = Converter::new(from, to, codec_context);
            if let Some(target) = target {
                let mut limits = limits(from, to, target, is_from_a_database);
                // A row that leaves the column out has NULL in it too, so only the flag can tell which rows to refuse.
                if limits.contains(&Limit::NotNull)
                    && let Some(flag) = presence.flag(position)
                {
                    limits.retain(|limit| *limit != Limit::NotNull);
                    never_null.push((position, flag));
                }
                converter = converter.within(limits);
            } else if is_like_sqoop {
                converter = converter.like_jdbc();
            }
            steps.push((*index, converter));
        }
        Ok(Self { source_columns, target_columns, steps, never_null, key: Vec::new(), hives_limits: Vec::new() })
    }

    /// Refuses rows with NULL in one of these columns.
    pub fn with_key(self, names: &[String]) -> Result<Self> {
        let key =
            names.iter().map(|name| find_column(&self.target_columns, name, "the data")).collect::<Result<_>>()?;
        Ok(Self { key, ..self })
    }

    /// Refuses the values that Hive would show as others, such as a date past the year 9999.
    pub fn within_hives_limits(mut self, partition_by: &[String], codec_context: &CodecContext) -> Self {
        for (position, column) in self.target_columns.iter().enumerate() {
            let kind = column.item().kind;
            let fitter = match (kind, column.dimensions()) {
                (ColumnType::Boolean, 0)
                    if find_name(partition_by.iter().map(String::as_str), &column.name).is_some() =>
                {
                    Fitter::new(column, HiveType::Plain(kind), Typing::Exact, codec_context).for_partition_key()
                }
                (ColumnType::Date | ColumnType::Timestamp, 0) => {
                    Fitter::new(column, HiveType::Plain(kind), Typing::Exact, codec_context)
                }
                (ColumnType::Date | ColumnType::Timestamp, dimensions) => {
                    Fitter::of_lists(column, (HiveType::Plain(kind), dimensions), codec_context)
                }
                _ => continue,
            };
            self.hives_limits.push((position, fitter));
        }
        self
    }

    /// The positions of the target's columns that are numbers without a size, just as they are read.
    pub fn unsized_numbers(&self) -> Vec<usize> {
        let is_unsized = |position: &usize| {
            let from = &self.source_columns[self.steps[*position].0];
            from.kind == ColumnType::BigDecimal && self.target_columns[*position].kind == ColumnType::BigDecimal
        };
        (0..self.steps.len()).filter(is_unsized).collect()
    }

    /// For a target that takes any columns.
    pub fn retype(&mut self, position: usize, kind: ColumnType, codec_context: &CodecContext) {
        let (index, converter) = &mut self.steps[position];
        let to = &mut self.target_columns[position];
        if to.kind != kind {
            *to = Column::new(&to.name, kind);
            *converter = Converter::new(&self.source_columns[*index], to, codec_context);
        }
    }

    pub fn source_columns(&self) -> &[Column] {
        &self.source_columns
    }

    pub fn target_columns(&self) -> &[Column] {
        &self.target_columns
    }

    pub fn apply(&self, batch: &Batch) -> Result<Batch> {
        let arrays = self.steps.iter().map(|(index, converter)| converter.apply(&batch.arrays[*index]));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        self.refuse_given_nulls(&arrays)?;
        self.refuse_null_keys(&arrays)?;
        for (column, fitter) in &self.hives_limits {
            fitter.apply(&arrays[*column])?;
        }
        Ok(Batch { arrays, rows: batch.rows, origin: batch.origin.clone() })
    }

    fn refuse_null_keys(&self, arrays: &[ArrayRef]) -> Result<()> {
        for column in &self.key {
            let first_null = arrays[*column].nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid));
            if let Some(row) = first_null {
                return Err(Error::in_value(row, &self.target_columns[*column].name, "a merge key cannot be NULL"));
            }
        }
        Ok(())
    }

    fn refuse_given_nulls(&self, arrays: &[ArrayRef]) -> Result<()> {
        for (column, flag) in &self.never_null {
            if let Some(row) =
                arrays[*flag].as_boolean().values().set_indices().find(|row| arrays[*column].is_null(*row))
            {
                return Err(Error::in_value(row, &self.target_columns[*column].name, Limit::NULL_REFUSAL));
            }
        }
        Ok(())
    }
}

fn limits(from: &Column, to: &Column, target: &Target, is_from_a_database: bool) -> Vec<Limit> {
    let mut limits = target.limits.get(&to.name).cloned().unwrap_or_default();
    // The spaces at the end of a database's CHAR are only its padding.
    if is_from_a_database && from.jdbc().sql_type == sql_type::CHAR {
        limits.retain(|limit| !matches!(limit, Limit::PaddedText(_)));
    }
    limits
}

fn check_java_types(options: &RunOptions, columns: &[Column]) -> Result<()> {
    let is_known =
        |name: &str| columns.iter().any(|column| identifier(&column.name).eq_ignore_ascii_case(&identifier(name)));
    match options.java_types.keys().find(|name| !is_known(name)) {
        Some(name) => Err(Error::invalid(format!(
            "no column {} is there to be mapped to a Java type. The columns are {}",
            quoted(name),
            list(columns)
        ))),
        None => Ok(()),
    }
}

fn in_java_type(column: &Column, options: &RunOptions) -> Column {
    let Some(class) = options.java_type(&column.name) else { return column.clone() };
    let kind = if JavaType::holding(column.kind) == class { column.kind } else { class.kind() };
    Column::new(&column.name, kind).with_jdbc(Jdbc { class, ..column.jdbc() })
}

/// PostgreSQL spells bits as ones and zeros, and MySQL as a decimal number.
fn would_misread_bits(from: &Column, to: &Column) -> bool {
    let is_spelled_otherwise = match from.kind {
        // A single bit is the same in both.
        _ if to.jdbc().class == JavaType::Boolean => false,
        ColumnType::Other => to.kind.is_number(),
        ColumnType::UInt64 => to.kind == ColumnType::Other && to.jdbc().sql_type == sql_type::BIT,
        _ => false,
    };
    from.jdbc().sql_type == sql_type::BIT && is_spelled_otherwise
}

fn match_by_name(source: &[Column], target: &Target, losses: &Losses) -> Result<Vec<(usize, Column)>> {
    let mut pairs: Vec<(usize, Column)> = Vec::new();
    for (index, column) in source.iter().enumerate() {
        match target.find(&column.name) {
            Some(found) if pairs.iter().any(|(_, taken)| taken.name == found.name) => {
                return Err(Error::invalid(format!(
                    "two columns of the source would fill column {} of {}. Rename one",
                    quoted(&found.name),
                    target.name
                )));
            }
            Some(found) if target.is_loosely_typed => pairs.push((index, Column::new(&found.name, column.kind))),
            Some(found) if would_misread_bits(column, found) => {
                return Err(Error::invalid(format!(
                    "column {} holds bits, which {} would read as other bits or as another number. CAST it in a query",
                    quoted(&column.name),
                    target.name
                )));
            }
            Some(found) => pairs.push((index, found.clone())),
            None if presence::flagged(column, target).is_some() => pairs.push((index, column.clone())),
            None if target.chosen => {}
            None => losses.note_column(&column.name, DROPPED_COLUMN).map_err(|error| {
                let place = format!("the source has a column {}, which {} lacks", quoted(&column.name), target.name);
                error.within(place).and(format_args!("Its columns are {}", list(&target.columns)))
            })?,
        }
    }
    let filled = || pairs.iter().map(|(_, column)| column.name.as_str());
    let unfilled = target.columns.iter().filter(|column| !target.generated.contains(&column.name));
    for column in unfilled.filter(|column| find_name(filled(), &column.name).is_none()) {
        if target.chosen || pairs.is_empty() {
            let name = quoted(&column.name);
            let present = list(source);
            return Err(Error::invalid(format!("the source has no column {name}. Its columns are {present}")));
        }
        info!("The source has no column {}, so a new row gets its default.", quoted(&column.name));
    }
    pairs.retain(|(_, column)| !target.generated.contains(&column.name));
    if target.has_session_zone && source.iter().all(|column| column.kind != ColumnType::TimestampTz) {
        for (_, column) in pairs.iter_mut().filter(|(_, column)| column.kind == ColumnType::TimestampTz) {
            column.kind = ColumnType::Timestamp;
        }
    }
    Ok(pairs)
}

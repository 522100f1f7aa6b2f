//! Merges folders by a key. Files are read from the newest to the oldest, and the first row of each key is kept.
//!
//! So no row is sorted or held: only the keys are remembered.

use std::cell::Cell;
use std::sync::Arc;

use arrow_array::{BinaryArray, BooleanArray};
use arrow_select::filter::filter;
use tracing::info;

use super::checked::read_checked;
use super::config::{FileSinkSpec, Merge};
use super::listing::{DataFile, Partitions, list_inputs};
use super::{file_format, provenance};
use crate::connectors::shared::folders::open;
use crate::connectors::shared::folders::parts::{Destination, Parts};
use crate::connectors::shared::seen_keys::SeenKeys;
use crate::connectors::{Environment, Receipt, RunContext};
use crate::data::batch::Batch;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::java::identifier;
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, find_column};
use crate::data::target::Target;
use crate::formats::options::{FileFormat, TextReading};
use crate::formats::values::fields::{Punctuation, interleave, rewrite};
use crate::formats::values::{CodecContext, Spelling, render};
use crate::formats::{self, Decoding, Input, lobs, verbatim};
use crate::storage::{self, FileSystem, join, split_last};

const KEYS_IN_MEMORY_BYTES: usize = 48 << 20;

const REPEATED_KEY: Loss = Loss::new(
    LossKind::SkippedRows,
    "the merge key is that of another new row, and only one of them is kept. Give a key that tells all rows apart",
);
const OTHER_NULL: Loss = Loss::new(
    LossKind::Null,
    "it has another word for NULL than the new rows, and the merged file would have both. Use the options of its import",
);
const OTHER_ZONE: Loss = Loss::new(
    LossKind::TimeZone,
    "its times are in another time zone than those of the new rows, and the merged file would have both. Set TZ to that",
);

/// Some files of one file system.
pub type Folder = (Arc<dyn FileSystem>, Vec<String>);

/// The data files at a URL, the newest first by their own times.
pub fn folder_at(url: &str, hadoop: &HadoopSpec, context: &RunContext) -> Result<Folder> {
    let (files, path) = storage::connect(url, hadoop, context)?;
    let mut inputs = list_inputs(files.as_ref(), &path, Partitions::Refuse, &context.control)?.inputs;
    inputs.sort_by_key(|input| input.changed_ms);
    Ok((files, inputs.into_iter().rev().map(|input| input.path).collect()))
}

/// The files that new rows are merged onto, the newest first.
pub struct OldFiles {
    files: Arc<dyn FileSystem>,
    pub inputs: Vec<DataFile>,
}

impl OldFiles {
    pub fn at(url: &str, environment: &Environment) -> Result<Self> {
        let (files, path) = storage::connect(url, &environment.options.hadoop, &environment.context)?;
        let (mut listing, history) = provenance::list(&files, &path, Partitions::Refuse, None, environment)?;
        provenance::sort_by_age(&mut listing.inputs, &history);
        listing.inputs.reverse();
        Ok(Self { files, inputs: listing.inputs })
    }

    pub fn folder(&self) -> Folder {
        (Arc::clone(&self.files), self.inputs.iter().map(|input| input.path.clone()).collect())
    }
}

/// Gives `spec` the format of the files at `urls`, if any of them tells one.
pub fn imitate(urls: &[&str], spec: &mut FileSinkSpec, hadoop: &HadoopSpec, context: &RunContext) -> Result<()> {
    for url in urls {
        let (files, paths) = folder_at(url, hadoop, context)?;
        for path in paths {
            if verbatim::imitate(&open(files.as_ref(), &path, None)?, &mut spec.options)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

pub fn key_columns(merge: &Merge, columns: &[Column]) -> Result<Vec<usize>> {
    let in_java = |name: &str| columns.iter().position(|column| identifier(&column.name) == identifier(name));
    let find = |name: &String| find_column(columns, name, "the data").or_else(|error| in_java(name).ok_or(error));
    let key = merge.key.iter().map(find).collect::<Result<Vec<_>>>().map_err(|error| error.within("the merge key"))?;
    if key.is_empty() { Err(Error::invalid("a merge needs a key")) } else { Ok(key) }
}

pub struct Merger<'a> {
    pub spec: &'a FileSinkSpec,
    pub merge: &'a Merge,
    /// Whether the new rows are from one snapshot of a database, and so are not versions of each other.
    pub is_an_import: bool,
    /// As the new rows were written.
    pub columns: &'a [Column],
    pub added_columns: &'a [String],
    pub environment: &'a Environment,
}

impl Merger<'_> {
    /// Writes into `folder`, which is on the file system of `new`.
    pub fn run(
        &self,
        new: &Folder,
        old: &OldFiles,
        folder: String,
        to: Option<Destination>,
    ) -> Result<(Parts, Receipt)> {
        // An old row that cannot be read must not be rejected.
        let codec_context = &CodecContext { rejects: Arc::default(), ..self.environment.codec_context.clone() };
        let (format, columns) = verbatim::view(&self.spec.options.format, self.columns);
        let new_inputs = || new.1.iter().map(|path| open(new.0.as_ref(), path, None));
        let old_inputs = old.inputs.iter().map(|input| open(old.files.as_ref(), &input.path, None));
        let mut decoding = Decoding::new(&format, codec_context)?.keeping_line_ends();
        decoding.added_columns = self.added_columns.to_vec();
        let target = columns.map(|columns| Target { columns, ..Target::default() });
        let columns = decoding.describe(new_inputs().chain(old_inputs), target.as_ref())?.to_vec();
        let mut spec = self.spec.clone();
        spec.options.format = format;
        let key = key_columns(self.merge, self.columns)?;
        new.0.make_folder(&folder)?;
        let parts = Parts::new(
            folder,
            &spec.options,
            &new.0,
            formats::encoding_keeping_line_ends(&spec.options, &columns, codec_context)?,
        )
        .bound_for(to);
        let mut writer = parts.writer(0)?;
        let mut seen = SeenKeys::new(KEYS_IN_MEMORY_BYTES);
        let dropped = Cell::new(0);
        let mut keep_the_unseen = |batch: &Batch| {
            self.environment.context.control.check()?;
            let fields = key.iter().map(|index| self.key_field(batch, &columns, *index)).collect::<Result<Vec<_>>>()?;
            let mut keys = Vec::new();
            interleave(&fields, Punctuation::NONE, &mut keys);
            let start = |row: usize| fields.iter().map(|field| field.value_offsets()[row] as usize).sum::<usize>();
            let is_new = BooleanArray::from(seen.add((0..batch.rows).map(|row| &keys[start(row)..start(row + 1)]))?);
            let arrays = batch.arrays.iter().map(|array| filter(array, &is_new).map_err(Error::internal));
            dropped.set(dropped.get() + is_new.false_count() as u64);
            writer.write(&Batch {
                arrays: arrays.collect::<Result<_>>()?,
                rows: is_new.true_count(),
                origin: batch.origin.clone(),
            })
        };
        let own_decoding = decoding.clone().of_text(&TextReading::default(), true)?;
        let mut merge_in = |input: &Input, decoding: &Decoding| {
            verbatim::check_alike(input, &spec.options.format)?;
            decoding.read(input, &mut |batch| keep_the_unseen(&batch).map_err(|error| batch.origin.locate(error)))
        };
        for input in new_inputs() {
            merge_in(&input?, &own_decoding)?;
        }
        if self.is_an_import {
            codec_context.losses.note_rows("the new rows", dropped.get(), REPEATED_KEY)?;
        }
        for file in &old.inputs {
            read_checked(old.files.as_ref(), file, None, |input| {
                self.check_conventions(file, input)?;
                merge_in(input, if file.written_format().is_some() { &own_decoding } else { &decoding })
            })?;
        }
        let receipt = writer.finish()?;
        info!("Merged into {} rows. Older rows that were replaced: {}", receipt.rows(), dropped.get());
        Ok((parts, receipt))
    }

    /// Old values keep their bytes, so those must mean the same in the merged file.
    fn check_conventions(&self, file: &DataFile, input: &Input) -> Result<()> {
        let Some(written) = file.written_format() else { return Ok(()) };
        if !file_format::has_same_marks(written, &self.spec.options.format) {
            return Err(input.failed("its format or its delimiters are not those of the new rows"));
        }
        if !self.is_an_import {
            return Ok(());
        }
        let losses = &self.environment.codec_context.losses;
        if !file_format::has_same_nulls(written, &self.spec.options.format) {
            losses.note_table(&input.url, OTHER_NULL)?;
        }
        match file.provenance.as_ref().and_then(|provenance| provenance.time_zone.as_ref()) {
            Some(zone)
                if zone.trim_start_matches("Etc/") != self.environment.options.time_zone.trim_start_matches("Etc/") =>
            {
                losses.note_table(format_args!("{}, written in {}", input.url, zone.escape_debug()), OTHER_ZONE)
            }
            _ => Ok(()),
        }
    }

    /// Each value with its length in front, so that no two keys of several columns are spelled alike.
    fn key_field(&self, batch: &Batch, columns: &[Column], index: usize) -> Result<BinaryArray> {
        let null = match &self.spec.options.format {
            FileFormat::SqoopText(text) if !self.columns[index].kind.is_string() => {
                Some(text.null_non_string.as_bytes())
            }
            _ => None,
        };
        let text = render(&batch.arrays[index], &columns[index], Spelling::Exact, &self.environment.codec_context)?;
        rewrite(&text, |row, value, out| {
            let no_key = || Error::in_value(row, &columns[index].name, "a merge key cannot be NULL");
            let value = value.filter(|value| Some(*value) != null).ok_or_else(no_key)?;
            out.extend((value.len() as u32).to_be_bytes());
            out.extend_from_slice(value);
            Ok(())
        })
    }
}

/// Copies the large objects that the files of `from` may refer to.
pub fn copy_large_objects((from, paths): &Folder, to: &dyn FileSystem, folder: &str) -> Result<()> {
    let mut folders: Vec<_> = paths.iter().filter_map(|path| Some(join(split_last(path)?.0, lobs::FOLDER))).collect();
    folders.sort();
    folders.dedup();
    for source in folders {
        let entries = if from.exists(&source)? { from.list(&source)? } else { Vec::new() };
        for entry in entries.iter().filter(|entry| !entry.is_hidden()) {
            to.make_folder(folder)?;
            let input = open(from.as_ref(), &join(&source, &entry.name), None)?;
            let mut copy = to.create(&join(folder, &entry.name))?;
            let copied = std::io::copy(&mut input.stream(0, input.file.best_read_bytes()), &mut copy);
            copied.and_then(|_| copy.close()).map_err(|error| input.failed(error))?;
        }
    }
    Ok(())
}

//! Merges new rows with old files by a key. Of each key, the first row in the newest file is kept.
//!
//! A first pass reads the keys, and finds the rows that are replaced. A second writes the other rows of the new files,
//! and of the old files that cannot stay as they are. No row is sorted or held.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, BooleanArray};
use arrow_select::filter::filter;
use tracing::info;

use super::checked::{read_checked, read_in_part};
use super::config::{FileSinkSpec, Merge};
use super::file_format;
use super::file_sizes::{MERGED_FILE_BYTES, fold_below};
use super::listing::DataFile;
use super::merge_inputs::{Folder, OldFiles};
use super::publish::next_number;
use crate::connectors::shared::folders::open;
use crate::connectors::shared::folders::overtaking::overtaken;
use crate::connectors::shared::folders::parts::{Destination, Parts};
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::connectors::shared::replaced_rows::{KeySearch, REPEATED_KEY, ReplacedRows, Sought};
use crate::connectors::{Environment, Writer};
use crate::data::batch::{Batch, Deliver};
use crate::data::error::{Error, Result};
use crate::data::java::identifier;
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::schema::{Column, find_column};
use crate::data::target::Target;
use crate::formats::options::{FileFormat, TextReading};
use crate::formats::values::fields::{Punctuation, interleave, rewrite};
use crate::formats::values::{CodecContext, Spelling, is_same_zone, render};
use crate::formats::{self, Decoding, Input, verbatim};
use crate::storage::join;

const KEYS_IN_MEMORY_BYTES: usize = 48 << 20;

const OTHER_NULL: Loss = Loss::new(
    LossKind::Null,
    "it has another word for NULL than the new rows, and the merged file would have both. Use the options of its import",
);
const OTHER_ZONE: Loss = Loss::new(
    LossKind::TimeZone,
    "its times are in another time zone than those of the new rows, and the merged file would have both. Set TZ to that",
);

/// The positions of the key's columns, in ascending order.
pub fn key_columns(merge: &Merge, columns: &[Column]) -> Result<Vec<usize>> {
    let in_java = |name: &str| columns.iter().position(|column| identifier(&column.name) == identifier(name));
    let find = |name: &String| find_column(columns, name, "the data").or_else(|error| in_java(name).ok_or(error));
    let key = merge.key.iter().map(find).collect::<Result<Vec<_>>>();
    let mut key = key.map_err(|error| error.within("the merge key"))?;
    key.sort_unstable();
    key.dedup();
    if key.is_empty() { Err(Error::invalid("a merge needs a key")) } else { Ok(key) }
}

pub struct Merger<'a> {
    pub spec: &'a FileSinkSpec,
    pub merge: &'a Merge,
    /// Whether the new rows are from a database, and so are spelled as this run spells them.
    pub is_an_import: bool,
    /// Otherwise it is chance which of two new rows with one key is kept.
    pub has_ordered_rows: bool,
    /// As the new rows were written.
    pub columns: &'a [Column],
    /// With those that only the names of partitions hold.
    pub all_columns: &'a [Column],
    /// Where the new files are staged.
    pub new_folder: &'a str,
    pub added_columns: &'a [String],
    pub new: &'a Folder,
    pub old: &'a OldFiles,
    /// Whether an old file may be from a later snapshot than the new rows.
    pub is_newer: &'a dyn Fn(&DataFile) -> bool,
    pub environment: &'a Environment,
}

pub struct Merged {
    pub parts: Parts,
    pub written: Vec<FileFacts>,
    /// The old files that stay as they are.
    pub untouched: Vec<FileFacts>,
    /// The names of the key's columns.
    pub key: Vec<String>,
}

/// How files are seen so that no value is spelled anew.
struct View {
    format: FileFormat,
    columns: Vec<Column>,
    /// Whether the files name and type their own columns.
    is_self_describing: bool,
    key: Vec<usize>,
    /// For the files of other programs.
    foreign: Decoding,
    own: Decoding,
}

impl View {
    fn decoding_of(&self, file: &DataFile) -> Decoding {
        let mut decoding = if file.written_format().is_some() { self.own.clone() } else { self.foreign.clone() };
        decoding.json_columns = file.provenance.as_ref().map(|provenance| provenance.json_columns.clone());
        decoding
    }
}

/// An old file that is written just as the new files are, and so need not be written again.
#[derive(Clone, Copy)]
struct Alike<'a> {
    facts: &'a FileFacts,
    /// Whether the last merge has left it, and by the same key. No two rows in all such files have the same key.
    is_unique: bool,
}

/// What the first pass has found in a file. Rows are numbered through all files, the new ones first.
struct Scanned {
    rows: Range<u64>,
    replaced: u64,
    /// Of all files before it.
    replaced_before: u64,
}

/// The positions of the new and the old files in one partition, or in a folder that has none.
#[derive(Default)]
struct Group {
    new: Vec<usize>,
    old: Vec<usize>,
}

fn subfolder_of(name: &str) -> Option<&str> {
    name.rsplit_once('/').map(|(folder, _)| folder)
}

impl<'a> Merger<'a> {
    /// Writes into `folder`, which is on the file system of the new files. The `deleted` old rows are left out.
    pub fn run(&self, folder: String, to: Option<Destination>, deleted: Option<ReplacedRows>) -> Result<Merged> {
        // An old row that cannot be read must not be rejected, and all files hold masked values already.
        let codec_context =
            &CodecContext { rejects: Arc::default(), masks: Arc::default(), ..self.environment.codec_context.clone() };
        let view = self.view(codec_context)?;
        let mut options = self.spec.options.clone();
        options.format = view.format.clone();
        let full_bytes = options.max_file_bytes.unwrap_or(MERGED_FILE_BYTES);
        if self.spec.merges_in_place() {
            options.max_file_bytes = Some(full_bytes);
        }
        let encoding = formats::encoding_keeping_line_ends(&options, &view.columns, codec_context)?;
        let key: Vec<_> = view.key.iter().map(|index| self.columns[*index].name.clone()).collect();

        let alike = self.alike_files(&view, &key, &encoding.extension())?;
        let (scanned, mut replaced) = self.scan(&alike, deleted, codec_context)?;
        let (new_scanned, old_scanned) = scanned.split_at(self.new.1.len());
        if !self.has_ordered_rows {
            let repeated = new_scanned.iter().map(|file| file.replaced).sum();
            codec_context.losses.note_rows("the new rows", repeated, REPEATED_KEY)?;
        }
        for (file, scanned) in self.old.inputs.iter().zip(old_scanned) {
            if scanned.replaced > 0 && (self.is_newer)(file) {
                return Err(overtaken(&self.old.files.url(&file.path)));
            }
        }
        // Only the new manifest can tell the next merge about a file that stays.
        let may_stay = self.spec.merges_in_place() && self.environment.options.safeguards.manifest;
        let mut untouched = Vec::new();
        for (alike, scanned) in alike.iter().zip(old_scanned) {
            let stays = may_stay && scanned.replaced == 0 && !scanned.rows.is_empty();
            untouched.push(if stays { alike.map(|alike| alike.facts) } else { None });
        }
        let mut groups = self.groups();
        let is_changed = |group: &Group| !group.new.is_empty() || group.old.iter().any(|it| untouched[*it].is_none());
        groups.retain(|subfolder, group| subfolder.is_none() || is_changed(group));
        let length = |facts: &FileFacts| facts.bytes.unwrap_or_default().0;
        for Group { old, .. } in groups.values() {
            let least_bytes = fold_below(old.iter().filter_map(|index| untouched[*index]).map(length), full_bytes);
            for index in old {
                untouched[*index].take_if(|facts| length(facts) < least_bytes);
            }
        }

        let mut first_number = 0;
        if untouched.iter().any(Option::is_some) {
            first_number = next_number(self.old.inputs.iter().map(DataFile::name)).unwrap_or_default();
        }
        self.new.0.make_folder(&folder)?;
        let parts = Parts::new(folder, &options, &self.new.0, encoding).bound_for(to).numbered_from(first_number);
        let mut written = Vec::new();
        for (subfolder, Group { new, mut old }) in groups {
            old.retain(|index| untouched[*index].is_none());
            let mut all = new.iter().map(|it| &new_scanned[*it]).chain(old.iter().map(|it| &old_scanned[*it]));
            if subfolder.is_some() && all.all(|file| file.replaced == file.rows.end - file.rows.start) {
                continue;
            }
            let mut writer = parts.writer_in(subfolder.map(str::to_owned), 0)?;
            for index in new {
                let input = open(self.new.0.as_ref(), &self.new.1[index], None)?;
                let read = |deliver: Deliver| view.own.read(&input, deliver);
                self.copy(&input.url, &new_scanned[index], &mut replaced, writer.as_mut(), read)?;
            }
            for index in old {
                let file = &self.old.inputs[index];
                read_checked(self.old.files.as_ref(), file, None, |input| {
                    let read = |deliver: Deliver| view.decoding_of(file).read(input, deliver);
                    self.copy(&input.url, &old_scanned[index], &mut replaced, writer.as_mut(), read)
                })?;
            }
            written.extend(writer.finish()?.files);
        }
        let untouched: Vec<_> = untouched.into_iter().flatten().cloned().collect();
        info!(
            "Merged into {} rows. Older rows that were replaced: {}. Files written: {}, left as they were: {}",
            written.iter().chain(&untouched).map(|facts| facts.rows).sum::<u64>(),
            scanned.iter().map(|file| file.replaced).sum::<u64>(),
            written.len(),
            untouched.len()
        );
        Ok(Merged { parts, written, untouched, key })
    }

    /// By their subfolder. A folder without partitions is one group, even if it has no file.
    fn groups(&self) -> BTreeMap<Option<&'a str>, Group> {
        let (new, old) = (&self.new.1, &self.old.inputs);
        if self.spec.partition_by.is_empty() {
            return [(None, Group { new: (0..new.len()).collect(), old: (0..old.len()).collect() })].into();
        }
        let mut groups = BTreeMap::<_, Group>::new();
        for (index, path) in new.iter().enumerate() {
            let name = path.strip_prefix(&join(self.new_folder, "")).unwrap_or_default();
            groups.entry(subfolder_of(name)).or_default().new.push(index);
        }
        for (index, file) in old.iter().enumerate() {
            groups.entry(subfolder_of(self.old.name_of(file))).or_default().old.push(index);
        }
        groups
    }

    fn view(&self, codec_context: &CodecContext) -> Result<View> {
        let (format, columns) = verbatim::view(&self.spec.options.format, self.columns);
        let new_inputs = self.new.1.iter().map(|path| open(self.new.0.as_ref(), path, None));
        let old_inputs = self.old.inputs.iter().map(|input| open(self.old.files.as_ref(), &input.path, None));
        let mut foreign = Decoding::new(&format, codec_context)?.keeping_line_ends();
        foreign.added_columns = self.old.added_columns(self.added_columns);
        let target = columns.map(|columns| Target { columns, ..Target::default() });
        let columns = foreign.describe(new_inputs.chain(old_inputs), target.as_ref())?.to_vec();
        let own = foreign.clone().of_text(&TextReading::default(), true)?;
        let key = key_columns(self.merge, self.columns)?;
        Ok(View { format, columns, is_self_describing: target.is_none(), key, foreign, own })
    }

    /// One for each old file.
    fn alike_files(&self, view: &View, key: &[String], extension: &str) -> Result<Vec<Option<Alike<'a>>>> {
        let manifests = &self.old.history.manifests;
        let mut verdicts = vec![None; manifests.len()];
        // The files of two merges, as in a copy that has kept both, were never compared.
        let last_merge = manifests.iter().rposition(|manifest| !manifest.unique_key.is_empty());
        let mut alike = Vec::new();
        for (file, entry) in self.old.inputs.iter().zip(self.old.entries()) {
            let Some((index, facts)) = entry else {
                alike.push(None);
                continue;
            };
            if verdicts[index].is_none() {
                verdicts[index] = Some(self.is_written_alike(&manifests[index], file, view)?);
            }
            let own_extension = file.name().find('.').map_or("", |start| &file.name()[start..]);
            if verdicts[index] == Some(true) && own_extension == extension {
                alike.push(Some(Alike {
                    facts,
                    is_unique: last_merge == Some(index) && manifests[index].unique_key == key,
                }));
            } else {
                alike.push(None);
            }
        }
        Ok(alike)
    }

    /// Whether this run's manifest would be true of another's files, of which `sample` is one.
    fn is_written_alike(&self, manifest: &Manifest, sample: &DataFile, view: &View) -> Result<bool> {
        let columns = manifest.columns.iter().map(|column| (&column.name, column.kind, column.notation));
        let mut is_alike = manifest.format.as_ref() == Some(&self.spec.options.format)
            && columns.eq(self.all_columns.iter().map(|column| (&column.name, column.kind, column.notation)))
            && self.other_zone(sample).is_none();
        if is_alike && view.is_self_describing {
            // A column can be stored as another type than its own, which no manifest shows.
            read_in_part(self.old.files.as_ref(), sample, |input| {
                is_alike = view.own.columns_of(input, None, &[])?.as_ref() == Some(&view.columns);
                Ok(())
            })?;
        }
        Ok(is_alike)
    }

    /// The first pass. It gives one [`Scanned`] for each new file, and then for each old one.
    fn scan(
        &self,
        alike: &[Option<Alike>],
        deleted: Option<ReplacedRows>,
        codec_context: &CodecContext,
    ) -> Result<(Vec<Scanned>, ReplacedRows)> {
        // The second pass counts the losses, in the files that it writes again.
        let codec_context = &CodecContext { losses: Losses::scanning(), ..codec_context.clone() };
        let view = self.view(codec_context)?;
        let key_columns = view.key.iter().map(|index| view.columns[*index].clone()).collect();
        let only_keys = view.own.clone().with_only(key_columns);
        let mut search = KeySearch::new(Sought::Repeated, KEYS_IN_MEMORY_BYTES);
        let mut scanned = Vec::new();
        let mut rows = 0;
        let mut scan_file = |input: &Input, is_own: bool, is_remembered: bool| {
            verbatim::check_alike(input, &view.format)?;
            let reads_only_keys = is_own && view.format.names_its_columns();
            let whole = if is_own { &view.own } else { &view.foreign };
            let first = rows;
            let decoding = if reads_only_keys { &only_keys } else { whole };
            decoding.read(input, &mut |batch| {
                self.environment.context.control.check()?;
                let field = |(place, index): (usize, &usize)| {
                    let array = &batch.arrays[if reads_only_keys { place } else { *index }];
                    self.key_field(array, *index, &view, codec_context).map_err(|error| batch.origin.locate(error))
                };
                let fields = view.key.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
                let mut keys = Vec::new();
                interleave(&fields, Punctuation::NONE, &mut keys);
                let mut start = 0;
                for row in 0..batch.rows {
                    let end = fields.iter().map(|field| field.value_offsets()[row + 1] as usize).sum();
                    search.add(rows, &keys[start..end], is_remembered)?;
                    start = end;
                    rows += 1;
                }
                Ok(())
            })?;
            scanned.push(Scanned { rows: first..rows, replaced: 0, replaced_before: 0 });
            Ok(())
        };
        for path in &self.new.1 {
            scan_file(&open(self.new.0.as_ref(), path, None)?, true, true)?;
        }
        // Once only unique files are left, none of their keys can come again.
        let last_remembered = alike.iter().rposition(|alike| !alike.is_some_and(|alike| alike.is_unique));
        for (index, file) in self.old.inputs.iter().enumerate() {
            let is_own = file.written_format().is_some();
            let read = |input: &Input| {
                self.check_conventions(file, input)?;
                scan_file(input, is_own, last_remembered.is_some_and(|last| index <= last))
            };
            if is_own && view.format.is_columnar() {
                read_in_part(self.old.files.as_ref(), file, read)?;
            } else {
                read_checked(self.old.files.as_ref(), file, None, read)?;
            }
        }

        let mut replaced = search.finish(&self.environment.context.control)?;
        if let Some(deleted) = deleted {
            let new_rows = scanned[..self.new.1.len()].last().map_or(0, |file| file.rows.end);
            replaced = replaced.and(deleted, new_rows)?;
        }
        let mut taken = 0;
        for file in &mut scanned {
            while replaced.take_below(file.rows.end)?.is_some() {
                file.replaced += 1;
            }
            file.replaced_before = taken;
            taken += file.replaced;
        }
        Ok((scanned, replaced))
    }

    /// The second pass over one file: it writes those of its `rows` that are not replaced.
    fn copy(
        &self,
        url: &str,
        Scanned { rows, replaced_before, .. }: &Scanned,
        replaced: &mut ReplacedRows,
        writer: &mut dyn Writer,
        read: impl FnOnce(Deliver) -> Result<()>,
    ) -> Result<()> {
        replaced.skip_to(*replaced_before)?;
        let mut start = rows.start;
        read(&mut |batch| {
            self.environment.context.control.check()?;
            let end = start + batch.rows as u64;
            let mut is_kept = vec![true; batch.rows];
            while let Some(row) = replaced.take_below(end)? {
                is_kept[(row - start) as usize] = false;
            }
            start = end;
            let is_kept = BooleanArray::from(is_kept);
            if is_kept.true_count() == 0 {
                // It would start a file that may stay empty.
                return Ok(());
            }
            let arrays = batch.arrays.iter().map(|array| filter(array, &is_kept).map_err(Error::internal));
            let kept = Batch {
                arrays: arrays.collect::<Result<_>>()?,
                rows: is_kept.true_count(),
                origin: batch.origin.clone(),
            };
            writer.write(&kept).map_err(|error| batch.origin.locate(error))
        })?;
        if start != rows.end {
            return Err(Error::storage(format!("{url} was changed or removed during the merge")).transient());
        }
        Ok(())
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
        if let Some(zone) = self.other_zone(file) {
            losses.note_table(format_args!("{}, written in {}", input.url, zone.escape_debug()), OTHER_ZONE)?;
        }
        Ok(())
    }

    /// The time zone on which a file's times depend, if that is not the run's.
    fn other_zone<'f>(&self, file: &'f DataFile) -> Option<&'f str> {
        let zone = file.provenance.as_ref()?.time_zone.as_deref()?;
        let is_the_runs = is_same_zone(zone, &self.environment.options.time_zone);
        if is_the_runs { None } else { Some(zone) }
    }

    /// Each value with its length in front, so that no two keys of several columns are spelled alike.
    fn key_field(
        &self,
        array: &ArrayRef,
        index: usize,
        view: &View,
        codec_context: &CodecContext,
    ) -> Result<BinaryArray> {
        let null = match &self.spec.options.format {
            FileFormat::SqoopText(text) if !self.columns[index].kind.is_string() => {
                Some(text.null_non_string.as_bytes())
            }
            _ => None,
        };
        let column = &view.columns[index];
        rewrite(&render(array, column, Spelling::Exact, codec_context)?, |row, value, out| {
            let no_key = || Error::in_value(row, &column.name, "a merge key cannot be NULL");
            let value = value.filter(|value| Some(*value) != null).ok_or_else(no_key)?;
            out.extend((value.len() as u32).to_be_bytes());
            out.extend_from_slice(value);
            Ok(())
        })
    }
}

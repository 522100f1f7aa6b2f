//! Reads files. Each is one split.

use std::mem::discriminant;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use super::checked::{check_length, read_checked};
use super::config::FileSourceSpec;
use super::file_columns::{self, PathColumns, PlannedFile, Union};
use super::listing::{DataFile, Partitions};
use super::new_files::{self, Increment};
use super::{file_format, large_objects, provenance};
use crate::connectors::shared::folders::open;
use crate::connectors::shared::folders::table_formats::has_iceberg_metadata;
use crate::connectors::{
    Assignment, Description, Environment, Joining, ReadPlan, Reader, Reading, Role, RowOrder, SharedSplits, Source,
    TableLoading, Wanted, moved_tables,
};
use crate::data::batch::Deliver;
use crate::data::error::{Error, Result};
use crate::data::hint::Hint;
use crate::data::java::{JavaType, Jdbc, RecordField, identifier};
use crate::data::presence;
use crate::data::schema::{Column, ColumnType, Typing, column_position, find_name};
use crate::data::stamp::Stamp;
use crate::data::target::Target;
use crate::formats::options::FileFormat;
use crate::formats::values::{CodecContext, Zone};
use crate::formats::{Decoding, verbatim};
use crate::storage::{self, FileSystem, split_last};

/// What the coordinator has found out about all files together, so that no task need look at another's.
#[derive(Default, Serialize, Deserialize)]
struct Shared {
    columns: Vec<Column>,
    /// The columns that older files lack.
    added_columns: Vec<String>,
}

pub fn connect(
    spec: &FileSourceSpec,
    wanted: &Wanted,
    assignment: Option<&Assignment>,
    environment: &Environment,
) -> Result<Box<dyn Source>> {
    let (files, path) = storage::connect(&spec.url, &environment.options.hadoop, &environment.context)?;
    let is_icebergs = || {
        path.ends_with(".metadata.json") && path.contains("/metadata/") || has_iceberg_metadata(files.as_ref(), &path)
    };
    if assignment.is_none() && spec.changed_after.is_none() && is_icebergs() {
        return moved_tables::folder_source(&spec.url, wanted, environment);
    }
    let mut source = FileSource {
        files,
        inputs: Vec::new(),
        newest: None,
        increment: Increment::default(),
        shared: Shared::default(),
        table: None,
        wanted: wanted.clone(),
        spec: spec.clone(),
        environment: environment.clone(),
    };
    match assignment {
        Some(Assignment { shared, .. }) => {
            let inputs = shared.splits.iter().map(|split| serde_json::from_str(split).map_err(Error::internal));
            source.inputs = inputs.collect::<Result<_>>()?;
            source.shared = Shared::deserialize(&shared.details).map_err(Error::internal)?;
        }
        None => source.list(&path)?,
    }
    Ok(Box::new(source))
}

struct FileSource {
    files: Arc<dyn FileSystem>,
    inputs: Vec<PlannedFile>,
    /// It tells the columns where no file is new.
    newest: Option<DataFile>,
    increment: Increment,
    shared: Shared,
    /// The table of a database that the rows are for.
    table: Option<Arc<Target>>,
    wanted: Wanted,
    spec: FileSourceSpec,
    environment: Environment,
}

impl FileSource {
    fn is_merged(&self) -> bool {
        self.wanted.order == RowOrder::NewestFirst
    }

    /// Of two changes to one row the later must win.
    fn keeps_order(&self) -> bool {
        self.wanted.order == RowOrder::OldestFirst
    }

    fn list(&mut self, path: &str) -> Result<()> {
        // Sqoop's merge copies records as they are, and would lose the values in the names of partitions.
        let is_verbatim = self.is_merged() && self.wanted.table.is_none();
        let partitions = if is_verbatim { Partitions::Refuse } else { Partitions::Enter };
        let (listing, history) =
            provenance::list(&self.files, path, partitions, self.spec.changed_after, &self.environment)?;
        let mut inputs = listing.inputs;
        if self.spec.changed_after.is_some() {
            inputs = self.without_open_files(inputs)?;
        }
        self.newest = inputs.iter().max_by_key(|input| input.changed_ms).cloned();
        if let Some(after) = self.spec.changed_after {
            // S3 counts whole seconds, so more files can come with the time of the newest.
            let open_second = if !self.files.has_renames() { Some(Stamp::now(None).epoch_ms - 1000) } else { None };
            let unfinished_ms = listing.oldest_stage_ms.into_iter().chain(open_second).min();
            self.increment = new_files::keep_new(&mut inputs, &self.spec.url, after, unfinished_ms, &self.environment)?;
        }
        let url = self.spec.url.escape_debug();
        match inputs.len() {
            0 if self.spec.changed_after.is_some() => info!("{url} holds no new files"),
            0 => warn!("{url} holds no data files."),
            1 => info!("Reading 1 file from {url}"),
            count => info!("Reading {count} files from {url}"),
        }
        if self.is_merged() {
            // A merge keeps the first row of each key.
            provenance::sort_by_age(&mut inputs, &history);
            inputs.reverse();
        } else if self.keeps_order() {
            let is_in_one_folder = |one: &DataFile, other: &DataFile| {
                // A job's partitions share their manifests, and a row may move from one to another.
                let manifests = one.provenance.as_ref().zip(other.provenance.as_ref());
                manifests.is_some_and(|(one, other)| one.manifest_folder == other.manifest_folder)
                    || split_last(&one.path).unwrap_or_default().0 == split_last(&other.path).unwrap_or_default().0
            };
            for folder in inputs.chunk_by_mut(is_in_one_folder) {
                if folder.iter().any(|input| input.provenance.is_some()) {
                    provenance::sort_by_age(folder, &history);
                }
            }
        }
        self.shared.added_columns = history.added_columns;
        self.inputs = inputs.into_iter().map(|file| PlannedFile { file, from_path: Vec::new() }).collect();
        Ok(())
    }

    /// Closing a file sets its time, so a later run finds it new.
    fn without_open_files(&self, inputs: Vec<DataFile>) -> Result<Vec<DataFile>> {
        let files = self.files.as_ref();
        let is_open = |input: &DataFile| Ok(input.provenance.is_none() && files.is_being_written(&input.path)?);
        let are_open = storage::side_by_side(&inputs, is_open)?;
        let count = are_open.iter().filter(|is_open| **is_open).count();
        if count > 0 {
            info!("Files left for a later run, since they are still open for writing: {count}");
        }
        Ok(inputs.into_iter().zip(are_open).filter(|(_, is_open)| !is_open).map(|(input, _)| input).collect())
    }

    fn format_of(&self, file: &DataFile) -> FileFormat {
        match file.written_format() {
            Some(written) if self.table.is_some() => file_format::as_written(&self.spec.options.format, written),
            _ => self.spec.options.format.clone(),
        }
    }

    fn decoding_of(&self, file: &DataFile) -> Result<Decoding> {
        let mut codec_context = self.environment.codec_context.clone();
        if let Some(zone) = file.provenance.as_ref().and_then(|provenance| provenance.time_zone.as_ref())
            && self.table.is_some()
        {
            codec_context = CodecContext { zone: Zone::named(zone)?, ..codec_context };
        }
        let format = self.format_of(file);
        // The user may know better, as with a header that a query has made.
        let is_own = file.written_format().is_some_and(|written| discriminant(written) == discriminant(&format));
        let reading = if is_own && self.table.is_some() {
            file_format::with_asked_nulls(&self.spec.options.text, &self.spec.options.format)
        } else {
            self.spec.options.text.clone()
        };
        let mut decoding = Decoding::new(&format, &codec_context)?.of_text(&reading, is_own)?;
        decoding.json_columns = file.provenance.as_ref().map(|provenance| provenance.json_columns.clone());
        decoding.added_columns.clone_from(&self.shared.added_columns);
        if let Some(table) = &self.table {
            let changes_rows = matches!(self.wanted.table, Some(TableLoading::Updates { .. }));
            let names = table.columns.iter().map(|column| &column.name);
            let guarded = names.filter(|name| changes_rows || table.defaulted.contains(name));
            let guarded = guarded.filter(|name| !table.generated.contains(name)).cloned().collect();
            decoding = decoding.for_table(Arc::clone(table), guarded);
        }
        Ok(if self.is_merged() { decoding.keeping_line_ends() } else { decoding })
    }

    fn columns_of(&self, file: &DataFile, layout: Option<&Target>) -> Result<Option<Vec<Column>>> {
        self.environment.context.control.check()?;
        let input = open(self.files.as_ref(), &file.path, None)?;
        check_length(file, &input)?;
        self.decoding_of(file)?.columns_of(&input, layout, &file_columns::in_path(file, layout))
    }

    /// Fields without names go by their place, which is wrong where the manifest shows that they have another order.
    fn check_order(&self, table: &Target) -> Result<()> {
        let is_by_place = |input: &&PlannedFile| input.file.written_format().is_some_and(|it| !it.names_its_columns());
        let provenances = self.inputs.iter().filter(is_by_place).filter_map(|input| input.file.provenance.as_ref());
        let mut layouts: Vec<_> = provenances.map(|provenance| &provenance.columns).collect();
        layouts.dedup();
        for names in layouts {
            let place_of = |name: &String| column_position(&table.columns, name);
            let Some(places) = names.iter().map(place_of).collect::<Option<Vec<_>>>() else { continue };
            if places.iter().enumerate().any(|(field, place)| field != *place) {
                let error = Error::invalid(format!(
                    "the manifest shows that the files have the columns of {} in another order",
                    table.name
                ));
                return Err(error.with_hint(Hint::with_value("Give {target.columns=}", names.join(",").escape_debug())));
            }
        }
        Ok(())
    }

    /// Says so if the first file leaves nothing for the options of text to do.
    fn note_idle_options(&self) -> Result<()> {
        let Some(PlannedFile { file, .. }) = self.inputs.first() else { return Ok(()) };
        if self.spec.options.text.is_default() {
            return Ok(());
        }
        let url = self.files.url(&file.path);
        if !open(self.files.as_ref(), &file.path, None).and_then(|input| Decoding::is_text(&input))? {
            info!("The options for text files have no effect on {}, which has types of its own.", url.escape_debug());
        } else if file.written_format().is_some() && self.spec.options.text.encoding.is_some() {
            info!("The encoding has no effect on {}, which Ladle has written in UTF-8.", url.escape_debug());
        }
        Ok(())
    }

    /// Looks at every file, unless the first that has rows fills the whole target.
    fn unite_columns(&mut self, layout: Option<&Target>) -> Result<Vec<Column>> {
        /// How many files' columns are held at once.
        const STEP: usize = 256;
        let codec_context = self.environment.codec_context.clone();
        let has_partitions = self.inputs.iter().any(|input| !input.file.partition.is_empty());
        let mut union = Union::default();
        let mut next = 0;
        while next < self.inputs.len() {
            let is_settled = match layout {
                Some(layout) => union.fills(layout),
                None => union.columns.iter().any(|column| column.kind == ColumnType::Line),
            };
            if is_settled && !has_partitions {
                break;
            }
            let files = next..self.inputs.len().min(next + if next == 0 { 1 } else { STEP });
            let found =
                storage::side_by_side(&self.inputs[files.clone()], |input| self.columns_of(&input.file, layout))?;
            for (input, own) in self.inputs[files.clone()].iter_mut().zip(found) {
                if let Some(own) = own {
                    input.from_path = union.add(&input.file, own, layout, &codec_context)?;
                }
            }
            next = files.end;
        }
        if self.inputs.is_empty()
            && let Some(newest) = &self.newest
        {
            union.columns = self.columns_of(newest, layout)?.unwrap_or_default();
        }
        Ok(if union.columns.is_empty() { Decoding::columns_of_no_file(layout) } else { union.columns })
    }

    /// A [flag](presence) for each column that some rows leave out. Without one, such a row is a loss.
    fn presence_flags(&self) -> Result<Vec<Column>> {
        let Some(table) = &self.table else { return Ok(Vec::new()) };
        let options = &self.environment.options;
        let key = match &self.wanted.table {
            Some(TableLoading::Updates { key }) => key.as_slice(),
            Some(TableLoading::Inserts) if options.safeguards.writers.get() == 1 => &[],
            _ => return Ok(Vec::new()),
        };
        let is_json = self.inputs.iter().all(|input| self.format_of(&input.file) == FileFormat::JsonLines);
        if !is_json || !table.takes_partial_rows || options.is_on_yarn() || options.safeguards.two_phase_commit {
            return Ok(Vec::new());
        }
        let columns = &self.shared.columns;
        let found = storage::side_by_side(&self.inputs, |PlannedFile { file, from_path }| {
            self.environment.context.control.check()?;
            let mut own = columns.clone();
            own.retain(|column| from_path.iter().all(|value| value.column != column.name));
            self.decoding_of(file)?.left_out(&open(self.files.as_ref(), &file.path, None)?, &own)
        })?;
        let left_out = found.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default().concat();
        let is_in_key = |column: &Column| find_name(key.iter().map(String::as_str), &column.name).is_some();
        let optional = columns.iter().filter(|column| left_out.contains(&column.name) && !is_in_key(column));
        let flags = optional.map(presence::flag_for);
        Ok(flags.filter(|flag| presence::flagged(flag, table).is_some()).collect())
    }

    /// The columns as the files hold them: those of the user's record class, or else the target's.
    fn layout(&self, wanted: Option<&Target>) -> Option<Target> {
        let fields = &self.spec.options.fields;
        let mapped = |column: &Column| self.environment.options.java_type(&column.name);
        let Some(wanted) = wanted else {
            if fields.is_empty() {
                return None;
            }
            let columns: Vec<_> = fields.iter().map(RecordField::column).collect();
            return verbatim::view(&self.spec.options.format, &columns)
                .1
                .map(|columns| Target { columns, ..Target::default() });
        };
        let held_in = |column: &Column, class| {
            let kind =
                if class == JavaType::String && !column.kind.is_string() { ColumnType::Text } else { column.kind };
            Column { kind, ..column.clone().with_jdbc(Jdbc::usual(class)) }
        };
        let of_field = |field: &RecordField| {
            let column = wanted
                .columns
                .iter()
                .find(|column| column.name == field.name || identifier(&column.name).eq_ignore_ascii_case(&field.name));
            column.map_or_else(|| field.column(), |column| held_in(column, field.class))
        };
        let of_target = |column: &Column| mapped(column).map_or_else(|| column.clone(), |class| held_in(column, class));
        let columns = if fields.is_empty() {
            wanted.columns.iter().map(of_target).collect()
        } else {
            fields.iter().map(of_field).collect()
        };
        // Local times of the files' own zone must not reach the database as those of its session.
        let is_in_own_zone = |PlannedFile { file, .. }: &PlannedFile| {
            file.provenance.as_ref().is_some_and(|provenance| provenance.time_zone.is_some())
                && file.written_format().is_some_and(|format| format.typing() == Typing::Exact)
        };
        let has_session_zone = wanted.has_session_zone && !self.inputs.iter().any(is_in_own_zone);
        Some(Target { columns, has_session_zone, ..wanted.clone() })
    }
}

impl Source for FileSource {
    fn describe(&mut self, target: Option<&Target>, _resumed: Option<&ReadPlan>) -> Result<Description> {
        let layout = self.layout(target);
        if self.wanted.table.is_some() {
            self.table = layout.clone().map(Arc::new);
        }
        if let Some(table) = self.table.as_ref().filter(|table| !table.chosen) {
            self.check_order(table)?;
        }
        if !self.environment.options.is_a_task() {
            self.note_idle_options()?;
            self.shared.columns = self.unite_columns(layout.as_ref())?;
            let flags = self.presence_flags()?;
            self.shared.columns.extend(flags);
        }

        if self.shared.columns.iter().any(|column| column.kind == ColumnType::Line) && !self.wanted.takes_lines {
            if self.inputs.is_empty() {
                let url = self.spec.url.escape_debug();
                return Err(Error::invalid(format!("{url} holds no data files, so its columns are unknown")));
            }
            return Err(Error::invalid(
                "text without a header has no column names or types, so it can only be copied as text or loaded into a table",
            )
            .hint("If the files are CSV with a header, give {source.format=csv}"));
        }
        Ok(Description { columns: self.shared.columns.clone(), ..Description::default() })
    }

    fn open(mut self: Box<Self>) -> Result<Reading> {
        let mut shared = None;
        if self.environment.options.role == Role::Coordinator {
            let splits = self.inputs.iter().map(|input| serde_json::json!(input).to_string()).collect();
            shared = Some(SharedSplits {
                snapshot: Joining::Absent,
                splits,
                details: serde_json::json!(self.shared),
                tracking: serde_json::Value::Null,
            });
        }
        let splits: Vec<_> = self.inputs.iter().map(|input| self.files.url(&input.file.path)).collect();
        self.environment.context.control.expect_work(self.inputs.iter().map(|input| input.file.length).sum());
        let threads = if self.keeps_order() { 1 } else { self.environment.options.readers_for(splits.len()) };
        let Increment { watermark, window } = std::mem::take(&mut self.increment);
        let plan = ReadPlan { watermark, ..ReadPlan::default() };
        let source = Arc::new(*self);
        Ok(Reading {
            splits,
            plan,
            shared,
            counted_rows: None,
            window,
            readers: (0..threads).map(|_| Box::new(FileReader(Arc::clone(&source))) as _).collect(),
        })
    }
}

struct FileReader(Arc<FileSource>);

impl Reader for FileReader {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let source = self.0.as_ref();
        let FileSource { files, shared, environment, .. } = source;
        let PlannedFile { file, from_path } = &source.inputs[split];
        let folder = split_last(&file.path).unwrap_or_default().0;
        let path_columns = PathColumns::new(&shared.columns, from_path, &environment.codec_context)
            .map_err(|error| error.within(files.url(&file.path).escape_debug()))?;
        let decoding = source.decoding_of(file)?.with_union(path_columns.others(&shared.columns));
        let format = source.format_of(file);
        read_checked(files.as_ref(), file, Some(Arc::clone(&environment.context.control)), |input| {
            decoding.read(input, &mut |batch| {
                let batch = path_columns.complete(batch)?;
                if source.table.is_some()
                    && large_objects::has_references(&batch)
                    && verbatim::format_of(input, &format)?.has_lob_references()
                {
                    return large_objects::resolve(&batch, files.as_ref(), folder, deliver);
                }
                deliver(batch)
            })
        })
    }
}

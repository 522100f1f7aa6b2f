//! The table that a run writes, as the run has found it, and what the run makes of its columns.

use std::sync::Arc;

use iceberg::TableUpdate;
use uuid::Uuid;

use super::catalog::{self, Catalog};
use super::config::IcebergSinkSpec;
use super::data_files::Layout;
use super::evolution::{self, Evolution, Freedom};
use super::files::Files;
use super::manifests::Manifests;
use super::notes::{self, LastLoad};
use super::partitioning::Partitioner;
use super::rows::{self, Filling, HivesRules};
use super::run_files::RunFiles;
use super::scan::Scan;
use super::table::Table;
use crate::connectors::{Environment, RunContext, RunOptions};
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::schema::{Column, ColumnType, find_column, find_name};
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::checksum;
use crate::formats::iceberg::types;
use crate::job::Mode;

const DROPPED_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the table lacks this column, so its values are left out")
        .hint("Give {safeguards.allow_schema_change} to add it, or choose the others with {columns}");
const CLEARED_COLUMN: Loss = Loss::new(
    LossKind::Null,
    "the source lacks this column of the table, so each row that is written again gets NULL in it",
)
.hint("Drop it from the table, or give the source the column in a {query}");

/// Where the rows come from, as far as an upsert cares.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Two of its rows with one key are a mistake, since neither is the newer.
    Unordered,
    /// The same, and the table is to equal it.
    Merged,
    /// Files may hold several versions of a row, of which the newest comes first.
    Ordered,
}

pub struct Destination {
    pub spec: IcebergSinkSpec,
    pub origin: Origin,
    pub rules: Option<HivesRules>,
    pub catalog: Arc<dyn Catalog>,
    pub files: Files,
    pub run: Uuid,
    /// `None` where it does not exist.
    pub base: Option<Arc<Table>>,
    pub has_rows: bool,
    pub last_load: Option<LastLoad>,
}

/// How a run's rows fit the table.
pub struct Planned {
    /// As it was found, or the draft of a new one.
    pub base: Arc<Table>,
    /// As the run's updates leave it.
    pub table: Arc<Table>,
    pub updates: Vec<TableUpdate>,
    pub alterations: Vec<String>,
    pub layout: Layout,
    pub run_files: RunFiles,
    /// The ids of the key's fields.
    pub key: Vec<i32>,
    pub manifests: Arc<Manifests>,
}

/// Two scripts may load the same rows into different partitions.
fn source_id(stream: &Stream, rules: Option<&HivesRules>) -> u64 {
    match rules.filter(|rules| !rules.values.is_empty()) {
        Some(rules) => checksum::of_bytes(serde_json::json!([stream.source, rules.values]).to_string().as_bytes()),
        None => stream.source,
    }
}

/// The last checkpoint that a run of `stream` has committed to the table.
pub fn checkpoint(
    spec: &IcebergSinkSpec,
    rules: Option<&HivesRules>,
    stream: &Stream,
    options: &RunOptions,
    context: &RunContext,
) -> Result<Option<TableCheckpoint>> {
    let files = Files::new(&options.hadoop, context);
    let read = || match catalog::connect(&spec.table, &files)?.load(&spec.table)? {
        Some(table) => notes::checkpoint(&table, source_id(stream, rules), &files),
        None => Ok(None),
    };
    read().map_err(|error| error.within(&spec.table))
}

impl Destination {
    pub fn connect(
        spec: &IcebergSinkSpec,
        rules: Option<HivesRules>,
        origin: Origin,
        catalog: &Arc<dyn Catalog>,
        files: &Files,
        run: Uuid,
    ) -> Result<Self> {
        let mut destination = Self {
            spec: spec.clone(),
            origin,
            rules,
            catalog: Arc::clone(catalog),
            files: files.clone(),
            run,
            base: None,
            has_rows: false,
            last_load: None,
        };
        destination.look().map_err(|error| error.within(&spec.table))?;
        Ok(destination)
    }

    fn look(&mut self) -> Result<()> {
        let name = &self.spec.table;
        let Some(table) = self.catalog.load(name)? else { return self.catalog.check_can_create(name) };
        table.check_is_writable()?;
        // In a copy of a table's folder, new files would go to the original, and old ones be removed from it.
        let location = table.metadata.location();
        if name.catalog.is_none() && self.files.full_url(location)? != self.files.full_url(&name.name)? {
            return Err(Error::invalid(format!("its metadata is that of the table in {}", quoted(location)))
                .and("Name that folder, or a new one"));
        }
        let has_data = |manifest: &iceberg::spec::ManifestFile| {
            manifest.content == iceberg::spec::ManifestContentType::Data
                && (manifest.has_added_files() || manifest.has_existing_files())
        };
        self.has_rows = Manifests::new(&self.files, None).current_list(&table)?.iter().any(has_data);
        let is_taken = match self.spec.mode {
            Mode::Create => true,
            Mode::Fill => self.has_rows,
            _ => false,
        };
        if is_taken {
            return Err(Error::invalid("it already exists").hint("Give {mode=replace} or {mode=append}"));
        }
        self.last_load = notes::last_load(&table)?;
        self.base = Some(Arc::new(table));
        Ok(())
    }

    /// Even a run that finds no new rows leaves the table's latest ones in view.
    pub fn catch_up(&self) -> Result<()> {
        self.base.as_ref().map_or(Ok(()), |base| self.catalog.catch_up(&self.spec.table, base, self.run))
    }

    pub fn source_id(&self, stream: &Stream) -> u64 {
        source_id(stream, self.rules.as_ref())
    }

    pub fn count_rows(&self) -> Result<u64> {
        let Some(base) = &self.base else { return Ok(0) };
        let live = Manifests::new(&self.files, None).current_files(base)?;
        Scan::new(base, live, &self.files, &self.files.context.control)?.count_rows()
    }

    /// Whether the job of this `maker` has put all its rows there.
    pub fn is_made_by(&self, maker: &str) -> bool {
        self.last_load.as_ref().is_some_and(|last| last.is_untouched && last.note.maker.as_deref() == Some(maker))
    }

    pub fn filled_before(&self) -> Filling {
        match (&self.last_load, &self.base) {
            (Some(last), _) => last.note.filling.clone(),
            (None, base) => base.as_deref().map(notes::copied_filling).unwrap_or_default(),
        }
    }

    fn freedom(&self, table: &Table, replaces: bool, options: &RunOptions) -> Freedom {
        // A script for Hive relies on the table's columns, as it did before.
        let is_managed = table.is_managed() && self.rules.is_none();
        Freedom {
            follows_source: is_managed || options.safeguards.allow_schema_change,
            starts_afresh: is_managed && ((replaces && !self.spec.options.keep_other_partitions) || !self.has_rows),
            has_java_names: self.rules.is_some(),
        }
    }

    /// The table's columns, by which a number without a size keeps the type that it has there.
    pub fn sized_types(&self, replaces: bool, options: &RunOptions) -> Result<Vec<Column>> {
        let Some(base) = self.base.as_ref().filter(|base| !self.freedom(base, replaces, options).starts_afresh) else {
            return Ok(Vec::new());
        };
        let before = self.filled_before();
        let mut columns = Vec::new();
        for field in base.metadata.current_schema().as_struct().fields() {
            let kind = Some(types::column(field)?.kind).filter(|kind| matches!(kind, ColumnType::Decimal { .. }));
            let names = before.iter().filter(|(_, id)| **id == field.id).map(|(name, _)| name).chain([&field.name]);
            columns.extend(names.map(|name| Column::new(name, kind.unwrap_or(ColumnType::BigDecimal))));
        }
        Ok(columns)
    }

    pub fn evolve(&self, base: &Table, columns: &[Column], replaces: bool, options: &RunOptions) -> Result<Evolution> {
        let columns = rows::with_fixed_keys(columns, self.rules.as_ref())?;
        evolution::plan(base, &self.spec, &columns, &self.filled_before(), self.freedom(base, replaces, options))
    }

    /// It changes nothing. Unless `is_dry`, the catalog is asked where a new table goes.
    pub fn plan(&self, columns: &[Column], replaces: bool, is_dry: bool, environment: &Environment) -> Result<Planned> {
        self.try_plan(columns, replaces, is_dry, environment).map_err(|error| error.within(&self.spec.table))
    }

    fn try_plan(&self, columns: &[Column], replaces: bool, is_dry: bool, environment: &Environment) -> Result<Planned> {
        let all_columns = &rows::with_fixed_keys(columns, self.rules.as_ref())?;
        let base = match &self.base {
            Some(base) => Arc::clone(base),
            None => {
                let new = evolution::new_table(&self.spec, all_columns)?;
                let draft = new.draft_at(self.spec.table.name.clone())?;
                draft.check_is_writable()?;
                Arc::new(if is_dry { draft } else { self.catalog.draft(&self.spec.table, &new)? })
            }
        };
        let Evolution { table, updates, alterations, filling } =
            self.evolve(&base, columns, replaces, &environment.options)?;
        table.check_is_writable()?;
        if self.base.is_none() || !alterations.is_empty() {
            evolution::check_names(&table)?;
        }
        self.note_losses(&table, all_columns, &filling, &environment.codec_context.losses)?;
        let key_field = |name: &String| {
            let column = &all_columns[find_column(all_columns, name, "the data")?];
            let field =
                filling.get(&column.name).and_then(|id| table.field(*id)).filter(|it| it.field_type.is_primitive());
            field.map(|field| field.id).ok_or_else(|| {
                Error::invalid(format!("it has no plain column for the key {}", quoted(name)))
                    .hint("Choose another {key}, or make that column text under {types}")
            })
        };
        let key = self.spec.key.iter().map(key_field).collect::<Result<Vec<_>>>()?;
        let run_files = RunFiles::new(&table, self.run);
        let layout = Layout {
            schema: table.metadata.current_schema().as_ref().clone(),
            spec: table.metadata.default_partition_spec().as_ref().clone(),
            properties: table.metadata.properties().clone(),
            target_bytes: table.target_file_bytes()?,
            folder: run_files.data.clone(),
            filling,
            key: self.spec.key.clone(),
            rules: self.rules.clone(),
        };
        layout.mapper(columns, &environment.codec_context)?;
        layout.output(&self.files)?;
        Partitioner::new(&layout.spec, &layout.schema)?;
        let manifests = Arc::new(Manifests::new(&self.files, key.first().copied()));
        Ok(Planned { base, table: table.into(), updates, alterations, layout, run_files, key, manifests })
    }

    fn note_losses(&self, table: &Table, columns: &[Column], filling: &Filling, losses: &Losses) -> Result<()> {
        let fields = table.metadata.current_schema().as_struct().fields();
        let fixed_keys = self.rules.iter().flat_map(|rules| &rules.values).map(|(name, _)| name.as_str());
        for column in columns.iter().filter(|column| !filling.contains_key(&column.name)) {
            if find_name(fixed_keys.clone(), &column.name).is_some() {
                return Err(Error::invalid(format!("it has no column for the partition key {}", quoted(&column.name))));
            }
            losses.note_column(&column.name, DROPPED_COLUMN)?;
        }
        if filling.is_empty() {
            return Err(Error::invalid("it has none of the source's columns"));
        }
        if self.spec.mode != Mode::Upsert || !self.has_rows {
            return Ok(());
        }
        // In a merge, a column that the source has lost is meant to lose its values.
        let before = if self.origin == Origin::Merged { self.filled_before() } else { Filling::new() };
        let is_cleared = |id: i32| !filling.values().chain(before.values()).any(|filled| *filled == id);
        fields
            .iter()
            .filter(|field| is_cleared(field.id))
            .try_for_each(|field| losses.note_column(&field.name, CLEARED_COLUMN))
    }
}

//! Reads one snapshot of a table. Each data file is a split.

use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_schema::FieldRef;
use iceberg::spec::{NestedFieldRef, SchemaRef, SnapshotRef};
use tracing::info;

use super::config::IcebergSourceSpec;
use super::files::Files;
use super::manifests::Manifests;
use super::rows::Filling;
use super::scan::{self, Scan};
use super::table::Table;
use super::{catalog, invalid, notes};
use crate::connectors::shared::key_sink::KEYS_IN_MEMORY_BYTES;
use crate::connectors::shared::replaced_rows::{KeySearch, REPEATED_KEY, Sought};
use crate::connectors::{Description, Environment, ReadPlan, Reader, Reading, RowOrder, Source, TableLoading, Wanted};
use crate::data::batch::{Batch, Deliver};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, Notation, find_name};
use crate::data::target::Target;
use crate::formats::iceberg::storing::FieldStoring;
use crate::formats::iceberg::{cells, loading, types};

/// Only the rows with this value in this field are read.
struct Condition {
    field: NestedFieldRef,
    value: Vec<u8>,
}

struct IcebergSource {
    scan: Scan,
    schema: SchemaRef,
    snapshot: Option<i64>,
    conditions: Vec<Condition>,
    order: RowOrder,
    /// The columns by which a database is updated.
    key: Vec<String>,
    chosen: Vec<(NestedFieldRef, Column)>,
    environment: Environment,
}

/// `values` are pairs of a column and its value, as a script names one of Hive's partitions.
pub fn connect(
    spec: &IcebergSourceSpec,
    values: &[(String, String)],
    wanted: &Wanted,
    environment: &Environment,
) -> Result<Box<dyn Source>> {
    let files = Files::new(&environment.options.hadoop, &environment.context);
    let open = || {
        let missing = || Error::invalid("it does not exist. Check its name");
        let table = Arc::new(catalog::connect(&spec.table, &files)?.load(&spec.table)?.ok_or_else(missing)?);
        table.check_is_readable()?;
        let (snapshot, schema) = choose(&table, spec.options.snapshot.as_deref())?;
        let manifests = Manifests::new(&files, None);
        let live = manifests.files_of_all(&table, &manifests.list(&table, snapshot.map(Arc::as_ref))?)?;
        let scan = Scan::new(&table, live, &files, &environment.context.control)?;
        scan.check_formats()?;
        let conditions = values.iter().map(|(name, value)| Condition::new(&schema, name, value, environment));
        let mut source = IcebergSource {
            scan,
            conditions: conditions.collect::<Result<_>>()?,
            schema,
            snapshot: snapshot.map(|snapshot| snapshot.snapshot_id()),
            order: wanted.order,
            key: match &wanted.table {
                Some(TableLoading::Updates { key }) => key.clone(),
                _ => Vec::new(),
            },
            chosen: Vec::new(),
            environment: environment.clone(),
        };
        source.skip_other_partitions()?;
        Ok(source)
    };
    let source = open().map_err(|error: Error| error.within(&spec.table))?;
    info!("Reading {}: {} files", spec.table, source.scan.tasks.len());
    Ok(Box::new(source))
}

/// As in Spark, a branch has the table's columns, and a tag or an id has those of its time.
fn choose<'a>(table: &'a Table, named: Option<&str>) -> Result<(Option<&'a SnapshotRef>, SchemaRef)> {
    let metadata = &table.metadata;
    let current_schema = Arc::clone(metadata.current_schema());
    let Some(name) = named.map(str::trim) else { return Ok((metadata.current_snapshot(), current_schema)) };
    let references = table.references()?;
    let id = references.get(name).map(|reference| reference.snapshot_id).or_else(|| name.parse().ok());
    let Some(snapshot) = id.and_then(|id| metadata.snapshot_by_id(id)) else {
        let known = Vec::from_iter(references.keys().map(quoted)).join(", ");
        return Err(Error::invalid(format!(
            "it has no snapshot, branch or tag {}. Its names are [{known}]",
            quoted(name)
        ))
        .hint("Change {source.snapshot}"));
    };
    if references.get(name).is_some_and(|reference| reference.is_branch()) {
        return Ok((Some(snapshot), current_schema));
    }
    Ok((Some(snapshot), snapshot.schema(metadata).map_err(invalid)?))
}

impl Condition {
    fn new(schema: &SchemaRef, name: &str, value: &str, environment: &Environment) -> Result<Self> {
        let fields = schema.as_struct().fields();
        let position = find_name(fields.iter().map(|field| field.name.as_str()), name);
        let field = &fields[position.ok_or_else(|| Error::invalid(format!("it has no column {}", quoted(name))))?];
        Ok(Self { field: Arc::clone(field), value: FieldStoring::cell_of(value, field, &environment.codec_context)? })
    }
}

impl IcebergSource {
    /// A column that was renamed since Ladle loaded it goes by its earlier name in a target that has only that.
    fn name_in<'a>(&self, target: &Target, field: &'a NestedFieldRef, earlier_names: &'a Filling) -> &'a str {
        let is_free = |name: &str| self.schema.field_by_name_case_insensitive(name).is_none();
        let mut earlier = earlier_names.iter().filter(|(_, id)| **id == field.id).map(|(name, _)| name);
        match target.find(&field.name) {
            Some(_) => &field.name,
            None => earlier.find(|name| is_free(name) && target.find(name).is_some()).unwrap_or(&field.name),
        }
    }

    fn skip_other_partitions(&mut self) -> Result<()> {
        if self.conditions.is_empty() {
            return Ok(());
        }
        for task in std::mem::take(&mut self.scan.tasks) {
            let constants = self.scan.constants(&task.file)?;
            let may_hold =
                |it: &Condition| constants.get(&it.field.id).is_none_or(|own| cells::of_literal(own) == it.value);
            if self.conditions.iter().all(may_hold) {
                self.scan.tasks.push(task);
            }
        }
        if self.scan.tasks.is_empty() {
            return Err(Error::invalid("it has no partition with these values. Check them"));
        }
        Ok(())
    }

    /// A database would end with whichever row of a key came last, and the table does not say which is the newest.
    fn note_repeated_keys(&self) -> Result<()> {
        let Environment { context, codec_context, .. } = &self.environment;
        let names = || self.chosen.iter().map(|(_, column)| column.name.as_str());
        let key = self.key.iter().filter_map(|name| find_name(names(), name)).map(|position| &self.chosen[position].0);
        let key = Vec::from_iter(key.filter(|field| field.field_type.is_primitive()));
        if key.is_empty() || key.len() < self.key.len() {
            return Ok(());
        }
        let fields = key.into_iter().chain(self.conditions.iter().map(|it| &it.field));
        let fields = fields.map(|field| types::arrow_field(field)).collect::<Result<Vec<FieldRef>>>()?;
        let mut search = KeySearch::new(Sought::Repeated, KEYS_IN_MEMORY_BYTES);
        let mut rows = 0;
        for task in &self.scan.tasks {
            self.scan.read_live(task, &fields, &mut |batch| {
                let Some(batch) = self.sift(batch)? else { return Ok(()) };
                cells::each_key(&batch.arrays, |row, key| search.add(rows + row as u64, key, true))?;
                rows += batch.rows as u64;
                Ok(())
            })?;
        }
        let mut found = search.finish(&context.control)?;
        let mut repeated = 0;
        while found.take_below(rows)?.is_some() {
            repeated += 1;
        }
        codec_context.losses.note_rows("the Iceberg table", repeated, REPEATED_KEY)
    }

    /// The arrays of the conditions come last, and are taken off.
    fn sift(&self, mut batch: Batch) -> Result<Option<Batch>> {
        let tested = batch.arrays.split_off(batch.arrays.len() - self.conditions.len());
        if tested.is_empty() {
            return Ok(Some(batch));
        }
        let values = tested.iter().map(cells::of_array).collect::<Result<Vec<_>>>()?;
        let mut is_kept = vec![true; batch.rows];
        for (cells, condition) in values.iter().zip(&self.conditions) {
            for (is_kept, cell) in is_kept.iter_mut().zip(cells) {
                *is_kept &= cell == Some(&condition.value);
            }
        }
        scan::only(batch, &BooleanArray::from(is_kept))
    }
}

impl Source for IcebergSource {
    fn describe(&mut self, target: Option<&Target>, _resumed: Option<&ReadPlan>) -> Result<Description> {
        self.chosen.clear();
        let earlier_names = notes::copied_filling(&self.scan.table);
        for field in self.schema.as_struct().fields() {
            let name = target.map_or(field.name.as_str(), |target| self.name_in(target, field, &earlier_names));
            let filled = target.and_then(|target| target.find(name));
            if filled.is_none() && target.is_some_and(|target| target.chosen) {
                continue;
            }
            let mut column = types::column(field)?;
            let takes_no_list = filled.is_some_and(|to| !matches!(to.notation, Notation::List(_) | Notation::Array(_)));
            if column.dimensions() > 0 && takes_no_list {
                column = types::json_column(&field.name);
            }
            self.chosen.push((Arc::clone(field), Column { name: name.to_owned(), ..column }));
        }
        let columns = self.chosen.iter().map(|(_, column)| column.clone()).collect();
        Ok(Description { columns, ..Description::default() })
    }

    fn data_folder(&self) -> Option<String> {
        self.scan.files.full_url(self.scan.table.metadata.location()).ok()
    }

    fn open(self: Box<Self>) -> Result<Reading> {
        self.note_repeated_keys()?;
        let Environment { options, context, .. } = &self.environment;
        context.control.expect_work(self.scan.tasks.iter().map(|task| task.file.rows).sum());
        let splits = Vec::from_iter(self.scan.tasks.iter().map(|task| task.file.url.clone()));
        let threads = if self.order == RowOrder::OldestFirst { 1 } else { options.readers_for(splits.len()) };
        let plan = ReadPlan { snapshots: self.snapshot.iter().map(i64::to_string).collect(), ..ReadPlan::default() };
        let shared = Arc::new(*self);
        let readers = (0..threads).map(|_| Box::new(Arc::clone(&shared)) as _).collect();
        Ok(Reading { splits, readers, plan, ..Reading::default() })
    }
}

impl Reader for Arc<IcebergSource> {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let Environment { context, codec_context, .. } = &self.environment;
        let tasks = &self.scan.tasks;
        let task = &tasks[if self.order == RowOrder::NewestFirst { tasks.len() - 1 - split } else { split }];
        let fields = self.chosen.iter().map(|(field, _)| field).chain(self.conditions.iter().map(|it| &it.field));
        let fields = fields.map(|field| types::arrow_field(field)).collect::<Result<Vec<FieldRef>>>()?;
        self.scan.read_live(task, &fields, &mut |batch| {
            context.control.add_work(batch.rows as u64);
            let Some(batch) = self.sift(batch)? else { return Ok(()) };
            let column = |(array, (field, column)): (_, &(NestedFieldRef, Column))| {
                loading::as_column(array, field, column, codec_context)
            };
            let arrays = batch.arrays.iter().zip(&self.chosen).map(column).collect::<Result<_>>();
            deliver(Batch { arrays: arrays.map_err(|error| batch.origin.locate(error))?, ..batch })
        })?;
        context.control.add_bytes(task.file.bytes);
        Ok(())
    }
}

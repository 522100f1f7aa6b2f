//! The tables of a job in Hive: where their folders are, and whether Hive would read rightly what the job writes there.

use serde_json::Value;

use super::access::Access;
use super::config::{HiveSinkSpec, HiveTable, HiveWriteOptions};
use super::definition::{check_name_in_parquet, column_list, hive_column};
use super::metastore::Metastore;
use super::registration::{self, JobRecord, Listed, is_a_jobs};
use super::table::{Definition, Table};
use super::warehouse::Warehouse;
use crate::connectors::RunContext;
use crate::connectors::catalog::{Catalog, Layout, Placement};
use crate::connectors::joint::TableError;
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::manifest::Manifest;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::hint::Hint;
use crate::data::schema::{Column, ColumnType};
use crate::formats::hive::{Container, HiveColumn, HiveType};
use crate::formats::options::{FileFormat, WriteOptions};
use crate::storage::{self, join};

const OTHER_WAY: &str = "Load it with `ladle import`, or let the job create a table under another name";

/// ORC is the default, since every version of Hive reads all of its types alike.
pub fn options_of(spec: &HiveSinkSpec) -> Result<WriteOptions> {
    if spec.server.is_some() {
        return Err(Error::invalid("this job writes Hive's files itself, and needs no HiveServer2")
            .hint("Give {target.url=hive:}"));
    }
    let HiveWriteOptions { format, compression, .. } = spec.options;
    if spec.options != (HiveWriteOptions { format, compression, ..HiveWriteOptions::default() }) {
        return Err(Error::invalid("of Hive's settings, this job takes only format and compression")
            .hint("Use {partition_by} and {types}"));
    }
    if !spec.table.name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return Err(
            Error::invalid("the name of a Hive table has only letters, digits and underscores").hint("Give {to}")
        );
    }
    if spec.table.name.starts_with('_') {
        return Err(Error::invalid("Hive passes over a folder whose name starts with an underscore").hint("Give {to}"));
    }
    Ok(WriteOptions { compression, ..WriteOptions::of(format.map_or(FileFormat::Orc, Into::into)) })
}

pub fn place(specs: &[&HiveSinkSpec], hadoop: &HadoopSpec, context: &RunContext) -> Result<Vec<Placement>, TableError> {
    let access = Access::new(hadoop, context)?;
    let metastore = &mut Metastore::connect(&access)?;
    let database = &specs[0].table.database;
    let warehouse = Warehouse::ask(metastore, database)?;
    let mut placements = Vec::new();
    let mut parent = None;
    for (index, spec) in specs.iter().enumerate() {
        if spec.table.database != *database {
            let error = Error::invalid(format!("the job's other tables go to the Hive database {}", quoted(database)));
            return Err(TableError::of(index)(error.hint("Give {to} a name without a dot")));
        }
        let placement = place_one(spec, metastore, &access).map_err(TableError::of(index))?;
        if let Some((above, _)) = placement.url.rsplit_once('/')
            && parent.get_or_insert_with(|| above.to_owned()) != above
        {
            let error = Error::invalid(format!("the folder of {} does not lie beside those of the others", spec.table));
            return Err(TableError::of(index)(error.and("Give it a job of its own")));
        }
        placements.push(placement);
    }
    let external = Definition { is_external: true, ..Definition::default() };
    let mut usual = access.full_url(warehouse.folder_for(&external));
    if let Some(parent) = parent {
        usual = parent;
    }
    let mut new_tables = Vec::new();
    for (index, (placement, spec)) in placements.iter_mut().zip(specs).enumerate() {
        if placement.url.is_empty() {
            new_tables.push((index, spec.table.name.as_str()));
            placement.url = join(&usual, &spec.table.name);
            let mut new = Definition { location: Some(placement.url.clone()), ..external.clone() };
            warehouse.fit(&mut new, spec).map_err(TableError::of(index))?;
        }
    }
    check_folders_are_free(&new_tables, &usual, database, metastore, &access)?;
    Ok(placements)
}

/// An external table keeps its folder when it is renamed, and a new one of the old name would overwrite its rows.
fn check_folders_are_free(
    new_tables: &[(usize, &str)],
    parent: &str,
    database: &str,
    metastore: &mut Metastore,
    access: &Access,
) -> Result<(), TableError> {
    if new_tables.is_empty() {
        return Ok(());
    }
    let (files, path) = storage::connect(parent, &access.hadoop, &access.context)?;
    let mut present = Vec::new();
    for (index, name) in new_tables {
        if files.exists(&join(&path, name))? {
            present.push((*index, join(parent, name)));
        }
    }
    if present.is_empty() {
        return Ok(());
    }
    for name in metastore.table_names(database)? {
        let other = HiveTable { database: database.to_owned(), name };
        let Some(table) = metastore.table(&other)?.filter(|table| !table.is_view()) else { continue };
        let location = access.full_url(table.location());
        if let Some((index, url)) = present.iter().find(|(_, url)| url == location.trim_end_matches('/')) {
            let error = Error::invalid(format!("its folder {} is that of {other}", url.escape_debug()));
            return Err(TableError::of(*index)(error.hint("Give it another name with {to}, or move that table")));
        }
    }
    Ok(())
}

/// The URL is empty for a table that does not exist.
fn place_one(spec: &HiveSinkSpec, metastore: &mut Metastore, access: &Access) -> Result<Placement> {
    let name = &spec.table;
    let mut options = options_of(spec)?;
    let Some(table) = metastore.table_to_load(name, access)? else {
        return Ok(Placement { url: String::new(), options });
    };
    let refusal = |reason: &str| Error::invalid(format!("{name} {reason}")).and(OTHER_WAY);
    if table.is_view() {
        return Err(Error::invalid(format!("{name} is a view")).hint("Name a table with {to}"));
    }
    if let Some(reason) = table.needs_hive_to_write() {
        return Err(refusal(reason));
    }
    let stored = match table.storage().container() {
        Ok(Container::Orc) => FileFormat::Orc,
        Ok(Container::Parquet) => FileFormat::Parquet,
        _ => return Err(refusal("is stored neither as ORC nor as Parquet")),
    };
    if spec.options.format.is_some() && options.format != stored {
        return Err(Error::invalid(format!("{name} is stored as {}", stored.name()))
            .hint("Leave out {target.format}, or drop the table"));
    }
    options.format = stored;
    let url = access.full_url(table.location()).trim_end_matches('/').to_owned();
    let names = if table.partition_keys().is_empty() { Vec::new() } else { metastore.partition_names(name)? };
    for partition in metastore.partitions(name, &names)? {
        let own_name = table.partition_name(&partition.values());
        let is_inside = access.full_url(partition.location()).eq_ignore_ascii_case(&join(&url, &own_name));
        if !is_inside || !partition.storage(&table).is_laid_out_as(&table.storage()) {
            return Err(refusal(&format!("has a partition {} in another place or format", quoted(own_name))));
        }
    }
    Ok(Placement { url, options })
}

struct JobCatalog {
    access: Access,
    tables: Vec<JobTable>,
    is_behind: bool,
    is_hive_4: bool,
}

struct JobTable {
    spec: HiveSinkSpec,
    listed: Listed,
    /// As it was when the run began.
    found: Option<Table>,
}

pub fn connect(
    tables: &[(&HiveSinkSpec, &str)],
    hadoop: &HadoopSpec,
    context: &RunContext,
) -> Result<Box<dyn Catalog>> {
    let access = Access::new(hadoop, context)?;
    let mut metastore = Metastore::connect(&access)?;
    let mut found = Vec::new();
    for (spec, url) in tables {
        let listed = Listed { table: spec.table.clone(), url: (*url).to_owned() };
        found.push(JobTable { spec: (*spec).clone(), listed, found: metastore.table(&spec.table)? });
    }
    let is_behind = registration::is_any_behind(found.iter().map(|it| (&it.listed, it.found.as_ref())), &access)?;
    Ok(Box::new(JobCatalog { is_hive_4: metastore.is_hive_4()?, access, tables: found, is_behind }))
}

impl JobTable {
    /// A job alters only a table that a job has made.
    fn users_table(&self) -> Option<&Table> {
        self.found.as_ref().filter(|table| !is_a_jobs(table))
    }

    fn fit(&self, column: &Column) -> Result<Column> {
        let new = hive_column(&self.spec, column)?;
        let all = self.users_table().into_iter().flat_map(|table| [table.columns(), table.partition_keys()].concat());
        let declared = all.into_iter().find(|old| old.name == new.name).unwrap_or_else(|| new.clone());
        let is_stored_as_text = column.item().kind.is_string() || column.item().kind == ColumnType::BigDecimal;
        if declared == new && column.dimensions() == 0 && (is_stored_as_text || !column.notation.is_plain()) {
            return Ok(column.clone());
        }
        if let Some((HiveType::Plain(item), dimensions)) = declared.array_type()
            && dimensions == column.dimensions()
        {
            let is_alike = column.item().kind == item || (item.is_string() && is_stored_as_text);
            return Ok(if is_alike { column.clone() } else { Column::in_lists(&column.name, item, dimensions) });
        }
        match declared.hive_type()? {
            HiveType::Plain(kind) if kind == column.kind && column.notation.is_plain() => Ok(column.clone()),
            HiveType::Plain(kind) => Ok(Column::new(&column.name, kind)),
            narrow => Err(Error::invalid(format!(
                "column {} of {} is a {narrow}, in which Hive would cut a value without a word",
                quoted(&declared.name),
                self.spec.table
            ))
            .and(OTHER_WAY)),
        }
    }

    /// Hive reads all files of a table by one definition, and ORC by position. The table itself may have been dropped.
    fn check_beside(&self, old_files: &Manifest, layout: &Layout) -> Result<()> {
        let name = &self.spec.table;
        if let Some(format) = old_files.format.as_ref().filter(|format| *format != layout.format) {
            let error = Error::invalid(format!("the folder of {name} holds files in another format"));
            let hint =
                Hint::with_value("Give {target.format=}, or run the job once with {mode=replace}", format.name());
            return Err(error.with_hint(hint));
        }
        let in_hive = |columns: &[Column]| -> Result<Vec<_>> {
            columns.iter().map(|column| hive_column(&self.spec, column)).collect()
        };
        let (old, new) = (in_hive(&old_files.stored_columns())?, in_hive(layout.columns)?);
        if new.starts_with(&old) {
            return Ok(());
        }
        let (old, new) = (column_list(&old), column_list(&new));
        Err(Error::invalid(format!("{name} has files with {old}, and would get others with {new}")).hint(
            "Hive matches them by position. Keep the old ones first and in their types, with {columns} and {types}, \
             or with NULL in a {query} for one that is gone. Or run the job once with {mode=replace}",
        ))
    }
}

fn names(columns: &[HiveColumn]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

impl Catalog for JobCatalog {
    fn fit(&self, table: usize, columns: &[Column]) -> Result<Vec<Column>> {
        columns.iter().map(|column| self.tables[table].fit(column)).collect()
    }

    fn check(&self, table: usize, layout: &Layout) -> Result<()> {
        let table = &self.tables[table];
        let name = &table.spec.table;
        let needs_hive_4 =
            |column: &&Column| matches!(column.item().kind, ColumnType::Timestamp | ColumnType::Decimal { .. });
        let is_parquet = *layout.format == FileFormat::Parquet;
        if is_parquet {
            layout.columns.iter().try_for_each(|column| check_name_in_parquet(&column.name))?;
        }
        if let Some(column) = layout.columns.iter().find(needs_hive_4)
            && !self.is_hive_4
            && is_parquet
        {
            let column = quoted(&column.name);
            return Err(Error::invalid(format!(
                "Hive before version 4 cannot read column {column} in a job's Parquet"
            ))
            .hint("Give {target.format=orc}"));
        }
        let columns = layout.columns.iter().map(|column| hive_column(&table.spec, column));
        let new = names(&columns.collect::<Result<Vec<_>>>()?);
        crate::formats::check_distinct(new.iter().map(String::as_str))?;
        let Some(found) = table.users_table() else {
            return layout.old_files.map_or(Ok(()), |old_files| table.check_beside(old_files, layout));
        };
        let keys = names(&found.partition_keys());
        if !layout.partitions.iter().map(|key| key.to_lowercase()).eq(keys.iter().cloned()) {
            let keys = if keys.is_empty() { "nothing".to_owned() } else { keys.join(", ") };
            return Err(Error::invalid(format!("{name} is partitioned by {keys}")).hint("Give the same {partition_by}"));
        }
        let old = names(&found.columns());
        if old.starts_with(&new) {
            return Ok(());
        }
        let (old, new) = (old.join(", "), new.join(", "));
        Err(Error::invalid(format!("{name} has the columns {old}, and would get files with {new}"))
            .hint("Hive matches them by position, so give {columns} in the table's order, with any new ones last"))
    }

    fn is_behind(&self) -> bool {
        self.is_behind
    }

    fn update(&self) -> Result<()> {
        let listed = Vec::from_iter(self.tables.iter().map(|table| table.listed.clone()));
        registration::update(&listed, &self.access.unstoppable())
    }

    fn recovery_record(&self, stage: &Stage) -> Value {
        let listed = self.tables.iter().map(|table| table.listed.clone()).collect();
        serde_json::json!(JobRecord { folders: stage.clone(), listed })
    }
}

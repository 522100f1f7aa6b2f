//! The tables of a job in Hive: where their folders are, and whether Hive would read rightly what the job writes there.

use serde_json::Value;

use super::access::Access;
use super::config::{HiveSinkSpec, HiveWriteOptions};
use super::definition::hive_column;
use super::metastore::Metastore;
use super::registration::{self, JobRecord, Listed, is_a_jobs};
use super::table::{Definition, Table};
use super::warehouse::Warehouse;
use crate::connectors::RunContext;
use crate::connectors::catalog::{Catalog, Layout, Placement};
use crate::connectors::joint::TableError;
use crate::connectors::shared::folders::stage::Stage;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::schema::{Column, ColumnType};
use crate::formats::hive::{Container, HiveColumn, HiveType};
use crate::formats::options::{FileFormat, WriteOptions};
use crate::storage::join;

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
    for (index, (placement, spec)) in placements.iter_mut().zip(specs).enumerate() {
        if placement.url.is_empty() {
            placement.url = join(&usual, &spec.table.name);
            let mut new = Definition { location: Some(placement.url.clone()), ..external.clone() };
            warehouse.fit(&mut new, spec).map_err(TableError::of(index))?;
        }
    }
    Ok(placements)
}

/// The URL is empty for a table that does not exist.
fn place_one(spec: &HiveSinkSpec, metastore: &mut Metastore, access: &Access) -> Result<Placement> {
    let name = &spec.table;
    let mut options = options_of(spec)?;
    let Some(table) = metastore.table_to_load(name, access)? else {
        return Ok(Placement { url: String::new(), options });
    };
    let refusal = |reason: &str| Error::invalid(format!("{name} {reason}")).and(OTHER_WAY);
    if let Some(reason) = if table.is_view() { Some("is a view") } else { table.needs_hive_to_write() } {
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
        let is_stored_as_text = column.kind.is_string() || column.kind == ColumnType::BigDecimal;
        if declared == new && (is_stored_as_text || !column.notation.is_plain()) {
            return Ok(column.clone());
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

    fn is_parquet(&self) -> Result<bool> {
        match &self.found {
            Some(table) => Ok(table.storage().container()? == Container::Parquet),
            None => Ok(options_of(&self.spec)?.format == FileFormat::Parquet),
        }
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
        let needs_hive_4 = |column: &&Column| matches!(column.kind, ColumnType::Timestamp | ColumnType::Decimal { .. });
        if let Some(column) = layout.columns.iter().find(needs_hive_4)
            && !self.is_hive_4
            && table.is_parquet()?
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
        let Some(found) = &table.found else { return Ok(()) };
        let old = names(&found.columns());
        let mut fits = !layout.keeps_old_files || new.starts_with(&old);
        if table.users_table().is_some() {
            let keys = names(&found.partition_keys());
            if !layout.partitions.iter().map(|key| key.to_lowercase()).eq(keys.iter().cloned()) {
                let keys = if keys.is_empty() { "nothing".to_owned() } else { keys.join(", ") };
                return Err(
                    Error::invalid(format!("{name} is partitioned by {keys}")).hint("Give the same {partition_by}")
                );
            }
            fits = old.starts_with(&new);
        }
        if fits {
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

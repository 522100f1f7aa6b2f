//! Where the folders of a job's tables in Hive are, and in which format they are written.

use super::config::{HiveSinkSpec, HiveTable, HiveWriteOptions};
use super::warehouse::Warehouse;
use crate::connectors::RunContext;
use crate::connectors::catalog::Placement;
use crate::connectors::joint::TableError;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::table::Definition;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::formats::hive::Container;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::storage::{self, join};

pub const OTHER_WAY: &str = "Load it with `ladle import`, or let the job create a table under another name";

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
    let usual = parent.unwrap_or_else(|| access.full_url(warehouse.folder_for(&external)));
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
    if table.is_icebergs() {
        return Err(Error::invalid(format!("{name} is an Iceberg table")).hint("Give {target.format=iceberg}"));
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

//! Whether Hive would read rightly what a job writes to its tables.

use serde_json::Value;

use super::config::HiveSinkSpec;
use super::definition::{check_name_in_parquet, column_list, hive_column};
use super::job_folders::OTHER_WAY;
use super::registration::{self, JobRecord, Listed, is_a_jobs};
use crate::connectors::RunContext;
use crate::connectors::catalog::{Catalog, Layout};
use crate::connectors::shared::folders::stage::Stage;
use crate::connectors::shared::manifest::Manifest;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::client::Metastore;
use crate::connectors::shared::metastore::table::Table;
use crate::data::error::{Error, Result, quoted};
use crate::data::hadoop::HadoopSpec;
use crate::data::hint::Hint;
use crate::data::schema::{Column, ColumnType};
use crate::formats::hive::{HiveColumn, HiveType};
use crate::formats::options::FileFormat;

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
            let hint = Hint::with_value("Give {target.format=}, or remove the folder to start afresh", format.name());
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
             or with NULL in a {query} for one that is gone. Or remove the table's folder to start afresh",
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

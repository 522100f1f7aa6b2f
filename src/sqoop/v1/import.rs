//! `ladle import`: from a database to files, or to a Hive, HBase or Accumulo table.

use std::num::{NonZeroU16, NonZeroU64};

use clap::Args;
use tracing::info;

use super::cells::CellOptions;
use super::context::{GeneralOptions, Tool, ToolContext};
use super::counters;
use super::flag_names::FlagNames;
use super::host::Host;
use super::host::Transfer;
use super::increment::{self, IncrementOptions};
use super::options::{ColumnList, CommonOptions, column_list, no_effect, not_blank};
use super::output::OutputOptions;
use super::record_class::ClassOptions;
use super::safeguards::ImportSafeguardOptions;
use crate::connectors::cells::config::CellSinkSpec;
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::shared::sql::config::{Boundary, DatabaseSourceSpec, Rows, SplitOptions};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::engine::{Summary, TransferSpec};
use crate::job::{CONDITIONS, DEFAULT_MAPPERS};

pub const EXAMPLES: &str = "\
Example:
  ladle import --connect jdbc:postgresql://db/shop --username ann -P --table orders --format parquet";

#[derive(Args)]
pub struct ImportOptions {
    #[command(flatten)]
    rows: RowOptions,
    /// The folder to write: a path, or a file:// or hdfs:// URL [default: the table's name]
    #[arg(long, value_name = "DIR", value_parser = not_blank, conflicts_with = "warehouse_dir", help_heading = "Files")]
    target_dir: Option<String>,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    cells: CellOptions,
    #[command(flatten)]
    increment: IncrementOptions,
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    safeguards: ImportSafeguardOptions,
    #[command(flatten)]
    class: ClassOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Rows")]
struct RowOptions {
    /// The table or view to read
    #[arg(long, value_name = "NAME", value_parser = not_blank, required_unless_present = "query")]
    table: Option<String>,
    /// Read only these columns, in this order
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    columns: Option<ColumnList>,
    /// Read only the rows that meet this SQL condition
    #[arg(long = "where", value_name = "SQL")]
    filter: Option<String>,
    /// Import a SELECT instead of a table. The WHERE clause must contain $CONDITIONS
    #[arg(short = 'e', long, value_name = "SQL", value_parser = not_blank, conflicts_with = "table")]
    query: Option<String>,
    /// The column whose ranges make the splits
    #[arg(long, value_name = "COLUMN", value_parser = not_blank)]
    split_by: Option<String>,
    /// Add splits until none spans more than N of the --split-by column. For a date or a time, N is in seconds
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    split_limit: Option<i64>,
    /// A SELECT of the lowest and the highest value of the --split-by column. Rows outside that range are not read
    #[arg(long, value_name = "SQL", value_parser = not_blank)]
    boundary_query: Option<String>,
}

impl Tool for ImportOptions {
    fn general(&self) -> &GeneralOptions {
        &self.common.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        let (spec, files) = self.spec_and_files(context)?;
        let (job, checkpoint) = spec.to_job()?;
        context.begin(host)?;
        let is_for_hive = matches!(spec.sink, SinkSpec::Hive(_));
        let increment = if let SourceSpec::Database(source) = &spec.source { source.increment.as_ref() } else { None };
        let saved_job = context.held_job.as_ref().map(|held| held.name());
        let report = |summary: &Summary, transferred: &str| {
            // Sqoop runs no job where nothing is new.
            if increment.is_none() || summary.watermark.is_some() || summary.totals.rows > 0 {
                counters::report_import(summary.totals, &files.url, context);
                report_rows(summary, transferred, is_for_hive);
            }
            if let (Some(increment), Some(watermark)) = (increment, &summary.watermark) {
                increment::report(
                    increment,
                    watermark,
                    increment::may_respell(&job),
                    &spec.time_zone_here(),
                    saved_job,
                );
            }
        };
        let on_plan = |columns: &[Column]| {
            self.class.write_beside_import(&files, columns, self.output.input_text(&files.options.format), context)
        };
        let transfer = Transfer::of(&job, &checkpoint, context, &report);
        host.transfer(Transfer { server: self.common.server.as_ref(), on_plan: &on_plan, ..transfer }, context)
    }

    fn flag_names(&self) -> FlagNames {
        if self.cells.is_for_accumulo() { FlagNames::ImportToAccumulo } else { FlagNames::Import }
    }

    fn report_failure(&self, message: &str) {
        report_failure(message);
    }
}

/// Scripts parse these lines, so they come under the names of Sqoop's loggers.
pub fn report_rows(summary: &Summary, transferred: &str, is_for_hive: bool) {
    info!(target: "mapreduce.ImportJobBase", "{transferred}");
    info!(target: "mapreduce.ImportJobBase", "Retrieved {} records.", summary.totals.rows);
    if is_for_hive {
        info!(target: "hive.HiveImport", "Hive import complete.");
    }
}

pub fn report_failure(message: &str) {
    tracing::error!(target: "tool.ImportTool", "Import failed: {message}");
}

pub fn query_rows(sql: &str) -> Result<Rows> {
    if sql.contains(CONDITIONS) {
        return Ok(Rows::Query { sql: sql.to_owned() });
    }
    Err(Error::invalid(format!(
        "--query must hold {CONDITIONS} in its WHERE clause, as in 'SELECT * FROM t WHERE {CONDITIONS}'. \
         Use single quotes, or the shell takes it for a variable"
    )))
}

impl ImportOptions {
    pub fn folder_without_a_database(&self) -> Option<&str> {
        if self.common.connection.is_given() { None } else { self.target_dir.as_deref() }
    }

    pub fn wait_for_lock_seconds(&self) -> u32 {
        self.common.safeguards.wait_for_lock
    }

    /// Also gives what the flags say of files, even where the rows go elsewhere.
    pub fn spec_and_files(&self, context: &mut ToolContext) -> Result<(TransferSpec, FileSinkSpec)> {
        let rows = self.rows()?;
        let mappers = self.mappers()?;
        let table = self.rows.table.as_deref();
        let folder = match (&self.target_dir, table) {
            (Some(folder), _) => folder.clone(),
            (None, Some(table)) => self.output.folder_of(table)?,
            (None, None) if self.output.is_for_a_catalog() || self.cells.is_chosen() => ".".to_owned(),
            (None, None) => return Err(Error::invalid("--query needs --target-dir")),
        };
        let given_class = self.class.given()?;
        let sink = self.output.sink(&self.common.connection, Some(&rows), given_class.as_ref(), context)?;
        let mut sink = FileSinkSpec { url: folder, ..sink };
        sink.options.record = self.class.record(table);
        let cells = self.cells.sink(context)?;
        let increment = if cells.is_some() {
            self.output.note_file_flags(self.target_dir.is_some());
            self.increment.spec()
        } else if self.output.is_iceberg() {
            self.increment.apply_to_iceberg(&mut sink)?
        } else {
            self.increment.apply(&mut sink)
        };
        if increment.is_some() && context.saved_job.is_some() && self.common.server.is_some() {
            return Err(Error::invalid(
                "a saved job cannot keep the last value of a run on --server. Create a server job instead",
            ));
        }
        let source = DatabaseSourceSpec {
            database: self.common.connection.database("source", context)?.into(),
            rows,
            split_by: self.rows.split_by.clone(),
            options: SplitOptions {
                boundary: self.rows.boundary_query.clone().map(|query| Boundary { query, read_null_keys: false }),
                split_limit: self.rows.split_limit.and_then(|limit| NonZeroU64::new(limit.try_into().ok()?)),
            },
            increment,
        };
        let target = match self.output.iceberg_sink(&sink, table, context)? {
            Some(_) if cells.is_some() => {
                return Err(Error::invalid(
                    "the rows cannot go to HBase or Accumulo and to Iceberg. Leave out --format",
                ));
            }
            Some(iceberg) => {
                let idle = ("--target-dir", self.target_dir.is_some() && self.output.is_for_a_catalog());
                no_effect(&[idle], "in a catalog. --external-table-dir names a new table's folder");
                SinkSpec::Iceberg(iceberg)
            }
            None => self.other_target(&sink, cells, context)?,
        };
        let spec = self.common.spec(SourceSpec::Database(source), target, mappers, context);
        let safeguards = self.safeguards.on_top_of(spec.safeguards.clone());
        Ok((TransferSpec { java_types: self.class.java_types(given_class.as_ref()), safeguards, ..spec }, sink))
    }

    fn other_target(
        &self,
        files: &FileSinkSpec,
        cells: Option<CellSinkSpec>,
        context: &mut ToolContext,
    ) -> Result<SinkSpec> {
        match self.output.hive_sink(files, context)? {
            Some(_) if files.merge.is_some() => {
                Err(Error::invalid("rows cannot be merged into a Hive table. Leave out --merge-key"))
            }
            Some(mut hive) => {
                hive.table = self.output.table.table(self.rows.table.as_deref())?;
                hive.options.staging = self.target_dir.clone().or(hive.options.staging);
                Ok(SinkSpec::Hive(hive))
            }
            None => Ok(cells.map_or_else(|| SinkSpec::Files(files.clone()), SinkSpec::Cells)),
        }
    }

    fn rows(&self) -> Result<Rows> {
        let RowOptions { table, columns, filter, query, .. } = &self.rows;
        let Some(sql) = query else {
            return Ok(Rows::Table {
                table: self
                    .common
                    .connection
                    .table(table.as_deref().ok_or_else(|| Error::invalid("name a --table or a --query"))?),
                columns: columns.clone().unwrap_or_default().0,
                filter: filter.clone(),
            });
        };
        let schema = &self.common.connection.schema;
        let of_tables =
            [("--columns", columns.is_some()), ("--where", filter.is_some()), ("--schema", schema.is_some())];
        no_effect(&of_tables, "beside --query, as in Sqoop. Put it into the query");
        query_rows(sql)
    }

    fn mappers(&self) -> Result<NonZeroU16> {
        let asked = self.common.num_mappers;
        if self.rows.query.is_none() || self.rows.split_by.is_some() {
            return Ok(asked.unwrap_or(DEFAULT_MAPPERS));
        }
        // Sqoop refuses a query with neither --split-by nor -m 1. A command with --format cannot be a Sqoop script.
        let is_one_split = asked == Some(NonZeroU16::MIN) || (asked.is_none() && self.output.format.is_some());
        if is_one_split {
            Ok(NonZeroU16::MIN)
        } else {
            Err(Error::invalid("--query needs --split-by to be read in splits. Name a column, or give -m 1"))
        }
    }
}

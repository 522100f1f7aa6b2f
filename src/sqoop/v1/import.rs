//! `ladle import`: from a database to files, or to a table of Hive, HBase or Accumulo.

use std::num::{NonZeroU16, NonZeroU64};

use clap::Args;
use tracing::info;

use super::cells::CellOptions;
use super::context::{GeneralOptions, Surroundings, Tool};
use super::increment::{self, IncrementOptions};
use super::options::{ColumnList, CommonOptions, DEFAULT_MAPPERS, column_list, no_effect, not_blank};
use super::output::OutputOptions;
use super::record_class::ClassOptions;
use super::safeguards::ImportSafeguardOptions;
use crate::cli::transfer::Transfer;
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::shared::sql::config::{Boundary, DatabaseSourceSpec, Rows, SplitOptions};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::schema::Column;
use crate::engine::{Summary, TransferSpec};
use crate::job::CONDITIONS;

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
    /// Read a SELECT instead of a table. Its WHERE clause must hold $CONDITIONS
    #[arg(short = 'e', long, value_name = "SQL", value_parser = not_blank, conflicts_with = "table")]
    query: Option<String>,
    /// The column by whose ranges the rows are cut into pieces
    #[arg(long, value_name = "COLUMN", value_parser = not_blank)]
    split_by: Option<String>,
    /// Cut more pieces, so that none spans more of that column: in seconds, for a date or a time
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    split_limit: Option<i64>,
    /// A SELECT of the lowest and the highest value of that column. Other rows are not read
    #[arg(long, value_name = "SQL", value_parser = not_blank)]
    boundary_query: Option<String>,
}

impl Tool for ImportOptions {
    fn general(&self) -> &GeneralOptions {
        &self.common.general
    }

    fn run(&self, around: &mut Surroundings) -> Result<()> {
        let (spec, sink) = self.spec_and_files(around)?;
        let is_for_hive = matches!(spec.sink, SinkSpec::Hive(_));
        let increment = if let SourceSpec::Database(source) = &spec.source { source.increment.clone() } else { None };
        around.begin()?;
        let may_respell = increment::may_respell(&spec.source);
        let job = around.held_job.as_ref().map(|job| job.name());
        let report = |summary: &Summary, transferred: &str| {
            // Sqoop runs no job where nothing is new.
            if increment.is_none() || summary.mark.is_some() || summary.totals.rows > 0 {
                report_rows(summary, transferred, is_for_hive);
            }
            increment
                .iter()
                .zip(&summary.mark)
                .for_each(|(increment, mark)| increment::report(increment, mark, may_respell, job));
        };
        let on_plan = |columns: &[Column]| {
            self.class.write_beside_import(&sink, columns, self.output.input_text(&sink.options.format))
        };
        Transfer { server: self.common.server.as_ref(), on_plan: &on_plan, ..Transfer::new(around, &report) }.run(spec)
    }

    fn report_failure(&self, error: &Error) {
        report_failure(error);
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

pub fn report_failure(error: &Error) {
    tracing::error!(target: "tool.ImportTool", "Import failed: {error}");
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
        self.target_dir.as_deref().filter(|_| !self.common.connection.is_given())
    }

    /// Also gives what the flags say of files, even where the rows go elsewhere.
    pub fn spec_and_files(&self, around: &mut Surroundings) -> Result<(TransferSpec, FileSinkSpec)> {
        let rows = self.rows()?;
        let mappers = self.mappers()?;
        let table = self.rows.table.as_deref();
        let folder = match (&self.target_dir, table) {
            (Some(folder), _) => folder.clone(),
            (None, Some(table)) => self.output.folder_of(table)?,
            (None, None) if self.output.table.is_chosen() || self.cells.is_chosen() => ".".to_owned(),
            (None, None) => return Err(Error::invalid("--query needs --target-dir")),
        };
        let given_class = self.class.given()?;
        let sink = self.output.sink(&self.common.connection, Some(&rows), given_class.as_ref(), around)?;
        let mut sink = FileSinkSpec { url: self.common.resolve(&folder, around)?, ..sink };
        sink.options.record = self.class.record(table);
        let cells = self.cells.sink(around)?;
        let increment = if cells.is_some() {
            self.output.note_file_flags(self.target_dir.is_some());
            self.increment.spec()
        } else {
            self.increment.apply(&mut sink)
        };
        if increment.is_some() && around.job.is_some() && self.common.server.is_some() {
            return Err(Error::invalid(
                "a saved job cannot keep the last value of a run on --server. Make it a job of the server's",
            ));
        }
        let source = DatabaseSourceSpec {
            database: self.common.connection.database("source", around)?,
            rows,
            split_by: self.rows.split_by.clone(),
            options: SplitOptions {
                boundary: self.rows.boundary_query.clone().map(|query| Boundary { query, read_null_keys: false }),
                split_limit: self.rows.split_limit.and_then(|limit| NonZeroU64::new(limit.try_into().ok()?)),
            },
            increment,
        };
        let target = match self.output.hive_sink(&sink, around)? {
            Some(_) if sink.merge.is_some() => {
                return Err(Error::invalid("rows cannot be merged into a table of Hive's. Leave out --merge-key"));
            }
            Some(mut hive) => {
                hive.table = self.output.table.table(table)?;
                hive.options.staging = self.target_dir.clone().or(hive.options.staging);
                SinkSpec::Hive(hive)
            }
            None => cells.map_or_else(|| SinkSpec::Files(sink.clone()), SinkSpec::Cells),
        };
        let spec = self.common.spec(SourceSpec::Database(source), target, mappers, around)?;
        let safeguards = self.safeguards.on_top_of(spec.safeguards.clone());
        Ok((TransferSpec { java_types: self.class.java_types(given_class.as_ref()), safeguards, ..spec }, sink))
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
            Ok(asked.unwrap_or(DEFAULT_MAPPERS))
        } else if asked.map_or(self.output.format.is_some(), |mappers| mappers == NonZeroU16::MIN) {
            Ok(NonZeroU16::MIN)
        } else {
            Err(Error::invalid("--query needs --split-by to be read in pieces. Name a column, or give -m 1"))
        }
    }
}

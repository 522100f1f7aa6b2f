//! `ladle import-all-tables`: one job, with a table for each that the database lists.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use clap::Args;
use tracing::{info, warn};

use super::context::{GeneralOptions, RunMode, Tool, ToolContext};
use super::counters;
use super::host::{Host, Transfer};
use super::import::{report_failure, report_rows};
use super::options::{ColumnList, CommonOptions, column_list};
use super::output::OutputOptions;
use super::record_class::ClassOptions;
use super::table_choice::{self, ChosenTable};
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::iceberg::config::{IcebergSinkSpec, IcebergTable};
use crate::connectors::joint::SharedSnapshot;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::control::lock;
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Acceptance, Losses};
use crate::data::schema::{Column, column_position};
use crate::engine::{self, RunContext, Summary, TransferSpec};
use crate::formats::options::{FileFormat, WriteOptions};
use crate::job::{Checkpoint, DEFAULT_MAPPERS, Job, Settings, Side, Table};
use crate::runner::{self, TableRun};

#[derive(Args)]
#[command(mut_arg("class_name", |flag| flag.hide(true)), mut_arg("jar_file", |flag| flag.hide(true)), mut_arg("server", |flag| flag.hide(true)))]
pub struct AllTablesOptions {
    /// Do not import these tables
    #[arg(long, value_name = "A,B", value_parser = column_list, help_heading = "Rows")]
    exclude_tables: Option<ColumnList>,
    #[command(flatten)]
    output: OutputOptions,
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    class: ClassOptions,
}

impl Tool for AllTablesOptions {
    fn general(&self) -> &GeneralOptions {
        &self.common.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        if self.class.class_name.is_some() || self.common.server.is_some() || self.output.table.names_one_table() {
            return Err(Error::invalid(
                "--class-name, --jar-file, --server, --hive-table, --hcatalog-table and --external-table-dir are for \
                 one table. Use `import` for each",
            ));
        }
        let files = self.output.sink(&self.common.connection, None, None, context)?;
        let target = match self.output.iceberg_sink(&files, Some(""), context)? {
            Some(iceberg) => SinkSpec::Iceberg(iceberg),
            None => {
                self.output.hive_sink(&files, context)?.map_or_else(|| SinkSpec::Files(files.clone()), SinkSpec::Hive)
            }
        };
        let is_for_hive = matches!(target, SinkSpec::Hive(_));
        let database = self.common.connection.database("source", context)?;
        context.begin(host)?;
        let pattern = self.pattern(&database, target, context);
        let chosen = self.choose_tables(&database, &pattern.accept, context, host)?;
        let mut job = self.job(&pattern, &chosen)?;
        let context = &*context;
        keep_own_java_types(&mut job, context)?;
        for column in pattern.java_types.keys() {
            if !job.tables.iter().any(|table| table.java_types.contains_key(column)) {
                info!("--map-column-java has no effect on {}: no table has that column.", quoted(column));
            }
        }

        let snapshot = shared_snapshot(&job, context)?;
        let numbers: HashMap<_, _> = job.tables.iter().map(|table| &table.name).zip(0..).collect();
        let sizes: HashMap<_, _> = chosen.iter().filter_map(|table| Some((table.name.clone(), table.bytes?))).collect();
        let threads = if context.is_dry() { 1 } else { job.parallelism.splits.get() };
        runner::run_tables(&job, &sizes, threads, &context.run, &|turn| {
            let shared_snapshot = snapshot.clone().map(|snapshot| (snapshot, numbers[&turn.table.name]));
            let run = RunContext { shared_snapshot, ..turn.context.clone() };
            self.import(TableRun { context: &run, ..turn }, &files, is_for_hive, context, host)
        })?;
        if !context.is_dry() {
            info!("Imported {} tables.", job.tables.len());
        }
        Ok(())
    }

    fn report_failure(&self, message: &str) {
        report_failure(message);
    }
}

impl AllTablesOptions {
    /// The spec that the flags give for every table, with the table's name left empty.
    fn pattern(&self, database: &DatabaseSpec, target: SinkSpec, context: &ToolContext) -> TransferSpec {
        let table = TableName { schema: self.common.connection.schema.clone(), name: String::new() };
        let rows = Rows::Table { table, columns: Vec::new(), filter: None };
        let source = SourceSpec::Database(DatabaseSourceSpec::new(database.clone(), rows));
        let mappers = self.common.num_mappers.unwrap_or(DEFAULT_MAPPERS);
        TransferSpec { java_types: self.class.java_types(None), ..self.common.spec(source, target, mappers, context) }
    }

    fn choose_tables(
        &self,
        database: &DatabaseSpec,
        accepted: &[Acceptance],
        context: &ToolContext,
        host: &dyn Host,
    ) -> Result<Vec<ChosenTable>> {
        let mut console = engine::console(database, &context.run, &engine::system_time_zone())?;
        let schema = self.common.connection.schema.as_deref();
        let is_scan = context.mode == RunMode::Scan;
        let losses = if is_scan { Losses::scanning() } else { Losses::accepting(accepted) };
        let exclusions = self.exclude_tables.clone().unwrap_or_default().0;
        let tables =
            table_choice::choose(console.tables(schema)?, &console.descendants(schema)?, &exclusions, &losses)?;
        if is_scan {
            host.list_scanned(losses.counted(), accepted, context)?;
        } else {
            for loss in losses.counted() {
                warn!("{}", loss.worded(&|field| context.flag_names.name(field)));
            }
        }
        Ok(tables)
    }

    fn job(&self, pattern: &TransferSpec, chosen: &[ChosenTable]) -> Result<Job> {
        let (mut job, _) = pattern.to_job()?;
        let model = std::mem::take(&mut job.tables).remove(0);
        let has_folders = !self.output.is_for_a_catalog();
        if has_folders {
            job.target.url = self.output.warehouse_dir().map(str::to_owned);
        }
        for ChosenTable { name, filter, .. } in chosen {
            let mut table = Table { name: name.clone(), filter: filter.clone(), to: None, ..model.clone() };
            if let SinkSpec::Iceberg(IcebergSinkSpec { table: IcebergTable { catalog: Some(catalog), .. }, .. }) =
                &pattern.sink
            {
                table.to = Some(self.output.table.in_catalog(catalog.clone(), Some(name))?.name);
            } else if !has_folders {
                table.to = Some(self.output.table.table(Some(name))?.name);
            } else if matches!(pattern.sink, SinkSpec::Files(_)) {
                let record = self.class.record(Some(name));
                table.target = Settings::of(&WriteOptions { record, ..WriteOptions::of(FileFormat::default()) });
            }
            job.tables.push(table);
        }
        if has_folders {
            check_folders(&job)?;
        }
        Ok(job)
    }

    fn import(
        &self,
        turn: TableRun,
        files: &FileSinkSpec,
        is_for_hive: bool,
        context: &ToolContext,
        host: &dyn Host,
    ) -> Result<()> {
        // The lines of one table stay together.
        static REPORTING: Mutex<()> = Mutex::new(());
        let name = &turn.table.name;
        let report = |summary: &Summary, transferred: &str| {
            let _alone = lock(&REPORTING);
            info!("Imported table {}.", name.escape_debug());
            counters::report_import(summary.totals, &files.url, context);
            report_rows(summary, transferred, is_for_hive);
        };
        let mut files = files.clone();
        files.options.record = self.class.record(Some(name));
        let on_plan = |columns: &[Column]| {
            self.class.write_beside_import(&files, columns, self.output.input_text(&files.options.format), context)
        };
        let transfer = Transfer {
            job: turn.job,
            table: turn.table,
            checkpoint: &Checkpoint::default(),
            run: turn.context,
            server: None,
            saved_job: None,
            shows_progress: turn.is_alone,
            on_plan: &on_plan,
            on_success: &report,
        };
        host.transfer(transfer, context)
    }
}

/// Each table needs a folder of its own. Replacing one that holds another's would delete that table's rows.
fn check_folders(job: &Job) -> Result<()> {
    let names: HashSet<_> = job.tables.iter().map(|table| table.name.as_str()).collect();
    for table in &job.tables {
        let name = &table.name;
        let outer = name.match_indices('/').map(|(end, _)| &name[..end]).find(|start| names.contains(start));
        let cause = match outer {
            Some(outer) => format!("the folder of table {} would lie inside that of {}", quoted(name), quoted(outer)),
            None if table.folder_at(Side::Target, &job.target).is_none() => {
                format!("the name of table {} cannot be a folder's", quoted(name))
            }
            None => continue,
        };
        return Err(
            Error::invalid(cause).and("Leave it out with --exclude-tables, and use `import --target-dir` for it")
        );
    }
    Ok(())
}

/// `--map-column-java` is for the tables that have the column.
fn keep_own_java_types(job: &mut Job, context: &ToolContext) -> Result<()> {
    let mut tables = std::mem::take(&mut job.tables);
    for table in tables.iter_mut().filter(|table| !table.java_types.is_empty()) {
        let mut asked = std::mem::take(&mut table.java_types);
        let spec = engine::resolve(job, table, &Checkpoint::default(), context);
        let columns = spec.and_then(|spec| engine::columns(&spec, &context.run));
        let columns = columns.map_err(|error| before_any_import(table, error))?;
        asked.retain(|name, _| column_position(&columns, name).is_some());
        table.java_types = asked;
    }
    job.tables = tables;
    Ok(())
}

fn before_any_import(table: &Table, error: Error) -> Error {
    error.within(format_args!("table {}", quoted(&table.name))).and("No table is imported")
}

/// `None` where each table takes a snapshot of its own.
fn shared_snapshot(job: &Job, context: &ToolContext) -> Result<Option<Arc<dyn SharedSnapshot>>> {
    if context.is_dry() || job.tables.is_empty() || job.safeguards.waive_snapshot || job.safeguards.resume {
        return Ok(None);
    }
    let without_tables = Job { tables: Vec::new(), ..job.clone() };
    let resolve = |table| {
        let spec = engine::resolve(&without_tables, table, &Checkpoint::default(), context);
        spec.map_err(|error| before_any_import(table, error))
    };
    let specs = job.tables.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    if specs.iter().any(TransferSpec::is_on_yarn) {
        info!("On YARN, each table is read from a snapshot of its own.");
        return Ok(None);
    }
    let snapshot = engine::joint::share_snapshot(&specs, &context.run).map_err(|failed| match failed.table {
        Some(table) => before_any_import(&job.tables[table], failed.error),
        None => failed.error,
    });
    snapshot.map(Some).map_err(|error| context.run.control.explain(error))
}

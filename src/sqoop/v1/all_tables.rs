//! `ladle import-all-tables`. Small tables go side by side, over one connection each, and large ones in turn over all.

use std::num::{NonZeroU16, NonZeroU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use clap::Args;
use tracing::{info, warn};

use super::context::{GeneralOptions, Surroundings, Tool};
use super::import::{report_failure, report_rows};
use super::options::{ColumnList, CommonOptions, DEFAULT_MAPPERS, column_list};
use super::output::OutputOptions;
use super::record_class::ClassOptions;
use super::table_choice::{self, ChosenTable};
use crate::cli::progress::Progress;
use crate::cli::transfer::Transfer;
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::hive::config::HiveSinkSpec;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::Losses;
use crate::data::schema::{Column, column_position};
use crate::engine::RunContext;
use crate::engine::{self, Summary};
use crate::formats::options::WriteOptions;
use crate::job::safeguards::Safeguards;

const SMALL_TABLE_BYTES: u64 = 32 << 20;

/// What one thread imports its tables with.
struct Lane {
    /// Whether other lanes run beside it. It then has one connection, and a share of the limits.
    is_one_of_many: bool,
    context: RunContext,
    progress: Progress,
}

#[derive(Args)]
#[command(mut_arg("class_name", |flag| flag.hide(true)), mut_arg("jar_file", |flag| flag.hide(true)), mut_arg("server", |flag| flag.hide(true)))]
pub struct AllTablesOptions {
    /// Leave these tables out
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

    fn run(&self, around: &mut Surroundings) -> Result<()> {
        if self.class.class_name.is_some() || self.common.server.is_some() || self.output.table.names_one_table() {
            return Err(Error::invalid(
                "--class-name, --jar-file, --server, --hive-table, --hcatalog-table and --external-table-dir are for one table. Use `import` for each",
            ));
        }
        let sink = self.output.sink(&self.common.connection, None, None, around)?;
        let hive = self.output.hive_sink(&sink, around)?;
        let database = self.common.connection.database("source", around)?;
        around.begin()?;
        let (small, large): (Vec<_>, Vec<_>) = self
            .tables(&database, around)?
            .into_iter()
            .partition(|table| table.bytes.is_some_and(|bytes| bytes < SMALL_TABLE_BYTES));
        let all = small.len() + large.len();
        let left = Mutex::new(Vec::new());
        let mappers = self.common.num_mappers.unwrap_or(DEFAULT_MAPPERS);
        let first_error = OnceLock::new();
        let around = &*around;
        let unmapped = Mutex::new(self.class.java_types(None));
        let import_each = |tables: &Mutex<std::vec::IntoIter<ChosenTable>>, lane: Lane| {
            let next = || lock(tables).next();
            while let Some(table) = next() {
                let import = || {
                    let imported = self.import(&table, &database, (&sink, hive.as_ref()), &lane, around);
                    let imported = imported.map(|mapped| lock(&unmapped).retain(|column, _| !mapped.contains(column)));
                    imported
                        .map_err(|error| first_error.set(error.within(format_args!("table {}", quoted(&table.name)))))
                        .ok()
                };
                if first_error.get().is_none().then(import).flatten().is_none() {
                    lock(&left).push(table.name);
                }
            }
        };
        let small = Mutex::new(small.into_iter());
        let threads = if around.is_dry { 1 } else { mappers.get() };
        let narrow = || Lane {
            is_one_of_many: true,
            context: RunContext { spare_connections: Some(Arc::default()), ..around.context.clone() },
            progress: Progress::hidden(),
        };
        thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(|| import_each(&small, narrow())))));
        let wide = Lane { is_one_of_many: false, context: around.context.clone(), progress: around.progress.clone() };
        import_each(&Mutex::new(large.into_iter()), wide);
        for column in lock(&unmapped).keys().filter(|_| first_error.get().is_none()) {
            info!("--map-column-java has no effect on {}: no table has that column.", quoted(column));
        }
        let left = lock(&left).join(",");
        match first_error.into_inner() {
            Some(error) => {
                Err(error.and(format_args!("Each table is whole or absent. These are not imported: {left}")))
            }
            None if around.is_dry => Ok(()),
            None => {
                info!("Imported {all} tables.");
                Ok(())
            }
        }
    }

    fn report_failure(&self, error: &Error) {
        report_failure(error);
    }
}

impl AllTablesOptions {
    fn tables(&self, database: &DatabaseSpec, around: &Surroundings) -> Result<Vec<ChosenTable>> {
        let mut console = engine::console(database, &around.context, &engine::system_time_zone())?;
        let schema = self.common.connection.schema.as_deref();
        let accepted = self.common.losses.accepted(around)?;
        let losses = if around.scans.is_some() { Losses::scanning() } else { Losses::accepting(&accepted) };
        let exclusions = self.exclude_tables.clone().unwrap_or_default().0;
        let tables =
            table_choice::choose(console.tables(schema)?, &console.descendants(schema)?, &exclusions, &losses)?;
        match &around.scans {
            Some(scans) => scans.list(losses.counted(), &accepted)?,
            None => losses.counted().iter().for_each(|loss| warn!("{loss}")),
        }
        Ok(tables)
    }

    /// Gives the columns that it has mapped to a Java type.
    fn import(
        &self,
        ChosenTable { name, filter, .. }: &ChosenTable,
        database: &DatabaseSpec,
        (sink, hive): (&FileSinkSpec, Option<&HiveSinkSpec>),
        lane: &Lane,
        around: &Surroundings,
    ) -> Result<Vec<String>> {
        let table = TableName { schema: self.common.connection.schema.clone(), name: name.to_owned() };
        let rows = Rows::Table { table, columns: Vec::new(), filter: filter.clone() };
        let sink = FileSinkSpec {
            url: around.resolve(&self.output.folder_of(name)?)?,
            options: WriteOptions { record: self.class.record(Some(name)), ..sink.options.clone() },
            ..sink.clone()
        };
        let source = SourceSpec::Database(DatabaseSourceSpec::new(database.clone(), rows));
        let target = match hive {
            Some(hive) => SinkSpec::Hive(HiveSinkSpec { table: self.output.table.table(Some(name))?, ..hive.clone() }),
            None => SinkSpec::Files(sink.clone()),
        };
        let mut spec = self.common.spec(source, target, self.common.num_mappers.unwrap_or(DEFAULT_MAPPERS), around)?;
        spec.java_types = self.class.java_types(None);
        if lane.is_one_of_many {
            spec.parallelism.connections = NonZeroU16::MIN;
            spec.parallelism.is_automatic = false;
            let Safeguards { max_rows_per_second, max_bytes_per_second, .. } = &mut spec.safeguards;
            for limit in [max_rows_per_second, max_bytes_per_second].into_iter().flatten() {
                let share = limit.get() / u64::from(spec.parallelism.splits.get());
                *limit = NonZeroU64::new(share).unwrap_or(NonZeroU64::MIN);
            }
        }
        let context = RunContext { control: Arc::default(), ..lane.context.clone() };
        let control: Arc<Control> = Arc::clone(&context.control);
        let _stops_too = around.context.control.on_stop(move || control.stop())?;
        if !spec.java_types.is_empty() {
            // A mapping is for the tables that have its column.
            let asked = std::mem::take(&mut spec.java_types);
            let columns = engine::columns(&spec, &context)?;
            spec.java_types = asked.into_iter().filter(|(name, _)| column_position(&columns, name).is_some()).collect();
        }
        // The lines of one table stay together.
        static TURN: Mutex<()> = Mutex::new(());
        let report = |summary: &Summary, transferred: &str| {
            let _turn = lock(&TURN);
            info!("Imported table {}.", name.escape_debug());
            report_rows(summary, transferred, hive.is_some());
        };
        let on_plan = |columns: &[Column]| {
            self.class.write_beside_import(&sink, columns, self.output.input_text(&sink.options.format))
        };
        let mapped = spec.java_types.keys().cloned().collect();
        Transfer {
            context: &context,
            progress: &lane.progress,
            job: None,
            on_plan: &on_plan,
            ..Transfer::new(around, &report)
        }
        .run(spec)
        .map(|()| mapped)
    }
}

//! `ladle export`: from files to a table.

use clap::{Args, ValueEnum};
use tracing::info;

use super::connection::Dumper;
use super::context::{GeneralOptions, Tool, ToolContext};
use super::counters;
use super::flag_names::FlagNames;
use super::hive::{HcatalogOptions, SharedOptions};
use super::host::Host;
use super::host::Transfer;
use super::iceberg::{CatalogOptions, Format};
use super::options::{ColumnList, CommonOptions, column_list, no_effect, not_blank};
use super::record_class::{ClassOptions, RecordClass};
use super::safeguards::ExportSafeguardOptions;
use super::text::{self, InputFlags, OutputFlags, Setting};
use super::text_reading::ReadingFlags;
use crate::connectors::files::config::FileSourceSpec;
use crate::connectors::hive::config::HiveSourceSpec;
use crate::connectors::iceberg::config::{IcebergSourceSpec, IcebergTable};
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, LoadMode, LoadOptions, StageTable};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::losses::{Acceptance, LossKind};
use crate::data::schema::Column;
use crate::engine::{Summary, TransferSpec};
use crate::formats::options::{FileFormat, ReadOptions, TextReading, upper_case_booleans};
use crate::job::DEFAULT_MAPPERS;

pub const EXAMPLES: &str = "\
Example:
  ladle export --connect jdbc:postgresql://db/shop --username ann -P --table orders --export-dir orders";

#[derive(Args)]
#[command(next_help_heading = "Rows")]
pub struct ExportOptions {
    /// The file, folder or pattern to read: a path, or a file:// or hdfs:// URL
    #[arg(long, value_name = "PATH", value_parser = not_blank, required_unless_present = "hcatalog_table", conflicts_with = "hcatalog_table")]
    export_dir: Option<String>,
    /// The files' format. Needed only for csv and jsonl without a manifest: other formats, Iceberg tables and compression are detected [default: Sqoop's text]
    #[arg(long, value_parser = Format::parser(), ignore_case = true)]
    format: Option<Format>,
    /// The existing database table to load
    #[arg(long, value_name = "NAME", value_parser = not_blank, required_unless_present = "call")]
    table: Option<String>,
    /// Call this stored procedure or function for each row, instead of loading a table
    #[arg(long, value_name = "NAME", value_parser = not_blank, conflicts_with_all = ["table", "update_key", "staging_table"])]
    call: Option<String>,
    /// Fill only these columns. The fields of Sqoop's text come in this order
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    columns: Option<ColumnList>,
    /// Update existing rows, matched on these columns, instead of inserting
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    update_key: Option<ColumnList>,
    /// With --update-key, skip (updateonly) or insert (allowinsert) a row that matches no existing row. By default such a row fails the run
    #[arg(long, value_name = "MODE", ignore_case = true)]
    update_mode: Option<UpdateMode>,
    /// Replace the table's rows, in one transaction. Readers see the old rows or the new, and grants, views and indexes stay
    #[arg(long, conflicts_with_all = ["update_key", "call"])]
    replace: bool,
    /// Fail unless this staging table is empty. Rows need not pass through a staging table: an export commits all rows or none
    #[arg(long, value_name = "NAME", value_parser = not_blank, conflicts_with = "update_key")]
    staging_table: Option<String>,
    /// Empty the --staging-table in the export's transaction, instead of failing if it has rows
    #[arg(long, requires = "staging_table")]
    clear_staging_table: bool,
    /// Parse text as PostgreSQL's COPY CSV or mysqlimport would. This flag does not make the export faster
    #[arg(long)]
    direct: bool,
    #[command(flatten)]
    common: CommonOptions,
    #[command(flatten)]
    safeguards: ExportSafeguardOptions,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    class: ClassOptions,
    #[command(flatten)]
    hcatalog: HcatalogOptions,
    #[command(flatten)]
    hive: SharedOptions,
    #[command(flatten)]
    catalog: CatalogOptions,
    /// Read an Iceberg table at this snapshot id, branch or tag [default: the current snapshot]
    #[arg(long, value_name = "NAME", value_parser = not_blank, help_heading = "Iceberg")]
    snapshot: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum UpdateMode {
    Updateonly,
    Allowinsert,
}

impl Tool for ExportOptions {
    fn general(&self) -> &GeneralOptions {
        &self.common.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        let (spec, format) = self.spec_and_format(context)?;
        let (job, checkpoint) = spec.to_job()?;
        context.begin(host)?;
        let report = |summary: &Summary, transferred: &str| {
            counters::report_export(summary.totals, context);
            info!(target: "mapreduce.ExportJobBase", "{transferred}");
            info!(target: "mapreduce.ExportJobBase", "Exported {} records.", summary.totals.rows);
        };
        let on_plan = |columns: &[Column]| self.class.write_beside_export(self.name(), columns, &format, context);
        let transfer = Transfer::of(&job, &checkpoint, context, &report);
        host.transfer(Transfer { server: self.common.server.as_ref(), on_plan: &on_plan, ..transfer }, context)
    }

    fn flag_names(&self) -> FlagNames {
        FlagNames::Export
    }

    fn report_failure(&self, message: &str) {
        tracing::error!(target: "mapreduce.ExportJobBase", "Export job failed! {message}");
    }
}

impl ExportOptions {
    fn name(&self) -> &str {
        self.table.as_ref().or(self.call.as_ref()).map_or("", String::as_str)
    }

    /// Also gives what the flags say of files, even where the rows come from Hive.
    pub fn spec_and_format(&self, context: &mut ToolContext) -> Result<(TransferSpec, FileFormat)> {
        let connection = &self.common.connection;
        let given_class = self.class.given()?;
        let mut text = self.reading.spec();
        let format = self.file_format(given_class.as_ref(), &mut text)?;
        let of_text = [self.output.settings(), self.input.settings()].into_iter().flatten();
        let of_text: Vec<_> = of_text.map(|setting| (setting.flag(), true)).chain(self.reading.flags()).collect();
        let is_iceberg =
            matches!(self.format, Some(Format::Iceberg)) || self.catalog.is_given() || self.snapshot.is_some();
        let source = match self.hcatalog.source(&self.hive, context)? {
            in_hive if is_iceberg => {
                no_effect(&of_text, "on an Iceberg table");
                SourceSpec::Iceberg(self.iceberg_source(in_hive.as_ref(), context)?)
            }
            Some(table) => {
                let of_files = [&of_text[..], &[("--format", self.format.is_some())]].concat();
                no_effect(&of_files, "beside --hcatalog-table, which has the table's own format");
                SourceSpec::Hive(table)
            }
            None => SourceSpec::Files(FileSourceSpec {
                url: self.export_dir.clone().unwrap_or_default(),
                changed_after: None,
                options: ReadOptions {
                    format: format.clone(),
                    text,
                    fields: given_class.map(|class| class.fields).unwrap_or_default(),
                },
            }),
        };
        let sink = DatabaseSinkSpec {
            mode: self.mode(),
            database: connection.database("target", context)?.into(),
            table: connection.table(self.name()),
            options: LoadOptions {
                columns: self.columns.clone().unwrap_or_default().0,
                skip_unmatched_columns: false,
                stage: self
                    .staging_table
                    .as_ref()
                    .map(|stage| StageTable { table: connection.table(stage), is_cleared: self.clear_staging_table }),
            },
        };
        let mappers = self.common.num_mappers.unwrap_or(DEFAULT_MAPPERS);
        let mut spec = self.common.spec(source, SinkSpec::Database(sink), mappers, context);
        spec.safeguards.writers = self.safeguards.writers;
        spec.safeguards.two_phase_commit = self.safeguards.two_phase_commit;
        if self.update_key.is_some() && self.update_mode == Some(UpdateMode::Updateonly) {
            spec.also_accept([Acceptance::everywhere(LossKind::UnmatchedRows)]);
        }
        spec.java_types = self.class.java_types(None);
        Ok((spec, format))
    }

    fn iceberg_source(&self, in_hive: Option<&HiveSourceSpec>, context: &mut ToolContext) -> Result<IcebergSourceSpec> {
        if matches!(self.format, Some(Format::Files(_))) {
            return Err(Error::invalid("--catalog and --snapshot are for an Iceberg table. Leave out --format"));
        }
        if in_hive.is_some_and(|table| !table.options.partition.is_empty()) {
            return Err(Error::invalid(
                "one partition is read only from the site's Metastore, at the current snapshot",
            )
            .and("Leave out --format, --catalog and --snapshot"));
        }
        let table = match self.hcatalog.in_catalog(&self.catalog.login("source", context)?) {
            Some(table) => table,
            None if self.catalog.is_given() => {
                return Err(Error::invalid(
                    "beside --catalog, name the table with --hcatalog-table, and not its folder",
                ));
            }
            None => IcebergTable::in_folder(self.export_dir.clone().unwrap_or_default()),
        };
        let mut source = IcebergSourceSpec::new(table);
        source.options.snapshot.clone_from(&self.snapshot);
        Ok(source)
    }

    fn mode(&self) -> LoadMode {
        no_effect(
            &[("--update-mode", self.update_mode.is_some() && self.update_key.is_none())],
            "without --update-key",
        );
        if self.call.is_some() {
            return LoadMode::Call;
        }
        match (self.update_key.clone(), self.update_mode) {
            (Some(key), Some(UpdateMode::Allowinsert)) => LoadMode::Upsert { key: key.0 },
            (Some(key), _) => LoadMode::Update { key: key.0 },
            (None, _) if self.replace => LoadMode::Replace,
            (None, _) => LoadMode::Insert,
        }
    }

    /// Sqoop's input delimiters fall back to the output ones. Its null tokens do not, except with `--direct`.
    fn file_format(&self, class: Option<&RecordClass>, reading: &mut TextReading) -> Result<FileFormat> {
        let only_inserts = self.call.is_none() && self.update_key.is_none();
        let may_use_dumper = self.direct && self.format.is_none() && only_inserts;
        let dumper = if may_use_dumper { self.common.connection.dumper() } else { None };
        no_effect(&[("--direct", self.direct && dumper.is_none())], "here, where Sqoop did not use it either");
        let format = self.format.as_ref().map(Format::of_files);
        if matches!(format, Some(FileFormat::Csv { .. })) {
            return text::csv_to_read(
                self.output.settings().into_iter().chain(self.input.settings()).collect(),
                reading,
            );
        }
        let (tokens, mut settings): (Vec<_>, _) = self.output.settings().into_iter().partition(Setting::is_null_token);
        settings.extend(self.input.settings());
        if let Some(dumper) = dumper {
            if dumper == Dumper::Psql && !tokens.is_empty() {
                settings.retain(|setting| !setting.is_null_token());
            }
            return text::dump_format(dumper, tokens.into_iter().chain(settings).collect(), upper_case_booleans());
        }
        for flag in tokens.iter().map(Setting::flag) {
            info!("{flag} has no effect on an export, as in Sqoop. Use {}.", flag.replace("--", "--input-"));
        }
        text::file_format(format.as_ref(), class.map(|class| class.input.clone()).unwrap_or_default(), &settings)
    }
}

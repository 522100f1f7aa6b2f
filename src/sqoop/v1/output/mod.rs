//! The flags that say where an import's files go, and in what format.

mod properties;

use std::num::NonZeroU64;

use clap::Args;

use super::connection::{ConnectionOptions, Dumper};
use super::context::ToolContext;
use super::escapes::java_literal;
use super::hive::TableTargetOptions;
use super::iceberg::{Format, IcebergTargetOptions};
use super::options::{no_effect, not_blank, note_idle};
use super::record_class::RecordClass;
use super::text::{self, InputFlags, OutputFlags, Setting};
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec};
use crate::connectors::hive::config::HiveSinkSpec;
use crate::connectors::iceberg::config::{IcebergSinkSpec, IcebergTable};
use crate::connectors::shared::sql::config::Rows;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::formats::hive::types::HiveTypes;
use crate::formats::options::{FileFormat, TextOptions, WriteOptions, upper_case_booleans};
use crate::job::Mode;
use crate::settings::CommandLineSettings;

pub const INLINE_LOB_BYTES: u64 = 16 << 20;

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub struct OutputOptions {
    /// The parent folder of the import. The files go into a subfolder named after the table
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    warehouse_dir: Option<String>,
    /// Replace the target folder, once all rows are written
    #[arg(long)]
    delete_target_dir: bool,
    /// Add files to an existing target folder
    #[arg(long, conflicts_with = "delete_target_dir")]
    append: bool,
    /// Write files, or an Iceberg table, that keep the database's types and precision
    #[arg(long, value_parser = Format::parser(), ignore_case = true, conflicts_with_all = ["as_textfile", "as_parquetfile", "as_avrodatafile", "as_sequencefile"])]
    pub format: Option<Format>,
    /// Write Sqoop's delimited text, which is the default
    #[arg(long)]
    as_textfile: bool,
    /// Write Parquet with Sqoop's types: a decimal is a string, a date is milliseconds
    #[arg(long)]
    as_parquetfile: bool,
    /// Write Avro with Sqoop's types, and its schema into --outdir
    #[arg(long)]
    as_avrodatafile: bool,
    /// Write SequenceFiles of the record class that `codegen` makes
    #[arg(long)]
    as_sequencefile: bool,
    /// Compress with gzip, or Avro with deflate
    #[arg(short = 'z', long)]
    compress: bool,
    /// The compression codec: gzip, snappy, lz4, zstd, deflate, bzip2, lzo, lzop or none, if the format supports it. Hadoop's class names work too
    #[arg(long, value_name = "CODEC", value_parser = str::parse::<Compression>)]
    compression_codec: Option<Compression>,
    /// In Sqoop's formats, write a BLOB larger than this to a separate file under _lob [default: 16777216]
    #[arg(long, value_name = "BYTES")]
    inline_lob_limit: Option<u64>,
    /// Write text as psql or mysqldump would. This flag does not make the import faster
    #[arg(long)]
    direct: bool,
    /// With --direct, start a new file after about this many bytes
    #[arg(long, value_name = "BYTES")]
    direct_split_size: Option<u64>,
    /// What --direct writes for true, from PostgreSQL [default: TRUE]
    #[arg(long, value_name = "TEXT")]
    boolean_true_string: Option<String>,
    /// What --direct writes for false, from PostgreSQL [default: FALSE]
    #[arg(long, value_name = "TEXT")]
    boolean_false_string: Option<String>,
    #[command(flatten)]
    text: TextFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    pub table: TableTargetOptions,
    #[command(flatten)]
    iceberg: IcebergTargetOptions,
}

/// All that shapes the text of an import.
#[derive(Args)]
pub struct TextFlags {
    #[command(flatten)]
    output: OutputFlags,
    /// Remove line feeds, carriage returns and \001 from text values
    #[arg(long, help_heading = "Sqoop's text")]
    hive_drop_import_delims: bool,
    /// Replace line feeds, carriage returns and \001 in text values with this text
    #[arg(long, value_name = "TEXT", value_parser = java_literal, help_heading = "Sqoop's text")]
    #[arg(conflicts_with = "hive_drop_import_delims")]
    hive_delims_replacement: Option<String>,
}

impl TextFlags {
    fn for_hive(&self) -> Option<Setting> {
        if self.hive_drop_import_delims {
            return Some(Setting::hive_replacement("--hive-drop-import-delims", ""));
        }
        let replacement = self.hive_delims_replacement.as_ref()?;
        Some(Setting::hive_replacement("--hive-delims-replacement", replacement))
    }

    pub fn settings(&self) -> Vec<Setting> {
        self.output.settings().into_iter().chain(self.for_hive()).collect()
    }

    /// The text flags that are given, except --hive-drop-import-delims and --hive-delims-replacement.
    pub fn flags(&self) -> Vec<(&'static str, bool)> {
        self.output.settings().iter().map(|setting| (setting.flag(), true)).collect()
    }

    /// As in Sqoop, any flag for a delimiter brings the comma back.
    pub fn hives_defaults(&self) -> TextOptions {
        let is_plain = self.output.settings().iter().all(Setting::is_null_token);
        TextOptions { field_delimiter: if is_plain { '\u{1}' } else { ',' }, ..TextOptions::default() }
    }
}

impl OutputOptions {
    pub fn warehouse_dir(&self) -> Option<&str> {
        self.warehouse_dir.as_deref()
    }

    pub fn folder_of(&self, table: &str) -> Result<String> {
        if table.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::invalid("the table's name cannot be a folder's. Give --target-dir"));
        }
        let inside = |parent: &String| format!("{}/{table}", parent.strip_suffix('/').unwrap_or(parent));
        Ok(self.warehouse_dir.as_ref().map_or_else(|| table.to_owned(), inside))
    }

    /// The file target, except for its URL and its record's name. `rows` is `None` for whole tables.
    pub fn sink(
        &self,
        connection: &ConnectionOptions,
        rows: Option<&Rows>,
        class: Option<&RecordClass>,
        context: &ToolContext,
    ) -> Result<FileSinkSpec> {
        let format = self.file_format(self.dumper(connection, rows), class, context)?;
        let is_psql = matches!(format, FileFormat::PostgresText { .. });
        let booleans = [
            ("--boolean-true-string", &self.boolean_true_string),
            ("--boolean-false-string", &self.boolean_false_string),
        ];
        no_effect(&booleans.map(|(flag, value)| (flag, value.is_some() && !is_psql)), "without --direct on PostgreSQL");
        no_effect(&[("--direct-split-size", self.direct_split_size.is_some() && !self.direct)], "without --direct");
        no_effect(
            &[("--inline-lob-limit", self.inline_lob_limit.is_some() && !format.has_lob_references())],
            "in this format",
        );
        let existing = if self.delete_target_dir {
            ExistingTarget::Replace
        } else if self.append {
            ExistingTarget::Append
        } else if is_psql {
            ExistingTarget::RefuseFiles
        } else {
            ExistingTarget::Refuse
        };
        let mut options = WriteOptions::of(format);
        options.compression = properties::compression(self.compression_codec, self.compress, &options.format, context)?;
        properties::note_idle_decimals(&options.format, &context.settings);
        options.inline_lob_limit = Some(self.inline_lob_limit.unwrap_or(INLINE_LOB_BYTES));
        if self.direct {
            options.max_file_bytes = self.direct_split_size.and_then(NonZeroU64::new);
        }
        Ok(FileSinkSpec { existing, options: options.clone(), ..FileSinkSpec::new(String::new(), options.format) })
    }

    pub fn is_iceberg(&self) -> bool {
        matches!(self.format, Some(Format::Iceberg))
    }

    /// Whether the rows go to a table that a catalog names, and not to a folder.
    pub fn is_for_a_catalog(&self) -> bool {
        let names_an_iceberg_table = self.is_iceberg() && self.table.has_hives_name();
        self.table.is_chosen() || self.iceberg.catalog.is_given() || names_an_iceberg_table
    }

    /// The Iceberg target, if the rows go to one. `files` comes from [`Self::sink`], and `source` names what is read.
    pub fn iceberg_sink(
        &self,
        files: &FileSinkSpec,
        source: Option<&str>,
        context: &mut ToolContext,
    ) -> Result<Option<IcebergSinkSpec>> {
        if !self.is_iceberg() {
            if self.iceberg.catalog.is_given() {
                return Err(Error::invalid("--catalog needs --format iceberg"));
            }
            self.iceberg.check_are_idle()?;
            return Ok(None);
        }
        if !self.is_for_a_catalog() {
            self.table.note_idle();
            return Ok(Some(self.iceberg.sink(IcebergTable::in_folder(files.url.clone()), files, Mode::Create)));
        }
        no_effect(
            &[("--warehouse-dir", self.warehouse_dir.is_some())],
            "in a catalog, which chooses the table's folder",
        );
        let table = self.table.in_catalog(self.iceberg.catalog.login("target", context)?, source)?;
        let mut sink = self.iceberg.sink(table, files, if self.table.is_chosen() { Mode::Append } else { Mode::Fill });
        self.table.apply_to_iceberg(&mut sink, context)?;
        Ok(Some(sink))
    }

    /// The Hive target, except for its table name, if the rows go to Hive. `files` comes from [`Self::sink`].
    pub fn hive_sink(&self, files: &FileSinkSpec, context: &mut ToolContext) -> Result<Option<HiveSinkSpec>> {
        let sink = self.table.sink(files, &self.text, context)?;
        let of_folders =
            [("--delete-target-dir", self.delete_target_dir), ("--inline-lob-limit", self.inline_lob_limit.is_some())];
        no_effect(&of_folders.map(|(flag, is_given)| (flag, is_given && sink.is_some())), "on a Hive table");
        let Some(mut sink) = sink else { return Ok(None) };
        let decimals = files.options.format.decimals();
        if decimals.are_logical && sink.options.new_table.types == HiveTypes::SqoopParquet {
            sink.options.new_table.types = HiveTypes::SqoopDecimals(decimals.default_size);
        } else if sink.options.new_table.types == HiveTypes::Hcatalog {
            let default_size = decimals.default_size.is_some();
            no_effect(
                &[(CommandLineSettings::DEFAULT_PRECISION, default_size)],
                "beside --hcatalog-table, as in Sqoop",
            );
        }
        sink.options.staging.clone_from(&self.warehouse_dir);
        Ok(Some(sink))
    }

    /// Logs the file flags that have no effect on an import into HBase or Accumulo.
    pub fn note_file_flags(&self, has_target_dir: bool) {
        let mut flags = vec![
            ("--target-dir", has_target_dir),
            ("--warehouse-dir", self.warehouse_dir.is_some()),
            ("--delete-target-dir", self.delete_target_dir),
            ("--append", self.append),
            ("--compress", self.compress),
            ("--compression-codec", self.compression_codec.is_some()),
            ("--inline-lob-limit", self.inline_lob_limit.is_some()),
            ("--direct", self.direct),
        ];
        flags.extend(self.text.settings().iter().map(|setting| (setting.flag(), true)));
        no_effect(&flags, "on an HBase or Accumulo table");
    }

    /// How the record class is to parse, if that differs from what is written.
    pub fn input_text(&self, format: &FileFormat) -> (TextOptions, Vec<Setting>) {
        let written = if let FileFormat::SqoopText(text) = format { text.clone() } else { TextOptions::default() };
        (written, self.input.settings())
    }

    fn dumper(&self, connection: &ConnectionOptions, rows: Option<&Rows>) -> Option<Dumper> {
        let may_use_dumper = self.direct && self.format.is_none() && !self.table.is_chosen();
        let dumper = if may_use_dumper { connection.dumper() } else { None };
        let dumper = dumper.filter(|dumper| match rows {
            Some(Rows::Query { .. }) => false,
            Some(Rows::Table { columns, .. }) => columns.is_empty() || *dumper == Dumper::Psql,
            None => true,
        });
        no_effect(
            &[("--direct", self.direct && dumper.is_none())],
            if self.table.is_chosen() { "on a Hive table" } else { "here, where Sqoop ran no dump either" },
        );
        dumper
    }

    fn file_format(
        &self,
        dumper: Option<Dumper>,
        class: Option<&RecordClass>,
        context: &ToolContext,
    ) -> Result<FileFormat> {
        let settings = self.text.settings();
        let site = &context.settings;
        let parquet_decimals = properties::decimals(self.as_parquetfile && site.parquet_decimals, site)?;
        let avro_decimals = properties::decimals(self.as_avrodatafile && site.avro_decimals, site)?;
        // In Sqoop's order of rank.
        let formats = [
            ("--as-parquetfile", self.as_parquetfile, Some(FileFormat::sqoop_parquet(parquet_decimals))),
            ("--as-avrodatafile", self.as_avrodatafile, Some(FileFormat::sqoop_avro(avro_decimals))),
            ("--as-textfile", self.as_textfile, None),
            ("--as-sequencefile", self.as_sequencefile, Some(FileFormat::SqoopSequence)),
        ];
        let mut asked = formats.into_iter().filter(|(_, is_asked, _)| *is_asked);
        let (chosen, _, binary) = asked.next().unwrap_or(("", false, None));
        // Sqoop lets these pass, so scripts have them.
        note_idle(asked.map(|(flag, ..)| flag), &format!("beside {chosen}"));
        match (dumper, binary) {
            (Some(Dumper::Mysqldump), Some(_)) => {
                Err(Error::invalid(format!("--direct writes only text from MySQL. Leave out either it or {chosen}")))
            }
            (Some(dumper), binary) => {
                no_effect(&[(chosen, binary.is_some())], "beside --direct, which writes text, as in Sqoop");
                if self.text.for_hive().is_some() {
                    return Err(Error::invalid(
                        "--direct leaves Hive's delimiters in the text. Leave it out: it is no faster",
                    ));
                }
                let [yes, no] = upper_case_booleans();
                text::dump_format(
                    dumper,
                    settings,
                    [self.boolean_true_string.clone().unwrap_or(yes), self.boolean_false_string.clone().unwrap_or(no)],
                )
            }
            (None, Some(binary)) => {
                note_idle(settings.iter().map(Setting::flag), &format!("beside {chosen}"));
                Ok(binary)
            }
            (None, None) => {
                let usual = if self.table.is_chosen() { self.text.hives_defaults() } else { TextOptions::default() };
                text::file_format(
                    self.format.as_ref().map(Format::of_files).as_ref(),
                    class.map_or(usual, |class| class.output.clone()),
                    &settings,
                )
            }
        }
    }
}

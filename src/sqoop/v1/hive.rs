//! The flags for Hive and HCatalog, and `ladle create-hive-table`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use tracing::info;

use super::connection::ConnectionOptions;
use super::context::{GeneralOptions, Tool, ToolContext, say};
use super::host::Host;
use super::options::exact_format;
use super::options::{ColumnList, column_list, no_effect, not_blank};
use super::output::TextFlags;
use crate::connectors::config::Config;
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::hive::config::{
    Creation, HiveReadOptions, HiveSinkSpec, HiveSourceSpec, HiveTable, HiveWriteOptions, NewHiveTable, PartitionKey,
};
use crate::connectors::iceberg::config::{IcebergSinkSpec, IcebergTable};
use crate::connectors::shared::login::{DatabaseSpec, login_properties};
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::engine::Site;
use crate::engine::TransferSpec;
use crate::formats::hive::types::HiveTypes;
use crate::formats::options::FileFormat;
use crate::job::Mode;
use crate::security::kerberos::Login;
use crate::{engine, storage};

/// The flags of every tool that names a Hive table.
#[derive(Args)]
#[command(next_help_heading = "Hive")]
pub struct SharedOptions {
    /// Read hive-site.xml from DIR/conf, unless HIVE_CONF_DIR is set
    #[arg(long, value_name = "DIR")]
    hive_home: Option<PathBuf>,
    /// Read hive-site.xml from DIR/../conf, unless HIVE_CONF_DIR or --hive-home is set
    #[arg(long, value_name = "DIR")]
    hcatalog_home: Option<PathBuf>,
    /// The Hive table's partition key
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    hive_partition_key: Option<String>,
    /// The value of --hive-partition-key for all rows. By default, an import takes each row's value from the column of that name
    #[arg(long, value_name = "TEXT", requires = "hive_partition_key")]
    hive_partition_value: Option<String>,
    /// Override the Hive types of columns in a new Hive table
    #[arg(long, value_name = "A=TYPE,B=TYPE", value_parser = column_types)]
    map_column_hive: Option<BTreeMap<String, String>>,
}

#[derive(Args)]
#[command(next_help_heading = "Hive")]
pub struct HiveOptions {
    /// The Hive table, as TABLE or DATABASE.TABLE [default: the source table's name]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    hive_table: Option<String>,
    /// The Hive database [default: default]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    hive_database: Option<String>,
    /// Replace the rows of the Hive table, or of each partition that gets new rows
    #[arg(long)]
    hive_overwrite: bool,
    /// Fail if the Hive table already exists
    #[arg(long)]
    create_hive_table: bool,
    /// Create a new Hive table as an external table in this folder
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    external_table_dir: Option<String>,
    /// Create the Hive table and insert the rows through this HiveServer2. Transactional tables need this flag
    #[arg(long, value_name = "URL", value_parser = not_blank)]
    hs2_url: Option<String>,
    /// The HiveServer2 user
    #[arg(long, value_name = "NAME", requires = "hs2_url")]
    hs2_user: Option<String>,
    /// The HiveServer2 password
    #[arg(long, value_name = "TEXT", requires = "hs2_url")]
    hs2_password: Option<String>,
    /// The keytab of --hs2-user, instead of a password. The run then uses this login for all of Hive
    #[arg(long, value_name = "FILE", requires = "hs2_user", conflicts_with = "keytab")]
    hs2_keytab: Option<PathBuf>,
    #[command(flatten)]
    shared: SharedOptions,
}

#[derive(Args)]
#[command(next_help_heading = "HCatalog")]
pub struct HcatalogOptions {
    /// The Hive table to import into or export from, in any storage format. Columns are matched by name
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    pub hcatalog_table: Option<String>,
    /// The Hive database of --hcatalog-table [default: default]
    #[arg(long, value_name = "NAME", value_parser = not_blank, requires = "hcatalog_table")]
    hcatalog_database: Option<String>,
    /// The static partition keys of --hcatalog-table, each with one value for all rows
    #[arg(long, value_name = "A,B", value_parser = column_list, requires_all = ["hcatalog_table", "hcatalog_partition_values"])]
    hcatalog_partition_keys: Option<ColumnList>,
    /// The values of --hcatalog-partition-keys, in the same order
    #[arg(long, value_name = "X,Y", value_parser = column_list, requires = "hcatalog_partition_keys")]
    hcatalog_partition_values: Option<ColumnList>,
}

/// The flags that send an import to a Hive table.
#[derive(Args)]
#[command(next_help_heading = "HCatalog")]
pub struct TableTargetOptions {
    /// Import into a Hive table instead of a folder, and create the table if it is missing
    #[arg(long, conflicts_with = "hcatalog_table", help_heading = "Hive")]
    hive_import: bool,
    /// Create the --hcatalog-table, and fail if it already exists
    #[arg(long, requires = "hcatalog_table")]
    create_hcatalog_table: bool,
    /// Replace an existing --hcatalog-table with a new table, once all rows are written
    #[arg(long, requires = "hcatalog_table", conflicts_with = "create_hcatalog_table")]
    drop_and_create_hcatalog_table: bool,
    /// Create the --hcatalog-table as an external table
    #[arg(long, requires = "hcatalog_table")]
    hcatalog_external_table: bool,
    /// The storage clause of a new --hcatalog-table [default: stored as rcfile]
    #[arg(long, value_name = "HQL", value_parser = not_blank, requires = "hcatalog_table")]
    hcatalog_storage_stanza: Option<String>,
    #[command(flatten)]
    hive: HiveOptions,
    #[command(flatten)]
    hcatalog: HcatalogOptions,
}

/// A comma inside brackets belongs to a type, and Sqoop wants it as `%2C`.
fn column_types(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut is_inside = false;
    let pairs = text.split(|letter| {
        is_inside = letter == '(' || (is_inside && letter != ')');
        letter == ',' && !is_inside
    });
    let decoded = |text: &str| percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pair = |pair: &str| pair.split_once('=').map(|(name, kind)| (decoded(name), decoded(kind)));
    pairs
        .filter(|pair| !pair.trim().is_empty())
        .map(pair)
        .collect::<Option<_>>()
        .ok_or_else(|| "write COLUMN=TYPE, with commas between".to_owned())
}

impl SharedOptions {
    fn flags(&self) -> [(&'static str, bool); 2] {
        [
            ("--hive-partition-key", self.hive_partition_key.is_some()),
            ("--map-column-hive", self.map_column_hive.is_some()),
        ]
    }

    fn partition(&self) -> Vec<PartitionKey> {
        self.hive_partition_key
            .iter()
            .map(|name| PartitionKey { name: name.clone(), value: self.hive_partition_value.clone() })
            .collect()
    }

    fn find_settings(&self, context: &mut ToolContext) {
        context.hadoop.hive_site = storage::find_hive_site(
            self.hive_home.as_deref().or(self.hcatalog_home.as_ref().and_then(|home| home.parent())),
            context.hadoop.conf_dir.as_deref(),
        );
    }
}

impl HcatalogOptions {
    fn table(&self) -> Option<HiveTable> {
        self.hcatalog_table.as_ref().map(|name| HiveTable::new(self.hcatalog_database.as_deref(), name))
    }

    pub fn in_catalog(&self, catalog: &DatabaseSpec) -> Option<IcebergTable> {
        let name = self.hcatalog_table.as_ref()?;
        Some(IcebergTable::in_catalog(catalog.clone(), self.hcatalog_database.as_deref(), name))
    }

    fn partition(&self, shared: &SharedOptions) -> Result<Vec<PartitionKey>> {
        let Some((keys, values)) = self.hcatalog_partition_keys.clone().zip(self.hcatalog_partition_values.clone())
        else {
            return Ok(shared.partition());
        };
        no_effect(&shared.flags()[..1], "beside --hcatalog-partition-keys, as in Sqoop");
        if keys.0.len() != values.0.len() {
            return Err(Error::invalid(
                "--hcatalog-partition-keys and --hcatalog-partition-values must list equally many",
            ));
        }
        Ok(keys.0.into_iter().zip(values.0).map(|(name, value)| PartitionKey { name, value: Some(value) }).collect())
    }

    pub fn source(&self, shared: &SharedOptions, context: &mut ToolContext) -> Result<Option<HiveSourceSpec>> {
        let Some(table) = self.table() else {
            no_effect(&shared.flags(), "without --hcatalog-table");
            return Ok(None);
        };
        no_effect(&shared.flags()[1..], "on an export");
        shared.find_settings(context);
        Ok(Some(HiveSourceSpec { table, options: HiveReadOptions { partition: self.partition(shared)? } }))
    }
}

impl HiveOptions {
    fn flags(&self) -> [(&'static str, bool); 6] {
        [
            ("--hive-table", self.hive_table.is_some()),
            ("--hive-database", self.hive_database.is_some()),
            ("--create-hive-table", self.create_hive_table),
            ("--hive-overwrite", self.hive_overwrite),
            ("--external-table-dir", self.external_table_dir.is_some()),
            ("--hs2-url", self.hs2_url.is_some()),
        ]
    }

    fn server(&self, context: &mut ToolContext) -> Result<Option<DatabaseSpec>> {
        if let Some((principal, keytab)) = self.hs2_user.as_ref().zip(self.hs2_keytab.as_ref()) {
            context.run.users_tickets = Some(Login::start(principal, keytab)?);
        }
        let login = login_properties(self.hs2_user.as_deref(), self.hs2_password.as_deref());
        Ok(self.hs2_url.as_ref().map(|url| engine::hive_server(url, login, &mut context.run.secrets)))
    }

    /// The Hive target as `--hive-import` defines it. Its folders are not resolved yet.
    fn sink(&self, files: &FileSinkSpec, context: &mut ToolContext) -> Result<HiveSinkSpec> {
        let stored_as = |format: &str| Some(format!("STORED AS {format}"));
        let (types, stanza, sqoop_text) = match &files.options.format {
            FileFormat::SqoopText(text) => (HiveTypes::Sqoop, None, Some(text.clone())),
            FileFormat::SqoopParquet { .. } => (HiveTypes::SqoopParquet, stored_as("PARQUET"), None),
            FileFormat::SqoopAvro { .. } => (HiveTypes::SqoopParquet, stored_as("AVRO"), None),
            FileFormat::SqoopSequence => (HiveTypes::Sqoop, stored_as("SEQUENCEFILE"), None),
            FileFormat::Parquet => (HiveTypes::Exact, stored_as("PARQUET"), None),
            FileFormat::Avro => (HiveTypes::Exact, stored_as("AVRO"), None),
            FileFormat::Orc => (HiveTypes::Exact, stored_as("ORC"), None),
            _ => {
                return Err(Error::invalid("a Hive table cannot have this format. Use --format parquet, orc or avro"));
            }
        };
        self.shared.find_settings(context);
        let location = self.external_table_dir.clone();
        let column_types = self.shared.map_column_hive.clone().unwrap_or_default();
        let options = HiveWriteOptions {
            format: None,
            creation: if self.create_hive_table { Creation::Always } else { Creation::IfMissing },
            partition: self.shared.partition(),
            new_table: NewHiveTable { types, column_types, stanza, is_external: location.is_some(), location },
            line_break_replacement: sqoop_text.as_ref().and_then(|text| text.hive_delimiter_replacement.clone()),
            sqoop_text,
            compression: files.options.compression,
            staging: None,
        };
        Ok(HiveSinkSpec {
            table: self.table(""),
            overwrite: self.hive_overwrite,
            server: self.server(context)?,
            options,
        })
    }

    fn table(&self, source: &str) -> HiveTable {
        // What stands before a dot in the source's name is its schema.
        HiveTable::new(
            self.hive_database.as_deref(),
            self.hive_table.as_deref().unwrap_or(source.rsplit('.').next().unwrap_or_default()),
        )
    }
}

impl TableTargetOptions {
    pub fn is_chosen(&self) -> bool {
        self.hive_import || self.hcatalog.hcatalog_table.is_some()
    }

    pub fn has_hives_name(&self) -> bool {
        self.hive.hive_table.is_some() || self.hive.hive_database.is_some()
    }

    pub fn names_one_table(&self) -> bool {
        self.hive.hive_table.is_some()
            || self.hcatalog.hcatalog_table.is_some()
            || self.hive.external_table_dir.is_some()
    }

    /// `source` is the name of the table that is read.
    pub fn table(&self, source: Option<&str>) -> Result<HiveTable> {
        let table = self.hcatalog.table().unwrap_or_else(|| self.hive.table(source.unwrap_or_default()));
        if table.name.is_empty() { Err(Error::invalid("--query needs --hive-table")) } else { Ok(table) }
    }

    /// For a target that is a folder.
    pub fn note_idle(&self) {
        no_effect(&[&self.hive.flags()[..], &self.hive.shared.flags()].concat(), "without --hive-import");
        if self.hive.shared.hive_partition_key.is_some() {
            info!(
                "The target is a plain folder, with no partitions. For a subfolder for each value, \
                 give --hive-import, and --external-table-dir in place of --target-dir."
            );
        }
    }

    /// `source` is the name of the table that is read.
    pub fn in_catalog(&self, catalog: DatabaseSpec, source: Option<&str>) -> Result<IcebergTable> {
        if let Some(table) = self.hcatalog.in_catalog(&catalog) {
            return Ok(table);
        }
        let name = self.hive.hive_table.as_deref().or(source.and_then(|source| source.rsplit('.').next()));
        let name = name.ok_or_else(|| Error::invalid("--query needs --hive-table"))?;
        Ok(IcebergTable::in_catalog(catalog, self.hive.hive_database.as_deref(), name))
    }

    /// Gives an Iceberg table in a catalog what these flags say.
    pub fn apply_to_iceberg(&self, sink: &mut IcebergSinkSpec, context: &mut ToolContext) -> Result<()> {
        let Self { hive, hcatalog, .. } = self;
        let partition = hcatalog.partition(&hive.shared)?;
        if partition.iter().any(|key| key.value.is_some()) {
            return Err(Error::invalid("with --format iceberg, a partition's value comes from a column")
                .and("Select the value as one in a --query. For an Iceberg table that exists, leave out --format"));
        }
        let of_hives_tables = [
            ("--hs2-url", hive.hs2_url.is_some()),
            ("--map-column-hive", hive.shared.map_column_hive.is_some()),
            ("--hcatalog-storage-stanza", self.hcatalog_storage_stanza.is_some()),
            ("--hcatalog-external-table", self.hcatalog_external_table),
        ];
        no_effect(&of_hives_tables, "beside --format iceberg");
        hive.shared.find_settings(context);
        sink.partition_by.extend(partition.into_iter().map(|key| key.name));
        sink.options.location.clone_from(&hive.external_table_dir);
        if hive.create_hive_table || self.create_hcatalog_table {
            sink.mode = Mode::Create;
        } else if hive.hive_overwrite || self.drop_and_create_hcatalog_table {
            sink.options.keep_other_partitions = !self.drop_and_create_hcatalog_table;
            sink.mode = Mode::Replace;
        }
        Ok(())
    }

    /// The Hive target, except for its table name. `files` is what the file flags ask for.
    pub fn sink(
        &self,
        files: &FileSinkSpec,
        text: &TextFlags,
        context: &mut ToolContext,
    ) -> Result<Option<HiveSinkSpec>> {
        if !self.is_chosen() {
            self.note_idle();
            return Ok(None);
        }
        let sink = self.hive.sink(files, context)?;
        if self.hive_import {
            return Ok(Some(sink));
        }
        no_effect(&self.hive.flags()[..3], "beside --hcatalog-table");
        no_effect(&text.flags(), "beside --hcatalog-table, which has the table's own format");
        let creation = match (self.create_hcatalog_table, self.drop_and_create_hcatalog_table) {
            (true, _) => Creation::Always,
            (_, true) => Creation::Replace,
            _ => Creation::Never,
        };
        let of_a_new_table = [
            ("--hcatalog-storage-stanza", self.hcatalog_storage_stanza.is_some()),
            ("--hcatalog-external-table", self.hcatalog_external_table),
        ];
        no_effect(
            &of_a_new_table.map(|(flag, is_given)| (flag, is_given && creation == Creation::Never)),
            "without --create-hcatalog-table",
        );
        let stanza = self
            .hcatalog_storage_stanza
            .clone()
            .or(sink.options.new_table.stanza)
            .unwrap_or_else(|| "stored as rcfile".to_owned());
        let new_table = NewHiveTable {
            types: if sink.options.new_table.types == HiveTypes::Exact {
                HiveTypes::Exact
            } else {
                HiveTypes::Hcatalog
            },
            stanza: Some(stanza),
            is_external: sink.options.new_table.is_external || self.hcatalog_external_table,
            ..sink.options.new_table
        };
        let options = HiveWriteOptions {
            creation,
            partition: self.hcatalog.partition(&self.hive.shared)?,
            new_table,
            sqoop_text: None,
            ..sink.options
        };
        Ok(Some(HiveSinkSpec { options, ..sink }))
    }
}

#[derive(Args)]
pub struct CreateTableOptions {
    /// The database table whose columns the new Hive table gets
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    table: String,
    #[command(flatten)]
    hive: HiveOptions,
    #[command(flatten)]
    connection: ConnectionOptions,
    /// Create the Hive table in this format, with types that match the database's types
    #[arg(long, value_parser = exact_format(), ignore_case = true, help_heading = "Hive")]
    format: Option<FileFormat>,
    #[command(flatten)]
    text: TextFlags,
    #[command(flatten)]
    general: GeneralOptions,
}

impl Tool for CreateTableOptions {
    fn general(&self) -> &GeneralOptions {
        &self.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        no_effect(&self.hive.flags()[3..4], "here, where no rows are loaded");
        let format = super::text::file_format(self.format.as_ref(), self.text.hives_defaults(), &self.text.settings())?;
        let mut sink = HiveSinkSpec {
            table: self.hive.table(&self.table),
            ..self.hive.sink(&FileSinkSpec::new(String::new(), format), context)?
        };
        for url in sink.folders_mut() {
            *url = context.locate(url)?;
        }
        let rows = Rows::Table { table: self.connection.table(&self.table), columns: Vec::new(), filter: None };
        let source = SourceSpec::Database(DatabaseSourceSpec::new(self.connection.database("source", context)?, rows));
        let spec =
            TransferSpec::new(source, SinkSpec::Hive(sink.clone()), engine::system_time_zone(), context.hadoop.clone());
        context.begin(host)?;
        let columns = engine::columns(&spec, &context.run)?;
        let statement = engine::create_hive_table(&sink, &columns, &context.hadoop, &context.run, context.is_dry())?;
        if context.is_dry() {
            return say(format_args!("{}\nNothing was changed.", crate::data::error::on_one_line(&statement)));
        }
        info!(target: "hive.HiveImport", "Hive import complete.");
        Ok(())
    }
}

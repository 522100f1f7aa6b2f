//! The flags that send an import to HBase or Accumulo.

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};
use tracing::info;

use super::context::ToolContext;
use super::options::{ColumnList, column_list, no_effect, not_blank};
use crate::connectors::cells::config::{CellSinkSpec, NullCells, Store, accumulo_login};
use crate::data::error::{Error, Result};

const OTHER_TARGETS: [&str; 8] = [
    "hive_import",
    "hcatalog_table",
    "format",
    "as_parquetfile",
    "as_avrodatafile",
    "as_sequencefile",
    "merge_key",
    "direct_split_size",
];

#[derive(Args)]
pub struct CellOptions {
    #[command(flatten)]
    hbase: HbaseOptions,
    #[command(flatten)]
    accumulo: AccumuloOptions,
}

#[derive(Args)]
#[command(next_help_heading = "HBase")]
struct HbaseOptions {
    /// Import into this HBase table instead of files
    #[arg(long, value_name = "NAME", value_parser = not_blank, requires = "column_family")]
    #[arg(conflicts_with_all = OTHER_TARGETS, conflicts_with = "accumulo_table")]
    hbase_table: Option<String>,
    /// The HBase column family to write to
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    column_family: Option<String>,
    /// The columns of the HBase row key, joined by _ [default: --split-by, or else the primary key]
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    hbase_row_key: Option<ColumnList>,
    /// Create the HBase table and column family if they are missing
    #[arg(long)]
    hbase_create_table: bool,
    /// Write HFiles, and bulk-load them into HBase at the end. A NULL then deletes no cell
    #[arg(long)]
    hbase_bulkload: bool,
    /// Whether a NULL leaves the HBase cell unchanged, or deletes all its versions [default: delete the newest version]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    hbase_null_incremental_mode: Option<NullMode>,
}

#[derive(Clone, Copy, ValueEnum)]
enum NullMode {
    Ignore,
    Delete,
}

#[derive(Args)]
#[command(next_help_heading = "Accumulo")]
struct AccumuloOptions {
    /// Import into this Accumulo table instead of files
    #[arg(long, value_name = "NAME", value_parser = not_blank, requires = "accumulo_column_family")]
    #[arg(conflicts_with_all = OTHER_TARGETS)]
    accumulo_table: Option<String>,
    /// The Accumulo column family to write to
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    accumulo_column_family: Option<String>,
    /// The columns of the Accumulo row key, joined by _ [default: --split-by, or else the primary key]
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    accumulo_row_key: Option<ColumnList>,
    /// The Accumulo visibility expression of every cell
    #[arg(long, value_name = "EXPRESSION")]
    accumulo_visibility: Option<String>,
    /// Create the Accumulo table if it is missing
    #[arg(long)]
    accumulo_create_table: bool,
    /// How many bytes the Accumulo writer buffers before sending [default: 10240000]
    #[arg(long, value_name = "BYTES")]
    accumulo_batch_size: Option<NonZeroU64>,
    /// How many milliseconds the Accumulo writer may buffer a row [default: 5000]
    #[arg(long, value_name = "MS")]
    accumulo_max_latency: Option<u64>,
    /// Accumulo's ZooKeeper servers [default: from accumulo-client.properties]
    #[arg(long, value_name = "HOST:PORT,...", value_parser = not_blank)]
    accumulo_zookeepers: Option<String>,
    /// The Accumulo instance name [default: from accumulo-client.properties]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    accumulo_instance: Option<String>,
    /// The Accumulo user. Under Kerberos, your ticket decides [default: from accumulo-client.properties]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    accumulo_user: Option<String>,
    /// The Accumulo password. Use --options-file to keep it out of the shell's history [default: from accumulo-client.properties]
    #[arg(long, value_name = "PASSWORD")]
    accumulo_password: Option<String>,
}

impl CellOptions {
    pub fn is_chosen(&self) -> bool {
        self.hbase.hbase_table.is_some() || self.is_for_accumulo()
    }

    pub fn is_for_accumulo(&self) -> bool {
        self.accumulo.accumulo_table.is_some()
    }

    pub fn sink(&self, context: &mut ToolContext) -> Result<Option<CellSinkSpec>> {
        Ok(self.hbase.sink(context)?.or(self.accumulo.sink(context)))
    }
}

impl HbaseOptions {
    fn sink(&self, context: &ToolContext) -> Result<Option<CellSinkSpec>> {
        let Some((table, family)) = self.hbase_table.clone().zip(self.column_family.clone()) else {
            // Sqoop refuses these two, and passes over the others.
            if self.column_family.is_some() || self.hbase_bulkload {
                return Err(Error::invalid("--column-family and --hbase-bulkload need --hbase-table"));
            }
            let flags = [
                ("--hbase-row-key", self.hbase_row_key.is_some()),
                ("--hbase-create-table", self.hbase_create_table),
                ("--hbase-null-incremental-mode", self.hbase_null_incremental_mode.is_some()),
            ];
            no_effect(&flags, "without --hbase-table");
            return Ok(None);
        };
        let nulls = match self.hbase_null_incremental_mode {
            Some(NullMode::Delete) if self.hbase_bulkload => {
                return Err(Error::invalid(
                    "a bulk load deletes no cell. Leave out --hbase-bulkload, or the mode delete",
                ));
            }
            Some(NullMode::Delete) => NullCells::Delete,
            Some(NullMode::Ignore) => NullCells::Ignore,
            None => NullCells::DeleteNewest,
        };
        let store = Store::Hbase {
            bulk_load: self.hbase_bulkload,
            keeps_key_columns: context.settings.keeps_key_columns,
            nulls,
        };
        let row_key = self.hbase_row_key.clone().unwrap_or_default().0;
        Ok(Some(CellSinkSpec { store, table, family, row_key, create_table: self.hbase_create_table }))
    }
}

impl AccumuloOptions {
    fn sink(&self, context: &mut ToolContext) -> Option<CellSinkSpec> {
        let login = [&self.accumulo_zookeepers, &self.accumulo_instance, &self.accumulo_user, &self.accumulo_password];
        let Some((table, family)) = self.accumulo_table.clone().zip(self.accumulo_column_family.clone()) else {
            let texts = login.into_iter().chain([&self.accumulo_column_family, &self.accumulo_visibility]);
            let numbers = self.accumulo_batch_size.is_some() || self.accumulo_max_latency.is_some();
            if texts.flatten().count() > 0 || numbers || self.accumulo_row_key.is_some() || self.accumulo_create_table {
                info!("The flags of Accumulo have no effect without --accumulo-table.");
            }
            return None;
        };
        let store = Store::Accumulo {
            login: accumulo_login(login.map(Option::as_deref), &mut context.run.secrets),
            visibility: self.accumulo_visibility.clone(),
            batch_bytes: self.accumulo_batch_size,
            max_latency_ms: self.accumulo_max_latency,
        };
        let row_key = self.accumulo_row_key.clone().unwrap_or_default().0;
        Some(CellSinkSpec { store, table, family, row_key, create_table: self.accumulo_create_table })
    }
}

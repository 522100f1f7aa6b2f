//! The flags for a table of Hive, HBase or Accumulo.

use super::{Flags, percent_encoded};
use crate::connectors::cells::config::{CellSinkSpec, NullCells, Store, accumulo_address};
use crate::connectors::hive::config::{Creation, HiveSinkSpec, HiveTable, HiveWriteOptions, PartitionKey};
use crate::connectors::shared::login::DatabaseSpec;
use crate::formats::hive::types::HiveTypes;
use crate::formats::options::FileFormat;

/// How a new table is stored that has neither a stanza nor Sqoop's text.
pub const USUAL_STANZA: &str = "STORED AS PARQUET";

impl Flags {
    pub(super) fn hive_table_to_write(&mut self, sink: &HiveSinkSpec) {
        let options = &sink.options;
        match hive_import_format(options) {
            Some(format) => self.hive_import(sink, &format),
            None => self.hcatalog_import(sink),
        }
        self.switch("hive-overwrite", sink.overwrite);
        self.value("external-table-dir", options.new_table.location.as_ref());
        let types = options.new_table.column_types.iter();
        self.list(
            "map-column-hive",
            types.map(|(name, kind)| format!("{}={}", percent_encoded(name), percent_encoded(kind))),
        );
        self.value("compression-codec", options.compression.map(|codec| codec.name()));
        self.value("target-dir", options.staging.as_ref());
        if let Some(server) = &sink.server {
            self.hive_server(server);
        }
    }

    pub(super) fn hcatalog_table(&mut self, table: &HiveTable, partition: &[PartitionKey]) {
        self.value("hcatalog-database", Some(&table.database));
        self.value("hcatalog-table", Some(&table.name));
        self.partition(partition);
    }

    fn hive_import(&mut self, sink: &HiveSinkSpec, format: &FileFormat) {
        self.switch("hive-import", true);
        self.value("hive-table", Some(format!("{}.{}", sink.table.database, sink.table.name)));
        self.switch("create-hive-table", sink.options.creation == Creation::Always);
        match format {
            FileFormat::SqoopText(text) => self.hive_text(text),
            other => self.format(other, ""),
        }
        self.partition(&sink.options.partition);
    }

    fn hcatalog_import(&mut self, sink: &HiveSinkSpec) {
        let options = &sink.options;
        let new_table = &options.new_table;
        self.hcatalog_table(&sink.table, &options.partition);
        self.switch("create-hcatalog-table", options.creation == Creation::Always);
        self.switch("drop-and-create-hcatalog-table", options.creation == Creation::Replace);
        self.switch("hcatalog-external-table", new_table.is_external && new_table.location.is_none());
        let stanza = new_table.stanza.as_deref().unwrap_or(USUAL_STANZA);
        if new_table.types == HiveTypes::Exact {
            self.format(&FileFormat::Parquet, "");
            self.unless_usual("hcatalog-storage-stanza", stanza, USUAL_STANZA);
        } else {
            self.unless_usual("hcatalog-storage-stanza", stanza, "stored as rcfile");
            self.hive_delimiter_replacement(options.line_break_replacement.as_deref());
        }
    }

    fn partition(&mut self, keys: &[PartitionKey]) {
        if let [key] = keys {
            self.value("hive-partition-key", Some(&key.name));
            self.value("hive-partition-value", key.value.as_ref());
        } else {
            self.list("hcatalog-partition-keys", keys.iter().map(|key| &key.name));
            self.list("hcatalog-partition-values", keys.iter().filter_map(|key| key.value.as_ref()));
        }
    }

    fn hive_server(&mut self, server: &DatabaseSpec) {
        let others = server.properties.iter().filter(|(name, _)| *name != "user");
        let session: String = others.map(|(name, value)| format!(";{name}={value}")).collect();
        self.value("hs2-url", Some(format!("{}{session}", server.url)));
        self.value("hs2-user", server.properties.get("user"));
    }

    pub(super) fn cells(&mut self, sink: &CellSinkSpec) {
        match &sink.store {
            Store::Hbase { bulk_load, keeps_key_columns, nulls } => {
                self.value("hbase-table", Some(&sink.table));
                self.value("column-family", Some(&sink.family));
                self.list("hbase-row-key", &sink.row_key);
                self.switch("hbase-create-table", sink.create_table);
                self.switch("hbase-bulkload", *bulk_load);
                let null_mode = match nulls {
                    NullCells::DeleteNewest => None,
                    NullCells::Delete => Some("delete"),
                    NullCells::Ignore => Some("ignore"),
                };
                self.value("hbase-null-incremental-mode", null_mode);
                if *keeps_key_columns {
                    self.setting("sqoop.hbase.add.row.key", "true");
                }
            }
            Store::Accumulo { login, visibility, batch_bytes, max_latency_ms } => {
                self.value("accumulo-table", Some(&sink.table));
                self.value("accumulo-column-family", Some(&sink.family));
                self.list("accumulo-row-key", &sink.row_key);
                self.switch("accumulo-create-table", sink.create_table);
                self.value("accumulo-visibility", visibility.as_ref());
                self.value("accumulo-batch-size", *batch_bytes);
                self.value("accumulo-max-latency", *max_latency_ms);
                let (zookeepers, instance) = accumulo_address(login).unwrap_or_default();
                self.unless_usual("accumulo-zookeepers", zookeepers, "");
                self.unless_usual("accumulo-instance", instance, "");
                self.value("accumulo-user", login.properties.get("user"));
            }
        }
    }
}

/// The format with which `--hive-import` does this. `None` where only HCatalog's flags can come near it.
fn hive_import_format(options: &HiveWriteOptions) -> Option<FileFormat> {
    if let Some(text) = &options.sqoop_text {
        return Some(FileFormat::SqoopText(text.clone()));
    }
    if matches!(options.creation, Creation::Never | Creation::Replace) || options.partition.len() > 1 {
        return None;
    }
    let new_table = &options.new_table;
    if new_table.is_external && new_table.location.is_none() {
        return None;
    }
    let storage = new_table.stanza.as_deref().unwrap_or(USUAL_STANZA).strip_prefix("STORED AS ")?;
    match (new_table.types, storage) {
        (HiveTypes::Exact, "PARQUET") => Some(FileFormat::Parquet),
        (HiveTypes::Exact, "AVRO") => Some(FileFormat::Avro),
        (HiveTypes::Exact, "ORC") => Some(FileFormat::Orc),
        (types, "PARQUET") if types.has_java_names() => Some(FileFormat::sqoop_parquet(types.decimals())),
        (types, "AVRO") if types.has_java_names() => Some(FileFormat::sqoop_avro(types.decimals())),
        (HiveTypes::Sqoop, "SEQUENCEFILE") => Some(FileFormat::SqoopSequence),
        _ => None,
    }
}

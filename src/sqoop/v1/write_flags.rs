//! The flags that come nearest to a spec. They may say something else, so `command_line` reads them back.

use super::syntax::Flag;
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec};
use crate::connectors::hive::config::{Creation, HiveSinkSpec};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec, LoadMode, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::schema::Typing;
use crate::data::yarn::Executor;
use crate::engine::TransferSpec;
use crate::formats::hive::types::HiveTypes;
use crate::formats::options::{FileFormat, TextOptions};
use crate::job::safeguards::Safeguards;
use crate::job::{DEFAULT_MAPPERS, Endpoint, IncrementMode, Job};

/// Also gives the tool. `job` tells where the passwords are.
pub fn nearest(spec: &TransferSpec, job: &Job) -> Result<(&'static str, Vec<Flag>)> {
    let mut flags = Flags::default();
    if !spec.hadoop.secret_overrides.is_empty() {
        return Err(Error::invalid("its flags cannot hold the secrets of hadoop.overrides"));
    }
    for (key, value) in &spec.hadoop.overrides {
        flags.value("D", Some(format!("{key}={value}")));
    }
    let tool = match (&spec.source, &spec.sink) {
        (SourceSpec::Database(source), SinkSpec::Files(sink)) => {
            flags.login(&source.database, &job.source)?;
            flags.rows(source);
            flags.folder(sink);
            "import"
        }
        (SourceSpec::Database(source), SinkSpec::Hive(sink)) => {
            flags.login(&source.database, &job.source)?;
            flags.rows(source);
            flags.hive_table(sink);
            "import"
        }
        (SourceSpec::Files(source), SinkSpec::Database(sink)) => {
            flags.login(&sink.database, &job.target)?;
            flags.load(sink);
            flags.value("export-dir", Some(&source.url));
            flags.format(&source.options.format, "input-");
            "export"
        }
        _ => return Err(Error::invalid("its flags cannot be written for this source and target")),
    };
    flags.list("map-column-java", spec.java_types.iter().map(|(column, class)| format!("{column}={class:?}")));
    flags.unless_usual("num-mappers", spec.parallelism.splits, DEFAULT_MAPPERS);
    flags.list("accept", &spec.accept);
    flags.switch("strict", spec.strict);
    flags.switch("validate", spec.validate);
    flags.value("executor", spec.executor.map(|executor| if executor == Executor::Yarn { "yarn" } else { "local" }));
    flags.safeguards(&spec.safeguards);
    Ok((tool, flags.0))
}

#[derive(Default)]
struct Flags(Vec<Flag>);

impl Flags {
    fn switch(&mut self, flag: &str, is_on: bool) {
        if is_on {
            self.0.push(Flag::switch(flag));
        }
    }

    fn value(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.0.push(Flag::with(flag, value.to_string()));
        }
    }

    fn unless_usual<T: ToString + PartialEq>(&mut self, flag: &str, value: T, usual: T) {
        if value != usual {
            self.value(flag, Some(value));
        }
    }

    fn list(&mut self, flag: &str, items: impl IntoIterator<Item = impl ToString>) {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        self.unless_usual(flag, items.join(","), String::new());
    }

    fn table(&mut self, table: &TableName) {
        self.value("schema", table.schema.as_ref());
        self.value("table", Some(&table.name));
    }

    fn login(&mut self, database: &DatabaseSpec, endpoint: &Endpoint) -> Result<()> {
        if let Some(name) = database.secret_properties.keys().find(|name| *name != "password") {
            return Err(Error::invalid(format!("its flags cannot hold the secret property {name}")));
        }
        self.value("connect", Some(&database.url));
        self.value("username", database.properties.get("user"));
        for (name, value) in database.properties.iter().filter(|(name, _)| *name != "user") {
            self.value("connection-param", Some(format!("{name}={value}")));
        }
        match &endpoint.password {
            Some(source) => self.value("password-file", Some(&source.file)),
            None => self.switch("P", !database.secret_properties.is_empty()),
        }
        Ok(())
    }

    fn rows(&mut self, source: &DatabaseSourceSpec) {
        match &source.rows {
            Rows::Table { table, columns, filter } => {
                self.table(table);
                self.list("columns", columns);
                self.value("where", filter.as_ref());
            }
            Rows::Query { sql } => self.value("query", Some(sql)),
        }
        self.value("split-by", source.split_by.as_ref());
        self.value("split-limit", source.options.split_limit);
        self.value("boundary-query", source.options.boundary.as_ref().map(|boundary| &boundary.query));
        if let Some(increment) = &source.increment {
            let mode = if increment.mode == IncrementMode::Append { "append" } else { "lastmodified" };
            self.value("incremental", Some(mode));
            self.value("check-column", Some(&increment.column));
            self.value("last-value", increment.after.as_ref());
        }
    }

    fn folder(&mut self, sink: &FileSinkSpec) {
        self.value("target-dir", Some(&sink.url));
        self.format(&sink.options.format, "");
        self.value("compression-codec", sink.options.compression.map(|codec| codec.name()));
        self.switch("append", sink.existing == ExistingTarget::Append);
        self.switch("delete-target-dir", sink.existing == ExistingTarget::Replace);
        if let Some(merge) = &sink.merge {
            self.list("merge-key", &merge.key);
        }
    }

    fn hive_table(&mut self, sink: &HiveSinkSpec) {
        self.switch("hive-import", true);
        self.value("hive-table", Some(format!("{}.{}", sink.table.database, sink.table.name)));
        self.switch("hive-overwrite", sink.overwrite);
        self.switch("create-hive-table", sink.options.creation == Creation::Always);
        if sink.options.new_table.types == HiveTypes::Exact {
            self.format(&FileFormat::Parquet, "");
        }
        if let Some(text) = &sink.options.sqoop_text {
            self.text(text, &TextOptions { field_delimiter: '\u{1}', ..TextOptions::default() }, "");
        }
        for key in &sink.options.partition {
            self.value("hive-partition-key", Some(&key.name));
            self.value("hive-partition-value", key.value.as_ref());
        }
    }

    fn load(&mut self, sink: &DatabaseSinkSpec) {
        if sink.mode == LoadMode::Call {
            self.value("schema", sink.table.schema.as_ref());
            self.value("call", Some(&sink.table.name));
        } else {
            self.table(&sink.table);
        }
        self.list("columns", &sink.options.columns);
        if let LoadMode::Update { key } | LoadMode::Upsert { key } = &sink.mode {
            self.list("update-key", key);
        }
        if matches!(sink.mode, LoadMode::Upsert { .. }) {
            self.value("update-mode", Some("allowinsert"));
        }
        if let Some(stage) = &sink.options.stage {
            self.value("staging-table", Some(&stage.table.name));
            self.switch("clear-staging-table", stage.is_cleared);
        }
    }

    /// `prefix` is `input-` for the text that an export reads.
    fn format(&mut self, format: &FileFormat, prefix: &str) {
        match format {
            FileFormat::SqoopText(text) => self.text(text, &TextOptions::default(), prefix),
            FileFormat::SqoopParquet => self.switch("as-parquetfile", true),
            FileFormat::SqoopAvro { .. } => self.switch("as-avrodatafile", true),
            FileFormat::SqoopSequence => self.switch("as-sequencefile", true),
            other if other.typing() == Typing::Exact => self.value("format", Some(other.name())),
            _ => {}
        }
        if let FileFormat::Csv { delimiter } = format {
            self.unless_usual(&format!("{prefix}fields-terminated-by"), spelled(*delimiter), spelled(','));
        }
    }

    fn text(&mut self, text: &TextOptions, usual: &TextOptions, prefix: &str) {
        let flag = |name: &str| format!("{prefix}{name}");
        let literal = |token: &str| token.replace('\\', r"\\");
        let encloser = if text.always_enclose { "enclosed-by" } else { "optionally-enclosed-by" };
        self.unless_usual(&flag("fields-terminated-by"), spelled(text.field_delimiter), spelled(usual.field_delimiter));
        self.unless_usual(&flag("lines-terminated-by"), spelled(text.record_delimiter), spelled('\n'));
        self.value(&flag(encloser), text.encloser.map(spelled));
        self.value(&flag("escaped-by"), text.escape.map(spelled));
        self.unless_usual(&flag("null-string"), literal(&text.null_string), literal(&usual.null_string));
        self.unless_usual(&flag("null-non-string"), literal(&text.null_non_string), literal(&usual.null_non_string));
        match text.hive_delimiter_replacement.as_deref() {
            Some("") => self.switch("hive-drop-import-delims", true),
            replacement => self.value("hive-delims-replacement", replacement.map(literal)),
        }
    }

    fn safeguards(&mut self, safeguards: &Safeguards) {
        let usual = Safeguards::default();
        self.unless_usual("retries", safeguards.retries, usual.retries);
        self.switch("resume", safeguards.resume);
        self.switch("no-snapshot", safeguards.waive_snapshot);
        self.unless_usual("wait-for-writers", safeguards.wait_for_writers_seconds, usual.wait_for_writers_seconds);
        self.switch("ignore-open-transactions", safeguards.ignore_open_transactions);
        self.unless_usual("overlap", safeguards.overlap_seconds, usual.overlap_seconds);
        if let Some(rejects) = &safeguards.rejects {
            self.value("reject-dir", Some(&rejects.url));
            self.value("max-rejects", Some(rejects.limit));
        }
        self.switch("allow-schema-change", safeguards.allow_schema_change);
        self.value("max-rows-per-second", safeguards.max_rows_per_second);
        self.value("max-bytes-per-second", safeguards.max_bytes_per_second);
        self.unless_usual("writers", safeguards.writers, usual.writers);
        self.switch("two-phase-commit", safeguards.two_phase_commit);
        if !safeguards.manifest {
            self.value("D", Some("ladle.manifest=false"));
        }
        self.value("D", safeguards.manifest_root.as_ref().map(|root| format!("ladle.manifest.dir={root}")));
    }
}

/// A delimiter as Sqoop's flags take it.
fn spelled(letter: char) -> String {
    match letter {
        '\t' => r"\t".to_owned(),
        letter if letter.is_control() => format!(r"\0{:02o}", u32::from(letter)),
        letter => letter.to_string(),
    }
}

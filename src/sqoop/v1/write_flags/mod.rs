//! The flags that come nearest to a spec. They may say something else, so `command_line` reads them back.

mod files;
mod stores;

pub use self::files::NO_LOB_LIMIT;
pub use self::stores::USUAL_STANZA;
use super::syntax::Flag;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec, LoadMode, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Error, Result};
use crate::data::yarn::Executor;
use crate::engine::TransferSpec;
use crate::job::safeguards::Safeguards;
use crate::job::{DEFAULT_MAPPERS, Endpoint, IncrementMode, Job};

/// Also gives the tool. `job` tells where the passwords are.
pub fn nearest(spec: &TransferSpec, job: &Job) -> Result<(&'static str, Vec<Flag>)> {
    let mut flags = Flags::default();
    if !spec.hadoop.secret_overrides.is_empty() {
        return Err(Error::invalid("its flags cannot hold the secrets of hadoop.overrides"));
    }
    for (key, value) in &spec.hadoop.overrides {
        flags.setting(key, value);
    }
    let tool = match (&spec.source, &spec.sink) {
        (SourceSpec::Database(source), sink) => {
            flags.login(&source.database, &job.source)?;
            flags.rows(source);
            flags.import_target(sink, &job.target)?;
            "import"
        }
        (source, SinkSpec::Database(sink)) => {
            flags.login(&sink.database, &job.target)?;
            flags.load(sink);
            flags.export_source(source)?;
            "export"
        }
        _ => return Err(no_such_tool()),
    };
    let java_types = spec.java_types.iter().map(|(column, class)| format!("{}={class:?}", percent_encoded(column)));
    flags.list("map-column-java", java_types);
    flags.unless_usual("num-mappers", spec.parallelism.splits, DEFAULT_MAPPERS);
    flags.list("accept", &spec.accept);
    flags.switch("strict", spec.strict);
    flags.switch("validate", spec.validate);
    flags.value("executor", spec.executor.map(|executor| if executor == Executor::Yarn { "yarn" } else { "local" }));
    flags.safeguards(&spec.safeguards);
    Ok((tool, flags.0))
}

fn no_such_tool() -> Error {
    Error::invalid("its flags cannot be written for this source and target")
}

/// Hides the signs that divide the value of `--map-column-java` or `--map-column-hive`, or that are decoded in it.
fn percent_encoded(text: &str) -> String {
    let encoded = |letter: char| {
        if "%,=&+".contains(letter) { format!("%{:02X}", u32::from(letter)) } else { letter.to_string() }
    };
    text.chars().map(encoded).collect()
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

    fn setting(&mut self, key: &str, value: &str) {
        self.value("D", Some(format!("{key}={value}")));
    }

    fn import_target(&mut self, sink: &SinkSpec, endpoint: &Endpoint) -> Result<()> {
        match sink {
            SinkSpec::Files(sink) => self.folder_to_write(sink),
            SinkSpec::Hive(sink) => self.hive_table_to_write(sink),
            SinkSpec::Cells(sink) => self.cells(sink),
            _ => return Err(no_such_tool()),
        }
        // The flags for it take only the password itself.
        if endpoint.password.is_some() || sink.login().is_some_and(|login| !login.secret_properties.is_empty()) {
            return Err(Error::invalid("its flags cannot say this target.password"));
        }
        Ok(())
    }

    fn export_source(&mut self, source: &SourceSpec) -> Result<()> {
        match source {
            SourceSpec::Files(source) => self.folder_to_read(source),
            SourceSpec::Hive(source) => self.hcatalog_table(&source.table, &source.options.partition),
            _ => return Err(no_such_tool()),
        }
        Ok(())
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
            Some(source) => self.value("password-file", Some(source.file()?)),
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
        self.switch("replace", sink.mode == LoadMode::Replace);
        if matches!(sink.mode, LoadMode::Upsert { .. }) {
            self.value("update-mode", Some("allowinsert"));
        }
        if let Some(stage) = &sink.options.stage {
            self.value("staging-table", Some(&stage.table.name));
            self.switch("clear-staging-table", stage.is_cleared);
        }
    }

    fn safeguards(&mut self, safeguards: &Safeguards) {
        let usual = Safeguards::default();
        self.unless_usual("retries", safeguards.retries, usual.retries);
        self.unless_usual("wait-for-lock", safeguards.wait_for_lock_seconds, usual.wait_for_lock_seconds);
        self.switch("resume", safeguards.resume);
        self.switch("no-snapshot", safeguards.waive_snapshot);
        self.unless_usual("lookback", safeguards.lookback_seconds, usual.lookback_seconds);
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
            self.setting("ladle.manifest", "false");
        }
        if let Some(root) = &safeguards.manifest_root {
            self.setting("ladle.manifest.dir", root);
        }
    }
}

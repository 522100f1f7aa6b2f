//! The links and inputs that come nearest to a command line. A patch of the spec says the rest.

use super::{HDFS, JDBC, cells, hive};
use crate::connectors::cells::config::Store;
use crate::connectors::files::config::ExistingTarget;
use crate::connectors::hive::config::HiveTable;
use crate::connectors::shared::login::{DatabaseSpec, for_bridge};
use crate::connectors::shared::sql::config::{DatabaseSourceSpec, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::catalogue::Configurable;
use crate::data::command_line::Pasted;
use crate::data::inputs::{InputValue, Inputs};
use crate::formats::options::FileFormat;
use crate::job::{CONDITIONS, IncrementMode};

const MAX_TITLE_CHARS: usize = 60;

/// One end of a job.
pub struct Sketch {
    pub connector_id: i64,
    /// A name for a new link.
    pub title: String,
    pub link: Inputs,
    pub job: Inputs,
}

impl Sketch {
    fn new(connector: &Configurable, title: &str) -> Self {
        let title = title.chars().filter(|letter| !letter.is_control()).take(MAX_TITLE_CHARS).collect();
        Self { connector_id: connector.id, title, link: Inputs::default(), job: Inputs::default() }
    }

    /// Pairs of an input and the flag that fills it.
    fn with_flags(mut self, pasted: &Pasted, pairs: &[(&str, &str)]) -> Self {
        for (input, flag) in pairs {
            let value = pasted.flags.get(*flag).cloned().map(InputValue::Text);
            value.into_iter().for_each(|value| self.link.set_by_name(format!("linkConfig.{input}"), value));
        }
        self
    }

    fn with(mut self, input: &str, text: Option<impl Into<String>>) -> Self {
        let text = text.map(Into::into).filter(|text| !text.is_empty());
        text.into_iter().for_each(|text| self.job.set_by_name(input.to_owned(), InputValue::Text(text)));
        self
    }

    fn with_table(self, config: &str, table: &TableName, columns: &[String]) -> Self {
        self.with(&format!("{config}.schemaName"), table.schema.as_ref())
            .with(&format!("{config}.tableName"), Some(&table.name))
            .with(&format!("{config}.columns"), Some(columns.join(",")))
    }
}

/// From and to.
pub fn sketches(pasted: &Pasted, notes: &mut Vec<String>) -> [Sketch; 2] {
    let from = match &pasted.spec.source {
        #[cfg(test)]
        SourceSpec::Memory(_) => unreachable!("Sqoop has no such connector"),
        SourceSpec::Database(source) => rows(source, pasted),
        SourceSpec::Files(source) => files(pasted).with("fromJobConfig.inputDirectory", Some(&source.url)),
        SourceSpec::Hive(source) => hive_table("fromJobConfig.tableName", &source.table, pasted),
    };
    let to = match &pasted.spec.sink {
        #[cfg(test)]
        SinkSpec::Memory(_) => unreachable!("Sqoop has no such connector"),
        SinkSpec::Database(sink) => {
            database(&sink.database, pasted).with_table("toJobConfig", &sink.table, &sink.options.columns)
        }
        SinkSpec::Files(sink) => {
            let mut sketch = files(pasted)
                .with("toJobConfig.outputDirectory", Some(&sink.url))
                .with("toJobConfig.format", (sink.options.format == FileFormat::Parquet).then_some("PARQUET"));
            if sink.existing == ExistingTarget::Refuse && sink.merge.is_none() {
                notes.push(
                    "As in Sqoop, a run fails once the folder exists. Add --delete-target-dir to repeat it.".into(),
                );
            }
            sketch.job.set(&super::hdfs::inputs::APPEND, InputValue::Boolean(sink.existing == ExistingTarget::Append));
            sketch
        }
        SinkSpec::Hive(sink) => hive_table("toJobConfig.tableName", &sink.table, pasted),
        SinkSpec::Cells(sink) => match sink.store {
            Store::Hbase { .. } => Sketch::new(&cells::HBASE, "HBase"),
            Store::Accumulo { .. } => Sketch::new(&cells::ACCUMULO, "Accumulo").with_flags(
                pasted,
                &[
                    ("zookeepers", "accumulo-zookeepers"),
                    ("instance", "accumulo-instance"),
                    ("username", "accumulo-user"),
                    ("password", "accumulo-password"),
                ],
            ),
        }
        .with("toJobConfig.tableName", Some(&sink.table))
        .with("toJobConfig.columnFamily", Some(&sink.family)),
    };
    if ![&from, &to].iter().any(|end| end.connector_id == HDFS.id) {
        notes.extend(
            pasted.settings.keys().map(|key| format!("-D {key} is left out: only a link to files has settings.")),
        );
    }
    [from, to]
}

fn database(database: &DatabaseSpec, pasted: &Pasted) -> Sketch {
    let place = database.url.rsplit(['/', '@']).take(2).collect::<Vec<_>>();
    let title = place.into_iter().rev().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
    let login = [("connectionString", "connect"), ("username", "username"), ("password", "password")];
    let mut sketch = Sketch::new(JDBC, &title).with_flags(pasted, &login);
    let mut properties = database.properties.clone();
    properties.retain(|name, _| name.starts_with(for_bridge::PREFIX));
    if !properties.is_empty() {
        sketch.link.set(&super::jdbc::inputs::PROPERTIES, InputValue::Map(properties));
    }
    sketch
}

fn rows(source: &DatabaseSourceSpec, pasted: &Pasted) -> Sketch {
    let sketch = database(&source.database, pasted).with("fromJobConfig.partitionColumn", source.split_by.as_ref());
    let sketch = match &source.rows {
        Rows::Table { table, columns, .. } => sketch.with_table("fromJobConfig", table, columns),
        Rows::Query { sql } => sketch.with("fromJobConfig.sql", Some(sql.replace(CONDITIONS, "${CONDITIONS}"))),
    };
    let Some(increment) = &source.increment else { return sketch };
    let mode = if increment.mode == IncrementMode::Append { "APPEND" } else { "LAST_MODIFIED" };
    sketch
        .with("incrementalRead.checkColumn", Some(&increment.column))
        .with("incrementalRead.lastValue", increment.after.as_ref())
        .with("incrementalRead.mode", Some(mode))
}

fn files(pasted: &Pasted) -> Sketch {
    let mut sketch = Sketch::new(HDFS, "Files");
    let mut settings = pasted.settings.clone();
    if let Some(uri) = settings.remove("fs.defaultFS") {
        sketch.link.set(&super::hdfs::inputs::URI, InputValue::Text(uri));
    }
    if !settings.is_empty() {
        sketch.link.set(&super::hdfs::inputs::OVERRIDES, InputValue::Map(settings));
    }
    sketch
}

fn hive_table(input: &str, table: &HiveTable, pasted: &Pasted) -> Sketch {
    let login = [("server", "hs2-url"), ("username", "hs2-user"), ("password", "hs2-password")];
    let sketch = Sketch::new(&hive::CATALOGUE, "Hive").with_flags(pasted, &login);
    sketch.with(input, Some(format!("{}.{}", table.database, table.name)))
}

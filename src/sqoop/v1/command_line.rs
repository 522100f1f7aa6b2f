//! Writes a spec as a command line: with Sqoop's flags where they say the same, and else as `ladle run`.

use serde_json::{Value, json};

use super::pasted;
use crate::connectors::files::config::ExistingTarget;
use crate::connectors::hive::config::Creation;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::{DatabaseSinkSpec, DatabaseSourceSpec, LoadMode, Rows, TableName};
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::hadoop::HadoopSpec;
use crate::engine::TransferSpec;
use crate::formats::hive::types::HiveTypes;
use crate::formats::options::{FileFormat, TextOptions};
use crate::job::{DEFAULT_MAPPERS, IncrementMode};
use crate::sqoop::v2::spec_patch;

/// What differs without changing a row: the names of files, and what only spells out a default.
const HARMLESS: [&str; 7] = [
    "sink.naming",
    "sink.record",
    "sink.inline_lob_limit",
    "sink.staging",
    "source.increment.refuses_text",
    "time_zone",
    "executor",
];

pub fn write(spec: &TransferSpec) -> String {
    let says_the_same = |line: &String| {
        let is_harmless = |path: &String| HARMLESS.iter().any(|start| path.starts_with(start));
        pasted::read(line).is_ok_and(|read| spec_patch::between(&read.spec, spec).keys().all(is_harmless))
    };
    let zone = shlex::try_quote(&spec.time_zone).unwrap_or_default();
    match tracing::subscriber::with_default(tracing_subscriber::registry(), || with_flags(spec).filter(says_the_same)) {
        Some(line) => format!("TZ={zone} {line}"),
        None => as_a_run(spec),
    }
}

fn as_a_run(spec: &TransferSpec) -> String {
    let hadoop = HadoopSpec { conf_dir: None, hive_site: None, user: String::new(), ..spec.hadoop.clone() };
    let mut tree = json!(TransferSpec { hadoop, ..spec.clone() });
    drop_empty_values(&mut tree);
    format!("ladle run - <<'SPEC'\n{tree:#}\nSPEC")
}

fn drop_empty_values(tree: &mut Value) {
    if let Some(object) = tree.as_object_mut() {
        object.values_mut().for_each(drop_empty_values);
        object.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    }
}

#[derive(Default)]
struct Flags(Vec<String>);

impl Flags {
    fn on(&mut self, flag: &str, is_on: bool) -> &mut Self {
        self.0.extend(is_on.then(|| flag.to_owned()));
        self
    }

    fn with(&mut self, flag: &str, value: Option<impl ToString>) -> &mut Self {
        let quoted = value.and_then(|value| Some(shlex::try_quote(&value.to_string()).ok()?.into_owned()));
        self.0.extend(quoted.map(|value| format!("{flag} {value}")));
        self
    }

    fn list(&mut self, flag: &str, names: &[String]) -> &mut Self {
        self.with(flag, (!names.is_empty()).then(|| names.join(",")))
    }

    fn table(&mut self, table: &TableName) -> &mut Self {
        self.with("--schema", table.schema.as_ref()).with("--table", Some(&table.name))
    }

    /// `None` for a login that has more than a password to hide.
    fn login(&mut self, database: &DatabaseSpec) -> Option<&mut Self> {
        self.with("--connect", Some(&database.url)).with("--username", database.properties.get("user"));
        for (name, value) in database.properties.iter().filter(|(name, _)| *name != "user") {
            self.with("--connection-param", Some(format!("{name}={value}")));
        }
        self.on("-P", !database.secret_properties.is_empty());
        database.secret_properties.keys().all(|name| name == "password").then_some(self)
    }

    fn rows(&mut self, source: &DatabaseSourceSpec) -> &mut Self {
        match &source.rows {
            Rows::Table { table, columns, filter } => {
                self.table(table).list("--columns", columns).with("--where", filter.as_ref())
            }
            Rows::Query { sql } => self.with("--query", Some(sql)),
        };
        self.with("--split-by", source.split_by.as_ref()).with("--split-limit", source.options.split_limit);
        self.with("--boundary-query", source.options.boundary.as_ref().map(|boundary| &boundary.query));
        let Some(increment) = &source.increment else { return self };
        let mode = if increment.mode == IncrementMode::Append { "append" } else { "lastmodified" };
        self.with("--incremental", Some(mode)).with("--check-column", Some(&increment.column));
        self.with("--last-value", increment.after.as_ref())
    }

    fn load(&mut self, sink: &DatabaseSinkSpec) -> &mut Self {
        self.table(&sink.table).list("--columns", &sink.options.columns);
        if let LoadMode::Update { key } | LoadMode::Upsert { key } = &sink.mode {
            self.list("--update-key", key)
                .on("--update-mode allowinsert", matches!(sink.mode, LoadMode::Upsert { .. }));
        }
        self.with("--staging-table", sink.options.stage.as_ref().map(|stage| &stage.table.name));
        self.on("--clear-staging-table", sink.options.stage.as_ref().is_some_and(|stage| stage.is_cleared))
    }

    /// `prefix` is `--` for an import, and `--input-` for an export.
    fn format(&mut self, format: &FileFormat, prefix: &str) -> &mut Self {
        let flag = match format {
            FileFormat::SqoopText(text) => return self.text(text, &TextOptions::default(), prefix),
            FileFormat::SqoopParquet => "--as-parquetfile",
            FileFormat::SqoopAvro { .. } => "--as-avrodatafile",
            FileFormat::SqoopSequence => "--as-sequencefile",
            FileFormat::Avro => "--format avro",
            FileFormat::Orc => "--format orc",
            FileFormat::Csv { .. } => "--format csv",
            FileFormat::JsonLines => "--format jsonl",
            _ => "--format parquet",
        };
        self.on(flag, true)
    }

    fn text(&mut self, text: &TextOptions, usual: &TextOptions, prefix: &str) -> &mut Self {
        let spelled = |letter: char| match letter {
            '\t' => r"\t".to_owned(),
            letter if letter.is_control() => format!(r"\0{:02o}", u32::from(letter)),
            letter => letter.to_string(),
        };
        let encloser = if text.always_enclose { "enclosed-by" } else { "optionally-enclosed-by" };
        let token = |own: &String, usual: &String| (own != usual).then(|| own.replace('\\', r"\\"));
        for (flag, value) in [
            (
                "fields-terminated-by",
                Some(text.field_delimiter).filter(|own| *own != usual.field_delimiter).map(spelled),
            ),
            ("lines-terminated-by", Some(text.record_delimiter).filter(|own| *own != '\n').map(spelled)),
            (encloser, text.encloser.map(spelled)),
            ("escaped-by", text.escape.map(spelled)),
            ("null-string", token(&text.null_string, &usual.null_string)),
            ("null-non-string", token(&text.null_non_string, &usual.null_non_string)),
        ] {
            self.with(&format!("{prefix}{flag}"), value);
        }
        let replacement = text.hive_delimiter_replacement.as_ref();
        self.on("--hive-drop-import-delims", replacement.is_some_and(String::is_empty));
        self.with("--hive-delims-replacement", replacement.filter(|text| !text.is_empty()))
    }
}

/// The nearest that flags come. It may say something else.
fn with_flags(spec: &TransferSpec) -> Option<String> {
    let mut flags = Flags::default();
    for (key, value) in spec.hadoop.secret_overrides.is_empty().then_some(&spec.hadoop.overrides)? {
        flags.with("-D", Some(format!("{key}={value}")));
    }
    let tool = match (&spec.source, &spec.sink) {
        (SourceSpec::Database(source), SinkSpec::Files(sink)) => {
            flags
                .login(&source.database)?
                .rows(source)
                .with("--target-dir", Some(&sink.url))
                .format(&sink.options.format, "--");
            flags.with("--compression-codec", sink.options.compression.map(|codec| codec.name()));
            flags.on("--append", sink.existing == ExistingTarget::Append);
            flags.on("--delete-target-dir", sink.existing == ExistingTarget::Replace);
            flags.list("--merge-key", sink.merge.as_ref().map_or(&[], |merge| &merge.key));
            "import"
        }
        (SourceSpec::Database(source), SinkSpec::Hive(sink)) if sink.server.is_none() => {
            let table = format!("{}.{}", sink.table.database, sink.table.name);
            flags.login(&source.database)?.rows(source).on("--hive-import", true).with("--hive-table", Some(table));
            flags
                .on("--hive-overwrite", sink.overwrite)
                .on("--create-hive-table", sink.options.creation == Creation::Always);
            flags.on("--format parquet", sink.options.new_table.types == HiveTypes::Exact);
            let of_hive = TextOptions { field_delimiter: '\u{1}', ..TextOptions::default() };
            if let Some(text) = &sink.options.sqoop_text {
                flags.text(text, &of_hive, "--");
            }
            for key in &sink.options.partition {
                flags.with("--hive-partition-key", Some(&key.name)).with("--hive-partition-value", key.value.as_ref());
            }
            "import"
        }
        (SourceSpec::Files(source), SinkSpec::Database(sink)) if source.changed_after.is_none() => {
            flags.login(&sink.database)?.load(sink).with("--export-dir", Some(&source.url));
            flags.format(&source.options.format, "--input-");
            "export"
        }
        _ => return None,
    };
    let mapped: Vec<_> = spec.java_types.iter().map(|(column, class)| format!("{column}={class:?}")).collect();
    flags.list("--map-column-java", &mapped);
    flags.with("-m", Some(spec.parallelism.splits).filter(|splits| *splits != DEFAULT_MAPPERS));
    flags.list("--accept", &spec.accept.iter().map(ToString::to_string).collect::<Vec<_>>());
    flags.on("--strict", spec.strict).on("--validate", spec.validate).on("--executor yarn", spec.is_on_yarn());
    Some(format!("ladle {tool} {}", flags.0.join(" \\\n  ")))
}

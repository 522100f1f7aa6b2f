//! Spark, Hive, DuckDB and pyarrow read every type, in every format and codec that Ladle writes.

use super::spark;
use super::values::{Column, Kind, OF_MYSQL, OF_POSTGRES, ZONE};
use crate::support::{Database, Hive, Invocation, Workspace, interpreter, tests_path};

const TEXT_CODECS: &str = "none gzip deflate bzip2 snappy lz4 lzo lzop zstd";
const PARQUET_CODECS: &str = "snappy none gzip zstd lz4";
const ORC_CODECS: &str = "snappy none deflate zstd lz4";
const AVRO_CODECS: &str = "snappy none deflate bzip2 zstd";

const ORC_WITHOUT_INSTANTS: &str = "zoneless_orc";

/// Each with its flags and its codecs. Sqoop's SequenceFile is not here, since only its record class can read it.
const FORMATS: [(&str, &str, &str); 11] = [
    ("parquet", "--format parquet", PARQUET_CODECS),
    ("orc", "--format orc", ORC_CODECS),
    (ORC_WITHOUT_INSTANTS, "--format orc", ORC_CODECS),
    ("avro", "--format avro", AVRO_CODECS),
    ("csv", "--format csv", TEXT_CODECS),
    ("jsonl", "--format jsonl", TEXT_CODECS),
    ("sqoop_text", r"--fields-terminated-by '\t'", TEXT_CODECS),
    ("sqoop_parquet", "--as-parquetfile", PARQUET_CODECS),
    ("sqoop_avro", "--as-avrodatafile", AVRO_CODECS),
    ("sqoop_decimal_parquet", "-D sqoop.parquet.logical_types.decimal.enable=true --as-parquetfile", "snappy"),
    ("sqoop_decimal_avro", "-D sqoop.avro.logical_types.decimal.enable=true --as-avrodatafile", "none"),
];

const TEXT: &str = "csv jsonl sqoop_text";

/// A reader, some formats, and the codecs in which it cannot read those, whoever has written the file.
/// `docs/formats.md` has the same table.
const UNSUPPORTED: [(&str, &str, &str); 8] = [
    ("hive", TEXT, "lzo lzop zstd"),
    // It lacks ORC's type for an instant.
    ("hive", "orc", "all"),
    ("duckdb", "parquet sqoop_parquet", "lz4"),
    // It lacks ORC, and Avro's decimals and wall clocks.
    ("duckdb", "orc zoneless_orc avro sqoop_decimal_avro", "all"),
    ("duckdb", "sqoop_avro", "bzip2 zstd"),
    ("duckdb", TEXT, "deflate bzip2 snappy lz4 lzo lzop"),
    ("pyarrow", "avro sqoop_avro sqoop_decimal_avro", "all"),
    ("pyarrow", TEXT, "deflate snappy lz4 lzo lzop"),
];

/// A reader, a format, and the columns whose numbers are too long for it there. The manual names these too.
const TOO_LONG: [(&str, &str, &str); 3] =
    [("hive", "jsonl", "amount wide"), ("duckdb", "jsonl", "amount wide"), ("hive", "parquet", "huge")];

fn is_listed(word: &str, words: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

struct Folder {
    name: String,
    format: &'static str,
    codec: &'static str,
    columns: Vec<&'static Column>,
}

impl Folder {
    fn container(&self) -> &str {
        ["parquet", "orc", "avro"].into_iter().find(|name| self.format.ends_with(name)).unwrap_or("text")
    }

    fn is_sqoops(&self) -> bool {
        self.format.starts_with("sqoop")
    }

    fn is_supported_by(&self, reader: &str) -> bool {
        !UNSUPPORTED.iter().any(|(name, formats, codecs)| {
            let has_codec = *codecs == "all" || is_listed(self.codec, codecs);
            *name == reader && is_listed(self.format, formats) && has_codec
        })
    }

    fn each(&self, describe: impl Fn(&Column) -> String) -> String {
        self.columns.iter().copied().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// For Spark and for Hive.
    fn query(&self, table: &str) -> String {
        let shown = self.each(|column| {
            if column.kind == Kind::Bytes && self.container() != "text" {
                format!("hex({})", column.name)
            } else {
                format!("CAST({} AS string)", column.name)
            }
        });
        format!("SELECT '{}', {shown} FROM {table}", self.name)
    }

    /// Spark finds the types of the binary formats by itself.
    fn spark_view(&self) -> String {
        let source = match self.format {
            "csv" => r#"csv OPTIONS (header true, escape '"', "#.to_owned(),
            "sqoop_text" => r"csv OPTIONS (sep '\t', quote '', nullValue 'null', ".to_owned(),
            "jsonl" => "json OPTIONS (".to_owned(),
            _ => format!("{} OPTIONS (", self.container()),
        };
        let mut columns = String::new();
        if self.container() == "text" {
            let declared = self.each(|column| match column.kind {
                Kind::Number(kind) => format!("{} {kind}", column.name),
                _ => format!("{} string", column.name),
            });
            columns = format!("({declared})");
        }
        format!("CREATE OR REPLACE TEMPORARY VIEW v {columns} USING {source} path '{}')", self.name)
    }

    fn hive_type(&self, kind: Kind) -> &'static str {
        match (kind, self.format) {
            (_, "csv" | "sqoop_text") | (Kind::Text, _) => "string",
            (Kind::Boolean, _) => "boolean",
            (Kind::Float, _) => "float",
            (Kind::Double, _) => "double",
            (Kind::Number("decimal(20,0)"), _) if self.is_sqoops() => "bigint",
            (Kind::Number(name), "sqoop_parquet" | "sqoop_avro") if name.starts_with("decimal") => "string",
            (Kind::Number(name), _) => name,
            (_, "jsonl") => "string",
            (Kind::Bytes, _) => "binary",
            _ if self.is_sqoops() => "bigint",
            (Kind::Date, _) => "date",
            (Kind::Time, ORC_WITHOUT_INSTANTS) | (Kind::Duration, _) => "string",
            (Kind::Time, _) | (_, "avro") => "bigint",
            (Kind::WallClock | Kind::Instant, _) => "timestamp",
        }
    }

    fn hive_table(&self, table: &str, workspace: &Workspace) -> String {
        let serde = |class: &str| format!("ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.{class}'");
        let (storage, properties) = match self.format {
            "csv" => (
                format!("{} WITH SERDEPROPERTIES ('escapeChar' = '^')", serde("OpenCSVSerde")),
                "TBLPROPERTIES ('skip.header.line.count' = '1')",
            ),
            "sqoop_text" => (r"ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' NULL DEFINED AS 'null'".to_owned(), ""),
            "jsonl" => (serde("JsonSerDe"), ""),
            _ => (format!("STORED AS {}", self.container()), ""),
        };
        format!(
            "CREATE EXTERNAL TABLE {table} ({}) {storage} LOCATION 'file://{}' {properties}",
            self.each(|column| format!("{} {}", column.name, self.hive_type(column.kind))),
            workspace.path(&self.name).display()
        )
    }

    /// `lines` are all that a reader has printed, each as `FOLDER|a|b`.
    fn wrong_values(&self, reader: &str, lines: &[String]) -> Vec<String> {
        let prefix = format!("{}|", self.name);
        let mut shown: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix(&prefix)).collect();
        shown.sort_unstable();
        let rows: &[usize] = if self.is_sqoops() { &[0, 1, 3] } else { &[0, 1, 2, 3] };
        if shown.len() != rows.len() || shown.iter().any(|line| line.split('|').count() != self.columns.len()) {
            return vec![format!("{} has the wrong shape, in {} rows", self.name, shown.len())];
        }
        let mut wrong = Vec::new();
        for (row, line) in rows.iter().zip(shown) {
            for (column, value) in self.columns.iter().zip(line.split('|')) {
                // Hive's reader of CSV has no NULL.
                let value = if value.is_empty() && self.format == "csv" { "NULL" } else { value };
                let is_too_long = TOO_LONG.iter().any(|(name, format, columns)| {
                    *name == reader && *format == self.format && is_listed(column.name, columns)
                });
                if !is_too_long && !column.is_shown_as(*row, value, self.format) {
                    wrong.push(format!("{}: {} in row {} is {value:.60}", self.name, column.name, row + 1));
                }
            }
        }
        wrong
    }
}

/// The types of PostgreSQL in every codec, and MySQL's own in the first.
fn write_folders(workspace: &Workspace) -> Vec<Folder> {
    let mut folders = Vec::new();
    for (database, columns) in [(Database::postgres(), OF_POSTGRES), (Database::mariadb(), OF_MYSQL)] {
        let list = |describe: &dyn Fn(&Column) -> String| columns.iter().map(describe).collect::<Vec<_>>().join(", ");
        let mut session = database.session();
        session.execute(&format!("CREATE TABLE t({})", list(&|column| format!("{} {}", column.name, column.declared))));
        for row in 0..4 {
            session.execute(&format!("INSERT INTO t VALUES ({})", list(&|column| column.literal(row))));
        }
        let (source, most_codecs) = if database.is_postgres() { ("postgres", usize::MAX) } else { ("mysql", 1) };
        for (format, flags, codecs) in FORMATS {
            for codec in codecs.split(' ').take(most_codecs) {
                let is_left_out = |column: &Column| format == ORC_WITHOUT_INSTANTS && column.kind == Kind::Instant;
                let columns = columns.iter().filter(|column| !is_left_out(column)).collect();
                let folder = Folder { name: format!("{source}-{format}-{codec}"), format, codec, columns };
                let filter = if folder.is_sqoops() { "--where 'id <> 3'" } else { "" };
                let line = format!(
                    "import {flags} {0} --table t -m 1 {filter} --compression-codec {codec} --target-dir {1} \
                     --columns {2} --strict",
                    database.login(),
                    folder.name,
                    folder.each(|column| column.name.to_owned()).replace(' ', "")
                );
                workspace.ladle(&line).env("TZ", ZONE).run().succeeds();
                folders.push(folder);
            }
        }
    }
    folders
}

fn read(reader: &str, folders: &[&Folder], workspace: &Workspace) -> Vec<String> {
    match reader {
        "spark" => {
            let statements: Vec<_> =
                folders.iter().flat_map(|folder| [folder.spark_view(), folder.query("v")]).collect();
            spark(workspace, &statements)
                .lines()
                .filter_map(|line| line.strip_prefix("row "))
                .map(str::to_owned)
                .collect()
        }
        "hive" => {
            let rows = |folder: &&Folder| {
                let table = Hive::new_name();
                Hive::shared().rows(&format!("{};; {}", folder.hive_table(&table, workspace), folder.query(&table)))
            };
            folders.iter().flat_map(rows).collect()
        }
        _ => {
            let names: Vec<_> = folders.iter().map(|folder| folder.name.as_str()).collect();
            let script = tests_path("integration/hive/readers/python_readers.py");
            let line = format!("{} {reader} {}", script.display(), names.join(" "));
            let outcome = Invocation::new(interpreter(), &line, &workspace.path("")).run();
            outcome.succeeds().stdout.lines().map(str::to_owned).collect()
        }
    }
}

#[test]
#[ignore = "run by `make test-stores`"]
fn each_reader_finds_every_value() {
    let workspace = Workspace::new();
    let folders = write_folders(&workspace);
    let mut wrong = Vec::new();
    for reader in ["pyarrow", "duckdb", "spark", "hive"] {
        let supported: Vec<_> = folders.iter().filter(|folder| folder.is_supported_by(reader)).collect();
        let lines = read(reader, &supported, &workspace);
        let of_folders = supported.iter().flat_map(|folder| folder.wrong_values(reader, &lines));
        wrong.extend(of_folders.map(|fault| format!("{reader}: {fault}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

//! Makes random jobs of one table, as users write them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{content_of, resolve};
use crate::data::json::typed;
use crate::job::{Checkpoint, Job};
use crate::repository::JobContent;

const NAMES: [&str; 5] = ["orders", "id", "Unit Price", "größe", "顧客"];
const AWKWARD_NAMES: [&str; 18] = [
    "it's",
    "a,b",
    "say \"hi\"",
    "\"quoted\"",
    "`a\"b`",
    " padded ",
    "-x",
    "--table",
    "a=b",
    "a.b.c",
    "50%25 + 1",
    "$HOME",
    "*",
    "#1",
    "back\\slash",
    "no\u{a0}break",
    "two\r\nlines",
    "joined\\\nlines",
];
const NULL_TOKENS: [&str; 8] = ["", "\\N", "NULL", "-", "\"none\"", "n/a ", "\t", "--"];
const DELIMITERS: [char; 8] = [',', '\t', '|', '\u{1}', ' ', '-', '¦', ';'];
const DATABASES: [&str; 4] =
    ["jdbc:postgresql://db/shop", "jdbc:mysql://db/shop", "jdbc:sqlite:/data/my shop.db", "jdbc:h2:tcp://db/shop"];

/// The first `count` that are valid. The same seed gives the same jobs.
pub fn valid_jobs(seed: u64, count: usize) -> Vec<JobContent> {
    let mut maker = Maker { rng: Rng::with_seed(seed), rarity: 1 };
    let valid = (0..count * 4).map(|_| maker.job()).filter(|content| resolve(content).is_ok());
    let jobs: Vec<_> = valid.take(count).collect();
    assert_eq!(jobs.len(), count, "too few of the jobs are valid");
    jobs
}

struct Maker {
    rng: Rng,
    /// One of this many options is set. It differs by job, so that some are plain and some have nearly everything.
    rarity: u8,
}

impl Maker {
    fn job(&mut self) -> JobContent {
        self.rarity = self.pick([3, 6, 12]);
        let mut table = json!({});
        // Sqoop 1 has a database at one end, and so have most jobs.
        let is_import = self.rng.u8(..5) < 3;
        let mut source = match self.rng.u8(..4) {
            _ if is_import => self.database_source(&mut table),
            0 => self.hive(),
            1 if self.rng.u8(..4) == 0 => self.iceberg_source(),
            _ => self.folder_source(&mut table),
        };
        let mut target = match self.rng.u8(..12) {
            0 => self.database_target(&mut table),
            2.. if !is_import => self.database_target(&mut table),
            1 => self.iceberg_target(&mut table),
            2..=5 => self.folder_target(&mut table),
            6..=9 => self.hive_target(&mut table),
            _ => self.cell_target(),
        };
        self.maybe(&mut table, "to", Self::name);
        self.maybe(&mut table, "java_types", |maker| json!({ maker.name(): maker.pick(["String", "BigDecimal"]) }));
        for (side, endpoint) in [("source", &mut source), ("target", &mut target)] {
            for setting in ["format", "compression", "columns", "partition"] {
                if self.sometimes()
                    && endpoint["format"] != "iceberg"
                    && let Some(value) = endpoint.as_object_mut().unwrap().remove(setting)
                {
                    table[side][setting] = value;
                }
            }
        }
        let mut job = json!({ "name": "nightly «é»", "source": source, "target": target });
        if self.rng.bool() {
            job["mode"] = table["mode"].take();
        }
        self.options(&mut job, &table, is_import);

        let name = self.name();
        let mut watermark = None;
        if table["watermark"].is_string() && self.rng.bool() {
            let values = ["1700000000000", "-7", "2020-01-02 03:04:05.0", " it's "];
            watermark = Some(if is_import { self.pick(values) } else { values[0] }.to_owned());
        }
        job["tables"] = json!({ &name: table });
        content_of((typed::<Job>(job).unwrap(), Checkpoint::of(&name, watermark)))
    }

    fn options(&mut self, job: &mut Value, table: &Value, is_import: bool) {
        self.maybe(job, "parallelism", |maker| {
            let splits = maker.pick([1, 2, 16]);
            let mut parallelism = json!({ "splits": splits, "connections": splits });
            maker.one_of(&mut parallelism, "connections", [3]);
            maker.one_of(&mut parallelism, "files", [1, 5]);
            parallelism
        });
        self.maybe(job, "accept", |maker| json!(["rounding", format!("null:{}", maker.name().trim())]));
        self.one_of(job, "strict", [true]);
        self.one_of(job, "validate", [true]);
        self.one_of(job, "time_zone", ["Asia/Tokyo"]);
        self.one_of(job, "executor", ["local", "yarn"]);
        self.maybe(job, "hadoop", |maker| json!({"overrides": {"mapreduce.job.queuename": maker.name()}}));

        let mut safeguards = json!({});
        self.one_of(&mut safeguards, "retries", [0, 9]);
        if safeguards["retries"] == 9 {
            safeguards["wait_for_lock_seconds"] = json!(3600);
        }
        self.one_of(&mut safeguards, "waive_snapshot", [true]);
        self.one_of(&mut safeguards, "max_rows_per_second", [1000]);
        self.one_of(&mut safeguards, "max_bytes_per_second", [u64::MAX]);
        self.one_of(&mut safeguards, "manifest", [false]);
        self.maybe(&mut safeguards, "manifest_root", |maker| format!("/manifests/{}", maker.name()));
        self.maybe(&mut safeguards, "rejects", |maker| json!({"url": format!("/bad/{}", maker.name()), "limit": 7}));
        if is_import {
            self.one_of(&mut safeguards, "resume", [true]);
            self.one_of(&mut safeguards, "allow_schema_change", [true]);
        } else {
            self.one_of(&mut safeguards, "writers", [4]);
            self.one_of(&mut safeguards, "two_phase_commit", [true]);
        }
        if table["watermark"].is_string() {
            self.one_of(&mut safeguards, "lookback_seconds", [0, 7200]);
            self.one_of(&mut safeguards, "wait_for_writers_seconds", [0, 600]);
            self.one_of(&mut safeguards, "ignore_open_transactions", [true]);
            self.one_of(&mut safeguards, "overlap_seconds", [60]);
        }
        job["safeguards"] = safeguards;
    }

    fn database(&mut self) -> Value {
        let mut endpoint = json!({ "url": self.pick(DATABASES), "properties": {} });
        self.maybe(&mut endpoint["properties"], "user", Self::name);
        self.maybe(&mut endpoint["properties"], "ApplicationName", Self::name);
        self.maybe(&mut endpoint, "password", |maker| json!({ "file": format!("/keys/{}", maker.name()) }));
        self.maybe(&mut endpoint, "schema", Self::name);
        endpoint
    }

    fn database_source(&mut self, table: &mut Value) -> Value {
        let mut source = self.database();
        if self.rng.u8(..5) == 0 {
            table["query"] = format!("SELECT * FROM t WHERE {} AND $CONDITIONS", self.condition()).into();
            table["split_by"] = self.pick(["id", "t.\"Id\" % 7"]).into();
            self.one_of(table, "watermark", ["id", "t.\"Changed At\""]);
        } else {
            self.maybe(table, "from", Self::name);
            self.maybe(table, "columns", Self::names);
            self.maybe(table, "where", Self::condition);
            self.maybe(table, "split_by", Self::name);
            if self.rng.u8(..3) == 0 {
                table["watermark"] = self.name().into();
                self.one_of(table, "incremental", ["append", "last_modified"]);
                self.one_of(table, "refuse_text_watermark", [true]);
            }
        }
        self.one_of(&mut source, "split_limit", [1000]);
        self.maybe(&mut source, "boundary", |maker| {
            json!({ "query": format!("SELECT 1, 9 WHERE {}", maker.condition()), "read_null_keys": maker.sometimes() })
        });
        source
    }

    fn database_target(&mut self, table: &mut Value) -> Value {
        let mut target = self.database();
        let mode = self.pick(["append", "append", "update", "upsert", "call"]);
        table["mode"] = mode.into();
        if mode.starts_with("up") {
            table["key"] = self.names().into();
        }
        self.maybe(&mut target, "columns", Self::names);
        self.one_of(&mut target, "skip_unmatched_columns", [true]);
        if mode == "append" && self.rng.bool() {
            let mut stage = json!({ "schema": target["schema"], "name": self.name() });
            self.one_of(&mut stage, "schema", ["staging"]);
            target["stage"] = json!({ "table": stage, "is_cleared": self.rng.bool() });
        }
        target
    }

    fn iceberg(&mut self) -> Value {
        let url = self.pick(["hdfs://lake/tables", "hive:", "thrift://metastore:9083", "https://catalog/api"]);
        json!({ "url": url, "format": "iceberg" })
    }

    fn iceberg_source(&mut self) -> Value {
        let mut source = self.iceberg();
        self.one_of(&mut source, "snapshot", ["audit", "123"]);
        source
    }

    fn iceberg_target(&mut self, table: &mut Value) -> Value {
        let mut target = self.iceberg();
        table["mode"] = self.pick(["create", "replace", "append"]).into();
        self.one_of(&mut target, "compression", ["zstd"]);
        self.one_of(&mut target, "table_properties", [json!({ "write.merge.mode": "merge-on-read" })]);
        target
    }

    fn folder_source(&mut self, table: &mut Value) -> Value {
        let mut source = json!({ "url": self.pick(["hdfs://lake/in", "file:///data/my files/"]) });
        self.maybe(table, "from", Self::path);
        self.one_of(table, "watermark", ["modification_time"]);
        self.maybe(&mut source, "fields", |maker| json!([{ "name": maker.name(), "class": "Long" }]));
        if self.rng.u8(..4) > 0 {
            source["format"] = self.format();
        }
        let mut text = json!({});
        self.one_of(&mut text, "encoding", ["windows-1252"]);
        self.one_of(&mut text, "date_format", ["dd/MM/yyyy", "yyyy-MM-dd'T'HH:mm"]);
        self.one_of(&mut text, "decimal_separator", [',', '.']);
        self.one_of(&mut text, "skip_lines", [0, 2]);
        self.one_of(&mut text, "empty_rows", ["skip", "load"]);
        self.one_of(&mut text, "header_rows", ["skip", "load"]);
        if source["format"]["kind"] == "csv" {
            self.one_of(&mut text, "null_string", NULL_TOKENS);
            self.one_of(&mut text, "null_non_string", NULL_TOKENS);
            self.one_of(&mut text, "escape", ['\\']);
        }
        source["text"] = text;
        source
    }

    fn folder_target(&mut self, table: &mut Value) -> Value {
        let mut target = json!({ "url": self.pick(["hdfs://lake/out", "s3a://lake/é/", "out"]) });
        let mode = self.pick(["create", "create", "fill", "replace", "append", "append", "upsert"]);
        table["mode"] = mode.into();
        if mode == "upsert" {
            table["key"] = self.names().into();
            self.maybe(table, "onto", Self::path);
        }
        self.maybe(table, "to", Self::path);
        if self.rng.u8(..8) > 0 {
            target["format"] = self.format();
        }
        self.one_of(&mut target, "compression", ["none", "gzip", "deflate", "bzip2", "snappy", "lz4", "lzo", "zstd"]);
        self.one_of(&mut target, "naming", ["random"]);
        self.one_of(&mut target, "record", [json!({"package": "com.shop"}), json!({"package": "a", "class": "Row"})]);
        self.one_of(&mut target, "inline_lob_limit", [0, 16 << 20]);
        self.one_of(&mut target, "max_file_bytes", [1 << 20]);
        target
    }

    fn format(&mut self) -> Value {
        let with_kind = |kind: &str, mut settings: Value| {
            settings["kind"] = kind.into();
            settings
        };
        match self.rng.u8(..14) {
            0..=3 => with_kind("sqoop_text", self.text(',')),
            4 | 5 => json!({ "kind": "csv", "delimiter": self.pick(DELIMITERS) }),
            6 => json!({ "kind": self.pick(["sqoop2_csv", "sqoop2_sequence"]), "null_token": self.pick(NULL_TOKENS) }),
            7 => {
                let kind = self.pick(["sqoop_avro", "sqoop_parquet"]);
                let mut format = json!({ "kind": kind, "logical_decimals": self.rng.bool() });
                if format["logical_decimals"] == true && self.rng.bool() {
                    format["default_decimal"] = json!({ "precision": 38, "scale": 10 });
                }
                format
            }
            8 => {
                let text =
                    json!({ "null_string": "", "null_non_string": "", "field_delimiter": self.pick(DELIMITERS) });
                json!({ "kind": "postgres_text", "text": text, "true_and_false": ["t", "FALSE"] })
            }
            9 => json!({ "kind": "mysql_text", "null_string": "NULL", "null_non_string": "NULL", "escape": '\\' }),
            _ => self.pick(["parquet", "avro", "orc", "jsonl", "sqoop_parquet", "sqoop_sequence"]).into(),
        }
    }

    fn text(&mut self, usual_delimiter: char) -> Value {
        let mut text = json!({ "field_delimiter": usual_delimiter });
        self.one_of(&mut text, "field_delimiter", DELIMITERS);
        self.one_of(&mut text, "record_delimiter", ['\r', '\u{1e}']);
        self.one_of(&mut text, "escape", ['\\', '^']);
        self.one_of(&mut text, "null_string", NULL_TOKENS);
        self.one_of(&mut text, "null_non_string", NULL_TOKENS);
        self.one_of(&mut text, "hive_delimiter_replacement", ["", " ", "\\n"]);
        if self.sometimes() {
            text["encloser"] = json!(self.pick(['"', '\'']));
            text["always_enclose"] = self.rng.bool().into();
        }
        text
    }

    fn hive(&mut self) -> Value {
        let mut endpoint = json!({ "url": "hive:" });
        self.maybe(&mut endpoint, "schema", Self::name);
        self.maybe(&mut endpoint, "partition", |maker| {
            let keys = maker.names().into_iter();
            keys.map(|name| json!({ "name": name, "value": (!maker.sometimes()).then(|| maker.name()) }))
                .collect::<Value>()
        });
        endpoint
    }

    fn hive_target(&mut self, table: &mut Value) -> Value {
        let mut target = self.hive();
        table["mode"] = self.pick(["append", "replace"]).into();
        let types = self.pick(["exact", "exact", "sqoop", "sqoop", "sqoop_parquet", "hcatalog"]);
        let mut new_table = json!({ "types": types });
        self.one_of(
            &mut new_table,
            "stanza",
            ["STORED AS ORC", "STORED AS AVRO", "stored as orc tblproperties ('a'='b')"],
        );
        self.maybe(
            &mut new_table,
            "column_types",
            |maker| json!({ maker.name(): maker.pick(["DECIMAL(10,2)", "MAP<STRING,INT>"]) }),
        );
        if self.sometimes() {
            new_table["is_external"] = true.into();
            new_table["location"] = json!(self.rng.bool().then(|| self.path()));
        }
        target["new_table"] = new_table;
        if types == "sqoop" {
            target["sqoop_text"] = self.text('\u{1}');
            target["line_break_replacement"] = target["sqoop_text"]["hive_delimiter_replacement"].clone();
        }
        self.one_of(&mut target, "line_break_replacement", ["", "_"]);
        self.one_of(&mut target, "creation", ["always", "never", "replace"]);
        self.one_of(&mut target, "compression", ["gzip", "snappy"]);
        if self.sometimes() {
            target["kind"] = "hive".into();
            target["url"] = "jdbc:hive2://hive:10000/default".into();
            target["properties"] = json!({ "user": self.name(), "transportMode": "http" });
            self.maybe(&mut target, "staging", Self::path);
            self.one_of(&mut target, "password", [json!({"file": "/keys/hive"})]);
        }
        target
    }

    fn cell_target(&mut self) -> Value {
        let mut target = json!({ "url": "hbase:", "family": self.name() });
        self.maybe(&mut target, "row_key", Self::names);
        self.one_of(&mut target, "create_table", [true]);
        if self.rng.bool() {
            self.one_of(&mut target, "bulk_load", [true]);
            self.one_of(&mut target, "keeps_key_columns", [true]);
            self.one_of(&mut target, "nulls", ["delete", "ignore"]);
            return target;
        }
        target["url"] = self.pick(["accumulo:///", "accumulo://zk1:2181,zk2:2181/lake"]).into();
        self.maybe(&mut target, "properties", |maker| json!({ "user": maker.name() }));
        self.one_of(&mut target, "password", [json!({"file": "/keys/accumulo"})]);
        self.one_of(&mut target, "visibility", ["a&(b|c)"]);
        self.one_of(&mut target, "batch_bytes", [1024]);
        self.one_of(&mut target, "max_latency_ms", [0, 100]);
        target
    }

    fn name(&mut self) -> String {
        if self.rng.u8(..3) == 0 { self.pick(AWKWARD_NAMES) } else { self.pick(NAMES) }.to_owned()
    }

    fn names(&mut self) -> Vec<String> {
        (0..self.rng.u8(1..=2)).map(|_| self.name()).collect()
    }

    fn path(&mut self) -> String {
        format!("{}{}", self.pick(["", "/data/", "hdfs://other/"]), self.name())
    }

    fn condition(&mut self) -> String {
        format!("\"name\" <> '{}'", self.pick(AWKWARD_NAMES).replace('\'', "''"))
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn sometimes(&mut self) -> bool {
        self.rng.u8(..self.rarity) == 0
    }

    fn maybe<T: serde::Serialize>(&mut self, object: &mut Value, field: &str, make: impl FnOnce(&mut Self) -> T) {
        if self.sometimes() {
            object[field] = json!(make(self));
        }
    }

    fn one_of<T: serde::Serialize, const N: usize>(&mut self, object: &mut Value, field: &str, choices: [T; N]) {
        self.maybe(object, field, |maker| maker.pick(choices));
    }
}

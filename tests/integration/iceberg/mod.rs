//! Iceberg's tables, read back by Spark, PyIceberg and DuckDB.

pub mod catalogs;
mod changed_columns;
mod competing_runs;
mod crashes;
mod maintenance;
mod modes;
mod refusals;
mod server;
mod spark_competes;
mod spark_reads;
mod spark_writes;

use serde_json::Value;

use crate::copies::url;
use crate::support::{Database, Gate, IcebergReaders, Invocation, Outcome, Running, Spark, Workspace};

/// `at` shows which rows have changed.
const ITEMS: &str = "CREATE TABLE t(id int PRIMARY KEY, name text, at timestamptz DEFAULT now());
                     INSERT INTO t SELECT n, 'item ' || n, '2024-01-01 00:00Z' FROM generate_series(1, 100) n";
const MERGE_ON_READ: &str = "table_properties: {write.merge.mode: merge-on-read}";

/// The first two columns.
fn names_of(rows: &[String]) -> Vec<String> {
    rows.iter().map(|row| row.split('|').take(2).collect::<Vec<_>>().join("|")).collect()
}

/// A database, and the folder `lake` for its tables.
struct Lake {
    database: Database,
    workspace: Workspace,
}

impl Lake {
    fn new(sql: &str) -> Self {
        Self::on(Database::postgres(), sql)
    }

    fn on(database: Database, sql: &str) -> Self {
        database.execute(sql);
        Self { database, workspace: Workspace::new() }
    }

    fn ladle(&self, line: &str) -> Invocation {
        self.workspace.ladle(line).env("PGPASSWORD", "ladle").env("MYSQL_PWD", "ladle")
    }

    #[track_caller]
    fn copy(&self, flags: &str) -> Outcome {
        self.ladle(&format!("copy {} lake --format iceberg {flags}", url(&self.database))).run()
    }

    /// Writes `job.yaml`. `target` are more of the target's settings, and `more` follows it.
    fn write_job(&self, target: &str, more: &str) -> Invocation {
        self.job_into(&format!("url: lake, {target}"), more)
    }

    fn job_into(&self, target: &str, more: &str) -> Invocation {
        let source = url(&self.database);
        self.workspace
            .write("job.yaml", format!("source: {{url: '{source}'}}\ntarget: {{format: iceberg, {target}}}\n{more}\n"));
        self.ladle("run job.yaml")
    }

    #[track_caller]
    fn run(&self, target: &str, more: &str) -> Outcome {
        self.write_job(target, more).run()
    }

    #[track_caller]
    fn import(&self, flags: &str) -> Outcome {
        self.workspace.import(&self.database, &format!("--table t --target-dir lake/t --format iceberg {flags}"))
    }

    fn location(&self, table: &str) -> String {
        self.workspace.path("lake").join(table).display().to_string()
    }

    /// As PyIceberg and DuckDB both read them.
    #[track_caller]
    fn rows(&self, table: &str) -> Vec<String> {
        IcebergReaders::rows(&self.location(table), "true")
    }

    /// The first two columns of `t`.
    #[track_caller]
    fn names(&self) -> Vec<String> {
        names_of(&self.rows("t"))
    }

    fn names_in_source(&self) -> Vec<String> {
        let mut names = self.database.rows("SELECT id, name FROM t");
        names.sort();
        names
    }

    #[track_caller]
    fn equals_its_source(&self) {
        assert_eq!(self.names(), self.names_in_source());
    }

    /// Loads `t` in every mode. `job` gives a run of a job with these tables, and `names` reads a table's ids and names.
    #[track_caller]
    fn follows_in_every_mode(&self, job: impl Fn(&str) -> Invocation, names: impl Fn(&str) -> Vec<String>) {
        let tables = "tables: {t: {mode: merge, watermark: at, partition_by: ['bucket(2, id)']}, whole: {from: t},
                               log: {from: t, mode: append, watermark: id}, kept: {from: t, mode: upsert}}";
        job(tables).run().succeeds().never_says("WARN");
        let first = self.names_in_source();
        self.database.execute(
            "UPDATE t SET name = 'new', at = now() WHERE id = 1; DELETE FROM t WHERE id = 2; ALTER TABLE t ADD n int;
             INSERT INTO t VALUES (101, 'more')",
        );
        job(tables).run().succeeds().never_says("could not");
        self.database.execute("UPDATE t SET name = 'newer', at = now() WHERE id = 1");
        job(tables).run().succeeds().never_says("WARN");
        let with = |mut rows: Vec<String>, row: &str| {
            rows.push(row.to_owned());
            rows.sort();
            rows
        };
        assert_eq!(names("t"), self.names_in_source());
        assert_eq!(names("whole"), self.names_in_source());
        assert_eq!(names("log"), with(first, "101|more"));
        assert_eq!(names("kept"), with(self.names_in_source(), "2|item 2"));
    }

    /// Starts an import that stays in the middle of its reading until the gate is dropped.
    fn held_import(&self, flags: &str) -> (Gate<'_>, Running) {
        let gate = Gate::close(&self.database, 50);
        let line = format!("import {} --table t --where 'gate(id)' -m 1 {flags}", self.database.login());
        let run = self
            .ladle(&format!("{line} --target-dir lake/t --format iceberg"))
            .env("XDG_STATE_HOME", self.workspace.path("held"))
            .spawn();
        gate.await_query();
        (gate, run)
    }

    fn data_files(&self, table: &str) -> Vec<String> {
        IcebergReaders::files(&self.location(table), "true")
    }

    /// The current metadata file.
    fn metadata(&self, table: &str) -> Value {
        let read = |name: &str| std::fs::read_to_string(format!("{}/metadata/{name}", self.location(table))).unwrap();
        serde_json::from_str(&read(&format!("v{}.metadata.json", read("version-hint.text")))).unwrap()
    }

    /// Those of its snapshots, the oldest first.
    fn operations(&self, table: &str) -> Vec<String> {
        let operation = |snapshot: &Value| snapshot["summary"]["operation"].as_str().unwrap().to_owned();
        self.metadata(table)["snapshots"].as_array().unwrap().iter().map(operation).collect()
    }

    /// Its tables are `{c}.NAME`.
    fn spark(&self) -> Spark {
        Spark::with_catalog(&[("type", "hadoop"), ("warehouse", &format!("file://{}", self.location("")))])
    }
}

//! The mode `changes`: a target that follows the log of PostgreSQL, MySQL or MariaDB.

mod batches;
mod columns;
mod gaps;
mod history;
mod mysql;
mod postgres;
mod readiness;
mod rows;
mod server;

use std::path::Path;

use serde_json::Value;

use crate::copies::url;
use crate::support::{Database, IcebergReaders, Invocation, Outcome, Workspace, pyarrow};

pub enum Target {
    Parquet,
    Iceberg,
    Database(Database),
}

impl Target {
    pub const KINDS: usize = 5;

    pub fn of_kind(kind: usize) -> Self {
        match kind % Self::KINDS {
            0 => Self::Parquet,
            1 => Self::Iceberg,
            2 => Self::Database(Database::postgres()),
            3 => Self::Database(Database::mariadb()),
            _ => Self::Database(Database::sqlite()),
        }
    }

    pub fn of_each_kind() -> impl Iterator<Item = Self> {
        (0..Self::KINDS).map(Self::of_kind)
    }

    fn in_job(&self) -> String {
        match self {
            Self::Parquet => "{url: ./lake}".to_owned(),
            Self::Iceberg => "{url: ./lake, format: iceberg}".to_owned(),
            Self::Database(database) => format!("{{url: '{}'}}", url(database)),
        }
    }
}

/// A job file in the mode changes, with its two ends.
pub struct Mirror<'a> {
    pub workspace: Workspace,
    pub source: &'a Database,
    pub target: Target,
}

impl<'a> Mirror<'a> {
    pub fn new(source: &'a Database, target: Target) -> Self {
        Self::with(source, target, "")
    }

    /// `more` follows the mode.
    pub fn with(source: &'a Database, target: Target, more: &str) -> Self {
        let mirror = Self { workspace: Workspace::new(), source, target };
        mirror.set_job(more);
        mirror
    }

    pub fn set_job(&self, more: &str) {
        let (source, target) = (url(self.source), self.target.in_job());
        let job = format!("name: shop\nsource: {{url: '{source}'}}\ntarget: {target}\nmode: changes\n{more}\n");
        self.workspace.write("job.yaml", job);
    }

    pub fn ladle(&self, line: &str) -> Invocation {
        let passwords = [("PGPASSWORD", "ladle"), ("MYSQL_PWD", "ladle"), ("MASK_KEY", "a secret key of some length")];
        self.workspace.ladle(line).envs(passwords)
    }

    pub fn run(&self, flags: &str) -> Outcome {
        self.ladle(&format!("run job.yaml {flags}")).run()
    }

    /// Runs the job, and tells what it has done to each table, as in `orders changed 3 -1`.
    #[track_caller]
    pub fn catch_up(&self) -> Vec<String> {
        let summary: Value = serde_json::from_str(&self.run("--json").succeeds().stdout).unwrap();
        let line = |table: &Value| {
            let deleted = table["deleted_rows"].as_u64().filter(|rows| *rows > 0).map(|rows| format!(" -{rows}"));
            format!("{} {} {}{}", table["name"], table["change"], table["rows"], deleted.unwrap_or_default())
        };
        summary["tables"].as_array().unwrap().iter().map(|table| line(table).replace('"', "")).collect()
    }

    /// Sorted, and as a reader other than Ladle sees them. A folder gives all its columns.
    #[track_caller]
    pub fn rows(&self, table: &str, columns: &str) -> Vec<String> {
        let folder = self.workspace.path(&format!("lake/{table}"));
        let rows = match &self.target {
            Target::Database(database) => database.rows(&format!("SELECT {columns} FROM {table}")),
            Target::Iceberg => in_order(IcebergReaders::rows(folder.to_str().unwrap(), "true"), &folder, columns),
            Target::Parquet => self.workspace.dataset(&format!("lake/{table}")).records,
        };
        sorted(rows.iter().map(|row| row.replace("None", "NULL")).collect())
    }

    /// For a folder whose files may have different columns.
    pub fn rows_by_name(&self, table: &str, columns: &str) -> Vec<String> {
        let code = format!(
            "import glob\nfor name in glob.glob('lake/{table}/*.parquet'):\n for row in pq.read_table(name).to_pylist():\n  \
             print(*[row.get(column) for column in '{columns}'.split(', ')], sep='|')"
        );
        sorted(pyarrow(&self.workspace, &code).lines().map(|row| row.replace("None", "NULL")).collect())
    }

    /// For tables of whole numbers and plain text.
    #[track_caller]
    pub fn assert_equal(&self, tables: &[&str]) {
        for table in tables {
            let schema = if self.source.is_postgres() { "current_schema()" } else { "database()" };
            let columns = self.source.rows(&format!(
                "SELECT column_name FROM information_schema.columns
                 WHERE table_schema = {schema} AND table_name = '{table}' ORDER BY ordinal_position"
            ));
            let columns = columns.join(", ");
            let wanted = sorted(self.source.rows(&format!("SELECT {columns} FROM {table}")));
            let found = self.rows(table, &columns);
            let difference = found.iter().zip(&wanted).find(|(found, wanted)| found != wanted);
            let target = self.target.in_job();
            assert_eq!((difference, found.len()), (None, wanted.len()), "{table} ({columns}) in {target}");
        }
    }
}

/// A column that an Iceberg table gains comes last there.
fn in_order(rows: Vec<String>, table: &Path, columns: &str) -> Vec<String> {
    let read = |name: &str| std::fs::read_to_string(table.join("metadata").join(name)).unwrap();
    let metadata: Value =
        serde_json::from_str(&read(&format!("v{}.metadata.json", read("version-hint.text").trim()))).unwrap();
    let is_current = |schema: &&Value| schema["schema-id"] == metadata["current-schema-id"];
    let fields = metadata["schemas"].as_array().unwrap().iter().find(is_current).unwrap()["fields"].as_array().unwrap();
    let positions =
        Vec::from_iter(columns.split(", ").map(|name| fields.iter().position(|it| it["name"] == name).unwrap()));
    let reorder = |row: String| {
        let values = Vec::from_iter(row.split('|'));
        Vec::from_iter(positions.iter().map(|position| values[*position])).join("|")
    };
    rows.into_iter().map(reorder).collect()
}

pub fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// The names of a PostgreSQL database's slots, and then those of its publications.
pub fn kept_for_jobs(source: &Database) -> Vec<String> {
    source.rows(
        "SELECT slot_name FROM pg_replication_slots WHERE database = current_database();
         SELECT pubname FROM pg_publication",
    )
}

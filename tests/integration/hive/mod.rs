//! Hive and HCatalog. `make test` has the main paths, and `make test-stores` runs the others too.

mod competing_runs;
mod failures;
mod formats;
mod imports;
mod jobs;
mod on_s3;
mod other_writers;
mod partitions;
mod schemas;
mod security;
mod server_urls;
mod staging;
mod transactions;
mod warehouses;

use crate::support::{Database, Hive, Invocation, Outcome, Workspace};

/// A database, and a name for a table of Hive's, which `{h}` stands for.
struct Scene {
    hive: Hive,
    database: Database,
    workspace: Workspace,
    name: String,
}

impl Scene {
    fn new(sql: &str) -> Self {
        Self::on(Hive::shared(), Database::postgres(), sql)
    }

    fn on_cluster(sql: &str) -> Self {
        Self::on(Hive::cluster(), Database::postgres(), sql)
    }

    fn on(hive: Hive, database: Database, sql: &str) -> Self {
        database.execute(sql);
        Self { hive, database, workspace: Workspace::new(), name: Hive::new_name() }
    }

    /// In Hive's time zone.
    fn ladle(&self, tool: &str, flags: &str) -> Invocation {
        let line = format!("{tool} {} {flags}", self.database.login()).replace("{h}", &self.name);
        self.workspace.ladle(&line).env("HIVE_CONF_DIR", self.hive.conf_dir()).env("TZ", "America/Denver")
    }

    #[track_caller]
    fn import(&self, flags: &str) -> Outcome {
        self.ladle("import", &format!("--table t {flags}")).run()
    }

    #[track_caller]
    fn export(&self, flags: &str) -> Outcome {
        self.ladle("export", &format!("--table u --hcatalog-table {{h}} {flags}")).run()
    }

    #[track_caller]
    fn rows(&self, statements: &str) -> Vec<String> {
        self.hive.rows(&statements.replace("{h}", &self.name))
    }

    /// `name|type` for each column, in the order of the names.
    fn columns(&self) -> Vec<String> {
        self.rows("DESCRIBE {h}").iter().map(|line| line.trim_end_matches('|').to_owned()).collect()
    }

    fn property(&self, partition: &str, name: &str) -> Option<String> {
        let lines = self.rows(&format!("DESCRIBE FORMATTED {{h}} {partition}"));
        let value = |line: &String| {
            let mut cells = line.split('|').map(str::trim).skip_while(|cell| cell.trim_end_matches(':') != name);
            cells.nth(1).map(str::to_owned)
        };
        lines.iter().find_map(value)
    }

    /// All that the table has in the warehouse, with the stages beside it that no test can tell from another's left out.
    fn files(&self) -> Vec<String> {
        let folder = self.hive.warehouse().join(&self.name);
        if folder.exists() { self.workspace.tree(folder.to_str().unwrap()) } else { Vec::new() }
    }
}

#[test]
fn hive_reads_a_plain_import_and_an_hcatalog_one_which_an_export_brings_back() {
    let scene = Scene::new(
        r#"CREATE TABLE t(id int PRIMARY KEY, "Unit Price" numeric(6,2), note text, at timestamp);
           INSERT INTO t VALUES (1, 1.5, E'a\nb', '2024-07-01 12:00:00.25'), (2, NULL, NULL, NULL);
           CREATE TABLE u (LIKE t)"#,
    );
    let run = scene.import(
        r"--hive-import --hive-table {h}_text --hive-drop-import-delims --null-string '\\N' --null-non-string '\\N'",
    );
    run.succeeds().says("Retrieved 2 records.").says("Hive import complete.");
    assert_eq!(scene.rows("SELECT * FROM {h}_text"), ["1|1.5|ab|2024-07-01 12:00:00.25", "2|NULL|NULL|NULL"]);

    scene.import("--hcatalog-table {h} --create-hcatalog-table").succeeds();
    assert_eq!(scene.columns(), ["at|string", "id|int", "note|string", "unit price|decimal(6,2)"]);
    assert_eq!(scene.rows("SELECT * FROM {h}"), [r"1|1.50|a\nb|2024-07-01 12:00:00.25", "2|NULL|NULL|NULL"]);
    scene.export("").succeeds().says("Exported 2 records.");
    assert_eq!(scene.database.rows("TABLE t EXCEPT TABLE u"), [""; 0]);
}

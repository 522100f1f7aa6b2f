//! HBase and Accumulo. `make test` has all but the test of Kerberos, which `make test-stores` runs too.

mod accumulo;
mod hbase;

use crate::support::{CellStore, Database, Hive, Invocation, Outcome, Workspace};

const AWKWARD: &str = r#"CREATE TABLE t(id int PRIMARY KEY, "Unit Price" numeric(12,10), note text, raw bytea, at timestamp);
    INSERT INTO t VALUES (1, 0.00000005, E'a\nb é', '\xdead', '2024-07-01 12:00:00'), (2, NULL, '', NULL, NULL)"#;

/// A database, and a name for a table of the store's, which `{h}` stands for.
struct Scene {
    store: CellStore,
    database: Database,
    workspace: Workspace,
    name: String,
}

impl Scene {
    fn new(store: CellStore, sql: &str) -> Self {
        let database = Database::postgres();
        database.execute(sql);
        Self { store, database, workspace: Workspace::new(), name: Hive::new_name() }
    }

    fn ladle(&self, line: &str) -> Invocation {
        let line = line.replace("{h}", &self.name).replace("{login}", &self.database.login());
        self.workspace.ladle(&line).envs(self.store.environment())
    }

    #[track_caller]
    fn import(&self, flags: &str) -> Outcome {
        self.ladle(&format!("import {{login}} --table t {flags}")).run()
    }

    #[track_caller]
    fn cells(&self) -> Vec<String> {
        self.store.rows(&format!("scan {}", self.name))
    }
}

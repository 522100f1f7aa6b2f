//! What a load does to a table: its rows, its counts, and the places of its errors.

mod keys;
mod partial_rows;
mod places;
mod scans;
mod sessions;
mod skipped_rows;

use crate::support::{Database, Outcome, Workspace};

const UPDATE: &str = "--update-key k";
const UPSERT: &str = "--update-key k --update-mode allowinsert";

/// A database, and one of the ways in which rows get into it.
struct Way {
    database: Database,
    login: String,
}

impl Way {
    fn of(database: Database) -> Self {
        Self { login: database.login(), database }
    }

    fn through_a_driver(database: Database) -> Self {
        Self { login: crate::bridge::login(&database), database }
    }

    /// As a user who may make no temporary table.
    fn row_by_row() -> Self {
        let database = Database::mariadb();
        let user = format!("row_by_row_{}", database.name());
        database.execute(&format!(
            "CREATE USER {user} IDENTIFIED BY 'p'; GRANT SELECT, INSERT, UPDATE, EXECUTE ON {}.* TO {user}",
            database.name()
        ));
        Self { login: format!("--connect {} --username {user} --password p", database.url()), database }
    }

    fn native() -> Vec<Self> {
        let usual = Database::of_each_kind().into_iter().chain([Database::mariadb_without_local_infile()]);
        usual.map(Self::of).chain([Self::row_by_row()]).collect()
    }

    fn all() -> Vec<Self> {
        Self::native()
            .into_iter()
            .chain([Database::postgres(), Database::mariadb()].map(Self::through_a_driver))
            .collect()
    }

    fn ladle(&self, workspace: &Workspace, flags: &str) -> crate::support::Invocation {
        let line = format!("export {} --export-dir in {flags}", self.login);
        if self.login.ends_with("--bridge") { crate::bridge::ladle(workspace, &line) } else { workspace.ladle(&line) }
    }

    /// Of these lines, into the table `t`.
    #[track_caller]
    fn export(&self, lines: &str, flags: &str) -> Outcome {
        let workspace = Workspace::new();
        workspace.write("in", lines);
        self.ladle(&workspace, &format!("--table t {flags}")).run()
    }

    #[track_caller]
    fn has_rows(&self, wanted: &[&str]) {
        let mut rows = self.database.rows("SELECT * FROM t");
        rows.sort();
        assert_eq!(rows, wanted, "{}", self.login);
    }
}

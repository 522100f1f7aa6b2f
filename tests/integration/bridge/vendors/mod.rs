//! The vendors whose servers cannot be had: their real drivers where a stand-in will do, and else their habits on H2.

mod habits;
mod sql_server;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Embedded, drivers, ladle, with_java};
use crate::support::{Database, Invocation, Outcome, Workspace, jars, tests_path};

/// Runs `ladle` with only the driver of this profile of the pom.
fn with_driver(workspace: &Workspace, profile: &str, line: &str) -> Invocation {
    let folder = jars("integration/bridge/vendors/pom.xml", Some(profile));
    with_java(workspace.ladle(line)).env("HADOOP_CLASSPATH", folder.join("*"))
}

/// The folder of the compiled `QuirkyDriver`.
fn quirky_driver() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("quirky-driver");
        let source = tests_path("integration/bridge/vendors/QuirkyDriver.java");
        let line = format!("-cp '{}/*' -d '{}' '{}'", drivers().display(), folder.display(), source.display());
        Invocation::new("javac", &line, &tests_path("")).run().succeeds();
        folder
    })
}

impl Embedded {
    /// The URL and the flags that reach this H2 database through a driver with one of `QuirkyDriver`'s habits.
    pub(super) fn login_with_habit(&self, habit: &str) -> String {
        let url = self.url.replace("jdbc:h2:", &format!("jdbc:quirky:{habit}:"));
        format!("'{url}' --driver QuirkyDriver --libjars '{}' {}", quirky_driver().display(), self.flags)
    }

    #[track_caller]
    fn run_with_habit(&self, habit: &str, tool: &str, flags: &str) -> Outcome {
        ladle(&self.workspace, &format!("{tool} --connect {} {flags}", self.login_with_habit(habit))).run()
    }
}

#[test]
fn mysqls_own_driver_exports_and_reads_increments() {
    let (database, workspace) = (Database::mariadb().with_rows(2), Workspace::new());
    let run = |tool: &str, flags: &str| {
        with_driver(&workspace, "mysql", &format!("{tool} {} --bridge --table t {flags}", database.login())).run()
    };
    workspace.write("rows/part", "2,7\n3,8\n");
    run("export", "--export-dir rows --update-key id --update-mode allowinsert").succeeds();
    assert_eq!(database.rows("SELECT * FROM t ORDER BY id"), ["1|0", "2|7", "3|8"]);
    run("import", "--incremental append --check-column id --last-value 1").succeeds().says("--last-value 3");
    workspace.dataset("t").has_lines(["2,7", "3,8"]);

    database.execute("ALTER TABLE t ADD at datetime(3)");
    workspace.write("rows/part", "4,0,2024-01-01 10:00:00.1234\n");
    run("export", "--export-dir rows").fails_with("fewer digits of a second");
    workspace.write("rows/part", "4,0,2024-01-01 10:00:00.123\n");
    run("export", "--export-dir rows").succeeds();
    assert_eq!(database.rows("SELECT at FROM t WHERE id = 4"), ["2024-01-01 10:00:00.123"]);
}

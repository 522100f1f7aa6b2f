//! Databases through their JDBC drivers.

mod check_database;
mod child;
mod daemon;
mod dialects;
mod engines;
mod in_process;
mod servers;
mod vendors;

use std::path::PathBuf;

pub use self::servers::login;
use crate::support::{Invocation, Outcome, Workspace, bridge_jar, jars, tests_path};

/// A folder of the drivers of PostgreSQL, MariaDB, Derby, HSQLDB and H2.
fn drivers() -> PathBuf {
    jars("integration/bridge/pom.xml", None)
}

/// The JVMs of a test are too short-lived for the slower compiler.
fn with_java(invocation: Invocation) -> Invocation {
    invocation.env("LADLE_BRIDGE_JAR", bridge_jar()).env("LADLE_JAVA_OPTS", "-XX:TieredStopAtLevel=1")
}

pub fn ladle(workspace: &Workspace, line: &str) -> Invocation {
    with_java(workspace.ladle(line)).env("HADOOP_CLASSPATH", drivers().join("*"))
}

/// A database in files of the workspace, which one JVM at a time has open.
struct Embedded {
    workspace: Workspace,
    url: String,
    flags: String,
}

impl Embedded {
    /// `{}` in the URL stands for a path.
    fn new(url: &str, flags: &str, statements: &str) -> Self {
        let workspace = Workspace::new();
        let url = url.replace("{}", workspace.path("db").to_str().unwrap());
        let database = Self { workspace, url, flags: flags.to_owned() };
        database.rows(statements);
        database
    }

    /// Through plain JDBC, each as `a|b|NULL`. A statement ends with `;;`.
    #[track_caller]
    fn rows(&self, statements: &str) -> Vec<String> {
        self.workspace.write("script.sql", statements);
        let line = format!(
            "-XX:TieredStopAtLevel=1 -Duser.timezone=UTC -cp '{}/*' '{}' '{}' script.sql",
            drivers().display(),
            tests_path("integration/bridge/Script.java").display(),
            self.url
        );
        let run = Invocation::new("java", &line, &self.workspace.path("")).run();
        run.succeeds().stdout.lines().map(str::to_owned).collect()
    }

    fn ladle(&self, tool: &str, flags: &str) -> Invocation {
        ladle(&self.workspace, &format!("{tool} --connect '{}' {} {flags}", self.url, self.flags))
    }

    #[track_caller]
    fn run(&self, tool: &str, flags: &str) -> Outcome {
        self.ladle(tool, flags).run()
    }
}

//! YARN, and HDFS as real clusters have it. `make test` has the main paths, and `make test-cluster` runs the others too.

mod hdfs;
mod yarn;

use crate::support::{Database, Hdfs, Hive, Invocation, Kdc, Tickets, Workspace};

/// Alice at an edge node, with a table `t` and a folder in her home, which `{}` stands for.
struct Edge {
    hdfs: Hdfs,
    database: Database,
    workspace: Workspace,
    tickets: Tickets,
    folder: String,
}

impl Edge {
    fn new(hdfs: Hdfs, database: Database) -> Self {
        let (tickets, folder) = (Kdc::shared().kinit("alice"), format!("/user/alice/{}", Hive::new_name()));
        Self { hdfs, database, workspace: Workspace::new(), tickets, folder }
    }

    fn ladle(&self, line: &str) -> Invocation {
        let line = line.replace("{db}", &self.database.login()).replace("{}", &self.folder);
        self.workspace.ladle(&line).env("HADOOP_CONF_DIR", self.hdfs.conf_dir()).envs(self.tickets.environment())
    }

    /// One of Hadoop's own tools, as the superuser.
    #[track_caller]
    fn admin(&self, tool: &str, line: &str) -> String {
        self.hdfs.tool(tool, &line.replace("{}", &self.folder), None).succeeds().stdout.clone()
    }

    /// Hadoop's own client, as alice, finds exactly the table's rows there.
    #[track_caller]
    fn assert_rows(&self, pattern: &str) {
        let read =
            self.hdfs.tool("fs.FsShell", &format!("-cat {}", pattern.replace("{}", &self.folder)), Some(&self.tickets));
        let mut lines: Vec<_> =
            read.succeeds().stdout.lines().map(|line| line.replace(',', "|").replace('\'', "")).collect();
        let mut wanted = self.database.rows("SELECT * FROM t");
        lines.sort();
        wanted.sort();
        assert!(lines == wanted, "{} lines are not the {} rows", lines.len(), wanted.len());
    }
}

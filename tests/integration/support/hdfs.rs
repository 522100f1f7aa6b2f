use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::kdc::{Kdc, Tickets};
use super::process::{Invocation, Outcome};
use super::service::{Instance, Service};
use super::setup::tests_path;
use super::wait::wait_until;

/// The one HDFS that all tests share, so each test keeps to paths of its own.
/// It has `/tmp`, and a home under `/user` for `alice`, `bob`, `ladle` and the login user.
#[derive(Clone, Copy)]
pub struct Hdfs {
    instance: &'static Instance,
}

impl Hdfs {
    pub fn shared() -> Self {
        static HDFS: Service = Service::new("hdfs", 2);
        Self { instance: HDFS.get(&[]) }
    }

    /// Another, which wants Kerberos and encrypts. There `ladle` may act for alice and bob, and not for carol.
    pub fn with_kerberos() -> Self {
        static HDFS: Service = Service::new("hdfs", 2);
        Self { instance: HDFS.get(&[("KDC", Kdc::shared().folder)]) }
    }

    /// A third, for the one test that restarts it.
    pub fn for_faults() -> Self {
        static HDFS: Service = Service::new("hdfs", 2);
        Self { instance: HDFS.get(&[]) }
    }

    /// Its NameNode still offers the dead one of two DataNodes.
    pub fn with_a_dead_data_node() -> Self {
        static HDFS: Service = Service::new("hdfs-ailing", 2);
        Self { instance: HDFS.get(&[]) }
    }

    /// For the one test that restarts its `datanode`, which then has another port.
    pub fn whose_data_node_moves() -> Self {
        static HDFS: Service = Service::new("hdfs", 2);
        Self { instance: HDFS.get(&[]) }
    }

    /// With Kerberos, the NameNodes `one` and `two`, five DataNodes and a KMS.
    pub fn with_failover() -> Self {
        static HDFS: Service = Service::new("hdfs-ha", 5);
        Self { instance: HDFS.get(&[("KDC", Kdc::shared().folder)]) }
    }

    /// With Kerberos, and the two levels below privacy.
    pub fn with_weaker_protections() -> [Self; 2] {
        static LEVELS: [Service; 2] = [
            Service::new("hdfs", 2).with_options(&["authentication"]),
            Service::new("hdfs", 2).with_options(&["integrity"]),
        ];
        LEVELS.each_ref().map(|level| Self { instance: level.get(&[("KDC", Kdc::shared().folder)]) })
    }

    pub fn crash_and_restart(&self, server: &str) {
        self.instance.crash_and_restart(server);
    }

    pub fn wait_until_writable(&self) {
        let has_data_node = || self.web("PUT", "/tmp/probe", "CREATE&overwrite=true", b"1").is_ok();
        wait_until("HDFS takes writes", has_data_node);
    }

    pub fn port(&self) -> u16 {
        self.instance.ports[0]
    }

    /// `hdfs://localhost:PORT`
    pub fn url(&self) -> String {
        format!("hdfs://localhost:{}", self.port())
    }

    /// WebHDFS spares the start of a JVM. Not for the HDFS with Kerberos.
    fn web(&self, method: &str, path: &str, operation: &str, body: &[u8]) -> Result<Vec<u8>, ureq::Error> {
        let agent = ureq::Agent::config_builder().proxy(None).max_redirects(0).build().new_agent();
        let send = |url: &str, body| agent.run(ureq::http::Request::builder().method(method).uri(url).body(body)?);
        let mut reply = send(
            &format!("http://localhost:{}/webhdfs/v1{path}?op={operation}&user.name=hdfs", self.instance.ports[1]),
            &[][..],
        )?;
        if let Some(data_node) = reply.headers().get("location").filter(|_| reply.status().is_redirection()) {
            reply = send(data_node.to_str().unwrap(), body)?;
        }
        reply.body_mut().read_to_vec()
    }

    pub fn upload(&self, path: &str, content: &[u8]) {
        self.web("PUT", path, "CREATE", content).unwrap();
    }

    /// Writes a file whose writer has flushed it, and has not closed it.
    pub fn leave_open(&self, path: &str, text: &str) {
        let line =
            format!("@jvm.options '{}' {path} '{text}'", tests_path("services/hadoop/FlushedFile.java").display());
        Invocation::new("java", &line, &self.instance.folder).env("HADOOP_USER_NAME", "hdfs").run().succeeds();
    }

    /// Makes the folder too.
    pub fn set_acl(&self, folder: &str, entries: &str) {
        self.web("PUT", folder, "MKDIRS", &[]).unwrap();
        self.web("PUT", folder, &format!("SETACL&aclspec={entries}"), &[]).unwrap();
    }

    /// With all that is in it, hidden or not.
    pub fn download(&self, folder: &str, into: &Path) {
        fs::create_dir_all(into).unwrap();
        let listing: Value = serde_json::from_slice(&self.web("GET", folder, "LISTSTATUS", &[]).unwrap()).unwrap();
        for entry in listing["FileStatuses"]["FileStatus"].as_array().unwrap() {
            let name = entry["pathSuffix"].as_str().unwrap();
            match (format!("{folder}/{name}"), entry["type"] == "DIRECTORY") {
                (path, true) => self.download(&path, &into.join(name)),
                (path, false) => fs::write(into.join(name), self.web("GET", &path, "OPEN", &[]).unwrap()).unwrap(),
            }
        }
    }

    /// What `HADOOP_CONF_DIR` should name.
    pub fn conf_dir(&self) -> PathBuf {
        self.instance.folder.join("conf")
    }

    /// Runs `hadoop fs LINE` with Hadoop's own client, as the superuser. Local paths must be absolute.
    #[track_caller]
    pub fn fs(&self, line: &str) -> Outcome {
        self.tool("fs.FsShell", line, None)
    }

    /// `class` is below `org.apache.hadoop`. Without tickets it runs as the superuser.
    #[track_caller]
    pub fn tool(&self, class: &str, line: &str, tickets: Option<&Tickets>) -> Outcome {
        let java =
            Invocation::new("java", &format!("@jvm.options org.apache.hadoop.{class} {line}"), &self.instance.folder);
        match tickets {
            Some(tickets) => java.envs(tickets.environment()).run(),
            None => java
                .env("HADOOP_USER_NAME", "hdfs")
                .env("KRB5CCNAME", self.instance.folder.join("superuser.tickets"))
                .run(),
        }
    }
}

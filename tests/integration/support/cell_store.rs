//! A real HBase or Accumulo, read through its own client.

use std::path::PathBuf;

use super::java_client::JavaClient;
use super::kdc::Kdc;
use super::service::{Instance, Service};
use super::setup::bridge_jar;

#[derive(Clone, Copy)]
pub struct CellStore {
    name: &'static str,
    instance: &'static Instance,
    client: &'static JavaClient,
    has_kerberos: bool,
}

impl CellStore {
    pub fn hbase() -> Self {
        static STORE: (Service, JavaClient) = (Service::new("hbase", 3), JavaClient::new());
        Self { name: "hbase", instance: STORE.0.get(&[]), client: &STORE.1, has_kerberos: false }
    }

    /// As old as that of HDP 3.
    pub fn hbase_2_0() -> Self {
        static STORE: (Service, JavaClient) = (Service::new("hbase", 3).with_options(&["2.0"]), JavaClient::new());
        Self { name: "hbase", instance: STORE.0.get(&[]), client: &STORE.1, has_kerberos: false }
    }

    pub fn hbase_with_kerberos() -> Self {
        static STORE: (Service, JavaClient) = (Service::new("hbase", 3), JavaClient::new());
        let instance = STORE.0.get(&[("KDC", Kdc::shared().folder)]);
        Self { name: "hbase", instance, client: &STORE.1, has_kerberos: true }
    }

    pub fn accumulo() -> Self {
        static STORE: (Service, JavaClient) = (Service::new("accumulo", 4), JavaClient::new());
        Self { name: "accumulo", instance: STORE.0.get(&[]), client: &STORE.1, has_kerberos: false }
    }

    pub fn zookeeper(&self) -> String {
        format!("127.0.0.1:{}", self.instance.ports[0])
    }

    pub fn folder(&self) -> PathBuf {
        self.instance.folder.clone()
    }

    /// What Ladle needs to find it.
    pub fn environment(&self) -> [(&'static str, PathBuf); 3] {
        let home = if self.name == "hbase" { "HBASE_HOME" } else { "ACCUMULO_HOME" };
        [(home, self.folder()), ("HADOOP_CONF_DIR", self.folder().join("conf")), ("LADLE_BRIDGE_JAR", bridge_jar())]
    }

    /// The `Client.java` of its server lists the commands.
    #[track_caller]
    pub fn rows(&self, commands: &str) -> Vec<String> {
        let source = format!("{}-server/Client.java", self.name);
        self.client.rows(commands, || JavaClient::command(&self.instance.folder, &source, self.has_kerberos))
    }
}

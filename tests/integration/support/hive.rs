//! A real Hive, asked through its own JDBC driver.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::certificates::Certificates;
use super::java_client::JavaClient;
use super::kdc::Kdc;
use super::s3::S3;
use super::service::{Instance, Service};

/// Its clock is Denver's.
#[derive(Clone, Copy)]
pub struct Hive {
    instance: &'static Instance,
    client: &'static JavaClient,
    has_kerberos: bool,
}

impl Hive {
    pub fn shared() -> Self {
        static HIVE: (Service, JavaClient) = (Service::new("hive", 2), JavaClient::new());
        Self { instance: HIVE.0.get(&[]), client: &HIVE.1, has_kerberos: false }
    }

    pub fn with_kerberos() -> Self {
        static HIVE: (Service, JavaClient) = (Service::new("hive", 2), JavaClient::new());
        Self { instance: HIVE.0.get(&[("KDC", Kdc::shared().folder)]), client: &HIVE.1, has_kerberos: true }
    }

    /// Only their Metastores, so there is no [`Self::rows`].
    pub fn two_and_three() -> [Self; 2] {
        static OLD: [Service; 2] =
            [Service::new("hive", 2).with_options(&["2"]), Service::new("hive", 2).with_options(&["3"])];
        static NONE: JavaClient = JavaClient::new();
        OLD.each_ref().map(|service| Self { instance: service.get(&[]), client: &NONE, has_kerberos: false })
    }

    /// Only a Metastore, with the settings of HDP 3.
    pub fn strict_three() -> Self {
        static HIVE: Service = Service::new("hive", 2).with_options(&[
            "3",
            "hive.strict.managed.tables=true",
            "hive.metastore.warehouse.external.dir=${hive.metastore.warehouse.dir}/../external",
        ]);
        static NONE: JavaClient = JavaClient::new();
        Self { instance: HIVE.get(&[]), client: &NONE, has_kerberos: false }
    }

    /// Only a Metastore, which has the tables for locks. Spark's own client cannot talk to that of Hive 4.
    pub fn three_with_locks() -> Self {
        static HIVE: Service = Service::new("hive", 2).with_options(&["3", "test.has.locks=true"]);
        static NONE: JavaClient = JavaClient::new();
        Self { instance: HIVE.get(&[]), client: &NONE, has_kerberos: false }
    }

    /// With transactions, a ZooKeeper, every transport, and the keys of [`S3::shared`].
    pub fn cluster() -> Self {
        static HIVE: (Service, JavaClient) = (Service::new("hive-cluster", 7), JavaClient::new());
        let s3 = S3::shared().endpoint();
        let instance = HIVE.0.get(&[("CERTIFICATES", Certificates::shared().folder), ("S3", Path::new(&s3))]);
        Self { instance, client: &HIVE.1, has_kerberos: false }
    }

    pub fn cluster_with_kerberos() -> Self {
        static HIVE: (Service, JavaClient) = (Service::new("hive-cluster", 7), JavaClient::new());
        let instance = HIVE.0.get(&[("CERTIFICATES", Certificates::shared().folder), ("KDC", Kdc::shared().folder)]);
        Self { instance, client: &HIVE.1, has_kerberos: true }
    }

    /// `text` with a cluster's `HOST:PORT` for `{binary}`, `{http}`, `{tls}`, `{https}`, `{zk}` and `{zk-tls}`.
    pub fn with_addresses(&self, text: &str) -> String {
        let names = ["{binary}", "{http}", "{tls}", "{https}", "{zk}", "{zk-tls}"];
        let addresses = names.iter().zip(&self.instance.ports[1..]);
        addresses.fold(text.to_owned(), |text, (name, port)| text.replace(name, &format!("localhost:{port}")))
    }

    /// What `HIVE_CONF_DIR` should name.
    pub fn conf_dir(&self) -> PathBuf {
        self.instance.folder.join("conf")
    }

    pub fn warehouse(&self) -> PathBuf {
        self.instance.folder.join("warehouse")
    }

    /// Where the site keeps external tables apart.
    pub fn external_warehouse(&self) -> PathBuf {
        self.instance.folder.join("external")
    }

    pub fn metastore_port(&self) -> u16 {
        self.instance.ports[0]
    }

    pub fn server_url(&self) -> String {
        let login = if self.has_kerberos { ";principal=hive/localhost@LADLE.TEST;saslQop=auth-conf" } else { "" };
        format!("jdbc:hive2://localhost:{}/default{login}", self.instance.ports[1])
    }

    /// A name that no other test has.
    pub fn new_name() -> String {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        format!("h{}", TAKEN.fetch_add(1, Ordering::Relaxed))
    }

    /// Sorted, each as `a|b|NULL`. A statement ends with `;;`.
    #[track_caller]
    pub fn rows(&self, statements: &str) -> Vec<String> {
        self.client.rows(statements, || {
            let mut java = JavaClient::command(&self.instance.folder, "hive-server/Query.java", self.has_kerberos);
            java.arg(self.server_url());
            java
        })
    }
}

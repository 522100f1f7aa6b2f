//! One suite for the local disk, HDFS and object stores. Each is read back with a client that is not Ladle's.

mod azure;
mod google;
mod hadoop_xml;
mod hdfs_faults;
mod locks;
mod mock;
mod s3;
mod s3_settings;
mod suite;
mod two_users;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Azurite, Certificates, Database, Dataset, Hdfs, Invocation, Outcome, S3, Workspace};

#[derive(Clone, Copy)]
enum Store {
    Local,
    Hdfs(Hdfs),
    S3(S3),
    Azure(Azurite),
    Google(S3),
}

/// A database, and a folder in a store, whose URL `{}` stands for.
struct Place {
    store: Store,
    database: Database,
    workspace: Workspace,
    path: String,
}

fn new_number() -> usize {
    static TAKEN: AtomicUsize = AtomicUsize::new(0);
    TAKEN.fetch_add(1, Ordering::Relaxed)
}

impl Place {
    fn new(store: Store, database: Database) -> Self {
        let workspace = Workspace::new();
        let above = if matches!(store, Store::Local) {
            workspace.path("store").display().to_string()
        } else {
            "/tmp".to_owned()
        };
        let settings = match store {
            Store::Azure(azurite) => vec![
                ("fs.azure.abfs.endpoint".to_owned(), azurite.endpoint()),
                (format!("fs.azure.account.key.{}", Azurite::HOST), Azurite::KEY.to_owned()),
            ],
            Store::Google(s3) => {
                workspace.write("key.json", google::key_file("ladle@ladle.test"));
                vec![
                    ("fs.gs.storage.root.url".to_owned(), s3.gcs_endpoint()),
                    ("fs.gs.auth.service.account.json.keyfile".to_owned(), "key.json".to_owned()),
                ]
            }
            Store::Local | Store::Hdfs(_) | Store::S3(_) => Vec::new(),
        };
        if !settings.is_empty() {
            let properties = settings.iter().map(|(key, value)| format!("<property name='{key}' value='{value}'/>"));
            let properties: String = properties.collect();
            workspace.write("hadoop/core-site.xml", format!("<configuration>{properties}</configuration>"));
        }
        Self { store, database, workspace, path: format!("{above}/suite-{}/é t", new_number()) }
    }

    /// With a path that needs no escaping.
    fn plain(store: Store, database: Database) -> Self {
        let place = Self::new(store, database);
        Self { path: place.path.replace("é t", "t"), ..place }
    }

    /// What gives a run the keys and the endpoint of an object store.
    fn environment(&self) -> Vec<(&'static str, String)> {
        let settings = ("HADOOP_CONF_DIR", self.workspace.path("hadoop").display().to_string());
        match self.store {
            Store::Local | Store::Hdfs(_) => Vec::new(),
            Store::S3(s3) => s3.environment().to_vec(),
            Store::Azure(_) => vec![settings, ("SSL_CERT_FILE", Certificates::shared().ca_pem())],
            Store::Google(_) => vec![settings],
        }
    }

    fn url(&self) -> String {
        match self.store {
            Store::Local => format!("file://{}", self.path),
            Store::Hdfs(hdfs) => hdfs.url() + &self.path,
            Store::S3(_) => format!("s3a://lake{}", self.path),
            Store::Azure(_) => format!("abfss://lake@{}{}", Azurite::HOST, self.path),
            Store::Google(_) => format!("gs://gcs{}", self.path),
        }
    }

    fn ladle(&self, line: &str) -> Invocation {
        let line = line.replace("{db}", &self.database.login()).replace("{}", &format!("'{}'", self.url()));
        self.workspace.ladle(&line).envs(self.environment())
    }

    #[track_caller]
    fn import(&self, flags: &str) -> Outcome {
        self.ladle(&format!("import {{db}} --table t --target-dir {{}} {flags}")).run()
    }

    /// Copies the folder, and gives its name in the workspace.
    fn download(&self) -> String {
        let name = format!("copy-{}", new_number());
        let into = self.workspace.path(&name);
        match self.store {
            Store::Local => return self.path.clone(),
            Store::Hdfs(hdfs) => hdfs.download(&self.path.replace("é t", "%C3%A9%20t"), &into),
            Store::S3(s3) | Store::Google(s3) => s3.download(&self.path, &into),
            Store::Azure(azurite) => azurite.download(&self.path, &into),
        }
        fs::create_dir_all(into).unwrap();
        name
    }

    fn dataset(&self) -> Dataset {
        self.workspace.dataset(&self.download())
    }

    #[track_caller]
    fn assert_tidy(&self) {
        let names = self.workspace.tree(&self.download());
        assert!(names.iter().all(|name| !name.contains(".ladle")), "{names:?}");
        if let Store::S3(s3) | Store::Google(s3) = self.store {
            assert_eq!(s3.open_uploads(&self.path), 0);
        }
    }
}

#[test]
fn the_local_disk_passes_the_suite() {
    suite::run(Store::Local);
}

#[test]
fn hdfs_passes_the_suite() {
    suite::run(Store::Hdfs(Hdfs::shared()));
}

#[test]
fn s3_passes_the_suite() {
    suite::run(Store::S3(S3::shared()));
}

//! Spark, PyIceberg, DuckDB and a REST catalog, none of which owes anything to Ladle's code.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::java_client::JavaClient;
use super::python::interpreter;
use super::quick::assert_not_quick;
use super::service::{Instance, Service, scratch_folder};
use super::setup::{jars, printed_path, tests_path};

fn script(python: PathBuf, name: &str) -> Command {
    let mut command = Command::new(&python);
    command.args(["-B", "-X", "utf8"]).arg(tests_path("integration/support/iceberg").join(name));
    command.env("TZ", "UTC").env("PYSPARK_PYTHON", python).current_dir(scratch_folder().keep());
    command
}

/// PyIceberg and DuckDB. Rows are sorted, each as `a|b|NULL`. A location is a table's folder or its metadata file.
pub struct IcebergReaders;

impl IcebergReaders {
    #[track_caller]
    fn ask(reader: &str, location: &str, condition: &str, properties: &Value) -> Vec<String> {
        static READERS: JavaClient = JavaClient::new();
        READERS
            .rows(&json!([reader, location, condition, properties]).to_string(), || script(interpreter(), "readers.py"))
    }

    /// Asserts that both read the same.
    #[track_caller]
    pub fn rows(location: &str, condition: &str) -> Vec<String> {
        let rows = Self::pyiceberg(location, condition, &json!({}));
        assert_eq!(Self::duckdb(location, condition), rows, "DuckDB and PyIceberg, where {condition}");
        rows
    }

    #[track_caller]
    pub fn pyiceberg(location: &str, condition: &str, properties: &Value) -> Vec<String> {
        Self::ask("pyiceberg", location, condition, properties)
    }

    #[track_caller]
    pub fn duckdb(location: &str, condition: &str) -> Vec<String> {
        Self::ask("duckdb", location, condition, &json!({}))
    }

    /// With these properties, PyIceberg finds the files of the folder `original` in a local copy.
    pub fn of_a_copy(original: &str, copy: &str) -> Value {
        json!({ "py-io-impl": "__main__.Copy", "original": original, "copy": copy })
    }

    /// The rows of each snapshot of the table in `folder`, the oldest first.
    #[track_caller]
    pub fn snapshots(folder: &str, copy: &str) -> Vec<Vec<String>> {
        let lines = Self::ask("snapshots", folder, "true", &Self::of_a_copy(folder, copy));
        lines.iter().map(|line| line.split(' ').skip(1).map(str::to_owned).collect()).collect()
    }

    /// The data files that PyIceberg would read, each with the number of its delete files after a `|`.
    #[track_caller]
    pub fn files(location: &str, condition: &str) -> Vec<String> {
        Self::ask("files", location, condition, &json!({}))
    }
}

/// One catalog in a Spark that all tests share.
pub struct Spark {
    pub catalog: String,
}

impl Spark {
    /// `settings` are those of Iceberg's `SparkCatalog`.
    pub fn with_catalog(settings: &[(&str, &str)]) -> Self {
        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        let spark = Self { catalog: format!("c{}", TAKEN.fetch_add(1, Ordering::Relaxed)) };
        spark.rows("SET spark.sql.catalog.{c}=org.apache.iceberg.spark.SparkCatalog");
        for (key, value) in [("cache-enabled", "false")].iter().chain(settings) {
            spark.rows(&format!("SET `spark.sql.catalog.{{c}}.{key}`={value}"));
        }
        spark
    }

    /// Sorted, each as `a|b|NULL`. A statement ends with `;;`, and `{c}` stands for the catalog.
    #[track_caller]
    pub fn rows(&self, statements: &str) -> Vec<String> {
        static SPARK: JavaClient = JavaClient::new();
        assert_not_quick("Spark");
        SPARK.rows(&statements.replace("{c}", &self.catalog), || {
            let requirements = tests_path("services/spark/requirements.txt");
            let python = printed_path(Command::new(tests_path("setup/venv")).arg(requirements)).join("bin/python");
            let mut spark = script(python, "spark.py");
            spark.arg(jars("services/spark/pom.xml", None)).env("SPARK_LOCAL_IP", "127.0.0.1");
            spark
        })
    }
}

/// It takes the token `hush`, and the OAuth2 client `etl` with the secret `hush-hush`.
#[derive(Clone, Copy)]
pub struct RestCatalog(&'static Instance);

impl RestCatalog {
    pub fn shared() -> Self {
        static CATALOG: Service = Service::new("iceberg-catalog", 1);
        Self(CATALOG.get(&[]))
    }

    pub fn port(&self) -> u16 {
        self.0.ports[0]
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port())
    }

    /// The method and the path of each so far.
    pub fn requests(&self) -> String {
        fs::read_to_string(self.0.folder.join("requests.log")).unwrap()
    }
}

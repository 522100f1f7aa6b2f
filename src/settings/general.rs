//! The keys of the server's address, its runs and the files that they may use.

use std::path::PathBuf;

use serde::Deserialize;

use super::folders::{Folders, Variables};
use super::values::{AcceptedLosses, ExecutorName, Flag, List, Number, Port};
use super::{Dialect, USER_FOLDER};
use crate::data::error::{Error, Result, quoted};
use crate::data::yarn::Executor;

const DEFAULT_PORT: u16 = 12000;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;

#[derive(PartialEq, Deserialize)]
#[serde(default)]
pub struct GeneralKeys {
    #[serde(rename = "ladle.bind")]
    pub bind: Option<String>,
    #[serde(rename = "org.apache.sqoop.jetty.port")]
    port: Option<Port>,
    #[serde(rename = "ladle.rest.dialect")]
    pub dialect: Dialect,

    #[serde(rename = "ladle.local.roots")]
    local_roots: LocalRoots,
    #[serde(rename = "org.apache.sqoop.submission.engine.mapreduce.configuration.directory")]
    pub hadoop_conf_dir: Option<String>,
    #[serde(rename = "ladle.hdfs.conf.dirs")]
    pub other_conf_dirs: List,
    #[serde(rename = "ladle.s3.lend")]
    pub lent_buckets: Buckets,
    #[serde(rename = "ladle.jdbc.jars")]
    driver_jars: List,
    /// Sqoop 2's key for driver jars, with colons between its paths.
    #[serde(rename = "org.apache.sqoop.classpath.extra")]
    extra_classpath: String,

    #[serde(rename = "ladle.executor")]
    pub executor: ExecutorName,
    #[serde(rename = "ladle.yarn.share.passwords")]
    pub may_share_passwords: Flag,
    #[serde(rename = "ladle.accept")]
    pub accept: AcceptedLosses,
    #[serde(rename = "ladle.runs.max")]
    pub max_runs: Number<1, 10_000>,
    #[serde(rename = "ladle.runs.memory.mib")]
    pub run_memory_mib: Number<128>,
    #[serde(rename = "org.apache.sqoop.submission.purge.threshold")]
    pub purge_threshold_ms: Number<0>,
    #[serde(rename = "org.apache.sqoop.submission.purge.sleep")]
    pub purge_sleep_ms: Number<1>,
}

impl Default for GeneralKeys {
    fn default() -> Self {
        Self {
            bind: None,
            port: None,
            dialect: Dialect::V1_99_5,
            local_roots: LocalRoots(Vec::new()),
            hadoop_conf_dir: None,
            other_conf_dirs: List::default(),
            lent_buckets: Buckets(Vec::new()),
            driver_jars: List::default(),
            extra_classpath: String::new(),
            executor: ExecutorName(Executor::Local),
            may_share_passwords: Flag(false),
            accept: AcceptedLosses::default(),
            max_runs: Number(8),
            run_memory_mib: Number(4096),
            purge_threshold_ms: Number(90 * DAY_MS),
            purge_sleep_ms: Number(DAY_MS),
        }
    }
}

impl GeneralKeys {
    /// The file wins over the environment, so that Ladle can run beside a Sqoop whose variables are set.
    pub fn port(&self, variables: &Variables) -> Result<u16> {
        if let Some(Port(port)) = self.port {
            return Ok(port);
        }
        let Some(text) = variables.sqoop_http_port.clone() else { return Ok(DEFAULT_PORT) };
        let Port(port) = text.try_into().map_err(|reason| Error::invalid(reason).within("SQOOP_HTTP_PORT"))?;
        Ok(port)
    }

    pub fn has_default_roots(&self) -> bool {
        self.local_roots.0.is_empty()
    }

    /// Under SIMPLE, a folder for each name would keep nobody out.
    pub fn local_roots(&self, folders: &Folders, is_simple: bool) -> Result<Vec<PathBuf>> {
        if self.has_default_roots() {
            let shared = folders.data_dir.join("files");
            return Ok(vec![if is_simple { shared } else { shared.join(USER_FOLDER) }]);
        }
        folders.resolve_all(&self.local_roots.0)
    }

    pub fn driver_jars(&self, folders: &Folders) -> Result<Vec<PathBuf>> {
        let extra = self.extra_classpath.split(':').map(str::trim).filter(|path| !path.is_empty());
        let all = self.driver_jars.0.iter().map(String::as_str).chain(extra);
        all.map(|path| folders.resolve(path.trim_end_matches("/*"))).collect()
    }
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "List")]
struct LocalRoots(Vec<String>);

impl TryFrom<List> for LocalRoots {
    type Error = String;

    fn try_from(List(roots): List) -> Result<Self, String> {
        let mut names = roots.iter().flat_map(|root| root.split('/'));
        if names.any(|name| name != USER_FOLDER && name.contains(USER_FOLDER)) {
            return Err(format!("{USER_FOLDER} must be the whole name of a folder"));
        }
        Ok(Self(roots))
    }
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "List")]
pub struct Buckets(pub Vec<String>);

impl TryFrom<List> for Buckets {
    type Error = String;

    fn try_from(List(urls): List) -> Result<Self, String> {
        for url in &urls {
            if !matches!(url.split_once("://"), Some(("s3a" | "s3" | "abfss" | "abfs" | "gs", rest)) if !rest.is_empty())
            {
                return Err(format!("{} is not s3a://BUCKET/PATH, or a URL of abfss:// or gs://", quoted(url)));
            }
        }
        Ok(Self(urls))
    }
}

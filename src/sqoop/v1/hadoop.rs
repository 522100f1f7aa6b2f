//! Hadoop's generic options.

use std::collections::BTreeMap;
use std::path::{self, PathBuf};

use clap::Args;

use super::options::{key_and_value, not_blank, note_idle};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::{Secrets, is_secret_name};
use crate::data::yarn::is_job_setting;
use crate::settings::CommandLineSettings;
use crate::storage::{self, HadoopSettings};

/// Sqoop wants this before it splits by text. Ladle always can.
const ALLOW_TEXT_SPLITTER: &str = "org.apache.sqoop.splitter.allow_text_splitter";

pub fn has_effect(key: &str) -> bool {
    // Hadoop itself puts this into every job that Sqoop saves.
    let is_for_yarn = is_job_setting(key) && key != "mapreduce.client.genericoptionsparser.used";
    let is_read = storage::is_file_system_setting(key) || is_for_yarn;
    CommandLineSettings::has_key(key)
        || (is_read && (!is_secret_name(key) || key.starts_with("fs.") || key == storage::STORE_PASSWORD_FILE))
}

#[derive(Args)]
#[command(next_help_heading = "Hadoop")]
pub struct HadoopOptions {
    /// The file system of paths without a scheme, such as hdfs://namenode:8020, or `local`
    #[arg(long, value_name = "URL", value_parser = not_blank)]
    fs: Option<String>,
    /// Read a Hadoop XML file, whose settings override the files in HADOOP_CONF_DIR
    #[arg(long, value_name = "FILE")]
    conf: Vec<PathBuf>,
    /// Set a Hadoop or Sqoop property
    #[arg(id = "D", short = 'D', value_name = "KEY=VALUE", value_parser = key_and_value)]
    settings: Vec<(String, String)>,
}

impl HadoopOptions {
    pub fn spec(&self, secrets: &mut Secrets) -> Result<HadoopSpec> {
        let mut overrides = BTreeMap::new();
        if let Some(url) = &self.fs {
            overrides.insert("fs.defaultFS".to_owned(), if url == "local" { "file:///" } else { url }.to_owned());
        }
        let conf_files = self.conf.iter().map(path::absolute).collect::<Result<_, _>>();
        let mut spec = HadoopSpec {
            conf_dir: storage::find_hadoop_conf_dir(None),
            conf_files: conf_files.map_err(|error| Error::storage(error).within("-conf"))?,
            hive_site: None,
            overrides,
            secret_overrides: BTreeMap::new(),
            user: storage::login_user(),
        };
        for (key, value) in
            self.settings.iter().filter(|(key, _)| has_effect(key) && !CommandLineSettings::has_key(key))
        {
            if key == storage::STORE_PASSWORD_FILE {
                spec.overrides.insert(key.clone(), value.clone());
            } else {
                spec.set(key, value, secrets);
            }
        }
        Ok(spec)
    }

    /// Hadoop's settings, overridden by `sqoop-site.xml` and then by every `-D`.
    pub fn settings(&self, hadoop: &HadoopSpec) -> Result<HadoopSettings> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folders = [
            variable("SQOOP_CONF_DIR"),
            variable("SQOOP_HOME").map(|home| home.join("conf")),
            Some("/etc/sqoop/conf".into()),
        ];
        let site = folders
            .into_iter()
            .flatten()
            .next()
            .map(|folder| folder.join("sqoop-site.xml"))
            .filter(|file| file.exists());
        let conf_files = site.into_iter().chain(hadoop.conf_files.clone()).collect();
        HadoopSettings::load(&HadoopSpec { conf_files, overrides: self.typed(), ..hadoop.clone() })
    }

    pub fn typed(&self) -> BTreeMap<String, String> {
        self.settings.iter().cloned().collect()
    }

    pub fn note_unread_settings(&self, may_use_yarn: bool) {
        let flag = |(key, _): &(String, String)| format!("-D {key}");
        if !may_use_yarn {
            let of_yarn = self.settings.iter().filter(|(key, _)| is_job_setting(key) && has_effect(key));
            note_idle(of_yarn.map(flag), "without --executor yarn");
        }
        let unread = self
            .settings
            .iter()
            .filter(|(key, value)| !has_effect(key) && (key != ALLOW_TEXT_SPLITTER || value != "true"));
        note_idle(unread.map(flag), "in Ladle, which reads the settings of Hadoop's file systems and few others");
    }
}

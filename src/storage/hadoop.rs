//! Hadoop's own settings files.

use std::collections::{HashMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use roxmltree::{Document, Node, ParsingOptions};

use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::security::kerberos::NameRules;

const AUTHENTICATION: &str = "hadoop.security.authentication";
const MAX_INCLUDE_DEPTH: usize = 8;
/// As in Hadoop, and it ends a variable that names itself.
const MAX_SUBSTITUTIONS: usize = 20;

/// The folder of Hadoop's settings. `configured` is the one that `sqoop.properties` names.
pub fn find_hadoop_conf_dir(configured: Option<&Path>) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // A folder that the user names counts even if it is missing: a typo must not send files to local disk.
    variable("HADOOP_CONF_DIR").or_else(|| {
        let in_home = variable("HADOOP_HOME").map(|home| home.join("etc/hadoop"));
        let usual = [configured.map(Path::to_owned), in_home, Some("/etc/hadoop/conf".into())];
        usual.into_iter().flatten().find(|folder| folder.is_dir())
    })
}

/// `home` is the one that a flag names, and `hadoop` the folder of Hadoop's own files.
pub fn find_hive_site(home: Option<&Path>, hadoop: Option<&Path>) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |home: Option<PathBuf>| home.map(|home| home.join("conf"));
    let usual = [
        in_home(home.map(Path::to_owned)),
        in_home(variable("HIVE_HOME")),
        variable("SQOOP_CONF_DIR"),
        hadoop.map(Path::to_owned),
        Some("/etc/hive/conf".into()),
    ];
    let site = |folder: PathBuf| std::path::absolute(folder.join("hive-site.xml")).ok();
    variable("HIVE_CONF_DIR")
        .map_or_else(|| usual.into_iter().flatten().filter_map(site).find(|file| file.exists()), site)
}

/// The keys that decide which field of a file is which column, and in what calendar its dates are.
const HIVES_READER_SETTINGS: [&str; 5] = [
    "orc.force.positional.",
    "orc.proleptic.",
    "parquet.column.index.",
    "hive.parquet.date.proleptic.",
    "hive.avro.proleptic.",
];

/// Whether a key concerns the storage that Ladle uses. Other keys are for MapReduce, or for Sqoop's Java code.
pub fn is_file_system_setting(key: &str) -> bool {
    ["fs.", "dfs.", "hadoop.", "ipc.", "hive.metastore.", "metastore.", "hive.default.rcfile.", "ladle.hs2."]
        .iter()
        .any(|prefix| key.starts_with(prefix))
        || is_hbase_setting(key)
        || HIVES_READER_SETTINGS.iter().any(|prefix| key.starts_with(prefix))
}

/// `134217728` or `128m`.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    match ["k", "m", "g", "t"].iter().zip(1..).find_map(|(unit, power)| Some((text.strip_suffix(unit)?, power))) {
        Some((number, power)) => number.parse::<u64>().ok()?.checked_mul(1024_u64.pow(power)),
        None => text.parse().ok(),
    }
}

pub fn is_hbase_setting(key: &str) -> bool {
    key.starts_with("hbase.") || key.starts_with("zookeeper.")
}

/// Who Hadoop takes this process for, without Kerberos.
pub fn login_user() -> String {
    let named = env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
    let account = || User::from_uid(Uid::effective()).ok().flatten().map(|user| user.name);
    named.or_else(account).unwrap_or_else(|| Uid::effective().to_string())
}

#[derive(Default)]
pub struct HadoopSettings {
    values: HashMap<String, String>,
    /// Keys that a later file may not change.
    final_keys: HashSet<String>,
}

impl HadoopSettings {
    pub fn load(spec: &HadoopSpec) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(folder) = &spec.conf_dir {
            if !folder.is_dir() {
                return Err(Error::invalid(format!(
                    "Hadoop's settings folder {folder:?} is missing. Check HADOOP_CONF_DIR"
                )));
            }
            for file in ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name)) {
                if file.exists() {
                    settings.read(&file, 0)?;
                }
            }
        }
        for file in &spec.conf_files {
            settings.read(file, 0)?;
        }
        settings.values.extend(spec.overrides.iter().map(|(key, value)| (current_key(key), value.clone())));
        settings.values.entry("user.name".to_owned()).or_insert_with(|| spec.user.clone());
        // Hadoop takes any letter case here, and the HDFS client only one.
        settings.values.entry(AUTHENTICATION.to_owned()).and_modify(|method| method.make_ascii_lowercase());
        Ok(settings)
    }

    fn read(&mut self, file: &Path, depth: usize) -> Result<()> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::invalid(format!("cannot read Hadoop's settings in {file:?}: {cause}"))
        };
        if depth > MAX_INCLUDE_DEPTH {
            return Err(failed(&format_args!("includes are nested more than {MAX_INCLUDE_DEPTH} deep")));
        }
        let bytes = std::fs::read(file).map_err(|error| failed(&error).with_source(error))?;
        let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(text.trim_start(), options)
            .map_err(|error| failed(&error).with_source(error))?;
        for node in document.descendants() {
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) => self.set(node),
                ("include", Some(href)) => {
                    let included = file.with_file_name("").join(href.trim_start_matches("file://"));
                    if included.exists() || !node.children().any(|child| child.tag_name().name() == "fallback") {
                        self.read(&included, depth + 1)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn set(&mut self, property: Node) {
        let field = |name: &str| {
            let element = property.children().find(|child| child.has_tag_name(name));
            element.and_then(|element| element.text()).or_else(|| property.attribute(name)).map(str::trim)
        };
        let Some(key) = field("name").map(current_key).filter(|key| !self.final_keys.contains(key)) else {
            return;
        };
        if field("final") == Some("true") {
            self.final_keys.insert(key.clone());
        }
        if let Some(value) = field("value") {
            self.values.insert(key, value.to_owned());
        }
    }

    /// A value with its `${key}` and `${env.NAME}` filled in.
    pub fn get(&self, key: &str) -> Option<String> {
        let mut value = self.values.get(key)?.clone();
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(next) = self.substitute(&value) else { break };
            value = next;
        }
        Some(value)
    }

    fn substitute(&self, value: &str) -> Option<String> {
        let (before, rest) = value.split_once("${")?;
        let (name, after) = rest.split_once('}')?;
        let filling = match name.strip_prefix("env.") {
            Some(variable) => match variable.split_once(":-") {
                Some((variable, default)) => env::var(variable).unwrap_or_else(|_| default.to_owned()),
                None => env::var(variable).ok()?,
            },
            None => self.values.get(name)?.clone(),
        };
        Some(format!("{before}{filling}{after}"))
    }

    pub fn all(&self) -> HashMap<String, String> {
        self.values.keys().filter_map(|key| Some((key.clone(), self.get(key)?))).collect()
    }

    pub fn default_file_system(&self) -> String {
        match self.get("fs.defaultFS").filter(|url| !url.is_empty() && url != "local") {
            Some(url) if url.contains(":/") => url,
            Some(name_node) => format!("hdfs://{name_node}"),
            None => "file:///".to_owned(),
        }
    }

    pub fn wants_kerberos(&self) -> bool {
        self.get(AUTHENTICATION).is_some_and(|method| method != "simple")
    }

    pub fn name_rules(&self) -> Result<NameRules> {
        NameRules::new(self.get(NameRules::KEY).as_deref())
    }

    pub fn is_name_service(&self, name: &str) -> bool {
        self.values.contains_key(&format!("dfs.ha.namenodes.{name}"))
    }

    pub fn home(&self, user: &str) -> String {
        format!("{}/{user}", self.get("dfs.user.home.dir.prefix").unwrap_or_else(|| "/user".to_owned()))
    }
}

/// Hadoop still accepts these keys under their old names.
fn current_key(key: &str) -> String {
    match key {
        "fs.default.name" => "fs.defaultFS",
        "dfs.block.size" => "dfs.blocksize",
        "dfs.umaskmode" => "fs.permissions.umask-mode",
        key => key,
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_variables_and_final_values_work_as_in_hadoop() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, body: &str| {
            let text =
                format!("\u{feff}<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\r\n{body}</configuration>");
            std::fs::write(folder.path().join(name), text).unwrap();
        };
        write(
            "core-site.xml",
            "<xi:include href='hosts.xml'/><property><name> fs.default.name </name>\
             <value>hdfs://${host}:9000</value><final>true</final></property>",
        );
        write("hosts.xml", "<property name='host' value='nn'/>");
        write("hdfs-site.xml", "<property><name>fs.defaultFS</name><value>hdfs://late</value></property>");
        let spec = HadoopSpec { conf_dir: Some(folder.path().into()), ..HadoopSpec::default() };
        assert_eq!(HadoopSettings::load(&spec).unwrap().default_file_system(), "hdfs://nn:9000");
    }
}

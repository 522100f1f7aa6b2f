//! Hadoop's own settings files.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, io};

use nix::unistd::{Uid, User};

use super::hadoop_xml::{self, Property};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::security::kerberos::NameRules;

const AUTHENTICATION: &str = "hadoop.security.authentication";
/// As in Hadoop.
const MAX_SUBSTITUTIONS: usize = 20;

/// The folder of Hadoop's settings. `configured` is the one that `sqoop.properties` names.
pub fn find_hadoop_conf_dir(configured: Option<&Path>) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // A folder that the user names counts even if it is missing: a typo must not send files to local disk.
    variable("HADOOP_CONF_DIR").or_else(|| {
        let in_home = variable("HADOOP_HOME").map(|home| home.join("etc/hadoop"));
        let usual = [configured.map(Path::to_owned), in_home, Some("/etc/hadoop/conf".into())];
        usual.into_iter().flatten().find(|folder| is_present(folder))
    })
}

/// A broken link or a closed folder counts, so that it gives an error and does not pass for a machine without Hadoop.
fn is_present(path: &Path) -> bool {
    let is_absent = |error: &io::Error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory);
    !path.symlink_metadata().is_err_and(|error| is_absent(&error))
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
    /// As they are written, with their spaces and variables.
    values: HashMap<String, String>,
    /// Keys that the run has set itself. The spaces around their values are meant.
    overridden: HashSet<String>,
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
                if is_present(&file) {
                    settings.read(&file, spec)?;
                }
            }
        }
        for file in &spec.conf_files {
            settings.read(file, spec)?;
        }
        settings.values.extend(spec.overrides.iter().map(|(key, value)| (current_key(key), value.clone())));
        settings.overridden.extend(spec.overrides.keys().map(|key| current_key(key)));
        settings.values.entry("user.name".to_owned()).or_insert_with(|| spec.user.clone());
        // Hadoop takes any letter case here, and the HDFS client only one.
        if let Some(method) = settings.get(AUTHENTICATION) {
            settings.values.insert(AUTHENTICATION.to_owned(), method.to_ascii_lowercase());
        }
        Ok(settings)
    }

    fn read(&mut self, file: &Path, spec: &HadoopSpec) -> Result<()> {
        for Property { name, value, is_final } in hadoop_xml::read(file, spec.conf_dir.as_deref())? {
            let key = current_key(&name);
            if let Some(value) = value
                && !self.final_keys.contains(&key)
            {
                self.values.insert(key.clone(), value);
            }
            if is_final {
                self.final_keys.insert(key);
            }
        }
        Ok(())
    }

    /// A value with its `${key}` and `${env.NAME}` filled in.
    pub fn get(&self, key: &str) -> Option<String> {
        let value = self.fill_in(self.values.get(key)?);
        Some(if self.overridden.contains(key) { value } else { hadoop_xml::trim(&value).to_owned() })
    }

    /// It stops at the first variable that is not set. Variables that lead in a circle leave the text as it is.
    fn fill_in(&self, text: &str) -> String {
        let mut value = text.to_owned();
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(place) = first_variable(&value) else { return value };
            let reference = &value[place.clone()];
            let Some(filling) = self.variable(&reference["${".len()..reference.len() - 1]) else { return value };
            if filling.contains(reference) {
                break;
            }
            value.replace_range(place, &filling);
        }
        text.to_owned()
    }

    fn variable(&self, name: &str) -> Option<String> {
        let outside = match name {
            // Java's own properties.
            "user.home" => env::var("HOME").ok(),
            "java.io.tmpdir" => Some("/tmp".to_owned()),
            _ => name.strip_prefix("env.").and_then(environment_variable),
        };
        outside.or_else(|| self.values.get(name).cloned())
    }

    pub fn all(&self) -> HashMap<String, String> {
        self.values.keys().filter_map(|key| Some((key.clone(), self.get(key)?))).collect()
    }

    pub fn default_file_system(&self) -> String {
        match self.get("fs.defaultFS").as_deref().map(hadoop_xml::trim) {
            None | Some("local") => "file:///".to_owned(),
            Some(url) if url.contains(":/") => url.to_owned(),
            // A blank value then names no NameNode, which is an error wherever it is used.
            Some(name_node) => format!("hdfs://{name_node}"),
        }
    }

    pub fn wants_kerberos(&self) -> bool {
        self.get(AUTHENTICATION).is_some_and(|method| method != "simple")
    }

    pub fn name_rules(&self) -> Result<NameRules> {
        NameRules::new(self.get(NameRules::KEY).as_deref(), self.get(NameRules::MECHANISM_KEY).as_deref())
    }

    pub fn is_name_service(&self, name: &str) -> bool {
        self.values.contains_key(&format!("dfs.ha.namenodes.{name}"))
    }

    pub fn home(&self, user: &str) -> String {
        format!("{}/{user}", self.get("dfs.user.home.dir.prefix").unwrap_or_else(|| "/user".to_owned()))
    }
}

/// The place of the first `${NAME}` whose name has no space and no `$`. Of nested ones, that is the innermost.
fn first_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, opening)| {
        let rest = &text[start + opening.len()..];
        let length = rest.find(['}', ' ', '$']).filter(|length| *length > 0 && rest[*length..].starts_with('}'))?;
        Some(start..start + opening.len() + length + 1)
    })
}

/// `NAME`, `NAME-DEFAULT` or `NAME:-DEFAULT`, as in a shell.
fn environment_variable(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else { return env::var(expression).ok() };
    let value = match name.strip_suffix(':') {
        Some(name) => env::var(name).ok().filter(|value| !value.is_empty()),
        None => env::var(name).ok(),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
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

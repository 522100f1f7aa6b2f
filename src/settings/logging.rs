//! The log and the audit log, from the log4j keys that Sqoop's file holds.

use std::path::PathBuf;

use serde::Deserialize;
use tracing::level_filters::LevelFilter;

use super::file::PropertiesFile;
use super::folders::Folders;
use super::values::Number;
use crate::data::error::{Result, quoted};

const LOG4J: &str = "org.apache.sqoop.log4j.";

#[derive(Debug, Clone, PartialEq)]
pub struct LogSettings {
    pub level: LevelFilter,
    pub is_json: bool,
    pub main: LogFileSettings,
    pub audit: LogFileSettings,
}

/// On disk it takes at most `max_bytes` times one more than `backups`.
#[derive(Debug, Clone, PartialEq)]
pub struct LogFileSettings {
    pub path: PathBuf,
    pub max_bytes: u64,
    pub backups: u16,
}

#[derive(PartialEq, Deserialize)]
struct LogKeys {
    #[serde(rename = "ladle.log.format")]
    format: Option<LogFormat>,
    #[serde(rename = "org.apache.sqoop.log4j.rootLogger")]
    root_logger: Option<Logger>,
    /// log4j's older name for the root logger.
    #[serde(rename = "org.apache.sqoop.log4j.rootCategory")]
    root_category: Option<Logger>,
    #[serde(rename = "org.apache.sqoop.auditlogger.default.logger")]
    audit_logger: Option<String>,
    #[serde(rename = "org.apache.sqoop.auditlogger.default.file")]
    audit_file: Option<String>,
}

/// The keys under `appender.NAME.`.
#[derive(PartialEq, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct AppenderKeys {
    file: Option<String>,
    max_file_size: Size,
    max_backup_index: Number<0, 1000>,
}

impl Default for AppenderKeys {
    fn default() -> Self {
        Self { file: None, max_file_size: Size(25 << 20), max_backup_index: Number(5) }
    }
}

impl LogSettings {
    pub(super) fn read(file: &mut PropertiesFile, folders: &Folders) -> Result<Self> {
        let keys: LogKeys = file.section("")?;
        let root = keys.root_logger.or(keys.root_category).unwrap_or_default();
        let own = named_logger(file, "org.apache.sqoop")?;
        let audit_logger = named_logger(file, keys.audit_logger.as_deref().unwrap_or("audit"))?;

        let main = file_appender(file, &[own.appenders, root.appenders].concat(), "file")?;
        let mut audit = file_appender(file, &audit_logger.appenders, "audit")?;
        audit.file = keys.audit_file.or(audit.file);
        Ok(Self {
            level: own.level.or(root.level).unwrap_or(LevelFilter::INFO),
            is_json: keys.format == Some(LogFormat::Json),
            main: log_file(main, folders, "sqoop.log")?,
            audit: log_file(audit, folders, "audit.log")?,
        })
    }
}

/// `category` is log4j's older word for `logger`.
fn named_logger(file: &mut PropertiesFile, name: &str) -> Result<Logger> {
    let logger = file.value(&format!("{LOG4J}logger.{name}"))?;
    let category = file.value(&format!("{LOG4J}category.{name}"))?;
    Ok(logger.or(category).unwrap_or_default())
}

/// The first of the appenders that names a file, so one for the console is passed over.
fn file_appender(file: &mut PropertiesFile, appenders: &[String], default_name: &str) -> Result<AppenderKeys> {
    let prefix = |name: &str| format!("{LOG4J}appender.{name}.");
    let with_file = appenders.iter().find(|name| file.names_under(&prefix(name)).contains("File"));
    file.section(&prefix(with_file.map_or(default_name, String::as_str)))
}

fn log_file(appender: AppenderKeys, folders: &Folders, default_name: &str) -> Result<LogFileSettings> {
    Ok(LogFileSettings {
        path: folders.resolve_optional(appender.file)?.unwrap_or_else(|| folders.log_dir.join(default_name)),
        max_bytes: appender.max_file_size.0,
        backups: appender.max_backup_index.0 as u16,
    })
}

#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
enum LogFormat {
    Text,
    Json,
}

impl TryFrom<String> for LogFormat {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err(format!("{} is neither text nor json", quoted(name))),
        }
    }
}

/// log4j's `LEVEL, APPENDER...`, where either part may be left out.
#[derive(Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Logger {
    level: Option<LevelFilter>,
    appenders: Vec<String>,
}

impl TryFrom<String> for Logger {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut words = text.split(',').map(str::trim);
        let level = match words.next().unwrap_or_default().to_ascii_uppercase().as_str() {
            "" | "INHERITED" | "NULL" => None,
            "ALL" | "TRACE" | "DEBUG" => Some(LevelFilter::DEBUG),
            "INFO" => Some(LevelFilter::INFO),
            "WARN" => Some(LevelFilter::WARN),
            "ERROR" | "FATAL" => Some(LevelFilter::ERROR),
            "OFF" => Some(LevelFilter::OFF),
            other => return Err(format!("{} is not a log level. Use DEBUG, INFO, WARN, ERROR or OFF", quoted(other))),
        };
        Ok(Self { level, appenders: words.filter(|name| !name.is_empty()).map(str::to_owned).collect() })
    }
}

/// In bytes.
#[derive(PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Size(u64);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let upper = text.to_ascii_uppercase();
        let units = [("KB", 1 << 10), ("MB", 1 << 20), ("GB", 1 << 30), ("", 1)];
        let size = units.into_iter().find_map(|(unit, bytes)| {
            upper.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(bytes).filter(|size| *size > 0)
        });
        size.map(Self).ok_or_else(|| format!("{} is not a size. Give one such as 25MB", quoted(text)))
    }
}

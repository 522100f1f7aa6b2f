//! The log and the audit log, from the log4j keys that Sqoop's file holds.

use std::path::{Path, PathBuf};

use tracing::level_filters::LevelFilter;

use super::table::Table;
use crate::data::error::{Result, quoted};

const LOG4J: &str = "org.apache.sqoop.log4j.";
const AUDIT: &str = "org.apache.sqoop.auditlogger.default.";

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

/// log4j's `LEVEL, APPENDER...`, where either part may be left out.
#[derive(Default, PartialEq)]
struct Logger {
    level: Option<LevelFilter>,
    appenders: Vec<String>,
}

impl LogSettings {
    pub(super) fn read(table: &mut Table, log_dir: &Path) -> Result<Self> {
        let root = logger(table, ["rootLogger", "rootCategory"].map(str::to_owned))?;
        let own = named_logger(table, "org.apache.sqoop")?;
        let audit_logger = table.text(&format!("{AUDIT}logger"))?.unwrap_or_else(|| "audit".to_owned());
        let audit = named_logger(table, &audit_logger)?;

        let main = file(table, &[own.appenders, root.appenders].concat(), "file", log_dir.join("sqoop.log"))?;
        let mut audit = file(table, &audit.appenders, "audit", log_dir.join("audit.log"))?;
        audit.path = table.path(&format!("{AUDIT}file"))?.unwrap_or(audit.path);
        let is_json = table.take("ladle.log.format", |format| match format.to_ascii_lowercase().as_str() {
            "text" => Ok(false),
            "json" => Ok(true),
            _ => Err(format!("{} is neither text nor json", quoted(format))),
        })?;
        let level = own.level.or(root.level).unwrap_or(LevelFilter::INFO);
        Ok(Self { level, is_json: is_json.unwrap_or(false), main, audit })
    }
}

fn named_logger(table: &mut Table, name: &str) -> Result<Logger> {
    logger(table, ["logger", "category"].map(|word| format!("{word}.{name}")))
}

fn logger(table: &mut Table, spellings: [String; 2]) -> Result<Logger> {
    let [new, old] = spellings.map(|key| table.take(&format!("{LOG4J}{key}"), parse_logger));
    Ok(new?.or(old?).unwrap_or_default())
}

fn parse_logger(text: &str) -> Result<Logger, String> {
    let mut words = text.split(',').map(str::trim);
    let level = match words.next().unwrap_or_default().to_ascii_uppercase().as_str() {
        "" | "INHERITED" | "NULL" => None,
        "ALL" | "TRACE" | "DEBUG" => Some(LevelFilter::DEBUG),
        "INFO" => Some(LevelFilter::INFO),
        "WARN" => Some(LevelFilter::WARN),
        "ERROR" | "FATAL" => Some(LevelFilter::ERROR),
        "OFF" => Some(LevelFilter::OFF),
        other => return Err(format!("{} is no level. Use DEBUG, INFO, WARN, ERROR or OFF", quoted(other))),
    };
    Ok(Logger { level, appenders: words.filter(|name| !name.is_empty()).map(str::to_owned).collect() })
}

/// From the first appender that names a file, so one for the console is passed over.
fn file(table: &mut Table, appenders: &[String], usual: &str, default_path: PathBuf) -> Result<LogFileSettings> {
    let prefix = |name: &str| format!("{LOG4J}appender.{name}.");
    let has_file = |name: &&String| table.names_under(&prefix(name)).contains("File");
    let prefix = prefix(appenders.iter().find(has_file).map_or(usual, String::as_str));
    let count = |text: &str| text.parse().ok().filter(|count| *count <= 1000);
    let count = |text: &str| count(text).ok_or(format!("{} is no number from 0 to 1000", quoted(text)));
    Ok(LogFileSettings {
        path: table.path(&format!("{prefix}File"))?.unwrap_or(default_path),
        max_bytes: table.take(&format!("{prefix}MaxFileSize"), parse_size)?.unwrap_or(25 << 20),
        backups: table.take(&format!("{prefix}MaxBackupIndex"), count)?.unwrap_or(5),
    })
}

fn parse_size(text: &str) -> Result<u64, String> {
    let upper = text.to_ascii_uppercase();
    let units = [("KB", 1 << 10), ("MB", 1 << 20), ("GB", 1 << 30), ("", 1)];
    let size = units.into_iter().find_map(|(unit, bytes)| {
        upper.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(bytes).filter(|size| *size > 0)
    });
    size.ok_or(format!("{} is no size. Give one such as 25MB", quoted(text)))
}

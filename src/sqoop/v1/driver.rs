//! The flags for a database that is reached through its JDBC driver, and where the driver's jar is looked for.

use std::env;
use std::path::{self, PathBuf};

use clap::Args;
use tracing::info;

use super::options::{not_blank, note_idle};
use crate::connectors::shared::login::{for_bridge, needs_driver};
use crate::data::error::{Error, Result, quoted};
use crate::settings::CommandLineSettings;

/// Where Cloudera's and Hortonworks' packages have their users put drivers.
const SITE_JARS: &str = "/var/lib/sqoop";

#[derive(Args)]
#[command(next_help_heading = "JDBC driver")]
pub struct DriverOptions {
    /// The JDBC driver's class, if its jar does not declare one. As in Sqoop, this flag lets --table be SCHEMA.TABLE
    #[arg(long, value_name = "CLASS", value_parser = not_blank)]
    pub driver: Option<String>,
    /// Jars to load beside those in $SQOOP_HOME/lib, /var/lib/sqoop and HADOOP_CLASSPATH
    #[arg(long, value_name = "A,B")]
    libjars: Option<String>,
    /// Use a JDBC driver even for PostgreSQL, MySQL or SQLite, although the native connectors are faster
    #[arg(long)]
    bridge: bool,
    /// The SQL dialect to use [default: the database that the JDBC driver reports]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    #[arg(value_parser = ["standard", "oracle", "sqlserver", "db2", "teradata", "postgresql", "mysql"])]
    dialect: Option<String>,
    /// How many rows the JDBC driver fetches at once [default: 1000]
    #[arg(long, value_name = "ROWS", allow_negative_numbers = true)]
    fetch_size: Option<i32>,
    /// How many rows the JDBC driver sends at once [default: 1000]
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(i32).range(1..))]
    batch_size: Option<i32>,
    /// Read over all connections, as with --no-snapshot. A JDBC driver also reads uncommitted rows
    #[arg(long)]
    pub relaxed_isolation: bool,
    /// SQL Server: put WITH (HINTS) after the table's name
    #[arg(long, value_name = "HINTS", value_parser = not_blank)]
    table_hints: Option<String>,
    /// SQL Server: let an export fill an identity column
    #[arg(long)]
    identity_insert: bool,
    /// Teradata: set this query band for each session
    #[arg(long, value_name = "A=1;B=2;", value_parser = not_blank)]
    query_band: Option<String>,
    /// Teradata: read with LOCKING ROW FOR ACCESS
    #[arg(long)]
    access_lock: bool,
    /// Teradata: how to split an import. split.by.hash, split.by.partition and split.by.amp all act as split.by.value
    #[arg(long, value_name = "METHOD")]
    input_method: Option<String>,
    /// Teradata: how to load an export. Only batch.insert is supported
    #[arg(long, value_name = "METHOD")]
    output_method: Option<String>,
}

impl DriverOptions {
    pub fn is_used_for(&self, url: &str) -> bool {
        self.bridge || needs_driver(url)
    }

    /// What the flags say, as the properties of a spec.
    pub fn properties(&self, url: &str, settings: &CommandLineSettings) -> Result<Vec<(String, String)>> {
        let on = |is_on: bool| if is_on { Some("true".to_owned()) } else { None };
        let number = |rows: Option<i32>| Some(rows?.to_string());
        let flags = [
            ("--dialect", for_bridge::DIALECT, self.dialect.clone()),
            ("--fetch-size", for_bridge::FETCH_SIZE, number(self.fetch_size)),
            ("--batch-size", for_bridge::BATCH_SIZE, number(self.batch_size)),
            ("--relaxed-isolation", for_bridge::RELAXED_ISOLATION, on(self.relaxed_isolation)),
            ("--table-hints", for_bridge::TABLE_HINTS, self.table_hints.clone()),
            ("--identity-insert", for_bridge::IDENTITY_INSERT, on(self.identity_insert)),
            ("--query-band", for_bridge::QUERY_BAND, self.query_band.clone()),
            ("--access-lock", for_bridge::ACCESS_LOCK, on(self.access_lock)),
        ];
        let given = flags.into_iter().filter_map(|(flag, name, value)| Some((flag, (name.to_owned(), value?))));
        let methods = [("--input-method", &self.input_method), ("--output-method", &self.output_method)];
        if !self.is_used_for(url) {
            if self.driver.is_some() {
                info!("The class of --driver is not loaded: the URL chooses one of Ladle's own connectors.");
            }
            let others = methods.into_iter().chain([("--libjars", &self.libjars)]).filter(|(_, value)| value.is_some());
            note_idle(
                // This one waives the snapshot there.
                given
                    .map(|(flag, _)| flag)
                    .filter(|flag| *flag != "--relaxed-isolation")
                    .chain(others.map(|(flag, _)| flag)),
                "on this database, which needs no JDBC driver and is read from one snapshot by its bulk path",
            );
            return Ok(Vec::new());
        }
        for (flag, method) in methods {
            if let Some(method) = method {
                check_method(flag, method)?;
            }
        }
        let own = [
            (for_bridge::DRIVER, self.driver.clone()),
            (for_bridge::IS_FORCED, on(self.bridge)),
            (for_bridge::ORACLE_TIME_ZONE, settings.oracle_time_zone.clone()),
        ];
        let own = own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Ok(teradata_properties(settings)?.into_iter().chain(given.map(|(_, property)| property)).chain(own).collect())
    }

    /// The class path, in Sqoop's order.
    pub fn jars(&self) -> Result<Vec<PathBuf>> {
        let jar = |name: &str| {
            let found = path::absolute(name.strip_prefix("file:").unwrap_or(name)).ok();
            let is_there = |jar: &PathBuf| jar.exists() || (jar.ends_with("*") && jar.with_file_name("").is_dir());
            let absent = || Error::invalid(format!("-libjars: {} is not a file on this machine", quoted(name)));
            found.filter(is_there).ok_or_else(absent)
        };
        let named = self.libjars.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.is_empty());
        let mut jars = named.map(jar).collect::<Result<Vec<_>>>()?;
        let home =
            env::var_os("SQOOP_HOME").filter(|home| !home.is_empty()).map(|home| PathBuf::from(home).join("lib"));
        jars.extend(home.into_iter().chain([SITE_JARS.into()]).filter(|folder| folder.is_dir()).map(|it| it.join("*")));
        let hadoops = env::var_os("HADOOP_CLASSPATH").unwrap_or_default();
        jars.extend(env::split_paths(&hadoops).filter(|entry| !entry.as_os_str().is_empty()));
        Ok(jars)
    }
}

fn check_method(name: &str, method: &str) -> Result<()> {
    let is_input = name.contains("input");
    let plain = method.trim().to_ascii_lowercase();
    match plain.as_str() {
        "split.by.value" if is_input => {}
        "split.by.hash" | "split.by.partition" | "split.by.amp" if is_input => {
            info!("{name} {plain} acts as split.by.value: the rows are cut by --split-by, or by the primary key.");
        }
        "batch.insert" if !is_input => {}
        _ => {
            let known = if is_input { "split.by.value" } else { "batch.insert" };
            return Err(Error::invalid(format!("{name} {} is not supported. Use {known}", quoted(method))));
        }
    }
    Ok(())
}

/// The settings of the Hortonworks Connector for Teradata.
fn teradata_properties(settings: &CommandLineSettings) -> Result<Vec<(String, String)>> {
    let mut properties = Vec::new();
    for (key, value) in &settings.teradata {
        let name = match key.strip_prefix(CommandLineSettings::TERADATA_PREFIX) {
            None => continue,
            Some("input.method" | "output.method") => {
                check_method(key, value)?;
                continue;
            }
            Some("input.batch.size") => for_bridge::FETCH_SIZE,
            Some("output.batch.size") => for_bridge::BATCH_SIZE,
            Some("input.access.lock") => for_bridge::ACCESS_LOCK,
            Some(_) => {
                let refusal = format!("the Teradata connector's setting {} is not supported", quoted(key));
                return Err(Error::invalid(refusal).and("Leave it out, or use the flag that does the same"));
            }
        };
        properties.push((name.to_owned(), value.clone()));
    }
    Ok(properties)
}

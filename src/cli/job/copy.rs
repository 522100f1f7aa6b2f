//! `ladle copy`: a job with no file.

use std::num::NonZeroU16;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use globset::GlobBuilder;
use serde_json::json;

use super::{JobOptions, LogOptions, Task, logins};
use crate::connectors::iceberg::config as iceberg;
use crate::data::error::{Error, Result};
use crate::data::hint::Field;
use crate::data::json::typed;
use crate::data::secret::Secrets;
use crate::job::file::JobFile;
use crate::job::{Endpoint, Job, Mode, OnError, PasswordSource, Side, Table};
use crate::sqoop::v1::context::say;
use crate::sqoop::v1::iceberg::{CatalogUrl, Format};

const EXAMPLES: &str = "\
Examples:
  ladle copy postgresql://etl@db/shop ./lake
  ladle copy postgresql://etl@db/shop shop --format iceberg --catalog thrift://metastore:9083
  ladle copy mysql://etl@db/shop postgresql://etl@warehouse/shop --tables 'orders,order_*'";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct CopyOptions {
    /// The database to read: postgresql://, mysql://, mariadb://, sqlite: or any jdbc: URL. Or a folder that has one folder for each table
    source: String,
    /// The folder under which each table gets its own, hive:DATABASE, or the URL of a PostgreSQL, MySQL, MariaDB or SQLite database
    target: String,
    /// Copy only these tables. Each may be a pattern such as order_*, and have a schema [default: all of the default schema]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tables: Vec<String>,
    /// Leave these tables out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exclude_tables: Vec<String>,
    /// The format of the files that are written, or else of those that are read [default: parquet, and orc in Hive]
    #[arg(long, value_parser = PossibleValuesParser::new(Format::names()), ignore_case = true)]
    format: Option<String>,
    /// The catalog of Iceberg tables: thrift://HOST:PORT or a REST catalog's URL. TARGET, or else SOURCE, is then a namespace in it
    #[arg(long, value_name = "URL", value_parser = CatalogUrl)]
    catalog: Option<String>,
    /// What to do with the target's rows. Without it, only what this same copy has made is replaced
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(["replace", "append", "merge", "upsert", "changes"]).try_map(mode_named))]
    mode: Option<Mode>,
    /// How many connections read the source [default: 4]
    #[arg(long, value_name = "N")]
    connections: Option<NonZeroU16>,
    /// If a table fails, publish the others
    #[arg(long)]
    publish_others: bool,
    /// Compare the target with the source by value, and copy nothing
    #[arg(long, conflicts_with_all = ["print_job", "dry_run", "follow", "resync", "drop_state"])]
    verify: bool,
    /// Print the job file that does the same, and copy nothing. Give Hadoop's and Kerberos' flags to `ladle run`
    #[arg(long, conflicts_with_all = ["fs", "conf", "D", "principal", "follow", "resync", "drop_state"])]
    print_job: bool,
    #[command(flatten)]
    options: JobOptions,
    #[command(flatten)]
    log: LogOptions,
}

fn mode_named(name: String) -> Result<Mode, String> {
    typed(json!(name.to_lowercase()))
}

/// Names a field by its flag, if it has one.
fn wording(field: Field) -> String {
    match (field.path, field.value) {
        ("mode" | "accept", Some(value)) => format!("--{} {value}", field.path),
        ("mode" | "tables", None) => format!("--{}", field.path),
        ("source.format" | "target.format", Some(value)) => format!("--format {value}"),
        ("source.url", _) => "SOURCE".to_owned(),
        _ => format!("{field} (in the job file that --print-job gives)"),
    }
}

impl CopyOptions {
    /// Prints a failure, and tells whether the command has succeeded.
    pub fn run(&self) -> bool {
        let task = if self.verify { Task::Verify } else { self.log.task() };
        self.options.report_outcome(&wording, |display| {
            let mut secrets = Secrets::default();
            let mut job = self.job()?;
            if self.print_job {
                return self.print(job);
            }
            for side in Side::BOTH {
                logins::take_secrets(job.endpoint_mut(side), side, &mut secrets)?;
            }
            self.options.perform(task, job, secrets, display)
        })
    }

    fn job(&self) -> Result<Job> {
        if [&self.source, &self.target].iter().any(|url| url.trim().is_empty()) {
            return Err(Error::invalid("the source or the target is empty"));
        }
        let at = |url: &str| Endpoint { url: Some(url.to_owned()), ..Endpoint::default() };
        let mut job = Job { source: at(&self.source), target: at(&self.target), mode: self.mode, ..Job::default() };
        self.set_formats(&mut job)?;
        let all = ["*".to_owned()];
        let chosen = if self.tables.is_empty() { &all[..] } else { &self.tables };
        let named = |name: &String, skip| Table { name: name.trim().to_owned(), skip, ..Table::default() };
        let is_excluded = |name: &str| {
            let patterns =
                self.exclude_tables.iter().map(|it| GlobBuilder::new(it.trim()).case_insensitive(true).build());
            patterns.flatten().any(|pattern| pattern.compile_matcher().is_match(name.trim()))
        };
        job.tables.extend(chosen.iter().filter(|name| !is_excluded(name)).map(|name| named(name, false)));
        job.tables.extend(self.exclude_tables.iter().map(|name| named(name, true)));
        if let Some(connections) = self.connections {
            job.parallelism.connections = connections;
            job.parallelism.splits = connections;
        }
        if self.publish_others {
            job.on_error = Some(OnError::PublishOthers);
        }
        Ok(job)
    }

    fn set_formats(&self, job: &mut Job) -> Result<()> {
        let in_format = |format: &str| typed(json!({ "format": format.to_lowercase() })).map_err(Error::internal);
        let is_a_database = |url: &str| logins::jdbc_url(url).is_some();
        let side_of_format = if is_a_database(&self.target) { Side::Source } else { Side::Target };
        if let Some(format) = &self.format {
            if is_a_database(&self.source) && is_a_database(&self.target) {
                return Err(Error::invalid("between two databases there are no files. Leave out --format"));
            }
            job.endpoint_mut(side_of_format).settings = in_format(format)?;
        }
        let Some(catalog) = &self.catalog else { return Ok(()) };
        let is_a_namespace = |url: &str| !url.contains([':', '/']);
        let side = if is_a_namespace(&self.target) { Side::Target } else { Side::Source };
        let has_other_format = self.format.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case(iceberg::FORMAT));
        let tables = job.endpoint_mut(side);
        tables.schema = tables.url.replace(catalog.clone()).filter(|url| is_a_namespace(url));
        if tables.schema.is_none() || (has_other_format && side == side_of_format) {
            return Err(Error::invalid("--catalog is for Iceberg tables. Name their namespace, and no folder or URL"));
        }
        tables.settings = in_format(iceberg::FORMAT)?;
        Ok(())
    }

    fn print(&self, mut job: Job) -> Result<bool> {
        for side in Side::BOTH {
            let endpoint = job.endpoint_mut(side);
            let mut without_secrets = endpoint.clone();
            if logins::take_secrets(&mut without_secrets, side, &mut Secrets::default())? {
                let variable = format!("{}_PASSWORD", side.name().to_uppercase());
                *endpoint = Endpoint { password: Some(PasswordSource::Env(variable)), ..without_secrets };
            }
        }
        self.options.losses.add_to(&mut job);
        say(JobFile::write(&job)?.trim_end())?;
        Ok(true)
    }
}

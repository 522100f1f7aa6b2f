//! `ladle run`: any transfer, from its spec. Some have no flags, such as one from a database to another.

use std::io;
use std::path::PathBuf;

use clap::Args;
use tracing::info;

use super::transfer::Transfer;
use crate::connectors::SourceSpec;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result};
use crate::data::yarn::Executor;
use crate::engine::{self, Summary, TransferSpec};
use crate::sqoop::v1::context::{GeneralOptions, Surroundings, Tool};
use crate::sqoop::v1::losses::LossOptions;
use crate::sqoop::v1::small_files;
use crate::storage;

#[derive(Args)]
pub struct RunOptions {
    /// A spec in JSON, as /api/v1/runs takes it, or - for the standard input. Each of its secret_properties is asked for
    #[arg(value_name = "FILE")]
    spec: PathBuf,
    #[command(flatten)]
    losses: LossOptions,
    #[command(flatten)]
    general: GeneralOptions,
}

impl Tool for RunOptions {
    fn general(&self) -> &GeneralOptions {
        &self.general
    }

    fn run(&self, around: &mut Surroundings) -> Result<()> {
        if self.general.has_files_of_flags() {
            return Err(Error::invalid("--options-file and --job-file are for Sqoop's tools. Put all into the spec"));
        }
        let mut spec = self.read().map_err(|error| error.within(self.spec.display()))?;
        take_secrets(&mut spec, around)?;
        let mut hadoop = around.hadoop.clone();
        hadoop.hive_site = storage::find_hive_site(None, hadoop.conf_dir.as_deref());
        hadoop.secret_overrides.append(&mut spec.hadoop.secret_overrides);
        spec.hadoop.overrides.iter().for_each(|(key, value)| hadoop.set(key, value, &mut around.context.secrets));
        spec.hadoop = hadoop.clone();
        around.hadoop = hadoop;
        for url in spec.urls() {
            *url = around.resolve(url)?;
        }
        if spec.time_zone.is_empty() {
            spec.time_zone = engine::system_time_zone();
        }
        spec.executor.get_or_insert(Executor::Local);
        self.losses.apply(&mut spec, around)?;
        around.begin()?;
        let report = |summary: &Summary, transferred: &str| {
            info!("{transferred}");
            info!("Moved {} records.", summary.totals.rows);
            summary.mark.iter().for_each(|mark| info!("The next run starts after {mark}"));
        };
        Transfer::new(around, &report).run(spec)
    }
}

impl RunOptions {
    pub fn is_verbose(&self) -> bool {
        self.general.verbose
    }

    fn read(&self) -> Result<TransferSpec> {
        let text = small_files::text(if self.spec == *"-" { "/dev/stdin".as_ref() } else { &self.spec })?;
        let tree = serde_json::from_str(&text).map_err(|cause| Error::invalid(format!("it is not JSON: {cause}")))?;
        crate::data::json::typed(tree).map_err(|cause| Error::invalid(format!("it is not a spec: {cause}")))
    }
}

/// Asks for those that the spec only names, and takes out those that it holds.
fn take_secrets(spec: &mut TransferSpec, around: &mut Surroundings) -> Result<()> {
    let secrets = &mut around.context.secrets;
    let ask = |name: &str, place: &str| {
        let no_terminal =
            |error: io::Error| Error::invalid(format!("cannot ask for {name}: {error}. Put it into the spec"));
        rpassword::prompt_password(format!("Enter {name} for {place}: ")).map_err(no_terminal)
    };
    for (key, reference) in &mut spec.hadoop.secret_overrides {
        *reference = secrets.keep(format!("hadoop.{key}"), ask(key, "Hadoop")?);
    }
    let source = if let SourceSpec::Database(source) = &mut spec.source { Some(&mut source.database) } else { None };
    for (database, role) in source.into_iter().zip(["source"]).chain(spec.sink.login_mut().zip(Some("target"))) {
        let asked = database.secret_properties.keys().map(|name| Ok((name.clone(), ask(name, &database.url)?)));
        let asked = asked.collect::<Result<Vec<_>>>()?;
        let properties = database.properties.clone().into_iter().chain(asked);
        let read = if database.url.starts_with("jdbc:hive2:") { DatabaseSpec::parsed } else { DatabaseSpec::new };
        *database = read(&database.url, properties, role, secrets);
    }
    Ok(())
}

//! From a job to the spec of one table's run, and back.

use tracing::info;

use super::{SPEC_VERSION, TransferSpec, system_time_zone};
use crate::connectors::config::Config;
use crate::connectors::config::{End, Location};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{SinkSpec, SourceSpec, usual_time_zone};
use crate::data::error::{Error, Result};
use crate::data::secret::Secrets;
use crate::data::table_checkpoint::History;
use crate::data::yarn::Executor;
use crate::formats::values::Zone;
use crate::job::{Checkpoint, IncrementMode, Job, Side, Table};

/// What the machine that runs a job decides about it.
pub trait Site {
    /// Turns a path into a full URL, or refuses one that the job's user may not reach.
    fn locate(&self, path: &str) -> Result<String>;

    /// The executor of a job that names none.
    fn default_executor(&self) -> Executor;

    /// A reason against YARN that the job itself does not show.
    fn yarn_objection(&self, _spec: &TransferSpec) -> Option<&'static str> {
        None
    }
}

/// Validates one table of a job, and gives the spec of its next run. It connects to nothing.
pub fn resolve(job: &Job, table: &Table, checkpoint: &Checkpoint, site: &dyn Site) -> Result<TransferSpec> {
    let mut spec = TransferSpec::of(job, table, checkpoint)?;
    for folder in spec.urls() {
        *folder = site.locate(folder)?;
    }
    spec.time_zone = spec.time_zone_here();
    Zone::named(&spec.time_zone).map_err(|error| error.hint("Correct {time_zone}"))?;

    let source = spec.source.capabilities();
    let target = spec.sink.capabilities();
    let objection = site.yarn_objection(&spec);
    if spec.executor.is_none() && site.default_executor() == Executor::Yarn {
        match job.yarn_obstacle(&source, &target).or(objection) {
            Some(obstacle) => info!("This run is not for YARN: {obstacle}"),
            None => spec.executor = Some(Executor::Yarn),
        }
    }
    let resolved = Job { source: job.source.clone(), target: job.target.clone(), mode: job.mode, ..spec.job_options() };
    resolved.validate(table, &source, &target)?;
    if spec.is_on_yarn()
        && let Some(objection) = objection
    {
        return Err(Job::not_for_yarn(objection));
    }
    Ok(spec)
}

/// Moves the passwords in the URL and the properties of one end of a job to `secrets`. It fails for a URL that could
/// still hide one, so only afterwards may that end be shown or stored.
pub fn extract_secrets(job: &mut Job, side: Side, secrets: &mut Secrets) -> Result<()> {
    let any_table = Job::any_table();
    let table = job.tables.first().filter(|_| !job.one_commit).unwrap_or(&any_table);
    let end = End { side, endpoint: job.endpoint(side), table, mode: job.mode_of(table), watermark: None };
    let login = match side {
        Side::Source => login_without_secrets(&mut *SourceSpec::from_job(&end)?, side, secrets)?,
        Side::Target => login_without_secrets(&mut *SinkSpec::from_job(&end)?, side, secrets)?,
    };
    if let Some(login) = login {
        login.put_into(job.endpoint_mut(side));
    }
    Ok(())
}

fn login_without_secrets(config: &mut dyn Config, side: Side, secrets: &mut Secrets) -> Result<Option<DatabaseSpec>> {
    config.extract_secrets(side.name(), secrets)?;
    Ok(config.login().cloned())
}

impl TransferSpec {
    /// The zone that it names, or else the one that its database is used in, or else this machine's.
    pub fn time_zone_here(&self) -> String {
        if !self.time_zone.is_empty() {
            return self.time_zone.clone();
        }
        let mut logins = [self.source.login(), self.sink.login()].into_iter().flatten();
        logins.find_map(usual_time_zone).map_or_else(system_time_zone, str::to_owned)
    }

    /// Only translates: its paths stay as they were typed, and nothing is validated. [`resolve`] does the rest.
    pub fn of(job: &Job, table: &Table, checkpoint: &Checkpoint) -> Result<Self> {
        let end = |side| End {
            side,
            endpoint: job.endpoint(side),
            table,
            mode: job.mode_of(table),
            watermark: checkpoint.watermark(&table.name),
        };
        Ok(Self {
            version: SPEC_VERSION,
            source: SourceSpec::from_job(&end(Side::Source))?,
            sink: SinkSpec::from_job(&end(Side::Target))?,
            parallelism: job.parallelism,
            time_zone: job.time_zone.clone().unwrap_or_default(),
            accept: job.accept.clone(),
            strict: job.strict,
            validate: job.validate,
            java_types: table.java_types.clone(),
            safeguards: job.safeguards.clone(),
            hadoop: job.hadoop.clone(),
            executor: job.executor,
            history: History::default(),
        })
    }

    /// The job of one table that does what this spec does, and the checkpoint from which it starts.
    pub fn to_job(&self) -> Result<(Job, Checkpoint)> {
        if self.version > SPEC_VERSION {
            return Err(Error::invalid("the spec's version is that of a newer Ladle. Upgrade to run it"));
        }
        let mut table = Table { java_types: self.java_types.clone(), ..Table::default() };
        let source = self.source.to_endpoint(&mut table);
        let target = self.sink.to_endpoint(&mut table);
        // What only repeats a default is left out, so that the job reads as a user would write it.
        let locations = [self.source.location(), self.sink.location()];
        table.take_natural_name(locations.map(|location| matches!(location, Location::Table { .. })));
        if table.incremental == Some(IncrementMode::default_for(table.mode)) {
            table.incremental = None;
        }
        let checkpoint = Checkpoint::of(&table.name, self.source.watermark());
        Ok((Job { source, target, tables: vec![table], ..self.job_options() }, checkpoint))
    }

    /// A job with no ends and no tables.
    fn job_options(&self) -> Job {
        Job {
            parallelism: self.parallelism,
            safeguards: self.safeguards.clone(),
            accept: self.accept.clone(),
            strict: self.strict,
            validate: self.validate,
            time_zone: Some(self.time_zone.clone()).filter(|zone| !zone.is_empty()),
            executor: self.executor,
            hadoop: self.hadoop.clone(),
            ..Job::default()
        }
    }
}

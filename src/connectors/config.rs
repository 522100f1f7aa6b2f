//! What every connector's settings can do: come from a job, go back to one, describe themselves, connect and recover.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::shared::login::DatabaseSpec;
use super::{
    Assignment, Comparable, DistributedSink, Environment, Recovered, RunContext, RunOptions, Sink, Source,
    SourceProfile, UnfinishedLoad, Wanted,
};
use crate::data::error::{Error, Result};
use crate::data::losses::Acceptance;
use crate::data::secret::Secrets;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};
use crate::formats::options::FileFormat;
use crate::job::capabilities::{SourceCapabilities, TargetCapabilities};
use crate::job::{Endpoint, Mode, Side, Table};

/// All that a job says about one end of one table. A connector sees nothing of the other end.
pub struct End<'a> {
    pub side: Side,
    pub endpoint: &'a Endpoint,
    pub table: &'a Table,
    /// `None` leaves the choice to the target.
    pub mode: Option<Mode>,
    /// The checkpoint's value for this table.
    pub watermark: Option<&'a str>,
}

impl End<'_> {
    /// The table's name, or the folder's path, at this end.
    pub fn name(&self) -> &str {
        self.table.name_at(self.side)
    }

    pub fn folder(&self) -> String {
        self.endpoint.folder(self.name())
    }

    /// The connector's settings, with the table's own on top of the endpoint's.
    pub fn settings<T: DeserializeOwned>(&self) -> Result<T> {
        let settings = self.endpoint.settings.overridden_by(self.table.settings(self.side));
        settings.parse().map_err(|cause| Error::invalid(cause).within(format_args!("the {}", self.side.name())))
    }
}

/// What a source or a target is, as opposed to what it is called in messages. Equal locations hold the same data.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    Folder {
        url: String,
    },
    /// `server` is a database's URL, or the name of a store that the site has one of.
    Table {
        server: String,
        schema: Option<String>,
        name: String,
    },
    Query {
        server: String,
    },
}

pub struct IncrementalRows {
    /// Stands for the table or the query, and for the watermark column.
    pub rows: serde_json::Value,
    pub filter: Option<String>,
}

/// The settings of one end of a run, with everything resolved.
pub trait Config {
    /// Whether an endpoint with this URL, and no `kind`, is this connector's.
    fn claims(url: &str) -> bool
    where
        Self: Sized;

    /// Whether an endpoint is this connector's by its settings, although its URL or its `kind` would be another's.
    fn takes_over(_endpoint: &Endpoint) -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Fails only for settings that cannot be read. What the connector cannot do, `Job::validate` refuses afterwards.
    fn from_job(end: &End) -> Result<Self>
    where
        Self: Sized;

    /// The inverse of `from_job`: gives the endpoint, and sets this end's fields of the table.
    fn to_job(&self, table: &mut Table) -> Endpoint;

    fn location(&self) -> Location;

    /// Names it in a message. Never compare or parse this text: `location` is for that.
    fn title(&self) -> String;

    /// Every folder that it names, for a front end to turn into a full URL.
    fn folders_mut(&mut self) -> Vec<&mut String> {
        Vec::new()
    }

    /// The server that it logs in to, if any.
    fn login(&self) -> Option<&DatabaseSpec> {
        None
    }

    fn login_mut(&mut self) -> Option<&mut DatabaseSpec> {
        None
    }

    /// Moves the passwords in its URL and properties to `secrets`, under names that start with `role`.
    /// It fails for a URL that could still hide one, so only afterwards may the settings be shown or stored.
    fn extract_secrets(&mut self, _role: &str, _secrets: &mut Secrets) -> Result<()> {
        Ok(())
    }
}

pub trait SourceConfig: Config {
    fn capabilities(&self) -> SourceCapabilities;

    /// The watermark's value after which it reads, which a job keeps in its checkpoint.
    fn watermark(&self) -> Option<String> {
        None
    }

    /// What an incremental read selects, apart from its server and its watermark's value. `None` for any other read.
    fn incremental_rows(&self) -> Option<IncrementalRows> {
        None
    }

    /// Changes an incremental read to start after another value.
    fn set_watermark(&mut self, _watermark: &str) -> Result<()> {
        Ok(())
    }

    /// Changes these settings to read all rows, and not only those past a watermark.
    fn remove_watermark(&mut self) {}

    /// Whether no later run reads a row again, even once that has changed.
    fn reads_each_row_once(&self) -> bool {
        false
    }

    /// What the run's target may know of it.
    fn profile(&self) -> SourceProfile {
        SourceProfile::of(self.location(), self.title())
    }

    /// Logs in and finds the table or the files. It takes no snapshot yet, and holds no lock afterwards.
    ///
    /// `assignment` is set in a task on YARN, and only for a source that has [shared](super::Reading::shared) its splits.
    fn connect(
        &self,
        wanted: &Wanted,
        assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>>;
}

pub trait SinkConfig: Config {
    /// The modes that every target of this kind has, whatever its settings.
    fn modes() -> &'static [Mode]
    where
        Self: Sized;

    fn capabilities(&self) -> TargetCapabilities;

    /// Says what a run does to the target, for a plan.
    fn effect(&self) -> String;

    /// What it asks of the run's source.
    fn wanted(&self) -> Wanted;

    /// The losses that one of its settings exists to allow. A run accepts them too.
    fn implied_losses(&self) -> Vec<Acceptance> {
        Vec::new()
    }

    /// The format of its files, if the settings fix it.
    fn file_format(&self) -> Option<&FileFormat> {
        None
    }

    /// Logs in and looks at the target. It changes nothing, and refuses a target that the run may not write to.
    fn connect(&self, source: &SourceProfile, environment: &Environment) -> Result<Box<dyn Sink>>;

    /// The last checkpoint that a run of `stream` has committed with its rows, if the target holds one.
    fn checkpoint(
        &self,
        _stream: &Stream,
        _options: &RunOptions,
        _context: &RunContext,
    ) -> Result<Option<TableCheckpoint>> {
        Ok(None)
    }

    /// Finishes or undoes a load that was cut short, removes what it has staged, and says which it did.
    ///
    /// It connects anew, and may run in another process than the load did. It can be repeated after an error or a
    /// crash at any point, and then gives the same answer. A load in the phase `Writing` is never committed, and one in
    /// the phase `Committed` is never undone.
    fn recover(&self, unfinished: &UnfinishedLoad, options: &RunOptions, context: &RunContext) -> Result<Recovered>;

    /// `Some` if tasks on YARN can write to it. Its capabilities must otherwise name a `yarn_obstacle`.
    fn distributed(&self) -> Option<&dyn DistributedSink> {
        None
    }

    /// `Some` if it can be verified against its source.
    fn comparable(&mut self) -> Option<&mut dyn Comparable> {
        None
    }
}

//! What every connector's settings can do without connecting: come from a job, go back to one, and describe themselves.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::shared::login::DatabaseSpec;
use crate::data::error::{Error, Result};
use crate::data::secret::Secrets;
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

impl Location {
    /// The table's name or the folder's URL. `None` for a query.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Folder { url } => Some(url),
            Self::Table { name, .. } => Some(name),
            Self::Query { .. } => None,
        }
    }
}

/// The settings of one end of a run, with everything resolved.
pub trait Config {
    /// Whether an endpoint with this URL, and no `kind`, is this connector's.
    fn claims(url: &str) -> bool
    where
        Self: Sized;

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
}

pub trait SinkConfig: Config {
    fn capabilities(&self) -> TargetCapabilities;

    /// Says what a run does to the target, for a plan.
    fn effect(&self) -> String;
}

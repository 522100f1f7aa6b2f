//! A job: what to copy, from where to where, and how. Every front end translates into it.
//!
//! The comments on its fields are the descriptions in the OpenAPI document.

pub mod capabilities;
mod changes;
mod checkpoint;
mod column_types;
mod endpoint;
pub mod file;
mod one_commit;
mod parallelism;
pub mod safeguards;
pub mod schedule;
mod table;
mod validate;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::changes::ChangeOptions;
pub use self::checkpoint::Checkpoint;
pub use self::column_types::NamedType;
pub use self::endpoint::{Endpoint, LinkRef, PasswordSource, Settings};
pub use self::one_commit::{OnError, Unlisted};
pub use self::parallelism::{DEFAULT_MAPPERS, MAX_PARALLELISM, Parallelism, SMALL_TABLE_BYTES};
use self::safeguards::Safeguards;
pub use self::table::{CONDITIONS, IncrementMode, MODIFICATION_TIME, Mode, Table};
use crate::data::hadoop::HadoopSpec;
use crate::data::losses::Acceptance;
use crate::data::yarn::Executor;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub name: Option<String>,
    /// Where the rows come from.
    pub source: Endpoint,
    /// Where the rows go.
    pub target: Endpoint,
    /// The mode of each table that names none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The tables to copy, by name or by a pattern such as audit_*. In a job file the default is all.
    #[serde(with = "table::by_name")]
    #[schemars(with = "std::collections::BTreeMap<String, Option<Table>>")]
    pub tables: Vec<Table>,
    /// On a server: run it as a job file runs, with one snapshot, one commit and the checkpoints in the target. A job that needs that gets it, and keeps it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_commit: bool,
    /// What a table of the source does that no name or pattern matches. The default is skip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted_tables: Option<Unlisted>,
    /// What happens when one table fails. The default is stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_error: Option<OnError>,
    /// Where the secret key of the mask hash is.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "endpoint::without_quoting")]
    pub mask_key: Option<PasswordSource>,
    /// How the mode changes cuts the log into batches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<ChangeOptions>,
    #[serde(default)]
    pub parallelism: Parallelism,
    #[serde(default)]
    pub safeguards: Safeguards,
    /// The losses that a run may cause, each as KIND or KIND:COLUMN. Any other loss stops the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Acceptance>,
    /// Ignore the losses that the site's ladle.accept allows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// Have the database count the rows too, and commit only if the counts agree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub validate: bool,
    /// An IANA name or a POSIX rule, for the wall-clock times in Sqoop's formats. The default is the machine's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Where the splits are read. The default is the site's ladle.executor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor: Option<Executor>,
    #[serde(default, skip_serializing_if = "HadoopSpec::is_default")]
    pub hadoop: HadoopSpec,
}

/// One of a job's two ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Source,
    Target,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Source, Self::Target];

    /// The name of its field in a job.
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Target => "target",
        }
    }
}

impl Job {
    pub fn endpoint(&self, side: Side) -> &Endpoint {
        match side {
            Side::Source => &self.source,
            Side::Target => &self.target,
        }
    }

    pub fn endpoint_mut(&mut self, side: Side) -> &mut Endpoint {
        match side {
            Side::Source => &mut self.source,
            Side::Target => &mut self.target,
        }
    }

    /// `None` leaves the choice to the target. A table with a watermark appends, unless a mode is named.
    pub fn mode_of(&self, table: &Table) -> Option<Mode> {
        let named = table.mode.or(self.mode);
        if named.is_none() && table.watermark.is_some() { Some(Mode::Append) } else { named }
    }

    pub fn equals_but_for_name(&self, other: &Self) -> bool {
        *self == Self { name: self.name.clone(), ..other.clone() }
    }

    pub fn also_accept(&mut self, more: impl IntoIterator<Item = Acceptance>) {
        self.accept.extend(more);
        self.accept.sort();
        self.accept.dedup();
    }

    /// Adds the losses that a site's settings accept, unless the job is strict.
    pub fn accept_as_the_site_does(&mut self, site: &[Acceptance]) {
        if !self.strict {
            self.also_accept(site.iter().cloned());
        }
    }
}

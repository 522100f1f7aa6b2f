//! The settings of a memory, which are the same for both of its ends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Memory, sink, source};
use crate::connectors::config::{Config, End, Location, SinkConfig, SourceConfig};
use crate::connectors::{
    Assignment, Environment, Recovered, RunContext, RunOptions, Sink, Source, SourceProfile, UnfinishedLoad, Wanted,
};
use crate::data::error::{Error, Result};
use crate::data::schema::Typing;
use crate::job::capabilities::{Capabilities, SourceCapabilities, TargetCapabilities, Watermarks};
use crate::job::{Endpoint, Mode, Side, Table};

pub const SCHEME: &str = "memory:";
const TABLE: &str = "rows";
pub const COLUMN: &str = "id";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemorySpec {
    pub name: String,
    /// For an incremental source: the id after which it reads, which is 0 at first.
    pub after: Option<i64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

impl MemorySpec {
    pub fn whole(name: &str) -> Self {
        Self { name: name.to_owned(), after: None }
    }
}

fn capabilities() -> Capabilities {
    Capabilities { noun: "a memory", yarn_obstacle: Some("tasks cannot reach this process"), ..Capabilities::default() }
}

impl Config for MemorySpec {
    fn claims(url: &str) -> bool {
        url.starts_with(SCHEME)
    }

    fn from_job(end: &End) -> Result<Self> {
        end.settings::<NoSettings>()?;
        let mut spec = Self::whole(end.endpoint.url.as_deref().unwrap_or_default().trim_start_matches(SCHEME));
        if end.side == Side::Source && end.table.watermark.is_some() {
            spec.after = Some(end.watermark.unwrap_or("0").parse().map_err(Error::invalid)?);
        }
        Ok(spec)
    }

    fn to_job(&self, table: &mut Table) -> Endpoint {
        if self.after.is_some() {
            table.watermark = Some(COLUMN.to_owned());
        }
        Endpoint { url: Some(format!("{SCHEME}{}", self.name)), ..Endpoint::default() }
    }

    fn location(&self) -> Location {
        Location::Table { server: format!("{SCHEME}{}", self.name), schema: None, name: TABLE.to_owned() }
    }

    fn title(&self) -> String {
        format!("memory {}", self.name)
    }
}

impl SourceConfig for MemorySpec {
    fn capabilities(&self) -> SourceCapabilities {
        SourceCapabilities {
            common: capabilities(),
            runs_sql: false,
            watermarks: Watermarks::Column,
            cuts_splits: true,
        }
    }

    fn watermark(&self) -> Option<String> {
        self.after.filter(|after| *after > 0).map(|after| after.to_string())
    }

    fn remove_watermark(&mut self) {
        self.after = None;
    }

    fn connect(
        &self,
        _wanted: &Wanted,
        _assignment: Option<&Assignment>,
        environment: &Environment,
    ) -> Result<Box<dyn Source>> {
        source::connect(Memory::named(&self.name)?, self.after, environment)
    }
}

impl SinkConfig for MemorySpec {
    fn modes() -> &'static [Mode] {
        &[Mode::Append]
    }

    fn capabilities(&self) -> TargetCapabilities {
        TargetCapabilities {
            common: capabilities(),
            modes: Self::modes(),
            default_mode: Some(Mode::Append),
            duplicates_repeated_rows: true,
            writer_mib: 1,
            ..TargetCapabilities::default()
        }
    }

    fn effect(&self) -> String {
        "rows are added".to_owned()
    }

    fn wanted(&self) -> Wanted {
        Wanted::typed(Typing::Exact)
    }

    fn connect(&self, _source: &SourceProfile, _environment: &Environment) -> Result<Box<dyn Sink>> {
        sink::connect(Memory::named(&self.name)?)
    }

    fn recover(&self, unfinished: &UnfinishedLoad, _options: &RunOptions, _context: &RunContext) -> Result<Recovered> {
        sink::recover(&Memory::named(&self.name)?, unfinished)
    }
}

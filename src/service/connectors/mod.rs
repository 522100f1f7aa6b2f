//! Connectors as Sqoop 2 has them: each describes its inputs and translates them into one end of a transfer.
//!
//! Validating a job is translating it and keeping only the findings, so what was accepted is what runs.

pub mod cells;
pub mod driver;
pub mod from_spec;
pub mod hdfs;
pub mod hive;
pub mod jdbc;
pub mod missing;

use std::time::Duration;

use super::Result;
use super::site::Site;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::caller::Caller;
use crate::data::catalogue::{Configurable, Input};
use crate::data::error::{self, quoted};
use crate::data::fault::Code;
use crate::data::findings::Findings;
use crate::data::hadoop::HadoopSpec;
use crate::data::inputs::Inputs;
use crate::data::secret::Secrets;

pub static CONNECTORS: &[&dyn Connector] = &[&hdfs::Hdfs, &jdbc::Jdbc, &hive::Hive, &cells::Hbase, &cells::Accumulo];
pub static HDFS: &Configurable = &hdfs::inputs::CATALOGUE;
pub static JDBC: &Configurable = &jdbc::inputs::CATALOGUE;

pub const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

/// An update that gives no password keeps the stored one, unless it changes where that is sent.
fn keep_password(stored: &Inputs, update: &mut Inputs, password: &Input, addresses: &[Input]) {
    let is_same = addresses.iter().all(|address| stored.text(address) == update.text(address));
    if let Some(kept) =
        stored.get(password).filter(|_| is_same && update.exact_text(password).is_none_or(str::is_empty))
    {
        update.set(password, kept.clone());
    }
}

/// Also the one that is never offered.
pub fn every_connector() -> impl Iterator<Item = &'static dyn Connector> {
    CONNECTORS.iter().copied().chain([&missing::Missing as _])
}

pub fn find_connector(id: i64) -> Result<&'static dyn Connector> {
    every_connector().find(|connector| connector.catalogue().id == id).ok_or_else(|| unknown(&id.to_string()))
}

pub fn catalogue_of(id: i64) -> Result<&'static Configurable> {
    find_connector(id).map(|connector| connector.catalogue())
}

/// By name or id.
pub fn find_catalogue(key: &str) -> Result<&'static Configurable> {
    let mut all = every_connector().map(|connector| connector.catalogue());
    all.find(|connector| connector.name == key || key.parse() == Ok(connector.id)).ok_or_else(|| unknown(key))
}

fn unknown(key: &str) -> crate::data::fault::Fault {
    let known = CONNECTORS.iter().map(|known| format!("{} ({})", known.catalogue().name, known.catalogue().id));
    Code::UnknownName.because(format_args!(
        "there is no connector {}, only {}",
        quoted(key),
        known.collect::<Vec<_>>().join(", ")
    ))
}

/// One end of a job, on its way into a spec.
pub struct End<'a> {
    pub link: &'a Inputs,
    pub job: &'a Inputs,
    pub site: &'a Site,
    pub caller: &'a Caller,
    /// Whether the job has one extractor.
    pub is_one_piece: bool,
    /// Both ends add to it.
    pub hadoop: &'a mut HadoopSpec,
    pub secrets: &'a mut Secrets,
    pub findings: &'a mut Findings,
}

pub trait Connector: Sync {
    fn catalogue(&self) -> &'static Configurable;

    /// May connect, and so block.
    fn check_link(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings);

    /// Connects, unless `check_link` has. `false` where only a run can tell whether the link works.
    fn reach(&self, _link: &Inputs, _site: &Site, _caller: &Caller, _findings: &mut Findings) -> bool {
        false
    }

    /// For a link whose tables can be listed.
    fn database(&self, _link: &Inputs, _secrets: &mut Secrets) -> Option<error::Result<DatabaseSpec>> {
        None
    }

    /// Whether the link logs in with the server's own Kerberos ticket.
    fn borrows_servers_identity(&self, _link: &Inputs) -> bool {
        false
    }

    /// Gives `None` only with an error among the findings. It connects to nothing.
    fn source(&self, end: End) -> Option<SourceSpec>;

    /// Gives `None` only with an error among the findings. It connects to nothing.
    fn sink(&self, end: End) -> Option<SinkSpec>;

    /// For an incremental job, the input that holds where its reading stands.
    fn mark_input(&self, _job: &Inputs) -> Option<&'static Input> {
        None
    }

    /// How many connections all runs together may hold through this link. It is at least 1.
    fn max_connections(&self, _link: &Inputs) -> Option<u16> {
        None
    }

    /// What keeps a link that has been moved in from working, as the rest of a sentence about it. It connects to nothing.
    fn left_to_do(&self, _link: &Inputs) -> Option<String> {
        None
    }

    /// Takes out of a link what no caller may see.
    fn conceal(&self, _link: &mut Inputs) {}

    /// Puts back into an update what `conceal` took out of the stored link.
    fn restore(&self, _stored: &Inputs, _update: &mut Inputs, _findings: &mut Findings) {}

    /// The secrets for the sink of an earlier run, if the link still leads there.
    fn secrets_for(&self, _link: &Inputs, _sink: &SinkSpec) -> Secrets {
        Secrets::default()
    }
}

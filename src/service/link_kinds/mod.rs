//! The kinds of link. Each checks a link's inputs, hides its passwords, and turns it into one end of a job.

pub mod cells;
pub mod hdfs;
pub mod hive;
pub mod jdbc;
pub mod missing;

use std::time::Duration;

use super::Result;
use super::site::Site;
use crate::connectors::SinkSpec;
use crate::connectors::shared::login::DatabaseSpec;
use crate::data::caller::Caller;
use crate::data::catalogue::{Input, LinkForm};
use crate::data::error::{self, Error, quoted};
use crate::data::fault::{Code, Fault};
use crate::data::findings::Findings;
use crate::data::inputs::Inputs;
use crate::data::secret::Secrets;
use crate::job::{Job, Side};

/// The kinds of link that a user can create.
pub static LINK_KINDS: &[&dyn LinkKind] = &[&hdfs::Hdfs, &jdbc::Jdbc, &hive::Hive, &cells::Hbase, &cells::Accumulo];

pub const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);

pub trait LinkKind: Sync {
    fn form(&self) -> &'static LinkForm;

    /// The `kind` that such a link gives a job's source or target.
    fn connector(&self) -> &'static str;

    /// Whether such a link could lead to a source or target of this `kind`, with this login.
    fn stands_for(&self, kind: &str, _login: Option<&DatabaseSpec>) -> bool {
        kind == self.connector()
    }

    /// Reports what is wrong with a link's inputs. It may connect, and so block.
    fn check(&self, link: &Inputs, site: &Site, caller: &Caller, findings: &mut Findings);

    /// Connects, unless `check` has. `false` where only a run can tell whether the link works.
    fn reach(&self, _link: &Inputs, _site: &Site, _caller: &Caller, _findings: &mut Findings) -> bool {
        false
    }

    /// Gives one end of a job the link's address, login and settings. It connects to nothing.
    fn bind(&self, link: &Inputs, end: Binding) -> error::Result<()>;

    /// The database whose tables can be listed. `None` for a link to anything else.
    fn database(&self, _link: &Inputs, _secrets: &mut Secrets) -> Option<error::Result<DatabaseSpec>> {
        None
    }

    /// Whether the link logs in with the server's own Kerberos ticket.
    fn borrows_servers_identity(&self, _link: &Inputs) -> bool {
        false
    }

    /// How many connections all runs together may hold through this link. It is at least 1.
    fn max_connections(&self, _link: &Inputs) -> Option<u16> {
        None
    }

    /// Why a migrated link does not work yet, worded to follow the link's name. Connects to nothing.
    fn left_to_do(&self, _link: &Inputs) -> Option<String> {
        None
    }

    /// Takes out of a link what no caller may see.
    fn conceal(&self, _link: &mut Inputs) {}

    /// Puts back into an update what `conceal` took out of the stored link, unless the update leads to another host.
    fn restore(&self, _stored: &Inputs, _update: &mut Inputs, _findings: &mut Findings) {}

    /// The secrets that recovery needs for the target of an earlier run, if the link still leads there.
    fn secrets_for(&self, _link: &Inputs, _target: &SinkSpec) -> Secrets {
        Secrets::default()
    }
}

/// One end of a job, while its link is filled in.
pub struct Binding<'a> {
    pub job: &'a mut Job,
    pub side: Side,
    pub site: &'a Site,
    pub caller: &'a Caller,
    pub secrets: &'a mut Secrets,
    /// Collects the warnings of binding.
    pub findings: &'a mut Findings,
}

impl Binding<'_> {
    /// A job that could choose the address would get the link's password sent there.
    fn log_in(self, login: DatabaseSpec) -> error::Result<()> {
        let endpoint = self.job.endpoint_mut(self.side);
        if endpoint.url.is_some() {
            let error = Error::invalid("the link has the address, so the job cannot give another");
            let hint = if self.side == Side::Source { "Leave out {source.url}" } else { "Leave out {target.url}" };
            return Err(error.hint(hint));
        }
        login.put_into(endpoint);
        Ok(())
    }
}

/// For a store that the site's own files name.
fn without_login(url: &str) -> DatabaseSpec {
    DatabaseSpec { url: url.to_owned(), properties: Default::default(), secret_properties: Default::default() }
}

/// An update that gives no password keeps the stored one, unless it changes where that is sent.
fn keep_password(stored: &Inputs, update: &mut Inputs, password: &Input, addresses: &[Input]) {
    let is_same_server = addresses.iter().all(|address| stored.text(address) == update.text(address));
    let gives_no_password = update.exact_text(password).is_none_or(str::is_empty);
    if is_same_server
        && gives_no_password
        && let Some(kept) = stored.get(password)
    {
        update.set(password, kept.clone());
    }
}

/// Every kind of link, including `missing-connector`, which no user can create.
pub fn every_link_kind() -> impl Iterator<Item = &'static dyn LinkKind> {
    LINK_KINDS.iter().copied().chain([&missing::Missing as _])
}

pub fn link_kind(id: i64) -> Result<&'static dyn LinkKind> {
    every_link_kind().find(|kind| kind.form().id == id).ok_or_else(|| unknown(&id.to_string()))
}

/// Finds a link form by its connector's name or id.
pub fn find_form(key: &str) -> Result<&'static LinkForm> {
    let mut all = every_link_kind().map(|kind| kind.form());
    all.find(|form| form.name == key || key.parse() == Ok(form.id)).ok_or_else(|| unknown(key))
}

fn unknown(key: &str) -> Fault {
    let known: Vec<_> = LINK_KINDS.iter().map(|kind| format!("{} ({})", kind.form().name, kind.form().id)).collect();
    Code::UnknownName.because(format_args!("there is no connector {}, only {}", quoted(key), known.join(", ")))
}

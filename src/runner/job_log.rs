//! A job's name at the source whose log it reads, and the end of what the source keeps under that name.

use serde_json::json;

use crate::connectors::change_log;
use crate::data::error::{Error, Result, quoted};
use crate::engine::joint::{Following, Member};
use crate::engine::{RunContext, Site, TransferSpec};
use crate::formats::checksum;
use crate::job::{Checkpoint, Job, Mode};

/// With the rest, it fits the 63 bytes of a name in PostgreSQL.
const MOST_LETTERS_OF_A_NAME: usize = 32;

/// What the user has asked of a run.
#[derive(Clone, Copy, Default)]
pub struct Asked {
    /// Go on at the log's end.
    pub follow: bool,
    /// Copy all tables again.
    pub resync: bool,
}

fn any_spec(job: &Job, site: &dyn Site) -> Result<TransferSpec> {
    let mut any = TransferSpec::of(job, &Job::any_table(), &Checkpoint::default())?;
    for folder in any.sink.folders_mut() {
        *folder = site.locate(folder)?;
    }
    Ok(any)
}

/// It stays the same while the job's name and target do. A slot has this name, so its parts must stay as they are.
pub fn subscriber(job: &Job, site: &dyn Site) -> Result<String> {
    let name = job.name.as_deref().unwrap_or_default();
    let identity = json!([name, job.source.schema, any_spec(job, site)?.sink.location()]);
    let letter = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' };
    let readable = String::from_iter(name.chars().take(MOST_LETTERS_OF_A_NAME).map(letter));
    let hash = checksum::of_bytes(identity.to_string().as_bytes());
    Ok(format!("ladle_{readable}{}{hash:016x}", if readable.is_empty() { "" } else { "_" }))
}

fn check_may_subscribe(context: &RunContext) -> Result<()> {
    if context.may_only_query {
        return Err(Error::invalid(
            "the mode changes has the source keep its log, which needs LOAD on the source's link",
        ));
    }
    Ok(())
}

/// `None` if none of its tables is in the mode changes.
pub fn following(
    job: &Job,
    members: &[std::sync::Arc<Member>],
    asked: Asked,
    site: &dyn Site,
    context: &RunContext,
) -> Result<Option<Following>> {
    let other = members.iter().find(|member| member.mode != Mode::Changes);
    if let Some(member) = other.filter(|_| asked.follow) {
        let name = quoted(&member.name);
        return Err(Error::invalid(format!("--follow would copy table {name} again every few seconds"))
            .hint("Give it {mode=changes}, or a job of its own"));
    }
    if members.iter().all(|member| member.mode != Mode::Changes) {
        if asked.resync {
            return Err(Error::invalid("only a job in the mode changes has a resync").hint("Give {mode=changes}"));
        }
        return Ok(None);
    }
    check_may_subscribe(context)?;
    let options = job.changes.unwrap_or_default();
    Ok(Some(Following::new(subscriber(job, site)?, options, asked.follow, asked.resync)))
}

/// Removes what the source keeps for a job, and names each thing. The job's tables and its target need not exist.
pub fn drop_state(job: &Job, site: &dyn Site, context: &RunContext) -> Result<Vec<String>> {
    check_may_subscribe(context)?;
    context.control.set_lock_wait_seconds(job.safeguards.wait_for_lock_seconds);
    change_log::unsubscribe(&any_spec(job, site)?.source, &subscriber(job, site)?, context)
}

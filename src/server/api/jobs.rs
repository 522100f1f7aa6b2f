//! Jobs: their definitions, their checkpoints, their previews and their command lines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checked;
use super::job_bodies::{JobBody, JobState};
use super::link_bodies::{Checked, plain_name};
use crate::data::access::ResourceKind;
use crate::data::findings::Findings;
use crate::job::Checkpoint;
use crate::repository::{JobContent, StoredJob};
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::{JobUpdate, ReadAt};
use crate::sqoop::v1::{command_line, metastore, pasting};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paste {
    /// `sqoop import ...` or `sqoop export ...`, quoted as for a shell.
    line: String,
    /// The name of the new job.
    name: Option<String>,
    /// The database password, if the command line reads it from a file or prompts for it.
    password: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct PastedJob {
    id: i64,
    /// Notes on the links that were created for the job, and on flags that have no effect.
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandLine {
    /// The command, quoted for a shell. Running the command prompts for any passwords.
    line: String,
}

pub fn get(call: &Call) -> Result<Answer> {
    let StoredJob { id, enabled, content, created, updated, .. } = call.service.job(id(call)?, &call.caller)?;
    let JobContent { mut job, checkpoint, obstacle, .. } = content;
    call.service.name_links(&mut job)?;
    let state = JobState {
        id: Some(id),
        enabled: Some(enabled),
        checkpoint: Some(checkpoint),
        obstacle,
        owner: created.user,
        updated: Some(updated.epoch_ms),
    };
    Answer::of(&JobBody { job, state })
}

pub fn create(call: &Call) -> Result<Answer> {
    let (content, state) = read(call)?;
    let mut verdict = call.service.create_job(&content, state.enabled != Some(false), &call.caller)?;
    if state.owner.is_some() && state.owner != call.caller.user {
        verdict.findings.warn("owner", "a new job belongs to its creator. To change that, update it");
    }
    checked(Checked::of_job(verdict.created, &verdict.findings))
}

pub fn update(call: &Call) -> Result<Answer> {
    let id = id(call)?;
    let (mut content, state) = read(call)?;
    let stored = call.service.job_to_update(id, &call.caller)?;
    let new_owner = state.owner.filter(|owner| Some(owner) != stored.created.user.as_ref());
    if let Some(owner) = &new_owner {
        call.service.authorize_change_of_owner(ResourceKind::Job, id, owner, &call.caller)?;
    }
    content.checkpoint = Checkpoint::default();
    // A run of one table would not find the checkpoints in the target.
    content.job.one_commit |= stored.content.job.one_commit;
    let is_sent_back = content.job == stored.content.job && state.obstacle == stored.content.obstacle;
    let mut findings = Findings::default();
    if is_sent_back && stored.content.obstacle.is_some() {
        findings.warn("obstacle", "it stays until the job is corrected, or is sent without it");
    } else if !is_sent_back || new_owner.is_none() {
        if stored.content.obstacle.is_none() {
            content.spelling.clone_from(&stored.content.spelling);
        }
        let saved_flags = metastore::flags_after_update(&call.service, &stored, &content, &call.caller)?;
        let update = JobUpdate {
            content,
            sets_checkpoint: false,
            read_at: ReadAt::Exactly(state.updated),
            approves: state.obstacle.is_none(),
            saved_flags,
        };
        findings = call.service.update_job(id, update, &call.caller)?.findings;
    }
    if state.checkpoint.is_some_and(|sent| sent != stored.content.checkpoint) {
        findings.warn("checkpoint", format_args!("an update leaves it as it is. To set it, PUT jobs/{id}/checkpoint"));
    }
    if !findings.has_errors() && state.enabled == Some(!stored.enabled) {
        call.service.enable_job(id, !stored.enabled, &call.caller)?;
    }
    if let Some(owner) = new_owner.filter(|_| !findings.has_errors()) {
        call.service.change_owner(ResourceKind::Job, id, &owner, &call.caller)?;
    }
    checked(Checked::of_job(Some(id), &findings))
}

pub fn delete(call: &Call) -> Result<Answer> {
    call.service.delete_job(id(call)?, &call.caller).map(Answer::from)
}

pub fn checkpoint(call: &Call) -> Result<Answer> {
    Answer::of(&call.service.job(id(call)?, &call.caller)?.content.checkpoint)
}

pub fn set_checkpoint(call: &Call) -> Result<Answer> {
    let checkpoint = call.body_as("checkpoint")?;
    call.service.set_checkpoint(id(call)?, &checkpoint, &call.caller)?;
    Answer::of(&checkpoint)
}

pub fn delete_checkpoint(call: &Call) -> Result<Answer> {
    call.service.set_checkpoint(id(call)?, &Checkpoint::default(), &call.caller).map(Answer::from)
}

pub fn preview(call: &Call) -> Result<Answer> {
    match call.service.preview(&read(call)?.0, &call.caller)? {
        (Some(preview), _) => Answer::of(&preview),
        (None, findings) => checked(Checked::of_job(None, &findings)),
    }
}

pub fn paste(call: &Call) -> Result<Answer> {
    let Paste { line, name, password } = call.body_as("command line")?;
    let password = password.filter(|password| !password.is_empty());
    let (id, notes) = pasting::create_job(&call.service, &line, plain_name(name), password, &call.caller)?;
    Answer::of(&PastedJob { id, notes })
}

pub fn command_line(call: &Call) -> Result<Answer> {
    let stored = call.service.job(id(call)?, &call.caller)?;
    let spec = call.service.spec_of_job(&stored, &stored.content, &call.caller)?;
    Answer::of(&CommandLine { line: command_line::write(&spec, &stored.content.job) })
}

fn read(call: &Call) -> Result<(JobContent, JobState)> {
    let JobBody { mut job, state } = JobBody::parse(call.json()?)?;
    call.service.number_links(&mut job)?;
    job.one_commit |= job.needs_one_commit();
    Ok((JobContent { job, checkpoint: state.checkpoint.clone().unwrap_or_default(), ..JobContent::default() }, state))
}

fn id(call: &Call) -> Result<i64> {
    call.service.job_id(&call.key)
}

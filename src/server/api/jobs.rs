//! Jobs: their definitions, their previews and their command lines.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checked;
use super::link_bodies::{Checked, EndBody, JobBody, plain_name, read_values};
use crate::data::catalogue::Section;
use crate::data::stored_job::{JobDraft, JobEnd};
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::connectors::catalogue_of;
use crate::service::connectors::driver::DRIVER;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paste {
    /// `sqoop import ...` or `sqoop export ...`, quoted as for a shell.
    line: String,
    /// For the job.
    name: Option<String>,
    /// The database's, where the line has it in a file or asks for it.
    password: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct PastedJob {
    id: i64,
    /// The links that were created for it, and the flags that have no effect.
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandLine {
    /// For a shell. It asks for the passwords.
    line: String,
}

pub fn get(call: &Call) -> Result<Answer> {
    Answer::of(&JobBody::of(call.service.job(id(call)?, &call.caller)?)?)
}

pub fn create(call: &Call) -> Result<Answer> {
    checked(call.service.create_job(&draft(call, call.body_as("job")?)?, &call.caller)?.into())
}

pub fn update(call: &Call) -> Result<Answer> {
    let id = id(call)?;
    let body = call.body_as::<JobBody>("job")?;
    let was_enabled = call.service.job_to_update(id, &call.caller)?.enabled;
    let enabled = body.enabled;
    let outcome = Checked::new(Some(id), &call.service.update_job(id, &draft(call, body)?, &call.caller)?.sections);
    if outcome.id.is_some() && enabled == Some(!was_enabled) {
        call.service.enable_job(id, !was_enabled, &call.caller)?;
    }
    checked(outcome)
}

pub fn delete(call: &Call) -> Result<Answer> {
    call.service.delete_job(id(call)?, &call.caller).map(Answer::from)
}

pub fn preview(call: &Call) -> Result<Answer> {
    match call.service.preview(&draft(call, call.body_as("job")?)?, &call.caller)? {
        (Some(preview), _) => Answer::of(&preview),
        (None, findings) => checked(Checked::new(None, &findings)),
    }
}

pub fn paste(call: &Call) -> Result<Answer> {
    let Paste { line, name, password } = call.body_as("command line")?;
    let password = password.filter(|password| !password.is_empty());
    let (id, notes) = call.service.paste_job(&line, plain_name(name), password, &call.caller)?;
    Answer::of(&PastedJob { id, notes })
}

pub fn command_line(call: &Call) -> Result<Answer> {
    Answer::of(&CommandLine { line: call.service.command_line_of(id(call)?, &call.caller)? })
}

fn draft(call: &Call, body: JobBody) -> Result<JobDraft> {
    let end = |end: EndBody, section| -> Result<_> {
        let connector_id = call.service.link(end.link, &call.caller)?.connector_id;
        let inputs = read_values(end.inputs, catalogue_of(connector_id)?, section)?;
        Ok(JobEnd { link_id: end.link, connector_id, inputs })
    };
    Ok(JobDraft {
        name: plain_name(body.name),
        enabled: body.enabled != Some(false),
        from: end(body.from, Section::From)?,
        to: end(body.to, Section::To)?,
        driver: read_values(body.driver, &DRIVER, Section::Driver)?,
        read_at: body.updated,
    })
}

fn id(call: &Call) -> Result<i64> {
    call.service.job_id(&call.key)
}

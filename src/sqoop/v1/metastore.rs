//! Saved jobs on a server. One that imports or exports is also a job of the server's, and both have one checkpoint.

use serde_json::{Value, json};

use super::portable::{self, OF_THE_MACHINE, PASSWORD_FLAGS, quietly, take_flags};
use super::saved_job::{Hold, LAST_VALUE, SavedJob};
use super::syntax::{Flag, Invocation, dashed, properties};
use super::{command_line, increment, tools};
use crate::data::caller::Caller;
use crate::data::error::{self, Error, quoted};
use crate::data::fault::{Code, Fault};
use crate::data::journal::Phase;
use crate::engine::TransferSpec;
use crate::job::{Checkpoint, Job, PasswordSource, Side};
use crate::repository::{HoldStep, JobContent, SavedRecord, SavedState, StoredJob};
use crate::service::Service;

const CHECK_COLUMN: &str = "incremental.col";

pub fn create(service: &Service, name: &str, saved: &SavedJob, caller: &Caller) -> Result<(), Fault> {
    refuse_secrets(saved)?;
    service.create_saved_job(name, state_of(saved).flags, as_job(saved), caller)
}

/// Takes one step of a run on the caller's machine, and gives the saved job as it then is.
pub fn hold(service: &Service, name: &str, hold: &Hold, caller: &Caller) -> Result<SavedJob, Fault> {
    let step = |step, change| service.hold_saved_job(name, &hold.holder, step, change, caller);
    let Some(changed) = &hold.job else {
        let held = saved_job_of(step(hold.step, None)?)?;
        if hold.step == HoldStep::Take
            && state_of(&held).is_in_doubt
            && let Some(user) = other_recoverer(&held, caller)
        {
            step(HoldStep::Release, None)?;
            return Err(Code::JobInUse.because(format_args!(
                "a run of {user} was cut off in its commit. Only that user's next `job --exec` can recover it. \
                 Otherwise check the target, and delete the job and save it again"
            )));
        }
        return Ok(without_others_run(held, caller));
    };
    refuse_secrets(changed)?;
    let is_release = hold.step == HoldStep::Release;
    let record = step(if is_release { HoldStep::Keep } else { hold.step }, None)?;
    let mut changed = changed.clone();
    if let Some(run) = &mut changed.unsettled {
        run.left_by = if service.acts_for(record.owner.as_deref(), caller)? { None } else { caller.user.clone() };
    }
    if without_state(&saved_job_of(record)?) != without_state(&changed) {
        return Err(Code::BadArgument.because(
            "a run may change only a saved job's last value. To change its flags, update the job of the same name",
        ));
    }
    let state = state_of(&changed);
    saved_job_of(step(if is_release { HoldStep::Release } else { HoldStep::Keep }, Some(&state))?)
}

/// Recovery moves and deletes the files that a journal names, so nobody gets the journal of a user whom they need not trust.
fn other_recoverer<'a>(saved: &'a SavedJob, caller: &Caller) -> Option<&'a str> {
    saved.unsettled.as_ref()?.left_by.as_deref().filter(|user| Some(*user) != caller.name())
}

fn without_others_run(saved: SavedJob, caller: &Caller) -> SavedJob {
    if other_recoverer(&saved, caller).is_some() { SavedJob { unsettled: None, ..saved } } else { saved }
}

/// Its last value is the checkpoint of the job that it also is.
pub fn saved_job_of(record: SavedRecord) -> Result<SavedJob, Fault> {
    let mut saved: SavedJob = serde_json::from_value(record.state.flags)
        .map_err(|cause| Error::invalid(format!("the saved job {:?} is damaged: {cause}", record.name)))?;
    let shares_checkpoint = record.job_id.is_some() && saved.properties.contains_key(CHECK_COLUMN);
    if shares_checkpoint && saved.last_value().map(increment::unquoted) != record.state.watermark {
        match record.state.watermark {
            Some(watermark) => saved.properties.insert(LAST_VALUE.to_owned(), watermark),
            None => saved.properties.remove(LAST_VALUE),
        };
    }
    Ok(SavedJob { checkpoint: record.state.checkpoint, ..saved })
}

pub fn state_of(saved: &SavedJob) -> SavedState {
    SavedState {
        flags: json!(SavedJob { checkpoint: None, ..saved.clone() }),
        checkpoint: saved.checkpoint.clone(),
        watermark: saved.last_value().map(increment::unquoted),
        is_in_doubt: saved.unsettled.as_ref().is_some_and(|run| run.entry.phase != Phase::Writing),
    }
}

/// The job that stored flags translate into, and whether a run may have committed without moving its checkpoint.
pub fn as_job_of_the_server(flags: &Value) -> Option<(JobContent, bool)> {
    let saved: SavedJob = serde_json::from_value(flags.clone()).ok()?;
    Some((as_job(&saved)?, state_of(&saved).is_in_doubt))
}

/// The flags that say what `content` does. `None` if the job is no saved job, or if nothing but its name changes.
pub fn flags_after_update(
    service: &Service,
    stored: &StoredJob,
    content: &JobContent,
    caller: &Caller,
) -> Result<Option<Value>, Fault> {
    let Some(record) = service.saved_job_to_update(stored.id, caller)? else { return Ok(None) };
    let job = &content.job;
    if job.equals_but_for_name(&stored.content.job) {
        return Ok(None);
    }
    let saved = match with_flags_of(&saved_job_of(record)?, job) {
        Ok(saved) => saved,
        Err(error) => {
            // What is wrong with the job itself comes first.
            service.spec_of_job(stored, content, caller)?;
            return Err(Code::BadArgument.because(format_args!(
                "this job is also a saved job of Sqoop 1, and {}. Create a separate job for that",
                error.message()
            )));
        }
    };
    refuse_secrets(&saved)?;
    Ok(Some(json!(saved)))
}

/// `None` for a tool that moves no rows, and for flags that cannot be read.
pub(in crate::sqoop) fn as_job(saved: &SavedJob) -> Option<JobContent> {
    let mut invocation = invocation_of(saved).ok()?;
    take_flags(&mut invocation, &OF_THE_MACHINE);
    let password_flag = take_flags(&mut invocation, &PASSWORD_FLAGS).pop();
    let (unreadable, readable): (Vec<_>, _) =
        invocation.flags.iter().cloned().partition(|flag| invocation.names_a_file(flag));
    invocation.flags = readable;
    let (spec, _) = quietly(|| portable::spec_of(&invocation)).ok()?;
    let (mut job, checkpoint) = spec.to_job().ok()?;

    let database = if saved.tool == "export" { Side::Target } else { Side::Source };
    let mut obstacle = unreadable.first().map(|flag| {
        format!(
            "it was saved with --{}, whose file the server cannot read. Put that file's settings into it",
            flag.name
        )
    });
    match password_flag {
        Some(Flag { name, value: Some(file) }) if name == "password-file" => {
            job.endpoint_mut(database).password = Some(PasswordSource::File(file));
        }
        Some(flag) => {
            let field = format!("{}.password", database.name());
            let flag = dashed(&flag.name);
            obstacle =
                Some(format!("it was saved with {flag}, which gives the server no password. Name a file in {field}"));
        }
        None => {}
    }
    Some(JobContent { job, checkpoint, obstacle, ..JobContent::default() })
}

/// The saved job with the flags of `job`. It keeps its state, and the flags that only its users' machines need.
pub(in crate::sqoop) fn with_flags_of(saved: &SavedJob, job: &Job) -> error::Result<SavedJob> {
    let [table] = &job.tables[..] else { return Err(Error::invalid("its flags name exactly one table")) };
    if Side::BOTH.iter().any(|side| job.endpoint(*side).link.is_some()) {
        return Err(Error::invalid("its flags cannot name a link"));
    }
    if job.time_zone.is_some() {
        return Err(Error::invalid("it has no flag for time_zone"));
    }
    let spec = TransferSpec::of(job, table, &Checkpoint::default())?;
    let (tool, mut flags) = command_line::flags_of(&spec, job)?;
    if let Ok(mut before) = invocation_of(saved) {
        flags.extend(take_flags(&mut before, &OF_THE_MACHINE));
        if spec.source.capabilities().runs_sql && table.watermark.is_some() {
            flags.extend(take_flags(&mut before, &["last-value"]));
        }
    }
    Ok(SavedJob { unsettled: saved.unsettled.clone(), ..properties::to_job(tool, &flags) })
}

fn invocation_of(saved: &SavedJob) -> error::Result<Invocation> {
    let mut invocation = Invocation::of_words(&saved.tool, &[], &tools::command())?;
    invocation.fall_back_on(saved)?;
    Ok(invocation)
}

fn without_state(saved: &SavedJob) -> SavedJob {
    let mut flags = SavedJob { unsettled: None, checkpoint: None, ..saved.clone() };
    flags.properties.remove(LAST_VALUE);
    flags
}

fn refuse_secrets(saved: &SavedJob) -> Result<(), Fault> {
    match saved.secret() {
        Some(key) => Err(Code::BadArgument.because(format_args!(
            "{} holds a password, which a shared job cannot have. Use --password-file or --password-alias",
            quoted(key)
        ))),
        None => Ok(()),
    }
}

//! The routes of jobs.

use super::call::Answer;
use super::call::{Call, Result};
use super::{catalogue, links};
use crate::data::access::ResourceKind;
use crate::data::fault::Code;
use crate::data::findings::Findings;
use crate::data::json::typed;
use crate::data::stamp::Stamp;
use crate::job::{Job, LinkRef, Mode, Side};
use crate::repository::JobContent;
use crate::repository::StoredJob;
use crate::service::{APPROVAL, JobUpdate, ReadAt};
use crate::settings::Dialect;
use crate::sqoop::v1::metastore;
use crate::sqoop::v2::inputs::{self, End, Section, SqoopJob};
use crate::sqoop::v2::wire::configs;
use crate::sqoop::v2::wire::fields::Fields;
use crate::sqoop::v2::wire::forms::View;
use crate::sqoop::v2::wire::objects::{self, SIDES, WHOLE_JOB, WholeJob};

/// Jobs that Sqoop 2 has no words for are left out.
pub fn list(call: &Call) -> Result<Answer> {
    let jobs = call.service.jobs(catalogue::filter(call)?, &call.caller)?;
    let links = call.names(ResourceKind::Link, None)?;
    let object = |stored| Some(Ok(objects::job(call.dialect, stored, &SqoopJob::of(stored)?, &links)));
    call.list("job", jobs.iter().filter_map(object))
}

pub fn get(call: &Call) -> Result<Answer> {
    let stored = call.service.job(id(call)?, &call.caller)?;
    let job = shown(&stored)?;
    let links = call.names(ResourceKind::Link, Some(&[job.from.link_id, job.to.link_id]))?;
    call.one("job", objects::job(call.dialect, &stored, &job, &links))
}

pub fn create(call: &Call) -> Result<Answer> {
    let body = call.json()?;
    let fields = call.unwrap(&body, "job")?;
    fields.expect_no_id(Code::JobHasId)?;
    let (job, views) = read(call, fields, None)?;
    let (created, sections) = save_new(call, &job, fields)?;
    Ok(links::answer(call, created, &sections, &views, job.name))
}

pub fn update(call: &Call) -> Result<Answer> {
    let body = call.json()?;
    let fields = call.unwrap(&body, "job")?;
    let stored = call.service.job_to_update(id(call)?, &call.caller)?;
    fields.expect_id(stored.id)?;
    let (job, views) = read(call, fields, Some((stored.id, &shown(&stored)?)))?;
    let sections = save_changed(call, &job, &stored, fields.integer("update-date")?)?;
    Ok(links::answer(call, None, &sections, &views, None))
}

pub fn shown(stored: &StoredJob) -> Result<SqoopJob> {
    SqoopJob::of(stored).ok_or_else(|| {
        let id = stored.id;
        let reason = SqoopJob::foreign_feature(&stored.content.job).unwrap_or("a source or target without a link");
        Code::JobNotFound.because(format_args!("job {id} has {reason}, so only /api/v1 can show it"))
    })
}

/// Gives the id, unless an error is among the findings of from, to and driver.
pub fn save_new(call: &Call, job: &SqoopJob, fields: Fields) -> Result<(Option<i64>, [Findings; 3])> {
    let original = original_of(job, fields)?;
    if let Some(obstacle) = original.iter().flat_map(|job| &job.content.obstacle).find(|it| it.contains(APPROVAL)) {
        return Err(Code::BadArgument.because(format_args!("the original cannot be cloned yet: {obstacle}")));
    }
    let (content, mut sections) = job.to_job(original.as_ref());
    if let Some(original) = &original
        && !check_unseen_replace(job, &original.content.job, &content.job, &mut sections)
    {
        return Ok((None, sections));
    }
    let verdict = call.service.create_job(&content, fields.boolean("enabled")?.unwrap_or(true), &call.caller)?;
    job.place(&verdict.findings, &mut sections);
    Ok((verdict.created, sections))
}

/// Without `read_at`, the sender counts as having read `stored`, which has filled in what the body lacks.
pub fn save_changed(call: &Call, job: &SqoopJob, stored: &StoredJob, read_at: Option<i64>) -> Result<[Findings; 3]> {
    let (content, mut sections) = job.to_job(Some(stored));
    if !check_unseen_replace(job, &stored.content.job, &content.job, &mut sections) {
        return Ok(sections);
    }
    let update = JobUpdate {
        saved_flags: metastore::flags_after_update(&call.service, stored, &content, &call.caller)?,
        content,
        sets_checkpoint: true,
        // Sqoop's clients show neither an obstacle nor every field.
        approves: false,
        read_at: ReadAt::BeforeOwnEdits(read_at.or(Some(stored.updated.epoch_ms))),
    };
    job.place(&call.service.update_job(stored.id, update, &call.caller)?.findings, &mut sections);
    Ok(sections)
}

/// The job that a new one is a clone of, if the body still has the fields that its inputs cannot say.
fn original_of(job: &SqoopJob, fields: Fields) -> Result<Option<StoredJob>> {
    let Some(whole) = fields.get(WHOLE_JOB) else { return Ok(None) };
    let damaged = |cause| Code::BadRequest.because(format_args!("{WHOLE_JOB} is damaged: {cause}"));
    let WholeJob { mut definition, checkpoint, obstacle, .. } = typed(whole.clone()).map_err(damaged)?;
    for side in Side::BOTH {
        definition.endpoint_mut(side).link.get_or_insert(LinkRef::Id(job.end(side).link_id));
    }
    Ok(Some(StoredJob {
        id: 0,
        enabled: true,
        content: JobContent { job: definition, checkpoint, obstacle, ..JobContent::default() },
        connector_ids: Side::BOTH.map(|side| Some(job.end(side).connector.id())),
        created: Stamp::now(None),
        updated: Stamp::now(None),
        edited_at: 0,
    }))
}

/// Refuses to point the mode replace at another target where the inputs do not show that mode. Their sender sees
/// "Append mode: No", which in Sqoop means that a folder with files is left alone.
fn check_unseen_replace(inputs: &SqoopJob, before: &Job, after: &Job, [_, to, _]: &mut [Findings; 3]) -> bool {
    let replaces = |job: &Job| job.tables.iter().any(|table| job.mode_of(table) == Some(Mode::Replace));
    let target = |job: &Job| {
        let folders: Vec<_> = job.tables.iter().map(|table| job.target.folder(table.name_at(Side::Target))).collect();
        (job.target.link.clone(), folders)
    };
    if !replaces(after) || target(before) == target(after) || replaces(&inputs.to_job(None).0.job) {
        return true;
    }
    to.error(
        "toJobConfig",
        "this job has the mode replace, which these inputs cannot show, so it would delete what the new target holds. \
         Change its target in the console or through /api/v1, or create a new job",
    );
    false
}

pub fn delete(call: &Call) -> Result<Answer> {
    call.service.delete_job(id(call)?, &call.caller).map(Answer::from)
}

pub fn enable(call: &Call) -> Result<Answer> {
    call.service.enable_job(id(call)?, true, &call.caller).map(Answer::from)
}

pub fn disable(call: &Call) -> Result<Answer> {
    call.service.enable_job(id(call)?, false, &call.caller).map(Answer::from)
}

pub fn id(call: &Call) -> Result<i64> {
    call.service.job_id(&call.key)
}

fn read(call: &Call, fields: Fields, stored: Option<(i64, &SqoopJob)>) -> Result<(SqoopJob, [View; 3])> {
    let before = stored.map(|(_, job)| job);
    let (from, from_view) = read_end(call, fields, SIDES[0], before.map(|job| &job.from))?;
    let (mut to, to_view) = read_end(call, fields, SIDES[1], before.map(|job| &job.to))?;
    if call.dialect == Dialect::V1_99_7 {
        objects::default_append_mode(&mut to, false);
    }
    let view = View::of_driver(call.dialect);
    let job = SqoopJob {
        name: fields.name(stored.map(|(id, job)| (id, &job.name)))?,
        from,
        to,
        driver: configs::read(fields, "driver-config-values", &view)?.over(before.map(|job| &job.driver), &view),
    };
    Ok((job, [from_view, to_view, view]))
}

fn read_end(
    call: &Call,
    fields: Fields,
    (side, section): (&str, Section),
    stored: Option<&End>,
) -> Result<(End, View)> {
    let link_id = match fields.text(&format!("{side}-link-name"))? {
        Some(name) => call.service.link_id(name)?,
        None => fields.required_id(&format!("{side}-link-id"))?,
    };
    let connector = inputs::connector(call.service.link(link_id, &call.caller)?.connector_id)?;
    if let Some(other) =
        links::named_connector(fields, &format!("{side}-"))?.filter(|other| other.id() != connector.id())
    {
        return Err(Code::BadArgument.because(format_args!(
            "{side}-connector-id is {} ({}), but link {link_id} is of connector {}",
            other.id(),
            other.name(),
            connector.id()
        )));
    }
    let view = View::of(call.dialect, connector, section);
    let stored = stored.filter(|end| end.connector.id() == connector.id()).map(|end| &end.inputs);
    let inputs = configs::read(fields, &format!("{side}-config-values"), &view)?.over(stored, &view);
    Ok((End { link_id, connector, inputs }, view))
}

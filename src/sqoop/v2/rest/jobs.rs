//! The routes of jobs.

use super::{catalogue, links};
use crate::data::access::ResourceKind;
use crate::data::catalogue::Section;
use crate::data::fault::Code;
use crate::data::stored_job::{Job, JobDraft, JobEnd};
use crate::server::call::{Call, Result};
use crate::server::reply::Answer;
use crate::service::connectors::catalogue_of;
use crate::service::connectors::driver::DRIVER;
use crate::settings::Dialect;
use crate::sqoop::v2::wire::configs;
use crate::sqoop::v2::wire::fields::Fields;
use crate::sqoop::v2::wire::forms::View;
use crate::sqoop::v2::wire::objects::{self, SIDES};

pub fn list(call: &Call) -> Result<Answer> {
    let jobs = call.service.jobs(catalogue::filter(call)?, &call.caller)?;
    let links = call.names(ResourceKind::Link, None)?;
    call.list("job", jobs.iter().map(|job| objects::job(call.dialect, job, &links)))
}

pub fn get(call: &Call) -> Result<Answer> {
    let job = call.service.job(id(call)?, &call.caller)?;
    let links = call.names(ResourceKind::Link, Some(&[job.from.link_id, job.to.link_id]))?;
    call.one("job", objects::job(call.dialect, &job, &links)?)
}

pub fn create(call: &Call) -> Result<Answer> {
    let body = call.json()?;
    let fields = call.unwrap(&body, "job")?;
    fields.expect_no_id(Code::JobHasId)?;
    let (draft, views) = read(call, fields, None)?;
    Ok(links::answer(call, &call.service.create_job(&draft, &call.caller)?, &views, draft.name))
}

pub fn update(call: &Call) -> Result<Answer> {
    let body = call.json()?;
    let fields = call.unwrap(&body, "job")?;
    let stored = call.service.job_to_update(id(call)?, &call.caller)?;
    fields.expect_id(stored.id)?;
    let (draft, views) = read(call, fields, Some(&stored))?;
    Ok(links::answer(call, &call.service.update_job(stored.id, &draft, &call.caller)?, &views, None))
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

/// Without a date in the body, it is that of the stored job, which has filled in what the body lacks.
fn read_at(fields: Fields, stored: Option<&Job>) -> Result<Option<i64>> {
    Ok(fields.integer("update-date")?.or(stored.map(|job| job.updated.epoch_ms)))
}

fn read(call: &Call, fields: Fields, stored: Option<&Job>) -> Result<(JobDraft, [View; 3])> {
    let (from, from_view) = read_end(call, fields, SIDES[0], stored.map(|job| &job.from))?;
    let (mut to, to_view) = read_end(call, fields, SIDES[1], stored.map(|job| &job.to))?;
    if call.dialect == Dialect::V1_99_7 {
        objects::default_append_mode(&mut to, false);
    }
    let view = View::of(call.dialect, &DRIVER, Section::Driver);
    let draft = JobDraft {
        read_at: read_at(fields, stored)?,
        name: fields.name(stored.map(|job| (job.id, &job.name)))?,
        enabled: fields.boolean("enabled")?.unwrap_or(true),
        from,
        to,
        driver: configs::read(fields, "driver-config-values", &view)?.over(stored.map(|job| &job.driver), &view),
    };
    Ok((draft, [from_view, to_view, view]))
}

fn read_end(
    call: &Call,
    fields: Fields,
    (side, section): (&str, Section),
    stored: Option<&JobEnd>,
) -> Result<(JobEnd, View)> {
    let link_id = match fields.text(&format!("{side}-link-name"))? {
        Some(name) => call.service.link_id(name)?,
        None => fields.required_id(&format!("{side}-link-id"))?,
    };
    let connector = catalogue_of(call.service.link(link_id, &call.caller)?.connector_id)?;
    if let Some(other) = links::named_connector(fields, &format!("{side}-"))?.filter(|other| other.id != connector.id) {
        return Err(Code::BadArgument.because(format_args!(
            "{side}-connector-id is {} ({}), but link {link_id} is of connector {}",
            other.id, other.name, connector.id
        )));
    }
    let view = View::of(call.dialect, connector, section);
    let stored = stored.filter(|end| end.connector_id == connector.id).map(|end| &end.inputs);
    let inputs = configs::read(fields, &format!("{side}-config-values"), &view)?.over(stored, &view);
    Ok((JobEnd { link_id, connector_id: connector.id, inputs }, view))
}

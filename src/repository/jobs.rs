//! Jobs, each with its checkpoint.

use diesel::prelude::*;
use diesel::result::{DatabaseErrorKind, Error as DieselError};
use serde_json::Value;

use super::privileges::forget_privileges_on;
use super::schema::{jobs, links};
use super::{Backend, Database, Repository, Result, from_json, is_duplicate, saved_jobs, to_json};
use crate::data::access::ResourceKind;
use crate::data::error::quoted;
use crate::data::fault::{Code, Fault};
use crate::data::home::Home;
use crate::data::stamp::Stamp;
use crate::job::{Checkpoint, Job, LinkRef, Side};

/// A job, with what is stored beside it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct JobContent {
    /// It refers to its links by id.
    pub job: Job,
    pub checkpoint: Checkpoint,
    /// The job as a front end was last given it, so that its clients read back what they wrote. It never affects a run.
    pub spelling: Option<Value>,
    /// Why it cannot run until its owner saves it again.
    pub obstacle: Option<String>,
    pub home: Home,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StoredJob {
    pub id: i64,
    pub enabled: bool,
    pub content: JobContent,
    /// The connectors of the source's link and the target's link.
    pub connector_ids: [Option<i64>; 2],
    pub created: Stamp,
    /// A run that moves the watermark changes its time too.
    pub updated: Stamp,
    /// When a user last changed it or one of its links, in epoch milliseconds.
    pub edited_at: i64,
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = jobs)]
struct JobRow {
    id: i64,
    name: Option<String>,
    enabled: bool,
    from_link_id: Option<i64>,
    from_connector_id: Option<i64>,
    to_link_id: Option<i64>,
    to_connector_id: Option<i64>,
    created_by: Option<String>,
    created_at: i64,
    updated_by: Option<String>,
    updated_at: i64,
    definition: String,
    checkpoint: String,
    spelling: Option<String>,
    obstacle: Option<String>,
    home: String,
    edited_at: i64,
}

impl JobRow {
    fn into_job(self) -> Result<StoredJob> {
        let mut job: Job = from_json("job", &self.definition)?;
        job.name = self.name;
        job.source.link = self.from_link_id.map(LinkRef::Id);
        job.target.link = self.to_link_id.map(LinkRef::Id);
        let content = JobContent {
            job,
            checkpoint: from_json("checkpoint", &self.checkpoint)?,
            spelling: self.spelling.map(|json| from_json("job", &json)).transpose()?,
            obstacle: self.obstacle,
            home: from_json("job", &self.home)?,
        };
        Ok(StoredJob {
            id: self.id,
            enabled: self.enabled,
            content,
            connector_ids: [self.from_connector_id, self.to_connector_id],
            created: Stamp { user: self.created_by, epoch_ms: self.created_at },
            updated: Stamp { user: self.updated_by, epoch_ms: self.updated_at },
            edited_at: self.edited_at,
        })
    }
}

/// The columns that both a create and an update write.
#[derive(Insertable, AsChangeset)]
#[diesel(table_name = jobs, treat_none_as_null = true, treat_none_as_default_value = false)]
pub(super) struct ContentColumns {
    name: Option<String>,
    from_link_id: Option<i64>,
    from_connector_id: Option<i64>,
    to_link_id: Option<i64>,
    to_connector_id: Option<i64>,
    definition: String,
    checkpoint: String,
    spelling: Option<String>,
    obstacle: Option<String>,
    source_name: Option<String>,
    target_name: Option<String>,
    home: String,
}

impl ContentColumns {
    pub(super) fn new(database: &mut Database, content: &JobContent) -> Result<Self> {
        // The name and the links have columns, which keep names unique and links from being deleted.
        let mut definition = content.job.clone();
        let name = definition.name.take();
        let from_link_id = content.job.source.link_id();
        let to_link_id = content.job.target.link_id();
        definition.source.link = None;
        definition.target.link = None;
        Ok(Self {
            name,
            from_link_id,
            from_connector_id: connector_of(database, from_link_id)?,
            to_link_id,
            to_connector_id: connector_of(database, to_link_id)?,
            definition: to_json(&definition)?,
            checkpoint: to_json(&content.checkpoint)?,
            spelling: content.spelling.as_ref().map(to_json).transpose()?,
            obstacle: content.obstacle.as_deref().map(without_nul),
            source_name: listed_name(&content.job, Side::Source),
            target_name: listed_name(&content.job, Side::Target),
            home: to_json(&content.home)?,
        })
    }
}

impl Repository {
    pub fn create_job(&self, content: &JobContent, enabled: bool, stamp: &Stamp) -> Result<i64> {
        self.write(|database| insert_job(database, None, content, enabled, [stamp, stamp]))
    }

    /// `saved_flags` replace those of the saved job that this job is, in the same transaction.
    pub fn update_job(&self, id: i64, content: &JobContent, saved_flags: Option<&Value>, stamp: &Stamp) -> Result<()> {
        self.write(|database| {
            let now_ms = stamp.epoch_ms;
            let stamp = (jobs::updated_by.eq(&stamp.user), jobs::updated_at.eq(now_ms), jobs::edited_at.eq(now_ms));
            let update = diesel::update(jobs::table.find(id)).set((ContentColumns::new(database, content)?, stamp));
            expect_one(id, update.execute(database).map_err(|error| not_saved(error, content))?)?;
            match saved_flags {
                Some(flags) => saved_jobs::replace_flags(database, id, flags),
                None => Ok(()),
            }
        })
    }

    pub fn set_checkpoint(&self, id: i64, checkpoint: &Checkpoint, now_ms: i64) -> Result<()> {
        self.write(|database| set_checkpoint(database, id, checkpoint, now_ms))
    }

    pub fn set_home(&self, id: i64, home: &Home) -> Result<()> {
        let update = diesel::update(jobs::table.find(id)).set(jobs::home.eq(to_json(home)?));
        self.write(|database| expect_one(id, update.execute(database)?))
    }

    pub fn add_obstacle(&self, id: i64, obstacle: &str, now_ms: i64) -> Result<()> {
        self.write(|database| add_obstacle(database, id, obstacle, now_ms))
    }

    pub fn find_jobs_of_link(&self, id: i64) -> Result<Vec<StoredJob>> {
        let uses_it = jobs::from_link_id.eq(id).or(jobs::to_link_id.eq(id));
        self.read(|database| load_jobs(database, jobs::table.filter(uses_it).into_boxed()))
    }

    pub fn enable_job(&self, id: i64, enabled: bool) -> Result<()> {
        let update = diesel::update(jobs::table.find(id)).set(jobs::enabled.eq(enabled));
        self.write(|database| expect_one(id, update.execute(database)?))
    }

    /// Deletes a job with its submissions, its schedule and its saved job.
    pub fn delete_job(&self, id: i64) -> Result<()> {
        self.write(|database| delete_job(database, id))
    }

    pub fn find_job(&self, id: i64) -> Result<Option<StoredJob>> {
        self.read(|database| find_job(database, id))
    }

    pub fn find_job_id(&self, name: &str) -> Result<Option<i64>> {
        let read = |database: &mut Database| find_job_id(database, name);
        self.remembered(&self.memos.job_ids, name.to_owned(), || self.read(read))
    }

    pub fn find_jobs(&self) -> Result<Vec<StoredJob>> {
        self.read(|database| load_jobs(database, jobs::table.into_boxed()))
    }

    /// The jobs that read or write through a link of this connector.
    pub fn find_jobs_for_connector(&self, id: i64) -> Result<Vec<StoredJob>> {
        let uses_it = jobs::from_connector_id.eq(id).or(jobs::to_connector_id.eq(id));
        self.read(|database| load_jobs(database, jobs::table.filter(uses_it).into_boxed()))
    }
}

pub(super) fn find_job(database: &mut Database, id: i64) -> Result<Option<StoredJob>> {
    Ok(load_jobs(database, jobs::table.filter(jobs::id.eq(id)).into_boxed())?.pop())
}

pub(super) fn find_job_id(database: &mut Database, name: &str) -> Result<Option<i64>> {
    Ok(jobs::table.filter(jobs::name.eq(name)).select(jobs::id).first(database).optional()?)
}

pub(super) fn load_jobs(database: &mut Database, query: jobs::BoxedQuery<'_, Backend>) -> Result<Vec<StoredJob>> {
    let rows: Vec<JobRow> = query.order(jobs::id).select(JobRow::as_select()).load(database)?;
    rows.into_iter().map(JobRow::into_job).collect()
}

pub(super) fn insert_job(
    database: &mut Database,
    id: Option<i64>,
    content: &JobContent,
    enabled: bool,
    [created, updated]: [&Stamp; 2],
) -> Result<i64> {
    let row = (
        id.map(|id| jobs::id.eq(id)),
        ContentColumns::new(database, content)?,
        jobs::enabled.eq(enabled),
        jobs::created_by.eq(&created.user),
        jobs::created_at.eq(created.epoch_ms),
        jobs::updated_by.eq(&updated.user),
        jobs::updated_at.eq(updated.epoch_ms),
    );
    diesel::insert_into(jobs::table).values(row).execute(database).map_err(|error| not_saved(error, content))?;
    match id {
        Some(id) => Ok(id),
        // There is one writer, and ids only rise.
        None => Ok(jobs::table.select(jobs::id).order(jobs::id.desc()).first(database)?),
    }
}

/// It counts as an edit, so that a copy from before cannot clear it.
pub(super) fn add_obstacle(database: &mut Database, id: i64, obstacle: &str, now_ms: i64) -> Result<()> {
    let earlier: Option<String> = jobs::table.find(id).select(jobs::obstacle).first(database)?;
    let all = match earlier {
        Some(earlier) if earlier.contains(obstacle) => earlier,
        Some(earlier) => format!("{earlier}; {obstacle}"),
        None => obstacle.to_owned(),
    };
    let change = (jobs::obstacle.eq(without_nul(&all)), jobs::updated_at.eq(now_ms), jobs::edited_at.eq(now_ms));
    expect_one(id, diesel::update(jobs::table.find(id)).set(change).execute(database)?)
}

pub(super) fn delete_job(database: &mut Database, id: i64) -> Result<()> {
    expect_one(id, diesel::delete(jobs::table.find(id)).execute(database)?)?;
    forget_privileges_on(database, ResourceKind::Job, id)
}

/// The time of the job's last update moves too, so that a client which has read the job earlier can be told apart.
pub(super) fn set_checkpoint(database: &mut Database, id: i64, checkpoint: &Checkpoint, now_ms: i64) -> Result<()> {
    let change = (jobs::checkpoint.eq(to_json(checkpoint)?), jobs::updated_at.eq(now_ms));
    expect_one(id, diesel::update(jobs::table.find(id)).set(change).execute(database)?)
}

fn connector_of(database: &mut Database, link_id: Option<i64>) -> Result<Option<i64>> {
    let Some(link_id) = link_id else { return Ok(None) };
    let found = links::table.find(link_id).select(links::connector_id).first(database).optional()?;
    found.map(Some).ok_or_else(link_is_gone)
}

/// The table or the folder at one end. A query has no name.
fn listed_name(job: &Job, side: Side) -> Option<String> {
    let table = job.tables.first()?;
    if job.tables.len() > 1 {
        let names = job.tables.iter().filter(|table| !table.skip).map(|table| table.name_at(side));
        return Some(without_nul(&Vec::from_iter(names).join(", ")));
    }
    if side == Side::Source && table.query.is_some() {
        return None;
    }
    // Beside a link, only a folder has a URL.
    let endpoint = job.endpoint(side);
    let name = if endpoint.link.is_some() { &endpoint.folder(table.name_at(side)) } else { table.name_at(side) };
    Some(without_nul(name))
}

/// PostgreSQL's text cannot hold a NUL.
pub(super) fn without_nul(text: &str) -> String {
    text.replace('\0', "\\0")
}

fn expect_one(id: i64, changed: usize) -> Result<()> {
    if changed == 0 { Err(Code::NoJobToChange.because(format_args!("there is no job {id}"))) } else { Ok(()) }
}

fn link_is_gone() -> Fault {
    Code::JobNotSaved.because("one of its links has just been deleted")
}

fn not_saved(error: DieselError, content: &JobContent) -> Fault {
    if let Some(name) = &content.job.name
        && is_duplicate(&error)
    {
        return Code::JobNotSaved.because(format_args!("another job is called {}. Choose another name", quoted(name)));
    }
    match error {
        DieselError::DatabaseError(DatabaseErrorKind::ForeignKeyViolation, _) => link_is_gone(),
        error => error.into(),
    }
}

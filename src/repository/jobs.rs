//! Jobs and their inputs.

use std::collections::HashMap;

use diesel::prelude::*;
use diesel::result::{DatabaseErrorKind, Error as DieselError};

use super::privileges::forget_privileges_on;
use super::schema::{job_inputs, jobs};
use super::{Backend, Database, IDS_PER_QUERY, Repository, Result, from_json, is_duplicate, to_json};
use crate::data::access::ResourceKind;
use crate::data::error::quoted;
use crate::data::fault::{Code, Fault};
use crate::data::inputs::{InputValue, Inputs};
use crate::data::stamp::Stamp;
use crate::data::stored_job::{Job, JobDraft, JobEnd};

// The values of `job_inputs.section`.
pub(super) const FROM: &str = "FROM";
pub(super) const TO: &str = "TO";
pub(super) const DRIVER: &str = "DRIVER";

#[derive(Queryable)]
struct JobRow {
    id: i64,
    name: Option<String>,
    enabled: bool,
    from_link_id: i64,
    from_connector_id: i64,
    to_link_id: i64,
    to_connector_id: i64,
    created_by: Option<String>,
    created_at: i64,
    updated_by: Option<String>,
    updated_at: i64,
}

/// The columns that both a create and an update write.
#[derive(Insertable, AsChangeset)]
#[diesel(table_name = jobs, treat_none_as_null = true)]
struct JobChange<'a> {
    name: Option<&'a str>,
    from_link_id: i64,
    from_connector_id: i64,
    to_link_id: i64,
    to_connector_id: i64,
    updated_by: Option<&'a str>,
    updated_at: i64,
}

impl<'a> JobChange<'a> {
    fn new(draft: &'a JobDraft, stamp: &'a Stamp) -> Self {
        Self {
            name: draft.name.as_deref(),
            from_link_id: draft.from.link_id,
            from_connector_id: draft.from.connector_id,
            to_link_id: draft.to.link_id,
            to_connector_id: draft.to.connector_id,
            updated_by: stamp.user.as_deref(),
            updated_at: stamp.epoch_ms,
        }
    }
}

impl Repository {
    pub fn create_job(&self, draft: &JobDraft, stamp: &Stamp) -> Result<i64> {
        self.write(|database| insert_job(database, None, draft, stamp, stamp))
    }

    /// Replaces the name, the links and all inputs.
    pub fn update_job(&self, id: i64, draft: &JobDraft, stamp: &Stamp) -> Result<()> {
        self.write(|database| {
            let update = diesel::update(jobs::table.find(id)).set(JobChange::new(draft, stamp));
            expect_one(id, update.execute(database).map_err(|error| not_saved(error, draft))?)?;
            replace_inputs(database, id, draft)
        })
    }

    pub fn enable_job(&self, id: i64, enabled: bool) -> Result<()> {
        let update = diesel::update(jobs::table.find(id)).set(jobs::enabled.eq(enabled));
        self.write(|database| expect_one(id, update.execute(database)?))
    }

    /// Its submissions go with it.
    pub fn delete_job(&self, id: i64) -> Result<()> {
        self.write(|database| {
            expect_one(id, diesel::delete(jobs::table.find(id)).execute(database)?)?;
            forget_privileges_on(database, ResourceKind::Job, id)
        })
    }

    pub fn find_job(&self, id: i64) -> Result<Option<Job>> {
        Ok(self.read(|database| load_jobs(database, jobs::table.filter(jobs::id.eq(id)).into_boxed()))?.pop())
    }

    pub fn find_job_id(&self, name: &str) -> Result<Option<i64>> {
        let read = |database: &mut Database| {
            Ok(jobs::table.filter(jobs::name.eq(name)).select(jobs::id).first(database).optional()?)
        };
        self.remembered(&self.memos.job_ids, name.to_owned(), || self.read(read))
    }

    pub fn find_jobs(&self) -> Result<Vec<Job>> {
        self.read(|database| load_jobs(database, jobs::table.into_boxed()))
    }

    /// The jobs that read or write through the connector.
    pub fn find_jobs_for_connector(&self, id: i64) -> Result<Vec<Job>> {
        self.read(|database| {
            load_jobs(
                database,
                jobs::table.filter(jobs::from_connector_id.eq(id).or(jobs::to_connector_id.eq(id))).into_boxed(),
            )
        })
    }
}

pub(super) fn load_jobs(database: &mut Database, query: jobs::BoxedQuery<'_, Backend>) -> Result<Vec<Job>> {
    let rows: Vec<JobRow> = query.order(jobs::id).load(database)?;
    let mut inputs = HashMap::<(i64, String), Inputs>::new();
    for rows in rows.chunks(IDS_PER_QUERY) {
        let stored = job_inputs::table.filter(job_inputs::job_id.eq_any(rows.iter().map(|row| row.id)));
        for (id, section, name, value) in stored.load::<(i64, String, String, String)>(database)? {
            inputs.entry((id, section)).or_default().set_by_name(name, from_json("input", &value)?);
        }
    }
    let job = |row: JobRow| {
        let mut take = |section: &str| inputs.remove(&(row.id, section.to_owned())).unwrap_or_default();
        Job {
            id: row.id,
            name: row.name,
            enabled: row.enabled,
            from: JobEnd { link_id: row.from_link_id, connector_id: row.from_connector_id, inputs: take(FROM) },
            to: JobEnd { link_id: row.to_link_id, connector_id: row.to_connector_id, inputs: take(TO) },
            driver: take(DRIVER),
            created: Stamp { user: row.created_by, epoch_ms: row.created_at },
            updated: Stamp { user: row.updated_by, epoch_ms: row.updated_at },
        }
    };
    Ok(rows.into_iter().map(job).collect())
}

pub(super) fn insert_job(
    database: &mut Database,
    id: Option<i64>,
    draft: &JobDraft,
    created: &Stamp,
    updated: &Stamp,
) -> Result<i64> {
    let row = (
        id.map(|id| jobs::id.eq(id)),
        JobChange::new(draft, updated),
        jobs::enabled.eq(draft.enabled),
        jobs::created_by.eq(&created.user),
        jobs::created_at.eq(created.epoch_ms),
    );
    diesel::insert_into(jobs::table).values(row).execute(database).map_err(|error| not_saved(error, draft))?;
    // There is one writer, and ids only rise.
    let id = id.map_or_else(|| jobs::table.select(jobs::id).order(jobs::id.desc()).first(database), Ok)?;
    replace_inputs(database, id, draft).map(|()| id)
}

pub(super) fn set_input(database: &mut Database, id: i64, section: &str, name: &str, value: &InputValue) -> Result<()> {
    diesel::delete(job_inputs::table.find((id, section, name))).execute(database)?;
    let row = (
        job_inputs::job_id.eq(id),
        job_inputs::section.eq(section),
        job_inputs::name.eq(name),
        job_inputs::value.eq(to_json(value)?),
    );
    Ok(diesel::insert_into(job_inputs::table).values(row).execute(database).map(drop)?)
}

fn replace_inputs(database: &mut Database, id: i64, draft: &JobDraft) -> Result<()> {
    diesel::delete(job_inputs::table.filter(job_inputs::job_id.eq(id))).execute(database)?;
    for (section, inputs) in [(FROM, &draft.from.inputs), (TO, &draft.to.inputs), (DRIVER, &draft.driver)] {
        inputs.iter().try_for_each(|(name, value)| set_input(database, id, section, name, value))?;
    }
    Ok(())
}

fn expect_one(id: i64, changed: usize) -> Result<()> {
    if changed == 0 { Err(Code::NoJobToChange.because(format_args!("there is no job {id}"))) } else { Ok(()) }
}

fn not_saved(error: DieselError, draft: &JobDraft) -> Fault {
    match (&draft.name, &error) {
        (Some(name), _) if is_duplicate(&error) => {
            Code::JobNotSaved.because(format_args!("another job is called {}. Choose another name", quoted(name)))
        }
        (_, DieselError::DatabaseError(DatabaseErrorKind::ForeignKeyViolation, _)) => {
            Code::JobNotSaved.because("one of its links has just been deleted")
        }
        _ => error.into(),
    }
}

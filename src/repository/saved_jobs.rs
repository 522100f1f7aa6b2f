//! Sqoop 1's saved jobs, in a server's repository or in a user's own.

use std::path::Path;

use diesel::prelude::*;

use super::connection::owners_file;
use super::schema::saved_jobs::{self, *};
use super::{Database, Repository, Result, from_json, is_duplicate, to_json};
use crate::data::error::quoted;
use crate::data::fault::{Code, Fault};
use crate::sqoop::v1::saved_job::{HOLD_MS, Hold, HoldStep, SavedJob};

impl Repository {
    /// A file that many processes use at once. It has no write-ahead log, which a home folder on NFS could not share.
    pub fn open_users_own(file: &Path) -> Result<Self> {
        owners_file(file)?;
        let repository = Self::open_alone(file)?;
        repository.create_or_upgrade().map(|()| repository)
    }

    /// Each name with its owner.
    pub fn find_saved_jobs(&self) -> Result<Vec<(String, Option<String>)>> {
        self.read(|database| Ok(saved_jobs::table.select((name, owner)).order(name).load(database)?))
    }

    /// With its owner.
    pub fn find_saved_job(&self, wanted: &str) -> Result<Option<(SavedJob, Option<String>)>> {
        let query = saved_jobs::table.find(wanted).select((job, owner));
        let row: Option<(String, _)> = self.read(|database| Ok(query.first(database).optional()?))?;
        row.map(|(json, user)| Ok((from_json("saved job", &json)?, user))).transpose()
    }

    pub fn create_saved_job(&self, new_name: &str, user: Option<&str>, new: &SavedJob) -> Result<()> {
        let row = (name.eq(new_name), owner.eq(user), job.eq(to_json(new)?), held_until.eq(0));
        self.write(|database| match diesel::insert_into(saved_jobs::table).values(row).execute(database) {
            Err(error) if is_duplicate(&error) => {
                Err(Code::JobNotSaved.because(format_args!("a job {} already exists", quoted(new_name))))
            }
            inserted => Ok(inserted.map(drop)?),
        })
    }

    pub fn delete_saved_job(&self, wanted: &str, now_ms: i64) -> Result<()> {
        self.write(|database| {
            check_hold(database, wanted, None, now_ms)?;
            Ok(diesel::delete(saved_jobs::table.find(wanted)).execute(database).map(drop)?)
        })
    }

    /// Takes a step for a run, unless another holds the job, and gives the job as it then is.
    pub fn hold_saved_job(&self, wanted: &str, hold: &Hold, now_ms: i64) -> Result<SavedJob> {
        self.write(|database| {
            let (stored, last_holder) = check_hold(database, wanted, Some(&hold.holder), now_ms)?;
            if hold.step != HoldStep::Take && last_holder.as_ref() != Some(&hold.holder) {
                return Err(
                    Code::AlreadyRunning.because(format_args!("another run has taken the job {} over", quoted(wanted)))
                );
            }
            let json = hold.job.as_ref().map_or(Ok(stored), to_json)?;
            let until = if hold.step == HoldStep::Release { 0 } else { now_ms.saturating_add(HOLD_MS) };
            diesel::update(saved_jobs::table.find(wanted))
                .set((job.eq(&json), holder.eq(&hold.holder), held_until.eq(until)))
                .execute(database)?;
            from_json("saved job", &json)
        })
    }
}

pub fn no_saved_job(wanted: &str) -> Fault {
    Code::UnknownName.because(format_args!("there is no saved job {}", quoted(wanted)))
}

fn check_hold(
    database: &mut Database,
    wanted: &str,
    asker: Option<&str>,
    now_ms: i64,
) -> Result<(String, Option<String>)> {
    let row: Option<(String, Option<String>, i64)> =
        saved_jobs::table.find(wanted).select((job, holder, held_until)).first(database).optional()?;
    let (json, last_holder, until) = row.ok_or_else(|| no_saved_job(wanted))?;
    if until > now_ms && last_holder.as_deref() != asker {
        let wanted = quoted(wanted);
        let seconds = HOLD_MS / 1000;
        return Err(Code::AlreadyRunning.because(format_args!(
            "the job {wanted} is running. A run that was killed holds it for up to {seconds} seconds"
        )));
    }
    Ok((json, last_holder))
}

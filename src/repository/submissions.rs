//! Submissions, each with the spec that it ran and the last entry of its journal.

use diesel::prelude::*;

use super::checkpoints::{self, CheckpointOwner};
use super::encryption::Place;
use super::jobs::{set_checkpoint, without_nul};
use super::schema::submissions;
use super::{Backend, Database, Repository, Result, failed, from_json, to_json};
use crate::data::control::Totals;
use crate::data::journal::JournalEntry;
use crate::data::report::Report;
use crate::data::secret::Secrets;
use crate::data::stamp::Stamp;
use crate::data::submission::{LogLine, Status, Submission};
use crate::data::table_checkpoint::TableCheckpoint;
use crate::engine::TransferSpec;
use crate::job::Checkpoint;
use crate::job::schedule::JobSchedule;

/// What a committed run changes of its job's state.
pub struct Moved<'a> {
    pub watermarks: Option<Checkpoint>,
    pub checkpoint: Option<&'a TableCheckpoint>,
}

/// What a run has left for recovery.
pub struct StoredRun {
    /// `None` for a run that was loaded from a dump.
    pub spec: Option<TransferSpec>,
    /// The secrets of an unfinished run that has no job to get them from.
    pub secrets: Secrets,
    /// `None` if the run had not touched the target.
    pub entry: Option<JournalEntry>,
}

#[derive(Queryable, Selectable, Insertable, AsChangeset)]
#[diesel(table_name = submissions, treat_none_as_null = true, treat_none_as_default_value = false)]
struct SubmissionRow {
    job_id: Option<i64>,
    status: String,
    finished: bool,
    total_rows: Option<i64>,
    total_bytes: Option<i64>,
    error: Option<String>,
    warnings: String,
    #[diesel(column_name = mark)]
    watermark: Option<String>,
    application: Option<String>,
    tick: Option<i64>,
    created_by: Option<String>,
    created_at: i64,
    updated_by: Option<String>,
    updated_at: i64,
}

impl SubmissionRow {
    fn new(submission: &Submission) -> Result<Self> {
        Ok(Self {
            job_id: submission.job_id,
            status: submission.status.name().to_owned(),
            finished: submission.finished,
            total_rows: submission.totals.map(|totals| totals.rows.cast_signed()),
            total_bytes: submission.totals.map(|totals| totals.bytes.cast_signed()),
            error: submission.error.as_deref().map(without_nul),
            warnings: to_json(&submission.warnings)?,
            watermark: submission.watermark.clone(),
            application: submission.application.as_ref().map(to_json).transpose()?,
            tick: submission.tick,
            created_by: submission.created.user.clone(),
            created_at: submission.created.epoch_ms,
            updated_by: submission.updated.user.clone(),
            updated_at: submission.updated.epoch_ms,
        })
    }

    fn into_submission(self, id: i64) -> Result<Submission> {
        let totals = |(rows, bytes): (i64, i64)| Totals { rows: rows.cast_unsigned(), bytes: bytes.cast_unsigned() };
        Ok(Submission {
            id,
            job_id: self.job_id,
            status: Status::from_name(&self.status).ok_or_else(|| failed("a stored status is damaged"))?,
            finished: self.finished,
            progress: None,
            totals: self.total_rows.zip(self.total_bytes).map(totals),
            error: self.error,
            warnings: from_json("list of warnings", &self.warnings)?,
            watermark: self.watermark,
            application: self.application.map(|json| from_json("application", &json)).transpose()?,
            tick: self.tick,
            created: Stamp { user: self.created_by, epoch_ms: self.created_at },
            updated: Stamp { user: self.updated_by, epoch_ms: self.updated_at },
        })
    }
}

impl Repository {
    /// Stores a new submission and assigns its id. `schedule` is stored too, with this submission as its open run.
    pub fn create_submission(
        &self,
        mut submission: Submission,
        spec: Option<&TransferSpec>,
        secrets: Option<&Secrets>,
        schedule: Option<&JobSchedule>,
    ) -> Result<Submission> {
        self.write(|database| {
            insert_submission(database, &submission, spec.map(to_json).transpose()?)?;
            // There is one writer, and ids only rise.
            submission.id = submissions::table.select(submissions::id).order(submissions::id.desc()).first(database)?;
            if let Some(schedule) = schedule {
                self.write_schedule(database, &JobSchedule { open_run: Some(submission.id), ..schedule.clone() })?;
            }
            if let Some(secrets) = secrets {
                let encrypted = self.encrypt(&Place::RunSecrets(submission.id), &to_json(secrets)?)?;
                diesel::update(submissions::table.find(submission.id))
                    .set(submissions::secrets.eq(encrypted))
                    .execute(database)?;
            }
            Ok(submission)
        })
    }

    /// What the run has `moved` of its job's state is stored in the same transaction. A run that has finished loses its
    /// secrets.
    pub fn update_submission(&self, submission: &Submission, moved: Option<&Moved>, log: &[LogLine]) -> Result<()> {
        let row = submissions::table.find(submission.id);
        self.write(|database| {
            diesel::update(row)
                .set((SubmissionRow::new(submission)?, submissions::log.eq(to_json(&log)?)))
                .execute(database)?;
            if submission.finished {
                diesel::update(row).set(submissions::secrets.eq(None::<String>)).execute(database)?;
            }
            let Some((job, moved)) = submission.job_id.zip(moved) else { return Ok(()) };
            if let Some(watermarks) = &moved.watermarks {
                set_checkpoint(database, job, watermarks, submission.updated.epoch_ms)?;
            }
            match moved.checkpoint {
                Some(checkpoint) => checkpoints::put(database, CheckpointOwner::Job(job), checkpoint),
                None => Ok(()),
            }
        })
    }

    pub fn put_report(&self, id: i64, report: &Report) -> Result<()> {
        let stored = self.stored_json(&Place::Report(id), to_json(report)?)?;
        let update = diesel::update(submissions::table.find(id)).set(submissions::report.eq(stored));
        self.write_unremembered(|database| Ok(update.execute(database).map(drop)?))
    }

    pub fn find_report(&self, id: i64) -> Result<Report> {
        let report: Option<String> =
            self.read(|database| Ok(submissions::table.find(id).select(submissions::report).first(database)?))?;
        report.map_or(Ok(Report::default()), |report| from_json("report", &self.read_json(&Place::Report(id), report)?))
    }

    /// Deletes the finished submissions that were last updated before a time, and counts them.
    /// Every job keeps its last one. A job with a schedule keeps its last 60, so that its history shows more than one night.
    pub fn purge_submissions(&self, before_epoch_ms: i64) -> Result<usize> {
        let old = submissions::table.filter(submissions::finished).filter(submissions::updated_at.lt(before_epoch_ms));
        let old = old.filter(diesel::dsl::sql::<diesel::sql_types::Bool>(
            "id NOT IN (SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY job_id ORDER BY id DESC) AS age
               FROM submissions JOIN schedules USING (job_id)) AS aged WHERE age <= 60)
             AND id NOT IN (SELECT max(id) FROM submissions WHERE job_id IS NOT NULL GROUP BY job_id)",
        ));
        self.write(|database| Ok(diesel::delete(old).execute(database)?))
    }

    /// The latest 1000 runs without a job that are unfinished, or have changed since a time.
    pub fn find_runs_without_job(&self, since_epoch_ms: i64) -> Result<Vec<Submission>> {
        let is_news = submissions::updated_at.gt(since_epoch_ms).or(diesel::dsl::not(submissions::finished));
        self.load(of(None).filter(submissions::job_id.is_null().and(is_news)).order(submissions::id.desc()).limit(1000))
    }

    /// The submissions of one job or of all jobs, most recently updated first.
    pub fn find_submissions(&self, job_id: Option<i64>) -> Result<Vec<Submission>> {
        let of_jobs = of(job_id).filter(submissions::job_id.is_not_null());
        self.load(of_jobs.order((submissions::updated_at.desc(), submissions::id.desc())))
    }

    /// A page of submissions, newest first. Pages go by id, which setting the clock back cannot upset.
    pub fn find_submissions_before(&self, id: i64, count: usize, job_id: Option<i64>) -> Result<Vec<Submission>> {
        self.load(of(job_id).filter(submissions::id.lt(id)).order(submissions::id.desc()).limit(count as i64))
    }

    pub fn find_last_submission_for_job(&self, job_id: i64) -> Result<Option<Submission>> {
        self.remembered(&self.memos.last_submissions, job_id, || {
            Ok(self.find_submissions_before(i64::MAX, 1, Some(job_id))?.pop())
        })
    }

    pub fn find_submission(&self, id: i64) -> Result<Option<Submission>> {
        self.remembered(&self.memos.submissions, id, || Ok(self.load(of(None).filter(submissions::id.eq(id)))?.pop()))
    }

    /// Of one job or of all jobs.
    pub fn find_unfinished_submissions(&self, job_id: Option<i64>) -> Result<Vec<Submission>> {
        self.load(of(job_id).filter(diesel::dsl::not(submissions::finished)))
    }

    /// `None` counts the jobs that have no submission.
    pub fn count_jobs_by_last_status(&self) -> Result<Vec<(Option<String>, i64)>> {
        #[derive(QueryableByName)]
        struct Count {
            #[diesel(sql_type = diesel::sql_types::Nullable<diesel::sql_types::Text>)]
            status: Option<String>,
            #[diesel(sql_type = diesel::sql_types::BigInt)]
            count: i64,
        }
        let query = diesel::sql_query(
            "SELECT (SELECT status FROM submissions WHERE job_id = jobs.id ORDER BY id DESC LIMIT 1) AS status,
             count(*) AS count FROM jobs GROUP BY 1",
        );
        let counts: Vec<Count> = self.read(|database| Ok(query.load(database)?))?;
        Ok(counts.into_iter().map(|Count { status, count }| (status, count)).collect())
    }

    pub fn find_stored_run(&self, id: i64) -> Result<StoredRun> {
        let stored =
            submissions::table.find(id).select((submissions::spec, submissions::journal, submissions::secrets));
        let (spec, entry, secrets): (Option<String>, Option<String>, Option<String>) =
            self.read(|database| Ok(stored.first(database)?))?;
        let secrets = secrets.map(|encrypted| from_json("secret", &self.decrypt(&Place::RunSecrets(id), &encrypted)?));
        Ok(StoredRun {
            spec: spec.map(|spec| from_json("spec", &spec)).transpose()?,
            secrets: secrets.transpose()?.unwrap_or_default(),
            entry: entry.map(|entry| from_json("journal", &entry)).transpose()?,
        })
    }

    pub fn find_log(&self, id: i64) -> Result<Vec<LogLine>> {
        let log: Option<String> =
            self.read(|database| Ok(submissions::table.find(id).select(submissions::log).first(database)?))?;
        log.map_or(Ok(Vec::new()), |log| from_json("log", &log))
    }

    /// For a run that learns its spec only from its source.
    pub fn put_spec(&self, id: i64, spec: &TransferSpec) -> Result<()> {
        let update = diesel::update(submissions::table.find(id)).set(submissions::spec.eq(to_json(spec)?));
        self.write_unremembered(|database| Ok(update.execute(database)?))?;
        Ok(())
    }

    /// Replaces the last entry of a submission's journal.
    pub fn put_journal_entry(&self, id: i64, entry: &JournalEntry) -> Result<()> {
        let update = diesel::update(submissions::table.find(id)).set(submissions::journal.eq(to_json(entry)?));
        self.write_unremembered(|database| Ok(update.execute(database)?))?;
        Ok(())
    }

    fn load(&self, query: Query) -> Result<Vec<Submission>> {
        self.read(|database| load_submissions(database, query))
    }
}

type Query = submissions::BoxedQuery<'static, Backend>;

/// A query for the submissions of one job, or for all submissions.
fn of(job_id: Option<i64>) -> Query {
    match job_id {
        Some(id) => submissions::table.filter(submissions::job_id.eq(id)).into_boxed(),
        None => submissions::table.into_boxed(),
    }
}

pub(super) fn load_submissions(database: &mut Database, query: Query) -> Result<Vec<Submission>> {
    let rows: Vec<(i64, SubmissionRow)> = query.select((submissions::id, SubmissionRow::as_select())).load(database)?;
    rows.into_iter().map(|(id, row)| row.into_submission(id)).collect()
}

pub(super) fn insert_submission(database: &mut Database, submission: &Submission, spec: Option<String>) -> Result<()> {
    let row = (SubmissionRow::new(submission)?, submissions::spec.eq(spec));
    Ok(diesel::insert_into(submissions::table).values(row).execute(database).map(drop)?)
}

//! One line for each job, with what a list is searched and sorted by.

use std::sync::Arc;

use diesel::prelude::*;
use diesel::sql_types::{BigInt, Bool, Nullable, Text};

use super::{Repository, Result};

#[derive(Clone, QueryableByName)]
pub struct JobLine {
    #[diesel(sql_type = BigInt)]
    pub id: i64,
    #[diesel(sql_type = Nullable<Text>)]
    pub name: Option<String>,
    #[diesel(sql_type = Nullable<Text>)]
    pub owner: Option<String>,
    #[diesel(sql_type = Bool)]
    pub enabled: bool,
    /// The table or the folder.
    #[diesel(sql_type = Nullable<Text>)]
    pub source: Option<String>,
    #[diesel(sql_type = Nullable<Text>)]
    pub target: Option<String>,
    #[diesel(sql_type = Nullable<BigInt>)]
    pub last_run: Option<i64>,
    #[diesel(sql_type = Nullable<Text>)]
    pub last_status: Option<String>,
    #[diesel(sql_type = Nullable<BigInt>)]
    pub last_change: Option<i64>,
    #[diesel(sql_type = Nullable<BigInt>)]
    pub next_tick: Option<i64>,
}

const QUERY: &str = "
    SELECT jobs.id, name, jobs.created_by AS owner, enabled, next_tick,
      last.id AS last_run, last.status AS last_status, last.updated_at AS last_change,
        source_name AS source, target_name AS target
    FROM jobs
    LEFT JOIN submissions last ON last.id = (SELECT max(id) FROM submissions WHERE job_id = jobs.id)
    LEFT JOIN schedules ON schedules.job_id = jobs.id";

impl Repository {
    pub fn find_job_lines(&self) -> Result<Arc<[JobLine]>> {
        self.remembered(&self.memos.job_lines, (), || {
            let lines: Vec<JobLine> = self.read(|database| Ok(diesel::sql_query(QUERY).load(database)?))?;
            Ok(lines.into())
        })
    }
}

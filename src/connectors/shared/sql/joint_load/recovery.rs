//! Finds out what became of a job's transaction, and removes what it has left.

use serde::{Deserialize, Serialize};

use crate::connectors::RunContext;
use crate::connectors::joint::JointRun;
use crate::connectors::shared::folders::lock::Waiting;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::tables::{Checkpoints, Tables};
use crate::connectors::shared::sql::{Database, Table};
use crate::connectors::{Recovered, UnfinishedLoad};
use crate::data::control::Control;
use crate::data::definition::Place;
use crate::data::error::Result;
use crate::data::journal::Phase;

#[derive(Default, Serialize, Deserialize)]
pub struct RecoveryRecord {
    pub job_run: String,
    /// In the order in which they are taken.
    pub locks: Vec<u64>,
    /// Where the proof of the commit is. Only a job that uses the table of checkpoints has one.
    pub proof_schema: Option<String>,
    /// The tables that a rollback does not remove, each with its label.
    pub created: Vec<(Place, String)>,
}

pub fn lock(database: &mut dyn Tables, ids: &[u64], control: &Control) -> Result<()> {
    let mut waiting = Waiting::default();
    for id in ids {
        while !database.try_lock(*id)? {
            waiting.pause("a table of the target", control)?;
        }
    }
    Ok(())
}

/// `None` if the record is not that of a job.
pub fn recover(
    database: &dyn Database,
    spec: &DatabaseSpec,
    context: &RunContext,
    unfinished: &UnfinishedLoad,
) -> Option<Result<Recovered>> {
    let record: RecoveryRecord = unfinished.record().ok()?;
    Some(record.settle(database, spec, context, unfinished))
}

impl RecoveryRecord {
    pub fn settle(
        &self,
        database: &dyn Database,
        spec: &DatabaseSpec,
        context: &RunContext,
        unfinished: &UnfinishedLoad,
    ) -> Result<Recovered> {
        let mut phase = unfinished.phase;
        match (phase, &self.proof_schema) {
            (Phase::Writing, _) if self.created.is_empty() => return Ok(Recovered::RolledBack),
            (Phase::Committed, None) => return Ok(Recovered::Committed(unfinished.totals)),
            (Phase::Committing, None) => {
                return Ok(Recovered::Unknown(
                    "all tables are old or all are new, and the job is safe to run again".to_owned(),
                ));
            }
            _ => {}
        }
        let run = JointRun { job_name: "", is_dry: false, time_zone: "UTC", context };
        let mut connection = database.job_connection(spec, &run)?;
        let database = connection.tables();
        // The run's own session has them until its transaction has ended.
        lock(database, &self.locks, &context.control)?;
        if phase != Phase::Writing
            && let Some(schema) = &self.proof_schema
        {
            let checkpoints = Checkpoints::in_schema(database, schema)?;
            if phase == Phase::Committing {
                phase = if checkpoints.has_proof(database, &self.job_run)? { Phase::Committed } else { Phase::Writing };
                (unfinished.settle)(phase)?;
            }
            checkpoints.remove_proof(database, &self.job_run)?;
        }
        if phase == Phase::Writing {
            self.drop_created(database)?;
        }
        database.run("COMMIT")?;
        Ok(if phase == Phase::Committed { Recovered::Committed(unfinished.totals) } else { Recovered::RolledBack })
    }

    /// A later run may have filled them, and the empty ones among them are then its own.
    fn drop_created(&self, database: &mut dyn Tables) -> Result<()> {
        let mut own = Vec::new();
        for ((schema, name), label) in &self.created {
            let name = TableName { schema: Some(schema.clone()), name: name.clone() };
            let Some(table) = Table::look_for(database, &name)? else { continue };
            if database.has_rows(&table.sql)? {
                return Ok(());
            }
            if database.label_of(&table)?.contains(label) {
                own.push(table);
            }
        }
        database.defer_keys(&[])?;
        own.iter().try_for_each(|table| database.run(&format!("DROP TABLE {}", table.sql)))
    }
}

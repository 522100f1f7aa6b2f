//! Has a HiveServer2 insert staged rows, for a table that cannot just be given files.

use std::sync::Arc;

use super::config::{Creation, HiveSinkSpec};
use super::definition::{self, MADE_BY, column_list, literal, quoted_name, table_name};
use super::publish::RecoveryRecord;
use super::rows::Key;
use super::server::Session;
use super::staging;
use crate::connectors::Recovered;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::metastore::access::Access;
use crate::data::control::Totals;
use crate::data::error::{Error, ErrorKind, Result};
use crate::formats::hive::HiveColumn;
use crate::storage::{FileSystem, join};

/// Markers in the staging folder, which record HiveServer2's answer for recovery.
const INSERTED: &str = "inserted";
const REFUSED: &str = "refused";

pub struct Insertion {
    pub server: DatabaseSpec,
    /// The columns of the staged files: the table's that Ladle can carry, and then its dynamic keys.
    pub staged: Vec<HiveColumn>,
    /// What follows the table's name in the INSERT, up to the FROM.
    selection: String,
}

impl Insertion {
    pub fn new(server: DatabaseSpec, columns: &[HiveColumn], partition_keys: &[HiveColumn], keys: &[Key]) -> Self {
        let dynamic = || {
            partition_keys.iter().zip(keys).filter(|(_, key)| matches!(key, Key::Dynamic(..))).map(|(column, _)| column)
        };
        let is_staged = |column: &&HiveColumn| column.column().is_ok();
        let value =
            |column: &HiveColumn| if is_staged(&column) { quoted_name(&column.name) } else { "NULL".to_owned() };
        let mut values: Vec<_> = columns.iter().map(value).collect();
        // Hive wants the static keys first, so one that follows a dynamic key is selected as a constant.
        let first_dynamic = keys.iter().position(|key| matches!(key, Key::Dynamic(..))).unwrap_or(keys.len());
        let mut partition = Vec::new();
        for (index, (column, key)) in partition_keys.iter().zip(keys).enumerate() {
            let name = quoted_name(&column.name);
            let constant = if let Key::Static(value) = key { Some(literal(value)) } else { None };
            if index < first_dynamic {
                partition.push(format!("{name} = {}", constant.unwrap_or_default()));
            } else {
                values.push(constant.unwrap_or_else(|| name.clone()));
                partition.push(name);
            }
        }
        let partition =
            if partition.is_empty() { String::new() } else { format!("PARTITION ({}) ", partition.join(", ")) };
        let staged = columns.iter().filter(is_staged).chain(dynamic()).cloned().collect();
        Self { server, staged, selection: format!("{partition}SELECT {}", values.join(", ")) }
    }

    /// Gives the session in which the staged files are a table. Nothing else has changed.
    pub fn prepare(
        &self,
        spec: &HiveSinkSpec,
        access: &Access,
        files: &Arc<dyn FileSystem>,
        record: &RecoveryRecord,
        has_rows: bool,
    ) -> Result<Session> {
        let mut session = Session::open(&self.server, access)?;
        let reader = session.file_user(access)?;
        let location = files.url(&staging::open_to(&reader, files.as_ref(), &record.stage, access)?);
        session.execute(&format!(
            "CREATE TEMPORARY EXTERNAL TABLE {} ({}) STORED AS ORC LOCATION {}",
            stage_name(spec),
            column_list(&self.staged),
            literal(&location)
        ))?;
        if has_rows && location.starts_with("file:") {
            check_rows_are_seen(&mut session, spec, &location)?;
        }
        session.ignore_stop();
        Ok(session)
    }

    pub fn commit(
        &self,
        session: &mut Session,
        spec: &HiveSinkSpec,
        files: &Arc<dyn FileSystem>,
        record: &RecoveryRecord,
    ) -> Result<()> {
        let table = table_name(spec);
        let mut statements = Vec::new();
        if let Some(new) = &record.definition {
            if spec.options.creation == Creation::Replace {
                statements.push(format!("DROP TABLE IF EXISTS {table}"));
            }
            statements.push(definition::statement(spec, new)?);
            statements
                .push(format!("ALTER TABLE {table} SET TBLPROPERTIES ('{MADE_BY}' = {})", literal(record.run_tag())));
        }
        let verb = if spec.overwrite { "OVERWRITE" } else { "INTO" };
        statements.push(format!("INSERT {verb} TABLE {table} {} FROM {}", self.selection, stage_name(spec)));
        let outcome = execute_all(session, &statements);
        let answer = match &outcome {
            Ok(()) => INSERTED,
            Err(error) if error.kind == ErrorKind::Database => REFUSED,
            // The answer was lost.
            Err(_) => return outcome,
        };
        // Without this note, recovery only says that it cannot tell.
        let _ = files.write(&join(&record.stage.folder, answer), b"");
        outcome
    }

    /// Removes the run's tag from a new table that is kept, and otherwise drops the table.
    pub fn settle(server: &DatabaseSpec, spec: &HiveSinkSpec, access: &Access, is_kept: bool) -> Result<()> {
        let table = table_name(spec);
        let statement = if is_kept {
            format!("ALTER TABLE {table} UNSET TBLPROPERTIES ('{MADE_BY}')")
        } else {
            format!("DROP TABLE {table}")
        };
        Session::open(server, access)?.execute(&statement)
    }

    pub fn outcome(files: &Arc<dyn FileSystem>, record: &RecoveryRecord, totals: Totals) -> Result<Recovered> {
        let has = |answer| files.exists(&join(&record.stage.folder, answer));
        Ok(match (has(INSERTED)?, has(REFUSED)?) {
            (true, _) => Recovered::Committed(totals),
            (_, true) => Recovered::RolledBack,
            _ => Recovered::Unknown("HiveServer2's answer to the INSERT was lost".to_owned()),
        })
    }
}

/// On another machine, Hive makes the folder anew on its own disk, and takes it for a table without rows.
fn check_rows_are_seen(session: &mut Session, spec: &HiveSinkSpec, location: &str) -> Result<()> {
    if session.first_text(&format!("SELECT 'row' FROM {} LIMIT 1", stage_name(spec)))?.is_some() {
        return Ok(());
    }
    let refusal = format!("HiveServer2 does not see the rows in {}", location.escape_debug());
    Err(Error::invalid(refusal).hint("Give a {target.staging} that Hive can read, such as one in HDFS"))
}

fn execute_all(session: &mut Session, statements: &[String]) -> Result<()> {
    for statement in statements {
        session.execute(statement)?;
    }
    Ok(())
}

fn stage_name(spec: &HiveSinkSpec) -> String {
    format!("{}.ladle_stage", quoted_name(&spec.table.database))
}

//! Moves rows on from a table of Ladle's own, where COPY cannot put them straight into the target.

use super::changes::Changes;
use super::client::Client;
use super::insertion::Insertion;
use super::orphans;
use super::routine::Routine;
use super::types::{Field, MONEY};
use crate::connectors::Environment;
use crate::connectors::shared::sql::changes::PassedOver;
use crate::connectors::shared::sql::culprits::{self, Apply, Culprit, FOREIGN_KEY_VIOLATION};
use crate::connectors::shared::sql::postgres::session::{self, INSUFFICIENT_PRIVILEGE};
use crate::connectors::shared::sql::sent_rows::{ROW_NUMBER, SentRows};
use crate::connectors::shared::sql::{Row, Session, Table, double_quoted, text};
use crate::data::error::{Cause, Error, Result};
use crate::data::rejects::kept;

pub const TEMPORARY_TABLE: &str = "pg_temp.ladle_load";
/// A table can have no more, so a temporary one of this width has no room for the rows' numbers.
const MOST_COLUMNS: usize = 1600;
/// Raises the memory for joins. With the default of 4 MB, each step of an update spills to files.
const ROOM_FOR_JOINS: &str =
    "SELECT set_config('work_mem', '64MB', true) WHERE pg_size_bytes(current_setting('work_mem')) < 64 << 20";
const REJECTS_AT_ONCE: usize = 10_000;

pub enum Action {
    Insert,
    Change(Changes),
    Call(Routine, Vec<Field>),
}

pub struct StagedRows {
    action: Action,
    table: Table,
    names: String,
    insertion: Insertion,
    /// A relation that has the rows, and their numbers.
    rows: String,
    /// The rows that have been rejected.
    rejected: Vec<u64>,
    /// Whether deferrable constraints wait for the other tables of a job.
    pub leaves_checks: bool,
}

impl StagedRows {
    /// Makes the temporary table.
    pub fn new(
        client: &mut Client,
        action: Action,
        insertion: Insertion,
        table: &Table,
        fields: &[Field],
        environment: &Environment,
    ) -> Result<Self> {
        let number = double_quoted(ROW_NUMBER);
        let mut definitions = definitions(client, &action, table, fields)?;
        let mut rows = TEMPORARY_TABLE.to_owned();
        if fields.len() < MOST_COLUMNS {
            // The search for rejects asks for many small ranges of rows.
            let index = if environment.codec_context.rejects.are_allowed() { " PRIMARY KEY" } else { "" };
            definitions.push(format!("{number} bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000){index}"));
        } else {
            // COPY only ever appends to a table that its own transaction has made.
            rows = format!("(SELECT *, row_number() OVER (ORDER BY ctid) AS {number} FROM {TEMPORARY_TABLE})");
        }
        client.rows(&format!("CREATE TABLE {TEMPORARY_TABLE} ({}) ON COMMIT DROP", definitions.join(", "))).map_err(
            |error| match error.cause {
                Some(Cause::Server { state, .. }) if state == *INSUFFICIENT_PRIVILEGE => error.and(
                    "This load goes through a temporary table. Have an administrator GRANT TEMPORARY on the database",
                ),
                _ => error,
            },
        )?;
        let names = fields.iter().map(|field| double_quoted(&field.name)).collect::<Vec<_>>().join(", ");
        Ok(Self { action, table: table.clone(), names, insertion, rows, rejected: Vec::new(), leaves_checks: false })
    }

    /// Inserts from a table that others have filled. `rows` is what follows FROM.
    pub fn adopting(table: &Table, rows: &str, names: &str) -> Self {
        let rows = format!("(SELECT * FROM {rows})");
        let insertion = Insertion::new(table, vec![names.to_owned()], Vec::new(), false);
        Self {
            action: Action::Insert,
            table: table.clone(),
            names: names.to_owned(),
            insertion,
            rows,
            rejected: Vec::new(),
            leaves_checks: false,
        }
    }

    /// Has the next row follow `count` others. Rows that were taken back have used up numbers.
    pub fn number_after(&self, client: &mut Client, count: u64) -> Result<()> {
        if self.rows == TEMPORARY_TABLE {
            let sequence = format!("pg_get_serial_sequence('{TEMPORARY_TABLE}', {})", client.quote_text(ROW_NUMBER));
            client.rows(&format!("SELECT setval({sequence}, {count} + 1, false)"))?;
        }
        Ok(())
    }

    pub fn is_an_insert(&self) -> bool {
        matches!(self.action, Action::Insert)
    }

    pub fn rejected_rows(&self) -> u64 {
        self.rejected.len() as u64
    }

    fn remaining_rows(&self) -> String {
        if self.rejected.is_empty() {
            return self.rows.clone();
        }
        let numbers: Vec<_> = self.rejected.iter().map(u64::to_string).collect();
        format!(
            "(SELECT * FROM {} AS s WHERE {} NOT IN ({}))",
            self.rows,
            double_quoted(ROW_NUMBER),
            numbers.join(", ")
        )
    }

    fn analyze(&self, client: &mut Client, changes: &Changes) -> Result<()> {
        // Statistics from after a failed load or a DELETE show pages without rows. However the table grows, the planner
        // then takes it for empty, and compares each of its rows with each of ours.
        client.rows(&format!(
            "SELECT set_config('enable_nestloop', 'off', true) FROM pg_catalog.pg_class
             WHERE relpages > 0 AND reltuples >= 0
               AND oid IN (SELECT {id} UNION SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = {id})
             HAVING sum(reltuples) < sum(relpages)",
            id = format_args!("{}::regclass::oid", client.quote_text(&self.table.sql))
        ))?;
        client.run(&format!("{ROOM_FOR_JOINS}; ANALYZE {TEMPORARY_TABLE} ({})", changes.key()))
    }

    /// What would be passed over, as far as that shows without a change.
    pub fn rehearse(
        &self,
        client: &mut Client,
        has_row_security: bool,
        environment: &Environment,
    ) -> Result<PassedOver> {
        let Action::Change(changes) = &self.action else { return Ok(PassedOver::default()) };
        self.analyze(client, changes)?;
        let survey = changes.survey(client, &self.rows)?;
        let unmatched = changes.foresee(client, &survey, &environment.codec_context.losses)?;
        let skipped = if has_row_security { changes.count_forbidden(client, &survey)? } else { 0 };
        Ok(PassedOver { unmatched, skipped })
    }

    /// Moves on `count` rows, without those that it may reject. An error's row is the number of the one to blame.
    pub fn run(
        &mut self,
        client: &mut Client,
        count: u64,
        sent: &SentRows,
        environment: &Environment,
    ) -> Result<PassedOver> {
        if let Action::Change(changes) = &self.action {
            self.analyze(client, changes)?;
            if changes.keyed.inserts_the_rest {
                session::take_turn(client, &self.table)?;
            }
        }
        loop {
            let culprits = match self.attempt(client, count, environment)? {
                Ok(passed_over) => return Ok(passed_over),
                Err(culprits) => culprits,
            };
            for culprit in culprits {
                self.reject(client, culprit, sent, environment)?;
            }
        }
    }

    /// The inner error is some of the rows that are refused. Nothing has changed then.
    fn attempt(
        &self,
        client: &mut Client,
        count: u64,
        environment: &Environment,
    ) -> Result<Result<PassedOver, Vec<Culprit>>> {
        let mut rows = self.remaining_rows();
        let mut unmatched = 0;
        let mut survey = None;
        if let Action::Change(changes) = &self.action {
            let survey = survey.insert(changes.survey(client, &rows)?);
            unmatched = changes.foresee(client, survey, &environment.codec_context.losses)?;
            rows.clone_from(&survey.latest);
        }
        let apply = |client: &mut Client, wanted: &str| {
            // A deferrable constraint is then checked once, after the update and the insert together.
            client.rows("SET CONSTRAINTS ALL DEFERRED")?;
            let chosen = format!("{rows} AS s WHERE {wanted}");
            let skipped = match (&self.action, &survey) {
                (Action::Change(changes), Some(survey)) => changes.apply(client, survey, wanted, &self.insertion)?,
                (Action::Call(routine, fields), _) => {
                    let select = format!("SELECT * FROM {chosen} ORDER BY {}", double_quoted(ROW_NUMBER));
                    client.run(&routine.call_for_each_row(client, &select, fields))?;
                    0
                }
                _ => (count - self.rejected_rows()).saturating_sub(self.insertion.run(client, &chosen, "")?),
            };
            if !self.leaves_checks {
                client.run("SET CONSTRAINTS ALL IMMEDIATE")?;
            }
            Ok(skipped)
        };
        match culprits::attempt(client, &apply)? {
            Ok(skipped) => Ok(Ok(PassedOver { unmatched, skipped })),
            Err(refusal) => {
                let may_reject = environment.codec_context.rejects.are_allowed() && refusal.is_about_values;
                let most = if may_reject { REJECTS_AT_ONCE } else { 1 };
                let found = self.culprits(client, &apply, &refusal, &rows, count, most);
                if found.is_empty() { Err(refusal) } else { Ok(Err(found)) }
            }
        }
    }

    fn culprits(
        &self,
        client: &mut Client,
        apply: Apply<Client, u64>,
        refusal: &Error,
        rows: &str,
        count: u64,
        most: usize,
    ) -> Vec<Culprit> {
        let adds_rows = match &self.action {
            Action::Insert => true,
            Action::Change(changes) => changes.keyed.inserts_the_rest,
            Action::Call(..) => false,
        };
        if adds_rows
            && matches!(refusal.cause, Some(Cause::Server { state: FOREIGN_KEY_VIOLATION, .. }))
            && let Some(constraint) = client.failed_constraint.take()
        {
            match orphans::find(client, &constraint, &self.table, rows, most) {
                Ok(orphans) if orphans.is_empty() => {}
                // This user may lack the right to read the parents.
                found => return found.unwrap_or_default(),
            }
        }
        culprits::find(client, apply, refusal, count, most)
    }

    fn reject(
        &mut self,
        client: &mut Client,
        culprit: Culprit,
        sent: &SentRows,
        environment: &Environment,
    ) -> Result<()> {
        let rejects = &environment.codec_context.rejects;
        if !rejects.are_allowed() || !culprit.error.is_about_values {
            return Err(culprit.into_error());
        }
        let number = double_quoted(ROW_NUMBER);
        let values = client
            .first_row(&format!("SELECT {} FROM {} AS s WHERE {number} = {}", self.names, self.rows, culprit.row))?;
        let values = || values.iter().map(|value| value.as_ref().map(|value| kept(value.as_bytes()))).collect();
        rejects.add(sent.place(culprit.row).unwrap_or_default(), culprit.error, values)?;
        self.rejected.push(culprit.row);
        environment.context.control.take_back_rows(1);
        Ok(())
    }
}

/// Each column in the target's type and collation, so that keys are equal here when they are there.
fn definitions(client: &mut Client, action: &Action, table: &Table, fields: &[Field]) -> Result<Vec<String>> {
    let types: Vec<_> =
        fields.iter().map(|field| format!("format_type({}, {})", field.type_id, field.modifier)).collect();
    let types = client.first_row(&format!("SELECT {}", types.join(", ")))?;
    let mut collations: Vec<Row> = Vec::new();
    if matches!(action, Action::Change(_)) {
        collations = client.rows(&format!(
            "SELECT attname, format(' COLLATE %s.%I', collnamespace::regnamespace, collname)
             FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_collation c ON c.oid = attcollation WHERE attrelid = {}::regclass",
            client.quote_text(&table.sql)
        ))?;
    }
    let definition = |(index, field): (usize, &Field)| {
        // COPY would read money by the server's locale.
        let declared = if field.type_id == MONEY { "numeric" } else { text(&types, index) };
        let collation = collations.iter().find(|row| text(row, 0) == field.name).map_or("", |row| text(row, 1));
        format!("{} {declared}{collation}", double_quoted(&field.name))
    };
    Ok(fields.iter().enumerate().map(definition).collect())
}

//! Proves a database's types on a real server, by running imports and exports of a scratch table.
//!
//! The server first stores each value from a literal, which proves the import by itself. That import then judges the
//! export, so two faults cannot cancel each other out.

mod transfers;

use self::transfers::{Sample, Transfers};
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::type_matrix::{ID, Sameness, ScratchTable, TypeCase, VALUE};
use crate::connectors::usual_time_zone;
use crate::data::error::{Error, ErrorKind, Result};
use crate::engine::{self, RunContext, Site};
use crate::formats::values::Zone;

/// Longer than any database's longest literal or plain bound string.
const LONG_TEXT_CHARACTERS: usize = 40_000;
/// Added to a row's id by the upsert that should find the row by its value.
const MOVED_ID: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Import,
    Export,
    Upsert,
}

/// `None` is NULL.
pub type Value = Option<String>;

pub enum Finding {
    /// The server has no such type.
    UnknownType(Error),
    /// The server does not take the value's literal, so only its export is tried.
    UnknownLiteral(Value, Error),
    /// The server itself has stored another time than the literal's, as Derby does in the hour that its zone skips.
    MisreadLiteral { given: Value, stored: Value },
    /// A run has succeeded, and the value is another.
    Changed { step: Step, given: Value, found: Value },
    /// A run has succeeded, and has lost the value's row or has it twice.
    Miscounted { step: Step, given: Value, rows: usize },
    /// An upsert with the column as its key has added rows whose keys the table had.
    UnmatchedKeys { rows: u64 },
    /// A run has failed on a value that the type holds.
    Failed { step: Step, given: Value, error: Error },
    /// An export has refused a value that the type may not hold, which is as it should be.
    Guarded(Value),
}

impl Finding {
    pub fn is_a_silent_change(&self) -> bool {
        matches!(self, Self::Changed { .. } | Self::Miscounted { .. } | Self::UnmatchedKeys { .. })
    }
}

pub struct CheckedType {
    pub declared: &'static str,
    /// How many values have come back from an export as they were.
    pub held: usize,
    pub findings: Vec<Finding>,
}

pub struct DatabaseCheck<'a> {
    table: ScratchTable,
    transfers: Transfers<'a>,
    zone: Zone,
}

/// Keeps apart an error that says something about a type or a value from one that ends the whole check.
fn verdict<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.is_transient => Err(error),
        Err(error) if matches!(error.kind, ErrorKind::Connection | ErrorKind::Stopped | ErrorKind::Storage) => {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}

impl<'a> DatabaseCheck<'a> {
    pub fn connect(
        database: &DatabaseSpec,
        schema: Option<&str>,
        context: &'a RunContext,
        site: &'a dyn Site,
    ) -> Result<Self> {
        let time_zone = usual_time_zone(database).map_or_else(engine::system_time_zone, str::to_owned);
        let zone = Zone::named(&time_zone)?;
        let mut table = ScratchTable::connect(database, schema, context, &time_zone)?;
        table.expect_rights()?;
        Ok(Self { transfers: Transfers::new(&table, time_zone, context, site), table, zone })
    }

    pub fn table(&self) -> &ScratchTable {
        &self.table
    }

    /// Creates the scratch table for one type, and drops it however the check ends.
    pub fn check(&mut self, case: &TypeCase) -> Result<CheckedType> {
        self.transfers.context.control.check()?;
        let mut checked = CheckedType { declared: case.declared, held: 0, findings: Vec::new() };
        let outcome = self.try_type(case, &mut checked);
        self.table.remove()?;
        outcome.map(|()| checked)
    }

    fn try_type(&mut self, case: &TypeCase, checked: &mut CheckedType) -> Result<()> {
        let findings = &mut checked.findings;
        if let Err(error) = verdict(self.table.create(case.declared))? {
            findings.push(Finding::UnknownType(error));
            return Ok(());
        }
        let mut id = 0;
        let mut sample = |value: Option<&str>| {
            id += 1;
            Sample { id, value: value.map(str::to_owned) }
        };

        let mut stored = Vec::new();
        let mut doubtful = Vec::new();
        for value in case.values.iter().copied().map(Some).chain([None]) {
            let sample = sample(value);
            match verdict(self.table.insert(sample.id, case, value))? {
                Ok(()) => stored.push(sample),
                Err(error) => {
                    findings.push(Finding::UnknownLiteral(sample.value.clone(), error));
                    doubtful.push(sample);
                }
            }
        }
        doubtful.extend(case.doubtful.iter().map(|value| sample(Some(value))));

        // The export of a value cannot be judged by an import that changes it.
        let readable = self.compare(case, &stored, Step::Import, findings)?;
        if case.can_be_a_key && readable.len() == stored.len() {
            self.try_as_key(&stored, findings)?;
        }

        let mut loaded = self.export_all(&readable, findings)?;
        for sample in doubtful {
            match verdict(self.transfers.export(std::slice::from_ref(&sample), None))? {
                Ok(()) => loaded.push(sample),
                Err(_) => findings.push(Finding::Guarded(sample.value)),
            }
        }
        if case.holds_long_text {
            let long = sample(Some(&"0123456789".repeat(LONG_TEXT_CHARACTERS / 10)));
            match verdict(self.transfers.export(std::slice::from_ref(&long), Some(ID)))? {
                Ok(()) => loaded.push(long),
                Err(error) => findings.push(Finding::Failed { step: Step::Upsert, given: long.value, error }),
            }
        }
        checked.held = self.compare(case, &loaded, Step::Export, findings)?.len();
        Ok(())
    }

    /// Each row of the upsert has the value of a stored row, and so must change that row and add none.
    fn try_as_key(&mut self, stored: &[Sample], findings: &mut Vec<Finding>) -> Result<()> {
        let moved: Vec<_> = stored.iter().map(|it| Sample { id: it.id + MOVED_ID, ..it.clone() }).collect();
        if verdict(self.transfers.export(&moved, Some(VALUE)))?.is_err() {
            for sample in moved {
                if let Err(error) = verdict(self.transfers.export(std::slice::from_ref(&sample), Some(VALUE)))? {
                    findings.push(Finding::Failed { step: Step::Upsert, given: sample.value, error });
                }
            }
        }
        let rows = self.table.count()?.saturating_sub(stored.len() as u64);
        if rows > 0 {
            findings.push(Finding::UnmatchedKeys { rows });
        }
        Ok(())
    }

    /// Replaces the table's rows, in one run or else in one for each. Gives the samples that have been loaded.
    fn export_all(&mut self, samples: &[Sample], findings: &mut Vec<Finding>) -> Result<Vec<Sample>> {
        self.table.clear()?;
        if verdict(self.transfers.export(samples, None))?.is_ok() {
            return Ok(samples.to_vec());
        }
        // A table without transactions keeps a part of a failed run.
        self.table.clear()?;
        let mut loaded = Vec::new();
        for sample in samples {
            match verdict(self.transfers.export(std::slice::from_ref(sample), None))? {
                Ok(()) => loaded.push(sample.clone()),
                Err(error) => findings.push(Finding::Failed { step: Step::Export, given: sample.value.clone(), error }),
            }
        }
        Ok(loaded)
    }

    /// Imports the table, in one run or else in one for each row. Gives the samples that it has as they are.
    fn compare(
        &mut self,
        case: &TypeCase,
        samples: &[Sample],
        step: Step,
        findings: &mut Vec<Finding>,
    ) -> Result<Vec<Sample>> {
        let all_rows = verdict(self.transfers.import(None))?;
        let mut unchanged = Vec::new();
        for sample in samples {
            let given = sample.value.clone();
            let rows = match &all_rows {
                Ok(rows) => Ok(rows.clone()),
                Err(_) => verdict(self.transfers.import(Some(self.table.only(sample.id))))?,
            };
            let found: Vec<_> = match rows {
                Ok(rows) => rows.into_iter().filter(|row| row.id == sample.id).map(|row| row.value).collect(),
                Err(error) => {
                    findings.push(Finding::Failed { step: Step::Import, given, error });
                    continue;
                }
            };
            match &found[..] {
                [found] if self.is_same(case, &given, found) => unchanged.push(sample.clone()),
                [found] if step == Step::Import && self.holds_time(case, sample.id, found)? => {
                    findings.push(Finding::MisreadLiteral { given, stored: found.clone() });
                }
                [found] => findings.push(Finding::Changed { step, given, found: found.clone() }),
                _ => findings.push(Finding::Miscounted { step, given, rows: found.len() }),
            }
        }
        Ok(unchanged)
    }

    /// Whether the server's own text of a row's time says the same as `found`.
    fn holds_time(&mut self, case: &TypeCase, id: usize, found: &Value) -> Result<bool> {
        if case.sameness != Sameness::Temporal {
            return Ok(false);
        }
        Ok(verdict(self.table.time_as_text(id))?.is_ok_and(|stored| self.is_same(case, &stored, found)))
    }

    fn is_same(&self, case: &TypeCase, given: &Value, found: &Value) -> bool {
        match (given, found) {
            (Some(given), Some(found)) => case.sameness.holds_for(given, found, &self.zone),
            _ => given == found,
        }
    }
}

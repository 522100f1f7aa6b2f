//! What the loads of all databases share when they update rows, or are asked to prove their count.

use super::config::LoadMode;
use super::{Session, Table, text};
use crate::connectors::Environment;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, find_column};

const UNMATCHED_ROWS: Loss =
    Loss::new(LossKind::UnmatchedRows, "the key matches no row of the table, so nothing is changed")
        .hint("{mode=upsert} adds such a row");
const SKIPPED_ROWS: Loss = Loss::new(
    LossKind::SkippedRows,
    "a trigger, a rule or a policy passes the row over, so the table does not get it. Change that, or leave the row out",
);

/// The columns of an update, by their positions among those that are loaded.
pub struct Keyed {
    /// Quoted.
    pub names: Vec<String>,
    pub key: Vec<usize>,
    pub others: Vec<usize>,
    pub inserts_the_rest: bool,
}

impl Keyed {
    /// `None` for a mode without a key.
    pub fn of(mode: &LoadMode, columns: &[Column], session: &dyn Session) -> Result<Option<Self>> {
        let (LoadMode::Update { key } | LoadMode::Upsert { key }) = mode else { return Ok(None) };
        let key = key.iter().map(|name| find_column(columns, name, "the export")).collect::<Result<Vec<_>>>();
        let key = key.map_err(|error| error.within("the update key"))?;
        let others: Vec<_> = (0..columns.len()).filter(|index| !key.contains(index)).collect();
        let inserts_the_rest = matches!(mode, LoadMode::Upsert { .. });
        if key.is_empty() || (others.is_empty() && !inserts_the_rest) {
            return Err(Error::invalid("an update needs a key, and another column to change").hint("Check {key}"));
        }
        let names = columns.iter().map(|column| session.quote_name(&column.name)).collect();
        Ok(Some(Self { names, key, others, inserts_the_rest }))
    }

    pub fn each(&self, columns: &[usize], separator: &str, spell: impl Fn(&str, usize) -> String) -> String {
        columns.iter().map(|index| spell(&self.names[*index], *index)).collect::<Vec<_>>().join(separator)
    }
}

pub fn count(session: &mut dyn Session, relation: &str) -> Result<u64> {
    let sql = format!("SELECT {} FROM {relation}", session.count_of("*"));
    text(&session.first_row(&sql)?, 0).parse().map_err(Error::internal)
}

/// Rows that were sent, and have changed nothing.
#[derive(Default, Clone, Copy)]
pub struct PassedOver {
    pub unmatched: u64,
    pub skipped: u64,
}

impl PassedOver {
    /// Stops the run unless it accepts them, and then keeps them out of its count.
    pub fn report(self, title: &str, environment: &Environment) -> Result<()> {
        let Environment { options, codec_context, context, .. } = environment;
        codec_context.losses.note_rows(title, self.unmatched, UNMATCHED_ROWS)?;
        codec_context.losses.note_rows(title, self.skipped, SKIPPED_ROWS)?;
        let rows = self.unmatched + self.skipped;
        if options.validate && rows > 0 {
            return Err(Error::database(format!("validation failed: {title} has passed over {rows} of the rows")));
        }
        if !codec_context.losses.is_scan() {
            // One row that was sent may match several that a trigger keeps as they are.
            context.control.take_back_rows(rows.min(context.control.totals().rows));
        }
        Ok(())
    }
}

/// Validates an insert: the table must grow by the rows that were sent.
pub struct Growth {
    table: Table,
    before: u64,
}

impl Growth {
    /// Call it inside the load's transaction.
    pub fn watch(
        session: &mut dyn Session,
        table: &Table,
        mode: &LoadMode,
        environment: &Environment,
    ) -> Result<Option<Self>> {
        if !environment.options.validate || *mode != LoadMode::Insert {
            return Ok(None);
        }
        Ok(Some(Self { table: table.clone(), before: count(session, &table.sql)? }))
    }

    pub fn check(&self, session: &mut dyn Session, sent: u64) -> Result<()> {
        let after = count(session, &self.table.sql)?;
        let Self { table, before } = self;
        if after == before + sent {
            return Ok(());
        }
        Err(Error::database(format!(
            "validation failed: {sent} rows were sent, but {} went from {before} to {after}",
            table.title()
        )))
    }
}

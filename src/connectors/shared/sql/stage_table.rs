//! Sqoop's stage table. One transaction already makes a load whole, so rows do not pass through it.
//! It keeps its other meaning: rows in it are somebody's unfinished work, which stops a load unless they may be cleared.

use super::config::{DatabaseSinkSpec, StageTable};
use super::{Session, Table};
use crate::data::error::{Error, ErrorKind, Result};

pub fn check(session: &mut dyn Session, spec: &DatabaseSinkSpec, target: &Table) -> Result<()> {
    let Some(stage) = &spec.options.stage else { return Ok(()) };
    let table = Table::find(session, &stage.table)?;
    if table.sql == target.sql {
        return Err(Error::invalid(format!("{} cannot be its own stage table. Name another, or none", table.title())));
    }
    if !stage.is_cleared && session.has_rows(&table.sql)? {
        let error = Error::new(ErrorKind::StageNotEmpty, format!("the stage {} is not empty", table.title()));
        return Err(error.hint("Empty it, or give {target.stage.is_cleared}"));
    }
    Ok(())
}

/// Call it inside the load's transaction, so that a failed run leaves the rows.
pub fn clear(session: &mut dyn Session, stage: Option<&StageTable>) -> Result<()> {
    let Some(stage) = stage.filter(|stage| stage.is_cleared) else { return Ok(()) };
    let table = Table::find(session, &stage.table)?;
    session.run(&format!("DELETE FROM {}", table.sql))
}

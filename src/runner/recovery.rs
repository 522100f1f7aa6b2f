//! Settles what killed runs have left on a target, before another run starts on it.

use tracing::{info, warn};

use super::journal_files::FileJournal;
use crate::connectors::SinkSpec;
use crate::connectors::hive::config::HiveSinkSpec;
use crate::data::error::{Error, Result};
use crate::engine::RunContext;
use crate::engine::{self, Recovered, TransferSpec};

/// Fails, once, if this run adds rows and a killed one may have added the same: it is most likely a retry.
pub fn settle_killed_runs(spec: &TransferSpec, context: &RunContext) -> Result<()> {
    for (journal, earlier_sink) in FileJournal::left_behind(&spec.sink) {
        let recovered = recover(spec, earlier_sink, context, &journal)?;
        if journal.last_entry().is_some_and(|entry| entry.is_reported) {
            journal.remove();
            continue;
        }
        let mark =
            journal.last_entry().and_then(|entry| entry.mark).filter(|_| matches!(recovered, Recovered::Committed(_)));
        journal.remove();
        mark.iter().for_each(|mark| warn!("The run that was cut off has read up to the last value {mark}."));
        report(recovered, adds_rows(&spec.sink))?;
    }
    Ok(())
}

pub fn report(recovered: Recovered, would_repeat_rows: bool) -> Result<()> {
    let finding = match recovered {
        Recovered::RolledBack => {
            info!("An earlier run on this target did not finish. It changed nothing, and is now cleaned up.");
            return Ok(());
        }
        Recovered::Committed(totals) => format!("was cut off, but it committed its {} rows", totals.rows),
        Recovered::Unknown(reason) => format!("was cut off, and may have committed its rows: {reason}"),
    };
    if would_repeat_rows {
        return Err(Error::invalid(format!("an earlier run on this target {finding}"))
            .and("This run did nothing, so that no row is repeated. If its rows are still needed, run it again"));
    }
    warn!("An earlier run on this target {finding}.");
    Ok(())
}

/// A journal holds no password, so a database is reached with this run's login.
pub fn earlier_spec(spec: &TransferSpec, earlier: SinkSpec) -> TransferSpec {
    let sink = match (earlier, &spec.sink) {
        (SinkSpec::Hive(earlier), SinkSpec::Hive(now)) => {
            SinkSpec::Hive(HiveSinkSpec { server: now.server.clone().or(earlier.server), ..earlier })
        }
        (SinkSpec::Database(_), now) => now.clone(),
        (earlier, _) => earlier,
    };
    TransferSpec { sink, ..spec.clone() }
}

fn recover(spec: &TransferSpec, earlier: SinkSpec, context: &RunContext, journal: &FileJournal) -> Result<Recovered> {
    let Some(entry) = journal.last_entry() else { return Ok(Recovered::RolledBack) };
    engine::recover(&earlier_spec(spec, earlier), context, &entry, journal).map_err(|error| {
        error.within("cannot clean up after an earlier run").and(format!("Its journal is {}", journal.path().display()))
    })
}

pub fn adds_rows(sink: &SinkSpec) -> bool {
    sink.capabilities().duplicates_repeated_rows
}

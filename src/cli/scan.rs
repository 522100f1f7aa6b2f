//! `--dry-run --scan`: what a transfer would lose, and how to allow it.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::data::control::lock;
use crate::data::error::{Result, on_one_line};
use crate::data::losses::{ACCEPT_SETTING, Acceptance, CountedLoss};
use crate::engine::{Scan, TransferSpec};
use crate::sqoop::v1::context::say;
use crate::sqoop::v1::flag_names::FlagNames;

/// The scans of one command, which has one for each of its tables.
#[derive(Default)]
pub struct Scans {
    /// The losses that are not accepted yet. `None` until a table has been scanned.
    needed: Mutex<Option<BTreeSet<Acceptance>>>,
}

impl Scans {
    pub fn report(&self, Scan { rows, losses, outcome }: Scan, spec: &TransferSpec, names: FlagNames) -> Result<()> {
        if outcome.is_err() && losses.is_empty() {
            return outcome;
        }
        say(on_one_line(&format!("Scanned {}: {rows} rows", spec.source.title())))?;
        self.list(losses, &spec.accepted(), names)?;
        outcome.map_err(|error| error.and("The scan ends there"))
    }

    pub fn list(&self, losses: Vec<CountedLoss>, accepted: &[Acceptance], names: FlagNames) -> Result<()> {
        let mut needed = lock(&self.needed);
        let needed = needed.get_or_insert_default();
        for loss in losses {
            let text = loss.worded(&|field| names.name(field));
            if loss.is_covered_by(accepted) {
                say(format_args!("  Accepted. {text}"))?;
            } else {
                say(format_args!("  {text}"))?;
                needed.insert(loss.acceptance());
            }
        }
        Ok(())
    }

    /// Prints the setting that allows the losses found. It includes the losses that the site already accepts,
    /// so that it can replace the site's setting.
    pub fn conclude(&self, is_complete: bool, of_the_site: &[Acceptance]) -> Result<()> {
        let Some(mut needed) = lock(&self.needed).take() else { return Ok(()) };
        if needed.is_empty() && !is_complete {
            return Ok(());
        }
        if needed.is_empty() {
            return say("No loss would stop the run.\nNothing was changed.");
        }
        needed.extend(of_the_site.iter().cloned());
        say(format_args!(
            "These losses would stop the run. This setting allows them, and so does its value after --accept:\n\
             {ACCEPT_SETTING}={}\nNothing was changed.",
            Acceptance::join(&needed)
        ))
    }
}

//! What would not arrive as it is stops the run, until the user names that loss.

mod accepting;
mod rows;
mod scans;
mod values;

use crate::support::Outcome;

/// The flag that a refusal gives, as a user would paste it.
#[track_caller]
fn advised_flag(outcome: &Outcome) -> String {
    let refusal = outcome.fails_with("To go on with this loss, give --accept ").stderr.trim_end();
    refusal[refusal.rfind("--accept ").unwrap()..].to_owned()
}

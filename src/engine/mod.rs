//! The one path of every job: spec, plan, splits, batches, receipts, one commit.
//!
//! The engine knows no connector by name. It works through their traits and capabilities.

mod checkpoints;
mod commit;
mod decimals;
pub mod joint;
mod mapping;
mod plan;
mod preview;
mod resolve;
mod retry;
mod run;
mod scan;
mod spec;
mod spec_fields;
mod stopwatch;
#[cfg(test)]
mod tests;
mod throttle;
mod verify;
mod workers;
mod yarn;

use jiff::tz::TimeZone;

pub use self::checkpoints::{ends_at, is_behind, watermark_key};
pub use self::commit::{Journal, recover};
pub use self::plan::{Plan, columns, plan};
pub use self::preview::{PlannedColumn, Preview, preview};
pub use self::resolve::{Site, extract_secrets, resolve};
pub use self::run::Summary;
pub use self::scan::{Scan, scan};
pub use self::spec::{SPEC_VERSION, TransferSpec};
pub use self::spec_fields::spec_field;
pub use self::verify::{verify_by_manifests, verify_by_source};
pub use self::yarn::run_task;
pub use crate::bridge::Java;
pub use crate::connectors::shared::wait::with_deadline;
pub use crate::connectors::{
    Answer, Console, Descendant, Heading, ListedTable, Recovered, RunContext, check_hive_login, check_login, check_url,
    console, create_hive_table, hive_server, hosts_of, imitate,
};

/// This machine's time zone, as a spec holds it.
pub fn system_time_zone() -> String {
    let variable = || std::env::var("TZ").ok().filter(|rule| !rule.is_empty());
    let name = TimeZone::try_system().ok().and_then(|zone| zone.iana_name().map(str::to_owned));
    name.or_else(variable).unwrap_or_else(|| "UTC".to_owned())
}

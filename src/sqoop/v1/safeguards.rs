//! The flags that say how a run meets faults, and how it spares the database.

use std::num::{NonZeroU16, NonZeroU64};

use clap::Args;

use super::context::Surroundings;
use super::names;
use super::options::not_blank;
use crate::data::rejects::MAX_REJECTS;
use crate::job::safeguards::{RejectSpec, Safeguards};
use crate::runner::journal_files;

/// Set to false, runs write no manifest.
pub const MANIFEST: &str = "ladle.manifest";
pub const MANIFEST_ROOT: &str = "ladle.manifest.dir";

/// The one that is set, or else, if `or_own`, the one in the user's state directory.
pub fn manifest_root(around: &Surroundings, or_own: bool) -> Option<String> {
    let own =
        || journal_files::manifest_folder().filter(|_| or_own).map(|folder| format!("file://{}", folder.display()));
    around.settings.get(MANIFEST_ROOT).filter(|root| !root.trim().is_empty()).or_else(own)
}

#[derive(Args)]
#[command(next_help_heading = "Faults and limits")]
pub struct SafeguardOptions {
    /// How often to try again after a fault that may pass, with pauses of 1, 2, 4... seconds
    #[arg(long, value_name = "N", default_value_t = Safeguards::default().retries)]
    retries: u8,
    /// Set bad rows aside in a file in this folder, with their place and the reason, and go on
    #[arg(long, value_name = "DIR", value_parser = not_blank)]
    reject_dir: Option<String>,
    /// Fail all the same if there are more of them
    #[arg(long, value_name = "N", default_value_t = RejectSpec::usual_limit(), requires = "reject_dir", value_parser = clap::value_parser!(u64).range(..=MAX_REJECTS))]
    max_rejects: u64,
    /// Move no more rows in a second
    #[arg(long, value_name = "N")]
    max_rows_per_second: Option<NonZeroU64>,
    /// Move no more bytes of values in a second
    #[arg(long, value_name = "N")]
    max_bytes_per_second: Option<NonZeroU64>,
}

#[derive(Args)]
#[command(next_help_heading = "Faults and limits")]
pub struct ImportSafeguardOptions {
    /// Keep the finished splits if the run dies, and go on from those of one that did, under a new snapshot
    #[arg(long, conflicts_with_all = ["reject_dir", "validate", "direct_split_size"])]
    resume: bool,
    /// Append or merge even if the table's columns have changed since the last run
    #[arg(long)]
    allow_schema_change: bool,
    /// How long an incremental import waits for open transactions that may hold its rows, before it fails
    #[arg(long, value_name = "SECONDS", default_value_t = Safeguards::default().wait_for_writers_seconds, requires = "incremental")]
    wait_for_writers: u32,
    /// Do not mind those. Their rows can then be missed for good
    #[arg(long, requires = "incremental", conflicts_with = "wait_for_writers")]
    ignore_open_transactions: bool,
    /// Start this long before the last value, to catch rows that were stamped early or committed late
    #[arg(long, value_name = "SECONDS", default_value_t = 0, requires = "merge_key")]
    overlap: u32,
}

#[derive(Args)]
#[command(next_help_heading = "Faults and limits")]
pub struct ExportSafeguardOptions {
    /// Load over this many connections, through a table that the run makes beside the target and drops again
    #[arg(long, value_name = "N", default_value = "1")]
    pub writers: NonZeroU16,
    /// Let them load the target itself, each in a prepared transaction. It is faster, but the commits are moments apart
    #[arg(long, requires = "writers")]
    pub two_phase_commit: bool,
}

impl SafeguardOptions {
    /// Its folders are as they were typed.
    pub fn spec(&self, around: &Surroundings, is_here: bool) -> Safeguards {
        let &Self { retries, max_rows_per_second, max_bytes_per_second, max_rejects: limit, .. } = self;
        let rejects = self.reject_dir.clone().map(|url| RejectSpec { url, limit });
        let manifest = !around.settings.get(MANIFEST).is_some_and(|value| value.trim().eq_ignore_ascii_case("false"));
        // Sqoop's scripts run `hadoop fs -cat DIR/*`, which fails on any folder in DIR.
        let manifest_root =
            manifest_root(around, is_here && names::is_sqoop_1(&std::env::args_os().collect::<Vec<_>>()));
        Safeguards {
            retries,
            max_rows_per_second,
            max_bytes_per_second,
            rejects,
            manifest,
            manifest_root,
            ..Safeguards::default()
        }
    }
}

impl ImportSafeguardOptions {
    pub fn on_top_of(&self, shared: Safeguards) -> Safeguards {
        let &Self { resume, allow_schema_change, wait_for_writers, ignore_open_transactions, overlap } = self;
        Safeguards {
            resume,
            allow_schema_change,
            wait_for_writers_seconds: wait_for_writers,
            ignore_open_transactions,
            overlap_seconds: overlap,
            ..shared
        }
    }
}

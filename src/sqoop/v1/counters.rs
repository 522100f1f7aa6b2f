//! The counters that Hadoop prints after a job. Wrapper scripts take their row counts from them.

use std::io::{self, Write};

use tracing::info;

use super::context::ToolContext;
use crate::data::control::Totals;

/// For an import into the folder `url`. A path without a scheme is on the default file system.
pub fn report_import(totals: Totals, url: &str, context: &ToolContext) {
    let default = context.hadoop_settings.get("fs.defaultFS").unwrap_or_default();
    let scheme = [url, &default].iter().find_map(|url| Some(url.split_once("://")?.0)).unwrap_or("file");
    let Totals { rows, bytes } = totals;
    let lines = format!(
        "\tFile System Counters\n\t\t{}: Number of bytes written={bytes}\n{}\tFile Output Format Counters\n\t\tBytes Written={bytes}\n",
        scheme.to_uppercase().escape_debug(),
        records(rows)
    );
    report(&lines, context);
}

pub fn report_export(totals: Totals, context: &ToolContext) {
    report(&records(totals.rows), context);
}

fn records(rows: u64) -> String {
    format!("\tMap-Reduce Framework\n\t\tMap input records={rows}\n\t\tMap output records={rows}\n")
}

/// They are no lines of the log: scripts expect no time or level before them.
fn report(lines: &str, context: &ToolContext) {
    if context.is_sqoop {
        info!(target: "mapreduce.Job", "Counters: {}", lines.matches('=').count());
        // A reader of the log that has gone away is no reason to fail the run.
        let _ = io::stderr().write_all(lines.as_bytes());
    }
}

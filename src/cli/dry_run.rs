//! `--dry-run`: what a transfer would do.

use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Result, on_one_line};
use crate::engine::{self, PlannedColumn, RunContext, TransferSpec};
use crate::sqoop::v1::context::say;
use crate::sqoop::v1::flag_names::FlagNames;

pub fn describe(spec: &TransferSpec, context: &RunContext, names: FlagNames) -> Result<()> {
    let preview = engine::preview(spec, context, 0)?;
    let mut lines = ends(spec);
    lines.push("Columns:".to_owned());
    for PlannedColumn { name, kind, stored_as, possible_losses, .. } in preview.columns {
        match stored_as {
            Some(stored_as) => lines.push(format!("  {name}: {kind}, stored as {stored_as}")),
            None => lines.push(format!("  {name}: {kind}")),
        }
        for loss in possible_losses {
            lines.push(format!("    At risk: {}.", loss.worded(&|field| names.name(field))));
        }
    }
    lines.push(format!("Splits: {}", preview.splits.len()));
    lines.extend(preview.splits.iter().map(|split| format!("  {split}")));
    print(&lines)
}

/// A dry run for `--server`. Nothing is planned, since the spec's paths and database mean something only there.
pub fn describe_remote(spec: &TransferSpec) -> Result<()> {
    if let SourceSpec::Database(source) = &spec.source {
        engine::check_url(&source.database)?;
    }
    if let SinkSpec::Database(sink) = &spec.sink {
        engine::check_url(&sink.database)?;
    }
    let mut lines = ends(spec);
    lines.push("The server would plan the columns and splits.".to_owned());
    print(&lines)
}

fn print(lines: &[String]) -> Result<()> {
    say(lines.iter().map(|line| on_one_line(line)).collect::<Vec<_>>().join("\n") + "\nNothing was changed.")
}

fn ends(spec: &TransferSpec) -> Vec<String> {
    let mut lines = vec![
        format!("Source: {}", spec.source.title()),
        format!("Target: {}: {}", spec.sink.title(), spec.sink.effect()),
    ];
    if spec.is_on_yarn() {
        lines.push("Executor: YARN".to_owned());
    }
    lines
}

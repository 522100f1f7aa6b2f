//! `--dry-run`: what a transfer would do.

use crate::connectors::{SinkSpec, SourceSpec};
use crate::data::error::{Result, on_one_line};
use crate::engine::RunContext;
use crate::engine::{self, PlannedColumn, TransferSpec};
use crate::sqoop::v1::context::say;

pub fn describe(spec: &TransferSpec, context: &RunContext) -> Result<()> {
    let preview = engine::preview(spec, context, 0)?;
    let mut lines = ends(spec);
    lines.push("Columns:".to_owned());
    for PlannedColumn { name, kind, stored_as, risks, .. } in preview.columns {
        lines.push(format!("  {name}: {kind}{}", stored_as.map(|it| format!(", stored as {it}")).unwrap_or_default()));
        lines.extend(risks.iter().map(|risk| format!("    At risk: {risk}.")));
    }
    lines.push(format!("Splits: {}", preview.splits.len()));
    lines.extend(preview.splits.iter().map(|split| format!("  {split}")));
    print(&lines)
}

/// Its paths and its database mean something only on the server.
pub fn describe_remote(spec: &TransferSpec) -> Result<()> {
    match (&spec.source, &spec.sink) {
        (SourceSpec::Database(source), _) => engine::check_url(&source.database)?,
        (_, SinkSpec::Database(sink)) => engine::check_url(&sink.database)?,
        _ => {}
    }
    print(&[ends(spec), vec!["The server would plan the columns and splits.".to_owned()]].concat())
}

fn print(lines: &[String]) -> Result<()> {
    say(lines.iter().map(|line| on_one_line(line)).collect::<Vec<_>>().join("\n") + "\nNothing was changed.")
}

fn ends(spec: &TransferSpec) -> Vec<String> {
    let effect = spec.sink.effect();
    let ends = [format!("Source: {}", spec.source.title()), format!("Target: {}: {effect}", spec.sink.title())];
    ends.into_iter().chain(spec.is_on_yarn().then(|| "Executor: YARN".to_owned())).collect()
}

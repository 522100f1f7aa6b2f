//! What a job shows: a line for each running table, and then a table of results or the same as JSON.

use std::sync::Arc;

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};
use tracing::warn;

use crate::cli::progress::Progress;
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::data::hint::Wording;
use crate::data::report::{LogReport, TableReport};
use crate::engine::joint::{Comparison, Member, Planned, Running};
use crate::runner::job_run::{JobOutcome, change};
use crate::sqoop::v1::context::say;

pub struct Display<'a> {
    pub progress: Progress,
    pub is_json: bool,
    pub wording: Wording<'a>,
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

fn lag_in_words(log: LogReport) -> String {
    let held =
        log.held_bytes.map(|bytes| format!(" The job needs the last {} of the source's log.", HumanBytes(bytes)));
    format!("The lag is {:.1} s.{}", log.lag_seconds, held.unwrap_or_default())
}

fn row_of(table: TableReport) -> Vec<String> {
    if let Some(error) = table.error {
        return vec![table.name, String::new(), String::new(), String::new(), format!("FAILED: {error}")];
    }
    let deleted = table.deleted_rows.filter(|rows| *rows > 0).map(|rows| format!(", {} deleted", HumanCount(rows)));
    vec![
        table.name,
        HumanCount(table.rows).to_string(),
        HumanBytes(table.bytes).to_string(),
        format!("{:.1} s", table.seconds),
        table.change + &deleted.unwrap_or_default(),
    ]
}

impl Display<'_> {
    pub fn show_during<T>(&self, running: &Running, work: impl FnOnce() -> T) -> T {
        let lines = || {
            let line = |(name, totals, fraction): (String, crate::data::control::Totals, Option<f64>)| {
                let percent = fraction.map(|fraction| format!(", {:.0}%", fraction * 100.0)).unwrap_or_default();
                format!(
                    "{}: {}, {}{percent}",
                    on_one_line(&name),
                    counted(totals.rows, "row"),
                    HumanBytes(totals.bytes)
                )
            };
            running.now().into_iter().map(line).collect()
        };
        self.progress.show_lines_during(lines, work)
    }

    /// `numbers` are the positions of the columns that are aligned to the right.
    fn print(&self, headings: &[&str], rows: Vec<Vec<String>>, numbers: &[usize], last_line: &str) -> Result<()> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(headings);
        table.add_rows(rows.iter().map(|row| row.iter().map(|cell| on_one_line(cell))));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            if numbers.contains(&index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.progress.aside(|| say(format_args!("{}\n\n{last_line}", table.trim_fmt())))
    }

    fn print_json(&self, outcome: &str, tables: Value, more: Option<(&str, Value)>) -> Result<()> {
        let mut all = json!({ "outcome": outcome, "tables": tables });
        if let Some((name, value)) = more {
            all[name] = value;
        }
        self.progress.aside(|| say(format_args!("{all:#}")))
    }

    pub fn failure(&self, error: &Error) {
        if self.is_json {
            // The same error follows on standard error.
            let _ = say(format_args!("{:#}", json!({ "outcome": "failed", "error": error.worded(self.wording) })));
        }
    }

    /// Called after each commit.
    pub fn batch(&self, batch: &JobOutcome, is_followed: bool) {
        for table in &batch.tables {
            table.warnings.iter().for_each(|warning| warn!("Table {}: {warning}", table.name));
        }
        let rows = batch.tables.iter().map(|table| table.rows).sum();
        let deleted: u64 = batch.tables.iter().filter_map(|table| table.deleted_rows).sum();
        if let Some(log) = batch.log.filter(|_| is_followed && !self.is_json && rows + deleted > 0) {
            let time = jiff::Timestamp::now().strftime("%FT%TZ");
            let (rows, deleted, lag) = (counted(rows, "row"), HumanCount(deleted), lag_in_words(log));
            // The rows are committed, so a closed output must not end the run.
            let _ = self.progress.aside(|| say(format_args!("{time} Committed {rows}, and deleted {deleted}. {lag}")));
        }
    }

    pub fn outcome(&self, outcome: &JobOutcome, seconds: f64) -> Result<()> {
        let JobOutcome { tables, log } = outcome;
        let failed = tables.iter().filter(|table| table.error.is_some()).count() as u64;
        if self.is_json {
            let more = log.map(|log| ("log", json!(log)));
            return self.print_json(if failed == 0 { "succeeded" } else { "partial" }, json!(tables), more);
        }
        let mut last_line = format!(
            "Copied {} of {} in {seconds:.1} s.",
            counted(tables.iter().map(|table| table.rows).sum(), "row"),
            counted(tables.len() as u64 - failed, "table")
        );
        if failed > 0 {
            last_line += &format!(" {} failed.", counted(failed, "table"));
        }
        if let Some(log) = log {
            last_line += &format!("\n{}", lag_in_words(*log));
        }
        let rows = tables.iter().cloned().map(row_of).collect();
        self.print(&["Table", "Rows", "Bytes", "Time", "Change"], rows, &[1, 2, 3], &last_line)
    }

    /// What `--drop-state` has removed.
    pub fn dropped(&self, things: &[String]) -> Result<()> {
        if self.is_json {
            return self.print_json("dropped", json!([]), Some(("dropped", json!(things))));
        }
        if things.is_empty() {
            return say("The source keeps nothing for this job.");
        }
        say(format_args!("Dropped {}.", things.join(" and ")))
    }

    pub fn plan(&self, members: &[Arc<Member>], planned: &Planned) -> Result<()> {
        let mut rows = Vec::new();
        let mut records = Vec::new();
        let mut last_lines = Vec::new();
        let needs = planned.needs();
        for (index, member) in members.iter().enumerate() {
            let alterations = planned
                .alterations(index)
                .map_err(|error| error.within(format_args!("table {}", quoted(&member.name))))?;
            last_lines.extend(alterations.iter().map(|what| format!("In {}, it would {what}.", quoted(&member.name))));
            let change = change(member.mode, planned.exists(index), planned.is_copied(index));
            let target = member.target().title();
            let columns = planned.columns(index);
            let after = planned.watermark(index);
            let start = after.as_ref().map(|after| format!(", after {after}")).unwrap_or_default();
            rows.push(vec![member.name.clone(), columns.len().to_string(), target.clone(), format!("{change}{start}")]);
            let columns: Vec<_> =
                columns.iter().map(|it| json!({ "name": it.name, "type": it.kind.to_string() })).collect();
            records.push(json!({ "name": member.name, "target": target, "change": change, "watermark": after,
                "columns": columns, "alterations": alterations }));
        }
        if self.is_json {
            let needs = Some(("needs", json!(needs))).filter(|_| !needs.is_empty());
            return self.print_json(if needs.is_none() { "planned" } else { "not ready" }, json!(records), needs);
        }
        if !needs.is_empty() {
            last_lines.push("The source is not ready for the mode changes:".to_owned());
        }
        for need in needs {
            last_lines.push(format!("  -- {}\n  {}", on_one_line(&need.cause), on_one_line(&need.remedy)));
        }
        last_lines.push("Nothing was changed.".to_owned());
        self.print(&["Table", "Columns", "Target", "Would be"], rows, &[1], &last_lines.join("\n"))
    }

    pub fn comparisons(&self, members: &[Arc<Member>], comparisons: &[Comparison]) -> Result<()> {
        let mut rows = Vec::new();
        let mut records = Vec::new();
        for (member, Comparison { source_rows, target_rows, difference }) in members.iter().zip(comparisons) {
            let in_target = target_rows.map(|rows| HumanCount(rows).to_string()).unwrap_or_default();
            let verdict = difference.clone().unwrap_or_else(|| "equal".to_owned());
            rows.push(vec![member.name.clone(), HumanCount(*source_rows).to_string(), in_target, verdict]);
            records.push(json!({ "name": member.name, "source_rows": source_rows, "target_rows": target_rows, "difference": difference }));
        }
        let differing = comparisons.iter().filter(|comparison| comparison.difference.is_some()).count();
        if self.is_json {
            return self.print_json(if differing == 0 { "equal" } else { "different" }, json!(records), None);
        }
        let last_line = format!("Tables that differ: {differing} of {}.", members.len());
        self.print(&["Table", "Source rows", "Target rows", "Result"], rows, &[1, 2], &last_line)
    }
}

//! What a job shows: a line for each running table, and then a table of results or the same as JSON.

use std::sync::Arc;

use comfy_table::{CellAlignment, Table, presets};
use indicatif::{HumanBytes, HumanCount};
use serde_json::{Value, json};
use tracing::warn;

use crate::cli::progress::Progress;
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::data::hint::Wording;
use crate::data::report::TableReport;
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

    fn print_json(&self, outcome: &str, tables: Vec<Value>) -> Result<()> {
        self.progress.aside(|| say(format_args!("{:#}", json!({ "outcome": outcome, "tables": tables }))))
    }

    pub fn failure(&self, error: &Error) {
        if self.is_json {
            // The same error follows on standard error.
            let _ = say(format_args!("{:#}", json!({ "outcome": "failed", "error": error.worded(self.wording) })));
        }
    }

    pub fn outcome(&self, outcome: &JobOutcome, seconds: f64) -> Result<()> {
        let JobOutcome { published, failed } = outcome;
        let reports = outcome.reports(self.wording);
        for table in &reports {
            table.warnings.iter().for_each(|warning| warn!("Table {}: {warning}", table.name));
        }
        if self.is_json {
            let records = reports.iter().map(|table| json!(table)).collect();
            return self.print_json(if failed.is_empty() { "succeeded" } else { "partial" }, records);
        }
        let rows = reports.into_iter().map(row_of).collect();
        let total = published.iter().map(|(_, table)| table.summary.totals.rows).sum();
        let mut last_line = format!(
            "Copied {} of {} in {seconds:.1} s.",
            counted(total, "row"),
            counted(published.len() as u64, "table")
        );
        if !failed.is_empty() {
            last_line += &format!(" {} failed.", counted(failed.len() as u64, "table"));
        }
        self.print(&["Table", "Rows", "Bytes", "Time", "Change"], rows, &[1, 2, 3], &last_line)
    }

    pub fn plan(&self, members: &[Arc<Member>], planned: &Planned) -> Result<()> {
        let mut rows = Vec::new();
        let mut records = Vec::new();
        let mut last_lines = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let alterations = planned
                .alterations(index)
                .map_err(|error| error.within(format_args!("table {}", quoted(&member.name))))?;
            last_lines.extend(alterations.iter().map(|what| format!("In {}, it would {what}.", quoted(&member.name))));
            let change = change(member.mode, planned.exists(index));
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
            return self.print_json("planned", records);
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
            return self.print_json(if differing == 0 { "equal" } else { "different" }, records);
        }
        let last_line = format!("Tables that differ: {differing} of {}.", members.len());
        self.print(&["Table", "Source rows", "Target rows", "Result"], rows, &[1, 2], &last_line)
    }
}

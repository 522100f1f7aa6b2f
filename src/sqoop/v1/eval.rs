//! `ladle eval`, `list-databases` and `list-tables`.

use clap::Args;
use tracing::info;

use super::connection::ConnectionOptions;
use super::context::{GeneralOptions, Tool, ToolContext, say};
use super::host::Host;
use super::options::{no_effect, not_blank};
use crate::data::error::Result;
use crate::data::sql_text;
use crate::engine::{self, Answer, Console, Heading};

const MAX_CELL_WIDTH: usize = 20;

#[derive(Args)]
pub struct ListOptions<const TABLES: bool> {
    #[command(flatten)]
    connection: ConnectionOptions,
    #[command(flatten)]
    general: GeneralOptions,
}

#[derive(Args)]
pub struct EvalOptions {
    /// The SQL statement to run, or several if the database takes them. Changes are committed
    #[arg(short = 'e', long, value_name = "SQL", value_parser = not_blank)]
    query: String,
    #[command(flatten)]
    connection: ConnectionOptions,
    #[command(flatten)]
    general: GeneralOptions,
}

fn connect(connection: &ConnectionOptions, context: &mut ToolContext, host: &dyn Host) -> Result<Box<dyn Console>> {
    let database = connection.database("source", context)?;
    context.begin(host)?;
    engine::console(&database, &context.run, &engine::system_time_zone())
}

impl<const TABLES: bool> Tool for ListOptions<TABLES> {
    fn general(&self) -> &GeneralOptions {
        &self.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        no_effect(&[("--schema", !TABLES && self.connection.schema.is_some())], "on a list of databases");
        let mut console = connect(&self.connection, context, host)?;
        let names = if TABLES {
            console.tables(self.connection.schema.as_deref())?.into_iter().map(|table| table.name).collect()
        } else {
            console.databases()?
        };
        names.iter().try_for_each(say)
    }
}

impl Tool for EvalOptions {
    fn general(&self) -> &GeneralOptions {
        &self.general
    }

    fn run(&self, context: &mut ToolContext, host: &dyn Host) -> Result<()> {
        no_effect(&[("--schema", self.connection.schema.is_some())], "on a statement. Name the schema in it");
        let mut console = connect(&self.connection, context, host)?;
        if context.is_dry() {
            let columns = rehearse(console.as_mut(), &self.query)?.join(", ");
            return say(format_args!("Statement: {}\nColumns: {columns}\nNothing was changed.", self.query));
        }
        let mut table = Table::default();
        console
            .evaluate(&self.query, &mut |answer| table.show(answer))
            .map_err(|error| context.run.control.explain(error))?;
        table.end()
    }
}

/// Of several statements only the first can be checked, since the others may need what it does.
fn rehearse(console: &mut dyn Console, sql: &str) -> Result<Vec<String>> {
    match (console.rehearse(sql), &sql_text::statements(sql)[..]) {
        (Err(_), [first, _, ..]) => {
            info!("A dry run checks only the first of several statements.");
            console.rehearse(first)
        }
        (columns, _) => columns,
    }
}

/// Prints results as Sqoop does: a cell is padded to its column's width, and never cut.
#[derive(Default)]
struct Table {
    widths: Vec<usize>,
}

impl Table {
    fn show(&mut self, answer: Answer) -> Result<()> {
        match answer {
            Answer::Columns(headings) => {
                self.end()?;
                self.widths = headings.iter().map(|heading| heading.width.min(MAX_CELL_WIDTH)).collect();
                self.rule()?;
                self.row(headings.iter().map(|Heading { name, .. }| name.as_str()))?;
                self.rule()
            }
            Answer::Row(row) => self.row(row.iter().map(|value| value.as_deref().unwrap_or("(null)"))),
            Answer::Changed(rows) => {
                self.end()?;
                info!(target: "tool.EvalSqlTool", "{rows} row(s) updated.");
                Ok(())
            }
        }
    }

    fn row<'a>(&self, cells: impl Iterator<Item = &'a str>) -> Result<()> {
        let padded = |(text, width): (&str, &usize)| {
            format!("{text}{} | ", " ".repeat(width.saturating_sub(text.encode_utf16().count())))
        };
        say(format_args!("| {}", cells.zip(&self.widths).map(padded).collect::<String>()))
    }

    fn rule(&self) -> Result<()> {
        say("-".repeat(self.widths.iter().map(|width| width + 3).sum::<usize>() + 1))
    }

    fn end(&mut self) -> Result<()> {
        let ended = if self.widths.is_empty() { Ok(()) } else { self.rule() };
        self.widths.clear();
        ended
    }
}

//! The flags that say what a text file cannot say about itself.

use clap::{Args, ValueEnum};

use super::options::not_blank;
use crate::formats::options::{RowChoice, TextReading};

#[derive(Args)]
#[command(next_help_heading = "Text from other programs")]
pub struct ReadingFlags {
    /// The files' character encoding, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    encoding: Option<String>,
    /// The Java date pattern for ambiguous dates, such as dd/MM/yyyy
    #[arg(long, value_name = "PATTERN", value_parser = not_blank)]
    date_format: Option<String>,
    /// The decimal separator, a point or a comma, for ambiguous numbers such as 1,234
    #[arg(long, value_name = "CHAR")]
    decimal_separator: Option<char>,
    /// Skip N lines at the top of each file. A CSV header comes after the skipped lines
    #[arg(long, value_name = "N")]
    skip_lines: Option<u32>,
    /// Whether to skip or load a CSV row that has only separators, if the table could hold such a row
    #[arg(long, value_name = "ACTION", ignore_case = true)]
    empty_rows: Option<Action>,
    /// Whether to skip or load a row that repeats the column names, other than the CSV header
    #[arg(long, value_name = "ACTION", ignore_case = true)]
    header_rows: Option<Action>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    Skip,
    Load,
}

impl From<Action> for RowChoice {
    fn from(action: Action) -> Self {
        match action {
            Action::Skip => Self::Skip,
            Action::Load => Self::Load,
        }
    }
}

impl ReadingFlags {
    pub fn spec(&self) -> TextReading {
        TextReading {
            encoding: self.encoding.clone(),
            date_format: self.date_format.clone(),
            decimal_separator: self.decimal_separator,
            skip_lines: self.skip_lines,
            empty_rows: self.empty_rows.map(RowChoice::from),
            header_rows: self.header_rows.map(RowChoice::from),
            ..TextReading::default()
        }
    }

    /// Each flag's name, and whether the flag is given.
    pub fn flags(&self) -> [(&'static str, bool); 6] {
        [
            ("--encoding", self.encoding.is_some()),
            ("--date-format", self.date_format.is_some()),
            ("--decimal-separator", self.decimal_separator.is_some()),
            ("--skip-lines", self.skip_lines.is_some()),
            ("--empty-rows", self.empty_rows.is_some()),
            ("--header-rows", self.header_rows.is_some()),
        ]
    }
}

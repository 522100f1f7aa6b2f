//! Values that lose information on their way: counted for one warning a column, or refused in a strict run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::control::lock;
use super::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Loss {
    BareDelimiter,
    BareEncloser,
    LooksLikeNull,
    TimeFraction,
    Microseconds,
    Nanoseconds,
    TargetFraction,
    TimeOfDay,
    RepeatedHour,
    SkippedHour,
    ZeroDate,
    EmptyBytes,
    NumberAsBoolean,
    RoundedDecimal,
    RoundedFloat,
    DroppedOffset,
    DroppedFraction,
    NullAsText,
    HiveNull,
    HiveDelimiter,
    HiveMilliseconds,
    HiveSkippedHour,
    NoCells,
    OrcLastSecond,
}

impl Loss {
    /// What happens to such a value, and how to avoid it.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::BareDelimiter => {
                "a delimiter or line break inside the value is written bare, so readers will split it. \
                 Use --escaped-by, --enclosed-by, --hive-drop-import-delims or --format csv"
            }
            Self::BareEncloser => {
                "the enclosing character inside the value is written bare, so readers will end the value there. \
                 Use --escaped-by or --format csv"
            }
            Self::LooksLikeNull => {
                "the value is spelled like NULL, and readers will take it for one. \
                 Choose another --null-string or --null-non-string, or use --format csv"
            }
            Self::TimeFraction => "Sqoop's text drops a time's fraction of a second. Use --format csv",
            Self::Microseconds => "Sqoop's types cut a time to milliseconds. Use --format parquet",
            Self::Nanoseconds => "digits of a second past the sixth are dropped. Load them into a text column",
            Self::TargetFraction => "the target column keeps fewer digits of a second. Give it more",
            Self::TimeOfDay => "the target is a date, so the time of day is dropped. Use a timestamp column",
            Self::RepeatedHour => {
                "the time falls in the hour that this time zone has twice, and Sqoop's text has no offset to tell \
                 which. Set TZ=UTC, or use --format csv"
            }
            Self::SkippedHour => {
                "the time falls in the hour that this time zone skips, so it moves forward. \
                 Set TZ=UTC, or use --format parquet"
            }
            Self::ZeroDate => {
                "a zero date is no day of the calendar, and becomes NULL. To keep it, cast it to CHAR in a --query"
            }
            Self::EmptyBytes => {
                "an empty field of a binary column becomes NULL, as in Sqoop. Use --format csv to tell the two apart"
            }
            Self::NumberAsBoolean => {
                "a tinyint(1) other than 0 or 1 becomes true, as in Sqoop. \
                 Add tinyInt1isBit=false to the URL, or use --format"
            }
            Self::RoundedDecimal => "the target column has fewer decimal places, so the value is rounded. Give it more",
            Self::RoundedFloat => {
                "the value is rounded to the nearest floating-point number. \
                 Use --format for an import, or a decimal or text column for an export"
            }
            Self::DroppedFraction => "the Java type is a whole number, so the fraction is dropped. Map it to another",
            Self::NullAsText => {
                r"Hive reads the word for NULL as text. Give --null-string '\\N' and --null-non-string '\\N'"
            }
            Self::HiveNull => {
                "Hive reads the value as NULL in this place. Use ORC or Parquet, and no empty partition value"
            }
            Self::HiveDelimiter => {
                "Hive will split the value at a delimiter or a line break inside it. \
                 Use --hive-drop-import-delims, or a table in ORC or Parquet"
            }
            Self::HiveMilliseconds => "Hive's Avro cuts a time to milliseconds. Use ORC or Parquet",
            Self::HiveSkippedHour => {
                "the time falls in the hour that this time zone skips, so it moves forward. Set TZ=UTC, or use ORC"
            }
            Self::NoCells => {
                "every value beside this key is NULL, so the row gets no cell and cannot be seen. \
                 For HBase, give -D sqoop.hbase.add.row.key=true"
            }
            Self::OrcLastSecond => "ORC lacks the last second of 1969, so the time is a second later. Use Parquet",
            Self::DroppedOffset => "Sqoop's types drop a time's zone offset. Use --format",
        }
    }
}

/// By column.
pub type Counts = BTreeMap<String, BTreeMap<Loss, u64>>;

/// One for each run, shared by all its threads.
#[derive(Debug, Default)]
pub struct Losses {
    strict: bool,
    counts: Mutex<Counts>,
}

impl Losses {
    pub fn new(strict: bool) -> Arc<Self> {
        Arc::new(Self { strict, ..Self::default() })
    }

    /// Starts the count of one column of one batch.
    pub fn tally<'a>(&'a self, column: &'a str) -> Tally<'a> {
        Tally { losses: self, column, counts: Vec::new() }
    }

    pub fn counts(&self) -> Counts {
        lock(&self.counts).clone()
    }

    /// Those of another process.
    pub fn add(&self, counts: Counts) {
        for (column, counts) in counts {
            self.tally(&column).counts = counts.into_iter().collect();
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let describe = |(loss, count): (&Loss, &u64)| {
            format!("in {count} {}, {}.", if *count == 1 { "row" } else { "rows" }, loss.explanation())
        };
        let warn = |(column, counts): (&String, &BTreeMap<Loss, u64>)| {
            let losses: Vec<_> = counts.iter().map(describe).collect();
            format!("Column {}: {}", column.escape_debug(), losses.join(" Also, "))
        };
        lock(&self.counts).iter().map(warn).collect()
    }
}

/// What a codec reports a column's faults to. It takes no lock until it is dropped.
pub struct Tally<'a> {
    losses: &'a Losses,
    column: &'a str,
    counts: Vec<(Loss, u64)>,
}

impl Tally<'_> {
    #[cold]
    pub fn note(&mut self, row: usize, loss: Loss) -> Result<()> {
        if self.losses.strict {
            return Err(self.refuse(row, format_args!("refused under --strict: {}", loss.explanation())));
        }
        match self.counts.iter_mut().find(|(counted, _)| *counted == loss) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((loss, 1)),
        }
        Ok(())
    }

    /// The error for a value that cannot be carried at all.
    #[cold]
    pub fn refuse(&self, row: usize, reason: impl std::fmt::Display) -> Error {
        Error::in_value(row, self.column, reason)
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        if !self.counts.is_empty() {
            let mut columns = lock(&self.losses.counts);
            let totals = columns.entry(self.column.to_owned()).or_default();
            for (loss, count) in self.counts.drain(..) {
                *totals.entry(loss).or_default() += count;
            }
        }
    }
}

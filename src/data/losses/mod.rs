//! Values, rows and columns that would not arrive as they are. Each stops the run, unless the user has accepted its kind.

mod common;
mod kinds;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

pub use self::kinds::{ACCEPT_SETTING, Acceptance, LossKind};
use super::control::lock;
use super::error::{Error, ErrorKind, Result, on_one_line};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Loss {
    pub kind: LossKind,
    /// What happens, and then the way out that loses nothing.
    pub explanation: &'static str,
}

impl Loss {
    pub const fn new(kind: LossKind, explanation: &'static str) -> Self {
        Self { kind, explanation }
    }
}

/// What a loss has hit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Subject {
    Column(String),
    /// Whole rows of a table, a query or a file, by its title.
    Rows(String),
}

impl Subject {
    fn column(&self) -> Option<&str> {
        match self {
            Self::Column(name) => Some(name),
            Self::Rows(_) => None,
        }
    }
}

/// One loss that a run has met, with how often.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CountedLoss {
    pub subject: Subject,
    pub kind: LossKind,
    pub explanation: String,
    /// 0 for a loss that was found while planning, where no row is counted.
    pub rows: u64,
}

impl CountedLoss {
    pub fn acceptance(&self) -> Acceptance {
        Acceptance::narrowest(self.kind, self.subject.column())
    }

    pub fn is_covered_by(&self, accepted: &[Acceptance]) -> bool {
        accepted.iter().any(|acceptance| acceptance.covers(self.kind, self.subject.column()))
    }
}

impl Display for CountedLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Column(name) => write!(f, "Column {}: ", name.escape_debug())?,
            Subject::Rows(title) => write!(f, "{}: ", on_one_line(title))?,
        }
        match self.rows {
            0 => {}
            1 => f.write_str("in 1 row, ")?,
            rows => write!(f, "in {rows} rows, ")?,
        }
        write!(f, "{} ({}).", self.explanation, self.kind.name())
    }
}

/// One for each run, shared by all its threads. The default accepts nothing.
#[derive(Debug, Default)]
pub struct Losses {
    accepted: Vec<Acceptance>,
    is_scan: bool,
    counts: Mutex<BTreeMap<(Subject, LossKind, String), u64>>,
}

impl Losses {
    pub fn accepting(accepted: &[Acceptance]) -> Arc<Self> {
        Arc::new(Self { accepted: accepted.to_vec(), ..Self::default() })
    }

    /// Counts every loss and stops at none. It is for work that publishes nothing.
    pub fn scanning() -> Arc<Self> {
        Arc::new(Self { is_scan: true, ..Self::default() })
    }

    /// Accepts the same, and has counts of its own.
    pub fn on_trial(&self) -> Arc<Self> {
        Arc::new(Self { accepted: self.accepted.clone(), is_scan: self.is_scan, counts: Mutex::default() })
    }

    pub fn is_scan(&self) -> bool {
        self.is_scan
    }

    pub fn accepts(&self, kind: LossKind, column: Option<&str>) -> bool {
        self.is_scan || self.accepted.iter().any(|acceptance| acceptance.covers(kind, column))
    }

    /// Starts the count of one column of one batch.
    pub fn tally<'a>(&'a self, column: &'a str) -> Tally<'a> {
        Tally { losses: self, column, counts: Vec::new() }
    }

    /// For a loss that hits a column as a whole.
    pub fn note_column(&self, column: &str, loss: Loss) -> Result<()> {
        if !self.accepts(loss.kind, Some(column)) {
            let reason = refusal(loss, Some(column));
            return Err(Error::new(ErrorKind::Loss, format_args!("column {}: {reason}", column.escape_debug())));
        }
        self.count(Subject::Column(column.to_owned()), loss, 0);
        Ok(())
    }

    /// For rows that are lost in a number that nobody knows.
    pub fn note_table(&self, title: impl Display, loss: Loss) -> Result<()> {
        if !self.accepts(loss.kind, None) {
            return Err(Error::new(ErrorKind::Loss, refusal(loss, None)).within(title));
        }
        self.count(Subject::Rows(title.to_string()), loss, 0);
        Ok(())
    }

    /// For a known number of lost rows, which may be 0.
    pub fn note_rows(&self, title: impl Display, rows: u64, loss: Loss) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        if !self.accepts(loss.kind, None) {
            let noun = if rows == 1 { "row" } else { "rows" };
            let reason = refusal(loss, None);
            return Err(Error::new(ErrorKind::Loss, format_args!("{title}: in {rows} {noun}, {reason}")));
        }
        self.count(Subject::Rows(title.to_string()), loss, rows);
        Ok(())
    }

    fn count(&self, subject: Subject, loss: Loss, rows: u64) {
        self.add([CountedLoss { subject, kind: loss.kind, explanation: loss.explanation.to_owned(), rows }]);
    }

    pub fn add(&self, counted: impl IntoIterator<Item = CountedLoss>) {
        for CountedLoss { subject, kind, explanation, rows } in counted {
            *lock(&self.counts).entry((subject, kind, explanation)).or_default() += rows;
        }
    }

    pub fn counted(&self) -> Vec<CountedLoss> {
        let counts = lock(&self.counts).clone();
        counts
            .into_iter()
            .map(|((subject, kind, explanation), rows)| CountedLoss { subject, kind, explanation, rows })
            .collect()
    }
}

/// Gives both ways out: the one that loses nothing, and the flag.
fn refusal(loss: Loss, column: Option<&str>) -> String {
    let flag = Acceptance::flag([&Acceptance::narrowest(loss.kind, column)]);
    format!("{}. To go on with this loss, give {flag}", loss.explanation)
}

/// What a codec reports a column's faults to. It takes no lock until it is dropped.
pub struct Tally<'a> {
    losses: &'a Losses,
    column: &'a str,
    /// Only losses that are accepted.
    counts: Vec<(Loss, u64)>,
}

impl Tally<'_> {
    #[cold]
    pub fn note(&mut self, row: usize, loss: Loss) -> Result<()> {
        if let Some((_, count)) = self.counts.iter_mut().find(|(counted, _)| *counted == loss) {
            *count += 1;
            return Ok(());
        }
        if !self.losses.accepts(loss.kind, Some(self.column)) {
            let mut error = self.refuse(row, refusal(loss, Some(self.column)));
            error.kind = ErrorKind::Loss;
            return Err(error);
        }
        self.counts.push((loss, 1));
        Ok(())
    }

    /// The error for a value that cannot be carried at all.
    #[cold]
    pub fn refuse(&self, row: usize, reason: impl Display) -> Error {
        Error::in_value(row, self.column, reason)
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        for (loss, rows) in self.counts.drain(..) {
            self.losses.count(Subject::Column(self.column.to_owned()), loss, rows);
        }
    }
}

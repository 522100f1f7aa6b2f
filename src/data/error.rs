//! The one error type of a transfer.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::hint::{Hint, Wording};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a front end must tell errors apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum ErrorKind {
    /// The request cannot work as it was given.
    Invalid,
    /// A database could not be reached, refused the login, or hung up.
    Connection,
    /// A database refused a statement.
    Database,
    /// A file system failed, or a file is not what it should be.
    Storage,
    /// One value does not fit its target.
    Value,
    /// Something would not arrive as it is, and the user has not accepted that.
    Loss,
    /// A folder to write to holds files, which the spec forbids.
    FolderNotEmpty,
    /// A staging table holds rows, and may not be cleared.
    StageNotEmpty,
    /// A server has refused the name of a link or a job.
    BadName,
    /// An earlier run was cut off in its commit, and the target has not said whether it has the rows.
    InDoubt,
    /// The run was asked to stop.
    Stopped,
    /// A bug in Ladle.
    Internal,
}

/// What lies behind an error, where a run acts on that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A connection could not be made, broke or went silent.
    Network,
    /// A database's SQLSTATE, and the vendor's own number or else 0. Only that database's connector knows the number.
    Server { state: [u8; 5], number: u16 },
}

/// What went wrong, whether to retry, and what to do about it. It never holds a secret.
///
/// Code decides by the fields, and never reads the message.
#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub cause: Option<Cause>,
    /// Whether the same work may succeed if it is tried again, as after a lost connection or a deadlock.
    pub is_transient: bool,
    /// Whether a database has refused some value or row, and would take others.
    pub is_about_values: bool,
    /// Whether the run has left staged data or an unfinished commit, which recovery must settle.
    pub needs_recovery: bool,
    /// What to change in the job.
    pub hint: Option<Box<Hint>>,
    message: String,
    /// Where in the message the reason starts, once `at_row` has put a row's place before it. Otherwise 0.
    reason_start: usize,
    /// The error of a library or the system that lies behind this one.
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// The row within its batch, until `Origin::locate` turns it into a line.
    row: Option<usize>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            cause: None,
            is_transient: false,
            is_about_values: false,
            needs_recovery: false,
            hint: None,
            message: message.to_string(),
            reason_start: 0,
            source: None,
            row: None,
        }
    }

    /// Says that the same work may succeed if it is tried again.
    pub fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// Says what to change in the job. [`Hint`] describes the template.
    pub fn hint(self, template: &'static str) -> Self {
        self.with_hint(Hint::new(template))
    }

    pub fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(Box::new(hint)), ..self }
    }

    /// The message without its hint.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The message with its hint, in the words of one front end.
    pub fn worded(&self, wording: Wording) -> String {
        match &self.hint {
            Some(hint) => format!("{}. {}", self.message.trim_end_matches('.'), hint.worded(wording)),
            None => self.message.clone(),
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn connection(message: impl Display) -> Self {
        Self::new(ErrorKind::Connection, message)
    }

    pub fn database(message: impl Display) -> Self {
        Self::new(ErrorKind::Database, message)
    }

    pub fn storage(message: impl Display) -> Self {
        Self::new(ErrorKind::Storage, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format_args!("internal error, please report it: {message}"))
    }

    pub fn stopped() -> Self {
        Self::new(ErrorKind::Stopped, "the run was stopped")
    }

    /// An error in one row of a batch.
    pub fn in_row(row: usize, reason: impl Display) -> Self {
        Self { row: Some(row), ..Self::new(ErrorKind::Value, reason) }
    }

    /// An error in one value of a batch.
    pub fn in_value(row: usize, column: &str, reason: impl Display) -> Self {
        Self::in_row(row, format_args!("column {}: {reason}", column.escape_debug()))
    }

    /// For a connection that could not be made, broke or went silent. That is transient.
    pub fn of_the_network(self) -> Self {
        Self { cause: Some(Cause::Network), is_transient: true, ..self }
    }

    /// Changes the kind, and keeps the message, the hint, the source and all else.
    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Makes it an error about one row of a batch.
    pub fn about_row(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }

    /// For an error in a value of a masked column, which its message may quote.
    pub fn without_value(self, column: &str) -> Self {
        let message = format!("column {}: a masked value cannot be read as it is", column.escape_debug());
        Self { message, reason_start: 0, source: None, ..self }
    }

    pub fn needing_recovery(self) -> Self {
        Self { needs_recovery: true, ..self }
    }

    pub fn is_about_a_row(&self) -> bool {
        self.row.is_some()
    }

    pub fn without_row(self) -> Self {
        Self { row: None, ..self }
    }

    pub fn take_row(&mut self) -> Option<usize> {
        self.row.take()
    }

    /// Says where, or while doing what, the error happened.
    pub fn within(mut self, place: impl Display) -> Self {
        let prefix = format!("{place}: ");
        if self.reason_start > 0 {
            self.reason_start += prefix.len();
        }
        self.message.insert_str(0, &prefix);
        self
    }

    /// Like `within`, for the file and line, or the split and row, that a refused row has come from.
    pub fn at_row(self, place: impl Display) -> Self {
        let reason_bytes = self.message.len();
        let mut error = self.within(place);
        error.reason_start = error.message.len() - reason_bytes;
        error
    }

    /// Takes away the place of `at_row`, and all that was put before it.
    pub fn without_place(mut self) -> Self {
        if let Some(reason) = self.message.get(self.reason_start..) {
            self.message = reason.to_owned();
        }
        self.reason_start = 0;
        self
    }

    /// Adds a second error that has happened while handling this one. Its hint counts if this one has none.
    pub fn also(mut self, other: Self) -> Self {
        self.hint = self.hint.or(other.hint);
        self.and(format_args!("Also, {}", other.message))
    }

    /// Adds a sentence.
    pub fn and(mut self, sentence: impl Display) -> Self {
        // A statement for the user to paste ends with its semicolon.
        let stop = if self.message.ends_with(';') { "" } else { "." };
        self.message = format!("{}{stop} {sentence}", self.message.trim_end_matches('.'));
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&|field| field.to_string()))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// A user's value as a message shows it: quoted, on one line, and cut short.
pub fn quoted(value: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 80;
    let value = value.as_ref();
    let shown = String::from_utf8_lossy(&value[..value.len().min(SHOWN_BYTES)]);
    let rest = if value.len() > SHOWN_BYTES { "..." } else { "" };
    let mut text = String::new();
    for character in shown.chars() {
        match character {
            '\'' => text.push(character),
            '\t' | '\n' | '\r' => text.extend(character.escape_debug()),
            // As Sqoop's flags and Hive's DDL spell them.
            _ if character.is_ascii_control() => text += &format!("\\{:03o}", u32::from(character)),
            _ => text.extend(character.escape_debug()),
        }
    }
    format!("\"{text}\"{rest}")
}

/// A name or a value from outside must not be able to forge a line, or to drive the terminal.
pub fn on_one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { line.extend(character.escape_debug()) } else { line.push(character) }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_the_hint_the_source_and_whether_to_retry() {
        let error = Error::database("it is full").transient().hint("Lower {parallelism}").with_source(fmt::Error);
        let wrapped = error.with_kind(ErrorKind::Connection).within("the login").also(Error::storage("no cleanup"));
        assert_eq!(wrapped.to_string(), "the login: it is full. Also, no cleanup. Lower `parallelism`");
        assert!(wrapped.is_transient && std::error::Error::source(&wrapped).is_some());
    }

    #[test]
    fn the_reason_of_a_refused_row_can_be_had_without_its_place() {
        let error = Error::database("too long").within("column é").at_row("a.csv, line 2").within("cannot load t");
        assert_eq!(error.and("Cut it").without_place().message(), "column é: too long. Cut it");
        assert_eq!(Error::database("too long").within("t").without_place().message(), "t: too long");
    }
}

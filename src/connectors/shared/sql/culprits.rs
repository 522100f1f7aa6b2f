//! Finds the rows for which a database has refused a statement over many, by trying it on halves of them.

use std::ops::Range;

use super::selection::ALL_ROWS;
use super::sent_rows::ROW_NUMBER;
use super::{Savepoint, Session};
use crate::data::error::{Cause, Error, ErrorKind, Result};

pub const FOREIGN_KEY_VIOLATION: [u8; 5] = *b"23503";
/// Rows that are bad in another way could be millions, and each takes some statements.
const MOST_BAD_ROWS: usize = 100;
const BEFORE_ALL_ROWS: &str = "SAVEPOINT ladle_rows";

/// Moves on the rows `s` that meet a condition.
pub type Apply<'a, S, T> = &'a dyn Fn(&mut S, &str) -> Result<T>;

/// A row by its [`ROW_NUMBER`], and why the database refuses it.
pub struct Culprit {
    pub row: u64,
    pub error: Error,
}

/// Applies all rows. A refusal that some of them may have caused is the inner error, and has been undone.
pub fn attempt<S: Session, T>(session: &mut S, apply: Apply<S, T>) -> Result<Result<T>> {
    session.rows(BEFORE_ALL_ROWS)?;
    match apply(session, ALL_ROWS) {
        Ok(done) => session.rows(&format!("RELEASE {BEFORE_ALL_ROWS}")).map(|_| Ok(done)),
        Err(error) if may_be_about_a_row(&error) && undo_all(session).is_ok() => Ok(Err(error)),
        Err(error) => Err(error),
    }
}

fn undo_all(session: &mut impl Session) -> Result<()> {
    session.run(&format!("ROLLBACK TO {BEFORE_ALL_ROWS}"))
}

fn may_be_about_a_row(error: &Error) -> bool {
    // A lack of room, a lock, a time limit or an error of the system.
    let is_the_servers =
        matches!(error.cause, Some(Cause::Server { state: [b'5', b'3' | b'5' | b'7' | b'8', ..], .. }));
    error.kind == ErrorKind::Database && !error.is_transient && !is_the_servers
}

/// After [`attempt`] has given `refusal`: up to `most` of the rows, numbered up to `count`, that are refused likewise.
pub fn find<S: Session, T>(
    session: &mut S,
    apply: Apply<S, T>,
    refusal: &Error,
    count: u64,
    most: usize,
) -> Vec<Culprit> {
    let mut search =
        Search { session, apply, cause: refusal.cause, most, first_open: 1, bad_rows: Vec::new(), found: Vec::new() };
    let mut run = || {
        // A statement that fails without any row has another cause.
        if search.refusal_up_to(1)?.is_none() {
            search.among(1..count + 1)?;
        }
        undo_all(search.session)
    };
    // The refusal itself says more than an error in the search for its row.
    run().map_or(Vec::new(), |()| search.found)
}

/// Applies all rows, or fails with the number of the first that is refused as the error's row.
pub fn apply_or_blame<S: Session, T>(session: &mut S, apply: Apply<S, T>, count: u64) -> Result<T> {
    attempt(session, apply)?
        .map_err(|refusal| find(session, apply, &refusal, count, 1).pop().map_or(refusal, Culprit::into_error))
}

impl Culprit {
    pub fn into_error(self) -> Error {
        self.error.about_row(self.row as usize)
    }
}

struct Search<'a, S, T> {
    session: &'a mut S,
    apply: Apply<'a, S, T>,
    cause: Option<Cause>,
    most: usize,
    /// The rows before it are applied or ruled out.
    first_open: u64,
    /// The rows that are refused for any cause.
    bad_rows: Vec<u64>,
    found: Vec<Culprit>,
}

impl<S: Session, T> Search<'_, S, T> {
    /// Tries the open rows before `end`. If they pass they stay applied, since a later row may clash with them.
    fn refusal_up_to(&mut self, end: u64) -> Result<Option<Error>> {
        let number = self.session.quote_name(ROW_NUMBER);
        let mut wanted = format!("s.{number} >= {} AND s.{number} < {end}", self.first_open);
        for row in self.bad_rows.iter().filter(|row| **row >= self.first_open) {
            wanted += &format!(" AND s.{number} <> {row}");
        }
        self.session.savepoint(Savepoint::Set)?;
        let refusal = (self.apply)(self.session, &wanted).err();
        match refusal {
            Some(_) => self.session.savepoint(Savepoint::Undo)?,
            None => self.first_open = end,
        }
        self.session.savepoint(Savepoint::Release).map(|()| refusal)
    }

    fn among(&mut self, rows: Range<u64>) -> Result<()> {
        if rows.is_empty() || self.found.len() == self.most || self.bad_rows.len() >= self.most.max(MOST_BAD_ROWS) {
            return Ok(());
        }
        let Some(error) = self.refusal_up_to(rows.end)? else { return Ok(()) };
        let is_wanted = error.cause == self.cause;
        // The cut may have parted a child from its parent, so these rows stay open and are tried with the next.
        if !is_wanted && matches!(error.cause, Some(Cause::Server { state: FOREIGN_KEY_VIOLATION, .. })) {
            return Ok(());
        }
        if rows.end - rows.start > 1 {
            let middle = rows.start.midpoint(rows.end);
            self.among(rows.start..middle)?;
            return self.among(middle..rows.end);
        }
        self.bad_rows.push(rows.start);
        // Another kind of refusal may come only from the cut, so it blames no row yet.
        if is_wanted {
            self.found.push(Culprit { row: rows.start, error });
        }
        Ok(())
    }
}

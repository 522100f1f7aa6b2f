//! An incremental read: the rows whose check column lies between the last value and a bound, which is the next.

use std::time::Duration;

use tracing::{info, warn};

use super::config::{DatabaseSourceSpec, Increment};
use super::late_rows::{OVERLAP_ADVICE, await_writers};
use super::selection::{ALL_ROWS, NO_ROWS, Selection};
use super::splits::{Key, KeyType};
use super::{Session, text};
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::{Environment, SinkSpec};
use crate::data::control::lock;
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::parse_decimal;
use crate::formats::values::times::{Fraction, is_later, parse_moment, push_timestamp};
use crate::job::IncrementMode;

#[derive(Default)]
pub struct Narrowed {
    /// The last value for the next run. `None` where that stays as it is.
    pub mark: Option<String>,
    pub has_nothing_new: bool,
}

pub fn narrow(
    session: &mut dyn Session,
    spec: &mut DatabaseSourceSpec,
    selection: &mut Selection,
    columns: &[Column],
    environment: &Environment,
) -> Result<Narrowed> {
    let Some(Increment { column, after, mode, refuses_text }) = &spec.increment else { return Ok(Narrowed::default()) };
    let key = Key::new(session, selection, columns, column)?;
    let select = |selection: &Selection, what: &str| format!("SELECT {what} FROM {}", selection.relation(ALL_ROWS));
    let all_keys = select(selection, &key.outer);
    let KeyType { kind, literal_of } = session.split_key(&all_keys)?;
    if selection.table().is_some()
        && environment.share.is_none()
        && session.has_rows(&selection.relation(&format!("{} IS NULL", key.inner)))?
    {
        warn!("Some rows have NULL in {}. No incremental run reads them.", quoted(column));
    }
    let holds_numbers = session.compares_with_numbers(&key.outer, &selection.relation(ALL_ROWS))?;
    let literal = |session: &dyn Session, value: &str| match parse_decimal(value.as_bytes(), 0) {
        Some(_) if holds_numbers => value.to_owned(),
        _ => session.literal(kind, value),
    };
    // A merge may read a day twice, so it need not wait for the day to end.
    let merges = matches!(environment.spec.sink, SinkSpec::Files(FileSinkSpec { merge: Some(_), .. }));
    let (from, until) = match mode {
        IncrementMode::Append => (">", "<="),
        IncrementMode::LastModified => (">=", if merges && kind == ColumnType::Date { "<=" } else { "<" }),
    };
    let safeguards = &environment.spec.safeguards;
    let filler = filler(session, selection, &key)?;
    let is_in_sessions_zone =
        kind == ColumnType::Timestamp && !spec.database.url.to_ascii_lowercase().starts_with("jdbc:sqlite:");
    let risk = match filler {
        Some(Filler::Applications) => Some(format!("Applications set {}", quoted(column))),
        Some(Filler::CachedSequence) => {
            Some(format!("Each session takes its own range of {} from a sequence with a CACHE", quoted(column)))
        }
        Some(Filler::Database) if is_in_sessions_zone => {
            Some(format!("Each session fills {} in its own time zone", quoted(column)))
        }
        _ => None,
    };
    if let Some(risk) = risk.filter(|_| safeguards.overlap_seconds == 0 && !safeguards.ignore_open_transactions) {
        warn!("{risk}, so a row that gets a value below the last one is missed. {OVERLAP_ADVICE}.");
    }
    if let Some(after) = &after.as_ref().map(|after| earlier(after, safeguards.overlap_seconds)).transpose()? {
        selection.narrow(&format!("{} {from} {}", key.inner, literal(session, after)));
        info!("Lower bound value: {}", on_one_line(&literal(session, after)));
    }
    let minds_others = !safeguards.ignore_open_transactions;
    let resumed = lock(&environment.findings).mark.clone();
    let is_stamped =
        filler == Some(Filler::Database) && matches!(kind, ColumnType::Timestamp | ColumnType::TimestampTz);
    let bound = match mode {
        _ if resumed.is_some() => resumed,
        IncrementMode::Append => {
            // More rows can still get the highest time, unless it has passed.
            if let Some(now) = is_stamped.then(|| session.now(&all_keys, minds_others)).transpose()?.flatten() {
                selection.narrow(&format!("{} < {}", key.inner, literal(session, &now)));
            } else if kind == ColumnType::Date {
                warn!(
                    "A row that is added later with the highest date is missed. lastmodified with --merge-key reads that day again."
                );
            }
            // MySQL compares a float as a double, and prints it with too few digits for that.
            let widened = if kind == ColumnType::Float32 && literal_of.is_none() { " + 0e0" } else { "" };
            let highest = session.first_row(&select(selection, &format!("MAX({}){widened}", key.outer)));
            highest.map_err(|error| error.within("cannot find the new rows. Check the last value"))?.pop().flatten()
        }
        IncrementMode::LastModified => {
            let not_a_time = || Error::invalid(format!("the check column {} is no timestamp or date", quoted(column)));
            let now = session.now(&all_keys, minds_others)?.ok_or_else(not_a_time)?;
            Some(now).filter(|now| !after.as_ref().is_some_and(|after| is_later(after, now)))
        }
    };
    let is_ordered = |bound: &String| {
        holds_numbers || kind.is_number() || kind.is_temporal() || parse_moment(bound.as_bytes()).is_some()
    };
    if *refuses_text && !bound.iter().all(is_ordered) {
        let advice = "in whose order 10 comes before 9. Check a number or a time";
        return Err(Error::invalid(format!("the check column {} holds text, {advice}", quoted(column))));
    }
    if bound.is_some() && minds_others {
        await_writers(session, selection.table(), is_stamped || *mode == IncrementMode::LastModified, environment)?;
    }
    // Sqoop 2 binds the last value and the new one to the two `?` of a boundary query.
    if let Some((boundary, after)) = spec.options.boundary.as_mut().zip(after.as_ref())
        && let [start, middle, end] = boundary.query.split('?').collect::<Vec<_>>()[..]
    {
        let [low, high] = [after, bound.as_ref().unwrap_or(after)].map(|value| literal(session, value));
        boundary.query = format!("{start}{low}{middle}{high}{end}");
    }
    match &bound {
        Some(bound) => {
            info!("Upper bound value: {}", on_one_line(&literal(session, bound)));
            selection.narrow(&format!("{} {until} {}", key.inner, literal(session, bound)));
        }
        None => {
            info!("No new rows detected since last import.");
            selection.narrow(NO_ROWS);
        }
    }
    Ok(Narrowed { has_nothing_new: bound.is_none() && after.is_some(), mark: bound })
}

/// Who gives a column its values. [`Session::columns_of`] counts them from 0.
#[derive(Clone, Copy, PartialEq)]
enum Filler {
    Applications,
    Database,
    CachedSequence,
}

/// `None` where that cannot be told, as for a query or a view.
fn filler(session: &mut dyn Session, selection: &Selection, key: &Key) -> Result<Option<Filler>> {
    let Some(table) = selection.table() else { return Ok(None) };
    let columns = session.columns_of(table)?;
    Ok(columns.iter().find(|row| session.quote_name(text(row, 0)) == key.inner).and_then(|row| {
        [Filler::Applications, Filler::Database, Filler::CachedSequence]
            .get(text(row, 2).parse::<usize>().ok()?)
            .copied()
    }))
}

fn earlier(time: &str, seconds: u32) -> Result<String> {
    if seconds == 0 {
        return Ok(time.to_owned());
    }
    let moment = parse_moment(time.as_bytes())
        .ok_or_else(|| Error::invalid(format!("the last value {} is no time", quoted(time))))?;
    let offset = moment.clock.offset.map(|offset| {
        format!(
            "{}{:02}:{:02}",
            if offset < 0 { '-' } else { '+' },
            offset.abs() / (3600 * SECOND),
            offset.abs() / (60 * SECOND) % 60
        )
    });
    let mut text = Vec::new();
    let micros = moment.days.saturating_mul(DAY).saturating_add(moment.clock.micros);
    push_timestamp(
        &mut text,
        micros.saturating_sub(i64::from(seconds) * SECOND),
        Fraction::AtLeast(0),
        offset.unwrap_or_default().as_bytes(),
    );
    Ok(text.escape_ascii().to_string())
}

/// A bound in whole seconds leaves out the second that is running, and with it the rows that were just written.
pub fn await_next_second() {
    let elapsed = jiff::Timestamp::now().subsec_nanosecond().unsigned_abs();
    std::thread::sleep(Duration::from_millis(1005) - Duration::from_nanos(elapsed.into()));
}

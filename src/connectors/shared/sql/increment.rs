//! An incremental read: the rows whose watermark column lies between the checkpoint and a bound, which is the next checkpoint.

use std::time::Duration;

use tracing::{info, warn};

use super::config::{Boundary, DatabaseSourceSpec, Increment};
use super::late_rows::{OVERLAP_ADVICE, await_writers};
use super::selection::{ALL_ROWS, NO_ROWS, Selection};
use super::splits::{Key, KeyType};
use super::{Session, text};
use crate::connectors::{Environment, RowOrder, Wanted};
use crate::data::error::{Error, Result, on_one_line, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::calendar::{DAY, SECOND};
use crate::formats::values::parse_decimal;
use crate::formats::values::times::{Fraction, is_later, parse_moment, push_timestamp};
use crate::job::IncrementMode;

const GONE_BACKWARDS: Loss = Loss::new(
    LossKind::UnreadRows,
    "the watermark has gone backwards, as after a reset of its sequence, so new rows up to the last value are not read. \
     Import everything again, or lower the last value to just below the first new row",
);

#[derive(Default)]
pub struct Narrowed {
    /// The checkpoint for the next run. `None` if the checkpoint stays as it is.
    pub watermark: Option<String>,
    pub has_nothing_new: bool,
}

/// Keeps `selection` to the new rows. `settled` is the bound that a resumed run or a coordinator has chosen already.
pub fn narrow(
    session: &mut dyn Session,
    spec: &mut DatabaseSourceSpec,
    selection: &mut Selection,
    columns: &[Column],
    settled: Option<String>,
    wanted: &Wanted,
    environment: &Environment,
) -> Result<Narrowed> {
    let Some(increment) = &spec.increment else { return Ok(Narrowed::default()) };
    let Increment { column: name, after, mode, refuses_text } = increment;
    let safeguards = &environment.options.safeguards;
    let column = WatermarkColumn::find(session, selection, columns, name)?;
    let key = &column.key.inner;
    if selection.table().is_some()
        && !environment.options.is_a_task()
        && session.has_rows(&selection.relation(&format!("{key} IS NULL")))?
    {
        warn!("Some rows have NULL in {}. No incremental run reads them.", quoted(name));
    }
    let minds_others = !safeguards.ignore_open_transactions;
    if minds_others
        && safeguards.overlap_seconds == 0
        && let Some(risk) = column.risk_of_late_rows(name, !spec.database.is_a_local_file())
    {
        warn!("{risk}, so a row that gets a value below the last one is missed. {OVERLAP_ADVICE}.");
    }

    // A merge may read a day twice, so it need not wait for the day to end.
    let may_repeat_the_day = wanted.order == RowOrder::NewestFirst && column.kind == ColumnType::Date;
    let (from, until) = match mode {
        IncrementMode::Append => (">", "<="),
        IncrementMode::LastModified if may_repeat_the_day => (">=", "<="),
        IncrementMode::LastModified => (">=", "<"),
    };
    let whole = selection.clone();
    if let Some(after) = after {
        // SQLite would find no number above such a text, and MySQL would take it for 0.
        if column.kind.is_integer() && after.trim().parse::<f64>().is_err() {
            return Err(Error::invalid(format!(
                "the last value {} is not a number, and the column {} holds numbers. Check the last value",
                quoted(after),
                quoted(name)
            )));
        }
        let lower = column.literal(session, &earlier(after, safeguards.overlap_seconds)?);
        selection.narrow(&format!("{key} {from} {lower}"));
        info!("Lower bound value: {}", on_one_line(&lower));
    }
    let bound = match (settled, mode) {
        (Some(settled), _) => Some(settled),
        (None, IncrementMode::Append) => column.highest_value(session, selection, minds_others)?,
        (None, IncrementMode::LastModified) => column.present_time(session, increment, minds_others)?,
    };
    if bound.is_none()
        && let Some(after) = after
        && let Some(reached) = column.reached_below(session, whole, columns, after)?
    {
        let title = selection.title();
        let finding =
            format!("{title} has reached {reached} in {}, but the last value is {}", quoted(name), on_one_line(after));
        environment.codec_context.losses.note_table(finding, GONE_BACKWARDS)?;
    }
    if let Some(bound) = &bound {
        if *refuses_text && !column.is_ordered_by_value(bound) {
            let advice = "in whose order 10 comes before 9. Check a number or a time";
            return Err(Error::invalid(format!("the check column {} holds text, {advice}", quoted(name))));
        }
        if minds_others {
            let is_by_time = column.is_stamped() || *mode == IncrementMode::LastModified;
            await_writers(session, selection.table(), is_by_time, environment)?;
        }
    }
    if let Some((boundary, after)) = spec.options.boundary.as_mut().zip(after.as_ref()) {
        bind(boundary, [after, bound.as_ref().unwrap_or(after)].map(|value| column.literal(session, value)));
    }
    match &bound {
        Some(bound) => {
            let upper = column.literal(session, bound);
            info!("Upper bound value: {}", on_one_line(&upper));
            selection.narrow(&format!("{key} {until} {upper}"));
        }
        None => {
            info!("No new rows detected since last import.");
            selection.narrow(NO_ROWS);
        }
    }
    Ok(Narrowed { has_nothing_new: bound.is_none() && after.is_some(), watermark: bound })
}

/// Sqoop 2 binds the last value and the new one to the two `?` of a boundary query.
fn bind(boundary: &mut Boundary, [low, high]: [String; 2]) {
    if let [start, middle, end] = boundary.query.split('?').collect::<Vec<_>>()[..] {
        boundary.query = format!("{start}{low}{middle}{high}{end}");
    }
}

struct WatermarkColumn {
    key: Key,
    kind: ColumnType,
    /// A statement that gives the column for all rows.
    all_values: String,
    /// Whether a number that is compared with it must be without quotes.
    holds_numbers: bool,
    /// MySQL compares a float as a double, and prints it with too few digits for that.
    needs_widening: bool,
    filler: Option<Filler>,
}

impl WatermarkColumn {
    fn find(session: &mut dyn Session, selection: &Selection, columns: &[Column], name: &str) -> Result<Self> {
        let key = Key::new(session, selection, columns, name)?;
        let relation = selection.relation(ALL_ROWS);
        let all_values = format!("SELECT {} FROM {relation}", key.outer);
        let KeyType { kind, literal_of } = session.split_key(&all_values)?;
        Ok(Self {
            holds_numbers: session.compares_with_numbers(&key.outer, &relation)?,
            needs_widening: kind == ColumnType::Float32 && literal_of.is_none(),
            filler: filler(session, selection, &key)?,
            key,
            kind,
            all_values,
        })
    }

    fn literal(&self, session: &dyn Session, value: &str) -> String {
        if self.holds_numbers && parse_decimal(value.as_bytes(), 0).is_some() {
            return value.to_owned();
        }
        session.literal(self.kind, value)
    }

    /// Whether the database fills it with the time.
    fn is_stamped(&self) -> bool {
        self.filler == Some(Filler::Database) && matches!(self.kind, ColumnType::Timestamp | ColumnType::TimestampTz)
    }

    fn is_ordered_by_value(&self, bound: &str) -> bool {
        self.holds_numbers
            || self.kind.is_number()
            || self.kind.is_temporal()
            || parse_moment(bound.as_bytes()).is_some()
    }

    /// Why a later row may get a lower value than an earlier one.
    fn risk_of_late_rows(&self, name: &str, sessions_have_zones: bool) -> Option<String> {
        let name = quoted(name);
        match self.filler? {
            Filler::Applications => Some(format!("Applications set {name}")),
            Filler::CachedSequence => {
                Some(format!("Each session takes its own range of {name} from a sequence with a CACHE"))
            }
            Filler::Database if sessions_have_zones && self.kind == ColumnType::Timestamp => {
                Some(format!("Each session fills {name} in its own time zone"))
            }
            Filler::Database => None,
        }
    }

    /// The bound of an append. `None` if no row is new.
    fn highest_value(
        &self,
        session: &mut dyn Session,
        selection: &mut Selection,
        minds_others: bool,
    ) -> Result<Option<String>> {
        // More rows can still get the highest time, unless that time has passed.
        if self.is_stamped()
            && let Some(now) = session.now(&self.all_values, minds_others)?
        {
            selection.narrow(&format!("{} < {}", self.key.inner, self.literal(session, &now)));
        } else if self.kind == ColumnType::Date {
            warn!(
                "A row that is added later with the highest date is missed. A last-modified read with a merge key reads that day again."
            );
        }
        let widened = if self.needs_widening { " + 0e0" } else { "" };
        let sql = format!("SELECT MAX({}){widened} FROM {}", self.key.outer, selection.relation(ALL_ROWS));
        let mut highest =
            session.first_row(&sql).map_err(|error| error.within("cannot find the new rows. Check the last value"))?;
        Ok(highest.pop().flatten())
    }

    /// The number that the column has reached, if that is below the checkpoint `after`.
    ///
    /// A time is not checked: a script often starts from one that no row has.
    fn reached_below(
        &self,
        session: &mut dyn Session,
        mut whole: Selection,
        columns: &[Column],
        after: &str,
    ) -> Result<Option<String>> {
        if !self.holds_numbers {
            return Ok(None);
        }
        // The row with the highest number need not meet the filter any more.
        if let Selection::Table { filter, .. } = &mut whole {
            *filter = None;
        }
        let Key { inner, outer } = &self.key;
        if session.has_rows(&whole.relation(&format!("{inner} >= {}", self.literal(session, after))))? {
            return Ok(None);
        }
        // Where rows were only deleted, the sequence is still ahead.
        if let Some(table) = whole.table()
            && let Some(column) = columns.iter().find(|column| session.quote_name(&column.name) == *inner)
            && let Some((checkpoint, _)) = parse_decimal(after.trim().as_bytes(), 0)
            && let Some(last) = session.last_number(table, &column.name)?
        {
            return Ok(if last < checkpoint { Some(last.to_string()) } else { None });
        }
        Ok(session.first_row(&format!("SELECT MAX({outer}) FROM {}", whole.relation(ALL_ROWS)))?.pop().flatten())
    }

    /// The bound of a last-modified read. `None` if the checkpoint is later than that.
    fn present_time(
        &self,
        session: &mut dyn Session,
        increment: &Increment,
        minds_others: bool,
    ) -> Result<Option<String>> {
        let Some(now) = session.now(&self.all_values, minds_others)? else {
            return Err(Error::invalid(format!(
                "the check column {} is no timestamp or date",
                quoted(&increment.column)
            )));
        };
        if increment.after.as_ref().is_some_and(|after| is_later(after, &now)) {
            return Ok(None);
        }
        Ok(Some(now))
    }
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

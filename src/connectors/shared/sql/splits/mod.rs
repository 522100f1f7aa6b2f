//! Cuts a table or a query into ranges of a key.
//!
//! The first and last ranges are open, and the first takes the NULLs. So every row is in exactly one range as long
//! as the cuts rise in the database's own order, however uneven they are.

pub(super) mod query_shape;
mod views;

use tracing::{info, warn};

use super::config::{Boundary, SplitOptions};
use super::selection::{ALL_ROWS, NO_ROWS, Selection};
use super::{Session, text};
use crate::data::error::{Error, ErrorKind, Result, quoted};
use crate::data::losses::{Loss, LossKind, Losses};
use crate::data::schema::{Column, ColumnType, find_column};
use crate::formats::values::parse_decimal;
use crate::formats::values::times::{parse_moment, push_date};
use crate::job::MAX_PARALLELISM;

/// Below this, uneven splits cost less than finding better ones.
const MANY_ROWS: u64 = 50_000;

const BEYOND_BOUNDS: Loss = Loss::new(
    LossKind::UnreadRows,
    "a row whose split key is NULL or beyond the boundary query's two values is not read",
)
.hint("Leave out {source.boundary}, or choose the rows with {where}");

pub struct KeyType {
    pub kind: ColumnType,
    /// Turns SQL for a key into SQL for the text of its literal. `None` where no literal is safe to cut at.
    pub literal_of: Option<fn(&str) -> String>,
}

pub struct Cut {
    pub literal: String,
    /// Whether the database is sure to take it for the key that it came from.
    pub is_exact: bool,
}

impl KeyType {
    fn of_bound(bound: &str) -> Self {
        let kind =
            if parse_moment(bound.as_bytes()).is_some() { ColumnType::Timestamp } else { ColumnType::BigDecimal };
        Self { kind, literal_of: None }
    }
}

pub(super) struct Key {
    /// The key as a split's condition names it.
    pub inner: String,
    /// The key as a query around the selection names it.
    pub outer: String,
}

impl Key {
    pub fn new(session: &dyn Session, selection: &Selection, columns: &[Column], name: &str) -> Result<Self> {
        let last = last_name(name);
        if let Some(table) = selection.table() {
            let found = find_column(columns, name, &table.title());
            let sql = match found
                .or_else(|error| find_column(columns, last.ok_or(error)?.trim_matches(['"', '`']), &table.title()))
            {
                Ok(index) => session.quote_name(&columns[index].name),
                Err(error) if last.is_some() => return Err(error),
                Err(_) => format!("({name}\n)"),
            };
            return Ok(Self { inner: sql.clone(), outer: sql });
        }
        Ok(Self {
            inner: format!("({name}\n)"),
            outer: last.map_or_else(|| format!("({name}\n)"), |last| format!("t1.{last}")),
        })
    }

    /// The database's own refusal of `outer` names the query around the user's, which they have never seen.
    pub fn explain(error: Error, selection: &Selection, columns: &[Column], name: &str) -> Error {
        let is_refusal = error.kind == ErrorKind::Database && !error.is_transient && selection.table().is_none();
        let Some(last) = last_name(name).filter(|_| is_refusal) else { return error };
        let last = last.trim_matches(['"', '`']);
        match columns.iter().filter(|column| column.name.eq_ignore_ascii_case(last)).count() {
            0 => Error::invalid(format!("the query selects no column {}. Add it to the SELECT list", quoted(last))),
            1 => error,
            _ => {
                Error::invalid(format!("the query selects several columns {}. Rename the others with AS", quoted(last)))
            }
        }
    }
}

/// The column of `table.column`. `None` for an expression.
fn last_name(key: &str) -> Option<&str> {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "_\"`".contains(letter));
    if key.trim().split('.').all(is_plain) { key.trim().rsplit('.').next() } else { None }
}

pub struct Request<'a> {
    /// The column or expression to split by.
    pub key: Option<&'a str>,
    /// If so, the rows are a table's own and not a view's.
    pub is_primary_key: bool,
    /// How many splits to cut. A split limit may ask for more, and few keys may allow only fewer.
    pub wanted: usize,
    pub options: &'a SplitOptions,
    /// The cuts of the run that this one resumes.
    pub resumed_cuts: Option<Vec<String>>,
    /// Whether the planner's statistics, if it has any, are of today's rows.
    pub trusts_statistics: bool,
}

pub struct Splits {
    pub conditions: Vec<String>,
    /// The literals between the splits. `None` without a key.
    pub cuts: Option<Vec<String>>,
}

pub fn by_key(
    session: &mut dyn Session,
    selection: &Selection,
    columns: &[Column],
    request: Request,
    losses: &Losses,
) -> Result<Splits> {
    let Request { key, is_primary_key, wanted, options, resumed_cuts, trusts_statistics } = request;
    let Some(name) = key else {
        if options.boundary.is_some() {
            return Err(Error::invalid("a boundary query needs a column to bound").hint("Name one with {split_by}"));
        }
        return Ok(Splits { conditions: vec![ALL_ROWS.to_owned()], cuts: None });
    };
    let key = Key::new(session, selection, columns, name)?;
    let limit = options.split_limit.map(|limit| limit.get());
    let mut planner = Planner { session, selection, key, wanted, limit, trusts_statistics };
    let bounds = match &options.boundary {
        Some(boundary) => Some(planner.users_bounds(boundary)?),
        None => None,
    };
    let wants_several = wanted > 1 || planner.limit.is_some();
    let obstacle = if let Selection::Query(sql) = selection { query_shape::obstacle(sql, name) } else { None };
    let mut obstacle = obstacle.or_else(|| query_shape::chance_in(name));
    if obstacle.is_none() && wants_several && !is_primary_key {
        obstacle = views::obstacle(planner.session, selection)?;
    }

    let mut cuts = Vec::new();
    if let Some(obstacle) = &obstacle {
        if wants_several {
            info!("The query is read as one split, since {obstacle} would give other rows in several");
        }
    } else if let Some(resumed) = resumed_cuts {
        cuts = resumed;
    } else if wants_several {
        let found = planner.cuts(bounds.as_ref()).map_err(|error| Key::explain(error, selection, columns, name));
        cuts = found.map_err(|error| error.within(format_args!("cannot split by {}", name.escape_debug())))?;
    }

    let key = planner.key.inner.clone();
    let mut conditions = ranges(&cuts, |operator, cut| format!("{key} {operator} {cut}"));
    if !cuts.is_empty() {
        conditions[0] = format!("{} OR {key} IS NULL", conditions[0]);
    }
    if let Some((boundary, bounds)) = options.boundary.as_ref().zip(bounds) {
        let filter = planner.within(&bounds, boundary, obstacle.is_none(), losses)?;
        for condition in &mut conditions {
            *condition = format!("({condition}) AND ({filter})");
        }
    }
    Ok(Splits { conditions, cuts: Some(cuts) })
}

/// The conditions between rising cuts, open at both ends.
pub fn ranges<T>(cuts: &[T], compare: impl Fn(&str, &T) -> String) -> Vec<String> {
    let range = |index: usize| {
        let from = index.checked_sub(1).map(|before| compare(">=", &cuts[before]));
        let sides: Vec<_> = from.into_iter().chain(cuts.get(index).map(|cut| compare("<", cut))).collect();
        if sides.is_empty() { ALL_ROWS.to_owned() } else { sides.join(" AND ") }
    };
    (0..=cuts.len()).map(range).collect()
}

/// Sqoop's cuts between two integers, but never more than `wanted` ranges.
pub fn integer_cuts(lowest: i128, highest: i128, wanted: usize) -> Vec<i128> {
    let span = highest.saturating_sub(lowest).max(0);
    let wanted = wanted as i128;
    (1..wanted.min(span.saturating_add(1)))
        .map(|index| lowest + span / wanted * index + index.min(span % wanted))
        .collect()
}

/// The lowest and highest key, as text.
type Bounds = [Option<String>; 2];

struct Planner<'a> {
    session: &'a mut dyn Session,
    selection: &'a Selection,
    key: Key,
    wanted: usize,
    limit: Option<u64>,
    trusts_statistics: bool,
}

impl Planner<'_> {
    fn users_bounds(&mut self, boundary: &Boundary) -> Result<Bounds> {
        info!("BoundingValsQuery: {}", boundary.query);
        let row = self.session.first_row(&boundary.query).map_err(|error| error.within("the boundary query failed"))?;
        let mut values = row.into_iter();
        let bounds = values.next().zip(values.next()).map(Bounds::from);
        bounds.ok_or_else(|| Error::invalid("the boundary query must give one row with the lowest and the highest key"))
    }

    /// The condition on the rows that are read. `is_filter` tells whether a condition only takes rows from the result.
    fn within(&mut self, bounds: &Bounds, boundary: &Boundary, is_filter: bool, losses: &Losses) -> Result<String> {
        // A query need not select the key that its boundary query bounds, and then the key's type is unknown.
        let is_text = self.selection.table().is_some()
            && self
                .session
                .compares_with_numbers(&self.key.outer, &self.selection.relation(ALL_ROWS))
                .is_ok_and(|numbers| !numbers);
        let kind = if self.selection.table().is_some() { self.key_type().ok().map(|key| key.kind) } else { None };
        let literal = |bound: &String| match parse_decimal(bound.as_bytes(), 0) {
            Some(_) if !is_text => bound.clone(),
            _ => self.session.literal(kind.unwrap_or(KeyType::of_bound(bound).kind), bound),
        };
        let key = &self.key.inner;
        let literals = bounds.each_ref().map(|bound| bound.as_ref().map(literal));
        let compared = |operators: [&str; 2]| -> Vec<String> {
            let sides = operators.into_iter().zip(&literals);
            sides.filter_map(|(operator, bound)| Some(format!("{key} {operator} {}", bound.as_ref()?))).collect()
        };
        let sides = compared([">=", "<="]).join(" AND ");
        let beyond = compared(["<", ">"]).join(" OR ");
        let (inside, outside) = if sides.is_empty() {
            (format!("{key} IS NULL"), format!("{key} IS NOT NULL"))
        } else if boundary.read_null_keys {
            (format!("{sides} OR {key} IS NULL"), beyond)
        } else {
            (sides, format!("{beyond} OR {key} IS NULL"))
        };
        let title = self.selection.title();
        // A boundary query is often there to spare the table a full read, which the count could need.
        if losses.accepts(BEYOND_BOUNDS.kind, None) && !losses.is_scan() {
            losses.note_table(title, BEYOND_BOUNDS)?;
            return Ok(inside);
        }
        let mut count = |condition: &str| {
            super::changes::count(self.session, &self.selection.relation(condition)).map_err(|error| {
                error
                    .within("cannot count the rows beyond the boundary query's values")
                    .hint("To go on without that count, give {accept=unread-rows}")
            })
        };
        if is_filter {
            return losses.note_rows(title, count(&outside)?, BEYOND_BOUNDS).map(|()| inside);
        }
        // Some of its rows come under any condition, and the bounds could change others without taking one away.
        let unread = count(&outside)?.saturating_sub(count(NO_ROWS)?);
        losses.note_rows(title, unread, BEYOND_BOUNDS).map(|()| ALL_ROWS.to_owned())
    }

    fn select(&self, what: &str, condition: &str) -> String {
        format!("SELECT {what} FROM {}", self.selection.relation(condition))
    }

    /// A time is cut at noon, which no change of the clocks makes ambiguous.
    fn literal(&self, cut: i128, kind: ColumnType) -> String {
        if kind.is_number() {
            return cut.to_string();
        }
        let mut date = Vec::new();
        let era = push_date(&mut date, cut as i64);
        let time = if kind == ColumnType::Date { "" } else { " 12:00:00" };
        self.session.literal(kind, &format!("{}{time}{}", date.escape_ascii(), era.escape_ascii()))
    }

    fn key_type(&mut self) -> Result<KeyType> {
        self.session.split_key(&self.select(&self.key.outer, ALL_ROWS))
    }

    fn cuts(&mut self, bounds: Option<&Bounds>) -> Result<Vec<String>> {
        let KeyType { kind, literal_of } = match bounds {
            Some([lowest, _]) if self.selection.table().is_none() => {
                KeyType::of_bound(lowest.as_deref().unwrap_or_default())
            }
            _ => self.key_type()?,
        };
        let is_dated = matches!(kind, ColumnType::Date | ColumnType::Timestamp | ColumnType::TimestampTz);
        if self.limit.is_some() && !(kind.is_integer() || is_dated || bounds.is_some()) {
            return Err(Error::invalid("a split limit needs an integer, a date or a timestamp")
                .hint("Leave out {source.split_limit}, or change {split_by}"));
        }
        if kind.is_number() || is_dated {
            let row = match bounds {
                Some(bounds) => bounds.to_vec(),
                None => {
                    let query = self.select(&format!("MIN({0}), MAX({0})", self.key.outer), ALL_ROWS);
                    info!("BoundingValsQuery: {}", query.replace("\n)", ")"));
                    self.session.first_row(&query)?
                }
            };
            let number = |index| {
                if is_dated {
                    parse_moment(text(&row, index).as_bytes()).map(|moment| moment.days.into())
                } else {
                    parse_decimal(text(&row, index).as_bytes(), 0).map(|(number, _)| number)
                }
            };
            if let Some((lowest, highest)) = number(0).zip(number(1)) {
                self.keep_to_limit(highest.saturating_sub(lowest).saturating_mul(if is_dated { 86_400 } else { 1 }));
            }
            let cuts = number(0).zip(number(1)).map(|(lowest, highest)| integer_cuts(lowest, highest, self.wanted));
            let is_enough = |cuts: &Vec<i128>| {
                cuts.len() + 1 == self.wanted || kind.is_integer() || kind == ColumnType::Date || literal_of.is_none()
            };
            if let Some(cuts) = cuts.filter(is_enough) {
                let even: Vec<_> = cuts.into_iter().map(|cut| self.literal(cut, kind)).collect();
                let lowest = self.literal(number(0).unwrap_or_default(), kind);
                return match (self.skew(&even, &lowest)?, number(0).zip(number(1)), literal_of) {
                    (Some((rows, true)), Some(span), _) => Ok(self
                        .estimated_cuts(rows, span, kind)?
                        .into_iter()
                        .map(|cut| self.literal(cut, kind))
                        .collect()),
                    (Some(_), _, Some(literal_of)) => self.sampled_cuts(literal_of),
                    _ => Ok(even),
                };
            }
        }
        let Some(literal_of) = literal_of else {
            warn!("The rows are read as one split: no cut in this key is safe. An integer key would be faster.");
            return Ok(Vec::new());
        };
        self.sampled_cuts(literal_of)
    }

    fn estimate(&mut self, condition: &str) -> Result<Option<(u64, bool)>> {
        self.session.estimate(&self.select("1", condition))
    }

    /// The estimate of all rows, where these cuts would give one split far more than its share.
    fn skew(&mut self, cuts: &[String], lowest: &str) -> Result<Option<(u64, bool)>> {
        let is_worth_it = !cuts.is_empty() && self.limit.is_none() && self.selection.table().is_some();
        if !is_worth_it || !self.trusts_statistics {
            return Ok(None);
        }
        let all = self.estimate(ALL_ROWS)?;
        let Some(all) = all.filter(|(rows, _)| *rows >= MANY_ROWS) else { return Ok(None) };
        let key = self.key.inner.clone();
        let mut sizes = Vec::new();
        for condition in ranges(cuts, |operator, cut| format!("{key} {operator} {cut}")) {
            sizes.extend(self.estimate(&condition)?.map(|(rows, _)| rows));
        }
        let largest = sizes.iter().max().copied().unwrap_or_default();
        let sum = sizes.iter().sum::<u64>();
        let is_skewed = largest * sizes.len() as u64 * 2 > sum * 3;
        if !is_skewed {
            return Ok(None);
        }
        // A planner that knows nothing of the key guesses a third of the rows for any comparison, also where none lies.
        let phantoms = self.estimate(&format!("{key} < {lowest}"))?.map_or(0, |(rows, _)| rows);
        if phantoms.abs_diff(all.0 / 3) <= all.0 / 20 {
            return Ok(None);
        }
        info!("The key is skewed, so the splits follow its values");
        Ok(Some(all))
    }

    /// Searches the planner's statistics for keys at even distances. No row is read.
    fn estimated_cuts(
        &mut self,
        rows: u64,
        (mut lowest, highest): (i128, i128),
        kind: ColumnType,
    ) -> Result<Vec<i128>> {
        let mut cuts = Vec::new();
        let wanted = self.wanted as u64;
        for share in (1..wanted).map(|index| rows * index / wanted) {
            let mut below = lowest;
            let mut above = highest;
            while above.saturating_sub(below) > 1 {
                let middle = below.midpoint(above);
                let before = self
                    .estimate(&format!("{} < {}", self.key.inner, self.literal(middle, kind)))?
                    .map_or(0, |(rows, _)| rows);
                if before < share {
                    below = middle;
                } else {
                    above = middle;
                }
            }
            if above > lowest {
                cuts.push(above);
            }
            lowest = above;
        }
        Ok(cuts)
    }

    fn keep_to_limit(&mut self, span: i128) {
        let needed = self.limit.map_or(0, |limit| span.max(0).unsigned_abs().div_ceil(limit.into()));
        if needed > MAX_PARALLELISM.into() {
            warn!("The split limit asks for {needed} splits, and gets {MAX_PARALLELISM}.");
        }
        self.wanted = self.wanted.max(needed.min(MAX_PARALLELISM.into()) as usize);
    }

    /// Asks the database for keys at even distances, each greater than the last by its own comparison.
    fn sampled_cuts(&mut self, literal_of: fn(&str) -> String) -> Result<Vec<String>> {
        let inner = self.key.inner.clone();
        let outer = self.key.outer.clone();
        let count = self.session.first_row(&self.select(&self.session.count_of(&outer), ALL_ROWS))?;
        let step = text(&count, 0).parse::<usize>().unwrap_or_default().div_ceil(self.wanted).max(1);
        let mut cuts: Vec<String> = Vec::new();
        while cuts.len() + 1 < self.wanted {
            let (condition, skip) = match cuts.last() {
                Some(last) => (format!("{inner} > {last}"), step - 1),
                None => (format!("{inner} IS NOT NULL"), step),
            };
            let keys = self.select(&format!("{outer} AS k"), &condition);
            let Some(Cut { literal, is_exact }) = self.session.nth_key(&keys, skip, literal_of)? else { break };
            // Under a query's LIMIT or alias the key that came back need not be the one that was compared.
            let is_sure = is_exact && self.selection.table().is_some();
            if !is_sure && (cuts.last() == Some(&literal) || !self.rises(cuts.last(), &literal)?) {
                break;
            }
            cuts.push(literal);
        }
        Ok(cuts)
    }

    /// Whether no row is both below the last cut and at or above the next.
    fn rises(&mut self, last: Option<&String>, next: &str) -> Result<bool> {
        let Some(last) = last else { return Ok(true) };
        Ok(!self
            .session
            .has_rows(&self.selection.relation(&format!("{0} < {last} AND {0} >= {next}", self.key.inner)))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_cuts_rise_and_stay_within_the_bounds() {
        assert_eq!(integer_cuts(1, 10, 4), [4, 6, 8]);
        assert_eq!(integer_cuts(1, 3, 8), [2, 3]);
        assert_eq!(integer_cuts(5, 5, 4), []);
        assert_eq!(integer_cuts(9, 1, 4), []);
        assert_eq!(integer_cuts(i64::MIN.into(), i64::MAX.into(), 2), [0]);
    }
}

//! The watermark column in SQL: how its values are compared and spelled, and how far they have come.

use crate::connectors::shared::sql::Session;
use crate::connectors::shared::sql::selection::{ALL_ROWS, Selection};
use crate::connectors::shared::sql::splits::{Key, KeyType};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType};
use crate::formats::values::parse_decimal;
use crate::formats::values::times::{is_later, parse_moment};

/// What a text column holds, if that has another order than its text.
#[derive(Clone, Copy, PartialEq)]
pub enum TextOf {
    Numbers,
    WallClocks,
    /// Times with an offset from UTC.
    Instants,
}

impl TextOf {
    fn all_of(values: &[String]) -> Option<Self> {
        if values.iter().all(|value| parse_decimal(value.trim().as_bytes(), 0).is_some()) {
            return Some(Self::Numbers);
        }
        let moments: Vec<_> = values.iter().map(|value| parse_moment(value.as_bytes())).collect::<Option<_>>()?;
        let has_offsets = moments.iter().any(|moment| moment.clock.offset.is_some());
        Some(if has_offsets { Self::Instants } else { Self::WallClocks })
    }
}

pub struct WatermarkColumn {
    pub name: String,
    key: Key,
    /// What a condition compares: the column, or the value that its text stands for.
    pub compared: String,
    pub kind: ColumnType,
    /// Set if the text is cast before it is compared.
    pub text_of: Option<TextOf>,
    /// Whether it holds text that is compared as such.
    pub is_plain_text: bool,
    /// A statement that gives the column for all rows.
    all_values: String,
    /// Whether a number that is compared with it must be without quotes.
    holds_numbers: bool,
    /// MySQL compares a float as a double, and prints it with too few digits for that.
    needs_widening: bool,
}

impl WatermarkColumn {
    pub fn find(session: &mut dyn Session, selection: &Selection, columns: &[Column], name: &str) -> Result<Self> {
        let key = Key::new(session, selection, columns, name)?;
        let relation = selection.relation(ALL_ROWS);
        let all_values = format!("SELECT {} FROM {relation}", key.outer);
        let KeyType { kind, literal_of } =
            session.split_key(&all_values).map_err(|error| Key::explain(error, selection, columns, name))?;
        let mut column = Self {
            name: name.to_owned(),
            compared: key.inner.clone(),
            text_of: None,
            is_plain_text: false,
            holds_numbers: session.compares_with_numbers(&key.outer, &relation)?,
            needs_widening: kind == ColumnType::Float32 && literal_of.is_none(),
            key,
            kind,
            all_values,
        };
        if kind.is_string() && !column.holds_numbers {
            column.find_what_text_holds(session, selection)?;
        }
        Ok(column)
    }

    /// As text, 10 comes before 9, and `2020-01-01T08:00` after `2020-01-01 09:00`.
    fn find_what_text_holds(&mut self, session: &mut dyn Session, selection: &Selection) -> Result<()> {
        let Key { inner, outer } = &self.key;
        let ends = format!("SELECT MIN({outer}), MAX({outer}) FROM {}", selection.relation(ALL_ROWS));
        let ends: Vec<_> = session.first_row(&ends)?.into_iter().flatten().collect();
        if ends.is_empty() {
            return Ok(());
        }
        if let Some(text_of) = TextOf::all_of(&ends)
            && let Some(cast) = session.text_as_value(inner, text_of)
            && !session.has_rows(&selection.relation(&format!("{inner} IS NOT NULL AND {cast} IS NULL")))?
        {
            self.compared = cast;
            self.text_of = Some(text_of);
        } else {
            self.is_plain_text = true;
        }
        Ok(())
    }

    /// A value as the column holds it.
    pub fn literal(&self, session: &dyn Session, value: &str) -> String {
        if self.holds_numbers && parse_decimal(value.as_bytes(), 0).is_some() {
            return value.to_owned();
        }
        session.literal(self.kind, value)
    }

    /// The condition that the column is so related to a value.
    pub fn is(&self, session: &dyn Session, operator: &str, value: &str) -> String {
        let literal = self.literal(session, value);
        format!("{} {operator} {}", self.compared, self.as_value(session, &literal))
    }

    pub fn is_null(&self) -> String {
        format!("{} IS NULL", self.key.inner)
    }

    fn as_value(&self, session: &dyn Session, sql: &str) -> String {
        self.text_of.and_then(|text_of| session.text_as_value(sql, text_of)).unwrap_or_else(|| sql.to_owned())
    }

    /// Whether it is a column of numbers, as opposed to one of times or of text.
    pub fn is_numeric(&self) -> bool {
        self.holds_numbers || self.kind.is_number()
    }

    /// Refuses a last value that the database would take for another.
    pub fn check(&self, after: &str) -> Result<()> {
        // SQLite would find no number above such a text, and MySQL would take it for 0.
        let wanted = match self.text_of {
            Some(TextOf::WallClocks | TextOf::Instants) if parse_moment(after.as_bytes()).is_none() => "time",
            Some(TextOf::Numbers) if after.trim().parse::<f64>().is_err() => "number",
            None if self.kind.is_integer() && after.trim().parse::<f64>().is_err() => "number",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!(
            "the last value {} is not a {wanted}, and the column {} holds {wanted}s. Check the last value",
            quoted(after),
            quoted(&self.name)
        )))
    }

    /// `None` if no row has a value.
    pub fn highest_value(&self, session: &mut dyn Session, selection: &Selection) -> Result<Option<String>> {
        let outer = &self.key.outer;
        let relation = selection.relation(ALL_ROWS);
        let widened = if self.needs_widening { " + 0e0" } else { "" };
        let mut sql = format!("SELECT MAX({outer}){widened} FROM {relation}");
        if self.text_of.is_some() {
            let value = self.as_value(session, outer);
            let joint = if selection.table().is_some() { "AND" } else { "WHERE" };
            sql += &format!(" {joint} {value} = (SELECT MAX({value}) FROM {relation})");
        }
        let mut highest =
            session.first_row(&sql).map_err(|error| error.within("cannot find the new rows. Check the last value"))?;
        Ok(highest.pop().flatten())
    }

    /// The number that the column has reached, if that is below the checkpoint `after`.
    ///
    /// A time is not checked: a script often starts from one that no row has.
    pub fn reached_below(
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

    /// The bound of a last-modified read. `None` if the checkpoint `after` is later than that.
    pub fn present_time(
        &self,
        session: &mut dyn Session,
        after: Option<&str>,
        since: jiff::Timestamp,
    ) -> Result<Option<String>> {
        let Some(now) = session.now(&self.all_values, since)? else {
            return Err(Error::invalid(format!("the check column {} is no timestamp or date", quoted(&self.name)))
                .hint("For a number, give {incremental=append}"));
        };
        if after.is_some_and(|after| is_later(after, &now)) {
            return Ok(None);
        }
        Ok(Some(now))
    }
}

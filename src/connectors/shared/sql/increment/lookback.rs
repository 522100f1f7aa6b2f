//! Opens the lookback window of an incremental run: how its rows are told apart, and what an open transaction or a
//! NULL means with and without an earlier window.

use std::sync::Arc;

use tracing::info;

use super::Bounds;
use super::late_rows::{Passed, Rereader};
use super::lead::Lead;
use super::scale::Scale;
use super::tracking::{Identity, Tracking, plain_name};
use super::writers::{self, Probe};
use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::shared::sql::splits::query_shape;
use crate::connectors::shared::sql::{Session, changes};
use crate::connectors::{Environment, OpenWindow};
use crate::data::error::{Error, Result, quoted};
use crate::data::lookback::{Closing, Form, Keys, Retention, Rules, Samples, Trust, Window};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, find_name};
use crate::data::stamp::Stamp;
use crate::formats::checksum;
use crate::formats::values::calendar::SECOND;
use crate::formats::values::times::parse_moment;
use crate::job::IncrementMode;

/// So many columns of a sample are enough to tell it from another row.
const SAMPLED_COLUMNS: usize = 32;

pub(super) const NULL_WATERMARK: Loss = Loss::new(
    LossKind::UnreadRows,
    "the watermark column is NULL, and it is not known whether an earlier run has read the row. \
     Import everything again without a last value, merge by a key, or filter such rows out",
);
const OTHER_TYPE: Loss = Loss::new(
    LossKind::UnreadRows,
    "the watermark's values are of another kind than in the last run, so rows that were late for that run cannot be found. \
     If the column is text, correct its values that spell no number or time. Otherwise import everything again",
);

pub struct Lookback<'a> {
    pub bounds: &'a Bounds,
    pub selection: &'a Selection,
    pub environment: &'a Environment,
}

impl Lookback<'_> {
    /// The position of the watermark among the columns that are read. An expression has none.
    fn position(&self, columns: &[Column]) -> Option<usize> {
        let name = &self.bounds.column.name;
        let find = |name| find_name(columns.iter().map(|column| column.name.as_str()), name);
        find(name).or_else(|| find(plain_name(name)))
    }

    fn earlier_window(&self) -> Option<&Arc<Window>> {
        self.environment.options.start.as_ref()?.window.as_ref()
    }

    /// Waits for open transactions, and gives the ids of those that stay open. Call it before the snapshot.
    pub fn await_writers(&self, session: &mut dyn Session) -> Result<Vec<String>> {
        let safeguards = &self.environment.options.safeguards;
        let known = self.earlier_window().map(|window| window.writers()).unwrap_or_default();
        if safeguards.ignore_open_transactions || (self.bounds.upper.is_none() && known.is_empty()) {
            return Ok(Vec::new());
        }
        let is_by_time = self.bounds.increment.mode == IncrementMode::LastModified;
        let probe = Probe { table: self.selection.table(), is_by_time, may_lock: true };
        let open = writers::await_writers(session, probe, &known, self.environment)?;
        if open.is_empty() {
            return Ok(Vec::new());
        }
        let holders = writers::holders(&open);
        // A run that has found no window is no proof that the next one will.
        let is_remembered = self.bounds.lower.is_none() || self.earlier_window().is_some();
        if !is_remembered || self.bounds.lookback_seconds == 0 {
            let timeout = safeguards.wait_for_writers_seconds;
            return Err(Error::database(format!("rows below the next last value may still be committed by {holders}"))
                .and(format_args!("After {timeout} seconds, nothing is read and the last value stays"))
                .hint("Run again later, or raise {safeguards.wait_for_writers_seconds}"));
        }
        info!("The transaction of {holders} is still open. A later run reads its rows.");
        Ok(open.into_iter().map(|writer| writer.id).collect())
    }

    /// The ids of the open transactions that the database names. It neither waits nor locks, so a snapshot stays.
    pub fn open_writers(&self, session: &mut dyn Session) -> Result<Vec<String>> {
        if self.environment.options.safeguards.ignore_open_transactions {
            return Ok(Vec::new());
        }
        let probe = Probe { table: self.selection.table(), is_by_time: false, may_lock: false };
        let open = session.open_writers(&probe)?;
        Ok(open.into_iter().map(|writer| writer.id).filter(|id| !id.is_empty()).collect())
    }

    /// Finds the late rows, and gives the window to which the run adds its keys. A resumed run closes no pass, since
    /// the split that would read the late rows may be finished.
    pub fn look(
        &self,
        source: &mut dyn Rereader,
        (columns, primary_key, split_by): (&[Column], &[String], Option<&str>),
        writers: Vec<String>,
        is_resumed: bool,
    ) -> Result<(Tracking, Option<OpenWindow>)> {
        if self.bounds.lookback_seconds == 0 {
            let reads_nulls = self.reads_nulls_without_keys(source.session())?;
            return Ok((Tracking { reads_nulls, ..Tracking::default() }, None));
        }
        let find = |name: &String| columns.iter().position(|column| column.name == *name);
        let key = primary_key.iter().map(find).collect::<Option<Vec<_>>>().filter(|key| !key.is_empty());
        let mut identity = self.identity(columns, key.as_deref());
        let has_lead = identity.no_keys.form == Form::Multiset && self.is_plain();
        let lead = Lead::among(columns, self.position(columns), split_by, &self.environment.codec_context.masks)
            .filter(|_| has_lead);
        identity.lead = lead.map(|lead| lead.position);
        let clock_shift = source.stored_time(0);
        let earlier = self.window_to_go_on_from(source.session(), &identity, clock_shift)?;
        let mut window = match earlier {
            Some(window) => window.clone(),
            None => self.new_window(source.session(), identity.no_keys.clone())?,
        };
        window.clock_shift = clock_shift;
        if window.is_coarse {
            identity.columns = (0..columns.len()).collect();
        }
        let signature =
            self.signature(identity.columns.iter().chain(&identity.lead).map(|position| &columns[*position]));
        window.set_identity(identity.no_keys.form, signature);

        let mut tracking = Tracking::default();
        let are_instants = window.keys.are_instants;
        let mut passed = Passed { lookback: self, source, identity: &identity, are_instants };
        // A user who starts from a lower value may know of a reset.
        if !self.is_at_the_last() {
            window.keys.samples = Samples::default();
        }
        passed.check_samples(&mut window, columns)?;
        if earlier.is_some() {
            let cutoff_ms = Stamp::now(None).epoch_ms - i64::from(self.bounds.lookback_seconds) * 1000;
            let closing = if is_resumed { Closing::default() } else { window.closing(cutoff_ms, &writers) };
            let is_lead_an_id = lead.is_some_and(|lead| lead.is_an_id);
            let rules = Rules { trust: self.trust(key.is_some()), may_repeat: self.bounds.may_repeat, is_lead_an_id };
            tracking.late = passed.find_late_rows(&mut window, &closing, rules)?;
        } else if self.reads_nulls_without_keys(passed.source.session())? {
            tracking.reads_nulls = true;
        } else if self.accepts_unread_rows() {
            window.adopt_nulls(&mut passed)?;
        }
        identity.no_keys.retention = window.retention(identity.no_keys.retention, !writers.is_empty());
        tracking.identity = Some(identity);
        Ok((tracking, Some(OpenWindow { window, writers })))
    }

    /// `key` has the positions of the primary key's columns, if they are all read.
    fn identity(&self, columns: &[Column], key: Option<&[usize]>) -> Identity {
        let Bounds { column, increment, .. } = self.bounds;
        let position = self.position(columns);
        let scale = if position.is_some() { Scale::of(column, increment.mode) } else { Scale::Unordered };
        let kind = position.map_or(ColumnType::Other, |position| columns[position].kind);
        let is_unique = scale == Scale::Numbers && key == Some(position.as_slice()) && is_whole(kind);
        let mut hashed: Vec<_> = (0..columns.len()).collect();
        // Two versions of a row have one key, so only their watermarks or their other columns tell them apart.
        if let Some(key) = key
            && (position.is_some() || increment.mode == IncrementMode::Append)
        {
            hashed.retain(|column| Some(*column) == position || key.contains(column));
        }
        let no_keys = Keys::new(self.form(is_unique, key.is_some()), self.retention(scale, is_unique));
        let mut sampled = Vec::new();
        if scale == Scale::Numbers && self.is_plain() {
            let others = columns.iter().enumerate().filter(|(other, _)| Some(*other) != position);
            let signed = others.map(|(other, column)| (other, self.signature([column].into_iter()) as u32));
            sampled.extend(signed.take(SAMPLED_COLUMNS));
        }
        let watermark = (position.unwrap_or_default(), kind);
        Identity { columns: hashed, watermark, scale, lead: None, sampled, no_keys }
    }

    /// Over another range, a query that groups or numbers its rows gives other ones.
    fn is_plain(&self) -> bool {
        match self.selection {
            Selection::Query(sql) => query_shape::obstacle(sql, &self.bounds.column.name).is_none(),
            Selection::Table { .. } => true,
        }
    }

    fn is_at_the_last(&self) -> bool {
        self.environment.options.start.as_ref().is_some_and(|start| start.is_at_the_last)
    }

    fn form(&self, is_unique: bool, has_key: bool) -> Form {
        if is_unique {
            Form::Runs
        } else if has_key || self.bounds.may_repeat {
            Form::Set
        } else {
            Form::Multiset
        }
    }

    fn retention(&self, scale: Scale, is_unique: bool) -> Retention {
        let span = if scale != Scale::Numbers {
            i64::from(self.bounds.lookback_seconds) * SECOND
        } else if self.bounds.lower.is_none() && !is_unique {
            // Nearly all rows of a first load are old, and their keys would slow each run of the next hour.
            0
        } else {
            i64::MAX
        };
        Retention::new(span, scale.grain())
    }

    /// Equal for two runs that give a row the same hash.
    fn signature<'c>(&self, columns: impl Iterator<Item = &'c Column>) -> u64 {
        let options = &self.environment.options;
        // An instant that is mapped to a string is spelled in the run's zone.
        let zone = |column: &Column| options.java_type(&column.name).map(|_| &options.time_zone);
        let described: Vec<_> = columns.map(|column| (&column.name, column.kind, zone(column))).collect();
        checksum::of_bytes(serde_json::json!(described).to_string().as_bytes())
    }

    fn trust(&self, has_key: bool) -> Trust {
        let Bounds { increment, may_repeat, .. } = self.bounds;
        let is_plain = self.is_plain();
        if has_key || (is_plain && *may_repeat) {
            Trust::Always
        } else if self.selection.table().is_some() && increment.mode == IncrementMode::LastModified {
            // A query often has a column that depends on the present time in only some of its rows.
            Trust::IfAnyMatches
        } else {
            Trust::Never
        }
    }

    fn window_to_go_on_from(
        &self,
        session: &mut dyn Session,
        identity: &Identity,
        clock_shift: i64,
    ) -> Result<Option<&Window>> {
        let Some(window) = self.earlier_window() else {
            if self.bounds.lower.is_some() {
                info!(
                    "No earlier run of these rows is known to have reached the last value, so rows below it are not looked for."
                );
            }
            return Ok(None);
        };
        if !self.is_at_the_last() && self.starts_below_all_rows(session)? {
            return Ok(None);
        }
        if !fits(window, identity, clock_shift) {
            self.note_table(OTHER_TYPE)?;
            return Ok(None);
        }
        Ok(Some(window))
    }

    /// Scripts start a first load from a value below all others, such as 0.
    fn starts_below_all_rows(&self, session: &mut dyn Session) -> Result<bool> {
        let passed = self.selection.relation(&self.bounds.is_passed(session));
        Ok(!session.has_rows(&passed)?)
    }

    fn new_window(&self, session: &mut dyn Session, no_keys: Keys) -> Result<Window> {
        let mut window = Window::new(self.bounds.lower.clone(), no_keys);
        if self.bounds.increment.mode == IncrementMode::LastModified {
            let highest = self.bounds.column.highest_value(session, self.selection)?;
            let highest = highest.and_then(|time| parse_moment(time.as_bytes()));
            window.is_coarse = highest.is_none_or(|time| time.clock.micros % SECOND == 0);
        }
        Ok(window)
    }

    /// For a run that has no keys: whether it reads the rows with NULL. Any that it leaves out are a loss.
    fn reads_nulls_without_keys(&self, session: &mut dyn Session) -> Result<bool> {
        if self.bounds.lower.is_none() {
            return Ok(true);
        }
        let nulls = self.selection.relation(&self.bounds.column.is_null());
        if !session.has_rows(&nulls)? {
            return Ok(false);
        }
        if self.bounds.may_repeat || self.starts_below_all_rows(session)? {
            return Ok(true);
        }
        self.note(changes::count(session, &nulls)?, NULL_WATERMARK)?;
        Ok(false)
    }

    fn accepts_unread_rows(&self) -> bool {
        self.environment.codec_context.losses.accepts(LossKind::UnreadRows, None)
    }

    pub(super) fn note_table(&self, loss: Loss) -> Result<()> {
        self.environment.codec_context.losses.note_table(self.title(), loss)
    }

    pub(super) fn note(&self, rows: u64, loss: Loss) -> Result<()> {
        self.environment.codec_context.losses.note_rows(self.title(), rows, loss)
    }

    fn title(&self) -> String {
        format!("{}, by {}", self.selection.title(), quoted(&self.bounds.column.name))
    }
}

fn is_whole(kind: ColumnType) -> bool {
    kind.is_integer() || matches!(kind, ColumnType::Decimal { scale: 0, .. })
}

/// Whether the keys of earlier runs mean the same as this run's. A change of the column's type can end that.
fn fits(window: &Window, identity: &Identity, clock_shift: i64) -> bool {
    let (earlier, now) = (&window.keys, &identity.no_keys);
    if earlier.retention.has_values() && earlier.highest().is_none() && earlier.floor() == i64::MIN {
        return true;
    }
    let (_, kind) = identity.watermark;
    let has_same_clock = match kind {
        ColumnType::TimestampTz => earlier.are_instants,
        ColumnType::Timestamp => !earlier.are_instants && window.clock_shift == clock_shift,
        _ => true,
    };
    has_same_clock && earlier.retention.grain == now.retention.grain
}

//! Reads the transactions between the tables' positions and a batch's end.

use std::collections::HashMap;
use std::sync::Arc;

use super::Tables;
use super::catalogue::Catalogue;
use super::forms::{Route, present_form};
use super::messages::{self, Message, Relation, Tuple};
use super::position::{Commit, Position};
use super::stream::{Received, Stream};
use crate::connectors::change_log::gap;
use crate::connectors::joint::TableError;
use crate::connectors::shared::sql::capture::{Capture, Form, LoggedTable, Values};
use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind};
use crate::formats::values::cells::Span;

const UNTOUCHED_VALUE: Loss = Loss::new(
    LossKind::Null,
    "an update has not touched a large value, which the log then lacks, so its history gets NULL. \
     Give the table REPLICA IDENTITY FULL, and the log has such values from then on",
);

const ATTACHED_ROWS: Loss = Loss::new(
    LossKind::UnreadRows,
    "it was attached as a partition, so the history lacks any rows that it had by then. A resync adds a new copy of all",
);

pub struct Batch<'a> {
    pub catalogue: &'a Catalogue,
    pub tables: Tables<'a>,
    pub end: &'a Position,
    /// Where the slot is.
    pub confirmed: u64,
}

/// Hands the changes of the present transaction to the tables that lack it.
struct Router<'a> {
    batch: &'a Batch<'a>,
    forms: Vec<Arc<dyn Form>>,
    /// By the id of a relation.
    routes: HashMap<u32, Vec<Route>>,
    /// `None` while it is past the batch's end.
    commit: Option<Commit>,
    old: Tuple,
    new: Tuple,
    old_spans: Vec<Span>,
    new_spans: Vec<Span>,
}

impl Batch<'_> {
    /// Where to read from.
    fn start(&self, capture: &Capture) -> Result<u64, TableError> {
        for (index, table) in self.tables.iter().enumerate().filter(|(index, _)| !capture.is_copied(*index)) {
            if table.position().is_some_and(|position| position.lsn < self.confirmed) {
                let cause = "the slot has moved past its position, as after a restore of the target, or when two jobs \
                             have one name";
                return Err(TableError::of(index)(gap(cause)));
            }
        }
        let oldest = self.tables.iter().filter_map(LoggedTable::position).map(|position| position.lsn).min();
        Ok(oldest.unwrap_or_default().max(self.confirmed))
    }

    fn note_attached_partitions(&self) -> Result<(), TableError> {
        for (index, (listed, table)) in self.catalogue.tables.iter().zip(self.tables).enumerate() {
            let Some((_, shape)) = table.start.as_ref().filter(|_| table.followed.keeps_history) else { continue };
            for leaf in listed.leaves().filter(|leaf| leaf.was_attached && !shape.leaves.contains(&leaf.id)) {
                let losses = &table.environment.codec_context.losses;
                losses.note_table(leaf.name.escape_debug(), ATTACHED_ROWS).map_err(TableError::of(index))?;
            }
        }
        Ok(())
    }

    /// Gives the position that it has reached.
    pub fn read(&self, mut stream: Stream, control: &Control, capture: &mut Capture) -> Result<Position, TableError> {
        let newest = self.tables.iter().filter_map(LoggedTable::position).max_by_key(|position| position.until);
        let newest = newest.ok_or_else(|| Error::internal("the log is read from nowhere"))?;
        let mut start = self.start(capture)?;
        self.note_attached_partitions()?;
        // A restored server has the slot as it was, and may since have logged other commits at the same positions.
        let may_be_restored = newest.server.started != self.end.server.started;
        if may_be_restored {
            start = self.confirmed;
        }
        stream.start(&self.end.slot, start, control)?;

        let mut router = Router::new(self);
        let mut reached = Position { last: newest.last, ..self.end.clone() };
        let mut last_before_newest = None;
        let mut is_in_transaction = false;
        loop {
            let bytes = match stream.next()? {
                Received::Reached(lsn) if lsn >= self.end.until && !is_in_transaction => break,
                Received::Reached(_) => continue,
                Received::Message(range) => &stream.client.socket.taken()[range],
            };
            let message = messages::parse(bytes, &mut router.old, &mut router.new);
            match message.ok_or_else(|| stream.client.socket.garbled("a change that breaks the protocol"))? {
                Message::Row { relation, has_old, has_new, is_update } => {
                    router.take_row(bytes, relation, [has_old, has_new, is_update], capture)?;
                }
                Message::Begin(commit) if commit.lsn >= self.end.until => break,
                Message::Begin(commit) => {
                    is_in_transaction = true;
                    if commit.lsn < newest.until {
                        last_before_newest = Some(commit);
                    } else {
                        reached.last = Some(commit);
                    }
                    let is_shown = self.end.snapshot.as_ref().is_some_and(|snapshot| snapshot.shows(commit.xid));
                    if !is_shown {
                        reached.lsn = reached.lsn.min(commit.lsn);
                    }
                    router.commit = Some(commit).filter(|_| is_shown);
                    capture.time = commit.time;
                }
                Message::Commit(after) => {
                    is_in_transaction = false;
                    if capture.is_full() && (newest.until..reached.lsn).contains(&after) {
                        capture.is_cut = true;
                        reached = Position { lsn: after, until: after, snapshot: None, ..reached };
                        break;
                    }
                }
                Message::Relation(relation) => router.learn(&relation),
                Message::Truncate(relations) => router.truncate(&relations, capture)?,
                Message::Other => {}
            }
        }
        if may_be_restored && !is_same_history(newest.last, last_before_newest, start) {
            return Err(gap("the source's log has other transactions than it had, as after a restore").into());
        }
        Ok(reached)
    }
}

/// `known` is the last commit before some position, and `found` the same as the log has it now, from `start` on.
fn is_same_history(known: Option<Commit>, found: Option<Commit>, start: u64) -> bool {
    match known {
        Some(known) if known.xid != 0 && known.lsn >= start => found == Some(known),
        Some(known) => found.is_none_or(|found| found.lsn <= known.lsn),
        None => true,
    }
}

impl<'a> Router<'a> {
    fn new(batch: &'a Batch) -> Self {
        Self {
            batch,
            forms: batch.tables.iter().map(|table| present_form(batch.catalogue, table)).collect(),
            routes: HashMap::new(),
            commit: None,
            old: Tuple::default(),
            new: Tuple::default(),
            old_spans: Vec::new(),
            new_spans: Vec::new(),
        }
    }

    fn learn(&mut self, relation: &Relation) {
        let Batch { catalogue, tables, .. } = self.batch;
        let had_it =
            |index: usize| tables[index].start.as_ref().is_some_and(|(_, shape)| shape.leaves.contains(&relation.id));
        let has_it =
            |index: &usize| catalogue.tables[*index].parts.iter().any(|part| part.id == relation.id) || had_it(*index);
        let route = |index| Route::new(relation, catalogue, index, &tables[index], &self.forms[index]);
        self.routes.insert(relation.id, (0..tables.len()).filter(has_it).map(route).collect());
    }

    #[inline]
    fn lacks_transaction(&self, table: usize, capture: &Capture) -> bool {
        let start = self.batch.tables[table].position();
        !capture.is_copied(table) && self.commit.zip(start).is_some_and(|(commit, start)| !start.covers(commit))
    }

    fn truncate(&self, relations: &[u32], capture: &mut Capture) -> Result<(), TableError> {
        for (index, listed) in self.batch.catalogue.tables.iter().enumerate() {
            let truncated = listed.leaves().filter(|leaf| relations.contains(&leaf.id)).count();
            if truncated == 0 || !self.lacks_transaction(index, capture) {
                continue;
            }
            let noted = if truncated < listed.leaves().count() {
                capture.lacks_changes(index, "one of its partitions was truncated")
            } else {
                capture.set_form(index, &self.forms[index]).and_then(|()| capture.truncate(index))
            };
            noted.map_err(TableError::of(index))?;
        }
        Ok(())
    }

    #[inline]
    fn take_row(
        &mut self,
        buffer: &[u8],
        relation: u32,
        [has_old, has_new, is_update]: [bool; 3],
        capture: &mut Capture,
    ) -> Result<(), TableError> {
        if has_old && has_new {
            // The old row has the large values of its identity.
            let Self { old, new, .. } = self;
            new.unchanged.retain(|column| {
                new.spans[*column] = old.spans.get(*column).copied().unwrap_or(Span::NULL);
                new.spans[*column] == Span::NULL
            });
        }
        for route in self.routes.get(&relation).into_iter().flatten() {
            let index = route.table;
            if !self.lacks_transaction(index, capture) {
                continue;
            }
            let table = &self.batch.tables[index];
            let mut take = || {
                if route.is_outdated && !table.followed.keeps_history {
                    return capture.lacks_changes(index, "DDL has changed its columns or its key");
                }
                capture.set_form(index, &route.form)?;
                let first = capture.records(index);
                let mut left_out = None;
                if has_old {
                    route.project(&self.old, &mut self.old_spans);
                }
                if has_new {
                    left_out = route.project(&self.new, &mut self.new_spans);
                }
                let [old, new] = [&self.old_spans, &self.new_spans].map(|spans| Values { buffer, spans });
                if is_update {
                    capture.update(index, Some(old).filter(|_| has_old), new)?;
                } else if has_new {
                    capture.insert(index, new)?;
                } else {
                    capture.delete(index, old)?;
                }
                match left_out {
                    Some(column) if table.followed.keeps_history => {
                        let losses = &table.environment.codec_context.losses;
                        losses.note_column(&route.form.columns()[column].name, UNTOUCHED_VALUE)
                    }
                    _ if table.followed.keeps_history => Ok(()),
                    None if !route.is_distrusted => Ok(()),
                    _ => capture.distrust_from(index, first),
                }
            };
            take().map_err(TableError::of(index))?;
        }
        Ok(())
    }
}

//! Reads the transactions between the tables' positions and a batch's end.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use super::Tables;
use super::dump::Dump;
use super::events::{self, Header, Kind, Parser};
use super::forms::Helper;
use super::position::{Files, Place, Position};
use super::routes::Routes;
use super::statements::{self, Statement};
use super::tables::Listed;
use crate::connectors::change_log::gap;
use crate::connectors::joint::TableError;
use crate::connectors::shared::sql::capture::{Capture, LoggedTable};
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::error::{Error, Result};

/// For some tables, how many records the capture had at some point.
type Counts = BTreeMap<usize, u64>;

#[derive(Default)]
struct Transaction {
    start: Place,
    is_xa: bool,
    xa_id: String,
    /// At its start, for the tables that it has changed.
    before: Counts,
    savepoints: HashMap<String, Counts>,
}

/// An XA transaction whose rows are captured, and that may yet be rolled back.
struct Prepared {
    start: Place,
    records: Vec<(usize, Range<u64>)>,
}

struct Reader<'a> {
    routes: Routes<'a>,
    /// For each table, where its target is. `None` for one that is copied.
    starts: Vec<Option<&'a Place>>,
    /// For each table: whether its target lacks what is read now.
    lacks: Vec<bool>,
    transaction: Transaction,
    prepared: HashMap<String, Prepared>,
    /// Whether the last event has ended a transaction.
    is_between_transactions: bool,
}

fn damaged() -> Error {
    Error::database("the binlog has an event that breaks its format")
}

/// Gives the position that it has reached.
pub fn read(
    listed: &[Listed],
    tables: Tables,
    files: &Files,
    end: Position,
    helper: &Arc<Helper>,
    capture: &mut Capture,
) -> Result<Position, TableError> {
    let known = Vec::from_iter(tables.iter().filter_map(LoggedTable::position));
    let newest = known.iter().copied().max_by(|one, other| one.place.cmp_with(&other.place));
    if newest.is_some_and(|newest| newest.place.cmp_with(&end.place).is_gt()) {
        return Err(Error::database("the snapshot lacks a commit that the binlog has already").transient().into());
    }
    let needed =
        |position: &&Position| position.prepared.clone().filter(|it| files.has(it)).unwrap_or(position.place.clone());
    let mut from = known.iter().map(needed).min_by(Place::cmp_with).unwrap_or(end.place.clone());
    if !files.has(&from) && from.cmp_with(&files.first()).is_lt() {
        // The check of the positions has shown that nothing is missing, unless it was purged since.
        known
            .iter()
            .try_for_each(|position| helper.with_client(|client| position.check_is_in(client, &end.server, files)))?;
        from = files.first();
    }
    let mut dump = Dump::start(&helper.login, &helper.control, Some(&end.server), from)?;
    let start_of = |index: usize| Some(&tables[index].position().filter(|_| !capture.is_copied(index))?.place);
    let starts = Vec::from_iter((0..tables.len()).map(start_of));
    let mut reader = Reader {
        routes: Routes::new(listed, tables, helper),
        lacks: vec![false; starts.len()],
        starts,
        transaction: Transaction::default(),
        prepared: HashMap::new(),
        is_between_transactions: true,
    };

    let parser = Parser::new();
    let mut reached = end;
    let mut is_past_all = false;
    while !(dump.begun.is_some() && dump.place.cmp_with(&reached.place).is_ge()) {
        let Some((header, body)) = dump.next()? else { break };
        if header.kind == events::FORMAT_DESCRIPTION
            && known.iter().any(|position| position.place.file == dump.place.file && position.begun != header.time)
        {
            return Err(gap("the binlog was begun anew, as after a reset or a restore").into());
        }
        if header.kind == events::ROTATE && dump.place.cmp_with(&reached.place).is_gt() {
            break;
        }
        if dump.place.file == reached.place.file {
            reached.begun = dump.begun.unwrap_or_default();
        }
        if !is_past_all {
            reader.note_place(&dump.place);
            is_past_all = newest.is_none_or(|newest| newest.place.cmp_with(&dump.place).is_lt());
        }
        reader.take(&parser, header, &dump.client.packets.socket.taken()[body], &dump.place, capture)?;
        if reader.is_between_transactions && is_past_all && capture.is_full() {
            capture.is_cut = true;
            let gtids = newest.map(|newest| newest.gtids.clone()).unwrap_or_default();
            reached = Position { place: dump.place.clone(), begun: dump.begun.unwrap_or_default(), gtids, ..reached };
        }
    }
    // A server that shuts down ends its dumps as if they were whole.
    if dump.place.cmp_with(&reached.place).is_lt() {
        return Err(Error::connection("the server has ended its binlog early").of_the_network().into());
    }
    for Prepared { start, records } in reader.prepared.into_values() {
        records.into_iter().for_each(|(table, records)| capture.take_back(table, records));
        reached.prepared = reached.prepared.into_iter().chain([start]).min_by(Place::cmp_with);
    }
    Ok(reached)
}

impl Reader<'_> {
    /// `place` is the end of the event that comes next.
    fn note_place(&mut self, place: &Place) {
        for (lacks, start) in self.lacks.iter_mut().zip(&self.starts) {
            *lacks = start.is_some_and(|start| start.cmp_with(place).is_lt());
        }
    }

    #[inline]
    fn take(
        &mut self,
        parser: &Parser,
        header: Header,
        body: &[u8],
        place: &Place,
        capture: &mut Capture,
    ) -> Result<(), TableError> {
        self.is_between_transactions = false;
        match header.meaning() {
            Kind::Rows(change) => {
                let Self { routes, transaction, lacks, starts, .. } = self;
                // Whether the target has an XA transaction shows only at its commit.
                let is_wanted = |table: usize| lacks[table] || (transaction.is_xa && starts[table].is_some());
                routes.take_rows(header, change, body, &is_wanted, &mut transaction.before, capture)?;
            }
            Kind::TableMap => self.routes.learn(parser, body).ok_or_else(damaged)?,
            Kind::Gtid => {
                let Transaction { start, is_xa, before, savepoints, .. } = &mut self.transaction;
                (capture.time, *is_xa) = header.transaction(body);
                start.file.clone_from(&place.file);
                start.offset = place.offset.saturating_sub(header.length.into());
                before.clear();
                savepoints.clear();
                self.routes.forget_if_many();
            }
            Kind::Commit => self.is_between_transactions = true,
            Kind::Query => {
                let (schema, text) = parser.query(header, body).ok_or_else(damaged)?;
                self.take_statement(statements::classify(&schema, &text), &text, capture)?;
            }
            Kind::XaPrepare => {
                let Transaction { start, xa_id, before, .. } = &self.transaction;
                let records = before.iter().map(|(table, first)| (*table, *first..capture.records(*table))).collect();
                let is_one_phase = body.first() == Some(&1);
                self.prepared.insert(xa_id.clone(), Prepared { start: start.clone(), records });
                if is_one_phase {
                    self.take_statement(Statement::XaCommit(xa_id.clone()), b"", capture)?;
                }
                self.is_between_transactions = true;
            }
            Kind::Payload => self.take_payload(parser, body, place, capture)?,
            Kind::Load => self.all_lack_changes("a LOAD DATA was logged as a statement", capture)?,
            Kind::Unknown => {
                self.all_lack_changes("the binlog has an incident or an event of an unknown kind", capture)?
            }
            Kind::Idle => {}
        }
        Ok(())
    }

    fn take_payload(
        &mut self,
        parser: &Parser,
        body: &[u8],
        place: &Place,
        capture: &mut Capture,
    ) -> Result<(), TableError> {
        let payload = parser.payload(body).ok_or_else(damaged)?;
        let mut inner = payload.decompressed().map_err(|_| damaged())?;
        let mut event = vec![0; events::HEADER_BYTES];
        while inner.has_data_left().map_err(|_| damaged())? {
            inner.read_exact(&mut event[..events::HEADER_BYTES]).map_err(|_| damaged())?;
            let is_sound = |header: &Header| {
                (events::HEADER_BYTES..MAX_ROW_BYTES).contains(&(header.length as usize))
                    && !matches!(header.meaning(), Kind::Payload)
            };
            let header = Header::parse(&event).filter(is_sound).ok_or_else(damaged)?;
            event.resize(header.length as usize, 0);
            inner.read_exact(&mut event[events::HEADER_BYTES..]).map_err(|_| damaged())?;
            self.take(parser, header, &event[events::HEADER_BYTES..], place, capture)?;
        }
        Ok(())
    }

    fn take_statement(&mut self, statement: Statement, text: &[u8], capture: &mut Capture) -> Result<(), TableError> {
        let transaction = &mut self.transaction;
        match statement {
            Statement::Harmless => {}
            Statement::Commit => self.is_between_transactions = true,
            // The log has what is rolled back only if the transaction has also changed a table without transactions.
            Statement::Rollback => transaction.roll_back_to(&Counts::new(), capture),
            Statement::RollbackTo(name) => {
                transaction.roll_back_to(transaction.savepoints.get(&name).unwrap_or(&Counts::new()), capture);
            }
            Statement::Savepoint(name) => {
                let counts = transaction.before.keys().map(|table| (*table, capture.records(*table))).collect();
                transaction.savepoints.insert(name, counts);
            }
            Statement::XaStart => transaction.is_xa = true,
            Statement::XaEnd(id) => transaction.xa_id = id,
            Statement::XaRollback(id) => {
                let records = self.prepared.remove(&id).into_iter().flat_map(|prepared| prepared.records);
                records.for_each(|(table, records)| capture.take_back(table, records));
            }
            Statement::XaCommit(id) => match self.prepared.remove(&id) {
                Some(Prepared { records, .. }) => {
                    let known = records.into_iter().filter(|(table, _)| !self.lacks[*table]);
                    known.for_each(|(table, records)| capture.take_back(table, records));
                }
                None => self.all_lack_changes("an XA transaction was prepared before the log was read", capture)?,
            },
            statement => {
                for table in (0..self.lacks.len()).filter(|table| self.lacks[*table]) {
                    self.routes.take_statement(table, &statement, text, capture).map_err(TableError::of(table))?;
                }
            }
        }
        Ok(())
    }

    fn all_lack_changes(&self, reason: &'static str, capture: &mut Capture) -> Result<(), TableError> {
        let mut tables = (0..self.lacks.len()).filter(|table| self.lacks[*table]);
        tables.try_for_each(|table| capture.lacks_changes(table, reason).map_err(TableError::of(table)))
    }
}

impl Transaction {
    fn roll_back_to(&self, savepoint: &Counts, capture: &mut Capture) {
        for (table, before) in &self.before {
            capture.take_back(*table, *savepoint.get(table).unwrap_or(before)..capture.records(*table));
        }
    }
}

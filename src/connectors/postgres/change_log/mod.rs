//! Change capture by logical decoding, with `pgoutput`, one slot and one publication for each job.
//!
//! A batch ends at an ordinary snapshot, and takes just the transactions which that shows. So a copy needs no snapshot
//! of the slot's, and a row that the log has only in part can be read as it is at the batch's end.

mod catalogue;
mod forms;
mod messages;
mod needs;
mod position;
mod publication;
mod rereading;
mod slot;
mod stream;
mod transactions;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tracing::warn;

use self::catalogue::{Catalogue, Shape};
use self::position::{Position, Server, parse_lsn};
use self::slot::Slot;
use self::stream::Stream;
use super::client::Client;
use super::known_tables::KnownTables;
use super::login::Login;
use super::source::{BEGIN, PostgresDriver};
use crate::connectors::change_log::{Need, Subscription, gap};
use crate::connectors::joint::TableError;
use crate::connectors::shared::folders::lock::Waiting;
use crate::connectors::shared::login::DatabaseSpec;
use crate::connectors::shared::sql::capture::{Capture, Log, LoggedTable};
use crate::connectors::shared::sql::postgres::session::NO_IDLE_TIMEOUT;
use crate::connectors::shared::sql::source::Driver;
use crate::connectors::shared::sql::{Session, text};
use crate::connectors::shared::wait;
use crate::connectors::{Environment, RunContext, Wanted};
use crate::data::control::Control;
use crate::data::error::{Error, Result, quoted};
use crate::formats::checksum;

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
const LOOKS_BEFORE_A_NOTICE: u32 = 250;

/// Any that has written, and that later ones have overtaken.
const OLD_TRANSACTIONS: &str = "txid_snapshot_xip(txid_current_snapshot())";

type Tables<'a> = &'a [LoggedTable<PostgresLog>];

pub struct PostgresLog {
    driver: PostgresDriver,
    /// It has the job's lock, and from `fix_end` to the end of `read` the batch's snapshot.
    client: Client,
    /// That of the slot and of the publication.
    name: String,
    is_dry: bool,
    environment: Environment,
    /// The rest is set as the batch goes on.
    catalogue: Catalogue,
    slot: Option<Slot>,
    stream: Option<Stream>,
    server: Server,
    end: Position,
    /// Set if no table has a position yet: where the log ended once its temporary slot was there.
    first_lsn: Option<u64>,
    /// What to remove unless the batch commits.
    has_made_publication: bool,
    has_made_slot: bool,
}

/// Waits until no other run of the job has its lock, which lasts as long as the connection.
fn take_lock(client: &mut Client, name: &str, control: &Control) -> Result<()> {
    let id = checksum::of_bytes(name.as_bytes()).cast_signed();
    let mut waiting = Waiting::default();
    while text(&client.first_row(&format!("SELECT pg_catalog.pg_try_advisory_lock({id})"))?, 0) != "t" {
        waiting.pause(&format!("the replication slot {name}"), control)?;
    }
    Ok(())
}

pub fn unsubscribe(spec: &DatabaseSpec, name: &str, context: &RunContext) -> Result<Vec<String>> {
    let mut client = Client::for_rows(&Login::new(spec, context)?, &context.control, None)?;
    take_lock(&mut client, name, &context.control)?;
    let mut dropped = Vec::new();
    if slot::drop(&mut client, name, &context.control)? {
        dropped.push(format!("the replication slot {name}"));
    }
    if publication::drop(&mut client, name)? {
        dropped.push(format!("the publication {name}"));
    }
    Ok(dropped)
}

impl PostgresLog {
    fn stream(&mut self) -> Result<&mut Stream> {
        let stream = self.stream.take().map_or_else(|| Stream::connect(&self.driver.login, &self.environment), Ok)?;
        Ok(self.stream.insert(stream))
    }

    /// `FALSE` ends the wait.
    fn wait_while(&mut self, condition: &str, what: &str) -> Result<()> {
        for look in 0.. {
            if text(&self.client.first_row(&format!("SELECT {condition}"))?, 0) != "t" {
                break;
            }
            if look == LOOKS_BEFORE_A_NOTICE {
                warn!("Waiting for {what}.");
            }
            wait::pause(&self.environment.context.control, BETWEEN_LOOKS)?;
        }
        Ok(())
    }

    fn remove_what_it_has_made(&self) -> Result<()> {
        let control = std::sync::Arc::default();
        let mut client = Client::for_rows(&self.driver.login, &control, None)?;
        if self.has_made_slot {
            slot::drop(&mut client, &self.name, &control)?;
        }
        if self.has_made_publication {
            publication::drop(&mut client, &self.name)?;
        }
        Ok(())
    }
}

impl Log for PostgresLog {
    type Driver = PostgresDriver;
    type Position = Position;
    type Shape = Shape;

    fn connect(
        database: &DatabaseSpec,
        subscriber: &str,
        wanted: &Wanted,
        is_dry: bool,
        environment: &Environment,
    ) -> Result<Self> {
        let (driver, mut client) = PostgresDriver::connect(database, wanted, environment)?;
        needs::check_connection(&mut client)?;
        if !is_dry {
            take_lock(&mut client, subscriber, &environment.context.control)?;
        }
        Ok(Self {
            driver,
            client,
            name: subscriber.to_owned(),
            is_dry,
            environment: environment.clone(),
            catalogue: Catalogue::default(),
            slot: None,
            stream: None,
            server: Server::default(),
            end: Position::default(),
            first_lsn: None,
            has_made_publication: false,
            has_made_slot: false,
        })
    }

    fn start_over(&mut self) -> Result<(&PostgresDriver, &mut Client)> {
        if self.client.is_in_transaction {
            self.client.run("ROLLBACK")?;
        }
        Ok((&self.driver, &mut self.client))
    }

    fn inspect(&mut self, tables: Tables) -> Result<Vec<Need>, TableError> {
        self.client.known = KnownTables::default();
        self.catalogue = Catalogue::read(&mut self.client, &self.name, tables)?;
        self.slot = Slot::find(&mut self.client, &self.name)?;
        if !self.is_dry {
            publication::withdraw_harmful(&mut self.client, &self.name, &self.catalogue)?;
        }
        let mut needs = needs::of_tables(&mut self.client, &self.catalogue, tables)?;
        let is_first = tables.iter().all(|table| table.start.is_none());
        let new_slots = if is_first && self.first_lsn.is_none() { 1 + u32::from(self.slot.is_none()) } else { 0 };
        let of_server = needs::of_server(&mut self.client, &self.name, &self.catalogue, new_slots)?;
        if of_server.is_empty() {
            self.server = self.stream()?.identify()?;
        }
        // Publishing a table comes last, once it has an identity.
        needs.extend(of_server);
        Ok(needs)
    }

    fn check_is_same_log(&mut self, tables: Tables) -> Result<()> {
        if self.slot.as_ref().is_some_and(|slot| !slot.is_of_this_database) {
            return Err(Error::invalid(format!("the replication slot {} is of another database", self.name))
                .hint("Give the job another {name}"));
        }
        let is_published = self.catalogue.tables.iter().flat_map(|table| &table.parts).any(|part| part.entry.is_some());
        if self.slot.is_some()
            && !is_published
            && self.catalogue.publication.as_ref().is_some_and(|it| !it.tables.is_empty())
            && tables.iter().all(|table| table.followed.start.is_none())
        {
            return Err(Error::invalid(format!(
                "the replication slot {} is that of a job with other tables",
                self.name
            ))
            .hint("Give this job another {name}, or end the other with --drop-state"));
        }
        let Some(newest) = tables.iter().filter_map(LoggedTable::position).max_by_key(|position| position.until) else {
            return Ok(());
        };
        newest.server.check_is(&self.server)?;
        if newest.until > self.server.flushed {
            return Err(gap("the source's log ends before the job's position, as after a restore"));
        }
        if newest.slot != self.name {
            let old = quoted(&newest.slot);
            return Err(gap(format_args!(
                "the job's name or target has changed, and it no longer uses the slot {old}"
            ))
            .and("Drop that slot and its publication, which would hold back the log"));
        }
        match &self.slot {
            None => Err(gap(format_args!("the replication slot {} is gone", self.name))),
            Some(slot) if slot.is_lost => {
                Err(gap(format_args!("the server has removed log that the replication slot {} needs", self.name)))
            }
            Some(_) if self.catalogue.publication.is_none() => {
                Err(gap(format_args!("the publication {} is gone", self.name)))
            }
            Some(_) => Ok(()),
        }
    }

    fn subscribe(&mut self, tables: Tables) -> Result<()> {
        self.has_made_publication |= self.catalogue.publication.is_none();
        let has_published = publication::publish(&mut self.client, &self.name, &self.catalogue)?;
        if has_published {
            self.catalogue = Catalogue::read(&mut self.client, &self.name, tables)?;
        }
        if self.first_lsn.is_none() && tables.iter().all(|table| table.start.is_none()) {
            for other in slot::namesakes(&mut self.client, &self.name)? {
                warn!(
                    "The slot {} is that of a job with this name and another target. Unless that still runs, drop it.",
                    quoted(&other)
                );
            }
            if self.client.has_rows(OLD_TRANSACTIONS)? {
                warn!("Creating the replication slot {}, which waits for all open transactions.", self.name);
            }
            self.stream()?.create_temporary_slot()?;
            self.first_lsn = Some(parse_lsn(text(&self.client.first_row("SELECT pg_current_wal_flush_lsn()")?, 0))?);
        }
        Ok(())
    }

    fn shapes(&mut self, tables: Tables) -> Result<Vec<Shape>> {
        if self.client.is_in_transaction {
            return Ok(Catalogue::read(&mut self.client, &self.name, tables)?.shapes(tables));
        }
        Ok(self.catalogue.shapes(tables))
    }

    fn can_go_on(&self, index: usize, table: &LoggedTable<Self>) -> bool {
        let Some((_, earlier)) = &table.start else { return false };
        if table.followed.keeps_history {
            return self.catalogue.shape(index, table, u32::MAX).lineage == earlier.lineage;
        }
        // Partitions that are newer than all that it had are read by themselves.
        self.catalogue.shape(index, table, earlier.newest_part) == *earlier
    }

    /// The log lacks what a transaction wrote before its table was published, so the snapshot must show all of those.
    fn before_copy(&mut self, tables: &[usize]) -> Result<()> {
        let ids = tables.iter().flat_map(|table| &self.catalogue.tables[*table].parts).map(|part| part.id.to_string());
        let writers = self.client.rows(&format!(
            "SELECT DISTINCT quote_literal(virtualtransaction) FROM pg_catalog.pg_locks
             WHERE relation IN ({}) AND granted AND mode = 'RowExclusiveLock'
               AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())",
            Vec::from_iter(ids).join(", ")
        ))?;
        if writers.is_empty() {
            return Ok(());
        }
        let writers = Vec::from_iter(writers.iter().map(|row| text(row, 0))).join(", ");
        // One that has been prepared meanwhile has no process.
        let are_open = format!(
            "EXISTS (SELECT FROM pg_catalog.pg_locks WHERE virtualtransaction IN ({writers}) AND locktype = 'relation')"
        );
        self.wait_while(&are_open, "the open transactions that have written to the tables")
    }

    fn fix_end(&mut self, of_snapshot: Option<&str>) -> Result<()> {
        let mut steps = vec![BEGIN.to_owned()];
        steps.extend(of_snapshot.map(|name| format!("SET TRANSACTION SNAPSHOT {}", self.client.quote_text(name))));
        steps.push(NO_IDLE_TIMEOUT.to_owned());
        steps
            .push("SELECT txid_current_snapshot(), pg_current_wal_insert_lsn(), pg_current_wal_flush_lsn()".to_owned());
        let row = self.client.rows_of_all(&steps)?.pop().unwrap_or_default();
        let until = parse_lsn(text(&row, 1))?;
        let snapshot = Some(text(&row, 0).parse()?);
        self.end =
            Position { slot: self.name.clone(), server: self.server.clone(), lsn: until, until, snapshot, last: None };
        if parse_lsn(text(&row, 2))? < until {
            // Only log that is on disk can be read, and a commit has the server write it soon.
            self.stream()?.client.run("SELECT txid_current()")?;
            let is_behind = format!("pg_current_wal_flush_lsn() < '{}'", text(&row, 1));
            self.wait_while(&is_behind, "the server to write its log")?;
        }
        Ok(())
    }

    fn read(&mut self, tables: Tables, capture: &mut Capture) -> Result<Position, TableError> {
        let position = match self.first_lsn {
            Some(lsn) => self.end.clone().first_after(lsn),
            None => {
                let confirmed = self.slot.as_ref().map_or(u64::MAX, |slot| slot.confirmed);
                let stream = self.stream.take().ok_or_else(|| Error::internal("the log is read without a stream"))?;
                let batch = transactions::Batch { catalogue: &self.catalogue, tables, end: &self.end, confirmed };
                let position = batch.read(stream, &self.environment.context.control, capture)?;
                rereading::read_again(&mut self.client, &self.catalogue, tables, capture)?;
                position
            }
        };
        self.client.run("ROLLBACK")?;
        Ok(position)
    }
}

impl Subscription for PostgresLog {
    fn secure(&mut self) -> Result<()> {
        if self.first_lsn.is_none() {
            return Ok(());
        }
        slot::drop(&mut self.client, &self.name, &self.environment.context.control)?;
        self.has_made_slot = true;
        let name = self.name.clone();
        self.stream()?.keep_temporary_slot(&name)
    }

    fn keep(&mut self) {
        self.has_made_slot = false;
        self.has_made_publication = false;
    }

    fn acknowledge(&mut self, positions: &[&Value]) -> Result<u64> {
        let lsns = positions.iter().map(|position| Ok(Position::deserialize(*position).map_err(Error::internal)?.lsn));
        let oldest = lsns.collect::<Result<BTreeSet<_>>>()?.pop_first().unwrap_or_default();
        self.stream = None;
        let held = slot::advance(&mut self.client, &self.name, oldest, &self.environment.context.control)?;
        publication::withdraw_unused(&mut self.client, &self.name, &self.catalogue)?;
        Ok(held)
    }
}

impl Drop for PostgresLog {
    fn drop(&mut self) {
        if (self.has_made_slot || self.has_made_publication)
            && let Err(error) = self.remove_what_it_has_made()
        {
            warn!("The slot or the publication {} may be left at the source: {error}", self.name);
        }
    }
}

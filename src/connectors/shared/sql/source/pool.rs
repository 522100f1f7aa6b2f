//! The connections of one snapshot, which the readers of all its tables take in turn.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::Driver;
use super::reader::{OpenTable, SqlReader};
use crate::connectors::{Environment, Reader};
use crate::data::batch::Deliver;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::lookback::Keys;

const BETWEEN_STOP_CHECKS: Duration = Duration::from_millis(50);

pub struct Pool<D: Driver> {
    driver: Arc<D>,
    state: Mutex<State<D::Connection>>,
    has_changed: Condvar,
    /// That of the whole job.
    control: Arc<Control>,
}

struct State<Connection> {
    idle: Vec<Connection>,
    /// With those that are in use.
    size: usize,
}

impl<D: Driver> Pool<D> {
    pub fn new(driver: Arc<D>, idle: Vec<D::Connection>, control: Arc<Control>) -> Self {
        Self { driver, state: Mutex::new(State { size: idle.len(), idle }), has_changed: Condvar::new(), control }
    }

    pub fn size(&self) -> usize {
        lock(&self.state).size
    }

    fn take(&self, control: &Control) -> Result<D::Connection> {
        let mut state = lock(&self.state);
        loop {
            control.check()?;
            if let Some(connection) = state.idle.pop() {
                return Ok(connection);
            }
            if state.size == 0 {
                return Err(Error::connection("the snapshot has ended with its last connection"));
            }
            state = self.has_changed.wait_timeout(state, BETWEEN_STOP_CHECKS).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn give_back(&self, connection: D::Connection) {
        lock(&self.state).idle.push(connection);
        self.has_changed.notify_one();
    }

    /// A connection that has failed may be in the middle of a result. Until it closes, it keeps the snapshot joinable.
    fn replace(&self, failed: D::Connection) {
        let fresh = if self.control.is_stopped() { None } else { self.driver.rejoin() };
        drop(failed);
        match fresh {
            Some(connection) => self.give_back(connection),
            None => lock(&self.state).size -= 1,
        }
    }

    pub fn with_connection<T>(&self, work: impl FnOnce(&mut D::Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.take(&self.control)?;
        let outcome = work(&mut connection);
        if outcome.is_ok() {
            self.give_back(connection);
        } else {
            self.replace(connection);
        }
        outcome
    }

    pub fn confirm(&self) -> Result<()> {
        lock(&self.state).idle.iter_mut().try_for_each(|connection| self.driver.confirm_snapshot(connection))
    }
}

pub struct PooledReader<D: Driver> {
    pub pool: Arc<Pool<D>>,
    pub table: Arc<OpenTable<D>>,
    pub environment: Environment,
    /// Of the last split that it has read.
    pub keys: Option<Keys>,
}

impl<D: Driver> Reader for PooledReader<D> {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let connection = self.pool.take(&self.environment.context.control)?;
        let mut reader = SqlReader::new(connection, &self.table, &self.environment);
        let mut outcome = reader.read(split, deliver);
        // The table may be committed before the job has read the others.
        if outcome.is_ok() && self.table.driver.may_reach_unlocked_tables(&self.table.scan) {
            outcome = reader.confirm_snapshot();
        }
        self.keys = reader.take_keys();
        if outcome.is_ok() {
            self.pool.give_back(reader.connection);
        } else {
            self.pool.replace(reader.connection);
        }
        outcome
    }

    fn take_keys(&mut self) -> Option<Keys> {
        self.keys.take()
    }

    fn rejoin(&mut self) -> bool {
        self.pool.size() > 0
    }
}

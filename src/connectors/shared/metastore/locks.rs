//! The exclusive lock on a table, which Iceberg's Java library takes around each commit.

use std::time::{Duration, Instant};

use super::access::Access;
use super::client::Metastore;
use super::name::HiveTable;
use super::thrift::{Struct, Value};
use crate::connectors::shared::wait;
use crate::data::error::{Error, Result};

const EXCLUSIVE: i32 = 3;
const OF_A_TABLE: i32 = 2;
const ACQUIRED: i64 = 1;
const WAITING: i64 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct LockId(i64);

impl LockId {
    fn request(self) -> Struct {
        Struct::new().with(1, Struct::new().with(1, self.0))
    }
}

impl Metastore {
    /// `holder` shows in SHOW LOCKS, and lets [`Self::unlock_all_of`] find the lock after a crash.
    pub fn lock(&mut self, name: &HiveTable, holder: &str, access: &Access) -> Result<LockId> {
        let table = Struct::new().with(1, EXCLUSIVE).with(2, OF_A_TABLE).with(3, &name.database).with(4, &name.name);
        let host = nix::unistd::gethostname().unwrap_or_default().display().to_string();
        let request = Struct::new().with(1, vec![table]).with(3, &access.hadoop.user).with(4, &host).with(5, holder);
        let reply = self.call("lock", Struct::new().with(1, request));
        let reply = reply.map_err(|error| {
            error.and("If it has no tables for locks, give all writers iceberg.engine.hive.lock-enabled=false")
        })?;
        let lock = LockId(reply.part(0).number(1));
        match self.await_lock(lock, reply.part(0).number(2), access) {
            Ok(()) => Ok(lock),
            Err(error) => {
                // A request that stays in the queue holds up every later one, until the Metastore times it out.
                let _ = self.unlock(lock);
                Err(error)
            }
        }
    }

    fn await_lock(&mut self, lock: LockId, mut state: i64, access: &Access) -> Result<()> {
        let control = &access.context.control;
        let seconds = control.lock_wait_seconds();
        let end = Instant::now() + Duration::from_secs(seconds.into());
        let mut pause = FIRST_PAUSE;
        while state == WAITING && Instant::now() < end {
            wait::pause(control, pause)?;
            pause = LONGEST_PAUSE.min(pause * 2);
            state = self.call("check_lock", lock.request())?.part(0).number(2);
        }
        if state == ACQUIRED {
            return Ok(());
        }
        Err(Error::database(format!("another writer has held its lock in the Metastore for {seconds} seconds"))
            .hint("SHOW LOCKS in Hive names it. To wait longer, raise {safeguards.wait_for_lock_seconds}"))
    }

    /// Fails if the Metastore has timed the lock out.
    pub fn renew_lock(&mut self, lock: LockId) -> Result<()> {
        self.call("heartbeat", lock.request()).map(drop)
    }

    pub fn unlock(&mut self, lock: LockId) -> Result<()> {
        self.call("unlock", lock.request()).map(drop)
    }

    pub fn unlock_all_of(&mut self, name: &HiveTable, holder: &str) -> Result<()> {
        let request = Struct::new().with(1, &name.database).with(2, &name.name);
        let reply = self.call("show_locks", Struct::new().with(1, request))?;
        let mut own = reply.part(0).list(1).iter().map(Value::as_struct).filter(|lock| lock.text(13) == holder);
        own.try_for_each(|lock| self.unlock(LockId(lock.number(1))))
    }
}

//! Stands between Ladle and a test's database, to freeze a run at its commit.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use super::database::Database;
use super::relay::{Link, Relay};
use super::wait::wait_until;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lose {
    /// The database never hears of the commit.
    Commit,
    /// The database commits, and Ladle never hears of it.
    Reply,
}

/// Only the first COMMIT is touched.
pub struct CommitTrap {
    pub relay: Relay,
    is_frozen: Arc<AtomicBool>,
}

impl CommitTrap {
    pub fn start(database: &Database, lose: Lose) -> Self {
        let port = database.port();
        Self::routing(move || port, lose)
    }

    /// `route` gives the server's port for each new connection.
    pub fn routing(route: impl FnMut() -> u16 + Send + 'static, lose: Lose) -> Self {
        let (committing, is_frozen) = (OnceLock::<Arc<Link>>::new(), Arc::new(AtomicBool::new(false)));
        let freezes = Arc::clone(&is_frozen);
        let relay = Relay::routing(route, move |chunk| {
            let is_lost = match chunk.is_commit() && committing.set(Arc::clone(chunk.link)).is_ok() {
                true => lose == Lose::Commit,
                false => !chunk.is_request && committing.get().is_some_and(|link| Arc::ptr_eq(link, chunk.link)),
            };
            freezes.fetch_or(is_lost, SeqCst);
            !is_lost
        });
        Self { relay, is_frozen }
    }

    pub fn wait_until_frozen(&self) {
        wait_until("the run reaches its commit", || self.is_frozen.load(SeqCst));
    }
}

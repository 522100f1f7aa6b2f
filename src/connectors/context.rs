//! What a run gets from its front end, beside the spec.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::joint::SharedSnapshot;
use super::postgres;
use crate::bridge::{Java, Launch};
use crate::data::context::UserContext;
use crate::data::control::Control;
use crate::data::shared::Shared;

/// It dereferences to its `user`, which is all that storage needs.
#[derive(Clone)]
pub struct RunContext {
    pub user: Shared<UserContext>,
    pub control: Arc<Control>,
    pub java: Java,
    /// Set for runs that all read one database under one login: a small table is read sooner than a connection is made.
    pub spare_connections: Option<Arc<SpareConnections>>,
    /// Set for a table that is read from a snapshot which it shares with others, with its number there.
    pub shared_snapshot: Option<(Arc<dyn SharedSnapshot>, usize)>,
    /// Set for tables that share their rate limits: the time by which those allow all batches so far.
    pub shared_pace: Option<Arc<Mutex<Instant>>>,
    /// Set by a try whose target has code that cannot run in an XA transaction, for the tries that follow.
    pub avoids_xa: Arc<AtomicBool>,
}

/// Idle connections that one run has left for the next.
#[derive(Default)]
pub struct SpareConnections {
    pub(super) postgres: Mutex<Vec<postgres::Client>>,
}

impl RunContext {
    pub fn new(user: UserContext) -> Self {
        Self {
            user: user.into(),
            control: Arc::default(),
            java: Java::default(),
            spare_connections: None,
            shared_snapshot: None,
            shared_pace: None,
            avoids_xa: Arc::default(),
        }
    }

    /// For a run that may do whatever its process may.
    pub fn of_this_process() -> Self {
        Self::new(UserContext::of_this_process())
    }

    /// How to reach the child JVM that has this class path. A `time_zone` of `None` leaves the machine's.
    pub(super) fn launch<'a>(&'a self, class_path: &'a [PathBuf], time_zone: Option<&'a str>) -> Launch<'a> {
        Launch { class_path, time_zone, java: &self.java, user: &self.user, control: &self.control }
    }

    /// For cleaning up. The control of a run that has failed or was stopped refuses new connections.
    pub fn with_new_control(&self) -> Self {
        Self { control: Arc::default(), ..self.clone() }
    }
}

impl Deref for RunContext {
    type Target = UserContext;

    fn deref(&self) -> &UserContext {
        &self.user
    }
}

impl DerefMut for RunContext {
    fn deref_mut(&mut self) -> &mut UserContext {
        &mut self.user
    }
}

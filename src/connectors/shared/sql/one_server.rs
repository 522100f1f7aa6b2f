//! Keeps the connections of a run on one server, where a proxy, a floating address or a list of hosts leads to several.

use std::sync::{Arc, OnceLock};

use crate::data::error::{Error, Result};

/// A balancer that takes its servers in turn comes back to each within a few connections.
const MOST_TRIES: usize = 8;

/// The server that the first connection has reached. Clones share it.
#[derive(Clone, Default)]
pub struct OneServer(Arc<OnceLock<String>>);

impl OneServer {
    pub fn named(name: &str) -> Self {
        Self(Arc::new(OnceLock::from(name.to_owned())))
    }

    /// `None` before the first connection.
    pub fn name(&self) -> Option<&str> {
        self.0.get().map(String::as_str)
    }

    /// Calls `connect`, which gives a connection and its server's name, until that is this server. `None` if it never is.
    pub fn find<C>(&self, mut connect: impl FnMut() -> Result<(C, String)>) -> Result<Option<C>> {
        for _ in 0..MOST_TRIES {
            let (connection, name) = connect()?;
            if *self.0.get_or_init(|| name.clone()) == name {
                return Ok(Some(connection));
            }
        }
        Ok(None)
    }

    /// Like [`Self::find`], but another server is an error. It is transient, since a new run can use that server.
    pub fn connect<C>(&self, connect: impl FnMut() -> Result<(C, String)>) -> Result<C> {
        self.find(connect)?.ok_or_else(|| {
            let name = self.name().unwrap_or_default().escape_debug();
            Error::connection(format!("the URL now leads to another server than {name}, on which the run began"))
                .and("Name one server in the URL")
                .transient()
        })
    }
}

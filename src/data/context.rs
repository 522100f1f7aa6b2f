//! What a run gets from its front end, beside the spec.

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::control::Control;
use super::secret::Secrets;
use super::tickets::{HdfsLogin, Tickets};

#[derive(Clone)]
pub struct RunContext {
    pub secrets: Secrets,
    pub local_access: LocalAccess,
    pub hdfs_login: HdfsLogin,
    /// For a database that wants Kerberos.
    pub users_tickets: Option<Arc<dyn Tickets>>,
    /// Only for a database whose spec asks for them.
    pub servers_tickets: Option<Arc<dyn Tickets>>,
    pub control: Arc<Control>,
    pub java: Java,
    /// The URLs in S3 under which a server's caller may use its keys.
    pub lent_buckets: Vec<String>,
    /// For runs that all read one database under one login. A small table is read sooner than a connection is made.
    pub spare_connections: Option<SpareConnections>,
}

pub type SpareConnections = Arc<Mutex<Vec<Box<dyn Any + Send>>>>;

#[derive(Clone, Default)]
pub struct Java {
    /// The class path of JDBC drivers.
    pub jars: Vec<PathBuf>,
    /// The bridge's children, which end with the last context that has them.
    pub running: Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>,
}

impl RunContext {
    /// Whether a server runs this on behalf of someone who has less right than it has.
    pub fn is_for_a_caller(&self) -> bool {
        matches!(self.local_access, LocalAccess::Under(_))
    }

    /// For a run that may do whatever its process may.
    pub fn of_this_process() -> Self {
        Self {
            secrets: Secrets::default(),
            local_access: LocalAccess::Anywhere,
            hdfs_login: HdfsLogin::TicketCache,
            users_tickets: None,
            servers_tickets: None,
            control: Arc::default(),
            java: Java::default(),
            lent_buckets: Vec::new(),
            spare_connections: None,
        }
    }
}

/// Which local files a run may touch: data, SQLite databases, and certificates that a URL names.
#[derive(Debug, Clone)]
pub enum LocalAccess {
    Anywhere,
    /// Only below these folders, with links and `..` resolved. A relative path starts from the first.
    Under(Vec<PathBuf>),
}

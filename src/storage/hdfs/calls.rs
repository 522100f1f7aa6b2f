//! Runs the calls of one HDFS client, and gives up on one that takes too long.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use hdfs_native::HdfsError;
use tokio::runtime::{Builder, Handle, Runtime};

/// Hadoop's key for the timeout of a call. Zero waits for ever.
pub const TIMEOUT: &str = "ipc.client.rpc-timeout.ms";
const USUAL_TIMEOUT_MS: u64 = 120_000;
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

/// The client's tasks end with this. Some of them would otherwise keep an abandoned file's connections for ever.
pub struct Calls {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    pub handle: Handle,
    /// The client has no limit on a write to a DataNode, and tries a silent NameNode many times.
    deadline: Duration,
}

impl Calls {
    /// `standbys` is the number of NameNodes that a call may have to pass over.
    pub fn new(timeout_ms: Option<u64>, standbys: usize) -> io::Result<Self> {
        let runtime = Builder::new_multi_thread().thread_name("hdfs").enable_all().build()?;
        // The client asks a silent NameNode twice before it turns to the next.
        let waits = 2 * standbys as u64 + 1;
        let deadline = match timeout_ms.unwrap_or(USUAL_TIMEOUT_MS) {
            0 => Duration::MAX,
            millis => Duration::from_millis(millis.saturating_mul(waits)),
        };
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime), deadline })
    }

    pub fn wait_for<T: Send + 'static>(
        &self,
        call: impl Future<Output = Result<T, HdfsError>> + Send + 'static,
    ) -> Result<T, HdfsError> {
        let (answer, answered) = mpsc::channel();
        let task = self.handle.spawn(async move { answer.send(call.await).is_ok() });
        let reason = match answered.recv_timeout(self.deadline) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => format!("no answer came within {:?} ({TIMEOUT})", self.deadline),
            Err(RecvTimeoutError::Disconnected) => "the HDFS client has failed".to_owned(),
        };
        task.abort();
        Err(io::Error::other(reason).into())
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        if Handle::try_current().is_ok() {
            // A task must not block.
            runtime.shutdown_background();
        } else {
            // The Kerberos library aborts the process if a task still frees a context while the process exits.
            runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
        }
    }
}

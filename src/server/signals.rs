//! The signals that the daemon acts on.

use nix::sys::signal::{SIGHUP, SigSet};
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    exit: [Signal; 2],
    hangup: Signal,
}

impl Signals {
    /// Keeps an early SIGHUP waiting for [`Self::new`], since it would end the process.
    pub fn hold_hangup() {
        let _ = SigSet::from(SIGHUP).thread_block();
    }

    pub fn new() -> std::io::Result<Self> {
        let exit = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
        let hangup = signal(SignalKind::hangup())?;
        SigSet::from(SIGHUP).thread_unblock()?;
        Ok(Self { exit, hangup })
    }

    /// One reload ends before the next begins.
    pub async fn reload_until_exit<F: Future>(&mut self, reload: impl Fn() -> F) {
        let reloads = async {
            while self.hangup.recv().await.is_some() {
                reload().await;
            }
        };
        unless_signalled(&mut self.exit, reloads).await;
    }

    /// `None` if SIGTERM or SIGINT comes first.
    pub async fn unless_exit<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        unless_signalled(&mut self.exit, work).await
    }
}

async fn unless_signalled<T>([one, other]: &mut [Signal; 2], work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        outcome = work => Some(outcome),
        _ = one.recv() => None,
        _ = other.recv() => None,
    }
}

/// Not on the runtime's own threads, which it would wait for at exit. `None` if no thread can be had.
pub async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).is_ok()).ok()?;
    receiver.await.ok()
}

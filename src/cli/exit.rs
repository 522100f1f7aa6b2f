//! How the process ends.

use std::io::{self, Write};

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// What init scripts expect from `status`.
    NotRunning = 3,
}

impl Exit {
    pub fn after(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Success } else { Self::Failure }
    }

    /// Ends the process without the exit handlers of C libraries.
    ///
    /// Threads that cancel a query or renew a lease may still run. AWS-LC and MIT Kerberos free their global state in
    /// those handlers, and abort the process if such a thread then calls them.
    #[allow(unsafe_code)]
    pub fn now(self) -> ! {
        let _ = io::stdout().flush();
        // SAFETY: `_exit` has no preconditions.
        unsafe { nix::libc::_exit(self as i32) }
    }
}

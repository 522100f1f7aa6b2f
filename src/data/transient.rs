//! Which faults may pass, so that another try is worth it.

use super::error::{Cause, Error};

pub fn is_transient(error: &Error) -> bool {
    if error.is_transient {
        return true;
    }
    match error.cause {
        Some(Cause::Network) => true,
        // A full server, a shutdown, a lock that was waited for, a deadlock, and a query or connection that was killed.
        Some(Cause::Server { number: 1040 | 1053 | 1205 | 1213 | 1317 | 1614 | 1927, .. }) => true,
        // A broken connection, a conflict or deadlock, a full server, and one that is stopping or starting.
        Some(Cause::Server { state, .. }) => {
            matches!(&state, [b'0', b'8', ..] | b"40001" | b"40P01" | b"53300" | b"57P01" | b"57P02" | b"57P03")
        }
        None => false,
    }
}

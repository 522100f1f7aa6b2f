//! What a full pool looks like to a client of PgBouncer.

use std::fmt::Display;
use std::io;

use crate::data::error::{Cause, Error};

/// PgBouncer gives it to each error of its own, such as `query_wait_timeout`.
const PROTOCOL_VIOLATION: [u8; 5] = *b"08P01";
const ADVICE: &str = "Enlarge the pool, or use fewer readers or writers";

/// A pooler lets a client in at once, and has its first statement wait for a free server connection.
pub fn explain_wait(error: Error, host: impl Display) -> Error {
    let cause = std::error::Error::source(&error).and_then(|source| source.downcast_ref::<io::Error>());
    let is_silent =
        cause.is_some_and(|cause| matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut));
    if is_silent {
        let silence = format!("{host} took the login but no statement, as a pooler does that has no free connection");
        return Error::connection(silence).of_the_network().and(ADVICE);
    }
    if matches!(error.cause, Some(Cause::Server { state: PROTOCOL_VIOLATION, .. })) {
        return error.within(format_args!("the pooler at {host} has no free connection")).and(ADVICE);
    }
    error
}

//! Which of PostgreSQL's errors are transient.

use crate::connectors::shared::sql::errors;
use crate::data::error::{Cause, Error};

const LOCK_NOT_AVAILABLE: [u8; 5] = *b"55P03";

pub fn classify(error: Error, state: &[u8]) -> Error {
    let mut error = errors::classify(error, state, 0);
    // A deadlock, a full server, and one that is stopping, has crashed or is starting.
    error.is_transient |= matches!(state, b"40P01" | b"53300" | b"57P01" | b"57P02" | b"57P03");
    error
}

pub fn is_lock_timeout(error: &Error) -> bool {
    matches!(error.cause, Some(Cause::Server { state: LOCK_NOT_AVAILABLE, .. }))
}

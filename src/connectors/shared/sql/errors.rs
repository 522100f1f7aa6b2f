//! What the SQL standard's states say about an error. A database adds its own states and numbers to that.

use crate::data::error::{Cause, Error};

/// Gives a database's error its SQLSTATE and the vendor's `number`, and sets what follows from the state.
pub fn classify(mut error: Error, state: &[u8], number: u16) -> Error {
    let state = state.try_into().unwrap_or(*b"HY000");
    error.cause = Some(Cause::Server { state, number });
    // A broken connection, or a conflict with another transaction.
    error.is_transient = matches!(&state, [b'0', b'8', ..] | b"40001");
    // A bad value, or a broken constraint.
    error.is_about_values = matches!(state, [b'2', b'2' | b'3', ..]);
    error
}

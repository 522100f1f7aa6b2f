//! Which faults may pass, so that another try is worth it.

use super::error::{Cause, Error, ErrorKind};

/// Ends the message of a fault in reaching HDFS. Libraries carry such faults as text, so this is what marks them.
pub const HDFS_IS_DOWN: &str = "Check that HDFS is up at this address";
pub const S3_IS_DOWN: &str = "Check that S3 is up at this address";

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
        None => {
            error.kind == ErrorKind::Storage
                && [HDFS_IS_DOWN, S3_IS_DOWN].iter().any(|mark| error.to_string().contains(mark))
        }
    }
}

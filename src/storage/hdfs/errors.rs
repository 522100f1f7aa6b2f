//! The errors of the HDFS client as storage errors.

use std::io;

use hdfs_native::HdfsError;

use super::config::FALLBACK_TO_SIMPLE;
use crate::data::error::Error;
use crate::security::kerberos::with_advice;
use crate::storage::into_io;

/// Turns an error of the client into a storage error that says whether to retry.
pub fn translate(error: HdfsError) -> Error {
    let mut translated = Error::storage(describe(&error));
    if is_transient(&error) {
        translated = translated.transient().and("Check that HDFS is up at this address");
    }
    translated.with_source(error)
}

pub fn is_transient(error: &HdfsError) -> bool {
    const TRANSIENT_EXCEPTIONS: [&str; 4] = ["SafeMode", "Retriable", "Standby", "NotReplicatedYet"];
    match error {
        HdfsError::IOError(_) | HdfsError::DataTransferError(_) => true,
        // The NameNode reports these as a plain `IOException`, so only its text tells.
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            let lacks_data_nodes = message.contains("could only be written to");
            // A pipeline has broken while the end of a block was on its way, and the next block is placed already.
            let is_too_late_to_mend = message.contains("Unexpected BlockUCState");
            TRANSIENT_EXCEPTIONS.iter().any(|name| class.contains(name)) || lacks_data_nodes || is_too_late_to_mend
        }
        // The client has no type of its own for a last block that the DataNodes have not confirmed in time.
        HdfsError::OperationFailed(message) => message.contains("complete file in time"),
        _ => false,
    }
}

/// Leaves out the Java stack trace that comes with a NameNode's errors.
fn describe(error: &HdfsError) -> String {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    if is_hang_up(error) {
        return "the NameNode hung up, and its log may say why. If it wants Kerberos, so must the files in HADOOP_CONF_DIR"
            .to_owned();
    }
    match error {
        // Neither refusal has a type of its own.
        HdfsError::SASLError(message) if message.starts_with("SIMPLE authentication is disabled") => format!(
            "the NameNode offers only SIMPLE authentication, and Hadoop's settings ask for Kerberos. \
             If this cluster is meant to have no Kerberos, set {FALLBACK_TO_SIMPLE}=true"
        ),
        HdfsError::FatalRPCError(_, message) if message.starts_with("SIMPLE authentication is not enabled") => {
            "the NameNode wants Kerberos. Set hadoop.security.authentication=kerberos in the files in HADOOP_CONF_DIR"
                .to_owned()
        }
        HdfsError::RPCError(_, message)
        | HdfsError::PermissionDenied(message)
        | HdfsError::FatalRPCError(_, message)
        | HdfsError::OperationFailed(message) => first_line(message),
        HdfsError::GSSAPIError(_, _, message) => format!("Kerberos failed: {}", with_advice(&first_line(message))),
        // The client adds all that it knows of each node.
        HdfsError::DataTransferError(message) if message.starts_with("All DataNodes failed") => {
            "none of the DataNodes that have one of its blocks answers".to_owned()
        }
        HdfsError::IOError(error) => error.to_string(),
        other => first_line(&other.to_string()),
    }
}

pub fn io_error(error: HdfsError) -> io::Error {
    into_io(translate(error))
}

/// Whether the name node closed a connection that had been set up.
pub fn is_hang_up(error: &HdfsError) -> bool {
    matches!(error, HdfsError::IOError(error) if error.kind() == io::ErrorKind::ConnectionAborted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_transient_and_a_refusal_is_not() {
        let exception = |class: &str| translate(HdfsError::RPCError(class.to_owned(), "reason\n\tat a.b.C".to_owned()));
        assert!(exception("org.apache.hadoop.ipc.StandbyException").is_transient);
        assert!(translate(io::Error::from(io::ErrorKind::ConnectionRefused).into()).is_transient);
        let denied = exception("org.apache.hadoop.security.AccessControlException");
        assert!(!denied.is_transient);
        assert_eq!(denied.to_string(), "reason");
    }
}

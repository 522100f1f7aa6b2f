//! Runs a job: lease, recover, run, checkpoint. The command line and the server use it alike.

pub mod journal_files;
pub mod recovery;

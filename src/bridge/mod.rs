//! The child JVM that runs what only Java can: JDBC drivers, and the clients of HBase and Accumulo.
//!
//! `java/` holds its side. docs/architecture.md describes the frames.

mod channel;
mod frames;
mod jvm;
mod launch;

pub use channel::Channel;
pub use frames::{Refusal, Reply, Request, fixed_width};
pub use jvm::Java;
pub use launch::{Launch, class_path_of, find_jar};

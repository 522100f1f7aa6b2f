//! What the tests share: servers, a way to run `ladle`, and readers that owe nothing to its code.

mod azurite;
mod browser;
mod cell_store;
mod certificates;
mod clock;
mod commit_trap;
mod database;
mod database_servers;
mod directory;
mod gate;
mod hdfs;
mod hive;
mod iceberg;
mod java_client;
mod kdc;
mod ports;
mod process;
mod python;
mod quick;
mod relay;
mod replication;
mod s3;
mod service;
mod setup;
mod small_disk;
mod wait;
mod workspace;
mod yarn;

pub use azurite::Azurite;
pub use browser::{Browser, ENTER, TAB};
pub use cell_store::CellStore;
pub use certificates::{Certificates, STORE_PASSWORD, StoreType};
pub use clock::Clock;
pub use commit_trap::{CommitTrap, Lose};
pub use database::{Database, Session, lines};
pub use database_servers::{OwnServer, Pooler};
pub use directory::{ActiveDirectory, Directory};
pub use gate::Gate;
pub use hdfs::Hdfs;
pub use hive::Hive;
pub use iceberg::{IcebergReaders, RestCatalog, Spark};
pub use kdc::{Kdc, Tickets};
pub use ports::free_port;
pub use process::{Invocation, Outcome, Running};
pub use python::{Dataset, interpreter, pyarrow};
pub use relay::{Chunk, Link, Relay};
pub use replication::Replication;
pub use s3::S3;
pub use setup::{bridge_jar, jars, printed_path, tests_path};
pub use small_disk::SmallDisk;
pub use wait::wait_until;
pub use workspace::Workspace;
pub use yarn::Yarn;

/// The range in an environment variable, such as `1-500` or `17`, or else the first `count`.
pub fn seeds(variable: &str, count: usize) -> std::ops::RangeInclusive<u64> {
    let range = std::env::var(variable).unwrap_or_else(|_| format!("1-{count}"));
    let (first, last) = range.split_once('-').unwrap_or((&range, &range));
    first.parse().unwrap()..=last.parse().unwrap()
}

//! Where rows come from and go to. Each database or target has a folder, behind [`Source`] and [`Sink`].
//!
//! A connector sees only its own end. What it must know of the other end, the engine passes to it as typed values:
//! [`Wanted`] and a resumed [`ReadPlan`] go to the source, and [`SourceProfile`] and [`Description`] go to the sink.

pub mod catalog;
pub mod cells;
pub mod change_log;
pub mod config;
mod context;
mod environment;
pub mod files;
pub mod hive;
pub mod iceberg;
mod jdbc;
pub mod joint;
#[cfg(test)]
pub mod memory;
pub mod merging;
mod moved_tables;
mod mysql;
mod postgres;
mod registry;
mod separate_sources;
pub mod shared;
mod sink;
mod source;
mod sqlite;

pub use self::context::RunContext;
pub use self::environment::{Environment, Role, RunOptions};
pub use self::files::{against_manifests, imitate};
pub use self::hive::{check_login as check_hive_login, create_table as create_hive_table, server_spec as hive_server};
pub use self::jdbc::{named_time_zone, usual_time_zone};
pub use self::registry::{SinkSpec, SourceSpec, check_login, check_url, console, make_portable};
pub use self::shared::net::url::hosts_of;
pub use self::shared::sql::console::{Answer, Console, Descendant, Heading, ListedTable};
pub use self::sink::{
    Adoption, Attempt, Comparable, DistributedLoad, DistributedSink, Load, LoadStart, Receipt, Recovered, Sink,
    UnfinishedLoad, Verdict, Writer,
};
pub use self::source::{
    Assignment, Description, Joining, OpenWindow, ReadPlan, Reader, Reading, RowOrder, SharedSplits, Source,
    SourceProfile, TableLoading, Wanted,
};

//! Apache Iceberg's tables, in a folder, in Hive's Metastore or in a REST catalog.
//!
//! A run writes its files into folders of its own, and describes what they do to the table as a [`change::Change`].
//! A commit builds a snapshot from that and from the table as it then is, so it can be repeated, by recovery too.

mod avro;
mod catalog;
mod change;
mod commit;
pub mod config;
mod conflicts;
mod data_files;
mod deletes;
mod destination;
mod evolution;
mod files;
mod joint;
mod key_bounds;
mod load;
mod maintenance;
mod manifest_writer;
mod manifests;
mod merge;
mod notes;
mod overwrite;
mod partitioning;
mod recovery;
mod rewrite;
mod rows;
mod run_files;
mod scan;
mod sink;
mod snapshot;
mod source;
mod summary;
mod table;
mod tasks;

pub use self::catalog::table_names;
pub use self::destination::{Origin, checkpoint};
pub use self::joint::join_tables;
pub use self::recovery::{is_own_record, recover};
pub use self::rows::HivesRules;
pub use self::sink::connect as connect_sink;
pub use self::source::connect as connect_source;
pub use self::tasks::connect as connect_task;

use crate::data::error::{Error, on_one_line};

/// An error of the `iceberg` crate, which does no I/O here, so it is about what the metadata says.
fn invalid(error: iceberg::Error) -> Error {
    let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}")).unwrap_or_default();
    Error::invalid(on_one_line(&format!("{}{cause}", error.message())))
}

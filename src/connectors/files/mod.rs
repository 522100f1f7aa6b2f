//! Folders of files, on local disk, in HDFS or in S3.

pub mod attempts;
mod checked;
pub mod config;
mod file_columns;
mod file_format;
mod large_objects;
mod listing;
mod manifests;
mod merge;
mod parts;
mod provenance;
mod publish;
mod resume;
mod seen_keys;
mod sink;
mod source;
mod stage;
mod table_formats;
mod verify;

pub use listing::open;
pub use manifests::columns as manifest_columns;
pub use merge::imitate;
pub use parts::Parts;
pub use seen_keys::SeenKeys;
pub use sink::{recover, sink, write_rejects};
pub use source::source;
pub use stage::{Move, Stage};
pub use table_formats::{check_entries, check_folders_above, check_is_loose};
pub use verify::{Verdict, against_folder, against_manifests, expect_inline};

//! Folders of files, on local disk, in HDFS or in S3.

mod checked;
pub mod config;
mod deleted_rows;
mod file_columns;
mod file_format;
mod file_sizes;
mod joint;
mod kept_types;
mod large_objects;
mod listing;
mod load;
mod merge;
mod merge_inputs;
mod new_files;
mod output;
mod partitioning;
mod provenance;
mod publish;
mod resume;
mod sink;
mod source;
mod verify;

pub use joint::{join_folders, parent_of};
pub use merge_inputs::imitate;
pub use verify::against_manifests;

//! The files of Hive's tables, as its SerDes write and read them.

mod avro_table;
mod avro_values;
mod fitting;
mod lazy_binary;
mod lazy_rows;
mod lazy_text;
mod parquet;
mod rcfile;
mod reader;
mod shape;
mod storage;
mod timestamp_formats;
pub mod types;
mod writer;

pub use avro_table::AvroTable;
pub use fitting::Fitter;
pub use reader::{FolderReader, SITE_SETTINGS, as_delivered};
pub use shape::Shape;
pub use storage::{Container, Storage};
pub use types::{HiveColumn, HiveType};
pub use writer::HiveFiles;

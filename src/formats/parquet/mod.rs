//! Parquet, with the database's types or with Sqoop's.

mod arrow_reader;
mod chunk;
mod columns;
mod dictionary;
mod file_writer;
mod footer;
mod format;
mod guard;
mod hybrid;
mod levels;
mod library_chunk;
mod meanings;
mod nested;
mod page_reader;
mod pages;
mod range_index;
mod read_ahead;
mod reader;
mod repetitions;
mod thrift;
mod types;
mod writer;

pub use arrow_reader::ArrowFile;
pub use file_writer::{FileSchema, FileWriter};
pub use format::{Parquet, SqoopParquet};
pub use library_chunk::{LibraryChunk, count_nans};
pub use types::{decimal_bytes, notes_for_readers, stored_schema};
pub use writer::{codec, failed, properties};

const ENCRYPTED: &str =
    "it is encrypted Parquet, and Ladle has no keys for that. Have the program that has them write a plain copy";
/// INT96 counts days as astronomers do.
const JULIAN_DAY_OF_1970: i64 = 2_440_588;
/// The footer's keys for an Avro schema: today's, and that of the library which Sqoop ships.
const SCHEMA_KEYS: [&str; 2] = ["parquet.avro.schema", "avro.schema"];

//! Parquet, with the database's types or with Sqoop's.

mod chunk;
mod dictionary;
mod hybrid;
mod pages;
mod reader;
mod writer;

pub use reader::ParquetFile;
pub use writer::{ParquetEncoding, failed, properties};

/// The footer's keys for an Avro schema: today's, and that of the library which Sqoop ships.
const SCHEMA_KEYS: [&str; 2] = ["parquet.avro.schema", "avro.schema"];

//! The data files of an Iceberg table: Parquet whose columns are known by their field ids.
//!
//! Between a file and a batch, values are *stored* arrays, of the type that [`types::arrow_field`] gives.

pub mod cells;
mod conform;
mod json;
pub mod loading;
pub mod metrics;
pub mod reader;
pub mod storing;
pub mod types;
pub mod writer;

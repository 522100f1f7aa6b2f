//! Every integration test, in one binary, so that it is linked once and each server starts once.
#![allow(clippy::unwrap_used)]

mod bad_input;
mod bridge;
mod cases;
mod cells;
mod cluster;
mod column_types;
mod command_line;
mod console;
mod daemon;
mod delimiters;
mod exports;
mod faults;
mod guarantees;
mod hdfs;
mod hive;
mod input_files;
mod input_folders;
mod loads;
mod losses;
mod manual;
mod packages;
mod parquet_pages;
mod record_files;
mod saved_text;
mod security;
mod shell;
mod snapshots;
mod splits;
mod sqoop1;
mod stopping;
mod storage;
mod support;
mod target_folders;
mod tls;
mod tools;

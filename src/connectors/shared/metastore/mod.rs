//! A client of Hive's Metastore, which lists Hive's tables and Iceberg's. HiveServer2 shares its Thrift and its SASL.

pub mod access;
pub mod channel;
pub mod client;
pub mod digest;
pub mod locks;
pub mod name;
pub mod sasl;
pub mod table;
pub mod thrift;

//! Ladle moves whole tables between relational databases and Hadoop.

mod bridge;
mod cli;
mod client;
mod connectors;
mod data;
mod engine;
mod formats;
#[cfg(test)]
mod fuzz;
mod job;
mod repository;
mod runner;
mod security;
mod server;
mod service;
mod settings;
mod sqoop;
mod storage;

pub use cli::{main, main_with};
pub use security::auth;

//! Sqoop 2: its inputs, its three REST dialects, its shell, its dumps and its error codes.

pub mod dumps;
pub mod errors;
pub mod inputs;
pub mod rest;
pub mod shell;
pub mod tool_names;
pub mod wire;

//! Sqoop 2: its inputs, its three REST dialects, its shell, its dumps and its error codes.

pub mod dumps;
pub mod rest;
pub mod shell;
pub mod spec_patch;
pub mod wire;

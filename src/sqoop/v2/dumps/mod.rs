//! Links and jobs on their way out of a repository as a dump, and into one from a dump or another server.

pub mod copy;
pub mod moving_in;
pub mod read;
pub mod write;

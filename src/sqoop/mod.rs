//! All that Ladle knows of Sqoop. Each part only translates to and from a job.

pub mod remote;
#[cfg(test)]
mod tests;
pub mod upgrade;
pub mod v1;
pub mod v2;

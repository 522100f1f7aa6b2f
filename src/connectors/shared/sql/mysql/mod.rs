//! What is true of MySQL and MariaDB over any connection. Ladle's own client and a JDBC driver both use it.

pub mod columns;
pub mod errors;
pub mod session;

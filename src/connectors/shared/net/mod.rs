//! Connections to servers: URLs, sockets, TLS and Kerberos' encryption.

mod gss_stream;
mod old_certificates;
pub mod socket;
pub mod tls;
pub mod url;
pub mod version;

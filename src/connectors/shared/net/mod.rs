//! Connections to servers: URLs, sockets, TLS and Kerberos' encryption.

mod gss_stream;
pub mod socket;
pub mod tls;
pub mod url;

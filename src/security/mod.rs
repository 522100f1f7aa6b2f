//! Who a caller is, Kerberos, and keys.

pub mod auth;
pub mod kerberos;
pub mod keys;

//! Key material: files of keys and certificates, the commands that print passwords, and encryption at rest.

mod credentials;
mod files;
mod https;
mod program;
mod ring;
mod stores;
mod watched;

pub use self::credentials::find_credential;
pub use self::files::{add_key, create_key_file, random_bytes, read_file, read_keys, read_secret_file, warn_if_loose};
pub use self::https::{is_loopback_url, trusting};
pub use self::program::{reveal, run_bounded};
pub use self::ring::KeyRing;
pub use self::stores::{Passwords, Store, trusted_certificates};
pub use self::watched::Watched;

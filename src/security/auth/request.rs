//! What a handler is told.

use std::net::SocketAddr;

/// The head of an HTTP request. It does not print, because it may hold credentials.
#[derive(Clone)]
pub struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) parameters: Vec<(String, String)>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) peer: Option<SocketAddr>,
    pub(crate) is_encrypted: bool,
    pub(crate) client_certificate: Option<Vec<u8>>,
}

impl Request {
    /// The method, such as `GET`. Hadoop's clients log in with `OPTIONS`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The path, without the query and not decoded.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The first query parameter of this name, decoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The first header of this name, in any letter case. Headers that are not UTF-8 are left out.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers_named(name).next()
    }

    pub(crate) fn headers_named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// What follows the scheme, such as `Bearer`, if the `Authorization` header has that scheme.
    pub fn credentials(&self, scheme: &str) -> Option<&str> {
        let (given, credentials) = self.header("Authorization")?.split_once(' ')?;
        if given.eq_ignore_ascii_case(scheme) { Some(credentials.trim()) } else { None }
    }

    /// Whether the connection has TLS.
    pub fn is_encrypted(&self) -> bool {
        self.is_encrypted
    }

    /// The caller's certificate in DER, which TLS has verified against `ladle.tls.client.authorities`.
    pub fn client_certificate(&self) -> Option<&[u8]> {
        self.client_certificate.as_deref()
    }

    /// The other end of the connection.
    pub fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }
}

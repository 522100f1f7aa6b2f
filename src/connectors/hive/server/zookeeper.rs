//! Reads nodes of a ZooKeeper, with no login and no watches. The records are those of its `zookeeper.jute`.

use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use crate::connectors::shared::net::socket::{DEFAULT_CONNECT_TIMEOUT, Socket};
use crate::connectors::shared::net::tls::Tls;
use crate::connectors::shared::net::url::Host;
use crate::data::control::Control;
use crate::data::error::{Error, Result, quoted};

const GET_DATA: i32 = 4;
const GET_CHILDREN: i32 = 8;
const CLOSE_SESSION: i32 = -11;
const NO_NODE: i32 = -101;
const NO_AUTH: i32 = -102;
const SESSION_TIMEOUT_MS: i32 = 10_000;
/// Four times ZooKeeper's own `jute.maxbuffer`.
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct ZooKeeper {
    socket: Socket,
    last_call: i32,
}

/// A string or a buffer. A length of -1 is Java's null.
fn take_text(reply: &mut Bytes) -> Option<String> {
    let length = usize::try_from(reply.try_get_i32().ok()?).unwrap_or(0);
    if length > reply.len() {
        return None;
    }
    Some(String::from_utf8_lossy(&reply.split_to(length)).into_owned())
}

fn take_texts(reply: &mut Bytes) -> Option<Vec<String>> {
    let count = reply.try_get_i32().ok()?;
    (0..count).map(|_| take_text(reply)).collect()
}

impl ZooKeeper {
    pub fn connect(host: &Host, tls: Option<&Tls>, control: &Arc<Control>) -> Result<Self> {
        let mut socket = Socket::connect(host, DEFAULT_CONNECT_TIMEOUT, control)?;
        if let Some(tls) = tls {
            socket.start_tls(tls)?;
        }
        let mut request = Vec::new();
        // The protocol's version, and the last transaction seen.
        request.put_i32(0);
        request.put_i64(0);
        request.put_i32(SESSION_TIMEOUT_MS);
        // A new session has no ID and an empty password.
        request.put_i64(0);
        request.put_i32(16);
        request.put_bytes(0, 16);
        // A server that has lost its quorum may answer too, since nothing is written.
        request.put_u8(1);
        let mut zookeeper = Self { socket, last_call: 0 };
        zookeeper.exchange(&request)?;
        Ok(zookeeper)
    }

    fn garbled(&self) -> Error {
        self.socket.garbled("what is no reply of ZooKeeper's")
    }

    fn exchange(&mut self, request: &[u8]) -> Result<Bytes> {
        self.socket.send(&[&(request.len() as u32).to_be_bytes(), request].concat())?;
        let length = self.socket.peek(4)?.get_u32() as usize;
        if length > MAX_REPLY_BYTES {
            return Err(self.garbled());
        }
        let reply = Bytes::copy_from_slice(&self.socket.peek(4 + length)?[4..]);
        self.socket.take(4 + length);
        Ok(reply)
    }

    fn header(&mut self, operation: i32) -> Vec<u8> {
        self.last_call += 1;
        [self.last_call.to_be_bytes(), operation.to_be_bytes()].concat()
    }

    /// `None` where there is no such node.
    fn read<T>(&mut self, operation: i32, path: &str, take: fn(&mut Bytes) -> Option<T>) -> Result<Option<T>> {
        let mut request = self.header(operation);
        request.put_u32(path.len() as u32);
        request.put_slice(path.as_bytes());
        // No watch.
        request.put_u8(0);
        let mut reply = self.exchange(&request)?;
        let (Ok(call), Ok(_transaction), Ok(code)) = (reply.try_get_i32(), reply.try_get_i64(), reply.try_get_i32())
        else {
            return Err(self.garbled());
        };
        let host = &self.socket.host;
        match code {
            _ if call != self.last_call => Err(self.garbled()),
            0 => take(&mut reply).map(Some).ok_or_else(|| self.garbled()),
            NO_NODE => Ok(None),
            NO_AUTH => Err(Error::connection(format!(
                "the ZooKeeper at {host} shows {} only after a login, which Ladle lacks. Name the HiveServer2s in the URL",
                quoted(path)
            ))),
            _ => Err(Error::connection(format!("the ZooKeeper at {host} has the error {code} for {}", quoted(path)))),
        }
    }

    pub fn children(&mut self, path: &str) -> Result<Option<Vec<String>>> {
        self.read(GET_CHILDREN, path, take_texts)
    }

    pub fn data(&mut self, path: &str) -> Result<Option<String>> {
        self.read(GET_DATA, path, take_text)
    }

    pub fn close(mut self) {
        let request = self.header(CLOSE_SESSION);
        // The session would also expire by itself.
        let _ = self.exchange(&request);
    }
}

//! A Thrift connection to a Metastore or a HiveServer2, plain or under SASL.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::sasl::Mechanism;
use super::thrift::{self, Struct};
use crate::connectors::shared::net::socket::{DEFAULT_CONNECT_TIMEOUT, Socket};
use crate::connectors::shared::net::tls::Tls;
use crate::connectors::shared::net::url::Host;
use crate::data::control::Control;
use crate::data::error::{Error, Result, on_one_line};

/// Thrift's own limit.
pub const MAX_REPLY_BYTES: usize = 100 << 20;
const START: u8 = 1;
const OK: u8 = 2;
const COMPLETE: u8 = 5;
const UNKNOWN_METHOD: i64 = 1;

pub struct Channel {
    socket: Socket,
    sasl: Option<Box<dyn Mechanism>>,
    /// The unread bytes of the last frame.
    unread: VecDeque<u8>,
}

impl Channel {
    pub fn open(
        host: &Host,
        tls: Option<&Tls>,
        sasl: Option<Box<dyn Mechanism>>,
        timeout: Duration,
        control: &Arc<Control>,
    ) -> Result<Self> {
        let mut channel = Self {
            socket: Socket::connect(host, DEFAULT_CONNECT_TIMEOUT, control)?,
            sasl: None,
            unread: VecDeque::new(),
        };
        if let Some(tls) = tls {
            channel.socket.start_tls(tls)?;
        }
        if let Some(mut mechanism) = sasl {
            channel
                .log_in(mechanism.as_mut())
                .map_err(|error| error.within(format_args!("cannot log in to {host}")))?;
            channel.sasl = Some(mechanism);
        }
        channel.socket.set_timeout(Some(timeout)).map(|()| channel)
    }

    pub fn ignore_stop(&mut self) {
        self.socket.ignore_stop();
    }

    fn send_frame(&mut self, status: &[u8], payload: &[u8]) -> Result<()> {
        self.socket.send(&[status, &(payload.len() as u32).to_be_bytes(), payload].concat())
    }

    fn exactly(&mut self, count: usize) -> Result<Vec<u8>> {
        let bytes = self.socket.peek(count)?.to_vec();
        self.socket.take(count);
        self.socket.release_if_large();
        Ok(bytes)
    }

    fn frame(&mut self) -> Result<Vec<u8>> {
        match self.exactly(4)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)) {
            length @ ..=MAX_REPLY_BYTES => self.exactly(length),
            _ => Err(self.socket.garbled("what is no SASL")),
        }
    }

    fn log_in(&mut self, mechanism: &mut dyn Mechanism) -> Result<()> {
        self.send_frame(&[START], mechanism.name().as_bytes())?;
        let mut response = mechanism.respond(None)?;
        loop {
            self.send_frame(&[if mechanism.is_complete() { COMPLETE } else { OK }], &response)?;
            let status = self.exactly(1)?[0];
            let challenge = self.frame()?;
            if status != OK && status != COMPLETE {
                return Err(Error::connection(on_one_line(&String::from_utf8_lossy(&challenge))));
            } else if !mechanism.is_complete() {
                response = mechanism.respond(Some(&challenge))?;
            }
            if status == COMPLETE {
                if !mechanism.is_complete() {
                    return Err(Error::connection("the server has not proved its identity"));
                }
                return Ok(());
            }
        }
    }

    fn take(&mut self, count: usize) -> Result<Vec<u8>> {
        if self.sasl.is_none() {
            return self.exactly(count);
        }
        while self.unread.len() < count {
            let frame = self.frame()?;
            self.unread.extend(self.sasl.as_mut().map(|sasl| sasl.unwrap(frame)).transpose()?.unwrap_or_default());
        }
        Ok(self.unread.drain(..count).collect())
    }

    /// Field 0 of the reply is the result, and any other an exception. `None` where the server lacks the method.
    pub fn call(&mut self, method: &str, arguments: &Struct) -> Result<Option<Struct>> {
        let request = thrift::call(method, arguments);
        match &mut self.sasl {
            Some(sasl) => sasl.wrap(request).and_then(|wrapped| self.send_frame(&[], &wrapped))?,
            None => self.socket.send(&request)?,
        }
        let mut room = MAX_REPLY_BYTES;
        let mut fault = None;
        let reply = thrift::reply(&mut |count| {
            room = room.checked_sub(count)?;
            self.take(count).map_err(|error| fault = Some(error)).ok()
        });
        result_of(reply.ok_or_else(|| {
            fault.unwrap_or_else(|| self.socket.garbled("what is no reply of Thrift's, or one of over 100 MiB"))
        })?)
    }
}

/// Turns an exception of Thrift's own into an error, or into `None` where the server lacks the method.
pub fn result_of(reply: Result<Struct, Struct>) -> Result<Option<Struct>> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        Err(exception) if exception.number(2) == UNKNOWN_METHOD => Ok(None),
        Err(exception) => Err(Error::database(on_one_line(exception.text(1)))),
    }
}

//! The packets that MySQL's protocol is cut into.

use std::ops::Range;

use crate::connectors::shared::net::socket::Socket;
use crate::connectors::shared::sql::mysql::errors;
use crate::connectors::shared::sql::one_line;
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::error::{Error, Result};

const HEADER_BYTES: usize = 4;
/// A packet of this length is continued by the next.
const MAX_PAYLOAD: usize = 0xff_ffff;
pub const OK: u8 = 0x00;
pub const END: u8 = 0xfe;
const ERROR: u8 = 0xff;

pub struct Packets {
    pub socket: Socket,
    sequence: u8,
    /// The number of the server's last error.
    pub error_code: Option<u16>,
    /// The server's own text of that error, or of the warning that was taken for one. Only there does it name the row.
    pub error_text: String,
}

impl Packets {
    pub fn new(socket: Socket) -> Self {
        Self { socket, sequence: 0, error_code: None, error_text: String::new() }
    }

    pub fn command(&mut self, code: u8, argument: &[u8]) -> Result<()> {
        self.socket.release();
        self.sequence = 0;
        self.error_code = None;
        self.error_text.clear();
        self.send(&[&[code], argument].concat())
    }

    pub fn send(&mut self, payload: &[u8]) -> Result<()> {
        // A payload that fills its last packet is ended by an empty one.
        let closing = if payload.len().is_multiple_of(MAX_PAYLOAD) { Some(&[][..]) } else { None };
        for chunk in payload.chunks(MAX_PAYLOAD).chain(closing) {
            let [low, middle, high, _] = (chunk.len() as u32).to_le_bytes();
            self.socket.send(&[&[low, middle, high, self.sequence], chunk].concat())?;
            self.sequence = self.sequence.wrapping_add(1);
        }
        Ok(())
    }

    #[inline]
    pub fn next_length(&mut self) -> Result<usize> {
        let header = self.socket.peek(HEADER_BYTES)?;
        self.sequence = header[3].wrapping_add(1);
        Ok(u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize)
    }

    /// Where in the socket's buffer the next payload lies. An error packet is returned as an error.
    #[inline]
    pub fn next(&mut self) -> Result<Range<usize>> {
        let length = self.next_length()?;
        let is_error = self.socket.peek(HEADER_BYTES + length)?.get(HEADER_BYTES) == Some(&ERROR);
        let start = self.socket.take(HEADER_BYTES + length) + HEADER_BYTES;
        if length == MAX_PAYLOAD {
            self.join_continuations(start)?;
        }
        if is_error { Err(self.refusal(start)) } else { Ok(start..self.socket.taken().len()) }
    }

    #[cold]
    fn join_continuations(&mut self, start: usize) -> Result<()> {
        loop {
            let length = self.next_length()?;
            self.socket.cut_out(HEADER_BYTES);
            // Past the limit, this refuses the row.
            let total = self.socket.taken().len() - start + length;
            self.socket.peek(if total > MAX_ROW_BYTES { total } else { length })?;
            self.socket.take(length);
            if length < MAX_PAYLOAD {
                return Ok(());
            }
        }
    }

    #[cold]
    fn refusal(&mut self, start: usize) -> Error {
        let &[_, low, high, ref rest @ ..] = &self.socket.taken()[start..] else {
            return self.socket.garbled("an empty error");
        };
        let number = u16::from_le_bytes([low, high]);
        let state = rest.strip_prefix(b"#").and_then(|rest| rest.get(..5)).unwrap_or_default();
        let message = if rest.starts_with(b"#") { rest.get(6..).unwrap_or_default() } else { rest };
        self.error_code = Some(number);
        self.error_text = one_line(&String::from_utf8_lossy(message));
        errors::classify(Error::database(&self.error_text), state, number)
    }

    pub fn payload(&mut self) -> Result<&[u8]> {
        let range = self.next()?;
        Ok(&self.socket.taken()[range])
    }
}

/// Whether a payload ends a list of rows or columns. A row can start with the same byte, but is then longer.
#[inline]
pub fn is_end(payload: &[u8]) -> bool {
    payload.len() < 9 && payload.first() == Some(&END)
}

/// A number in the protocol's variable length, and how many bytes it takes.
#[inline]
pub fn length_encoded(bytes: &[u8]) -> Option<(usize, usize)> {
    let width = match *bytes.first()? {
        short @ ..=0xfa => return Some((short.into(), 1)),
        0xfc => 2,
        0xfd => 3,
        0xfe => 8,
        _ => return None,
    };
    Some((bytes.get(1..=width)?.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte)), 1 + width))
}

//! PostgreSQL's GSSAPI encryption: encrypted packets, each after its length.

use std::io::{self, ErrorKind, Read, Write};

use super::socket::Wire;
use crate::data::tickets::Conversation;

/// A packet and its length may take 16 KiB. The rest is room for the encryption.
const MAX_PLAIN_BYTES: usize = 16_000;
/// The packets of the handshake may be longer, for tickets with many groups.
const MAX_PACKET_BYTES: usize = 1 << 16;

pub struct GssStream {
    conversation: Box<dyn Conversation>,
    /// What has come of the next packets. It is kept across reads that would block.
    encrypted: Vec<u8>,
    plain: io::Cursor<Vec<u8>>,
}

impl GssStream {
    pub fn establish(conversation: Box<dyn Conversation>, first_token: Vec<u8>, tcp: &mut Wire) -> io::Result<Self> {
        let mut stream = Self { conversation, encrypted: Vec::new(), plain: io::Cursor::default() };
        send_packet(tcp, &first_token)?;
        while !stream.conversation.is_established() {
            let answer = stream.next_packet(tcp)?;
            if let Some(token) = stream.conversation.step(Some(&answer)).map_err(io::Error::other)? {
                send_packet(tcp, &token)?;
            }
        }
        Ok(stream)
    }

    pub fn write_all(&mut self, tcp: &mut Wire, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(MAX_PLAIN_BYTES) {
            send_packet(tcp, &self.conversation.encrypt(chunk).map_err(io::Error::other)?)?;
        }
        Ok(())
    }

    pub fn read(&mut self, tcp: &mut Wire, into: &mut [u8]) -> io::Result<usize> {
        while self.plain.position() == self.plain.get_ref().len() as u64 {
            let packet = self.next_packet(tcp)?;
            self.plain = io::Cursor::new(self.conversation.open(&packet).map_err(io::Error::other)?);
        }
        self.plain.read(into)
    }

    fn next_packet(&mut self, tcp: &mut Wire) -> io::Result<Vec<u8>> {
        loop {
            if let Some((length, rest)) = self.encrypted.split_first_chunk() {
                let length = u32::from_be_bytes(*length) as usize;
                if length > MAX_PACKET_BYTES {
                    return Err(io::Error::other("it refused the Kerberos ticket, or broke the protocol"));
                }
                if let Some(packet) = rest.get(..length).map(<[u8]>::to_vec) {
                    self.encrypted.drain(..4 + length);
                    return Ok(packet);
                }
            }
            let mut chunk = [0; 1 << 14];
            match tcp.read(&mut chunk)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => self.encrypted.extend_from_slice(&chunk[..count]),
            }
        }
    }
}

fn send_packet(tcp: &mut Wire, packet: &[u8]) -> io::Result<()> {
    tcp.write_all(&[&(packet.len() as u32).to_be_bytes(), packet].concat())
}

//! A connection that the server sends its binlog to, up to the present end.

use std::ops::Range;
use std::sync::Arc;

use super::events::{self, CHECKSUM_BYTES, Header};
use super::position::{Place, server_of};
use crate::connectors::change_log::gap;
use crate::connectors::mysql::client::Client;
use crate::connectors::mysql::login::Login;
use crate::connectors::mysql::packets::is_end;
use crate::connectors::shared::sql::Session;
use crate::data::batch::BATCH_BYTES;
use crate::data::control::Control;
use crate::data::error::{Cause, Error, Result};

const BINLOG_DUMP: u8 = 0x12;
const DO_NOT_WAIT: u16 = 1;
/// A replica with any other id would end the connection of one that has the same.
const NO_SERVER_ID: u32 = 0;
const CANNOT_READ_BINLOG: u16 = 1236;
/// Checksums are as each file has them, and MariaDB's own events come as they are.
const ABILITIES: &str =
    "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4";

pub struct Dump {
    pub client: Client,
    /// Where the last event has ended.
    pub place: Place,
    /// When that file was begun. `None` until its first event has come.
    pub begun: Option<u32>,
    has_checksums: bool,
}

impl Dump {
    /// `server` is the one that the place is of.
    pub fn start(login: &Login, control: &Arc<Control>, server: Option<&str>, place: Place) -> Result<Self> {
        let mut client = Client::connect(login, control)?;
        if server.is_some_and(|server| server_of(&mut client).is_ok_and(|reached| reached != server)) {
            return Err(Error::connection("another connection to the same address has reached another server"));
        }
        client.run(ABILITIES)?;
        // Only a file's last transaction can take it past 4 GiB, so what is skipped here is read again for nothing.
        let place = if place.offset > u32::MAX.into() { Place { offset: 4, ..place } } else { place };
        let [offset, id] = [place.offset as u32, NO_SERVER_ID].map(u32::to_le_bytes);
        client
            .packets
            .command(BINLOG_DUMP, &[&offset[..], &DO_NOT_WAIT.to_le_bytes(), &id, place.file.as_bytes()].concat())?;
        Ok(Self { client, place, begun: None, has_checksums: false })
    }

    /// The next event's header, and where in the socket's buffer its body lies. `None` at the log's end.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(Header, Range<usize>)>> {
        let packets = &mut self.client.packets;
        if packets.socket.taken().len() >= BATCH_BYTES {
            packets.socket.release();
        }
        let range = packets.next().map_err(explain)?;
        let payload = &packets.socket.taken()[range.clone()];
        if is_end(payload) {
            return Ok(None);
        }
        let garbled = || packets.socket.garbled("a damaged event of its binlog");
        let event = payload.get(1..).unwrap_or_default();
        let header = Header::parse(event).ok_or_else(garbled)?;
        let mut end = range.end;
        if header.kind == events::FORMAT_DESCRIPTION {
            self.has_checksums = events::has_checksums(event);
            self.begun = Some(header.time);
        } else if self.has_checksums {
            end = events::without_checksum(event).map(|_| end - CHECKSUM_BYTES).ok_or_else(garbled)?;
        }
        let body = range.start + 1 + events::HEADER_BYTES..end;
        if header.kind == events::ROTATE {
            self.place = events::rotation(&packets.socket.taken()[body.clone()]).ok_or_else(garbled)?;
            self.begun = None;
        } else if header.end != 0 && header.kind != events::FORMAT_DESCRIPTION {
            // An event has only the low 32 bits of its position.
            self.place.offset += u64::from(header.end.wrapping_sub(self.place.offset as u32));
        }
        Ok(Some((header, body)))
    }
}

fn explain(error: Error) -> Error {
    match error.cause {
        Some(Cause::Server { number: CANNOT_READ_BINLOG, .. }) if error.message().contains("shutdown") => {
            error.transient()
        }
        Some(Cause::Server { number: CANNOT_READ_BINLOG, .. }) => {
            gap(format_args!("the server cannot send its binlog from the job's position ({})", error.message()))
        }
        _ => error,
    }
}

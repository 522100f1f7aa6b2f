//! A connection in the replication protocol.

use std::ops::Range;
use std::time::{Duration, Instant};

use postgres_protocol::message::backend::COPY_DATA_TAG;
use uuid::Uuid;

use super::position::{Server, parse_lsn, spell_lsn};
use super::slot;
use crate::connectors::Environment;
use crate::connectors::postgres::client::{Client, HEADER_BYTES};
use crate::connectors::postgres::login::Login;
use crate::connectors::shared::sql::{Session, text};
use crate::data::batch::BATCH_BYTES;
use crate::data::control::Control;
use crate::data::error::Result;

const COPY_BOTH_TAG: u8 = b'W';
const DATA: u8 = b'w';
const KEEPALIVE: u8 = b'k';
const STATUS: u8 = b'r';
/// The tag, two positions and a time.
const DATA_HEADER_BYTES: usize = 25;
/// Three positions and a time, none of which is told.
const EMPTY_STATUS_BYTES: usize = 32;
/// The server sends each row by itself. Waking up for each would cost both ends more than the row does.
const BETWEEN_READS: Duration = Duration::from_millis(1);
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(50);

pub struct Stream {
    pub client: Client,
    temporary_slot: String,
    /// When it may next ask how far the server has read. `None` while it waits for the answer.
    next_question: Option<Instant>,
}

pub enum Received {
    /// Where in the socket's buffer a message of `pgoutput` lies.
    Message(Range<usize>),
    /// Every commit before this position has been sent.
    Reached(u64),
}

impl Stream {
    /// Its values are spelled as those of a snapshot are.
    pub fn connect(login: &Login, environment: &Environment) -> Result<Self> {
        let mut login = login.clone();
        login.parameters.push(("replication", "database".to_owned()));
        let client = Client::for_rows(&login, &environment.context.control, Some(&environment.options.time_zone));
        let client = client.map_err(|error| error.within("cannot connect for replication"))?;
        Ok(Self { client, temporary_slot: format!("ladle_new_{}", Uuid::new_v4().simple()), next_question: None })
    }

    pub fn identify(&mut self) -> Result<Server> {
        let row = self.client.first_row("IDENTIFY_SYSTEM")?;
        let started = self.client.first_row("SELECT extract(epoch FROM pg_catalog.pg_postmaster_start_time())")?;
        Ok(Server {
            system: text(&row, 0).to_owned(),
            timeline: text(&row, 1).to_owned(),
            flushed: parse_lsn(text(&row, 2))?,
            started: text(&started, 0).to_owned(),
        })
    }

    /// It goes with this connection, so a first run that is killed leaves no slot.
    pub fn create_temporary_slot(&mut self) -> Result<()> {
        let slot = &self.temporary_slot;
        let created =
            self.client.run(&format!("CREATE_REPLICATION_SLOT {slot} TEMPORARY LOGICAL pgoutput NOEXPORT_SNAPSHOT"));
        created.map_err(|error| error.within("cannot create a replication slot"))
    }

    pub fn keep_temporary_slot(&mut self, name: &str) -> Result<()> {
        let slot = &self.temporary_slot;
        let copied = self.client.run(&format!("SELECT pg_copy_logical_replication_slot('{slot}', '{name}', false)"));
        copied.map_err(|error| error.within(format_args!("cannot create the replication slot {name}")))?;
        self.client.run(&format!("DROP_REPLICATION_SLOT {slot}"))
    }

    /// The slot and the publication have one name.
    pub fn start(&mut self, name: &str, lsn: u64, control: &Control) -> Result<()> {
        let lsn = spell_lsn(lsn);
        let sql =
            format!("START_REPLICATION SLOT {name} LOGICAL {lsn} (proto_version '1', publication_names '{name}')");
        slot::once_free(control, || {
            self.client.send_query(&sql)?;
            loop {
                let length = self.client.next_length()?;
                if self.client.socket.peek(length)?[0] == COPY_BOTH_TAG {
                    self.client.socket.take(length);
                    return Ok(());
                }
                self.pass_notice()?;
            }
        })?;
        self.next_question = Some(Instant::now() + BETWEEN_QUESTIONS);
        Ok(())
    }

    fn pass_notice(&mut self) -> Result<()> {
        match self.client.receive_any() {
            Ok(None) => Ok(()),
            // A server that shuts down ends the stream without an error.
            Ok(Some(_)) => Err(self.client.socket.garbled("the end of its log").of_the_network()),
            Err(error) => Err(self.client.ready_after(error)),
        }
    }

    /// It confirms nothing, so the slot stays where it is.
    fn send_status(&mut self, wants_reply: bool) -> Result<()> {
        let status = [&[STATUS][..], &[0; EMPTY_STATUS_BYTES], &[wants_reply.into()]].concat();
        self.client.send_copy_data(&status)
    }

    /// A server that is busy with other tables says nothing unless it is asked.
    #[cold]
    fn await_input(&mut self) -> Result<()> {
        self.client.socket.release();
        loop {
            std::thread::sleep(BETWEEN_READS);
            let Some(due) = self.next_question else { return Ok(()) };
            if Instant::now() >= due {
                self.next_question = None;
                return self.send_status(true);
            }
            if self.client.socket.has_input()? {
                return Ok(());
            }
        }
    }

    #[inline]
    pub fn next(&mut self) -> Result<Received> {
        loop {
            if !self.client.socket.has_buffered() {
                self.await_input()?;
            } else if self.client.socket.taken().len() >= BATCH_BYTES {
                self.client.socket.release();
            }
            let length = self.client.next_length()?;
            match *self.client.socket.peek(length)? {
                [COPY_DATA_TAG, _, _, _, _, DATA, ..] if length > HEADER_BYTES + DATA_HEADER_BYTES => {
                    let start = self.client.socket.take(length);
                    return Ok(Received::Message(start + HEADER_BYTES + DATA_HEADER_BYTES..start + length));
                }
                [COPY_DATA_TAG, _, _, _, _, KEEPALIVE, ref rest @ .., wants_reply] => {
                    let reached = rest.first_chunk().copied().map_or(0, u64::from_be_bytes);
                    self.client.socket.take(length);
                    if wants_reply == 1 {
                        self.send_status(false)?;
                    }
                    self.next_question.get_or_insert_with(|| Instant::now() + BETWEEN_QUESTIONS);
                    return Ok(Received::Reached(reached));
                }
                _ => self.pass_notice()?,
            }
        }
    }
}

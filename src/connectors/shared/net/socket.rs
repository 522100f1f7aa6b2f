//! A connection to a database server, with a buffer in which rows are decoded where they arrive.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConnection, Stream};
use socket2::{SockRef, TcpKeepalive};

use super::gss_stream::GssStream;
use super::tls::{Tls, end_point_hash};
use super::url::Host;
use crate::connectors::shared::wait::on_stop_in_thread;
use crate::data::batch::{BATCH_BYTES, MAX_ROW_BYTES};
use crate::data::control::{Control, StopGuard};
use crate::data::error::{Cause, Error, Result};
use crate::data::memory::{self, Hold, LARGE_BYTES};
use crate::data::tickets::Conversation;

pub const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a stop waits for a server to take its request to end a query.
pub const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// Finds a host that has vanished, and keeps firewalls from forgetting a connection that waits for a long query.
const KEEPALIVE: Duration = Duration::from_secs(60);
const BUFFER_BYTES: usize = BATCH_BYTES + (32 << 10);

pub const DEFAULT_SILENCE: Duration = Duration::from_secs(120);

/// Asks the server, over another connection, whether it is still working for this one.
type IsWorking = Box<dyn Fn() -> Result<bool> + Send>;
/// How often in a row the server may refuse that question, as a full one does.
const MAX_REFUSALS: u32 = 20;

/// The connection below any encryption. A sort or a lock can keep a server silent for hours, so silence alone ends nothing.
pub struct Wire<'a> {
    tcp: &'a TcpStream,
    is_working: Option<&'a IsWorking>,
}

impl Wire<'_> {
    /// Repeats a call that has timed out, for as long as the server says that it is working.
    fn while_working<T>(&mut self, mut call: impl FnMut(&mut &TcpStream) -> io::Result<T>) -> io::Result<T> {
        let mut was_idle = false;
        let mut refusals = 0;
        loop {
            let outcome = call(&mut self.tcp);
            let is_silent = outcome
                .as_ref()
                .is_err_and(|error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut));
            let Some(is_working) = self.is_working else { return outcome };
            if !is_silent {
                return outcome;
            }
            let answer = is_working();
            refusals = if answer.is_ok() { 0 } else { refusals + 1 };
            let is_idle = answer.map_or_else(
                |error| error.cause == Some(Cause::Network) || refusals >= MAX_REFUSALS,
                |is_working| !is_working,
            );
            // Twice, since it may have just finished.
            if std::mem::replace(&mut was_idle, is_idle) && is_idle {
                return outcome;
            }
        }
    }
}

impl Read for Wire<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.while_working(|tcp| tcp.read(into))
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.while_working(|tcp| tcp.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Encryption {
    Tls(Box<ClientConnection>),
    Gss(GssStream),
}

pub struct Socket {
    tcp: Arc<TcpStream>,
    encryption: Option<Encryption>,
    pub host: Host,
    buffer: Vec<u8>,
    /// For a large message in the buffer, and the columns that it is decoded into.
    hold: Hold,
    /// What lies before this has been taken, and stays in place until `release`.
    position: usize,
    end: usize,
    stop_guard: Option<StopGuard>,
    is_working: Option<IsWorking>,
}

impl Socket {
    /// The timeout also bounds each read and write, until `set_timeout` lifts it after the login.
    pub fn connect(host: &Host, timeout: Duration, control: &Arc<Control>) -> Result<Self> {
        let connect = || {
            let mut outcome = Err(io::Error::other("the name has no address"));
            for address in (host.name.as_str(), host.port).to_socket_addrs()? {
                outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
            }
            let tcp = outcome?;
            tcp.set_nodelay(true)?;
            SockRef::from(&tcp).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
            Ok(tcp)
        };
        let tcp = connect().map_err(|error: io::Error| {
            Error::connection(format!(
                "cannot connect to {host}: {error}. Check the host and port, and that the server is up"
            ))
            .of_the_network()
            .with_source(error)
        })?;
        let mut socket = Self {
            tcp: Arc::new(tcp),
            encryption: None,
            host: host.clone(),
            buffer: Vec::new(),
            hold: Hold::for_row(2),
            position: 0,
            end: 0,
            stop_guard: None,
            is_working: None,
        };
        socket.set_timeout(Some(timeout))?;
        socket.on_stop(control, || ())?;
        Ok(socket)
    }

    /// Has a stop call `end_query`, and then close the connection.
    pub fn on_stop(&mut self, control: &Arc<Control>, end_query: impl FnOnce() + Send + 'static) -> Result<()> {
        let tcp = Arc::clone(&self.tcp);
        self.stop_guard = Some(on_stop_in_thread(control, move || {
            // Closing comes last, since it lets the run end, and the process with it.
            end_query();
            let _ = tcp.shutdown(Shutdown::Both);
        })?);
        Ok(())
    }

    pub fn ignore_stop(&mut self) {
        self.stop_guard = None;
    }

    /// Gives up after about `silence`, unless the server says that it is working.
    pub fn watch(&mut self, silence: Duration, is_working: impl Fn() -> Result<bool> + Send + 'static) -> Result<()> {
        self.set_timeout(Some(silence / 2))?;
        self.is_working = Some(Box::new(is_working));
        Ok(())
    }

    pub fn set_timeout(&mut self, timeout: Option<Duration>) -> Result<()> {
        self.is_working = None;
        self.tcp
            .set_read_timeout(timeout)
            .and_then(|()| self.tcp.set_write_timeout(timeout))
            .map_err(|error| self.lost(error))
    }

    pub fn is_encrypted(&self) -> bool {
        self.encryption.is_some()
    }

    pub fn has_tls(&self) -> bool {
        matches!(self.encryption, Some(Encryption::Tls(_)))
    }

    /// What binds a login to this TLS connection. `None` without TLS.
    pub fn certificate_hash(&self) -> Option<Vec<u8>> {
        let Some(Encryption::Tls(session)) = &self.encryption else { return None };
        end_point_hash(session.peer_certificates()?.first()?)
    }

    pub fn start_tls(&mut self, tls: &Tls) -> Result<()> {
        let host = &self.host;
        let failed = |cause: &dyn Display| {
            Error::connection(format!("TLS with {host} failed: {cause}. Check the URL's TLS mode and certificates"))
        };
        // Bytes that came before the handshake would pass for protected ones.
        if self.position < self.end {
            return Err(failed(&"the server sent data before the handshake"));
        }
        let name = ServerName::try_from(host.name.clone()).map_err(|error| failed(&error))?;
        let mut session = ClientConnection::new(Arc::clone(&tls.config), name).map_err(|error| failed(&error))?;
        let is_refusal = |error: &io::Error| error.kind() == ErrorKind::InvalidData;
        session.complete_io(&mut &*self.tcp).map_err(|error| {
            let failure = if is_refusal(&error) { failed(&error) } else { failed(&error).of_the_network() };
            failure.with_source(error)
        })?;
        self.encryption = Some(Encryption::Tls(Box::new(session)));
        Ok(())
    }

    pub fn start_gss(&mut self, conversation: Box<dyn Conversation>, first_token: Vec<u8>) -> Result<()> {
        if self.position < self.end {
            return Err(self.garbled("data before the handshake"));
        }
        let stream = GssStream::establish(conversation, first_token, &mut Wire { tcp: &self.tcp, is_working: None })
            .map_err(|error| self.lost(error))?;
        self.encryption = Some(Encryption::Gss(stream));
        Ok(())
    }

    fn lost(&self, error: io::Error) -> Error {
        let cause = match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "it did not answer in time".to_owned(),
            ErrorKind::UnexpectedEof => "it hung up".to_owned(),
            _ => error.to_string(),
        };
        Error::connection(format!("lost the connection to {}: {cause}. The database's log may say why", self.host))
            .of_the_network()
            .with_source(error)
    }

    /// The error for a reply that makes no sense.
    pub fn garbled(&self, what: impl Display) -> Error {
        Error::connection(format!(
            "{} sent {what}. Check that the URL names the right kind of database and port",
            self.host
        ))
    }

    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        let mut tcp = Wire { tcp: &self.tcp, is_working: self.is_working.as_ref() };
        let sent = match &mut self.encryption {
            Some(Encryption::Gss(stream)) => stream.write_all(&mut tcp, bytes),
            Some(Encryption::Tls(session)) => {
                let mut stream = Stream::new(session.as_mut(), &mut tcp);
                stream.write_all(bytes).and_then(|()| stream.flush())
            }
            None => tcp.write_all(bytes),
        };
        sent.map_err(|error| self.lost(error))
    }

    fn receive(&mut self, room: usize) -> io::Result<()> {
        let limit = (self.position + room).max(self.end + 4096).max(BUFFER_BYTES);
        if self.buffer.len() < limit {
            self.buffer.resize(limit, 0);
        }
        let free = &mut self.buffer[self.end..limit];
        let mut tcp = Wire { tcp: &self.tcp, is_working: self.is_working.as_ref() };
        let received = match &mut self.encryption {
            Some(Encryption::Gss(stream)) => stream.read(&mut tcp, free),
            Some(Encryption::Tls(session)) => Stream::new(session.as_mut(), &mut tcp).read(free),
            None => tcp.read(free),
        };
        match received {
            Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => self.end += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Waits for the next `count` bytes, and shows them without taking them.
    #[inline]
    pub fn peek(&mut self, count: usize) -> Result<&[u8]> {
        if self.end - self.position < count {
            self.wait_for(count)?;
        }
        Ok(&self.buffer[self.position..self.position + count])
    }

    #[cold]
    fn wait_for(&mut self, count: usize) -> Result<()> {
        if count > MAX_ROW_BYTES {
            return Err(Error::database(format!(
                "a row is longer than {} MiB. Leave out its largest column",
                MAX_ROW_BYTES >> 20
            )));
        }
        if count > LARGE_BYTES {
            self.hold.resize(self.position + count)?;
        }
        while self.end - self.position < count {
            self.receive(count).map_err(|error| self.lost(error))?;
        }
        Ok(())
    }

    /// Whether something is in the buffer that has not been taken.
    #[inline]
    pub fn has_buffered(&self) -> bool {
        self.position < self.end
    }

    /// Whether the server has sent something that has not been taken.
    pub fn has_input(&mut self) -> Result<bool> {
        self.tcp.set_nonblocking(true).map_err(|error| self.lost(error))?;
        let is_working = self.is_working.take();
        let received = self.receive(1);
        self.is_working = is_working;
        self.tcp.set_nonblocking(false).map_err(|error| self.lost(error))?;
        match received {
            Err(error) if error.kind() != ErrorKind::WouldBlock && self.position == self.end => Err(self.lost(error)),
            _ => Ok(self.position < self.end),
        }
    }

    /// Moves past bytes that `peek` has shown, and says where in `taken` they start.
    #[inline]
    pub fn take(&mut self, count: usize) -> usize {
        self.position += count;
        self.position - count
    }

    /// Drops the next bytes, so that what follows joins what was taken.
    pub fn cut_out(&mut self, count: usize) {
        self.buffer.copy_within(self.position + count..self.end, self.position);
        self.end -= count;
    }

    #[inline]
    pub fn taken(&self) -> &[u8] {
        &self.buffer[..self.position]
    }

    pub fn release_if_large(&mut self) {
        if self.position >= 1 << 20 {
            self.release();
        }
    }

    /// Frees the room of all that was taken.
    pub fn release(&mut self) {
        self.buffer.copy_within(self.position..self.end, 0);
        self.end -= self.position;
        self.position = 0;
        if self.buffer.len() > 2 * LARGE_BYTES {
            self.buffer.truncate(self.end.max(BUFFER_BYTES));
            memory::shrink(&mut self.buffer);
        }
        self.hold.release();
    }
}

/// Connects to the first host that accepts.
pub fn first_available<T>(hosts: &[Host], mut connect: impl FnMut(&Host) -> Result<T>) -> Result<T> {
    let mut outcome = Err(Error::invalid("the URL names no host"));
    for (index, host) in hosts.iter().enumerate() {
        outcome = outcome.or_else(|earlier: Error| {
            connect(host).map_err(|error| if index > 0 { earlier.also(error) } else { error })
        });
    }
    outcome
}

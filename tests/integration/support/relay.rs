//! A loopback proxy in front of a test's own server, which can cut or stall each connection.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::database::Database;

pub struct Relay {
    pub port: u16,
    shared: Arc<Shared>,
}

/// One connection through a relay.
pub struct Link {
    client: TcpStream,
    server: TcpStream,
    is_stalled: AtomicBool,
}

/// Bytes that are about to be passed on.
pub struct Chunk<'a> {
    pub link: &'a Arc<Link>,
    pub is_request: bool,
    pub bytes: &'a [u8],
}

struct Shared {
    may_pass: Box<dyn Fn(&Chunk) -> bool + Send + Sync>,
    links: Mutex<Vec<Arc<Link>>>,
    is_down: AtomicBool,
    has_ended: AtomicBool,
}

impl Relay {
    /// A chunk that may not pass is dropped.
    pub fn start(server_port: u16, may_pass: impl Fn(&Chunk) -> bool + Send + Sync + 'static) -> Self {
        Self::routing(move || server_port, may_pass)
    }

    /// `route` gives the server's port for each new connection.
    pub fn routing(
        mut route: impl FnMut() -> u16 + Send + 'static,
        may_pass: impl Fn(&Chunk) -> bool + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (is_down, has_ended, links) = Default::default();
        let shared = Arc::new(Shared { may_pass: Box::new(may_pass), links, is_down, has_ended });
        let relay = Self { port: listener.local_addr().unwrap().port(), shared: Arc::clone(&shared) };
        thread::spawn(move || {
            let clients = listener.incoming().flatten().take_while(|_| !shared.has_ended.load(SeqCst));
            for client in clients.filter(|_| !shared.is_down.load(SeqCst)) {
                let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, route())) else { continue };
                let link = Arc::new(Link { client, server, is_stalled: false.into() });
                shared.links.lock().unwrap().push(Arc::clone(&link));
                for is_request in [true, false] {
                    let (shared, link) = (Arc::clone(&shared), Arc::clone(&link));
                    thread::spawn(move || shared.pump(&link, is_request));
                }
            }
        });
        relay
    }

    /// The database's URL through this relay, without TLS, so that chunks can be read.
    pub fn url(&self, database: &Database) -> String {
        let url = database.url().replace(&format!(":{}/", database.port()), &format!(":{}/", self.port));
        format!(
            "{url}?{}",
            if database.is_postgres() { "sslmode=disable" } else { "useSSL=false&allowPublicKeyRetrieval=true" }
        )
    }

    /// The arguments with which `ladle` connects, and soon gives up on a silent server.
    pub fn login(&self, database: &Database) -> String {
        format!("--connect '{}&silenceTimeout=4' --username ladle --password ladle", self.url(database))
    }

    /// While it is down it closes each new connection at once.
    pub fn set_down(&self, down: bool) {
        self.shared.is_down.store(down, SeqCst);
    }

    pub fn cut_all(&self) {
        self.shared.links.lock().unwrap().drain(..).for_each(|link| link.cut());
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.has_ended.store(true, SeqCst);
        // Wakes the listener.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
        self.cut_all();
    }
}

impl Link {
    pub fn cut(&self) {
        [&self.client, &self.server].map(|end| end.shutdown(Shutdown::Both)).into_iter().for_each(drop);
        self.is_stalled.store(false, SeqCst);
    }

    /// For a request that a test has changed, in place of the one that it has dropped.
    pub fn send_to_server(&self, bytes: &[u8]) {
        (&self.server).write_all(bytes).unwrap();
    }

    /// As when a firewall forgets it: nothing more passes, and neither end hears that the other has closed.
    pub fn stall(&self) {
        self.is_stalled.store(true, SeqCst);
    }

    fn wait_while_stalled(&self) {
        while self.is_stalled.load(SeqCst) {
            thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Chunk<'_> {
    pub fn has(&self, text: &str) -> bool {
        self.bytes.windows(text.len()).any(|window| window == text.as_bytes())
    }

    pub fn is_commit(&self) -> bool {
        // A whole query of PostgreSQL's, or a part of one of MySQL's.
        self.is_request && (self.has("\x0bCOMMIT\0") || self.has("COMMIT PREPARED") || self.has("XA COMMIT"))
    }
}

impl Shared {
    fn pump(&self, link: &Arc<Link>, is_request: bool) {
        let (mut from, mut to) = if is_request { (&link.client, &link.server) } else { (&link.server, &link.client) };
        let mut buffer = vec![0; 1 << 16];
        let _ = to.set_nodelay(true);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            let may_pass = (self.may_pass)(&Chunk { link, is_request, bytes });
            link.wait_while_stalled();
            if may_pass && to.write_all(bytes).is_err() {
                break;
            }
        }
        link.wait_while_stalled();
        link.cut();
    }
}

//! The child process. It ends when its socket closes, which the kernel does however Ladle ends.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tracing::{Span, debug};

use super::launch::Launch;
use crate::data::batch::MAX_ROW_BYTES;
use crate::data::control::lock;
use crate::data::error::{Error, Result, on_one_line};
use crate::data::secret::Secrets;

/// The child halts itself after three seconds.
const TIMEOUT: Duration = Duration::from_secs(5);
const LAST_LINES: usize = 4;
const MAX_LINE_BYTES: u64 = 1000;

/// A reply, or why none will come.
pub type Event = Result<Vec<u8>>;

#[derive(Default)]
struct Channels {
    opened: u32,
    listeners: HashMap<u32, Sender<Event>>,
    end: Option<Error>,
}

/// The JDBC drivers that a command or a run may use, and the children that it has started.
#[derive(Clone, Default)]
pub struct Java {
    /// The class path of JDBC drivers.
    pub jars: Vec<PathBuf>,
    /// The children end when the last clone of this is dropped.
    running: Arc<Mutex<Vec<Arc<Jvm>>>>,
}

impl Java {
    pub fn new(jars: Vec<PathBuf>) -> Self {
        Self { jars, running: Arc::default() }
    }
}

pub struct Jvm {
    class_path: Vec<PathBuf>,
    socket: Mutex<UnixStream>,
    channels: Arc<Mutex<Channels>>,
    /// It waits for the child.
    listener: Option<JoinHandle<()>>,
}

impl Jvm {
    /// A command's connections share one child, so that an embedded database is opened once.
    pub fn shared(launch: &Launch) -> Result<Arc<Self>> {
        let mut running = lock(&launch.java.running);
        if let Some(jvm) = running.iter().find(|jvm| jvm.class_path == launch.class_path && !jvm.has_ended()) {
            return Ok(Arc::clone(jvm));
        }
        let jvm = Arc::new(Self::start(launch)?);
        running.push(Arc::clone(&jvm));
        Ok(jvm)
    }

    fn start(launch: &Launch) -> Result<Self> {
        let mut command = launch.command()?;
        let mut spawn = || {
            let (ours, theirs) = UnixStream::pair()?;
            let (output, printer) = io::pipe()?;
            let replies = ours.try_clone()?;
            command.stdin(OwnedFd::from(theirs)).stdout(printer.try_clone()?).stderr(printer);
            Ok((command.spawn()?, ours, replies, output))
        };
        let (child, socket, replies, output) = spawn().map_err(|error: io::Error| {
            Error::invalid(format!("this needs Java, and {:?} cannot be run: {error}", command.get_program()))
                .with_source(error)
                .and(
                    "Install Java 8 or later (default-jre-headless, or java-17-openjdk-headless), or correct JAVA_HOME",
                )
        })?;
        // It holds the child's ends, whose closing is how its death shows.
        drop(command);
        let channels = Arc::default();
        let last_lines = log_output(output, launch.user.secrets.clone());
        let listening = Arc::clone(&channels);
        let listener = thread::spawn(move || listen(child, replies, &last_lines, &listening));
        Ok(Self { class_path: launch.class_path.to_vec(), socket: socket.into(), channels, listener: Some(listener) })
    }

    pub fn add_channel(&self, listener: Sender<Event>) -> Result<u32> {
        let mut channels = lock(&self.channels);
        if let Some(end) = &channels.end {
            return Err(end.clone());
        }
        channels.opened += 1;
        let id = channels.opened;
        channels.listeners.insert(id, listener);
        Ok(id)
    }

    pub fn remove_channel(&self, id: u32) {
        lock(&self.channels).listeners.remove(&id);
    }

    /// An empty payload closes the channel. A write fails only to a dead child, which every channel is then told of.
    pub fn send(&self, channel: u32, payload: &[u8]) {
        let header = [channel, payload.len() as u32].map(u32::to_le_bytes);
        let mut socket = lock(&self.socket);
        let _ = socket.write_all(header.as_flattened()).and_then(|()| socket.write_all(payload));
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.channels).end.is_some()
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        let _ = lock(&self.socket).shutdown(Shutdown::Both);
        if let Some(listener) = self.listener.take() {
            let _ = listener.join();
        }
    }
}

/// Gives the last lines once the output has ended.
fn log_output(output: PipeReader, secrets: Secrets) -> Receiver<Vec<String>> {
    let (sender, receiver) = mpsc::channel();
    let span = Span::current();
    thread::spawn(move || {
        let _entered = span.enter();
        let mut output = BufReader::new(output);
        let mut last = VecDeque::new();
        let mut bytes = Vec::new();
        while output.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).is_ok_and(|length| length > 0) {
            let line = on_one_line(secrets.hide_in(&String::from_utf8_lossy(&bytes)).trim());
            bytes.clear();
            debug!("Java: {line}");
            if !line.is_empty() && !line.starts_with("at ") {
                last.push_back(line);
                last.drain(..last.len().saturating_sub(LAST_LINES));
            }
        }
        sender.send(last.into())
    });
    receiver
}

fn read_frame(socket: &mut UnixStream) -> io::Result<(u32, Vec<u8>)> {
    let mut header = [[0; 4]; 2];
    socket.read_exact(header.as_flattened_mut())?;
    let [channel, length] = header.map(u32::from_le_bytes);
    if length as usize > MAX_ROW_BYTES {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut payload = vec![0; length as usize];
    socket.read_exact(&mut payload).map(|()| (channel, payload))
}

fn listen(mut child: Child, mut socket: UnixStream, last_lines: &Receiver<Vec<String>>, channels: &Mutex<Channels>) {
    while let Ok((channel, payload)) = read_frame(&mut socket) {
        if let Some(listener) = lock(channels).listeners.get(&channel) {
            let _ = listener.send(Ok(payload));
        }
    }
    let deadline = Instant::now() + TIMEOUT;
    while child.try_wait().is_ok_and(|status| status.is_none()) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    let status = child.kill().and_then(|()| child.wait()).map_or_else(|error| error.to_string(), |it| it.to_string());
    let said = last_lines.recv_timeout(Duration::from_secs(1)).ok().filter(|lines| !lines.is_empty());
    let said = said.map(|lines| format!(", after it said: {}", lines.join(" / "))).unwrap_or_default();
    let end = Error::connection(format!("Java has ended with {status}{said}"));
    let mut channels = lock(channels);
    for (_, listener) in channels.listeners.drain() {
        // A channel that is being closed may no longer listen.
        let _ = listener.send(Err(end.clone()));
    }
    channels.end = Some(end);
}

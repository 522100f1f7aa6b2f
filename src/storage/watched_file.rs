//! An output file that reports the bytes that are written, and names itself in errors.

use std::io::{self, Write};

use super::{OutputFile, from_io, into_io};

pub struct WatchedFile<Watcher> {
    pub file: Box<dyn OutputFile>,
    pub url: String,
    /// Gets each piece that the file has taken.
    pub on_write: Watcher,
}

fn naming(url: &str, error: io::Error) -> io::Error {
    into_io(from_io(error).within(url.escape_debug()))
}

impl<Watcher: FnMut(&[u8])> Write for WatchedFile<Watcher> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes).map_err(|error| naming(&self.url, error))?;
        (self.on_write)(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl<Watcher: FnMut(&[u8]) + Send> OutputFile for WatchedFile<Watcher> {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.file.close().map_err(|error| naming(&self.url, error))
    }
}

//! Open files in HDFS.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, HdfsError};

use super::Direct;
use super::calls::Calls;
use super::errors::io_error;
use crate::data::control::lock;
use crate::data::error::Error;
use crate::storage::{InputFile, OutputFile, into_io};

pub struct HdfsInput {
    client: Client,
    path: String,
    length: u64,
    changed_ms: u64,
    reader: Mutex<Arc<FileReader>>,
    calls: Arc<Calls>,
}

impl HdfsInput {
    pub async fn open(client: Client, path: String, calls: Arc<Calls>) -> Result<Self, HdfsError> {
        let changed_ms = client.get_file_info(&path).await?.modification_time;
        let reader = client.read(&path).await?;
        let length = reader.file_length() as u64;
        Ok(Self { client, path, length, changed_ms, reader: Mutex::new(Arc::new(reader)), calls })
    }

    fn read_once(&self, offset: u64, length: usize) -> Result<Bytes, HdfsError> {
        let reader = Arc::clone(&lock(&self.reader));
        self.calls.wait_for(async move { reader.read_range(offset as usize, length).await })
    }

    /// The client asks only once where the blocks are, and for their tokens. The balancer moves blocks, and tokens expire.
    fn locate_again(&self) -> Result<(), HdfsError> {
        let client = self.client.clone();
        let path = self.path.clone();
        let (reader, status) =
            self.calls.wait_for(async move { Ok((client.read(&path).await?, client.get_file_info(&path).await?)) })?;
        if status.modification_time != self.changed_ms || reader.file_length() as u64 != self.length {
            return Err(HdfsError::OperationFailed("it has changed while it was read".to_owned()));
        }
        *lock(&self.reader) = Arc::new(reader);
        Ok(())
    }
}

impl InputFile for HdfsInput {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        // The client panics on a range past the end, which a damaged file can ask for.
        if offset.checked_add(length as u64).is_none_or(|end| end > self.length) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if length == 0 {
            return Ok(Bytes::new());
        }
        match self.read_once(offset, length) {
            Err(HdfsError::DataTransferError(_) | HdfsError::ErasureCodingError(_)) => {
                self.locate_again().and_then(|()| self.read_once(offset, length)).map_err(io_error)
            }
            outcome => outcome.map_err(io_error),
        }
    }

    fn best_read_bytes(&self) -> usize {
        4 << 20
    }
}

#[derive(Clone, Copy)]
enum Layout {
    Replicated {
        block_bytes: u64,
    },
    /// The client itself goes on without a dead DataNode here.
    ErasureCoded,
}

pub struct HdfsOutput {
    /// `None` after a call that has failed.
    writer: Option<FileWriter>,
    direct: Arc<Direct>,
    /// The path as the NameNode knows it.
    path: String,
    /// `None` before the first write.
    layout: Option<Layout>,
    written: u64,
    calls: Arc<Calls>,
}

impl HdfsOutput {
    pub fn new(writer: FileWriter, direct: Arc<Direct>, path: String, calls: Arc<Calls>) -> Self {
        Self { writer: Some(writer), direct, path, layout: None, written: 0, calls }
    }

    fn take_writer(&mut self) -> io::Result<FileWriter> {
        self.writer.take().ok_or_else(|| io::Error::other("an earlier write has failed"))
    }

    fn layout(&mut self) -> io::Result<Layout> {
        if let Some(layout) = self.layout {
            return Ok(layout);
        }
        let direct = Arc::clone(&self.direct);
        let path = self.path.clone();
        let status = self.calls.wait_for(async move { direct.name_nodes.status(&path).await }).map_err(io_error)?;
        let layout = match status.erasure_policy.map(|policy| policy.code()) {
            None => Layout::Replicated { block_bytes: status.block_bytes.max(1) },
            Some(code) if code == "RS" => Layout::ErasureCoded,
            // The client gives every code the parity of Reed-Solomon, from which another would restore other bytes.
            Some(code) => {
                return Err(into_io(Error::invalid(format!(
                    "it has the erasure code {code}, which Ladle cannot write. Give its folder a policy of RS"
                ))));
            }
        };
        Ok(*self.layout.insert(layout))
    }

    fn add_block(&self, block_bytes: u64) -> io::Result<()> {
        let direct = Arc::clone(&self.direct);
        let path = self.path.clone();
        let full_bytes = if self.written > 0 { Some(block_bytes) } else { None };
        let added = async move { direct.placement.add_block(&direct.name_nodes, &path, full_bytes).await };
        self.calls.wait_for(added).map_err(io_error)
    }
}

impl Write for HdfsOutput {
    fn write(&mut self, mut bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let mut writer = self.take_writer()?;
        if let Layout::Replicated { block_bytes } = self.layout()? {
            let in_block = self.written % block_bytes;
            if in_block == 0 {
                self.add_block(block_bytes)?;
            }
            bytes = &bytes[..(bytes.len() as u64).min(block_bytes - in_block) as usize];
        }
        let copy = Bytes::copy_from_slice(bytes);
        let written = self.calls.wait_for(async move { writer.write_bytes(copy).await.map(|_| writer) });
        self.writer = Some(written.map_err(io_error)?);
        self.written += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for HdfsOutput {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        let mut writer = self.take_writer()?;
        self.calls.wait_for(async move { writer.close().await }).map_err(io_error)
    }
}

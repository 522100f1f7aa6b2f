//! The data files of one writer, with the large objects that they refer to.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use serde::{Deserialize, Serialize};
use tracing::info;
use uuid::Uuid;

use super::deletions;
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{Receipt, Writer};
use crate::data::batch::Batch;
use crate::data::control::{Control, lock};
use crate::data::error::{Error, Result};
use crate::data::java::JavaType;
use crate::data::schema::Column;
use crate::formats::checksum::Checksum;
use crate::formats::lobs::{self, LobWriter, Reference};
use crate::formats::options::{FileFormat, FileNaming, WriteOptions};
use crate::formats::values::cells::Cells;
use crate::formats::{Encoder, Encoding, write_failed};
use crate::storage::{FileSystem, OutputFile, WatchedFile, join};

/// An upper bound on a writer's memory, from the benchmark's peaks. A columnar file holds a whole row group.
pub const COLUMNAR_WRITER_MIB: u64 = 72;

/// A folder in the stage, and how files are written into it.
pub struct Parts {
    pub folder: String,
    options: WriteOptions,
    files: Arc<dyn FileSystem>,
    /// `None` once no more files are written.
    encoding: Option<Box<dyn Encoding>>,
    extension: String,
    /// The `m` or `r` of Hadoop's names, for what a mapper or a reducer writes.
    task: char,
    blobs: Vec<usize>,
    next_number: AtomicUsize,
    control: Arc<Control>,
    destination: Option<Destination>,
    /// Set when the first file is begun: whether a run that was cut off could still delete a file of a usual name.
    needs_unique_names: OnceLock<bool>,
}

/// Where files will be published, for a file system that must know that as they are begun.
#[derive(Clone, Serialize, Deserialize)]
pub struct Destination {
    pub folder: String,
    /// Whether data files are only read again, by a merge.
    pub is_merged: bool,
    /// Whether they join others, whose numbers cannot be known yet.
    pub is_shared: bool,
}

impl Parts {
    pub fn new(
        folder: String,
        options: &WriteOptions,
        files: &Arc<dyn FileSystem>,
        encoding: Box<dyn Encoding>,
    ) -> Self {
        Self {
            folder,
            options: options.clone(),
            files: Arc::clone(files),
            extension: encoding.extension(),
            encoding: Some(encoding),
            task: 'r',
            blobs: Vec::new(),
            next_number: AtomicUsize::new(0),
            control: Arc::default(),
            destination: None,
            needs_unique_names: OnceLock::new(),
        }
    }

    pub fn bound_for(self, destination: Option<Destination>) -> Self {
        Self { destination, ..self }
    }

    /// Where files of a limited size start counting.
    pub fn numbered_from(self, first: usize) -> Self {
        Self { next_number: AtomicUsize::new(first), ..self }
    }

    /// For rows straight from the source: their bytes are counted, and their large objects go to files of their own.
    pub fn of_source(self, columns: &[Column], control: &Arc<Control>) -> Self {
        let is_blob =
            |index: &usize| columns[*index].jdbc().class == JavaType::Blob && self.options.format.has_lob_references();
        Self { blobs: (0..columns.len()).filter(is_blob).collect(), task: 'm', control: Arc::clone(control), ..self }
    }

    pub fn end_writing(&mut self) {
        self.encoding = None;
    }

    fn encoding(&self) -> Result<&dyn Encoding> {
        self.encoding.as_deref().ok_or_else(|| Error::internal("a file is begun after the last"))
    }

    pub fn is_numbered(&self) -> bool {
        self.options.naming == FileNaming::Numbered && !matches!(self.options.format, FileFormat::SqoopParquet { .. })
    }

    pub fn name(&self, number: usize) -> String {
        let stem =
            if self.is_numbered() { format!("part-{}-{number:05}", self.task) } else { Uuid::new_v4().to_string() };
        let is_shared = self.destination.as_ref().is_some_and(|destination| destination.is_shared);
        let is_tagged = self.is_numbered() && (is_shared || self.needs_unique_names.get() == Some(&true));
        let tag = if is_tagged { format!("-{}", Uuid::new_v4().simple()) } else { String::new() };
        stem + &tag + &self.extension
    }

    fn look_for_late_deletions(&self) -> Result<()> {
        let Some(Destination { folder, is_merged: false, is_shared: false }) = &self.destination else { return Ok(()) };
        if !self.is_numbered() || self.needs_unique_names.get().is_some() {
            return Ok(());
        }
        let is_needed = deletions::needs_unique_names(self.files.as_ref(), folder)?;
        if self.needs_unique_names.set(is_needed).is_ok() && is_needed {
            let url = self.files.url(folder);
            info!(
                "The new files get a random suffix: a run that was cut off may still delete files in {}",
                url.escape_debug()
            );
        }
        Ok(())
    }

    pub fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.writer_in(None, part)
    }

    /// Its files' names start with the path of `subfolder`.
    pub fn writer_in(&self, subfolder: Option<String>, part: usize) -> Result<Box<dyn Writer + '_>> {
        self.look_for_late_deletions()?;
        if let Some(subfolder) = &subfolder {
            self.files.make_folder(&join(&self.folder, subfolder))?;
        }
        let mut writer =
            PartWriter { parts: self, subfolder, data: None, lobs: None, receipt: Receipt::new(part, Vec::new()) };
        writer.data = Some(writer.start_file()?);
        Ok(Box::new(writer))
    }

    /// Encodes a batch, for the losses that this finds, and keeps nothing.
    pub fn rehearse(&self, batch: &Batch) -> Result<()> {
        self.encoding()?.start(Box::new(io::sink()))?.write(batch, &mut Checksum::default())
    }

    fn create(&self, name: String) -> Result<(Box<dyn OutputFile>, OpenFile)> {
        let path = join(&self.folder, &name);
        let control = Arc::clone(&self.control);
        let written = Written::default();
        let tally = Arc::clone(&written);
        let file = WatchedFile {
            file: match self.destination.as_ref().filter(|it| !it.is_merged || name.starts_with(lobs::FOLDER)) {
                Some(destination) => self.files.create_for(&path, &join(&destination.folder, &name))?,
                None => self.files.create(&path)?,
            },
            url: self.files.url(&path),
            on_write: move |bytes: &[u8]| {
                control.add_bytes(bytes.len() as u64);
                let (length, crc) = &mut *lock(&tally);
                *length += bytes.len() as u64;
                crc.update(bytes);
            },
        };
        Ok((Box::new(file), OpenFile { facts: FileFacts { name, ..FileFacts::default() }, written }))
    }
}

impl OutputFile for io::Sink {
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// The length and the CRC of a file so far.
type Written = Arc<Mutex<(u64, crc32fast::Hasher)>>;

struct OpenFile {
    facts: FileFacts,
    written: Written,
}

impl OpenFile {
    fn closed(self) -> FileFacts {
        let (length, crc) = lock(&self.written).clone();
        FileFacts { bytes: Some((length, crc.finalize())), ..self.facts }
    }
}

struct PartWriter<'a> {
    parts: &'a Parts,
    subfolder: Option<String>,
    /// `None` after a file that is full.
    data: Option<(Box<dyn Encoder + 'a>, OpenFile)>,
    lobs: Option<(LobWriter, OpenFile)>,
    receipt: Receipt,
}

impl<'a> PartWriter<'a> {
    fn start_file(&self) -> Result<(Box<dyn Encoder + 'a>, OpenFile)> {
        let parts = self.parts;
        let number = if parts.options.max_file_bytes.is_some() {
            parts.next_number.fetch_add(1, Relaxed)
        } else {
            self.receipt.part
        };
        let name = parts.name(number);
        let (file, mut open) = parts.create(self.subfolder.as_ref().map_or(name.clone(), |it| join(it, &name)))?;
        open.facts.checksum = Some(Checksum::default());
        Ok((parts.encoding()?.start(file)?, open))
    }

    fn end_file(&mut self) -> Result<()> {
        let Some((encoder, open)) = self.data.take() else { return Ok(()) };
        encoder.finish()?;
        // Most parts have one file, and a job keeps the receipts of all its tables.
        self.receipt.files.reserve_exact(usize::from(self.receipt.files.is_empty()));
        self.receipt.files.push(open.closed());
        Ok(())
    }

    fn store_large_object(&mut self, object: &[u8]) -> Result<String> {
        let (writer, open) = match &mut self.lobs {
            Some(lobs) => lobs,
            none => {
                let name = format!("{}/large_obj_{}.lob", lobs::FOLDER, Uuid::new_v4().simple());
                self.parts.files.make_folder(&join(&self.parts.folder, lobs::FOLDER))?;
                let (file, open) = self.parts.create(name)?;
                none.insert((LobWriter::start(file).map_err(write_failed)?, open))
            }
        };
        Ok(Reference {
            file: &open.facts.name,
            offset: writer.add(object).map_err(write_failed)?,
            length: object.len() as u64,
        }
        .to_string())
    }

    fn with_references(&mut self, array: &ArrayRef, limit: u64) -> Result<ArrayRef> {
        // A value that only looks like a reference would be followed.
        let is_stored_apart = |bytes: &[u8]| bytes.len() as u64 > limit || Reference::parse(bytes).is_some();
        if !array.as_binary::<i32>().iter().flatten().any(is_stored_apart) {
            return Ok(Arc::clone(array));
        }
        let field = |_, bytes: &[u8], out: &mut Vec<u8>| {
            if is_stored_apart(bytes) {
                out.extend(self.store_large_object(bytes)?.bytes())
            } else {
                out.extend_from_slice(bytes)
            }
            Ok(())
        };
        Ok(Arc::new(Cells::of_array(array.as_binary(), |cells| cells.rewritten(field))?))
    }
}

impl Writer for PartWriter<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let Parts { blobs, options, .. } = self.parts;
        let mut batch = batch.clone();
        for (index, limit) in blobs.iter().filter_map(|index| Some((*index, options.inline_lob_limit?))) {
            batch.arrays[index] = self.with_references(&batch.arrays[index], limit)?;
        }
        let data = self.data.take().map_or_else(|| self.start_file(), Ok)?;
        let (encoder, OpenFile { facts, written }) = self.data.insert(data);
        encoder.write(&batch, facts.checksum.get_or_insert_default())?;
        facts.rows += batch.rows as u64;
        let is_full = options.max_file_bytes.is_some_and(|limit| lock(written).0 >= limit.get());
        if is_full { self.end_file() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<Receipt> {
        self.end_file()?;
        if let Some((writer, open)) = self.lobs {
            writer.finish().map_err(write_failed)?;
            self.receipt.files.push(open.closed());
        }
        Ok(self.receipt)
    }

    fn discard(self: Box<Self>) -> bool {
        let open = self.data.map(|(_, open)| open).into_iter().chain(self.lobs.map(|(_, open)| open));
        let mut names = open.map(|open| open.facts).chain(self.receipt.files).map(|facts| facts.name);
        names.all(|name| self.parts.files.remove(&join(&self.parts.folder, &name)).is_ok())
    }
}

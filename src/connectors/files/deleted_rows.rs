//! Finds the rows of a merged folder that its source has deleted, by the hashes of their keys.

use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;

use super::checked::{read_checked, read_in_part};
use super::config::FileSinkSpec;
use super::merge_inputs::OldFiles;
use super::replaced_rows::{KeySearch, ReplacedRows, Sought};
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{Description, Environment, Load, LoadStart, Receipt, Sink, Writer};
use crate::data::batch::{Batch, Deliver};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::losses::Losses;
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;
use crate::formats::options::TextReading;
use crate::formats::values::CodecContext;
use crate::formats::{Decoding, Input, checksum};

/// Each of a job's connections may have a search of its own.
const KEYS_IN_MEMORY_BYTES: usize = 12 << 20;

pub struct DeletedRows {
    pub count: u64,
    /// Numbered through the old files, in their order.
    rows: ReplacedRows,
    /// The path, the length and the time of each.
    files: Vec<(String, u64, i64)>,
}

fn identities(old: &OldFiles) -> Vec<(String, u64, i64)> {
    old.inputs.iter().map(|file| (file.path.clone(), file.length, file.changed_ms)).collect()
}

impl DeletedRows {
    /// They were found before the folder was locked.
    pub fn among(self, old: &OldFiles, url: &str) -> Result<ReplacedRows> {
        if self.files != identities(old) {
            return Err(Error::storage(format!("{} has changed during the merge", url.escape_debug())).transient());
        }
        Ok(self.rows)
    }
}

/// The keys of a folder's rows, in the source's types.
#[derive(Clone)]
pub struct FolderKeys {
    pub spec: FileSinkSpec,
    pub key: Vec<Column>,
    pub environment: Environment,
}

impl FolderKeys {
    fn read(&self, deliver: Deliver) -> Result<OldFiles> {
        let Self { spec, key, environment } = self;
        let codec_context = CodecContext {
            losses: Losses::scanning(),
            rejects: Arc::default(),
            masks: Arc::default(),
            ..environment.codec_context.clone()
        };
        let format = &spec.options.format;
        let decoding = Decoding::new(format, &codec_context)?.of_text(&TextReading::default(), true)?;
        let decoding = decoding.with_only(key.clone());
        let old = OldFiles::of(spec, environment)?;
        for file in &old.inputs {
            let read = |input: &Input| {
                decoding.read(input, &mut |batch| {
                    environment.context.control.check()?;
                    deliver(batch)
                })
            };
            if format.is_columnar() {
                read_in_part(old.files.as_ref(), file, read)?;
            } else {
                read_checked(old.files.as_ref(), file, None, read)?;
            }
        }
        Ok(old)
    }

    pub fn sums(&self, ranges: &KeyRanges) -> Result<KeySums> {
        let mut sums = KeySums::new();
        self.read(&mut |batch| {
            let columns = batch.arrays.iter().map(whole_numbers).collect::<Result<Vec<_>>>()?;
            let mut key = Vec::new();
            for row in 0..batch.rows {
                key.clear();
                key.extend(columns.iter().map(|values| values[row]));
                ranges.add(&mut sums, &key);
            }
            Ok(())
        })?;
        Ok(sums)
    }

    /// Preparing its load puts the result into `found`.
    pub fn into_sink(self, suspects: &Suspects, found: &Arc<Mutex<Option<Box<DeletedRows>>>>) -> Box<dyn Sink> {
        let search = Mutex::new(Some(KeySearch::new(Sought::Missing, KEYS_IN_MEMORY_BYTES)));
        Box::new(Search { folder: self, suspects: suspects.clone(), search, found: Arc::clone(found) })
    }
}

fn whole_numbers(array: &ArrayRef) -> Result<Vec<Option<i64>>> {
    let numbers = arrow_cast::cast(array, &ColumnType::Int64.arrow()).map_err(Error::internal)?;
    Ok(numbers.as_primitive::<Int64Type>().iter().collect())
}

struct Search {
    folder: FolderKeys,
    suspects: Suspects,
    /// `None` once it is finished.
    search: Mutex<Option<KeySearch>>,
    found: Arc<Mutex<Option<Box<DeletedRows>>>>,
}

fn finished() -> Error {
    Error::internal("a search for deleted rows is used after its end")
}

impl Sink for Search {
    fn target(&self) -> Option<&Target> {
        None
    }

    fn check(&mut self, _columns: &[Column], _source: &Description) -> Result<()> {
        Ok(())
    }

    fn begin(self: Box<Self>, _start: &LoadStart) -> Result<Box<dyn Load>> {
        Ok(self)
    }

    fn rehearse(self: Box<Self>, _columns: &[Column]) -> Result<Box<dyn Load>> {
        Ok(self)
    }
}

/// It stages nothing, so there is nothing to commit or to undo.
impl Load for Search {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        Ok(Box::new(KeyWriter { search: &self.search, part, rows: 0 }))
    }

    fn prepare(&mut self, _receipts: &[Receipt]) -> Result<()> {
        let mut search = lock(&self.search).take().ok_or_else(finished)?;
        let mut rows = 0;
        let old = self.folder.read(&mut |batch| {
            let firsts = if self.suspects == Suspects::All { Vec::new() } else { whole_numbers(&batch.arrays[0])? };
            for (row, hash) in checksum::of_rows(&batch.arrays, batch.rows).enumerate() {
                if self.suspects.contains(firsts.get(row).copied().flatten()) {
                    search.add(rows, &hash.to_le_bytes(), false)?;
                }
                rows += 1;
            }
            Ok(())
        })?;
        let mut deleted = search.finish(&self.folder.environment.context.control)?;
        let mut count = 0;
        while deleted.take_below(rows)?.is_some() {
            count += 1;
        }
        *lock(&self.found) = Some(Box::new(DeletedRows { count, rows: deleted, files: identities(&old) }));
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn abort(&mut self) -> Result<()> {
        Ok(())
    }
}

struct KeyWriter<'a> {
    search: &'a Mutex<Option<KeySearch>>,
    part: usize,
    rows: u64,
}

impl Writer for KeyWriter<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut search = lock(self.search);
        let search = search.as_mut().ok_or_else(finished)?;
        for hash in checksum::of_rows(&batch.arrays, batch.rows) {
            search.add(0, &hash.to_le_bytes(), true)?;
        }
        self.rows += batch.rows as u64;
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        Ok(Receipt::new(self.part, vec![FileFacts { rows: self.rows, ..FileFacts::default() }]))
    }

    /// A key that comes twice does no harm.
    fn discard(self: Box<Self>) -> bool {
        true
    }
}

//! Finds the rows of a merged folder that its source has deleted, by the hashes of their keys.

use std::sync::{Arc, Mutex};

use super::checked::{read_checked, read_in_part};
use super::config::FileSinkSpec;
use super::merge_inputs::OldFiles;
use crate::connectors::merging::Deleted;
use crate::connectors::shared::key_sink::{self, KeyTarget, add_sums, whole_numbers};
use crate::connectors::shared::replaced_rows::{KeySearch, ReplacedRows};
use crate::connectors::{Environment, Sink};
use crate::data::batch::{Batch, Deliver};
use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::losses::Losses;
use crate::data::schema::Column;
use crate::formats::options::TextReading;
use crate::formats::values::CodecContext;
use crate::formats::{Decoding, Input, checksum};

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
        self.read(&mut |batch| add_sums(&mut sums, ranges, &batch))?;
        Ok(sums)
    }

    /// Preparing its load puts the result into `found`.
    pub fn into_sink(self, deleted: &Deleted, found: &Arc<Mutex<Option<Box<DeletedRows>>>>) -> Box<dyn Sink> {
        key_sink::of(Search { folder: self, suspects: deleted.suspects(), found: Arc::clone(found) }, deleted)
    }
}

struct Search {
    folder: FolderKeys,
    suspects: Suspects,
    found: Arc<Mutex<Option<Box<DeletedRows>>>>,
}

impl KeyTarget for Search {
    fn remember(&self, batch: &Batch, search: &mut KeySearch) -> Result<()> {
        checksum::of_rows(&batch.arrays, batch.rows).try_for_each(|hash| search.add(0, &hash.to_le_bytes(), true))
    }

    fn find_deleted(&self, mut search: KeySearch) -> Result<()> {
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
}

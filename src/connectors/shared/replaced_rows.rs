//! Finds the rows whose key an earlier row has, or those whose key none has, in bounded memory.
//!
//! Keys that outgrow their room are partitioned by hash into temporary files, which are written and read in order. Equal
//! keys meet in one partition, and each partition is then searched in the same way.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::fs::File;
use std::hash::{BuildHasher, Hasher, RandomState};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;
use twox_hash::XxHash3_64;

use crate::data::control::Control;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind};

pub const REPEATED_KEY: Loss = Loss::new(
    LossKind::SkippedRows,
    "the merge key is that of another new row, and only one of them is kept. Give a key that tells all rows apart",
);

/// What the set and the allocator add to a key's own bytes.
const OVERHEAD_BYTES: usize = 48;
/// Each is an open file. Two levels of them hold a thousand times the keys that fit in memory.
const PARTITIONS: u64 = 32;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Sought {
    /// The rows with a key that is remembered already.
    Repeated,
    /// The rows with a key that is neither remembered already nor to be remembered.
    Missing,
}

/// Takes keys in the order of their rows' numbers.
pub struct KeySearch {
    sought: Sought,
    room_bytes: usize,
    used_bytes: usize,
    keys: HashSet<Box<[u8]>, KeyHasher>,
    /// Empty while the keys fit in memory.
    partitions: Vec<Partition>,
    /// Differs from search to search, so that the keys of one partition spread over all of the next level's.
    seed: u64,
    replaced: RowWriter,
}

/// Starts from a random seed. The standard one is far slower for short keys.
#[derive(Clone, Copy, Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = XxHash3_64::oneshot_with_seed(self.0, bytes);
    }

    /// A key's length is in its hash anyway.
    fn write_usize(&mut self, _length: usize) {}

    fn finish(&self) -> u64 {
        self.0
    }
}

impl BuildHasher for KeyHasher {
    type Hasher = Self;

    fn build_hasher(&self) -> Self {
        *self
    }
}

impl KeySearch {
    pub fn new(sought: Sought, room_bytes: usize) -> Self {
        Self {
            sought,
            room_bytes,
            used_bytes: 0,
            keys: HashSet::with_hasher(KeyHasher(RandomState::new().hash_one(0))),
            partitions: Vec::new(),
            seed: RandomState::new().hash_one(0),
            replaced: RowWriter::new(),
        }
    }

    /// A key need not be remembered if no later row can have it.
    pub fn add(&mut self, row: u64, key: &[u8], is_remembered: bool) -> Result<()> {
        self.try_add(row, key, is_remembered).map_err(failed)
    }

    fn try_add(&mut self, row: u64, key: &[u8], is_remembered: bool) -> io::Result<()> {
        if !self.partitions.is_empty() {
            return self.spill(row, key, is_remembered);
        }
        let seeks_repeated = self.sought == Sought::Repeated;
        if !is_remembered {
            return if self.keys.contains(key) == seeks_repeated { self.replaced.push(row) } else { Ok(()) };
        }
        if !self.keys.insert(key.into()) {
            return if seeks_repeated { self.replaced.push(row) } else { Ok(()) };
        }
        self.used_bytes += key.len() + OVERHEAD_BYTES;
        // No partitioning makes a single key smaller.
        if self.used_bytes > self.room_bytes && self.keys.len() > 1 {
            self.partitions = (0..PARTITIONS).map(|_| Partition::new()).collect::<io::Result<_>>()?;
            // Each of these is the first of its kind, so its row's number is never used.
            for key in std::mem::take(&mut self.keys) {
                self.spill(0, &key, true)?;
            }
        }
        Ok(())
    }

    fn spill(&mut self, row: u64, key: &[u8], is_remembered: bool) -> io::Result<()> {
        let index = XxHash3_64::oneshot_with_seed(self.seed, key) % PARTITIONS;
        self.partitions[index as usize].push(row, key, is_remembered)
    }

    pub fn finish(self, control: &Control) -> Result<ReplacedRows> {
        let found = self.replaced.finish().map_err(failed)?;
        if self.partitions.is_empty() {
            return Ok(found);
        }
        let mut lists = vec![found];
        for partition in self.partitions {
            control.check()?;
            lists.push(partition.search(self.sought, self.room_bytes).map_err(failed)?.finish(control)?);
        }
        unite(lists).map_err(failed)
    }
}

fn failed(error: io::Error) -> Error {
    Error::storage(format!("cannot keep the keys in a temporary file: {error}. Set TMPDIR to a folder with room"))
        .with_source(error)
}

/// The file has no name, so it goes even if the process is killed.
struct Partition {
    file: BufWriter<File>,
    remembered_keys: usize,
    remembered_bytes: usize,
}

impl Partition {
    fn new() -> io::Result<Self> {
        let file = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?);
        Ok(Self { file, remembered_keys: 0, remembered_bytes: 0 })
    }

    fn push(&mut self, row: u64, key: &[u8], is_remembered: bool) -> io::Result<()> {
        if is_remembered {
            self.remembered_keys += 1;
            self.remembered_bytes += key.len() + OVERHEAD_BYTES;
        }
        let head = u128::from(row) << 64 | (key.len() as u128) << 1 | u128::from(is_remembered);
        self.file.write_all(&head.to_le_bytes())?;
        self.file.write_all(key)
    }

    fn search(self, sought: Sought, room_bytes: usize) -> io::Result<KeySearch> {
        let mut search = KeySearch::new(sought, room_bytes);
        if self.remembered_bytes <= room_bytes {
            search.keys.reserve(self.remembered_keys);
        }
        let mut file = BufReader::with_capacity(BUFFER_BYTES, self.file.into_inner()?);
        file.rewind()?;
        let mut key = Vec::new();
        while let Some(head) = read_array(&mut file)?.map(u128::from_le_bytes) {
            key.resize((head as u64 >> 1) as usize, 0);
            file.read_exact(&mut key)?;
            search.try_add((head >> 64) as u64, &key, head & 1 == 1)?;
        }
        Ok(search)
    }
}

/// `None` at the end of the file.
fn read_array<const LENGTH: usize>(file: &mut impl BufRead) -> io::Result<Option<[u8; LENGTH]>> {
    if file.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut bytes = [0; LENGTH];
    file.read_exact(&mut bytes)?;
    Ok(Some(bytes))
}

struct RowWriter(BufWriter<SpooledTempFile>);

impl RowWriter {
    fn new() -> Self {
        Self(BufWriter::new(SpooledTempFile::new(BUFFER_BYTES)))
    }

    fn push(&mut self, row: u64) -> io::Result<()> {
        self.0.write_all(&row.to_le_bytes())
    }

    fn finish(self) -> io::Result<ReplacedRows> {
        let mut rows = ReplacedRows { file: BufReader::new(self.0.into_inner()?), first: 0, next: None };
        rows.start()?;
        Ok(rows)
    }
}

/// The numbers of rows, in ascending order.
pub struct ReplacedRows {
    file: BufReader<SpooledTempFile>,
    /// What is added to each number in the file.
    first: u64,
    next: Option<u64>,
}

impl ReplacedRows {
    /// Takes the next number, if it is below `end`.
    pub fn take_below(&mut self, end: u64) -> Result<Option<u64>> {
        let row = self.next.filter(|row| *row < end);
        if row.is_some() {
            self.advance().map_err(failed)?;
        }
        Ok(row)
    }

    /// With the rows of `others`, which are numbered from `first` on here.
    pub fn and(self, mut others: Self, first: u64) -> Result<Self> {
        others.first = first;
        others.rewind()?;
        unite(vec![self, others]).map_err(failed)
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.start().map_err(failed)
    }

    /// Goes on as if just this many had been taken.
    pub fn skip_to(&mut self, taken: u64) -> Result<()> {
        let start = SeekFrom::Start(taken * size_of::<u64>() as u64);
        self.file.seek(start).and_then(|_| self.advance()).map_err(failed)
    }

    fn start(&mut self) -> io::Result<()> {
        self.file.rewind()?;
        self.advance()
    }

    fn advance(&mut self) -> io::Result<()> {
        self.next = read_array(&mut self.file)?.map(|row| self.first + u64::from_le_bytes(row));
        Ok(())
    }
}

fn unite(mut lists: Vec<ReplacedRows>) -> io::Result<ReplacedRows> {
    let head = |index: usize, list: &ReplacedRows| Some(Reverse((list.next?, index)));
    let mut heads: BinaryHeap<_> = lists.iter().enumerate().filter_map(|(index, list)| head(index, list)).collect();
    let mut all = RowWriter::new();
    let mut last = None;
    while let Some(Reverse((row, index))) = heads.pop() {
        if last.replace(row) != Some(row) {
            all.push(row)?;
        }
        lists[index].advance()?;
        heads.extend(head(index, &lists[index]));
    }
    all.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_rows_are_found_in_memory_and_through_any_depth_of_partitions() {
        for (seed, room_bytes, rows) in [(1, 1 << 30, 30_000), (2, 20_000, 30_000), (3, 2000, 3000), (4, 0, 100)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut search = KeySearch::new(Sought::Repeated, room_bytes);
            let mut remembered = HashSet::new();
            let mut wanted = Vec::new();
            for row in 0..rows {
                let key = random.u64(..rows / 3).to_string().repeat(random.usize(1..3));
                let is_remembered = random.u8(..4) > 0;
                search.add(row, key.as_bytes(), is_remembered).unwrap();
                assert!(search.keys.len() <= 1 + room_bytes / OVERHEAD_BYTES);
                if remembered.contains(&key) {
                    wanted.push(row);
                } else if is_remembered {
                    remembered.insert(key);
                }
            }
            assert_eq!(search.partitions.is_empty(), seed == 1);
            let mut replaced = search.finish(&Control::default()).unwrap();
            for _ in 0..2 {
                assert_eq!(replaced.take_below(wanted[0]).unwrap(), None);
                let found: Vec<_> = std::iter::from_fn(|| replaced.take_below(rows).unwrap()).collect();
                assert_eq!(found, wanted, "seed {seed}");
                replaced.rewind().unwrap();
            }
        }
    }

    #[test]
    fn missing_keys_are_found_through_partitions_and_join_other_rows() {
        let rows_of = |sought, room_bytes| {
            let mut search = KeySearch::new(sought, room_bytes);
            for key in (0..3000_u64).filter(|key| key % 1000 != 7) {
                search.add(0, &key.to_le_bytes(), true).unwrap();
            }
            (0..3000_u64).for_each(|key| search.add(key, &key.to_le_bytes(), false).unwrap());
            search.finish(&Control::default()).unwrap()
        };
        let mut both = rows_of(Sought::Missing, 1 << 30).and(rows_of(Sought::Missing, 2000), 1000).unwrap();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| both.take_below(9000).unwrap())), [7, 1007, 2007, 3007]);
    }

    #[test]
    fn keys_that_are_only_looked_up_take_no_room() {
        let mut search = KeySearch::new(Sought::Repeated, 1000);
        search.add(0, b"7", true).unwrap();
        for row in 1..1000 {
            search.add(row, row.to_string().as_bytes(), false).unwrap();
        }
        assert!(search.partitions.is_empty());
        assert_eq!(search.finish(&Control::default()).unwrap().take_below(1000).unwrap(), Some(7));
    }
}

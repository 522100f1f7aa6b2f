//! Fetches the columns of a row group in few large ranges, since each is a request to an object store.

use std::io::{self, Read};

use bytes::{Buf, Bytes};

use super::footer::ChunkPlace;
use crate::data::memory::Hold;
use crate::formats::Input;
use crate::storage::into_io;

/// All columns together hold this many of the file system's best reads.
const READS_HELD: u64 = 4;
/// Enough for the header of a page, however many columns there are.
const LEAST_STEP_BYTES: u64 = 4 << 10;
/// Some writers put a column's metadata between it and the next.
const MAX_GAP_BYTES: u64 = 4 << 10;

/// The bytes of one column, from its start on. It reads past the column's end only what it is asked for.
pub struct ChunkBytes {
    input: Input,
    unread: Bytes,
    /// The place in the file that follows `unread`.
    fetched_to: u64,
    end: u64,
    step: u64,
}

/// Gives the bytes of each of `places`. Columns that fit their share of memory are fetched whole, and neighbours
/// among those together. `hold` counts that memory.
pub fn open(input: &Input, places: &[ChunkPlace], hold: &mut Hold) -> io::Result<Vec<ChunkBytes>> {
    let step = step_within(READS_HELD * input.file.best_read_bytes() as u64, places);
    hold.resize(places.iter().map(|place| place.length.min(step) as usize).sum()).map_err(into_io)?;
    let unfetched = |place: &ChunkPlace| ChunkBytes {
        input: input.clone(),
        unread: Bytes::new(),
        fetched_to: place.start,
        end: place.end(),
        step,
    };
    let mut chunks: Vec<_> = places.iter().map(unfetched).collect();
    let mut whole: Vec<_> = chunks.iter_mut().filter(|chunk| chunk.end - chunk.fetched_to <= step).collect();
    whole.sort_by_key(|chunk| chunk.fetched_to);
    for neighbours in whole.chunk_by_mut(|one, next| (one.end..=one.end + MAX_GAP_BYTES).contains(&next.fetched_to)) {
        let start = neighbours[0].fetched_to;
        let bytes = input.range(start, neighbours[neighbours.len() - 1].end - start)?;
        for chunk in neighbours {
            chunk.unread = bytes.slice((chunk.fetched_to - start) as usize..(chunk.end - start) as usize);
            chunk.fetched_to = chunk.end;
        }
    }
    Ok(chunks)
}

/// The most that each column may fetch at once. What short columns leave of their share goes to the long ones.
fn step_within(mut budget: u64, places: &[ChunkPlace]) -> u64 {
    let mut lengths: Vec<_> = places.iter().map(|place| place.length).collect();
    lengths.sort_unstable();
    let mut step = 0;
    for (index, length) in lengths.iter().enumerate() {
        step = (*length).min(budget / (lengths.len() - index) as u64);
        budget -= step;
    }
    step.max(LEAST_STEP_BYTES)
}

impl ChunkBytes {
    /// The place in the file of the next byte.
    pub fn position(&self) -> u64 {
        self.fetched_to - self.unread.len() as u64
    }

    pub fn next_bytes(&mut self, length: usize) -> io::Result<Bytes> {
        if length > self.unread.len() {
            self.fetch((length - self.unread.len()) as u64)?;
        }
        Ok(self.unread.split_to(length))
    }

    fn fetch(&mut self, needed: u64) -> io::Result<()> {
        // The header of the next page comes along with a page that is longer than a step.
        let ahead = self.step.max(needed + LEAST_STEP_BYTES).min(self.end.saturating_sub(self.fetched_to));
        // Copying the rest frees the buffer that it is a part of, before the next is allocated.
        let rest = std::mem::take(&mut self.unread).to_vec();
        let more = self.input.range(self.fetched_to, ahead.max(needed))?;
        self.fetched_to += more.len() as u64;
        self.unread = if rest.is_empty() { more } else { [&rest[..], &more].concat().into() };
        Ok(())
    }
}

impl Read for ChunkBytes {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.fetched_to < self.input.file.length() {
            self.fetch(1)?;
        }
        (&mut self.unread).reader().read(into)
    }
}

//! The distinct values of a column in one row group.

use twox_hash::XxHash3_64;

/// A column with more gains little from a dictionary, and its lookups leave the core's cache.
const MAX_ENTRIES: usize = 16 << 10;
const MAX_BYTES: usize = 256 << 10;
const FIRST_SLOTS: usize = 64;

pub trait Value: Copy {
    /// Equal values have the same key.
    fn key(self) -> u64;
    /// Whether it is this value, where the keys are the same.
    fn is<'a>(self, plain: impl FnOnce() -> &'a [u8]) -> bool;
    /// Appends the value in Parquet's plain encoding.
    fn push_plain(self, out: &mut Vec<u8>);
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Value for $integer {
            #[inline]
            fn key(self) -> u64 {
                i64::from(self).cast_unsigned()
            }

            #[inline]
            fn is<'a>(self, _: impl FnOnce() -> &'a [u8]) -> bool {
                true
            }

            #[inline]
            fn push_plain(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }
        }
    )+};
}

integers!(i32, i64);

/// Up to seven bytes and their count are their own key. The highest bit sets a hash apart from those.
impl Value for &[u8] {
    #[inline]
    fn key(self) -> u64 {
        match self.len() {
            length @ ..8 => self.iter().fold(length as u64, |key, byte| key << 8 | u64::from(*byte)),
            _ => XxHash3_64::oneshot(self) | 1 << 63,
        }
    }

    #[inline]
    fn is<'a>(self, plain: impl FnOnce() -> &'a [u8]) -> bool {
        self.len() < 8 || plain()[4..] == *self
    }

    #[inline]
    fn push_plain(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.len() as u32).to_le_bytes());
        out.extend_from_slice(self);
    }
}

pub struct Dictionary {
    /// The entries, as its page holds them.
    pub plain: Vec<u8>,
    starts: Vec<usize>,
    keys: Vec<u64>,
    /// An entry's number plus one, or zero. At most a quarter are in use.
    slots: Vec<u16>,
}

impl Dictionary {
    /// How many values may come between two calls of `is_full`.
    pub const STEP: usize = 4 << 10;

    pub fn new() -> Self {
        Self { plain: Vec::new(), starts: vec![0], keys: Vec::new(), slots: vec![0; FIRST_SLOTS] }
    }

    pub fn entries(&self) -> usize {
        self.keys.len()
    }

    pub fn is_full(&self) -> bool {
        self.entries() + Self::STEP > MAX_ENTRIES || self.plain.len() > MAX_BYTES
    }

    pub fn bytes(&self) -> usize {
        self.plain.len() + self.entries() * 16 + self.slots.len() * 2
    }

    pub fn plain_of(&self, number: u16) -> &[u8] {
        &self.plain[self.starts[usize::from(number)]..self.starts[usize::from(number) + 1]]
    }

    #[inline]
    fn first_slot(&self, key: u64) -> usize {
        let spread = u128::from(key) * 0x9e37_79b9_7f4a_7c15;
        ((spread as u64 ^ (spread >> 64) as u64) >> 40) as usize & (self.slots.len() - 1)
    }

    /// `on_new` is told of a value that it did not have.
    #[inline]
    pub fn number_of<V: Value>(&mut self, value: V, on_new: impl FnOnce(V)) -> u16 {
        let key = value.key();
        let mut slot = self.first_slot(key);
        while let Some(number) = self.slots[slot].checked_sub(1) {
            if self.keys[usize::from(number)] == key && value.is(|| self.plain_of(number)) {
                return number;
            }
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        on_new(value);
        value.push_plain(&mut self.plain);
        self.add(key, slot)
    }

    #[cold]
    fn add(&mut self, key: u64, slot: usize) -> u16 {
        self.starts.push(self.plain.len());
        self.keys.push(key);
        self.slots[slot] = self.entries() as u16;
        if self.entries() * 4 > self.slots.len() {
            self.slots = vec![0; self.slots.len() * 4];
            for (number, key) in (1..).zip(&self.keys) {
                let mut slot = self.first_slot(*key);
                while self.slots[slot] != 0 {
                    slot = (slot + 1) & (self.slots.len() - 1);
                }
                self.slots[slot] = number;
            }
        }
        self.entries() as u16 - 1
    }
}

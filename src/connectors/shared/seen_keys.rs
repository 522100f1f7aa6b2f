//! A set of keys that may be larger than memory. What does not fit goes to a temporary SQLite file.

use std::collections::HashSet;

use rusqlite::Connection;

use crate::data::error::{Error, Result};

/// What the set and the allocator add to a key's own bytes.
const OVERHEAD_BYTES: usize = 48;

pub struct SeenKeys {
    near: HashSet<Box<[u8]>>,
    room_bytes: usize,
    far: Option<Connection>,
}

impl SeenKeys {
    pub fn new(room_bytes: usize) -> Self {
        Self { near: HashSet::new(), room_bytes, far: None }
    }

    /// Adds the keys, and tells of each whether it is new.
    pub fn add<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<bool>> {
        self.try_add(keys).map_err(|error| {
            Error::storage(format!(
                "cannot keep the keys in a temporary file: {error}. Set TMPDIR to a folder with room"
            ))
            .with_source(error)
        })
    }

    fn try_add<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> rusqlite::Result<Vec<bool>> {
        if self.room_bytes == 0 && self.far.is_none() {
            // SQLite removes a database without a name, even if the process is killed.
            let far = Connection::open("")?;
            far.execute_batch(
                "PRAGMA journal_mode = OFF; PRAGMA cache_size = -32768;
                 CREATE TABLE keys (key BLOB PRIMARY KEY) WITHOUT ROWID; BEGIN",
            )?;
            self.far = Some(far);
        }
        let mut insert =
            self.far.as_ref().map(|far| far.prepare("INSERT OR IGNORE INTO keys VALUES (?)")).transpose()?;
        let is_new = |key: &[u8]| match &mut insert {
            _ if self.near.contains(key) => Ok(false),
            Some(insert) => Ok(insert.execute([key])? == 1),
            None => {
                self.room_bytes = self.room_bytes.saturating_sub(key.len() + OVERHEAD_BYTES);
                Ok(self.near.insert(key.into()))
            }
        };
        keys.map(is_new).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_past_the_room_are_remembered_on_disk() {
        let mut seen = SeenKeys::new(5000);
        let mut all = HashSet::new();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..100 {
            let keys: Vec<_> = (0..50).map(|_| random.u16(..3000).to_string()).collect();
            let wanted: Vec<_> = keys.iter().map(|key| all.insert(key.clone())).collect();
            assert_eq!(seen.add(keys.iter().map(String::as_bytes)).unwrap(), wanted);
        }
        assert!(seen.near.len() <= 150 && all.len() > 2000);
    }
}

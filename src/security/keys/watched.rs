//! A value made from files, which is made again when they change.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tracing::{info, warn};

use crate::data::control::lock;
use crate::data::error::Result;

/// Inode, length, and the time of the last change.
type Version = Vec<Option<(u64, u64, i64, i64)>>;

pub struct Watched<T: ?Sized>(Mutex<State<T>>);

struct State<T: ?Sized> {
    files: Vec<PathBuf>,
    load: Box<dyn Fn() -> Result<Arc<T>> + Send + Sync>,
    loaded: Version,
    value: Arc<T>,
}

impl<T: ?Sized> Watched<T> {
    pub fn new(files: Vec<PathBuf>, load: impl Fn() -> Result<Arc<T>> + Send + Sync + 'static) -> Result<Self> {
        let loaded = version(&files);
        let value = load()?;
        Ok(Self(Mutex::new(State { files, load: Box::new(load), loaded, value })))
    }

    /// Files that are broken, or only half replaced, leave the last good value in use.
    pub fn get(&self) -> Arc<T> {
        let State { files, load, loaded, value } = &mut *lock(&self.0);
        let now = version(files);
        if *loaded != now {
            *loaded = now;
            let names = files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" and ");
            match load() {
                Ok(new) => {
                    *value = new;
                    info!("Read {names} again");
                }
                Err(error) => warn!("{names} changed, but what was read before stays in use: {error}"),
            }
        }
        Arc::clone(value)
    }

    /// From now on it follows the other's files.
    pub fn replace(&self, other: &Self) {
        std::mem::swap(&mut *lock(&self.0), &mut *lock(&other.0));
    }
}

impl<T: ?Sized> std::fmt::Debug for Watched<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        lock(&self.0).files.fmt(f)
    }
}

fn version(files: &[PathBuf]) -> Version {
    let of = |file| fs::metadata(file).ok().map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()));
    files.iter().map(of).collect()
}

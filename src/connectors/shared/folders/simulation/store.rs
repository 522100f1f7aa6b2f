//! A file system in memory, with a clock of its own, at whose calls things go wrong.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Bound;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::data::control::lock;
use crate::data::error::{Error, Result};
use crate::storage::{Entry, FileSystem, InputFile, OutputFile, split_last};

struct Node {
    /// `None` for a folder.
    content: Option<Bytes>,
    changed_ms: i64,
}

pub struct Store {
    nodes: BTreeMap<String, Node>,
    pub now_ms: i64,
    /// Otherwise it is like S3: a folder exists while files are in it, and a rename replaces a file.
    has_renames: bool,
}

impl Store {
    pub fn new(has_renames: bool) -> Self {
        Self { nodes: BTreeMap::new(), now_ms: 0, has_renames }
    }

    pub fn paths_from(&self, path: &str) -> Vec<String> {
        let is_inside =
            |other: &&String| other.strip_prefix(path).is_some_and(|it| it.is_empty() || it.starts_with('/'));
        let from_path = self.nodes.range::<str, _>((Bound::Included(path), Bound::Unbounded)).map(|(other, _)| other);
        from_path.take_while(|other| other.starts_with(path)).filter(is_inside).cloned().collect()
    }

    fn status(&self, path: &str) -> Option<Entry> {
        let name = split_last(path)?.1.to_owned();
        let Some(node) = self.nodes.get(path) else {
            self.paths_from(path).first()?;
            return Some(Entry { name, is_folder: true, length: 0, changed_ms: 0 });
        };
        let length = node.content.as_ref().map_or(0, |content| content.len() as u64);
        Some(Entry { name, is_folder: node.content.is_none(), length, changed_ms: node.changed_ms })
    }

    fn make_room_for(&mut self, path: &str) -> Result<()> {
        if !self.has_renames {
            return Ok(());
        }
        if self.nodes.contains_key(path) {
            return Err(Error::storage(format!("{path} exists")));
        }
        let folder = self.nodes.get_mut(split_last(path).unwrap_or_default().0);
        folder.ok_or_else(|| missing(path))?.changed_ms = self.now_ms;
        Ok(())
    }
}

fn missing(path: &str) -> Error {
    Error::storage(format!("{path} or its folder is missing"))
}

pub enum Fault {
    /// The call does not happen.
    Refuse,
    /// The call happens, and its caller gets an error.
    LoseReply,
}

/// Comes before each call, and may let other runs go first.
pub type Hook = Box<dyn Fn() -> Option<Fault> + Send + Sync>;

/// One process's way to the store.
pub struct Client {
    pub store: Arc<Mutex<Store>>,
    pub hook: Hook,
    /// Switches the lock off, by hiding other runs' stages and markers from listings.
    pub sees_only: Option<Arc<Mutex<String>>>,
}

impl Client {
    fn call<T>(&self, work: impl FnOnce(&mut Store) -> Result<T>) -> Result<T> {
        let no_answer = || Error::storage("no answer").transient();
        let fault = (self.hook)();
        if matches!(fault, Some(Fault::Refuse)) {
            return Err(no_answer());
        }
        let store = &mut *lock(&self.store);
        store.now_ms += 1;
        let outcome = work(store);
        if fault.is_some() { Err(no_answer()) } else { outcome }
    }
}

impl FileSystem for Client {
    fn status(&self, path: &str) -> Result<Option<Entry>> {
        self.call(|store| Ok(store.status(path)))
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        self.call(|store| {
            let mut entries = BTreeMap::new();
            for path in store.paths_from(folder) {
                let Some(name) = path[folder.len()..].split('/').nth(1) else { continue };
                let path = format!("{folder}/{name}");
                let is_foreign = self.sees_only.as_ref().is_some_and(|own| !path.starts_with(lock(own).as_str()));
                if !(is_foreign && name.starts_with('.')) {
                    entries.extend(store.status(&path).map(|entry| (path, entry)));
                }
            }
            Ok(entries.into_values().collect())
        })
    }

    fn open(&self, path: &str) -> Result<Arc<dyn InputFile>> {
        let content = self
            .call(|store| store.nodes.get(path).and_then(|node| node.content.clone()).ok_or_else(|| missing(path)))?;
        Ok(Arc::new(Input(content)))
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        self.call(|store| {
            store.make_room_for(path)?;
            store.nodes.insert(path.to_owned(), Node { content: Some(Bytes::new()), changed_ms: store.now_ms });
            Ok(Box::new(Output { store: Arc::clone(&self.store), path: path.to_owned() }) as _)
        })
    }

    fn overwrite(&self, _path: &str, _content: &[u8], _scratch: &str) -> Result<()> {
        Err(Error::internal("no run into a folder replaces a file in place"))
    }

    fn make_folder(&self, path: &str) -> Result<()> {
        self.call(|store| {
            if store.has_renames {
                for folder in std::iter::successors(Some(path), |path| Some(split_last(path)?.0)) {
                    store.nodes.entry(folder.to_owned()).or_insert(Node { content: None, changed_ms: store.now_ms });
                }
            }
            Ok(())
        })
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.call(|store| {
            store.status(from).ok_or_else(|| missing(from))?;
            store.make_room_for(to)?;
            for path in store.paths_from(from) {
                let node = store.nodes.remove(&path).ok_or_else(|| missing(&path))?;
                store.nodes.insert(format!("{to}{}", &path[from.len()..]), node);
            }
            Ok(())
        })
    }

    /// One file at a time, so that a crash can leave a part of a folder.
    fn remove(&self, path: &str) -> Result<()> {
        for path in self.call(|store| Ok(store.paths_from(path)))?.iter().rev() {
            self.call(|store| Ok(store.nodes.remove(path)))?;
        }
        Ok(())
    }

    fn sync_folder(&self, _path: &str) -> Result<()> {
        self.call(|_| Ok(()))
    }

    fn url(&self, path: &str) -> String {
        path.to_owned()
    }

    /// Only a pause lets time pass here, and a paused process renews nothing.
    fn touch(&self, path: &str) -> Result<()> {
        Err(Error::storage(format!("{path} is not renewed")))
    }

    fn has_renames(&self) -> bool {
        lock(&self.store).has_renames
    }
}

struct Input(Bytes);

impl InputFile for Input {
    fn length(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        Ok(self.0.slice(offset as usize..offset as usize + length))
    }

    fn best_read_bytes(&self) -> usize {
        self.0.len()
    }
}

struct Output {
    store: Arc<Mutex<Store>>,
    path: String,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(Node { content: Some(content), .. }) = lock(&self.store).nodes.get_mut(&self.path) {
            *content = [&content[..], bytes].concat().into();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for Output {
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

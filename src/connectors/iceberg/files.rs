//! A table names its files by full URLs, which may be on any file system.

use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::connectors::RunContext;
use crate::data::control::lock;
use crate::data::error::Result;
use crate::data::hadoop::HadoopSpec;
use crate::formats::Input;
use crate::storage::{self, FileSystem, side_by_side};

/// A file system, and a path in it.
pub type Place = (Arc<dyn FileSystem>, String);

#[derive(Clone)]
pub struct Files {
    pub hadoop: HadoopSpec,
    pub context: RunContext,
    /// By the URL of a folder, with its last slash. Each serves all that is below it.
    connected: Arc<Mutex<Vec<(String, Place)>>>,
}

fn is_plain(path: &str) -> bool {
    path.split('/').all(|name| !matches!(name, "" | "." | ".."))
}

pub fn parent_of(url: &str) -> &str {
    url.rsplit_once('/').map_or(url, |(parent, _)| parent)
}

impl Files {
    pub fn new(hadoop: &HadoopSpec, context: &RunContext) -> Self {
        Self { hadoop: hadoop.clone(), context: context.clone(), connected: Arc::default() }
    }

    pub fn at(&self, url: &str) -> Result<Place> {
        for (prefix, (files, folder)) in lock(&self.connected).iter() {
            if let Some(rest) = url.strip_prefix(prefix).filter(|rest| is_plain(rest)) {
                return Ok((Arc::clone(files), storage::join(folder, rest)));
            }
        }
        let (files, path) = storage::connect(url, &self.hadoop, &self.context)?;
        // Whoever may write a table chooses these URLs, and a server opens only some places to each caller.
        let is_open_everywhere =
            url.starts_with("hdfs:") || !(self.context.is_for_a_caller() || url.starts_with("viewfs:"));
        if let Some(root) = url.strip_suffix(&path).filter(|_| is_open_everywhere) {
            lock(&self.connected).push((format!("{root}/"), (Arc::clone(&files), "/".to_owned())));
        } else if !files.url(&path).starts_with("file:") {
            lock(&self.connected).push((format!("{url}/"), (Arc::clone(&files), path.clone())));
        }
        Ok((files, path))
    }

    /// One spelling for all URLs of a place.
    pub fn full_url(&self, url: &str) -> Result<String> {
        let url = storage::resolve(url, &self.hadoop, &self.context.local_access)?;
        Ok(url.strip_prefix("s3://").map_or_else(|| url.clone(), |rest| format!("s3a://{rest}")))
    }

    pub fn exists(&self, url: &str) -> Result<bool> {
        let (files, path) = self.at(url)?;
        files.exists(&path)
    }

    pub fn read(&self, url: &str) -> Result<Bytes> {
        let (files, path) = self.at(url)?;
        files.read(&path)
    }

    /// `None` where the file is not there.
    pub fn read_if_present(&self, url: &str) -> Result<Option<Bytes>> {
        match self.read(url) {
            Err(_) if !self.exists(url)? => Ok(None),
            content => content.map(Some),
        }
    }

    pub fn open(&self, url: &str) -> Result<Input> {
        let (files, path) = self.at(url)?;
        Ok(Input { url: url.escape_debug().to_string().into(), file: files.open(&path)?, progress: None })
    }

    pub fn write(&self, url: &str, content: &[u8]) -> Result<()> {
        let (files, path) = self.at(url)?;
        files.write(&path, content)
    }

    /// Nothing where the folder is not there.
    pub fn list(&self, url: &str) -> Result<Vec<storage::Entry>> {
        let (files, path) = self.at(url)?;
        match files.list(&path) {
            Err(_) if !files.exists(&path)? => Ok(Vec::new()),
            entries => entries,
        }
    }

    pub fn make_folder(&self, url: &str) -> Result<()> {
        let (files, path) = self.at(url)?;
        files.make_folder(&path)
    }

    pub fn sync_folder(&self, url: &str) -> Result<()> {
        let (files, path) = self.at(url)?;
        files.sync_folder(&path)
    }

    pub fn remove(&self, url: &str) -> Result<()> {
        let (files, path) = self.at(url)?;
        files.remove(&path)
    }

    pub fn remove_all(&self, urls: &[String]) -> Result<()> {
        side_by_side(urls, |url| self.remove(url)).map(drop)
    }

    pub fn remove_if_empty(&self, url: &str) -> Result<()> {
        let (files, path) = self.at(url)?;
        files.remove_if_empty(&path);
        Ok(())
    }
}

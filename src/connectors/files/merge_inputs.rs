//! The folders that a merge reads.

use std::collections::HashMap;
use std::sync::Arc;

use super::config::FileSinkSpec;
use super::listing::{DataFile, Partitions, list_inputs};
use super::provenance::{self, History};
use super::resume;
use crate::connectors::shared::folders::open;
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{Environment, RunContext};
use crate::data::error::Result;
use crate::data::hadoop::HadoopSpec;
use crate::formats::{lobs, verbatim};
use crate::storage::{self, FileSystem, join, split_last};

/// Some files of one file system.
pub type Folder = (Arc<dyn FileSystem>, Vec<String>);

/// The data files at a URL, the newest first by their own times.
pub fn folder_at(url: &str, partitions: Partitions, hadoop: &HadoopSpec, context: &RunContext) -> Result<Folder> {
    let (files, path) = storage::connect(url, hadoop, context)?;
    let mut inputs = list_inputs(files.as_ref(), &path, partitions, &context.control)?.inputs;
    inputs.sort_by_key(|input| input.changed_ms);
    Ok((files, inputs.into_iter().rev().map(|input| input.path).collect()))
}

/// The files that new rows are merged onto, the newest first.
pub struct OldFiles {
    pub files: Arc<dyn FileSystem>,
    path: String,
    pub inputs: Vec<DataFile>,
    pub history: History,
}

impl OldFiles {
    /// Those of the folder that `spec` merges onto.
    pub fn of(spec: &FileSinkSpec, environment: &Environment) -> Result<Self> {
        let url = spec.merge.as_ref().and_then(|merge| merge.onto.as_ref()).unwrap_or(&spec.url);
        let (files, path) = storage::connect(url, &environment.options.hadoop, &environment.context)?;
        let partitions = if spec.partition_by.is_empty() { Partitions::Refuse } else { Partitions::Enter };
        let (mut listing, history) = provenance::list(&files, &path, partitions, None, environment)?;
        provenance::sort_by_age(&mut listing.inputs, &history);
        listing.inputs.reverse();
        Ok(Self { files, path, inputs: listing.inputs, history })
    }

    /// Those of a folder that does not exist yet.
    pub fn none(files: &Arc<dyn FileSystem>, path: &str) -> Self {
        Self { files: Arc::clone(files), path: path.to_owned(), inputs: Vec::new(), history: History::default() }
    }

    /// As a manifest has it, with the folders of its partition.
    pub fn name_of<'a>(&self, file: &'a DataFile) -> &'a str {
        file.name_in(&self.path)
    }

    pub fn folder(&self) -> Folder {
        (Arc::clone(&self.files), self.inputs.iter().map(|input| input.path.clone()).collect())
    }

    /// The columns that older files lack: those that the manifests name, and `more`.
    pub fn added_columns(&self, more: &[String]) -> Vec<String> {
        let mut names = self.history.added_columns.clone();
        names.extend(more.iter().filter(|name| !self.history.added_columns.contains(name)).cloned());
        names
    }

    /// For each input, the position of its manifest in the history, and its entry there.
    pub fn entries(&self) -> Vec<Option<(usize, &FileFacts)>> {
        let mut by_name = HashMap::new();
        for (index, manifest) in self.history.manifests.iter().enumerate() {
            by_name.extend(manifest.files.iter().map(|facts| (facts.name.as_str(), (index, facts))));
        }
        self.inputs
            .iter()
            .map(|input| input.provenance.as_ref().and(by_name.get(self.name_of(input))).copied())
            .collect()
    }

    /// The manifests' entries for the files of large objects that are still there.
    pub fn large_objects(&self) -> Result<Vec<FileFacts>> {
        let listed = self.history.manifests.iter().flat_map(|manifest| &manifest.files);
        let mut found: Vec<_> = listed.filter(|facts| facts.checksum.is_none()).cloned().collect();
        if !found.is_empty() {
            let lengths = resume::lengths(self.files.as_ref(), &self.path)?;
            found.retain(|facts| lengths.contains_key(&facts.name));
        }
        Ok(found)
    }
}

/// Gives `spec` the format of the files at `urls`, if any of them tells one.
pub fn imitate(urls: &[&str], spec: &mut FileSinkSpec, hadoop: &HadoopSpec, context: &RunContext) -> Result<()> {
    for url in urls {
        let (files, paths) = folder_at(url, Partitions::Refuse, hadoop, context)?;
        for path in paths {
            if verbatim::imitate(&open(files.as_ref(), &path, None)?, &mut spec.options)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Copies the large objects that the files of `from` may refer to.
pub fn copy_large_objects((from, paths): &Folder, to: &dyn FileSystem, folder: &str) -> Result<()> {
    let mut folders: Vec<_> = paths.iter().filter_map(|path| Some(join(split_last(path)?.0, lobs::FOLDER))).collect();
    folders.sort();
    folders.dedup();
    for source in folders {
        let entries = if from.exists(&source)? { from.list(&source)? } else { Vec::new() };
        for entry in entries.iter().filter(|entry| !entry.is_hidden()) {
            to.make_folder(folder)?;
            let input = open(from.as_ref(), &join(&source, &entry.name), None)?;
            let mut copy = to.create(&join(folder, &entry.name))?;
            let copied = std::io::copy(&mut input.stream(0, input.file.best_read_bytes()), &mut copy);
            copied.and_then(|_| copy.close()).map_err(|error| input.failed(error))?;
        }
    }
    Ok(())
}

//! Which renames bring a run's files from its stage into the target.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::listing::DataFile;
use crate::connectors::shared::folders::checkpoints::{self, NewCheckpoint};
use crate::connectors::shared::folders::manifests::{self, ManifestFolder};
use crate::connectors::shared::folders::parts::Parts;
use crate::connectors::shared::folders::stage::{Identity, Move, SUCCESS_MARKER, Stage};
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::data::error::{Error, Result};
use crate::formats::lobs;
use crate::storage::{Entry, FileSystem, STAGE_PREFIX, join, split_last};

/// What becomes of the data that the target holds.
pub enum OldData {
    Kept,
    Replaced,
    /// Of the files that a merge has `read`, the `untouched` stay. The rows of the others are in the new files.
    Merged {
        read: Vec<DataFile>,
        untouched: Vec<FileFacts>,
    },
    /// A merge had no new rows. Its manifest takes the place of those that are named.
    Unchanged {
        superseded: Vec<String>,
    },
}

pub struct Publication<'a> {
    pub files: &'a dyn FileSystem,
    pub parts: &'a Parts,
    pub target: &'a str,
    pub target_exists: bool,
    pub old_data: &'a OldData,
    /// `None` where no manifest is kept.
    pub manifest_folder: Option<&'a ManifestFolder>,
    pub checkpoint: Option<NewCheckpoint<'a>>,
}

impl Publication<'_> {
    /// Also writes the manifest and `_SUCCESS` into the stage, and makes all in it durable.
    /// It tells whether data that is in the target stays there.
    pub fn plan(&self, manifest: &mut Manifest, stage: &mut Stage) -> Result<bool> {
        let files = self.files;
        let staged = |name: &str| join(&self.parts.folder, name);
        let present = if self.target_exists { files.list(self.target)? } else { Vec::new() };
        let present = by_name(present);
        let (untouched, superseded) = match self.old_data {
            OldData::Merged { untouched, .. } => (untouched.as_slice(), &[][..]),
            OldData::Unchanged { superseded } => (&[][..], superseded.as_slice()),
            OldData::Kept | OldData::Replaced => Default::default(),
        };
        let untouched_names: HashSet<_> = untouched.iter().map(|facts| facts.name.as_str()).collect();
        let merged = self.merged_names(&present)?;
        let mut names: Vec<_> = present.keys().filter(|name| !name.starts_with(STAGE_PREFIX)).cloned().collect();
        names.sort();
        let (mut retired, mut kept): (Vec<_>, Vec<_>) =
            names.into_iter().partition(|name| self.retires(name, &merged, &untouched_names));
        // A shell's `rm *` leaves the manifests and checkpoints of the files that it removes.
        if kept.iter().all(|name| name.starts_with(['_', '.'])) {
            retired
                .extend(kept.extract_if(.., |name| name == manifests::FOLDER || name.starts_with(checkpoints::PREFIX)));
        }
        retired.extend(self.retired_in_partitions(&merged, &untouched_names, manifest)?);
        let is_kept = |name: &str| kept.binary_search_by(|kept| kept.as_str().cmp(name)).is_ok();

        // Beside files that a merge has left alone, no name comes back with other rows in it.
        let first_number = if untouched.iter().any(|facts| facts.checksum.is_some()) {
            next_number(present.keys().map(String::as_str))
        } else {
            next_number(kept.iter().map(String::as_str))
        };
        let mut data = Vec::new();
        for (index, file) in manifest.files.iter_mut().filter(|file| file.checksum.is_some()).enumerate() {
            let name = match first_number {
                Some(first) if self.parts.is_numbered() && files.has_renames() => self.parts.name(first + index),
                _ => file.name.clone(),
            };
            data.push((std::mem::replace(&mut file.name, name.clone()), name));
        }
        if let Some((_, name)) = data.iter().find(|(_, name)| !files.has_renames() && is_kept(name)) {
            return Err(Error::storage(format!(
                "another run has written {} meanwhile",
                files.url(&join(self.target, name))
            )));
        }
        let mut kept_data: Vec<_> = kept.iter().filter(|name| !name.starts_with(['_', '.'])).cloned().collect();
        let keeps_data = !kept_data.is_empty();
        kept_data.retain(|name| !untouched_names.contains(name.as_str()));
        if matches!(self.old_data, OldData::Merged { .. }) && !manifest.partitions.is_empty() {
            kept_data.retain(|name| !present[name].is_folder);
        }
        manifest.files.extend_from_slice(untouched);
        let is_merged = matches!(self.old_data, OldData::Merged { .. });
        if let Some(manifest_folder) = self.manifest_folder {
            let are_listed = keeps_data && !is_merged && manifest_folder.names()?.len() > superseded.len();
            if !are_listed {
                manifest.older_files = kept_data;
            }
            if manifest_folder.is_inside {
                manifests::write(files, &staged(manifests::FOLDER), manifest)?;
                retired.extend(superseded.iter().map(|name| join(manifests::FOLDER, name)));
            }
        }
        let mut names = Vec::new();
        if let Some(checkpoint) = &self.checkpoint {
            let mut data_file = manifest.files.iter().find(|file| file.checksum.is_some()).map(|file| {
                checkpoints::DataFile { path: file.name.clone(), length: file.bytes.map(|(length, _)| length) }
            });
            if !manifest.partitions.is_empty() {
                data_file = Some(checkpoints::DataFile::any());
            }
            names.extend(checkpoint.stage(files, &self.parts.folder, data_file)?);
            let stays = |path: &&str| path.split('/').next().is_some_and(is_kept);
            retired.extend(checkpoint.replaced().filter(stays).map(str::to_owned));
        }
        // Whoever sees a data file finds what it refers to.
        for folder in [lobs::FOLDER, manifests::FOLDER] {
            if files.exists(&staged(folder))? {
                files.sync_folder(&staged(folder))?;
                let inside = files.list(&staged(folder))?.into_iter().map(|entry| join(folder, &entry.name));
                names.extend(if is_kept(folder) || !files.has_renames() {
                    inside.collect()
                } else {
                    vec![folder.to_owned()]
                });
            }
        }
        if files.has_renames() && !manifest.partitions.is_empty() {
            data = self.partition_moves(&data, is_kept)?;
        }
        let mut moves: Vec<_> = names.into_iter().map(|name| (name.clone(), name)).chain(data).collect();
        let gets_marker = self.parts.is_numbered() || !files.has_renames();
        let needs_marker = match self.old_data {
            OldData::Kept => !self.target_exists,
            OldData::Unchanged { .. } => !is_kept(SUCCESS_MARKER),
            OldData::Replaced | OldData::Merged { .. } => true,
        };
        if gets_marker && needs_marker {
            files.write(&staged(SUCCESS_MARKER), b"")?;
            moves.push((SUCCESS_MARKER.to_owned(), SUCCESS_MARKER.to_owned()));
        }
        files.sync_folder(&self.parts.folder)?;

        if !files.has_renames() {
            retired = self.around_new_files(retired, &moves)?;
            stage.arm(files)?;
        } else if !self.target_exists {
            stage.publish = vec![Move::new(self.parts.folder.clone(), self.target.to_owned())];
            files.make_folder(split_last(self.target).unwrap_or_default().0)?;
            return Ok(false);
        }
        let mut present = present;
        for name in retired.iter().filter(|name| name.contains('/') && merged.contains(name.as_str())) {
            present.extend(files.status(&join(self.target, name))?.map(|entry| (name.clone(), entry)));
        }
        let retire = |(index, name): (usize, &String)| Move {
            from: join(self.target, name),
            to: join(&stage.folder, &index.to_string()),
            identity: present.get(name).and_then(Identity::of),
            table: 0,
        };
        stage.retire = retired.iter().enumerate().map(retire).collect();
        // Only a rename can be undone, and undoing it takes proof that the file is this run's.
        let mut written = by_name(if files.has_renames() { files.list(&self.parts.folder)? } else { Vec::new() });
        for (from, _) in moves.iter().filter(|_| files.has_renames() && !manifest.partitions.is_empty()) {
            written.extend(files.status(&staged(from))?.map(|entry| (from.clone(), entry)));
        }
        let publish = |(from, to): &(String, String)| Move {
            from: staged(from),
            to: join(self.target, to),
            identity: written.get(from).and_then(Identity::of),
            table: 0,
        };
        stage.publish = moves.iter().map(publish).collect();
        Ok(keeps_data)
    }

    /// Without renames, retiring a folder would take the new files in it along, so only its old entries are retired.
    fn around_new_files(&self, mut retired: Vec<String>, moves: &[(String, String)]) -> Result<Vec<String>> {
        let above_new_files = moves.iter().flat_map(|(_, to)| to.match_indices('/').map(|(end, _)| &to[..end]));
        let refilled: BTreeSet<_> = above_new_files.chain([lobs::FOLDER, manifests::FOLDER]).collect();
        let mut around = Vec::new();
        while let Some(name) = retired.pop() {
            if refilled.contains(name.as_str()) {
                retired
                    .extend(self.files.list(&join(self.target, &name))?.iter().map(|entry| join(&name, &entry.name)));
            } else {
                around.push(name);
            }
        }
        around.reverse();
        Ok(around)
    }

    /// Moves each file, or else the highest of its folders that the target lacks. It makes those folders durable.
    fn partition_moves(
        &self,
        data: &[(String, String)],
        is_kept: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, String)>> {
        let mut is_there = HashMap::new();
        let mut moved = BTreeSet::new();
        for (path, _) in data {
            let mut highest_new = None;
            for folder in path.match_indices('/').map(|(end, _)| &path[..end]) {
                if !is_there.contains_key(folder) {
                    self.files.sync_folder(&join(&self.parts.folder, folder))?;
                    let may_stay = is_kept(folder.split('/').next().unwrap_or(folder));
                    is_there.insert(folder, may_stay && self.files.exists(&join(self.target, folder))?);
                }
                highest_new = highest_new.or(if is_there[folder] { None } else { Some(folder) });
            }
            moved.insert(highest_new.unwrap_or(path));
        }
        Ok(moved.into_iter().map(|path| (path.to_owned(), path.to_owned())).collect())
    }

    /// Fails unless each merged file is still in the target. The lock keeps other runs out, but not other programs.
    fn merged_names(&self, present: &HashMap<String, Entry>) -> Result<HashSet<&str>> {
        let mut names = HashSet::new();
        let OldData::Merged { read, .. } = self.old_data else { return Ok(names) };
        let mut partitions = HashMap::new();
        for file in read {
            let name = file.name_in(self.target);
            let (folder, last) = name.rsplit_once('/').unwrap_or(("", name));
            if !folder.is_empty() && !partitions.contains_key(folder) {
                partitions.insert(folder, by_name(self.files.list(&join(self.target, folder))?));
            }
            let entries = partitions.get(folder).unwrap_or(present);
            if !entries.get(last).is_some_and(|now| now.length == file.length && now.changed_ms == file.changed_ms) {
                let url = self.files.url(&file.path);
                let reason = format!("{} was changed or removed during the merge", url.escape_debug());
                return Err(Error::storage(reason).transient());
            }
            names.insert(name);
        }
        Ok(names)
    }

    /// The files in partitions that a merge has written again, or their whole partition if nothing is left in it.
    fn retired_in_partitions(
        &self,
        merged: &HashSet<&str>,
        untouched: &HashSet<&str>,
        new: &Manifest,
    ) -> Result<Vec<String>> {
        let mut by_partition = BTreeMap::<_, BTreeSet<_>>::new();
        for name in merged.difference(untouched) {
            if let Some((folder, _)) = name.rsplit_once('/') {
                by_partition.entry(folder).or_default().insert((*name).to_owned());
            }
        }
        let refilled: HashSet<_> = new.files.iter().filter_map(|file| Some(file.name.rsplit_once('/')?.0)).collect();
        let mut retired = Vec::new();
        for (folder, names) in by_partition {
            if !refilled.contains(folder) && self.files.list(&join(self.target, folder))?.len() == names.len() {
                retired.push(folder.to_owned());
            } else {
                retired.extend(names);
            }
        }
        Ok(retired)
    }

    fn retires(&self, name: &str, merged: &HashSet<&str>, untouched: &HashSet<&str>) -> bool {
        if !matches!(self.old_data, OldData::Merged { .. }) {
            return matches!(self.old_data, OldData::Replaced);
        }
        // Hadoop keeps a local file's checksum beside it.
        if let Some(summed) = name.strip_suffix(".crc") {
            return !untouched.contains(summed.trim_start_matches('.'));
        }
        // A file that came during a merge stays.
        [SUCCESS_MARKER, manifests::FOLDER].contains(&name) || (merged.contains(name) && !untouched.contains(name))
    }
}

fn by_name(entries: Vec<Entry>) -> HashMap<String, Entry> {
    entries.into_iter().map(|entry| (entry.name.clone(), entry)).collect()
}

/// The number after the highest in `names`, if any has one.
pub fn next_number<'a>(names: impl Iterator<Item = &'a str>) -> Option<usize> {
    names.filter_map(part_number).max().map(|highest| highest + 1)
}

/// The number in a name such as `part-m-00007.gz`.
fn part_number(name: &str) -> Option<usize> {
    let words = name.strip_prefix("part")?.split(['-', '.']);
    words.filter(|word| word.len() >= 5).find_map(|word| word.parse::<u32>().ok()).map(|number| number as usize)
}

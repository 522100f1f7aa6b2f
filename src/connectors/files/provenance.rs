//! What the manifests of a folder say about the files that a run reads from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::{info, warn};
use uuid::Uuid;

use super::listing::{Choice, DataFile, Listing, Partitions, list_inputs};
use crate::connectors::Environment;
use crate::connectors::shared::folders::manifests::ManifestFolder;
use crate::connectors::shared::folders::stage::SUCCESS_MARKER;
use crate::connectors::shared::manifest::{FileFacts, Manifest};
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{ColumnType, Notation, Typing};
use crate::formats::options::FileFormat;
use crate::storage::{FileSystem, join, split_last};

const MISSING_FILE: Loss = Loss::new(
    LossKind::UnreadRows,
    "the row is not read, since this file of the folder's manifest is missing. Put it back, or import the table again",
);

/// How a run of Ladle's has written a file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Provenance {
    pub length: u64,
    pub crc: u32,
    /// `None` where its run has only passed on the text of other files.
    pub format: Option<FileFormat>,
    /// The names of its fields. Only planning needs them.
    #[serde(skip)]
    pub columns: Arc<[String]>,
    /// Those that were written as JSON, and not as text.
    #[serde(default)]
    pub json_columns: Vec<String>,
    /// Set where the meaning of its times depends on it.
    pub time_zone: Option<String>,
    /// When its run ended, in epoch milliseconds.
    pub time_ms: i64,
    /// Whether a merge has left it, so that any file of another run came later. Only planning needs that.
    #[serde(skip)]
    pub is_merged: bool,
    /// The URL of the manifests.
    pub manifest_folder: String,
}

impl Provenance {
    pub fn mismatch(&self, url: &str, difference: &str) -> Error {
        Error::storage(format!(
            "{url} is not as Ladle wrote it: {difference}. Import the table again, \
             or if the file was changed on purpose, remove the manifests in {}",
            self.manifest_folder.escape_debug()
        ))
    }
}

/// What holds for a listing as a whole.
#[derive(Default)]
pub struct History {
    /// The columns that older files lack.
    pub added_columns: Vec<String>,
    /// The paths of the files that were there before the first manifest.
    pub older_files: BTreeSet<String>,
    /// The manifests that describe the listed files. Those of each folder are in order, the oldest first.
    pub manifests: Vec<Manifest>,
}

/// Lists the files at `path` with their provenance, and notes the files that are gone since `since_ms`.
pub fn list(
    files: &Arc<dyn FileSystem>,
    path: &str,
    partitions: Partitions,
    since_ms: Option<i64>,
    environment: &Environment,
) -> Result<(Listing, History)> {
    const TRIES: usize = 10;
    for _ in 0..TRIES {
        let mut listing = list_inputs(files.as_ref(), path, partitions, &environment.context.control)?;
        if let Some(history) = trace(&mut listing, files, since_ms, environment)? {
            return Ok((listing, history));
        }
    }
    let url = files.url(path);
    Err(Error::storage(format!("other runs kept changing {} while it was listed", url.escape_debug())).transient())
}

/// `None` if a run has committed since the listing, which then does not fit the manifests.
fn trace(
    listing: &mut Listing,
    files: &Arc<dyn FileSystem>,
    since_ms: Option<i64>,
    environment: &Environment,
) -> Result<Option<History>> {
    let mut missing = Vec::new();
    let mut folders: BTreeMap<String, (Option<&Choice>, Vec<&mut DataFile>)> =
        listing.folders.iter().map(|(folder, choice)| (folder.clone(), (Some(choice), Vec::new()))).collect();
    let mut partitioned = BTreeMap::new();
    for input in &mut listing.inputs {
        let mut folder = split_last(&input.path).unwrap_or_default().0.to_owned();
        // A job's partitions share the manifests of the folder above them all.
        let top = folder.rsplitn(input.partition.len() + 1, '/').last().unwrap_or_default().to_owned();
        if top != folder && folders.contains_key(&top) {
            if !partitioned.contains_key(&top) {
                let latest = ManifestFolder::of_run(files, &top, environment)?.latest()?;
                partitioned.insert(top.clone(), latest.filter(|manifest| !manifest.partitions.is_empty()));
            }
            if let Some(Manifest { partitions, columns, .. }) = &partitioned[&top] {
                let is_a_span = |name: &String| partitions.contains(name) && columns.iter().all(|it| it.name != *name);
                input.partition.retain(|value| !is_a_span(&value.column));
                folder = top;
            }
        }
        folders.entry(folder).or_default().1.push(input);
    }
    let mut history = History::default();
    for (folder, (choice, inputs)) in folders {
        let manifest_folder = ManifestFolder::of_run(files, &folder, environment)?;
        let manifests = manifest_folder.all()?;
        let Some(latest) = manifests.last() else { continue };
        let mut listed = listed_files(&manifests, &folder, &manifest_folder);
        let older_files: BTreeSet<_> =
            manifests.iter().flat_map(|it| &it.older_files).map(|name| join(&folder, name)).collect();
        let is_tied_to_the_folder = manifest_folder.is_inside || latest.success_marker_ms.is_some();
        if !is_tied_to_the_folder && has_missed_a_merge(&listed, &older_files, &inputs, files.as_ref())? {
            warn!(
                "The files are not checked: some that the manifests in {} list are gone, as after a merge on another machine.",
                manifest_folder.url().escape_debug()
            );
            continue;
        }
        if is_of_earlier_content(&listed, &inputs, &folder, files.as_ref(), &manifest_folder)? {
            if choice.is_some() {
                info!(
                    "The manifests in {} are those of files that have been replaced",
                    manifest_folder.url().escape_debug()
                );
            }
            continue;
        }
        history.added_columns.extend(latest.added_columns.clone());
        history.older_files.extend(older_files);
        history.manifests.extend(manifests);
        for input in inputs {
            input.provenance = listed.remove(&input.path).map(|(provenance, _)| provenance);
            listed.remove(unpacked_path(&input.path));
        }
        let is_asked_for =
            |path: &str| choice.is_some_and(|choice| choice.takes(split_last(path).unwrap_or_default().1));
        for (path, (provenance, rows)) in listed.into_iter().filter(|(path, _)| is_asked_for(path)) {
            // A run that is publishing has its manifest in place before its files, and the next increment gets those.
            let is_due = since_ms.is_none_or(|since| provenance.time_ms > since && listing.oldest_stage_ms.is_none());
            if !is_due {
                continue;
            }
            if files.exists(&path)? {
                return Ok(None);
            }
            let own_folder = split_last(&path).unwrap_or_default().0;
            // Whoever removes a whole partition means to.
            if own_folder == folder || files.exists(own_folder)? {
                missing.push((path, rows));
            }
        }
    }
    for (path, rows) in missing {
        environment.codec_context.losses.note_rows(files.url(&path).escape_debug(), rows, MISSING_FILE)?;
    }
    Ok(Some(history))
}

/// By their paths, each with its rows.
type Listed = BTreeMap<String, (Provenance, u64)>;

fn listed_files(manifests: &[Manifest], folder: &str, manifest_folder: &ManifestFolder) -> Listed {
    let mut listed = Listed::new();
    for manifest in manifests {
        let is_from_a_database = manifest.rows.is_some();
        let format = manifest.format.clone().filter(|format| is_from_a_database || format.names_its_columns());
        let columns: Arc<[_]> = manifest.columns.iter().map(|column| column.name.clone()).collect();
        let json_columns = manifest.columns.iter().filter(|column| column.notation == Notation::Json);
        let json_columns: Vec<_> = json_columns.map(|column| column.name.clone()).collect();
        let time_ms = manifest.time.parse().map_or(0, jiff::Timestamp::as_millisecond);
        let time_zone = if (is_from_a_database || manifest.has_local_times) && has_zoned_times(manifest) {
            Some(manifest.time_zone.clone())
        } else {
            None
        };
        // A file of large objects has no checksum.
        for FileFacts { name, rows, bytes, .. } in manifest.files.iter().filter(|file| file.checksum.is_some()) {
            let Some((length, crc)) = *bytes else { continue };
            let time_zone = time_zone.clone();
            let columns = Arc::clone(&columns);
            let provenance = Provenance {
                length,
                crc,
                format: format.clone(),
                columns,
                json_columns: json_columns.clone(),
                time_zone,
                time_ms,
                is_merged: !manifest.unique_key.is_empty(),
                manifest_folder: manifest_folder.url(),
            };
            listed.insert(join(folder, name), (provenance, *rows));
        }
    }
    listed
}

/// Sqoop's binary formats hold a wall clock as an instant, and its text an instant as a wall clock.
fn has_zoned_times(manifest: &Manifest) -> bool {
    let mut kinds = manifest.columns.iter().map(|column| column.kind);
    match &manifest.format {
        Some(FileFormat::SqoopParquet { .. } | FileFormat::SqoopAvro { .. } | FileFormat::SqoopSequence) => {
            kinds.any(ColumnType::is_temporal)
        }
        Some(format) if format.typing() == Typing::Sqoop => kinds.any(|kind| kind == ColumnType::TimestampTz),
        _ => manifest.has_local_times,
    }
}

/// What a file was called before someone ran gzip or the like on it.
fn unpacked_path(path: &str) -> &str {
    Compression::CODECS.iter().find_map(|codec| path.strip_suffix(codec.extension())).unwrap_or(path)
}

/// Another program that replaces a folder's files knows nothing of its manifests.
fn is_of_earlier_content(
    listed: &Listed,
    inputs: &[&mut DataFile],
    folder: &str,
    files: &dyn FileSystem,
    manifest_folder: &ManifestFolder,
) -> Result<bool> {
    if listed.is_empty() {
        return Ok(false);
    }
    let mut known = inputs.iter().filter_map(|input| Some((input, &listed.get(&input.path)?.0)));
    let has_only_others = !inputs.is_empty()
        && !inputs
            .iter()
            .any(|input| listed.contains_key(&input.path) || listed.contains_key(unpacked_path(&input.path)));
    if manifest_folder.is_inside {
        return Ok(has_only_others);
    }
    // These outlive the folder itself, and MapReduce names its files as Ladle does.
    if known.any(|(input, provenance)| input.length == provenance.length) {
        return Ok(false);
    }
    let marker = files.status(&join(folder, SUCCESS_MARKER))?;
    let is_ladles_marker =
        marker.zip(manifest_folder.changed_ms()?).is_some_and(|(marker, kept)| marker.changed_ms <= kept);
    Ok(!is_ladles_marker || has_only_others)
}

/// A manifest outside the folder is lost if its run dies after the commit. Without `_SUCCESS`, a merge then shows by a
/// file of its own that no manifest lists, beside a listed file that is gone.
fn has_missed_a_merge(
    listed: &Listed,
    older_files: &BTreeSet<String>,
    inputs: &[&mut DataFile],
    files: &dyn FileSystem,
) -> Result<bool> {
    let is_from_an_unknown_merge = |path: &str| {
        let stem = split_last(path).unwrap_or_default().1.split('.').next().unwrap_or_default();
        let is_known =
            [path, unpacked_path(path)].iter().any(|it| listed.contains_key(*it) || older_files.contains(*it));
        !is_known && (stem.starts_with("part-r-") || Uuid::try_parse(stem).is_ok())
    };
    if !inputs.iter().any(|input| is_from_an_unknown_merge(&input.path)) {
        return Ok(false);
    }
    let present: BTreeSet<_> = inputs.iter().flat_map(|input| [&input.path, unpacked_path(&input.path)]).collect();
    for path in listed.keys().filter(|path| !present.contains(path.as_str())) {
        if !files.exists(path)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The oldest first: by the manifests, else by the numbers that Sqoop counts up, else by the files' own times.
pub fn sort_by_age(inputs: &mut [DataFile], history: &History) {
    // A merge has taken in all that was there, so any other file came later, whatever its number or its time.
    let is_merged = |input: &DataFile| input.provenance.as_ref().is_some_and(|provenance| provenance.is_merged);
    let numbers: Option<BTreeSet<_>> = inputs.iter().map(|input| sqoops_number(&input.path)).collect();
    let are_numbered = numbers.is_some_and(|numbers| numbers.len() == inputs.len());
    if are_numbered && inputs.iter().any(|input| input.provenance.is_none()) {
        return inputs.sort_by_cached_key(|input| (!is_merged(input), sqoops_number(&input.path)));
    }
    inputs.sort_by_key(|input| match &input.provenance {
        Some(provenance) => (!is_merged(input), true, provenance.time_ms),
        None => (true, !history.older_files.contains(&input.path), input.changed_ms),
    });
}

/// An append goes on from the highest number in the folder.
fn sqoops_number(path: &str) -> Option<u32> {
    let name = split_last(path)?.1.split('.').next()?;
    name.strip_prefix("part-m-").or(name.strip_prefix("part-r-"))?.parse().ok()
}

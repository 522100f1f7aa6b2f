//! Compares a folder with its manifests, or with another folder.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use super::config::{ExistingTarget, FileSinkSpec};
use super::listing::Partitions;
use super::merge_inputs::{Folder, folder_at};
use super::resume;
use crate::connectors::shared::folders::lock::list_whole;
use crate::connectors::shared::folders::manifests::ManifestFolder;
use crate::connectors::shared::folders::open;
use crate::connectors::shared::manifest::FileFacts;
use crate::connectors::{Comparable, RunContext, RunOptions, Verdict};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::losses::Losses;
use crate::data::schema::Column;
use crate::formats::checksum::{Checksum, EachRecord, each_record};
use crate::formats::options::FileFormat;
use crate::formats::values::CodecContext;
use crate::formats::{Input, lobs};
use crate::storage::{self, join};

/// Records are summed in this many groups, and only those of the groups that differ are looked at again.
const GROUPS: usize = 1 << 16;
const SHOWN_ROWS: usize = 20;

impl Comparable for FileSinkSpec {
    fn redirect(&mut self, url: &str, options: &RunOptions, context: &RunContext) -> Result<()> {
        let RunOptions { hadoop, safeguards, .. } = options;
        expect_inline(&self.url, hadoop, context)?;
        let (files, folder) = storage::connect(&self.url, hadoop, context)?;
        let manifests = ManifestFolder::of(&files, &folder, safeguards.manifest_root.as_deref(), hadoop, context)?;
        self.plain_columns = manifests.plain_columns()?;
        self.compared_with = Some(std::mem::replace(&mut self.url, url.to_owned()));
        self.existing = ExistingTarget::Refuse;
        self.merge = None;
        self.options.compression = None;
        Ok(())
    }

    fn compare(
        &self,
        url: &str,
        columns: &[Column],
        codec_context: &CodecContext,
        hadoop: &HadoopSpec,
        context: &RunContext,
    ) -> Result<Verdict> {
        against_folder([&self.url, url], &self.options.format, columns, codec_context, hadoop, context)
    }
}

pub fn against_manifests(url: &str, root: Option<&str>, hadoop: &HadoopSpec, context: &RunContext) -> Result<Verdict> {
    let (files, folder) = storage::connect(url, hadoop, context)?;
    let is_folder = files.status(&folder)?.is_some_and(|entry| entry.is_folder);
    let entries = if is_folder { list_whole(files.as_ref(), &folder, &context.control)? } else { Vec::new() };
    let manifest_folder = ManifestFolder::of(&files, &folder, root, hadoop, context)?;
    let names = manifest_folder.names()?;
    if names.is_empty() {
        return Err(Error::invalid(format!(
            "{url} has no manifest. To compare it with a table, give the options of its import"
        )));
    }
    let mut unlisted = BTreeSet::new();
    for entry in entries.into_iter().filter(|entry| !entry.is_hidden()) {
        if entry.is_folder && entry.name.contains('=') {
            let inside = resume::data_lengths(files.as_ref(), &join(&folder, &entry.name))?;
            unlisted.extend(inside.keys().map(|name| join(&entry.name, name)));
        } else {
            unlisted.insert(entry.name);
        }
    }
    let mut verdict = Verdict::default();
    for name in names {
        let manifest = manifest_folder.read(&name)?;
        if !manifest_folder.is_current(&manifest) {
            verdict
                .remarks
                .push(format!("The manifest {name} is out of date: another run has merged or replaced the folder"));
            continue;
        }
        let format = manifest.format.unwrap_or(FileFormat::Parquet);
        let codec_context = CodecContext::new(&manifest.time_zone, Losses::scanning())?;
        verdict.remarks.extend(
            manifest
                .older_files
                .iter()
                .filter(|name| unlisted.remove(*name))
                .map(|name| format!("{name} is older than the manifests, and is not checked")),
        );
        for facts in &manifest.files {
            context.control.check()?;
            let is_inside =
                facts.name.split('/').rev().skip(1).all(|above| above == lobs::FOLDER || above.contains('='));
            let path = join(&folder, &facts.name);
            let _ = unlisted.remove(&facts.name);
            let partition = facts.name.rsplit_once('/').map(|(partition, _)| partition).filter(|it| it.contains('='));
            if let Some(partition) = partition.filter(|_| is_inside)
                && !files.exists(&join(&folder, partition))?
            {
                verdict.remarks.push(format!("{} was in a partition that has been removed", facts.name));
                continue;
            }
            let difference = if is_inside && files.exists(&path)? {
                compare_file(&open(files.as_ref(), &path, None)?, facts, &format, &codec_context)?
            } else {
                Some("it is missing".to_owned())
            };
            if let Some(difference) = difference {
                verdict.differences.push(format!("{}: {difference}", facts.name));
            }
            verdict.records += facts.rows;
        }
    }
    verdict.differences.extend(unlisted.iter().map(|name| format!("{name}: no manifest lists it")));
    Ok(verdict)
}

fn compare_file(
    input: &Input,
    facts: &FileFacts,
    format: &FileFormat,
    codec_context: &CodecContext,
) -> Result<Option<String>> {
    let mut stream = input.stream(0, input.file.best_read_bytes());
    let mut crc = crc32fast::Hasher::new();
    let mut buffer = vec![0; 1 << 16];
    while let count @ 1.. = stream.read(&mut buffer).map_err(|error| input.failed(error))? {
        crc.update(&buffer[..count]);
    }
    let has_its_bytes = facts.bytes == Some((input.file.length(), crc.finalize()));
    let mut checksum = Checksum::default();
    let mut records = 0_u64;
    let mut add = |hash, _: &dyn Fn() -> String| {
        checksum.add([hash]);
        records += 1;
    };
    let read = facts.checksum.map(|_| each_record(input, format, None, codec_context, &mut add));
    Ok(match read {
        Some(Err(error)) => Some(error.to_string()),
        Some(_) if Some(checksum) != facts.checksum && records != facts.rows => {
            Some(format!("it has {records} records, and should have {} rows", facts.rows))
        }
        Some(_) if Some(checksum) != facts.checksum => Some("a value has changed".to_owned()),
        _ if !has_its_bytes => Some("its bytes have changed".to_owned()),
        _ => None,
    })
}

/// `wanted` holds what the table gives now. Memory does not grow with either.
fn against_folder(
    [found, wanted]: [&str; 2],
    format: &FileFormat,
    columns: &[Column],
    codec_context: &CodecContext,
    hadoop: &HadoopSpec,
    context: &RunContext,
) -> Result<Verdict> {
    let folder = |url| folder_at(url, Partitions::Refuse, hadoop, context);
    let sides = [(folder(found)?, 1_i64), (folder(wanted)?, -1)];
    let scan = |(files, paths): &Folder, each: EachRecord| -> Result<()> {
        for path in paths {
            context.control.check()?;
            each_record(&open(files.as_ref(), path, None)?, format, Some(columns), codec_context, each)?;
        }
        Ok(())
    };
    let mut sums = vec![0_u64; GROUPS];
    let mut counts = [0; 2];
    let group = |hash: u64| (hash >> 48) as usize;
    for ((folder, sign), count) in sides.iter().zip(&mut counts) {
        scan(folder, &mut |hash, _| {
            sums[group(hash)] = sums[group(hash)].wrapping_add(hash.wrapping_mul(sign.cast_unsigned()));
            *count += 1;
        })?;
    }
    let unequal = || (0..GROUPS).filter(|index| sums[*index] != 0);
    let chosen: Vec<_> = unequal().take(SHOWN_ROWS).collect();
    if chosen.is_empty() && counts[0] == counts[1] {
        return Ok(Verdict { records: counts[0], ..Verdict::default() });
    }
    let mut rows: BTreeMap<u64, (i64, String)> = BTreeMap::new();
    for (folder, sign) in &sides {
        scan(folder, &mut |hash, show| {
            if chosen.contains(&group(hash)) {
                rows.entry(hash).or_insert_with(|| (0, show())).0 += sign;
            }
        })?;
    }
    let describe = |(surplus, text): (i64, String)| {
        let times = if surplus.abs() > 1 { format!(", {} times", surplus.abs()) } else { String::new() };
        format!("{}{times}: {text}", if surplus > 0 { "Extra in the files" } else { "Missing from the files" })
    };
    let mut differences: Vec<_> =
        rows.into_values().filter(|(surplus, _)| *surplus != 0).map(describe).take(SHOWN_ROWS).collect();
    differences.sort_by(|one, other| {
        one.split_once(": ").map(|(_, text)| text).cmp(&other.split_once(": ").map(|(_, text)| text))
    });
    let more = unequal().count().saturating_sub(SHOWN_ROWS);
    if more > 0 {
        differences.push(format!("At least {more} more differ"));
    }
    if counts[0] != counts[1] {
        differences.push(format!("The files have {} records, and the table gives {}", counts[0], counts[1]));
    }
    Ok(Verdict { records: counts[0], differences, remarks: Vec::new() })
}

/// A reference names a file of its own run's, so no two imports give the same.
fn expect_inline(url: &str, hadoop: &HadoopSpec, context: &RunContext) -> Result<()> {
    let (files, folder) = storage::connect(url, hadoop, context)?;

    if files.exists(&join(&folder, lobs::FOLDER))? {
        Err(Error::invalid(format!(
            "{url} has large objects in files of their own, so it can only be compared with its manifests"
        ))
        .hint("Leave out {source.url}"))
    } else {
        Ok(())
    }
}

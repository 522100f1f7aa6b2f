//! Files that hold secrets.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use base64::prelude::*;
use tracing::{info, warn};

use crate::data::error::{Error, Result};

const MAX_BYTES: u64 = 16 << 20;
pub const KEY_BYTES: usize = 32;

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() > MAX_BYTES {
            return Err(io::Error::other(format!("it is not a regular file of at most {} MiB", MAX_BYTES >> 20)));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    };
    read().map_err(|error| Error::invalid(format!("cannot read {path:?}: {error}")).with_source(error))
}

/// Warns if others could read it too.
pub fn read_secret_file(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_file(path)?;
    warn_if_loose(path);
    Ok(bytes)
}

/// A group may read: packages give a service its keys that way.
pub fn warn_if_loose(path: &Path) {
    let mode = fs::metadata(path).map_or(0, |metadata| metadata.permissions().mode() & 0o777);
    if mode & 0o027 != 0 {
        warn!("{} holds keys, but its mode {mode:04o} lets other users in. Run chmod 600 on it", path.display());
    }
}

pub fn random_bytes<const COUNT: usize>() -> Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::internal("the system gave no random numbers"))?;
    Ok(bytes)
}

/// Writes a file of one new key, unless it is there. It is on disk, and whole, before anything relies on it.
pub fn create_key_file(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Ok(());
    }
    write_key_file(path, "")?;
    info!("Created the key file {}", path.display());
    Ok(())
}

/// Puts a new key before those of the file, which stay for the sake of backups.
pub fn add_key(path: &Path) -> Result<()> {
    let older = if path.exists() { read_keys(path)? } else { Vec::new() };
    let older: String = older.iter().map(|key| BASE64_STANDARD.encode(key) + "\n").collect();
    write_key_file(&fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()), &older)
}

fn write_key_file(path: &Path, older_keys: &str) -> Result<()> {
    let key = BASE64_STANDARD.encode(random_bytes::<KEY_BYTES>()?);
    let folder = path.parent().unwrap_or(path);
    let draft = path.with_added_extension("new");
    let create = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        write!(file, "{key}\n{older_keys}")?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        File::open(folder)?.sync_all()
    };
    create().map_err(|error| Error::storage(format!("cannot create the key file {path:?}: {error}")).with_source(error))
}

/// One key a line, in Base64. There is at least one.
pub fn read_keys(path: &Path) -> Result<Vec<[u8; KEY_BYTES]>> {
    let bytes = read_secret_file(path)?;
    let (text, _, _) = encoding_rs::UTF_8.decode(&bytes);
    let unfit = |place: String| {
        Error::invalid(format!("{path:?}{place} holds no key. `openssl rand -base64 {KEY_BYTES}` prints one"))
    };
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let key = |(line, number): (&str, usize)| {
        let key = BASE64_STANDARD.decode(line).ok().and_then(|key| key.try_into().ok());
        key.ok_or_else(|| unfit(format!(", line {number},")))
    };
    let keys = lines.map(key).collect::<Result<Vec<_>>>()?;
    if keys.is_empty() { Err(unfit(String::new())) } else { Ok(keys) }
}

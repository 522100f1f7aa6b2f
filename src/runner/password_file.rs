//! Reads a password from the file that a job names.

use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::engine::RunContext;
use crate::storage;

/// Anything longer is some other file.
const MAX_BYTES: u64 = 64 << 10;

/// The file may be anywhere that `context` may read.
pub fn read(path: &str, hadoop: &HadoopSpec, context: &RunContext) -> Result<String> {
    let url = storage::resolve(path, hadoop, &context.local_access)?;
    let (files, inner_path) = storage::connect(&url, hadoop, context)?;
    let file = files.open(&inner_path)?;
    check_length(file.length(), path)?;
    let bytes = file.read_at(0, file.length() as usize);
    decode(&bytes.map_err(|error| Error::storage(format!("cannot read {url}: {error}")).with_source(error))?, path)
}

pub fn decode(bytes: &[u8], path: &str) -> Result<String> {
    check_length(bytes.len() as u64, path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(Error::invalid(format!("{path} is not UTF-8 text. Save it as UTF-8")));
    }
    // An editor adds a line ending, which is never meant.
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

fn check_length(length: u64, path: &str) -> Result<()> {
    if length > MAX_BYTES {
        return Err(Error::invalid(format!("{path} is too long for a password: the limit is {MAX_BYTES} bytes")));
    }
    Ok(())
}

//! The files that hold flags, properties and passwords.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use java_properties::PropertiesIter;

use super::saved_job::Properties;
use crate::data::error::{Error, Result};

const MAX_BYTES: u64 = 1 << 20;

pub fn bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| Error::storage(format!("cannot read {}: {error}", path.display())))?;
    check_length(bytes.len() as u64, path.display())?;
    Ok(bytes)
}

fn check_length(length: u64, name: impl Display) -> Result<()> {
    if length > MAX_BYTES {
        Err(Error::invalid(format!("{name} is too long: the limit is {MAX_BYTES} bytes")))
    } else {
        Ok(())
    }
}

fn decode(bytes: &[u8], name: impl Display) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        Err(Error::invalid(format!("{name} is not UTF-8 text. Save it as UTF-8")))
    } else {
        Ok(text.into_owned())
    }
}

pub fn text(path: &Path) -> Result<String> {
    decode(&bytes(path)?, path.display())
}

pub fn properties(path: &Path) -> Result<Properties> {
    let text = text(path)?;
    let mut properties = Properties::new();
    let read = PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8).read_into(|key, value| {
        properties.insert(key, value.trim_end_matches([' ', '\u{a0}']).to_owned());
    });
    read.map_err(|error| Error::invalid(error).within(path.display()))?;
    Ok(properties)
}

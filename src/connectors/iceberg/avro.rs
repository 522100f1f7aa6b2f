//! The header of a manifest or a manifest list, where the `iceberg` crate gives no way to it.

use std::collections::HashMap;
use std::sync::Once;

use apache_avro::validator::{RecordFieldNameValidator, set_record_field_name_validator};
use apache_avro::{AvroResult, Codec, DeflateSettings, Reader, Writer};

use crate::data::error::{Error, Result};

struct AnyName;

impl RecordFieldNameValidator for AnyName {
    fn validate(&self, _name: &str) -> AvroResult<()> {
        Ok(())
    }
}

fn damaged(cause: apache_avro::Error) -> Error {
    Error::invalid(format!("it is damaged: {cause}"))
}

/// Java takes the letters of any script for a name, and so writes them for a partition's.
pub fn allow_any_name() {
    static ALLOWED: Once = Once::new();
    // It fails only where a name has been checked before, and then the stricter rule stays.
    ALLOWED.call_once(|| drop(set_record_field_name_validator(Box::new(AnyName))));
}

/// A partition's name as Java's library spells it in a manifest's Avro schema.
pub fn field_name(name: &str) -> String {
    let spell = |(index, letter): (usize, char)| match letter {
        '0'..='9' if index == 0 => format!("_{letter}"),
        _ if letter == '_' || letter.is_alphanumeric() => letter.to_string(),
        _ => format!("_x{:X}", u32::from(letter)),
    };
    name.chars().enumerate().map(spell).collect()
}

pub fn header(file: &[u8]) -> Result<HashMap<String, Vec<u8>>> {
    Ok(Reader::new(file).map_err(damaged)?.user_metadata().clone())
}

/// The same file, with this in its header.
pub fn with_header(file: &[u8], key: &str, value: &[u8]) -> Result<Vec<u8>> {
    let rewrite = || {
        let reader = Reader::new(file)?;
        let schema = reader.writer_schema().clone();
        let mut writer = Writer::with_codec(&schema, Vec::new(), Codec::Deflate(DeflateSettings::default()));
        for (own_key, own_value) in reader.user_metadata() {
            writer.add_user_metadata(own_key.clone(), own_value)?;
        }
        writer.add_user_metadata(key.to_owned(), value)?;
        for record in reader {
            writer.append(record?)?;
        }
        writer.into_inner()
    };
    rewrite().map_err(damaged)
}

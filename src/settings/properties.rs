//! Java's `.properties` files as a format of the `config` crate.

use std::error::Error as StdError;

use config::{Config, FileStoredFormat, Format, Map, Value, ValueKind};
use java_properties::{LineContent, PropertiesIter};

use crate::data::error::{Error, Result};

/// The table that holds every key. At the top, `config` would take dots for nesting, which cannot hold
/// both `a.b` and `a.b.c` as log4j's keys need.
const TABLE: &str = "properties";

/// The values of a file by their keys, each with its line as its origin. `only` chooses keys, unless it is empty.
pub fn read(file: &[u8], only: &'static [&'static str]) -> Result<Map<String, Value>> {
    let (text, _, _) = encoding_rs::UTF_8.decode(file);
    let source = config::File::from_str(&text, Properties { only });
    let config = Config::builder().add_source(source).build();
    config.and_then(|config| config.get_table(TABLE)).map_err(|error| Error::invalid(&error).with_source(error))
}

#[derive(Debug, Clone, Copy)]
struct Properties {
    only: &'static [&'static str],
}

impl Format for Properties {
    fn parse(
        &self,
        origin: Option<&String>,
        text: &str,
    ) -> Result<Map<String, Value>, Box<dyn StdError + Send + Sync>> {
        // The last line with a key wins.
        let mut pairs = Map::new();
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line = line?;
            let number = line.line_number();
            if let LineContent::KVPair(key, value) = line.consume_content()
                && (self.only.is_empty() || self.only.contains(&key.as_str()))
            {
                pairs.insert(key, (number, value.trim().to_owned()));
            }
        }
        let mut table = Map::new();
        for (key, (number, value)) in pairs {
            if value.contains(char::REPLACEMENT_CHARACTER) {
                return Err(format!("line {number}: the value of {key} is not UTF-8. Save the file as UTF-8").into());
            }
            // Sqoop's own file leaves keys empty to mean their default. For these two that would open the server.
            let chooses_handler = key.ends_with(".authentication.type") || key.ends_with(".authentication.handler");
            if !value.is_empty() || chooses_handler {
                table.insert(key, Value::new(Some(&format!("line {number}")), value));
            }
        }
        Ok(Map::from([(TABLE.to_owned(), Value::new(origin, ValueKind::Table(table)))]))
    }
}

impl FileStoredFormat for Properties {
    fn file_extensions(&self) -> &'static [&'static str] {
        &["properties"]
    }
}

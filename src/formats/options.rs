//! How files are read and written.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

pub use super::registry::FileFormat;
use crate::data::compression::Compression;
use crate::data::java::{RecordField, RecordName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// How to read text that no manifest describes. Parquet, Avro, ORC, SequenceFiles and compression are recognised.
    #[serde(deserialize_with = "format_or_its_name")]
    #[schemars(with = "FormatOrName")]
    pub format: FileFormat,
    /// The fields of files that do not name their own. The default is the target's columns.
    pub fields: Vec<RecordField>,
    #[serde(skip_serializing_if = "TextReading::is_default")]
    pub text: TextReading,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { format: FileFormat::SqoopText(TextOptions::default()), fields: Vec::new(), text: TextReading::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    /// A name such as parquet, avro, orc, csv or jsonl, or an object with a `kind` and that format's own settings.
    #[serde(deserialize_with = "format_or_its_name")]
    #[schemars(with = "FormatOrName")]
    pub format: FileFormat,
    /// The default is snappy for parquet, orc and avro, and else none.
    pub compression: Option<Compression>,
    pub naming: FileNaming,
    pub record: RecordName,
    /// In Sqoop 1's formats, a BLOB of more bytes goes to a file under `_lob`. The default keeps all inline.
    pub inline_lob_limit: Option<u64>,
    /// Start a new file once the open one has about this many bytes.
    pub max_file_bytes: Option<NonZeroU64>,
}

impl WriteOptions {
    pub fn of(format: FileFormat) -> Self {
        Self { format, ..Self::default() }
    }

    /// Refuses a codec that the format cannot be written with. It opens no file.
    pub fn check_codec(&self) -> crate::data::error::Result<()> {
        match self.compression {
            Some(codec) => self.format.check_codec(codec),
            None => Ok(()),
        }
    }
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[allow(dead_code, reason = "it only describes what `format_or_its_name` reads")]
enum FormatOrName {
    Name(String),
    Format(FileFormat),
}

/// A bare name stands for the format with its default settings.
fn format_or_its_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FileFormat, D::Error> {
    let format = match Value::deserialize(deserializer)? {
        Value::String(name) => json!({ "kind": name.trim().to_ascii_lowercase() }),
        object => object,
    };
    FileFormat::deserialize(format).map_err(serde::de::Error::custom)
}

/// What a text file cannot say about itself. Left out, a file that has only one reading is read, and any other refused.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TextReading {
    /// A name such as windows-1252. Left out, it is UTF-8, or UTF-16 with a byte order mark.
    pub encoding: Option<String>,
    /// Java's pattern for dates and timestamps, such as dd/MM/yyyy.
    pub date_format: Option<String>,
    /// A point or a comma. The other may then group thousands.
    pub decimal_separator: Option<char>,
    /// In CSV, what stands bare for NULL in a text column. Left out, an empty field does.
    pub null_string: Option<String>,
    /// The same for any other column, in which an empty field is NULL too.
    pub null_non_string: Option<String>,
    /// In CSV, what stands before a quote inside a quoted field. Left out, the quote is doubled.
    pub escape: Option<char>,
    /// How many lines at the top of each file are neither rows nor its header.
    pub skip_lines: Option<u32>,
    /// What to do with a row of CSV that has only separators.
    pub empty_rows: Option<RowChoice>,
    /// What to do with a row that spells the names of the columns, apart from the header of CSV.
    pub header_rows: Option<RowChoice>,
}

impl TextReading {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RowChoice {
    Skip,
    Load,
}

pub fn upper_case_booleans() -> [String; 2] {
    ["TRUE", "FALSE"].map(str::to_owned)
}

pub const SQOOP2_NULL: &str = "NULL";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TextOptions {
    pub field_delimiter: char,
    pub record_delimiter: char,
    pub encloser: Option<char>,
    pub always_enclose: bool,
    pub escape: Option<char>,
    pub null_string: String,
    pub null_non_string: String,
    /// What LF, CR and 0x01 in a string become, for Hive's sake. Empty drops them.
    pub hive_delimiter_replacement: Option<String>,
}

impl TextOptions {
    /// The delimiters of `--mysql-delimiters`.
    pub fn is_like_mysql(&self) -> bool {
        self.field_delimiter == ','
            && self.record_delimiter == '\n'
            && self.encloser == Some('\'')
            && !self.always_enclose
            && self.escape == Some('\\')
    }
}

impl Default for TextOptions {
    fn default() -> Self {
        Self {
            field_delimiter: ',',
            record_delimiter: '\n',
            encloser: None,
            always_enclose: false,
            escape: None,
            null_string: "null".to_owned(),
            null_non_string: "null".to_owned(),
            hive_delimiter_replacement: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileNaming {
    /// Sqoop 1: `part-m-00000`, and a `_SUCCESS` file.
    #[default]
    Numbered,
    /// Sqoop 2: a random UUID and an extension.
    Random,
}

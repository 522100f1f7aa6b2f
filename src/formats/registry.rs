//! The list of file formats. A new format is its folder and one line here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decimals::{DecimalSize, Decimals};
use super::format::{Format, unsupported_codec};
use super::options::{SQOOP2_NULL, TextOptions, upper_case_booleans};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::schema::Typing;

/// Declares each variant of [`FileFormat`] together with the [`Format`] that implements it.
macro_rules! formats {
    ($($(#[$attribute:meta])* $variant:ident $(($($tuple:tt)*))? $({$($fields:tt)*})? => $implementation:path,)+) => {
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
        pub enum FileFormat {
            $($(#[$attribute])* $variant $(($($tuple)*))? $({$($fields)*})?,)+
        }

        pub(super) const FORMATS: &[&dyn Format] = &[$(&$implementation),+];

        impl FileFormat {
            pub(super) fn implementation(&self) -> &'static dyn Format {
                match self {
                    $(Self::$variant { .. } => &$implementation,)+
                }
            }
        }
    };
}

formats! {
    /// Sqoop 1's delimited text.
    SqoopText(TextOptions) => super::text::SqoopText,
    /// Sqoop 2's text. It writes NULL as the word NULL, unless a job names another.
    Sqoop2Csv { #[serde(default = "sqoop2_null")] null_token: String } => super::text::SQOOP2_CSV,
    /// The lines of Sqoop 2's text, as the keys of a SequenceFile.
    Sqoop2Sequence { #[serde(default = "sqoop2_null")] null_token: String } => super::text::SQOOP2_SEQUENCE,
    /// RFC 4180 with a header, where a bare empty field is NULL.
    Csv { #[serde(default = "comma")] delimiter: char } => super::text::Csv,
    /// Parquet with Sqoop's types: a decimal is a string, a date is milliseconds.
    SqoopParquet {
        /// Keep decimals as decimals.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        logical_decimals: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        default_decimal: Option<DecimalSize>,
    } => super::parquet::SqoopParquet,
    /// Parquet with the database's types.
    #[default]
    Parquet => super::parquet::Parquet,
    /// Avro with Sqoop's types.
    SqoopAvro {
        /// Keep decimals as decimals.
        #[serde(default)]
        logical_decimals: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        default_decimal: Option<DecimalSize>,
    } => super::avro::SqoopAvro,
    /// A SequenceFile of the records of Sqoop 1's generated class.
    SqoopSequence => super::sequence::SqoopSequence,
    /// Avro with the database's types.
    Avro => super::avro::Avro,
    /// ORC with the database's types.
    Orc => super::orc::Orc,
    /// A JSON object on each line.
    #[serde(alias = "jsonl")]
    JsonLines => super::json_lines::JsonLines,
    /// What PostgreSQL's COPY writes as CSV, for Sqoop's `--direct`.
    PostgresText {
        text: TextOptions,
        #[serde(default = "upper_case_booleans")]
        true_and_false: [String; 2],
    } => super::text::PostgresText,
    /// The values as mysqldump prints them, for Sqoop's `--direct`.
    MysqlText(TextOptions) => super::text::MysqlText,
}

fn sqoop2_null() -> String {
    SQOOP2_NULL.to_owned()
}

fn comma() -> char {
    ','
}

impl FileFormat {
    pub fn sqoop_parquet(decimals: Decimals) -> Self {
        Self::SqoopParquet { logical_decimals: decimals.are_logical, default_decimal: decimals.default_size }
    }

    pub fn sqoop_avro(decimals: Decimals) -> Self {
        Self::SqoopAvro { logical_decimals: decimals.are_logical, default_decimal: decimals.default_size }
    }

    /// Only Sqoop's Avro and Parquet have other settings than the default.
    pub fn decimals(&self) -> Decimals {
        match *self {
            Self::SqoopParquet { logical_decimals, default_decimal }
            | Self::SqoopAvro { logical_decimals, default_decimal } => {
                Decimals { are_logical: logical_decimals, default_size: default_decimal }
            }
            _ => Decimals::default(),
        }
    }

    /// The names of the formats that keep the database's types.
    pub fn exact_names() -> Vec<&'static str> {
        FORMATS.iter().filter(|format| format.typing() == Typing::Exact).map(|format| format.name()).collect()
    }

    /// A format with its default settings, by its name in any letter case. `None` if some setting has no default.
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(serde_json::json!({ "kind": name.trim().to_ascii_lowercase() })).ok()
    }

    /// The name that [`Self::named`] takes.
    pub fn name(&self) -> &'static str {
        self.implementation().name()
    }

    pub fn typing(&self) -> Typing {
        self.implementation().typing()
    }

    /// Whether a writer holds a large part of its file in memory.
    pub fn is_columnar(&self) -> bool {
        self.implementation().is_columnar()
    }

    pub fn names_its_columns(&self) -> bool {
        self.implementation().names_its_columns()
    }

    /// Whether a BLOB in it may be a reference to a file.
    pub fn has_lob_references(&self) -> bool {
        self.implementation().has_lob_references()
    }

    /// Refuses a codec that the format cannot be written with.
    pub fn check_codec(&self, codec: Compression) -> Result<()> {
        let format = self.implementation();
        if codec == Compression::None || format.codecs().contains(&codec) {
            return Ok(());
        }
        Err(unsupported_codec(format, codec))
    }
}

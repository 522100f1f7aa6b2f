//! How a table or a partition is stored, from the classes and properties that the Metastore has for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lazy_text::LazyText;
use super::timestamp_formats::TimestampFormats;
use crate::data::error::{Error, Result, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Container {
    Text,
    Sequence,
    RcText,
    RcBinary,
    Avro,
    Parquet,
    Orc,
}

const HIVE: &str = "org.apache.hadoop.hive.";
const HAS_BASE64: &str = "hive.serialization.decode.binary.as.base64";
const LAZY_SIMPLE: &str = "serde2.lazy.LazySimpleSerDe";
const RC_FILE: [&str; 2] = ["ql.io.RCFileInputFormat", "ql.io.RCFileOutputFormat"];

/// The word after STORED AS, the SerDe, and the input and output formats. Hive's own lack their package.
const KNOWN: [(Container, &str, &str, [&str; 2]); 7] = [
    (
        Container::Text,
        "textfile",
        LAZY_SIMPLE,
        ["org.apache.hadoop.mapred.TextInputFormat", "ql.io.HiveIgnoreKeyTextOutputFormat"],
    ),
    (
        Container::Sequence,
        "sequencefile",
        LAZY_SIMPLE,
        ["org.apache.hadoop.mapred.SequenceFileInputFormat", "ql.io.HiveSequenceFileOutputFormat"],
    ),
    (Container::RcBinary, "rcfile", "serde2.columnar.LazyBinaryColumnarSerDe", RC_FILE),
    (Container::RcText, "rcfile", "serde2.columnar.ColumnarSerDe", RC_FILE),
    (
        Container::Avro,
        "avro",
        "serde2.avro.AvroSerDe",
        ["ql.io.avro.AvroContainerInputFormat", "ql.io.avro.AvroContainerOutputFormat"],
    ),
    (
        Container::Parquet,
        "parquet",
        "ql.io.parquet.serde.ParquetHiveSerDe",
        ["ql.io.parquet.MapredParquetInputFormat", "ql.io.parquet.MapredParquetOutputFormat"],
    ),
    (Container::Orc, "orc", "ql.io.orc.OrcSerde", ["ql.io.orc.OrcInputFormat", "ql.io.orc.OrcOutputFormat"]),
];

fn class(name: &str) -> String {
    if name.starts_with("org.") { name.to_owned() } else { format!("{HIVE}{name}") }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub serde: String,
    pub input_format: String,
    pub output_format: String,
    /// The SerDe's properties, overridden by the table's.
    pub properties: BTreeMap<String, String>,
}

impl Storage {
    /// The storage that a word after STORED AS stands for.
    pub fn named(word: &str) -> Option<Self> {
        let is_it = |name: &str| [name, &format!("{name}file")].iter().any(|name| name.eq_ignore_ascii_case(word));
        let (_, _, serde, [input, output]) = KNOWN.iter().find(|(_, name, ..)| is_it(name))?;
        Some(Self { serde: class(serde), input_format: class(input), output_format: class(output), ..Self::default() })
    }

    pub fn container(&self) -> Result<Container> {
        let known = KNOWN
            .iter()
            .find(|(_, _, serde, [input, _])| class(serde) == self.serde && class(input) == self.input_format);
        known.map(|(container, ..)| *container).ok_or_else(|| {
            let serde = quoted(self.serde.rsplit('.').next().unwrap_or_default());
            let input = quoted(self.input_format.rsplit('.').next().unwrap_or_default());
            Error::invalid(format!("it is stored by {serde} in {input}, which Ladle does not support"))
        })
    }

    /// Whether files for the one are read rightly by the other.
    pub fn is_laid_out_as(&self, other: &Self) -> bool {
        self.serde == other.serde
            && self.input_format == other.input_format
            && self.text().ok() == other.text().ok()
            && self.property("timestamp.formats") == other.property("timestamp.formats")
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.property(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// How many lines at the start and at the end of each file are no rows.
    pub fn skipped_lines(&self) -> [u64; 2] {
        ["skip.header.line.count", "skip.footer.line.count"]
            .map(|name| self.property(name).and_then(|count| count.trim().parse().ok()).unwrap_or(0))
    }

    /// `None` where its values are not text.
    pub fn text_of_values(&self) -> Result<Option<LazyText>> {
        let is_text = matches!(self.container()?, Container::Text | Container::Sequence | Container::RcText);
        if !is_text {
            return Ok(None);
        }
        self.text().map(Some)
    }

    pub(super) fn timestamp_formats(&self) -> Result<Option<TimestampFormats>> {
        self.property("timestamp.formats").map(TimestampFormats::new).transpose()
    }

    pub fn text(&self) -> Result<LazyText> {
        if let Some(encoding) =
            self.property("serialization.encoding").filter(|name| !name.replace('-', "").eq_ignore_ascii_case("utf8"))
        {
            return Err(Error::invalid(format!("its text is in {}, and Ladle has only UTF-8", quoted(encoding))));
        }
        if let Some(end) = self.property("textinputformat.record.delimiter").filter(|end| *end != "\n") {
            return Err(Error::invalid(format!("its rows end with {}, and Ladle has only line breaks", quoted(end))));
        }
        if self.property(HAS_BASE64).is_some() && !self.is_on(HAS_BASE64) {
            return Err(Error::invalid(format!(
                "it turns {HAS_BASE64} off, which Hive 4 ignores and Ladle does not support"
            )));
        }
        // A number is the byte of that value, and anything else stands for its first character's low byte.
        let byte = |text: &str| {
            text.parse().map(i8::cast_unsigned).ok().or_else(|| text.chars().next().map(|first| first as u8))
        };
        Ok(LazyText {
            delimiter: self
                .property("field.delim")
                .or(self.property("serialization.format"))
                .and_then(byte)
                .unwrap_or(1),
            escape: self.property("escape.delim").map(|text| byte(text).unwrap_or(b'\\')),
            escapes_line_ends: self.is_on("serialization.escape.crlf"),
            null: self.property("serialization.null.format").unwrap_or(r"\N").to_owned(),
            last_takes_the_rest: self.is_on("serialization.last.column.takes.rest"),
        })
    }
}

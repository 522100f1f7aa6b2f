//! The codecs, and what Hadoop calls them.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::quoted;

/// Parquet takes all but deflate, bzip2, lzo and lzop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    None,
    Gzip,
    Deflate,
    Bzip2,
    Snappy,
    Lz4,
    Lzo,
    Lzop,
    Zstd,
    /// Only read.
    #[schemars(skip)]
    Xz,
    /// Only read.
    #[schemars(skip)]
    Brotli,
}

impl Compression {
    pub const CODECS: [Self; 8] =
        [Self::Gzip, Self::Deflate, Self::Bzip2, Self::Snappy, Self::Lz4, Self::Lzo, Self::Lzop, Self::Zstd];
    /// For the blocks of a SequenceFile or an RCFile. lzop is a container of its own, and only for a whole file.
    pub const BLOCK_CODECS: [Self; 7] =
        [Self::Gzip, Self::Deflate, Self::Bzip2, Self::Snappy, Self::Lz4, Self::Lzo, Self::Zstd];
    /// Hadoop has no codec for these, and would read such a file as plain text.
    pub const ONLY_READ: [Self; 2] = [Self::Xz, Self::Brotli];

    /// Our name, the end of a file's name, and Hadoop's class.
    fn describe(self) -> (&'static str, &'static str, Option<&'static str>) {
        match self {
            Self::None => ("none", "", None),
            Self::Gzip => ("gzip", ".gz", Some("org.apache.hadoop.io.compress.GzipCodec")),
            Self::Deflate => ("deflate", ".deflate", Some("org.apache.hadoop.io.compress.DefaultCodec")),
            Self::Bzip2 => ("bzip2", ".bz2", Some("org.apache.hadoop.io.compress.BZip2Codec")),
            Self::Snappy => ("snappy", ".snappy", Some("org.apache.hadoop.io.compress.SnappyCodec")),
            Self::Lz4 => ("lz4", ".lz4", Some("org.apache.hadoop.io.compress.Lz4Codec")),
            Self::Lzo => ("lzo", ".lzo_deflate", Some("com.hadoop.compression.lzo.LzoCodec")),
            Self::Lzop => ("lzop", ".lzo", Some("com.hadoop.compression.lzo.LzopCodec")),
            Self::Zstd => ("zstd", ".zst", Some("org.apache.hadoop.io.compress.ZStandardCodec")),
            Self::Xz => ("xz", ".xz", None),
            Self::Brotli => ("brotli", ".br", None),
        }
    }

    pub fn name(self) -> &'static str {
        self.describe().0
    }

    pub fn extension(self) -> &'static str {
        self.describe().1
    }

    pub fn class(self) -> Option<&'static str> {
        self.describe().2
    }
}

/// From a name or one of Hadoop's classes, in any letter case.
impl FromStr for Compression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let packages = ["org.apache.hadoop.io.compress.", "com.hadoop.compression.lzo."];
        let class = packages.iter().find_map(|package| lower.strip_prefix(package)).unwrap_or(&lower);
        let name = match class.strip_suffix("codec").unwrap_or(class) {
            "none" | "uncompressed" => return Ok(Self::None),
            "default" => "deflate",
            "zstandard" => "zstd",
            name => name,
        };
        Self::CODECS.into_iter().find(|codec| codec.name() == name).ok_or_else(|| {
            let known = Self::CODECS.map(Self::name).join(", ");
            format!(
                "there is no codec {}. The supported codecs are {known} and none, by these names or Hadoop's classes",
                quoted(text)
            )
        })
    }
}

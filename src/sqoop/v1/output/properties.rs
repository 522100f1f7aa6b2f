//! The properties of Hadoop and Sqoop that shape an import's files.

use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::formats::decimals::{DecimalSize, Decimals};
use crate::formats::options::FileFormat;
use crate::settings::CommandLineSettings;
use crate::sqoop::v1::context::ToolContext;
use crate::sqoop::v1::hadoop::{COMPRESS, COMPRESS_CODEC};
use crate::sqoop::v1::options::no_effect;

/// The codec that `--compression-codec`, `--compress` and Hadoop's two properties ask for together.
pub fn compression(
    codec_flag: Option<Compression>,
    has_compress_flag: bool,
    format: &FileFormat,
    context: &ToolContext,
) -> Result<Option<Compression>> {
    let typed = &context.hadoop.overrides;
    let is_on = typed.get(COMPRESS).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
    let class = typed.get(COMPRESS_CODEC);
    let codec_property = format!("-D {COMPRESS_CODEC}");
    if codec_flag.is_some() {
        no_effect(&[(&codec_property, class.is_some())], "beside --compression-codec");
        return Ok(codec_flag);
    }
    if !is_on && !has_compress_flag {
        let reason = format!("without -D {COMPRESS}=true. To compress, give --compression-codec");
        no_effect(&[(&codec_property, class.is_some())], &reason);
        return Ok(None);
    }
    if let Some(class) = class {
        return class.parse().map(Some).map_err(|reason| Error::invalid(reason).within(codec_property));
    }
    // Hadoop's default is deflate, which Parquet has only as gzip.
    if has_compress_flag || format.check_codec(Compression::Deflate).is_err() {
        Ok(Some(Compression::Gzip))
    } else {
        Ok(Some(Compression::Deflate))
    }
}

/// As in Sqoop, the default size counts only where decimals are turned on.
pub fn decimals(are_logical: bool, settings: &CommandLineSettings) -> Result<Decimals> {
    let precision = settings.default_precision.filter(|_| are_logical);
    let size = precision.map(|precision| DecimalSize::new(precision, settings.default_scale.unwrap_or(0))).transpose();
    let default_size = size.map_err(|reason| Error::invalid(reason).within(CommandLineSettings::DEFAULT_PRECISION))?;
    Ok(Decimals { are_logical, default_size })
}

pub fn note_idle_decimals(format: &FileFormat, settings: &CommandLineSettings) {
    if format.decimals().are_logical {
        let has_only_a_scale = settings.default_scale.is_some() && settings.default_precision.is_none();
        let reason = format!("without {}", CommandLineSettings::DEFAULT_PRECISION);
        return no_effect(&[(CommandLineSettings::DEFAULT_SCALE, has_only_a_scale)], &reason);
    }
    let strings = |switch| format!("without {switch}=true, so decimals are strings");
    let reason = match format {
        FileFormat::SqoopParquet { .. } => strings(CommandLineSettings::PARQUET_DECIMALS),
        FileFormat::SqoopAvro { .. } => strings(CommandLineSettings::AVRO_DECIMALS),
        _ => "without --as-parquetfile or --as-avrodatafile".to_owned(),
    };
    let given = [
        (CommandLineSettings::AVRO_DECIMALS, settings.avro_decimals),
        (CommandLineSettings::PARQUET_DECIMALS, settings.parquet_decimals),
        (CommandLineSettings::DEFAULT_PRECISION, settings.default_precision.is_some()),
        (CommandLineSettings::DEFAULT_SCALE, settings.default_scale.is_some()),
    ];
    no_effect(&given, &reason);
}

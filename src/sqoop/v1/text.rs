//! The flags that shape delimited text. Sqoop has one set for writing and one for reading, and both tools take both.

use clap::Args;
use tracing::{info, warn};

use super::connection::Dumper;
use super::escapes::{Delimiter, delimiter, java_literal};
use crate::data::error::{Error, Result};
use crate::formats::options::{FileFormat, TextOptions, TextReading};

#[derive(Args)]
#[command(next_help_heading = "Sqoop's text")]
pub struct OutputFlags {
    /// The field delimiter, also for --format csv [default: ,]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    fields_terminated_by: Option<Delimiter>,
    /// The record delimiter [default: \n]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    lines_terminated_by: Option<Delimiter>,
    /// The quote character around every field
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    enclosed_by: Option<Delimiter>,
    /// The quote character around a field that contains a delimiter
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    optionally_enclosed_by: Option<Delimiter>,
    /// The escape character, which makes the next character plain data
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    escaped_by: Option<Delimiter>,
    /// Use MySQL's delimiters: comma and line feed, escaped by \ and optionally enclosed by '
    #[arg(long)]
    mysql_delimiters: bool,
    /// What an import writes for NULL in a text column [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    null_string: Option<String>,
    /// What an import writes for NULL in a non-text column [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    null_non_string: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Sqoop's text")]
pub struct InputFlags {
    /// The field delimiter of the files to export. Overrides --fields-terminated-by
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_fields_terminated_by: Option<Delimiter>,
    /// The record delimiter of the files to export. Overrides --lines-terminated-by
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_lines_terminated_by: Option<Delimiter>,
    /// The quote character around every field of the files to export. Overrides --enclosed-by
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_enclosed_by: Option<Delimiter>,
    /// The quote character around some fields of the files to export. Overrides --optionally-enclosed-by
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_optionally_enclosed_by: Option<Delimiter>,
    /// The escape character of the files to export. Overrides --escaped-by
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_escaped_by: Option<Delimiter>,
    /// What an export reads as NULL in a text column [default: null, or in CSV an empty field]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    input_null_string: Option<String>,
    /// What an export reads as NULL in a non-text column [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_literal)]
    input_null_non_string: Option<String>,
}

/// One flag, and what it does to the text.
pub struct Setting {
    flag: &'static str,
    change: Change,
}

enum Change {
    Fields(Delimiter),
    Records(Delimiter),
    Encloser { encloser: Delimiter, always: bool },
    Escape(Delimiter),
    Mysql,
    NullString(String),
    NullNonString(String),
    HiveReplacement(String),
}

impl OutputFlags {
    /// In the order in which Sqoop applies them, so the later wins.
    pub fn settings(&self) -> Vec<Setting> {
        given([
            ("--fields-terminated-by", self.fields_terminated_by.map(Change::Fields)),
            ("--lines-terminated-by", self.lines_terminated_by.map(Change::Records)),
            ("--optionally-enclosed-by", enclose(self.optionally_enclosed_by, false)),
            ("--enclosed-by", enclose(self.enclosed_by, true)),
            ("--escaped-by", self.escaped_by.map(Change::Escape)),
            ("--mysql-delimiters", self.mysql_delimiters.then_some(Change::Mysql)),
            ("--null-string", self.null_string.clone().map(Change::NullString)),
            ("--null-non-string", self.null_non_string.clone().map(Change::NullNonString)),
        ])
    }
}

impl InputFlags {
    pub fn settings(&self) -> Vec<Setting> {
        given([
            ("--input-fields-terminated-by", self.input_fields_terminated_by.map(Change::Fields)),
            ("--input-lines-terminated-by", self.input_lines_terminated_by.map(Change::Records)),
            ("--input-optionally-enclosed-by", enclose(self.input_optionally_enclosed_by, false)),
            ("--input-enclosed-by", enclose(self.input_enclosed_by, true)),
            ("--input-escaped-by", self.input_escaped_by.map(Change::Escape)),
            ("--input-null-string", self.input_null_string.clone().map(Change::NullString)),
            ("--input-null-non-string", self.input_null_non_string.clone().map(Change::NullNonString)),
        ])
    }
}

fn given<const N: usize>(flags: [(&'static str, Option<Change>); N]) -> Vec<Setting> {
    flags.into_iter().filter_map(|(flag, change)| Some(Setting { flag, change: change? })).collect()
}

fn enclose(encloser: Option<Delimiter>, always: bool) -> Option<Change> {
    encloser.map(|encloser| Change::Encloser { encloser, always })
}

impl Setting {
    pub fn hive_replacement(flag: &'static str, replacement: &str) -> Self {
        Self { flag, change: Change::HiveReplacement(replacement.to_owned()) }
    }

    pub fn flag(&self) -> &'static str {
        self.flag
    }

    pub fn is_null_token(&self) -> bool {
        matches!(self.change, Change::NullString(_) | Change::NullNonString(_))
    }

    fn apply(&self, text: &mut TextOptions) {
        // `\0` switches an encloser or an escape off.
        let unless_nul = |delimiter| Some(self.character(delimiter)).filter(|&character| character != '\0');
        match &self.change {
            Change::Fields(delimiter) => text.field_delimiter = self.character(*delimiter),
            Change::Records(delimiter) => text.record_delimiter = self.character(*delimiter),
            Change::Encloser { encloser, always } => {
                text.encloser = unless_nul(*encloser);
                text.always_enclose = *always && text.encloser.is_some();
            }
            Change::Escape(escape) => text.escape = unless_nul(*escape),
            Change::Mysql => {
                text.field_delimiter = ',';
                text.record_delimiter = '\n';
                text.encloser = Some('\'');
                text.always_enclose = false;
                text.escape = Some('\\');
            }
            Change::NullString(token) => text.null_string.clone_from(token),
            Change::NullNonString(token) => text.null_non_string.clone_from(token),
            Change::HiveReplacement(replacement) => text.hive_delimiter_replacement = Some(replacement.clone()),
        }
    }

    fn character(&self, delimiter: Delimiter) -> char {
        if delimiter.cut_short {
            warn!("{} takes one character, so only {:?} counts.", self.flag, delimiter.character);
        }
        delimiter.character
    }

    fn overrides(&self, earlier: &Self) -> bool {
        use Change::{Encloser, Escape, Fields, Mysql, Records};
        matches!(
            (&earlier.change, &self.change),
            (Fields(_), Fields(_) | Mysql)
                | (Records(_), Records(_) | Mysql)
                | (Encloser { .. }, Encloser { .. } | Mysql)
                | (Escape(_), Escape(_) | Mysql)
        )
    }
}

pub fn applied(mut text: TextOptions, settings: &[Setting]) -> TextOptions {
    for (index, setting) in settings.iter().enumerate() {
        match settings[index + 1..].iter().find(|later| later.overrides(setting)) {
            Some(later) => info!("{} has no effect beside {}.", setting.flag, later.flag),
            None => setting.apply(&mut text),
        }
    }
    text
}

/// The format that `--format` and the text flags ask for together.
pub fn file_format(format: Option<&FileFormat>, defaults: TextOptions, settings: &[Setting]) -> Result<FileFormat> {
    let Some(format) = format else { return Ok(FileFormat::SqoopText(applied(defaults, settings))) };
    let is_csv = matches!(format, FileFormat::Csv { .. });
    for Setting { flag, change } in settings {
        if !(is_csv && matches!(change, Change::Fields(_))) {
            return Err(Error::invalid(format!("{flag} is for Sqoop's text. Leave out either it or --format")));
        }
    }
    if is_csv {
        return Ok(FileFormat::Csv { delimiter: applied(defaults, settings).field_delimiter });
    }
    Ok(format.clone())
}

/// The CSV of an export. Another writer's may have its own NULL, and a backslash before a quote.
pub fn csv_to_read(mut settings: Vec<Setting>, reading: &mut TextReading) -> Result<FileFormat> {
    // CSV has this encloser anyway.
    settings
        .retain(|setting| !matches!(setting.change, Change::Encloser { encloser, .. } if encloser.character == '"'));
    let is_null_or_escape =
        |setting: &mut Setting| setting.is_null_token() || matches!(setting.change, Change::Escape(_));
    for setting in settings.extract_if(.., is_null_or_escape) {
        match &setting.change {
            Change::NullString(token) => reading.null_string = Some(token.clone()),
            Change::NullNonString(token) => reading.null_non_string = Some(token.clone()),
            Change::Escape(escape) => {
                reading.escape = Some(setting.character(*escape)).filter(|escape| *escape != '\0')
            }
            _ => {}
        }
    }
    // A word that is no number or date can mean nothing but NULL in such a column either.
    if reading.null_non_string.is_none() {
        let is_a_word = |token: &String| !token.contains(|letter: char| letter.is_ascii_digit());
        reading.null_non_string = reading.null_string.clone().filter(is_a_word);
    }
    file_format(Some(&FileFormat::Csv { delimiter: ',' }), TextOptions::default(), &settings)
}

/// The text of `--direct`.
pub fn dump_format(dumper: Dumper, mut settings: Vec<Setting>, true_and_false: [String; 2]) -> Result<FileFormat> {
    let with_null = |token: &str| TextOptions {
        null_string: token.to_owned(),
        null_non_string: token.to_owned(),
        ..TextOptions::default()
    };
    if dumper == Dumper::Mysqldump {
        for token in settings.extract_if(.., |setting| setting.is_null_token()) {
            info!("{} has no effect beside --direct, which spells MySQL's NULL as NULL.", token.flag);
        }
        return Ok(FileFormat::MysqlText(applied(with_null("NULL"), &settings)));
    }
    let tokens = settings.iter().filter(|setting| setting.is_null_token()).count();
    let mut text = applied(with_null(""), &settings);
    if tokens > 1 && text.null_string != text.null_non_string {
        return Err(Error::invalid(
            "--direct has one spelling of NULL. Give --null-string and --null-non-string the same",
        ));
    }
    text.null_string = text.null_string.max(text.null_non_string);
    text.null_non_string = text.null_string.clone();
    Ok(FileFormat::PostgresText { text, true_and_false })
}

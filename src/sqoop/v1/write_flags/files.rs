//! The flags for a folder and its format.

use super::Flags;
use crate::connectors::files::config::{ExistingTarget, FileSinkSpec, FileSourceSpec};
use crate::data::schema::Typing;
use crate::formats::decimals::Decimals;
use crate::formats::options::{FileFormat, RowChoice, TextOptions, upper_case_booleans};
use crate::settings::CommandLineSettings;
use crate::sqoop::v1::output::INLINE_LOB_BYTES;

/// The `--inline-lob-limit` that keeps every BLOB inline.
pub const NO_LOB_LIMIT: u64 = i64::MAX as u64;

impl Flags {
    pub(super) fn folder_to_write(&mut self, sink: &FileSinkSpec) {
        let options = &sink.options;
        self.value("target-dir", Some(&sink.url));
        self.format(&options.format, "");
        self.value("compression-codec", options.compression.map(|codec| codec.name()));
        self.switch("direct", is_dumped(&options.format) || options.max_file_bytes.is_some());
        self.value("direct-split-size", options.max_file_bytes);
        let usual_limit = if options.format.has_lob_references() { NO_LOB_LIMIT } else { INLINE_LOB_BYTES };
        self.unless_usual("inline-lob-limit", options.inline_lob_limit.unwrap_or(usual_limit), INLINE_LOB_BYTES);
        if options.record.class.is_some() {
            self.value("class-name", Some(options.record.full_class()));
        } else {
            self.value("package-name", options.record.package.as_ref());
        }
        self.switch("append", sink.existing == ExistingTarget::Append);
        self.switch("delete-target-dir", sink.existing == ExistingTarget::Replace);
        if let Some(merge) = &sink.merge {
            self.list("merge-key", &merge.key);
        }
    }

    pub(super) fn folder_to_read(&mut self, source: &FileSourceSpec) {
        let format = &source.options.format;
        self.value("export-dir", Some(&source.url));
        // An export has no flag for Sqoop's binary formats.
        if !matches!(format, FileFormat::SqoopParquet { .. } | FileFormat::SqoopAvro { .. } | FileFormat::SqoopSequence)
        {
            self.format(format, "input-");
        }
        self.switch("direct", is_dumped(format));

        let text = &source.options.text;
        let action = |choice| if choice == RowChoice::Skip { "skip" } else { "load" };
        self.value("encoding", text.encoding.as_ref());
        self.value("date-format", text.date_format.as_ref());
        self.value("decimal-separator", text.decimal_separator);
        self.value("skip-lines", text.skip_lines);
        self.value("empty-rows", text.empty_rows.map(action));
        self.value("header-rows", text.header_rows.map(action));
        if matches!(format, FileFormat::Csv { .. }) {
            self.value("input-null-string", text.null_string.as_deref().map(java_literal));
            self.value("input-null-non-string", text.null_non_string.as_deref().map(java_literal));
            self.value("input-escaped-by", text.escape.map(spelled));
        }
    }

    /// `prefix` is `input-` for the text that an export reads.
    pub(super) fn format(&mut self, format: &FileFormat, prefix: &str) {
        match format {
            FileFormat::SqoopText(text) => self.text(text, "null", prefix),
            FileFormat::MysqlText(text) => self.text(text, "NULL", prefix),
            FileFormat::PostgresText { text, true_and_false: [yes, no] } => {
                self.text(text, "", prefix);
                let [usual_yes, usual_no] = upper_case_booleans();
                if prefix.is_empty() {
                    self.unless_usual("boolean-true-string", yes, &usual_yes);
                    self.unless_usual("boolean-false-string", no, &usual_no);
                }
            }
            FileFormat::SqoopParquet { .. } => {
                self.switch("as-parquetfile", true);
                self.decimals(CommandLineSettings::PARQUET_DECIMALS, format.decimals());
            }
            FileFormat::SqoopAvro { .. } => {
                self.switch("as-avrodatafile", true);
                self.decimals(CommandLineSettings::AVRO_DECIMALS, format.decimals());
            }
            FileFormat::SqoopSequence => self.switch("as-sequencefile", true),
            other if other.typing() == Typing::Exact => self.value("format", Some(other.name())),
            _ => {}
        }
        if let FileFormat::Csv { delimiter } = format {
            self.unless_usual(&format!("{prefix}fields-terminated-by"), spelled(*delimiter), spelled(','));
        }
    }

    /// `switch` is the setting that turns them on for the format.
    fn decimals(&mut self, switch: &str, decimals: Decimals) {
        if decimals.are_logical {
            self.setting(switch, "true");
        }
        if let Some(size) = decimals.default_size {
            self.setting(CommandLineSettings::DEFAULT_PRECISION, &size.precision.to_string());
            self.setting(CommandLineSettings::DEFAULT_SCALE, &size.scale.to_string());
        }
    }

    pub(super) fn hive_text(&mut self, text: &TextOptions) {
        // Hive's field delimiter is the default only while no flag names any delimiter.
        let has_other_delimiters = text.record_delimiter != '\n' || text.encloser.is_some() || text.escape.is_some();
        if text.field_delimiter != '\u{1}' || has_other_delimiters {
            self.value("fields-terminated-by", Some(spelled(text.field_delimiter)));
        }
        self.text(&TextOptions { field_delimiter: ',', ..text.clone() }, "null", "");
    }

    pub(super) fn hive_delimiter_replacement(&mut self, replacement: Option<&str>) {
        match replacement {
            Some("") => self.switch("hive-drop-import-delims", true),
            replacement => self.value("hive-delims-replacement", replacement.map(java_literal)),
        }
    }

    fn text(&mut self, text: &TextOptions, usual_null: &str, prefix: &str) {
        let flag = |name: &str| format!("{prefix}{name}");
        let encloser = if text.always_enclose { "enclosed-by" } else { "optionally-enclosed-by" };
        self.unless_usual(&flag("fields-terminated-by"), spelled(text.field_delimiter), spelled(','));
        self.unless_usual(&flag("lines-terminated-by"), spelled(text.record_delimiter), spelled('\n'));
        self.value(&flag(encloser), text.encloser.map(spelled));
        self.value(&flag("escaped-by"), text.escape.map(spelled));
        self.unless_usual(&flag("null-string"), java_literal(&text.null_string), java_literal(usual_null));
        self.unless_usual(&flag("null-non-string"), java_literal(&text.null_non_string), java_literal(usual_null));
        if prefix.is_empty() {
            self.hive_delimiter_replacement(text.hive_delimiter_replacement.as_deref());
        }
    }
}

/// Whether it is the text of `--direct`.
fn is_dumped(format: &FileFormat) -> bool {
    matches!(format, FileFormat::PostgresText { .. } | FileFormat::MysqlText(_))
}

/// A null token as Sqoop's flags take it. Bare double quotes around it would be taken off.
fn java_literal(token: &str) -> String {
    token.replace('\\', r"\\").replace('"', "\\\"")
}

/// A delimiter as Sqoop's flags take it.
fn spelled(letter: char) -> String {
    match letter {
        '\t' => r"\t".to_owned(),
        letter if letter.is_control() => format!(r"\0{:02o}", u32::from(letter)),
        letter => letter.to_string(),
    }
}

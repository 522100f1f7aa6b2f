//! Names the fields of a job by their flags, so that a hint tells a user of the command line what to type.
//!
//! A field's flag is `--` and the last part of its path. Only the flags that Sqoop has spelled otherwise are listed.

use crate::data::error::Error;
use crate::data::hint::Field;
use crate::engine;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlagNames {
    Import,
    /// Accumulo has flags of its own for what it shares with HBase.
    ImportToAccumulo,
    Export,
    /// For `ladle run`, whose spec has fields. Its only flag for one of them is `--accept`.
    OnlyAccept,
}

/// A field with one value, and the words that stand for both.
const WITH_VALUE: [(&str, &str, &str); 10] = [
    ("incremental", "last_modified", "--incremental lastmodified"),
    ("mode", "append", "--append"),
    ("mode", "replace", "--delete-target-dir"),
    ("mode", "upsert", "--merge-key"),
    ("source.kind", "hive", "--hcatalog-table"),
    ("target.creation", "always", "--create-hcatalog-table"),
    ("target.format", "mysql_text", "--direct"),
    ("target.keeps_key_columns", "true", "-D sqoop.hbase.add.row.key=true"),
    ("target.new_table.types", "hcatalog", "--hcatalog-table"),
    ("time_zone", "UTC", "TZ=UTC"),
];

/// A field, its flag in an import, and its flag in an export.
const BY_TOOL: [(&str, &str, &str); 6] = [
    ("from", "--table", "--export-dir"),
    ("to", "--target-dir", "--table"),
    ("key", "--merge-key", "--update-key"),
    ("mode", "--append or --delete-target-dir", "--update-mode"),
    ("source.url", "--connect", "--hs2-url"),
    ("target.url", "--hs2-url", "--connect"),
];

/// The end of a field's path, and its flag.
const SPELLED_OTHERWISE: [(&str, &str); 38] = [
    ("target.keep_other_partitions", "--hive-overwrite"),
    ("hadoop.overrides", "-D"),
    ("java_types", "--map-column-java"),
    ("parallelism", "-m"),
    ("parallelism.connections", "-m"),
    ("properties", "the driver's property"),
    ("properties.user", "--username"),
    ("time_zone", "TZ"),
    ("watermark", "--check-column"),
    ("safeguards.manifest_root", "ladle.manifest.dir"),
    ("safeguards.lookback_seconds", "--lookback"),
    ("safeguards.overlap_seconds", "--overlap"),
    ("safeguards.rejects.limit", "--max-rejects"),
    ("safeguards.wait_for_lock_seconds", "--wait-for-lock"),
    ("safeguards.rejects.url", "--reject-dir"),
    ("safeguards.wait_for_writers_seconds", "--wait-for-writers"),
    ("source.boundary", "--boundary-query"),
    ("source.fields", "--jar-file"),
    ("source.format.delimiter", "--input-fields-terminated-by"),
    ("target.bulk_load", "--hbase-bulkload"),
    ("target.compression", "--compression-codec"),
    ("target.create_table", "--hbase-create-table"),
    ("target.family", "--column-family"),
    ("target.location", "--external-table-dir"),
    ("target.new_table.column_types", "--map-column-hive"),
    ("target.nulls", "--hbase-null-incremental-mode"),
    ("target.partition", "--hive-partition-value"),
    ("target.row_key", "--hbase-row-key"),
    ("target.stage.is_cleared", "--clear-staging-table"),
    ("target.staging", "--target-dir"),
    ("encloser", "--enclosed-by"),
    ("escape", "--escaped-by"),
    ("field_delimiter", "--fields-terminated-by"),
    ("hive_delimiter_replacement", "--hive-drop-import-delims"),
    ("null_non_string", "--null-non-string"),
    ("null_string", "--null-string"),
    ("record_delimiter", "--lines-terminated-by"),
    ("source.kind", "--hcatalog-table"),
];

const OF_ACCUMULO: [(&str, &str); 3] = [
    ("target.create_table", "--accumulo-create-table"),
    ("target.family", "--accumulo-column-family"),
    ("target.row_key", "--accumulo-row-key"),
];

/// The flags for Sqoop's text, which start with `--input-` where it is read.
const OF_TEXT: [&str; 6] = [
    "--enclosed-by",
    "--escaped-by",
    "--fields-terminated-by",
    "--lines-terminated-by",
    "--null-non-string",
    "--null-string",
];

impl FlagNames {
    /// The error's message, with its hint in these words.
    pub fn explain(self, error: &Error) -> String {
        error.worded(&|field| self.name(field))
    }

    pub fn name(self, field: Field) -> String {
        if self == Self::OnlyAccept && field.path != "accept" {
            return engine::spec_field(field);
        }
        let Some(value) = field.value else { return self.flag(field.path) };
        match (self, field.path, value) {
            (Self::Export, "mode", "replace") => return "--replace".to_owned(),
            (Self::Export, "mode", "upsert") => return "--update-mode allowinsert".to_owned(),
            _ => {}
        }
        match WITH_VALUE.iter().find(|(path, fixed, _)| *path == field.path && *fixed == value) {
            Some((.., words)) => (*words).to_owned(),
            None => format!("{} {}", self.flag(field.path), for_a_shell(value)),
        }
    }

    fn flag(self, path: &str) -> String {
        if let Some((_, of_import, of_export)) = BY_TOOL.iter().find(|(field, ..)| *field == path) {
            return if self == Self::Export { *of_export } else { *of_import }.to_owned();
        }
        if self == Self::ImportToAccumulo
            && let Some((_, flag)) = OF_ACCUMULO.iter().find(|(field, _)| *field == path)
        {
            return (*flag).to_owned();
        }
        let last_part = path.rsplit('.').next().unwrap_or(path);
        match SPELLED_OTHERWISE.iter().find(|(end, _)| *end == path || *end == last_part) {
            Some((_, flag)) if path.starts_with("source.") && OF_TEXT.contains(flag) => {
                flag.replacen("--", "--input-", 1)
            }
            Some((_, flag)) => (*flag).to_owned(),
            None => format!("--{}", last_part.replace('_', "-")),
        }
    }
}

/// The value as it must be typed. Sqoop reads a backslash in it as an escape, so that is doubled.
fn for_a_shell(value: &str) -> String {
    if value.chars().all(|letter| letter.is_alphanumeric() || "-_.,:/=%".contains(letter)) {
        return value.to_owned();
    }
    match value.parse::<char>() {
        Ok(delimiter) if delimiter.is_control() => format!(r"'\0{:02o}'", u32::from(delimiter)),
        _ => format!("'{}'", value.replace('\\', r"\\").replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::sqoop::v1::tools;

    fn sources(folder: &Path, texts: &mut Vec<String>) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            // Only a job file reaches these, and their hints name its fields.
            let name = path.file_name().unwrap().to_string_lossy();
            let starts = ["joint", "job_", "one_commit", "change_log", "binlog"];
            if starts.iter().any(|start| name.starts_with(start)) || path.ends_with("job/changes.rs") {
                continue;
            }
            if path.is_dir() {
                sources(&path, texts);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                texts.push(fs::read_to_string(path).unwrap());
            }
        }
    }

    #[test]
    fn every_hint_names_flags_that_exist() {
        let mut texts = Vec::new();
        for layer in ["job", "data", "formats", "storage", "connectors", "engine", "runner"] {
            sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer), &mut texts);
        }
        let template = regex::Regex::new(r#"(?:hint\(|Hint::new\(|Hint::with_value\()\s*r?"([^"]*)""#).unwrap();
        let placeholder = regex::Regex::new(r"\{([a-z_.]+)(?:=([^}]*))?\}").unwrap();
        let command = tools::command();
        let flags: Vec<_> = command
            .get_subcommands()
            .flat_map(|tool| tool.get_arguments())
            .filter_map(|flag| flag.get_long())
            .collect();
        let mut checked = 0;
        for text in &texts {
            for found in
                template.captures_iter(text).flat_map(|hint| placeholder.captures_iter(hint.get(1).unwrap().as_str()))
            {
                let field = Field { path: &found[1], value: found.get(2).map(|value| value.as_str()) };
                // No flag sets these, so only a job file gets their hints.
                if ["start_after", "tables", "types"].contains(&field.path) {
                    continue;
                }
                for names in [FlagNames::Import, FlagNames::ImportToAccumulo, FlagNames::Export] {
                    let words = names.name(field);
                    for flag in words.split(' ').filter_map(|word| word.strip_prefix("--")) {
                        assert!(flags.contains(&flag), "{field} is named {words}");
                        checked += 1;
                    }
                }
            }
        }
        assert!(checked > 100, "{checked}");
    }

    #[test]
    fn a_value_is_shown_as_it_must_be_typed() {
        let name = |path, value| FlagNames::Export.name(Field { path, value: Some(value) });
        assert_eq!(name("source.format.null_string", r"\N"), r"--input-null-string '\\N'");
        assert_eq!(name("source.text.date_format", "dd MM yyyy"), "--date-format 'dd MM yyyy'");
        assert_eq!(name("target.sqoop_text.field_delimiter", "\u{1}"), r"--fields-terminated-by '\001'");
        assert_eq!(name("accept", "null:city"), "--accept null:city");
    }
}

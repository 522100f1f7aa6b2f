//! Flags under the keys of Sqoop's metastore, which Talend's Java API mode sets too.
//!
//! A flag that Sqoop has no key for is kept under `ladle.` and its name.

use super::Flag;
use crate::data::error::{Error, Result, quoted};
use crate::sqoop::v1::escapes::delimiter;
use crate::sqoop::v1::saved_job::{LAST_VALUE, Properties, SavedJob};

const OWN: &str = "ladle.";
const JAVA_TYPES: &str = "map.column.java.";
const HIVE_TYPES: &str = "map.column.hive.";
const DRIVER_PROPERTIES: &str = "db.connect.params.";
const CONNECTOR_ARGUMENTS: &str = "tool.arguments.";
pub const TOOL: &str = "sqoop.tool";

/// Each is `FLAG KEY`, for a flag with a value, and then the value that Sqoop stores when it is not given.
const VALUES: &str = "connect db.connect.string, username db.username, password db.password, \
    password-file db.password.file, password-alias db.password.alias, table db.table, columns db.column.list, \
    where db.where.clause, query db.query, boundary-query db.query.boundary, split-by db.split.column, \
    call db.export.call, staging-table db.export.staging.table, target-dir hdfs.target.dir, \
    warehouse-dir hdfs.warehouse.dir, check-column incremental.col, last-value incremental.last.value, \
    outdir codegen.output.dir ., bindir codegen.compile.dir, class-name codegen.java.classname, \
    package-name codegen.java.packagename, jar-file codegen.jar.file, export-dir export.source.dir, \
    update-key export.update.col, fetch-size import.fetch.size null, direct-split-size import.direct.split.size 0, \
    inline-lob-limit import.max.inline.lob.size 16777216, exclude-tables import.all_tables.exclude, \
    num-mappers mapreduce.num.mappers 4, compression-codec compression.codec, driver jdbc.driver.class, \
    connection-manager connection.manager, split-limit split.limit null, null-string null.string, \
    null-non-string null.non-string, input-null-string input.null.string, input-null-non-string input.null.non-string, \
    merge-key merge.key.col, onto merge.old.path, new-data merge.new.path, mapreduce-job-name mapreduce.job.name, \
    temporary-rootdir temporary.dirRoot _sqoop, hive-delims-replacement hive.delims.replacement, \
    metadata-transaction-isolation-level sqlconnection.metadata.transaction.isolation.level 2, \
    oracle-escaping-disabled sqoop.oracle.escaping.disabled true, hive-home hive.home, hive-table hive.table.name, \
    hive-database hive.database.name, hive-partition-key hive.partition.key, hive-partition-value hive.partition.value, \
    external-table-dir hive.external.table.dir, hcatalog-table hcatalog.table.name, \
    hcatalog-database hcatalog.database.name, hcatalog-storage-stanza hcatalog.storage.stanza, \
    hcatalog-home hcatalog.home, hcatalog-partition-keys hcatalog.partition.keys, \
    hcatalog-partition-values hcatalog.partition.values, hs2-url hs2.url, hs2-user hs2.user, hs2-password hs2.password, \
    hs2-keytab hs2.keytab, hbase-table hbase.table, column-family hbase.col.family, hbase-row-key hbase.row.key.col, \
    accumulo-column-family accumulo.col.family, accumulo-row-key accumulo.row.key.col, \
    accumulo-visibility accumulo.visibility, accumulo-user accumulo.user, accumulo-password accumulo.password, \
    accumulo-instance accumulo.instance, accumulo-zookeepers accumulo.zookeepers, \
    accumulo-table accumulo.table, accumulo-batch-size accumulo.batch.size 10240000, \
    accumulo-max-latency accumulo.max.latency 5000, datasettype mainframe.input.dataset.type p";

/// Each is `FLAG KEY`, for a flag that is stored as true or false.
const SWITCHES: &str = "P db.require.password, batch db.batch, clear-staging-table db.clear.staging.table, \
    append hdfs.append.dir, delete-target-dir hdfs.delete-target.dir, direct direct.import, compress enable.compression, \
    autoreset-to-one-mapper reset.onemapper, relaxed-isolation relaxed.isolation, verbose verbose, \
    skip-dist-cache skip.dist.cache, throw-on-error sqoop.throwOnError, hive-drop-import-delims hive.drop.delims, \
    hive-import hive.import, hive-overwrite hive.overwrite.table, create-hive-table hive.fail.table.exists, \
    create-hcatalog-table hcatalog.create.table, drop-and-create-hcatalog-table hcatalog.drop.and.create.table, \
    hbase-create-table hbase.create.table, hbase-bulkload hbase.bulk.load.enabled, \
    accumulo-create-table accumulo.create.table, tape mainframe.input.dataset.tape";

/// A key, one of its values, and the flag and value that this means. An empty flag is the default.
const CHOICES: [(&str, &str, &str, Option<&str>); 9] = [
    ("hdfs.file.format", "TextFile", "", None),
    ("hdfs.file.format", "SequenceFile", "as-sequencefile", None),
    ("hdfs.file.format", "AvroDataFile", "as-avrodatafile", None),
    ("hdfs.file.format", "ParquetFile", "as-parquetfile", None),
    ("incremental.mode", "None", "", None),
    ("incremental.mode", "AppendRows", "incremental", Some("append")),
    ("incremental.mode", "DateLastModified", "incremental", Some("lastmodified")),
    ("export.new.update", "UpdateOnly", "", None),
    ("export.new.update", "AllowInsert", "update-mode", Some("allowinsert")),
];

/// The end of the key of each delimiter's code, its flag, and the code that an import uses anyway.
const DELIMITERS: [(&str, &str, u32); 5] = [
    ("field", "fields-terminated-by", 44),
    ("record", "lines-terminated-by", 10),
    ("escape", "escaped-by", 0),
    ("enclose", "optionally-enclosed-by", 0),
    ("enclose", "enclosed-by", 0),
];

/// Keys that say nothing by themselves.
const BOOKKEEPING: [&str; 4] =
    [TOOL, "sqoop.property.set.id", "codegen.auto.compile.dir", "customtool.options.jsonmap"];

fn rows(table: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    table.split(',').map(|row| row.split_whitespace().collect())
}

pub fn to_job(tool: &str, flags: &[Flag]) -> SavedJob {
    let mut job = SavedJob { tool: tool.to_owned(), ..SavedJob::default() };
    // As in Sqoop, so that a run can override one of them.
    let mysql = [
        ("fields-terminated-by", ","),
        ("lines-terminated-by", r"\n"),
        ("optionally-enclosed-by", "'"),
        ("escaped-by", r"\"),
    ];
    let count = flags.len();
    let mut flags = flags.to_vec();
    flags.retain(|flag| flag.name != "mysql-delimiters");
    if flags.len() < count {
        flags.retain(|flag| !DELIMITERS.iter().any(|row| row.1 == flag.name));
        flags.extend(mysql.map(|(name, value)| Flag::with(name, value)));
    }
    for Flag { name, value } in &flags {
        let text = value.as_deref().unwrap_or("true");
        let properties = &mut job.properties;
        let is_choice = |(.., flag, wanted): &&(_, _, &str, Option<&str>)| {
            flag == name && wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(text))
        };
        let (side, unsided) = name.strip_prefix("input-").map_or(("output", name.as_str()), |rest| ("input", rest));
        let code = DELIMITERS.iter().find(|row| row.1 == unsided).zip(delimiter(text).ok());
        // Under Sqoop's key, these would mean that the flag was not given.
        let code = code.filter(|((.., usual), code)| ![0, *usual].contains(&u32::from(code.character)));
        if name == "D"
            && let Some((key, value)) = text.split_once('=')
        {
            job.settings.insert(key.to_owned(), value.to_owned());
        } else if let Some((key, choice, ..)) = CHOICES.iter().find(is_choice) {
            properties.insert((*key).to_owned(), (*choice).to_owned());
        } else if let Some(((end, ..), code)) = code {
            let key = format!("codegen.{side}.delimiters.{end}");
            if unsided == "enclosed-by" {
                properties.insert(format!("{key}.required"), "true".to_owned());
            }
            properties.insert(key, u32::from(code.character).to_string());
        } else if let Some(row) = rows(VALUES).chain(rows(SWITCHES)).find(|row| row[0] == name) {
            properties.insert(row[1].to_owned(), text.to_owned());
        } else {
            // A value's key ends in a number, since its flag may be repeated. A switch has none.
            let mut key = format!("{OWN}{name}");
            if value.is_some() {
                let mut number = 0;
                while properties.contains_key(&format!("{key}.{number}")) {
                    number += 1;
                }
                key = format!("{key}.{number}");
            }
            properties.insert(key, text.to_owned());
        }
    }
    job
}

/// Also gives the arguments that followed `--`. A key that is no flag's is taken for a setting.
pub fn to_flags(job: &SavedJob) -> Result<(Vec<Flag>, Vec<String>)> {
    let properties = &job.properties;
    let mut flags = Vec::new();
    let mut java_types = Vec::new();
    let mut hive_types = Vec::new();
    let is_on = |key: &str| properties.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"));
    let setting = |(key, value): (&String, &String)| Flag::with("D", format!("{key}={value}"));
    for (key, value) in properties {
        let is_passed_over = BOOKKEEPING.contains(&key.as_str())
            || key.starts_with(CONNECTOR_ARGUMENTS)
            || (key == "codegen.compile.dir" && is_on("codegen.auto.compile.dir"))
            || (key == "db.require.password" && properties.keys().any(|key| key.starts_with("db.password")))
            || (key == LAST_VALUE && value == "null");
        if is_passed_over {
            continue;
        }
        if let Some(row) = rows(VALUES).find(|row| row[1] == key) {
            let is_default = row.get(2) == Some(&value.as_str());
            if !is_default {
                flags.push(Flag::with(row[0], value));
            }
        } else if let Some(row) = rows(SWITCHES).find(|row| row[1] == key) {
            if is_on(key) {
                flags.push(Flag::switch(row[0]));
            }
        } else if let Some((.., flag, value)) =
            CHOICES.iter().find(|row| row.0 == key && row.1.eq_ignore_ascii_case(value))
        {
            if !flag.is_empty() {
                flags.push(Flag { name: (*flag).to_owned(), value: value.map(str::to_owned) });
            }
        } else if let Some(flag) = delimiter_flag(key, value, properties) {
            if let Some(flag) = flag {
                flags.push(flag);
            }
        } else if let Some(column) = key.strip_prefix(JAVA_TYPES) {
            java_types.push(form_urlencoded::Serializer::new(String::new()).append_pair(column, value).finish());
        } else if let Some(column) = key.strip_prefix(HIVE_TYPES) {
            hive_types.push(format!("{column}={value}"));
        } else if let Some(name) = key.strip_prefix(DRIVER_PROPERTIES) {
            flags.push(Flag::with("connection-param", format!("{name}={value}")));
        } else if let Some(name) = key.strip_prefix(OWN) {
            flags.push(name.split_once('.').map_or_else(|| Flag::switch(name), |(name, _)| Flag::with(name, value)));
        } else if CHOICES.iter().any(|row| row.0 == key) {
            let known: Vec<_> = CHOICES.iter().filter(|row| row.0 == key).map(|row| row.1).collect();
            return Err(Error::invalid(format!("{key} cannot be {}. Use one of {}", quoted(value), known.join(", "))));
        } else {
            flags.push(setting((key, value)));
        }
    }
    if !java_types.is_empty() {
        flags.push(Flag::with("map-column-java", java_types.join(",")));
    }
    if !hive_types.is_empty() {
        flags.push(Flag::with("map-column-hive", hive_types.join(",")));
    }
    flags.extend(job.settings.iter().map(setting));
    Ok((flags, (0..).map_while(|index| properties.get(&format!("{CONNECTOR_ARGUMENTS}{index}")).cloned()).collect()))
}

/// `None` for another key, and `Some(None)` for a delimiter that is not set.
fn delimiter_flag(key: &str, value: &str, properties: &Properties) -> Option<Option<Flag>> {
    let (side, end) = key.strip_prefix("codegen.")?.split_once(".delimiters.")?;
    let prefix = if side == "input" { "input-" } else { "" };
    // Talend has this one key for the flag, and gives it a character.
    let end = if end == "required" && value.chars().count() == 1 { "enclose" } else { end };
    let is_required = ["enclose.required", "required"]
        .iter()
        .any(|end| properties.get(&format!("codegen.{side}.delimiters.{end}")).is_some_and(|value| value == "true"));
    let Some((_, flag, usual)) = DELIMITERS.iter().rfind(|row| row.0 == end && (is_required || row.1 != "enclosed-by"))
    else {
        return end.ends_with("required").then_some(None);
    };
    Some(match value.parse::<u32>() {
        Ok(code) if code == 0 || (code == *usual && prefix.is_empty()) => None,
        Ok(code) => Some(Flag::with(&format!("{prefix}{flag}"), format!(r"\0x{code:x}"))),
        Err(_) => Some(Flag::with(&format!("{prefix}{flag}"), value)),
    })
}

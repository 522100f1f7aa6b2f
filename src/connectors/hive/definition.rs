//! The table that a run would create for its columns.

use tracing::info;

use super::config::HiveSinkSpec;
use super::stanza;
use crate::connectors::shared::metastore::access::Access;
use crate::connectors::shared::metastore::table::Definition;
use crate::data::error::{Error, Result, quoted};
use crate::data::java::field_name;
use crate::data::schema::{Column, column_position};
use crate::formats::check_distinct;
use crate::formats::hive::types::{HiveTypes, declared_with_arrays};
use crate::formats::hive::{Container, HiveColumn, HiveType};
use crate::formats::options::FileFormat;

/// Marks a table or a partition that a run has made, until that has committed.
pub const MADE_BY: &str = "ladle.made.by";

/// Hive shows its own values under these names.
const VIRTUAL_COLUMNS: [&str; 7] = [
    "block__offset__inside__file",
    "grouping__id",
    "input__file__name",
    "raw__data__size",
    "row__id",
    "row__is__deleted",
    "row__offset__inside__block",
];

pub fn quoted_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    let spell = |letter: char| match letter {
        '\'' | '\\' => format!("\\{letter}"),
        // Hive would fill in `${...}`, also inside quotes.
        _ if letter.is_ascii_control() || letter == '$' || letter == ';' => format!("\\{:03o}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("'{}'", text.chars().map(spell).collect::<String>())
}

fn stanza_of(spec: &HiveSinkSpec) -> Result<String> {
    if let Some(stanza) = &spec.options.new_table.stanza {
        return Ok(stanza.clone());
    }
    if let Some(format) = spec.options.format {
        return Ok(format!("STORED AS {}", FileFormat::from(format).name().to_uppercase()));
    }
    let Some(text) = &spec.options.sqoop_text else { return Ok("STORED AS PARQUET".to_owned()) };
    // Hive takes a digit for the byte of that value.
    let mark = |letter: char| match letter {
        '0'..='9' => Ok(literal(&u32::from(letter).to_string())),
        _ if letter.is_ascii() => Ok(literal(&letter.to_string())),
        _ => Err(Error::invalid(format!("Hive cannot have {letter:?} as a delimiter. Use one of ASCII"))),
    };
    let escape = text.escape.map(|escape| mark(escape).map(|escape| format!(" ESCAPED BY {escape}"))).transpose()?;
    Ok(format!(
        r"ROW FORMAT DELIMITED FIELDS TERMINATED BY {}{} LINES TERMINATED BY '\n' STORED AS TEXTFILE",
        mark(text.field_delimiter)?,
        escape.unwrap_or_default()
    ))
}

/// Ladle writes no array into text, and Hive has none as a partition key.
fn has_arrays(spec: &HiveSinkSpec, column: &Column) -> bool {
    let stanza = stanza_of(spec).unwrap_or_default().to_lowercase();
    let words: Vec<_> = stanza.split([' ', '\t', '\r', '\n', ';']).filter(|word| !word.is_empty()).collect();
    spec.options.new_table.types == HiveTypes::Exact
        && words.windows(3).any(|words| matches!(words, ["stored", "as", "parquet" | "orc" | "avro"]))
        && !spec.options.partition.iter().any(|key| key.name.trim().eq_ignore_ascii_case(&column.name))
}

pub fn hive_column(spec: &HiveSinkSpec, column: &Column) -> Result<HiveColumn> {
    let mapped = spec.options.new_table.column_types.iter().find(|(name, _)| name.eq_ignore_ascii_case(&column.name));
    let declared = match mapped {
        Some((_, declared)) => HiveType::parse(declared).map(|kind| kind.to_string()).ok_or_else(|| {
            Error::invalid(format!(
                "column {} cannot be mapped to {}. Use a plain Hive type",
                quoted(&column.name),
                quoted(declared)
            ))
        })?,
        None if has_arrays(spec, column) => declared_with_arrays(column)?,
        None => HiveType::holding(column, spec.options.new_table.types)?.to_string(),
    };
    let name = if spec.options.new_table.types.has_java_names() {
        field_name(&column.name)
    } else {
        column.name.trim().to_owned()
    };
    if name.is_empty()
        || name.contains(['.', ':', ',', '\0'])
        || VIRTUAL_COLUMNS.contains(&name.to_lowercase().as_str())
    {
        return Err(
            Error::invalid(format!("Hive cannot have a column {}", quoted(name))).hint("Rename it in a {query}")
        );
    }
    Ok(HiveColumn::new(name.to_lowercase(), declared))
}

/// Hive spells a Parquet schema as text and parses that again, so a query would fail.
pub fn check_name_in_parquet(name: &str) -> Result<()> {
    if name.contains([' ', '\t', '\n', ',', ';', '=', '{', '}', '(', ')']) {
        return Err(Error::invalid(format!("Hive cannot read a column {} in Parquet", quoted(name)))
            .hint("Give {target.format=orc}, or rename it in a {query}"));
    }
    Ok(())
}

pub fn of(spec: &HiveSinkSpec, source: &[Column], access: &Access) -> Result<Definition> {
    let find = |name: &str| column_position(source, name);
    for name in spec.options.new_table.column_types.keys().filter(|name| find(name).is_none()) {
        info!("The Hive type that is given for {} has no effect: the source has no such column.", quoted(name));
    }
    let mut columns: Vec<_> = source.iter().map(|column| hive_column(spec, column).map(Some)).collect::<Result<_>>()?;
    let mut partition_keys = Vec::new();
    for key in &spec.options.partition {
        let own = find(&key.name).and_then(|index| columns[index].take());
        partition_keys
            .push(own.unwrap_or_else(|| HiveColumn::new(key.name.trim().to_lowercase(), "string".to_owned())));
    }
    let columns: Vec<_> = columns.into_iter().flatten().collect();
    check_distinct(columns.iter().chain(&partition_keys).map(|column| column.name.as_str()))?;
    let comment = format!(
        "Imported by Ladle on {}",
        jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::now()).strftime("%Y/%m/%d %H:%M:%S")
    );
    let location = spec.options.new_table.location.clone();
    let is_external = spec.options.new_table.is_external;
    let mut table = Definition {
        columns,
        partition_keys,
        properties: [("comment".to_owned(), comment)].into(),
        location,
        is_external,
        ..Definition::default()
    };
    // A HiveServer2 reads the stanza itself.
    if spec.server.is_none() {
        stanza::apply(&stanza_of(spec)?, &mut table, access.setting(&["hive.default.rcfile.serde"]))?;
        if table.storage.container().is_ok_and(|container| container == Container::Parquet) {
            table.columns.iter().try_for_each(|column| check_name_in_parquet(&column.name))?;
        }
    }
    Ok(table)
}

pub fn column_list(columns: &[HiveColumn]) -> String {
    columns
        .iter()
        .map(|column| format!("{} {}", quoted_name(&column.name), column.declared))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn table_name(spec: &HiveSinkSpec) -> String {
    format!("{}.{}", quoted_name(&spec.table.database), quoted_name(&spec.table.name))
}

/// The table's CREATE TABLE statement, for a HiveServer2 to run.
pub fn statement(spec: &HiveSinkSpec, table: &Definition) -> Result<String> {
    let keys = if !table.partition_keys.is_empty() {
        Some(format!(" PARTITIONED BY ({})", column_list(&table.partition_keys)))
    } else {
        None
    };
    Ok(format!(
        "CREATE {}TABLE {} ({}){} {}{}",
        if table.is_external { "EXTERNAL " } else { "" },
        table_name(spec),
        column_list(&table.columns),
        keys.unwrap_or_default(),
        stanza_of(spec)?.trim_end_matches([';', ' ']),
        table.location.as_ref().map(|location| format!(" LOCATION {}", literal(location))).unwrap_or_default()
    ))
}

//! One table of a job.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::column_types::NamedType;
use super::{Endpoint, Settings, Side};
use crate::data::java::JavaType;
use crate::data::mask::Mask;

/// Stands in a query wherever a split's condition belongs.
pub const CONDITIONS: &str = "$CONDITIONS";
/// The one watermark that files have.
pub const MODIFICATION_TIME: &str = "modification_time";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "JobTable")]
pub struct Table {
    /// Its key in `tables`.
    #[serde(skip)]
    pub name: String,
    /// Leave the table out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip: bool,
    /// The table or folder to read. The default is the table's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The table or folder to write. The default is the table's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// What a run does to the target. The default is the job's mode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The columns that identify a row, for the modes changes, merge, update and upsert.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// In the mode changes: keep a row for each change, with its operation and time, in place of the present rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// A folder of older rows. They are merged by `key` with the new rows, and both go to the target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub onto: Option<String>,
    /// The column that shows which rows are new, or modification_time for files. Each run reads past the checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watermark: Option<String>,
    /// The watermark's value after which the first run starts.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "text_or_number")]
    #[schemars(with = "Option<TextOrNumber>")]
    pub start_after: Option<String>,
    /// How the watermark is read. The default is last_modified in the modes merge and upsert, and else append.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incremental: Option<IncrementMode>,
    /// Fail if the watermark is a text column, which may not sort in the order in which rows were added.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refuse_text_watermark: bool,
    /// The columns to read, in this order. The default is all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// An SQL condition that the rows to read must meet.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// A SELECT to read in place of the table, with $CONDITIONS in its WHERE clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// The column whose ranges make the splits. For a query it may be any SQL expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split_by: Option<String>,
    /// By column: the Java type that Sqoop's formats hold it in, where that is not the usual one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub java_types: BTreeMap<String, JavaType>,
    /// The columns whose values name a folder's subfolders, or spans such as day(created_at).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partition_by: Vec<String>,
    /// By column: the type that it gets in a folder, or in a table that the job creates.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, NamedType>,
    /// By column: what takes the place of its values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", deserialize_with = "masks")]
    #[schemars(with = "BTreeMap<String, Option<Mask>>")]
    pub mask: BTreeMap<String, Mask>,
    /// Fail if the run reads fewer rows, or a merged table would have fewer. Without it, only replacing some rows by none fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_rows: Option<u64>,
    /// Fail if a replaced or merged table would lose more than this share of its rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_shrink_percent: Option<u8>,
    /// Whether a table that is created gets the source's foreign keys. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreign_keys: Option<bool>,
    /// Settings of the source's connector for this table alone.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub source: Settings,
    /// Settings of the target's connector for this table alone.
    #[serde(skip_serializing_if = "Settings::is_empty")]
    pub target: Settings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a value is not text or a number")]
enum TextOrNumber {
    Text(String),
    Number(i64),
}

fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|value| match value {
        TextOrNumber::Text(text) => text,
        TextOrNumber::Number(number) => number.to_string(),
    }))
}

/// To YAML, a bare `null` is no word.
fn masks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Mask>, D::Error> {
    let masks = BTreeMap::<String, Option<Mask>>::deserialize(deserializer)?;
    Ok(masks.into_iter().map(|(column, mask)| (column, mask.unwrap_or(Mask::Null))).collect())
}

/// What a run does to its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Write a new folder, and fail if it exists.
    Create,
    /// Write a new or empty folder, and fail if it holds files.
    Fill,
    /// Replace all that the target holds.
    Replace,
    /// Add the rows to those that the target holds.
    Append,
    /// As upsert, and also delete the rows whose key the source no longer has.
    Merge,
    /// Keep the target equal to the source, from the database's log.
    Changes,
    /// Replace the rows that have the same key, and add the others.
    Upsert,
    /// In a database: update the rows that have the same key.
    Update,
    /// Call a stored procedure for each row.
    Call,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IncrementMode {
    /// Read the rows above the checkpoint, up to the column's highest value.
    #[default]
    Append,
    /// Read the rows from the checkpoint's time on, until just before now.
    LastModified,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Fill => "fill",
            Self::Replace => "replace",
            Self::Append => "append",
            Self::Merge => "merge",
            Self::Changes => "changes",
            Self::Upsert => "upsert",
            Self::Update => "update",
            Self::Call => "call",
        }
    }

    /// Whether the target then holds the source's rows, and no others.
    pub fn mirrors_the_source(self) -> bool {
        matches!(self, Self::Replace | Self::Merge | Self::Changes)
    }

    /// Whether only a job that commits all its tables at once has it.
    pub fn needs_one_commit(self) -> bool {
        matches!(self, Self::Merge | Self::Changes)
    }

    pub fn needs_key(self) -> bool {
        matches!(self, Self::Merge | Self::Upsert | Self::Update)
    }
}

impl IncrementMode {
    pub fn default_for(mode: Option<Mode>) -> Self {
        if matches!(mode, Some(Mode::Merge | Mode::Upsert)) { Self::LastModified } else { Self::Append }
    }
}

impl Table {
    #[cfg(test)]
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// What the table is called at one end: a table's name, or the path of a folder.
    pub fn name_at(&self, side: Side) -> &str {
        let own = match side {
            Side::Source => &self.from,
            Side::Target => &self.to,
        };
        own.as_deref().unwrap_or(&self.name)
    }

    /// The path of its folder at one end. `None` where it has no name there, or only a name that leads out of the
    /// parent folder, as a table called `..` would.
    pub fn folder_at(&self, side: Side, endpoint: &Endpoint) -> Option<String> {
        let name = self.name_at(side);
        let is_named_path = if side == Side::Source { self.from.is_some() } else { self.to.is_some() };
        let leaves_parent = name.contains(":/") || name.split('/').any(|part| matches!(part, "" | "." | ".."));
        if name.trim().is_empty() || (leaves_parent && !is_named_path) {
            return None;
        }
        Some(endpoint.folder(name))
    }

    /// Names it after the table that it reads, or else the one that it writes, or else its target folder.
    /// `are_tables` tells for the source and the target whether their names are those of tables.
    pub fn take_natural_name(&mut self, are_tables: [bool; 2]) {
        let [from, to] = Side::BOTH.map(|side| self.name_at(side).to_owned());
        let reads_a_table = are_tables[0] && self.query.is_none();
        self.name = if reads_a_table {
            from.clone()
        } else if are_tables[1] {
            to.clone()
        } else {
            to.rsplit('/').find(|part| !part.is_empty()).unwrap_or("rows").to_owned()
        };
        self.from = if reads_a_table || self.query.is_some() { None } else { Some(from) };
        self.to = if are_tables[1] && to == self.name { None } else { Some(to) };
    }

    pub fn set_name_at(&mut self, side: Side, name: Option<String>) {
        match side {
            Side::Source => self.from = name,
            Side::Target => self.to = name,
        }
    }

    pub fn settings(&self, side: Side) -> &Settings {
        match side {
            Side::Source => &self.source,
            Side::Target => &self.target,
        }
    }
}

/// A list of tables as a map from their names, in the user's order. A table with no settings may be null.
pub(super) mod by_name {
    use std::collections::HashSet;
    use std::fmt;

    use serde::de::{Error, MapAccess, Visitor};
    use serde::{Deserializer, Serializer};

    use super::Table;

    pub fn serialize<S: Serializer>(tables: &[Table], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(tables.iter().map(|table| (&table.name, table)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Table>, D::Error> {
        deserializer.deserialize_map(Tables)
    }

    struct Tables;

    impl<'de> Visitor<'de> for Tables {
        type Value = Vec<Table>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object with each table's name as a key")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Vec<Table>, A::Error> {
            let mut tables = Vec::new();
            let mut names = HashSet::new();
            while let Some((name, table)) = entries.next_entry::<String, Option<Table>>()? {
                if !names.insert(name.clone()) {
                    return Err(A::Error::custom(format_args!("the table {name:?} is listed twice")));
                }
                tables.push(Table { name, ..table.unwrap_or_default() });
            }
            Ok(tables)
        }
    }
}

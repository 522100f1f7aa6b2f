//! The words by which a user names a loss, in `--accept KIND[:COLUMN]`.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::data::error::quoted;

/// The setting, of the command line and of the server, that accepts losses for a whole site.
pub const ACCEPT_SETTING: &str = "ladle.accept";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LossKind {
    Delimiter,
    Null,
    TimePrecision,
    TimeZone,
    ZeroDate,
    Boolean,
    Rounding,
    Spaces,
    DroppedColumn,
    /// A line of a text file has more fields than there are columns.
    SpareFields,
    /// An update finds no row with the key.
    UnmatchedRows,
    /// The target passes over rows that it was given.
    SkippedRows,
    /// The source has rows that the run does not get to see.
    UnreadRows,
    /// A table that is to be left out is not there, so the one that was meant may be copied.
    UnknownTable,
}

impl LossKind {
    pub const ALL: [Self; 14] = [
        Self::Delimiter,
        Self::Null,
        Self::TimePrecision,
        Self::TimeZone,
        Self::ZeroDate,
        Self::Boolean,
        Self::Rounding,
        Self::Spaces,
        Self::DroppedColumn,
        Self::SpareFields,
        Self::UnmatchedRows,
        Self::SkippedRows,
        Self::UnreadRows,
        Self::UnknownTable,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Delimiter => "delimiter",
            Self::Null => "null",
            Self::TimePrecision => "time-precision",
            Self::TimeZone => "time-zone",
            Self::ZeroDate => "zero-date",
            Self::Boolean => "boolean",
            Self::Rounding => "rounding",
            Self::Spaces => "spaces",
            Self::DroppedColumn => "dropped-column",
            Self::SpareFields => "spare-fields",
            Self::UnmatchedRows => "unmatched-rows",
            Self::SkippedRows => "skipped-rows",
            Self::UnreadRows => "unread-rows",
            Self::UnknownTable => "unknown-table",
        }
    }

    pub fn is_about_whole_rows(self) -> bool {
        matches!(
            self,
            Self::SpareFields | Self::UnmatchedRows | Self::SkippedRows | Self::UnreadRows | Self::UnknownTable
        )
    }
}

/// A kind of loss that the user allows, in one column or in all.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Acceptance {
    pub kind: LossKind,
    pub column: Option<String>,
}

impl Acceptance {
    pub fn everywhere(kind: LossKind) -> Self {
        Self { kind, column: None }
    }

    /// The narrowest one that allows this loss and can be typed in a list.
    pub fn narrowest(kind: LossKind, column: Option<&str>) -> Self {
        let can_be_listed = |name: &&str| {
            !name.trim().is_empty() && !name.contains(|character: char| character == ',' || character.is_control())
        };
        if kind.is_about_whole_rows() {
            return Self::everywhere(kind);
        }
        Self { kind, column: column.filter(can_be_listed).map(|name| name.trim().to_owned()) }
    }

    pub fn covers(&self, kind: LossKind, column: Option<&str>) -> bool {
        let is_same = |own: &String| column.is_some_and(|column| own.to_lowercase() == column.trim().to_lowercase());
        self.kind == kind && self.column.as_ref().is_none_or(is_same)
    }

    /// Reads `KIND[:COLUMN],...`.
    pub fn list(text: &str) -> Result<Vec<Self>, String> {
        text.split(',').filter(|item| !item.trim().is_empty()).map(str::parse).collect()
    }

    pub fn join<'a>(list: impl IntoIterator<Item = &'a Self>) -> String {
        list.into_iter().map(Self::to_string).collect::<Vec<_>>().join(",")
    }
}

impl Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(f, "{}:{column}", self.kind.name()),
            None => f.write_str(self.kind.name()),
        }
    }
}

impl FromStr for Acceptance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (word, column) = match text.split_once(':') {
            Some((word, column)) => (word.trim(), Some(column.trim())),
            None => (text.trim(), None),
        };
        let Some(kind) = LossKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(word)) else {
            let kinds = LossKind::ALL.map(LossKind::name).join(", ");
            return Err(format!("{} is no kind of loss. The kinds are {kinds}", quoted(word)));
        };
        if column == Some("") {
            return Err(format!("a column's name is missing after {}:", kind.name()));
        }
        if column.is_some() && kind.is_about_whole_rows() {
            return Err(format!("{} is about whole rows, so it takes no column", kind.name()));
        }
        Ok(Self { kind, column: column.map(str::to_owned) })
    }
}

impl From<Acceptance> for String {
    fn from(acceptance: Acceptance) -> Self {
        acceptance.to_string()
    }
}

impl TryFrom<String> for Acceptance {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl JsonSchema for Acceptance {
    fn schema_name() -> Cow<'static, str> {
        "Acceptance".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A kind of loss, or KIND:COLUMN for one column",
            "type": "string",
            "pattern": format!("^({})(:.+)?$", LossKind::ALL.map(LossKind::name).join("|")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_type_it() {
        let list = Acceptance::list(" Delimiter , null:Unit Price,\n").unwrap();
        assert_eq!(Acceptance::join(&list), "delimiter,null:Unit Price");
        assert!(list[0].covers(LossKind::Delimiter, Some("any")));
        assert!(list[1].covers(LossKind::Null, Some("unit price")));
        assert!(!list[1].covers(LossKind::Null, Some("price")));
        assert!(!list[1].covers(LossKind::Null, None));
    }

    #[test]
    fn there_is_no_word_for_all() {
        for text in ["all", "*", "true"] {
            assert!(Acceptance::list(text).unwrap_err().contains("The kinds are delimiter, null"));
        }
        assert!(Acceptance::list("null:").unwrap_err().contains("missing"));
        assert!(Acceptance::list("unread-rows:k").unwrap_err().contains("takes no column"));
    }

    #[test]
    fn the_narrowest_acceptance_of_any_column_can_be_typed_and_accepts_its_loss() {
        for column in ["city", "Unit Price", "it's $HOME", "a,b", "two\nlines", " padded ", "a:b", ""] {
            let text = Acceptance::narrowest(LossKind::Null, Some(column)).to_string();
            assert!(Acceptance::list(&text).unwrap()[0].covers(LossKind::Null, Some(column)), "{text}");
        }
    }
}

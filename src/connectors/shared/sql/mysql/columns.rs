//! A table's columns as the server declares them, and what each would change in a value without a word.

use crate::connectors::Environment;
use crate::connectors::shared::sql::selection::{NO_ROWS, Selection};
use crate::connectors::shared::sql::target::TargetColumn;
use crate::connectors::shared::sql::{Row, Session, Table, text, type_arguments};
use crate::data::error::Result;
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::{Column, ColumnType, Typing};
use crate::data::target::Limit;

/// MySQL adds it to a table without a primary key, if it is set up to.
const GENERATED_KEY: &str = "my_row_id";
const INVISIBLE_COLUMN: Loss =
    Loss::new(LossKind::DroppedColumn, "the column is INVISIBLE, and is left out as in Sqoop")
        .hint("Name all columns with {columns}, or use {target.format}");

/// A row of `SHOW FULL COLUMNS`, or the name and the type of a procedure's parameter.
pub struct Declaration(pub Row);

impl Declaration {
    pub fn of_table(session: &mut dyn Session, table: &Table) -> Result<Vec<Self>> {
        Ok(session.rows(&format!("SHOW FULL COLUMNS FROM {}", table.sql))?.into_iter().map(Self).collect())
    }

    pub fn name(&self) -> &str {
        text(&self.0, 0)
    }

    pub fn data_type(&self) -> &str {
        text(&self.0, 1)
    }

    pub fn collation(&self) -> &str {
        text(&self.0, 2)
    }

    fn has_attribute(&self, words: &str) -> bool {
        text(&self.0, 6).to_ascii_uppercase().contains(words)
    }

    pub fn is_required(&self) -> bool {
        text(&self.0, 3) == "NO"
    }

    pub fn is_numbered(&self) -> bool {
        self.has_attribute("AUTO_INCREMENT")
    }

    pub fn has_default(&self) -> bool {
        matches!(self.0.get(5), Some(Some(_))) || self.is_numbered()
    }

    pub fn is_generated(&self) -> bool {
        self.has_attribute(" GENERATED")
    }

    pub fn is_invisible(&self) -> bool {
        self.has_attribute("INVISIBLE")
    }

    pub fn describe(&self, column: Column) -> TargetColumn {
        let is_required = self.is_required();
        TargetColumn {
            is_generated: self.is_generated(),
            has_default: self.has_default(),
            is_invisible: self.is_invisible(),
            limits: limits(self.data_type(), column.kind, is_required),
            is_required,
            column,
        }
    }
}

/// The name of a declared type, without its arguments and attributes.
pub fn base_type(declared: &str) -> &str {
    declared.split(['(', ' ']).next().unwrap_or_default()
}

fn limits(declared: &str, kind: ColumnType, is_required: bool) -> Vec<Limit> {
    let length = |length: &i64| usize::try_from(*length).unwrap_or(usize::MAX);
    let limit = match (base_type(declared).to_ascii_lowercase().as_str(), &type_arguments(declared)[..]) {
        ("varchar", [most]) | ("char", [most @ 1]) => Limit::Characters(length(most)),
        ("char", [width]) => return vec![Limit::Characters(length(width)), Limit::PaddedText(length(width))],
        // MariaDB's JSON is text, and is listed as that.
        ("json", _) => return vec![Limit::UniqueKeys, Limit::JsonNumbers],
        ("tinytext", _) => Limit::SpacesPast(0xff),
        ("text", _) => Limit::SpacesPast(0xffff),
        ("mediumtext", _) => Limit::SpacesPast(0xff_ffff),
        ("binary", [width]) => Limit::PaddedBytes(length(width)),
        ("decimal", [_, places]) if kind == ColumnType::BigDecimal => Limit::Places(*places),
        ("float" | "double", [_, places]) => Limit::Places(*places),
        // A number of two digits would get a century.
        ("year", _) => Limit::Whole(vec![0..=0, 1901..=2155]),
        ("timestamp", _) if is_required => Limit::NotNull,
        // Any other text would be matched by the column's collation, or be taken for the number of a label.
        ("enum", _) => Limit::Label(labels(declared)),
        ("set", _) => Limit::Labels(labels(declared)),
        _ => return Vec::new(),
    };
    vec![limit]
}

/// The labels of a type such as `enum('a','it''s')`.
pub fn labels(declared: &str) -> Vec<String> {
    let mut labels = Vec::new();
    let mut letters = declared.chars().peekable();
    while letters.any(|letter| letter == '\'') {
        let mut label = String::new();
        while let Some(letter) = letters.next() {
            match letter {
                '\'' if letters.next_if_eq(&'\'').is_none() => break,
                '\\' => label.extend(letters.next().map(|escaped| match escaped {
                    '0' => '\0',
                    'n' => '\n',
                    'r' => '\r',
                    other => other,
                })),
                _ => label.push(letter),
            }
        }
        labels.push(label);
    }
    labels
}

/// The columns that an import can see, `INVISIBLE` ones among them.
pub struct Readable {
    /// It gives them all, and no row.
    pub statement: String,
    /// The columns that are read only if the user names them.
    pub left_out: Vec<String>,
}

impl Readable {
    pub fn of(
        session: &mut dyn Session,
        selection: &Selection,
        typing: Typing,
        environment: &Environment,
    ) -> Result<Self> {
        let mut readable = Self { statement: selection.statement(NO_ROWS), left_out: Vec::new() };
        let Some(table) = selection.table() else { return Ok(readable) };
        let mut declarations = Declaration::of_table(session, table)?;
        if !declarations.iter().any(Declaration::is_invisible) {
            return Ok(readable);
        }
        let is_like_sqoop = typing != Typing::Exact;
        if is_like_sqoop {
            // Readers of Sqoop's text go by position, so the columns that it wrote keep theirs.
            declarations.sort_by_key(Declaration::is_invisible);
        }
        let names: Vec<_> = declarations.iter().map(|column| session.quote_name(column.name())).collect();
        readable.statement = format!("SELECT {} FROM {}", names.join(", "), selection.relation(NO_ROWS));
        if selection.names_its_columns() {
            return Ok(readable);
        }
        let accepted = &environment.options.accept;
        for column in declarations.iter().filter(|column| column.is_invisible()) {
            let is_dropped = accepted.iter().any(|it| it.covers(LossKind::DroppedColumn, Some(column.name())));
            if column.name() == GENERATED_KEY && column.has_attribute("AUTO_INCREMENT") {
                readable.left_out.push(column.name().to_owned());
            } else if is_like_sqoop && is_dropped {
                environment.codec_context.losses.note_column(column.name(), INVISIBLE_COLUMN)?;
                readable.left_out.push(column.name().to_owned());
            }
        }
        Ok(readable)
    }
}

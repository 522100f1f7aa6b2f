//! What the catalogue says about a table whose rows the binlog has without names.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Binlog;
use super::cascades::{self, Watch};
use crate::connectors::Console;
use crate::connectors::change_log::Need;
use crate::connectors::mysql::client::Client;
use crate::connectors::shared::sql::capture::LoggedTable;
use crate::connectors::shared::sql::mysql::columns::Declaration;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::{Error, Result, quoted};
use crate::data::losses::{Loss, LossKind};
use crate::data::schema::find_name;
use crate::formats::checksum;

const OTHER_MODE: &str = "Give it {mode=merge} or {mode=replace}";
const UNLOGGED_CASCADE: Loss = Loss::new(
    LossKind::UnreadRows,
    "a foreign key deletes or updates its rows, which the binlog does not tell, so its history lacks those changes",
);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub name: String,
    /// Its type.
    pub kind: String,
    pub collation: String,
}

pub struct Listed {
    /// In the order of the log's rows.
    pub columns: Vec<Declared>,
    /// The tables whose changes cascade to it.
    pub watches: Vec<Watch>,
    /// Whether the log may spell a table's name in another letter case.
    pub ignores_case: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Shape {
    hash: u64,
    /// Only for a history table, which takes the rows from before DDL too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Declared>,
}

impl Shape {
    /// Checkpoints store the hash, so its parts must stay as they are.
    pub fn of(columns: &[Declared], table: &LoggedTable<Binlog>) -> Self {
        let hash = checksum::of_bytes(json!([columns, table.followed.key]).to_string().as_bytes());
        Self { hash, columns: if table.followed.keeps_history { columns.to_vec() } else { Vec::new() } }
    }
}

pub fn columns_of(client: &mut Client, table: &LoggedTable<Binlog>) -> Result<Vec<Declared>> {
    Ok(Declaration::of_table(client, &table.described.table)?.iter().map(declared).collect())
}

fn declared(column: &Declaration) -> Declared {
    Declared {
        name: column.name().to_owned(),
        kind: column.data_type().to_owned(),
        collation: column.collation().to_owned(),
    }
}

impl Listed {
    pub fn read(client: &mut Client, table: &LoggedTable<Binlog>, needs: &mut Vec<Need>) -> Result<Self> {
        let name = &table.described.table.sql;
        let kind = client.first_row(&format!(
            "SELECT table_type, engine, @@lower_case_table_names FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            client.quote_text(&table.described.table.schema),
            client.quote_text(&table.described.table.name)
        ))?;
        if text(&kind, 0) != "BASE TABLE" {
            return Err(
                Error::invalid("the binlog has no plain changes of a view or a versioned table").hint(OTHER_MODE)
            );
        }
        let mut need = |cause: &str, remedy| needs.push(Need { cause: format!("{name} {cause}"), remedy });
        if text(&kind, 1) != "InnoDB" {
            need("has no snapshot in its engine", format!("ALTER TABLE {name} ENGINE = InnoDB;"));
        }
        let declarations = Declaration::of_table(client, &table.described.table)?;
        // A label may have any text.
        let remarks =
            Vec::from_iter(declarations.iter().map(Declaration::data_type).filter(|kind| kind.ends_with("*/")));
        if remarks.iter().any(|kind| kind.contains("COMPRESSED")) {
            return Err(Error::invalid("Ladle cannot read a compressed column from the binlog").hint(OTHER_MODE));
        }
        if remarks.iter().any(|kind| kind.contains("5.")) {
            need("has times in an old format", format!("ALTER TABLE {name} FORCE;"));
        }
        check_key(client, table, &declarations)?;
        let watches = cascades::find(client, &table.described.table, needs)?;
        if table.followed.keeps_history && !watches.is_empty() {
            table.environment.codec_context.losses.note_table(table.title(), UNLOGGED_CASCADE)?;
        }
        Ok(Self { columns: declarations.iter().map(declared).collect(), watches, ignores_case: text(&kind, 2) != "0" })
    }
}

fn check_key(client: &mut Client, table: &LoggedTable<Binlog>, declarations: &[Declaration]) -> Result<()> {
    let key = &table.followed.key;
    if key.is_empty() || *key == client.primary_key(&table.described.table)? {
        return Ok(());
    }
    let is_in_key = |name: &str| find_name(key.iter().map(String::as_str), name).is_some();
    if let Some(column) = declarations.iter().find(|column| is_in_key(column.name()) && !column.is_required()) {
        let name = quoted(column.name());
        return Err(Error::invalid(format!("column {name} may be NULL, so the log cannot find a row by it"))
            .hint("Choose another {key}"));
    }
    let definition = client.definition(&table.described.table)?;
    let unique = definition.indexes.iter().filter(|index| index.is_unique).map(|index| &index.columns);
    let mut keys = unique.chain([&definition.primary_key]).filter(|columns| !columns.is_empty());
    if !keys.any(|columns| columns.iter().all(|name| is_in_key(name))) {
        return Err(Error::invalid("no unique index has just the columns of its key").hint("Choose another {key}"));
    }
    Ok(())
}

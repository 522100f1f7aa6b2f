//! Reads how tables are declared, and declares others like them.

use super::client::Client;
use crate::connectors::shared::sql::mysql::columns::{Declaration, base_type};
use crate::connectors::shared::sql::tables::{
    ColumnChange, NewColumn, NewTable, Tables, foreign_keys_in, indexes_in, quoted_names,
};
use crate::connectors::shared::sql::{Row, Session, Table, text, type_arguments};
use crate::data::definition::{DeclaredColumn, Definition, ForeignKey, Index};
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;

/// InnoDB's keys have at most 3,072 bytes, and a character takes up to four. The rest is left for numbers.
const KEY_CHARACTERS: usize = 750;
/// For a key whose source sets no limit.
const USUAL_KEY_LENGTH: usize = 255;
/// As much of a long text as every row format can index.
const INDEXED_START: usize = 191;
const MOST_PLACES: u8 = 30;
/// MariaDB has no UUID, and skips a comment for MySQL 5.7.
const WHICH_SERVER: &str =
    "SELECT CONCAT_WS(' ', @@hostname, @@port, @@datadir, @@server_id /*!50700 , @@server_uuid */)";

/// A collation that tells any two texts apart. The only one of MySQL 5.7 ignores spaces at their end.
fn by_bytes(client: &mut Client) -> Result<String> {
    let row = client.first_row(
        "SELECT collation_name FROM information_schema.collations
         WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin', 'utf8mb4_bin')
         ORDER BY collation_name = 'utf8mb4_bin', collation_name DESC LIMIT 1",
    )?;
    Ok(format!("CHARACTER SET utf8mb4 COLLATE {}", text(&row, 0)))
}

pub fn of(client: &mut Client, table: &Table) -> Result<Definition> {
    let column = |declaration: &Declaration| {
        let declared = declaration.data_type();
        let has_length = matches!(base_type(declared), "char" | "varchar" | "binary" | "varbinary");
        DeclaredColumn {
            name: declaration.name().to_owned(),
            declared: Some(declared.to_owned()),
            collation: Some(declaration.collation().to_owned()).filter(|name| !name.is_empty()),
            length: type_arguments(declared).first().filter(|_| has_length).map(|length| *length as usize),
            is_required: declaration.is_required(),
            is_numbered: declaration.is_numbered(),
            has_default: declaration.has_default() || declaration.is_generated(),
            is_hashed: false,
        }
    };
    let columns = Declaration::of_table(client, table)?.iter().map(column).collect();
    let part = |row: &Row| -> Row {
        let is_whole = row[7].is_none() && matches!(text(row, 10), "BTREE" | "HASH");
        vec![row[2].clone(), Some(u8::from(text(row, 1) == "0").to_string()), row[4].clone().filter(|_| is_whole)]
    };
    let parts = client.rows(&format!("SHOW KEYS FROM {}", table.sql))?;
    let (primary, others): (Vec<_>, Vec<_>) = parts.iter().map(part).partition(|part| text(part, 0) == "PRIMARY");
    Ok(Definition {
        dialect: client.dialect(),
        columns,
        primary_key: indexes_in(&primary).pop().map(|index| index.columns).unwrap_or_default(),
        indexes: indexes_in(&others),
        foreign_keys: client.foreign_keys(Some(table))?,
        database: text(&client.first_row(WHICH_SERVER)?, 0).to_owned(),
        ..table.definition()
    })
}

fn index_clause(client: &Client, table: &NewTable, index: &Index) -> String {
    let part = |name: &String| {
        let is_long = |column: &NewColumn| {
            column.name == *name
                && column.key_width == 0
                && own_type(column).is_none()
                && (column.kind.is_string() || column.kind == ColumnType::Binary)
        };
        let length = USUAL_KEY_LENGTH.min(KEY_CHARACTERS / index.columns.len());
        client.quote_name(name) + &if table.columns.iter().any(is_long) { format!("({length})") } else { String::new() }
    };
    let parts: Vec<_> = index.columns.iter().map(part).collect();
    format!("{} ({})", if index.is_unique { "UNIQUE KEY" } else { "KEY" }, parts.join(", "))
}

fn own_type(column: &NewColumn) -> Option<&str> {
    column.source.declared.as_deref().filter(|_| column.is_native)
}

impl Tables for Client {
    fn dialect(&self) -> &'static str {
        if self.is_mariadb() { "mariadb" } else { "mysql" }
    }

    fn default_schema(&mut self) -> Result<String> {
        let schema = self.first_row("SELECT DATABASE()")?.pop().flatten();
        schema.ok_or_else(|| {
            Error::invalid("the target's URL names no database").hint("Add one, or give {target.schema}")
        })
    }

    fn try_lock(&mut self, id: u64) -> Result<bool> {
        Ok(text(&self.first_row(&format!("SELECT GET_LOCK('ladle job {id:016x}', 0)"))?, 0) == "1")
    }

    fn commits_definitions(&self) -> bool {
        true
    }

    fn begin_rows(&mut self) -> Result<()> {
        self.run("START TRANSACTION")
    }

    fn type_of(&mut self, column: &NewColumn) -> Result<String> {
        if let Some(declared) = own_type(column) {
            let Some(collation) = &column.source.collation else {
                if base_type(declared) == "timestamp" && column.source.is_required {
                    // Without a default, some servers would set it at each update.
                    return Ok(format!("{declared} DEFAULT {}", declared.replace("timestamp", "CURRENT_TIMESTAMP")));
                }
                return Ok(declared.to_owned());
            };
            let known = format!("information_schema.collations WHERE collation_name = {}", self.quote_text(collation));
            let order = if self.has_rows(&known)? {
                format!("COLLATE {}", self.quote_name(collation))
            } else {
                by_bytes(self)?
            };
            return Ok(format!("{declared} {order}"));
        }
        let key_length = || column.source.length.unwrap_or(USUAL_KEY_LENGTH).min(KEY_CHARACTERS / column.key_width);
        let is_in_key = column.key_width > 0;
        let name = match column.kind {
            ColumnType::Boolean => "boolean",
            ColumnType::Int16 => "smallint",
            ColumnType::Int32 => "int",
            ColumnType::Int64 => "bigint",
            ColumnType::UInt64 => "bigint unsigned",
            ColumnType::Float32 => "float",
            ColumnType::Float64 => "double",
            ColumnType::Decimal { precision, scale } if scale <= MOST_PLACES => {
                return Ok(format!("decimal({precision},{scale})"));
            }
            ColumnType::Decimal { .. } | ColumnType::BigDecimal => "decimal(65,30)",
            ColumnType::Text | ColumnType::Other | ColumnType::Line => {
                let name = if is_in_key { format!("varchar({})", key_length()) } else { "longtext".to_owned() };
                return Ok(format!("{name} {}", by_bytes(self)?));
            }
            ColumnType::Binary if is_in_key => return Ok(format!("varbinary({})", key_length())),
            ColumnType::Binary => "longblob",
            ColumnType::Date => "date",
            ColumnType::Time | ColumnType::Duration => "time(6)",
            // TIMESTAMP ends in 2038.
            ColumnType::Timestamp | ColumnType::TimestampTz => "datetime(6)",
        };
        Ok(name.to_owned())
    }

    fn create(&mut self, new: &NewTable) -> Result<()> {
        let mut clauses = new.column_clauses(self, |column| {
            let leads_the_key = new.primary_key.first() == Some(&column.name);
            if leads_the_key && column.kind.is_integer() { " AUTO_INCREMENT" } else { "" }
        })?;
        clauses.extend(new.primary_key_clause(self));
        clauses.extend(new.indexes.iter().map(|index| index_clause(self, new, index)));
        clauses.extend(new.references.iter().map(|reference| reference.clause(self, &reference.parent.sql)));
        self.run(&format!(
            "CREATE TABLE {} ({}) ENGINE InnoDB COMMENT '{}'",
            new.table.sql,
            clauses.join(", "),
            new.label
        ))
    }

    fn change_column(&mut self, table: &Table, change: &ColumnChange) -> Result<()> {
        let ColumnChange { old, declared, is_freed, .. } = change;
        self.run(&format!(
            "ALTER TABLE {} MODIFY {} {declared} {}{}",
            table.sql,
            self.quote_name(&old.name),
            if old.is_required && !is_freed { "NOT NULL" } else { "NULL" },
            if old.is_numbered { " AUTO_INCREMENT" } else { "" }
        ))
    }

    /// With a subquery, a DELETE would scan the whole table.
    fn rows_with_keys(&self, table: &Table, keys: &Table, _names: &str, equal: &str) -> String {
        format!("{0} USING {1} STRAIGHT_JOIN {0} ON {equal}", table.sql, keys.sql)
    }

    /// Adding the index later would commit.
    fn create_key_table(&mut self, name: &str, like: &Table, key: &[String]) -> Result<Table> {
        let declarations = Declaration::of_table(self, like)?;
        let is_long = |declaration: &Declaration| {
            let declared = declaration.data_type();
            let kind = base_type(declared);
            let is_past_limit = type_arguments(declared).first().is_some_and(|length| *length > INDEXED_START as i64);
            kind.ends_with("text") || kind.ends_with("blob") || is_past_limit
        };
        let part = |name: &String| match declarations.iter().any(|it| it.name() == name && is_long(it)) {
            true => format!("{}({INDEXED_START})", self.quote_name(name)),
            false => self.quote_name(name),
        };
        let parts = key.iter().map(part).collect::<Vec<_>>().join(", ");
        let names = quoted_names(self, key);
        let table = Table::new(self, &like.schema, name);
        self.run(&format!(
            "CREATE TEMPORARY TABLE {} (KEY ({parts})) SELECT {names} FROM {} LIMIT 0",
            table.sql, like.sql
        ))?;
        Ok(table)
    }

    fn spelling_of(&self, column: &str) -> String {
        format!("CAST({column} AS BINARY)")
    }

    fn label_of(&mut self, table: &Table) -> Result<String> {
        let row = self.first_row(&format!(
            "SELECT table_comment FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            self.quote_text(&table.schema),
            self.quote_text(&table.name)
        ))?;
        Ok(text(&row, 0).to_owned())
    }

    fn foreign_keys(&mut self, child: Option<&Table>) -> Result<Vec<ForeignKey>> {
        let of_child = |child: &Table| {
            format!(
                " AND table_schema = {} AND table_name = {}",
                self.quote_text(&child.schema),
                self.quote_text(&child.name)
            )
        };
        let rows = self.rows(&format!(
            "SELECT constraint_name, table_schema, table_name, column_name, \
               referenced_table_schema, referenced_table_name, referenced_column_name \
             FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL{} \
             ORDER BY table_schema, table_name, constraint_name, ordinal_position",
            child.map(of_child).unwrap_or_default()
        ))?;
        Ok(foreign_keys_in(&rows))
    }

    fn defer_keys(&mut self, _needed: &[ForeignKey]) -> Result<()> {
        self.run("SET foreign_key_checks = 0")
    }

    fn resume_keys(&mut self, _needed: &[ForeignKey]) -> Result<()> {
        self.run("SET foreign_key_checks = 1")
    }

    fn share_lock(&self) -> &'static str {
        " LOCK IN SHARE MODE"
    }
}

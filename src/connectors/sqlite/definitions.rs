//! Reads how tables are declared, and declares others like them.

use rusqlite::ErrorCode;
use rusqlite::config::DbConfig;

use super::connection::{Connection, failed};
use crate::connectors::Console;
use crate::connectors::shared::sql::tables::{
    ColumnChange, NewColumn, NewTable, Tables, column_list, foreign_keys_in, indexes_in, quoted_names,
};
use crate::connectors::shared::sql::{Row, Session, Table, double_quoted, text};
use crate::data::definition::{DeclaredColumn, Definition, ForeignKey};
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;

const DIALECT: &str = "sqlite";

pub fn of(connection: &mut Connection, table: &Table) -> Result<Definition> {
    let name = connection.quote_text(&table.name);
    // The only column of a primary key is the row's number if it is an INTEGER.
    let columns = connection.rows(&format!(
        r#"SELECT name, type, "notnull", pk = 1 AND max(pk) OVER () = 1 AND upper(type) = 'INTEGER',
             dflt_value IS NOT NULL OR hidden <> 0
           FROM pragma_table_xinfo({name}) WHERE hidden <> 1 ORDER BY cid"#
    ))?;
    let column = |row: &Row| DeclaredColumn {
        name: text(row, 0).to_owned(),
        declared: row[1].clone(),
        is_required: text(row, 2) == "1" || text(row, 3) == "1",
        is_numbered: text(row, 3) == "1",
        has_default: text(row, 3) == "1" || text(row, 4) == "1",
        ..DeclaredColumn::default()
    };
    let indexes = connection.rows(&format!(
        r#"SELECT i.name, i."unique", part.name FROM pragma_index_list({name}) AS i, pragma_index_info(i.name) AS part
           WHERE i.origin <> 'pk' AND NOT i.partial ORDER BY i.seq DESC, part.seqno"#
    ))?;
    Ok(Definition {
        dialect: DIALECT,
        columns: columns.iter().map(column).collect(),
        primary_key: connection.primary_key(table)?,
        indexes: indexes_in(&indexes),
        foreign_keys: connection.foreign_keys(Some(table))?,
        database: std::fs::canonicalize(&connection.path).map_err(Error::storage)?.display().to_string(),
        ..table.definition()
    })
}

impl Tables for Connection {
    fn dialect(&self) -> &'static str {
        DIALECT
    }

    fn default_schema(&mut self) -> Result<String> {
        Ok("main".to_owned())
    }

    fn has_schemas(&self) -> bool {
        false
    }

    /// A file has one writer.
    fn try_lock(&mut self, _id: u64) -> Result<bool> {
        if !self.sqlite.is_autocommit() {
            return Ok(true);
        }
        match self.sqlite.execute_batch("BEGIN IMMEDIATE") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(false),
            begun => begun.map(|()| true).map_err(failed),
        }
    }

    fn type_of(&mut self, column: &NewColumn) -> Result<String> {
        // A type is any words, so another file's could hold SQL.
        let is_plain = |declared: &&String| {
            let (words, arguments) = declared.split_once('(').unwrap_or((declared, ")"));
            let are_numbers = |text: &str| text.chars().all(|letter| letter.is_ascii_digit() || " ,".contains(letter));
            words.chars().all(|letter| letter.is_alphanumeric() || letter == ' ')
                && arguments.strip_suffix(')').is_some_and(are_numbers)
        };
        if let Some(declared) = column.source.declared.as_ref().filter(|_| column.is_native).filter(is_plain) {
            return Ok(declared.clone());
        }
        let name = match column.kind {
            ColumnType::Boolean => "BOOLEAN",
            ColumnType::Int16 | ColumnType::Int32 | ColumnType::Int64 => "INTEGER",
            ColumnType::Float32 | ColumnType::Float64 => "REAL",
            // A column of numbers keeps only 15 digits of any other.
            ColumnType::Decimal { precision: precision @ ..=15, scale } => {
                return Ok(format!("DECIMAL({precision},{scale})"));
            }
            ColumnType::UInt64 | ColumnType::Decimal { .. } | ColumnType::BigDecimal => "TEXT",
            ColumnType::Text | ColumnType::Other | ColumnType::Line | ColumnType::Duration => "TEXT",
            ColumnType::Binary => "BLOB",
            ColumnType::Date => "DATE",
            ColumnType::Time => "TIME",
            ColumnType::Timestamp => "DATETIME",
            ColumnType::TimestampTz => "TEXT",
        };
        Ok(name.to_owned())
    }

    fn create(&mut self, new: &NewTable) -> Result<()> {
        let mut clauses = new.column_clauses(self, |_| "")?;
        clauses.extend(new.primary_key_clause(self));
        clauses.extend(new.references.iter().map(|key| key.clause(self, &double_quoted(&key.parent.name))));
        self.run(&format!("CREATE TABLE {} ( /* {} */ {})", new.table.sql, new.label, clauses.join(", ")))
    }

    fn add_indexes(&mut self, new: &NewTable) -> Result<()> {
        for (index, number) in new.indexes.iter().zip(1..) {
            let kind = if index.is_unique { "UNIQUE INDEX" } else { "INDEX" };
            let [name, table] =
                [&format!("{} index {number}", new.table.name), &new.table.name].map(|name| double_quoted(name));
            self.run(&format!("CREATE {kind} {name} ON {table} {}", column_list(self, &index.columns)))?;
        }
        Ok(())
    }

    /// A declared type limits no value, so there is none to widen.
    fn change_column(&mut self, table: &Table, change: &ColumnChange) -> Result<()> {
        if !change.is_freed {
            return Ok(());
        }
        self.run(&format!("ALTER TABLE {} ALTER {} DROP NOT NULL", table.sql, double_quoted(&change.old.name)))
    }

    fn create_key_table(&mut self, name: &str, like: &Table, key: &[String]) -> Result<Table> {
        let table = Table::new(self, "temp", name);
        let names = quoted_names(self, key);
        self.run(&format!("CREATE TABLE {} AS SELECT {names} FROM {} LIMIT 0", table.sql, like.sql))?;
        Ok(table)
    }

    fn index_key_table(&mut self, table: &Table, key: &[String]) -> Result<()> {
        let index = Table::new(self, "temp", &format!("{} index", table.name));
        self.run(&format!("CREATE INDEX {} ON {} {}", index.sql, double_quoted(&table.name), column_list(self, key)))
    }

    fn spelling_of(&self, column: &str) -> String {
        format!("{column} COLLATE BINARY")
    }

    fn label_of(&mut self, table: &Table) -> Result<String> {
        let row =
            self.first_row(&format!("SELECT sql FROM sqlite_master WHERE name = {}", self.quote_text(&table.name)))?;
        Ok(text(&row, 0).to_owned())
    }

    /// A key that names no columns of its parent refers to the primary key. One may also refer to a missing table.
    fn foreign_keys(&mut self, child: Option<&Table>) -> Result<Vec<ForeignKey>> {
        let rows = self.rows(&format!(
            r#"SELECT k.id, 'main', c.name, k."from", 'main', p.name,
                 (SELECT name FROM pragma_table_info(p.name) WHERE name = k."to" COLLATE NOCASE OR (k."to" IS NULL AND pk = k.seq + 1))
               FROM sqlite_master AS c, pragma_foreign_key_list(c.name) AS k, sqlite_master AS p
               WHERE c.type = 'table' AND p.type = 'table' AND p.name = k."table" COLLATE NOCASE{}
               ORDER BY c.name, k.id, k.seq"#,
            child.map(|child| format!(" AND c.name = {}", self.quote_text(&child.name))).unwrap_or_default()
        ))?;
        let mut keys = foreign_keys_in(&rows);
        keys.retain(|key| !key.parent_columns.iter().any(String::is_empty));
        Ok(keys)
    }

    /// Where the URL has turned them on, a deletion would cascade.
    fn defer_keys(&mut self, _needed: &[ForeignKey]) -> Result<()> {
        self.sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false).map(drop).map_err(failed)
    }

    fn resume_keys(&mut self, _needed: &[ForeignKey]) -> Result<()> {
        Ok(())
    }
}

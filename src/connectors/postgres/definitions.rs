//! Reads how tables are declared, and declares others like them.

use super::client::Client;
use crate::connectors::Console;
use crate::connectors::shared::sql::tables::{
    ColumnChange, NewColumn, NewTable, Tables, column_list, foreign_keys_in, indexes_in, quoted_names,
};
use crate::connectors::shared::sql::{Row, Session, Table, double_quoted, text};
use crate::data::definition::{DeclaredColumn, Definition, ForeignKey};
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;

const DIALECT: &str = "postgresql";

/// A server's system identifier would be that of its restored copies too.
const WHICH_DATABASE: &str = "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database()";

pub fn of(client: &mut Client, table: &Table) -> Result<Definition> {
    let id = format!("{}::regclass", client.quote_text(&table.sql));
    // Another database may lack a type that is not built in, and the objects that `regclass` and its like name.
    let columns = client.rows(&format!(
        "SELECT attname, CASE WHEN typnamespace = 'pg_catalog'::regnamespace AND typname NOT LIKE 'reg%'
             THEN format_type(atttypid, atttypmod) END,
           CASE WHEN typname IN ('varchar', 'bpchar') AND atttypmod > 4 THEN atttypmod - 4 WHEN typname = 'uuid' THEN 36 END,
           attnotnull, attidentity <> '' OR EXISTS (SELECT FROM pg_catalog.pg_attrdef
             WHERE (adrelid, adnum) = (attrelid, attnum) AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%'),
           atthasdef OR attidentity <> ''
         FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
         WHERE attrelid = {id} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
    ))?;
    let column = |row: &Row| DeclaredColumn {
        name: text(row, 0).to_owned(),
        declared: row[1].clone(),
        length: text(row, 2).parse().ok(),
        is_required: text(row, 3) == "t",
        is_numbered: text(row, 4) == "t",
        has_default: text(row, 5) == "t",
        ..DeclaredColumn::default()
    };
    // `indclass` has no entry for a column that is only included.
    let indexes = client.rows(&format!(
        "SELECT indexrelid, indisunique::int, attname
         FROM pg_catalog.pg_index JOIN pg_catalog.pg_class i ON i.oid = indexrelid
           CROSS JOIN generate_subscripts(indclass, 1) AS part
           LEFT JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[part]
         WHERE indrelid = {id} AND indisvalid AND NOT indisprimary AND indpred IS NULL
           AND relam = (SELECT oid FROM pg_catalog.pg_am WHERE amname = 'btree')
         ORDER BY indexrelid, part"
    ))?;
    Ok(Definition {
        dialect: DIALECT,
        columns: columns.iter().map(column).collect(),
        primary_key: client.primary_key(table)?,
        indexes: indexes_in(&indexes),
        foreign_keys: keys_where(client, &format!("conrelid = {id} AND convalidated"))?,
        database: text(&client.first_row(WHICH_DATABASE)?, 0).to_owned(),
        ..table.definition()
    })
}

/// A partition's copy of its table's key is not local.
fn keys_where(client: &mut Client, condition: &str) -> Result<Vec<ForeignKey>> {
    let rows = client.rows(&format!(
        "SELECT conname, cn.nspname, c.relname, ca.attname, pn.nspname, p.relname, pa.attname,
           condeferrable::int, (confdeltype IN ('c', 'n', 'd'))::int
         FROM pg_catalog.pg_constraint k CROSS JOIN generate_subscripts(conkey, 1) AS part
           JOIN pg_catalog.pg_class c ON c.oid = conrelid JOIN pg_catalog.pg_namespace cn ON cn.oid = c.relnamespace
           JOIN pg_catalog.pg_class p ON p.oid = confrelid JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
           JOIN pg_catalog.pg_attribute ca ON (ca.attrelid, ca.attnum) = (conrelid, conkey[part])
           JOIN pg_catalog.pg_attribute pa ON (pa.attrelid, pa.attnum) = (confrelid, confkey[part])
         WHERE contype = 'f' AND conislocal AND {condition} ORDER BY k.oid, part"
    ))?;
    Ok(foreign_keys_in(&rows))
}

fn alter_keys(client: &mut Client, keys: &[ForeignKey], change: &str) -> Result<()> {
    for key in keys {
        let child = Table::at(client, &key.child);
        let name = double_quoted(&key.name);
        client.run(&format!("ALTER TABLE {} ALTER CONSTRAINT {name} {change}", child.sql)).map_err(|error| {
            error
                .within(format_args!("cannot defer the foreign key {} of {}", name.escape_debug(), child.title()))
                .and("Have the table's owner make it DEFERRABLE")
        })?;
    }
    Ok(())
}

impl Tables for Client {
    fn dialect(&self) -> &'static str {
        DIALECT
    }

    fn default_schema(&mut self) -> Result<String> {
        let schema = self.first_row("SELECT current_schema()")?.pop().flatten();
        schema.ok_or_else(|| Error::invalid("this login has no default schema").hint("Give {target.schema}"))
    }

    fn try_lock(&mut self, id: u64) -> Result<bool> {
        Ok(text(&self.first_row(&format!("SELECT pg_try_advisory_xact_lock({})", id >> 1))?, 0) == "t")
    }

    fn type_of(&mut self, column: &NewColumn) -> Result<String> {
        if let Some(declared) = &column.source.declared
            && (column.is_native || (declared == "json" && column.kind.is_string()))
        {
            return Ok(declared.clone());
        }
        let name = match column.kind {
            ColumnType::Boolean => "boolean",
            ColumnType::Int16 => "smallint",
            ColumnType::Int32 => "integer",
            ColumnType::Int64 => "bigint",
            ColumnType::UInt64 => "numeric(20)",
            ColumnType::Float32 => "real",
            ColumnType::Float64 => "double precision",
            ColumnType::Decimal { precision, scale } => return Ok(format!("numeric({precision},{scale})")),
            ColumnType::BigDecimal => "numeric",
            ColumnType::Text | ColumnType::Other | ColumnType::Line => "text",
            ColumnType::Binary => "bytea",
            ColumnType::Date => "date",
            ColumnType::Time => "time",
            ColumnType::Duration => "interval",
            ColumnType::Timestamp => "timestamp",
            ColumnType::TimestampTz => "timestamptz",
        };
        Ok(name.to_owned())
    }

    fn create(&mut self, new: &NewTable) -> Result<()> {
        let Table { schema, sql, .. } = &new.table;
        // IF NOT EXISTS would need the right to create one.
        if !self.has_rows(&format!("pg_catalog.pg_namespace WHERE nspname = {}", self.quote_text(schema)))? {
            self.run(&format!("CREATE SCHEMA {}", double_quoted(schema)))?;
        }
        let columns = new.column_clauses(self, |column| {
            let is_whole = matches!(column.kind, ColumnType::Int16 | ColumnType::Int32 | ColumnType::Int64);
            if is_whole && column.source.declared.as_deref() != Some("oid") {
                " GENERATED BY DEFAULT AS IDENTITY"
            } else {
                ""
            }
        })?;
        self.run(&format!("CREATE TABLE {sql} ({}); COMMENT ON TABLE {sql} IS '{}'", columns.join(", "), new.label))
    }

    fn add_indexes(&mut self, new: &NewTable) -> Result<()> {
        let sql = &new.table.sql;
        if let Some(key) = new.primary_key_clause(self) {
            self.run(&format!("ALTER TABLE {sql} ADD {key}"))?;
        }
        for index in &new.indexes {
            let kind = if index.is_unique { "UNIQUE INDEX" } else { "INDEX" };
            self.run(&format!("CREATE {kind} ON {sql} {}", column_list(self, &index.columns)))?;
        }
        Ok(())
    }

    fn add_references(&mut self, new: &NewTable) -> Result<()> {
        for reference in &new.references {
            let key = reference.clause(self, &reference.parent.sql);
            // So that a later run can replace both tables.
            self.run(&format!("ALTER TABLE {} ADD {key} DEFERRABLE", new.table.sql))?;
        }
        Ok(())
    }

    fn change_column(&mut self, table: &Table, change: &ColumnChange) -> Result<()> {
        let alter = format!("ALTER TABLE {} ALTER {}", table.sql, double_quoted(&change.old.name));
        if change.is_widened {
            self.run(&format!("{alter} TYPE {}", change.declared))?;
        }
        if change.is_freed { self.run(&format!("{alter} DROP NOT NULL")) } else { Ok(()) }
    }

    fn create_key_table(&mut self, name: &str, like: &Table, key: &[String]) -> Result<Table> {
        let table = Table::new(self, "pg_temp", name);
        let names = quoted_names(self, key);
        self.run(&format!(
            "CREATE TEMPORARY TABLE {} ON COMMIT DROP AS SELECT {names} FROM {} LIMIT 0",
            table.sql, like.sql
        ))?;
        Ok(table)
    }

    fn index_key_table(&mut self, table: &Table, key: &[String]) -> Result<()> {
        self.run(&format!("CREATE INDEX ON {0} {1}; ANALYZE {0}", table.sql, column_list(self, key)))
    }

    fn label_of(&mut self, table: &Table) -> Result<String> {
        let row =
            self.first_row(&format!("SELECT obj_description({}::regclass, 'pg_class')", self.quote_text(&table.sql)))?;
        Ok(text(&row, 0).to_owned())
    }

    fn foreign_keys(&mut self, child: Option<&Table>) -> Result<Vec<ForeignKey>> {
        let condition = child.map(|child| format!("conrelid = {}::regclass", self.quote_text(&child.sql)));
        keys_where(self, condition.as_deref().unwrap_or("true"))
    }

    fn checks_deferred_keys(&self) -> bool {
        true
    }

    fn defer_keys(&mut self, needed: &[ForeignKey]) -> Result<()> {
        alter_keys(self, needed, "DEFERRABLE")?;
        self.run("SET CONSTRAINTS ALL DEFERRED")
    }

    fn check_deferred_keys(&mut self) -> Result<()> {
        self.run("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")
    }

    fn spelling_of(&self, column: &str) -> String {
        format!("{column}::text COLLATE \"C\"")
    }

    fn resume_keys(&mut self, needed: &[ForeignKey]) -> Result<()> {
        self.run("SET CONSTRAINTS ALL IMMEDIATE")?;
        alter_keys(self, needed, "NOT DEFERRABLE")
    }

    /// A DELETE also reaches the table behind a view, tables that inherit, and what refers to any of its partitions.
    fn check_deletion(&mut self, tables: &[Table]) -> Result<()> {
        refuse_wider_deletion(self, tables)
    }

    /// In one statement, at whose end no key between these rows is broken.
    fn delete(&mut self, relations: &[&str]) -> Result<()> {
        let deletion = |(relation, number)| format!("d{number} AS (DELETE FROM {relation})");
        self.run(&format!("WITH {} SELECT", relations.iter().zip(0..).map(deletion).collect::<Vec<_>>().join(", ")))
    }

    /// After a TRUNCATE, a reader with an older snapshot would see no rows. The lock keeps out other writers, whose
    /// rows would stay.
    fn empty(&mut self, tables: &[Table]) -> Result<()> {
        let names: Vec<_> = tables.iter().map(|table| table.sql.as_str()).collect();
        self.run(&format!("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE", names.join(", ")))?;
        self.check_deletion(tables)?;
        self.delete(&names)
    }
}

fn refuse_wider_deletion(client: &mut Client, tables: &[Table]) -> Result<()> {
    let names: Vec<_> = tables.iter().map(|table| client.quote_text(&table.sql)).collect();
    let others = client.rows(&format!(
        "WITH RECURSIVE replaced(id) AS (SELECT unnest(ARRAY[{}]::regclass[])::oid),
           reached(id) AS (TABLE replaced UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN reached ON inhparent = id)
         SELECT 'the table behind the view ' || oid::regclass FROM pg_catalog.pg_class
           WHERE oid IN (TABLE replaced) AND relkind = 'v'
         UNION ALL SELECT oid::regclass || ', which inherits from it' FROM pg_catalog.pg_class
           WHERE oid IN (TABLE reached EXCEPT TABLE replaced) AND NOT relispartition
         UNION ALL SELECT conrelid::regclass || ', through a foreign key' FROM pg_catalog.pg_constraint
           WHERE confdeltype IN ('c', 'n', 'd') AND confrelid IN (TABLE reached) AND conrelid NOT IN (TABLE reached)",
        names.join(", ")
    ))?;
    let Some(other) = others.first() else { return Ok(()) };
    Err(Error::invalid(format!("it would also delete or change rows of {}", text(other, 0).escape_debug()))
        .hint("Copy that table in the same job and mode, or give {mode=upsert}"))
}

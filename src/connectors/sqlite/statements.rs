//! The prepared statements that a load runs for each row. A column's value is the parameter of its number.

use crate::connectors::sql::changes::Keyed;
use crate::connectors::sql::{Table, double_quoted};
use crate::model::schema::{Column, ColumnType};

pub struct Statements {
    /// Counts the rows that have the key.
    pub find: Option<String>,
    pub update: Option<String>,
    pub insert: Option<String>,
}

impl Statements {
    /// They say `OR ABORT`, since a table's own ON CONFLICT clause could drop rows in silence.
    pub fn new(table: &Table, columns: &[Column], keyed: Option<&Keyed>) -> Self {
        let table = &table.sql;
        let names: Vec<_> = columns.iter().map(|column| double_quoted(&column.name)).collect();
        let marks = vec!["?"; names.len()].join(", ");
        let insert = format!("INSERT OR ABORT INTO {table} ({}) VALUES ({marks})", names.join(", "));
        let Some(keyed) = keyed else { return Self { find: None, update: None, insert: Some(insert) } };
        let matches = keyed.each(&keyed.key, " AND ", |name, index| has_value(name, index + 1, columns[index].kind));
        let set = keyed.each(&keyed.others, ", ", |name, index| format!("{name} = ?{}", index + 1));
        Self {
            find: Some(format!("SELECT count(*) FROM {table} WHERE {matches}")),
            update: (!set.is_empty()).then(|| format!("UPDATE OR ABORT {table} SET {set} WHERE {matches}")),
            insert: keyed.inserts_the_rest.then_some(insert),
        }
    }
}

fn has_value(name: &str, parameter: usize, kind: ColumnType) -> String {
    if kind != ColumnType::Timestamp && kind != ColumnType::TimestampTz {
        return format!("{name} IS ?{parameter}");
    }
    // SQLite compares times as text, and applications write them with a space or a T, and with 3 or 6 digits of a second.
    let mut spellings = vec![format!("?{parameter}")];
    for length in ["2020-12-31 23:59:59.123".len(), "2020-12-31 23:59:59.123456".len()] {
        let padded = format!("?{parameter} || iif(instr(?{parameter}, '.'), '000000', '.000000')");
        spellings.push(format!("substr({padded}, 1, max({length}, length(?{parameter})))"));
    }
    let with_t: Vec<_> = spellings.iter().map(|time| format!("replace({time}, ' ', 'T')")).collect();
    format!("({name} IN ({}, {}) OR {name} IS ?{parameter})", spellings.join(", "), with_t.join(", "))
}

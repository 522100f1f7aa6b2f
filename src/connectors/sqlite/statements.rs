//! The prepared statements that a load runs for each row. A column's value is the parameter of its number.

use crate::connectors::shared::sql::changes::Keyed;
use crate::connectors::shared::sql::{Table, double_quoted};
use crate::data::presence::Presence;
use crate::data::schema::{Column, ColumnType};

pub struct Statements {
    /// Counts the rows that have the key.
    pub find: Option<String>,
    pub update: Option<String>,
    pub insert: Option<Insert>,
}

impl Statements {
    /// `columns` are those of values.
    pub fn new(
        table: &Table,
        has_conflict_clause: bool,
        columns: &[Column],
        presence: Presence,
        keyed: Option<&Keyed>,
    ) -> Self {
        // A table's ON CONFLICT clause could drop rows in silence. Without one, this would only overrule its triggers.
        let or_abort = if has_conflict_clause { " OR ABORT" } else { "" };
        let table = &table.sql;
        let names = columns.iter().map(|column| double_quoted(&column.name)).collect();
        let insert = Insert { start: format!("INSERT{or_abort} INTO {table}"), names, presence };
        let Some(keyed) = keyed else { return Self { find: None, update: None, insert: Some(insert) } };
        let matches = keyed.each(&keyed.key, " AND ", |name, index| has_value(name, index + 1, columns[index].kind));
        let set = keyed.each(&keyed.others, ", ", |name, index| match insert.presence.flag(index) {
            Some(flag) => format!("{name} = iif(?{}, ?{}, {name})", flag + 1, index + 1),
            None => format!("{name} = ?{}", index + 1),
        });
        Self {
            find: Some(format!("SELECT count(*) FROM {table} WHERE {matches}")),
            update: if !set.is_empty() {
                Some(format!("UPDATE{or_abort} {table} SET {set} WHERE {matches}"))
            } else {
                None
            },
            insert: if keyed.inserts_the_rest { Some(insert) } else { None },
        }
    }
}

/// SQLite has no word for a default among values, so each choice of columns has a statement of its own.
pub struct Insert {
    start: String,
    names: Vec<String>,
    pub presence: Presence,
}

impl Insert {
    pub fn without(&self, left_out: &[usize]) -> String {
        let given = self.names.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
        let (marks, names): (Vec<_>, Vec<_>) = given.map(|(index, name)| (format!("?{}", index + 1), &**name)).unzip();
        if names.is_empty() {
            return format!("{} DEFAULT VALUES", self.start);
        }
        format!("{} ({}) VALUES ({})", self.start, names.join(", "), marks.join(", "))
    }
}

fn has_value(name: &str, parameter: usize, kind: ColumnType) -> String {
    if kind != ColumnType::Timestamp && kind != ColumnType::TimestampTz {
        return format!("{name} IS ?{parameter}");
    }
    // SQLite compares times as text, so each spelling that its date functions take for this time is looked up.
    let time = format!("?{parameter}");
    let mut spellings = vec![time.clone(), format!("iif({time} LIKE '% __:__:00', substr({time}, 1, 16), NULL)")];
    for length in ["2020-12-31 23:59:59.123".len(), "2020-12-31 23:59:59.123456".len()] {
        let padded = format!("{time} || iif(instr({time}, '.'), '000000', '.000000')");
        spellings.push(format!("substr({padded}, 1, max({length}, length({time})))"));
    }
    spellings = spellings.iter().flat_map(|time| [time.clone(), format!("replace({time}, ' ', 'T')")]).collect();
    spellings = spellings.iter().flat_map(|time| ["", "Z", "+00:00"].map(|utc| format!("{time} || '{utc}'"))).collect();
    spellings.push(format!("iif({time} LIKE '% 00:00:00', substr({time}, 1, 10), NULL)"));
    format!("({name} IN ({}) OR {name} IS {time})", spellings.join(", "))
}

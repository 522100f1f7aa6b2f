//! The SQL of a load, in each of its modes.

use super::client::Client;
use super::partial_rows::PartialRows;
use crate::connectors::shared::sql::changes::Keyed;
use crate::connectors::shared::sql::{Session, Table};
use crate::data::schema::{Column, ColumnType};

/// Ends each statement of [`Method::EachRow`]. No name holds it, and a value only escaped.
pub const STATEMENT_END: u8 = 0;

pub enum Method {
    LoadData(String),
    /// What stands before many rows.
    Insert(String),
    /// For each row, one statement or two.
    EachRow(Vec<Template>),
    Partial(PartialRows),
}

/// A statement for one row.
pub struct Template {
    /// Some SQL before each of these columns' values.
    pub pieces: Vec<(String, usize)>,
    pub end: &'static str,
}

/// What a table's columns ask of LOAD DATA.
#[derive(Default)]
pub struct ColumnNeeds {
    /// The columns that would misread a number given as text.
    pub numbers: Vec<String>,
    /// Whether any must be told that its text is UTF-8. Otherwise the server is spared a look at each character.
    pub conversion: bool,
}

impl Method {
    pub fn load_data(client: &Client, table: &str, columns: &[Column], needs: &ColumnNeeds) -> Self {
        let mut list = Vec::new();
        let mut assignments = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            let name = client.quote_name(&column.name);
            let value = match column.kind {
                ColumnType::Binary => Some(format!("UNHEX(@v{index})")),
                _ if needs.numbers.contains(&column.name) => Some(format!("CAST(@v{index} AS UNSIGNED)")),
                _ => None,
            };
            list.push(if value.is_some() { format!("@v{index}") } else { name.clone() });
            if let Some(value) = value {
                assignments.push(format!("{name} = {value}"));
            }
        }
        let list = list.join(", ");
        let set = if assignments.is_empty() { "" } else { " SET " };
        let characters = if needs.conversion { "utf8mb4" } else { "binary" };
        Self::LoadData(format!(
            "LOAD DATA LOCAL INFILE 'ladle' INTO TABLE {table} CHARACTER SET {characters} ({list}){set}{}",
            assignments.join(", ")
        ))
    }

    pub fn insert(client: &Client, table: &str, columns: &[Column]) -> Self {
        let list: Vec<_> = columns.iter().map(|column| client.quote_name(&column.name)).collect();
        Self::Insert(format!("INSERT INTO {table} ({}) VALUES ", list.join(", ")))
    }

    /// An update, and for an upsert the insert that follows where that has matched no row.
    pub fn update(table: &Table, keyed: &Keyed) -> Self {
        let changed = if keyed.others.is_empty() { &keyed.key } else { &keyed.others };
        let set = comparisons(keyed, changed, &format!("UPDATE {} SET", table.sql), ",", "=");
        let pieces = [set, comparisons(keyed, &keyed.key, " WHERE", " AND", "<=>")].concat();
        let mut templates = vec![Template { pieces, end: "" }];
        if keyed.inserts_the_rest {
            let start = format!("INSERT INTO {} ({}) VALUES (", table.sql, keyed.names.join(", "));
            templates.push(list_of_values(&start, keyed.names.len()));
        }
        Self::EachRow(templates)
    }

    /// For a scan: a query that gives a row if the table has the key.
    pub fn look_up(table: &Table, keyed: &Keyed) -> Self {
        let pieces = comparisons(keyed, &keyed.key, &format!("SELECT 1 FROM {} WHERE", table.sql), " AND", "<=>");
        Self::EachRow(vec![Template { pieces, end: " LIMIT 1" }])
    }

    pub fn call(procedure: &Table, arguments: usize) -> Self {
        Self::EachRow(vec![list_of_values(&format!("CALL {}(", procedure.sql), arguments)])
    }

    pub fn title(&self) -> &'static str {
        match self {
            Self::LoadData(_) => "LOAD DATA",
            Self::Insert(..) => "multi-row inserts",
            Self::EachRow(..) | Self::Partial(_) => "one statement a row",
        }
    }
}

fn comparisons(keyed: &Keyed, columns: &[usize], first: &str, between: &str, operator: &str) -> Vec<(String, usize)> {
    let chunk = |(place, index): (usize, &usize)| {
        (format!("{} {} {operator} ", if place == 0 { first } else { between }, keyed.names[*index]), *index)
    };
    columns.iter().enumerate().map(chunk).collect()
}

fn list_of_values(start: &str, count: usize) -> Template {
    let chunk = |index| (if index == 0 { start } else { ", " }.to_owned(), index);
    Template { pieces: (0..count).map(chunk).collect(), end: ")" }
}

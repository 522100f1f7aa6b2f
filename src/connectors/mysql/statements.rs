//! The SQL of a load, in each of its modes.

use super::client::Client;
use crate::connectors::sql::changes::{Keyed, count};
use crate::connectors::sql::{Session, Table};
use crate::model::error::Result;
use crate::model::schema::{Column, ColumnType};

/// Takes the rows of an update in bulk.
pub const LOADED: &str = "`ladle load`";
/// The number of the last row of each key.
const LATEST: &str = "`ladle latest`";
const ROW_NUMBER: &str = "`ladle row`";

pub enum Method {
    LoadData(String),
    /// What stands before and after many rows.
    Insert(String, String),
    /// A statement a row: some SQL before each of these columns' values, and some at the end.
    EachRow(Vec<(String, usize)>, &'static str),
}

/// What a table's columns ask of LOAD DATA.
#[derive(Default)]
pub struct ColumnNeeds {
    /// Those that would misread a number given as text.
    pub numbers: Vec<String>,
    /// Whether any must be told that its text is UTF-8. Otherwise the server is spared a look at each character.
    pub conversion: bool,
}

impl Method {
    pub fn load_data(client: &Client, table: &str, columns: &[Column], needs: &ColumnNeeds) -> Self {
        let (mut list, mut assignments) = (Vec::new(), Vec::new());
        for (index, column) in columns.iter().enumerate() {
            let name = client.quote_name(&column.name);
            let value = match column.kind {
                ColumnType::Binary => Some(format!("UNHEX(@v{index})")),
                _ => needs.numbers.contains(&column.name).then(|| format!("CAST(@v{index} AS UNSIGNED)")),
            };
            list.push(if value.is_some() { format!("@v{index}") } else { name.clone() });
            assignments.extend(value.map(|value| format!("{name} = {value}")));
        }
        let (list, set) = (list.join(", "), if assignments.is_empty() { "" } else { " SET " });
        let characters = if needs.conversion { "utf8mb4" } else { "binary" };
        Self::LoadData(format!(
            "LOAD DATA LOCAL INFILE 'ladle' INTO TABLE {table} CHARACTER SET {characters} ({list}){set}{}",
            assignments.join(", ")
        ))
    }

    pub fn insert(client: &Client, table: &str, columns: &[Column], upsert: Option<&Keyed>) -> Self {
        let list: Vec<_> = columns.iter().map(|column| client.quote_name(&column.name)).collect();
        Self::Insert(
            format!("INSERT INTO {table} ({}) VALUES ", list.join(", ")),
            upsert.map(|keyed| on_duplicate(keyed, table)).unwrap_or_default(),
        )
    }

    pub fn update(table: &Table, keyed: &Keyed) -> Self {
        let pieces = |columns: &[usize], first: &str, between: &str| {
            let piece = |(place, index): (usize, &usize)| {
                (format!("{} {} = ", if place == 0 { first } else { between }, keyed.names[*index]), *index)
            };
            columns.iter().enumerate().map(piece).collect::<Vec<_>>()
        };
        Self::EachRow(
            [pieces(&keyed.others, &format!("UPDATE {} SET", table.sql), ","), pieces(&keyed.key, " WHERE", " AND")]
                .concat(),
            "",
        )
    }

    pub fn call(procedure: &Table, arguments: usize) -> Self {
        let piece = |index| (if index == 0 { format!("CALL {}(", procedure.sql) } else { ", ".to_owned() }, index);
        Self::EachRow((0..arguments).map(piece).collect(), ")")
    }

    pub fn title(&self) -> &'static str {
        match self {
            Self::LoadData(_) => "LOAD DATA",
            Self::Insert(..) => "multi-row inserts",
            Self::EachRow(..) => "one statement a row",
        }
    }
}

fn on_duplicate(keyed: &Keyed, table: &str) -> String {
    let all: Vec<_> = (0..keyed.names.len()).collect();
    format!(" ON DUPLICATE KEY UPDATE {}", keyed.each(&all, ", ", |name, _| format!("{table}.{name} = VALUES({name})")))
}

/// Fails for a user who may not make temporary tables.
pub fn create_loaded(client: &mut Client, table: &Table, keyed: &Keyed) -> Result<()> {
    // The outer join lets every column be NULL.
    client.rows(&format!(
        "CREATE TEMPORARY TABLE {LOADED} ({ROW_NUMBER} BIGINT AUTO_INCREMENT PRIMARY KEY) \
         SELECT t.{} FROM (SELECT 1) AS one LEFT JOIN {} AS t ON 1 = 0 LIMIT 0",
        keyed.names.join(", t."),
        table.sql
    ))?;
    client.rows(&format!("CREATE TEMPORARY TABLE {LATEST} ({ROW_NUMBER} BIGINT PRIMARY KEY)"))?;
    // MySQL 8 keeps temporary tables out of XA transactions without this, which other servers do not know.
    drop(client.rows("SET xa_detach_on_prepare = OFF"));
    Ok(())
}

/// Gives the statement that moves the rows on from [`LOADED`], and how many of them it will pass over.
pub fn apply_loaded(client: &mut Client, table: &Table, keyed: &Keyed) -> Result<(String, u64)> {
    let (table, names) = (&table.sql, keyed.names.join(", "));
    if keyed.inserts_the_rest {
        let select = format!("SELECT {names} FROM {LOADED} ORDER BY {ROW_NUMBER}");
        return Ok((format!("INSERT INTO {table} ({names}) {select}{}", on_duplicate(keyed, table)), 0));
    }
    let key = keyed.each(&keyed.key, ", ", |name, _| name.to_owned());
    client.rows(&format!("INSERT INTO {LATEST} SELECT MAX({ROW_NUMBER}) FROM {LOADED} GROUP BY {key}"))?;
    let set = keyed.each(&keyed.others, ", ", |name, _| format!("t.{name} = s.{name}"));
    let update = format!(
        "UPDATE {LATEST} JOIN {LOADED} AS s USING ({ROW_NUMBER}) JOIN {table} AS t ON {} SET {set}",
        keyed.matches()
    );
    Ok((update, count(client, &keyed.unmatched(LOADED, table))?))
}

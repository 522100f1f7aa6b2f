//! What the connectors of SQL databases have in common.

mod attempts;
pub mod capture;
pub mod changes;
pub mod config;
pub mod console;
pub mod culprits;
mod database;
pub mod dead_runs;
pub mod errors;
pub mod increment;
pub mod joint_load;
pub mod key_sums;
pub mod load;
pub mod lost_server;
pub mod mysql;
pub mod one_server;
pub mod postgres;
pub mod selection;
pub mod sent_rows;
pub mod source;
pub mod splits;
pub mod stage_table;
pub mod staged;
pub mod tables;
pub mod target;
pub mod two_phase;
pub mod type_matrix;

use self::config::TableName;
pub use self::database::Database;
use self::increment::TextOf;
use self::increment::writers::{OpenWriter, Probe};
use crate::data::definition::{Definition, Place};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{ColumnType, find_name};

/// A row of a small result, as text.
pub type Row = Vec<Option<String>>;

/// A user's boundary query can give any number of rows, and they would all be held.
pub fn push_row(rows: &mut Vec<Row>, row: Row) -> Result<()> {
    const MAX_ROWS: usize = 100_000;
    rows.push(row);
    if rows.len() > MAX_ROWS { Err(Error::invalid(format!("it gives more than {MAX_ROWS} rows"))) } else { Ok(()) }
}

/// A value of a row, with NULL as empty text.
pub fn text(row: &Row, index: usize) -> &str {
    row.get(index).and_then(Option::as_deref).unwrap_or_default()
}

pub enum Savepoint {
    Set,
    Undo,
    Release,
}

/// A connection, as far as planning needs one.
pub trait Session {
    /// Runs a statement in the connection's present transaction, and gives its whole result, which must be small.
    fn rows(&mut self, sql: &str) -> Result<Vec<Row>>;
    /// An identifier that means exactly `name`, whatever characters it has.
    fn quote_name(&self, name: &str) -> String;
    /// A literal that means exactly `text`, whatever characters it has.
    fn quote_text(&self, text: &str) -> String;
    /// The schema and name of each table called `name` in any letter case, the nearest first.
    fn tables_named(&mut self, schema: Option<&str>, name: &str) -> Result<Vec<Row>>;
    /// The name and the definition of each view that has one of these names, which are literals, as far as it is shown.
    fn views_named(&mut self, names: &[String]) -> Result<Vec<Row>>;
    /// How the only column of `select` can be cut into ranges.
    fn split_key(&mut self, select: &str) -> Result<splits::KeyType>;

    /// The present time, as the only column of `select` holds times, and later than `since`. `None` if it holds none.
    fn now(&mut self, select: &str, since: jiff::Timestamp) -> Result<Option<String>>;
    /// The open transactions that have written to the table, as far as this user can see them.
    fn open_writers(&mut self, probe: &Probe) -> Result<Vec<OpenWriter>>;
    /// Each column's name, and as 1 or 0 whether it can be NULL.
    fn columns_of(&mut self, table: &Table) -> Result<Vec<Row>>;
    /// SQL for the number or the time that the text `sql` spells. `None` if the database cannot read such text.
    fn text_as_value(&self, sql: &str, text_of: TextOf) -> Option<String>;

    /// The database behind a JDBC driver, as `--dialect` names it.
    fn dialect_name(&self) -> Option<&'static str> {
        None
    }

    /// SQL for a column of whole numbers that takes `+`, `*` and `%`. `None` if that is not known for this database.
    fn as_whole_number(&self, _column: &str) -> Option<String> {
        None
    }

    /// SQL that counts `*` or the values of an expression, in 64 bits or more.
    fn count_of(&self, counted: &str) -> String {
        format!("COUNT({counted})")
    }

    /// SQL for so many seconds after the epoch, if a literal with an offset will not do.
    fn instant(&self, _seconds: i64) -> Option<String> {
        None
    }

    /// The last number that a column's sequence has given out. `None` if it has none that this user can see.
    fn last_number(&mut self, _table: &Table, _column: &str) -> Result<Option<i128>> {
        Ok(None)
    }

    /// A text that changes when a column's sequence is restarted. `None` where the database shows none.
    fn sequence_version(&mut self, _table: &Table, _column: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// A value that is no number, for comparing with a column of this type.
    fn literal(&self, _kind: ColumnType, value: &str) -> String {
        self.quote_text(value)
    }

    /// Whether `relation`, which is what follows FROM, has any row.
    fn has_rows(&mut self, relation: &str) -> Result<bool> {
        Ok(!self.rows(&format!("SELECT 1 FROM {relation} LIMIT 1"))?.is_empty())
    }

    /// The value of `k`, the only column of `select`, that follows `skipped` others in the database's order.
    fn nth_key(&mut self, select: &str, skipped: usize, literal_of: fn(&str) -> String) -> Result<Option<splits::Cut>> {
        let sql = format!("SELECT {} FROM ({select} ORDER BY 1 LIMIT 1 OFFSET {skipped}) AS t2", literal_of("k"));
        Ok(self.first_row(&sql)?.pop().flatten().map(|literal| splits::Cut { literal, is_exact: true }))
    }

    /// Sets, rolls back to, or releases the one savepoint that a load uses to take back refused rows.
    fn savepoint(&mut self, step: Savepoint) -> Result<()> {
        let sql = match step {
            Savepoint::Set => "SAVEPOINT ladle",
            Savepoint::Undo => "ROLLBACK TO SAVEPOINT ladle",
            Savepoint::Release => "RELEASE SAVEPOINT ladle",
        };
        self.run(sql)
    }

    /// The planner's guess at how many rows a statement gives, and whether it is good enough to cut by.
    fn estimate(&mut self, _select: &str) -> Result<Option<(u64, bool)>> {
        Ok(None)
    }

    /// Whether a number that is compared with this key must be bare. Quoted, MySQL would compare them as floats.
    /// But bare, PostgreSQL would compare it with a `real` as a double.
    fn compares_with_numbers(&mut self, key: &str, relation: &str) -> Result<bool> {
        let kind = self.split_key(&format!("SELECT {key} FROM {relation}"))?.kind;
        Ok(kind.is_number() && kind != ColumnType::Float32)
    }

    /// Runs statements in turn, in one request where the connection can, and gives all their rows.
    fn rows_of_all(&mut self, statements: &[String]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for statement in statements {
            rows.extend(self.rows(statement)?);
        }
        Ok(rows)
    }

    /// Runs a statement for its effect.
    fn run(&mut self, sql: &str) -> Result<()> {
        self.rows(sql)?;
        Ok(())
    }

    /// Empty if the statement gives no row.
    fn first_row(&mut self, sql: &str) -> Result<Row> {
        Ok(self.rows(sql)?.into_iter().next().unwrap_or_default())
    }
}

/// A table that exists, with its names as the database spells them.
#[derive(Debug, Clone)]
pub struct Table {
    pub schema: String,
    pub name: String,
    /// The schema and the name, quoted for a statement.
    pub sql: String,
}

impl Table {
    /// An empty schema leaves the choice to the database.
    pub fn new(session: &dyn Session, schema: &str, name: &str) -> Self {
        let place = if schema.is_empty() { String::new() } else { session.quote_name(schema) + "." };
        let sql = place + &session.quote_name(name);
        Self { schema: schema.to_owned(), name: name.to_owned(), sql }
    }

    pub fn find(session: &mut dyn Session, wanted: &TableName) -> Result<Self> {
        let place = wanted.schema.as_ref().map(|schema| format!(" in schema {}", quoted(schema))).unwrap_or_default();
        Self::look_for(session, wanted)?.ok_or_else(|| {
            Error::database(format!(
                "table {} does not exist{place}. Check its name, its schema, the database, and that this user may see it",
                quoted(&wanted.name)
            ))
        })
    }

    pub fn look_for(session: &mut dyn Session, wanted: &TableName) -> Result<Option<Self>> {
        let unquoted = |name: &str| name.trim().trim_matches(['"', '`', '[', ']']).to_owned();
        let mut readings = vec![
            (wanted.schema.clone(), wanted.name.clone()),
            (wanted.schema.as_deref().map(unquoted), unquoted(&wanted.name)),
        ];
        if wanted.schema.is_none()
            && let Some((schema, name)) = wanted.name.split_once('.')
        {
            readings.push((Some(unquoted(schema)), unquoted(name)));
        }
        readings.dedup();
        for (schema, name) in readings {
            let mut found = session.tables_named(schema.as_deref(), &name)?;
            let schemas: Vec<_> = found.iter().map(|row| text(row, 0).to_owned()).collect();
            let has_several_schemas = schemas.windows(2).any(|pair| pair[0] != pair[1]);
            if has_several_schemas && let Some(schema) = schema {
                found.retain(|row| text(row, 0) == schema);
            }
            // Of tables with one spelling in several schemas, the nearest counts.
            let has_one_spelling = !found.is_empty() && found.iter().all(|row| text(row, 1) == text(&found[0], 1));
            let chosen =
                if has_one_spelling { Some(0) } else { find_name(found.iter().map(|row| text(row, 1)), &name) };
            if let Some(index) = chosen {
                return Ok(Some(Self::new(session, text(&found[index], 0), text(&found[index], 1))));
            }
        }
        Ok(None)
    }

    pub fn at(session: &dyn Session, (schema, name): &Place) -> Self {
        Self::new(session, schema, name)
    }

    pub fn place(&self) -> Place {
        (self.schema.clone(), self.name.clone())
    }

    /// One that has only its names yet.
    pub fn definition(&self) -> Definition {
        Definition { schema: self.schema.clone(), name: self.name.clone(), ..Definition::default() }
    }

    /// How a message names the table.
    pub fn title(&self) -> String {
        format!("table {}", self.name.escape_debug())
    }
}

/// A name in the standard's double quotes.
pub fn double_quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A database's message on one line, whatever values it quotes.
pub fn one_line(message: &str) -> String {
    let shown = |letter: char| if letter.is_control() { letter.escape_debug().to_string() } else { letter.to_string() };
    message.trim_end().chars().take(2000).map(shown).collect()
}

/// The numbers in a declared type such as `decimal(12, 4)`.
pub fn type_arguments(declared: &str) -> Vec<i64> {
    let inside = declared.split(['(', ')']).nth(1).unwrap_or_default();
    inside.split(',').filter_map(|number| number.trim().parse().ok()).collect()
}

/// The type of a column that is declared as `decimal(p)` or `decimal(p, s)`.
pub fn declared_decimal(declared: &str) -> ColumnType {
    match type_arguments(declared)[..] {
        [precision] => ColumnType::decimal(precision, 0),
        [precision, scale] => ColumnType::decimal(precision, scale),
        _ => ColumnType::BigDecimal,
    }
}

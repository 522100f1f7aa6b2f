//! The table in which a target database keeps the checkpoints of jobs, so that they commit with the rows.
//!
//! While a run commits, a row there also proves that it has.

use serde::{Deserialize, Serialize};

use super::{NewColumn, NewTable, Tables};
use crate::connectors::shared::sql::config::TableName;
use crate::connectors::shared::sql::{Table, text};
use crate::data::definition::DeclaredColumn;
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;
use crate::data::table_checkpoint::{Stream, TableCheckpoint};

pub const CHECKPOINT_TABLE: &str = "ladle_checkpoints";

pub struct Checkpoints {
    pub table: Table,
    pub exists: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct LastLoad {
    /// Stands for the source, the table and the filter, if it had a watermark.
    pub source: Option<u64>,
    pub columns: Vec<(String, ColumnType)>,
    /// The columns that only earlier loads have filled, and that may still hold their values.
    pub dropped: Vec<String>,
}

impl LastLoad {
    pub fn filled_columns(self) -> Vec<String> {
        self.columns.into_iter().map(|(name, _)| name).chain(self.dropped).collect()
    }
}

impl Checkpoints {
    pub fn in_schema(database: &mut dyn Tables, schema: &str) -> Result<Self> {
        let name = TableName { schema: Some(schema.to_owned()), name: CHECKPOINT_TABLE.to_owned() };
        let exists = Table::look_for(database, &name)?.is_some();
        Ok(Self { table: Table::new(database, schema, CHECKPOINT_TABLE), exists })
    }

    pub fn create(&mut self, database: &mut dyn Tables) -> Result<()> {
        let column = |name: &str, length: Option<usize>| NewColumn {
            name: name.to_owned(),
            kind: ColumnType::Text,
            source: DeclaredColumn { length, is_required: true, ..DeclaredColumn::default() },
            is_native: false,
            key_width: if length.is_some() { 2 } else { 0 },
        };
        let table = NewTable {
            table: self.table.clone(),
            columns: vec![column("target", Some(255)), column("source", Some(32)), column("checkpoint", None)],
            primary_key: vec!["target".to_owned(), "source".to_owned()],
            indexes: Vec::new(),
            references: Vec::new(),
            label: "Where the next run of each Ladle job starts".to_owned(),
        };
        let created = database.create(&table).and_then(|()| database.add_indexes(&table));
        created.map_err(|error| {
            error.within(format_args!("cannot create {CHECKPOINT_TABLE}, for the job's checkpoints"))
        })?;
        self.exists = true;
        Ok(())
    }

    pub fn read(&self, database: &mut dyn Tables, target: &Table, stream: &Stream) -> Result<Option<TableCheckpoint>> {
        if !self.exists {
            return Ok(None);
        }
        let relation = self.row(database, &name_of(target), &source_of(stream));
        let Some(row) = database.rows(&format!("SELECT c.checkpoint FROM {relation}"))?.pop() else { return Ok(None) };
        serde_json::from_str(text(&row, 0)).map_err(|cause| {
            Error::database(format!("the checkpoint of {} is damaged: {cause}", target.title()))
                .and(format_args!("Delete its row from {CHECKPOINT_TABLE}"))
        })
    }

    pub fn read_all(&self, database: &mut dyn Tables, target: &Table) -> Result<Vec<TableCheckpoint>> {
        if !self.exists {
            return Ok(Vec::new());
        }
        let target = database.quote_text(&name_of(target));
        let rows =
            database.rows(&format!("SELECT c.checkpoint FROM {} AS c WHERE c.target = {target}", self.table.sql))?;
        // The other rows are notes.
        Ok(rows.iter().filter_map(|row| serde_json::from_str(text(row, 0)).ok()).collect())
    }

    pub fn write(&self, database: &mut dyn Tables, target: &Table, checkpoint: &TableCheckpoint) -> Result<()> {
        let (target, source) = (name_of(target), source_of(&checkpoint.stream));
        self.delete(database, &target, Some(&source))?;
        self.insert(database, [&target, &source, &serde_json::to_string(checkpoint).map_err(Error::internal)?])
    }

    /// The fingerprint of the masks under which a table's rows were written.
    pub fn masks(&self, database: &mut dyn Tables, target: &Table) -> Result<Option<String>> {
        self.note(database, target, MASKS)
    }

    pub fn set_masks(&self, database: &mut dyn Tables, target: &Table, fingerprint: Option<&str>) -> Result<()> {
        self.set_note(database, target, MASKS, fingerprint)
    }

    /// That of the last load whose values depended on one.
    pub fn time_zone(&self, database: &mut dyn Tables, target: &Table) -> Result<Option<String>> {
        self.note(database, target, TIME_ZONE)
    }

    pub fn set_time_zone(&self, database: &mut dyn Tables, target: &Table, zone: &str) -> Result<()> {
        self.set_note(database, target, TIME_ZONE, Some(zone))
    }

    /// `None` if no job has added or changed rows since the table was made or replaced.
    pub fn last_load(&self, database: &mut dyn Tables, target: &Table) -> Result<Option<LastLoad>> {
        Ok(self.note(database, target, LAST_LOAD)?.and_then(|note| serde_json::from_str(&note).ok()))
    }

    pub fn set_last_load(&self, database: &mut dyn Tables, target: &Table, load: &LastLoad) -> Result<()> {
        self.set_note(database, target, LAST_LOAD, Some(&serde_json::json!(load).to_string()))
    }

    /// Whether its source had no rows at its checkpoint. Otherwise somebody has emptied it since.
    pub fn was_left_empty(&self, database: &mut dyn Tables, target: &Table) -> Result<bool> {
        Ok(self.note(database, target, EMPTY)?.is_some())
    }

    pub fn note_if_empty(&self, database: &mut dyn Tables, target: &Table) -> Result<()> {
        let note = if database.has_rows(&target.sql)? { None } else { Some("true") };
        self.set_note(database, target, EMPTY, note)
    }

    fn note(&self, database: &mut dyn Tables, target: &Table, topic: &str) -> Result<Option<String>> {
        if !self.exists {
            return Ok(None);
        }
        let relation = self.row(database, &name_of(target), topic);
        Ok(database.rows(&format!("SELECT c.checkpoint FROM {relation}"))?.pop().map(|row| text(&row, 0).to_owned()))
    }

    fn set_note(&self, database: &mut dyn Tables, target: &Table, topic: &str, note: Option<&str>) -> Result<()> {
        if !self.exists {
            return Ok(());
        }
        let target = name_of(target);
        self.delete(database, &target, Some(topic))?;
        note.map_or(Ok(()), |note| self.insert(database, [&target, topic, note]))
    }

    /// For a table whose rows are all gone.
    pub fn forget(&self, database: &mut dyn Tables, target: &Table) -> Result<()> {
        if self.exists { self.delete(database, &name_of(target), None) } else { Ok(()) }
    }

    pub fn add_proof(&self, database: &mut dyn Tables, run: &str) -> Result<()> {
        self.insert(database, [PROOF, run, "{}"])
    }

    pub fn has_proof(&self, database: &mut dyn Tables, run: &str) -> Result<bool> {
        Ok(self.exists && database.has_rows(&self.row(database, PROOF, run))?)
    }

    pub fn remove_proof(&self, database: &mut dyn Tables, run: &str) -> Result<()> {
        if self.exists { self.delete(database, PROOF, Some(run)) } else { Ok(()) }
    }

    fn row(&self, database: &dyn Tables, target: &str, source: &str) -> String {
        let [target, source] = [target, source].map(|value| database.quote_text(value));
        format!("{} AS c WHERE c.target = {target} AND c.source = {source}", self.table.sql)
    }

    fn insert(&self, database: &mut dyn Tables, values: [&str; 3]) -> Result<()> {
        let values = values.map(|value| database.quote_text(value)).join(", ");
        database.run(&format!("INSERT INTO {} VALUES ({values})", self.table.sql))
    }

    /// MySQL would lock the gap where no row is, and hold up other jobs until the commit.
    fn delete(&self, database: &mut dyn Tables, target: &str, source: Option<&str>) -> Result<()> {
        let [target_name, source_name] = ["target", "source"].map(|name| database.quote_name(name));
        let rows = format!("{} WHERE {target_name} = {}", self.table.sql, database.quote_text(target));
        for row in database.rows(&format!("SELECT {source_name} FROM {rows}"))? {
            if source.is_none_or(|source| source == text(&row, 0)) {
                database
                    .run(&format!("DELETE FROM {rows} AND {source_name} = {}", database.quote_text(text(&row, 0))))?;
            }
        }
        Ok(())
    }
}

/// Stands in the place of a table's name, which always has a dot.
const PROOF: &str = "run";
/// These stand in the place of a source's hash.
const MASKS: &str = "masks";
const TIME_ZONE: &str = "time zone";
const EMPTY: &str = "empty";
const LAST_LOAD: &str = "last load";

fn name_of(table: &Table) -> String {
    format!("{}.{}", table.schema, table.name)
}

fn source_of(stream: &Stream) -> String {
    format!("{:016x}", stream.source)
}

//! Imports and exports of the scratch table, through files of CSV and the engine that every job uses.

use std::fs;
use std::num::NonZeroU16;
use std::sync::Arc;

use tempfile::TempDir;

use super::Value;
use crate::connectors::shared::sql::type_matrix::{ID, ScratchTable, VALUE};
use crate::data::error::{Error, Result, quoted};
use crate::data::yarn::Executor;
use crate::engine::{self, RunContext, Site};
use crate::formats::options::{FileFormat, WriteOptions};
use crate::job::{Checkpoint, Endpoint, Job, Mode, Settings, Table};

const CSV: FileFormat = FileFormat::Csv { delimiter: ',' };

/// A row of the scratch table.
#[derive(Clone)]
pub struct Sample {
    pub id: usize,
    pub value: Value,
}

pub struct Transfers<'a> {
    database: Endpoint,
    table: String,
    time_zone: String,
    pub context: &'a RunContext,
    site: &'a dyn Site,
}

fn storage_error(error: std::io::Error) -> Error {
    Error::storage(format!("cannot use a temporary folder: {error}. Check TMPDIR")).with_source(error)
}

fn endpoint_of(folder: &TempDir) -> Endpoint {
    let url = Some(format!("file://{}", folder.path().display()));
    Endpoint { url, settings: Settings::of(&WriteOptions::of(CSV)), ..Endpoint::default() }
}

impl<'a> Transfers<'a> {
    pub fn new(table: &ScratchTable, time_zone: String, context: &'a RunContext, site: &'a dyn Site) -> Self {
        let database = Endpoint { schema: table.name.schema.clone(), ..table.database.to_endpoint() };
        Self { database, table: table.name.name.clone(), time_zone, context, site }
    }

    /// With a key, it is an upsert.
    pub fn export(&self, samples: &[Sample], key: Option<&str>) -> Result<()> {
        let folder = TempDir::new().map_err(storage_error)?;
        let mut text = format!("{ID},{VALUE}\n");
        for Sample { id, value } in samples {
            let field = value.as_ref().map(|value| format!("\"{}\"", value.replace('"', "\"\"")));
            text += &format!("{id},{}\n", field.unwrap_or_default());
        }
        fs::write(folder.path().join(&self.table), text).map_err(storage_error)?;
        let mode = if key.is_some() { Mode::Upsert } else { Mode::Append };
        let table = Table { mode: Some(mode), key: key.map(str::to_owned).into_iter().collect(), ..Table::default() };
        self.run(endpoint_of(&folder), self.database.clone(), table)
    }

    pub fn import(&self, filter: Option<String>) -> Result<Vec<Sample>> {
        let folder = TempDir::new().map_err(storage_error)?;
        let table = Table { mode: Some(Mode::Create), filter, ..Table::default() };
        self.run(self.database.clone(), endpoint_of(&folder), table)?;
        let mut samples = Vec::new();
        for entry in fs::read_dir(folder.path().join(&self.table)).map_err(storage_error)? {
            let path = entry.map_err(storage_error)?.path();
            if path.extension().is_some_and(|extension| extension == "csv") {
                samples.extend(samples_of(&fs::read_to_string(path).map_err(storage_error)?)?);
            }
        }
        Ok(samples)
    }

    /// It accepts no loss, whatever the site's settings say.
    fn run(&self, source: Endpoint, target: Endpoint, table: Table) -> Result<()> {
        let mut job = Job {
            source,
            target,
            tables: vec![Table { name: self.table.clone(), ..table }],
            time_zone: Some(self.time_zone.clone()),
            executor: Some(Executor::Local),
            ..Job::default()
        };
        job.parallelism.splits = NonZeroU16::MIN;
        job.safeguards.manifest = false;
        let spec = engine::resolve(&job, &job.tables[0], &Checkpoint::default(), self.site)?;

        // A run that fails leaves its control stopped.
        let context = self.context.with_new_control();
        let control = Arc::clone(&context.control);
        let _passes_on_a_stop = self.context.control.on_stop(move || control.stop())?;
        engine::plan(&spec, &context)?.run(None)?;
        Ok(())
    }
}

/// Reads a header, and rows of an id and a value.
fn samples_of(text: &str) -> Result<Vec<Sample>> {
    let mut is_in_quotes = false;
    let ends_a_row = move |letter: char| {
        is_in_quotes ^= letter == '"';
        letter == '\n' && !is_in_quotes
    };
    let sample = |row: &str| {
        let (id, field) = row.split_once(',')?;
        let value = match field.strip_prefix('"') {
            Some(rest) => Some(rest.strip_suffix('"')?.replace("\"\"", "\"")),
            None if field.is_empty() => None,
            None => Some(field.to_owned()),
        };
        Some(Sample { id: id.parse().ok()?, value })
    };
    let rows = text.split_terminator(ends_a_row).skip(1);
    rows.map(|row| sample(row).ok_or_else(|| Error::internal(format!("{} is no row of CSV", quoted(row))))).collect()
}

//! Reads Avro, whoever wrote it, by its own schema or through that of a table.

use std::io;

use serde_json::Value;

use super::container::Header;
use super::field_of;
use super::nested::{self, NestedBuilder};
use super::rows::{ColumnBuilder, skip};
use super::schema::Annotations;
use super::types::{Flat, RecordField, Schema};
use crate::data::batch::BATCH_BYTES;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::ColumnType;
use crate::formats::Input;
use crate::formats::codecs::damaged;
use crate::formats::options::FileFormat;
use crate::formats::records::{Calendar, EachBatch, Field, Layout, MAX_BATCH_ROWS, Meaning, RecordFile};
use crate::formats::values::Zone;

/// Rows of only `null` take no bytes, so nothing else bounds how many a damaged block declares.
const MAX_EMPTY_ROWS: u64 = 1 << 24;

/// Where the values of one of the layout's columns come from.
enum Source {
    Field(usize),
    /// The same value in every row, in a type of the table's schema.
    Default(Flat, Vec<u8>),
    /// A field of the table's schema that the file lacks, and that has no default.
    Missing,
}

pub struct AvroFile {
    input: Input,
    header: Header,
    schema: Schema,
    tables_schema: Schema,
    layout: Layout,
    sources: Vec<Source>,
}

fn failed(input: &Input, error: io::Error) -> Error {
    input.read_failed_in("as Avro", error)
}

impl AvroFile {
    pub fn open(input: &Input) -> Result<Self> {
        let header = Header::read(input).map_err(|error| failed(input, error))?;
        let json: Value =
            serde_json::from_str(header.notes.get("avro.schema").unwrap_or_default()).map_err(|error| {
                input.failed(format_args!("as Avro: its schema is not valid JSON: {error}")).with_source(error)
            })?;
        let schema = Schema::parse(&json).map_err(|reason| input.failed(format_args!("as Avro: {reason}")))?;
        let annotations = Annotations(json);
        let unnoted = unnoted_calendar(&annotations);
        let plain = |id: usize| field_of(&schema.types[id], &header.notes, unnoted);
        let column = |field: &RecordField| {
            let nested = |name| {
                let keys = std::iter::once(ColumnType::Text.into());
                let leaves = keys.chain(nested::leaves(&schema, field.id).into_iter().map(plain)).collect();
                Meaning::Nested { name, leaves, dimensions: nested::dimensions(&schema, field.id) }.into()
            };
            (field.name.clone(), Ok(schema.flat(field.id).map_or_else(nested, |flat| plain(flat.id))))
        };
        let codec = if header.codec == Compression::Xz { Compression::Deflate } else { header.codec };
        let mut layout = Layout::new(schema.fields.iter().map(column).collect(), FileFormat::Avro, codec);
        if !annotations.has_exact_types() {
            layout.has_millis = true;
            if !layout.kinds().any(ColumnType::is_temporal) {
                layout.format = FileFormat::sqoop_avro(layout.sqoops_decimals());
            }
        }
        layout.annotations = annotations;
        let sources = (0..schema.fields.len()).map(Source::Field).collect();
        Ok(Self { input: input.clone(), header, schema, tables_schema: Schema::default(), layout, sources })
    }

    /// Gives the file the fields of a table's schema, by Avro's rules of resolution.
    pub fn through(self, table: &Schema) -> Self {
        let unnoted = unnoted_calendar(&self.layout.annotations);
        let mut columns = Vec::new();
        let mut sources = Vec::new();
        for wanted in &table.fields {
            let flat = table.flat(wanted.id);
            let tables = |calendar| flat.map(|flat| field_of(&table.types[flat.id], &self.header.notes, calendar));
            let (source, field) = match self.position_of(wanted, table) {
                Some(index) => (Source::Field(index), resolved(self.layout.fields[index].clone(), tables(unnoted))),
                None => {
                    let default = flat.ok().zip(wanted.json.get("default"));
                    let default = default.and_then(|(flat, json)| Some((flat, table.encode_default(flat, json)?)));
                    (default.map_or(Source::Missing, |(flat, bytes)| Source::Default(flat, bytes)), tables(unnoted))
                }
            };
            columns.push((wanted.name.clone(), field));
            sources.push(source);
        }
        let layout = Layout::new(columns, self.layout.format.clone(), self.layout.compression);
        Self {
            layout: Layout { has_millis: self.layout.has_millis, ..layout },
            sources,
            tables_schema: table.clone(),
            ..self
        }
    }

    /// By its name, by an alias, or else in another letter case, which a Metastore does not keep.
    fn position_of(&self, wanted: &RecordField, table: &Schema) -> Option<usize> {
        let names = &self.layout.names;
        let exactly = |wanted: &str| names.iter().position(|name| name == wanted);
        let mut aliases = wanted.json["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_free = |name: &String| table.fields.iter().all(|field| field.name != *name);
        exactly(&wanted.name)
            .or_else(|| aliases.find_map(exactly))
            .or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(&wanted.name) && is_free(name)))
    }

    fn plan(&self, fields: &[usize]) -> Result<Plan<'_>> {
        let mut plan =
            Plan { builders: Vec::new(), takers: vec![Vec::new(); self.schema.fields.len()], defaults: Vec::new() };
        for (place, field) in fields.iter().enumerate() {
            plan.builders.push(match &self.sources[*field] {
                Source::Field(index) => {
                    plan.takers[*index].push(place);
                    let id = self.schema.fields[*index].id;
                    match self.schema.flat(id) {
                        Ok(flat) => Builder::Plain(ColumnBuilder::new(&self.schema, flat)),
                        Err(_) => Builder::Nested(NestedBuilder::new(&self.schema, id)),
                    }
                }
                Source::Default(flat, bytes) => {
                    plan.defaults.push((place, bytes));
                    Builder::Plain(ColumnBuilder::new(&self.tables_schema, *flat))
                }
                Source::Missing => {
                    return Err(self.input.failed(format_args!(
                        "it lacks the field {}, for which the table's Avro schema has no valid default. Give it one",
                        quoted(&self.layout.names[*field])
                    )));
                }
            });
        }
        Ok(plan)
    }
}

fn unnoted_calendar(annotations: &Annotations) -> Calendar {
    if annotations.has_exact_types() { Calendar::Gregorian } else { Calendar::LikelyGregorian }
}

/// The table's schema tells what a value means only where the file's does not.
fn resolved(own: Result<Field, &'static str>, tables: Result<Field, &'static str>) -> Result<Field, &'static str> {
    let own = own?;
    let tables = tables?;
    let says_more = match (&own.meaning, &tables.meaning) {
        (Meaning::Plain(ColumnType::Binary), Meaning::Decimal { .. }) => true,
        (Meaning::Plain(kind), _) => kind.is_integer() && tables.bare.is_some_and(ColumnType::is_integer),
        _ => false,
    };
    Ok(if says_more { tables } else { own })
}

enum Builder<'a> {
    Plain(ColumnBuilder),
    Nested(NestedBuilder<'a>),
}

impl Builder<'_> {
    #[inline]
    fn add(&mut self, rest: &mut &[u8], batch_bytes: &mut usize) -> io::Result<()> {
        match self {
            Self::Plain(builder) => builder.add(rest, batch_bytes),
            Self::Nested(builder) => builder.add(rest, batch_bytes),
        }
    }
}

struct Plan<'a> {
    builders: Vec<Builder<'a>>,
    /// For each field of the file, the builders that get its values.
    takers: Vec<Vec<usize>>,
    defaults: Vec<(usize, &'a [u8])>,
}

impl Plan<'_> {
    fn add_row(&mut self, schema: &Schema, rest: &mut &[u8], batch_bytes: &mut usize) -> io::Result<()> {
        for (field, takers) in schema.fields.iter().zip(&self.takers) {
            let start = *rest;
            if takers.is_empty() {
                skip(schema, field.id, rest, 0)?;
            }
            for place in takers {
                *rest = start;
                self.builders[*place].add(rest, batch_bytes)?;
            }
        }
        for (place, mut default) in self.defaults.iter().copied() {
            self.builders[place].add(&mut default, batch_bytes)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> io::Result<Vec<arrow_array::ArrayRef>> {
        let finish = |builder: &mut Builder| match builder {
            Builder::Plain(builder) => Ok(builder.finish()),
            Builder::Nested(builder) => builder.finish(),
        };
        self.builders.iter_mut().map(finish).collect()
    }
}

impl RecordFile for AvroFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read(&self, fields: &[usize], _zone: &Zone, each: EachBatch) -> Result<()> {
        let failed = |error| failed(&self.input, error);
        let mut plan = self.plan(fields)?;
        let mut blocks = self.header.blocks(&self.input);
        let mut rows = 0;
        let mut bytes = 0;
        while let Some((count, block)) = blocks.next().map_err(failed)? {
            if block.is_empty() && count > MAX_EMPTY_ROWS {
                return Err(failed(damaged("an empty block declares millions of rows")));
            }
            let mut rest = &block[..];
            for _ in 0..count {
                plan.add_row(&self.schema, &mut rest, &mut bytes).map_err(failed)?;
                rows += 1;
                if bytes >= BATCH_BYTES || rows == MAX_BATCH_ROWS {
                    each(plan.finish().map_err(failed)?, rows)?;
                    rows = 0;
                    bytes = 0;
                }
            }
            if !rest.is_empty() {
                return Err(failed(damaged("a block holds more than the rows that it declares")));
            }
        }
        if rows > 0 { each(plan.finish().map_err(failed)?, rows) } else { Ok(()) }
    }
}

//! Reads a file of a table as Hive would: a column that the file lacks is NULL.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};

use super::lazy_text::LazyText;
use super::rcfile::RcReader;
use super::{Container, HiveColumn, HiveType, Storage, lazy_binary};
use crate::formats::input::{Content, Packing};
use crate::formats::records::{self, RecordFile};
use crate::formats::sequence::{SequenceReader, damaged};
use crate::formats::values::calendar::{DAY, Day};
use crate::formats::values::cells::{Cells, Span};
use crate::formats::values::millis::FIRST_GREGORIAN_DAY;
use crate::formats::values::{Conventions, Undecoded, Zone};
use crate::formats::{Decoding, Input};
use crate::model::batch::{BATCH_BYTES, Batch, Deliver, MAX_ROW_BYTES, Origin};
use crate::model::error::{Error, Result};
use crate::model::schema::{Column, ColumnType};
use crate::model::spec::FileFormat;
use crate::model::writable::take_field;

/// Delivers the `wanted` ones of the table's columns, in Hive's types.
pub fn read(
    input: &Input,
    storage: &Storage,
    table: &[HiveColumn],
    wanted: &[usize],
    conventions: &Conventions,
    deliver: Deliver,
) -> Result<()> {
    let container = storage.container()?;
    let columns = wanted.iter().map(|index| table[*index].column()).collect::<Result<Vec<_>>>()?;
    let kinds = wanted.iter().map(|index| table[*index].hive_type()).collect::<Result<_>>()?;
    let text = storage.text_of_values()?;
    let mut rows = Rows {
        input,
        columns: &columns,
        kinds,
        text,
        wanted,
        width: table.len(),
        conventions,
        spans: Vec::new(),
        before: 0,
        deliver,
    };
    let misplaced = || input.failed("it is not in the format of its table");
    match container {
        _ if input.file.length() == 0 => Ok(()),
        Container::Sequence => rows.read_sequence(),
        Container::RcText | Container::RcBinary => rows.read_groups(),
        Container::Text => match input.content()? {
            Content::Text(packing @ Packing::Codec(_)) => rows.read_lines(packing, storage.skipped_lines()),
            _ => Err(misplaced()),
        },
        _ => match input.content()? {
            Content::Records(file) => {
                let by_place =
                    storage.is_on("parquet.column.index.access") || storage.is_on("orc.force.positional.evolution");
                rows.read_records(file.as_ref(), by_place)
            }
            _ => Err(misplaced()),
        },
    }
}

struct Rows<'a> {
    input: &'a Input,
    columns: &'a [Column],
    kinds: Vec<HiveType>,
    text: Option<LazyText>,
    wanted: &'a [usize],
    width: usize,
    conventions: &'a Conventions,
    spans: Vec<Span>,
    before: u64,
    deliver: Deliver<'a>,
}

impl Rows<'_> {
    fn is_full(&self, bytes: usize) -> bool {
        bytes + self.spans.len() * size_of::<Span>() >= BATCH_BYTES
    }

    fn add_line(&mut self, line: &[u8], buffer: &mut Vec<u8>) {
        let (start, first) = (buffer.len(), self.spans.len());
        buffer.extend_from_slice(line);
        self.text.iter().for_each(|text| text.cut(buffer, start, self.width, &mut self.spans));
        self.wanted.iter().for_each(|index| self.spans.push(self.spans[first + index]));
        self.spans.drain(first..first + self.width);
    }

    fn hand_on(&mut self, buffer: &[u8]) -> Result<()> {
        let Self { columns, kinds, text, conventions, spans, .. } = self;
        let text = &*text;
        let decode = |index: usize, cells: Cells| match text {
            Some(text) => text.decode(cells, &columns[index], conventions),
            None => lazy_binary::decode(cells, kinds[index], &mut conventions.losses.tally(&columns[index].name)),
        };
        if !spans.is_empty() {
            Undecoded { buffer, spans, columns }.deliver(
                &Origin::rows(&self.input.url, self.before),
                conventions,
                &decode,
                self.deliver,
            )?;
        }
        self.before += (self.spans.drain(..).len() / self.columns.len()) as u64;
        Ok(())
    }

    fn read_lines(&mut self, packing: Packing, [mut header, footer]: [u64; 2]) -> Result<()> {
        if footer > 0 {
            return Err(Error::invalid("the table has skip.footer.line.count, which Ladle lacks"));
        }
        let (mut text, mut piece, mut buffer) = (BufReader::new(self.input.text(packing)?), Vec::new(), Vec::new());
        loop {
            piece.clear();
            let read = (&mut text).take(MAX_ROW_BYTES as u64).read_until(b'\n', &mut piece);
            match read.map_err(|error| self.input.unpacking_failed(packing, &error))? {
                0 => return self.hand_on(&buffer),
                MAX_ROW_BYTES => {
                    return Err(self.input.failed(format_args!("a line is longer than {} MiB", MAX_ROW_BYTES >> 20)));
                }
                _ => {}
            }
            let lines = piece.strip_suffix(b"\n").unwrap_or(&piece);
            for line in lines.strip_suffix(b"\r").unwrap_or(lines).split(|byte| *byte == b'\r') {
                match header.checked_sub(1) {
                    Some(left) => header = left,
                    None => self.add_line(line, &mut buffer),
                }
                if self.is_full(buffer.len()) {
                    self.hand_on(&std::mem::take(&mut buffer))?;
                }
            }
        }
    }

    fn read_sequence(&mut self) -> Result<()> {
        let (input, mut buffer) = (self.input, Vec::new());
        let failed = |error| input.unpacking_failed(Packing::Sequence, &error);
        let mut file = SequenceReader::open(input.stream(0, input.file.best_read_bytes())).map_err(failed)?;
        let is_text = file.classes[1] == "org.apache.hadoop.io.Text";
        if !is_text && file.classes[1] != "org.apache.hadoop.io.BytesWritable" {
            return Err(input.failed("its values are not lines of text"));
        }
        loop {
            let add = |_: &[u8], mut value: &[u8]| {
                let line = if is_text { take_field(&mut value) } else { value.get(4..) };
                line.map(|line| self.add_line(line, &mut buffer)).ok_or_else(damaged)
            };
            if !file.advance(add).map_err(failed)? {
                return self.hand_on(&buffer);
            } else if self.is_full(buffer.len()) {
                self.hand_on(&std::mem::take(&mut buffer))?;
            }
        }
    }

    fn read_groups(&mut self) -> Result<()> {
        let input = self.input;
        let failed = |error: io::Error| input.failed(format_args!("as an RCFile: {error}"));
        let mut file = RcReader::open(input.stream(0, input.file.best_read_bytes())).map_err(failed)?;
        while let Some(mut group) = file.next_group(self.wanted).map_err(failed)? {
            for row in 1..=group.rows {
                group.next_row(&mut self.spans).map_err(failed)?;
                if self.is_full(0) || row == group.rows {
                    self.hand_on(&group.bytes)?;
                }
            }
        }
        Ok(())
    }

    fn read_records(&mut self, file: &dyn RecordFile, by_place: bool) -> Result<()> {
        let layout = file.layout();
        // Hive 1 gave ORC no names.
        let by_place = by_place || layout.names.iter().all(|name| name.starts_with("_col"));
        let named = |(column, index): (&Column, &usize)| Column {
            name: layout.names.get(*index).filter(|_| by_place).unwrap_or(&column.name).clone(),
            ..column.clone()
        };
        let zone = layout.clock.zone.as_deref().map_or_else(|| Ok(self.conventions.zone.clone()), Zone::named)?;
        let conventions = Conventions { zone: zone.clone(), ..self.conventions.clone() };
        let mut decoding = Decoding::new(&FileFormat::Parquet, &conventions)?;
        decoding.columns = self.columns.iter().zip(self.wanted).map(named).collect();
        // Such an instant only stands for a wall clock, so nothing is lost in the hour that a clock repeats.
        for column in decoding.columns.iter_mut().filter(|column| column.kind == ColumnType::Timestamp) {
            if layout.find(&column.name).is_some_and(|index| layout.kinds[index] == Ok(ColumnType::TimestampTz)) {
                column.kind = ColumnType::TimestampTz;
            }
        }
        (decoding.added_columns, decoding.ignores_other_columns) =
            (decoding.columns.iter().map(|column| column.name.clone()).collect(), true);
        records::read(self.input, file, &decoding, &mut |batch| {
            let modern = |(array, column): (&ArrayRef, &Column)| {
                let array = wall_clocks(array, column.kind, &zone);
                if layout.clock.is_julian { from_julian(&array, column.kind) } else { array }
            };
            (self.deliver)(Batch { arrays: batch.arrays.iter().zip(self.columns).map(modern).collect(), ..batch })
        })
    }
}

fn wall_clocks(array: &ArrayRef, wanted: ColumnType, zone: &Zone) -> ArrayRef {
    match array.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(instants) if wanted == ColumnType::Timestamp && instants.timezone().is_some() => {
            Arc::new(instants.unary::<_, TimestampMicrosecondType>(|instant| zone.wall_clock(instant)))
        }
        _ => Arc::clone(array),
    }
}

/// By default Hive counts the days before October 1582 by the Julian calendar.
fn from_julian(array: &ArrayRef, kind: ColumnType) -> ArrayRef {
    let day = |days: i64| {
        (days < FIRST_GREGORIAN_DAY).then(|| Day::from_julian_days(days).to_days()).flatten().unwrap_or(days)
    };
    match kind {
        ColumnType::Date => {
            Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(|days| day(days.into()) as i32))
        }
        ColumnType::Timestamp => {
            let time =
                |micros: i64| micros.saturating_add((day(micros.div_euclid(DAY)) - micros.div_euclid(DAY)) * DAY);
            Arc::new(array.as_primitive::<TimestampMicrosecondType>().unary::<_, TimestampMicrosecondType>(time))
        }
        _ => Arc::clone(array),
    }
}

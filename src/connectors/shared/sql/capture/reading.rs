//! Decodes the records of a spool that count. No other version of a row is decoded, so none can fail the run.

use std::sync::Arc;

use super::changes::{Capture, Operation};
use super::history::{self, Widener};
use super::spool::{Block, Records};
use crate::connectors::{Environment, Reader, Reading};
use crate::data::batch::{Batch, Deliver, Origin};
use crate::data::error::Result;
use crate::data::memory::Hold;
use crate::data::schema::{Column, column_position};
use crate::formats::values::Undecoded;
use crate::formats::values::cells::Cells;

/// Each split becomes a file, so a small batch has only one.
const LEAST_SPLIT_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Rows,
    DeletedKeys,
}

#[derive(Clone)]
pub struct SpoolReader {
    pub capture: Arc<Capture>,
    pub table: usize,
    pub part: Part,
    /// As they are delivered, with any masks.
    pub columns: Vec<Column>,
    pub place: Arc<str>,
    pub environment: Environment,
    pub splits: usize,
}

impl SpoolReader {
    /// It has at most as many splits as before.
    pub fn into_reading(mut self) -> Reading {
        let bytes: usize = self.capture.spool.blocks(self.table).iter().map(|block| block.bytes).sum();
        self.splits = (bytes / LEAST_SPLIT_BYTES).clamp(1, self.splits);
        Reading {
            splits: vec![self.place.to_string(); self.splits],
            readers: (0..self.splits).map(|_| Box::new(self.clone()) as _).collect(),
            ..Reading::default()
        }
    }

    fn deliver_block(&self, block: &Block, records: &Records, rows: &mut u64, deliver: Deliver) -> Result<()> {
        let changes = &self.capture.tables[self.table];
        let codec_context = &self.environment.codec_context;
        let form = &changes.forms[block.form];
        let mut all = form.columns().to_vec();
        if changes.keeps_history {
            all.extend(history::added_columns());
        }
        let as_delivered = |position: &usize| codec_context.masks.column(&all[*position]);
        let positions = if changes.keeps_history {
            let is_kept = |column: Column| history::position(&self.columns, &column).is_some();
            Vec::from_iter((0..all.len()).filter(|position| as_delivered(position).is_some_and(is_kept)))
        } else {
            let positions = self.columns.iter().filter_map(|column| column_position(&all, &column.name));
            Vec::from_iter(positions.filter(|position| as_delivered(position).is_some()))
        };
        let read = Vec::from_iter(positions.iter().map(|position| all[*position].clone()));
        if read.is_empty() {
            return Ok(());
        }

        let mut spans = Vec::with_capacity(records.tags.len() * read.len());
        for (record, tag) in records.tags.iter().enumerate() {
            let is_a_key = *tag == Operation::Delete as u8 && !changes.keeps_history;
            if is_a_key == (self.part == Part::DeletedKeys) && !changes.void.contains(block.first + record as u64) {
                let of_record = records.spans(record);
                spans.extend(positions.iter().map(|position| of_record[*position]));
            }
        }
        if spans.is_empty() {
            return Ok(());
        }
        let decode = |index: usize, cells: Cells| match positions[index] {
            column if column < form.columns().len() => form.decode(column, cells, codec_context),
            _ => history::decode(&read[index], cells, codec_context),
        };
        let mut masked = Vec::from_iter(positions.iter().filter_map(as_delivered));
        if changes.keeps_history {
            masked = history::renamed(&masked, &self.columns);
        }
        let widener = (masked != self.columns).then(|| Widener::new(&masked, &self.columns, codec_context));
        let mut deliver = |batch: Batch| match &widener {
            Some(widener) => deliver(widener.apply(batch)?),
            None => deliver(batch),
        };
        let origin = Origin::rows(&self.place, *rows);
        *rows += (spans.len() / read.len()) as u64;
        Undecoded { buffer: &records.buffer, spans: &spans, columns: &read }.deliver(
            &origin,
            codec_context,
            &decode,
            &mut deliver,
        )
    }
}

impl Reader for SpoolReader {
    fn read(&mut self, split: usize, deliver: Deliver) -> Result<()> {
        let Capture { spool, tables, .. } = self.capture.as_ref();
        let changes = &tables[self.table];
        let blocks = spool.blocks(self.table);
        let [start, end] = [split, split + 1].map(|split| blocks.len() * split / self.splits);
        let mut records = Records::default();
        let mut hold = Hold::for_row(2);
        let mut rows = 0;
        for block in &blocks[start..end] {
            let has_deletes = changes.deletes.range_cardinality(block.first..block.first + block.records) > 0;
            if self.part == Part::DeletedKeys && !has_deletes {
                continue;
            }
            hold.resize(block.bytes)?;
            spool.read(block, changes.width(block.form), &mut records)?;
            self.deliver_block(block, &records, &mut rows, deliver)?;
        }
        Ok(())
    }
}

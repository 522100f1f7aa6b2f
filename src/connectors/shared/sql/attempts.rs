//! The rows that a task loads into the run's own table. Each bears the number of its attempt, so that the rows of an
//! attempt which did not count can be left there.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};

use crate::connectors::{Attempt, Load, Receipt, Writer};
use crate::data::batch::Batch;
use crate::data::error::Result;
use crate::formats::checksum;
use crate::formats::checksum::Checksum;

pub const COLUMN: &str = "ladle_attempt";

/// What follows FROM to give the rows that count.
pub fn rows_of(attempts: &[Attempt], table: &str) -> String {
    let numbers: Vec<_> = attempts.iter().map(|attempt| attempt.number.to_string()).collect();
    format!("{table} WHERE {COLUMN} IN ({})", numbers.join(", "))
}

pub struct AttemptLoad {
    /// Its last column is [`COLUMN`].
    pub load: Box<dyn Load>,
    pub attempt: u64,
}

impl Load for AttemptLoad {
    fn recovery_record(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    fn writer(&self, part: usize) -> Result<Box<dyn Writer + '_>> {
        let attempt = |batch: &Batch| Arc::new(Int64Array::from_value(self.attempt.cast_signed(), batch.rows)) as _;
        Ok(Numbering::boxed(self.load.writer(part)?, attempt))
    }

    fn prepare(&mut self, receipts: &[Receipt]) -> Result<()> {
        self.load.prepare(receipts)
    }

    fn commit(&mut self) -> Result<()> {
        self.load.commit()
    }

    fn abort(&mut self) -> Result<()> {
        self.load.abort()
    }
}

/// Gives each row one more column, with a number.
pub struct Numbering<'a, F> {
    writer: Box<dyn Writer + 'a>,
    numbers: F,
    /// The checksum of the rows without their number.
    checksum: Checksum,
}

impl<'a, F: Fn(&Batch) -> ArrayRef + Send + 'a> Numbering<'a, F> {
    pub fn boxed(writer: Box<dyn Writer + 'a>, numbers: F) -> Box<dyn Writer + 'a> {
        Box::new(Self { writer, numbers, checksum: Checksum::default() })
    }
}

impl<F: Fn(&Batch) -> ArrayRef + Send> Writer for Numbering<'_, F> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let mut numbered = batch.clone();
        numbered.arrays.push((self.numbers)(batch));
        self.writer.write(&numbered)?;
        self.checksum.add(checksum::of_rows(&batch.arrays, batch.rows));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Receipt> {
        let mut receipt = self.writer.finish()?;
        for file in &mut receipt.files {
            file.checksum = Some(self.checksum);
        }
        Ok(receipt)
    }
}

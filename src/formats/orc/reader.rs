//! Reads ORC, whoever wrote it.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::statistics::TypeStatistics;

use super::chunks::CheckedInput;
use crate::formats::Input;
use crate::formats::records::{EachBatch, Layout, RecordFile, batch_rows};
use crate::model::error::Result;
use crate::model::spec::{Compression, FileFormat};

pub struct OrcFile {
    input: Input,
    layout: Layout,
}

/// Also tells whether its old dates are in the Julian calendar.
fn open(input: &Input) -> Result<(ArrowReaderBuilder<CheckedInput>, bool)> {
    let damaged =
        |error: &dyn Display| input.failed(format_args!("as ORC: {error}. The file may be damaged or cut short"));
    let checked = CheckedInput::new(input).map_err(|error| damaged(&error))?;
    let is_julian = checked.is_julian;
    Ok((ArrowReaderBuilder::try_new(checked).map_err(|error| damaged(&error))?, is_julian))
}

impl OrcFile {
    pub fn open(input: &Input) -> Result<Self> {
        let (builder, is_julian) = open(input)?;
        let mut layout = Layout::new(&builder.schema(), FileFormat::Orc, Compression::Snappy);
        layout.clock.is_julian = is_julian;
        Ok(Self { input: input.clone(), layout })
    }
}

impl RecordFile for OrcFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read(&self, fields: &[usize], each: EachBatch) -> Result<()> {
        let (builder, _) = open(&self.input)?;
        let root = builder.file_metadata().root_data_type();
        let mask =
            ProjectionMask::roots(root, fields.iter().map(|field| root.children()[*field].data_type().column_index()));
        let statistics = builder.file_metadata().column_file_statistics();
        let earliest = |field: &usize| match statistics
            .get(root.children()[*field].data_type().column_index())?
            .type_statistics()?
        {
            TypeStatistics::Timestamp { min, min_utc, .. } => {
                Some(i128::from(*min.min(min_utc)) * 1_000_000).filter(|nanos| *nanos <= 0)
            }
            _ => None,
        };
        let earliest: Vec<_> = fields.iter().map(earliest).collect();
        let builder = builder.with_projection(mask);
        // As nanoseconds in 64 bits, years before 1677 and after 2262 would not fit.
        let widened = |field: &Arc<Field>| match field.data_type() {
            DataType::Timestamp(..) => Field::clone(field).with_data_type(DataType::Decimal128(38, 9)),
            _ => Field::clone(field),
        };
        let schema = Schema::new(builder.schema().fields().iter().map(widened).collect::<Vec<_>>());
        let mut batches = builder.with_schema(Arc::new(schema)).with_batch_size(batch_rows(256)).build();
        batches.try_for_each(|records| {
            let (schema, mut arrays, _) = records.map_err(|error| self.input.failed(error))?.into_parts();
            for (array, earliest) in arrays.iter_mut().zip(&earliest) {
                if let Some((times, earliest)) = array.as_primitive_opt::<Decimal128Type>().zip(*earliest) {
                    let mended = times.try_unary::<_, Decimal128Type, _>(|nanos| {
                        mend(nanos, earliest).ok_or_else(|| self.input.failed(AMBIGUOUS))
                    })?;
                    *array = Arc::new(mended.with_data_type(times.data_type().clone()));
                }
            }
            each(RecordBatch::try_new(schema, arrays).map_err(|error| self.input.failed(error))?)
        })
    }
}

const AMBIGUOUS: &str = "it may have times before 1970 with nanoseconds, which Ladle cannot read from ORC. Use Parquet";

/// Arrow's writer gives a time before 1970 a negative fraction. The reader takes that as unsigned, which adds a power
/// of two, and takes a second off. For whole microseconds the power is 2^64, and shows in the last digits.
fn mend(nanos: i128, earliest: i128) -> Option<i128> {
    const SECOND: i128 = 1_000_000_000;
    let original = |power: u32| Some(nanos - (1 << power)).filter(|time| (earliest - 3 * SECOND..0).contains(time));
    match original(64).filter(|time| time % 1000 == 0) {
        Some(time) => Some(if time < -SECOND { time + SECOND } else { time }),
        None => (nanos % 1000 == 0 || original(63).or(original(61)).is_none()).then_some(nanos),
    }
}

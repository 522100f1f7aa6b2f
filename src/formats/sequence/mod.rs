//! Hadoop's SequenceFile: Sqoop 2 puts lines of text in it, and Sqoop 1 the records of a generated class.

mod container;
mod format;
mod lines;
mod rows;

pub use container::{MAGIC, SequenceReader, SequenceWriter, damaged, read_number_from};
pub use format::SqoopSequence;
pub use lines::{LineReader, LineWriter};
pub use rows::read_rows;

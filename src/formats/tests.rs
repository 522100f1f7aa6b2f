//! What holds for every format of the registry.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

use super::checksum::Checksum;
use super::fuzzing::{Memory, batch, codec_context, columns, sample};
use super::options::{FileFormat, TextOptions, WriteOptions, upper_case_booleans};
use super::registry::FORMATS;
use super::{Decoding, Input, encoding};
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::target::Target;
use crate::storage::{InputFile, OutputFile, into_io};

fn all_formats() -> Vec<FileFormat> {
    // It is the one format with a setting that has no default.
    let postgres = FileFormat::PostgresText { text: TextOptions::default(), true_and_false: upper_case_booleans() };
    let mut formats = Vec::new();
    for format in FORMATS {
        let settings = FileFormat::named(format.name()).unwrap_or(postgres.clone());
        assert_eq!(settings.name(), format.name());
        formats.push(settings);
    }
    formats
}

fn codecs_of(format: &FileFormat) -> Vec<Compression> {
    [&[Compression::None], format.implementation().codecs()].concat()
}

fn write(format: &FileFormat, codec: Compression, file: Box<dyn OutputFile>) -> Result<()> {
    let options = WriteOptions { compression: Some(codec), ..WriteOptions::of(format.clone()) };
    let encoding = encoding(&options, &columns(), &codec_context())?;
    let mut encoder = encoding.start(file)?;
    encoder.write(&batch(), &mut Checksum::default())?;
    encoder.finish()
}

fn count_rows(format: &FileFormat, input: &Input) -> Result<usize> {
    let mut decoding = Decoding::new(format, &codec_context())?;
    decoding.describe([Ok(input.clone())].into_iter(), Some(&Target { columns: columns(), ..Target::default() }))?;
    let mut rows = 0;
    decoding.read(input, &mut |batch| {
        rows += batch.rows;
        Ok(())
    })?;
    Ok(rows)
}

/// A file whose file system goes down after some calls.
struct Failing {
    content: Bytes,
    good_calls: usize,
    calls: AtomicUsize,
}

impl Failing {
    fn after(good_calls: usize, content: Bytes) -> Self {
        Self { content, good_calls, calls: AtomicUsize::new(0) }
    }

    fn call(&self) -> io::Result<()> {
        if self.calls.fetch_add(1, Relaxed) < self.good_calls {
            return Ok(());
        }
        Err(into_io(Error::storage("the file system is down").transient()))
    }
}

impl InputFile for Failing {
    fn length(&self) -> u64 {
        self.content.length()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.call()?;
        self.content.read_at(offset, length)
    }

    fn best_read_bytes(&self) -> usize {
        23
    }
}

impl Write for Failing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.call()?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for Failing {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.call()
    }
}

#[test]
fn the_exact_formats_are_found_by_their_names() {
    for name in ["csv", "parquet", "avro", "orc", "jsonl"] {
        assert!(FileFormat::exact_names().contains(&name));
    }
    assert!(!FileFormat::exact_names().contains(&"sqoop_parquet"));
    assert_eq!(FileFormat::named(" CSV"), Some(FileFormat::Csv { delimiter: ',' }));
    assert_eq!(FileFormat::named("xml"), None);
}

#[test]
fn a_format_writes_exactly_the_codecs_that_it_declares() {
    for format in all_formats() {
        for codec in Compression::CODECS.into_iter().chain(Compression::ONLY_READ) {
            let written = write(&format, codec, Box::new(Memory::default()));
            assert_eq!(written.is_ok(), format.check_codec(codec).is_ok(), "{format:?} {codec:?}");
        }
    }
}

#[test]
fn an_outage_at_any_read_stays_transient() {
    for format in all_formats() {
        for codec in codecs_of(&format) {
            let (name, content) = sample(&format, codec);
            for good_calls in 0.. {
                let file = Arc::new(Failing::after(good_calls, content.clone().into()));
                let rows =
                    count_rows(&format, &Input { url: name.as_str().into(), file: file.clone(), progress: None });
                if file.calls.load(Relaxed) <= good_calls {
                    assert_eq!(rows.unwrap(), 3, "{format:?} {codec:?}");
                    break;
                }
                let error = rows.unwrap_err();
                assert!(error.is_transient, "{format:?} {codec:?}, read {good_calls}: {error}");
            }
        }
    }
}

#[test]
fn an_outage_at_any_write_stays_transient() {
    for format in all_formats() {
        for codec in codecs_of(&format) {
            let mut good_calls = 0;
            while let Err(error) = write(&format, codec, Box::new(Failing::after(good_calls, Bytes::new()))) {
                assert!(error.is_transient, "{format:?} {codec:?}, write {good_calls}: {error}");
                good_calls += 1;
            }
            assert!(good_calls > 0);
        }
    }
}

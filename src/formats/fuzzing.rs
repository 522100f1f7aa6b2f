//! Damaged files and values.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, BinaryArray, BooleanArray, Int64Array, RecordBatch, StringArray};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::basic::Encoding;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use serde_json::json;

use super::checksum::Checksum;
use super::options::{FileFormat, TextOptions};
use super::values::cells::Cells;
use super::values::fields::push_zigzag;
use super::values::{CodecContext, Spelling, parse, shown_row};
use super::{Decoding, Input, avro, checksum, encoding, hive, lobs};
use crate::data::batch::{Batch, Origin};
use crate::data::compression::Compression;
use crate::data::error::Result;
use crate::data::losses::Losses;
use crate::data::rejects::Rejects;
use crate::data::schema::{Column, ColumnType};
use crate::data::target::Target;
use crate::formats::options::WriteOptions;
use crate::fuzz;
use crate::storage::{InputFile, OutputFile};

const VALUES: [(ColumnType, &str); 14] = [
    (ColumnType::Boolean, "true"),
    (ColumnType::Int16, "-32768"),
    (ColumnType::Int64, "9000000000"),
    (ColumnType::UInt64, "9223372036854775807"),
    (ColumnType::Float32, "1.5e-3"),
    (ColumnType::Decimal { precision: 38, scale: 10 }, "-123456789012345678901.25"),
    (ColumnType::BigDecimal, "1.25E+7"),
    (ColumnType::Text, "a \"b\" é"),
    (ColumnType::Binary, "00 ff"),
    (ColumnType::Date, "2024-02-29"),
    (ColumnType::Time, "23:59:59"),
    (ColumnType::Duration, "12:00:01"),
    (ColumnType::Timestamp, "1969-12-31 23:59:58.123456"),
    (ColumnType::TimestampTz, "2024-11-03T01:30:00.5-06:00"),
];

#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Vec<u8>>>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for Memory {
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

impl InputFile for Bytes {
    fn length(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let rest = self.get(offset as usize..).and_then(|rest| rest.get(..length));
        rest.map(Bytes::copy_from_slice).ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    fn best_read_bytes(&self) -> usize {
        100
    }
}

pub fn codec_context() -> CodecContext {
    CodecContext::new("America/Denver", Losses::scanning()).unwrap()
}

pub fn columns() -> Vec<Column> {
    VALUES.iter().enumerate().map(|(index, (kind, _))| Column::new(format!("c{index}"), *kind)).collect()
}

fn parsed(values: &[Option<&[u8]>], column: &Column, spelling: Spelling) -> Result<ArrayRef> {
    Cells::of_array(&BinaryArray::from(values.to_vec()), |cells| parse(cells, column, spelling, &codec_context()))
}

pub fn batch() -> Batch {
    let array = |(column, (_, text)): (&Column, &(_, &str))| {
        parsed(&[Some(text.as_bytes()), None, Some(text.as_bytes())], column, Spelling::Sqoop).unwrap()
    };
    let arrays = columns().iter().zip(&VALUES).map(array).collect();
    Batch { arrays, rows: 3, origin: Origin::rows(&"".into(), 0) }
}

pub fn sample(format: &FileFormat, codec: Compression) -> (String, Vec<u8>) {
    let spec: WriteOptions = serde_json::from_value(json!({ "format": format, "compression": codec })).unwrap();
    let encoding = encoding(&spec, &columns(), &codec_context()).unwrap();
    let file = Memory::default();
    let mut encoder = encoding.start(Box::new(file.clone())).unwrap();
    encoder.write(&batch(), &mut Checksum::default()).unwrap();
    encoder.finish().unwrap();
    (format!("file{}", encoding.extension()), file.0.lock().unwrap().clone())
}

fn fuzz_files(format: &FileFormat, codec: Compression) {
    let (name, sample) = sample(format, codec);
    let target = Target { columns: columns(), ..Target::default() };
    fuzz::bytes(&[sample], |bytes| {
        let input = Input { url: name.as_str().into(), file: Arc::new(Bytes::copy_from_slice(bytes)), progress: None };
        let read = |rejects| {
            let codec_context = CodecContext { rejects: Rejects::up_to(rejects).into(), ..codec_context() };
            let mut decoding = Decoding::new(format, &codec_context)?;
            decoding.describe([Ok(input.clone())].into_iter(), Some(&target))?;
            decoding.read(&input, &mut |_| Ok(()))
        };
        // Only a panic fails here.
        let _ = read(Some(2));
        let _ = checksum::each_record(&input, format, None, &codec_context(), &mut |_, show| {
            show();
        });
        read(None).is_ok()
    });
}

#[test]
fn text_of_every_dialect() {
    let quoted = TextOptions { encloser: Some('"'), escape: Some('\\'), ..TextOptions::default() };
    for format in [
        FileFormat::SqoopText(TextOptions::default()),
        FileFormat::SqoopText(quoted.clone()),
        FileFormat::MysqlText(quoted),
        FileFormat::Sqoop2Csv { null_token: "NULL".to_owned() },
        FileFormat::Csv { delimiter: ',' },
        FileFormat::JsonLines,
    ] {
        fuzz_files(&format, Compression::None);
    }
}

#[test]
fn sequence_files_and_hadoops_blocks() {
    for codec in [Compression::None, Compression::Snappy, Compression::Lz4, Compression::Lzo] {
        fuzz_files(&FileFormat::SqoopSequence, codec);
        fuzz_files(&FileFormat::Sqoop2Sequence { null_token: "NULL".to_owned() }, codec);
        fuzz_files(&FileFormat::Csv { delimiter: ',' }, codec);
    }
}

#[test]
fn hives_own_formats() {
    let declared = [
        "boolean",
        "smallint",
        "bigint",
        "",
        "float",
        "decimal(38,10)",
        "",
        "varchar(9)",
        "binary",
        "date",
        "",
        "",
        "timestamp",
    ];
    let typed = declared.iter().zip(VALUES).enumerate().filter(|(_, (declared, _))| !declared.is_empty());
    let (table, arrays): (Vec<_>, Vec<_>) = typed
        .map(|(index, (declared, (kind, text)))| {
            let array = parsed(&[Some(text.as_bytes()), None], &Column::new("", kind), Spelling::Sqoop).unwrap();
            (hive::HiveColumn::new(format!("c{index}"), *declared), Some(array))
        })
        .unzip();
    let [text, sequence, binary, parquet, orc, avro] = ["textfile", "sequencefile", "rcfile", "parquet", "orc", "avro"]
        .map(|name| hive::Storage::named(name).unwrap());
    let columnar = hive::Storage { serde: binary.serde.replace("LazyBinary", ""), ..binary.clone() };
    for storage in [text, sequence, binary, columnar, parquet, orc, avro] {
        let (files, encoding) = hive::HiveFiles::new(&storage, &table, None, None, "UTC", &codec_context()).unwrap();
        let file = Memory::default();
        let arrays = files.store(&arrays, 2).unwrap();
        let mut encoder = encoding.start(Box::new(file.clone())).unwrap();
        encoder
            .write(&Batch { arrays, rows: 2, origin: Origin::rows(&"".into(), 0) }, &mut Checksum::default())
            .unwrap();
        encoder.finish().unwrap();
        let sample = file.0.lock().unwrap().clone();
        let all: Vec<_> = table.iter().map(|column| column.column().unwrap()).enumerate().collect();
        let folder = hive::FolderReader { storage, columns: table.clone().into(), ..Default::default() };
        fuzz::bytes(&[sample], |bytes| {
            let input = Input { url: "file".into(), file: Arc::new(Bytes::copy_from_slice(bytes)), progress: None };
            folder.read(&input, &all, &codec_context(), &mut |_| Ok(())).is_ok()
        });
    }
}

#[test]
fn parquet_orc_and_avro() {
    for codec in [Compression::None, Compression::Snappy, Compression::Gzip] {
        for format in [FileFormat::Parquet, FileFormat::Orc, FileFormat::Avro] {
            fuzz_files(&format, codec);
        }
    }
}

/// For a file that Ladle has not written. It is read by its own types, or only in its columns that `chosen` names.
fn fuzz_foreign_file(name: &str, sample: Vec<u8>, chosen: Option<Vec<Column>>) {
    let target = chosen.map(|columns| Target { columns, chosen: true, ..Target::default() });
    fuzz::bytes(&[sample], |bytes| {
        let input = Input { url: name.into(), file: Arc::new(Bytes::copy_from_slice(bytes)), progress: None };
        let mut decoding = Decoding::new(&FileFormat::Parquet, &codec_context()).unwrap();
        let is_described = decoding.describe([Ok(input.clone())].into_iter(), target.as_ref()).is_ok();
        is_described && decoding.read(&input, &mut |_| Ok(())).is_ok()
    });
}

/// Numbers that repeat, that step, and that have a rare wide one, since each has an encoding of its own.
fn varied_batch() -> RecordBatch {
    let number = |n: i64| [7, n * 3, n * n, if n % 25 == 0 { 1 << 40 } else { n * 7 % 13 }][n as usize / 50];
    let numbers: Int64Array = (0..200).map(|n| if n % 61 == 0 { None } else { Some(number(n)) }).collect();
    let texts: StringArray = (0..200).map(|n| if n % 9 == 0 { None } else { Some(format!("k{}", n / 20)) }).collect();
    let flags: BooleanArray = (0..200).map(|n| Some(n % 3 == 0)).collect();
    let arrays: [ArrayRef; 4] = [Arc::new(numbers), Arc::new(texts.clone()), Arc::new(texts), Arc::new(flags)];
    RecordBatch::try_from_iter(["n", "a", "b", "f"].into_iter().zip(arrays)).unwrap()
}

#[test]
fn parquet_in_the_encodings_of_other_writers() {
    let batch = varied_batch();
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_column_encoding("n".into(), Encoding::DELTA_BINARY_PACKED)
            .set_column_encoding("a".into(), Encoding::DELTA_BYTE_ARRAY)
            .set_column_encoding("b".into(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        fuzz_foreign_file("file.parquet", writer.into_inner().unwrap(), None);
    }
}

#[test]
fn orc_in_its_second_run_length_encoding() {
    let batch = varied_batch();
    let mut file = Vec::new();
    let mut writer = orc_rust::ArrowWriterBuilder::new(&mut file, batch.schema()).try_build().unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    fuzz_foreign_file("file.orc", file, None);
}

#[test]
fn avro_with_nested_fields_that_are_passed_over() {
    let schema = json!({"type": "record", "name": "r", "fields": [
        {"name": "nulls", "type": {"type": "array", "items": "null"}},
        {"name": "kids", "type": {"type": "map", "values": ["null", "r"]}},
        {"name": "suit", "type": {"type": "enum", "name": "e", "symbols": ["x", "y"]}},
    ]});
    let mut file = [&avro::header(schema.to_string().as_bytes(), "null", &[])[..], &[7; 16]].concat();
    let rows = b"\x06\0\x02\x02k\x02\0\0\0\0\x02".repeat(20);
    push_zigzag(&mut file, 20);
    push_zigzag(&mut file, rows.len() as i64);
    file.extend([&rows[..], &[7; 16]].concat());
    fuzz_foreign_file("file.avro", file, Some(vec![Column::new("suit", ColumnType::Text)]));
}

#[test]
fn values_of_every_type_are_read_and_written_again() {
    for (column, (_, text)) in columns().into_iter().zip(VALUES) {
        fuzz::bytes(&[text], |text| {
            let arrays = [Spelling::Sqoop, Spelling::Sqoop2].map(|spelling| parsed(&[Some(text)], &column, spelling));
            let show = |array| shown_row(&[array], std::slice::from_ref(&column), 0, &codec_context());
            !arrays.into_iter().flatten().flat_map(show).collect::<Vec<_>>().is_empty()
        });
    }
}

#[test]
fn large_objects_and_their_references() {
    let file = Memory::default();
    let mut writer = lobs::LobWriter::start(Box::new(file.clone())).unwrap();
    let reference = format!("externalLob(lf,_lob/a.lob,{},5)", writer.add(b"large").unwrap());
    writer.finish().unwrap();
    let file = file.0.lock().unwrap().clone();
    let read = |reference: &[u8], file: &[u8]| {
        lobs::Reference::parse(reference).is_some_and(|reference| reference.read(&Bytes::copy_from_slice(file)).is_ok())
    };
    fuzz::bytes(&[&reference], |reference| read(reference, &file));
    fuzz::bytes(&[&file], |file| read(reference.as_bytes(), file));
}

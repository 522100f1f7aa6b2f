//! Reads ORC, whoever wrote it.

use std::collections::HashMap;
use std::io;
use std::ops::Range;

use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CalendarKind, ColumnEncoding, Footer, StripeFooter, StripeInformation, Type};

use super::chunks::Chunks;
use super::columns::{Dictionary, OrcColumn, Values, WritersClock};
use super::nested::{self, Nested, Node, Shape, Tree};
use super::runs::{Bits, Integers, RunEncoding};
use super::tail::{Tail, read_message};
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::schema::ColumnType;
use crate::formats::Input;
use crate::formats::codecs::damaged;
use crate::formats::options::FileFormat;
use crate::formats::records::{
    Calendar, Clock, ColumnReader, EachBatch, Field, Holds, Layout, Meaning, NestedColumn, RecordFile, SPARK_TYPE,
    Unit, read_batches,
};
use crate::formats::values::Zone;

/// The number of ORC's own writer for Java, which Hive and Spark use.
const JAVA_WRITER: u32 = 0;

pub struct OrcFile {
    input: Input,
    tail: Tail,
    layout: Layout,
}

fn failed(input: &Input, error: io::Error) -> Error {
    input.read_failed_in("as ORC", error)
}

fn calendar(footer: &Footer) -> Calendar {
    match footer.calendar() {
        CalendarKind::JulianGregorian => Calendar::Julian,
        CalendarKind::UnknownCalendar if footer.writer() == JAVA_WRITER => Calendar::LikelyJulian,
        _ => Calendar::Gregorian,
    }
}

fn field_of(kind: &Type, calendar: Calendar) -> Result<Field, &'static str> {
    let integer = |plain: ColumnType| {
        let sparks = kind.attributes.iter().find(|attribute| attribute.key() == SPARK_TYPE);
        let meaning = sparks.and_then(|attribute| Meaning::of_spark(attribute.value()));
        meaning.map_or_else(|| plain.into(), |meaning| Field::over(plain, meaning))
    };
    let timestamp = |clock| Meaning::Timestamp(Unit::Nanos, Clock { calendar, ..clock }).into();
    Ok(match Kind::try_from(kind.kind.unwrap_or_default()).map_err(|_| "type that Ladle does not know")? {
        Kind::Boolean => ColumnType::Boolean.into(),
        Kind::Byte | Kind::Short => ColumnType::Int16.into(),
        Kind::Int => integer(ColumnType::Int32),
        Kind::Long => integer(ColumnType::Int64),
        Kind::Float => ColumnType::Float32.into(),
        Kind::Double => ColumnType::Float64.into(),
        Kind::String | Kind::Varchar | Kind::Char => ColumnType::Text.into(),
        Kind::Binary => ColumnType::Binary.into(),
        Kind::Decimal if kind.precision() == 0 => ColumnType::BigDecimal.into(),
        Kind::Decimal => Meaning::Decimal { precision: kind.precision(), scale: kind.scale() }.into(),
        Kind::Date => Meaning::Date(calendar).into(),
        Kind::Timestamp => timestamp(Clock::new(Holds::WallClocks)),
        Kind::TimestampInstant => timestamp(Clock { has_days_of_utc: true, ..Clock::new(Holds::Instants) }),
        Kind::List | Kind::Map | Kind::Struct | Kind::Union => return Err("nested type"),
    })
}

fn column_of(footer: &Footer, id: u32) -> Result<Field, &'static str> {
    let kind = &footer.types[id as usize];
    let Some(name) = nested::name_of(kind) else { return field_of(kind, calendar(footer)) };
    let leaves = nested::leaves(&footer.types, id)?.into_iter().map(|leaf| field_of(leaf, calendar(footer)));
    let dimensions = nested::dimensions(&footer.types, id);
    Ok(Meaning::Nested { name, leaves: leaves.collect::<Result<_, _>>()?, dimensions }.into())
}

impl OrcFile {
    pub fn open(input: &Input) -> Result<Self> {
        let tail = Tail::read(input).map_err(|error| failed(input, error))?;
        let types = &tail.footer.types;
        let column = |(name, id): (&String, &u32)| (name.clone(), column_of(&tail.footer, *id));
        let columns = types[0].field_names.iter().zip(&types[0].subtypes).map(column).collect();
        let layout = Layout::new(columns, FileFormat::Orc, Compression::Snappy);
        Ok(Self { input: input.clone(), tail, layout })
    }
}

impl RecordFile for OrcFile {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn read(&self, fields: &[usize], zone: &Zone, each: EachBatch) -> Result<()> {
        let failed = |error| failed(&self.input, error);
        for information in &self.tail.footer.stripes {
            let stripe = Stripe::open(self, information).map_err(failed)?;
            let mut columns = Vec::new();
            for field in fields {
                let column = stripe.reader(self.tail.footer.types[0].subtypes[*field], zone).map_err(failed)?;
                columns.push((self.layout.names[*field].as_str(), column));
            }
            read_batches(&self.input, "ORC", columns, information.number_of_rows(), each)?;
        }
        Ok(())
    }
}

struct Stripe<'a> {
    file: &'a OrcFile,
    footer: StripeFooter,
    /// Where each stream lies, by its column and its kind.
    places: HashMap<(u32, i32), Range<u64>>,
}

impl<'a> Stripe<'a> {
    fn open(file: &'a OrcFile, stripe: &StripeInformation) -> io::Result<Self> {
        let data_end = stripe.offset() + stripe.index_length() + stripe.data_length();
        let footer: StripeFooter =
            read_message(&file.input, file.tail.packing, data_end..data_end + stripe.footer_length())?;
        let mut places = HashMap::new();
        let mut start = stripe.offset();
        for stream in &footer.streams {
            let end = start.saturating_add(stream.length());
            if places.insert((stream.column(), stream.kind.unwrap_or_default()), start..end).is_some() {
                return Err(damaged("a stripe has one stream twice"));
            }
            start = end;
        }
        if start != data_end {
            return Err(damaged("the streams of a stripe do not add up to its length"));
        }
        let opened = Self { file, footer, places };
        if let Some(mut present) = opened.present(0) {
            for _ in 0..stripe.number_of_rows() {
                if !present.next()? {
                    return Err(io::Error::other("one of its rows is NULL as a whole, which no table's row can be"));
                }
            }
        }
        Ok(opened)
    }

    /// A writer may leave out a stream that is empty.
    fn stream(&self, id: u32, kind: Stream) -> Chunks {
        let place = self.places.get(&(id, kind.into())).cloned().unwrap_or_default();
        Chunks::new(&self.file.input, self.file.tail.packing, place)
    }

    fn present(&self, id: u32) -> Option<Bits> {
        let place = self.places.get(&(id, Stream::Present.into()))?;
        if place.is_empty() {
            return None;
        }
        Some(Bits::new(self.stream(id, Stream::Present)))
    }

    /// A stripe that names no zone is read in the reader's, as by Java.
    fn clock(&self, kind: Kind, run_zone: &Zone) -> io::Result<WritersClock> {
        let zone = match self.footer.writer_timezone() {
            _ if kind == Kind::TimestampInstant => Zone::noted("Z")?,
            "" => run_zone.clone(),
            name => Zone::noted(name)?,
        };
        Ok(WritersClock::new(zone, self.file.tail.footer.writer() == JAVA_WRITER))
    }

    fn encoding(&self, id: u32) -> io::Result<(&ColumnEncoding, Encoding, RunEncoding)> {
        let declared = self.footer.columns.get(id as usize).ok_or_else(|| damaged("a stripe lacks a column"))?;
        let encoding = Encoding::try_from(declared.kind.unwrap_or_default()).map_err(damaged)?;
        let runs = match encoding {
            Encoding::Direct | Encoding::Dictionary => RunEncoding::First,
            Encoding::DirectV2 | Encoding::DictionaryV2 => RunEncoding::Second,
        };
        Ok((declared, encoding, runs))
    }

    fn reader(&self, id: u32, run_zone: &Zone) -> io::Result<Box<dyn ColumnReader>> {
        if nested::name_of(&self.file.tail.footer.types[id as usize]).is_none() {
            return Ok(Box::new(self.column(id, run_zone)?));
        }
        let mut leaves = Vec::new();
        let root = self.node(id, run_zone, &mut leaves)?;
        let count = leaves.len();
        Ok(NestedColumn::boxed(Tree { root, leaves }, count))
    }

    fn node(&self, id: u32, run_zone: &Zone, leaves: &mut Vec<OrcColumn>) -> io::Result<Node> {
        let kind = &self.file.tail.footer.types[id as usize];
        let (.., runs) = self.encoding(id)?;
        let lengths = || Integers::new(self.stream(id, Stream::Length), runs, false);
        let shape = match kind.kind() {
            Kind::List => Shape::List { lengths: lengths() },
            Kind::Map => Shape::Map { lengths: lengths() },
            Kind::Struct => Shape::Struct { names: kind.field_names.clone() },
            Kind::Union => {
                Shape::Union { tags: Integers::new(self.stream(id, Stream::Data), RunEncoding::Bytes, true) }
            }
            _ => {
                leaves.push(self.column(id, run_zone)?);
                return Ok(Node::Leaf(leaves.len() - 1));
            }
        };
        let parts = kind.subtypes.iter().map(|part| self.node(*part, run_zone, leaves)).collect::<io::Result<_>>()?;
        Ok(Node::Nested(Box::new(Nested { present: self.present(id), shape, parts })))
    }

    fn column(&self, id: u32, run_zone: &Zone) -> io::Result<OrcColumn> {
        let kind = &self.file.tail.footer.types[id as usize];
        let (declared, encoding, runs) = self.encoding(id)?;
        let signed = |stream| Integers::new(self.stream(id, stream), runs, true);
        let unsigned = |stream| Integers::new(self.stream(id, stream), runs, false);
        let data = self.stream(id, Stream::Data);
        let has_dictionary = matches!(encoding, Encoding::Dictionary | Encoding::DictionaryV2);
        let values = match kind.kind() {
            Kind::String | Kind::Varchar | Kind::Char if has_dictionary => {
                let bytes = self.stream(id, Stream::DictionaryData);
                let entries = Dictionary::read(bytes, unsigned(Stream::Length), declared.dictionary_size())?;
                Values::Dictionary { entries, indexes: unsigned(Stream::Data) }
            }
            _ if has_dictionary => return Err(damaged("a column that is not text has a dictionary")),
            Kind::Boolean => Values::Booleans(Bits::new(data)),
            Kind::Byte => Values::Integers(Integers::new(data, RunEncoding::Bytes, true)),
            Kind::Short | Kind::Int | Kind::Long | Kind::Date => Values::Integers(signed(Stream::Data)),
            Kind::Float => Values::Floats(data),
            Kind::Double => Values::Doubles(data),
            Kind::Decimal if self.file.tail.has_short_decimals && (1..=18).contains(&kind.precision()) => {
                Values::Integers(Integers::new(data, RunEncoding::Second, true))
            }
            Kind::Decimal => {
                let scale = if kind.precision() > 0 { Some(kind.scale()) } else { None };
                Values::Decimals { data, scales: signed(Stream::Secondary), scale }
            }
            kind @ (Kind::Timestamp | Kind::TimestampInstant) => Values::Timestamps {
                seconds: signed(Stream::Data),
                nanos: unsigned(Stream::Secondary),
                clock: self.clock(kind, run_zone)?,
            },
            _ => Values::Bytes { data, lengths: unsigned(Stream::Length) },
        };
        Ok(OrcColumn::new(self.present(id), values))
    }
}

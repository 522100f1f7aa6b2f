//! JSON Lines in the registry of formats.

use super::reader;
use super::writer::JsonEncoding;
use crate::data::batch::Deliver;
use crate::data::error::Result;
use crate::data::schema::{Column, Typing};
use crate::data::target::Target;
use crate::formats::format::{Format, TextDecoder};
use crate::formats::input::Packing;
use crate::formats::options::{FileFormat, WriteOptions};
use crate::formats::values::CodecContext;
use crate::formats::{Decoding, Encoding, Input};

pub struct JsonLines;

impl Format for JsonLines {
    fn name(&self) -> &'static str {
        "jsonl"
    }

    fn title(&self) -> &'static str {
        "JSON Lines"
    }

    fn typing(&self) -> Typing {
        Typing::Exact
    }

    fn names_its_columns(&self) -> bool {
        true
    }

    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>> {
        Ok(Box::new(JsonEncoding::new(options.compression, columns, codec_context)?))
    }

    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        Some(&Self)
    }

    fn claims_text_file(&self, url: &str, _assumed: &FileFormat) -> bool {
        url.ends_with(".jsonl")
    }

    fn verbatim_view(&self, settings: &FileFormat, columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        (settings.clone(), Some(columns.to_vec()))
    }
}

impl TextDecoder for JsonLines {
    fn describe(
        &self,
        input: &Input,
        packing: Packing,
        decoding: &Decoding,
        target: Option<&Target>,
        in_path: &[String],
    ) -> Result<Option<Vec<Column>>> {
        reader::describe(input, packing, decoding, target, in_path)
    }

    fn read(&self, input: &Input, packing: Packing, decoding: &Decoding, deliver: Deliver) -> Result<()> {
        reader::read(input, packing, decoding, deliver)
    }

    fn left_out(
        &self,
        input: &Input,
        packing: Packing,
        decoding: &Decoding,
        columns: &[Column],
    ) -> Result<Option<Vec<String>>> {
        if decoding.is_own_file || decoding.guarded_columns.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let mut names = reader::lacking_keys(input, packing, decoding, columns)?;
        names.retain(|name| decoding.guarded_columns.contains(name));
        Ok(Some(names))
    }
}

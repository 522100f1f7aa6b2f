//! What a file format must tell and do. Each is asked once for a run, a file or a column, and never for a value.

use super::input::{Content, Packing};
use super::options::{FileFormat, WriteOptions};
use super::text::Dialect;
use super::values::CodecContext;
use super::{Decoding, Encoding, Input};
use crate::data::batch::Deliver;
use crate::data::compression::Compression;
use crate::data::error::{Error, Result};
use crate::data::losses::Loss;
use crate::data::schema::{Column, Typing};
use crate::data::target::Target;

/// A method that takes `settings` gets the variant of [`FileFormat`] that the registry pairs with this format.
pub trait Format: Sync {
    /// The name in a job and after `--format`. It must be the variant's `kind` in JSON, or an alias of that.
    fn name(&self) -> &'static str;

    /// The name in messages.
    fn title(&self) -> &'static str;

    /// Whose types the values have.
    fn typing(&self) -> Typing;

    /// Whether a writer holds a large part of its file in memory.
    fn is_columnar(&self) -> bool {
        false
    }

    /// Whether a file holds the names of its columns. Otherwise they are matched by position.
    fn names_its_columns(&self) -> bool;

    /// Whether a BLOB may be a reference to a file under `_lob`.
    fn has_lob_references(&self) -> bool {
        false
    }

    /// The codecs that [`Self::encoding`] takes, beside none at all.
    fn codecs(&self) -> &'static [Compression] {
        &Compression::CODECS
    }

    /// A column as a file has it. `None` for a format that has no types of its own.
    fn stored_column(&self, _settings: &FileFormat, _column: &Column) -> Option<Column> {
        None
    }

    /// What writing could lose of a column, as far as its type tells.
    fn possible_losses(&self, _settings: &FileFormat, _column: &Column) -> Vec<Loss> {
        Vec::new()
    }

    /// Prepares to write files of these columns. It refuses all that cannot work, and touches no file.
    fn encoding(
        &self,
        options: &WriteOptions,
        columns: &[Column],
        codec_context: &CodecContext,
    ) -> Result<Box<dyn Encoding>>;

    /// Opens a file for reading if its first bytes, `start`, show this format. Every format is asked for every file,
    /// whichever one the job names. Of several formats with the same container, one answers for all.
    fn recognise(&self, _input: &Input, _start: &[u8]) -> Result<Option<Content>> {
        Ok(None)
    }

    /// A file whose name ends so and that [`Self::recognise`] has passed over is damaged, and is not read as text.
    fn reserved_extension(&self) -> Option<&'static str> {
        None
    }

    /// How a file of text is read when the job names this format. `None` for a format that is not text.
    fn text_decoder(&self) -> Option<&'static dyn TextDecoder> {
        None
    }

    /// The delimiters and quotes of delimited text. `None` for any other format.
    fn dialect(&self, _settings: &FileFormat) -> Result<Option<Dialect>> {
        Ok(None)
    }

    /// Whether a text file's URL, without its codec's extension, shows this format in place of the `assumed` one.
    fn claims_text_file(&self, _url: &str, _assumed: &FileFormat) -> bool {
        false
    }

    /// The settings and column types with which files are read and written again without changing a value.
    /// There are no columns where the files name and type their own.
    fn verbatim_view(&self, settings: &FileFormat, _columns: &[Column]) -> (FileFormat, Option<Vec<Column>>) {
        (settings.clone(), None)
    }
}

/// Reads a format that is text, once any compression is removed.
pub trait TextDecoder: Sync {
    /// The columns of a file, or `None` if it has nothing to tell them by. The file need not have the target's columns
    /// `in_path`, since the names of its folders give their values.
    fn describe(
        &self,
        input: &Input,
        packing: Packing,
        decoding: &Decoding,
        target: Option<&Target>,
        in_path: &[String],
    ) -> Result<Option<Vec<Column>>>;

    /// Delivers all rows in order, with the columns of `decoding`.
    fn read(&self, input: &Input, packing: Packing, decoding: &Decoding, deliver: Deliver) -> Result<()>;

    /// The guarded columns among `columns` that some rows leave out. `None` where all rows have the same columns.
    fn left_out(
        &self,
        _input: &Input,
        _packing: Packing,
        _decoding: &Decoding,
        _columns: &[Column],
    ) -> Result<Option<Vec<String>>> {
        Ok(None)
    }
}

pub fn unsupported_codec(format: &dyn Format, codec: Compression) -> Error {
    let names: Vec<_> = format.codecs().iter().map(|codec| codec.name()).collect();
    Error::invalid(format!(
        "{} cannot be compressed with {}. Use {} or none",
        format.title(),
        codec.name(),
        names.join(", ")
    ))
}

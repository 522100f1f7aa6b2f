//! The end of a file, which has its types and says where its stripes are.

use std::io;
use std::ops::Range;

use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{Footer, PostScript};
use prost::Message;

use super::MAGIC;
use super::chunks::{Chunks, MAX_CHUNK_BYTES, Packing};
use crate::data::compression::Compression;
use crate::formats::Input;
use crate::formats::codecs::{damaged, read_at_most};

const USUAL_CHUNK_BYTES: u64 = 256 << 10;
const MAX_FOOTER_BYTES: usize = 64 << 20;
/// The codecs, by their numbers.
const CODECS: [Compression; 7] = [
    Compression::None,
    Compression::Deflate,
    Compression::Snappy,
    Compression::Lzo,
    Compression::Lz4,
    Compression::Zstd,
    Compression::Brotli,
];

pub struct Tail {
    pub footer: Footer,
    pub packing: Packing,
    /// The draft of ORC 2 has decimals of up to 18 digits as plain integers.
    pub has_short_decimals: bool,
}

pub fn read_message<M: Message + Default>(input: &Input, packing: Packing, place: Range<u64>) -> io::Result<M> {
    let bytes = read_at_most(Chunks::new(input, packing, place), MAX_FOOTER_BYTES)?;
    M::decode(&bytes.ok_or_else(|| damaged("a footer is too long"))?[..]).map_err(damaged)
}

impl Tail {
    pub fn read(input: &Input) -> io::Result<Self> {
        let input = &Input { progress: None, ..input.clone() };
        let cut_short = || io::Error::other("its end is missing. The file is damaged or cut short");
        let before = |end: u64, length: u64| end.checked_sub(length).map(|start| start..end).ok_or_else(cut_short);
        let last = before(input.file.length(), 1)?.start;
        let place = before(last, input.range(last, 1)?[0].into())?;
        let script = PostScript::decode(input.range(place.start, place.end - place.start)?).map_err(|_| cut_short())?;
        // The first files of Hive 0.11 have no magic here.
        if script.footer_length.is_none() || script.magic.as_ref().is_some_and(|magic| magic.as_bytes() != MAGIC) {
            return Err(cut_short());
        }
        let has_short_decimals = match script.version[..] {
            [] | [0, 11 | 12] => false,
            [1, 9999] => true,
            _ => {
                return Err(io::Error::other(format!(
                    "it has the format's version {:?}, which Ladle does not support",
                    script.version
                )));
            }
        };
        let codec = usize::try_from(script.compression.unwrap_or(0)).ok().and_then(|number| CODECS.get(number));
        let chunk_bytes = script.compression_block_size.unwrap_or(USUAL_CHUNK_BYTES);
        let packing = Packing {
            codec: *codec.ok_or_else(|| damaged("its codec is unknown"))?,
            chunk_bytes: chunk_bytes.min(MAX_CHUNK_BYTES as u64) as usize,
        };
        let place = before(place.start, script.footer_length())?;
        let stripes_end = before(place.start, script.metadata_length())?.start;
        let footer: Footer = read_message(input, packing, place)?;
        if footer.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
            return Err(io::Error::other(
                "it has encrypted columns, and Ladle has no keys for those. Have Hive or Spark write a plain copy",
            ));
        }
        check_types(&footer)?;
        check_stripes(&footer, stripes_end)?;
        Ok(Self { footer, packing, has_short_decimals })
    }
}

fn check_types(footer: &Footer) -> io::Result<()> {
    let root = footer.types.first().ok_or_else(|| damaged("it has no types"))?;
    if root.kind != Some(Kind::Struct.into()) {
        return Err(io::Error::other("its rows are not structs, so they have no columns"));
    }
    let are_in_order = root.subtypes.is_sorted_by(|one, next| one < next) && !root.subtypes.contains(&0);
    let are_known = root.subtypes.last().is_none_or(|last| (*last as usize) < footer.types.len());
    if are_in_order && are_known && root.subtypes.len() == root.field_names.len() {
        Ok(())
    } else {
        Err(damaged("its columns do not match its types"))
    }
}

/// The stripes follow one another, with at most padding between, and hold the file's rows.
fn check_stripes(footer: &Footer, stripes_end: u64) -> io::Result<()> {
    let mut end = MAGIC.len() as u64;
    let mut rows = 0_u64;
    for stripe in &footer.stripes {
        let lengths = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
        if stripe.offset() < end {
            return Err(damaged("its stripes overlap"));
        }
        end = lengths.into_iter().fold(stripe.offset(), u64::saturating_add);
        rows = rows.saturating_add(stripe.number_of_rows());
    }
    if end > stripes_end {
        return Err(damaged("a stripe lies past the end of the data"));
    }
    if rows != footer.number_of_rows() {
        return Err(damaged(format_args!("it declares {} rows, and its stripes {rows}", footer.number_of_rows())));
    }
    if !footer.stripes.is_empty() && end < stripes_end {
        return Err(damaged("it has data that none of its stripes covers, as when two files are joined"));
    }
    Ok(())
}

//! Values as JSON.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray};
use base64::prelude::*;
use serde::de::IgnoredAny;

use super::cells::Cells;
use super::lists::KEEP_TEXT;
use super::{CodecContext, Spelling, render};
use crate::data::error::{Error, Result};
use crate::data::schema::{Column, ColumnType, Notation};

/// NULL stays NULL, and each other value is on one line. `meant` is the type that the column's text stands for.
pub fn values(
    array: &ArrayRef,
    column: &Column,
    meant: ColumnType,
    codec_context: &CodecContext,
) -> Result<BinaryArray> {
    let text = match column.kind {
        ColumnType::Binary => array.as_binary().clone(),
        _ => render(array, column, Spelling::Exact, codec_context)?,
    };
    let is_bare = |text: &[u8]| {
        meant == ColumnType::Boolean || (meant.is_number() && text.last().is_some_and(u8::is_ascii_digit))
    };
    let spell = |row, value: &[u8], out: &mut Vec<u8>| {
        let start = out.len();
        if column.notation == Notation::Json {
            // MariaDB takes texts such as `1.` for JSON, and one of them would spoil its whole line.
            if serde_json::from_slice::<IgnoredAny>(value).is_err() {
                return Err(Error::in_value(row, &column.name, "it is not valid JSON").hint(KEEP_TEXT));
            }
            out.extend(on_one_line(value));
        } else if meant == ColumnType::Binary {
            let encoded = base64::display::Base64Display::new(value, &BASE64_STANDARD);
            write!(out, "\"{encoded}\"").map_err(Error::internal)?;
        } else if is_bare(value) {
            out.extend_from_slice(value);
        } else {
            serde_json::to_writer(&mut *out, &String::from_utf8_lossy(value)).map_err(Error::internal)?;
        }
        if matches!(meant, ColumnType::Timestamp | ColumnType::TimestampTz)
            && let Some(space) = out[start..].iter_mut().find(|byte| **byte == b' ')
        {
            *space = b'T';
        }
        Ok(())
    };
    Cells::of_array(&text, |cells| cells.rewritten(spell))
}

/// In JSON, a line break can only stand between two tokens.
pub fn on_one_line(json: &[u8]) -> impl Iterator<Item = u8> {
    json.trim_ascii().iter().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte })
}

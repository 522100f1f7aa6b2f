//! From a list in JSON to PostgreSQL's text of an array.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use base64::prelude::*;
use serde_json::value::RawValue;

use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Element, MAX_DIMENSIONS};

fn items(json: &str) -> Option<Vec<&RawValue>> {
    if json.trim_start().starts_with('[') { serde_json::from_str(json).ok() } else { None }
}

/// Any text that is no list in JSON stays as it is, for the database to judge.
pub fn of_lists(texts: &ArrayRef, column: &str, element: Element) -> Result<ArrayRef> {
    let texts = texts.as_string::<i32>();
    if memchr::memchr(b'[', texts.value_data()).is_none() {
        return Ok(Arc::new(texts.clone()));
    }
    let convert = |(row, text): (usize, Option<&str>)| {
        let Some(items) = text.and_then(items) else { return Ok(text.map(str::to_owned)) };
        let mut literal = String::new();
        write_array(&items, element, 1, &mut literal).map_err(|reason| Error::in_value(row, column, reason))?;
        Ok(Some(literal))
    };
    Ok(Arc::new(texts.iter().enumerate().map(convert).collect::<Result<StringArray>>()?))
}

fn write_array(list: &[&RawValue], element: Element, dimensions: u8, out: &mut String) -> Result<(), String> {
    out.push('{');
    for (index, item) in list.iter().map(|item| item.get()).enumerate() {
        if index > 0 {
            out.push(',');
        }
        match items(item).filter(|_| element != Element::Json && dimensions < MAX_DIMENSIONS) {
            Some(inner) => write_array(&inner, element, dimensions + 1, out)?,
            None if item == "null" => out.push_str("NULL"),
            None => {
                let text = text_of(item, element)?.replace('\\', "\\\\").replace('"', "\\\"");
                out.extend(["\"", &text, "\""]);
            }
        }
    }
    out.push('}');
    Ok(())
}

fn text_of(json: &str, element: Element) -> Result<String, String> {
    if element == Element::Json || !json.starts_with('"') {
        return Ok(json.to_owned());
    }
    let text: String = serde_json::from_str(json).map_err(|error| error.to_string())?;
    if element != Element::Bytes {
        return Ok(text);
    }
    let bytes = BASE64_STANDARD.decode(&text).map_err(|_| format!("{} is not Base64", quoted(&text)))?;
    Ok(format!("\\x{}", hex::encode(bytes)))
}

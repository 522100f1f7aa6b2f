//! The source of a record class.

use std::fmt::Write;

use super::RecordClass;
use crate::data::java::{JavaType, RecordField, identifier};
use crate::formats::options::TextOptions;

const TEMPLATE: &str = include_str!("Record.java.in");

pub fn of(class: &RecordClass) -> String {
    let name = class.record.simple_class();
    let list = |spell: &dyn Fn(&RecordField) -> String| class.fields.iter().map(spell).collect::<Vec<_>>().join(", ");
    let value = |key| match key {
        "package" => class.record.package.as_ref().map(|package| format!("package {package};\n\n")).unwrap_or_default(),
        "class" => name.clone(),
        "names" => list(&|field| literal(&field.name)),
        "identifiers" => list(&|field| literal(&identifier(&field.name))),
        "kinds" => list(&|field| format!("__Kind.{}", format!("{:?}", field.class).to_uppercase())),
        "output" => format(&class.output),
        "input" => format(&class.input),
        _ => class.fields.iter().enumerate().map(|(index, field)| accessors(&name, index, field)).collect(),
    };
    // Every other part is a key, so what is filled in is never searched for more.
    TEMPLATE
        .split('§')
        .enumerate()
        .map(|(index, part)| if index % 2 == 0 { part.to_owned() } else { value(part) })
        .collect()
}

fn accessors(class: &str, index: usize, field: &RecordField) -> String {
    let name = identifier(&field.name);
    let kind = if field.class == JavaType::Blob { "BlobRef" } else { field.class.class() };
    format!(
        "  public {kind} get_{name}() {{ return ({kind}) values[{index}]; }}\n  \
         public void set_{name}({kind} value) {{ values[{index}] = value; }}\n  \
         public {class} with_{name}({kind} value) {{ values[{index}] = value; return this; }}\n\n"
    )
}

fn format(text: &TextOptions) -> String {
    let marks = [Some(text.field_delimiter), Some(text.record_delimiter), text.encloser, text.escape];
    let marks = marks.map(|mark| mark.map_or(-1, |mark| mark as i32).to_string()).join(", ");
    let replacement = text.hive_delimiter_replacement.as_deref().map_or("null".to_owned(), literal);
    format!(
        "{marks}, {}, {}, {}, {replacement}",
        text.always_enclose,
        literal(&text.null_string),
        literal(&text.null_non_string)
    )
}

/// Java reads `\u` before all else, so what could end the literal goes in octal.
fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for unit in text.encode_utf16() {
        let _ = match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if !br#""\"#.contains(&byte) => literal.write_char(byte.into()),
            Ok(byte) => write!(literal, "\\{byte:03o}"),
            Err(_) => write!(literal, "\\u{unit:04x}"),
        };
    }
    literal + "\""
}

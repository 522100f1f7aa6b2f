//! Names of tables and columns in inputs. Sqoop 1.99.5 pastes them into SQL, so its users put quotes around odd ones.

use crate::data::catalogue::Input;
use crate::data::inputs::{Inputs, split_list};

pub fn columns(inputs: &Inputs, input: &Input) -> Vec<String> {
    match inputs.text(input) {
        None | Some("*") => Vec::new(),
        Some(list) => split_list(list).into_iter().map(unquoted).collect(),
    }
}

pub fn column_list(columns: &[String]) -> Option<String> {
    if columns.is_empty() { None } else { Some(columns.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(",")) }
}

/// As in SQL, a doubled quote inside stands for one.
pub fn unquoted(name: &str) -> String {
    let inside = |quote: &str| {
        let inside = name.strip_prefix(quote)?.strip_suffix(quote)?;
        let doubled = quote.repeat(2);
        if inside.replace(&doubled, "").contains(quote) { None } else { Some(inside.replace(&doubled, quote)) }
    };
    inside("\"").or_else(|| inside("`")).unwrap_or_else(|| name.to_owned())
}

/// Puts quotes around a name that would otherwise be read back as another.
pub fn quoted(name: &str) -> String {
    if name.contains(['"', ',', '`', '*']) || name.trim() != name {
        format!("\"{}\"", name.replace('"', "\"\""))
    } else {
        name.to_owned()
    }
}

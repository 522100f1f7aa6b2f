//! `--options-file`: one argument on each line.

use std::path::Path;

use crate::data::error::{Error, Result};
use crate::sqoop::v1::small_files;

pub const FLAG: &str = "--options-file";

/// Puts each file's arguments in the place of its flag.
pub fn expand(words: Vec<String>) -> Result<Vec<String>> {
    let mut words = words.into_iter();
    let mut expanded = Vec::new();
    while let Some(word) = words.next() {
        let path = match word.strip_prefix(FLAG) {
            Some("") => words.next().ok_or_else(|| Error::invalid(format!("{FLAG} needs a value")))?,
            Some(attached) if attached.starts_with('=') => attached[1..].to_owned(),
            _ => {
                expanded.push(word);
                continue;
            }
        };
        expanded.extend(arguments(&small_files::text(Path::new(&path))?).map_err(|error| error.within(&path))?);
    }
    Ok(expanded)
}

/// An error names the line and does not show it, since it may be a password.
fn arguments(text: &str) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    let mut begun = String::new();
    for (number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim)) {
        let error = |reason: &str| Error::invalid(format!("line {number}: {reason}"));
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if let Some(start) = line.strip_suffix('\\') {
            if begun.is_empty() && start.starts_with(['"', '\'']) {
                return Err(error("an argument in quotes cannot go on to the next line. Leave the quotes out"));
            }
            begun += start;
            continue;
        }
        let whole = std::mem::take(&mut begun) + line;
        if whole == FLAG {
            return Err(error("an options file cannot name another"));
        }
        arguments.push(unquoted(&whole).ok_or_else(|| error("a quote is opened and not closed"))?.to_owned());
    }
    if begun.is_empty() {
        Ok(arguments)
    } else {
        Err(Error::invalid(r"its last line ends in \. For a backslash, write '\\'"))
    }
}

fn unquoted(argument: &str) -> Option<&str> {
    let Some(quote) = argument.chars().next().filter(|first| ['"', '\''].contains(first)) else {
        return Some(argument);
    };
    // Such as `"a" = 1`, which only starts with a quoted name.
    let is_closed_inside = || argument[1..].contains(quote).then_some(argument);
    argument[1..].strip_suffix(quote).or_else(is_closed_inside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_as_sqoop_reads_them() {
        let text = "# a\r\n\r\n  import \r--where\n\"id > 7\"\n''\nSELECT a \\\n  # b\n  FROM t\ns = 'x'\n'\\\\'";
        assert_eq!(arguments(text).unwrap(), ["import", "--where", "id > 7", "", "SELECT a FROM t", "s = 'x'", r"\\"]);
        for (text, reason) in
            [("a\n'hush", "line 2: a quote is opened"), ("\"a \\\nb\"", "line 1: "), ("a\\", "its last line")]
        {
            assert!(arguments(text).unwrap_err().to_string().starts_with(reason), "{text}");
        }
    }

    #[test]
    fn survives_fuzzing() {
        crate::fuzz::text(&["# remark\nimport\n--query\n\"SELECT 1\"\n--where\na \\\nb\n"], |text| {
            arguments(text).is_ok()
        });
    }
}

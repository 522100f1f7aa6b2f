//! What can be told of a user's SQL without knowing its dialect.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Match, Regex};

/// A comment, a string, a quoted name, a word, or any other sign.
static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?s)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|`[^`]*`|\$CONDITIONS|[\w$]+|:=|\S"#).ok());

/// Each way to write a name. They are searched for one by one, so that no string can hide a name from all.
static NAMES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [r"([\w$]+)", r"`((?:[^`]|``)+)`", r#""((?:[^"]|"")+)""#];
    patterns.into_iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});
const LONGEST_NAME: usize = 64;

/// Everything in it that could name a schema, a table or a function, and more.
pub fn possible_names(sql: &str) -> BTreeSet<String> {
    let all = NAMES.iter().flat_map(|pattern| pattern.captures_iter(sql));
    all.map(|found| found[1].replace("``", "`").replace("\"\"", "\""))
        // MySQL's names have no character beyond three bytes of UTF-8, and cannot be compared with one.
        .filter(|name| name.chars().count() <= LONGEST_NAME && name.chars().all(|letter| letter.len_utf8() < 4))
        .filter(|name| !name.contains(['\\', '\0']))
        .collect()
}

/// Without the comments.
pub fn tokens(sql: &str) -> impl Iterator<Item = Match<'_>> {
    let is_a_comment = |token: &Match| token.as_str().starts_with("--") || token.as_str().starts_with("/*");
    TOKEN.iter().flat_map(move |pattern| pattern.find_iter(sql)).filter(move |token| !is_a_comment(token))
}

/// The parts between semicolons that hold more than comments.
pub fn statements(sql: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut start = 0;
    for semicolon in tokens(sql).filter(|token| token.as_str() == ";") {
        found.push(&sql[start..semicolon.start()]);
        start = semicolon.end();
    }
    found.push(&sql[start..]);
    found.into_iter().filter(|part| tokens(part).next().is_some()).map(str::trim).collect()
}

/// A query as an editor holds it, without the semicolons at its end and the comments behind them.
pub fn without_last_semicolon(sql: &str) -> &str {
    let mut end = None;
    for token in tokens(sql) {
        end = if token.as_str() == ";" { end.or(Some(token.start())) } else { None };
    }
    // A backslash can hide the end of a string from `tokens`, but not the last character.
    sql[..end.unwrap_or(sql.len())].trim_end_matches(|last: char| last == ';' || last.is_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_semicolon_outside_strings_and_comments_ends_a_statement() {
        assert_eq!(statements("a = ';' /* ; */;b = `;`;; -- ;"), ["a = ';' /* ; */", "b = `;`"]);
        for (sql, bare) in [
            ("SELECT ';' ; -- all; of them\n;\n", "SELECT ';'"),
            ("SELECT 1 -- one", "SELECT 1 -- one"),
            ("SELECT 1; SELECT 2 /* ; */", "SELECT 1; SELECT 2 /* ; */"),
        ] {
            assert_eq!(without_last_semicolon(sql), bare);
        }
    }
}

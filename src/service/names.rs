//! The names by which callers address links, jobs and principals.

use super::Result;
use crate::data::error::quoted;
use crate::data::fault::{Code, Fault};

const MAX_NAME_CHARS: usize = 255;

/// Among users who do not trust each other, a number as a name would catch the requests for another's id.
pub fn check(name: Option<&str>, allows_numbers: bool) -> Result<()> {
    match name {
        Some("all") => Err(unfit("all", "that word asks for the whole list")),
        Some(name) if !allows_numbers && name.parse::<i64>().is_ok() => Err(unfit(name, "it would be taken for an id")),
        name => name.map_or(Ok(()), check_principal),
    }
}

pub fn check_principal(name: &str) -> Result<()> {
    if name.chars().count() > MAX_NAME_CHARS {
        return Err(unfit(name, &format!("it is longer than {MAX_NAME_CHARS} characters")));
    }
    if name.contains(char::is_control) { Err(unfit(name, "it holds a control character")) } else { Ok(()) }
}

fn unfit(name: &str, problem: &str) -> Fault {
    Code::BadName.because(format_args!("{} cannot be a name: {problem}", quoted(name)))
}

/// As in Sqoop, a key is a name if anything has that name, and otherwise an id.
pub fn id_of(kind: &str, key: &str, find_name: impl FnOnce(&str) -> Result<Option<i64>>) -> Result<i64> {
    // What cannot be a name, such as text with a NUL, is not looked up.
    let named = if check_principal(key).is_ok() { find_name(key)? } else { None };
    let id = named.or_else(|| key.parse().ok());
    id.ok_or_else(|| Code::UnknownName.because(format_args!("there is no {kind} called {}", quoted(key))))
}

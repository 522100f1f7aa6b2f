//! `~/.pgpass`, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::{env, fs, io};

use crate::data::error::{Error, Result};

/// The password of the first line whose first four fields match `wanted`.
pub fn look_up(wanted: [&str; 4]) -> Result<Option<String>> {
    let named = env::var_os("PGPASSFILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let Some(path) = named.or_else(|| Some(env::home_dir()?.join(".pgpass"))) else { return Ok(None) };
    let failed =
        |error: io::Error| Error::invalid(format!("cannot read {}: {error}", path.display())).with_source(error);
    if !fs::exists(&path).map_err(failed)? {
        return Ok(None);
    }
    let password = find(&String::from_utf8_lossy(&fs::read(&path).map_err(failed)?), wanted);
    // psql does not use such a file either.
    if password.is_some() && fs::metadata(&path).map_err(failed)?.permissions().mode() & 0o077 != 0 {
        return Err(Error::invalid(format!("other users can open {0}. Run chmod 600 {0}", path.display())));
    }
    Ok(password)
}

fn find(text: &str, wanted: [&str; 4]) -> Option<String> {
    text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#')).find_map(|mut line| {
        for value in wanted {
            line = match line.strip_prefix("*:") {
                Some(rest) => rest,
                None => match first_field(line) {
                    (field, Some(rest)) if field == value => rest,
                    _ => return None,
                },
            };
        }
        Some(first_field(line).0)
    })
}

/// The field without its backslashes, and what follows its colon.
fn first_field(line: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match letter {
            ':' => return (field, Some(letters.as_str())),
            '\\' => field.push(letters.next().unwrap_or(letter)),
            _ => field.push(letter),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let text = "# db:*:*:*:no\r\n\r\ndb:5432:shop:bob:bobs\r\n\\:\\:1:*:*:etl:a\\:b\\\\\r\n*:*:shop:etl:any host\r\n*:*:*:etl";
        assert_eq!(find(text, ["db", "5432", "shop", "bob"]).as_deref(), Some("bobs"));
        assert_eq!(find(text, ["::1", "1", "shop", "etl"]).as_deref(), Some("a:b\\"));
        assert_eq!(find(text, ["db", "5432", "shop", "etl"]).as_deref(), Some("any host"));
        assert_eq!(find(text, ["db", "5432", "other", "etl"]), None);
    }
}

//! The words of a line. Quotes hold a word with spaces together, and a backslash is plain text, as in `\N` or `\sh`.

use crate::data::error::{Error, Result};
use crate::data::secret::is_secret_name;

pub fn split(line: &str) -> Result<Vec<&str>> {
    let mut rest = line.trim();
    let mut words = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (word, after) = match first {
            '"' | '\'' => {
                let inside = &rest[1..];
                let ends_word = |at: &usize| inside[at + 1..].chars().next().is_none_or(char::is_whitespace);
                let end = inside.match_indices(first).map(|(at, _)| at).find(ends_word);
                let end =
                    end.ok_or_else(|| Error::invalid(format!("a word that starts with {first} must end with it")))?;
                (&inside[..end], &inside[end + 1..])
            }
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}

/// A line as it may be echoed or remembered. It ends where a secret may start, since a slip can spread one over words.
pub fn without_secrets(line: &str) -> String {
    let has_login = |word: &str| (word.contains("://") || word.contains("jdbc:")) && word.contains('@');
    let is_webhook = |word: &str| word.starts_with('-') && word.trim_start_matches('-').starts_with("on-");
    let Some(word) = line.split_whitespace().find(|word| is_secret_name(word) || has_login(word) || is_webhook(word))
    else {
        return line.to_owned();
    };
    let before = &line[..word.as_ptr().addr() - line.as_ptr().addr()];
    let flag = word.split('=').next().filter(|flag| flag.starts_with('-')).map(|flag| format!("{flag} "));
    format!("{before}{}******** ...", flag.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_nothing_else_is_special() {
        let words = split(r#"  \cr 'a b' "it's "x"y" '' \N a&b=${C}#	it's "#).unwrap();
        assert_eq!(words, [r"\cr", "a b", r#"it's "x"y"#, "", r"\N", "a&b=${C}#", "it's"]);
        assert!(split("a 'b c").is_err() && split("\"").is_err());
    }

    #[test]
    fn no_password_is_echoed() {
        for tail in [
            "--x-password hush more",
            "--x-password=hush",
            "--url a://u:hush@h",
            "--url jdbc:a:u/hush@h",
            "--map 'a=1&pwd=a hush'",
        ] {
            let shown = without_secrets(&format!("create link {tail}"));
            assert!(shown.starts_with("create link -") && !shown.contains("hush"), "{shown}");
        }
        assert_eq!(without_secrets("show link -l 1"), "show link -l 1");
    }

    #[test]
    fn survives_fuzzing() {
        crate::fuzz::text(&[r#"create link -c 1 --name "a b" --link-linkConfig-password 'x y'"#], |line| {
            drop(without_secrets(line));
            split(line).is_ok_and(|words| {
                drop(crate::sqoop::v2::shell::parsing::parse(&words));
                true
            })
        });
    }
}

//! Sqoop's two notations for characters that are hard to type.

use std::convert::Infallible;
use std::iter::Peekable;
use std::str::Chars;

/// The value of a delimiter flag.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Delimiter {
    pub character: char,
    /// More text followed, which Sqoop drops.
    pub cut_short: bool,
}

pub fn delimiter(text: &str) -> Result<Delimiter, String> {
    let Some(escape) = text.strip_prefix('\\').filter(|escape| !escape.is_empty()) else {
        let mut characters = text.chars();
        let character = characters.next().ok_or("give one character")?;
        return Ok(Delimiter { character, cut_short: characters.next().is_some() });
    };
    let code = |digits, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    let character = match escape.strip_prefix("0x").or_else(|| escape.strip_prefix("0X")) {
        Some(hex) => code(hex, 16),
        None if escape.starts_with('0') => code(escape, 8),
        None => escape.parse().ok().and_then(named),
    };
    let character =
        character.ok_or(r#"the escapes are \t \n \r \b \f \" \' \\, octal as in \001, and hex as in \0x1f"#)?;
    Ok(Delimiter { character, cut_short: false })
}

/// Sqoop pastes a null token into Java source, so `\\N` is `\N`. What Java would refuse, such as `\N`, stays as typed.
pub fn java_literal(text: &str) -> Result<String, Infallible> {
    let mut characters = text.chars().peekable();
    let mut literal = String::new();
    while let Some(character) = characters.next() {
        let mut after = characters.clone();
        if character == '\\'
            && let Some(escaped) = java_escape(&mut after)
        {
            literal.push(escaped);
            characters = after;
        } else {
            literal.push(character);
        }
    }
    Ok(literal)
}

fn java_escape(characters: &mut Peekable<Chars>) -> Option<char> {
    match characters.next()? {
        'u' => char::from_u32((0..4).try_fold(0, |code, _| Some(code * 16 + characters.next()?.to_digit(16)?))?),
        first @ '0'..='7' => {
            let mut code = first.to_digit(8)?;
            // Java's octal escapes end at \377.
            for _ in 0..if first <= '3' { 2 } else { 1 } {
                if let Some(digit) = characters.next_if(|next| next.is_digit(8)) {
                    code = code * 8 + digit.to_digit(8)?;
                }
            }
            char::from_u32(code)
        }
        letter => named(letter),
    }
}

fn named(letter: char) -> Option<char> {
    match letter {
        'b' => Some('\u{8}'),
        'f' => Some('\u{c}'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '"' | '\'' | '\\' => Some(letter),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delimiters_are_read_as_sqoop_reads_them() {
        let spellings = [r"\t", r"\", r"\\", r"\0", r"\001", r"\0x1e", r"\0174", "¦"];
        let read = spellings.map(|text| delimiter(text).unwrap().character);
        assert_eq!(read, ['\t', '\\', '\\', '\0', '\u{1}', '\u{1e}', '|', '¦']);
        assert_eq!(delimiter("|~"), Ok(Delimiter { character: '|', cut_short: true }));
        for text in ["", r"\u0001", r"\x01", r"\1", r"\09", r"\0x", r"\0xd800", r"\r\n"] {
            assert!(delimiter(text).is_err(), "{text}");
        }
    }

    #[test]
    fn null_tokens_are_unescaped_once() {
        let read = [r"\\N", r"\N", r"\\\\N", r"a\tb", r"\u00e9", r"\u12", r"\0011", r"\477", r"x\"].map(java_literal);
        assert_eq!(read.map(Result::unwrap), [r"\N", r"\N", r"\\N", "a\tb", "é", r"\u12", "\u{1}1", "'7", r"x\"]);
    }

    #[test]
    fn survives_fuzzing() {
        crate::fuzz::text(&[r"\0x1f", r"\001", r"\t"], |text| delimiter(text).is_ok());
        crate::fuzz::text(&[r"\\N\u00e9\177\t"], |text| java_literal(text).is_ok());
    }
}

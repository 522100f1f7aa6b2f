//! Reads what follows the columns in CREATE TABLE, since only Hive itself takes that as text.

use std::collections::VecDeque;

use crate::connectors::shared::metastore::table::{Definition, Properties};
use crate::data::error::{Error, Result, quoted};
use crate::formats::hive::Storage;

#[derive(PartialEq)]
enum Token {
    /// In lower case. Punctuation counts as a word too.
    Word(String),
    Text(String),
}

struct Tokens(VecDeque<Token>);

const DELIMITERS: [(&str, &[&str]); 6] = [
    ("fields terminated by", &["field.delim", "serialization.format"]),
    ("escaped by", &["escape.delim"]),
    ("collection items terminated by", &["collection.delim"]),
    ("map keys terminated by", &["mapkey.delim"]),
    ("lines terminated by", &["line.delim"]),
    ("null defined as", &["serialization.null.format"]),
];

fn string(rest: &mut &str, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        let mut letters = rest.chars();
        let letter = letters.next()?;
        let after = letters.as_str();
        let code = |skip: usize, digits: usize, radix| {
            let number = u32::from_str_radix(after.get(skip..skip + digits)?, radix).ok()?;
            Some((char::from_u32(number)?, &after[skip + digits..]))
        };
        let named = |letter| {
            [('n', '\n'), ('t', '\t'), ('r', '\r'), ('0', '\0')]
                .into_iter()
                .find(|(name, _)| *name == letter)
                .map_or(letter, |(_, meant)| meant)
        };
        let meant;
        (meant, *rest) = match letter {
            '\\' => code(0, 3, 8)
                .or(if after.starts_with('u') { code(1, 4, 16) } else { None })
                .or_else(|| Some((named(letters.next()?), letters.as_str())))?,
            letter => (letter, after),
        };
        if letter == quote {
            return Some(text);
        }
        text.push(meant);
    }
}

impl Tokens {
    fn of(mut rest: &str) -> Option<Self> {
        let mut tokens = VecDeque::new();
        while let Some(first) = rest.chars().next() {
            let (word, after) = rest.split_at(
                rest.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(rest.len()).max(first.len_utf8()),
            );
            rest = after;
            match first {
                '\'' | '"' => tokens.push_back(Token::Text(string(&mut rest, first)?)),
                _ if first.is_whitespace() || first == ';' => {}
                _ => tokens.push_back(Token::Word(word.to_lowercase())),
            }
        }
        Some(Self(tokens))
    }

    fn eat(&mut self, words: &str) -> bool {
        let words: Vec<_> = words.split(' ').map(|word| Token::Word(word.to_owned())).collect();
        let fits = self.0.iter().take(words.len()).eq(&words);
        self.0.drain(..if fits { words.len() } else { 0 });
        fits
    }

    fn text(&mut self) -> Option<String> {
        if let Token::Text(text) = self.0.pop_front()? { Some(text) } else { None }
    }

    fn pairs(&mut self) -> Option<Properties> {
        let mut pairs = Properties::new();
        while self.eat(if pairs.is_empty() { "(" } else { "," }) {
            let key = self.text()?;
            self.require("=")?;
            pairs.insert(key, self.text()?);
        }
        self.require(")")?;
        Some(pairs)
    }

    /// `None` unless these words come next.
    fn require(&mut self, words: &str) -> Option<()> {
        if self.eat(words) { Some(()) } else { None }
    }
}

fn read(stanza: &str, table: &mut Definition, rcfile_serde: Option<String>) -> Option<()> {
    let mut tokens = Tokens::of(stanza)?;
    let mut serde = None;
    let mut properties = Properties::new();
    let mut storage = Storage::named("textfile")?;
    while !tokens.0.is_empty() {
        if tokens.eat("row format delimited") {
        } else if let Some((_, keys)) = DELIMITERS.iter().find(|(words, _)| tokens.eat(words)) {
            let text = tokens.text()?;
            properties.extend(keys.iter().map(|key| ((*key).to_owned(), text.clone())));
        } else if tokens.eat("row format serde") {
            serde = Some(tokens.text()?);
        } else if tokens.eat("with serdeproperties") {
            properties.extend(tokens.pairs()?);
        } else if tokens.eat("stored as inputformat") {
            storage.input_format = tokens.text()?;
            tokens.require("outputformat")?;
            storage.output_format = tokens.text()?;
        } else if tokens.eat("stored as") {
            let Token::Word(word) = tokens.0.pop_front()? else { return None };
            storage = Storage::named(&word)?;
            if word == "rcfile" {
                serde = serde.or(rcfile_serde.clone());
            }
        } else if tokens.eat("location") {
            table.location = Some(tokens.text()?);
        } else {
            tokens.require("tblproperties")?;
            table.properties.extend(tokens.pairs()?);
        }
    }
    properties.entry("serialization.format".to_owned()).or_insert_with(|| "1".to_owned());
    table.storage = Storage { serde: serde.unwrap_or(storage.serde), properties, ..storage };
    Some(())
}

pub fn apply(stanza: &str, table: &mut Definition, rcfile_serde: Option<String>) -> Result<()> {
    read(stanza, table, rcfile_serde).ok_or_else(|| {
        Error::invalid(format!(
            "of the storage stanza {}, Ladle reads only ROW FORMAT, STORED AS, LOCATION and TBLPROPERTIES",
            quoted(stanza)
        ))
        .hint("Correct it, or have Hive read it with {target.url}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stanza_is_read_as_hive_reads_it_and_survives_fuzzing() {
        let stanza = r#"Row Format Delimited fields terminated by '\001' ESCAPED BY '\\' null defined as "" stored as
            SequenceFile location '/a b' tblproperties ("k"='\u00e9\t', 'l' = "it's");"#;
        let mut table = Definition::default();
        apply(stanza, &mut table, None).unwrap();
        assert_eq!(table.storage.properties.values().collect::<Vec<_>>(), ["\\", "\u{1}", "\u{1}", ""]);
        assert_eq!(table.properties.values().collect::<Vec<_>>(), ["é\t", "it's"]);
        assert!(table.storage.input_format.ends_with(".SequenceFileInputFormat") && table.location.unwrap() == "/a b");
        for wrong in ["stored as csv", "clustered by (a) into 2 buckets", "location '/a", "tblproperties ('a')"] {
            assert!(apply(wrong, &mut Definition::default(), None).is_err(), "{wrong}");
        }
        crate::fuzz::text(&[stanza], |stanza| apply(stanza, &mut Definition::default(), None).is_ok());
    }
}

//! Which product and version a server is, and whether Ladle's own connectors serve it.

use std::sync::LazyLock;

use regex::Regex;

use crate::data::error::{Error, Result};

static NUMBERS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d+(\.\d+)*").ok());

/// What a server's `version()` says.
#[derive(Debug, Clone, Default)]
pub struct Version {
    text: String,
    numbers: Vec<u32>,
}

impl Version {
    pub fn new(text: &str) -> Self {
        let found = NUMBERS.as_ref().and_then(|pattern| pattern.find(text));
        let numbers = found.map_or("", |found| found.as_str()).split('.').map_while(|number| number.parse().ok());
        Self { text: text.to_owned(), numbers: numbers.collect() }
    }

    pub fn is_at_least(&self, numbers: &[u32]) -> bool {
        self.numbers[..] >= *numbers
    }

    /// The first of these products that the text names.
    pub fn product<'a>(&self, products: &[&'a str]) -> Option<&'a str> {
        products.iter().copied().find(|product| self.text.contains(product))
    }

    /// Fails for the products that only speak this protocol.
    pub fn refuse_products(&self, products: &[&str]) -> Result<()> {
        match self.product(products) {
            Some(product) => {
                Err(refusal(&format!("the server is {product}, which Ladle's own connector does not serve")))
            }
            None => Ok(()),
        }
    }

    pub fn refuse_before(&self, product: &str, oldest: &[u32]) -> Result<()> {
        if self.is_at_least(oldest) {
            return Ok(());
        }
        let dotted = |numbers: &[u32]| numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
        Err(refusal(&format!(
            "the server runs {product} {}, and Ladle's own connector needs {} or later",
            dotted(&self.numbers),
            dotted(oldest)
        )))
    }
}

fn refusal(reason: &str) -> Error {
    Error::invalid(reason).and("Go through its JDBC driver, with --bridge --dialect standard")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_numbers_are_the_version() {
        for (text, numbers) in [
            ("PostgreSQL 9.4.26 (Greenplum Database 6.21.0 build dev) on x86_64", &[9, 4, 26][..]),
            ("PostgreSQL 18beta1 on x86_64-pc-linux-gnu", &[18]),
            ("10.11.14-MariaDB-0+deb12u2", &[10, 11, 14]),
            ("5.7.20-log", &[5, 7, 20]),
            ("", &[]),
        ] {
            assert_eq!(Version::new(text).numbers, numbers, "{text}");
        }
    }
}

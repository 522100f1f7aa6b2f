//! A type of Hive's with all that is nested in it. A file needs that for a column of NULLs, to keep the next in its place.

use super::HiveType;

const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Flat(HiveType),
    /// `timestamp with local time zone`.
    Instant,
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<(String, Shape)>),
    Union(Vec<Shape>),
}

impl Shape {
    pub fn in_lists(item: HiveType, dimensions: u8) -> Self {
        (0..dimensions).fold(Self::Flat(item), |inner, _| Self::List(inner.into()))
    }

    /// From the Metastore's spelling, such as `map<string,array<decimal(9,2)>>`.
    pub fn parse(text: &str) -> Option<Self> {
        Self::nested(text, 0)
    }

    fn nested(text: &str, depth: usize) -> Option<Self> {
        let text = text.trim();
        let Some((name, inside)) = text.strip_suffix('>').and_then(|text| text.split_once('<')) else {
            if text.starts_with("timestamp with local time zone") {
                return Some(Self::Instant);
            }
            return HiveType::parse(text).map(Self::Flat);
        };
        if depth == MAX_DEPTH {
            return None;
        }
        let inner = |text: &str| Self::nested(text, depth + 1);
        let field = |text: &&str| {
            let (name, kind) = text.split_once(':')?;
            Some((name.trim().trim_matches('`').to_owned(), inner(kind)?))
        };
        match (name.trim(), &parts(inside)[..]) {
            ("array", [item]) => Some(Self::List(inner(item)?.into())),
            ("map", [key, value]) => Some(Self::Map(inner(key)?.into(), inner(value)?.into())),
            ("struct", fields) => fields.iter().map(field).collect::<Option<_>>().map(Self::Struct),
            ("uniontype", kinds) => kinds.iter().map(|kind| inner(kind)).collect::<Option<_>>().map(Self::Union),
            _ => None,
        }
    }
}

/// Cuts at the commas outside all brackets.
fn parts(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, letter) in text.char_indices() {
        match letter {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            ',' if depth == 0 => {
                parts.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_types_are_read_and_survive_fuzzing() {
        let text = "map<string,array<struct<price:decimal(9,2),at:timestamp with local time zone>>>";
        let price = Shape::parse("decimal(9,2)").unwrap();
        let item = Shape::Struct(vec![("price".to_owned(), price), ("at".to_owned(), Shape::Instant)]);
        let wanted = Shape::Map(Shape::Flat(HiveType::STRING).into(), Shape::List(item.into()).into());
        assert_eq!(Shape::parse(text), Some(wanted));
        assert_eq!(["array<int,int>", "map<int>", "struct<int>", "void"].map(Shape::parse), [const { None }; 4]);
        crate::fuzz::text(&[text, "uniontype<int,string>"], |text| Shape::parse(text).is_some());
    }
}

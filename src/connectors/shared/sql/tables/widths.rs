//! Whether one declared type of PostgreSQL or MySQL holds all values of another, and more.

use crate::connectors::shared::sql::type_arguments;

#[derive(PartialEq)]
enum Capacity<'a> {
    /// The bounds are near enough to order the types by.
    Number { lowest: f64, highest: f64, places: i64 },
    /// Of one family, such as text, only the size differs.
    Sized(&'a str, i64),
}

/// More than any `varchar` or `varbinary` holds.
const LARGE: i64 = 1 << 30;

fn whole(bits: i32, is_unsigned: bool) -> Capacity<'static> {
    let lowest = if is_unsigned { 0.0 } else { -(2_f64.powi(bits - 1)) };
    Capacity::Number { lowest, highest: lowest + 2_f64.powi(bits) - 1.0, places: 0 }
}

fn capacity(declared: &str) -> Option<Capacity<'_>> {
    if declared.ends_with(']') {
        return None;
    }
    let name = declared.split(['(', ' ']).next()?;
    let is_unsigned = declared.contains(" unsigned");
    let sized = |family, size| Some(Capacity::Sized(family, size));
    match (name, &type_arguments(declared)[..]) {
        ("tinyint", _) => Some(whole(8, is_unsigned)),
        ("smallint", _) => Some(whole(16, is_unsigned)),
        ("mediumint", _) => Some(whole(24, is_unsigned)),
        ("int" | "integer", _) => Some(whole(32, is_unsigned)),
        ("bigint", _) => Some(whole(64, is_unsigned)),
        ("numeric", []) => Some(Capacity::Number { lowest: f64::MIN, highest: f64::MAX, places: i64::MAX }),
        ("numeric" | "decimal", [digits, places @ ..]) => {
            let places = places.first().copied().unwrap_or_default();
            let highest = 10_f64.powi((digits - places).min(300) as i32) - 1.0;
            Some(Capacity::Number { lowest: if is_unsigned { 0.0 } else { -highest }, highest, places })
        }
        ("real" | "float", []) => sized("float", 4),
        ("double", []) => sized("float", 8),
        // Its values would get more padding in a longer one.
        ("char" | "character", [length]) if !declared.contains("varying") => sized("char", *length),
        ("varchar" | "character", [length]) => sized("text", *length),
        ("tinytext", _) => sized("text", 0xff),
        ("text" | "character", []) => sized("text", LARGE),
        ("mediumtext", _) => sized("text", LARGE + 1),
        ("longtext", _) => sized("text", LARGE + 2),
        ("varbinary", [length]) => sized("bytes", *length),
        ("tinyblob", _) => sized("bytes", 0xff),
        ("blob", _) => sized("bytes", LARGE),
        ("mediumblob", _) => sized("bytes", LARGE + 1),
        ("longblob", _) => sized("bytes", LARGE + 2),
        ("time" | "timestamp" | "datetime", digits) => {
            // PostgreSQL always says whether it has a zone, and keeps six digits unless it is told otherwise.
            let usual = if declared.ends_with("zone") { 6 } else { 0 };
            let family = match (name, declared.contains("with time")) {
                ("time", true) => "timetz",
                (_, true) => "timestamptz",
                (name, false) => name,
            };
            sized(family, digits.first().copied().unwrap_or(usual))
        }
        _ => None,
    }
}

/// SQLite's columns may have any letter case, or no type.
pub fn holds_text(declared: &str) -> bool {
    declared.is_empty() || matches!(capacity(&declared.to_lowercase()), Some(Capacity::Sized("text" | "char", _)))
}

/// `false` for types that it does not know. `new` may go on with a collation or a default.
pub fn is_wider(new: &str, old: &str) -> bool {
    if old.starts_with("enum(") || old.starts_with("set(") {
        return old
            .strip_suffix(')')
            .and_then(|labels| new.strip_prefix(labels))
            .is_some_and(|rest| rest.starts_with(','));
    }
    let Some((new, old)) = capacity(new).zip(capacity(old)).filter(|(new, old)| new != old) else { return false };
    match (new, old) {
        (
            Capacity::Number { lowest, highest, places },
            Capacity::Number { lowest: old_lowest, highest: old_highest, places: old_places },
        ) => lowest <= old_lowest && highest >= old_highest && places >= old_places,
        (Capacity::Sized(family, size), Capacity::Sized(old_family, old_size)) => {
            size >= old_size && (family == old_family || (family, old_family) == ("text", "char"))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_of_two_types_is_the_wider() {
        for (narrow, wide) in [
            ("integer", "bigint"),
            ("int(11)", "bigint(20)"),
            ("int unsigned", "bigint"),
            ("bigint", "numeric(20)"),
            ("numeric(8,2)", "numeric(10,4)"),
            ("decimal(8,2)", "decimal(65,30)"),
            ("numeric(38,10)", "numeric"),
            ("real", "double precision"),
            ("character(3)", "character varying(3)"),
            ("character varying(20)", "character varying(21)"),
            ("character varying(20)", "character varying"),
            ("varchar(20)", "text COLLATE `utf8mb4_bin`"),
            ("text", "longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"),
            ("varbinary(9)", "blob"),
            ("datetime", "datetime(6)"),
            ("timestamp(0) with time zone", "timestamp with time zone"),
            ("enum('a','b')", "enum('a','b','c') COLLATE `utf8mb4_bin`"),
        ] {
            assert!(is_wider(wide, narrow), "{wide} holds {narrow}");
            assert!(!is_wider(narrow, wide), "{narrow} does not hold {wide}");
        }
    }

    #[test]
    fn types_that_are_equal_or_only_overlap_stay() {
        for (one, other) in [
            ("int", "int(11)"),
            ("int", "int unsigned"),
            ("numeric(8,2)", "numeric(8,4)"),
            ("bigint", "double precision"),
            ("integer", "text"),
            ("integer[]", "bigint[]"),
            ("text", "character varying"),
            ("timestamp(3) without time zone", "timestamp with time zone"),
            ("enum('a','b')", "enum('b','a','c')"),
        ] {
            assert!(!is_wider(one, other) && !is_wider(other, one), "{one} and {other}");
        }
    }
}

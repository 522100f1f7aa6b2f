//! Whether two values are the same, from what their databases' own clients print.

use crate::support::Database;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Family {
    Number,
    Time,
    Text,
    Bytes,
    /// No other type stands in for it, except text.
    Other,
}

/// A declared type without its length and its attributes.
fn base(kind: &str) -> &str {
    if kind.ends_with("[]") { "array" } else { kind.split(['(', ' ']).next().unwrap() }
}

pub fn family(database: &Database, kind: &str) -> Family {
    let is_among = |names: &str| names.split(' ').any(|name| name == base(kind));
    let is_number = "bool boolean int2 int4 int8 tinyint smallint mediumint int integer bigint oid year \
                     float4 float8 real float double numeric decimal price money";
    let is_shape =
        database.is_mariadb() && ["geometry", "point", "linestring", "polygon"].iter().any(|it| kind.contains(it));
    if is_among(is_number) || (base(kind) == "bit" && database.is_mariadb()) {
        Family::Number
    } else if is_among("date time timestamp timestamptz datetime interval") {
        Family::Time
    } else if is_among("text varchar char \"char\" name tinytext mediumtext longtext clob enum set") {
        Family::Text
    } else if is_among("bytea binary varbinary tinyblob blob mediumblob longblob") || is_shape {
        Family::Bytes
    } else {
        Family::Other
    }
}

/// SQL for the value's text or bytes in hexadecimal, and NULL for NULL. A float's has an `f` or a `d` and a colon first.
pub fn shown(database: &Database, column: &str, kind: &str) -> String {
    if database.is_postgres() {
        let hex = |text: &str| format!("encode(convert_to({text}, 'UTF8'), 'hex')");
        return match base(kind) {
            "bytea" => format!("encode({column}, 'hex')"),
            "money" => hex(&format!("{column}::numeric::text")),
            "float4" => format!("'f:' || {}", hex(&format!("{column}::text"))),
            "float8" => format!("'d:' || {}", hex(&format!("{column}::text"))),
            _ => format!("CASE WHEN {column}::text IS NOT NULL THEN {} END", hex(&format!("format('%s', {column})"))),
        };
    }
    if database.is_mariadb() {
        return match base(kind) {
            // The server prints a float with six digits.
            "float" if !kind.contains('(') => format!("concat('f:', hex(concat({column} + 0e0)))"),
            "float" => format!("concat('f:', hex(concat({column})))"),
            "double" => format!("concat('d:', hex(concat({column})))"),
            "bit" => format!("hex(concat({column} + 0))"),
            _ if family(database, kind) == Family::Bytes => format!("hex({column})"),
            _ => format!("hex(CONVERT({column} USING utf8mb4))"),
        };
    }
    format!(
        "CASE typeof({column}) WHEN 'null' THEN NULL WHEN 'real' THEN 'd:' || hex(quote({column})) ELSE hex({column}) END"
    )
}

pub struct Value {
    pub bytes: Vec<u8>,
    family: Family,
    is_padded: bool,
    /// The other spellings of a float.
    spellings: Vec<String>,
}

impl Value {
    /// From what [`shown`] has given.
    pub fn new(database: &Database, kind: &str, printed: &str) -> Self {
        let (width, hex) = printed.split_once(':').unwrap_or(("", printed));
        let bytes: Vec<_> =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
        let text = String::from_utf8_lossy(&bytes);
        let of_double = |double: f64| vec![format!("{double:e}"), format!("{double:.800e}")];
        let spellings = match width {
            "f" => {
                let float = text.parse::<f64>().unwrap() as f32;
                [vec![format!("{float:e}")], of_double(float.into())].concat()
            }
            "d" => of_double(text.parse().unwrap()),
            _ => Vec::new(),
        };
        let is_padded = base(kind) == "char" && (database.is_postgres() || database.is_mariadb());
        Self { family: family(database, kind), is_padded, spellings, bytes }
    }

    pub fn has_arrived_as(&self, target: &Self) -> bool {
        let is_literal = |value: &Self| matches!(value.family, Family::Text | Family::Bytes | Family::Other);
        if self.bytes == target.bytes {
            return true;
        }
        if is_literal(self) && is_literal(target) && target.spellings.is_empty() {
            return self.paddings().iter().any(|bytes| target.paddings().contains(bytes));
        }
        self.meanings().iter().any(|meaning| target.meanings().contains(meaning))
    }

    /// A CHAR's value is the same with and without its padding.
    fn paddings(&self) -> [&[u8]; 2] {
        let end = self.bytes.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1);
        [&self.bytes, if self.is_padded { &self.bytes[..end] } else { &self.bytes }]
    }

    fn meanings(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.bytes).into_owned();
        self.spellings.iter().chain([&text]).map(|text| meaning(text.trim())).collect()
    }
}

/// One spelling for each number, and for each time.
fn meaning(text: &str) -> String {
    match text.to_ascii_lowercase().as_str() {
        "t" | "true" => "1e1".to_owned(),
        "f" | "false" => "0".to_owned(),
        "inf" | "infinity" => "infinity".to_owned(),
        "-inf" | "-infinity" => "-infinity".to_owned(),
        lower => number(lower).unwrap_or_else(|| time(lower)),
    }
}

/// Its digits without zeros at either end, and the place of its point.
fn number(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let unsigned = mantissa.trim_start_matches(['-', '+']);
    let (whole, places) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = format!("{whole}{places}");
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let leading_zeros = digits.len() - digits.trim_start_matches('0').len();
    let point = whole.len() as i64 - leading_zeros as i64 + exponent.parse::<i64>().ok()?;
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    Some(match digits.trim_matches('0') {
        "" => "0".to_owned(),
        digits => format!("{sign}{digits}e{point}"),
    })
}

/// All clocks of these tests are in UTC.
fn time(text: &str) -> String {
    let (text, era) = text.strip_suffix(" bc").map_or((text, ""), |text| (text, " bc"));
    let mut text = text.trim_end_matches("+00:00").trim_end_matches("+00");
    if text.contains('.') {
        text = text.trim_end_matches('0').trim_end_matches('.');
    }
    format!("{}{era}", text.trim_end_matches(" 00:00:00"))
}

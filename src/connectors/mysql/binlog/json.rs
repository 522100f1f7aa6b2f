//! MySQL's binary JSON as the text that the server itself gives for it.

use std::io::{self, Write};

use base64::Engine;
use mysql_common::binlog::decimal::Decimal;
use mysql_common::binlog::jsonb::{ObjectKey, OpaqueValue, Value};
use mysql_common::binlog::time::MysqlTime;
use mysql_common::constants::ColumnType as Type;
use mysql_common::io::ParseBuf;

/// The server stores nothing deeper.
const MOST_DEPTH: usize = 100;
const BASE64_LINE_BYTES: usize = 57;
/// Past so many digits before or after the point, a double gets an exponent.
const MOST_PLAIN_DIGITS: i32 = 15;

pub fn push(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    // A NOT NULL column can have it, where no strict mode has refused a NULL.
    if bytes.is_empty() {
        return out.write_all(b"null");
    }
    push_value(&ParseBuf(bytes).parse(())?, 0, out)
}

fn push_value(value: &Value, depth: usize, out: &mut Vec<u8>) -> io::Result<()> {
    if depth > MOST_DEPTH {
        return Err(io::ErrorKind::InvalidData.into());
    }
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Bool(truth) => write!(out, "{truth}"),
        Value::I16(number) => write!(out, "{number}"),
        Value::U16(number) => write!(out, "{number}"),
        Value::I32(number) => write!(out, "{number}"),
        Value::U32(number) => write!(out, "{number}"),
        Value::I64(number) => write!(out, "{number}"),
        Value::U64(number) => write!(out, "{number}"),
        Value::F64(number) => push_double(*number, out),
        Value::String(text) => push_text(&text.str(), out),
        Value::SmallArray(items) => push_items(b"[]", items.iter().map(|item| Ok((None, item?))), depth, out),
        Value::LargeArray(items) => push_items(b"[]", items.iter().map(|item| Ok((None, item?))), depth, out),
        Value::SmallObject(members) => push_items(b"{}", members.iter().map(with_key), depth, out),
        Value::LargeObject(members) => push_items(b"{}", members.iter().map(with_key), depth, out),
        Value::Opaque(opaque) => push_opaque(opaque, out),
    }
}

type Item<'a> = io::Result<(Option<ObjectKey<'a>>, Value<'a>)>;

fn with_key<'a>(member: io::Result<(ObjectKey<'a>, Value<'a>)>) -> Item<'a> {
    member.map(|(key, value)| (Some(key), value))
}

fn push_items<'a>(
    [open, close]: &[u8; 2],
    items: impl Iterator<Item = Item<'a>>,
    depth: usize,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    out.push(*open);
    for (index, item) in items.enumerate() {
        let (key, value) = item?;
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        if let Some(key) = key {
            push_text(&key.value(), out)?;
            out.extend_from_slice(b": ");
        }
        push_value(&value, depth + 1, out)?;
    }
    out.push(*close);
    Ok(())
}

fn push_text(text: &str, out: &mut Vec<u8>) -> io::Result<()> {
    Ok(serde_json::to_writer(out, text)?)
}

fn push_double(number: f64, out: &mut Vec<u8>) -> io::Result<()> {
    let with_exponent = format!("{number:e}");
    let (digits, exponent) = with_exponent.split_once('e').unwrap_or_default();
    let point = exponent.parse::<i32>().unwrap_or_default() + 1;
    let has_fraction = digits.bytes().filter(u8::is_ascii_digit).count() as i32 > point;
    if point <= -MOST_PLAIN_DIGITS || (point > MOST_PLAIN_DIGITS && !has_fraction) {
        return out.write_all(with_exponent.as_bytes());
    }
    write!(out, "{number}{}", if has_fraction { "" } else { ".0" })
}

/// A value of one of SQL's types.
fn push_opaque(opaque: &OpaqueValue, out: &mut Vec<u8>) -> io::Result<()> {
    let bytes = opaque.data_raw();
    let packed = bytes.first_chunk().copied().map_or(0, i64::from_le_bytes);
    let date = |time: &MysqlTime| format!("{:04}-{:02}-{:02}", time.year, time.month, time.day);
    let clock =
        |time: &MysqlTime| format!("{:02}:{:02}:{:02}.{:06}", time.hour, time.minute, time.second, time.second_part);
    let text = match opaque.value_type() {
        Type::MYSQL_TYPE_NEWDECIMAL => return write!(out, "{}", Decimal::read_packed(bytes, false)?),
        Type::MYSQL_TYPE_DATE => date(&MysqlTime::from_int64_date_packed(packed)),
        Type::MYSQL_TYPE_TIME => {
            let time = MysqlTime::from_int64_time_packed(packed);
            format!("{}{}", if time.neg { "-" } else { "" }, clock(&time))
        }
        Type::MYSQL_TYPE_DATETIME | Type::MYSQL_TYPE_TIMESTAMP => {
            let time = MysqlTime::from_int64_datetime_packed(packed);
            format!("{} {}", date(&time), clock(&time))
        }
        Type::MYSQL_TYPE_VAR_STRING => opaque.data().into_owned(),
        other => {
            let line = |part| base64::engine::general_purpose::STANDARD.encode(part);
            format!(
                "base64:type{}:{}",
                other as u8,
                Vec::from_iter(bytes.chunks(BASE64_LINE_BYTES).map(line)).join("\n")
            )
        }
    };
    push_text(&text, out)
}

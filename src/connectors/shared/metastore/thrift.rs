//! Thrift's binary protocol, as plain trees. A table goes back to the Metastore with all the fields that Ladle has no use for.

use std::collections::BTreeMap;

use bytes::Buf;

const STOP: u8 = 0;
const BOOL: u8 = 2;
const I16: u8 = 6;
const I32: u8 = 8;
const I64: u8 = 10;
const TEXT: u8 = 11;
const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
const LIST: u8 = 15;
const MAX_DEPTH: usize = 32;
const VERSION: u32 = 0x8001_0000;
const CALL: u32 = 1;
const EXCEPTION: u32 = 3;

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Value {
    /// A type's code, and its bytes as they travel.
    Fixed(u8, Vec<u8>),
    Text(Vec<u8>),
    Struct(Struct),
    /// A map, with the type codes of its keys and values.
    Map([u8; 2], Vec<(Value, Value)>),
    /// A list or set, with its own type code and the type code of its items.
    List([u8; 2], Vec<Value>),
}

/// A Thrift struct, by field number. A field that is missing, or of another type, reads as empty.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Struct(BTreeMap<i16, Value>);

static EMPTY: Struct = Struct(BTreeMap::new());

impl Struct {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with(mut self, field: i16, value: impl Into<Value>) -> Self {
        self.0.insert(field, value.into());
        self
    }

    pub fn without(mut self, field: i16) -> Self {
        self.0.remove(&field);
        self
    }

    pub fn first(&self) -> Option<i16> {
        self.0.keys().next().copied()
    }

    pub fn text(&self, field: i16) -> &str {
        self.0.get(&field).map(Value::text).unwrap_or_default()
    }

    pub fn number(&self, field: i16) -> i64 {
        match self.0.get(&field) {
            Some(Value::Fixed(_, bytes)) => (&bytes[..]).get_int(bytes.len()),
            _ => 0,
        }
    }

    pub fn part(&self, field: i16) -> &Self {
        self.0.get(&field).map_or(&EMPTY, Value::as_struct)
    }

    pub fn list(&self, field: i16) -> &[Value] {
        if let Some(Value::List(_, items)) = self.0.get(&field) { items } else { &[] }
    }

    pub fn map(&self, field: i16) -> BTreeMap<String, String> {
        let Some(Value::Map(_, pairs)) = self.0.get(&field) else { return BTreeMap::new() };
        pairs.iter().map(|(key, value)| (key.text().to_owned(), value.text().to_owned())).collect()
    }

    fn write(&self, out: &mut Vec<u8>) {
        for (field, value) in &self.0 {
            out.push(value.code());
            out.extend(field.to_be_bytes());
            value.write(out);
        }
        out.push(STOP);
    }
}

impl Value {
    pub fn text(&self) -> &str {
        if let Self::Text(bytes) = self { str::from_utf8(bytes).unwrap_or_default() } else { "" }
    }

    pub fn as_struct(&self) -> &Struct {
        if let Self::Struct(fields) = self { fields } else { &EMPTY }
    }

    fn code(&self) -> u8 {
        match self {
            Self::Fixed(code, _) | Self::List([code, _], _) => *code,
            Self::Text(_) => TEXT,
            Self::Struct(_) => STRUCT,
            Self::Map(..) => MAP,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let counted =
            |out: &mut Vec<u8>, codes: &[u8], count: usize| out.extend([codes, &(count as u32).to_be_bytes()].concat());
        match self {
            Self::Fixed(_, bytes) => out.extend(bytes),
            Self::Text(bytes) => {
                counted(out, &[], bytes.len());
                out.extend(bytes);
            }
            Self::Struct(fields) => fields.write(out),
            Self::Map(codes, pairs) => {
                counted(out, codes, pairs.len());
                for (key, value) in pairs {
                    key.write(out);
                    value.write(out);
                }
            }
            Self::List([_, code], items) => {
                counted(out, &[*code], items.len());
                for item in items {
                    item.write(out);
                }
            }
        }
    }
}

macro_rules! values_from {
    ($($given:ty => |$name:ident| $value:expr),+ $(,)?) => {$(
        impl From<$given> for Value {
            fn from($name: $given) -> Self {
                $value
            }
        }
    )+};
}
values_from! {
    bool => |flag| Self::Fixed(BOOL, vec![flag.into()]),
    i16 => |number| Self::Fixed(I16, number.to_be_bytes().into()),
    i32 => |number| Self::Fixed(I32, number.to_be_bytes().into()),
    i64 => |number| Self::Fixed(I64, number.to_be_bytes().into()),
    &str => |text| Self::Text(text.into()),
    &String => |text| text.as_str().into(),
    Struct => |fields| Self::Struct(fields),
    Vec<Struct> => |items| Self::List([LIST, STRUCT], items.into_iter().map(Self::from).collect()),
    Vec<i32> => |items| Self::List([LIST, I32], items.into_iter().map(Self::from).collect()),
    &[String] => |items| Self::List([LIST, TEXT], items.iter().map(Self::from).collect()),
    &BTreeMap<String, String> => |pairs| Self::Map([TEXT; 2], pairs.iter().map(|(key, value)| (key.into(), value.into())).collect()),
}

pub fn call(method: &str, arguments: &Struct) -> Vec<u8> {
    let mut out = (VERSION | CALL).to_be_bytes().to_vec();
    Value::from(method).write(&mut out);
    out.extend(0_u32.to_be_bytes());
    arguments.write(&mut out);
    out
}

/// Gives the next bytes, or `None` where they cannot be had. It also keeps a reply within its limit.
pub type Take<'a> = &'a mut dyn FnMut(usize) -> Option<Vec<u8>>;

/// `Err` is an exception of Thrift's own, such as for a method that the server lacks.
pub fn reply(take: Take) -> Option<Result<Struct, Struct>> {
    let kind = number(take)?.checked_sub(VERSION).filter(|kind| *kind <= EXCEPTION)?;
    read(take, TEXT, 0).and_then(|_| number(take))?;
    let Value::Struct(fields) = read(take, STRUCT, 0)? else { return None };
    Some(if kind == EXCEPTION { Err(fields) } else { Ok(fields) })
}

fn number(take: Take) -> Option<u32> {
    take(4)?.try_into().ok().map(u32::from_be_bytes)
}

fn read(take: Take, code: u8, depth: usize) -> Option<Value> {
    let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
    Some(match code {
        BOOL | 3 => Value::Fixed(code, take(1)?),
        I16 => Value::Fixed(code, take(2)?),
        I32 => Value::Fixed(code, take(4)?),
        I64 | 4 => Value::Fixed(code, take(8)?),
        TEXT => Value::Text(number(take).and_then(|length| take(length as usize))?),
        STRUCT => {
            let mut fields = Struct::new();
            while let code @ 1.. = take(1)?[0] {
                fields = fields.with((&take(2)?[..]).get_i16(), read(take, code, depth)?);
            }
            Value::Struct(fields)
        }
        MAP => {
            let codes: [u8; 2] = take(2)?.try_into().ok()?;
            let count = number(take)?;
            Value::Map(
                codes,
                (0..count)
                    .map(|_| Some((read(take, codes[0], depth)?, read(take, codes[1], depth)?)))
                    .collect::<Option<_>>()?,
            )
        }
        SET | LIST => {
            let items = take(1)?[0];
            let count = number(take)?;
            Value::List([code, items], (0..count).map(|_| read(take, items, depth)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_comes_back_as_it_was_sent_and_survives_fuzzing() {
        let pairs = BTreeMap::from([("a".to_owned(), "b".to_owned())]);
        let tree =
            Struct::new().with(1, -1_i16).with(2, vec![Struct::new().with(9, &pairs).with(3, true)]).with(7, "é");
        let parse = |mut bytes: &[u8]| reply(&mut |count| bytes.split_off(..count).map(<[u8]>::to_vec));
        assert_eq!((parse(&call("m", &tree)), tree.number(1)), (Some(Ok(tree.clone())), -1));
        crate::fuzz::bytes(&[call("m", &tree)], |bytes| parse(bytes).is_some());
    }
}

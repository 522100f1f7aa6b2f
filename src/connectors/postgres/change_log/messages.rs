//! The messages of `pgoutput`, in its protocol version 1. Nothing here knows how the bytes arrive.

use super::position::Commit;
use crate::connectors::postgres::types::{EPOCH_MICROS, Field};
use crate::formats::values::cells::Span;

pub enum Message {
    Begin(Commit),
    /// With the position after it.
    Commit(u64),
    /// It comes before a table's first change, and again after DDL.
    Relation(Relation),
    /// Its values are in the tuples that were passed in.
    Row {
        relation: u32,
        has_old: bool,
        has_new: bool,
        is_update: bool,
    },
    Truncate(Vec<u32>),
    /// About an origin or a type.
    Other,
}

pub struct Relation {
    pub id: u32,
    pub fields: Vec<Field>,
    /// For each field: whether a delete has its value.
    pub is_identity: Vec<bool>,
}

/// The values of one row, as spans of its message.
#[derive(Default)]
pub struct Tuple {
    pub spans: Vec<Span>,
    /// The positions of the large values that an update has not touched, and that the log leaves out.
    pub unchanged: Vec<usize>,
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let array = *self.bytes.get(self.at..)?.first_chunk()?;
        self.at += N;
        Some(array)
    }

    #[inline]
    fn byte(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    fn number(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn name(&mut self) -> Option<String> {
        let name = std::ffi::CStr::from_bytes_until_nul(self.bytes.get(self.at..)?).ok()?;
        self.at += name.count_bytes() + 1;
        Some(name.to_string_lossy().into_owned())
    }

    #[inline]
    fn tuple(&mut self, tuple: &mut Tuple) -> Option<()> {
        tuple.spans.clear();
        tuple.unchanged.clear();
        for column in 0..usize::from(u16::from_be_bytes(self.array()?)) {
            match self.byte()? {
                b't' => {
                    let length = self.number()? as usize;
                    tuple.spans.push(Span::new(self.at, length));
                    self.at += length;
                }
                b'n' => tuple.spans.push(Span::NULL),
                b'u' => {
                    tuple.spans.push(Span::NULL);
                    tuple.unchanged.push(column);
                }
                _ => return None,
            }
        }
        if self.at <= self.bytes.len() { Some(()) } else { None }
    }

    fn relation(&mut self) -> Option<Relation> {
        let mut relation = Relation { id: self.number()?, fields: Vec::new(), is_identity: Vec::new() };
        // Its schema, its name and the kind of its identity.
        self.name().and(self.name()).and(self.byte())?;
        for _ in 0..u16::from_be_bytes(self.array()?) {
            relation.is_identity.push(self.byte()? == 1);
            let (name, type_id) = (self.name()?, self.number()?);
            relation.fields.push(Field { name, type_id, modifier: self.number()?.cast_signed() });
        }
        Some(relation)
    }
}

/// `None` if it breaks the protocol.
#[inline]
pub fn parse(bytes: &[u8], old: &mut Tuple, new: &mut Tuple) -> Option<Message> {
    let mut cursor = Cursor { bytes, at: 0 };
    Some(match cursor.byte()? {
        tag @ (b'I' | b'U' | b'D') => {
            let relation = cursor.number()?;
            let has_old = cursor.byte()? != b'N';
            let has_new = tag != b'D';
            if has_old {
                cursor.tuple(old)?;
            }
            if has_old && has_new {
                cursor.byte()?;
            }
            if has_new {
                cursor.tuple(new)?;
            }
            Message::Row { relation, has_old, has_new, is_update: tag == b'U' }
        }
        b'B' => {
            let lsn = u64::from_be_bytes(cursor.array()?);
            let time = i64::from_be_bytes(cursor.array()?).checked_add(EPOCH_MICROS)?;
            Message::Begin(Commit { lsn, time, xid: cursor.number()? })
        }
        b'C' => {
            // Its flags, and where it starts.
            cursor.array::<9>()?;
            Message::Commit(u64::from_be_bytes(cursor.array()?))
        }
        b'R' => Message::Relation(cursor.relation()?),
        b'T' => {
            let count = cursor.number()?;
            cursor.byte()?;
            Message::Truncate((0..count).map(|_| cursor.number()).collect::<Option<_>>()?)
        }
        b'O' | b'Y' => Message::Other,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_fuzzing() {
        let seeds: [&[u8]; 4] = [
            b"U\0\0\0\x01K\0\x02t\0\0\0\x017nN\0\x02t\0\0\0\x018u",
            b"R\0\0\0\x01s\0t\0d\0\x01\x01id\0\0\0\0\x17\xff\xff\xff\xff",
            b"T\0\0\0\x01\0\0\0\0\x01",
            b"B\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\x01\0\0\0\x07",
        ];
        crate::fuzz::bytes(&seeds, |bytes| parse(bytes, &mut Tuple::default(), &mut Tuple::default()).is_some());
    }
}

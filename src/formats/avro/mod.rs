//! Avro's container files, with the database's types or with Sqoop's.

mod container;
mod format;
mod meanings;
mod nested;
mod reader;
mod rows;
pub mod schema;
pub mod types;
mod writer;

pub use format::{Avro, SqoopAvro};
pub use meanings::field_of;
pub use reader::AvroFile;
pub use writer::AvroEncoding;

use super::values::fields::push_zigzag;

pub const MAGIC: &[u8] = b"Obj\x01";

/// A file's header, up to the sync marker.
pub fn header(schema: &[u8], codec: &str, notes: &[(&str, &str)]) -> Vec<u8> {
    let mut header = MAGIC.to_vec();
    push_zigzag(&mut header, 2 + notes.len() as i64);
    for text in [b"avro.schema", schema, b"avro.codec", codec.as_bytes()] {
        push_bytes(&mut header, text);
    }
    for (key, value) in notes {
        push_bytes(&mut header, key.as_bytes());
        push_bytes(&mut header, value.as_bytes());
    }
    header.push(0);
    header
}

fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_zigzag(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

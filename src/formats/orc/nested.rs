//! Walks the lists, maps, structs and unions of one column. An inner type has values only where its outer one has.

use std::io;

use arrow_array::ArrayRef;
use orc_rust::proto::Type;
use orc_rust::proto::r#type::Kind;

use super::columns::{OrcColumn, is_present, to_length};
use super::runs::{Bits, Integers};
use crate::formats::codecs::damaged;
use crate::formats::records::{ColumnReader, MAX_NESTING, Outline, Walk};

/// What a message calls a nested type. `None` for a plain one.
pub fn name_of(kind: &Type) -> Option<&'static str> {
    match kind.kind() {
        Kind::List => Some("list"),
        Kind::Map => Some("map"),
        Kind::Struct => Some("struct"),
        Kind::Union => Some("union"),
        _ => None,
    }
}

/// The plain types inside a nested one. It fails unless the types are a tree, numbered in the order of a walk.
pub fn leaves(types: &[Type], id: u32) -> Result<Vec<&Type>, &'static str> {
    let mut leaves = Vec::new();
    let mut waiting = vec![(id, 0)];
    let mut expected = id;
    while let Some((id, depth)) = waiting.pop() {
        let kind = types.get(id as usize).filter(|_| id == expected).ok_or("damaged type")?;
        expected += 1;
        let parts = match kind.kind() {
            Kind::List => 1,
            Kind::Map => 2,
            Kind::Struct => kind.field_names.len(),
            Kind::Union => kind.subtypes.len(),
            _ => {
                leaves.push(kind);
                continue;
            }
        };
        if kind.subtypes.len() != parts {
            return Err("damaged type");
        }
        if depth == MAX_NESTING {
            return Err("type that is nested too deeply");
        }
        waiting.extend(kind.subtypes.iter().rev().map(|part| (*part, depth + 1)));
    }
    Ok(leaves)
}

/// As that of [`Meaning::Nested`](crate::formats::records::Meaning::Nested), for a type that [`leaves`] has checked.
pub fn dimensions(types: &[Type], id: u32) -> Option<u8> {
    let kind = &types[id as usize];
    if kind.kind() == Kind::List {
        return dimensions(types, kind.subtypes[0])?.checked_add(1);
    }
    if name_of(kind).is_none() { Some(0) } else { None }
}

pub enum Node {
    Leaf(usize),
    Nested(Box<Nested>),
}

pub struct Nested {
    pub present: Option<Bits>,
    pub shape: Shape,
    pub parts: Vec<Node>,
}

pub enum Shape {
    List { lengths: Integers },
    Map { lengths: Integers },
    Struct { names: Vec<String> },
    Union { tags: Integers },
}

pub struct Tree {
    pub root: Node,
    pub leaves: Vec<OrcColumn>,
}

impl Node {
    fn walk(&mut self, leaves: &mut [OrcColumn], outline: &mut Outline) -> io::Result<()> {
        let Nested { present, shape, parts } = match self {
            Self::Leaf(leaf) => return outline.value(*leaf, leaves[*leaf].look_at_next()?),
            Self::Nested(nested) => nested.as_mut(),
        };
        if !is_present(present)? {
            return outline.null();
        }
        match (shape, &mut parts[..]) {
            (Shape::Map { lengths }, [Self::Leaf(key), value]) => {
                outline.open(b'{')?;
                for _ in 0..to_length(lengths.next()?)? {
                    outline.key(*key, leaves[*key].look_at_next()?)?;
                    value.walk(leaves, outline)?;
                }
                outline.close(b'}')
            }
            (Shape::List { lengths } | Shape::Map { lengths }, parts) => {
                outline.open(b'[')?;
                for _ in 0..to_length(lengths.next()?)? {
                    match parts {
                        [item] => item.walk(leaves, outline)?,
                        // JSON has no key that is nested.
                        _ => Self::object(["key", "value"].into_iter(), parts, leaves, outline)?,
                    }
                }
                outline.close(b']')
            }
            (Shape::Struct { names }, fields) => {
                Self::object(names.iter().map(String::as_str), fields, leaves, outline)
            }
            (Shape::Union { tags }, branches) => {
                let branch = branches.get_mut(to_length(tags.next()?)?);
                branch.ok_or_else(|| damaged("a value is of a type that its union lacks"))?.walk(leaves, outline)
            }
        }
    }

    fn object<'a>(
        names: impl Iterator<Item = &'a str>,
        fields: &mut [Self],
        leaves: &mut [OrcColumn],
        outline: &mut Outline,
    ) -> io::Result<()> {
        outline.open(b'{')?;
        for (name, field) in names.zip(fields) {
            outline.name(name)?;
            field.walk(leaves, outline)?;
        }
        outline.close(b'}')
    }

    fn finish(&mut self) -> io::Result<()> {
        let Self::Nested(nested) = self else { return Ok(()) };
        let Nested { present, shape, parts } = nested.as_mut();
        present.as_mut().map_or(Ok(()), Bits::finish)?;
        if let Shape::List { lengths: numbers } | Shape::Map { lengths: numbers } | Shape::Union { tags: numbers } =
            shape
        {
            numbers.finish()?;
        }
        parts.iter_mut().try_for_each(Self::finish)
    }
}

impl Walk for Tree {
    fn add_row(&mut self, outline: &mut Outline) -> io::Result<()> {
        self.root.walk(&mut self.leaves, outline)
    }

    fn take(&mut self, leaf: usize, count: usize) -> io::Result<ArrayRef> {
        self.leaves[leaf].take(count)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.root.finish()?;
        self.leaves.iter_mut().try_for_each(OrcColumn::finish)
    }
}

//! Walks the arrays, maps, records and unions of one field.

use std::io;

use arrow_array::ArrayRef;

use super::rows::{ColumnBuilder, check_depth, no_such_branch, take_index, take_long};
use super::types::{Flat, Schema, Shape, TypeId};
use crate::formats::records::Outline;

/// The keys of all maps are one leaf, which comes before the others.
const KEYS: usize = 0;

/// The plain types inside a nested one, in ascending order. A type may hold itself.
pub fn leaves(schema: &Schema, id: TypeId) -> Vec<TypeId> {
    let mut is_seen = vec![false; schema.types.len()];
    let mut waiting = vec![id];
    let mut leaves = Vec::new();
    while let Some(id) = waiting.pop() {
        let kind = &schema.types[id];
        match &kind.shape {
            _ if std::mem::replace(&mut is_seen[id], true) => {}
            Shape::Null => {}
            Shape::Array(item) | Shape::Map(item) => waiting.push(*item),
            Shape::Union(branches) => waiting.extend(branches),
            Shape::Record(_) => waiting.extend(kind.members.iter().map(|(_, id)| id)),
            _ => leaves.push(id),
        }
    }
    leaves.sort_unstable();
    leaves
}

/// As that of [`Meaning::Nested`](crate::formats::records::Meaning::Nested).
pub fn dimensions(schema: &Schema, id: TypeId) -> Option<u8> {
    if schema.flat(id).is_ok() {
        return Some(0);
    }
    let mut kind = &schema.types[id].shape;
    if let Shape::Union(branches) = kind {
        let mut others = branches.iter().map(|id| &schema.types[*id].shape).filter(|shape| **shape != Shape::Null);
        kind = others.next().filter(|_| others.next().is_none())?;
    }
    let Shape::Array(item) = kind else { return None };
    dimensions(schema, *item)?.checked_add(1)
}

pub struct NestedBuilder<'a> {
    schema: &'a Schema,
    id: TypeId,
    leaves: Vec<TypeId>,
    /// For the keys, and then for each leaf.
    builders: Vec<ColumnBuilder>,
    outline: Outline,
}

impl<'a> NestedBuilder<'a> {
    pub fn new(schema: &'a Schema, id: TypeId) -> Self {
        let leaves = leaves(schema, id);
        let mut builders = vec![ColumnBuilder::of_shape(&Shape::String, Flat::plain(id))];
        builders.extend(leaves.iter().map(|leaf| ColumnBuilder::new(schema, Flat::plain(*leaf))));
        Self { schema, id, leaves, outline: Outline::new(builders.len()), builders }
    }

    /// As [`ColumnBuilder::add`].
    pub fn add(&mut self, rest: &mut &[u8], batch_bytes: &mut usize) -> io::Result<()> {
        self.walk(self.id, rest, 0)?;
        *batch_bytes += self.outline.end_row();
        Ok(())
    }

    pub fn finish(&mut self) -> io::Result<ArrayRef> {
        self.outline.finish(|leaf, _| Ok(self.builders[leaf].finish()))
    }

    /// Gives the value's size.
    fn add_to(&mut self, leaf: usize, rest: &mut &[u8]) -> io::Result<usize> {
        let mut bytes = 0;
        self.builders[leaf].add(rest, &mut bytes)?;
        Ok(bytes)
    }

    fn walk(&mut self, id: TypeId, rest: &mut &[u8], depth: usize) -> io::Result<()> {
        check_depth(depth)?;
        let kind = &self.schema.types[id];
        match &kind.shape {
            Shape::Null => self.outline.null(),
            Shape::Union(branches) => {
                let branch = branches.get(take_index(rest)?).ok_or_else(no_such_branch)?;
                self.walk(*branch, rest, depth + 1)
            }
            Shape::Record(_) => {
                self.outline.open(b'{')?;
                for (name, id) in &kind.members {
                    self.outline.name(name)?;
                    self.walk(*id, rest, depth + 1)?;
                }
                self.outline.close(b'}')
            }
            Shape::Array(item) => {
                self.outline.open(b'[')?;
                self.each_item(rest, |builder, rest| builder.walk(*item, rest, depth + 1))?;
                self.outline.close(b']')
            }
            Shape::Map(value) => {
                self.outline.open(b'{')?;
                self.each_item(rest, |builder, rest| {
                    let bytes = builder.add_to(KEYS, rest)?;
                    builder.outline.key(KEYS, bytes)?;
                    builder.walk(*value, rest, depth + 1)
                })?;
                self.outline.close(b'}')
            }
            _ => {
                let leaf = 1 + self.leaves.partition_point(|leaf| *leaf < id);
                let bytes = self.add_to(leaf, rest)?;
                self.outline.value(leaf, bytes)
            }
        }
    }

    fn each_item(
        &mut self,
        rest: &mut &[u8],
        take: impl Fn(&mut Self, &mut &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        loop {
            let count = take_long(rest)?;
            if count == 0 {
                return Ok(());
            }
            // A negative count is followed by the length of its items.
            if count < 0 {
                take_long(rest)?;
            }
            (0..count.unsigned_abs()).try_for_each(|_| take(self, rest))?;
        }
    }
}

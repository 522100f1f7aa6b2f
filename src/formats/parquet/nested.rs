//! Walks the lists, maps and structs of one column, by the two levels that each entry of its leaves has.
//!
//! The definition level says how many of the optional and repeated types above a value are there. The repetition level
//! says which list an entry goes on with, and is 0 at the start of a row.

use std::io;
use std::ops::Range;

use arrow_array::ArrayRef;
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::Type;

use crate::formats::codecs::damaged;
use crate::formats::records::{ColumnReader, Outline, Walk};

#[derive(Clone, Copy, Default)]
pub struct Levels {
    pub definition: i16,
    pub repetition: i16,
}

/// A plain column that is read entry by entry.
pub trait Leaf: ColumnReader {
    /// `None` after the last entry.
    fn peek(&mut self) -> io::Result<Option<Levels>>;
    /// Goes past the entry that `peek` has shown, and gives the size of its value if it has one.
    fn pass(&mut self) -> Option<usize>;
    /// The values of the entries that it has passed.
    fn take_passed(&mut self) -> ArrayRef;
}

pub struct Node {
    /// The definition level from which it is not NULL.
    defined: i16,
    leaves: Range<usize>,
    shape: Shape,
}

enum Shape {
    Leaf,
    Struct(Vec<(String, Node)>),
    /// The levels are those of an entry that has an item, and of one that adds another.
    List(Levels, Box<Node>),
    /// An item is a struct of a plain key and at most one value.
    Map(Levels, Box<Node>),
}

fn is_repeated(kind: &Type) -> bool {
    kind.get_basic_info().repetition() == Repetition::REPEATED
}

/// What a message calls a nested type. `None` for a plain one.
pub fn name_of(kind: &Type) -> Option<&'static str> {
    match kind.get_basic_info().converted_type() {
        ConvertedType::LIST => Some("list"),
        ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE => Some("map"),
        _ if is_repeated(kind) => Some("list"),
        _ if kind.is_group() => Some("struct"),
        _ => None,
    }
}

/// Builds the nodes of a column, and collects its leaves in the file's order.
#[derive(Default)]
pub struct Builder<'a> {
    pub leaves: Vec<&'a Type>,
}

impl<'a> Builder<'a> {
    pub fn field(&mut self, kind: &'a Type, outer: Levels) -> Result<Node, &'static str> {
        let definition = outer.definition + i16::from(kind.get_basic_info().repetition() != Repetition::REQUIRED);
        if !is_repeated(kind) {
            return self.value(kind, Levels { definition, ..outer });
        }
        let of_item = Levels { definition, repetition: outer.repetition + 1 };
        let item = self.value(kind, of_item)?;
        Ok(Node { defined: outer.definition, leaves: item.leaves.clone(), shape: Shape::List(of_item, item.into()) })
    }

    /// One value of a type, whatever its repetition.
    fn value(&mut self, kind: &'a Type, levels: Levels) -> Result<Node, &'static str> {
        let first = self.leaves.len();
        let shape = if kind.is_group() {
            self.group(kind, levels)?
        } else {
            self.leaves.push(kind);
            Shape::Leaf
        };
        if self.leaves.len() == first {
            return Err("struct without fields");
        }
        Ok(Node { defined: levels.definition, leaves: first..self.leaves.len(), shape })
    }

    fn group(&mut self, kind: &'a Type, levels: Levels) -> Result<Shape, &'static str> {
        let of_item = Levels { definition: levels.definition + 1, repetition: levels.repetition + 1 };
        match (kind.get_basic_info().converted_type(), kind.get_fields()) {
            (ConvertedType::LIST, [repeated]) if is_repeated(repeated) => {
                // Older writers repeat the item itself, and not a group around it.
                let is_item = repeated.name() == "array" || repeated.name() == format!("{}_tuple", kind.name());
                let item = match if repeated.is_group() { repeated.get_fields() } else { &[] } {
                    [item] if !is_item && !is_repeated(item) => self.field(item, of_item)?,
                    _ => self.value(repeated, of_item)?,
                };
                Ok(Shape::List(of_item, item.into()))
            }
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [entry]) if is_repeated(entry) && entry.is_group() => {
                let first = self.leaves.len();
                let shape = self.fields(entry, of_item)?;
                let has_plain_key = matches!(entry.get_fields(), [key] | [key, _] if name_of(key).is_none());
                let entry = Box::new(Node { defined: of_item.definition, leaves: first..self.leaves.len(), shape });
                Ok(if has_plain_key { Shape::Map(of_item, entry) } else { Shape::List(of_item, entry) })
            }
            _ => self.fields(kind, levels),
        }
    }

    fn fields(&mut self, kind: &'a Type, levels: Levels) -> Result<Shape, &'static str> {
        let mut fields = Vec::new();
        for field in kind.get_fields() {
            fields.push((field.name().to_owned(), self.field(field, levels)?));
        }
        Ok(Shape::Struct(fields))
    }
}

pub struct Tree {
    pub root: Node,
    pub leaves: Vec<Box<dyn Leaf>>,
}

fn out_of_step() -> io::Error {
    damaged("the parts of a nested value do not fit each other")
}

type Leaves = [Box<dyn Leaf>];

impl Node {
    /// As that of [`Meaning::Nested`](crate::formats::records::Meaning::Nested).
    pub fn dimensions(&self) -> Option<u8> {
        match &self.shape {
            Shape::Leaf => Some(0),
            Shape::List(_, item) => item.dimensions()?.checked_add(1),
            Shape::Struct(_) | Shape::Map(..) => None,
        }
    }

    fn definition(&self, leaves: &mut Leaves) -> io::Result<i16> {
        Ok(leaves[self.leaves.start].peek()?.ok_or_else(out_of_step)?.definition)
    }

    /// A NULL or an empty list has one entry in each of its leaves, without a value.
    fn pass_gap(&self, leaves: &mut Leaves) -> io::Result<()> {
        for leaf in &mut leaves[self.leaves.clone()] {
            if leaf.peek()?.is_none() || leaf.pass().is_some() {
                return Err(out_of_step());
            }
        }
        Ok(())
    }

    fn walk(&self, leaves: &mut Leaves, outline: &mut Outline) -> io::Result<()> {
        let definition = self.definition(leaves)?;
        if definition < self.defined {
            self.pass_gap(leaves)?;
            return outline.null();
        }
        let first = self.leaves.start;
        match &self.shape {
            Shape::Leaf => outline.value(first, leaves[first].pass().ok_or_else(out_of_step)?),
            Shape::Struct(fields) => {
                outline.open(b'{')?;
                for (name, field) in fields {
                    outline.name(name)?;
                    field.walk(leaves, outline)?;
                }
                outline.close(b'}')
            }
            Shape::List(of_item, item) | Shape::Map(of_item, item) => {
                let is_map = matches!(self.shape, Shape::Map(..));
                outline.open(if is_map { b'{' } else { b'[' })?;
                let mut has_item = definition >= of_item.definition;
                if !has_item {
                    self.pass_gap(leaves)?;
                }
                while has_item {
                    if is_map {
                        item.walk_entry(leaves, outline)?
                    } else {
                        item.walk(leaves, outline)?
                    }
                    has_item = leaves[first].peek()?.is_some_and(|next| next.repetition == of_item.repetition);
                }
                outline.close(if is_map { b'}' } else { b']' })
            }
        }
    }

    fn walk_entry(&self, leaves: &mut Leaves, outline: &mut Outline) -> io::Result<()> {
        let key = self.leaves.start;
        leaves[key].peek()?.ok_or_else(out_of_step)?;
        outline.key(key, leaves[key].pass().ok_or_else(|| damaged("a key of a map is NULL"))?)?;
        match &self.shape {
            Shape::Struct(fields) if fields.len() == 2 => fields[1].1.walk(leaves, outline),
            _ => outline.null(),
        }
    }
}

impl Walk for Tree {
    fn add_row(&mut self, outline: &mut Outline) -> io::Result<()> {
        for leaf in &mut self.leaves {
            if leaf.peek()?.is_none_or(|next| next.repetition > 0) {
                return Err(out_of_step());
            }
        }
        self.root.walk(&mut self.leaves, outline)
    }

    fn take(&mut self, leaf: usize, _count: usize) -> io::Result<ArrayRef> {
        Ok(self.leaves[leaf].take_passed())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.leaves.iter_mut().try_for_each(|leaf| leaf.finish())
    }
}

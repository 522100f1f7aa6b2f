//! Between PostgreSQL's text of an array, as which a list travels in a batch, and Arrow's lists, which writers take.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, ListArray, StringArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef};

use super::cells::{Cells, into_text};
use super::fields::FieldsBuilder;
use super::{CodecContext, Spelling, json, render};
use crate::data::error::{Error, Result, quoted};
use crate::data::schema::{Column, ColumnType, Notation};

pub const KEEP_TEXT: &str = "To keep the database's text, give the column the type text under `types` in a job file, \
                         or map it to String with {java_types}";

/// Parquet's specification gives it this name.
fn item_field(kind: DataType) -> FieldRef {
    Arc::new(Field::new("element", kind, true))
}

/// The type of the array that [`parse`] gives.
pub fn arrow_type(column: &Column) -> DataType {
    (0..column.dimensions()).fold(column.item().kind.arrow(), |inner, _| DataType::List(item_field(inner)))
}

/// The lists of one dimension.
#[derive(Clone, Default)]
struct Level {
    lengths: Vec<usize>,
    is_valid: Vec<bool>,
}

impl Level {
    fn add(&mut self, length: Option<usize>) {
        self.lengths.push(length.unwrap_or(0));
        self.is_valid.push(length.is_some());
    }

    fn around(self, items: ArrayRef) -> Result<ArrayRef> {
        let field = item_field(items.data_type().clone());
        let offsets = OffsetBuffer::from_lengths(self.lengths);
        Ok(Arc::new(ListArray::try_new(field, offsets, items, Some(self.is_valid.into())).map_err(Error::internal)?))
    }
}

enum Misfit {
    Bounds,
    MoreDimensions,
    FewerDimensions,
    Syntax,
}

impl Misfit {
    fn reason(self) -> &'static str {
        match self {
            Self::Bounds => "does not count from 1, and a list has no bounds",
            Self::MoreDimensions => "has more dimensions than its column declares",
            Self::FewerDimensions => "has fewer dimensions than its column declares",
            Self::Syntax => "is not an array",
        }
    }
}

struct Splitter {
    /// The outermost first.
    levels: Vec<Level>,
    items: FieldsBuilder,
}

/// Goes past `word` if it comes next.
fn skip(rest: &mut &[u8], word: &[u8]) -> bool {
    let Some(after) = rest.strip_prefix(word) else { return false };
    *rest = after;
    true
}

impl Splitter {
    fn add_row(&mut self, text: Option<&[u8]>) -> Result<(), Misfit> {
        let Some(mut rest) = text else {
            self.levels[0].add(None);
            return Ok(());
        };
        match rest.first() {
            Some(b'[') => return Err(Misfit::Bounds),
            Some(b'{') => self.add_list(&mut rest, 0)?,
            _ => return Err(Misfit::Syntax),
        }
        if rest.is_empty() { Ok(()) } else { Err(Misfit::Syntax) }
    }

    fn add_list(&mut self, rest: &mut &[u8], level: usize) -> Result<(), Misfit> {
        if !skip(rest, b"{") {
            return Err(Misfit::FewerDimensions);
        }
        let mut length = 0;
        while !skip(rest, b"}") {
            if length > 0 && !skip(rest, b",") {
                return Err(Misfit::Syntax);
            }
            if level + 1 == self.levels.len() {
                self.add_item(rest)?;
            } else if skip(rest, b"NULL") {
                self.levels[level + 1].add(None);
            } else {
                self.add_list(rest, level + 1)?;
            }
            length += 1;
        }
        self.levels[level].add(Some(length));
        Ok(())
    }

    fn add_item(&mut self, rest: &mut &[u8]) -> Result<(), Misfit> {
        if rest.starts_with(b"{") {
            return Err(Misfit::MoreDimensions);
        }
        if skip(rest, b"\"") {
            return self.add_quoted_item(rest).ok_or(Misfit::Syntax);
        }
        let length = rest.iter().position(|byte| matches!(byte, b',' | b'}')).ok_or(Misfit::Syntax)?;
        let (word, after) = rest.split_at(length);
        *rest = after;
        if word == b"NULL" {
            self.items.end_null();
        } else {
            self.items.bytes.extend_from_slice(word);
            self.items.end();
        }
        Ok(())
    }

    fn add_quoted_item(&mut self, rest: &mut &[u8]) -> Option<()> {
        loop {
            match *rest.split_off_first()? {
                b'"' => break,
                b'\\' => self.items.bytes.push(*rest.split_off_first()?),
                byte => self.items.bytes.push(byte),
            }
        }
        self.items.end();
        Some(())
    }
}

/// Gives a column of lists as those, with items of their own type. Any other stays as it is, and so does one that
/// has been parsed before.
pub fn parse(array: &ArrayRef, column: &Column, codec_context: &CodecContext) -> Result<ArrayRef> {
    if column.dimensions() == 0 || array.data_type().is_nested() {
        return Ok(Arc::clone(array));
    }
    let levels = vec![Level::default(); column.dimensions().into()];
    let mut splitter = Splitter { levels, items: FieldsBuilder::new(array.len(), 0) };
    for (row, text) in array.as_string::<i32>().iter().enumerate() {
        if let Err(misfit) = splitter.add_row(text.map(str::as_bytes)) {
            let reason = format!("{} {}", quoted(text.unwrap_or_default()), misfit.reason());
            return Err(codec_context.losses.tally(&column.name).refuse(row, reason).hint(KEEP_TEXT));
        }
    }
    let mut texts: ArrayRef = Arc::new(splitter.items.finish());
    for level in splitter.levels.into_iter().rev() {
        texts = level.around(texts)?;
    }
    let item = column.item();
    map_items(&texts, &|texts| {
        Cells::of_array(texts.as_binary(), |cells| super::parse(cells, &item, Spelling::Exact, codec_context))
    })
}

/// Only the items of these lists, which may be a slice of more.
pub fn items_of(lists: &ListArray) -> ArrayRef {
    let offsets = lists.value_offsets();
    lists.values().slice(offsets[0] as usize, (offsets[lists.len()] - offsets[0]) as usize)
}

/// Where each list lies among [`items_of`], or `None` for NULL.
pub fn ranges_of(lists: &ListArray) -> impl Iterator<Item = Option<Range<usize>>> {
    let offsets = lists.value_offsets();
    let range = |row: usize| (offsets[row] - offsets[0]) as usize..(offsets[row + 1] - offsets[0]) as usize;
    (0..lists.len()).map(move |row| if lists.is_valid(row) { Some(range(row)) } else { None })
}

/// Turns an error about one of [`items_of`] into one about its list.
pub fn in_its_list(mut error: Error, lists: &ListArray) -> Error {
    let Some(item) = error.take_row() else { return error };
    let offsets = lists.value_offsets();
    error.about_row(offsets.partition_point(|start| (*start - offsets[0]) as usize <= item) - 1)
}

/// Changes the innermost items of lists, or all values of an array that has no lists.
pub fn map_items(array: &ArrayRef, change: &dyn Fn(&ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    let Some(lists) = array.as_list_opt::<i32>() else { return change(array) };
    let items = map_items(&items_of(lists), change).map_err(|error| in_its_list(error, lists))?;
    let mut level = Level::default();
    for range in ranges_of(lists) {
        level.add(range.map(|range| range.len()));
    }
    level.around(items)
}

/// How a format of text writes a list.
pub struct Marks {
    pub open: u8,
    pub close: u8,
    pub null: &'static [u8],
}

impl Marks {
    /// PostgreSQL's, in which lists travel.
    pub const OF_ARRAYS: Self = Self { open: b'{', close: b'}', null: b"NULL" };
}

/// Spells lists from what `spell` makes of their innermost items. An array without lists has only such items.
pub fn join(array: &ArrayRef, marks: &Marks, spell: &dyn Fn(&ArrayRef) -> Result<BinaryArray>) -> Result<BinaryArray> {
    let Some(lists) = array.as_list_opt::<i32>() else { return spell(array) };
    let items = join(&items_of(lists), marks, spell).map_err(|error| in_its_list(error, lists))?;
    let mut fields = FieldsBuilder::new(lists.len(), items.value_data().len());
    for range in ranges_of(lists) {
        let Some(range) = range else {
            fields.end_null();
            continue;
        };
        fields.bytes.push(marks.open);
        for item in range.clone() {
            if item > range.start {
                fields.bytes.push(b',');
            }
            fields.bytes.extend_from_slice(if items.is_valid(item) { items.value(item) } else { marks.null });
        }
        fields.bytes.push(marks.close);
        fields.end();
    }
    Ok(fields.finish())
}

/// Each value as it stands in the text of an array, with quotes where PostgreSQL has them.
pub fn spell_items(items: &ArrayRef, item: &Column, codec_context: &CodecContext) -> Result<BinaryArray> {
    let spell = |_, text: &[u8], out: &mut Vec<u8>| {
        let has_marks = text.iter().any(|byte| b"{},\"\\ \t\n\r\x0b\x0c".contains(byte));
        if item.kind == ColumnType::Boolean {
            out.extend(text.first());
        } else if has_marks || text.is_empty() || text.eq_ignore_ascii_case(b"null") {
            out.push(b'"');
            for byte in text {
                if matches!(byte, b'"' | b'\\') {
                    out.push(b'\\');
                }
                out.push(*byte);
            }
            out.push(b'"');
        } else {
            out.extend_from_slice(text);
        }
        Ok(())
    };
    Cells::of_array(&render(items, item, Spelling::Exact, codec_context)?, |cells| cells.rewritten(spell))
}

/// Gives equal lists the same text, whether a database or a file's reader has spelled them. A value that is no list
/// of the column's type stays as it is.
pub fn respelled(array: &ArrayRef, column: &Column, codec_context: &CodecContext) -> ArrayRef {
    let item = column.item();
    let spell = |items: &ArrayRef| {
        if item.notation == Notation::Json {
            return json::values(items, &item, item.kind, codec_context);
        }
        spell_items(items, &item, codec_context)
    };
    let respell = |texts: &ArrayRef| {
        let lists = parse(texts, column, codec_context)?;
        let spelled = join(&lists, &Marks::OF_ARRAYS, &spell)?;
        into_text(spelled, &codec_context.losses.tally(&column.name))
    };
    let respell_row = |row| {
        let own = array.slice(row, 1);
        respell(&own).unwrap_or(own).as_string::<i32>().iter().next().flatten().map(str::to_owned)
    };
    respell(array).unwrap_or_else(|_| Arc::new((0..array.len()).map(respell_row).collect::<StringArray>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::losses::Losses;

    #[test]
    fn an_error_names_the_row_of_its_list_and_any_text_is_survived() {
        let codec_context = CodecContext::new("UTC", Losses::scanning()).unwrap();
        let column = Column::in_lists("c", ColumnType::Int32, 2);
        let parsed =
            |texts: &[&str]| parse(&(Arc::new(StringArray::from(texts.to_vec())) as _), &column, &codec_context);
        let good = [r#"{{1,NULL},{"2",3}}"#, "{}", "{NULL,{}}"];
        assert_eq!(parsed(&good).unwrap().data_type(), &arrow_type(&column));
        for bad in ["{{x}}", "{1}", "{{{1}}}", "[0:0][1:1]={{1}}", "{{1}", "{{1}}}", "{{\"1}}", ""] {
            assert_eq!(parsed(&[&good[..], &[bad, "{}"]].concat()).unwrap_err().take_row(), Some(3), "{bad}");
        }
        crate::fuzz::text(&good, |text| parsed(&[text]).is_ok());
    }
}

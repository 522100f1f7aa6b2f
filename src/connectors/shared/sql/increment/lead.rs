//! For rows without a key: the column that an update is least likely to change.

use super::tracking::plain_name;
use crate::data::schema::Column;
use crate::formats::values::Masks;

#[derive(Clone, Copy)]
pub(super) struct Lead {
    pub position: usize,
    /// Whether it is called `id`, and so can be relied on.
    pub is_an_id: bool,
}

impl Lead {
    /// Prefers `id`, then the split column, a name such as `order_id`, an integer, and any other column.
    pub fn among(columns: &[Column], watermark: Option<usize>, split_by: Option<&str>, masks: &Masks) -> Option<Self> {
        // The database knows nothing of a masked column's values, so no condition can be made from them.
        let open = columns.iter().enumerate().filter(|(_, column)| masks.of(&column.name).is_none());
        if let Some((position, _)) = open.clone().find(|(_, column)| column.name.eq_ignore_ascii_case("id")) {
            return Some(Self { position, is_an_id: true });
        }
        let rank = |column: &Column| {
            let name = column.name.to_ascii_lowercase();
            let is_split_column = split_by.is_some_and(|split_by| plain_name(split_by).eq_ignore_ascii_case(&name));
            let is_named_as_a_key = name.ends_with("_id") || column.name.ends_with("Id") || name.ends_with("key");
            (!is_split_column, !is_named_as_a_key, !column.kind.is_integer())
        };
        let others = open.filter(|(position, _)| Some(*position) != watermark);
        others.min_by_key(|(_, column)| rank(column)).map(|(position, _)| Self { position, is_an_id: false })
    }
}

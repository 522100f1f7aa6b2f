//! Whether the views that a run reads give the same rows to each split's statement.

use std::collections::BTreeSet;

use super::query_shape;
use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::shared::sql::{Session, text};
use crate::data::error::Result;
use crate::data::sql_text;

/// What keeps the rows from being cut, in words. It goes by names, so it may also look at views that are not read.
pub fn obstacle(session: &mut dyn Session, selection: &Selection) -> Result<Option<String>> {
    let mut names = match selection {
        Selection::Table { table, .. } => BTreeSet::from([table.schema.clone(), table.name.clone()]),
        Selection::Query(sql) => sql_text::possible_names(sql),
    };
    loop {
        let list: Vec<_> = names.iter().map(|name| session.quote_text(name)).collect();
        let known = names.len();
        for view in session.views_named(&list)? {
            if let Some(word) = query_shape::unsteady_word(text(&view, 1)) {
                return Ok(Some(format!("{word} in the view {}", text(&view, 0).escape_debug())));
            }
            names.extend(sql_text::possible_names(text(&view, 1)));
        }
        if names.len() == known {
            return Ok(None);
        }
    }
}

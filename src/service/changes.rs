//! What an update has changed, and what a job reads, in words for the audit log.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::job::{Job, Side};

/// Each field that differs, with both of its values.
pub fn describe(old: &Value, new: &Value) -> String {
    list(old, new).join("; ")
}

pub fn list(old: &Value, new: &Value) -> Vec<String> {
    let [old, new] = [old, new].map(|tree| {
        let mut fields = BTreeMap::new();
        add_fields(&mut fields, "", tree);
        fields
    });
    let mut paths: Vec<_> = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
    paths.sort();
    paths.dedup();
    let shown = |value: Option<&&Value>| value.map_or_else(|| "unset".to_owned(), ToString::to_string);
    let changes = paths.into_iter().map(|path| format!("{path}: {} -> {}", shown(old.get(path)), shown(new.get(path))));
    changes.collect()
}

fn add_fields<'a>(fields: &mut BTreeMap<String, &'a Value>, path: &str, tree: &'a Value) {
    match tree {
        Value::Null => {}
        Value::Object(inner) if !inner.is_empty() => {
            for (name, value) in inner {
                add_fields(fields, &if path.is_empty() { name.clone() } else { format!("{path}.{name}") }, value);
            }
        }
        _ => drop(fields.insert(path.to_owned(), tree)),
    }
}

/// The query, or the table or folder with its filter.
pub fn rows_read_by(job: &Job) -> String {
    let of_table = |table: &crate::job::Table| match (&table.query, &table.filter) {
        (Some(query), _) => query.clone(),
        (None, Some(filter)) => format!("{} where {filter}", table.name_at(Side::Source)),
        (None, None) => table.name_at(Side::Source).to_owned(),
    };
    job.tables.iter().filter(|table| !table.skip).map(of_table).collect::<Vec<_>>().join("; ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_fields_that_differ_are_named() {
        let old = json!({"name": "a", "source": {"link": 1, "schema": "s"}, "mode": null});
        let new = json!({"name": "a", "source": {"link": 2}, "mode": "replace"});
        assert_eq!(
            describe(&old, &new),
            r#"mode: unset -> "replace"; source.link: 1 -> 2; source.schema: "s" -> unset"#
        );
    }
}

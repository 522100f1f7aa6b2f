//! Changes to a spec, by the dotted paths of its JSON. They give a job all that a spec can ask for.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::data::error::{Error, Result, quoted};
use crate::engine::TransferSpec;

/// A value is JSON, or else plain text.
pub type Patch = BTreeMap<String, String>;

const MAX_DEPTH: usize = 8;

/// What links, rights and marks decide. A patch could else send a link's password to another host.
const FIXED: [&str; 14] = [
    "version",
    "hadoop",
    "source.kind",
    "source.database",
    "source.url",
    "source.changed_after",
    "source.increment.column",
    "source.increment.after",
    "sink.kind",
    "sink.database",
    "sink.url",
    "sink.server",
    "sink.store.kind",
    "sink.store.login",
];

fn at<'a>(tree: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(tree, |tree, name| &tree[name])
}

pub fn apply(spec: &TransferSpec, patch: &Patch) -> Result<TransferSpec> {
    let before = json!(spec);
    let mut after = json!(spec);
    for (path, text) in patch {
        let unknown = || Error::invalid(format!("{} is no part of this job's spec", quoted(path)));
        let mut place = Some(&mut after).filter(|_| path.split('.').count() <= MAX_DEPTH).ok_or_else(unknown)?;
        for name in path.trim().split('.') {
            place = Some(place).filter(|place| place.is_object() || place.is_null()).ok_or_else(unknown)?;
            place = &mut place[name];
        }
        *place = serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into());
    }
    let patched: TransferSpec = serde_path_to_error::deserialize(after).map_err(Error::invalid)?;
    let after = json!(patched);
    match FIXED.iter().find(|path| at(&before, path) != at(&after, path)) {
        Some(path) => Err(Error::invalid(format!("{path} comes from the job's links and its other inputs"))),
        None => Ok(patched),
    }
}

/// What makes one spec the other, apart from all that no patch may change.
pub fn between(from: &TransferSpec, to: &TransferSpec) -> Patch {
    fn compare(path: &str, from: &Value, to: &Value, patch: &mut Patch) {
        let is_plain = |name: &String| !name.contains('.');
        match (from.as_object(), to.as_object()) {
            _ if from == to || FIXED.contains(&path) => {}
            (Some(old), Some(new)) if from["kind"] == to["kind"] && new.keys().all(is_plain) => {
                for name in old.keys().chain(new.keys()) {
                    compare(format!("{path}.{name}").trim_start_matches('.'), &from[name], &to[name], patch);
                }
            }
            _ => {
                let is_plain_text = |text: &&str| !text.is_empty() && serde_json::from_str::<Value>(text).is_err();
                let text = to.as_str().filter(is_plain_text).filter(|text| !text.contains(char::is_control));
                patch.insert(path.to_owned(), text.map_or_else(|| to.to_string(), str::to_owned));
            }
        }
    }
    let mut patch = Patch::new();
    compare("", &json!(from), &json!(to), &mut patch);
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec() -> TransferSpec {
        let rows = json!({ "kind": "table", "table": { "name": "t" } });
        let source = json!({ "kind": "database", "database": { "url": "jdbc:mysql://db/shop" }, "rows": rows });
        let sink = json!({ "kind": "files", "url": "/t", "format": { "kind": "parquet" } });
        serde_json::from_value(json!({ "source": source, "sink": sink })).unwrap()
    }

    fn patched(path: &str, value: &str) -> Result<TransferSpec> {
        apply(&spec(), &[(path.to_owned(), value.to_owned())].into())
    }

    #[test]
    fn a_difference_applies_back() {
        for (path, value) in [
            ("source.rows.filter", "id > 5"),
            ("source.rows.filter", "\"true\""),
            ("sink.format", r#"{"kind": "sqoop_text", "field_delimiter": "\t"}"#),
            ("java_types", r#"{"a.b": "String"}"#),
            ("safeguards.rejects.url", "/bad"),
        ] {
            let wanted = patched(path, value).unwrap();
            assert_eq!(apply(&spec(), &between(&spec(), &wanted)).unwrap(), wanted);
            assert_ne!(wanted, spec());
        }
    }

    #[test]
    fn no_patch_reaches_what_a_link_decides() {
        for (path, value) in [
            ("source.database.url", "jdbc:mysql://other/shop"),
            ("source.database.properties.host", "other"),
            ("sink", r#"{"kind": "files", "url": "/etc", "format": {"kind": "orc"}}"#),
            ("hadoop.user", "hdfs"),
            ("source.increment.column", "id"),
            ("strict.a", "1"),
            ("sink.typo", "1"),
        ] {
            assert!(patched(path, value).is_err(), "{path}");
        }
    }
}

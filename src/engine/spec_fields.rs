//! Names the fields of a job by their places in a spec, so that a hint can be followed by someone who wrote a spec.

use crate::data::hint::Field;

/// A job's field with one value, and what a spec has for both.
const WITH_VALUE: [(&str, &str, &str, Option<&str>); 4] = [
    ("mode", "append", "sink.existing", Some("append")),
    ("mode", "replace", "sink.existing", Some("replace")),
    ("mode", "upsert", "sink.mode.kind", Some("upsert")),
    ("incremental", "last_modified", "source.increment.mode", Some("last_modified")),
];

const MOVED: [(&str, &str); 8] = [
    ("columns", "source.rows.columns"),
    ("incremental", "source.increment.mode"),
    ("onto", "sink.merge.onto"),
    ("query", "source.rows.sql"),
    ("split_by", "source.split_by"),
    ("target.url", "sink.server"),
    ("watermark", "source.increment"),
    ("where", "source.rows.filter"),
];

pub fn spec_field(field: Field) -> String {
    let fixed = WITH_VALUE.iter().find(|(path, value, ..)| *path == field.path && Some(*value) == field.value);
    if let Some(&(.., path, value)) = fixed {
        return Field { path, value }.to_string();
    }
    let path = match (MOVED.iter().find(|(of_job, _)| *of_job == field.path), field.path.strip_prefix("target.")) {
        (Some((_, of_spec)), _) => (*of_spec).to_owned(),
        (None, Some(setting)) => format!("sink.{setting}"),
        (None, None) => field.path.to_owned(),
    };
    Field { path: &path, ..field }.to_string()
}

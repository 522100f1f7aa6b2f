//! The counts in a snapshot's summary, under the names that Iceberg's specification gives them.

use std::collections::HashMap;

use iceberg::spec::{DataContentType, DataFile, Operation, Summary};

const DATA_FILES: &str = "data-files";
const DELETE_FILES: &str = "delete-files";
/// What is counted, and the word before it where some of that has gone.
const COUNTED: [(&str, &str); 6] = [
    (DATA_FILES, "deleted"),
    ("records", "deleted"),
    (DELETE_FILES, "removed"),
    ("position-deletes", "removed"),
    ("equality-deletes", "removed"),
    ("files-size", "removed"),
];

type Tally = HashMap<&'static str, u64>;

#[derive(Default)]
pub struct Counts {
    added: Tally,
    removed: Tally,
}

fn count(tally: &mut Tally, file: &DataFile) {
    let (files, rows) = match file.content_type() {
        DataContentType::Data => (DATA_FILES, "records"),
        DataContentType::PositionDeletes => (DELETE_FILES, "position-deletes"),
        DataContentType::EqualityDeletes => (DELETE_FILES, "equality-deletes"),
    };
    for (what, amount) in [(files, 1), (rows, file.record_count()), ("files-size", file.file_size_in_bytes())] {
        *tally.entry(what).or_default() += amount;
    }
}

impl Counts {
    pub fn add(&mut self, file: &DataFile) {
        count(&mut self.added, file);
    }

    pub fn remove(&mut self, file: &DataFile) {
        count(&mut self.removed, file);
    }

    pub fn operation(&self) -> Operation {
        let removes_rows = self.removed.contains_key(DATA_FILES) || self.added.contains_key(DELETE_FILES);
        match (self.added.contains_key(DATA_FILES), removes_rows) {
            (_, false) => Operation::Append,
            (true, true) => Operation::Overwrite,
            (false, true) => Operation::Delete,
        }
    }

    /// `before` is the summary whose totals go on, unless the snapshot starts from nothing.
    pub fn summary(&self, before: Option<&Summary>) -> HashMap<String, String> {
        let mut summary = HashMap::from([("engine-name".to_owned(), "ladle".to_owned())]);
        for (what, gone) in COUNTED {
            let [added, removed] = [&self.added, &self.removed].map(|tally| tally.get(what).copied());
            let total_key = format!("total-{what}");
            let kept = match before {
                Some(before) => {
                    before.additional_properties.get(&total_key).and_then(|total| total.parse::<u64>().ok())
                }
                None => Some(removed.unwrap_or(0)),
            };
            let total = kept.and_then(|kept| (kept + added.unwrap_or(0)).checked_sub(removed.unwrap_or(0)));
            let counts = [(format!("added-{what}"), added), (format!("{gone}-{what}"), removed), (total_key, total)];
            summary.extend(counts.into_iter().filter_map(|(key, count)| Some((key, count?.to_string()))));
        }
        summary
    }
}

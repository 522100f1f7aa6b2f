//! Sqoop 2's inputs, as a client reads, changes and saves them.

use std::collections::BTreeMap;

use super::jobs::valid_jobs;
use super::*;
use crate::data::catalogue::{Input, InputKind};
use crate::data::findings::Findings;
use crate::data::inputs::{InputValue, Inputs};
use crate::data::stamp::Stamp;
use crate::job::{LinkRef, Side};
use crate::repository::StoredJob;
use crate::sqoop::v2::inputs::jdbc::{CHECK_COLUMN, LAST_VALUE};
use crate::sqoop::v2::inputs::{Section, SqoopJob, find_connector};

/// The last word of an input's name, and the fields of a spec's source that it stands for.
const FROM_FIELDS: [(&str, &[&str]); 17] = [
    ("schemaName", &["rows.table.schema"]),
    ("tableName", &["rows.table.name", "table"]),
    ("sql", &["rows.sql"]),
    ("columns", &["rows.columns", "rows.sql"]),
    ("partitionColumn", &["split_by"]),
    ("allowNullValueInPartitionColumn", &["boundary.read_null_keys"]),
    ("boundaryQuery", &["boundary"]),
    ("checkColumn", &["increment.column"]),
    ("lastValue", &["increment.after"]),
    ("mode", &["increment.mode"]),
    ("inputDirectory", &["url"]),
    ("overrideNullValue", &["format.null_token"]),
    ("nullValue", &["format.null_token"]),
    ("format", &["format"]),
    ("incrementalType", &["changed_after"]),
    ("lastImportedDate", &["changed_after"]),
    ("partition", &["partition"]),
];
/// The same for its sink.
const TO_FIELDS: [(&str, &[&str]); 27] = [
    ("schemaName", &["table.schema", "stage.table.schema"]),
    ("tableName", &["table"]),
    ("sql", &[]),
    ("columns", &["columns"]),
    ("stageTableName", &["stage.table.name", "stage="]),
    ("shouldClearStageTable", &["stage.is_cleared"]),
    ("overrideNullValue", &["format.null_token"]),
    ("nullValue", &["format.null_token"]),
    ("outputFormat", &["format"]),
    ("format", &["format"]),
    ("compression", &["compression"]),
    ("customCompression", &["compression"]),
    ("outputDirectory", &["url"]),
    ("appendMode", &["existing", "merge"]),
    ("partition", &["partition"]),
    ("overwrite", &["overwrite"]),
    ("create", &["creation", "create_table"]),
    ("storage", &["new_table.stanza"]),
    ("types", &["new_table.types"]),
    ("columnFamily", &["family"]),
    ("rowKey", &["row_key"]),
    ("bulkLoad", &["store.bulk_load"]),
    ("addRowKey", &["store.keeps_key_columns"]),
    ("nulls", &["store.nulls"]),
    ("visibility", &["store.visibility"]),
    ("batchSize", &["store.batch_bytes"]),
    ("maxLatency", &["store.max_latency_ms"]),
];
const DRIVER_FIELDS: [(&str, &[&str]); 3] =
    [("numExtractors", &["splits", "connections"]), ("numLoaders", &["files"]), ("extraJars", &[])];

pub fn stored(content: &JobContent) -> StoredJob {
    let stamp = Stamp { user: None, epoch_ms: 0 };
    let content = content.clone();
    StoredJob {
        id: 1,
        enabled: true,
        content,
        connector_ids: [None; 2],
        created: stamp.clone(),
        updated: stamp,
        edited_at: 0,
    }
}

/// The job with links in place of its addresses and logins. Each link has its connector's id.
pub fn linked(content: &JobContent) -> StoredJob {
    let mut linked = stored(content);
    for (index, side) in Side::BOTH.into_iter().enumerate() {
        let endpoint = linked.content.job.endpoint_mut(side);
        let kind = match endpoint.url.as_ref().unwrap().split(':').next().unwrap() {
            _ if endpoint.kind.is_some() => "hive",
            "jdbc" => "generic-jdbc",
            store @ ("hive" | "hbase" | "accumulo") => store,
            _ => "hdfs",
        };
        let id = find_connector(&format!("{kind}-connector")).unwrap().id();
        if kind == "hdfs" {
            endpoint.link = Some(LinkRef::Id(id));
        } else {
            endpoint.use_link(id);
        }
        linked.connector_ids[index] = Some(id);
    }
    linked
}

/// Gives `content` the addresses back that [`linked`] has taken from `original`.
fn unlinked(mut content: JobContent, original: &Job) -> JobContent {
    let folders = find_connector("hdfs-connector").unwrap().id();
    for side in Side::BOTH {
        let endpoint = content.job.endpoint_mut(side);
        if endpoint.link.take() == Some(LinkRef::Id(folders)) {
            continue;
        }
        let mut whole = original.endpoint(side).clone();
        whole.schema = endpoint.schema.take();
        whole.settings = endpoint.settings.clone();
        *endpoint = whole;
    }
    content
}

fn inputs_of(job: &mut SqoopJob, section: Section) -> &mut Inputs {
    match section {
        Section::From => &mut job.from.inputs,
        Section::To => &mut job.to.inputs,
        _ => &mut job.driver,
    }
}

fn another_value(input: &Input, current: Option<&InputValue>, rng: &mut fastrand::Rng) -> InputValue {
    let text = |text: &str| InputValue::Text(text.to_owned());
    match input.kind {
        InputKind::Boolean => InputValue::Boolean(current != Some(&InputValue::Boolean(true))),
        InputKind::Integer | InputKind::DateTime => InputValue::Integer(7),
        InputKind::Choice(choices) => text(rng.choice(choices).unwrap()),
        _ if input.name.ends_with(".sql") => text("SELECT 1 WHERE ${CONDITIONS}"),
        _ if input.name.ends_with(".customCompression") => text("org.apache.hadoop.io.compress.GzipCodec"),
        _ => text("other"),
    }
}

/// A field stands for all that is inside it, unless it ends in `=`.
fn stands_for(input: &Input, section: Section, path: &str) -> bool {
    let (top, table) = match section {
        Section::From => ("source", &FROM_FIELDS[..]),
        Section::To => ("sink", &TO_FIELDS[..]),
        _ => ("parallelism", &DRIVER_FIELDS[..]),
    };
    let (_, fields) = table.iter().find(|(name, _)| input.name.ends_with(&format!(".{name}"))).expect(input.name);
    fields.iter().any(|field| {
        format!("{path}.").starts_with(&format!("{top}.{field}.")) || format!("{path}=") == format!("{top}.{field}")
    })
}

fn jobs_with_inputs(seed: u64, count: usize) -> impl Iterator<Item = JobContent> {
    valid_jobs(seed, count).into_iter().filter(|content| SqoopJob::foreign_feature(&content.job).is_none())
}

#[test]
fn saving_the_inputs_as_they_were_read_changes_nothing() {
    for content in jobs_with_inputs(6, 300) {
        let mut stored = linked(&content);
        let original = stored.content.clone();
        // The second time, the job has the spelling that the first has left.
        for _ in 0..2 {
            stored.content = SqoopJob::of(&stored).unwrap().to_job(Some(&stored)).0;
            assert_eq!(JobContent { spelling: None, ..stored.content.clone() }, original);
        }
    }
}

#[test]
fn changing_one_input_changes_only_what_it_stands_for() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut faults = BTreeMap::new();
    let mut tried = 0;
    let mut applied = 0;
    for content in jobs_with_inputs(7, 250) {
        let stored = linked(&content);
        let shown = SqoopJob::of(&stored).unwrap();
        let before = json!(resolve(&content).unwrap());
        let parts = [
            (Section::From, shown.from.connector),
            (Section::To, shown.to.connector),
            (Section::Driver, shown.to.connector),
        ];
        for (section, connector) in parts {
            for input in connector.configs_of(section).iter().flat_map(|config| config.inputs) {
                let mut changed = shown.clone();
                let inputs = inputs_of(&mut changed, section);
                let value = another_value(input, inputs.get(input), &mut rng);
                inputs.set(input, value.clone());
                tried += 1;

                let (saved, findings) = changed.to_job(Some(&stored));
                if saved.obstacle.is_some() {
                    assert!(findings.iter().flat_map(Findings::errors).all(|error| !error.subject.is_empty()));
                    continue;
                }
                let Ok(after) = resolve(&unlinked(saved.clone(), &content.job)) else { continue };
                let changes = differences(&before, &json!(after));
                applied += usize::from(!changes.is_empty());
                for path in changes.iter().filter(|path| !stands_for(input, section, path)) {
                    let fault = format!("{} changes {path}", input.name);
                    faults.entry(fault.clone()).or_insert(format!("{fault} of {}", json!(content.job)));
                }

                let mut read_again = SqoopJob::of(&StoredJob { content: saved, ..stored.clone() }).unwrap();
                if inputs_of(&mut read_again, section).get(input) != Some(&value) {
                    let fault = format!("{} is not read back", input.name);
                    faults.entry(fault.clone()).or_insert(format!("{fault} from {}", json!(content.job)));
                }
            }
        }
    }
    expect_none(&faults.into_values().collect::<Vec<_>>());
    assert!(applied * 2 > tried, "only {applied} of {tried} changes had an effect");
}

#[test]
fn no_inputs_let_an_incremental_run_replace_a_folder() {
    let mut content = incremental_replacement();
    content.job.tables[0].watermark = None;
    resolve(&content).unwrap();

    let stored = linked(&content);
    let mut job = SqoopJob::of(&stored).unwrap();
    job.from.inputs.set_text(&CHECK_COLUMN, Some("id"));
    job.from.inputs.set_text(&LAST_VALUE, Some("0"));
    expect_refused_replacement(&unlinked(job.to_job(Some(&stored)).0, &content.job));
}

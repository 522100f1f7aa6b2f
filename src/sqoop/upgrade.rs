//! Gives definitions to the jobs that migration 0006, and dumps of the formats 1 and 2, hold as Sqoop's inputs and flags.
//!
//! Those jobs could have two maps of Ladle's own among the driver's inputs, whose keys now become fields.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::v1::metastore;
use super::v2::inputs::{self, End, SqoopJob};
use crate::data::catalogue::{Input, InputKind};
use crate::data::error::{Error, Result, quoted};
use crate::data::inputs::InputValue;
use crate::data::json::typed;
use crate::data::losses::Acceptance;
use crate::engine::TransferSpec;
use crate::job::{Job, Side};
use crate::repository::{JobContent, JobTranslator, ReleasedJob};
use crate::service::link_kinds::link_kind;

/// The keys of a spec's `safeguards`, and `executor` and `accept`.
pub const SAFEGUARDS: Input =
    Input { id: 106, name: "safeguardConfig.options", kind: InputKind::Map, label: "", help: "" };
/// Dotted paths in the job's spec, each with JSON or plain text. They won over all other inputs.
pub const SPEC_CHANGES: Input =
    Input { id: 107, name: "specConfig.changes", kind: InputKind::Map, label: "", help: "" };
const MAX_PATH_DEPTH: usize = 8;

type Entries = BTreeMap<String, String>;

pub struct Translator;

impl JobTranslator for Translator {
    fn job(&self, released: ReleasedJob) -> JobContent {
        let ReleasedJob { name, link_ids, connector_ids, inputs: [from, to, driver] } = released;
        let end = |index: usize, inputs| {
            let connector = inputs::connector(connector_ids[index]).unwrap_or(&inputs::missing::CONNECTOR);
            End { link_id: link_ids[index], connector, inputs }
        };
        translate(SqoopJob { name, from: end(0, from), to: end(1, to), driver })
    }

    fn saved_job(&self, flags: &Value) -> Option<(JobContent, bool)> {
        metastore::as_job_of_the_server(flags)
    }
}

/// Never fails: a map that cannot be applied is kept in the job's obstacle.
pub fn translate(mut sqoop: SqoopJob) -> JobContent {
    let safeguards = sqoop.driver.remove(&SAFEGUARDS);
    let changes = sqoop.driver.remove(&SPEC_CHANGES);
    let (mut content, _) = sqoop.to_job(None);
    if let Some(InputValue::Map(entries)) = safeguards
        && let Err(error) = apply_safeguards(&entries, &mut content.job)
    {
        add_obstacle(&mut content, &SAFEGUARDS, &entries, &error);
    }
    if let Some(InputValue::Map(entries)) = changes
        && !entries.is_empty()
        && let Err(error) = apply_changes(&entries, &sqoop, &mut content)
    {
        add_obstacle(&mut content, &SPEC_CHANGES, &entries, &error);
    }
    content
}

fn add_obstacle(content: &mut JobContent, input: &Input, entries: &Entries, error: &Error) {
    let obstacle = format!("its {} were {}, which cannot become fields: {error}", input.name, json!(entries));
    content.obstacle = Some(content.obstacle.iter().chain([&obstacle]).cloned().collect::<Vec<_>>().join("; "));
}

fn apply_safeguards(entries: &Entries, job: &mut Job) -> Result<()> {
    let mut safeguards = Value::from(Map::new());
    for (key, text) in entries {
        let key = key.trim().to_ascii_lowercase();
        let text = text.trim();
        if key == "accept" {
            job.also_accept(Acceptance::list(text).map_err(Error::invalid)?);
        } else if key == "executor" {
            job.executor = Some(typed(text.to_ascii_lowercase().into()).map_err(Error::invalid)?);
        } else {
            let literal = serde_json::from_str::<Value>(&text.to_ascii_lowercase()).ok();
            let literal = literal.filter(|value| value.is_number() || value.is_boolean());
            set_at(&mut safeguards, &key, literal.unwrap_or_else(|| text.into()))?;
        }
    }
    job.safeguards = typed(safeguards).map_err(Error::invalid)?;
    Ok(())
}

/// Makes the job's spec without the links' addresses, which no change could touch, changes that, and reads it back.
fn apply_changes(entries: &Entries, sqoop: &SqoopJob, content: &mut JobContent) -> Result<()> {
    let mut unlinked = content.job.clone();
    for side in Side::BOTH {
        let connector = sqoop.end(side).connector;
        let endpoint = unlinked.endpoint_mut(side);
        endpoint.kind = Some(link_kind(connector.id()).map_err(Error::invalid)?.connector().to_owned());
        if connector.name() == "accumulo-connector" {
            endpoint.url = Some("accumulo:///".to_owned());
        }
    }
    let table = unlinked.tables.first().ok_or_else(|| Error::internal("the job has no table"))?;
    let mut spec = json!(TransferSpec::of(&unlinked, table, &content.checkpoint)?);
    for (path, text) in entries {
        set_at(&mut spec, path.trim(), serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()))?;
    }
    let (changed, checkpoint) = typed::<TransferSpec>(spec).map_err(Error::invalid)?.to_job()?;
    let mut job = Job { name: content.job.name.clone(), hadoop: Default::default(), ..changed };
    for side in Side::BOTH {
        job.endpoint_mut(side).use_link(sqoop.end(side).link_id);
    }
    content.job = job;
    content.checkpoint = checkpoint;
    Ok(())
}

fn set_at(tree: &mut Value, path: &str, value: Value) -> Result<()> {
    let mut place = tree;
    for (depth, name) in path.split('.').enumerate() {
        if depth >= MAX_PATH_DEPTH || !(place.is_object() || place.is_null()) {
            return Err(Error::invalid(format!("there is no field {}", quoted(path))));
        }
        place = &mut place[name];
    }
    *place = value;
    Ok(())
}

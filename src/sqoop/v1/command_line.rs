//! Writes a job as a command line: with Sqoop's flags where they say the same, and else as `ladle run`.

use serde_json::{Value, json};

use super::portable::{self, PASSWORD_FLAGS, quietly, take_flags};
use super::syntax::{Flag, Invocation, dashed};
use super::{tools, write_flags};
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::Secrets;
use crate::engine::TransferSpec;
use crate::job::Job;

/// What may differ without changing a row: the names of files, and what only spells out a default.
const HARMLESS: [&str; 6] = [
    "sink.naming",
    "sink.record",
    "sink.inline_lob_limit",
    "sink.staging",
    "source.increment.refuses_text",
    "time_zone",
];

/// `spec` is what `job` resolves to. The command asks for each password that the job has in no file.
pub fn write(spec: &TransferSpec, job: &Job) -> String {
    let Ok((tool, flags)) = flags_of(spec, job) else { return as_a_run(spec, job) };
    let mut words = Vec::new();
    for Flag { name, value } in &flags {
        match value.as_deref().map(shlex::try_quote) {
            None => words.push(dashed(name)),
            Some(Ok(value)) => words.push(format!("{} {value}", dashed(name))),
            Some(Err(_)) => return as_a_run(spec, job),
        }
    }
    let zone = shlex::try_quote(&spec.time_zone).unwrap_or_default();
    format!("TZ={zone} ladle {tool} {}", words.join(" \\\n  "))
}

/// The tool and the flags that do what `spec` does. The error names a field that no flag can set so.
pub fn flags_of(spec: &TransferSpec, job: &Job) -> Result<(&'static str, Vec<Flag>)> {
    let (tool, flags) = write_flags::nearest(spec, job)?;
    // Reading them back proves that they say the same, whichever fields are added later.
    let words: Vec<_> =
        flags.iter().flat_map(|flag| [Some(dashed(&flag.name)), flag.value.clone()]).flatten().collect();
    let mut invocation = Invocation::of_words(tool, &words, &tools::command())?;
    take_flags(&mut invocation, &PASSWORD_FLAGS);
    let (read_back, _) = quietly(|| portable::spec_of(&invocation))?;
    match first_difference("", &comparable(&read_back)?, &comparable(spec)?) {
        Some(field) => Err(Error::invalid(format!("its flags cannot say this {field}"))),
        None => Ok((tool, flags)),
    }
}

/// The spec without its passwords and its machine, and with one spelling for settings that mean the same.
fn comparable(spec: &TransferSpec) -> Result<Value> {
    let (job, checkpoint) = spec.to_job()?;
    let mut spec = TransferSpec::of(&job, &job.tables[0], &checkpoint)?;
    spec.hadoop = HadoopSpec { overrides: spec.hadoop.overrides, ..HadoopSpec::default() };
    for login in spec.source.login_mut().into_iter().chain(spec.sink.login_mut()) {
        login.secret_properties.clear();
    }
    Ok(json!(spec))
}

fn first_difference(path: &str, one: &Value, other: &Value) -> Option<String> {
    if one == other || HARMLESS.contains(&path) {
        return None;
    }
    let (Some(these), Some(those)) = (one.as_object(), other.as_object()) else { return Some(path.to_owned()) };
    these.keys().chain(those.keys()).find_map(|name| {
        let inner = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        first_difference(&inner, &one[name], &other[name])
    })
}

fn as_a_run(spec: &TransferSpec, job: &Job) -> String {
    let hadoop = HadoopSpec { conf_dir: None, hive_site: None, user: String::new(), ..spec.hadoop.clone() };
    let mut spec = TransferSpec { hadoop, ..spec.clone() };
    // A spec cannot name a password's file, so `ladle run` must ask for it.
    let logins = [(spec.source.login_mut(), &job.source), (spec.sink.login_mut(), &job.target)];
    for (login, endpoint) in logins {
        if let (Some(login), Some(_)) = (login, &endpoint.password) {
            let asked = Secrets::default().keep("password".to_owned(), String::new());
            login.secret_properties.insert("password".to_owned(), asked);
        }
    }
    let mut tree = json!(spec);
    drop_empty_values(&mut tree);
    format!("ladle run - <<'SPEC'\n{tree:#}\nSPEC")
}

fn drop_empty_values(tree: &mut Value) {
    let Some(object) = tree.as_object_mut() else { return };
    for value in object.values_mut() {
        drop_empty_values(value);
    }
    object.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
}

//! Writes a job as a command line: with Sqoop's flags where they say the same, and else as `ladle run`.

use serde_json::{Value, json};

use super::portable::{self, PASSWORD_FLAGS, quietly, take_flags};
use super::syntax::{Flag, Invocation, dashed};
use super::tools;
use super::write_flags::{self, NO_LOB_LIMIT, USUAL_STANZA};
use crate::connectors::SinkSpec;
use crate::connectors::files::config::FileSinkSpec;
use crate::connectors::hive::config::HiveSinkSpec;
use crate::data::error::{Error, Result};
use crate::data::hadoop::HadoopSpec;
use crate::data::secret::Secrets;
use crate::engine::TransferSpec;
use crate::job::{Job, Side};

/// What may differ without changing a row: the names of files, a check, and the zone that `TZ` gives.
const HARMLESS: [&str; 3] = ["target.naming", "refuse_text_watermark", "time_zone"];

/// `spec` is what `job` resolves to. The command asks for each password that the job has in no file.
pub fn write(spec: &TransferSpec, job: &Job) -> String {
    let Ok((tool, flags)) = flags_of(spec, job) else { return as_a_run(spec, job) };
    let line_of = |flag| shlex::try_join(words_of(flag).iter().map(String::as_str));
    let Ok(lines) = flags.iter().map(line_of).collect::<Result<Vec<_>, _>>() else { return as_a_run(spec, job) };
    let zone = shlex::try_quote(&spec.time_zone).unwrap_or_default();
    format!("TZ={zone} ladle {tool} {}", lines.join(" \\\n  "))
}

/// The tool and the flags that do what `spec` does. The error names a field that no flag can set so.
pub fn flags_of(spec: &TransferSpec, job: &Job) -> Result<(&'static str, Vec<Flag>)> {
    let (tool, flags) = write_flags::nearest(spec, job)?;
    // Reading them back proves that they say the same, whichever fields are added later.
    let words: Vec<_> = flags.iter().flat_map(words_of).collect();
    let mut invocation = Invocation::of_words(tool, &words, &tools::command())?;
    take_flags(&mut invocation, &PASSWORD_FLAGS);
    let (read_back, _) = quietly(|| portable::spec_of(&invocation))?;
    match first_difference("", &comparable(&read_back)?, &comparable(spec)?) {
        Some(field) => Err(Error::invalid(format!("its flags cannot say this {field}"))),
        None => Ok((tool, flags)),
    }
}

fn words_of(Flag { name, value }: &Flag) -> Vec<String> {
    match value {
        None => vec![dashed(name)],
        // As a word of its own, it could be taken for a flag.
        Some(value) if value.starts_with('-') => vec![format!("{}={value}", dashed(name))],
        Some(value) => vec![dashed(name), value.clone()],
    }
}

/// The fields of the spec's job and of its table, without passwords and the machine's own settings.
/// Settings that mean the same have one spelling.
fn comparable(spec: &TransferSpec) -> Result<Value> {
    let mut spec = spec.clone();
    spec.hadoop = HadoopSpec { overrides: spec.hadoop.overrides, ..HadoopSpec::default() };
    spec.also_accept([]);
    match &mut spec.sink {
        SinkSpec::Files(FileSinkSpec { options, .. }) => {
            let limit = options.inline_lob_limit.unwrap_or(NO_LOB_LIMIT);
            options.inline_lob_limit = options.format.has_lob_references().then_some(limit);
            options.record.table = None;
        }
        SinkSpec::Hive(HiveSinkSpec { options, .. }) if options.sqoop_text.is_none() => {
            options.new_table.stanza.get_or_insert_with(|| USUAL_STANZA.to_owned());
        }
        _ => {}
    }
    let (mut job, checkpoint) = spec.to_job()?;
    let mut table = job.tables.remove(0);
    for side in Side::BOTH {
        table.set_name_at(side, Some(table.name_at(side).to_owned()));
    }
    let mut fields = json!(job);
    for (name, value) in json!(table).as_object().into_iter().flatten() {
        fields[name] = value.clone();
    }
    fields["checkpoint"] = json!(checkpoint.watermark(&table.name));
    Ok(fields)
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

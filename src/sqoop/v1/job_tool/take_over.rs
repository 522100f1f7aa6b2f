//! Copies the jobs of Sqoop's HSQLDB metastore, whose files are SQL: a `.script`, and a `.log` of later changes.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs};

use tracing::warn;

use super::store::Store;
use super::{forget_password, invocation_of};
use crate::data::error::{Error, Result, quoted};
use crate::sqoop::v1::context::say;
use crate::sqoop::v1::hadoop::has_effect;
use crate::sqoop::v1::saved_job::SavedJob;
use crate::sqoop::v1::syntax::properties;
use crate::sqoop::v1::tools::SqoopTool;

const JOBS_TABLE: &str = "SQOOP_SESSIONS";
const MAX_FILE_BYTES: u64 = 1 << 30;

/// By job, class and key.
type Values = BTreeMap<[String; 3], String>;

fn usual_place() -> PathBuf {
    env::home_dir().unwrap_or_default().join(".sqoop")
}

pub fn is_worthwhile() -> bool {
    usual_place().join("metastore.db.script").exists()
}

/// Sqoop's files stay as they are. A job that Ladle has is kept, since its last value may be the later one.
pub fn run(path: Option<&Path>, store: &Store, is_dry: bool) -> Result<()> {
    let present = store.names()?;
    let mut failed = 0;
    for (name, mut job) in jobs(read(&path.map_or_else(usual_place, Path::to_owned))?) {
        if present.contains(&name) {
            say(format_args!("Kept Ladle's own job {name}"))?;
            continue;
        }
        if store.is_shared() {
            forget_password(&name, &mut job);
        }
        if let Err(error) = check(&job) {
            warn!("The job {} cannot run as it is: {error}", quoted(&name));
        }
        let last_value = job.last_value().map(|value| format!(", last value {value}")).unwrap_or_default();
        match if is_dry { Ok(()) } else { store.create(&name, &job) } {
            Ok(()) => say(format_args!(
                "{} {name}: {}{last_value}",
                if is_dry { "Would take over" } else { "Took over" },
                job.tool
            ))?,
            Err(error) => {
                warn!("The job {} is not taken over: {error}", quoted(&name));
                failed += 1;
            }
        }
    }
    if failed == 0 { Ok(()) } else { Err(Error::invalid(format!("jobs that were not taken over: {failed}"))) }
}

fn check(job: &SavedJob) -> Result<()> {
    let mut tool = invocation_of(&job.tool, &[])?;
    tool.fall_back_on(job)?;
    SqoopTool::parse(&tool)?;
    Ok(())
}

fn jobs(values: Values) -> BTreeMap<String, SavedJob> {
    let mut jobs = BTreeMap::<_, SavedJob>::new();
    for ([name, class, key], value) in values {
        let job = jobs.entry(name).or_default();
        match class.as_str() {
            "schema" if key == properties::TOOL => job.tool = value,
            "SqoopOptions" => drop(job.properties.insert(key, value)),
            // The rest is a copy of the cluster's settings on the day that the job was made.
            "config" if has_effect(&key) && !key.starts_with("dfs.") => drop(job.settings.insert(key, value)),
            _ => {}
        }
    }
    jobs
}

/// `path` is the folder, one of the files, or their common start.
fn read(path: &Path) -> Result<Values> {
    let stem = if path.is_dir() {
        path.join("metastore.db")
    } else if path.extension().is_some_and(|extension| extension == "script" || extension == "log") {
        path.with_extension("")
    } else {
        path.to_owned()
    };
    let mut values = Values::new();
    let files = ["script", "log"].map(|extension| stem.with_added_extension(extension));
    for file in files.iter().filter(|file| **file == files[0] || file.exists()) {
        let failed = |cause: &dyn std::fmt::Display| Error::storage(format!("cannot read {}: {cause}", file.display()));
        if fs::metadata(file).map_err(|error| failed(&error))?.len() > MAX_FILE_BYTES {
            return Err(failed(&format_args!("the limit is {MAX_FILE_BYTES} bytes")));
        }
        let text = fs::read_to_string(file).map_err(|error| failed(&error))?;
        replay(&text, &mut values).map_err(|line| failed(&format_args!("line {line} is not what Sqoop writes")))?;
    }
    if values.is_empty() { Err(Error::invalid(format!("{} holds no jobs", files[0].display()))) } else { Ok(values) }
}

/// Gives the number of a line that it cannot read. Changes that their connection never committed are dropped.
fn replay(text: &str, values: &mut Values) -> Result<(), usize> {
    let mut connection = "";
    let mut open = HashMap::<&str, Vec<([String; 3], Option<String>)>>::new();
    for (number, line) in (1..).zip(text.lines()) {
        let statement;
        (connection, statement) =
            line.strip_prefix("/*").and_then(|rest| rest.split_once("*/")).unwrap_or((connection, line));
        let is_insert = statement.starts_with(&format!("INSERT INTO {JOBS_TABLE} "));
        let mut done = Vec::new();
        if is_insert || statement.starts_with(&format!("DELETE FROM {JOBS_TABLE} ")) {
            let [job, key, value @ .., class] = &literals(statement).ok_or(number)?[..] else { return Err(number) };
            let new_value = if is_insert { value.first().cloned() } else { None };
            let change = ([job, class, key].map(String::clone), new_value);
            open.get_mut(connection).unwrap_or(&mut done).push(change);
        }
        match statement.trim() {
            "SET AUTOCOMMIT FALSE" => drop(open.entry(connection).or_default()),
            "SET AUTOCOMMIT TRUE" => done = open.remove(connection).unwrap_or_default(),
            "COMMIT" => done = open.get_mut(connection).map(std::mem::take).unwrap_or_default(),
            "ROLLBACK" => {
                if let Some(uncommitted) = open.get_mut(connection) {
                    uncommitted.clear();
                }
            }
            "DISCONNECT" => drop(open.remove(connection)),
            _ => {}
        }
        for (key, value) in done {
            match value {
                Some(value) => values.insert(key, value),
                None => values.remove(&key),
            };
        }
    }
    Ok(())
}

/// The strings in a statement. A quote is doubled in them, and all but ASCII is `\uXXXX`.
fn literals(statement: &str) -> Option<Vec<String>> {
    let mut literals = Vec::new();
    let mut rest = statement;
    while let Some((_, opened)) = rest.split_once('\'') {
        let mut units = Vec::new();
        rest = opened;
        while !rest.starts_with('\'') || rest.starts_with("''") {
            let escaped = rest.strip_prefix("\\u").and_then(|digits| u16::from_str_radix(digits.get(..4)?, 16).ok());
            let next = rest.chars().next()?;
            units.extend(escaped.map_or_else(|| next.encode_utf16(&mut [0; 2]).to_vec(), |unit| vec![unit]));
            rest = &rest[if escaped.is_some() { 6 } else { next.len_utf8() + usize::from(next == '\'') }..];
        }
        literals.push(String::from_utf16(&units).ok()?);
        rest = &rest[1..];
    }
    Some(literals)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_committed_changes_of_the_log_count() {
        let row = |value: &str| format!("INSERT INTO SQOOP_SESSIONS VALUES('j','k',{value},'c')");
        let delete = "DELETE FROM SQOOP_SESSIONS WHERE JOB_NAME='j' AND PROPNAME='k' AND PROPVAL='1' AND PROPCLASS='c'";
        let begin = "/*C1*/SET AUTOCOMMIT FALSE";
        let mut values = Values::new();
        let log =
            [&row("'1'"), begin, delete, &row(r"'\u00e9''\N'"), "/*C2*/COMMIT", "/*C1*/COMMIT", delete, &row("'3'")];
        replay(&log.join("\n"), &mut values).unwrap();
        assert_eq!(values.values().collect::<Vec<_>>(), [r"é'\N"]);
        assert_eq!(replay(&format!("\n{}", row("'cut")), &mut values), Err(2));
    }

    #[test]
    fn survives_fuzzing() {
        let log = "/*C1*/SET AUTOCOMMIT FALSE\nINSERT INTO SQOOP_SESSIONS VALUES('j','k','\\u00e9''x','c')\nCOMMIT";
        crate::fuzz::text(&[log], |log| replay(log, &mut Values::new()).is_ok());
    }
}

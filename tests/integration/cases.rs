//! Runs the command lines of `tests/cases` and compares what they leave behind. `docs/contribute.md` has the format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Mutex;
use std::{env, fs, panic, thread};

use regex::Regex;
use serde::Deserialize;

use crate::support::{Database, Outcome, Workspace, tests_path};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    #[serde(default)]
    db: Engine,
    table: Option<String>,
    #[serde(default)]
    sql: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    steps: Vec<String>,
    /// The losses without which Sqoop's result cannot be had.
    accept: Option<String>,
    select: Option<String>,
    want: Wanted,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Engine {
    #[default]
    Postgres,
    Mariadb,
    Sqlite,
}

/// What is absent is not compared.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    exit: Vec<i32>,
    names: Option<BTreeSet<String>>,
    schema: Option<Vec<String>>,
    records: Option<Vec<String>>,
    rows: Option<Vec<String>>,
    /// Of the last run.
    stdout: Option<Vec<String>>,
    #[serde(default)]
    log: Vec<String>,
}

#[test]
fn every_case_leaves_what_it_wants() {
    let cases = selected_cases();
    assert!(!cases.is_empty(), "no case matches CASES");
    let queue = Mutex::new(cases.iter());
    let next = || queue.lock().unwrap().next();
    let failures = Mutex::new(BTreeMap::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some((name, case)) = next() {
                    let verdict = panic::catch_unwind(|| case.check());
                    if let Err(report) = verdict.unwrap_or_else(|_| Err("could not be run: see above".to_owned())) {
                        failures.lock().unwrap().insert(name, report);
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    for (name, report) in &failures {
        println!("--- {name}\n{report}");
    }
    assert!(failures.is_empty(), "{} of {} cases failed: {:#?}", failures.len(), cases.len(), failures.keys());
}

/// The cases whose `file/name` matches the pattern in the variable `CASES`.
fn selected_cases() -> Vec<(String, Case)> {
    let pattern = Regex::new(&env::var("CASES").unwrap_or_default()).unwrap();
    let mut selected = Vec::new();
    for path in fs::read_dir(tests_path("cases")).unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension == "toml") {
            let cases: BTreeMap<String, Case> = toml::from_str(&fs::read_to_string(&path).unwrap())
                .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            let file = path.file_stem().unwrap().display();
            selected.extend(cases.into_iter().map(|(name, case)| (format!("{file}/{name}"), case)));
        }
    }
    selected.retain(|(name, _)| pattern.is_match(name));
    selected
}

impl Case {
    fn check(&self) -> Result<(), String> {
        let (database, workspace) = (self.database(), Workspace::new());
        let outcomes = self.run(&database, &workspace);
        let (want, out) = (&self.want, workspace.dataset("out"));

        let exits: Vec<i32> = outcomes.iter().map(|outcome| outcome.code.unwrap_or(-1)).collect();
        let is_exact = want.names.iter().flatten().any(|name| name.contains("-0000"));
        let mut names = if is_exact { out.names.iter().cloned().collect() } else { masked(&out.names) };
        let stdout = outcomes[outcomes.len() - 1].stdout.lines().map(str::to_owned).collect();
        if let Some(wanted) = &want.names
            && exits.iter().all(|&code| code == 0)
        {
            // A run that succeeded may mark it where Sqoop did not.
            names.retain(|name| !name.ends_with("_SUCCESS") || wanted.contains(name));
        }
        let mut wanted_records = want.records.clone();
        wanted_records.iter_mut().for_each(|records| records.sort());
        let rows = self.select.as_ref().map(|query| database.rows(query));
        let log: String = outcomes.iter().map(Outcome::output).collect();
        let logged: Vec<String> =
            want.log.iter().filter(|pattern| Regex::new(pattern).unwrap().is_match(&log)).cloned().collect();

        let differences = [
            difference("exit", Some(&want.exit), &exits),
            difference("names", want.names.as_ref(), &names),
            difference("schema", want.schema.as_ref(), &out.schema),
            difference("records", wanted_records.as_ref(), &out.records),
            difference("rows", Some(&want.rows), &rows),
            difference("stdout", want.stdout.as_ref(), &stdout),
            difference("log", Some(&want.log), &logged),
        ];
        let mut report: Vec<String> = differences.into_iter().flatten().collect();
        if report.is_empty() {
            return Ok(());
        }
        report.extend(outcomes.iter().map(Outcome::to_string));
        Err(report.join("\n"))
    }

    fn database(&self) -> Database {
        let database = match self.db {
            Engine::Postgres => Database::postgres(),
            Engine::Mariadb => Database::mariadb(),
            Engine::Sqlite => Database::sqlite(),
        };
        let table = self.table.as_ref().map(|name| tests_path(&format!("cases/tables/{name}.sql")));
        let shared_sql = table.map(|path| fs::read_to_string(path).unwrap()).unwrap_or_default();
        database.execute(&(shared_sql + &self.sql));
        database
    }

    fn run(&self, database: &Database, workspace: &Workspace) -> Vec<Outcome> {
        let fill = |text: &str| text.replace("{db}", &database.login()).replace("{url}", &database.url());
        for (name, content) in &self.files {
            workspace.write(name, fill(content));
        }
        let mut outcomes = Vec::new();
        for step in &self.steps {
            if let Some(sql) = step.strip_prefix("sql:") {
                database.execute(sql);
            } else {
                let accept = self.accept.as_ref().map(|losses| format!(" --accept {losses}")).unwrap_or_default();
                let ladle = workspace.ladle(&(fill(step) + &accept));
                outcomes.push(self.env.iter().fold(ladle, |ladle, (name, value)| ladle.env(name, value)).run());
            }
        }
        outcomes
    }
}

/// How rows are spread over files is free, so part numbers and the names of Parquet files are compared only where a case
/// spells them out.
fn masked(names: &[String]) -> BTreeSet<String> {
    let (parquet_file, part_number) = (Regex::new(r"[^/]*\.parquet$").unwrap(), Regex::new(r"-\d{5}").unwrap());
    names.iter().map(|name| part_number.replace_all(&parquet_file.replace(name, "*.parquet"), "-N").into()).collect()
}

fn difference<T: Debug + PartialEq>(key: &str, wanted: Option<&T>, found: &T) -> Option<String> {
    let wanted = wanted.filter(|&wanted| wanted != found)?;
    Some(format!("{key}: wanted {wanted:?}\n{key}: found  {found:?}"))
}

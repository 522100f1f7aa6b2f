//! Each flag has an effect that a test asserts, says that it has none, or is refused by name.

mod effects;
mod elsewhere;

use std::collections::BTreeSet;

use crate::support::{Database, Workspace};

const NO_EFFECT: &str = "hadoop-mapred-home=/x hadoop-home=/x skip-dist-cache throw-on-error batch \
    temporary-rootdir=x metadata-transaction-isolation-level=TRANSACTION_SERIALIZABLE oracle-escaping-disabled=false \
    connection-manager=a.B escape-mapping-column-names=false mapreduce-job-name=x fetch-size=5 autoreset-to-one-mapper \
    jt=local files=a archives=a libjars=a.jar delete-compile-dir parquet-configurator-implementation=hadoop \
    meta-username=SA meta-password=x validator=org.apache.sqoop.validation.RowCountValidator \
    validation-threshold=org.apache.sqoop.validation.AbsoluteValidationThreshold \
    validation-failurehandler=org.apache.sqoop.validation.AbortOnFailureHandler";

const REFUSED: &str = "as-binaryfile dataset datasettype tape staging-force fastload-socket-port validator=my.Own";

const TOOLS: &str = "import import-all-tables export job metastore merge codegen create-hive-table eval list-tables \
    list-databases verify run";

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '-').filter(|word| !word.is_empty())
}

/// `--name`, of `name` or `name=value`.
fn flag_of(entry: &str) -> String {
    format!("--{}", entry.split('=').next().unwrap())
}

/// The short and long names of each option in a tool's help.
fn flags_in_help(tool: &str) -> Vec<String> {
    let help = Workspace::new().run(&format!("help {tool}")).succeeds().output();
    let mut flags = Vec::new();
    for line in help.lines().take_while(|line| !line.starts_with("Example")) {
        // A description that goes on in the next line is indented further, and may start with a flag too.
        if line.len() - line.trim_start().len() < 8 {
            let names = line.split_whitespace().take_while(|word| word.starts_with('-') && *word != "--");
            flags.extend(names.map(|name| name.trim_end_matches(',').to_owned()));
        }
    }
    flags
}

#[test]
fn a_flag_without_an_effect_says_so_and_changes_no_byte() {
    let database = Database::sqlite().with_rows(2);
    let workspace = Workspace::new();
    let all: String = NO_EFFECT.split(' ').map(|entry| format!(" --{}", entry.replace('=', " "))).collect();
    let run = workspace.import(&database, &format!("--table t {all}"));
    for flag in NO_EFFECT.split(' ').map(flag_of) {
        let says_so = |line: &str| words(line).any(|word| word == flag) && line.contains(" no effect");
        assert!(run.succeeds().stderr.lines().any(says_so), "{flag}: {run}");
    }
    assert_eq!(workspace.dataset("t").has_lines(["1,0", "2,0"]).names, ["_SUCCESS", "part-m-00000", "part-m-00001"]);
}

#[test]
fn a_flag_that_ladle_lacks_is_refused_by_name() {
    let database = Database::sqlite().with_rows(1);
    let workspace = Workspace::new();
    for entry in REFUSED.split(' ') {
        workspace.import(&database, &format!("--table t --{entry}")).fails_with(&flag_of(entry)).says("not supported");
    }
    assert_eq!(workspace.tree(""), [""; 0]);
}

#[test]
fn every_flag_in_the_help_has_an_entry() {
    let mut with_entry: BTreeSet<String> = effects::flags().map(str::to_owned).collect();
    with_entry.extend(elsewhere::TESTS.iter().flat_map(|(_, _, flags)| flags.split(' ')).map(str::to_owned));
    with_entry.extend(NO_EFFECT.split(' ').map(flag_of));

    let in_help: BTreeSet<String> = TOOLS.split(' ').flat_map(flags_in_help).collect();
    let without_entry: Vec<_> = in_help.difference(&with_entry).collect();
    assert!(without_entry.is_empty(), "add these flags to effects.rs or elsewhere.rs: {without_entry:?}");
    // This also fails if the help has changed its form so that its flags are no longer found.
    let not_in_help: Vec<_> = effects::flags().filter(|flag| !in_help.contains(*flag)).collect();
    assert!(not_in_help.is_empty(), "no tool's help has {not_in_help:?}");
}

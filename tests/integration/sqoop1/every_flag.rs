//! Each flag of Sqoop 1.4.7 and of its trunk changes a run, says that it does not, or is refused by name.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Database, Workspace, tests_path};

const NO_EFFECT: &str = "hadoop-mapred-home=/x hadoop-home=/x skip-dist-cache throw-on-error relaxed-isolation batch \
    temporary-rootdir=x metadata-transaction-isolation-level=TRANSACTION_SERIALIZABLE oracle-escaping-disabled=false \
    connection-manager=a.B escape-mapping-column-names=false mapreduce-job-name=x fetch-size=5 autoreset-to-one-mapper \
    jt=local files=a archives=a libjars=a.jar delete-compile-dir parquet-configurator-implementation=hadoop \
    meta-username=SA meta-password=x validator=org.apache.sqoop.validation.RowCountValidator \
    validation-threshold=org.apache.sqoop.validation.AbsoluteValidationThreshold \
    validation-failurehandler=org.apache.sqoop.validation.AbortOnFailureHandler";

const REFUSED: &str = "as-binaryfile dataset datasettype tape staging-force fastload-socket-port validator=my.Own";

/// Two runs that stop at a loss would have one outcome, whatever their flags.
const LOSSES: &str = "<configuration><property><name>ladle.accept</name>\
    <value>delimiter,null,unread-rows,unmatched-rows,dropped-column</value></property></configuration>";

const IMPORT: &str = "import {db} --table t --target-dir out -m 1";
const EXPORT: &str = "export {db} --table t --export-dir in";
const TIMED: &str = "import {db} --table t --target-dir old -m 1 --check-column at --incremental lastmodified";

/// A line, and the flags that must each give it another outcome.
const WORKING: &[(&str, &[&str])] = &[
    (
        IMPORT,
        &[
            "--columns id",
            "--where id=1",
            "--boundary-query 'SELECT 1, 1'",
            "--split-limit 1",
            "--split-by nothing",
            "--as-sequencefile",
            "--as-avrodatafile",
            "--as-parquetfile",
            "-z",
            "--compress",
            "--compression-codec bzip2",
            "--direct",
            "--map-column-java at=String",
            "--outdir src",
            "--bindir gen",
            "--jar-file no.jar --class-name t",
            "--fields-terminated-by x",
            "--lines-terminated-by x",
            "--enclosed-by x",
            "--optionally-enclosed-by x",
            "--escaped-by x",
            "--mysql-delimiters",
            "--null-string x",
            "--null-non-string x",
            "--hive-drop-import-delims",
            "--hive-delims-replacement x",
            "--incremental append --check-column id --last-value 1",
            "-- --schema nothing",
            "--connection-param-file nothing",
            "--options-file nothing",
            "--conf nothing.xml",
            "--fs gs://x",
            "-D fs.defaultFS=gs://x",
        ],
    ),
    ("import {db} --table t --target-dir out", &["-m 2", "--num-mappers 2"]),
    ("import {db} --table t -m 1", &["--warehouse-dir house", "--target-dir out"]),
    (
        "import {db} --target-dir out -m 1",
        &["--table t", "-e 'SELECT 1 WHERE $CONDITIONS'", "--query 'SELECT 1 WHERE $CONDITIONS'"],
    ),
    ("import {db} --table t --target-dir old -m 1", &["--append", "--delete-target-dir"]),
    ("import {db} --table t --target-dir out -m 1 --as-sequencefile", &["--as-textfile"]),
    ("import {db} --table t --target-dir out -m 1 --as-avrodatafile", &["--class-name Other", "--package-name shop"]),
    ("import {db} --table t --target-dir out --boundary-query 'SELECT 1, 1'", &["--validate"]),
    (
        "import {db} --table flags --target-dir out -m 1 --direct",
        &["-- --boolean-true-string y", "-- --boolean-false-string n", "--direct-split-size 1"],
    ),
    (TIMED, &["--merge-key id"]),
    ("import-all-tables {db} -m 1", &["--exclude-tables flags"]),
    (
        EXPORT,
        &[
            "--columns id,at,s",
            "--update-key id",
            "--staging-table flags",
            "--direct",
            "--input-fields-terminated-by x",
            "--input-lines-terminated-by e",
            "--input-enclosed-by '\"'",
            "--input-optionally-enclosed-by '\"'",
            "--input-escaped-by e",
            "--input-null-non-string 9",
        ],
    ),
    ("export {db} --table t --export-dir plain", &["--input-null-string plain"]),
    ("export {db} --table t --export-dir in --update-key id", &["--update-mode allowinsert"]),
    ("export {db} --table t --export-dir in --staging-table flags", &["--clear-staging-table"]),
    ("export {db} --export-dir in", &["--call put"]),
    ("list-tables --connect {url}", &["--username ladle --password ladle", "--username ladle --password-file pw"]),
];

/// Other tests show what these do, since they need a terminal, a store, a server, a jar, a fault or MySQL.
const TESTED_ELSEWHERE: [(&str, &str); 15] = [
    ("losses/scans.rs", "--scan"),
    ("saved_text.rs", "--accept --encoding --date-format --decimal-separator --skip-lines --empty-rows --header-rows"),
    ("faults/mod.rs", "--ignore-open-transactions"),
    ("guarantees/changed_columns.rs", "--allow-schema-change"),
    ("guarantees/late_rows.rs", "--wait-for-writers --overlap"),
    ("guarantees/limits.rs", "--max-rows-per-second --max-bytes-per-second"),
    ("guarantees/parallel_loads.rs", "--writers --two-phase-commit"),
    ("guarantees/rejects.rs", "--reject-dir --max-rejects"),
    ("guarantees/resuming.rs", "--resume"),
    ("guarantees/retries.rs", "--retries"),
    ("command_line.rs", "-P --driver --verbose"),
    ("sqoop1/arguments.rs", "--password-alias --help"),
    ("sqoop1/formats.rs", "--inline-lob-limit"),
    ("sqoop1/merges.rs", "--new-data --onto"),
    ("sqoop1/jobs.rs", "--create --delete --exec --show --list --meta-connect --shutdown"),
];

/// The tests in these folders have all the flags of a store, of the bridge and of YARN.
const FOLDERS: [&str; 4] = ["bridge", "cells", "cluster", "hive"];

/// The exit code, the rows, and every file's name and bytes.
fn outcome(database: &Database, line: &str) -> impl PartialEq + use<> {
    database.execute(
        "DROP TABLE IF EXISTS t, flags; CREATE TABLE t(id int PRIMARY KEY, s text, at timestamp);
         INSERT INTO t VALUES (1, E'a,b\\n', '2020-01-01'), (5, NULL, NULL);
         CREATE TABLE flags AS SELECT n > 1 AS b FROM generate_series(1, 70000) n;
         CREATE OR REPLACE PROCEDURE put(int, text, date) LANGUAGE sql AS 'INSERT INTO t VALUES ($1, $2, $3)'",
    );
    let workspace = Workspace::new();
    for (name, content) in
        [("in", "9,\"eq\",\n"), ("plain", "9,plain,\n"), ("old/part", "1,old,null\n"), ("pw", "ladle")]
    {
        workspace.write(name, content);
    }
    if line.contains("lastmodified") {
        database.execute("UPDATE t SET s = 'new'");
    }
    workspace.write("conf/sqoop-site.xml", LOSSES);
    let run = workspace
        .ladle(&line.replace("{db}", &database.login()).replace("{url}", &database.url()))
        .env("TMPDIR", workspace.path(".local"))
        .env("SQOOP_CONF_DIR", workspace.path("conf"))
        .run();
    let read = |name: String| {
        // The sync marks of these are random.
        let bytes = fs::read(workspace.path(&name))
            .ok()
            .filter(|bytes| !bytes.starts_with(b"Obj") && !bytes.starts_with(b"SEQ"));
        (name, bytes.unwrap_or_default())
    };
    (
        run.code,
        database.rows("SELECT * FROM t ORDER BY 1"),
        workspace.tree("").into_iter().map(read).collect::<Vec<_>>(),
    )
}

#[test]
fn a_working_flag_changes_the_outcome() {
    let database = Database::postgres();
    for (line, flags) in WORKING {
        let without = outcome(&database, line);
        assert!(without == outcome(&database, line), "`{line}` does not give the same twice");
        for flag in *flags {
            assert!(outcome(&database, &format!("{line} {flag}")) != without, "{flag} does nothing to `{line}`");
        }
    }
    let in_tests = |file: &str| fs::read_to_string(tests_path("integration").join(file)).unwrap();
    assert!(TESTED_ELSEWHERE.iter().all(|(file, flags)| flags.split(' ').all(|flag| in_tests(file).contains(flag))));
}

#[test]
fn the_other_flags_say_that_they_have_no_effect_or_are_refused() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    let name = |flag: &str| format!("--{}", flag.split('=').next().unwrap());
    let all: String = NO_EFFECT.split(' ').map(|flag| format!(" --{}", flag.replace('=', " "))).collect();
    let run = workspace.import(&database, &format!("--table t {all}"));
    for flag in NO_EFFECT.split(' ') {
        let says_so = |line: &str| line.contains(&name(flag)) && line.contains(" no effect");
        assert!(run.succeeds().stderr.lines().any(says_so), "{flag}: {run}");
    }
    for flag in REFUSED.split(' ') {
        workspace.import(&database, &format!("--table t --{flag}")).fails_with(&name(flag)).says("is not supported");
    }
}

#[test]
fn no_flag_of_the_tools_is_left_out_of_these_lists() {
    let files = FOLDERS.iter().flat_map(|folder| fs::read_dir(tests_path("integration").join(folder)).unwrap());
    let sources: String = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok()).collect();
    let listed = WORKING
        .iter()
        .flat_map(|(line, flags)| flags.iter().chain([line]))
        .chain(TESTED_ELSEWHERE.iter().map(|(_, flags)| flags));
    let listed: BTreeSet<_> =
        listed.chain([&sources.as_str()]).flat_map(|line| line.split([' ', '"'])).map(str::to_owned).collect();
    let own = "--format --strict --server --dry-run --job-file --principal --keytab --take-over --config";
    let is_needless = |flag: &str| NO_EFFECT.split([' ', '=']).any(|name| flag.strip_prefix("--") == Some(name));
    for tool in ["import", "import-all-tables", "export", "job", "metastore", "merge", "codegen", "eval", "list-tables"]
    {
        let help = Workspace::new().run(&format!("help {tool}")).succeeds().output();
        let options = help
            .split("Example")
            .next()
            .unwrap()
            .lines()
            .filter(|line| line.trim_start().starts_with('-') && line.len() - line.trim_start().len() < 8);
        for flag in options.map(|line| line.split_whitespace().next().unwrap().trim_end_matches(',')) {
            assert!(
                listed.contains(flag) || is_needless(flag) || own.split(' ').any(|own| own == flag) || flag == "-h",
                "{tool} {flag}"
            );
        }
    }
}

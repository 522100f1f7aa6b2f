//! What each flag does to one command line. The same line without the flag must not do that.

use std::fs;

use self::Effect::*;
use crate::support::{Database, Outcome, Workspace};

/// Each but `Fails` also wants the run to succeed.
#[derive(Debug)]
enum Effect {
    /// All text of the data files in `out`, in the order of their names.
    Text(&'static str),
    /// The names in a folder.
    Names(&'static str, &'static [&'static str]),
    /// A file in `out` has this suffix.
    Suffix(&'static str),
    /// The records in `out`, as another program reads them.
    Records(&'static [&'static str]),
    /// A file holds these bytes.
    FileHas(&'static str, &'static str),
    /// What a query gives afterwards.
    Query(&'static str, &'static [&'static str]),
    /// The rows of the table `loaded` afterwards.
    Loaded(&'static [&'static str]),
    /// A part of the output.
    Says(&'static str),
    /// The run fails with this phrase, which is the flag's purpose.
    Fails(&'static str),
}

/// A command line, and arguments to add to it. Each entry counts only for its first flag.
type Group = (&'static str, &'static [(&'static str, &'static [Effect])]);

const TABLES: &str = r"
    CREATE TABLE t(id int PRIMARY KEY, s text, at timestamp);
    INSERT INTO t VALUES (1, 'a', '2020-01-01'), (5, NULL, NULL);
    CREATE TABLE commas AS SELECT 1 AS id, 'a,b' AS s;
    CREATE TABLE lines AS SELECT 1 AS id, E'a\nb' AS s;
    CREATE TABLE truths AS SELECT * FROM (VALUES (true), (false)) v(b);
    CREATE TABLE skewed AS SELECT * FROM (VALUES (1, 9), (2, 1)) v(id, k); ALTER TABLE skewed ADD PRIMARY KEY (id);
    CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 7 AS id;
    CREATE TABLE other.many AS SELECT n FROM generate_series(1, 70000) n;
    CREATE TABLE loaded(id int PRIMARY KEY, s text); CREATE TABLE stage (LIKE loaded);
    CREATE PROCEDURE put(int, text) LANGUAGE sql AS 'INSERT INTO loaded VALUES ($1 + 100, $2)'";
const RESET: &str =
    "TRUNCATE loaded, stage; INSERT INTO loaded VALUES (1, 'old'); INSERT INTO stage VALUES (1, 'left')";
const FILES: &[(&str, &str)] = &[
    ("in/plain", "2,b\n"),
    ("in/swapped", "b,2\n"),
    ("in/known", "1,new\n"),
    ("in/both", "1,new\n2,b\n"),
    ("in/semicolons", "2;b\n"),
    ("in/bars", "2,b|3,c|"),
    ("in/quoted", "\"2\",\"b,c\"\n"),
    ("in/escaped", "2,b#,c\n"),
    ("in/copied", "2,\"b\"\"c\"\n"),
    ("in/dash", "2,-\n"),
    ("in/no-number", "-\n"),
    ("in/header", "s,id\nb,2\n"),
    ("password", "ladle"),
    ("login.properties", "user=ladle\npassword=ladle\n"),
    ("options", "--where\nid = 5\n"),
    (
        "unknown-fs.xml",
        "<configuration><property><name>fs.defaultFS</name><value>none://x</value></property></configuration>",
    ),
    ("job.properties", "db.where.clause=id = 5\n"),
    (
        "site.xml",
        "<configuration><property><name>ladle.accept</name><value>delimiter</value></property></configuration>",
    ),
];
/// In `out` before a run whose line starts with this word.
const OVER_OLD_ROWS: &str = "over-old-rows ";
const OLD_ROWS: &str = "1,old,null\n2,kept,null\n";

const ALL: &str = "1,a,2020-01-01 00:00:00.0\n5,null,null\n";
const FIRST: &str = "1,a,2020-01-01 00:00:00.0\n";
const SECOND: &str = "5,null,null\n";
const ALL_LINES: Effect = Records(&[FIRST, SECOND]);
const IN_SQOOPS_TYPES: Effect = Records(&["1|a|1577836800000", "5|None|None"]);
const TWO_PARTS: Effect = Names("out", &["_SUCCESS", "part-m-00000", "part-m-00001"]);
const ONE_PART: Effect = Names("out", &["_SUCCESS", "part-m-00000"]);
const GZIPPED: &[Effect] = &[Names("out", &["_SUCCESS", "part-m-00000.gz"]), ALL_LINES];
const ADDED: Effect = Loaded(&["1|old", "2|b"]);

const ROWS_AND_FOLDERS: &[Group] = &[
    (
        "import {db} --table t --target-dir out -m 1",
        &[
            ("--columns s,id", &[Text("a,1\nnull,5\n")]),
            ("--where id=1", &[Text(FIRST)]),
            ("--options-file options", &[Text(SECOND)]),
            ("--job-file job.properties", &[Text(SECOND)]),
            ("--schema other", &[Text("7\n")]),
            ("-- --schema other", &[Text("7\n")]),
            ("--incremental append --check-column id", &[Text(ALL), Says("--last-value 5")]),
            ("--dry-run", &[Names("out", &[]), Says("SELECT")]),
            ("--help", &[Names("out", &[]), Says("Usage")]),
            ("-h", &[Names("out", &[]), Says("Usage")]),
        ],
    ),
    (
        "import {db} --target-dir out -m 1",
        &[
            ("--table t", &[Text(ALL)]),
            ("-e 'SELECT 6 * 7 WHERE $CONDITIONS'", &[Text("42\n")]),
            ("--query 'SELECT 6 * 7 WHERE $CONDITIONS'", &[Text("42\n")]),
        ],
    ),
    (
        "import {db} --table t -m 1",
        &[("--target-dir out", &[Text(ALL)]), ("--warehouse-dir house", &[FileHas("house/t/part-m-00000", ALL)])],
    ),
    ("import {db} --table t --target-dir out", &[("-m 1", &[ONE_PART, Text(ALL)]), ("--num-mappers 1", &[ONE_PART])]),
    ("import {db} --table skewed --target-dir out -m 2", &[("--split-by k", &[TWO_PARTS, Text("2,1\n1,9\n")])]),
    (
        "import {db} --table many --schema other --where 'n <= 4' --split-by n --target-dir out -m 2",
        &[("--split-limit 1", &[Text("1\n2\n3\n4\n"), FileHas("out/part-m-00002", "3\n")])],
    ),
    (
        "import {db} --table t --target-dir out -m 2 --accept unread-rows",
        &[("--boundary-query 'SELECT 1, 2'", &[Text(FIRST)])],
    ),
    (
        "import {db} --table t --target-dir out -m 2 --accept unread-rows --boundary-query 'SELECT 1, 2'",
        &[("--validate", &[Fails("validation failed"), Names("out", &[])])],
    ),
    (
        "import {db} --table t --target-dir out -m 1 --incremental append",
        &[("--check-column id", &[Says("--last-value 5")])],
    ),
    (
        "import {db} --table t --target-dir out -m 1 --incremental append --check-column id",
        &[("--last-value 1", &[Text(SECOND)])],
    ),
    (
        "over-old-rows import {db} --table t --target-dir out -m 1",
        &[
            ("--append", &[Records(&[FIRST, "1,old,null\n", "2,kept,null\n", SECOND])]),
            ("--delete-target-dir", &[Text(ALL)]),
        ],
    ),
    (
        "over-old-rows import {db} --table t --where id=1 --target-dir out -m 1 --incremental lastmodified --check-column at",
        &[("--merge-key id", &[Records(&[FIRST, "2,kept,null\n"])])],
    ),
    (
        "import-all-tables {db} --warehouse-dir out -m 1 --format csv",
        &[("--exclude-tables commas,lines,loaded,stage", &[Names("out", &["skewed", "t", "truths"])])],
    ),
];

const FORMATS: &[Group] = &[
    (
        "import {db} --table t --target-dir out -m 1",
        &[
            ("--format csv", &[Text("id,s,at\n1,a,2020-01-01 00:00:00\n5,,\n")]),
            ("--as-parquetfile", &[Suffix(".parquet"), IN_SQOOPS_TYPES]),
            ("--as-avrodatafile", &[Suffix(".avro"), IN_SQOOPS_TYPES]),
            ("--as-sequencefile", &[FileHas("out/part-m-00000", "SEQ\x06!org.apache.hadoop.io.LongWritable\x01t")]),
            ("-z", GZIPPED),
            ("--compress", GZIPPED),
            ("--compression-codec bzip2", &[Names("out", &["_SUCCESS", "part-m-00000.bz2"]), ALL_LINES]),
            ("--direct", &[Text("1,a,2020-01-01 00:00:00\n5,,\n")]),
            ("--outdir src", &[FileHas("src/t.java", "class t ")]),
            ("--bindir gen", &[FileHas("gen/t.jar", "META-INF/ladle/t.json")]),
        ],
    ),
    ("import {db} --table t --target-dir out -m 1 --as-sequencefile", &[("--as-textfile", &[Text(ALL)])]),
    (
        "import {db} --table t --target-dir out -m 1 --as-sequencefile",
        &[
            ("--class-name Other", &[FileHas("out/part-m-00000", "LongWritable\x05Other")]),
            ("--package-name shop", &[FileHas("out/part-m-00000", "LongWritable\x06shop.t")]),
        ],
    ),
    (
        "import {db} --table t --target-dir out -m 1 --as-avrodatafile",
        &[("--map-column-java at=String", &[Records(&["1|a|2020-01-01 00:00:00", "5|None|None"])])],
    ),
    (
        "import {db} --table truths --target-dir out -m 1 --direct",
        &[("-- --boolean-true-string y", &[Text("y\nFALSE\n")]), ("-- --boolean-false-string n", &[Text("TRUE\nn\n")])],
    ),
    (
        "import {db} --table many --schema other --target-dir out -m 1 --direct",
        &[("--direct-split-size 1", &[FileHas("out/part-m-00001", "\n"), Says("Retrieved 70000 records")])],
    ),
];

const DELIMITERS: &[Group] = &[
    (
        "import {db} --table t --columns id,s --target-dir out -m 1",
        &[
            ("--fields-terminated-by ';'", &[Text("1;a\n5;null\n")]),
            ("--lines-terminated-by '|'", &[Text("1,a|5,null|")]),
            ("--enclosed-by '#'", &[Text("#1#,#a#\n#5#,#null#\n")]),
        ],
    ),
    (
        "import {db} --table t --target-dir out -m 1 --where id=5",
        &[("--null-string x", &[Text("5,x,null\n")]), ("--null-non-string x", &[Text("5,null,x\n")])],
    ),
    (
        "import {db} --table commas --target-dir out -m 1",
        &[
            ("--optionally-enclosed-by '#'", &[Text("1,#a,b#\n")]),
            ("--escaped-by '#'", &[Text("1,a#,b\n")]),
            ("--mysql-delimiters", &[Text("1,'a,b'\n")]),
            ("--accept delimiter:s", &[Text("1,a,b\n")]),
            ("-D ladle.accept=delimiter", &[Text("1,a,b\n")]),
            ("--conf site.xml", &[Text("1,a,b\n")]),
        ],
    ),
    (
        "import {db} --table commas --target-dir out -m 1 -D ladle.accept=delimiter",
        &[("--strict", &[Fails("delimiter:s"), Names("out", &[])])],
    ),
    (
        "import {db} --table lines --target-dir out -m 1",
        &[("--hive-drop-import-delims", &[Text("1,ab\n")]), ("--hive-delims-replacement _", &[Text("1,a_b\n")])],
    ),
];

const EXPORTS: &[Group] = &[
    ("export {db} --table loaded", &[("--export-dir in/plain", &[ADDED])]),
    ("export {db} --export-dir in/plain", &[("--call put", &[Loaded(&["1|old", "102|b"])])]),
    ("export {db} --table loaded --export-dir in/swapped", &[("--columns s,id", &[ADDED])]),
    ("export {db} --table loaded --export-dir in/header", &[("--format csv", &[ADDED])]),
    ("export {db} --table loaded --export-dir in/known", &[("--update-key id", &[Loaded(&["1|new"])])]),
    (
        "export {db} --table loaded --export-dir in/both --update-key id",
        &[
            ("--update-mode allowinsert", &[Loaded(&["1|new", "2|b"])]),
            ("--update-mode updateonly", &[Loaded(&["1|new"])]),
        ],
    ),
    (
        "export {db} --table loaded --export-dir in/plain",
        &[("--staging-table stage", &[Fails("empty"), Loaded(&["1|old"])])],
    ),
    (
        "export {db} --table loaded --export-dir in/plain --staging-table stage",
        &[("--clear-staging-table", &[ADDED, Query("TABLE stage", &[])])],
    ),
    ("export {db} --table loaded --export-dir in/copied", &[("--direct", &[Loaded(&["1|old", "2|b\"c"])])]),
    ("export {db} --table loaded --export-dir in/semicolons", &[("--input-fields-terminated-by ';'", &[ADDED])]),
    (
        "export {db} --table loaded --export-dir in/bars",
        &[("--input-lines-terminated-by '|'", &[Loaded(&["1|old", "2|b", "3|c"])])],
    ),
    (
        "export {db} --table loaded --export-dir in/quoted",
        &[
            ("--input-enclosed-by '\"'", &[Loaded(&["1|old", "2|b,c"])]),
            ("--input-optionally-enclosed-by '\"'", &[Loaded(&["1|old", "2|b,c"])]),
        ],
    ),
    (
        "export {db} --table loaded --export-dir in/escaped",
        &[("--input-escaped-by '#'", &[Loaded(&["1|old", "2|b,c"])])],
    ),
    ("export {db} --table loaded --export-dir in/dash", &[("--input-null-string -", &[Loaded(&["1|old", "2|NULL"])])]),
    (
        "export {db} --table t --schema other --export-dir in/no-number",
        &[("--input-null-non-string -", &[Query("SELECT id FROM other.t ORDER BY 1", &["7", "NULL"])])],
    ),
];

const CONNECTIONS: &[Group] = &[
    ("list-tables --username ladle --password ladle", &[("--connect {url}", &[Says("skewed")])]),
    (
        "eval --connect {url} --password ladle -e 'SELECT current_user'",
        &[("--username ladle_md5", &[Says("| ladle_md5")])],
    ),
    (
        "list-tables --connect {url} --username ladle",
        &[("--password ladle", &[Says("skewed")]), ("--password-file password", &[Says("skewed")])],
    ),
    ("list-tables --connect {url}", &[("--connection-param-file login.properties", &[Says("skewed")])]),
    ("import --conf unknown-fs.xml {db} --table t --target-dir out -m 1", &[("--fs local", &[Text(ALL)])]),
];

/// The flags that have an entry.
pub fn flags() -> impl Iterator<Item = &'static str> {
    let groups = [ROWS_AND_FOLDERS, FORMATS, DELIMITERS, EXPORTS, CONNECTIONS].into_iter().flatten();
    let entries = groups.flat_map(|(_, entries)| *entries);
    entries.map(|(arguments, _)| arguments.split(' ').find(|word| *word != "--").unwrap())
}

struct Run<'a> {
    database: &'a Database,
    workspace: Workspace,
    outcome: Outcome,
}

impl<'a> Run<'a> {
    fn of(line: &str, database: &'a Database) -> Self {
        if line.starts_with("export") {
            database.execute(RESET);
        }
        let workspace = Workspace::new();
        for (name, content) in FILES {
            workspace.write(name, content);
        }
        if line.starts_with(OVER_OLD_ROWS) {
            workspace.write("out/part-m-00000", OLD_ROWS);
        }
        let line = line.trim_start_matches(OVER_OLD_ROWS).replace("{db}", &database.login());
        let invocation = workspace.ladle(&line.replace("{url}", &database.url()));
        let outcome = invocation.env("TMPDIR", workspace.path("")).run();
        Self { database, workspace, outcome }
    }

    /// Sorted, and without the hidden ones.
    fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.workspace.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
    }

    fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.workspace.path(path)).unwrap_or_default()).into_owned()
    }

    /// What the run has in place of this effect, or `None` if it has the effect.
    fn difference(&self, effect: &Effect) -> Option<String> {
        let equal =
            |found: Vec<String>, wanted: &[&str]| if found == wanted { None } else { Some(format!("{found:?}")) };
        let contains =
            |found: String, wanted: &str| if found.contains(wanted) { None } else { Some(format!("{found:?}")) };
        match *effect {
            Text(text) => {
                let found = self.names("out").iter().map(|name| self.read(&format!("out/{name}"))).collect();
                equal(vec![found], &[text])
            }
            Names(folder, names) => equal(self.names(folder), names),
            Suffix(suffix) => contains(self.names("out").join("/") + "/", &format!("{suffix}/")),
            Records(records) => equal(self.workspace.dataset("out").records, records),
            FileHas(path, text) => contains(self.read(path), text),
            Query(sql, rows) => equal(self.database.rows(sql), rows),
            Loaded(rows) => equal(self.database.rows("TABLE loaded ORDER BY 1"), rows),
            Says(text) | Fails(text) => contains(self.outcome.output(), text),
        }
    }

    /// How the run differs from these effects, or `None` if it has them all.
    fn first_difference(&self, effects: &[Effect]) -> Option<String> {
        let exit_code = i32::from(effects.iter().any(|effect| matches!(effect, Fails(_))));
        if self.outcome.code != Some(exit_code) {
            return Some(format!("wanted the exit code {exit_code}, but {}", self.outcome));
        }
        effects.iter().find_map(|effect| Some(format!("wanted {effect:?}, found {}", self.difference(effect)?)))
    }
}

fn assert_effects(groups: &[Group]) {
    let database = Database::postgres();
    database.execute(TABLES);
    let mut failures = Vec::new();
    for (line, entries) in groups {
        // All these checks come first, since the next run changes the tables.
        let without_flag = Run::of(line, &database);
        for (arguments, effects) in *entries {
            if without_flag.first_difference(effects).is_none() {
                failures.push(format!("`{line}` has the effect of {arguments} without that flag"));
            }
        }
        for (arguments, effects) in *entries {
            let line = format!("{line} {arguments}");
            if let Some(difference) = Run::of(&line, &database).first_difference(effects) {
                failures.push(format!("`{line}`: {difference}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn flags_choose_the_rows_and_the_folder() {
    assert_effects(ROWS_AND_FOLDERS);
}

#[test]
fn flags_choose_the_format() {
    assert_effects(FORMATS);
}

#[test]
fn flags_choose_the_delimiters_and_the_accepted_losses() {
    assert_effects(DELIMITERS);
}

#[test]
fn flags_choose_how_an_export_reads_and_loads() {
    assert_effects(EXPORTS);
}

#[test]
fn flags_choose_the_login_and_the_file_system() {
    assert_effects(CONNECTIONS);
}

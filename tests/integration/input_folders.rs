//! Folders as a whole: their manifests, their partitions, and those that belong to a table format.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::support::{Database, Invocation, Workspace, pyarrow};

const DIFFERENT_ROWS: &str = "(TABLE t EXCEPT ALL TABLE u) UNION ALL (TABLE u EXCEPT ALL TABLE t)";

#[test]
fn a_manifest_gives_the_format_and_the_zone_and_makes_every_line_a_row() {
    let database = Database::postgres();
    database.execute(
        r#"CREATE TABLE t(a text, b text, at timestamptz, day timestamp); CREATE TABLE u (LIKE t);
           INSERT INTO t VALUES ('a', 'b', NULL, NULL), (NULL, NULL, NULL, NULL),
             (E'\uFEFFy "q"', '\N', '2024-07-01 12:00+00', '2024-07-01 12:00')"#,
    );
    for flags in [
        "--format csv --fields-terminated-by ';' -z",
        "--format jsonl",
        r"--fields-terminated-by '\t' --null-string nothing --null-non-string '' --enclosed-by '^'",
        "--direct",
        "--as-avrodatafile",
        "--as-sequencefile",
    ] {
        let workspace = Workspace::new();
        let import = format!("import {} --table t -m 1 {flags}", database.login());
        workspace.ladle(&import).env("TZ", "Asia/Tokyo").run().succeeds();
        workspace.export(&database, "--table u --export-dir t").succeeds();
        assert_eq!(database.rows(&format!("{DIFFERENT_ROWS}; TRUNCATE u")), [""; 0], "{flags}");
        workspace.export(&database, "--table u --export-dir t --input-null-string none").succeeds();
        assert_eq!(database.rows(&format!("{DIFFERENT_ROWS}; TRUNCATE u")), [""; 0], "{flags}");
    }

    let workspace = Workspace::new();
    workspace.import(&database, "--table t --columns b,a,at,day --where \"a = 'a'\"").succeeds();
    workspace.export(&database, "--table u --export-dir t").fails_with("Give --columns b,a,at,day");
}

#[test]
fn a_merge_stops_where_old_and_new_rows_would_mean_different_things_or_new_ones_share_a_key() {
    let database = Database::postgres();
    let workspace = Workspace::new();
    database
        .execute("CREATE TABLE t(k int, at timestamptz); INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-01')");
    let merge = |zone: &str, flags: &str| {
        let increment = "--incremental lastmodified --check-column at --merge-key k";
        workspace.ladle(&format!("import {} --table t {increment} {flags}", database.login())).env("TZ", zone).run()
    };
    merge("UTC", "").succeeds();
    merge("Asia/Tokyo", "").fails_with("written in UTC").says("--accept time-zone");
    merge("UTC", "--null-string none").fails_with("--accept null");
    merge("UTC", "--fields-terminated-by ';'").fails_with("delimiters");
    merge("Etc/UTC", "").succeeds();
    merge("GMT", "").succeeds();
    database.execute("INSERT INTO t VALUES (2, '2024-01-02')");
    merge("UTC", "").fails_with("in 1 row, the merge key").says("--accept skipped-rows");
}

#[test]
fn an_export_and_a_merge_refuse_a_folder_that_differs_from_its_manifest() {
    let database = Database::postgres().with_rows(1000);
    database.execute("ALTER TABLE t ADD at timestamp DEFAULT '2024-01-01'; CREATE TABLE u (LIKE t)");
    let flip = |mut bytes: Vec<u8>| {
        let digit = bytes.iter().rposition(|byte| *byte == b'2').unwrap_or(bytes.len() / 2);
        bytes[digit] ^= 1;
        Some(bytes)
    };
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let damages: [(Damage, &str); 3] = [
        (flip, "is not as Ladle wrote it: its bytes have changed"),
        (|_| Some(Vec::new()), "is not as Ladle wrote it: it has 0 bytes"),
        (|_| None, "--accept unread-rows"),
    ];
    for format in ["--as-textfile", "--format parquet", "--format orc"] {
        let workspace = Workspace::new();
        let import = format!(
            "--table t -m 4 --split-by id {format} --incremental lastmodified --check-column at --merge-key id"
        );
        workspace.import(&database, &import).succeeds();
        let name = workspace.tree("t").into_iter().find(|name| name.starts_with("part-m-00001")).unwrap();
        let path = workspace.path("t").join(&name);
        let whole = fs::read(&path).unwrap();
        for (damage, cause) in damages {
            match damage(whole.clone()) {
                Some(bytes) => fs::write(&path, bytes).unwrap(),
                None => fs::remove_file(&path).unwrap(),
            }
            workspace.export(&database, "--table u --export-dir t").fails_with(cause).says(&name);
            workspace.export(&database, "--table u --export-dir t/part-*").fails_with(cause).says(&name);
            workspace.import(&database, &import).fails_with(cause).says(&name);
            workspace.run("verify --target-dir t").fails_with(&name);
        }
        assert_eq!(database.rows("SELECT count(*) FROM u"), ["0"]);
    }
}

#[test]
fn files_that_another_program_has_added_or_put_in_place_are_read_as_they_are() {
    let database = Database::postgres().with_rows(2);
    database.execute("CREATE TABLE u (LIKE t)");
    for flags in ["", "-D ladle.manifest.dir=kept"] {
        let workspace = Workspace::new();
        let count = || {
            workspace.export(&database, &format!("--table u --export-dir t {flags}")).succeeds();
            database.rows("SELECT count(*) FROM u; TRUNCATE u")
        };
        workspace.import(&database, &format!("--table t -m 1 --format csv {flags}")).succeeds();
        workspace.write("t/000000_0", "7,7\n");
        assert_eq!(count(), ["3"]);
        fs::remove_file(workspace.path("t/part-m-00000.csv")).unwrap();
        assert_eq!(count(), ["1"]);
    }
}

#[test]
fn the_later_version_of_a_row_wins_whatever_the_files_names_and_times_are() {
    let database = Database::postgres();
    database.execute("CREATE TABLE t(id int PRIMARY KEY, v int); CREATE TABLE u (LIKE t); INSERT INTO t VALUES (1, 0)");
    for flags in ["--as-parquetfile", "--format parquet -D ladle.manifest=false"] {
        let workspace = Workspace::new();
        for version in 1..=5 {
            database.execute(&format!("UPDATE t SET v = {version}"));
            let before = if version == 1 { Vec::new() } else { workspace.tree("t") };
            workspace.import(&database, &format!("--table t -m 1 --append {flags}")).succeeds();
            for name in workspace.tree("t").iter().filter(|name| !before.contains(name)) {
                let file = File::open(workspace.path("t").join(name)).unwrap();
                file.set_modified(SystemTime::now() - Duration::from_secs(version * 100)).unwrap();
            }
        }
        workspace.import(&database, &format!("--table t --where id=2 --target-dir new {flags}")).succeeds();
        workspace.run("merge --new-data new --onto t --target-dir out --merge-key id").succeeds();
        assert_eq!(workspace.dataset("out").records, ["1|5"], "{flags}");
        workspace.export(&database, "--table u --export-dir t --update-key id --update-mode allowinsert").succeeds();
        assert_eq!(database.rows("TABLE u; TRUNCATE u"), ["1|5"], "{flags}");
    }
}

#[test]
fn the_names_of_folders_fill_the_columns_that_their_files_lack() {
    let database = Database::postgres();
    let workspace = Workspace::new();
    database.execute("CREATE TABLE t(day date, k int, city text); CREATE TABLE short(k int)");
    pyarrow(
        &workspace,
        "table = pa.table({'k': [1, 2], 'day': ['2024-02-29', None], 'city': ['a/b c=é', 'x']})
pq.write_to_dataset(table, 'parquet', partition_cols=['day', 'city'])",
    );
    for (folder, contents) in
        [("text", ["1\n", "2\n"]), ("csv", ["k\n1\n", "k\n2\n"]), ("jsonl", ["{\"k\":1}\n", "{\"k\":2}\n"])]
    {
        workspace.write(&format!("{folder}/day=2024-02-29/city=a%2Fb c%3Dé/data"), contents[0]);
        workspace.write(&format!("{folder}/day=__HIVE_DEFAULT_PARTITION__/city=x/data"), contents[1]);
    }
    let export = |flags: &str| workspace.export(&database, &format!("--export-dir {flags}"));
    let wanted = ["2024-02-29|1|a/b c=é", "NULL|2|x"];
    for input in
        ["parquet", "parquet/day=*", "parquet/*/*/*.parquet", "text", "csv --format csv", "jsonl --format jsonl"]
    {
        export(&format!("{input} --table t")).succeeds();
        assert_eq!(database.rows("SELECT * FROM t ORDER BY k; TRUNCATE t"), wanted, "{input}");
    }
    export("parquet/day=2024-02-29 --table t").succeeds();
    assert_eq!(database.rows("TABLE t"), wanted[..1]);

    export("parquet --table short").fails_with("--accept dropped-column:day");
    export("parquet --table short --columns k").succeeds();
    export("text/day=__HIVE_DEFAULT_PARTITION__/city=x --table short").succeeds();
    assert_eq!(database.rows("SELECT * FROM short ORDER BY k"), ["1", "2", "2"]);
    workspace.write("text/day=soon/city=x/data", "3\n");
    export("text --table t").fails_with("day=soon").says("is not a valid date");
}

#[test]
fn a_column_that_only_some_files_have_is_null_in_the_others_where_that_means_the_same() {
    let database = Database::postgres();
    let workspace = Workspace::new();
    database.execute(
        "CREATE TABLE t(k int, s text); CREATE TABLE filled(k int, s text DEFAULT 'x'); CREATE TABLE short(k int)",
    );
    workspace.write("in/_SUCCESS", "");
    pyarrow(
        &workspace,
        "pq.write_table(pa.table({'k': [1]}), 'in/a.parquet')
pq.write_table(pa.table({'s': ['new'], 'k': [2]}), 'in/b.parquet')",
    );
    let export = |flags: &str| workspace.export(&database, &format!("--export-dir in --table {flags}"));
    export("t").succeeds();
    assert_eq!(database.rows("SELECT * FROM t ORDER BY k"), ["1|NULL", "2|new"]);
    export("filled").fails_with("a.parquet: column s").says("--accept null:s");
    export("t --update-key k").fails_with("--accept null:s");
    export("short").fails_with("b.parquet").says("--accept dropped-column:s");
}

#[test]
fn the_files_of_a_table_format_are_neither_read_nor_written() {
    let database = Database::sqlite().with_rows(1);
    for (marker, data, owner) in [
        ("_delta_log/00000000000000000000.json", "day=1", "Delta"),
        (".hoodie/hoodie.properties", "2024/05", "Hudi"),
        ("_spark_metadata/0", "day=1", "Spark stream"),
        ("metadata/00001-a.metadata.json", "data", "Iceberg"),
        ("delta_0000001_0000001_0000/_orc_acid_version", "base_0000002_v0000007", "transactional table"),
    ] {
        let workspace = Workspace::new();
        workspace.write(&format!("lake/table/{marker}"), "{}");
        workspace.write(&format!("lake/table/{data}/part-0"), "2,2\n");
        let files = || Invocation::new("find", "lake", &workspace.path("")).run().stdout;
        let before = files();
        let inner = format!("lake/table/{data}");
        for path in ["lake/table", "lake/*", &inner, &format!("{inner}/part-*"), &format!("{inner}/part-0")] {
            workspace.export(&database, &format!("--table t --export-dir {path}")).fails_with(owner);
        }
        for flags in ["lake/table --append", "lake/table --delete-target-dir", &format!("{inner}/new")] {
            workspace.import(&database, &format!("--table t --target-dir {flags}")).fails_with(owner);
        }
        assert_eq!(files(), before);
    }
    Workspace::new().import(&database, "--table t --target-dir base_20240101").succeeds();
}

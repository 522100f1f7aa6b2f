//! PostgreSQL's arrays as lists in files.

use super::{copy, ladle, url};
use crate::support::{Database, Outcome, Workspace, pyarrow};

const FORMATS: [&str; 4] = ["parquet", "orc", "avro", "jsonl"];

/// Defines `rows(folder)`, which reads any of the formats with another program.
const READER: &str = "import glob, json, fastavro, pyarrow.orc
def of_file(path):
    if path.endswith('avro'): return list(fastavro.reader(open(path, 'rb')))
    if path.endswith('jsonl'): return [json.loads(line) for line in open(path)]
    return (pyarrow.orc.read_table(path) if path.endswith('orc') else pq.ParquetFile(path).read()).to_pylist()
def rows(folder):
    return sorted((row for path in glob.glob(folder + '/**/*.*', recursive=True) for row in of_file(path)), key=lambda row: row['id'])
";

/// The values of the column `a`, by `id`, as Python shows them.
fn values_in(workspace: &Workspace, folder: &str) -> String {
    pyarrow(workspace, &format!("{READER}print([row['a'] for row in rows('{folder}')])")).trim().to_owned()
}

/// Writes `job.yaml`, which copies `t` with these settings into a folder that is named after the format.
fn write_job(workspace: &Workspace, source: &Database, format: &str, settings: &str) {
    let lines = [
        format!("source: {{url: '{}'}}", url(source)),
        format!("target: {{url: ./{format}, format: {format}}}"),
        format!("tables: {{t: {{{settings}}}}}"),
        "time_zone: America/Denver\nmask_key: {env: MASK_KEY}".to_owned(),
    ];
    workspace.write("job.yaml", lines.join("\n"));
}

#[track_caller]
fn run_job(workspace: &Workspace, source: &Database, format: &str, settings: &str) -> Outcome {
    write_job(workspace, source, format, settings);
    ladle(workspace, "run job.yaml")
}

/// A column's declaration, its value in the first row, and what pyarrow finds of that in Parquet.
const SAMPLES: [(&str, &str, &str); 23] = [
    ("bool[]", "{t,f,NULL}", "bool: True, False, None"),
    ("int2[]", "{-32768}", "int16: -32768"),
    ("int8[]", "{9223372036854775807,NULL}", "int64: 9223372036854775807, None"),
    ("real[]", "{1.5,NaN,-Infinity}", "float: 1.5, nan, -inf"),
    ("float8[]", "{0.1,1e300,-0}", "double: 0.1, 1e+300, -0.0"),
    ("numeric(9,2)[]", "{-9.25}", "decimal128(9, 2): -9.25"),
    ("numeric(30,2)[]", "{1.5,NULL}", "decimal128(30, 2): 1.50, None"),
    ("numeric[]", "{1.50,NaN}", "string: 1.50, NaN"),
    ("text[]", r#"{"a,b","\"\\","","NULL",NULL,"{é} "}"#, r#"string: a,b, "\, , NULL, None, {é} "#),
    ("bytea[]", r#"{"\\x005cff",""}"#, r"binary: b'\x00\\\xff', b''"),
    ("date[]", "{1500-01-02}", "date32[day]: 1500-01-02"),
    ("time[]", "{03:04:05.000006}", "time64[us]: 03:04:05.000006"),
    ("timestamp[]", r#"{"2024-03-10 02:30"}"#, "timestamp[us]: 2024-03-10 02:30:00"),
    ("timestamptz[]", r#"{"1880-06-01 12:00+02"}"#, "timestamp[us, tz=UTC]: 1880-06-01 10:00:00+00:00"),
    ("uuid[]", "{00000000-0000-4000-8000-0000000000ff}", "string: 00000000-0000-4000-8000-0000000000ff"),
    ("jsonb[]", r#"{"{\"a\": [1]}","\"x\"","[2]",NULL}"#, r#"string: {"a": [1]}, "x", [2], None"#),
    ("interval[]", r#"{"1 day"}"#, "string: 1 day"),
    ("mood[]", r#"{"so, so"}"#, "string: so, so"),
    ("counts", "{1}", "int32: 1"),
    ("int[][]", "{{1,2},{3,NULL}}", "list<element: int32>: [1, 2], [3, None]"),
    ("box[]", "{(1,1),(0,0);(2,2),(1,1)}", "{(1,1),(0,0);(2,2),(1,1)}"),
    ("numeric(18,1)[]", "{1.5}", "decimal128(18, 1): 1.5"),
    ("json[][]", "{{1}}", "{{1}}"),
];

#[test]
fn arrays_of_any_type_are_lists_and_come_back_whole() {
    let (source, workspace) = (Database::postgres(), Workspace::new());
    let columns: String = SAMPLES.iter().enumerate().map(|(index, (kind, ..))| format!(", c{index} {kind}")).collect();
    let values: String = SAMPLES.iter().map(|(_, value, _)| format!(", '{value}'")).collect();
    source.execute(&format!(
        "CREATE TYPE mood AS ENUM ('so, so'); CREATE DOMAIN counts AS int[]; CREATE TABLE t(id int{columns});
         INSERT INTO t VALUES (1{values}); INSERT INTO t VALUES (2{}); INSERT INTO t VALUES (3); CREATE TABLE u (LIKE t)",
        ", '{}'".repeat(SAMPLES.len())
    ));
    for format in FORMATS.into_iter().chain(["csv"]) {
        run_job(&workspace, &source, format, "").succeeds();
        ladle(&workspace, "verify job.yaml").succeeds();
        workspace.run(&format!("verify --target-dir {format}/t")).succeeds();
        source.execute("TRUNCATE u");
        workspace.export(&source, &format!("--table u --format {format} --export-dir {format}/t --strict")).succeeds();
        assert_eq!(source.rows("SELECT u::text FROM u ORDER BY id"), source.rows("SELECT t::text FROM t ORDER BY id"));
    }
    let script = "table = pq.read_table('parquet/t').sort_by('id').drop_columns('id')
for column in table.columns:
    first, empty, null = column.to_pylist()
    assert empty in ([], '{}') and null is None
    print(first if column.type == pa.string() else f'{column.type.value_type}: ' + ', '.join(map(str, first)))";
    assert_eq!(Vec::from_iter(pyarrow(&workspace, script).lines()), SAMPLES.map(|(.., wanted)| wanted));

    let script = "import duckdb
wanted = rows('parquet/t')
for format, others in ('avro', []), ('orc', ['c11']), ('jsonl', ['c5', 'c6', 'c7', 'c9', 'c10', 'c11', 'c12', 'c13', 'c15', 'c3', 'c21']):
    for row, same in zip(rows(format + '/t'), wanted, strict=True):
        assert all(row[name] == same[name] or str(row[name]) == str(same[name]) for name in row if name not in others), (row, same)
first = rows('jsonl/t')[0]
print(first['c6'], first['c9'], first['c12'], first['c15'])
print(*duckdb.sql(\"SELECT c2[1], c19[2][1], len(c8) FROM 'parquet/t/*.parquet' WHERE id = 1\").fetchone())";
    assert_eq!(
        pyarrow(&workspace, &format!("{READER}{script}")),
        "[1.5, None] ['AFz/', ''] ['2024-03-10T02:30:00'] [{'a': [1]}, 'x', [2], None]\n9223372036854775807 3 6\n"
    );

    source.execute("UPDATE t SET c19[2][2] = 4 WHERE id = 1");
    for format in FORMATS {
        write_job(&workspace, &source, format, "");
        ladle(&workspace, "verify job.yaml").fails_with("values differ in c19");
    }
}

#[test]
fn many_lists_cross_pages_and_row_groups() {
    let (source, workspace) = (Database::postgres(), Workspace::new());
    source.execute(
        "CREATE TABLE t AS SELECT id, CASE WHEN id % 7 > 0 THEN
           ARRAY(SELECT nullif(id * n, id * 3)::text FROM generate_series(1, id % 6) n) END a
         FROM generate_series(1, 45000) id",
    );
    for format in FORMATS {
        workspace.import(&source, &format!("--table t -m 1 --format {format} --target-dir {format}")).succeeds();
        workspace.run(&format!("verify --target-dir {format}")).succeeds();
        let script = format!(
            "{READER}def wanted(id): return [None if n == 3 else str(id * n) for n in range(1, id % 6 + 1)] if id % 7 else None
print(sum(row['a'] == wanted(row['id']) for row in rows('{format}')))"
        );
        assert_eq!(pyarrow(&workspace, &script), "45000\n", "{format}");
    }
    let script = "import glob, pyorc
reader = pyorc.Reader(open(glob.glob('orc/*.orc')[0], 'rb'))
reader.seek(30002)
print(next(reader))";
    assert_eq!(pyarrow(&workspace, script), "(30003, ['30003', '60006', None])\n");
}

#[test]
fn a_value_that_is_no_list_stops_the_run_until_its_column_is_text() {
    let (source, workspace) = (Database::postgres(), Workspace::new());
    source.execute("CREATE TABLE t(id int PRIMARY KEY, a int[], at date DEFAULT '2020-01-01'); INSERT INTO t VALUES (1, '{1}'), (2, '{2}')");
    for format in FORMATS {
        source.execute("UPDATE t SET a = '{2}', at = DEFAULT WHERE id = 2");
        run_job(&workspace, &source, format, "mode: merge, watermark: at").succeeds();
        for (value, reason) in [("{{1},{2}}", "more dimensions"), ("[0:1]={1,2}", "does not count from 1")] {
            source.execute(&format!("UPDATE t SET a = '{value}', at = '2020-01-02' WHERE id = 2"));
            ladle(&workspace, "run job.yaml").fails_with(reason).says("column a").says("`types`");
        }
        assert_eq!(values_in(&workspace, format), "[[1], [2]]");
        run_job(&workspace, &source, format, "mode: merge, watermark: at, types: {a: text}").succeeds();
        assert_eq!(values_in(&workspace, format), "['{1}', '[0:1]={1,2}']");
    }
    workspace.import(&source, "--table t --format parquet").fails_with("--map-column-java");
    workspace.import(&source, "--table t --format parquet --map-column-java a=String").succeeds();
    assert_eq!(values_in(&workspace, "t"), "['{1}', '[0:1]={1,2}']");
    copy(&workspace, &source, "./text", "--format csv").succeeds();

    source.execute("CREATE TABLE u(j jsonb[]); INSERT INTO u VALUES (ARRAY['null'::jsonb])");
    workspace.import(&source, "--table u -m 1 --format jsonl").fails_with("JSON's null");
}

#[test]
fn a_merge_writes_old_lists_again_and_follows_a_new_type() {
    for format in FORMATS {
        let (source, workspace) = (Database::postgres(), Workspace::new());
        source.execute(
            r#"CREATE TABLE t(id int, k text[], a int[], b bytea[], j jsonb[], at date, PRIMARY KEY (id, k));
               INSERT INTO t SELECT id, '{"a b"}', a::int[], '{"\\xff"}', '{"\"x\"",[1]}', '2020-01-01'
               FROM (VALUES (1, '{1,NULL}'), (2, '{}'), (3, NULL), (4, '{4}'), (5, '{5}')) v(id, a)"#,
        );
        run_job(&workspace, &source, format, "mode: merge, watermark: at").succeeds();
        source.execute("UPDATE t SET a = '{4,4}', at = '2020-01-02' WHERE id = 4; DELETE FROM t WHERE id = 5");
        ladle(&workspace, "run job.yaml").succeeds().says("1 deleted").never_says("all rows");
        assert_eq!(values_in(&workspace, format), "[[1, None], [], None, [4, 4]]");
        ladle(&workspace, "verify job.yaml").succeeds();

        source.execute("ALTER TABLE t ALTER a TYPE text[]");
        ladle(&workspace, "run job.yaml").succeeds();
        assert_eq!(values_in(&workspace, format), "[['1', None], [], None, ['4', '4']]");
    }
}

#[test]
fn masks_and_partitions_take_lists() {
    let (source, workspace) = (Database::postgres(), Workspace::new());
    source.execute(
        "CREATE TABLE t AS SELECT id, ARRAY[id] a, ARRAY[id, 0] k, ARRAY['x'] hidden, ARRAY['y'] hashed
         FROM generate_series(1, 6) id",
    );
    run_job(&workspace, &source, "parquet", "partition_by: [k], mask: {hidden: 'null', hashed: hash}").succeeds();
    ladle(&workspace, "verify job.yaml").succeeds();
    assert_eq!(values_in(&workspace, "parquet"), "[[1], [2], [3], [4], [5], [6]]");
    let script = format!("{READER}row = rows('parquet')[0]\nprint(list(row), row['hidden'], len(row['hashed']))");
    assert_eq!(pyarrow(&workspace, &script), "['id', 'a', 'hidden', 'hashed'] None 64\n");
}

#[test]
fn a_folder_that_holds_arrays_as_text_keeps_that_form() {
    let (source, workspace) = (Database::postgres(), Workspace::new());
    source.execute("CREATE TABLE t(id int PRIMARY KEY, a int[], at date); INSERT INTO t VALUES (1, '{1}', '2020-01-01'), (2, '{{2}}', '2020-02-01')");
    for format in FORMATS {
        let import = format!("--table t -m 1 --format {format} --target-dir {format}");
        // The files and the manifest are those of a release without lists.
        workspace.import(&source, &format!("{import} --where 'id = 1' --map-column-java a=String")).succeeds();
        if format == "orc" {
            std::fs::remove_dir_all(workspace.path("orc/.manifests")).unwrap();
        }
        workspace.import(&source, &format!("{import} --where 'id = 2' --append")).succeeds();
        assert_eq!(values_in(&workspace, format), "['{1}', '{{2}}']");
        let merge = "--incremental lastmodified --check-column at --last-value 2020-01-15 --merge-key id";
        workspace.import(&source, &format!("{import} {merge}")).succeeds();
        assert_eq!(values_in(&workspace, format), "['{1}', '{{2}}']");
        workspace.run(&format!("verify {} {import}", source.login())).succeeds();
    }

    let import = "--table t -m 1 --format parquet --where 'id = 1' --append";
    workspace.import(&source, import).succeeds();
    source.execute("ALTER TABLE t ALTER a TYPE bigint[]");
    workspace.import(&source, import).fails_with("was list of 32-bit integer and is list of 64-bit integer");
}

#[test]
fn mysqls_time_is_text_and_its_bit_a_boolean_unless_the_folder_has_numbers() {
    let (source, workspace) = (Database::mariadb(), Workspace::new());
    source.execute(
        "CREATE TABLE t(id int PRIMARY KEY, a bit(1), span time(6), bits bit(2)); CREATE TABLE u LIKE t;
         INSERT INTO t VALUES (1, 1, '12:30:00', 3), (2, 0, '-838:59:58.000001', 0), (3, NULL, NULL, NULL)",
    );
    let shown = |table| source.rows(&format!("SELECT id, a + 0, span, bits + 0 FROM {table} ORDER BY id"));
    for format in FORMATS {
        run_job(&workspace, &source, format, "").succeeds();
        ladle(&workspace, "verify job.yaml").succeeds();
        let script = format!("{READER}for row in rows('{format}'): print(row['a'], row['span'], row['bits'])");
        assert_eq!(pyarrow(&workspace, &script), "True 12:30:00 3\nFalse -838:59:58.000001 0\nNone None None\n");
        source.execute("TRUNCATE u");
        workspace.export(&source, &format!("--table u --format {format} --export-dir {format}/t")).succeeds();
        assert_eq!(shown("u"), shown("t"));
    }

    let script = "import os
os.mkdir('t')
columns = {'id': pa.array([0], pa.int32()), 'a': pa.array([1], pa.uint64()), 'span': pa.array([1], pa.duration('us')), 'bits': pa.array([1], pa.uint64())}
pq.write_table(pa.table(columns), 't/part-m-00000.parquet')";
    pyarrow(&workspace, script);
    // The first run goes by the file, and the second by the first's manifest.
    for id in [1, 2] {
        workspace.import(&source, &format!("--table t -m 1 --format parquet --append --where 'id = {id}'")).succeeds();
    }
    let script = "import glob\nfor path in glob.glob('t/part*'): print(*pq.read_schema(path).types)";
    assert_eq!(pyarrow(&workspace, script), "int32 uint64 duration[us] uint64\n".repeat(3));
}

//! `--format avro`, `orc` and `jsonl`, large objects, Java types and `--direct`.

use std::fs;

use crate::support::{Database, Workspace, pyarrow, tests_path};

fn with_types(database: Database) -> Database {
    let name = if database.is_postgres() { "pg" } else { "my" };
    database.execute(&fs::read_to_string(tests_path(&format!("cases/tables/{name}-types.sql"))).unwrap());
    database.execute(if database.is_postgres() { "CREATE TABLE u (LIKE t)" } else { "CREATE TABLE u LIKE t" });
    database
}

#[test]
fn each_format_of_our_own_brings_every_value_back_in_another_zone() {
    for database in [Database::postgres(), Database::mariadb()].map(with_types) {
        // ORC lacks the last second of 1969.
        let column = if database.is_postgres() { "k" } else { "l" };
        database.execute(&format!("UPDATE t SET {column} = '1969-12-31 23:59:58.123456' WHERE id = 2"));
        for (format, codec) in [
            ("avro", "snappy"),
            ("avro", "zstd"),
            ("orc", "none"),
            ("orc", "snappy"),
            ("orc", "deflate"),
            ("orc", "zstd"),
            ("jsonl", "gzip"),
        ] {
            let (workspace, login) = (Workspace::new(), database.login());
            let run = |line: String, zone| workspace.ladle(&line).env("TZ", zone).run().succeeds().output();
            run(
                format!("import {login} --table t --format {format} --compression-codec {codec} --strict"),
                "America/Denver",
            );
            run(format!("export {login} --table u --export-dir t --format {format} --strict"), "Asia/Kolkata");
            let rows = |table| database.rows(&format!("SELECT * FROM {table} ORDER BY 1"));
            assert_eq!(rows("u"), rows("t"), "{format} {codec}");
            database.execute("DELETE FROM u");
        }
    }
}

#[test]
fn other_readers_see_the_databases_types() {
    let (database, workspace) = (with_types(Database::postgres()), Workspace::new());
    let import = |format: &str| {
        workspace
            .import(
                &database,
                &format!("--table t --columns e,g,i,k,l,m --where id=2 --format {format} --target-dir {format} --accept time-precision:k"),
            )
            .succeeds();
        workspace.dataset(format)
    };
    let (orc, row) =
        (import("orc"), "-0.0001||1969-12-31|1969-12-31 23:59:59.123456|2038-01-19 03:14:08.500000+00:00|b''");
    assert_eq!(orc.schema[..4], ["e: decimal128(12, 4)", "g: string", "i: date32[day]", "k: timestamp[ns]"]);
    let a_second_later = row.replace("1969-12-31 23:59:59", "1970-01-01 00:00:00");
    assert_eq!((orc.records, import("avro").records), (vec![a_second_later], vec![row.to_owned()]));
    workspace.ladle("verify --target-dir orc").run().succeeds();
    let strictly = "--table t --columns k --where id=2 --format orc --target-dir strict --strict";
    workspace.import(&database, strictly).fails_with("last second of 1969");
    import("jsonl").has_lines([r#"{"e":-0.0001,"g":"","i":"1969-12-31","k":"1969-12-31T23:59:59.123456","l":"2038-01-19T03:14:08.5+00:00","m":""}"#]);
}

#[test]
fn a_large_orc_file_has_the_values_of_the_parquet_one() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE t AS SELECT n, n % 3 = 0 AS b, (n * n::numeric / -7)::numeric(38,20) AS d, n::float8 / 3 AS f,
           CASE WHEN n % 5 > 0 THEN md5(n::text) END AS s, n / 1000 AS runs, date '1900-01-01' + n AS day
         FROM generate_series(1, 150000) n",
    );
    for format in ["orc", "parquet"] {
        workspace.import(&database, &format!("--table t -m 1 --format {format} --target-dir {format}")).succeeds();
    }
    let code = "import pyarrow.orc as orc\nprint(orc.read_table('orc/part-m-00000.orc').to_pydict() == pq.read_table('parquet').to_pydict())";
    assert_eq!(pyarrow(&workspace, code), "True\n");
}

#[test]
fn files_of_other_writers_are_exported_and_damaged_ones_are_named() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(id int, price numeric(6,2), at timestamp)");
    pyarrow(
        &workspace,
        r#"import datetime, decimal, fastavro, pyarrow.orc as orc
row = {'ID': 1, 'price': decimal.Decimal('-1.50'), 'at': datetime.datetime(1950, 1, 2, 3, 4, 5, 6)}
orc.write_table(pa.Table.from_pylist([row]), 'a.orc', compression='zlib')
types = ['long', {'type': 'bytes', 'logicalType': 'decimal', 'precision': 4, 'scale': 2}, {'type': 'long', 'logicalType': 'local-timestamp-micros'}]
schema = {'type': 'record', 'name': 'r', 'fields': [{'name': n, 'type': t} for n, t in zip(row, types)]}
with open('a.avro', 'wb') as out: fastavro.writer(out, schema, [row], codec='deflate')"#,
    );
    workspace.write("a.jsonl", "\u{feff}{\"at\": \"1950-01-02T03:04:05.000006\", \"price\": -1.5, \"ID\": 1}\r\n\r\n");
    for format in ["orc", "avro", "jsonl"] {
        let flags = format!("--table t --export-dir a.{format} --format {format}");
        workspace.export(&database, &flags).succeeds();
        let bytes = fs::read(workspace.path(&format!("a.{format}"))).unwrap();
        workspace.write(&format!("a.{format}"), &bytes[..bytes.len() - 9]);
        workspace.export(&database, &flags).fails_with(&format!("a.{format}"));
    }
    assert_eq!(database.rows("TABLE t"), ["1|-1.50|1950-01-02 03:04:05.000006"; 3]);

    pyarrow(
        &workspace,
        r"import pyarrow.orc as orc
for name, times in ('b', [-1000, -1_500_000_000, -2_000_000_000, 7000]), ('c', [-1001, 2 ** 62]):
    orc.write_table(pa.table({'at': pa.array(times, pa.timestamp('ns'))}), name + '.orc')",
    );
    workspace.export(&database, "--table t --export-dir b.orc").succeeds();
    workspace.export(&database, "--table t --export-dir c.orc").fails_with("--accept time-precision:at");
    assert_eq!(
        database.rows("SELECT extract(epoch FROM at) FROM t WHERE id IS NULL"),
        ["-0.000001", "-1.500000", "-2.000000", "0.000007"]
    );
}

#[test]
fn an_orc_chunk_that_is_longer_than_its_files_blocks_is_refused() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(note text)");
    // The last bytes give the size of a block, and get 2^14 in place of 2^16.
    pyarrow(
        &workspace,
        r"import pyarrow.orc as orc
orc.write_table(pa.table({'note': ['a' * 50000]}), 'a.orc', compression='lz4', compression_block_size=2 ** 16)
before, _, after = open('a.orc', 'rb').read().rpartition(b'\x18\x80\x80\x04')
with open('b.orc', 'wb') as out: out.write(before + b'\x18\x80\x80\x01' + after)",
    );
    workspace.export(&database, "--table t --export-dir a.orc").succeeds();
    let refusal = workspace.export(&database, "--table t --export-dir b.orc");
    assert!(!refusal.fails_with("b.orc").output().contains("panic"), "{refusal}");
    assert_eq!(database.rows("SELECT length(note) FROM t"), ["50000"]);
}

#[test]
fn large_objects_stay_reachable_through_an_append_a_merge_and_an_export() {
    for format in ["", "--as-avrodatafile", "--as-sequencefile", "--as-parquetfile"] {
        let (database, workspace) = (Database::mariadb(), Workspace::new());
        database.execute(
            "CREATE TABLE t(id int PRIMARY KEY, b longblob, at date); CREATE TABLE u LIKE t; INSERT INTO t VALUES
             (1, REPEAT('a', 101), '2020-01-01'), (2, 'externalLob(lf,_lob/a.lob,1,2)', '2020-01-01'), (3, NULL, '2020-01-01'),
             (4, REPEAT('b', 300000), '2020-01-01'), (5, 'short', '2020-01-01')",
        );
        let import = |flags: &str| {
            workspace
                .import(
                    &database,
                    &format!("--table t -m 1 --inline-lob-limit 100 --accept delimiter {format} {flags}"),
                )
                .succeeds()
                .output()
        };
        import("--where 'id < 4'");
        import("--where 'id > 3' --append");
        database.execute("UPDATE t SET b = REPEAT('c', 200), at = '2021-01-01' WHERE id = 3");
        import("--incremental lastmodified --check-column at --last-value 2020-06-01 --merge-key id");
        assert_eq!(workspace.tree("t/_lob").len(), 3, "{format}");
        workspace.export(&database, "--table u --export-dir t").succeeds();
        let rows = |table| database.rows(&format!("SELECT id, MD5(b) FROM {table} ORDER BY 1"));
        assert_eq!(rows("u"), rows("t"), "{format}");
        fs::remove_dir_all(workspace.path("t/_lob")).unwrap();
        workspace.export(&database, "--table u --export-dir t --update-key id").fails_with("_lob/large_obj_");
    }
}

#[test]
fn a_java_type_that_drops_digits_says_so() {
    let (database, workspace) = (Database::mariadb(), Workspace::new());
    database
        .execute("CREATE TABLE t(flag tinyint(1), n decimal(5,2), `a b` double); INSERT INTO t VALUES (7, -1.5, 1e10)");
    let import =
        |types: &str| workspace.import(&database, &format!("--table t --delete-target-dir --map-column-java {types}"));
    import("flag=Integer,n=Long,a%20b=String").fails_with("--accept rounding:n");
    import("flag=Integer,n=Long,a%20b=String --accept rounding:n")
        .succeeds()
        .says("Column n: in 1 row, the Java type is a whole number");
    workspace.dataset("t").has_lines(["7,-1,1.0E10"]);
    import("ab=Integer --accept boolean").fails_with("column a b");
    import("nothing=String").fails_with("no column \"nothing\"");
    import("n=Decimal").fails_with("BigDecimal");
}

#[test]
fn direct_text_goes_out_and_comes_back_whole() {
    let (postgres, mariadb) = (Database::postgres(), Database::mariadb());
    let table = "CREATE TABLE t(id int PRIMARY KEY, s text, f double precision, b boolean, at timestamp(3) NULL);";
    postgres.execute(&format!(r#"{table} INSERT INTO t VALUES (1, E'a,"\\\n''é', 1e20, true, '2020-01-02 03:04:05'), (2, '', NULL, NULL, NULL); CREATE TABLE u (LIKE t)"#));
    mariadb.execute(&format!(r#"{table} INSERT INTO t VALUES (1, 'a,"\\\n''é', 1e20, true, '2020-01-02 03:04:05'), (2, '', NULL, NULL, NULL); CREATE TABLE u LIKE t"#));
    for (database, flags, bytes) in [
        (&postgres, "", "1,\"a,\"\"\\\n'é\",1e+20,TRUE,2020-01-02 03:04:05\n2,\"\",,,\n"),
        (
            &mariadb,
            "--mysql-delimiters",
            "1,'a,\\\"\\\\\\n\\'é',1e20,1,'2020-01-02 03:04:05.000'\n2,'',NULL,NULL,NULL\n",
        ),
    ] {
        let workspace = Workspace::new();
        workspace
            .import(database, &format!("--table t -m 1 --direct {flags} -- --lock-tables"))
            .succeeds()
            .says("--lock-tables has no effect");
        assert_eq!(fs::read_to_string(workspace.path("t/part-m-00000")).unwrap(), bytes);
        workspace.export(database, &format!("--table u --export-dir t --direct {flags}")).succeeds();
        assert_eq!(database.rows("SELECT * FROM u ORDER BY 1"), database.rows("SELECT * FROM t ORDER BY 1"));
    }
    Workspace::new().import(&mariadb, "--table t --direct --as-avrodatafile").fails_with("only text");
}

#[test]
fn limits_cut_more_splits_and_more_files() {
    let (database, workspace) = (Database::postgres().with_rows(100_000), Workspace::new());
    let lines = || (1..=100_000).map(|id| format!("{id},0"));
    workspace
        .import(&database, "--table t -m 2 --split-limit 10000 --target-dir splits")
        .succeeds()
        .says("BoundingValsQuery: SELECT MIN(");
    assert_eq!(workspace.dataset("splits").has_lines(lines()).names.len(), 1 + 10);
    workspace.import(&database, "--table t -m 1 --direct --direct-split-size 200000 --target-dir files").succeeds();
    assert!(workspace.dataset("files").has_lines(lines()).names.len() > 1 + 2);
}

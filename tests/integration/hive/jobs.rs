//! `ladle copy` and job files into Hive.

use std::thread;

use crate::copies::related_tables::{TABLES, chain, change};
use crate::copies::{shop, url};
use crate::support::{Database, Hive, Invocation, Outcome, Workspace};

/// A source, and a database of Hive's for it alone.
struct Scene {
    hive: Hive,
    source: Database,
    workspace: Workspace,
    name: String,
}

impl Scene {
    fn new(source: Database) -> Self {
        let scene = Self { hive: Hive::shared(), source, workspace: Workspace::new(), name: Hive::new_name() };
        scene.rows("CREATE DATABASE {h}");
        scene
    }

    fn with(&self, run: Invocation) -> Invocation {
        run.env("HIVE_CONF_DIR", self.hive.conf_dir()).env("PGPASSWORD", "ladle").env("MYSQL_PWD", "ladle")
    }

    #[track_caller]
    fn ladle(&self, line: &str) -> Outcome {
        self.with(self.workspace.ladle(line)).run()
    }

    #[track_caller]
    fn run(&self, more: &str) -> Outcome {
        let ends = format!("source: {{url: '{}'}}\ntarget: {{url: 'hive:{}'}}", url(&self.source), self.name);
        self.workspace.write("job.yaml", format!("{ends}\n{}", more.replace("{h}", &self.name)));
        self.ladle("run job.yaml")
    }

    #[track_caller]
    fn rows(&self, statements: &str) -> Vec<String> {
        self.hive.rows(&statements.replace("{h}", &self.name))
    }
}

#[test]
fn a_database_is_copied_and_follows_its_source() {
    let scene = Scene::new(shop(Database::postgres()));
    let copy = format!("copy {} hive:{}", url(&scene.source), scene.name);
    scene.ladle(&copy).succeeds().says("created");
    assert_eq!(scene.rows("SELECT * FROM {h}.orders"), ["10|1|9.25", "11|2|NULL", "12|2|0.75"]);

    scene.source.execute(
        "ALTER TABLE orders DROP customer, ALTER id TYPE bigint, ADD at timestamptz DEFAULT '2024-07-01 12:00:00.25Z';
         DELETE FROM orders WHERE id = 11",
    );
    scene.ladle(&format!("{copy} --mode merge")).succeeds();
    scene.ladle(&format!("{copy} --verify")).succeeds();
    assert_eq!(scene.rows("DESCRIBE {h}.orders"), ["at|timestamp|", "id|bigint|", "total|decimal(8,2)|"]);
    assert_eq!(
        scene.rows("SELECT * FROM {h}.orders"),
        ["10|9.25|2024-07-01 12:00:00.25", "12|0.75|2024-07-01 12:00:00.25"]
    );
}

#[test]
#[ignore = "slow"]
fn each_type_has_its_value_in_both_formats() {
    let scene = Scene::new(Database::postgres());
    scene.source.execute(
        r#"CREATE TABLE t("Id" smallint, b bool, r real, n numeric, d date, at timestamp, tm time, u uuid, j jsonb, y bytea, l int[]);
           INSERT INTO t VALUES (1, true, 0.5, 12.5, '1500-02-28', '1969-12-31 23:59:58.123456', '12:30',
             'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1}', 'hi', '{1,NULL}')"#,
    );
    scene.run("tables: {t: , in_parquet: {from: t, target: {format: parquet}}}").succeeds();
    for table in ["t", "in_parquet"] {
        assert_eq!(
            scene.rows(&format!("SELECT id, b, r, n, string(d), string(at), tm, u, j, hex(y), l FROM {{h}}.{table}")),
            [
                r#"1|true|0.5|12.5000000000|1500-02-28|1969-12-31 23:59:58.123456|12:30:00|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|{"a": 1}|6869|[1,null]"#
            ],
            "{table}"
        );
    }
    scene.ladle("verify job.yaml").succeeds();
    scene.source.execute("UPDATE t SET d = '10000-01-01'");
    scene.ladle("run job.yaml").fails_with("does not fit");
}

#[test]
#[ignore = "slow"]
fn partitions_come_and_go_and_no_old_count_is_believed() {
    let scene = Scene::new(Database::postgres());
    scene.source.execute(
        "CREATE TABLE t(id int PRIMARY KEY, land text, at date);
         INSERT INTO t VALUES (1, 'a/b', '2024-02-29'), (2, NULL, '2024-03-01')",
    );
    scene.run("tables: {t: {mode: append, watermark: id, partition_by: [land, month(at)]}}").succeeds();
    scene.rows("ALTER TABLE {h}.t PARTITION (land='a/b', at_month='2024-02') UPDATE STATISTICS SET ('numRows'='1')");
    scene.source.execute(
        "ALTER TABLE t ADD v int; INSERT INTO t VALUES (3, 'a/b', '2024-02-01', 7), (4, 'c', '2024-02-01', 8)",
    );
    scene.ladle("run job.yaml").succeeds();
    assert_eq!(
        scene.rows("SELECT id, v, land, at_month FROM {h}.t"),
        ["1|NULL|a/b|2024-02", "2|NULL|__HIVE_DEFAULT_PARTITION__|2024-03", "3|7|a/b|2024-02", "4|8|c|2024-02"]
    );
    assert!(
        !scene.rows("DESCRIBE FORMATTED {h}.t PARTITION (land='a/b', at_month='2024-02')").concat().contains("numRows")
    );

    scene.source.execute("DELETE FROM t WHERE id < 4");
    scene.run("tables: {t: {partition_by: [land, month(at)]}}").succeeds();
    assert_eq!(scene.rows("SHOW PARTITIONS {h}.t"), ["land=c/at_month=2024-02"]);
    scene.run("").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}.t"), ["4|c|2024-02-01|8"]);
}

#[test]
#[ignore = "slow"]
fn a_users_table_keeps_its_definition() {
    let scene = Scene::new(shop(Database::postgres()));
    scene.rows(
        "CREATE EXTERNAL TABLE {h}.orders(id bigint, customer string, total decimal(12,4), note string) STORED AS PARQUET;;
         CREATE EXTERNAL TABLE {h}.swapped(customer int, id int, total decimal(8,2)) STORED AS ORC;;
         CREATE EXTERNAL TABLE {h}.short(id int, email varchar(3)) STORED AS ORC;;
         CREATE EXTERNAL TABLE {h}.plain(id int, email string)",
    );
    let import = format!(
        "import {} --table orders --hcatalog-database {} --hcatalog-table orders",
        scene.source.login(),
        scene.name
    );
    scene.ladle(&import).succeeds();
    scene.run("").fails_with("holds data that this job has not put there");
    scene.run("mode: replace").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}.orders"), ["10|1|9.2500|NULL", "11|2|NULL|NULL", "12|2|0.7500|NULL"]);

    scene.run("tables: {swapped: {from: orders}}").fails_with("matches them by position");
    scene.run("tables: {swapped: {from: orders, columns: [customer, id]}}").succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h}.swapped WHERE id = 10"), ["1|10|NULL"]);
    scene.run("tables: {short: {from: customers}}").fails_with("is a varchar(3)");
    scene.run("tables: {plain: {from: customers}}").fails_with("neither as ORC nor as Parquet");
    scene.run("tables: {'a b': {from: customers}}").fails_with("only letters, digits and underscores");
}

#[test]
#[ignore = "slow"]
fn a_table_that_the_metastore_lacks_is_listed_although_no_row_is_new() {
    let scene = Scene::new(shop(Database::postgres()));
    scene.run("tables: {orders: {mode: append, watermark: id}}").succeeds();
    scene.rows("DROP TABLE {h}.orders");
    scene.ladle("run job.yaml").succeeds().says("unchanged");
    assert_eq!(scene.rows("SELECT id FROM {h}.orders"), ["10", "11", "12"]);
}

#[test]
#[ignore = "slow"]
fn a_job_that_is_killed_at_any_rename_is_settled_by_the_next() {
    let scene = Scene::new(shop(Database::sqlite()));
    scene.run("tables: {customers: , orders: {mode: append, watermark: id, partition_by: [customer]}}").succeeds();
    for nth in 1.. {
        let id = 100 + nth;
        scene.source.execute(&format!(
            "INSERT INTO customers VALUES ({id}, '{id}'); INSERT INTO orders VALUES ({id}, {id}, 1)"
        ));
        let strace = format!("-D -o trace -e trace=renameat2 -e inject=renameat2:signal=KILL:when={nth}");
        let line = format!("{strace} '{}' run job.yaml", env!("CARGO_BIN_EXE_ladle"));
        let is_killed = scene.with(Invocation::new("strace", &line, &scene.workspace.path(""))).run().code.is_none();
        scene.ladle("run job.yaml").succeeds();
        assert_eq!(scene.rows("SELECT id FROM {h}.orders").len(), 3 + nth);
        if !is_killed {
            return assert!(nth > 4);
        }
    }
}

#[test]
#[ignore = "slow"]
fn older_metastores_take_new_tables_and_changed_columns() {
    for hive in [&Hive::two_and_three()[..], &[Hive::strict_three()]].concat() {
        let (source, name) = (shop(Database::postgres()), Hive::new_name());
        let scene = Scene { hive, source, workspace: Workspace::new(), name: "default".to_owned() };
        scene.run("tables: {orders: {target: {format: parquet}}}").fails_with("Hive before version 4");
        scene.run(&format!("tables: {{orders: {{to: {name}, partition_by: [customer]}}}}")).succeeds();
        scene
            .source
            .execute("ALTER TABLE orders DROP total, ADD total date DEFAULT '2024-02-29', ALTER id TYPE bigint; CREATE TABLE u(LIKE orders)");
        scene.run(&format!("tables: {{orders: {{to: {name}, partition_by: [customer]}}}}")).succeeds();
        scene.ladle(&format!("export {} --table u --hcatalog-table {name}", scene.source.login())).succeeds();
        assert_eq!(scene.source.rows("TABLE u ORDER BY id"), scene.source.rows("TABLE orders ORDER BY id"));
    }
}

#[test]
#[ignore = "slow"]
fn fifty_related_tables_show_one_moment_in_each_mode() {
    let mut rounds = 1..;
    let source = chain(Database::postgres());
    let mut scene = Scene::new(source);
    for settings in ["mode: replace", "mode: merge, watermark: v, incremental: append", "mode: append, watermark: id"] {
        scene.name = Hive::new_name();
        scene.rows("CREATE DATABASE {h}");
        let rows_of = |n: usize| scene.rows(&format!("SELECT * FROM {{h}}.t{n}"));
        scene.run(&format!("tables: {{'*': {{{settings}}}}}")).succeeds();
        thread::scope(|scope| {
            let run = scope.spawn(|| scene.ladle("run job.yaml").succeeds().stdout.clone());
            let mut writer = scene.source.session();
            while !run.is_finished() {
                writer.execute(&change(rounds.next().unwrap()));
            }
        });
        let first = rows_of(0);
        assert!((1..TABLES).all(|n| rows_of(n) == first), "{settings}");
        scene.ladle("run job.yaml").succeeds();
        let (last, wanted) = (rows_of(TABLES - 1), scene.source.rows("SELECT * FROM t0 ORDER BY id"));
        if settings.contains("mode: append") {
            assert!(last.contains(&wanted[1]));
        } else {
            assert_eq!(last, wanted);
        }
    }
}

#[test]
#[ignore = "slow"]
fn an_append_fits_the_old_files_even_if_their_table_is_dropped() {
    let scene = Scene::new(Database::postgres());
    scene.source.execute("CREATE TABLE t(id int PRIMARY KEY, b text, a text); INSERT INTO t VALUES (1, 'b1', 'a1')");
    let append = |more: &str| {
        let table = format!("t: {{mode: append, watermark: id, {more}}}");
        scene.run(&format!("safeguards: {{allow_schema_change: true}}\ntables: {{{table}}}"))
    };
    append("columns: [id, b]").succeeds();
    scene.source.execute("INSERT INTO t VALUES (2, '2', 'a2')");
    scene.rows("DROP TABLE {h}.t");
    for other in ["columns: [id, a, b]", "columns: [id]", "types: {b: int}", "target: {format: parquet}"] {
        append(other).fails_with("folder to start afresh");
    }
    append("").succeeds();
    assert_eq!(scene.rows("SELECT id, a, b FROM {h}.t"), ["1|NULL|b1", "2|a2|2"]);
}

#[test]
#[ignore = "slow"]
fn times_in_lists_and_in_exports_are_of_the_jobs_zone() {
    let scene = Scene::new(Database::postgres());
    scene.source.execute(
        r#"CREATE TABLE t(at timestamptz, ats timestamptz[], times time[], numbers int[]);
           INSERT INTO t VALUES ('2024-07-01 12:00Z', '{"2024-07-01 12:00Z",NULL}', '{12:30:00.5}', '{1}')"#,
    );
    scene.rows(
        "CREATE EXTERNAL TABLE {h}.own(`at` timestamp, ats array<timestamp>, times array<string>, numbers array<bigint>) STORED AS ORC",
    );
    let tables = "{t: , own: {from: t}, in_parquet: {from: t, target: {format: parquet}}}";
    scene.run(&format!("time_zone: Asia/Tokyo\ntables: {tables}")).succeeds();
    scene.ladle("verify job.yaml").succeeds();
    for table in ["t", "own", "in_parquet"] {
        assert_eq!(
            scene.rows(&format!("SELECT string(`at`), ats, times, numbers FROM {{h}}.{table}")),
            [r#"2024-07-01 21:00:00|["2024-07-01 21:00:00",null]|["12:30:00.5"]|[1]"#],
            "{table}"
        );
        scene.source.execute("DROP TABLE IF EXISTS u; CREATE TABLE u(LIKE t)");
        let from = format!("--hcatalog-database {} --hcatalog-table {table}", scene.name);
        scene.ladle(&format!("export {} --table u {from}", scene.source.login())).succeeds();
        assert_eq!(scene.source.rows("TABLE u"), scene.source.rows("TABLE t"), "{table}");
    }
    scene.source.execute(r#"UPDATE t SET ats = '{"0044-03-15 BC"}'"#);
    scene.ladle("run job.yaml").fails_with("does not fit");
}

#[test]
#[ignore = "slow"]
fn what_hive_would_misread_is_refused() {
    let scene = Scene::new(Database::postgres());
    scene.source.execute(
        r#"CREATE TABLE t(id int, flag bool, "Unit Price" int, row__id int); INSERT INTO t VALUES (1, NULL, 2, 3);
           CREATE SCHEMA s; CREATE TABLE s.u(id int)"#,
    );
    for (table, cause) in [
        ("t: {columns: [id, flag], partition_by: [flag]}", "Hive reads NULL as true"),
        ("t: {columns: [Unit Price], target: {format: parquet}}", "in Parquet"),
        ("t: ", "cannot have a column \"row__id\""),
        ("t: {to: _t}", "starts with an underscore"),
        ("s.u: ", "of another schema"),
    ] {
        scene.run(&format!("tables: {{{table}}}")).fails_with(cause);
    }
    let import = format!("import {} --table t --hcatalog-database {}", scene.source.login(), scene.name);
    scene.rows("CREATE EXTERNAL TABLE {h}.flags(id int) PARTITIONED BY (flag boolean) STORED AS ORC");
    scene.ladle(&format!("{import} --hcatalog-table flags --columns id,flag")).fails_with("Hive reads NULL as true");
    let import = import.replace("--hcatalog-database", "--hive-import --format parquet --hive-database");
    scene.ladle(&format!("{import} --columns 'Unit Price'")).fails_with("in Parquet");
}

#[test]
#[ignore = "slow"]
fn verify_reads_what_hive_lists_and_a_renamed_table_keeps_its_rows() {
    let scene = Scene::new(shop(Database::postgres()));
    scene.run("tables: {customers: , orders: {partition_by: [customer]}}").succeeds();
    scene.ladle("verify job.yaml").succeeds();
    scene.rows("ALTER TABLE {h}.orders DROP PARTITION (customer=1)");
    scene.ladle("verify job.yaml").fails_with("the number of rows differs");
    scene.rows("ALTER TABLE {h}.customers RENAME TO {h}.saved");
    scene.source.execute("UPDATE customers SET email = id");
    scene.ladle("run job.yaml").fails_with("is that of");
    assert_eq!(scene.rows("SELECT email FROM {h}.saved"), ["ann@example.com", "bob@example.com"]);
}

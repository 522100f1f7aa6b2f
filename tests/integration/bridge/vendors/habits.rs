//! What the documents say of Oracle, Db2 and Teradata, acted out by H2. These tests show only Ladle's side.

use super::Embedded;

fn h2(dialect: &str, statements: &str) -> Embedded {
    Embedded::new("jdbc:h2:{}", &format!("--dialect {dialect}"), statements)
}

#[test]
fn a_value_without_text_is_not_taken_for_null() {
    let database = h2(
        "oracle",
        "CREATE TABLE t(id INT, shape GEOMETRY, list INT ARRAY);;
         INSERT INTO t VALUES (1, NULL, NULL), (2, 'POINT (1 2)', ARRAY[1])",
    );
    let import = |flags| database.run_with_habit("objects", "import", &format!("--table t -m 1 {flags}"));
    import("").fails_with(r#"column "LIST" has the type "integer array""#).says("--columns");
    import("--columns id,shape").fails_with("row 2: column SHAPE: the driver has no text for the value");
    import("--columns id,shape --where id=1").succeeds();
    database.workspace.dataset("t").has_lines(["1,null"]);
}

#[test]
fn oracle_is_read_in_gmt_or_in_sqoops_setting() {
    let database = h2("oracle", "CREATE TABLE t(born TIMESTAMP(0));; INSERT INTO t VALUES ('2024-01-01 00:00:00')");
    let query = "--query 'SELECT born, EXTRACT(TIMEZONE_HOUR FROM CURRENT_TIMESTAMP) east FROM t WHERE $CONDITIONS'";
    for (flags, record) in [
        ("", "1704067200000|0"),
        ("-D oracle.sessionTimeZone=Asia/Tokyo", "1704034800000|9"),
        // Sqoop then takes Oracle for any other database.
        ("--driver org.h2.Driver", "1704085200000|-5"),
    ] {
        let flags = format!("{flags} {query} -m 1 --as-avrodatafile --delete-target-dir --target-dir out");
        database.ladle("import", &flags).env("TZ", "America/Panama").run().succeeds();
        assert_eq!(database.workspace.dataset("out").records, [record], "{flags}");
    }
}

#[test]
fn oracles_own_clock_bounds_an_increment_unless_a_zone_is_chosen() {
    let table = "CREATE TABLE t(changed TIMESTAMP(0));; INSERT INTO t VALUES ('2024-01-01 00:00:00')";
    let database = Embedded::new("jdbc:h2:{};MODE=Oracle", "--dialect oracle", table);
    let increment = "--table t -m 1 --incremental lastmodified --check-column changed --append --verbose";
    database.run("import", increment).succeeds().says("SELECT CAST(SYSDATE AS TIMESTAMP)");
    let in_tokyo = database.run("import", &format!("-D oracle.sessionTimeZone=Asia/Tokyo {increment}"));
    in_tokyo.succeeds().says("LEAST(CAST(SYSDATE AS TIMESTAMP), LOCALTIMESTAMP)");
}

#[test]
fn what_a_database_would_cut_or_round_is_refused() {
    let database = h2("teradata", "CREATE TABLE t(name VARCHAR(3), data VARBINARY(2), amount DECFLOAT(4))");
    for (habit, row, refusal) in [
        ("cuts", "abcd,null,1", "it has 4 characters, and the column holds 3"),
        ("cuts", "ab😀,null,1", "counts twice"),
        ("cuts", "a,01 02 03,1", "it has 3 bytes, and the column holds 2"),
        ("cuts", "a,null,1.2345", "--accept rounding"),
        ("warns", "a,null,1", "has changed a value to make it fit its column: a character was replaced"),
    ] {
        database.workspace.write("rows/part", format!("{row}\n"));
        database.run_with_habit(habit, "export", "--table t --export-dir rows").fails_with(refusal);
    }
    database.workspace.write("rows/part", "a😀,01 02,0.001234\n");
    database.run_with_habit("cuts", "export", "--table t --export-dir rows").succeeds();
    assert_eq!(database.rows("SELECT LENGTH(name), RAWTOHEX(data), amount FROM t"), ["3|0102|0.001234"]);
}

#[test]
fn without_counts_the_last_row_of_each_key_wins_an_upsert() {
    let database = h2("db2", "CREATE TABLE t(id INT PRIMARY KEY, v INT);; INSERT INTO t VALUES (1, 0)");
    database.workspace.write("rows/part", "1,1\n2,1\n1,2\n2,2\n3,1\n");
    let flags = "--table t --export-dir rows --update-key id --update-mode allowinsert";
    database.run_with_habit("uncounted", "export", flags).succeeds();
    assert_eq!(database.rows("SELECT * FROM t ORDER BY id"), ["1|2", "2|2", "3|1"]);
}

#[test]
fn a_column_with_a_title_is_read_and_loaded_by_its_name() {
    let database = h2("teradata", "CREATE TABLE t(id INT);; CREATE TABLE u(id INT);; INSERT INTO t VALUES (7)");
    let run = database.run_with_habit("titles", "import", "--table t --format csv -m 1 --validate --verbose");
    // Its COUNT is an INTEGER.
    run.succeeds().says("SELECT CAST(COUNT(*) AS BIGINT) FROM");
    database.workspace.dataset("t").has_lines(["ID", "7"]);
    database.run_with_habit("titles", "export", "--table u --export-dir t").succeeds();
    assert_eq!(database.rows("SELECT id FROM u"), ["7"]);
}

#[test]
fn a_long_clob_is_upserted_in_oracle() {
    let database = h2("oracle", "CREATE TABLE t(id INT PRIMARY KEY, body CLOB);; INSERT INTO t VALUES (1, 'old')");
    database.workspace.write("rows/part", format!("1,{0}\n2,{0}\n", "x".repeat(40_000)));
    let flags = "--table t --export-dir rows --update-key id --update-mode allowinsert";
    database.run_with_habit("longs", "export", flags).succeeds();
    assert_eq!(database.rows("SELECT id, LENGTH(body) FROM t ORDER BY id"), ["1|40000", "2|40000"]);
}

#[test]
fn a_flashback_that_meets_fresh_ddl_is_taken_again() {
    let database = h2(
        "oracle",
        r#"CREATE TABLE t(id INT);; INSERT INTO t VALUES (1);; CREATE SCHEMA dbms_flashback;;
           CREATE ALIAS dbms_flashback.get_system_change_number AS 'long get() { return Long.getLong("scn", 0) + 1; }';;
           CREATE ALIAS dbms_flashback.enable_at_system_change_number AS
             'void at(long n) { System.setProperty("scn", "" + n); }';;
           CREATE ALIAS is_past_ddl AS 'boolean test(int id) throws Exception {
             if (Long.getLong("scn") < 2) throw new java.sql.SQLException("ORA-01466", "72000", 1466); return true; }'"#,
    );
    database.run("import", "--table t --where is_past_ddl(id) -m 1").succeeds().says("try 2 of").says("ORA-01466");
    database.workspace.dataset("t").has_lines(["1"]);
}

#[test]
fn a_driver_without_java_time_keeps_old_dates() {
    let database = h2("standard", "CREATE TABLE t(born DATE)");
    database.workspace.write("rows/part", "0001-01-01\n1500-06-01\n1582-10-04\n1582-10-15\n");
    database.run_with_habit("julian", "export", "--table t --export-dir rows").succeeds();
    let days = ["0001-01-01", "1500-06-01", "1582-10-04", "1582-10-15"];
    assert_eq!(database.rows("SELECT CAST(born AS VARCHAR) FROM t ORDER BY born"), days);
    database.run_with_habit("julian", "import", "--table t -m 1").succeeds();
    database.workspace.dataset("t").has_lines(days);
    database.workspace.write("rows/part", "1582-10-10\n");
    database.run_with_habit("julian", "export", "--table t --export-dir rows").fails_with("5 to 14 October 1582");
}

#[test]
fn empty_text_does_not_become_null_in_oracle() {
    let database = h2("oracle", "CREATE TABLE t(id INT, name VARCHAR(3))");
    database.workspace.write("rows/part", "1,\n");
    database.run("export", "--table t --export-dir rows").fails_with("stores an empty value as NULL");
}

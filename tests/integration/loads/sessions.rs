//! The settings of a server, a session or a URL change no value.

use crate::support::{Database, Outcome, Workspace, pyarrow};

fn run(workspace: &Workspace, tool: &str, database: &Database, properties: &str, flags: &str, zone: &str) -> Outcome {
    let login = format!("--connect \"{}?{properties}\" --username ladle --password ladle", database.url());
    workspace.ladle(&format!("{tool} {login} {flags}")).env("TZ", zone).run()
}

#[test]
fn postgresql_spells_and_reads_values_alike_under_any_settings() {
    let table = "CREATE TABLE t(i interval, a float8[], b bytea[], n text[], r daterange)";
    let source = Database::postgres();
    source.execute(&format!(
        r#"{table}; INSERT INTO t VALUES ('-1 day -2 hours', '{{0.30000000000000004}}', '{{"\\x00ff"}}', '{{NULL}}', '[2020-01-02,)')"#
    ));
    let wanted = source.rows("TABLE t");
    for setting in
        ["IntervalStyle = sql_standard", "extra_float_digits = -3", "bytea_output = escape", "DateStyle = 'SQL, DMY'"]
    {
        source.execute(&format!("ALTER DATABASE {} SET {setting}", source.name()));
    }
    for bridge in ["", "--bridge"] {
        let workspace = Workspace::new();
        let target = Database::postgres();
        target.execute(&format!("{table}; ALTER DATABASE {} SET array_nulls = off", target.name()));
        for line in [format!("import {}", source.login()), format!("export {} --export-dir t", target.login())] {
            crate::bridge::ladle(&workspace, &format!("{line} --table t --format csv {bridge}")).run().succeeds();
        }
        assert_eq!(target.rows("TABLE t"), wanted);
    }
}

#[test]
fn mariadbs_modes_change_no_value() {
    let database = Database::mariadb();
    database.execute(
        "CREATE TABLE t(k char(4), s varchar(4)); INSERT INTO t VALUES ('a', ''), ('b', 'x'); CREATE TABLE u LIKE t",
    );
    let modes = "sessionVariables=sql_mode='PAD_CHAR_TO_FULL_LENGTH,EMPTY_STRING_IS_NULL,NO_BACKSLASH_ESCAPES',sql_select_limit=1,sql_safe_updates=1";
    let modes = &if database.is_mysql() { modes.replace("EMPTY_STRING_IS_NULL,", "") } else { modes.to_owned() };
    let workspace = Workspace::new();
    run(&workspace, "import", &database, modes, "--table t -m 1", "UTC").succeeds();
    workspace.dataset("t").has_lines(["a,", "b,x"]);
    for more in ["", "&allowLoadLocalInfile=false"] {
        let upsert = "--table u --export-dir t --update-key k --update-mode allowinsert";
        run(&workspace, "export", &database, &format!("{modes}{more}"), upsert, "UTC").succeeds();
        assert_eq!(database.rows("SELECT * FROM u ORDER BY 1"), ["a|", "b|x"]);
    }
}

#[test]
fn instants_leave_the_clock_of_mariadbs_defaults_alone() {
    let database = Database::mariadb();
    database.execute("CREATE TABLE t(at timestamp NULL, loaded datetime DEFAULT current_timestamp)");
    let workspace = Workspace::new();
    pyarrow(
        &workspace,
        "pq.write_table(pa.table({'at': pa.array([1_600_000_000], pa.timestamp('s', 'UTC'))}), 'in.parquet')",
    );
    for flags in ["", "--writers 2"] {
        let flags = format!("--table t --columns at --export-dir in.parquet {flags}");
        run(&workspace, "export", &database, "sessionVariables=time_zone='-09:30'", &flags, "Asia/Tokyo").succeeds();
    }
    let found = "SELECT unix_timestamp(at), round(timestampdiff(MINUTE, utc_timestamp(), loaded) / 30) * 30 FROM t";
    assert_eq!(database.rows(found), ["1600000000|-570"; 2]);
}

#[test]
fn a_zone_in_the_url_stops_a_run_whose_times_sqoop_shifted() {
    let database = Database::mariadb();
    database
        .execute("CREATE TABLE t(at datetime); INSERT INTO t VALUES ('2026-06-01 12:00:00'); CREATE TABLE u LIKE t");
    let workspace = Workspace::new();
    let ladle = |tool, flags: &str, zone| run(&workspace, tool, &database, "serverTimezone=UTC", flags, zone);
    ladle("import", "--table t --target-dir same", "UTC").succeeds().never_says("time-zone");
    workspace.dataset("same").has_lines(["2026-06-01 12:00:00.0"]);
    ladle("import", "--table t --target-dir typed --format csv", "Asia/Shanghai").succeeds();
    workspace.dataset("typed").has_lines(["at", "2026-06-01 12:00:00"]);

    for (tool, flags) in [("import", "--table t"), ("export", "--table u --export-dir t")] {
        ladle(tool, flags, "Asia/Shanghai").fails_with("serverTimezone").says("--accept time-zone:at");
        ladle(tool, &format!("{flags} --accept time-zone"), "Asia/Shanghai").succeeds();
    }
    workspace.dataset("t").has_lines(["2026-06-01 20:00:00.0"]);
    assert_eq!(database.rows("SELECT * FROM u"), ["2026-06-01 12:00:00"]);
}

#[test]
fn a_zero_date_stops_an_import_unless_the_url_names_that_loss() {
    let database = Database::mariadb();
    database.execute("CREATE TABLE t(d date); INSERT INTO t VALUES ('0000-00-00')");
    let workspace = Workspace::new();
    workspace.import(&database, "--table t").fails_with("--accept zero-date:d");
    let bridged = format!("import {} --table t", crate::bridge::login(&database));
    crate::bridge::ladle(&workspace, &bridged).run().fails_with("--accept zero-date:d");
    database.execute("CREATE TABLE u(at datetime); INSERT INTO u VALUES (NULL), ('0000-00-00')");
    crate::bridge::ladle(&workspace, &bridged.replace("--table t", "--table u")).run().fails_with("row 2: column at");
    run(&workspace, "import", &database, "zeroDateTimeBehavior=convertToNull", "--table t", "UTC")
        .succeeds()
        .says("Column d: in 1 row");
    workspace.dataset("t").has_lines(["null"]);
}

#[test]
fn an_unsigned_tinyint_is_a_number() {
    let database = Database::mariadb();
    database.execute("CREATE TABLE t(n tinyint(1) unsigned); INSERT INTO t VALUES (5), (1)");
    let workspace = Workspace::new();
    workspace.import(&database, "--table t").succeeds();
    workspace.dataset("t").has_lines(["5", "1"]);
}

#[test]
fn invisible_columns_are_read_and_filled() {
    let database = Database::mariadb();
    database.execute(
        "CREATE TABLE t(k int, hid int INVISIBLE, v int); INSERT INTO t(k, hid, v) VALUES (1, 2, 3); CREATE TABLE u LIKE t",
    );
    for login in [database.login(), crate::bridge::login(&database)] {
        let workspace = Workspace::new();
        let ladle = |tool, flags: &str| crate::bridge::ladle(&workspace, &format!("{tool} {login} {flags}")).run();
        for (flags, lines) in [
            ("", &["1,3,2"][..]),
            ("--accept dropped-column", &["1,3"]),
            ("--columns hid,k", &["2,1"]),
            ("--columns k --incremental append --check-column hid", &["1"]),
            ("--format csv", &["k,hid,v", "1,2,3"]),
        ] {
            drop(std::fs::remove_dir_all(workspace.path("t")));
            ladle("import", &format!("--table t -m 1 {flags}")).succeeds();
            workspace.dataset("t").has_lines(lines);
        }
        ladle("export", "--table u --export-dir t --format csv").succeeds();
        workspace.write("json/a.jsonl", r#"{"k": 4, "v": 6}"#);
        workspace.write("json/b.jsonl", r#"{"k": 1, "hid": 2, "v": 3}"#);
        ladle("export", "--table u --export-dir json --format jsonl").succeeds();
    }
    assert_eq!(database.rows("SELECT k, hid, v FROM u WHERE k = 1"), ["1|2|3"; 4]);
    assert_eq!(database.rows("SELECT k, v FROM u WHERE hid IS NULL"), ["4|6"; 2]);
}

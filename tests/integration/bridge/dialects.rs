//! What only one vendor has. H2 stands in, so these show the statements that are sent, and no more.

use super::{Embedded, ladle};
use crate::support::Workspace;

const TABLE: &str = "CREATE TABLE t(id INT PRIMARY KEY, price NUMBER(5,2), at TIMESTAMP(9) WITH TIME ZONE);;
    INSERT INTO t VALUES (1, 1.25, '2024-07-01 12:00:00.000000789+02'), (2, NULL, '2024-01-01 00:00:00Z')";

#[test]
fn oracles_sessions_all_read_at_one_change_number() {
    let database = Embedded::new("jdbc:h2:{};MODE=Oracle", "--dialect oracle", TABLE);
    let run = database.run("import", "--table t --columns id -m 2 --target-dir alone");
    run.succeeds().says("GRANT EXECUTE ON DBMS_FLASHBACK").says("splits 2, connections 1");
    database.rows(
        r#"CREATE TABLE calls(session INT, number BIGINT);; CREATE SCHEMA dbms_flashback;;
           CREATE ALIAS dbms_flashback.get_system_change_number AS 'long get() { return 77; }';;
           CREATE ALIAS dbms_flashback.enable_at_system_change_number AS 'void at(java.sql.Connection c, long n) throws Exception {
             c.createStatement().execute("INSERT INTO calls VALUES (SESSION_ID(), " + n + ")"); }'"#,
    );
    database
        .run("import", "--table t --columns id -m 2 --target-dir shared")
        .succeeds()
        .says("splits 2, connections 2");
    assert_eq!(database.rows("SELECT COUNT(DISTINCT session), MIN(number), MAX(number) FROM calls"), ["2|77|77"]);
}

#[test]
fn a_mark_keeps_its_nanoseconds_and_its_instant_and_a_row_below_it_arrives() {
    let database = Embedded::new("jdbc:h2:{};MODE=Oracle", "--dialect oracle", TABLE);
    let import = |flags| {
        let flags = format!("--table t --columns id --incremental append --check-column at -m 1 {flags}");
        database.run("import", &format!("-D oracle.sessionTimeZone=Asia/Tokyo {flags}"))
    };
    import("").succeeds().says("Retrieved 2 records").says("--last-value 2024-07-01 19:00:00.000000789");
    import("--last-value '2024-07-01 19:00:00.000000789'").succeeds().says("No new rows");
    database.rows("INSERT INTO t VALUES (3, NULL, '2024-07-01 11:59:59.999999999+02')");
    import("--last-value '2024-07-01 19:00:00.000000789'").succeeds().says("Retrieved 1 records");
    import("--last-value '2024-07-01 19:00:00.000000789'").succeeds().says("No new rows");
    import("--last-value '2024-07-01 19:00:00.000000788'").succeeds().says("Retrieved 1 records");
}

#[test]
fn each_vendors_flags_reach_its_statements_and_no_others() {
    let database = Embedded::new("jdbc:h2:{};MODE=MSSQLServer", "", "CREATE TABLE t(id INT PRIMARY KEY)");
    let hinted = database.run("import", "--dialect sqlserver --table t --verbose -m 1 -- --table-hints NOLOCK");
    hinted.succeeds().says("SELECT [ID] FROM [T] WITH (NOLOCK) WHERE");
    database.run("import", "--table t -- --table-hints NOLOCK").fails_with(r#"is for SQL Server, and this is "H2""#);
    let export = database.run("export", "--dialect sqlserver --table t --export-dir t -- --identity-insert");
    export.fails_with("IDENTITY_INSERT [T] ON");
    let teradata = |flags| database.run("import", &format!("--dialect teradata --table t --delete-target-dir {flags}"));
    teradata("-- --query-band \"job=it's\"").fails_with("QUERY_BAND = 'job=it''s;' FOR SESSION");
    for flags in ["-D teradata.db.input.access.lock=true", "-- --access-lock"] {
        teradata(flags).fails_with("LOCKING ROW FOR ACCESS SELECT");
    }
    teradata("-- --input-method split.by.amp --batch-size 10").succeeds().says("acts as split.by.value");
}

#[test]
fn what_teradatas_connectors_have_and_ladle_lacks_is_refused_by_name() {
    let workspace = Workspace::new();
    for (flags, refusal) in [
        ("-- --input-method internal.fastexport", r#"--input-method "internal.fastexport" is not supported"#),
        ("-- --output-method internal.fastload", r#"--output-method "internal.fastload" is not supported"#),
        ("-- --fastload-socket-port 1", "--fastload-socket-port is not supported"),
        ("-- --staging-force", "--staging-force is not supported"),
        ("-D teradata.db.input.stage.forced=true", r#"setting "teradata.db.input.stage.forced" is not supported"#),
    ] {
        ladle(&workspace, &format!("import --connect jdbc:teradata://127.0.0.1 --table t {flags}"))
            .run()
            .fails_with(refusal);
    }
}

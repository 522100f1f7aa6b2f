//! `ladle check-database`, with and without a driver.

use nix::sys::signal::Signal;

use super::{Embedded, ladle, login};
use crate::support::{Database, Outcome, Workspace, wait_until};

const H2_TABLES: &str = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'PUBLIC'";

fn command(database: &Database) -> String {
    format!("check-database {}", database.login().trim_start_matches("--connect "))
}

fn tables(database: &Database) -> Vec<String> {
    database.rows(if database.is_postgres() {
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    } else if database.is_mariadb() {
        "SHOW TABLES"
    } else {
        "SELECT name FROM sqlite_master WHERE type = 'table'"
    })
}

/// What follows the type in its line.
#[track_caller]
fn verdict_of(run: &Outcome, declared: &str) -> String {
    let rest = run.stdout.lines().find_map(|line| line.strip_prefix(&format!("{declared}  ")));
    rest.unwrap_or_else(|| panic!("no line of {declared}: {run}")).split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_type_of_the_native_databases_holds() {
    for database in Database::of_each_kind() {
        let (database, workspace) = (database.with_rows(1), Workspace::new());
        let run =
            workspace.ladle(&command(&database)).env("TZ", "America/Denver").env("TMPDIR", workspace.path("")).run();
        run.succeeds().says("held, 0 changed, 0 failed, 0 unknown").never_says("no literal");
        if database.is_postgres() || database.is_mariadb() {
            let wanted = r#"held 4 of its values came back; refused "0.125", "10000000""#;
            assert_eq!(verdict_of(&run, "DECIMAL(9,2)"), wanted);
        }
        assert_eq!(tables(&database), ["t"]);
        assert_eq!(workspace.tree(""), [""; 0]);
    }
}

#[test]
fn a_type_that_the_server_lacks_is_no_failure() {
    let database = Embedded::new("jdbc:h2:{}", "", "CREATE TABLE t(id INT)");
    let check = |flags| ladle(&database.workspace, &format!("check-database '{}' {flags}", database.url)).run();
    check("").succeeds().says("Types: 18 held, 0 changed, 0 failed, 0 unknown");
    let run = check("--dialect teradata");
    assert!(verdict_of(run.succeeds(), "BYTEINT").starts_with(r#"unknown Unknown data type: "BYTEINT""#), "{run}");
    assert_eq!(database.rows(H2_TABLES), ["T"]);
}

#[test]
#[ignore = "slow"]
fn a_time_that_the_server_moves_in_a_literal_is_no_fault_of_the_import() {
    let workspace = Workspace::new();
    let run = ladle(&workspace, "check-database 'jdbc:derby:db;create=true'").env("TZ", "America/Denver").run();
    run.succeeds().says(r#"stored the literal "2024-03-10 02:30:00.123456" as "2024-03-10 03:30:00.123456""#);
}

#[test]
#[ignore = "slow"]
fn every_type_holds_through_the_drivers_of_postgresql_and_mariadb() {
    for database in [Database::postgres(), Database::mariadb()] {
        let line = format!("check-database {}", login(&database).trim_start_matches("--connect "));
        let workspace = Workspace::new();
        ladle(&workspace, &line).env("TZ", "America/Denver").run().succeeds().says("0 changed, 0 failed, 0 unknown");
    }
}

#[test]
fn a_value_that_changes_in_silence_is_shown_and_fails_the_check() {
    let database = Embedded::new("jdbc:h2:{}", "", "CREATE TABLE t(id INT)");
    let run = ladle(&database.workspace, &format!("check-database {}", database.login_with_habit("cuts"))).run();
    run.fails_with("values have changed with no error").says(r#"an export turned "it's" into "it'""#);
    run.says("an upsert by this column missed 1 of its keys");
    assert!(verdict_of(&run, "VARCHAR(8)").starts_with("CHANGED"), "{run}");
    assert!(verdict_of(&run, "INTEGER").starts_with("held"), "{run}");
    assert_eq!(database.rows(H2_TABLES), ["T"]);
}

#[test]
fn a_check_that_is_stopped_drops_its_table() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    // Each load then waits, with the scratch table in place.
    database.execute(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN IF NEW.id > 1000 THEN PERFORM pg_sleep(600); END IF; RETURN NEW; END';
         CREATE FUNCTION add_trigger() RETURNS event_trigger LANGUAGE plpgsql AS $$ DECLARE made text; BEGIN
           FOR made IN SELECT object_identity FROM pg_event_trigger_ddl_commands()
             WHERE object_type = 'table' AND object_identity LIKE '%ladle_check_%' LOOP
             EXECUTE 'CREATE TRIGGER stall BEFORE INSERT OR UPDATE ON ' || made || ' FOR EACH ROW EXECUTE PROCEDURE stall()';
           END LOOP; END $$;
         CREATE EVENT TRIGGER add_trigger ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE PROCEDURE add_trigger()",
    );
    let check = workspace.ladle(&command(&database)).spawn();
    let sleeping = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    wait_until("a load waits", || !database.rows(sleeping).is_empty());
    check.signal(Signal::SIGINT);
    check.wait().fails_with("stopped");
    assert_eq!(tables(&database), [""; 0]);
}

#[test]
fn a_check_that_cannot_create_a_table_proves_nothing() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    workspace.run(&format!("{} --schema absent", command(&database))).fails_with("cannot create a scratch table");
    workspace.ladle(&command(&database)).env("LADLE_DRY_RUN", "1").run().fails_with("has no dry run");
}

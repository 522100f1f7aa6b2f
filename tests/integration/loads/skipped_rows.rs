//! Rows and columns that a table does not take, and rows that it does not show.

use super::{UPDATE, UPSERT, Way};
use crate::support::{Database, Workspace};

const TABLE: &str = "CREATE TABLE t(k int, v int); INSERT INTO t VALUES (1, 0), (2, 0);";
const POSTGRES_TRIGGER: &str = "
    CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN CASE WHEN new.k % 2 = 1 THEN new END; END';
    CREATE TRIGGER odd BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE PROCEDURE odd()";
const RULES: &str = "CREATE RULE i AS ON INSERT TO t WHERE new.k % 2 = 0 DO INSTEAD NOTHING;
                     CREATE RULE u AS ON UPDATE TO t WHERE new.k % 2 = 0 DO INSTEAD NOTHING";
const SQLITE_TRIGGERS: &str = "CREATE TRIGGER i BEFORE INSERT ON t WHEN new.k % 2 = 0 BEGIN SELECT RAISE(IGNORE); END;
                               CREATE TRIGGER u BEFORE UPDATE ON t WHEN new.k % 2 = 0 BEGIN SELECT RAISE(IGNORE); END";

#[test]
fn a_row_that_a_trigger_or_a_rule_passes_over_stops_the_run() {
    for (way, skipping) in [
        (Way::of(Database::postgres()), POSTGRES_TRIGGER),
        (Way::of(Database::postgres()), RULES),
        (Way::through_a_driver(Database::postgres()), POSTGRES_TRIGGER),
        (Way::of(Database::sqlite()), SQLITE_TRIGGERS),
    ] {
        way.database.execute(&format!("{TABLE} {skipping}"));
        for (lines, flags) in [("3,1\n4,1\n", ""), ("3,1\n4,1\n", "--writers 2"), ("1,1\n2,1\n", UPDATE)] {
            way.export(lines, flags).fails_with("in 1 row, ").says("--accept skipped-rows");
        }
        let lines = "1,1\n2,1\n3,1\n4,1\n";
        way.export(lines, UPSERT).fails_with("in 2 rows, ").says("--accept skipped-rows");
        way.has_rows(&["1|0", "2|0"]);
        way.export(lines, &format!("{UPSERT} --accept skipped-rows")).succeeds().says("Exported 2 records");
        way.has_rows(&["1|1", "2|0", "3|1"]);
    }
}

#[test]
fn a_trigger_that_loses_nothing_stops_nothing() {
    let way = Way::of(Database::postgres());
    way.database.execute(&format!(
        "{TABLE} CREATE TABLE child() INHERITS (t);
         CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO child SELECT new.*; RETURN NULL; END';
         CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE route();
         CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW EXECUTE PROCEDURE suppress_redundant_updates_trigger()"
    ));
    way.export("3,1\n", "").succeeds();
    way.export("1,0\n2,1\n4,1\n", UPSERT).succeeds().says("Exported 3 records");
    way.has_rows(&["1|0", "2|1", "3|1", "4|1"]);
}

/// As a role to which the policies apply.
pub fn with_policies(policies: &str) -> Way {
    let database = Database::postgres();
    database.execute(&format!(
        "{TABLE} CREATE VIEW v AS TABLE t; ALTER VIEW v OWNER TO ladle; ALTER TABLE t ENABLE ROW LEVEL SECURITY; {policies}"
    ));
    Way::of(database)
}

pub const UPDATES_OF_ONE: &str =
    "CREATE POLICY s ON t FOR SELECT USING (true); CREATE POLICY u ON t FOR UPDATE USING (k = 1)";

#[test]
fn a_row_that_a_policy_keeps_from_an_update_stops_the_run() {
    let way = with_policies(UPDATES_OF_ONE);
    for flags in [UPDATE, UPSERT] {
        way.export("1,1\n2,1\n", flags).fails_with("in 1 row, ").says("--accept skipped-rows");
    }
    way.has_rows(&["1|0", "2|0"]);
}

#[test]
fn an_upsert_does_not_add_a_row_that_it_cannot_see() {
    let way = with_policies("CREATE POLICY few ON t USING (k = 1) WITH CHECK (true)");
    way.export("1,1\n2,1\n", UPSERT).fails_with("--accept unread-rows");
    way.has_rows(&["1|0", "2|0"]);
}

#[test]
fn an_import_under_row_security_stops() {
    let way = with_policies("CREATE POLICY few ON t USING (k = 1)");
    let workspace = Workspace::new();
    let import = |flags: &str| {
        crate::bridge::ladle(&workspace, &format!("import {} -m 1 --target-dir out {flags}", way.login)).run()
    };
    for flags in
        ["--table t --validate", "--table v", "--query 'SELECT * FROM t WHERE $CONDITIONS'", "--table t --bridge"]
    {
        import(flags).fails_with("row security").says("--accept unread-rows");
    }
    import("--table t --accept unread-rows").succeeds();
    workspace.dataset("out").has_lines(["1,0"]);
    way.database.execute("ALTER TABLE t OWNER TO ladle");
    workspace.import(&way.database, "--table t").succeeds().says("Retrieved 2 records");
}

#[test]
fn a_column_that_the_table_lacks_is_a_loss_and_one_that_gets_its_default_is_none() {
    let way = Way::of(Database::sqlite());
    way.database.execute("CREATE TABLE t(k int, v int DEFAULT 7)");
    way.export("k,more\n1,2\n", "--format csv").fails_with("--accept dropped-column:more");
    way.export("k,more\n1,2\n", "--format csv --accept dropped-column:more").succeeds();
    way.export("k\n2\n", "--format csv").succeeds().says("gets its default").never_says("WARN ladle");
    way.has_rows(&["1|7", "2|7"]);
}

#[test]
fn mariadb_puts_no_time_of_its_own_in_the_place_of_null() {
    for way in Way::all().into_iter().filter(|way| way.database.is_mariadb()) {
        way.database
            .execute("CREATE TABLE t(k int, at timestamp NOT NULL DEFAULT '2001-01-01'); INSERT INTO t(k) VALUES (1)");
        for flags in ["", UPDATE] {
            way.export("1,null\n", flags).fails_with("in, line 1: column at");
        }
        way.has_rows(&["1|2001-01-01 00:00:00"]);
    }
}

#[test]
fn a_row_that_a_trigger_keeps_as_it_was_stops_the_run() {
    let postgres = "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS
                      'BEGIN IF new.k = 2 THEN RETURN old; END IF; new.v = new.v * 10; RETURN new; END';
                    CREATE TRIGGER keep BEFORE UPDATE ON t FOR EACH ROW EXECUTE PROCEDURE keep()";
    let mariadb = "CREATE TRIGGER keep BEFORE UPDATE ON t FOR EACH ROW SET new.v = IF(new.k = 2, old.v, new.v * 10)";
    for (database, trigger) in [(Database::postgres(), postgres), (Database::mariadb(), mariadb)] {
        let way = Way::of(database);
        way.database.execute(&format!("{TABLE} {trigger}"));
        for flags in [UPDATE, UPSERT] {
            way.export("1,1\n2,1\n", flags).fails_with("in 1 row, ").says("--accept skipped-rows");
        }
        way.has_rows(&["1|0", "2|0"]);
        way.export("1,1\n2,0\n", UPDATE).succeeds().says("Exported 2 records");
        way.has_rows(&["1|10", "2|0"]);
    }
}

#[test]
fn a_trigger_in_sqlite_keeps_its_own_way_with_conflicts() {
    let way = Way::of(Database::sqlite());
    way.database.execute(&format!(
        "{TABLE} CREATE TABLE seen(v int PRIMARY KEY);
         CREATE TRIGGER note AFTER INSERT ON t BEGIN INSERT OR IGNORE INTO seen VALUES (new.v); END"
    ));
    way.export("3,1\n4,1\n", "").succeeds();
    way.has_rows(&["1|0", "2|0", "3|1", "4|1"]);
}

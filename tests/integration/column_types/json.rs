//! Columns of JSON, and JSON Lines.

use crate::support::{Database, Workspace};

fn documents() -> Database {
    let database = Database::postgres();
    database.execute(
        r#"CREATE TABLE t(id int PRIMARY KEY, j json); CREATE TABLE copy (LIKE t);
           INSERT INTO t VALUES (1, E'{"a":\n[1, 2.50]}'), (2, '"123"'), (3, 'null'), (4, NULL)"#,
    );
    database
}

const COPIED: &str = "SELECT coalesce(j::jsonb::text, 'none') FROM copy ORDER BY id";
const VALUES: [&str; 4] = [r#"{"a": [1, 2.50]}"#, r#""123""#, "null", "none"];

#[test]
fn json_is_written_as_json_and_comes_back_whole() {
    let (database, workspace) = (documents(), Workspace::new());
    workspace.import(&database, "--table t --format jsonl --target-dir out -m 1").succeeds();
    let text = std::fs::read_to_string(workspace.path("out/part-m-00000.jsonl")).unwrap();
    let values = text.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["j"].to_string());
    assert_eq!(Vec::from_iter(values), [r#"{"a":[1,2.5]}"#, r#""123""#, "null", "null"]);
    workspace.export(&database, "--table copy --format jsonl --export-dir out").succeeds();
    assert_eq!(database.rows(COPIED), VALUES);
}

#[test]
fn a_folder_that_holds_json_in_strings_keeps_that_form() {
    let (database, workspace) = (documents(), Workspace::new());
    database.execute("ALTER TABLE t ALTER j TYPE text");
    let import = "--table t --format jsonl --target-dir out -m 1";
    workspace.import(&database, &format!("{import} --where 'id < 2'")).succeeds();
    let manifest = workspace.only_file("out/.manifests");
    let as_released = std::fs::read_to_string(&manifest).unwrap().replace(r#""text""#, r#""other""#);
    std::fs::write(manifest, as_released).unwrap();

    database.execute("ALTER TABLE t ALTER j TYPE json USING j::json");
    workspace.import(&database, &format!("{import} --where 'id >= 2' --append --allow-schema-change")).succeeds();
    assert!(std::fs::read_to_string(workspace.path("out/part-m-00001.jsonl")).unwrap().contains(r#""j":"null""#));
    workspace.run(&format!("verify {} {import}", database.login())).succeeds();
    workspace.export(&database, "--table copy --format jsonl --export-dir out").succeeds();
    assert_eq!(database.rows(COPIED), VALUES);
}

#[test]
fn a_string_of_another_programs_file_stays_a_string() {
    let (database, workspace) = (documents(), Workspace::new());
    workspace
        .write("in/rows.jsonl", "{\"id\": 1, \"j\": \"[1]\"}\n{\"id\": 2, \"j\": [1]}\n{\"id\": 3, \"j\": null}\n");
    workspace.export(&database, "--table copy --format jsonl --export-dir in").succeeds();
    assert_eq!(database.rows(COPIED), [r#""[1]""#, "[1]", "none"]);
}

#[test]
fn sixteen_bytes_fill_a_uuid() {
    let (source, target, workspace) = (Database::mariadb(), Database::postgres(), Workspace::new());
    source.execute("CREATE TABLE t(u binary(16)); INSERT INTO t VALUES (x'000000000000400080000000000000ff')");
    target.execute("CREATE TABLE t(u uuid)");
    workspace.import(&source, "--table t --format parquet --target-dir out").succeeds();
    workspace.export(&target, "--table t --export-dir out").succeeds();
    assert_eq!(target.rows("TABLE t"), ["00000000-0000-4000-8000-0000000000ff"]);
}

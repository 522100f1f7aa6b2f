//! `codegen`, and the jars that other tools take.

use std::fs;

use super::{java, java_source, sqoop};
use crate::support::{Database, Invocation, Workspace, jars, tests_path};

const TEXT: &str = r#"--fields-terminated-by '|' --optionally-enclosed-by '"' --escaped-by '\\' --null-string '\\N'"#;

fn with_table(database: Database, name: &str) -> Database {
    database.execute(&fs::read_to_string(tests_path(&format!("cases/tables/{name}.sql"))).unwrap());
    database
}

#[test]
fn the_class_compiles_against_hadoop_and_gives_back_the_lines_that_it_parses() {
    let (database, workspace) = (with_table(Database::postgres(), "pg-types"), Workspace::new());
    database.execute(r#"UPDATE t SET m = NULL, g = 'say "a|b" \' WHERE id = 2"#);
    let codegen =
        format!("codegen {} --table t --class-name shop.Item --outdir src --bindir gen {TEXT}", database.login());
    workspace.run(&codegen).succeeds().says("Writing jar file: gen/shop.Item.jar");
    let hadoop = jars("services/hadoop/pom.xml", None);
    let javac = format!(
        "-Xlint:all,-path,-classfile -Werror -proc:none -d classes -cp '{}/*' src/shop/Item.java",
        hadoop.display()
    );
    Invocation::new("javac", &javac, &workspace.path("")).run().succeeds();

    workspace.import(&database, &format!("--table t -m 1 {TEXT}")).succeeds();
    let used = java(&workspace, &format!("{} t/part-m-00000", java_source("UseRecord.java")));
    assert_eq!(used.succeeds().stdout, fs::read_to_string(workspace.path("t/part-m-00000")).unwrap());
    used.says(r#"7|null|null|null|null|null|true|"a|b"|\\N|null"#);
}

#[test]
fn any_name_of_a_table_or_column_gives_a_class_that_compiles() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(r#"CREATE TABLE "Date"(java int, "values" int, "a""\u000a */" text, "class" date, "1é§" bytea)"#);
    let line = format!("codegen {} --table Date --null-string '\"\\n'", database.login());
    workspace.ladle(&line).env("TMPDIR", workspace.path("")).run().succeeds().says("/compile/").says("/Date.jar");
    assert!(fs::read_to_string(workspace.path("Date.java")).unwrap().contains("java.sql.Date get__class()"));
    database.execute(r#"CREATE TABLE twice("a b" int, ab int)"#);
    workspace.run(&format!("codegen {} --table twice", database.login())).fails_with("two columns are named \"ab\"");
}

#[test]
fn hadoops_and_avros_readers_read_each_codec() {
    let (database, workspace) = (with_table(Database::mariadb(), "my-types"), Workspace::new());
    let import = |flags: &str| {
        workspace.import(&database, &format!("--table t -m 1 --columns id,b,g,h,l,r {flags}")).succeeds().output()
    };
    import("--bindir gen");
    let lines = fs::read_to_string(workspace.path("t/part-m-00000")).unwrap();
    let numbered: String = lines.split_inclusive('\n').enumerate().map(|(key, line)| format!("{key} {line}")).collect();
    let (mut files, mut wanted) = (String::new(), String::new());
    for (codec, class) in [
        ("none", "none"),
        ("gzip", "GzipCodec"),
        ("bzip2", "BZip2Codec"),
        ("snappy", "SnappyCodec"),
        ("lz4", "Lz4Codec"),
    ] {
        import(&format!("--as-sequencefile --compression-codec {codec} --target-dir {codec}"));
        (files, wanted) = (format!("{files} {codec}/part-m-00000"), format!("{wanted}{class}\n{numbered}"));
    }
    let record = r#"{"id": 1, "b": true, "g": "12.5000", "h": "añ\u20AC🚀", "l": 1577934245000, "r": "Þ\u00AD\u0001"}"#
        .replace(r"\u00AD", "\u{ad}");
    for (flag, codec) in
        [("-z", "deflate"), ("--compression-codec snappy", "snappy"), ("--compression-codec bzip2", "bzip2")]
    {
        import(&format!("--as-avrodatafile {flag} --where id=1 --target-dir avro-{codec}"));
        (files, wanted) = (format!("{files} avro-{codec}/part-m-00000.avro"), format!("{wanted}{codec}\n{record}\n"));
    }
    assert_eq!(java(&workspace, &(java_source("Print.java") + &files)).succeeds().stdout, wanted);
    assert!(fs::read_to_string(workspace.path("t.avsc")).unwrap().contains(r#""doc": "Sqoop import of t""#));
}

#[test]
fn a_jar_tells_an_export_the_fields_of_a_sequence_file() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute(
        "CREATE TABLE t AS SELECT 1 AS id, 'a' AS s, 2.5 AS n; CREATE TABLE u(n numeric, more int, id bigint)",
    );
    workspace.import(&database, "--table t --columns id,n --as-sequencefile --bindir gen").succeeds();
    workspace.export(&database, "--table u --export-dir t").fails_with("Give --columns id,n");
    workspace.export(&database, "--table u --export-dir t --jar-file gen/t.jar --class-name x").fails_with("not there");
    workspace.export(&database, "--table u --export-dir t --jar-file gen/t.jar --class-name t").succeeds();
    assert_eq!(database.rows("TABLE u"), ["2.5|NULL|1"]);
}

#[test]
fn sqoops_own_jar_gives_the_fields_the_delimiters_and_the_null_tokens() {
    let (database, workspace) = (Database::postgres(), Workspace::new());
    database.execute("CREATE TABLE t(id int, note text, price decimal(5,2))");
    let nulls = "--null-string NONE --null-non-string - --input-null-string NONE --input-null-non-string -";
    let flags =
        format!(r#"--class-name shop.Item --bindir gen --fields-terminated-by | --optionally-enclosed-by '"' {nulls}"#);
    sqoop(&workspace, &format!("codegen {} --table t {flags}", database.login())).succeeds();
    let jar = "--jar-file gen/shop.Item.jar --class-name shop.Item";
    workspace.write("old/part", "1|\"a|b\"|1.50\n2|b|2.00\n");
    workspace.write("new/part", "2|NONE|-\n");
    workspace.run(&format!("merge --new-data new --onto old --target-dir all --merge-key id {jar}")).succeeds();
    workspace.export(&database, &format!("--table t --export-dir all {jar}")).succeeds();
    assert_eq!(database.rows("SELECT * FROM t ORDER BY 1"), ["1|a|b|1.50", "2|NULL|NULL"]);
    workspace.import(&database, &format!("--table t {jar}")).succeeds();
    workspace.dataset("t").has_lines(["1|\"a|b\"|1.50", "2|NONE|-"]);
}

#[test]
fn without_a_jdk_an_import_still_leaves_a_jar_that_merge_can_use() {
    let (database, workspace) = (Database::sqlite().with_rows(1), Workspace::new());
    let run = |line: &str| {
        let line = format!("PATH=/nowhere '{}' {line}", env!("CARGO_BIN_EXE_ladle"));
        Invocation::new("env", &line, &workspace.path("")).run()
    };
    run(&format!("codegen {} --table t --bindir gen", database.login())).fails_with("Install a JDK");
    run(&format!("import {} --table t --bindir gen", database.login())).succeeds().says("The jar holds no code");
    run("merge --new-data t --onto t --target-dir out --merge-key id --jar-file gen/t.jar --class-name t").succeeds();
    workspace.dataset("out").has_lines(["1,0"]);
}

#[test]
fn sqoop_and_ladle_export_each_others_files() {
    let (database, workspace) = (with_table(Database::mariadb(), "my-types"), Workspace::new());
    database.execute("ALTER TABLE t DROP l, DROP r; CREATE TABLE u LIKE t");
    let login = database.login();
    for format in ["--as-sequencefile --compression-codec deflate", "--as-avrodatafile -z"] {
        let import = format!("import {login} --table t -m 1 --class-name Row --delete-target-dir {format}");
        let export = format!("export {login} --table u -m 1 --class-name Row --export-dir t");
        for is_ladle_first in [true, false] {
            (if is_ladle_first {
                workspace.run(&import)
            } else {
                sqoop(&workspace, &format!("{import} --bindir gen"))
            })
            .succeeds();
            (if is_ladle_first {
                sqoop(&workspace, &format!("{export} --bindir gen"))
            } else {
                workspace.run(&export)
            })
            .succeeds();
            assert_eq!(
                database.rows("SELECT * FROM u ORDER BY 1; DELETE FROM u"),
                database.rows("SELECT * FROM t ORDER BY 1"),
                "{format}"
            );
        }
    }
}

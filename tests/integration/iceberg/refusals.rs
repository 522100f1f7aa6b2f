//! What Ladle cannot honour is refused by name, and changes nothing.

use std::fs;

use super::{ITEMS, Lake};
use crate::support::Invocation;

#[test]
fn a_version_or_a_feature_that_ladle_lacks_is_named() {
    let lake = Lake::new(ITEMS);
    lake.import("").succeeds();
    lake.database.execute("CREATE TABLE u (LIKE t)");
    let file = lake.workspace.path("lake/t/metadata/v1.metadata.json");
    let original = lake.metadata("t");
    let before = lake.workspace.tree("lake");
    for (pointer, key, value, named, is_readable) in [
        ("", "format-version", serde_json::json!(3), "format-version 3", false),
        ("/properties", "encryption.key-id", "k".into(), "encrypted files", false),
        ("/properties", "write.format.default", "orc".into(), "write.format.default", true),
        ("/properties", "write.merge.mode", "sideways".into(), "write.merge.mode", true),
        ("/properties", "write.parquet.compression-codec", "brotli".into(), "brotli", true),
        ("/properties", "write.target-file-size-bytes", "large".into(), "write.target-file-size-bytes", true),
        ("", "current-schema-id", 9.into(), "its metadata is damaged", false),
    ] {
        let mut metadata = original.clone();
        metadata.pointer_mut(pointer).unwrap()[key] = value;
        fs::write(&file, metadata.to_string()).unwrap();
        lake.import("--append").fails_with(named);
        let export = lake.workspace.export(&lake.database, "--table u --export-dir lake/t --replace");
        if is_readable {
            export.succeeds()
        } else {
            export.fails_with(named)
        };
        assert_eq!(lake.workspace.tree("lake"), before);
    }
}

#[test]
fn a_folder_that_is_not_this_table_is_left_alone() {
    let lake = Lake::new(ITEMS);
    lake.workspace.write("lake/t/part-m-00000", "1,a\n");
    lake.copy("--mode replace").fails_with("its folder holds other files");
    fs::remove_file(lake.workspace.path("lake/t/part-m-00000")).unwrap();
    lake.workspace.write("lake/t/metadata/00001-abc.metadata.json", "{}");
    lake.copy("--mode replace").fails_with("it belongs to a catalog");
    fs::remove_dir_all(lake.workspace.path("lake")).unwrap();

    lake.workspace.import(&lake.database, "--table t --target-dir original/t --format iceberg").succeeds();
    Invocation::new("cp", "-r original lake", &lake.workspace.path("")).run().succeeds();
    lake.copy("--mode replace").fails_with("its metadata is that of the table in");
}

#[test]
fn a_damaged_or_missing_file_fails_an_export() {
    let lake = Lake::new(ITEMS);
    lake.import("").succeeds();
    lake.database.execute("CREATE TABLE u (LIKE t)");
    for name in
        lake.workspace.tree("lake/t").iter().filter(|name| name.ends_with(".avro") || name.ends_with(".parquet"))
    {
        let path = lake.workspace.path("lake/t").join(name);
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[if name.ends_with(".avro") { whole.len() - 3 } else { 40 }] ^= 0x55;
        for content in [&whole[..whole.len() / 2], &flipped, b""] {
            fs::write(&path, content).unwrap();
            let export = lake.workspace.export(&lake.database, "--table u --export-dir lake/t");
            export.fails_with(name.rsplit('/').next().unwrap()).never_says("panic");
        }
        fs::write(&path, whole).unwrap();
    }
    assert_eq!(lake.database.rows("SELECT count(*) FROM u"), ["0"]);
}

#[test]
fn a_mistake_in_the_flags_or_the_job_names_its_cause() {
    let lake = Lake::new(ITEMS);
    for (flags, cause) in [
        ("--partition-by 'week(at)'", "is none of year()"),
        ("--partition-by 'day(name)'", "which has no partition"),
        ("--partition-by 'bucket(0, id)'", "needs a number above 0"),
        ("--partition-by nothing", r#"there is no column "nothing""#),
        ("--table-property format-version=3", "Ladle writes format-version 2"),
        ("--compression-codec bzip2", "bzip2"),
        ("--catalog ftp://host", "takes thrift://HOST:PORT"),
    ] {
        lake.import(flags).fails_with(cause).never_says("hush");
    }
    lake.workspace.import(&lake.database, "--table t --catalog hive:").fails_with("--catalog needs --format iceberg");
    lake.run("naming: random", "").fails_with("naming");
    assert!(!lake.workspace.path("lake").exists());
}

#[test]
fn a_table_that_engines_could_not_read_is_not_created() {
    let lake = Lake::new(r#"CREATE TABLE t(a int, "A" int)"#);
    lake.import("--dry-run").fails_with(r#"two columns are named "a""#);
    lake.import("--columns a --table-property write.data.path=files").fails_with("is a relative path");
    lake.import("--columns a --compression-codec lz4").fails_with("with the codec");
    assert!(!lake.workspace.path("lake").exists());
}

#[test]
fn a_secret_in_a_catalogs_url_is_neither_saved_nor_shown() {
    let lake = Lake::new(ITEMS);
    let create = |flags: &str| {
        lake.ladle(&format!("job --create j -- import --connect jdbc:sqlite:a --table t --format iceberg {flags}"))
            .run()
    };
    for url in [
        "127.0.0.1:1?password=hush",
        "127.0.0.1:1?token=hush",
        "127.0.0.1:1?credential=etl:hush",
        "etl:hush@127.0.0.1:1",
    ] {
        for outcome in
            [create(&format!("--catalog http://{url}")), lake.copy(&format!("--catalog http://{url} --print-job"))]
        {
            assert_ne!(outcome.says("others can see --catalog").never_says("hush").code, Some(0));
        }
    }
    lake.job_into("url: 'http://127.0.0.1:1?token=hush'", "")
        .run()
        .fails_with("A token is its password")
        .never_says("hush");
    create("--catalog http://127.0.0.1:1 --catalog-password-file token").succeeds().never_says("saved encrypted");
    lake.ladle("job --show j").run().succeeds().says("= token");
}

//! Manifests, and `ladle verify`.

use std::fs;

use serde_json::json;

use super::json_in;
use crate::support::{Database, Hdfs, Invocation, Workspace, pyarrow, tests_path};

const FORMATS: [&str; 12] = [
    "",
    "-z",
    "--direct",
    "--as-avrodatafile",
    "--as-sequencefile",
    "--as-sequencefile --compression-codec snappy",
    "--as-parquetfile",
    "--format parquet",
    "--format avro",
    "--format orc",
    "--format csv",
    "--format jsonl",
];

#[test]
fn a_manifest_says_what_was_read_and_its_checksums_do_not_depend_on_the_order() {
    let (database, workspace) = (Database::postgres().with_rows(100), Workspace::new());
    for format in ["", "--format parquet"] {
        let [up, down] = ["ASC", "DESC"].map(|order| {
            let query = format!("--query 'SELECT * FROM t WHERE $CONDITIONS ORDER BY id {order}' -m 1");
            workspace.import(&database, &format!("{query} --target-dir out --delete-target-dir {format}")).succeeds();
            <[_; 1]>::try_from(json_in(&workspace, "out/.manifests")).unwrap()[0].clone()
        });
        assert_eq!(up["files"][0]["checksum"], down["files"][0]["checksum"]);
        assert_ne!(up["files"][0]["bytes"], down["files"][0]["bytes"]);
        assert_eq!((&up["files"][0]["rows"], &up["columns"][1]["name"]), (&json!(100), &json!("v")));
        assert!(up["snapshots"][0].as_str().unwrap().starts_with("PostgreSQL "), "{up}");
        assert!(
            up["source"].as_str().unwrap().contains(database.name()) && !up.to_string().contains("ORDER BY"),
            "{up}"
        );
    }
    assert_eq!(pyarrow(&workspace, "print(pq.read_table('out').num_rows)"), "100\n");
    workspace.export(&database, "--table t --export-dir out --update-key id").succeeds().says("The manifest is ");
    assert_eq!(json_in(&workspace, ".local/state/ladle/manifests")[0]["files"][0]["rows"], 100);
    workspace.import(&database, "-D ladle.manifest=false --table t").succeeds();
    workspace.run("verify --target-dir t").fails_with("has no manifest");
}

#[test]
fn one_changed_byte_is_caught_in_every_format_and_for_every_type() {
    for (database, name) in [(Database::postgres(), "pg"), (Database::mariadb(), "my")] {
        database.execute(&fs::read_to_string(tests_path(&format!("cases/tables/{name}-types.sql"))).unwrap());
        for format in FORMATS {
            let (workspace, flags) = (Workspace::new(), format!("--table t -m 1 --target-dir t {format}"));
            let run = |line: &str| workspace.ladle(line).env("TZ", "America/Denver").run();
            run(&format!("import {} {flags} --accept time-precision", database.login())).succeeds();
            workspace.run("verify --target-dir t").succeeds().says("agrees with its manifests");
            run(&format!("verify {} {flags}", database.login())).succeeds().says("agrees with the table");
            let name = workspace.tree("t").into_iter().find(|name| !name.starts_with(['_', '.'])).unwrap();
            let whole = fs::read(workspace.path("t").join(&name)).unwrap();
            for place in [0, whole.len() / 2, whole.len() - 1] {
                let mut bytes = whole.clone();
                bytes[place] ^= 1;
                workspace.write(&format!("t/{name}"), bytes);
                workspace
                    .run("verify --target-dir t")
                    .fails_with("differs from its manifests")
                    .says(&format!("{name}: "));
            }
        }
    }
}

#[test]
fn a_changed_a_missing_and_a_repeated_row_are_each_shown() {
    let (database, workspace) = (Database::sqlite().with_rows(5000), Workspace::new());
    workspace.import(&database, "--table t -m 1").succeeds();
    let whole = fs::read_to_string(workspace.path("t/part-m-00000")).unwrap();
    for (new, by_manifest, by_table) in [
        ("\n77,1\n", "a value has changed", "Missing from the files: 77,0\nExtra in the files: 77,1\n"),
        (
            "\n",
            "has 4999 records",
            "Missing from the files: 77,0\nThe files have 4999 records, and the table gives 5000\n",
        ),
        (
            "\n77,0\n77,0\n",
            "has 5001 records",
            "Extra in the files: 77,0\nThe files have 5001 records, and the table gives 5000\n",
        ),
    ] {
        workspace.write("t/part-m-00000", whole.replace("\n77,0\n", new));
        assert_eq!(workspace.run("verify --target-dir t").fails_with(by_manifest).code, Some(1));
        assert_eq!(
            workspace.run(&format!("verify {} --table t", database.login())).fails_with("differs").stdout,
            by_table
        );
    }
    fs::rename(workspace.path("t/part-m-00000"), workspace.path("t/other")).unwrap();
    workspace
        .run("verify --target-dir t")
        .fails_with("part-m-00000: it is missing")
        .says("other: no manifest lists it");
}

#[test]
fn rows_that_have_changed_in_the_table_are_shown_by_their_values() {
    let (database, workspace) = (Database::mariadb().with_rows(5000), Workspace::new());
    workspace.import(&database, "--table t --format parquet").succeeds();
    let verify = || workspace.run(&format!("verify {} --table t --format parquet -m 2", database.login()));
    database.execute("UPDATE t SET v = NULL WHERE id = 9");
    let wanted = "Extra in the files: [\"9\",\"0\"]\nMissing from the files: [\"9\",null]\n";
    assert_eq!(verify().fails_with("differs from the table").stdout, wanted);
    database.execute("UPDATE t SET v = 1");
    assert_eq!(verify().fails_with(" more differ").stdout.lines().count(), 21);
}

#[test]
fn appends_in_hdfs_are_verified_and_hadoop_takes_no_manifest_for_data() {
    let (hdfs, database, workspace) = (Hdfs::shared(), Database::sqlite().with_rows(4), Workspace::new());
    let folder = format!("{}/tmp/verified", hdfs.url());
    for filter in ["id<3", "id>2"] {
        workspace
            .import(&database, &format!("--table t -m 1 --where {filter} --target-dir {folder} --append"))
            .succeeds();
    }
    workspace.run(&format!("verify --target-dir {folder}")).succeeds().says("4 records");
    hdfs.fs(&format!("-getmerge /tmp/verified {}", workspace.path("all/merged").display())).succeeds();
    workspace.dataset("all").has_lines(super::lines(4));
}

#[test]
fn under_sqoops_name_the_manifests_stay_out_of_the_folder() {
    let (hdfs, database, workspace) = (Hdfs::shared(), Database::sqlite().with_rows(4), Workspace::new());
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ladle"), workspace.path("sqoop")).unwrap();
    let folder = format!("{}/tmp/by-sqoop", hdfs.url());
    let import = |flags: &str| {
        let line = format!("import {} --table t -m 1 --target-dir {folder} {flags}", database.login());
        Invocation::new(workspace.path("sqoop"), &line, &workspace.path("")).run()
    };
    for (flags, records) in [("--where id=1", 1), ("--where id=2 --append", 2), ("--delete-target-dir", 4)] {
        import(flags).succeeds();
        workspace.run(&format!("verify --target-dir {folder}")).succeeds().says(&format!(": {records} records"));
    }
    assert_eq!(hdfs.fs("-cat /tmp/by-sqoop/*").succeeds().stdout, "1,0\n2,0\n3,0\n4,0\n");
    database.execute("ALTER TABLE t DROP v");
    import("--append").fails_with("is gone");

    workspace.import(&database, "-D ladle.manifest.dir=shared --table t").succeeds();
    assert!(!workspace.path("t/.manifests").exists());
    workspace.run("verify -D ladle.manifest.dir=shared --target-dir t").succeeds();
}

#[test]
fn the_manifests_of_files_that_were_all_removed_count_no_more() {
    let (database, workspace) = (Database::sqlite().with_rows(4), Workspace::new());
    workspace.import(&database, "--table t").succeeds();
    workspace.tree("t").iter().for_each(|name| fs::remove_file(workspace.path("t").join(name)).unwrap());
    database.execute("ALTER TABLE t DROP v");
    workspace.import(&database, "--table t -m 1 --append").succeeds();
    workspace.run("verify --target-dir t").succeeds().says(": 4 records");
}

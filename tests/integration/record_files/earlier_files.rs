//! Files of an earlier Ladle, which have no index, no notes for Spark and Hive, and the newer label of a dictionary.

use crate::support::{Database, Workspace, tests_path};

/// The files have the first two rows.
const TABLE: &str = "CREATE TABLE t(id int PRIMARY KEY, digit numeric(1), born date, opens time, sent timestamptz);
    INSERT INTO t VALUES (1, 1, '0001-01-01', '12:30:00.000001', '1890-01-02 03:04:05.678901Z'),
      (2, NULL, NULL, NULL, NULL),
      (3, 3, '1000-01-01', '23:59:59.999999', '2024-07-01 00:00:00.5Z');
    CREATE TABLE u (LIKE t)";

#[test]
fn they_are_appended_to_merged_and_exported_with_their_types() {
    for format in ["parquet", "orc"] {
        let (database, workspace) = (Database::postgres(), Workspace::new());
        database.execute(TABLE);
        let earlier = std::fs::read(tests_path(&format!("integration/record_files/earlier/rows.{format}"))).unwrap();
        workspace.write(&format!("out/part-m-00000.{format}"), earlier);
        let run = |line: &str| workspace.ladle(line).env("TZ", "Asia/Tokyo").run();
        let login = database.login();
        run(&format!("import {login} --table t -m 1 --format {format} --target-dir out --append --where id=3"))
            .succeeds();
        run(&format!("import {login} --table t -m 1 --format {format} --target-dir new --where 'id > 1'")).succeeds();
        run("merge --new-data new --onto out --target-dir merged --merge-key id").succeeds();
        for folder in ["out", "merged"] {
            // This also compares the types of the files in the folder.
            assert_eq!(workspace.dataset(folder).records.len(), 3);
            run(&format!("export {login} --table u --export-dir {folder} --strict")).succeeds();
            assert_eq!(database.rows("TABLE u ORDER BY 1; TRUNCATE u"), database.rows("TABLE t ORDER BY 1"));
        }
    }
}

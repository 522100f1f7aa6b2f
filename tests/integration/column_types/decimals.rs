//! A number without a size in an import of one table.

use crate::support::{Database, Workspace, pyarrow};

fn amounts() -> Database {
    let database = Database::postgres();
    database.execute("CREATE TABLE t(id int PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 12.50), (2, 1 / 3.0)");
    database
}

/// The type of the column `v` in each file.
fn types_in(workspace: &Workspace, folder: &str) -> Vec<String> {
    let script =
        format!("import glob\nfor path in glob.glob('{folder}/part*'): print(pq.read_schema(path).field('v').type)");
    pyarrow(workspace, &script).lines().map(str::to_owned).collect()
}

#[test]
fn a_sum_is_a_decimal_in_each_format_with_types() {
    let (database, workspace) = (amounts(), Workspace::new());
    let query = "--query 'SELECT id, sum(v) v FROM t WHERE id = 1 AND $CONDITIONS GROUP BY id' --split-by id";
    for format in ["parquet", "orc", "avro", "csv"] {
        let import = format!("{query} --format {format} --target-dir {format}");
        workspace.import(&database, &import).succeeds();
        workspace.run(&format!("verify {} {import}", database.login())).succeeds();
    }
    let script = "import fastavro, glob, pyarrow.orc
[parquet], [orc], [avro], [csv] = [glob.glob(name + '/part*') for name in ('parquet', 'orc', 'avro', 'csv')]
rows = pq.read_table(parquet).to_pylist() + pyarrow.orc.read_table(orc).to_pylist() + list(fastavro.reader(open(avro, 'rb')))
print(*[repr(row['v']) for row in rows], open(csv).read().split()[1])";
    assert_eq!(pyarrow(&workspace, script), format!("{}1,12.50\n", "Decimal('12.5000000000') ".repeat(3)));
}

#[test]
fn the_decimal_fits_all_rows_and_stays_from_run_to_run() {
    let (database, workspace) = (amounts(), Workspace::new());
    let import = "--table t -m 1 --format parquet";
    workspace.import(&database, &format!("{import} --incremental append --check-column id --last-value 0")).succeeds();
    database.execute("DELETE FROM t WHERE id = 2");
    workspace.import(&database, &format!("{import} --delete-target-dir")).succeeds().never_says("first");
    workspace.run(&format!("verify {} {import}", database.login())).succeeds();
    workspace.import(&database, &format!("{import} --append")).succeeds();
    assert_eq!(types_in(&workspace, "t"), ["decimal128(38, 20)"; 2]);

    database.execute("UPDATE t SET v = 1e-25");
    workspace.import(&database, &format!("{import} --append")).fails_with("--accept rounding:v");
    workspace
        .run(&format!("import-all-tables {} -m 1 --format parquet --warehouse-dir all", database.login()))
        .succeeds();
    assert_eq!(types_in(&workspace, "all/t"), ["decimal128(38, 25)"]);
}

#[test]
fn a_folder_that_has_the_number_as_text_keeps_that() {
    let (database, workspace) = (amounts(), Workspace::new());
    database.execute("INSERT INTO t VALUES (3, 'NaN')");
    workspace.import(&database, "--table t -m 1 --format parquet").succeeds();
    let append = "--table t -m 1 --format parquet --append --where 'id = 1'";
    workspace.import(&database, append).succeeds();
    std::fs::remove_dir_all(workspace.path("t/.manifests")).unwrap();
    workspace.import(&database, append).succeeds();
    assert_eq!(types_in(&workspace, "t"), ["string"; 3]);
}

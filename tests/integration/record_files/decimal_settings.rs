//! Sqoop's settings that keep decimals in its Parquet and Avro.

use crate::support::{Database, Outcome, Workspace, pyarrow};

const TABLE: &str = "CREATE TABLE t(id int PRIMARY KEY, price numeric(6,2), free numeric);
    INSERT INTO t VALUES (1, -1.5, 2.25), (2, NULL, 128); CREATE TABLE u (LIKE t)";
const PARQUET: &str = "-D sqoop.parquet.logical_types.decimal.enable=true";
const AVRO: &str = "-D sqoop.avro.logical_types.decimal.enable=true";
const FORMATS: [(&str, &str); 2] = [(PARQUET, "--as-parquetfile"), (AVRO, "--as-avrodatafile")];

fn size(precision: &str, scale: &str) -> String {
    let prefix = "-D sqoop.avro.logical_types.decimal.default";
    format!("{prefix}.precision={precision} {prefix}.scale={scale}")
}

fn filled() -> (Database, Workspace) {
    let database = Database::postgres();
    database.execute(TABLE);
    (database, Workspace::new())
}

#[track_caller]
fn import(database: &Database, workspace: &Workspace, settings: &str, flags: &str) -> Outcome {
    workspace.run(&format!("import {settings} {} --table t -m 1 --target-dir out {flags}", database.login()))
}

#[test]
fn decimals_are_padded_verified_merged_and_exported() {
    for (switch, format) in FORMATS {
        let (database, workspace) = filled();
        let settings = format!("{switch} -D sqoop.avro.decimal_padding.enable=true {}", size("38", "4"));
        import(&database, &workspace, &settings, format).succeeds().never_says("no effect");
        assert_eq!(workspace.dataset("out").records, ["1|-1.50|2.2500", "2|None|128.0000"]);
        workspace
            .run(&format!("verify {settings} {} --table t --target-dir out {format}", database.login()))
            .succeeds();

        database.execute("INSERT INTO t VALUES (3, 0, 0.5)");
        import(&database, &workspace, &settings, &format!("{format} --append --where id=3")).succeeds();
        let rows = ["1|-1.50|2.2500", "2|None|128.0000", "3|0.00|0.5000"];
        assert_eq!(workspace.dataset("out").records, rows);
        workspace.run("merge --new-data out --onto out --target-dir merged --merge-key id").succeeds();
        assert_eq!(workspace.dataset("merged").records, rows);
        assert_eq!(workspace.dataset("merged").schema, workspace.dataset("out").schema);

        workspace.export(&database, "--table u --export-dir out").succeeds();
        assert_eq!(database.rows("SELECT count(*) FROM (TABLE t INTERSECT TABLE u) same"), ["3"]);
    }
}

#[test]
fn parquet_has_them_as_the_bytes_that_its_avro_schema_names() {
    let (database, workspace) = filled();
    import(&database, &workspace, PARQUET, "--as-parquetfile").succeeds();
    let found = pyarrow(
        &workspace,
        "import glob, json
file = pq.ParquetFile(glob.glob('out/*.parquet')[0])
print(*file.schema_arrow.types, file.schema.column(1).physical_type)
print(*json.loads(file.metadata.metadata[b'parquet.avro.schema'])['fields'][1]['type'][1].values())",
    );
    assert_eq!(found, "int32 decimal128(6, 2) string FIXED_LEN_BYTE_ARRAY\nbytes decimal 6 2\n");
}

#[test]
fn a_value_that_does_not_fit_stops_the_run() {
    for (switch, format) in FORMATS {
        let (database, workspace) = filled();
        let run = |precision, scale, flags: &str| {
            import(&database, &workspace, &format!("{switch} {}", size(precision, scale)), &format!("{format} {flags}"))
        };
        run("9", "1", "").fails_with("--accept rounding:free");
        run("4", "2", "--accept rounding").fails_with("\"128\" is not a valid decimal(4,2)");
        run("39", "2", "").fails_with("default.precision: there is no decimal(39,2)");
        run("9", "two", "").fails_with("default.scale: \"two\" is not a count of digits");
        assert_eq!(workspace.dataset("out").names, [""; 0]);
        run("9", "1", "--accept rounding:free").succeeds();
        assert_eq!(workspace.dataset("out").records, ["1|-1.50|2.3", "2|None|128.0"]);
        database.execute("UPDATE t SET free = 'NaN'");
        run("9", "1", "--delete-target-dir").fails_with("has no NaN in a decimal");
    }
}

#[test]
fn strings_stay_without_the_formats_own_switch_and_get_no_decimals_beside_them() {
    let (database, workspace) = filled();
    import(&database, &workspace, AVRO, "--as-parquetfile")
        .succeeds()
        .says("has no effect without sqoop.parquet.logical_types.decimal.enable=true, so decimals are strings");
    import(&database, &workspace, PARQUET, "--as-parquetfile --append")
        .fails_with("\"price\" was stored as text, and these settings make it decimal(6,2)");
    assert_eq!(workspace.dataset("out").schema, ["id: int32", "price: string", "free: string"]);
}

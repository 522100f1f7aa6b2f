//! A target never holds rows of two time zones.

use super::{ladle, listed, run_job, url};
use crate::support::{Database, Workspace};

fn source() -> Database {
    let source = Database::postgres();
    source.execute("CREATE TABLE t(id int PRIMARY KEY, at timestamptz); INSERT INTO t VALUES (1, '2024-01-01 20:00Z')");
    source
}

fn job(zone: &str, settings: &str) -> String {
    format!("time_zone: {zone}\ntables: {{t: {{watermark: id, incremental: append, {settings}}}}}")
}

#[test]
fn an_append_refuses_another_zone_only_where_its_rows_depend_on_it() {
    let (workspace, mariadb, postgres) = (Workspace::new(), Database::mariadb(), Database::postgres());
    for (target, settings, depends) in [
        ("./days", "mode: append, partition_by: [day(at)]", true),
        ("./local", "mode: append, types: {at: timestamp}", true),
        (&url(&mariadb), "mode: upsert", true),
        ("./instants", "mode: append", false),
        (&url(&postgres), "mode: append", false),
    ] {
        let source = source();
        run_job(&workspace, &source, target, &job("UTC", settings)).succeeds();
        source.execute("INSERT INTO t VALUES (2, '2024-01-01 20:00Z')");
        let run = run_job(&workspace, &source, target, &job("Asia/Tokyo", settings));
        if depends {
            run.fails_with("another time zone").says("`time_zone: UTC`");
            run_job(&workspace, &source, target, &job("Etc/UTC", settings)).succeeds();
        } else {
            run.succeeds();
        }
    }
}

#[test]
fn a_merge_writes_all_rows_in_the_new_zone() {
    let (workspace, source, mariadb) = (Workspace::new(), source(), Database::mariadb());
    for zone in ["UTC", "Asia/Tokyo"] {
        run_job(&workspace, &source, "./lake", &job(zone, "mode: merge, partition_by: [day(at)]")).succeeds();
        run_job(&workspace, &source, &url(&mariadb), &job(zone, "mode: merge")).succeeds();
    }
    assert_eq!(listed(&workspace, "lake/t"), ["at_day=2024-01-02"]);
    assert_eq!(mariadb.rows("SELECT hour(at) FROM t"), ["5"]);
}

#[test]
fn an_export_gives_local_times_the_zone_of_their_job() {
    let (workspace, source) = (Workspace::new(), source());
    for format in ["parquet", "orc", "csv"] {
        let settings = format!("types: {{at: timestamp}}, target: {{format: {format}}}");
        run_job(&workspace, &source, "./lake", &format!("time_zone: Asia/Tokyo\ntables: {{t: {{{settings}}}}}"))
            .succeeds();
        source.execute("DROP TABLE IF EXISTS u; CREATE TABLE u(LIKE t)");
        ladle(&workspace, &format!("export {} --table u --export-dir lake/t", source.login())).succeeds();
        assert_eq!(source.rows("TABLE u"), source.rows("TABLE t"), "{format}");
    }
}

#[test]
fn local_times_are_read_only_in_their_zone_and_so_is_a_copy_of_them() {
    let (workspace, source) = (Workspace::new(), source());
    run_job(&workspace, &source, "./lake", "time_zone: Asia/Tokyo\ntables: {t: {types: {at: timestamp}}}").succeeds();
    ladle(&workspace, "copy ./lake ./other").fails_with("`time_zone: Asia/Tokyo`");
    workspace.write("job.yaml", "source: {url: ./lake}\ntarget: {url: ./other}\ntime_zone: Asia/Tokyo");
    ladle(&workspace, "run job.yaml").succeeds();
    source.execute("CREATE TABLE u(LIKE t)");
    ladle(&workspace, &format!("export {} --table u --export-dir other/t", source.login())).succeeds();
    assert_eq!(source.rows("TABLE u"), source.rows("TABLE t"));
}

#[test]
fn a_dated_folder_takes_no_increments() {
    run_job(&Workspace::new(), &source(), "./lake/{date}", &job("UTC", "mode: append"))
        .fails_with("each new date would get all rows again");
}

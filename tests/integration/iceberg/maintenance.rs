//! A table stays healthy with no second tool.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::{ITEMS, Lake};

const MERGE: &str = "tables: {t: {mode: merge, watermark: at}}";

impl Lake {
    fn count_files(&self, ending: &str) -> usize {
        self.workspace.tree("lake/t").iter().filter(|name| name.ends_with(ending)).count()
    }
}

#[test]
fn many_small_merges_leave_few_files_deletes_manifests_and_snapshots() {
    for mode in ["copy-on-write", "merge-on-read"] {
        let lake = Lake::new(ITEMS);
        let settings = format!(
            "table_properties: {{write.merge.mode: {mode}, history.expire.max-snapshot-age-ms: 1, \
             history.expire.min-snapshots-to-keep: 2, write.metadata.previous-versions-max: 3}}"
        );
        for round in 1..=30 {
            lake.database.execute(&format!("UPDATE t SET name = 'round {round}', at = now() WHERE id = {}", 3 * round));
            lake.run(&settings, MERGE).succeeds().never_says("WARN");
        }
        lake.equals_its_source();
        assert_eq!(lake.operations("t").len(), 2);
        let counts = [".parquet", ".avro", ".metadata.json"].map(|ending| lake.count_files(ending));
        assert!(
            lake.data_files("t").len() <= 10 && counts[0] <= 16 && counts[1] <= 20 && counts[2] == 4,
            "{mode}: {counts:?}"
        );
        let empty = crate::support::Invocation::new("find", "lake -empty", &lake.workspace.path("")).run();
        assert_eq!(empty.succeeds().stdout, "");
    }
}

#[test]
fn a_table_that_ladle_does_not_manage_keeps_its_files_and_snapshots() {
    let lake = Lake::new(ITEMS);
    let properties = "--table-property ladle.managed=false --table-property history.expire.max-snapshot-age-ms=1";
    for id in 1..=12 {
        lake.import(&format!("--append --where 'id = {id}' {properties}")).succeeds();
    }
    assert_eq!((lake.operations("t"), lake.data_files("t").len()), (vec!["append".to_owned(); 12], 12));
    // Eight of its manifests were merged.
    assert_eq!(lake.rows("t").len(), 12);
}

#[test]
fn the_files_of_a_run_that_nobody_recovers_go_after_a_week_and_no_others() {
    let lake = Lake::new(ITEMS);
    lake.import("").succeeds();
    let used = lake.workspace.tree("lake/t/data");
    let prefix = &used[0][..used[0].rfind('-').unwrap()];
    let age = |name: &str, days: u64| {
        let time = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
        File::open(lake.workspace.path("lake/t").join(name)).unwrap().set_modified(time).unwrap();
    };
    let left = [
        (format!("data/{prefix}-dead/a.parquet"), 8, false),
        (format!("data/_{prefix}-dead"), 8, false),
        (format!("data/{prefix}-slow/a.parquet"), 8, true),
        (format!("data/_{prefix}-slow"), 1, true),
        ("data/ladle-00000000-ofanothertable/a.parquet".to_owned(), 8, true),
        (format!("metadata/{}-dead-m0.avro", &prefix["ladle-".len()..]), 8, false),
        ("metadata/00000000-of-spark-m0.avro".to_owned(), 8, true),
        ("data/of-spark.parquet".to_owned(), 8, true),
    ];
    for (name, days, _) in &left {
        lake.workspace.write(&format!("lake/t/{name}"), "x");
        age(name, *days);
    }
    used.iter().for_each(|name| age(&format!("data/{name}"), 30));
    lake.workspace.tree("lake/t/metadata").iter().for_each(|name| age(&format!("metadata/{name}"), 30));
    lake.import("--append --where 'id = 1'").succeeds().says("Removed 2 files");
    for (name, _, stays) in &left {
        assert_eq!(fs::exists(lake.workspace.path("lake/t").join(name)).unwrap(), *stays, "{name}");
    }
    assert_eq!(lake.rows("t").len(), 101);
}

//! Metastores with the rules of vendors' clusters.

use super::Scene;
use crate::support::{Database, Hive};

const ROWS: &str =
    "CREATE TABLE t AS SELECT n AS id, 'k' || n AS k FROM generate_series(1, 12) n; CREATE TABLE u (LIKE t)";
const IMPORT: &str = "-m 1 --hive-import --hive-table {h}";

#[test]
#[ignore = "run by `make test-stores`"]
fn where_managed_tables_must_be_transactional_a_new_one_is_external() {
    for hive in [Hive::strict_three(), Hive::cluster()] {
        let scene = Scene::on(hive, Database::postgres(), ROWS);
        let folder = hive.external_warehouse().join(&scene.name);
        // Only Hive may enter the managed warehouse of such a site.
        let elsewhere = format!("{IMPORT} --reject-dir {}/bad", folder.display());
        scene.import(&elsewhere).fails_with("rejected rows cannot be kept inside the target");
        scene.import(&format!("{IMPORT} --format orc")).succeeds();
        assert_eq!(scene.workspace.tree(folder.to_str().unwrap()).len(), 1);
        scene.ladle("create-hive-table", "--table t --hive-table {h}_empty").run().succeeds();

        // A drop takes the files along, as it would for a managed table.
        scene.import("-m 1 --hcatalog-table {h} --drop-and-create-hcatalog-table --where id=1").succeeds();
        scene.export("").succeeds();
        assert_eq!(scene.database.rows("TABLE u"), ["1|k1"]);
    }
}

#[test]
fn an_external_table_in_the_managed_warehouse_is_refused_before_a_row_is_read() {
    let scene = Scene::on_cluster(ROWS);
    let folder = format!("--external-table-dir {}/{{h}}", scene.hive.warehouse().display());
    scene
        .import(&format!("{IMPORT} {folder} --where '1 / (2 - id) > 0'"))
        .fails_with("allows no external table in its managed warehouse")
        .says("Give it a location outside");
}

#[test]
fn more_partitions_than_the_metastore_gives_at_once_are_loaded_and_read() {
    let scene = Scene::on_cluster(ROWS);
    scene.import(&format!("{IMPORT} --format parquet --hive-partition-key k")).succeeds();
    assert_eq!(scene.rows("SELECT * FROM {h} WHERE k = 'k12'"), ["12|k12"]);
    scene.export("").succeeds().says("Exported 12 records.");
    assert_eq!(scene.database.rows("TABLE t EXCEPT TABLE u"), [""; 0]);
}

//! Creates the table that several writers fill, under the rules that replication sets for new tables.

use super::server::is_any_on;
use crate::connectors::Console;
use crate::connectors::shared::sql::Table;
use crate::data::error::Result;

const MODEL: &str = "`ladle model`";
/// Not `AUTO_INCREMENT`: in one of its lock modes, a writer would wait for another's whole LOAD DATA.
const KEY: &str = "(`ladle key` BIGINT UNSIGNED NOT NULL DEFAULT (UUID_SHORT()) PRIMARY KEY)";

pub fn create(console: &mut dyn Console, stage: &Table, select: &str) -> Result<()> {
    let key = if is_any_on(console, &["sql_require_primary_key", "innodb_force_primary_key"])? { KEY } else { "" };
    if !is_any_on(console, &["enforce_gtid_consistency"])? {
        return console.run(&format!("CREATE TABLE {} {key} {select}", stage.sql));
    }
    // With GTIDs, MySQL before 8.0.21 creates only a temporary table from a query.
    console.run(&format!("CREATE TEMPORARY TABLE {MODEL} {key} {select}"))?;
    console.run(&format!("CREATE TABLE {} LIKE {MODEL}", stage.sql))
}

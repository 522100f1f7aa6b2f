//! Updates and upserts from a temporary table, in a few statements over all its rows.
//!
//! `ON DUPLICATE KEY UPDATE` is of no use here: it goes by any unique index, and by none where the key has none.

use std::sync::{Arc, Mutex};

use tracing::info;

use super::client::Client;
use crate::connectors::shared::sql::changes::{Keyed, count};
use crate::connectors::shared::sql::sent_rows::SentRows;
use crate::connectors::shared::sql::{Session, Table, text};
use crate::data::error::{Cause, Error, ErrorKind, Result};

/// Takes the rows in bulk.
pub const LOADED: &str = "`ladle load`";
/// The number of the last row of each key. No statement can open a temporary table twice, so this is one of its own.
const LATEST: &str = "`ladle latest`";
/// The numbers of the rows whose key the target has.
const MATCHED: &str = "`ladle matched`";
const NO_PARENT_ROW: u16 = 1452;

pub struct Changes {
    keyed: Keyed,
    table: Table,
    /// The quoted name of the column that numbers the rows.
    number: String,
    pub sent: Arc<Mutex<SentRows>>,
}

impl Changes {
    /// Makes the temporary tables. It gives `keyed` back where the server refuses them.
    pub fn new(client: &mut Client, table: &Table, keyed: Keyed, number: &str) -> Result<Result<Self, Keyed>> {
        let changes = Self { keyed, table: table.clone(), number: client.quote_name(number), sent: Arc::default() };
        match changes.create_tables(client) {
            Ok(()) => Ok(Ok(changes)),
            Err(error) if error.kind == ErrorKind::Database && !error.is_transient => {
                info!("The rows cannot go through a temporary table, which would be faster: {error}");
                Ok(Err(changes.keyed))
            }
            Err(error) => Err(error),
        }
    }

    pub fn drop_tables(client: &mut Client) -> Result<()> {
        client.run(&format!("DROP TEMPORARY TABLE IF EXISTS {LOADED}, {LATEST}, {MATCHED}"))
    }

    fn key(&self) -> String {
        self.keyed.each(&self.keyed.key, ", ", |name, _| name.to_owned())
    }

    fn create_tables(&self, client: &mut Client) -> Result<()> {
        let Self { keyed, table, number, .. } = self;
        // The outer join lets every column be NULL.
        let create = |index: &str| {
            format!(
                "CREATE TEMPORARY TABLE {LOADED} ({number} BIGINT NOT NULL DEFAULT 0 PRIMARY KEY{index}) \
                 SELECT t.{} FROM (SELECT 1) AS one LEFT JOIN {} AS t ON 1 = 0 LIMIT 0",
                keyed.names.join(", t."),
                table.sql
            )
        };
        // Without an index on either side, a join compares each row with each. Long text takes one only on its start.
        let mut indexes = Vec::new();
        if !self.is_key_indexed(client)? {
            indexes.push(self.key());
            indexes.extend(keyed.key.iter().map(|index| format!("{}(191)", keyed.names[*index])));
        }
        if !indexes.iter().any(|parts| client.rows(&create(&format!(", KEY ({parts})"))).is_ok()) {
            client.rows(&create(""))?;
        }
        for name in [LATEST, MATCHED] {
            client.rows(&format!("CREATE TEMPORARY TABLE {name} ({number} BIGINT PRIMARY KEY)"))?;
        }
        Ok(())
    }

    fn is_key_indexed(&self, client: &mut Client) -> Result<bool> {
        let parts = client.rows(&format!("SHOW KEYS FROM {}", self.table.sql))?;
        let is_in_key =
            |name: &str| self.keyed.key.iter().any(|index| self.keyed.names[*index] == client.quote_name(name));
        Ok(parts
            .chunk_by(|one, other| one[2] == other[2])
            .any(|index| index.iter().all(|part| is_in_key(text(part, 4)))))
    }

    /// The condition that the rows `t` and `s` have one key.
    fn matches(&self) -> String {
        self.keyed.each(&self.keyed.key, " AND ", |name, _| format!("t.{name} <=> s.{name}"))
    }

    /// Finds the last row of each key, and the rows that have a match. It counts those that an update passes over.
    pub fn survey(&self, client: &mut Client, rows: u64) -> Result<u64> {
        let number = &self.number;
        client.rows(&format!("INSERT INTO {LATEST} SELECT MAX({number}) FROM {LOADED} GROUP BY {}", self.key()))?;
        let matched = client.execute(
            format!(
                "INSERT INTO {MATCHED} SELECT DISTINCT s.{number} FROM {LOADED} AS s JOIN {} AS t ON {}",
                self.table.sql,
                self.matches()
            )
            .as_bytes(),
        )?;
        Ok(if self.keyed.inserts_the_rest { 0 } else { rows.saturating_sub(matched.affected_rows) })
    }

    /// Counts the unmatched rows for a scan. Only reads the target, and so locks none of its rows.
    pub fn count_unmatched(&self, client: &mut Client, rows: u64) -> Result<u64> {
        let matched = format!(
            "(SELECT DISTINCT s.{} FROM {LOADED} AS s JOIN {} AS t ON {}) AS matched",
            self.number,
            self.table.sql,
            self.matches()
        );
        count(client, &matched).map(|matched| rows.saturating_sub(matched))
    }

    /// Applies the rows `s` that meet `wanted`, and counts those that are skipped.
    pub fn apply(&self, client: &mut Client, wanted: &str) -> Result<u64> {
        match self.update(client, wanted) {
            // The parent may be among the new rows. The failed statement has undone itself.
            Err(Error { cause: Some(Cause::Server { number: NO_PARENT_ROW, .. }), .. })
                if self.keyed.inserts_the_rest =>
            {
                self.insert(client, wanted)?;
                self.update(client, wanted)
            }
            updated => {
                let skipped = updated?;
                self.insert(client, wanted)?;
                Ok(skipped)
            }
        }
    }

    /// The last row `s` of each key, beside its number `m` if the target has the key.
    fn latest(&self) -> String {
        let number = &self.number;
        format!(
            "{LATEST} AS l JOIN {LOADED} AS s ON s.{number} = l.{number} LEFT JOIN {MATCHED} AS m ON m.{number} = l.{number}"
        )
    }

    /// Gives the number of rows that a trigger has kept as they were.
    fn update(&self, client: &mut Client, wanted: &str) -> Result<u64> {
        let Self { keyed, number, .. } = self;
        if keyed.others.is_empty() {
            return Ok(0);
        }
        let pairs = format!("{} JOIN {} AS t ON {}", self.latest(), self.table.sql, self.matches());
        let chosen = format!("m.{number} IS NOT NULL AND {wanted}");
        // Triggers are hidden from a user who may not make any, so every table is taken to have one.
        let same = keyed.each(&keyed.others, " AND ", |name, _| format!("t.{name} <=> s.{name}"));
        let differing = count(client, &format!("{pairs} WHERE {chosen} AND NOT ({same}) LOCK IN SHARE MODE"))?;
        let set = keyed.each(&keyed.others, ", ", |name, _| format!("t.{name} = s.{name}"));
        let outcome = client.execute_strictly(format!("UPDATE {pairs} SET {set} WHERE {chosen}").as_bytes())?;
        Ok(differing.saturating_sub(outcome.affected_rows))
    }

    fn insert(&self, client: &mut Client, wanted: &str) -> Result<()> {
        let Self { keyed, number, .. } = self;
        if !keyed.inserts_the_rest {
            return Ok(());
        }
        let insert = format!(
            "INSERT INTO {} ({}) SELECT s.{} FROM {} WHERE m.{number} IS NULL AND {wanted} ORDER BY l.{number}",
            self.table.sql,
            keyed.names.join(", "),
            keyed.names.join(", s."),
            self.latest()
        );
        client.execute_strictly(insert.as_bytes())?;
        Ok(())
    }
}

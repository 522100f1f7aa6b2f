//! What the catalogue says about a table that is to be read, together with its partitions and children.

use std::collections::HashMap;

use crate::connectors::shared::sql::selection::Selection;
use crate::connectors::shared::sql::{Row, Session, Table, splits, text};
use crate::data::error::Result;

/// Below this, a table with a key is cut by it, into the files that Sqoop would write.
const FEW_PAGES: u64 = 128;
/// Scans by a range of row addresses came with PostgreSQL 14. The compressed chunks of TimescaleDB refuse them.
const RELATIONS: &str = "SELECT relkind, relhassubclass, has_table_privilege(oid, 'SELECT'),
       CASE WHEN current_setting('server_version_num')::int >= 140000
         AND (SELECT amname FROM pg_catalog.pg_am a WHERE a.oid = relam) = 'heap'
         AND NOT (relhassubclass AND EXISTS (SELECT 1 FROM pg_catalog.pg_extension WHERE extname = 'timescaledb'))
       THEN pg_relation_size(oid) / current_setting('block_size')::int END,
       greatest(reltuples, 0)::int8, pg_table_size(oid),
       (SELECT attname FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum =
         (SELECT indkey[0] FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisprimary)),
       pg_relation_size(oid) - relpages::int8 * current_setting('block_size')::int, oid
     FROM pg_catalog.pg_class c";

struct Relation {
    kind: String,
    has_children: bool,
    is_readable: bool,
    pages: Option<u64>,
    estimated_rows: u64,
    bytes: Option<u64>,
    key: Option<String>,
    /// What it has gained since the planner's statistics were gathered.
    new_bytes: u64,
}

impl Relation {
    fn new(row: &Row) -> Self {
        let is_stored = matches!(text(row, 0), "r" | "m");
        let size = |index| if is_stored { text(row, index).parse().ok() } else { None };
        Self {
            kind: text(row, 0).to_owned(),
            has_children: text(row, 1) == "t",
            is_readable: text(row, 2) == "t",
            pages: size(3),
            estimated_rows: text(row, 4).parse().unwrap_or_default(),
            bytes: size(5),
            key: row.get(6).cloned().flatten(),
            new_bytes: size(7).unwrap_or_default(),
        }
    }
}

#[derive(Clone, Default)]
pub struct TableFacts {
    is_lockable: bool,
    has_children: bool,
    /// The size of a table that can be read by ranges of pages. One range applies to each partition or child alike.
    pages: Option<u64>,
    pub estimated_rows: u64,
    pub key: Option<String>,
    /// The table's size with its long values, which lie outside its pages.
    pub bytes: Option<u64>,
    pub has_outgrown_statistics: bool,
}

impl TableFacts {
    pub fn of(session: &mut dyn Session, table: &Table) -> Result<Self> {
        let id = format!("{}::regclass::oid", session.quote_text(&table.sql));
        let own = Relation::new(&session.first_row(&format!("{RELATIONS} WHERE oid = {id}"))?);
        // Planning this takes longer than reading a small table.
        let descendants = format!(
            "WITH RECURSIVE family(id) AS (
               SELECT {id} UNION SELECT inhrelid FROM pg_catalog.pg_inherits, family WHERE inhparent = id)
             {RELATIONS} WHERE oid IN (TABLE family) AND oid <> {id}"
        );
        let descendants = if own.has_children { session.rows(&descendants)? } else { Vec::new() };
        Ok(Self::of_family(&own, &Vec::from_iter(descendants.iter().map(Relation::new))))
    }

    /// By id, those of these tables that this user may read whole, and that have neither children nor policies.
    pub fn of_plain_tables(session: &mut dyn Session, ids: &[&str]) -> Result<HashMap<String, Self>> {
        let rows = session.rows(&format!(
            "{RELATIONS} WHERE oid = ANY({}::oid[])
               AND relkind = 'r' AND NOT relhassubclass AND NOT relrowsecurity AND has_table_privilege(oid, 'SELECT')",
            session.quote_text(&format!("{{{}}}", ids.join(",")))
        ))?;
        Ok(rows.iter().map(|row| (text(row, 8).to_owned(), Self::of_family(&Relation::new(row), &[]))).collect())
    }

    fn of_family(own: &Relation, descendants: &[Relation]) -> Self {
        let parts = || descendants.iter().chain([own]).filter(|relation| relation.kind != "p");
        let pages = parts().try_fold(0, |most, part| Some(part.pages?.max(most)));
        let bytes: Option<u64> = parts().map(|part| part.bytes).sum();
        let new_bytes: u64 = parts().map(|part| part.new_bytes).sum();
        Self {
            is_lockable: own.is_readable && matches!(own.kind.as_str(), "r" | "p"),
            has_children: own.has_children,
            pages: if own.is_readable { pages } else { None },
            estimated_rows: parts().map(|part| part.estimated_rows).sum(),
            bytes,
            has_outgrown_statistics: bytes.is_some_and(|bytes| new_bytes > bytes / 4),
            key: own.key.clone(),
        }
    }

    /// The quoted name of the table, if it is a plain or partitioned one that this user may lock.
    pub fn name_to_lock(&self, selection: &Selection) -> Option<String> {
        if self.is_lockable { Some(selection.table()?.sql.clone()) } else { None }
    }

    /// Whether reading `selection` reads no other table than its own.
    pub fn stands_alone(&self, selection: &Selection) -> bool {
        self.is_lockable && !self.has_children && matches!(selection, Selection::Table { filter: None, .. })
    }

    /// The conditions of up to `wanted` splits that each read their own pages. They hold only within one snapshot.
    pub fn page_ranges(&self, wanted: usize) -> Option<Vec<String>> {
        let pages = self.pages?;
        if pages < FEW_PAGES && self.key.is_some() {
            return None;
        }
        let wanted = wanted.min(pages.max(1) as usize);
        let cuts = splits::integer_cuts(0, pages.into(), wanted);
        Some(splits::ranges(&cuts, |operator, page| format!("ctid {operator} '({page},0)'::tid")))
    }
}

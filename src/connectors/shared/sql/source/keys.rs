//! The keys of one table of a shared snapshot, for a merge to compare with its target's.

use std::sync::Arc;

use super::pool::{Pool, PooledReader};
use super::reader::OpenTable;
use super::{Driver, chosen};
use crate::connectors::shared::sql::Session;
use crate::connectors::shared::sql::increment::Tracking;
use crate::connectors::shared::sql::key_sums::{WholeKey, can_be_summed};
use crate::connectors::shared::sql::selection::ALL_ROWS;
use crate::connectors::{Environment, Reading};
use crate::data::error::Result;
use crate::data::key_ranges::{KeyRanges, KeySums, Suspects};
use crate::data::schema::{Column, find_column};

pub fn sums<D: Driver>(pool: &Pool<D>, table: &OpenTable<D>, key: &[Column]) -> Result<Option<(KeyRanges, KeySums)>> {
    // A hashed column is text here, whatever it is in the database.
    if table.all_rows.table().is_none() || !key.iter().all(|column| can_be_summed(column.kind)) {
        return Ok(None);
    }
    pool.with_connection(|connection| {
        let names = key.iter().map(|column| column.name.as_str());
        let Some(whole) = WholeKey::of(connection, names, &table.all_rows.relation(ALL_ROWS))? else { return Ok(None) };
        let Some(span) = whole.span(connection, &key[0].name)? else { return Ok(None) };
        let ranges = KeyRanges::new(span, key.len(), || uuid::Uuid::new_v4().as_u64_pair().0);
        Ok(whole.sums(connection, &ranges)?.map(|sums| (ranges, sums)))
    })
}

pub fn reading<D: Driver>(
    pool: &Arc<Pool<D>>,
    table: &OpenTable<D>,
    key: &[Column],
    suspects: &Suspects,
    environment: &Environment,
) -> Result<Reading> {
    let OpenTable { driver, scan, all_rows, .. } = table;
    let find = |column: &Column| find_column(&scan.columns, &column.name, &all_rows.title());
    let mut delivered = key.iter().map(find).collect::<Result<Vec<_>>>()?;
    // A query that runs as it is gives all its columns.
    let mut read = Vec::from_iter(0..scan.columns.len());
    if scan.select_list.is_some() {
        read = chosen(&read, &delivered);
        delivered = Vec::from_iter(0..read.len());
    }
    let condition = suspects.condition(&pool.with_connection(|connection| Ok(connection.quote_name(&key[0].name)))?);
    let scan = scan.projected(driver.as_ref(), all_rows, &read);
    let splits = vec![scan.statement(&condition)];
    let table = Arc::new(OpenTable {
        driver: Arc::clone(driver),
        scan,
        conditions: vec![condition],
        delivered,
        all_rows: all_rows.clone(),
        tracking: Tracking::default(),
        late_split: None,
        ahead: None,
    });
    let reader = PooledReader { pool: Arc::clone(pool), table, environment: environment.clone(), keys: None };
    Ok(Reading { splits, readers: vec![Box::new(reader)], ..Reading::default() })
}

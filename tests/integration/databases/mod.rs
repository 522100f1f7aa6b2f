//! Database servers as sites run them: other versions and relatives, poolers, strict settings and few grants.

mod certificates;
mod mysql_procedures;
mod mysql_readers;
mod mysql_settings;
mod pooler;
mod postgres_settings;
mod relatives;

fn lines(rows: usize) -> impl Iterator<Item = String> {
    (1..=rows).map(|id| format!("{id},0"))
}

//! Database servers as sites run them: other versions and relatives, poolers, strict settings and few grants.

mod certificates;
mod mysql_procedures;
mod mysql_readers;
mod mysql_settings;
mod pooler;
mod postgres_settings;
mod relatives;

use crate::support::lines;

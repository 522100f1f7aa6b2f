//! How many connections read a table when the user has not said.

use std::num::NonZeroU16;

use crate::connectors::{RunOptions, Wanted};
use crate::job::{DEFAULT_MAPPERS, Parallelism, SMALL_TABLE_BYTES};

/// Less is read before another connection has logged in.
const BYTES_FOR_A_READER: u64 = 4 << 20;
/// The database has other work, too.
const MOST_READERS: u64 = 8;

/// Chooses the counts if the run leaves them open. It never gets fewer files than Sqoop would write.
pub fn suited_to(table_bytes: Option<u64>, wanted: &Wanted, options: &RunOptions) -> Parallelism {
    if wanted.keeps_small_tables_whole && table_bytes.is_some_and(|bytes| bytes < SMALL_TABLE_BYTES) {
        return Parallelism { splits: NonZeroU16::MIN, connections: NonZeroU16::MIN, ..options.parallelism };
    }
    let is_open = options.parallelism.is_automatic && !options.is_on_yarn() && !options.safeguards.resume;
    if is_open && let Some(bytes) = table_bytes {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        return counts(bytes, cores as u64, wanted.allows_more_splits);
    }
    options.parallelism
}

/// The database does most of the work for each row, so a core keeps two connections busy.
fn counts(bytes: u64, cores: u64, may_add_files: bool) -> Parallelism {
    let most = if may_add_files { MOST_READERS } else { DEFAULT_MAPPERS.get().into() };
    // A power of two, so that each has as many splits as the others.
    let readers = 1 << (bytes / BYTES_FOR_A_READER).clamp(1, most.min(2 * cores)).ilog2();
    let connections = NonZeroU16::new(readers).unwrap_or(NonZeroU16::MIN);
    Parallelism { splits: connections.max(DEFAULT_MAPPERS), connections, ..Parallelism::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_follow_the_table_and_the_machine_and_sqoops_files_stay_four() {
        let both = |(mib, cores, may_add_files): (u64, _, _)| {
            let Parallelism { splits, connections, .. } = counts(mib << 20, cores, may_add_files);
            (splits.get(), connections.get())
        };
        let cases = [(0, 64, true), (13, 64, true), (900, 1, true), (900, 3, true), (900, 64, true), (900, 64, false)];
        assert_eq!(cases.map(both), [(4, 1), (4, 2), (4, 2), (4, 4), (8, 8), (4, 4)]);
    }
}

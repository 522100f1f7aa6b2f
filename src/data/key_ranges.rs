//! Tells which ranges of a key of whole numbers differ between two tables, without moving the keys.
//!
//! Each side sums up a hash of its keys for each range. The hash uses only `+`, `*` and `%` within 64 bits, so every
//! database computes what [`KeyRanges::add`] does. Its factors are random, so no difference hides from two runs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

const RANGES: i128 = 256;
/// Primes below 2^31, so that the product of two remainders fits.
const MODULUS: i64 = 2_147_483_647;
const LAST_MODULUS: i64 = 2_147_483_629;
/// A factor multiplies less than 2^33.
const FACTOR_BITS: u32 = 29;

/// Ranges of the key's first column, between the source's lowest value and its highest.
pub struct KeyRanges {
    lowest: i64,
    highest: i64,
    width: i64,
    start: i64,
    /// One for each column of the key.
    factors: Vec<i64>,
}

/// By the range's value that is nearest to zero. `None` has the keys outside all ranges, and NULL.
pub type KeySums = BTreeMap<Option<i64>, KeySum>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct KeySum {
    pub rows: u64,
    pub hashes: u128,
}

/// The rows among which a target may have some that its source has deleted, by the key's first column.
#[derive(Debug, Clone, PartialEq)]
pub enum Suspects {
    All,
    /// The ranges ascend, and `known` spans the source's keys. Any row outside that is a suspect too.
    Within {
        ranges: Vec<RangeInclusive<i64>>,
        known: RangeInclusive<i64>,
    },
}

impl KeyRanges {
    pub fn new(known: RangeInclusive<i64>, columns: usize, mut random: impl FnMut() -> u64) -> Self {
        let (lowest, highest) = known.into_inner();
        let width = ((i128::from(highest) - i128::from(lowest)) / RANGES + 1) as i64;
        let mut factor = || (random() >> (u64::BITS - FACTOR_BITS)).cast_signed() | 1;
        Self { lowest, highest, width, start: factor(), factors: (0..columns).map(|_| factor()).collect() }
    }

    /// Gives each range's label, rows and hashes. `key` has SQL for each column as a signed number.
    pub fn statement(&self, key: &[String], relation: &str) -> String {
        let Self { lowest, highest, width, .. } = self;
        let first = &key[0];
        let label = format!("CASE WHEN {first} BETWEEN {lowest} AND {highest} THEN {first} - {first} % {width} END");
        let mut hash = self.start.to_string();
        for (column, factor) in key.iter().zip(&self.factors) {
            hash = format!("({column} % {MODULUS} + {} + {hash}) * {factor} % {MODULUS}", 2 * MODULUS);
        }
        format!(
            "SELECT r, COUNT(*), SUM(h * h % {LAST_MODULUS}) FROM (SELECT r, h * h % {MODULUS} AS h FROM \
             (SELECT {label} AS r, {hash} AS h FROM {relation}\n) AS hashed) AS squared GROUP BY r"
        )
    }

    /// What [`Self::statement`] does with one row.
    pub fn add(&self, sums: &mut KeySums, key: &[Option<i64>]) {
        let first = key[0].filter(|first| (self.lowest..=self.highest).contains(first));
        let sum = sums.entry(first.map(|first| first - first % self.width)).or_default();
        sum.rows += 1;
        let mut hash = self.start;
        for (value, factor) in key.iter().zip(&self.factors) {
            let Some(value) = value else { return };
            hash = (value % MODULUS + 2 * MODULUS + hash) * factor % MODULUS;
        }
        // Sums of a linear hash would be equal for 1 and 4, and for 2 and 3.
        let squared = hash * hash % MODULUS;
        sum.hashes += u128::from((squared * squared % LAST_MODULUS).cast_unsigned());
    }

    /// `None` if the source has every key of the target.
    pub fn suspects(&self, source: &KeySums, target: &KeySums) -> Option<Suspects> {
        let mut differing = target.iter().filter(|(label, sum)| source.get(label) != Some(sum)).peekable();
        differing.peek()?;
        let mut ranges: Vec<RangeInclusive<i64>> = Vec::new();
        for label in differing.filter_map(|(label, _)| *label) {
            // `%` rounds towards zero, so the range of 0 reaches to both sides.
            let start = if label <= 0 { label.saturating_sub(self.width - 1) } else { label };
            let end = if label >= 0 { label.saturating_add(self.width - 1) } else { label };
            let touching = ranges.pop_if(|last| *last.end() == start.saturating_sub(1));
            let start = touching.map_or(start.max(self.lowest), |last| *last.start());
            ranges.push(start..=end.min(self.highest));
        }
        Some(Suspects::Within { ranges, known: self.lowest..=self.highest })
    }
}

impl Suspects {
    pub fn contains(&self, first: Option<i64>) -> bool {
        let (Self::Within { ranges, known }, Some(first)) = (self, first) else { return true };
        let nearest = ranges.get(ranges.partition_point(|range| *range.end() < first));
        !known.contains(&first) || nearest.is_some_and(|range| range.contains(&first))
    }

    /// The same in SQL.
    pub fn condition(&self, first: &str) -> String {
        let Self::Within { ranges, known } = self else { return "1 = 1".to_owned() };
        let mut choices = vec![format!("{first} IS NULL OR {first} < {} OR {first} > {}", known.start(), known.end())];
        choices.extend(ranges.iter().map(|range| format!("{first} BETWEEN {} AND {}", range.start(), range.end())));
        format!("({})", choices.join(" OR "))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn sums(ranges: &KeyRanges, keys: &BTreeSet<[i64; 2]>) -> KeySums {
        let mut sums = KeySums::new();
        keys.iter().for_each(|key| ranges.add(&mut sums, &key.map(Some)));
        sums
    }

    #[test]
    fn every_deleted_key_is_a_suspect_and_few_others_are() {
        for (seed, span) in [(1, 0..=5000), (2, -3000..=3000), (3, i64::MIN..=i64::MAX), (4, -9000..=-1)] {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut key = || [random.i64(span.clone()), random.i64(..)];
            let mut target: BTreeSet<_> = (0..5000).map(|_| key()).collect();
            let mut source = target.clone();
            source.extend([[*span.start(), 0], [*span.end(), 0]]);
            let mut seeded = fastrand::Rng::with_seed(seed);
            let ranges = KeyRanges::new(span.clone(), 2, || seeded.u64(..));
            assert_eq!(ranges.suspects(&sums(&ranges, &source), &sums(&ranges, &source)), None);

            let deleted: Vec<_> = (0..10).map(|_| key()).collect();
            target.extend(&deleted);
            let suspects = ranges.suspects(&sums(&ranges, &source), &sums(&ranges, &target)).unwrap();
            assert!(deleted.iter().all(|key| suspects.contains(Some(key[0]))), "seed {seed}");
            assert!(target.iter().filter(|key| suspects.contains(Some(key[0]))).count() < 500, "seed {seed}");
        }
    }

    #[test]
    fn keys_with_equal_sums_and_equal_sums_of_squares_differ() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ranges = KeyRanges::new(0..=1 << 20, 2, || random.u64(..));
            let [one, other] = [[1, 5, 6], [2, 3, 7]].map(|keys| sums(&ranges, &keys.map(|key| [key, 0]).into()));
            assert!(ranges.suspects(&one, &other).is_some(), "seed {seed}");
        }
    }

    #[test]
    fn sql_gives_the_same_sums_and_suspects() {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        database.execute_batch("CREATE TABLE t(a int, b int); INSERT INTO t VALUES (NULL, 1)").unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let ranges = KeyRanges::new(-700..=900, 2, || random.u64(..));
        let mut wanted = KeySums::new();
        ranges.add(&mut wanted, &[None, Some(1)]);
        let keys: Vec<_> = (0..2000).map(|_| [random.i64(-1000..1000), random.i64(..)]).collect();
        for key in &keys {
            database.execute("INSERT INTO t VALUES (?, ?)", *key).unwrap();
            ranges.add(&mut wanted, &key.map(Some));
        }
        let mut statement = database.prepare(&ranges.statement(&["a".into(), "b".into()], "t")).unwrap();
        let sum = |row: &rusqlite::Row| {
            Ok((row.get(0)?, KeySum { rows: row.get::<_, i64>(1)? as u64, hashes: row.get::<_, i64>(2)? as u128 }))
        };
        assert_eq!(statement.query_map([], sum).unwrap().collect::<Result<KeySums, _>>().unwrap(), wanted);

        let mut fewer = wanted.clone();
        fewer.retain(|_, _| random.bool());
        let suspects = ranges.suspects(&fewer, &wanted).unwrap();
        let count = format!("SELECT count(a) FROM t WHERE {}", suspects.condition("a"));
        let in_sql: i64 = database.query_row(&count, [], |row| row.get(0)).unwrap();
        assert_eq!(in_sql as usize, keys.iter().filter(|key| suspects.contains(Some(key[0]))).count());
    }
}

//! Holds a run to its limits on rows and bytes a second.

use std::num::NonZeroU64;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::job::safeguards::Safeguards;

pub struct Throttle {
    limits: [Option<NonZeroU64>; 2],
    /// When all that has passed is paid for. Idle time earns nothing, so no burst follows a slow start.
    paid_until: Mutex<Instant>,
}

impl Throttle {
    pub fn new(safeguards: &Safeguards) -> Self {
        Self {
            limits: [safeguards.max_rows_per_second, safeguards.max_bytes_per_second],
            paid_until: Instant::now().into(),
        }
    }

    /// How long its reader must wait. `None` without a limit.
    pub fn debt(&self, batch: &Batch, now: Instant) -> Option<Duration> {
        let bytes =
            || batch.arrays.iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or_default()).sum();
        let cost = |amount: usize, limit: NonZeroU64| Duration::from_secs_f64(amount as f64 / limit.get() as f64);
        let cost = self.limits[0]
            .map(|limit| cost(batch.rows, limit))
            .max(self.limits[1].map(|limit| cost(bytes(), limit)))?;
        let mut paid_until = lock(&self.paid_until);
        *paid_until = (*paid_until + cost).max(now);
        Some(*paid_until - now)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::data::batch::Origin;

    #[test]
    fn the_stricter_limit_sets_the_pace_and_idle_time_earns_nothing() {
        let batch = Batch {
            arrays: vec![Arc::new(arrow_array::Int64Array::from(vec![0; 100]))],
            rows: 100,
            origin: Origin::rows(&"".into(), 0),
        };
        for (rows, bytes, seconds) in [(50, 0, 2), (0, 200, 4), (100, 400, 2)] {
            let limits = Safeguards {
                max_rows_per_second: NonZeroU64::new(rows),
                max_bytes_per_second: NonZeroU64::new(bytes),
                ..Safeguards::default()
            };
            let throttle = Throttle::new(&limits);
            let start = *lock(&throttle.paid_until);
            let debts = [0, 0, 100, 100]
                .map(|later| throttle.debt(&batch, start + Duration::from_secs(later)).unwrap().as_secs());
            assert_eq!(debts, [seconds, 2 * seconds, 0, seconds]);
        }
    }
}

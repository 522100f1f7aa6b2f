//! Holds a run to its limits on rows and bytes a second.

use std::num::NonZeroU64;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::data::batch::Batch;
use crate::data::control::lock;
use crate::job::safeguards::Safeguards;

pub struct Throttle {
    rows_per_second: Option<NonZeroU64>,
    bytes_per_second: Option<NonZeroU64>,
    /// The time by which the limits allow all batches so far. Idle time earns nothing, so no burst follows a slow start.
    allowed_at: Arc<Mutex<Instant>>,
}

impl Throttle {
    pub fn new(safeguards: &Safeguards, shared_pace: Option<Arc<Mutex<Instant>>>) -> Self {
        Self {
            rows_per_second: safeguards.max_rows_per_second,
            bytes_per_second: safeguards.max_bytes_per_second,
            allowed_at: shared_pace.unwrap_or_else(|| Arc::new(Instant::now().into())),
        }
    }

    /// How long the reader of this batch must wait. `None` without a limit.
    pub fn delay_after(&self, batch: &Batch, now: Instant) -> Option<Duration> {
        let bytes =
            || batch.arrays.iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or_default()).sum();
        let cost = |amount: usize, limit: NonZeroU64| Duration::from_secs_f64(amount as f64 / limit.get() as f64);
        let cost = self
            .rows_per_second
            .map(|limit| cost(batch.rows, limit))
            .max(self.bytes_per_second.map(|limit| cost(bytes(), limit)))?;
        let mut allowed_at = lock(&self.allowed_at);
        *allowed_at = (*allowed_at + cost).max(now);
        Some(*allowed_at - now)
    }
}

#[cfg(test)]
mod tests {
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
            let throttle = Throttle::new(&limits, None);
            let start = *lock(&throttle.allowed_at);
            let delays = [0, 0, 100, 100]
                .map(|later| throttle.delay_after(&batch, start + Duration::from_secs(later)).unwrap().as_secs());
            assert_eq!(delays, [seconds, 2 * seconds, 0, seconds]);
        }
    }
}

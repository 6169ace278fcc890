//! Reports the limits that are reached.

use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::sync::lock;

/// The least time between two warnings about one limit.
const QUIET_TIME: Duration = Duration::from_secs(10);

/// For each limit: when it was last logged, and how often it has been reached since.
static WARNINGS: Mutex<BTreeMap<&str, (Option<Instant>, u64)>> = Mutex::new(BTreeMap::new());

/// Logs and counts a refusal at `limit`, which is one of those in `metrics::LIMITS`.
pub fn at_limit(limit: &'static str) {
    #[cfg(feature = "metrics")]
    super::metrics::count_refusal(limit);
    // In a browser there is no `Instant`.
    if tracing::enabled!(tracing::Level::WARN)
        && !cfg!(target_os = "unknown")
        && let Some(times) = times_to_report(limit, Instant::now())
    {
        tracing::warn!(limit, times, "a limit was reached");
    }
}

fn times_to_report(limit: &'static str, now: Instant) -> Option<u64> {
    let mut warnings = lock(&WARNINGS);
    let (logged, times) = warnings.entry(limit).or_default();
    *times += 1;
    if logged.is_some_and(|logged| now - logged < QUIET_TIME) {
        return None;
    }
    *logged = Some(now);
    Some(std::mem::take(times))
}

#[cfg(test)]
#[test]
fn a_limit_is_reported_once_in_its_quiet_time() {
    let start = Instant::now();
    let at = |seconds| times_to_report("a limit", start + Duration::from_secs(seconds));
    assert_eq!([0, 1, 9, 10, 11].map(at), [Some(1), None, None, Some(3), None]);
}

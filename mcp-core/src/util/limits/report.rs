//! Logs and counts the requests that are refused at a limit.

use std::{
    collections::BTreeMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::util::lock;

/// The shortest time between two warnings about the same limit.
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// For each limit: when it was last logged, and how often it has been reached since.
static WARNINGS: Mutex<BTreeMap<&str, (Option<Instant>, u64)>> = Mutex::new(BTreeMap::new());

/// Logs and counts a refusal at `limit`.
pub fn at_limit(limit: &'static str) {
    #[cfg(feature = "metrics")]
    counter::count(limit);
    // `Instant::now` panics in a browser, whose `target_os` is `unknown`.
    if tracing::enabled!(tracing::Level::WARN)
        && !cfg!(target_os = "unknown")
        && let Some(times) = times_to_report(limit, Instant::now())
    {
        tracing::warn!(target: "mcp::limit", limit, times, "a limit was reached");
    }
}

#[cfg(feature = "metrics")]
pub(super) mod counter {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use metrics::{counter, describe_counter};

    const REFUSALS: &str = "mcp_server_limit_refusals_total";
    /// The values of the `limit` label: fields of `Limits`, and the two limiting middlewares.
    const LIMITS: [&str; 18] = [
        "blocked_threads",
        "body_time",
        "calls",
        "concurrency",
        "connections",
        "held_bytes",
        "json_values",
        "list_bytes",
        "message_bytes",
        "rate",
        "reply_bytes",
        "rounds",
        "session_bytes",
        "sessions",
        "subscription_bytes",
        "task_bytes",
        "tasks",
        "unread_bytes",
    ];

    static IS_COUNTING: AtomicBool = AtomicBool::new(false);

    pub(crate) fn start_counting_refusals() {
        describe_counter!(REFUSALS, "Requests that were refused at a limit.");
        // Prometheus's `rate` misses the first event of a series unless the series starts at zero.
        let _at_zero = LIMITS.map(|limit| counter!(REFUSALS, "limit" => limit));
        IS_COUNTING.store(true, Relaxed);
    }

    pub(super) fn count(limit: &'static str) {
        debug_assert!(LIMITS.contains(&limit), "`{limit}` is missing from `LIMITS`");
        if IS_COUNTING.load(Relaxed) {
            counter!(REFUSALS, "limit" => limit).increment(1);
        }
    }
}

/// Counts a refusal. If a warning is due, returns the number of refusals since the last one.
fn times_to_report(limit: &'static str, now: Instant) -> Option<u64> {
    let mut warnings = lock(&WARNINGS);
    let (logged, times) = warnings.entry(limit).or_default();
    *times += 1;
    if logged.is_some_and(|logged| now - logged < WARNING_INTERVAL) {
        return None;
    }
    *logged = Some(now);
    Some(std::mem::take(times))
}

#[cfg(test)]
#[test]
fn a_limit_is_reported_once_per_interval() {
    let start = Instant::now();
    let at = |seconds| times_to_report("a limit", start + Duration::from_secs(seconds));
    assert_eq!([0, 1, 9, 10, 11].map(at), [Some(1), None, None, Some(3), None]);
}

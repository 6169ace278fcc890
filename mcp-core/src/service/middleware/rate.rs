//! A bound on each caller's requests over time.

use std::{
    fmt,
    num::NonZeroU32,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use governor::{
    Quota, RateLimiter, clock::Clock, middleware::NoOpMiddleware, state::keyed::HashMapStateStore,
};

use super::{Middleware, Next, is_upkeep};
use crate::{
    protocol::{Reply, Request, RpcError},
    service::Context,
    util::{Stopwatch, at_limit},
};

/// With fewer callers than this, those who have used nothing are not looked for.
const FEW_CALLERS: usize = 1024;
/// `governor` counts nanoseconds in 64 bits.
const LONGEST_PERIOD: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// Limits how often each [`Caller`](crate::Caller) makes a request. Clones share the counts.
///
/// One more gets the error [`RpcError::RATE_LIMITED`], which says how long to wait. Anonymous
/// callers share one allowance, and each process counts for itself. `ping`, the handshake,
/// listening streams and requests about a task do not count.
///
/// ```
/// use mcp_core::{Server, middleware::RateLimit};
///
/// let server = Server::builder("search", "1").layer(RateLimit::per_minute(600).burst(20));
/// ```
#[derive(Clone)]
pub struct RateLimit {
    quota: Option<Quota>,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    /// Made by the first request, which brings the clock.
    limiter: OnceLock<Limiter>,
    /// How many callers were left when idle ones were last forgotten.
    kept: AtomicUsize,
}

type Limiter = RateLimiter<
    Option<String>,
    HashMapStateStore<Option<String>>,
    Stopwatch,
    NoOpMiddleware<Duration>,
>;

impl Clock for Stopwatch {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.elapsed()
    }
}

impl RateLimit {
    /// `requests` in each `period`, which may all come at once. With 0 none passes.
    pub fn new(requests: u32, period: Duration) -> Self {
        let each = |requests: NonZeroU32| {
            (period.min(LONGEST_PERIOD) / requests.get()).max(Duration::from_nanos(1))
        };
        let quota = NonZeroU32::new(requests)
            .and_then(|requests| Some(Quota::with_period(each(requests))?.allow_burst(requests)));
        Self { quota, counts: Arc::default() }
    }

    /// `requests` in each second.
    pub fn per_second(requests: u32) -> Self {
        Self::new(requests, Duration::from_secs(1))
    }

    /// `requests` in each minute.
    pub fn per_minute(requests: u32) -> Self {
        Self::new(requests, Duration::from_secs(60))
    }

    /// Sets how many may come at once after a pause, at least one.
    #[must_use]
    pub fn burst(self, requests: u32) -> Self {
        let allow = |quota: Quota| {
            let most =
                u32::try_from(LONGEST_PERIOD.as_nanos() / quota.replenish_interval().as_nanos())
                    .unwrap_or(u32::MAX);
            quota.allow_burst(NonZeroU32::new(requests.min(most)).unwrap_or(NonZeroU32::MIN))
        };
        Self { quota: self.quota.map(allow), counts: Arc::default() }
    }

    /// Counts a request, or says how long its caller has to wait.
    fn admit(&self, cx: &Context) -> Result<(), Duration> {
        let (quota, Counts { limiter, kept }) =
            (self.quota.ok_or(Duration::from_secs(60))?, &*self.counts);
        let limiter = limiter.get_or_init(|| {
            RateLimiter::hashmap_with_clock(quota, Stopwatch::start(cx.runtime().clone()))
        });
        if limiter.len() > FEW_CALLERS.max(2 * kept.load(Relaxed)) {
            limiter.retain_recent();
            kept.store(limiter.len(), Relaxed);
        }
        limiter
            .check_key(&cx.caller().key().map(String::from))
            .map_err(|later| later.wait_time_from(limiter.clock().now()))
    }
}

#[async_trait]
impl Middleware for RateLimit {
    async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
        if !is_upkeep(&request) {
            self.admit(&cx).inspect_err(|_| at_limit("rate")).map_err(RpcError::rate_limited)?;
        }
        next.run(request, cx).await
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimit").field("quota", &self.quota).finish_non_exhaustive()
    }
}

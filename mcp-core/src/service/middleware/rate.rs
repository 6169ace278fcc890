//! Middleware that limits the rate of each caller's requests.

use std::{
    fmt,
    num::NonZeroU32,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use governor::{
    Quota, RateLimiter, clock::Clock, middleware::NoOpMiddleware, state::keyed::HashMapStateStore,
};

use super::{Middleware, Next, is_upkeep};
use crate::{
    backend::{Backend, digest_key},
    protocol::{Reply, Request, RpcError},
    service::Context,
    util::{Stopwatch, at_limit},
};

/// Idle callers are removed from the limiter only once it has more callers than this.
const MIN_CALLERS_TO_PRUNE: usize = 1024;
/// `governor` counts nanoseconds in 64 bits.
const LONGEST_PERIOD: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// Limits how often each [`Caller`](crate::Caller) makes a request. Clones share the counts.
///
/// A request over the limit gets [`RpcError::RATE_LIMITED`], which says how long to wait. Anonymous
/// callers share one allowance. `ping`, the handshake, notification streams and requests about a
/// task do not count.
///
/// The replicas of a server with a [`Backend`] count together, with one operation of the store for
/// each request. While the store is away, each counts alone and allows the whole rate.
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
    /// Created by the first request, whose runtime supplies the clock.
    limiter: OnceLock<Limiter>,
    /// How many callers were left after idle ones were last removed.
    kept: AtomicUsize,
    /// Where the limit was first registered, which names it among replicas.
    place: OnceLock<String>,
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
    /// Allows `requests` in each `period`, by default all at once. With 0, all are refused.
    pub fn new(requests: u32, period: Duration) -> Self {
        let quota = NonZeroU32::new(requests).and_then(|requests| {
            let interval = period.min(LONGEST_PERIOD) / requests.get();
            Some(Quota::with_period(interval.max(Duration::from_nanos(1)))?.allow_burst(requests))
        });
        Self { quota, counts: Arc::default() }
    }

    /// Allows `requests` in each second.
    pub fn per_second(requests: u32) -> Self {
        Self::new(requests, Duration::from_secs(1))
    }

    /// Allows `requests` in each minute.
    pub fn per_minute(requests: u32) -> Self {
        Self::new(requests, Duration::from_secs(60))
    }

    /// Sets how many requests may come at once after a pause. At least one always may.
    #[must_use]
    pub fn burst(self, requests: u32) -> Self {
        let allow = |quota: Quota| {
            let most = LONGEST_PERIOD.as_nanos() / quota.replenish_interval().as_nanos();
            let most = u32::try_from(most).unwrap_or(u32::MAX);
            quota.allow_burst(NonZeroU32::new(requests.min(most)).unwrap_or(NonZeroU32::MIN))
        };
        Self { quota: self.quota.map(allow), counts: Arc::default() }
    }

    /// Counts a request, or returns how long its caller has to wait.
    async fn admit(&self, cx: &Context) -> Result<(), Duration> {
        let quota = self.quota.ok_or(Duration::from_secs(60))?;
        if let Some(backend) = cx.server.as_ref().and_then(|server| server.shared_backend())
            && let Some(outcome) = self.admit_with_replicas(quota, backend, cx).await
        {
            return outcome;
        }
        self.admit_alone(quota, cx)
    }

    /// Uses `governor`'s algorithm, GCRA. The store has the time, in microseconds, at which the
    /// caller's whole allowance is back. Returns `None` if the store is away.
    async fn admit_with_replicas(
        &self,
        quota: Quota,
        backend: &Backend,
        cx: &Context,
    ) -> Option<Result<(), Duration>> {
        let micros = |time: Duration| time.as_micros() as u64;
        let (step, burst) = (micros(quota.replenish_interval()).max(1), quota.burst_size().get());
        let now = micros(cx.runtime().now().duration_since(SystemTime::UNIX_EPOCH).ok()?);
        let latest = now + step * u64::from(burst - 1);
        let names =
            (backend.server_name(), self.counts.place.get(), step, burst, cx.caller().key());
        let (key, life) = (digest_key("rate", &names), Duration::from_micros(latest + step - now));
        let due = backend.if_available(backend.advance(&key, now..=latest, step, life)).await?;
        Some(if due <= latest { Ok(()) } else { Err(Duration::from_micros(due - latest)) })
    }

    fn admit_alone(&self, quota: Quota, cx: &Context) -> Result<(), Duration> {
        let Counts { limiter, kept, .. } = &*self.counts;
        let limiter = limiter.get_or_init(|| {
            RateLimiter::hashmap_with_clock(quota, Stopwatch::start(cx.runtime().clone()))
        });
        if limiter.len() > MIN_CALLERS_TO_PRUNE.max(2 * kept.load(Relaxed)) {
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
        if !is_upkeep(&request, &cx) {
            self.admit(&cx)
                .await
                .inspect_err(|_| at_limit("rate"))
                .map_err(RpcError::rate_limited)?;
        }
        next.run(request, cx).await
    }

    fn registered_at(&self, place: &str) {
        self.counts.place.get_or_init(|| place.to_owned());
    }
}

impl fmt::Debug for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimit").field("quota", &self.quota).finish_non_exhaustive()
    }
}

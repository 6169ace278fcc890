//! The crate's only access to clocks, randomness, timers and threads.

use std::{
    pin::Pin,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};

use crate::util::lock;

/// A boxed future that can move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A boxed stream that can move between threads.
pub type BoxStream<'a, T> = Pin<Box<dyn futures_core::Stream<Item = T> + Send + 'a>>;

/// Provides the clocks, randomness, timers and threads that this crate needs. `mcp-transport`
/// implements it with tokio.
pub trait Runtime: Send + Sync + 'static {
    /// Returns the time of day, for timestamps that are stored or sent.
    fn now(&self) -> SystemTime;

    /// Reads the monotonic clock, which measures pauses, deadlines and the age of cached results.
    ///
    /// The default returns `None`, for targets without one, such as `wasm32-unknown-unknown`.
    /// Durations are then measured with [`now`](Self::now), ignoring its backward steps.
    fn instant(&self) -> Option<Instant> {
        None
    }

    /// Fills `bytes` from a cryptographically secure source of randomness.
    ///
    /// # Errors
    ///
    /// If there is no such source. Never fall back to a weaker one.
    fn fill_random(&self, bytes: &mut [u8]) -> std::io::Result<()>;

    /// Returns a future that completes after `duration`.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Runs `future` in the background.
    fn spawn(&self, future: BoxFuture<'static, ()>);

    /// Runs `work` on a thread that may block.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
}

impl dyn Runtime {
    /// Returns 16 random bytes in hex.
    pub(crate) fn random_id(&self) -> std::io::Result<String> {
        let mut bytes = [0; 16];
        self.fill_random(&mut bytes)?;
        Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
    }

    /// Returns now plus `later` in Unix milliseconds, as stored records and request states use.
    pub(crate) fn millis_in(&self, later: Duration) -> u64 {
        /// The largest whole number that every JSON parser can hold.
        const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;
        let now = self.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        now.saturating_add(later).as_millis().min(MAX_SAFE_INTEGER) as u64
    }

    pub(crate) fn millis(&self) -> u64 {
        self.millis_in(Duration::ZERO)
    }
}

/// Measures durations, and never runs backwards when the system clock is changed.
pub(crate) struct Stopwatch {
    runtime: Arc<dyn Runtime>,
    source: TimeSource,
}

enum TimeSource {
    /// When the stopwatch was started.
    Monotonic(Instant),
    /// The time of day when it was last read, and the time that had elapsed by then.
    TimeOfDay(Mutex<(SystemTime, Duration)>),
}

impl Stopwatch {
    pub fn start(runtime: Arc<dyn Runtime>) -> Self {
        let source = match runtime.instant() {
            Some(start) => TimeSource::Monotonic(start),
            None => TimeSource::TimeOfDay(Mutex::new((runtime.now(), Duration::ZERO))),
        };
        Self { runtime, source }
    }

    /// Returns the time since the start, which never decreases.
    pub fn elapsed(&self) -> Duration {
        match &self.source {
            TimeSource::Monotonic(start) => {
                self.runtime.instant().unwrap_or(*start).saturating_duration_since(*start)
            }
            TimeSource::TimeOfDay(last) => {
                let (last_read, elapsed) = &mut *lock(last);
                let now = self.runtime.now();
                *elapsed += now.duration_since(*last_read).unwrap_or_default();
                *last_read = now;
                *elapsed
            }
        }
    }

    /// Returns the deadline that is `time` from now, as a value of [`elapsed`](Self::elapsed).
    pub fn after(&self, time: Duration) -> Duration {
        self.elapsed().saturating_add(time)
    }

    /// Returns the time left until a `deadline` from [`after`](Self::after).
    pub fn until(&self, deadline: Duration) -> Duration {
        deadline.saturating_sub(self.elapsed())
    }

    pub fn has_reached(&self, deadline: Duration) -> bool {
        self.until(deadline).is_zero()
    }
}

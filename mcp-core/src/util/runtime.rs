//! The only way in for time, chance and threads.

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

/// What the protocol logic needs from the outside. `mcp-transport` implements it with tokio.
pub trait Runtime: Send + Sync + 'static {
    /// The time of day, for timestamps that are stored or sent.
    fn now(&self) -> SystemTime;

    /// Reads the monotonic clock, which measures pauses, deadlines and the age of cached results.
    ///
    /// By default there is none, as on `wasm32-unknown-unknown`. Durations then follow
    /// [`now`](Self::now), except where that steps back.
    fn instant(&self) -> Option<Instant> {
        None
    }

    /// Fills `bytes` from a source that is fit for keys.
    ///
    /// # Errors
    ///
    /// If there is no such source. Never fall back to a weaker one.
    fn fill_random(&self, bytes: &mut [u8]) -> std::io::Result<()>;

    /// A future that ends after `duration`.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Runs `future` in the background.
    fn spawn(&self, future: BoxFuture<'static, ()>);

    /// Runs `work` on a thread that may block.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
}

impl dyn Runtime {
    /// Sixteen random bytes in hex.
    pub(crate) fn random_id(&self) -> std::io::Result<String> {
        let mut bytes = [0; 16];
        self.fill_random(&mut bytes)?;
        Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
    }

    /// The time `later` than now, in milliseconds since 1970, as records and states hold it.
    pub(crate) fn millis_in(&self, later: Duration) -> u64 {
        /// The largest whole number that every JSON parser can hold.
        const MOST: u128 = (1 << 53) - 1;
        let now = self.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        now.saturating_add(later).as_millis().min(MOST) as u64
    }

    pub(crate) fn millis(&self) -> u64 {
        self.millis_in(Duration::ZERO)
    }
}

/// Measures durations, whatever happens to the time of day.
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

    /// The time since the start. It never decreases.
    pub fn elapsed(&self) -> Duration {
        match &self.source {
            TimeSource::Monotonic(start) => {
                self.runtime.instant().unwrap_or(*start).saturating_duration_since(*start)
            }
            TimeSource::TimeOfDay(last) => {
                let mut last = lock(last);
                let now = self.runtime.now();
                *last = (now, last.1 + now.duration_since(last.0).unwrap_or_default());
                last.1
            }
        }
    }

    /// What [`elapsed`](Self::elapsed) will return after `time`.
    pub fn after(&self, time: Duration) -> Duration {
        self.elapsed().saturating_add(time)
    }

    /// The time that is left until `deadline`, which has come from [`after`](Self::after).
    pub fn until(&self, deadline: Duration) -> Duration {
        deadline.saturating_sub(self.elapsed())
    }

    pub fn has_reached(&self, deadline: Duration) -> bool {
        self.until(deadline).is_zero()
    }
}

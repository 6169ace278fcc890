//! The only way in for time, chance and threads.

use std::{
    pin::Pin,
    time::{Duration, SystemTime},
};

/// A boxed future that can move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// A boxed stream that can move between threads.
pub type BoxStream<'a, T> = Pin<Box<dyn futures_core::Stream<Item = T> + Send + 'a>>;

/// What the protocol logic needs from the outside. `mcp-transport` implements it with tokio.
pub trait Runtime: Send + Sync + 'static {
    /// The time of day.
    fn now(&self) -> SystemTime;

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

//! The only way in for time, chance and threads.

use std::{
    pin::Pin,
    time::{Duration, SystemTime},
};

/// A boxed future that can move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// What the protocol logic needs from the outside. `mcp-transport` implements it with tokio.
pub trait Runtime: Send + Sync + 'static {
    /// The time of day.
    fn now(&self) -> SystemTime;

    /// Fills `bytes` from a source that is fit for keys.
    fn fill_random(&self, bytes: &mut [u8]) -> std::io::Result<()>;

    /// A future that ends after `duration`.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;

    /// Runs `future` in the background.
    fn spawn(&self, future: BoxFuture<'static, ()>);

    /// Runs `work` on a thread that may block.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
}

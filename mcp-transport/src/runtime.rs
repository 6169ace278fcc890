//! Provides `mcp_core` with time, randomness and threads from tokio.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::{Duration, Instant, SystemTime},
};

use mcp_core::{BoxFuture, Runtime};
use tokio::runtime::Handle;

/// A [`Runtime`] on tokio. It follows tokio's clock, even when a test pauses it.
///
/// Transports create their own. Use it in a test, to call a handler that takes a `&Context`:
///
/// ```
/// use mcp_core::{Caller, Context, Revision};
/// use mcp_transport::TokioRuntime;
///
/// # #[tokio::main] async fn main() {
/// let mut cx = Context::new(Revision::V2026_07_28, TokioRuntime::current());
/// cx.set_caller(Caller::new("ada"));
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct TokioRuntime(Handle);

impl TokioRuntime {
    /// Returns the tokio runtime that the calling code runs on.
    ///
    /// # Panics
    ///
    /// Outside of a tokio runtime, as `tokio::spawn` does.
    pub fn current() -> Self {
        Self(Handle::current())
    }
}

impl Runtime for TokioRuntime {
    fn now(&self) -> SystemTime {
        let _entered = self.0.enter();
        // Tokio's clock is ahead of the real one only if a test has advanced it.
        let skipped =
            tokio::time::Instant::now().into_std().saturating_duration_since(Instant::now());
        SystemTime::now() + skipped
    }

    fn instant(&self) -> Option<Instant> {
        let _entered = self.0.enter();
        Some(tokio::time::Instant::now().into_std())
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        Ok(getrandom::fill(bytes)?)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let _entered = self.0.enter();
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, mut future: BoxFuture<'static, ()>) {
        self.0.spawn(std::future::poll_fn(move |cx| {
            let _may_block = BlockingGuard::new();
            future.as_mut().poll(cx)
        }));
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let guard = BlockingGuard::new();
        self.0.spawn_blocking(move || {
            work();
            drop(guard);
        });
    }
}

static BLOCKING_GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Counts work that is holding a thread. Tokio waits for such work before the process can exit.
#[derive(Debug)]
pub(crate) struct BlockingGuard(());

impl BlockingGuard {
    pub fn new() -> Self {
        BLOCKING_GUARDS.fetch_add(1, SeqCst);
        Self(())
    }

    pub fn is_any_held() -> bool {
        BLOCKING_GUARDS.load(SeqCst) > 0
    }
}

impl Drop for BlockingGuard {
    fn drop(&mut self) {
        BLOCKING_GUARDS.fetch_sub(1, SeqCst);
    }
}

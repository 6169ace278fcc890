//! Time, chance and threads for `mcp_core`, from tokio.

use std::{
    io,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::{Duration, Instant, SystemTime},
};

use mcp_core::{BoxFuture, Runtime};
use tokio::runtime::Handle;

/// A [`Runtime`] on tokio. It follows tokio's clock when a test pauses that.
///
/// Transports make their own. Make one to call a handler that takes a `&Context` in a test:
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
    /// The tokio runtime that the caller runs on.
    ///
    /// # Panics
    ///
    /// Outside of one, as `tokio::spawn` does.
    pub fn current() -> Self {
        Self(Handle::current())
    }
}

impl Runtime for TokioRuntime {
    fn now(&self) -> SystemTime {
        let _inside = self.0.enter();
        let skipped =
            tokio::time::Instant::now().into_std().saturating_duration_since(Instant::now());
        SystemTime::now() + skipped
    }

    fn instant(&self) -> Option<Instant> {
        let _inside = self.0.enter();
        Some(tokio::time::Instant::now().into_std())
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        Ok(getrandom::fill(bytes)?)
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()> {
        let _inside = self.0.enter();
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, mut future: BoxFuture<'static, ()>) {
        self.0.spawn(std::future::poll_fn(move |cx| {
            let _may_block = Blocker::new();
            future.as_mut().poll(cx)
        }));
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let blocker = Blocker::new();
        self.0.spawn_blocking(move || {
            work();
            drop(blocker);
        });
    }
}

static BLOCKERS: AtomicUsize = AtomicUsize::new(0);

/// Marks work that holds a thread, for which tokio would wait before it lets the process end.
#[derive(Debug)]
pub(crate) struct Blocker(());

impl Blocker {
    pub fn new() -> Self {
        BLOCKERS.fetch_add(1, SeqCst);
        Self(())
    }

    pub fn any() -> bool {
        BLOCKERS.load(SeqCst) > 0
    }
}

impl Drop for Blocker {
    fn drop(&mut self) {
        BLOCKERS.fetch_sub(1, SeqCst);
    }
}

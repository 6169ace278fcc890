//! A runtime whose time of day a test decides.

use std::{
    io,
    time::{Duration, Instant, SystemTime},
};

use mcp_core::{BoxFuture, Runtime};
use mcp_transport::TokioRuntime;

/// Tokio's runtime, except that `now` tells the time of day.
pub struct OwnClock<F> {
    pub now: F,
    pub has_instant: bool,
}

impl<F: Fn() -> SystemTime + Send + Sync + 'static> Runtime for OwnClock<F> {
    fn now(&self) -> SystemTime {
        (self.now)()
    }

    fn instant(&self) -> Option<Instant> {
        TokioRuntime::current().instant().filter(|_| self.has_instant)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> io::Result<()> {
        TokioRuntime::current().fill_random(bytes)
    }

    fn sleep(&self, time: Duration) -> BoxFuture<'static, ()> {
        TokioRuntime::current().sleep(time)
    }

    fn spawn(&self, future: BoxFuture<'static, ()>) {
        TokioRuntime::current().spawn(future);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        TokioRuntime::current().spawn_blocking(work);
    }
}

//! Synchronization helpers. This crate has no async runtime, so it cannot use tokio's.

use std::{
    any::Any,
    panic::AssertUnwindSafe,
    sync::{Mutex, MutexGuard, PoisonError},
};

use event_listener::Event;
use futures_util::{FutureExt, TryFutureExt};

/// Locks `mutex`, ignoring poison: a handler's panic never leaves this crate's data half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value behind a lock, whose changes can be awaited.
#[derive(Debug, Default)]
pub(crate) struct Watched<T> {
    value: Mutex<T>,
    changed: Event,
}

impl<T> Watched<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), changed: Event::new() }
    }

    /// Reads or changes the value without waking the tasks that wait.
    pub fn with<R>(&self, use_value: impl FnOnce(&mut T) -> R) -> R {
        use_value(&mut lock(&self.value))
    }

    /// Changes the value, and wakes all tasks that wait.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = self.with(change);
        self.changed.notify(usize::MAX);
        result
    }

    /// Waits until `ready` returns `Some`. It is called at once, and again after each update.
    pub async fn wait<R>(&self, mut ready: impl FnMut(&mut T) -> Option<R>) -> R {
        loop {
            // The listener is registered under the lock, so that it misses no update.
            match self.with(|value| ready(value).ok_or_else(|| self.changed.listen())) {
                Ok(result) => return result,
                Err(change) => change.await,
            }
        }
    }
}

impl Watched<bool> {
    pub fn raise(&self) {
        self.update(|is_raised| *is_raised = true);
    }

    pub fn raised(&self) -> impl Future<Output = ()> {
        self.wait(|is_raised| is_raised.then_some(()))
    }
}

/// Races `work` against `stop`, whose output becomes the `Err`. If both are ready, `work` wins.
pub(crate) fn unless<W: Future, S: Future>(
    work: W,
    stop: S,
) -> impl Future<Output = Result<W::Output, S::Output>> {
    futures_lite::future::or(work.map(Ok), stop.map(Err))
}

/// Runs `work`, and returns the message of its panic if it panics.
pub(crate) fn catch_panic<W: Future>(work: W) -> impl Future<Output = Result<W::Output, String>> {
    AssertUnwindSafe(work).catch_unwind().map_err(|panic| panic_message(&*panic))
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let literal = panic.downcast_ref::<&str>().copied();
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    literal.or(formatted).unwrap_or("no message").to_owned()
}

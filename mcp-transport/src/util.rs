//! Small helpers for locks, races and error messages.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;

/// Locks `mutex`. A handler's panic never leaves our own data half changed, so poison is ignored.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, or returns `Err` if `stop` completes first. If both are ready, `work` wins.
pub(crate) fn unless<W: Future, S: Future>(
    work: W,
    stop: S,
) -> impl Future<Output = Result<W::Output, S::Output>> {
    futures_lite::future::or(work.map(Ok), stop.map(Err))
}

/// Shortens a peer's text for an error message, and escapes its control characters.
#[cfg(any(feature = "http", feature = "connect"))]
pub(crate) fn excerpt(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    let mut rest = text.chars();
    let start: String = rest.by_ref().take(80).map(escape).collect();
    if rest.next().is_some() { start + "…" } else { start }
}

//! Runs a plain `fn` on a thread that may block, unless all such threads are lost.

use std::{
    future::pending,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex},
};

use crate::{
    protocol::{Result, RpcError},
    server::handler::Outlasting,
    service::Context,
    util::{Watched, at_limit, lock, unless},
};

type Work = Box<dyn FnOnce() + Send>;

/// Runs a plain `fn` where it may block. Once started, it always runs to its end.
///
/// # Errors
///
/// Those of `work`, and [`RpcError::BUSY`] if no thread will become free for it.
pub async fn blocking<T: Send + 'static>(
    cx: &Context,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let slot = Arc::new(Mutex::new(None));
    let filled = slot.clone();
    let work = move || {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        *lock(&filled) = Some(outcome);
    };
    Outlasting::to_its_end(Box::pin(run(Box::new(work), cx.clone())), cx).await?;
    let outcome = lock(&slot).take().expect("the work has ended");
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Work on its way through the runtime's threads.
struct Job {
    /// Whoever takes it out decides whether it runs.
    waiting: Mutex<Option<Work>>,
    has_ended: Watched<bool>,
}

async fn run(work: Work, cx: Context) -> Result<(), RpcError> {
    let (budget, limit) = (&cx.exchange.endpoint.budget, cx.limits().blocked_threads);
    let refusal = || {
        at_limit("blocked_threads");
        RpcError::busy(limit, "cancelled calls that still block a thread", "blocked_threads")
    };
    if budget.blocked_threads.with(|blocked| *blocked >= limit) {
        return Err(refusal());
    }
    // The calls of anonymous callers queue for a thread, however many there are.
    let share = cx.caller().key().map(|_| budget.threads.share(limit, cx.caller()));
    let _share = share.map(|share| share.with(1)).transpose()?;

    let job = Arc::new(Job { waiting: Mutex::new(Some(work)), has_ended: Watched::default() });
    let (taken, span) = (job.clone(), tracing::Span::current());
    cx.runtime().spawn_blocking(Box::new(move || {
        let work = lock(&taken.waiting).take();
        span.in_scope(|| work.map(|work| work()));
        taken.has_ended.raise();
    }));
    let counting_once_cancelled = async {
        cx.exchange.cancellation().cancelled().await;
        let _blocked = Blocked::new(&budget.blocked_threads, limit);
        pending::<()>().await;
    };
    let withdrawn = async {
        budget.blocked_threads.wait(|blocked| (*blocked >= limit).then_some(())).await;
        if lock(&job.waiting).take().is_none() {
            pending::<()>().await;
        }
    };
    let ended = unless(job.has_ended.raised(), unless(counting_once_cancelled, withdrawn)).await;
    ended.map_err(|_| refusal())
}

/// Counts one cancelled call while it lives.
struct Blocked<'a>(&'a Watched<usize>);

impl<'a> Blocked<'a> {
    fn new(count: &'a Watched<usize>, limit: usize) -> Self {
        let counted = count.with(|count| {
            *count += 1;
            *count
        });
        // Every call in the queue waits for this, so they are woken only when it matters.
        if counted >= limit {
            count.update(|_| ());
        }
        Self(count)
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        self.0.with(|count| *count -= 1);
    }
}

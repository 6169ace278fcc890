//! Runs a plain `fn` on a thread that may block, unless cancelled calls hold too many threads.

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

/// Runs `work` on a thread that may block. Once started, it always runs to its end.
///
/// # Errors
///
/// Returns the error of `work`, or [`RpcError::BUSY`] if no thread will become free for it.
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

/// Work that is queued for, or running on, one of the runtime's blocking threads.
struct Job {
    /// Taken either by the thread that runs the work, or by the call that withdraws it.
    waiting: Mutex<Option<Work>>,
    has_ended: Watched<bool>,
}

async fn run(work: Work, cx: Context) -> Result<(), RpcError> {
    let budget = &cx.exchange.endpoint.budget;
    let limit = cx.limits().blocked_threads;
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
    let taken = job.clone();
    let span = tracing::Span::current();
    cx.runtime().spawn_blocking(Box::new(move || {
        let work = lock(&taken.waiting).take();
        span.in_scope(|| work.map(|work| work()));
        taken.has_ended.raise();
    }));
    let count_if_cancelled = async {
        cx.exchange.cancellation().cancelled().await;
        let _blocked = BlockedThread::new(&budget.blocked_threads, limit);
        pending::<()>().await;
    };
    let withdrawn = async {
        budget.blocked_threads.wait(|blocked| (*blocked >= limit).then_some(())).await;
        if lock(&job.waiting).take().is_none() {
            pending::<()>().await;
        }
    };
    // `count_if_cancelled` never ends, so this ends only if the work is withdrawn from the queue.
    let refused = unless(count_if_cancelled, withdrawn);
    unless(job.has_ended.raised(), refused).await.map_err(|_| refusal())
}

/// A guard that counts one cancelled call as blocking a thread, until it is dropped.
struct BlockedThread<'a>(&'a Watched<usize>);

impl<'a> BlockedThread<'a> {
    fn new(count: &'a Watched<usize>, limit: usize) -> Self {
        let counted = count.with(|count| {
            *count += 1;
            *count
        });
        // Every queued call watches this count, so wake them only when it reaches the limit.
        if counted >= limit {
            count.update(|_| ());
        }
        Self(count)
    }
}

impl Drop for BlockedThread<'_> {
    fn drop(&mut self) {
        self.0.with(|count| *count -= 1);
    }
}

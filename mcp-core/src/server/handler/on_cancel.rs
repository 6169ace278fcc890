//! What becomes of a handler when nobody waits for its result any more.

use std::{
    future::pending,
    pin::Pin,
    sync::Arc,
    task::{self, Poll},
};

use crate::{
    exchange::Running,
    protocol::RpcError,
    service::{Context, middleware::ConcurrencyPermit},
    util::{BoxFuture, catch_panic, unless},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnCancel {
    Drop,
    /// The handler gets the cancellation signal, and is dropped after `Limits::grace`.
    WindDown,
    Finish,
}

/// A future whose work continues in the background if the future is dropped.
pub(crate) struct Outlasting<'a, T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    cx: &'a Context,
    /// If set, background work stops after `Limits::grace`, with a warning that names this tool.
    winds_down: Option<&'a str>,
    /// Taken at the start, since the layer that granted it may be dropped before this future is.
    permit: Option<Arc<ConcurrencyPermit>>,
}

impl<'a, T: Send> Outlasting<'a, T> {
    pub fn to_its_end(work: BoxFuture<'static, T>, cx: &'a Context) -> Self {
        Self { work: Some(work), cx, winds_down: None, permit: ConcurrencyPermit::of(cx) }
    }

    pub fn with_grace(work: BoxFuture<'static, T>, tool: &'a str, cx: &'a Context) -> Self {
        Self { work: Some(work), cx, winds_down: Some(tool), permit: ConcurrencyPermit::of(cx) }
    }
}

impl<T: Send> Future for Outlasting<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<T> {
        // Take the work out while polling it, so that `drop` does not resume it after a panic.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let poll = work.as_mut().poll(cx);
        self.work = poll.is_pending().then_some(work);
        poll
    }
}

impl<T: Send> Drop for Outlasting<'_, T> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            let work = Box::pin(async move { drop(work.await) });
            let tool = self.winds_down.map(String::from);
            finish_in_background(work, tool, self.permit.take(), self.cx);
        }
    }
}

fn finish_in_background(
    work: BoxFuture<'static, ()>,
    tool: Option<String>,
    permit: Option<Arc<ConcurrencyPermit>>,
    cx: &Context,
) {
    cx.exchange.cancellation().cancel();
    let running = Running::outlasting(&cx.exchange, cx.caller());
    let endpoint = cx.exchange.endpoint.clone();
    cx.runtime().spawn(Box::pin(async move {
        let grace = endpoint.limits.grace;
        let grace_expired = async {
            let Some(tool) = &tool else { return pending().await };
            endpoint.runtime.sleep(grace).await;
            tracing::warn!(tool, ?grace, "a cancelled call has not ended within its grace");
        };
        if let Ok(Err(panic)) = unless(catch_panic(work), grace_expired).await {
            RpcError::from_panic(&panic);
        }
        drop((permit, running));
    }));
}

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
    /// It is told, and dropped after `Limits::grace`.
    WindDown,
    Finish,
}

/// Work that goes on in the background if it is dropped.
pub(crate) struct Outlasting<'a, T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    cx: &'a Context,
    /// The name of a tool that then has only the grace.
    winds_down: Option<&'a str>,
    /// Taken at the start, since the layer that gave it may be dropped before this is.
    place: Option<Arc<ConcurrencyPermit>>,
}

impl<'a, T: Send> Outlasting<'a, T> {
    pub fn to_its_end(work: BoxFuture<'static, T>, cx: &'a Context) -> Self {
        Self { work: Some(work), cx, winds_down: None, place: ConcurrencyPermit::of(cx) }
    }

    pub fn for_the_grace(work: BoxFuture<'static, T>, tool: &'a str, cx: &'a Context) -> Self {
        Self { work: Some(work), cx, winds_down: Some(tool), place: ConcurrencyPermit::of(cx) }
    }
}

impl<T: Send> Future for Outlasting<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<T> {
        // Out of `self` while it runs, so that work which panics is not run again on drop.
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
            go_on(work, self.winds_down.map(String::from), self.place.take(), self.cx);
        }
    }
}

fn go_on(
    work: BoxFuture<'static, ()>,
    tool: Option<String>,
    place: Option<Arc<ConcurrencyPermit>>,
    cx: &Context,
) {
    cx.exchange.cancellation().cancel();
    let running = Running::outlasting(&cx.exchange, cx.caller());
    let endpoint = cx.exchange.endpoint.clone();
    cx.runtime().spawn(Box::pin(async move {
        let grace = endpoint.limits.grace;
        let too_late = async {
            let Some(tool) = &tool else { return pending().await };
            endpoint.runtime.sleep(grace).await;
            tracing::warn!(tool, ?grace, "a cancelled call has not ended within its grace");
        };
        if let Ok(Err(panic)) = unless(catch_panic(work), too_late).await {
            RpcError::from_panic(&panic);
        }
        drop((place, running));
    }));
}

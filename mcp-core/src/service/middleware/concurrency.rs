//! A bound on the requests that run at once.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use async_lock::{Semaphore, SemaphoreGuardArc};
use async_trait::async_trait;

use super::{Middleware, Next, is_upkeep};
use crate::{
    protocol::{Reply, Request, RpcError},
    service::Context,
    util::{at_limit, unless},
};

/// Lets only so many requests run at once, over all callers. Clones share the count.
///
/// A call keeps its place until its handler has ended: also after a cancellation, while it waits
/// for a handshake client's answer, and as a task. `ping`, the handshake, listening streams and
/// requests about a task do not count.
///
/// ```
/// use mcp_core::{middleware::ConcurrencyLimit, prelude::*};
/// use std::time::Duration;
///
/// #[tool(layer = ConcurrencyLimit::new(4).wait(Duration::from_secs(5)))]
/// async fn render_video() {}
/// ```
#[derive(Debug, Clone)]
pub struct ConcurrencyLimit {
    most: usize,
    wait: Duration,
    permits: Arc<Semaphore>,
}

/// A request's place in a limit. The layer holds it, and so does work that outlives the layer. The
/// context only points at it, since a handler may keep that for ever.
pub(crate) struct ConcurrencyPermit {
    _permit: SemaphoreGuardArc,
    _in_outer_limit: Option<Arc<Self>>,
}

impl ConcurrencyPermit {
    pub fn of(cx: &Context) -> Option<Arc<Self>> {
        cx.get::<Weak<Self>>()?.upgrade()
    }
}

impl ConcurrencyLimit {
    /// At most `most` at once. One more gets the error [`RpcError::BUSY`].
    pub fn new(most: usize) -> Self {
        Self { most, wait: Duration::ZERO, permits: Arc::new(Semaphore::new(most)) }
    }

    /// Has a request wait up to `time` for a place before it is refused.
    #[must_use]
    pub fn wait(self, time: Duration) -> Self {
        Self { wait: time, ..self }
    }
}

#[async_trait]
impl Middleware for ConcurrencyLimit {
    async fn call(&self, request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
        if is_upkeep(&request) {
            return next.run(request, cx).await;
        }
        let late = async {
            if !self.wait.is_zero() {
                cx.runtime().sleep(self.wait).await
            }
        };
        let _permit = unless(self.permits.acquire_arc(), late)
            .await
            .inspect_err(|()| at_limit("concurrency"))
            .map_err(|()| RpcError::busy(self.most, "requests at once", "ConcurrencyLimit"))?;
        let place =
            Arc::new(ConcurrencyPermit { _permit, _in_outer_limit: ConcurrencyPermit::of(&cx) });
        let mut cx = cx;
        cx.insert(Arc::downgrade(&place));
        next.run(request, cx).await
    }
}

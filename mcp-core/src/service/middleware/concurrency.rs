//! Middleware that limits how many requests run at once.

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

/// Limits how many requests run at once, over all callers. Clones share the count.
///
/// A call counts until its handler has ended, even after a cancellation, while it waits for a
/// handshake client's response, and as a task. `ping`, the handshake, notification streams and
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

/// A request's permit. The layer holds it, and so does work that outlives the layer. The context
/// has only a weak reference, since a handler may keep its context for ever.
pub(crate) struct ConcurrencyPermit {
    _permit: SemaphoreGuardArc,
    _outer: Option<Arc<Self>>,
}

impl ConcurrencyPermit {
    pub fn of(cx: &Context) -> Option<Arc<Self>> {
        cx.get::<Weak<Self>>()?.upgrade()
    }
}

impl ConcurrencyLimit {
    /// Allows `most` requests at once. By default a further one gets [`RpcError::BUSY`] at once.
    pub fn new(most: usize) -> Self {
        Self { most, wait: Duration::ZERO, permits: Arc::new(Semaphore::new(most)) }
    }

    /// Lets a request wait up to `time` for another to end, before it is refused.
    #[must_use]
    pub fn wait(self, time: Duration) -> Self {
        Self { wait: time, ..self }
    }
}

#[async_trait]
impl Middleware for ConcurrencyLimit {
    async fn call(&self, request: Request, mut cx: Context, next: Next) -> Result<Reply, RpcError> {
        if is_upkeep(&request, &cx) {
            return next.run(request, cx).await;
        }
        let timeout = async {
            if !self.wait.is_zero() {
                cx.runtime().sleep(self.wait).await
            }
        };
        let _permit = unless(self.permits.acquire_arc(), timeout)
            .await
            .inspect_err(|()| at_limit("concurrency"))
            .map_err(|()| RpcError::busy(self.most, "requests at once", "ConcurrencyLimit"))?;
        let permit = Arc::new(ConcurrencyPermit { _permit, _outer: ConcurrencyPermit::of(&cx) });

        cx.insert(Arc::downgrade(&permit));
        next.run(request, cx).await
    }
}

//! A bound on the requests that run at once.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use async_trait::async_trait;

use super::{Middleware, Next, is_upkeep};
use crate::{
    Context, Reply,
    jsonrpc::{Request, RpcError},
    observe::at_limit,
    sync::{Watched, unless},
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
    running: Arc<Watched<usize>>,
}

/// A request's place in a limit. The layer holds it, and so does work that outlives the layer. The
/// context only points at it, since a handler may keep that for ever.
pub(crate) struct Place {
    running: Arc<Watched<usize>>,
    _in_outer_limit: Option<Arc<Self>>,
}

impl Place {
    pub fn of(cx: &Context) -> Option<Arc<Self>> {
        cx.get::<Weak<Self>>()?.upgrade()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.running.update(|running| *running -= 1);
    }
}

impl ConcurrencyLimit {
    /// At most `most` at once. One more gets the error [`RpcError::BUSY`].
    pub fn new(most: usize) -> Self {
        Self { most, wait: Duration::ZERO, running: Arc::default() }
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
        let entering = self.running.wait(|running| (*running < self.most).then(|| *running += 1));
        let late = async {
            if !self.wait.is_zero() {
                cx.runtime().sleep(self.wait).await
            }
        };
        unless(entering, late)
            .await
            .inspect_err(|()| at_limit("concurrency"))
            .map_err(|()| RpcError::busy(self.most, "requests at once", "ConcurrencyLimit"))?;
        let place =
            Arc::new(Place { running: self.running.clone(), _in_outer_limit: Place::of(&cx) });
        let mut cx = cx;
        cx.insert(Arc::downgrade(&place));
        next.run(request, cx).await
    }
}

//! Answers messages that come one by one, with no connection between them.

use std::{
    fmt,
    sync::Arc,
    task::{Poll, Waker},
};

use super::Connection;
use crate::{
    exchange::{Caller, Endpoint, EndpointKind, Session},
    protocol::Revision,
    service::{IntoService, Service},
    util::{BuildError, Limits, Runtime, unless},
};

/// Serves messages that come one by one, such as those of a queue or a serverless function.
///
/// Use it to write a transport that has neither a connection nor HTTP. It parses each message,
/// chooses the revision, applies the [`Limits`], catches panics, and writes logs and metrics. Clones
/// share the limits.
///
/// ```
/// use mcp_core::{Caller, Engine};
///
/// async fn work(engine: &Engine, queue: Vec<(String, Vec<u8>)>) -> Vec<Vec<u8>> {
///     let mut replies = Vec::new();
///     for (user, message) in queue {
///         replies.extend(engine.answer(&message, Caller::new(user)).await);
///     }
///     replies
/// }
/// ```
///
/// A request is stateless if its `_meta` says so, and is otherwise served as 2025-03-26. Only
/// replies are returned, so progress and log messages are dropped, and only stateless clients get
/// input requests. As over HTTP, callers have only the scopes that you give them, and do not get
/// the text of an error that a handler propagates with `?`.
#[derive(Clone)]
pub struct Engine {
    service: Arc<dyn Service>,
    endpoint: Arc<Endpoint>,
}

impl Engine {
    /// Builds `server` and creates an engine for it. `runtime` can be
    /// `mcp_transport::TokioRuntime`.
    ///
    /// # Errors
    ///
    /// If `server` cannot be built.
    pub fn new(
        server: impl IntoService,
        runtime: impl Runtime,
        limits: Limits,
    ) -> Result<Self, BuildError> {
        let endpoint =
            Endpoint::new(EndpointKind::Server, Arc::new(runtime), limits, Arc::default());
        Ok(Self { service: server.into_service()?, endpoint: Arc::new(endpoint) })
    }

    /// Serves one JSON-RPC message or batch, and returns its reply. A notification has none.
    ///
    /// Dropping the future cancels the call.
    pub async fn answer(&self, message: &[u8], caller: Caller) -> Option<Vec<u8>> {
        let session = Arc::new(Session::one_shot(Revision::ASSUMED_OVER_HTTP));
        let mut connection =
            Connection::new(self.service.clone(), self.endpoint.clone(), session, caller);
        connection.route.only_replies = true;
        let mut jobs = Vec::new();
        connection.receive(message, &mut |job| jobs.push(job));
        futures_util::future::join_all(jobs).await;
        match connection.poll_output(Waker::noop()) {
            Poll::Ready(messages) => Some(messages?.pop()?.bytes),
            Poll::Pending => None,
        }
    }

    /// Refuses new calls, and waits up to [`Limits::grace`] for running calls and tasks.
    pub async fn shutdown(&self) {
        let endpoint = &self.endpoint;
        endpoint.refuse_calls();
        endpoint.closing.raise();
        let _in_time = unless(endpoint.idle(), endpoint.runtime.sleep(endpoint.limits.grace)).await;
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").field("limits", &self.endpoint.limits).finish_non_exhaustive()
    }
}

//! The protocol's side of an HTTP server. `mcp_transport` reads bodies and writes responses, and
//! leaves revisions, sessions and calls to this.

mod calls;
mod legacy;
mod streamable;

pub use self::{
    calls::{ListeningStream, ResponseStream},
    streamable::Accepted,
};

use std::{any::Any, fmt, sync::Arc, time::Duration};

use http::request::Parts;

use self::calls::Runner;
use super::{Connection, Job, replicas::Replicas, sessions::Sessions};
use crate::{
    backend::Backend,
    exchange::{Caller, Endpoint, EndpointKind, Session, Share},
    protocol::RpcError,
    service::Service,
    util::{BuildError, Limits, Runtime, Values, unless},
};

/// How long the last change notifications have to reach the bus.
const TIME_TO_TELL_REPLICAS: Duration = Duration::from_millis(500);

/// Why a request starts no call.
#[derive(Debug)]
pub enum Refused {
    /// Its session is deleted, or its id is malformed.
    NoSession,
    /// Any other cause.
    Error(RpcError),
}

impl From<RpcError> for Refused {
    fn from(error: RpcError) -> Self {
        Self::Error(error)
    }
}

/// The head of an HTTP request, with its caller.
pub struct HttpRequest {
    head: Arc<Parts>,
    caller: Caller,
    values: Values,
}

impl HttpRequest {
    /// The caller is the one in the extensions of `head`. Handlers find `head` in their context.
    pub fn new(head: Arc<Parts>) -> Self {
        let caller = head.extensions.get().cloned().unwrap_or_default();
        Self { head: head.clone(), caller, values: Values::default() }.with_value(head)
    }

    /// Adds a value to the context of its calls.
    #[must_use]
    pub fn with_value(mut self, value: impl Any + Send + Sync) -> Self {
        self.values.insert(value);
        self
    }
}

/// The limits, sessions and calls of one HTTP server.
pub struct HttpEngine {
    service: Arc<dyn Service>,
    endpoint: Arc<Endpoint>,
    sessions: Arc<Sessions>,
    replicas: Option<Arc<Replicas>>,
    runner: Arc<Runner>,
}

impl HttpEngine {
    /// `poll_job` polls each call, so that the transport can watch for a handler that blocks.
    ///
    /// # Errors
    ///
    /// If `service` cannot share `backend`.
    pub fn new(
        service: Arc<dyn Service>,
        runtime: impl Runtime,
        limits: Limits,
        backend: Option<&Backend>,
        poll_job: impl Fn(&mut Job, &mut std::task::Context<'_>) -> std::task::Poll<()>
        + Send
        + Sync
        + 'static,
    ) -> Result<Self, BuildError> {
        let kind = if backend.is_some() { EndpointKind::Replica } else { EndpointKind::Server };
        let endpoint = Arc::new(Endpoint::new(kind, Arc::new(runtime), limits, Arc::default()));
        let sessions = Sessions::new(&endpoint);
        let mut replicas = None;
        if let Some(backend) = backend {
            service.attach(backend)?;
            let backend = backend.for_server(service.server_name());
            replicas = Some(Replicas::join(backend, sessions.clone(), limits.session_idle_time));
        }
        Ok(Self { service, endpoint, sessions, replicas, runner: Runner::new(Box::new(poll_job)) })
    }

    /// Its limits.
    pub fn limits(&self) -> &Limits {
        &self.endpoint.limits
    }

    /// Starts to count a body that is being read towards `held_bytes`.
    pub fn body_share(&self, caller: &Caller) -> Share {
        self.endpoint.request_bytes(caller)
    }

    /// Counts `bytes` more of that body. Calls whose client has gone make room for it.
    ///
    /// # Errors
    ///
    /// If there is no room.
    pub fn grow_body(&self, share: &mut Share, bytes: usize) -> Result<(), RpcError> {
        self.endpoint.grow(share, bytes)
    }

    /// Ends the listening streams, waits within the grace for `drained` and then for the running
    /// calls, and fails the calls that are left.
    pub async fn wind_down(&self, drained: impl Future<Output = ()>) {
        let Endpoint { closing, runtime, limits, .. } = &*self.endpoint;
        closing.raise();
        let finishing = async {
            drained.await;
            self.endpoint.idle().await;
            self.endpoint.refuse_calls();
            // A call may have started just before that.
            self.endpoint.idle().await;
            if let Some(replicas) = &self.replicas {
                let _bus_is_away =
                    unless(replicas.flushed(), runtime.sleep(TIME_TO_TELL_REPLICAS)).await;
            }
        };
        let _in_time = unless(finishing, runtime.sleep(limits.grace)).await;
        self.stop();
    }

    /// Ends all streams and calls at once, and refuses new ones.
    pub fn stop(&self) {
        self.endpoint.closing.raise();
        self.endpoint.refuse_calls();
        self.runner.stopped.raise();
    }

    fn connection(&self, request: HttpRequest, session: Arc<Session>) -> Connection {
        let HttpRequest { caller, values, .. } = request;
        let connection =
            Connection::new(self.service.clone(), self.endpoint.clone(), session, caller);
        Connection { values, checks_expiry: false, ..connection }
    }
}

impl fmt::Debug for HttpEngine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpEngine").finish_non_exhaustive()
    }
}

/// Shows no header, since those hold credentials.
impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpRequest").field("caller", &self.caller).finish_non_exhaustive()
    }
}

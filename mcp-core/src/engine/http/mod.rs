//! The protocol's side of an HTTP server: revisions, sessions and calls. `mcp_transport` reads the
//! bodies and writes the responses.

mod calls;
mod event;
mod legacy;
mod replay;
mod resume;
mod streamable;

pub use self::{
    calls::{ListeningStream, ResponseStream},
    event::Event,
    resume::{ResumableStream, Resumption},
    streamable::{Accepted, Opened},
};

use std::{
    any::Any,
    fmt,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::request::Parts;

use self::{calls::JobRunner, replay::ReplayBuffer};
use super::{Connection, Job, replicas::Replicas, sessions::Sessions};
use crate::{
    backend::Backend,
    exchange::{Caller, Endpoint, EndpointKind, Session, Share},
    protocol::RpcError,
    service::Service,
    util::{BuildError, Limits, Runtime, Values, opaque_debug, unless},
};

/// How long a shutdown waits for the last change notifications to reach the bus.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

/// Why an HTTP request was refused before any call started.
#[derive(Debug)]
pub enum Refused {
    /// The session is deleted or unknown, or its id is malformed.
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
    /// Takes the caller from the extensions of `head`. Handlers find `head` in their context.
    pub fn new(head: Arc<Parts>) -> Self {
        let caller = head.extensions.get().cloned().unwrap_or_default();
        Self { head: head.clone(), caller, values: Values::default() }.with_value(head)
    }

    /// Adds a value to the context of the request's calls.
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
    replay: Arc<ReplayBuffer>,
    runner: Arc<JobRunner>,
}

impl HttpEngine {
    /// `poll_job` polls each call, so that the transport can detect a handler that blocks.
    ///
    /// # Errors
    ///
    /// If `service` cannot share `backend`.
    pub fn new(
        service: Arc<dyn Service>,
        runtime: impl Runtime,
        limits: Limits,
        backend: Option<&Backend>,
        poll_job: impl Fn(&mut Job, &mut Context<'_>) -> Poll<()> + Send + Sync + 'static,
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
        Ok(Self {
            service,
            replay: ReplayBuffer::new(endpoint.clone()),
            endpoint,
            sessions,
            replicas,
            runner: JobRunner::new(Box::new(poll_job)),
        })
    }

    /// Returns the server's limits.
    pub fn limits(&self) -> &Limits {
        &self.endpoint.limits
    }

    /// Returns an empty share of `held_bytes`, for a body that is about to be read.
    pub fn body_share(&self, caller: &Caller) -> Share {
        self.endpoint.request_bytes(caller)
    }

    /// Grows a body's share by `bytes`, evicting calls whose client has disconnected if needed.
    ///
    /// # Errors
    ///
    /// If there is no room.
    pub fn grow_body(&self, share: &mut Share, bytes: usize) -> Result<(), RpcError> {
        self.endpoint.grow(share, bytes)
    }

    /// Ends the notification streams, waits up to `grace` for `drained` and then for the running
    /// calls, and fails the calls that are left.
    pub async fn wind_down(&self, drained: impl Future<Output = ()>) {
        let Endpoint { closing, runtime, limits, .. } = &*self.endpoint;
        closing.raise();
        let finishing = async {
            drained.await;
            self.endpoint.idle().await;
            self.endpoint.refuse_calls();
            // A call may have started just before `refuse_calls`.
            self.endpoint.idle().await;
            if let Some(replicas) = &self.replicas {
                let timeout = runtime.sleep(FLUSH_TIMEOUT);
                let _in_time = unless(replicas.backend.flushed(), timeout).await;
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

opaque_debug!(HttpEngine);

/// Shows no header, since those hold credentials.
impl fmt::Debug for HttpRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpRequest").field("caller", &self.caller).finish_non_exhaustive()
    }
}

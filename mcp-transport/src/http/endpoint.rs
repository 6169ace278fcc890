//! A server as a tower service.

use std::{
    convert::Infallible,
    fmt,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use http::{HeaderValue, Method, Request, StatusCode, header::ORIGIN, request::Parts};
use mcp_core::{
    BoxFuture, Caller, IntoService, Service,
    wire::{self, Connection, Quota, Session, Values, Watched},
};

use super::{
    Config, Response,
    access::{self, Access, Bind},
    auth::{Challenger, WELL_KNOWN},
    config::same_path,
    descriptors::ConnectionLimit,
    inject::{self, Head},
    receive::{RequestBody, discard},
    respond::{self, Refusal},
    sessions::Sessions,
};
use crate::{ServeError, TokioRuntime, driver::Pulse};

/// How long the last change notices have to reach the bus.
const TIME_TO_TELL_REPLICAS: Duration = Duration::from_millis(500);

/// A server behind HTTP. Clones share its sessions and limits.
///
/// [`serve`](Self::serve) runs it on a listener. It is also a `tower_service::Service`, which
/// answers Streamable HTTP at whatever path it is mounted:
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// use mcp_transport::http::{Config, Endpoint};
///
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
/// let mcp = Endpoint::new(server, Config::new().local_addr(listener.local_addr()?))?;
/// let app = axum::Router::new().nest_service("/mcp", mcp.clone()).nest_service("/sse", mcp.sse());
/// axum::serve(listener, app).await?;
/// # Ok(()) }
/// ```
///
/// The application then owns the connections, with their number, their time-outs and
/// `TCP_NODELAY`. A layer says who is calling by putting a [`Caller`] into the request's extensions.
/// The application also installs a `tracing` subscriber: without one the endpoint logs nowhere.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) shared: Arc<Shared>,
    pub(super) access: Arc<Access>,
    pub(super) route: Route,
}

#[derive(Clone, Copy)]
pub(super) enum Route {
    Streamable,
    Sse,
    Metadata,
    #[cfg(feature = "metrics")]
    Metrics,
    /// By the paths of the configuration.
    ByPath,
}

pub(super) struct Shared {
    service: Arc<dyn Service>,
    pub config: Config,
    pub endpoint: Arc<wire::Endpoint>,
    pub sessions: Arc<Sessions>,
    pub connections: ConnectionLimit,
    /// The connections on which a known caller has a request or a response.
    in_use: Arc<Quota>,
    /// Raised when the calls that are still running have had their time.
    pub stopped: Watched<bool>,
    pub pulse: Arc<Pulse>,
}

impl Endpoint {
    /// Builds `server`, and checks `config`.
    ///
    /// # Errors
    ///
    /// [`ServeError::Build`] if `server` cannot be built. [`ServeError::Config`] if a setting is
    /// wrong, or the server needs a scope and `config` has no [`Auth`](super::Auth).
    ///
    /// # Panics
    ///
    /// Outside of a tokio runtime, as `tokio::spawn` does.
    pub fn new(server: impl IntoService, mut config: Config) -> Result<Self, ServeError> {
        config.check_paths().map_err(ServeError::config)?;
        let access = Access::new(&config, config.address.map_or(Bind::Unknown, Bind::Tcp));
        let limits = config.limits;
        let mut endpoint =
            wire::Endpoint::new(Arc::new(TokioRuntime::current()), limits, Arc::default());
        (endpoint.is_local, endpoint.is_whole_server) = (false, true);
        endpoint.has_replicas = config.replicas.is_some();
        endpoint.header = inject::header;
        // A handshake call outlives its connection, so the connections alone do not bound them.
        endpoint.most_calls = limits.connections.max(limits.calls);
        let service = server.into_service()?;
        match (&config.auth, service.scopes().first()) {
            (Some(auth), _) => auth.check_settings().map_err(ServeError::config)?,
            (None, Some(scope)) => {
                return Err(ServeError::config(format!(
                    "the server needs the scope `{scope}`, and over HTTP nobody could have it: set an `Auth` with `.auth(..)`"
                )));
            }
            (None, None) => {}
        }
        let sessions = Sessions::new(&limits);
        config.replicas =
            config.replicas.map(|replicas| replicas.join(&*service, &sessions)).transpose()?;
        #[cfg(feature = "metrics")]
        config.metrics.iter().try_for_each(super::Metrics::start).map_err(ServeError::config)?;
        let shared = Shared {
            service,
            config,
            endpoint: Arc::new(endpoint),
            sessions,
            connections: ConnectionLimit::of(&limits),
            in_use: Quota::new("connections", "connections"),
            stopped: Watched::default(),
            pulse: Pulse::without_pump(),
        };
        let access = Arc::new(access.map_err(ServeError::config)?);
        Ok(Self { shared: Arc::new(shared), access, route: Route::Streamable })
    }

    /// A service for the older HTTP+SSE transport, to mount at a path of its own.
    pub fn sse(&self) -> Self {
        Self { route: Route::Sse, ..self.clone() }
    }

    /// A service for the public metadata of [`Auth`](super::Auth), to mount with all that lies below
    /// `/.well-known/oauth-protected-resource`.
    ///
    /// Set [`Auth::resource`](super::Auth::resource) too. The endpoint does not know where it is
    /// mounted, so it would name the URL of [`Config::paths`], and clients refuse a wrong one.
    pub fn metadata(&self) -> Self {
        Self { route: Route::Metadata, ..self.clone() }
    }

    /// A service for the page of [`Config::metrics`], to mount at a path of its own.
    #[cfg(feature = "metrics")]
    pub fn metrics(&self) -> Self {
        Self { route: Route::Metrics, ..self.clone() }
    }

    /// Ends the listening streams, gives running calls [`Limits::grace`](mcp_core::Limits::grace)
    /// to finish, and fails the rest. An application calls it beside its own graceful shutdown,
    /// which would otherwise wait for those streams for ever.
    ///
    /// Once no call is running, or the grace is over, new calls get 503 and are not started.
    pub async fn shutdown(&self) {
        self.shared.wind_down(self.shared.endpoint.idle()).await;
    }

    pub(super) async fn handle(&self, head: Head, body: impl RequestBody) -> Response {
        // Probes come by whatever address the orchestrator knows, and learn nothing.
        if self.is_at(&head, &self.shared.config.health_path)
            && matches!(head.method, Method::GET | Method::HEAD)
        {
            return respond::text(StatusCode::OK, "ok");
        }
        if matches!(self.route, Route::Metadata)
            || (matches!(self.route, Route::ByPath) && head.uri.path().starts_with(WELL_KNOWN))
        {
            return self.public_metadata(&head);
        }
        if let Err(refusal) = self.access.check(&head) {
            discard(&head.headers, body, self.shared.config.limits.header_time);
            return refusal.into_response();
        }
        let origin = head.headers.get(ORIGIN).cloned();
        let mut response = self.route(head, body).await.unwrap_or_else(Refusal::into_response);
        if let Some(origin) = origin {
            access::share_with(origin, &mut response);
        }
        response
    }

    /// Any page may read it.
    fn public_metadata(&self, head: &Parts) -> Response {
        let mut response = match head.method {
            Method::OPTIONS => access::preflight(&head.headers),
            Method::GET | Method::HEAD => Challenger::new(&self.shared.config, head).metadata(),
            _ => respond::wrong_method("GET", "This is metadata. GET it."),
        };
        access::share_with(HeaderValue::from_static("*"), &mut response);
        response
    }

    async fn route(&self, mut head: Head, body: impl RequestBody) -> Result<Response, Refusal> {
        let (shared, config) = (&self.shared, &self.shared.config);
        if head.method == Method::OPTIONS {
            return Ok(access::preflight(&head.headers));
        }
        if let Some(auth) = &config.auth {
            match auth.authorize(&head, &Challenger::new(config, &head)).await {
                Ok(caller) => head.set_caller(caller),
                Err(refusal) => {
                    discard(&head.headers, body, config.limits.header_time);
                    return Err(refusal);
                }
            }
        }
        let known = head.extensions.get::<Caller>().filter(|caller| caller.key().is_some());
        let place =
            known.map(|caller| shared.in_use.share(shared.connections.served, caller).with(1));
        let place = match place.transpose() {
            Ok(place) => place,
            Err(refusal) => {
                discard(&head.headers, body, config.limits.header_time);
                return Err(refusal.into());
            }
        };
        let mut response = self.serve_route(head, body).await?;
        response.body_mut().place = place;
        Ok(response)
    }

    async fn serve_route(&self, head: Head, body: impl RequestBody) -> Result<Response, Refusal> {
        let (shared, config) = (&self.shared, &self.shared.config);
        #[cfg(feature = "metrics")]
        if matches!(self.route, Route::Metrics)
            || self.is_at(&head, config.metrics.as_ref().map(|metrics| &metrics.path))
        {
            discard(&head.headers, body, config.limits.header_time);
            // The page names tools that are hidden from callers.
            if config.auth.is_some() && !caller(&head).was_granted(super::Metrics::SCOPE) {
                return Err(Challenger::new(config, &head).lacking(&[super::Metrics::SCOPE]));
            }
            return Ok(super::Metrics::page(config.metrics.as_ref(), &head.method));
        }
        let sse_path = match self.route {
            Route::Sse => "",
            Route::ByPath if self.is_at(&head, &config.sse_path) => {
                config.sse_path.as_deref().unwrap_or_default()
            }
            Route::ByPath if !self.is_at(&head, &config.paths) => {
                discard(&head.headers, body, config.limits.header_time);
                let advice = format!(
                    "Not found. This MCP server answers at {}.",
                    config.paths.join(" and ")
                );
                return Ok(respond::text(StatusCode::NOT_FOUND, advice));
            }
            _ if head.method == Method::POST => return shared.post(head, body).await,
            _ => return Box::pin(shared.get_or_delete(head)).await,
        };
        // Boxed, so that the common request does not carry room for it.
        Box::pin(shared.sse(sse_path, head, body)).await
    }

    fn is_at<'a>(&self, head: &Parts, paths: impl IntoIterator<Item = &'a String>) -> bool {
        matches!(self.route, Route::ByPath)
            && paths.into_iter().any(|path| same_path(path, head.uri.path()))
    }
}

impl Shared {
    /// Ends the listening streams, waits for `drained` within the grace, and fails the other calls.
    pub async fn wind_down(&self, drained: impl Future<Output = ()>) {
        self.endpoint.closing.raise();
        let flushed = async {
            drained.await;
            self.endpoint.refuse_calls();
            // One may have started just before that.
            self.endpoint.idle().await;
            if let Some(replicas) = &self.config.replicas {
                let _it_is_away =
                    tokio::time::timeout(TIME_TO_TELL_REPLICAS, replicas.flushed()).await;
            }
        };
        let _in_time = tokio::time::timeout(self.endpoint.limits.grace, flushed).await;
        self.stop();
    }

    /// Fails the calls that are running, and refuses new ones.
    pub fn stop(&self) {
        self.endpoint.refuse_calls();
        self.stopped.raise();
    }

    /// The protocol's end of one request.
    pub fn connection(&self, head: Head, session: Arc<Session>, values: Values) -> Connection {
        let mut connection =
            Connection::new(self.service.clone(), self.endpoint.clone(), session, caller(&head));
        connection.values = values;
        connection.values.insert(head);
        connection
    }
}

pub(super) fn caller(head: &Parts) -> Caller {
    head.extensions.get().cloned().unwrap_or_default()
}

impl<B> tower_service::Service<Request<B>> for Endpoint
where
    B: hyper::body::Body<Data: Send, Error: fmt::Display + Send> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let (endpoint, (parts, body)) = (self.clone(), request.into_parts());
        let head = Head::new(parts, None);
        Box::pin(async move { Ok(endpoint.handle(head, Box::pin(body)).await) })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("config", &self.shared.config).finish_non_exhaustive()
    }
}

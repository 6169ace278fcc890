//! Serves an MCP server as a tower service, and routes each HTTP request.

use std::{
    convert::Infallible,
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use http::{HeaderValue, Method, Request, StatusCode, header::ORIGIN, request::Parts};
use mcp_core::{
    BoxFuture, Caller, IntoService,
    engine::{HttpEngine, Job, Quota, Share},
};
use tokio::runtime::Handle;

#[cfg(feature = "sign-in")]
use super::auth::sign_in::{AuthorizationServer, SignInRoute};
use super::{
    Config, Response,
    access::{self, Access, BindAddress},
    auth::{Challenger, WELL_KNOWN},
    config::same_path,
    connection_limit::ConnectionLimit,
    head::Head,
    receive::{RequestBody, discard},
    respond::{self, Refusal},
};
use crate::{ServeError, TokioRuntime, driver::Monitor};

/// The HTTP endpoint of a server. Clones share its sessions and limits.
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
/// The application then manages the connections: their number, their timeouts and `TCP_NODELAY`. A
/// layer can identify the caller by putting a [`Caller`] into the request's extensions. The
/// application also installs a `tracing` subscriber, without which nothing is logged.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) state: Arc<EndpointState>,
    pub(super) access: Arc<Access>,
    pub(super) route: Route,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Streamable,
    Sse,
    Metadata,
    #[cfg(feature = "metrics")]
    Metrics,
    #[cfg(feature = "sign-in")]
    SignIn,
    #[cfg(feature = "sign-in")]
    SignInMetadata,
    /// Chooses among the others by comparing the request's path with those in the [`Config`].
    ByPath,
}

/// What all clones of an [`Endpoint`] share.
pub(super) struct EndpointState {
    pub config: Config,
    pub engine: HttpEngine,
    pub connections: ConnectionLimit,
    /// Counts the connections on which each authenticated caller has a request or a response.
    connection_quota: Arc<Quota>,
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
    pub fn new(server: impl IntoService, config: Config) -> Result<Self, ServeError> {
        config.check_paths().map_err(ServeError::config)?;
        let limits = config.limits;
        let service = server.into_service()?;
        #[cfg(feature = "sign-in")]
        let config = AuthorizationServer::install(config, service.server_name())
            .map_err(ServeError::config)?;
        let access =
            Access::new(&config, config.address.map_or(BindAddress::Unknown, BindAddress::Tcp));
        match (&config.auth, service.scopes().first()) {
            (Some(auth), _) => auth.check_settings().map_err(ServeError::config)?,
            (None, Some(scope)) => {
                return Err(ServeError::config(format!(
                    "the server needs the scope `{scope}`, and over HTTP nobody could have it: set an `Auth` with `.auth(..)`"
                )));
            }
            (None, None) => {}
        }
        // A handler may block the one worker that waits for I/O, so the watchdog sees each poll.
        let monitor = Monitor::new(None, Handle::current());
        let poll_job = move |job: &mut Job, cx: &mut Context<'_>| {
            let _running = monitor.enter_handler();
            job.as_mut().poll(cx)
        };
        let backend = config.backend.as_ref();
        let engine = HttpEngine::new(service, TokioRuntime::current(), limits, backend, poll_job)?;
        #[cfg(feature = "metrics")]
        if let Some(metrics) = &config.metrics {
            metrics.start().map_err(ServeError::config)?;
        }
        let state = EndpointState {
            config,
            engine,
            connections: ConnectionLimit::of(&limits),
            connection_quota: Quota::new("connections", "connections"),
        };
        let access = Arc::new(access.map_err(ServeError::config)?);
        Ok(Self { state: Arc::new(state), access, route: Route::Streamable })
    }

    /// Returns a service for the older HTTP+SSE transport, to mount at a path of its own.
    pub fn sse(&self) -> Self {
        Self { route: Route::Sse, ..self.clone() }
    }

    /// Returns a service for the protected resource metadata of [`Auth`](super::Auth). Mount it at
    /// `/.well-known/oauth-protected-resource`, including all paths below that.
    ///
    /// Set [`Auth::resource`](super::Auth::resource) too. The endpoint does not know where it is
    /// mounted, so it would build the URL from [`Config::paths`], and clients refuse a wrong URL.
    pub fn metadata(&self) -> Self {
        Self { route: Route::Metadata, ..self.clone() }
    }

    /// Returns a service for the pages and endpoints of a [`SignIn`](super::SignIn). Mount it at
    /// `/oauth` below the public URL, including all paths below that.
    #[cfg(feature = "sign-in")]
    pub fn sign_in(&self) -> Self {
        Self { route: Route::SignIn, ..self.clone() }
    }

    /// Returns a service for the authorization server metadata of a [`SignIn`](super::SignIn). Mount
    /// it at `/.well-known/oauth-authorization-server`, including all paths below that.
    #[cfg(feature = "sign-in")]
    pub fn sign_in_metadata(&self) -> Self {
        Self { route: Route::SignInMetadata, ..self.clone() }
    }

    /// Returns a service for the page of [`Config::metrics`], to mount at a path of its own.
    #[cfg(feature = "metrics")]
    pub fn metrics(&self) -> Self {
        Self { route: Route::Metrics, ..self.clone() }
    }

    /// Ends the notification streams, gives running calls
    /// [`Limits::grace`](mcp_core::Limits::grace) to finish, and fails the rest. Call it alongside
    /// your application's graceful shutdown, which would otherwise wait for those streams for ever.
    ///
    /// Once no call is running, or the grace period is over, new calls get 503 and are not started.
    pub async fn shutdown(&self) {
        self.state.engine.wind_down(async {}).await;
    }

    pub(super) async fn handle(&self, head: Head, body: impl RequestBody) -> Response {
        // Health checks skip the `Host` check: an orchestrator may use any name, and learns
        // nothing.
        if self.is_at(&head, &self.state.config.health_path)
            && matches!(head.method, Method::GET | Method::HEAD)
        {
            return respond::text(StatusCode::OK, "ok");
        }
        if self.route == Route::Metadata
            || (self.route == Route::ByPath && head.uri.path().starts_with(WELL_KNOWN))
        {
            return self.public_metadata(&head);
        }
        #[cfg(feature = "sign-in")]
        {
            let config = &self.state.config;
            if let Some((server, route)) = self.sign_in_route(&head) {
                return Box::pin(server.serve(route, &head, body, config.limits.body_time)).await;
            }
            if matches!(self.route, Route::SignIn | Route::SignInMetadata) {
                discard(&head.headers, body, config.limits.header_time);
                return respond::text(StatusCode::NOT_FOUND, "Not found.");
            }
        }
        if let Err(refusal) = self.access.check(&head) {
            discard(&head.headers, body, self.state.config.limits.header_time);
            return refusal.into_response();
        }
        let origin = head.headers.get(ORIGIN).cloned();
        let mut response = self.route(head, body).await.unwrap_or_else(Refusal::into_response);
        if let Some(origin) = origin {
            access::allow_origin(origin, &mut response);
        }
        response
    }

    #[cfg(feature = "sign-in")]
    fn sign_in_route(&self, head: &Parts) -> Option<(&Arc<AuthorizationServer>, SignInRoute)> {
        let server = self.state.config.authorization_server()?;
        let route = match self.route {
            Route::SignIn => SignInRoute::named(head.uri.path()),
            Route::SignInMetadata => Some(SignInRoute::Metadata),
            Route::ByPath => server.route_at(head.uri.path()),
            _ => None,
        };
        Some((server, route?))
    }

    /// Serves the protected resource metadata, which web pages of any origin may read.
    fn public_metadata(&self, head: &Parts) -> Response {
        let mut response = match head.method {
            Method::OPTIONS => access::preflight(&head.headers),
            Method::GET | Method::HEAD => Challenger::new(&self.state.config, head).metadata(),
            _ => respond::wrong_method("GET", "This is metadata. GET it."),
        };
        access::allow_origin(HeaderValue::from_static("*"), &mut response);
        response
    }

    async fn route(&self, mut head: Head, body: impl RequestBody) -> Result<Response, Refusal> {
        if head.method == Method::OPTIONS {
            return Ok(access::preflight(&head.headers));
        }
        let connection_share = match self.admit(&mut head).await {
            Ok(share) => share,
            Err(refusal) => {
                discard(&head.headers, body, self.state.config.limits.header_time);
                return Err(refusal);
            }
        };
        let mut response = self.serve_route(head, body).await?;
        response.body_mut().connection_share = connection_share;
        Ok(response)
    }

    /// Authorizes the request, and counts its connection for the caller, unless that is anonymous.
    async fn admit(&self, head: &mut Head) -> Result<Option<Share>, Refusal> {
        let EndpointState { config, connections, connection_quota, .. } = &*self.state;
        if let Some(auth) = &config.auth {
            let caller = auth.authorize(head, &Challenger::new(config, head)).await?;
            head.insert(caller);
            #[cfg(feature = "sign-in")]
            if let Some(server) = config.authorization_server() {
                head.insert(server.clone());
            }
        }
        let caller = head.extensions.get::<Caller>().filter(|caller| caller.key().is_some());
        Ok(caller
            .map(|caller| connection_quota.share(connections.served, caller).with(1))
            .transpose()?)
    }

    async fn serve_route(&self, head: Head, body: impl RequestBody) -> Result<Response, Refusal> {
        let (state, config) = (&self.state, &self.state.config);
        #[cfg(feature = "metrics")]
        if self.route == Route::Metrics
            || self.is_at(&head, config.metrics.as_ref().map(|metrics| &metrics.path))
        {
            discard(&head.headers, body, config.limits.header_time);
            // The metrics need a scope, because they name tools that are hidden from callers.
            if config.auth.is_some() && !caller(&head).was_granted(super::Metrics::SCOPE) {
                return Err(
                    Challenger::new(config, &head).insufficient_scope(&[super::Metrics::SCOPE])
                );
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
                let paths = config.paths.join(" and ");
                let advice = format!("Not found. This MCP server answers at {paths}.");
                return Ok(respond::text(StatusCode::NOT_FOUND, advice));
            }
            _ if head.method == Method::POST => return state.post(head, body).await,
            _ => return Box::pin(state.get_or_delete(head)).await,
        };
        // Boxed, so that this rare route does not enlarge the future of every request.
        Box::pin(state.sse(sse_path, head, body)).await
    }

    fn is_at<'a>(&self, head: &Parts, paths: impl IntoIterator<Item = &'a String>) -> bool {
        self.route == Route::ByPath
            && paths.into_iter().any(|path| same_path(path, head.uri.path()))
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
        let endpoint = self.clone();
        let (parts, body) = request.into_parts();
        let head = Head::new(parts, None);
        Box::pin(async move { Ok(endpoint.handle(head, Box::pin(body)).await) })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("config", &self.state.config).finish_non_exhaustive()
    }
}

//! A server as a tower service.

use std::{
    convert::Infallible,
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use http::{HeaderValue, Method, Request, StatusCode, header::ORIGIN, request::Parts};
use mcp_core::{
    BoxFuture, Caller, IntoService,
    engine::{HttpEngine, Quota},
};

use super::{
    Config, Response,
    access::{self, Access, Bind},
    auth::{Challenger, WELL_KNOWN},
    config::same_path,
    descriptors::ConnectionLimit,
    inject::Head,
    receive::{RequestBody, discard},
    respond::{self, Refusal},
};
use crate::{ServeError, TokioRuntime, driver::Pulse};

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
    pub(super) site: Arc<Site>,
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

/// What all clones of an [`Endpoint`] share.
pub(super) struct Site {
    pub config: Config,
    pub engine: HttpEngine,
    pub connections: ConnectionLimit,
    /// The connections on which a known caller has a request or a response.
    in_use: Arc<Quota>,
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
        let access = Access::new(&config, config.address.map_or(Bind::Unknown, Bind::Tcp));
        let limits = config.limits;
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
        // A handler that blocks may hold the one worker that waits for I/O, so the watchdog sees each poll.
        let pulse = Pulse::without_pump();
        let engine = HttpEngine::new(
            service,
            TokioRuntime::current(),
            limits,
            config.backend.as_ref(),
            move |job, cx| {
                let _watched = pulse.watch();
                job.as_mut().poll(cx)
            },
        )?;
        #[cfg(feature = "metrics")]
        config.metrics.iter().try_for_each(super::Metrics::start).map_err(ServeError::config)?;
        let site = Site {
            config,
            engine,
            connections: ConnectionLimit::of(&limits),
            in_use: Quota::new("connections", "connections"),
        };
        let access = Arc::new(access.map_err(ServeError::config)?);
        Ok(Self { site: Arc::new(site), access, route: Route::Streamable })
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
        self.site.engine.wind_down(async {}).await;
    }

    pub(super) async fn handle(&self, head: Head, body: impl RequestBody) -> Response {
        // Probes come by whatever address the orchestrator knows, and learn nothing.
        if self.is_at(&head, &self.site.config.health_path)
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
            discard(&head.headers, body, self.site.config.limits.header_time);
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
            Method::GET | Method::HEAD => Challenger::new(&self.site.config, head).metadata(),
            _ => respond::wrong_method("GET", "This is metadata. GET it."),
        };
        access::share_with(HeaderValue::from_static("*"), &mut response);
        response
    }

    async fn route(&self, mut head: Head, body: impl RequestBody) -> Result<Response, Refusal> {
        let (site, config) = (&self.site, &self.site.config);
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
        let place = known.map(|caller| site.in_use.share(site.connections.served, caller).with(1));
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
        let (site, config) = (&self.site, &self.site.config);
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
            _ if head.method == Method::POST => return site.post(head, body).await,
            _ => return Box::pin(site.get_or_delete(head)).await,
        };
        // Boxed, so that the common request does not carry room for it.
        Box::pin(site.sse(sse_path, head, body)).await
    }

    fn is_at<'a>(&self, head: &Parts, paths: impl IntoIterator<Item = &'a String>) -> bool {
        matches!(self.route, Route::ByPath)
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
        let (endpoint, (parts, body)) = (self.clone(), request.into_parts());
        let head = Head::new(parts, None);
        Box::pin(async move { Ok(endpoint.handle(head, Box::pin(body)).await) })
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("config", &self.site.config).finish_non_exhaustive()
    }
}

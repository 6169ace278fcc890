//! The handler parameters that describe the HTTP request of a call.

use std::{any::type_name, fmt, net::SocketAddr, ops::Deref, sync::Arc};

use http::{HeaderMap, request::Parts};
use mcp_core::{Context, FromContext, Result, jsonrpc::RpcError};

fn head(cx: &Context) -> Result<&Arc<Parts>, RpcError> {
    cx.get()
        .ok_or_else(|| RpcError::internal("This works only when the server is reached over HTTP."))
}

/// The request's headers. A handler that also runs on stdio takes an `Option<&Headers>`.
///
/// ```
/// use mcp_core::prelude::*;
/// use mcp_transport::http::Headers;
///
/// #[tool]
/// async fn language(headers: Option<&Headers>) -> String {
///     let asked = headers.and_then(|headers| headers.get("accept-language")?.to_str().ok());
///     asked.unwrap_or("en").to_owned()
/// }
/// ```
#[derive(Clone, Default)]
pub struct Headers(HeaderMap);

/// Creates the parameter, to call a handler in a test.
impl From<HeaderMap> for Headers {
    fn from(headers: HeaderMap) -> Self {
        Self(headers)
    }
}

impl Deref for Headers {
    type Target = HeaderMap;

    fn deref(&self) -> &HeaderMap {
        &self.0
    }
}

/// Shows only the names: the values hold credentials.
impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[diagnostic::do_not_recommend]
impl FromContext for Headers {
    async fn from_context(cx: &Context) -> Result<Self> {
        Ok(Self(head(cx)?.headers.clone()))
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        Ok(Self::from_context(cx).await.ok())
    }
}

/// The address at the other end of the TCP connection, which may be a proxy's.
///
/// A Unix socket has none. Where the [`Endpoint`](super::Endpoint) is mounted, a layer of the
/// application puts a `Peer` into the request's extensions:
///
/// ```no_run
/// use std::net::SocketAddr;
///
/// use axum::{extract::{ConnectInfo, Request}, middleware::map_request};
/// use mcp_transport::http::{Endpoint, Peer};
///
/// async fn with_peer(ConnectInfo(address): ConnectInfo<SocketAddr>, mut request: Request) -> Request {
///     request.extensions_mut().insert(Peer::new(address));
///     request
/// }
///
/// # async fn example(mcp: Endpoint, listener: tokio::net::TcpListener) -> std::io::Result<()> {
/// let app = axum::Router::new().nest_service("/mcp", mcp).layer(map_request(with_peer));
/// axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await
/// # }
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Peer(SocketAddr);

impl Peer {
    /// Creates a peer with this socket address.
    pub fn new(address: SocketAddr) -> Self {
        Self(address)
    }

    /// Returns the peer's socket address.
    pub fn addr(&self) -> SocketAddr {
        self.0
    }
}

#[diagnostic::do_not_recommend]
impl FromContext for Peer {
    async fn from_context(cx: &Context) -> Result<Self> {
        let head = head(cx)?;
        let message = "The request has no `Peer`. A Unix socket has none, and where the endpoint is mounted, a layer must insert `Peer::new(address)` into the request's extensions.";
        let missing = || RpcError::internal(message);
        Ok(*cx.get().or_else(|| head.extensions.get()).ok_or_else(missing)?)
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        Ok(Self::from_context(cx).await.ok())
    }
}

/// A value that an HTTP layer put into the request's extensions.
///
/// ```
/// use mcp_core::prelude::*;
/// use mcp_transport::http::Extension;
///
/// #[derive(Clone)]
/// struct User { name: String }
///
/// #[tool]
/// async fn whoami(user: &Extension<User>) -> String {
///     user.name.clone()
/// }
/// ```
#[derive(Clone)]
pub struct Extension<T>(pub T);

impl<T> Deref for Extension<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Shows only the type: an extension often holds credentials.
impl<T> fmt::Debug for Extension<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Extension<{}>", type_name::<T>())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync + 'static> FromContext for Extension<T> {
    async fn from_context(cx: &Context) -> Result<Self> {
        let name = type_name::<T>();
        let missing =
            || RpcError::internal(format!("The request has no extension of type `{name}`."));
        Ok(Self(head(cx)?.extensions.get().cloned().ok_or_else(missing)?))
    }

    async fn optional(cx: &Context) -> Result<Option<Self>> {
        Ok(Self::from_context(cx).await.ok())
    }
}

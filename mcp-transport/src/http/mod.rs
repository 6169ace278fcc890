//! Serves Streamable HTTP, with or without sessions, and the older HTTP+SSE transport.
//!
//! [`run`](crate::run()) does this when it is given `--http`. Use this module to bind the
//! listener yourself, or to mount the [`Endpoint`] in an application.
//!
//! | To | Use |
//! |---|---|
//! | Serve on a TCP or Unix listener | [`serve`], or [`Endpoint::serve`] with a [`Config`] |
//! | Mount it in axum, or under any tower layers | [`Endpoint`] |
//! | Read the HTTP request in a handler | [`Headers`], [`Peer`], [`Extension`] |
//! | Require API keys or OAuth tokens | [`Auth`] |
//! | Let users sign in with Google, GitHub or another provider | `SignIn`, with the feature `sign-in` |
//! | Identify the caller in a layer of your own | Put a [`Caller`](mcp_core::Caller) into the request's extensions |
//!
//! Only `run` sets up logging. Otherwise install a `tracing` subscriber, or nothing is logged, not
//! even the errors for which a caller gets only a reference to the log.
//!
//! # Trying it
//!
//! A stateless request (2026-07-28) repeats its revision, its method and any name in headers:
//!
//! ```sh
//! curl http://127.0.0.1:8080/mcp -H 'Content-Type: application/json' \
//!   -H 'MCP-Protocol-Version: 2026-07-28' -H 'Mcp-Method: tools/call' -H 'Mcp-Name: add' \
//!   -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2},
//!        "_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}'
//! ```
//!
//! A request of an earlier revision is served even without `initialize` and a session:
//!
//! ```sh
//! curl http://127.0.0.1:8080/mcp -H 'Content-Type: application/json' -H 'MCP-Protocol-Version: 2025-11-25' \
//!   -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2}}}'
//! ```

mod accept;
mod access;
mod auth;
mod body;
mod config;
mod connection_limit;
mod endpoint;
mod head;
mod inject;
mod listen;
#[cfg(feature = "metrics")]
mod metrics;
mod read_buffer;
mod receive;
mod respond;
mod socket;
mod sse;
mod streamable;

#[cfg(feature = "sign-in")]
pub(crate) use self::auth::sign_in::FOLDER_VARIABLE;
#[cfg(feature = "sign-in")]
pub use self::auth::sign_in::{Endpoints, ProviderToken, SignIn, User};
#[cfg(feature = "jwt")]
pub use self::auth::{Introspection, Jwt};
#[cfg(feature = "metrics")]
pub use self::metrics::Metrics;
pub use self::{
    auth::{Auth, Credentials, Rejection, Verifier},
    body::Body,
    config::Config,
    endpoint::Endpoint,
    inject::{Extension, Headers, Peer},
    socket::Listener,
};

use mcp_core::IntoService;

use crate::ServeError;

type Response = http::Response<Body>;

/// Serves on `listener` with the default [`Config`], until `shutdown` completes. Flags, logs and
/// signals are up to you.
///
/// ```no_run
/// # async fn example(server: mcp_core::Server) -> mcp_core::Result<()> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
/// mcp_transport::http::serve(server, listener, std::future::pending()).await?;
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// As [`Endpoint::new`] and [`Endpoint::serve`].
pub async fn serve(
    server: impl IntoService,
    listener: impl Into<Listener>,
    shutdown: impl Future<Output = ()>,
) -> Result<(), ServeError> {
    Endpoint::new(server, Config::new())?.serve(listener, shutdown).await
}

//! An MCP server inside an axum application, under its layers and beside its routes.
//!
//! ```sh
//! cargo run --example axum-app --features axum -- 127.0.0.1:8080
//! curl 127.0.0.1:8080/api/mcp -H 'X-User: ada' -H 'Content-Type: application/json' \
//!   -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"whoami"}}'
//! ```

use std::net::SocketAddr;

use axum::{
    extract::{ConnectInfo, Request},
    http::{Method, StatusCode},
    middleware::map_request,
    routing::get,
    serve::ListenerExt,
};
use mcp_core::prelude::*;
use mcp_transport::http::{Config, Endpoint, Extension, Peer};
use tokio::{net::TcpListener, signal};

#[derive(Clone)]
struct User {
    name: String,
}

/// Says who you are, and where you are calling from.
#[tool(read_only)]
async fn whoami(user: &Extension<User>, peer: &Peer) -> String {
    format!("{} at {}", user.name, peer.addr().ip())
}

/// Stands in for the application's own sign-in. It believes `X-User`, which is safe only behind a
/// gateway that sets that header on every request.
async fn identify(
    ConnectInfo(address): ConnectInfo<SocketAddr>,
    mut request: Request,
) -> Result<Request, StatusCode> {
    // A browser's preflight has no credentials, and reaches no handler.
    if request.method() == Method::OPTIONS {
        return Ok(request);
    }
    let name = request.headers().get("x-user").and_then(|name| name.to_str().ok());
    let name = name.ok_or(StatusCode::UNAUTHORIZED)?.to_owned();
    let extensions = request.extensions_mut();
    extensions.insert(Caller::new(&name));
    extensions.insert(Peer::new(address));
    extensions.insert(User { name });
    Ok(request)
}

/// Ends on Ctrl-C, or on the SIGTERM with which a container is stopped.
fn termination() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) =
        (signal::windows::ctrl_close()?, signal::windows::ctrl_c()?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () }
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    // `run` would do this. A remote caller gets only a reference to an error's entry in this log.
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::WARN)
        .init();
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:8080".to_owned());
    let listener = TcpListener::bind(address).await?;
    let address = listener.local_addr()?;

    let server = Server::builder("axum-app", "0.1.0").tool::<whoami>();
    let mcp = Endpoint::new(server, Config::new().local_addr(address))?;
    let app = axum::Router::new()
        .nest_service("/api/mcp", mcp.clone())
        .nest_service("/api/sse", mcp.sse())
        .layer(map_request(identify))
        .route("/", get(async || "The application's own page.\n"));

    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let termination = termination()?;
    eprintln!("listening on http://{address}/api/mcp");
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(async move {
            termination.await;
            // Without this, axum would wait for the listening streams for ever.
            tokio::spawn(async move { mcp.shutdown().await });
        })
        .await?;
    Ok(())
}

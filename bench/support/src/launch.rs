//! A peer's process: its runtime, its one flag and its listener.

use std::net::SocketAddr;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::runtime::Builder;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs `server` as `#[tokio::main]` would, on the runtime that the driver asks for.
pub fn block_on(server: impl Future<Output = Result>) -> Result {
    let mut builder = match std::env::var_os("BENCH_CURRENT_THREAD") {
        Some(_) => Builder::new_current_thread(),
        None => Builder::new_multi_thread(),
    };
    builder.enable_all().build()?.block_on(server)
}

/// The address after `--http`, or `None` for stdio.
pub fn http_address() -> Result<Option<SocketAddr>> {
    match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => Ok(None),
        [flag, address] if flag == "--http" => Ok(Some(address.parse()?)),
        _ => Err("give no arguments for stdio, or --http ADDR".into()),
    }
}

pub async fn serve_http(address: SocketAddr, app: axum::Router) -> Result {
    let listener = TcpListener::bind(address).await?.tap_io(|stream| {
        // This fails only on a connection that is already closed.
        let _ = stream.set_nodelay(true);
    });
    // Given a bare router, axum would rebuild its routes for each connection.
    Ok(axum::serve(listener, app.into_make_service()).await?)
}

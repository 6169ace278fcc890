//! Serves a `turbomcp` server as its `run_stdio` and `run_http` do, plus `TCP_NODELAY`.

use bench_support::{Result, http_address, serve_http};
use turbomcp::http::{HttpConfig, router};
use turbomcp::{LegacySessionAdapter, McpServerCore, ServerBuilder, serve_stdio};

pub async fn serve(server: ServerBuilder<impl McpServerCore>) -> Result {
    let service = server.build();
    match http_address()? {
        Some(address) => serve_http(address, router(service, HttpConfig::new())).await,
        None => Ok(serve_stdio(LegacySessionAdapter::new(service)).await?),
    }
}

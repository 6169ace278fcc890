//! Serves an `rmcp` handler with the fastest settings that the crate offers.

use std::sync::Arc;

use bench_support::{Result, http_address, serve_http};
use rmcp::transport::io::stdio_pipes;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ServerHandler, ServiceExt};

pub async fn serve(handler: impl ServerHandler + Clone) -> Result {
    let Some(address) = http_address()? else {
        handler.serve(stdio_pipes()).await?.waiting().await?;
        return Ok(());
    };
    // With sessions on, rmcp answers handshake clients only with event streams.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    serve_http(address, axum::Router::new().route_service("/mcp", service)).await
}

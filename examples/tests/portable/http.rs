//! The HTTP server and the HTTP client, on loopback.

use mcp_core::{Revision, serde_json::json};
use mcp_transport::connect::Http;

use crate::support::*;

#[tokio::test]
async fn a_client_calls_a_server_in_either_era() {
    let (_server, url) = listening_fixture();
    let text = "é😀".repeat(50_000);
    for revision in [Revision::V2026_07_28, Revision::V2025_11_25] {
        let client = soon(builder().revision(revision).connect(Http::new(&url))).await.unwrap();
        let result = soon(client.call_tool("echo", json!({ "text": text }))).await.unwrap();
        assert!(result.text() == text, "{revision}");
        soon(client.close()).await;
    }
}

#[tokio::test]
async fn an_address_that_is_in_use_is_an_error() {
    let taken = Watcher::new().await;
    let address = taken.address();
    let settings = [("MCP_TRANSPORT", "http"), ("MCP_ADDR", &address)];
    let mut server = Host::start(fixture().envs(settings));
    assert_eq!(server.exit_code(), Some(1));
    let error = server.stderr.next().unwrap();
    assert!(error.starts_with(&format!("Error: cannot listen on {address:?}: ")), "{error}");
}

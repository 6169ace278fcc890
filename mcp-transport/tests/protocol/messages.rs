//! Envelopes, eras and handshakes.

use mcp_core::{prelude::*, serde_json::json};

use crate::support::{Peer, outcome, revisions};

#[tool]
async fn add(a: f64, b: f64) -> f64 {
    a + b
}

#[tokio::test]
async fn every_revision_calls_a_tool() {
    for revision in revisions() {
        let mut peer = Peer::start(Server::builder("test", "1").tool::<add>(), revision).await;
        assert_eq!(outcome(&peer.call("add", json!({ "a": 1, "b": 2 })).await), "3");
        assert!(peer.finish().await.is_empty());
    }
}

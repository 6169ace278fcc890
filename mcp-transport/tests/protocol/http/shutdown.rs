//! Stop accepting, end listening streams, and drain calls up to a deadline.

use std::time::Duration;

use mcp_core::{List, Revision, serde_json::json};
use mcp_transport::http::{self, Config};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    time::Instant,
};

use super::{client::*, fixture::*};
use crate::support::outcome;

const STOPPED: &str = "-32603: The server stopped before the call had ended.";

fn endless_grace() -> Config {
    limited(|limits| limits.grace = Duration::MAX)
}

#[tokio::test]
async fn running_calls_finish_and_all_else_ends_at_once() {
    let (server, gate) = gated();
    let site = Site::start(server, endless_grace()).await;
    let mut idle = raw(&site, "").await;
    let mut listening = site.session().await.request("GET", "/mcp").await;
    let held = gate.hold(site.post(&stateless(waiting()))).await;
    let mut legacy = site.sse_peer(Revision::V2024_11_05).ready().await;
    legacy.begin("tools/call", json!({ "name": "wait" })).await;
    gate.expect("started").await;

    let stopped = site.stop();
    assert_eq!(listening.message().await, None);
    assert_eq!(rest(&mut idle).await, "");
    assert!(TcpStream::connect(site.address()).await.is_err());
    gate.open();
    gate.open();
    assert_eq!(held.await.unwrap(), "200 passed");
    assert_eq!(outcome(&legacy.next().await), "passed");
    assert_eq!(legacy.next_text().await, None);
    stopped.await;
}

#[tokio::test]
async fn a_listen_stream_ends_at_once_with_its_result() {
    let site = Site::start(server().live([List::Tools]), endless_grace()).await;
    let filter = json!({ "notifications": { "toolsListChanged": true } });
    let listen = stateless(request("subscriptions/listen", filter));
    assert_eq!(site.post(&listen).header("accept", "application/json").await.status, 406);
    let mut stream = site.post(&listen).await;
    let first = stream.message().await.unwrap();
    assert_eq!(first["method"], "notifications/subscriptions/acknowledged");

    let stopped = site.stop();
    let last = stream.message().await.unwrap();
    assert_eq!((&last["id"], &last["result"]["resultType"]), (&json!(1), &json!("complete")));
    assert_eq!(stream.message().await, None);
    stopped.await;
}

#[tokio::test]
async fn a_request_that_is_still_arriving_has_the_grace_too() {
    let (server, gate) = gated();
    let site = Site::start(server, endless_grace()).await;
    let mut listening = site.session().await.request("GET", "/mcp").await;
    let body = waiting().to_string();
    let mut arriving = begin_post(&site, body.len()).await;

    let stopped = site.stop();
    assert_eq!(listening.message().await, None);
    arriving.write_all(body.as_bytes()).await.unwrap();
    gate.expect("started").await;
    gate.open();
    let text = rest(&mut arriving).await;
    assert!(text.contains("passed"), "{text}");
    stopped.await;
}

#[tokio::test]
async fn a_connection_that_was_waiting_to_be_accepted_gets_one_answer() {
    let body = hi().to_string();
    let request = post_head(&format!("Content-Length: {}", body.len())) + &body;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();

    http::serve(server(), listener, async {}).await.unwrap();
    let text = rest(&mut stream).await;
    assert!(text.contains("connection: close") && text.contains(r#""text":"hi""#), "{text}");
}

#[tokio::test]
async fn calls_that_outlast_the_grace_get_an_error() {
    let (server, gate) = gated();
    let site = Site::start(server, limited(|limits| limits.grace = Duration::ZERO)).await;
    let mut peers = Vec::new();
    for peer in [
        site.peer(Revision::V2026_07_28),
        site.peer(Revision::V2025_11_25),
        site.sse_peer(Revision::V2024_11_05),
    ] {
        let mut peer = peer.ready().await;
        peer.begin("tools/call", json!({ "name": "wait" })).await;
        gate.expect("started").await;
        peers.push(peer);
    }
    site.stop().await;
    for peer in peers {
        assert_eq!(outcome(&peer.next().await), STOPPED);
        gate.expect("dropped").await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_mounted_endpoint_winds_down_within_five_seconds() {
    let (server, gate) = gated();
    let site = Site::mounted(server, Config::new());
    let mut listening = site.session().await.request("GET", "/mcp").await;
    let held = gate.hold(site.post(&waiting())).await;
    let (started, stopped) = (Instant::now(), site.stop());
    assert_eq!((listening.message().await, started.elapsed().as_secs()), (None, 0));
    stopped.await;
    assert_eq!(started.elapsed().as_secs(), 5);
    assert_eq!(held.await.unwrap(), format!("200 {STOPPED}"));
}

#[tokio::test(start_paused = true)]
async fn a_call_after_the_shutdown_is_not_started() {
    const REFUSED: &str = "503 -31000: The server has shut down, so the call was not started.";
    for has_outlasted_the_grace in [false, true] {
        let (server, gate) = gated();
        let site = Site::mounted(server, Config::new());
        let session = site.session().await;
        if has_outlasted_the_grace {
            gate.hold(site.post(&waiting())).await;
        }
        site.stop().await;
        assert_eq!(session.post(&waiting()).summary().await, REFUSED);
        assert_eq!(site.post(&stateless(hi())).summary().await, REFUSED);
    }
}

#[tokio::test]
async fn dropping_the_future_ends_the_calls() {
    let ((server, gate), body) = (gated(), waiting().to_string());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let serving = tokio::spawn(http::serve(server, listener, std::future::pending()));
    let request = post_head(&format!("Content-Length: {}", body.len())) + &body;
    stream.write_all(request.as_bytes()).await.unwrap();
    gate.expect("started").await;
    serving.abort();
    gate.expect("dropped").await;
}

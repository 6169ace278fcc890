//! Each limit cuts off who is past it, and others are still served.

use std::time::Duration;

use mcp_core::serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{client::*, fixture::*};

const SHORT: Duration = Duration::from_millis(500);
/// More than the buffers of a loopback connection hold.
const LARGE: usize = 16 << 20;

async fn is_served(site: &Site) {
    assert_eq!(site.post(&hi()).summary().await, "200 hi");
}

fn last_post() -> String {
    let body = hi().to_string();
    post_head(&format!("Content-Length: {}\r\nConnection: close", body.len())) + &body
}

#[tokio::test]
async fn a_message_over_the_size_is_refused_and_the_connection_stays_usable() {
    let site = Site::start(server(), limited(|limits| limits.message_bytes = 1000)).await;
    let padded = |size: usize| format!("{:size$}", hi().to_string());
    assert_eq!(site.post(&hi()).body(padded(1000)).summary().await, "200 hi");

    let body = padded(1001);
    for request in [
        post_head("Content-Length: 1001") + &body,
        post_head("Transfer-Encoding: chunked") + &format!("3e9\r\n{body}\r\n0\r\n\r\n"),
    ] {
        let text = rest(&mut raw(&site, request + &last_post()).await).await;
        assert_starts(&text, "HTTP/1.1 413");
        assert!(text.contains("limit of 1000 bytes (`message_bytes`)"), "{text}");
        assert!(text.contains("HTTP/1.1 200"), "{text}");
    }
    let asks_first = post_head("Content-Length: 1001\r\nExpect: 100-continue");
    assert_starts(rest(&mut raw(&site, asks_first).await).await, "HTTP/1.1 413");
}

#[tokio::test]
async fn a_client_that_reads_only_after_sending_learns_why_it_was_refused() {
    let site = Site::start(server(), limited(|limits| limits.message_bytes = 1000)).await;
    let head = post_head(&format!("Content-Length: {LARGE}"));
    for (from, to, status) in [
        ("", "", 413),
        ("localhost", "mcp.example", 403),
        ("/mcp", "/", 404),
        ("/mcp", "/sse", 405),
    ] {
        let request = head.replace(from, to) + &" ".repeat(LARGE) + &last_post();
        assert_starts(rest(&mut raw(&site, request).await).await, &format!("HTTP/1.1 {status}"));
    }
}

#[tokio::test]
async fn headers_over_64_kib_are_refused() {
    let site = site().await;
    let with_cookie = |size| site.post(&hi()).header("cookie", "x".repeat(size));
    assert_eq!(with_cookie(63 << 10).await.status, 200);
    assert_eq!(with_cookie(64 << 10).await.status, 431);
}

#[tokio::test]
async fn held_bytes_count_running_calls_and_arriving_bodies() {
    let (server, gate) = gated();
    let site = Site::start(server, limited(|limits| limits.held_bytes = 1000)).await;
    let large = |message| site.post(&message).body(format!("{:600}", message.to_string()));
    let full =
        "503 -31000: The server is at its limit of 1000 request bytes at once (`held_bytes`)";

    let held = gate.hold(large(waiting())).await;
    assert_starts(large(hi()).summary().await, full);
    is_served(&site).await;
    gate.open();
    assert_eq!(held.await.unwrap(), "200 passed");

    let mut slow = begin_post(&site, 900).await;
    assert_eq!(large(hi()).summary().await, "200 hi", "a promise of bytes holds none");
    slow.write_all(&[b' '; 600]).await.unwrap();
    eventually(full, || large(hi())).await;
    drop(slow);
    eventually("200 hi", || large(hi())).await;
}

#[tokio::test]
async fn a_session_at_its_limit_of_calls_can_still_ping() {
    let (server, gate) = gated();
    let site = Site::start(server, limited(|limits| limits.calls = 1)).await;
    let session = site.session().await;
    let held = gate.hold(session.post(&waiting())).await;
    assert_starts(session.post(&hi()).summary().await, "503 -31000: The limit of 1 calls at once");
    assert_eq!(session.post(&request("ping", json!({}))).summary().await, "200 {}");
    is_served(&site.session().await).await;
    gate.open();
    assert_eq!(held.await.unwrap(), "200 passed");
    is_served(&session).await;
}

#[tokio::test]
async fn a_connection_over_the_limit_is_told_so() {
    let site = Site::start(server(), limited(|limits| limits.connections = 1)).await;
    let mut first = raw(&site, "").await;
    let expected = "503 -31000: The limit of 1 connections is reached (`connections`).";
    assert_starts(site.post(&hi()).summary().await, expected);
    first.write_all(last_post().as_bytes()).await.unwrap();
    assert_starts(rest(&mut first).await, "HTTP/1.1 200");
    eventually("200 hi", || site.post(&hi())).await;
}

#[tokio::test]
async fn long_heads_share_a_bound_that_leaves_usual_requests_alone() {
    use tokio::io::AsyncReadExt;

    let site = Site::start(server(), limited(|limits| limits.connections = 100)).await;
    let head = format!("GET /health HTTP/1.1\r\nX-Padding: {}\r\n\r\n", "x".repeat(60_000));
    let mut served = Vec::new();
    for _ in 0..50 {
        let mut stream = tokio::net::TcpStream::connect(site.address()).await.unwrap();
        if stream.write_all(head.as_bytes()).await.is_ok() && stream.read_u8().await.is_ok() {
            served.push(stream);
        }
    }
    assert_eq!(served.len(), 40);
    let large = call("echo", json!({ "text": "x".repeat(100_000) }));
    assert_eq!(site.post(&large).await.status, 200);
}

#[tokio::test]
async fn slow_headers_and_idle_connections_are_cut_off() {
    let (server, gate) = gated();
    let config = limited(|limits| limits.header_time = SHORT);
    let site = Site::start(server, config).await;
    let held = gate.hold(site.post(&waiting())).await;
    let mut silent = raw(&site, "").await;
    let mut slow = raw(&site, "POST /mcp HTTP/1.1\r\nHost: loc").await;
    let mut idle = raw(&site, "GET /health HTTP/1.1\r\n\r\n").await;
    is_served(&site).await;
    assert_eq!([rest(&mut silent).await, rest(&mut slow).await], ["", ""]);
    assert_starts(rest(&mut idle).await, "HTTP/1.1 200");
    gate.open();
    assert_eq!(held.await.unwrap(), "200 passed", "a running call is not idle");
}

#[tokio::test]
async fn a_slow_body_is_cut_off() {
    let site = Site::start(server(), limited(|limits| limits.body_time = SHORT)).await;
    let mut slow = raw(&site, post_head("Content-Length: 100") + "{").await;
    is_served(&site).await;
    let text = rest(&mut slow).await;
    assert_starts(&text, "HTTP/1.1 408");
    assert!(text.contains("the limit of 500ms (`body_time`)"), "{text}");
}

#[tokio::test]
async fn a_response_that_nobody_reads_holds_up_nobody() {
    let session = site().await.session().await;
    let mut unread = session.post(&call("fill", json!({ "bytes": LARGE }))).await;
    is_served(&session).await;
    assert!(unread.text().await.len() > LARGE);
}

/// With room for one connection, another is served only after the cut.
#[tokio::test]
async fn a_response_that_nobody_reads_is_cut_off() {
    let config = limited(|limits| (limits.body_time, limits.connections) = (SHORT, 1));
    let site = Site::start(server(), config).await;
    let body = call("fill", json!({ "bytes": LARGE })).to_string();
    for accept in ["application/json", "text/event-stream"] {
        let head = post_head(&format!("Accept: {accept}\r\nContent-Length: {}", body.len()));
        // The connection before this one may not have given back its place yet.
        let mut unread = soon(async {
            loop {
                let (mut stream, mut status) = (raw(&site, head.clone() + &body).await, [0; 12]);
                stream.read_exact(&mut status).await.unwrap();
                if &status == b"HTTP/1.1 200" {
                    break stream;
                }
            }
        })
        .await;
        eventually("200 hi", || site.post(&hi())).await;
        assert!(rest(&mut unread).await.len() < LARGE);
    }
}

#[tokio::test]
async fn an_sse_stream_that_nobody_reads_is_refused_more_and_then_cut_off() {
    let site = Site::start(server(), limited(|limits| limits.unread_bytes = 10)).await;
    let mut unread = raw(&site, "GET /sse HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    let mut lines = BufReader::new(&mut unread).lines();
    let path = loop {
        if let Some(path) = soon(lines.next_line()).await.unwrap().unwrap().strip_prefix("data: ") {
            break path.to_owned();
        }
    };
    let post = |message| site.post(&message).path(&path);
    assert_eq!(post(request("initialize", json!({}))).summary().await, "202");
    eventually("202", || post(call("fill", json!({ "bytes": LARGE })))).await;
    eventually("503 -31000: More than 10 bytes wait", || post(hi())).await;
    is_served(&site).await;
    skip(60).await;
    eventually("404", || post(hi())).await;
    assert!(rest(&mut unread).await.len() < LARGE);
}

#[tokio::test]
async fn the_largest_values_mean_no_limit() {
    let config = limited(|limits| {
        (limits.header_time, limits.body_time) = (Duration::MAX, Duration::MAX);
        (limits.grace, limits.session_idle_time) = (Duration::MAX, Duration::MAX);
        (limits.connections, limits.message_bytes) = (usize::MAX, usize::MAX);
    });
    let site = Site::start(server(), config).await;
    let large = site.session().await.post(&call("fill", json!({ "bytes": LARGE })));
    assert!(large.await.text().await.len() > LARGE);
    site.stop().await;
}

#[tokio::test]
async fn the_default_times_just_below_and_far_above() {
    let (site, body) = (site().await, hi().to_string());
    for (seconds, status) in [(58, "HTTP/1.1 200"), (600, "HTTP/1.1 408")] {
        let mut stream = begin_post(&site, body.len()).await;
        skip(seconds).await;
        if seconds < 60 {
            stream.write_all(body.as_bytes()).await.unwrap();
        }
        assert_starts(rest(&mut stream).await, status);
    }
    for (seconds, is_open) in [(8, true), (100, false)] {
        let mut stream = raw(&site, "").await;
        // Connections are accepted in order, so the first one's time runs after this.
        is_served(&site).await;
        skip(seconds).await;
        if is_open {
            stream.write_all(last_post().as_bytes()).await.unwrap();
        }
        assert_eq!(rest(&mut stream).await.starts_with("HTTP/1.1 200"), is_open);
    }
}

//! When a reply becomes a stream, and what a closed connection means.

use mcp_core::{prelude::*, serde_json::json};
use mcp_transport::http::Config;
use tokio::{io::AsyncWriteExt, time::Instant};

use super::{client::*, fixture::*};

#[tokio::test(start_paused = true)]
async fn a_long_call_becomes_a_stream_with_a_comment_every_15_seconds() {
    let site = Site::mounted(server(), Config::new());
    let sleep = |seconds: u64| call("sleep", json!({ "seconds": seconds }));
    assert!(!site.post(&sleep(4)).await.is_stream());
    for message in [sleep(40), stateless(sleep(40))] {
        let started = Instant::now();
        let mut answer = site.post(&message).await;
        assert_eq!(answer.header("x-accel-buffering"), Some("no"));
        for seconds in [5, 20, 35] {
            assert_eq!(answer.block().await.unwrap(), ":");
            assert_eq!(started.elapsed().as_secs(), seconds);
        }
        assert_eq!(answer.summary().await, "200 slept");
        assert_eq!(answer.block().await, None);

        // A script that does not name streams gets JSON, however long that takes.
        for accept in ["*/*", "application/json"] {
            let mut answer = site.post(&message).header("accept", accept).await;
            assert!(!answer.is_stream());
            assert_eq!(answer.summary().await, "200 slept");
        }
    }
}

#[tokio::test]
async fn a_call_that_notifies_becomes_a_stream_unless_the_client_takes_only_json() {
    #[tool]
    async fn count(progress: &Progress) -> &'static str {
        progress.report(1, 2);
        "counted"
    }

    let site = Site::start(server().tool::<count>(), Config::new()).await;
    let (session, plain) = (site.session().await, call("count", json!({})));
    for (site, mut message) in
        [(&site, stateless(plain.clone())), (&session, plain.clone()), (&site, plain)]
    {
        assert!(!site.post(&message).await.is_stream());
        message["params"]["_meta"]["progressToken"] = 7.into();
        for accept in ["application/json, text/event-stream", "*/*"] {
            let mut answer = site.post(&message).header("accept", accept).await;
            assert!(answer.is_stream());
            assert_eq!(answer.header("x-accel-buffering"), Some("no"));
            assert_eq!(answer.message().await.unwrap()["params"]["progressToken"], 7);
            assert_eq!(answer.summary().await, "200 counted");
            assert_eq!(answer.text().await, "");
        }
        let mut answer = site.post(&message).header("accept", "application/json").await;
        assert!(!answer.is_stream());
        assert_eq!(answer.summary().await, "200 counted");
    }
}

#[tokio::test(start_paused = true)]
async fn listening_streams_have_the_heartbeat_too() {
    let site = Site::mounted(server(), Config::new());
    let mut listening = site.session().await.request("GET", "/mcp").await;
    assert_eq!(listening.block().await.unwrap(), ":");
    let mut streams = [listening, site.open_sse().await.0];
    let started = Instant::now();
    for seconds in [15, 30] {
        for stream in &mut streams {
            assert_eq!(stream.block().await.unwrap(), ":");
            assert_eq!(started.elapsed().as_secs(), seconds);
        }
    }
}

#[tokio::test]
async fn a_disconnect_cancels_a_stateless_call() {
    let (server, gate) = gated();
    let site = Site::start(server, Config::new()).await;
    gate.hold(site.post(&stateless(waiting()))).await.abort();
    gate.expect("dropped").await;
}

#[tokio::test]
async fn a_stream_on_a_socket_carries_comments_and_the_reply_and_closing_it_cancels() {
    let (server, gate) = gated();
    let site = Site::start(server, Config::new()).await;
    for stays in [true, false] {
        let answer = tokio::spawn(site.post(&stateless(waiting())).into_future());
        gate.expect("started").await;
        skip(5).await;
        let mut answer = answer.await.unwrap();
        assert_eq!(answer.header("x-accel-buffering"), Some("no"));
        assert_eq!(soon(answer.block()).await.unwrap(), ":");
        skip(15).await;
        assert_eq!(soon(answer.block()).await.unwrap(), ":");
        if stays {
            gate.open();
            assert_eq!(answer.summary().await, "200 passed");
            assert_eq!(answer.text().await, "");
        }
        drop(answer);
        gate.expect(if stays { "finished" } else { "dropped" }).await;
    }
}

#[tokio::test]
async fn a_handshake_call_outlives_its_connection() {
    let (server, gate) = gated();
    let site = Site::start(server, Config::new()).await;
    for id in [site.initialize("2025-11-25", json!({})).await, String::new()] {
        let body = waiting().to_string();
        let head = post_head(&format!("Content-Length: {}\r\n{SESSION}: {id}", body.len()));
        let mut stream = raw(&site, head + &body).await;
        gate.expect("started").await;
        // Once the server has closed its side, it has seen ours close.
        stream.shutdown().await.unwrap();
        assert_eq!(rest(&mut stream).await, "");
        assert_eq!(site.post(&hi()).summary().await, "200 hi");
        gate.open();
        gate.expect("finished").await;
    }
}

#[tokio::test]
async fn only_its_own_session_cancels_a_call_by_id() {
    let (server, gate) = gated();
    let site = Site::start(server, Config::new()).await;
    let (session, other) = (site.session().await, site.session().await);
    let cancel = json!({
        "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 },
    });
    for (caller, canceller) in [(&site, &site), (&session, &other), (&session, &site)] {
        let held = gate.hold(caller.post(&waiting())).await;
        assert_eq!(canceller.post(&cancel).summary().await, "202");
        gate.open();
        assert_eq!(held.await.unwrap(), "200 passed");
        gate.expect("finished").await;
    }
    for (accept, no_reply) in [("application/json, text/event-stream", "200"), ("*/*", "204")] {
        let held = gate.hold(session.post(&waiting()).header("accept", accept)).await;
        assert_eq!(session.post(&cancel).summary().await, "202");
        assert_eq!(held.await.unwrap(), no_reply);
        gate.expect("dropped").await;
    }
}

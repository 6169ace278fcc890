//! No client takes a shared limit from the others, by asking much, reading nothing or leaving.

use std::time::Duration;

use mcp_core::{
    prelude::*,
    serde_json::{self, Value, json},
};

use super::{client::*, fixture::*};

const SHARE: &str = "503 -31000: This caller has its share of the limit of";

async fn is_served(site: &Site) {
    assert_eq!(site.post(&hi()).summary().await, "200 hi");
}

fn fill(bytes: usize) -> Value {
    call("fill", json!({ "bytes": bytes }))
}

#[tokio::test(start_paused = true)]
async fn calls_whose_client_has_gone_make_room_and_no_others() {
    let (server, gate) = gated();
    let site = Site::mounted(server, limited(|limits| (limits.calls, limits.connections) = (1, 2)));
    let staying = gate.hold(site.post(&waiting())).await;
    let leaving = gate.hold(site.post(&waiting())).await;
    assert_starts(site.post(&hi()).summary().await, "503 -31000: The limit of 2 calls at once");
    leaving.abort();
    leaving.await.unwrap_err();
    is_served(&site).await;
    gate.expect("dropped").await;
    gate.open();
    assert_eq!(staying.await.unwrap(), "200 passed");
}

#[tokio::test(start_paused = true)]
async fn ten_batches_whose_client_leaves_keep_nobody_out() {
    let site = Site::mounted(server(), limited(|_| {}));
    let batch = Value::from(vec![call("sleep", json!({ "seconds": 3600 })); 1000]);
    for _ in 0..10 {
        let asking = site.post(&batch).header("accept", "application/json").send();
        assert!(tokio::time::timeout(Duration::from_secs(1), asking).await.is_err());
    }
    is_served(&site).await;
}

#[tokio::test(start_paused = true)]
async fn calls_that_run_to_their_end_stay_bounded_though_they_make_room() {
    #[tool(destructive)]
    async fn migrate() {
        std::future::pending().await
    }
    let config = limited(|limits| (limits.calls, limits.connections) = (1, 8));
    let site = Site::mounted(server().tool::<migrate>(), config);
    for _ in 0..8 + 2 {
        let asking = site.post(&call("migrate", json!({}))).send();
        assert!(tokio::time::timeout(Duration::from_secs(1), asking).await.is_err());
    }
    assert_starts(site.post(&hi()).summary().await, "503 -31000: The limit of 8 calls at once");
}

#[tokio::test(start_paused = true)]
async fn a_known_caller_gets_three_quarters_of_the_calls_and_the_bytes() {
    let padded = |site: &Site, message: Value| {
        site.post(&message).body(format!("{:1000}", message.to_string()))
    };
    for (config, limit) in [
        (limited(|limits| (limits.calls, limits.connections) = (1, 4)), "4 connections"),
        (limited(|limits| limits.held_bytes = 4000), "4000 request bytes"),
    ] {
        let (server, gate) = gated();
        let site = Site::mounted(server, config);
        let (ada, bo) = (site.with("x-user", "ada"), site.with("x-user", "bo"));
        for _ in 0..3 {
            gate.hold(padded(&ada, waiting())).await;
        }
        assert_starts(padded(&ada, hi()).summary().await, &format!("{SHARE} {limit}"));
        assert_eq!(padded(&bo, hi()).summary().await, "200 hi");
        gate.open();
        gate.expect("finished").await;
        eventually("200 hi", || padded(&ada, hi())).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_known_callers_batch_gets_three_quarters_of_the_calls() {
    let site =
        Site::mounted(server(), limited(|limits| (limits.calls, limits.connections) = (8, 8)));
    let batch = Value::from(vec![call("sleep", json!({ "seconds": 1 })); 8]);
    let replies = site.with("x-user", "ada").post(&batch).await.text().await;
    assert_eq!(replies.matches("slept").count(), 6);
    assert_eq!(replies.matches("its share of the limit of 8 calls").count(), 2);
}

#[tokio::test(start_paused = true)]
async fn sessions_and_subscriptions_are_shared_too() {
    let subscribe = request("resources/subscribe", json!({ "uri": "note://a" }));
    for (config, limit) in [
        (limited(|limits| limits.sessions = 4), "4 sessions"),
        (limited(|limits| limits.session_bytes = 2200), "2200 bytes for subscriptions"),
    ] {
        let site = Site::mounted(server().live([List::Resources]), config);
        let subscribing =
            async |user| site.with("x-user", user).session().await.post(&subscribe).summary().await;
        for _ in 0..3 {
            assert_eq!(subscribing("ada").await, "200 {}");
        }
        assert_starts(subscribing("ada").await, &format!("{SHARE} {limit}"));
        assert_eq!(subscribing("bo").await, "200 {}");
    }
}

#[tokio::test(start_paused = true)]
async fn unread_replies_count_in_bytes_and_short_ones_still_pass() {
    let site = Site::mounted(server(), limited(|limits| limits.reply_bytes = 100_000));
    for accept in ["application/json", "text/event-stream"] {
        let unread = site.post(&fill(150_000)).header("accept", accept).await;
        assert_starts(
            site.post(&fill(10_000)).summary().await,
            "200 -32603: The call has run, but there is no room for its reply of 10",
        );
        is_served(&site).await;
        drop(unread);
        assert_starts(site.post(&fill(10_000)).summary().await, "200 xxx");
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_no_larger_than_a_message_and_starts_no_call_once_it_is_full() {
    let site = Site::mounted(server(), limited(|limits| limits.message_bytes = 25_000));
    let replies = site.post(&Value::from(vec![fill(10_000); 4])).await.text().await;
    let replies: Vec<Value> = serde_json::from_str(&replies).unwrap();
    let codes: Vec<_> = replies.iter().map(|reply| reply["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [None, None, Some(-32603), Some(-31000)]);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_keeps_its_bytes_for_its_grace() {
    let config = limited(|limits| limits.held_bytes = 10_000);
    let site = Site::mounted(server(), config).session().await;
    let nap = call("sleep", json!({ "seconds": 3600, "padding": "x".repeat(6000) }));
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": nap["id"] } });
    // The first makes room as any call whose client has gone, and fills what those may have.
    for _ in 0..2 {
        let running = tokio::spawn(site.post(&nap).send());
        tokio::time::sleep(Duration::from_secs(1)).await;
        site.post(&cancel).await;
        running.await.unwrap();
    }
    assert_starts(site.post(&nap).summary().await, "503 -31000: The server is at its limit");
    tokio::time::sleep(Duration::from_secs(6)).await;
    assert_eq!(site.post(&nap).await.status, 200);
}

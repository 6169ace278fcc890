//! The events that are kept for replay are bounded in time and bytes, and keep nobody out.

use std::time::Duration;

use mcp_core::{
    prelude::*,
    serde_json::{Value, json},
};
use tokio::time::sleep;

use super::{
    client::*,
    fixture::*,
    resumption::{GONE, nap},
};

/// Sends `logs` messages of 1,000 bytes, and after `seconds` a result of `bytes`.
#[tool]
async fn chatter(logs: usize, seconds: u64, bytes: usize, log: &Log) -> String {
    for number in 0..logs {
        log.info(format!("{number:<1000}"));
        sleep(Duration::from_millis(1)).await;
    }
    sleep(Duration::from_secs(seconds)).await;
    "x".repeat(bytes)
}

fn chat(logs: usize, seconds: u64, bytes: usize) -> Value {
    call("chatter", json!({ "logs": logs, "seconds": seconds, "bytes": bytes }))
}

/// A site that keeps 100 kB for replay.
fn with_100_kb() -> Site {
    Site::mounted(server().tool::<chatter>(), limited(|limits| limits.reply_bytes = 400_000))
}

/// Sends `message`, disconnects, waits for 3 s, and gives the id of the priming event.
async fn leave(session: &Site, message: &Value) -> String {
    let id = session.post(message).await.primed().await;
    sleep(Duration::from_secs(3)).await;
    id
}

async fn has_result(session: &Site, id: &str) -> bool {
    let summary = session.resume(id).summary().await;
    assert!(summary.starts_with("200 xxx") || summary.starts_with(GONE), "{summary}");
    summary.starts_with("200")
}

async fn is_filled(site: &Site, bytes: usize) -> bool {
    site.post(&call("fill", json!({ "bytes": bytes }))).summary().await.starts_with("200 xxx")
}

#[tokio::test(start_paused = true)]
async fn a_result_is_kept_for_five_minutes_after_the_end_of_its_call() {
    let session = Site::mounted(server(), limited(|_| {})).session().await;
    let id = session.post(&nap(1000)).await.primed().await;
    sleep(Duration::from_secs(999 + 299)).await;
    assert_eq!(session.resume(&id).summary().await, "200 slept");
    sleep(Duration::from_secs(2)).await;
    assert_starts(session.resume(&id).summary().await, GONE);
}

#[tokio::test(start_paused = true)]
async fn the_oldest_results_make_room_for_newer_ones_and_for_live_replies() {
    let session = with_100_kb().session().await;
    // It starts first, but its result is the newest.
    let mut ids = vec![leave(&session, &chat(0, 14, 30_000)).await];
    for _ in 0..3 {
        ids.push(leave(&session, &chat(0, 2, 30_000)).await);
    }
    let kept = async || {
        let mut kept = Vec::new();
        for id in &ids {
            kept.push(has_result(&session, id).await);
        }
        kept
    };
    assert_eq!(kept().await, [true, false, true, true]);
    assert!(is_filled(&session, 320_000).await);
    assert_eq!(kept().await, [true, false, false, true]);
    // A reply may exceed the limit only if nothing else counts, so all must go.
    assert!(is_filled(&session, 450_000).await);
    assert_eq!(kept().await, [false; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_at_its_share_loses_its_own_results() {
    let site = with_100_kb();
    let ada = site.with("x-user", "ada").session().await;
    let bo = site.with("x-user", "bo").session().await;
    let oldest = leave(&ada, &chat(0, 2, 10_000)).await;
    let mut ids = Vec::new();
    for _ in 0..20 {
        ids.push(leave(&bo, &chat(0, 2, 10_000)).await);
    }
    assert!(!has_result(&bo, &ids[0]).await);
    assert!(has_result(&bo, &ids[19]).await);
    assert!(has_result(&ada, &oldest).await);
}

#[tokio::test(start_paused = true)]
async fn a_result_counts_once_and_stays_while_it_is_being_sent() {
    let session = with_100_kb().session().await;
    let id = leave(&session, &chat(0, 2, 60_000)).await;
    let mut unread = session.resume(&id).await;
    assert!(is_filled(&session, 330_000).await);
    assert!(!is_filled(&session, 360_000).await);
    assert_starts(unread.summary().await, "200 xxx");
    assert!(has_result(&session, &id).await);
    assert!(is_filled(&session, 360_000).await);
}

#[tokio::test(start_paused = true)]
async fn a_result_that_is_too_large_to_keep_is_sent_and_evicts_nothing() {
    let session = with_100_kb().session().await;
    let small = leave(&session, &chat(0, 2, 10_000)).await;
    let mut answer = session.post(&chat(0, 2, 150_000)).await;
    let large = answer.primed().await;
    assert_starts(answer.summary().await, "200 xxx");
    assert_eq!(answer.block().await, None);
    assert!(!has_result(&session, &large).await);
    assert!(has_result(&session, &small).await);
}

#[tokio::test(start_paused = true)]
async fn deleting_a_session_frees_its_events() {
    let site = with_100_kb();
    let (staying, leaving) = (site.session().await, site.session().await);
    let oldest = leave(&staying, &chat(0, 2, 40_000)).await;
    leave(&leaving, &chat(0, 2, 40_000)).await;
    leaving.request("DELETE", "/mcp").await;
    assert!(is_filled(&site, 340_000).await);
    assert!(has_result(&staying, &oldest).await);
}

#[tokio::test(start_paused = true)]
async fn a_running_call_loses_its_earlier_notifications_but_not_its_result() {
    let config = limited(|limits| (limits.reply_bytes, limits.unread_bytes) = (100_000, 10_000));
    let session = Site::mounted(server().tool::<chatter>(), config).session().await;
    let id = leave(&session, &chat(500, 30, 10)).await;
    let mut resumed = session.resume(&id).await;
    for number in 492..500 {
        let data = &resumed.message().await.unwrap()["params"]["data"];
        assert_eq!(data.as_str().unwrap().trim_end(), number.to_string());
    }
    drop(resumed);
    assert!(is_filled(&session, 150_000).await);
    assert_eq!(session.resume(&id).summary().await, "200 xxxxxxxxxx");
}

#[tokio::test(start_paused = true)]
async fn at_a_limit_a_call_is_cancelled_only_while_its_client_is_away_and_then_says_so() {
    let (server, gate) = gated();
    let site = Site::mounted(server, limited(|limits| (limits.calls, limits.connections) = (1, 1)));
    let session = site.session().await;
    let id = leave(&session, &waiting()).await;
    gate.expect("started").await;
    let resumed = session.resume(&id).await;
    assert_starts(site.post(&hi()).summary().await, "503 -31000");
    drop(resumed);
    assert_eq!(site.post(&hi()).summary().await, "200 hi");
    gate.expect("dropped").await;
    assert_starts(
        session.resume(&id).summary().await,
        "200 -32603: The server reached a limit while the client was disconnected",
    );
}

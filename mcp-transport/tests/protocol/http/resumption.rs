//! A session's call survives a broken connection, through event ids and `Last-Event-ID`.

use std::{collections::HashSet, time::Duration};

use mcp_core::{
    prelude::*,
    serde_json::{Value, json},
};
use mcp_transport::http::Config;
use tokio::time::{Instant, sleep};

use super::{
    client::{Answer, *},
    fixture::*,
};

pub const GONE: &str = "400 -32600: The stream of this `Last-Event-ID` cannot be resumed.";

/// Logs each word, and then waits for two seconds.
#[tool]
async fn recite(words: Vec<String>, log: &Log) -> String {
    for word in &words {
        log.info(word.as_str());
        sleep(Duration::from_secs(2)).await;
    }
    words.concat()
}

fn reciting(words: &[&str]) -> Value {
    call("recite", json!({ "words": words }))
}

pub fn nap(seconds: u64) -> Value {
    call("sleep", json!({ "seconds": seconds }))
}

fn mounted(config: Config) -> Site {
    Site::mounted(server().tool::<recite>(), config)
}

/// The next log message's text, or the result's.
async fn word(answer: &mut Answer) -> Option<String> {
    let message = answer.message().await?;
    let text = message["params"]["data"].as_str();
    Some(text.or(message["result"]["content"][0]["text"].as_str()).unwrap().to_owned())
}

async fn words(mut answer: Answer) -> Vec<String> {
    let mut words = Vec::new();
    while let Some(word) = word(&mut answer).await {
        words.push(word);
    }
    words
}

#[tokio::test(start_paused = true)]
async fn a_silent_call_is_primed_after_a_second_and_a_quick_one_stays_json() {
    let session = mounted(Config::new()).session().await;
    assert!(!session.post(&hi()).await.is_stream());
    let started = Instant::now();
    let id = session.post(&nap(30)).await.primed().await;
    assert_eq!(started.elapsed(), Duration::from_secs(1));

    let mut resumed = session.resume(&id).await;
    assert_eq!(resumed.primed().await, id);
    assert_eq!(resumed.block().await.unwrap(), ":");
    assert_eq!(resumed.summary().await, "200 slept");
    assert_eq!(resumed.block().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_stream_continues_after_any_of_its_events_and_has_none_of_another() {
    let session = mounted(Config::new()).session().await;
    let mut listening = session.request("GET", "/mcp").await;
    let mut other = session.post(&reciting(&["x", "y"])).await;
    let mut answer = session.post(&reciting(&["a", "b", "c"])).await;
    let mut ids = vec![answer.primed().await];
    // Each connection breaks after one message, and the last one has the result.
    for expected in ["a", "b", "c", "abc"] {
        assert_eq!(word(&mut answer).await.unwrap(), expected);
        ids.push(answer.last_id.clone().unwrap());
        drop(answer);
        sleep(Duration::from_secs(1)).await;
        answer = session.resume(ids.last().unwrap()).await;
    }
    assert_eq!(answer.status, 204);
    // What has been written may not have arrived.
    for (index, id) in ids[..4].iter().enumerate() {
        assert_eq!(words(session.resume(id).await).await, ["a", "b", "c", "abc"][index..]);
    }
    ids.push(other.primed().await);
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), 6);
    assert_eq!(words(other).await, ["x", "y", "xy"]);
    for _ in 0..2 {
        assert_eq!(listening.block().await.unwrap(), ":");
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_connection_ends_one_that_the_server_takes_for_alive() {
    let session = mounted(Config::new()).session().await;
    let mut first = session.post(&nap(10)).await;
    let id = first.primed().await;
    let first = tokio::spawn(async move { (first.text().await, Instant::now()) });
    sleep(Duration::from_secs(1)).await;
    let (mut second, replaced) = (session.resume(&id).await, Instant::now());
    assert_eq!(first.await.unwrap(), (String::new(), replaced));
    assert_eq!(second.summary().await, "200 slept");
}

#[tokio::test(start_paused = true)]
async fn only_its_own_caller_and_session_resume_a_stream_at_its_own_replica() {
    let site = mounted(Config::new());
    let session_id = site.initialize("2025-11-25", json!({})).await;
    let as_ada = |site: &Site| site.with("x-user", "ada").with(SESSION, &session_id);
    let ada = as_ada(&site);
    let mut answer = ada.post(&nap(2)).await;
    let id = answer.primed().await;
    let bo = ada.with("x-user", "bo");
    let anonymous = site.with(SESSION, &session_id);
    for stranger in [&bo, &anonymous, &ada.session().await, &as_ada(&mounted(Config::new()))] {
        assert_starts(stranger.resume(&id).summary().await, GONE);
    }
    assert_eq!(site.with("x-user", "ada").resume(&id).await.status, 405);
    assert_eq!(bo.request("DELETE", "/mcp").await.status, 204);
    assert_eq!(answer.summary().await, "200 slept");
    assert_eq!(ada.resume(&id).summary().await, "200 slept");
    assert_eq!(ada.request("DELETE", "/mcp").await.status, 204);
    assert_eq!(ada.resume(&id).await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn an_id_that_was_never_sent_is_refused() {
    let session = mounted(Config::new()).session().await;
    let id = session.post(&nap(2)).await.primed().await;
    let stream = id.strip_suffix(".0").unwrap();
    assert_starts(session.resume(&format!("{stream}.7")).summary().await, GONE);
    for id in ["7", "é.1", stream, &format!("{stream}.-1"), &format!("{stream}.{}", u128::MAX)] {
        let refusal = session.resume(id).summary().await;
        assert_starts(refusal, "400 -32600: `Last-Event-ID` is not the id of an event");
    }
    assert_eq!(session.resume("").await.block().await.unwrap(), ":");
}

#[tokio::test(start_paused = true)]
async fn a_stream_without_a_result_ends_with_an_id_that_any_replica_answers_with_204() {
    let site = mounted(Config::new());
    let session_id = site.initialize("2025-11-25", json!({})).await;
    let session = site.with(SESSION, &session_id);
    let mut answer = session.post(&nap(30)).await;
    let first = answer.primed().await;
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    session.post(&cancel).await;
    assert_eq!(answer.message().await, None);
    assert_eq!(session.resume(&first).await.status, 204);
    let replica = mounted(Config::new()).with(SESSION, &session_id);
    assert_eq!(replica.resume(&answer.last_id.unwrap()).await.status, 204);
}

#[tokio::test(start_paused = true)]
async fn earlier_revisions_get_ids_but_no_empty_event_and_no_early_close() {
    let site = mounted(Config::new().close_streams_after(Duration::ZERO));
    for revision in ["2025-03-26", "2025-06-18"] {
        let session = site.with(SESSION, &site.initialize(revision, json!({})).await);
        assert!(!session.post(&nap(4)).await.is_stream());
        let mut answer = session.post(&reciting(&["a", "b"])).await;
        assert_eq!(answer.block().await.unwrap(), ":");
        assert!(answer.block().await.unwrap().contains(r#""data":"a""#));
        let id = answer.last_id.take().unwrap();
        drop(answer);
        assert!(!session.resume(&id).await.text().await.contains("retry"));
        assert_eq!(words(session.resume(&id).await).await, ["b", "ab"]);
    }
}

#[tokio::test(start_paused = true)]
async fn there_are_no_ids_without_a_session_or_a_replay_time() {
    let closing = |config: Config| mounted(config.close_streams_after(Duration::ZERO));
    let site = closing(Config::new());
    let off = closing(limited(|limits| limits.replay_time = Duration::ZERO)).session().await;
    let session = site.session().await;
    for draft in [
        site.post(&nap(6)).header(VERSION, "2025-11-25"),
        session.post(&stateless(nap(6))),
        off.post(&nap(6)),
    ] {
        let started = Instant::now();
        let mut answer = draft.await;
        assert_eq!(started.elapsed().as_secs(), 5);
        assert_eq!(answer.summary().await, "200 slept");
        assert_eq!(answer.last_id, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_can_close_each_connection_early_except_in_a_shutdown() {
    let session =
        mounted(Config::new().close_streams_after(Duration::from_secs(2))).session().await;
    let started = Instant::now();
    let mut answer = session.post(&nap(9)).await;
    for seconds in [3, 5] {
        assert_eq!(answer.message().await, None);
        assert_eq!(started.elapsed().as_secs(), seconds);
        answer = session.resume(&answer.last_id.unwrap()).await;
    }
    let stopped = session.stop();
    assert_eq!(answer.summary().await, "200 slept");
    stopped.await;
}

//! One handshake session whose requests reach two replicas.

use mcp_core::{
    backend::{Bus, MemoryStore, Store},
    prelude::*,
};
use mcp_transport::http::Config;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    changes::NOTHING,
    replicas::{Fault, Link, UNAVAILABLE, has_overheard, memory},
    *,
};
use crate::http::client::{Answer, SESSION, Site, call, request, stateless};

struct Desk(Events);

#[server]
impl Desk {
    #[tool]
    async fn sure(ask: &Ask) -> Result<bool> {
        ask.confirm("Sure?").await
    }

    #[tool]
    async fn chat(log: &Log) -> &'static str {
        log.debug("Hello");
        "Done."
    }

    #[tool(drop_on_cancel)]
    async fn hang(&self, log: &Log) {
        let _watch = self.0.watch();
        log.error("Hanging");
        std::future::pending().await
    }
}

/// A replica, as `ada` reaches it.
struct Replica {
    site: Site,
    catalog: Catalog,
    link: Link,
    events: Events,
}

const RANDOM: &str = "0123456789abcdef0123456789abcdef";
/// Its client can show forms.
const ID: &str = "1.2025-11-25.0123456789abcdef0123456789abcdef.eyJlbGljaXRhdGlvbiI6e319";

async fn replica(memory: &MemoryStore) -> Replica {
    let (link, events) = (Link::to(memory), Events::default());
    let server = Desk(events.clone()).into_builder().live([List::Resources]);
    let server = server.sealing_keys("1".repeat(64)).build().unwrap();
    let (catalog, config) = (server.catalog(), Config::new().backend(link.backend().await));
    let site = Site::mounted(server, config).with("x-user", "ada").with(SESSION, ID);
    Replica { site, catalog, link, events }
}

async fn pair() -> (Replica, Replica) {
    let memory = memory();
    (replica(&memory).await, replica(&memory).await)
}

impl Replica {
    async fn send(&self, method: &str, params: Value) -> String {
        self.site.post(&request(method, params)).summary().await
    }

    async fn call(&self, tool: &str) -> Answer {
        self.site.post(&call(tool, json!({}))).await
    }

    async fn logs_at_debug(&self) -> bool {
        self.call("chat").await.is_stream()
    }

    async fn stream(&self) -> Answer {
        self.site.request("GET", "/mcp").await
    }
}

/// The addresses that a stream says were updated, within a second.
async fn updates(stream: &mut Answer) -> Vec<String> {
    let mut uris = Vec::new();
    while let Ok(Some(message)) = timeout(seconds(1), stream.message()).await {
        uris.extend(message["params"]["uri"].as_str().map(String::from));
    }
    uris
}

fn yes_to(question: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "action": "accept" } })
}

fn cancellation() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } })
}

#[tokio::test(start_paused = true)]
async fn only_its_own_caller_answers_a_question_through_another_replica() {
    let (one, other) = pair().await;
    let mut asking = one.call("sure").await;
    let yes = yes_to(&asking.message().await.unwrap());

    let refusal = other.site.with("x-user", "bo").post(&yes).summary().await;
    assert!(refusal.starts_with("503 -31000: No replica has taken this answer."), "{refusal}");
    assert_eq!(other.site.post(&yes).summary().await, "202");
    assert_eq!(asking.summary().await, "200 true");
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_is_stopping_still_takes_an_answer_through_another() {
    let (one, other) = pair().await;
    let mut asking = one.call("sure").await;
    let yes = yes_to(&asking.message().await.unwrap());
    let stopped = one.site.stop();
    pass(3).await;
    assert_eq!(other.site.post(&yes).summary().await, "202");
    assert_eq!(asking.summary().await, "200 true");
    stopped.await;
}

#[tokio::test(start_paused = true)]
async fn only_its_own_caller_cancels_a_call_through_another_replica() {
    let (one, other) = pair().await;
    let mut hanging = one.call("hang").await;
    hanging.message().await.unwrap();

    for (caller, events) in [("bo", &NOTHING[..]), ("ada", &["gone"])] {
        assert_eq!(other.site.with("x-user", caller).post(&cancellation()).await.status, 202);
        pass(1).await;
        assert_eq!(one.events.take(), events);
    }
    assert_eq!(hanging.message().await, None);
}

#[tokio::test(start_paused = true)]
async fn settings_hold_on_every_replica_and_on_one_that_starts_later() {
    let memory = memory();
    let (one, other) = (replica(&memory).await, replica(&memory).await);
    let mut stream = other.stream().await;
    assert!(!other.logs_at_debug().await);

    assert_eq!(one.send("logging/setLevel", json!({ "level": "debug" })).await, "200 {}");
    assert_eq!(one.send("resources/subscribe", json!({ "uri": "note://1" })).await, "200 {}");
    assert_eq!(other.send("resources/subscribe", json!({ "uri": "note://2" })).await, "200 {}");
    assert!(other.logs_at_debug().await);
    ["note://1", "note://2", "note://3"].iter().for_each(|uri| one.catalog.resource_updated(*uri));
    assert_eq!(updates(&mut stream).await, ["note://1", "note://2"]);

    let late = replica(&memory).await;
    let mut newer = late.stream().await;
    assert_eq!(stream.message().await, None);
    assert!(late.logs_at_debug().await);
    one.send("resources/unsubscribe", json!({ "uri": "note://1" })).await;
    ["note://1", "note://2"].iter().for_each(|uri| other.catalog.resource_updated(*uri));
    assert_eq!(updates(&mut newer).await, ["note://2"]);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_ends_the_stream_and_the_calls_everywhere() {
    let memory = memory();
    let (one, other) = (replica(&memory).await, replica(&memory).await);
    let (mut stream, mut hanging) = (other.stream().await, other.call("hang").await);
    hanging.message().await.unwrap();

    assert_eq!(one.site.request("DELETE", "/mcp").await.status, 204);
    assert_eq!(
        hanging.summary().await,
        "200 -32603: The session was deleted before the call had ended."
    );
    assert_eq!(stream.message().await, None);
    for replica in [one, other, replica(&memory).await] {
        assert_eq!(replica.call("chat").await.status, 404);
        assert_eq!(
            replica.site.with("x-user", "bo").post(&call("chat", json!({}))).await.status,
            200
        );
    }
}

#[tokio::test(start_paused = true)]
async fn settings_expire_when_the_session_is_idle_and_not_while_it_has_a_stream() {
    let memory = memory();
    let one = replica(&memory).await;
    one.send("logging/setLevel", json!({ "level": "debug" })).await;
    let mut stream = one.stream().await;
    assert!(timeout(seconds(2 * 60 * 60), stream.frame()).await.is_err());
    assert!(replica(&memory).await.logs_at_debug().await);

    drop(stream);
    pass(38 * 60).await;
    assert!(!replica(&memory).await.logs_at_debug().await);
}

#[tokio::test(start_paused = true)]
async fn a_call_without_a_session_never_uses_the_backend() {
    let one = replica(&memory()).await;
    let site = one.site.with(SESSION, "");
    one.link.uses();
    for message in [stateless(call("chat", json!({}))), call("chat", json!({}))] {
        assert_eq!(site.post(&message).summary().await, "200 Done.");
    }
    assert_eq!(one.link.uses(), 0);
    one.call("chat").await;
    assert_eq!(one.link.uses(), 1);
}

#[tokio::test(start_paused = true)]
async fn without_the_backend_calls_go_on_and_changes_fail_quickly() {
    for fault in [Fault::Refuses, Fault::Hangs] {
        let (one, other) = pair().await;
        let mut asking = other.call("sure").await;
        let yes = yes_to(&asking.message().await.unwrap());
        one.link.set(fault);

        let started = Instant::now();
        for _ in 0..10 {
            assert_eq!(one.call("chat").await.summary().await, "200 Done.");
        }
        assert!(started.elapsed().as_millis() <= 500);
        let level = request("logging/setLevel", json!({ "level": "debug" }));
        for draft in
            [one.site.post(&level), one.site.post(&yes), one.site.request("DELETE", "/mcp")]
        {
            let started = Instant::now();
            assert_eq!(draft.summary().await, format!("503 {UNAVAILABLE}"));
            assert!(started.elapsed().as_millis() <= 2500);
        }

        one.link.set(Fault::None);
        assert!(!one.logs_at_debug().await);
        assert_eq!(one.site.post(&yes).summary().await, "202");
        assert_eq!(asking.summary().await, "200 true");
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_restores_the_settings_that_the_store_has_lost() {
    let (one, emptied) = (replica(&memory()).await, memory());
    one.send("logging/setLevel", json!({ "level": "debug" })).await;
    one.link.move_to(&emptied);
    assert!(one.logs_at_debug().await);
    assert!(replica(&emptied).await.logs_at_debug().await);
}

#[tokio::test(start_paused = true)]
async fn an_idle_sessions_subscription_is_restored_for_the_other_replica() {
    let (emptied, memory) = (memory(), memory());
    let one = replica(&memory).await;
    one.send("resources/subscribe", json!({ "uri": "note://1" })).await;
    one.link.move_to(&emptied);
    one.link.set(Fault::Refuses);
    memory.publish(br#"{"v":1,"data":["other","refresh"]}"#).await.unwrap();

    // Its stream opens before the record is back.
    let other = replica(&emptied).await;
    let mut stream = other.stream().await;
    one.link.set(Fault::None);
    pass(3).await;
    other.catalog.resource_updated("note://1");
    assert_eq!(updates(&mut stream).await, ["note://1"]);
}

#[tokio::test(start_paused = true)]
async fn a_session_with_only_a_stream_is_restored_though_the_first_try_fails() {
    let (emptied, memory) = (memory(), memory());
    let one = replica(&memory).await;
    one.send("logging/setLevel", json!({ "level": "debug" })).await;
    let mut stream = one.stream().await;
    one.link.set(Fault::Refuses);
    memory.publish(br#"{"v":1,"data":["other","refresh"]}"#).await.unwrap();
    updates(&mut stream).await;

    one.link.move_to(&emptied);
    one.link.set(Fault::None);
    assert!(timeout(seconds(3), stream.frame()).await.is_err());
    assert!(replica(&emptied).await.logs_at_debug().await);
}

#[tokio::test(start_paused = true)]
async fn a_record_of_a_newer_version_keeps_no_other_from_being_read() {
    let memory = memory();
    let (one, other) = (replica(&memory).await, replica(&memory).await);
    let key = format!("session:{RANDOM}:bo");
    memory.compare_and_set(&key, None, br#"{"v":2,"data":{}}"#, seconds(60)).await.unwrap();
    one.send("logging/setLevel", json!({ "level": "debug" })).await;
    let chat = other.site.with("x-user", "bo").post(&call("chat", json!({})));
    assert_eq!(chat.summary().await, "200 Done.");
    assert!(other.logs_at_debug().await);
}

#[tokio::test(start_paused = true)]
async fn an_answer_and_a_cancellation_go_to_one_replica_only() {
    let memory = memory();
    let (one, other) = (replica(&memory).await, replica(&memory).await);
    let mut bystander = memory.subscribe().await.unwrap();
    let mut asking = one.call("sure").await;
    other.site.post(&yes_to(&asking.message().await.unwrap())).await;
    assert_eq!(asking.summary().await, "200 true");
    // The first is cancelled before its record is written, and the second long after.
    for seconds in [0, 300] {
        let _hanging = one.call("hang").await;
        pass(seconds).await;
        other.site.post(&cancellation()).await;
        pass(1).await;
        assert_eq!(one.events.take(), ["gone"]);
    }
    assert!(!has_overheard(&mut bystander).await);
}

/// Later versions of the library have to read these bytes. The key has a digest of
/// `[server, session, "input_request", id]`.
#[tokio::test(start_paused = true)]
async fn version_1_of_the_record_and_the_message_for_one_replica() {
    let memory = memory();
    let one = replica(&memory).await;
    let record = br#"{"v":1,"data":"there"}"#;
    memory.compare_and_set("at:TH918Uxb7WiiQrA_dphTPWu2", None, record, seconds(60)).await.unwrap();
    let mut there = memory.subscribe_as("there").await.unwrap();
    one.site.post(&json!({ "jsonrpc": "2.0", "id": 7, "result": {} })).await;
    let sent = std::future::poll_fn(|cx| there.as_mut().poll_next(cx)).await.unwrap();
    let sent: Value = serde_json::from_slice(&sent).unwrap();
    let event = json!({ "answered_at": [sent["data"][0], 7, { "Ok": {} }] });
    assert_eq!(
        sent["data"][1],
        json!({ "session": [{ "caller": "ada", "random": RANDOM }, event] })
    );
}

#[tokio::test(start_paused = true)]
async fn a_huge_answer_stays_off_the_bus() {
    let one = replica(&memory()).await;
    let answer = json!({ "jsonrpc": "2.0", "id": 1, "result": "x".repeat(8 << 20) });
    let refusal = "400 -32600: An answer for another replica may have at most 8388608 bytes.";
    assert_eq!(one.site.post(&answer).summary().await, refusal);
}

const SETTINGS: &str = r#"{"version":1700000000000,"renewed":1700000000000,"is_deleted":false,
    "log_level":"debug","subscriptions":["note://1"]}"#;

/// Later versions of the library have to read these bytes.
#[tokio::test(start_paused = true)]
async fn version_1_of_a_session_record() {
    let (memory, key) = (memory(), format!("session:{RANDOM}:ada"));
    let record = format!(r#"{{"v":1,"data":{SETTINGS}}}"#);
    memory.compare_and_set(&key, None, record.as_bytes(), seconds(60)).await.unwrap();
    let one = replica(&memory).await;
    assert!(one.logs_at_debug().await);
    let mut stream = one.stream().await;
    one.catalog.resource_updated("note://1");
    assert_eq!(updates(&mut stream).await, ["note://1"]);

    one.site.request("DELETE", "/mcp").await;
    let written: Value = serde_json::from_slice(&memory.get(&key).await.unwrap().unwrap()).unwrap();
    let now = written["data"]["version"].as_u64().unwrap();
    let data = json!({ "version": now, "renewed": now, "is_deleted": true, "log_level": null, "subscriptions": [] });
    assert_eq!(written, json!({ "v": 1, "data": data }));
}

/// Later versions of the library have to read these bytes.
#[tokio::test(start_paused = true)]
async fn version_1_of_the_messages_about_a_session() {
    let memory = memory();
    let one = replica(&memory).await;
    let name = json!({ "caller": "ada", "random": RANDOM });
    let publish = async |event: &str| {
        let message = format!(r#"{{"v":1,"data":["other",{{"session":[{name},{event}]}}]}}"#);
        memory.publish(message.as_bytes()).await.unwrap();
        pass(1).await;
    };

    let mut stream = one.stream().await;
    publish(&format!(r#"{{"changed":{SETTINGS}}}"#)).await;
    one.catalog.resource_updated("note://1");
    assert_eq!(updates(&mut stream).await, ["note://1"]);
    publish(r#""stream_opened""#).await;
    assert_eq!(stream.message().await, None);

    let _hanging = one.call("hang").await;
    publish(r#"{"cancelled":1}"#).await;
    assert_eq!(one.events.take(), ["gone"]);

    let mut asking = one.call("sure").await;
    let id = asking.message().await.unwrap()["id"].take();
    let mut messages = memory.subscribe().await.unwrap();
    publish(&format!(r#"{{"answered":[{id},{{"Ok":{{"action":"accept"}}}}]}}"#)).await;
    assert_eq!(asking.summary().await, "200 true");
    let mut next = async || std::future::poll_fn(|cx| messages.as_mut().poll_next(cx)).await;
    let (_answer, receipt) = (next().await, next().await.unwrap());
    let receipt: Value = serde_json::from_slice(&receipt).unwrap();
    assert_eq!(receipt["data"][1], json!({ "session": [name, { "taken": id }] }));
}

//! A third party's transport, which takes single requests from a queue. It uses only the public API.

use std::time::Duration;

use mcp_core::{
    Engine, Limits,
    prelude::*,
    serde_json::{self, Value, json},
};
use tokio::sync::{mpsc, oneshot};

use crate::{
    fixtures::{add, builder, sleep},
    support::{Tokio, outcome},
};

struct Delivery {
    user: &'static str,
    body: String,
    reply_to: oneshot::Sender<Option<Vec<u8>>>,
}

/// The whole transport.
async fn consume(engine: Engine, mut queue: mpsc::UnboundedReceiver<Delivery>) {
    while let Some(Delivery { user, body, reply_to }) = queue.recv().await {
        let engine = engine.clone();
        tokio::spawn(async move {
            reply_to.send(engine.answer(body.as_bytes(), Caller::new(user)).await)
        });
    }
    engine.shutdown().await;
}

#[tool]
async fn whoami(cx: &Context, progress: &Progress) -> String {
    progress.report(1.0, 2.0);
    format!("{} {}", cx.caller().key().unwrap(), cx.revision())
}

#[tool]
async fn crash() -> String {
    panic!("a secret")
}

#[tool(scope = "admin")]
async fn reset() {}

fn engine() -> Engine {
    let server = builder().tool::<add>().tool::<sleep>().tool::<whoami>().tool::<crash>();
    Engine::new(server.tool::<reset>(), Tokio, Limits::default()).unwrap()
}

fn publish(
    queue: &mpsc::UnboundedSender<Delivery>,
    user: &'static str,
    body: impl ToString,
) -> impl Future<Output = Option<Value>> + 'static {
    let (reply_to, reply) = oneshot::channel();
    queue.send(Delivery { user, body: body.to_string(), reply_to }).unwrap();
    async { reply.await.unwrap().map(|bytes| serde_json::from_slice(&bytes).unwrap()) }
}

fn call(name: &str, arguments: Value) -> Value {
    let params = json!({ "name": name, "arguments": arguments, "_meta": { "progressToken": 1 } });
    json!({ "jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params })
}

#[tokio::test]
async fn each_message_of_a_queue_gets_its_reply() {
    let (queue, deliveries) = mpsc::unbounded_channel();
    tokio::spawn(consume(engine(), deliveries));
    let ask = async |user, body| outcome(&publish(&queue, user, body).await.unwrap());

    assert_eq!(ask("ada", call("add", json!({ "a": 2, "b": 3 }))).await, "5");
    let mut who = call("whoami", json!({}));
    assert_eq!(ask("ada", who.clone()).await, "ada 2025-03-26");
    who["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    who["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    assert_eq!(ask("bob", who).await, "bob 2026-07-28");

    let code =
        async |body: String| publish(&queue, "ada", body).await.unwrap()["error"]["code"].take();
    assert_eq!(code("{".to_owned()).await, -32700);
    assert_eq!(code(call("crash", json!({})).to_string()).await, -32603);
    let refusal = publish(&queue, "ada", call("reset", json!({}))).await.unwrap();
    assert_eq!(refusal["error"]["data"]["scopes"], json!(["admin"]));

    let notification = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    assert_eq!(publish(&queue, "ada", notification).await, None);
    let batch = json!([call("add", json!({ "a": 1, "b": 1 }))]);
    assert_eq!(outcome(&publish(&queue, "ada", batch).await.unwrap()[0]), "2");
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_running_calls_and_refuses_new_ones() {
    let engine = engine();
    let (queue, deliveries) = mpsc::unbounded_channel();
    let consuming = tokio::spawn(consume(engine.clone(), deliveries));
    let started = tokio::time::Instant::now();
    let running = publish(&queue, "ada", call("sleep", json!({ "seconds": 3 })));
    tokio::time::sleep(Duration::from_secs(1)).await;
    drop(queue);
    consuming.await.unwrap();
    assert_eq!(started.elapsed(), Duration::from_secs(3));
    assert!(running.await.unwrap()["result"].is_object());

    let late = call("add", json!({ "a": 1, "b": 1 })).to_string();
    let late = engine.answer(late.as_bytes(), Caller::anonymous()).await.unwrap();
    let refusal = "-31000: The server has shut down, so the call was not started.";
    assert_eq!(outcome(&serde_json::from_slice(&late).unwrap()), refusal);
}

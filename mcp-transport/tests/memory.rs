//! Many tiny values, at any place of any message, take little memory or are refused.
//!
//! The allocator counts for the whole process, so this program has only one test.

#![cfg(feature = "client")]

use std::{future::pending, sync::Arc, time::Duration};

use mcp_core::{
    IntoService, Limits, Service, ToolSpec,
    client::{Callers, Client, Proxy},
    middleware::{PayloadLog, ResultLimit},
    prelude::*,
};
use mcp_transport::{
    Bytes, Driver, Transport, connect,
    memory::{self, MemoryTransport},
};
use peak_alloc::PeakAlloc;
use serde_json::{Value, json};
use tokio::time::timeout;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// The messages and the limits are this many times smaller than real ones, to keep the test quick.
const SCALE: usize = 128;
const FLOOD_BYTES: usize = (4 << 20) / SCALE;
const OLD: &str = "2025-11-25";
const NEW: &str = "2026-07-28";

fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.json_values /= SCALE;
    limits.list_bytes /= SCALE;
    limits
}

fn floods() -> [String; 3] {
    let repeated = |part: &str| vec![part; FLOOD_BYTES / (part.len() + 1)].join(",");
    [
        format!("[{}]", repeated(r#"{"":0}"#)),
        format!("[{}]", repeated("0")),
        format!("{{{}}}", repeated(r#""":0"#)),
    ]
}

/// `value` with `"@"` in one place: for each of its values, and as a new member of each object.
fn marked(value: &Value) -> Vec<Value> {
    let mut all = vec![json!("@")];
    let mut within = |key: &dyn serde_json::value::Index, inner: &Value| {
        for inner in marked(inner) {
            let mut outer = value.clone();
            outer[key] = inner;
            all.push(outer);
        }
    };
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| within(&at, item)),
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| within(key, member));
            // The last two are not decoded where they belong.
            for key in ["other", "_meta", "arguments", "structuredContent"] {
                if !members.contains_key(key) {
                    within(&key, &Value::Null);
                }
            }
        }
        _ => {}
    }
    all
}

/// Runs `exchange`, and gives a complaint if it took more than ten times a flood's size.
async fn measure(what: &str, flood: &str, exchange: impl Future<Output = ()>) -> Option<String> {
    let before = ALLOCATOR.current_usage();
    ALLOCATOR.reset_peak_usage();
    exchange.await;
    let times = (ALLOCATOR.peak_usage() - before) / FLOOD_BYTES;
    (times >= 10).then(|| format!("{times} times the size of {}… in {what}", &flood[..8]))
}

fn request(revision: &str, method: &str, mut params: Value) -> Value {
    if revision == NEW {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = NEW.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
            json!({ "elicitation": {} });
    }
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

fn initialize() -> Value {
    let client = json!({ "name": "flood", "version": "1" });
    let params = json!({ "protocolVersion": OLD, "capabilities": { "elicitation": {} }, "clientInfo": client });
    request(OLD, "initialize", params)
}

/// Sends `frame`, and reads until the other end is silent. Gives the last frame that came.
async fn say(wire: &MemoryTransport, frame: impl Into<Bytes>) -> Bytes {
    wire.send(vec![frame.into()]).await.unwrap();
    let mut last = Bytes::new();
    while let Ok(frame) = timeout(Duration::from_secs(2), wire.receive(usize::MAX)).await {
        last = frame.unwrap().expect("the server has closed");
    }
    last
}

async fn connect_to(service: impl IntoService) -> MemoryTransport {
    let (wire, theirs) = memory::pair();
    tokio::spawn(Driver::new(service).unwrap().limits(limits()).serve(theirs, pending()));
    say(&wire, initialize().to_string()).await;
    wire
}

#[data]
#[serde(tag = "kind")]
enum Shape {
    Dot { label: String },
}

#[tool]
async fn take(_any: Option<Value>, #[arg(flatten)] _shape: Shape, #[arg(default = 1)] _count: u8) {}

#[tool]
async fn confirm(ask: &Ask) -> Result<bool> {
    ask.confirm("Sure?").await
}

#[prompt]
async fn greet(name: String) -> String {
    name
}

fn server() -> Arc<dyn Service> {
    let schema = json!({ "type": "object", "properties": { "list": { "type": "array", "uniqueItems": true } } });
    let supplied = ToolSpec::new("supplied")
        .input_schema(schema)
        .handle(|arguments, _| async move { Ok(arguments.parse::<Value>()?.is_object()) });
    let server = Server::builder("flooded", "1").live([List::Resources]);
    let server = server.tool::<take>().tool::<confirm>().with_tool(supplied).prompt::<greet>();
    let server = server.method("custom", |_: Value, _| async { Ok(()) });
    let server = server.notification("notifications/custom", |_: Value, _| async { Ok(()) });
    server.layer(ResultLimit::bytes(1000)).layer(PayloadLog::new()).into_service().unwrap()
}

fn messages_to_a_server() -> Vec<Value> {
    let call = |name, arguments| json!({ "name": name, "arguments": arguments });
    let completion = json!({
        "ref": { "type": "ref/prompt", "name": "greet" },
        "argument": { "name": "name", "value": "" },
        "context": { "arguments": {} },
    });
    let answered =
        json!({ "name": "confirm", "inputResponses": { "question": { "action": "accept" } } });
    let notification =
        |method| json!({ "jsonrpc": "2.0", "method": method, "params": { "requestId": 1 } });
    vec![
        initialize(),
        request(OLD, "tools/call", call("take", json!({ "any": 1, "kind": "Dot", "label": "" }))),
        request(OLD, "tools/call", call("supplied", json!({ "list": [1] }))),
        request(OLD, "prompts/get", call("greet", json!({ "name": "Ada" }))),
        request(OLD, "completion/complete", completion),
        request(OLD, "resources/subscribe", json!({ "uri": "note://1" })),
        request(OLD, "logging/setLevel", json!({ "level": "info" })),
        request(OLD, "custom", json!({})),
        request(NEW, "tools/call", answered),
        request(
            NEW,
            "subscriptions/listen",
            json!({ "notifications": { "resourceSubscriptions": [] } }),
        ),
        notification("notifications/cancelled"),
        notification("notifications/custom"),
        json!([request(OLD, "ping", json!({}))]),
        json!({ "jsonrpc": "2.0", "id": "ID", "result": { "action": "accept", "content": {} } }),
        json!({ "jsonrpc": "2.0", "id": "ID", "error": { "code": 1, "message": "", "data": 1 } }),
    ]
}

async fn flood_a_server(faults: &mut Vec<String>) -> usize {
    let (server, mut count) = (server(), 0);
    for message in messages_to_a_server().iter().flat_map(marked) {
        for flood in floods() {
            let (wire, mut frame) = (connect_to(server.clone()).await, message.to_string());
            if frame.contains(r#""ID""#) {
                let asking = request(OLD, "tools/call", json!({ "name": "confirm" }));
                let question: Value =
                    serde_json::from_slice(&say(&wire, asking.to_string()).await).unwrap();
                frame = frame.replace(r#""ID""#, &question["id"].to_string());
            }
            let flooded = frame.replace(r#""@""#, &flood);
            faults.extend(measure(&frame, &flood, async { drop(say(&wire, flooded).await) }).await);
            count += 1;
        }
    }
    count
}

/// The revision of a server, the request that it gets, and one message with which it answers.
fn messages_to_a_client() -> Vec<(&'static str, &'static str, Value)> {
    let result = |result| json!({ "jsonrpc": "2.0", "id": "ID", "result": result });
    let notification =
        |method, params| json!({ "jsonrpc": "2.0", "method": method, "params": params });
    let called = json!({ "content": [{ "type": "text", "text": "" }], "structuredContent": {} });
    let form = json!({ "message": "", "requestedSchema": { "type": "object" } });
    let question = json!({ "method": "elicitation/create", "params": form });
    let mut done = task("complete", "completed");
    done["result"] = called.clone();
    let tool = json!({ "name": "t", "inputSchema": {}, "outputSchema": {} });
    vec![
        (OLD, "initialize", result(usual_result(OLD, "initialize"))),
        (NEW, "server/discover", result(usual_result(NEW, "server/discover"))),
        (OLD, "tools/list", result(json!({ "tools": [tool] }))),
        (OLD, "resources/read", result(json!({ "contents": [{ "uri": "a://b", "text": "" }] }))),
        (OLD, "completion/complete", result(json!({ "completion": { "values": [] } }))),
        (OLD, "custom", result(json!({}))),
        (OLD, "tools/call", result(called)),
        (
            NEW,
            "tools/call",
            result(json!({ "resultType": "input_required", "inputRequests": { "a": question } })),
        ),
        (NEW, "tools/call", result(task("task", "working"))),
        (NEW, "tasks/get", result(done)),
        (
            OLD,
            "tools/call",
            json!({ "jsonrpc": "2.0", "id": "ID", "error": { "code": 1, "message": "", "data": 1 } }),
        ),
        (
            OLD,
            "tools/call",
            json!({ "jsonrpc": "2.0", "id": 9, "method": "elicitation/create", "params": form }),
        ),
        (
            OLD,
            "tools/call",
            notification("notifications/message", json!({ "level": "error", "data": 1 })),
        ),
        (
            OLD,
            "tools/call",
            notification("notifications/progress", json!({ "progressToken": "ID", "progress": 1 })),
        ),
    ]
}

fn task(result_type: &str, status: &str) -> Value {
    json!({ "resultType": result_type, "taskId": "1", "status": status, "createdAt": "", "lastUpdatedAt": "" })
}

fn usual_result(revision: &str, method: &str) -> Value {
    match method {
        "initialize" => {
            json!({ "protocolVersion": revision, "capabilities": {}, "serverInfo": { "name": "s" } })
        }
        "server/discover" => json!({ "supportedVersions": [revision], "capabilities": {} }),
        _ => task("task", "working"),
    }
}

/// A server that answers the first request for `method` with `flooded`.
fn flooding(revision: &'static str, method: &'static str, flooded: String) -> MemoryTransport {
    let (ours, theirs) = memory::pair();
    tokio::spawn(async move {
        let mut flooded = Some(flooded);
        while let Ok(Some(frame)) = theirs.receive(usize::MAX).await {
            let request: Value = serde_json::from_slice(&frame).unwrap();
            let (id, asked) = (&request["id"], request["method"].as_str().unwrap_or_default());
            let reply = match flooded.take_if(|_| asked == method) {
                Some(flooded) => flooded.replace(r#""ID""#, &id.to_string()),
                None if id.is_null() || asked.is_empty() || asked == method => continue,
                None => {
                    json!({ "jsonrpc": "2.0", "id": id, "result": usual_result(revision, asked) })
                        .to_string()
                }
            };
            let _client_is_gone = theirs.send(vec![reply.into()]).await;
        }
    });
    ours
}

/// Through a proxy, which decodes all that a client does and then encodes it again.
async fn flood_a_client(faults: &mut Vec<String>) -> usize {
    let mut count = 0;
    for (revision, method, message) in messages_to_a_client() {
        let asked = if matches!(method, "initialize" | "server/discover" | "tasks/get") {
            "tools/call"
        } else {
            method
        };
        let asking = request(OLD, asked, json!({ "name": "t", "uri": "a://b" })).to_string();
        for frame in marked(&message).iter().map(Value::to_string) {
            for flood in floods() {
                let server = flooding(revision, method, frame.replace(r#""@""#, &flood));
                let client =
                    Client::builder("flooded", "1").for_proxy(Callers::One).limits(limits());
                let client = client
                    .revision(revision.parse().unwrap())
                    .connect_lazily(connect::over(server));
                let exchange = async {
                    say(&connect_to(Proxy::for_client(client.clone())).await, asking.clone()).await;
                };
                faults.extend(measure(&frame, &flood, exchange).await);
                client.close().await;
                count += 1;
            }
        }
    }
    count
}

#[tokio::test(start_paused = true)]
async fn no_message_takes_ten_times_its_size() {
    let [flood, ..] = floods();
    let as_a_tree = async { drop(serde_json::from_str::<Value>(&flood)) };
    assert!(measure("a tree", &flood, as_a_tree).await.is_some(), "the allocator does not count");

    let mut faults = Vec::new();
    let count = flood_a_server(&mut faults).await + flood_a_client(&mut faults).await;
    assert!(faults.is_empty(), "{} of {count}:\n{}", faults.len(), faults.join("\n"));
}

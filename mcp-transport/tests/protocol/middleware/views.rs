//! Every layer of a server sees a request as its handler will.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use mcp_core::{
    Reply, Revision, Service,
    jsonrpc::{Request, RpcError},
    middleware::{Middleware, Next},
    prelude::*,
};
use serde_json::{Value, json};

use crate::{fixtures::builder, live::said, support::Peer};

#[data]
#[derive(Debug)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Read,
    #[serde(alias = "rm")]
    Remove,
}

#[data]
#[derive(Debug)]
struct File {
    #[serde(alias = "name")]
    path: String,
    #[arg(default = 1)]
    copies: u8,
}

#[tool]
async fn touch(file: File, mode: Mode, #[arg(default = "production")] stage: String) -> String {
    format!("{} {} {mode:?} {stage}", file.path, file.copies)
}

/// Notes one member of the `params` of each request that has it.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<Value>>>);

impl Seen {
    fn layer(&self, key: &'static str) -> impl Middleware {
        let seen = self.clone();
        move |request: Request, cx, next: Next| {
            seen.0.lock().unwrap().extend(request.params.get::<Value>(key).unwrap());
            next.run(request, cx)
        }
    }

    fn take(&self) -> Vec<Value> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

#[tokio::test]
async fn conversions_aliases_and_defaults_come_before_every_layer() {
    #[prompt]
    async fn list(count: u8) -> String {
        count.to_string()
    }
    let seen = Seen::default();
    let layer = || seen.layer("arguments");
    let router = Router::new().tool::<touch>().prompt::<list>().layer(layer());
    let server = builder().merge(router).layer(layer()).build().unwrap();
    let mut peer = Peer::start(server.layer(layer()).layer(layer()), Revision::V2026_07_28).await;

    let sent = json!({ "file": r#"{"name":"x"}"#, "mode": "rm", "stage": null });
    let got =
        json!({ "file": { "path": "x", "copies": 1 }, "mode": "remove", "stage": "production" });
    for arguments in [sent.clone(), sent.to_string().into()] {
        assert_eq!(said(&peer.call("touch", arguments).await), "x 1 Remove production");
        assert_eq!(seen.take(), vec![got.clone(); 4]);
    }
    peer.result("prompts/get", json!({ "name": "list", "arguments": { "count": "3" } })).await;
    assert_eq!(seen.take(), vec![json!({ "count": 3 }); 4]);
}

async fn add_mode(mut request: Request, cx: Context, next: Next) -> Result<Reply, RpcError> {
    let mut arguments: Value = request.params.require("arguments")?;
    arguments["mode"] = "rm".into();
    request.params.insert("arguments", arguments);
    next.run(request, cx).await
}

#[tokio::test]
async fn a_layer_can_add_what_is_missing_and_the_others_still_see_the_converted_values() {
    let seen = Seen::default();
    let server = builder().tool::<touch>().layer(seen.layer("arguments"));
    let server = server.layer(add_mode).layer(seen.layer("arguments"));
    let mut peer = Peer::start(server, Revision::V2026_07_28).await;
    let response = peer.call("touch", json!({ "file": r#"{"name":"x","copies":"2"}"# })).await;
    assert_eq!(said(&response), "x 2 Remove production");
    let mut got = json!({ "file": { "path": "x", "copies": 2 }, "stage": "production" });
    let before = got.clone();
    got["mode"] = "remove".into();
    assert_eq!(seen.take(), [before, got]);
}

#[tokio::test]
async fn a_default_is_still_computed_for_each_call() {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    #[data]
    struct Ticket {
        #[arg(default = COUNT.fetch_add(1, Relaxed))]
        number: u64,
    }
    #[tool(layer = add_mode)]
    async fn draw(tickets: Vec<Ticket>, _mode: Mode) -> u64 {
        tickets[0].number
    }
    let server = builder().tool::<draw>().layer(Seen::default().layer("arguments"));
    let mut peer = Peer::start(server, Revision::V2026_07_28).await;
    for _ in 0..2 {
        let next = COUNT.load(Relaxed).to_string();
        assert_eq!(said(&peer.call("draw", json!({ "tickets": [{}] })).await), next);
    }
}

#[tokio::test(start_paused = true)]
async fn a_layer_sees_the_servers_spelling_of_a_uri_and_the_client_its_own() {
    #[resource("notes://home/secret")]
    async fn secret() -> &'static str {
        "42"
    }
    let (own, other) = ("notes://home/secret", "NOTES://HOME/%73ecret");
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let seen = Seen::default();
        let server = builder().resource::<secret>().live([List::Resources]).build().unwrap();
        let catalog = server.catalog();
        let service = server.layer(seen.layer("uri")).layer(seen.layer("notifications"));
        let mut peer = Peer::start(service, revision).await;
        let read = peer.result("resources/read", json!({ "uri": other })).await;
        assert_eq!((&read["contents"][0]["uri"], seen.take()), (&json!(other), vec![json!(own)]));

        if revision.is_stateless() {
            let filter = |uri| json!({ "resourceSubscriptions": [uri] });
            peer.begin("subscriptions/listen", json!({ "notifications": filter(other) })).await;
            peer.next().await;
            assert_eq!(seen.take(), [filter(own)]);
        } else {
            peer.result("resources/subscribe", json!({ "uri": other })).await;
            assert_eq!(seen.take(), [own]);
        }
        catalog.resource_updated(own);
        assert_eq!(peer.next().await["params"]["uri"], other);
    }
}

//! Completions, and an author's own methods, notifications and capabilities.

use std::sync::{Arc, Mutex};

use mcp_core::{
    PromptSpec, ResourceSpec, Revision, ServerBuilder, Service,
    jsonrpc::{Notification, Params, Request},
    middleware::Next,
    model::Completion,
    prelude::*,
};
use mcp_transport::Driver;
use serde_json::{Value, json};

use super::*;
use crate::{
    fixtures::{Color, builder},
    support::Peer,
};

pub struct Atlas(pub usize);

#[server]
impl Atlas {
    #[prompt(complete(city = Self::cities))]
    async fn trip(country: String, city: String, color: Option<Color>, by_air: bool) -> String {
        json!([country, city, color, by_air]).to_string()
    }

    #[resource("map://{color}/{page}", complete(page = Self::pages))]
    async fn map(color: Color, page: usize) -> String {
        json!([color, page]).to_string()
    }

    async fn cities(&self, partial: Partial) -> Result<Vec<String>> {
        match partial.argument("country") {
            Some("Atlantis") => Err(Error::new("It has sunk.")),
            Some(_) => Ok(vec![partial.context().caller().key().unwrap_or_default().to_owned()]),
            None => Ok(partial.filter(["Oslo", "Lagos", "Lima", "London"])),
        }
    }

    async fn pages(&self, _: Partial) -> Result<Vec<String>> {
        Ok((0..self.0).map(|page| page.to_string()).collect())
    }
}

pub fn completion(target: &str, argument: &str, value: &str) -> Value {
    let reference = match target.contains("://") {
        true => json!({ "type": "ref/resource", "uri": target }),
        false => json!({ "type": "ref/prompt", "name": target }),
    };
    json!({ "ref": reference, "argument": { "name": argument, "value": value } })
}

#[tokio::test(start_paused = true)]
async fn arguments_and_variables_complete() {
    for stage in stages() {
        let mut peer = stage.host(Atlas(101), |_| {}).caller("ada").peer().await;
        let declared = peer.introduce().await["capabilities"]["completions"].is_object();
        assert_eq!(declared, stage.revision > Revision::V2024_11_05);
        let mut complete = async |params| peer.request("completion/complete", params).await;
        for (target, argument, typed, values) in [
            ("trip", "city", "lo", &["London", "Oslo"][..]),
            ("trip", "color", "", &["red", "green", "blue"]),
            ("trip", "by_air", "T", &["true"]),
            ("trip", "country", "", &[]),
            ("trip", "unknown", "", &[]),
            ("map://{color}/{page}", "color", "re", &["red", "green"]),
        ] {
            let expected = json!({ "values": values, "total": values.len(), "hasMore": false });
            assert_eq!(
                complete(completion(target, argument, typed)).await["result"]["completion"],
                expected
            );
        }

        let first: Vec<_> = (0..100).map(|page| page.to_string()).collect();
        let many = complete(completion("map://{color}/{page}", "page", "")).await;
        assert_eq!(
            many["result"]["completion"],
            json!({ "values": first, "total": 101, "hasMore": true })
        );

        let mut params = completion("trip", "city", "");
        params["context"] = json!({ "arguments": { "country": "Peru" } });
        assert_eq!(
            complete(params.clone()).await["result"]["completion"]["values"],
            json!(["ada"])
        );
        params["context"]["arguments"]["country"] = "Atlantis".into();
        assert_eq!(said(&complete(params).await), "-32603: It has sunk.");
        for unknown in ["tour", "map://{page}"] {
            assert!(
                said(&complete(completion(unknown, "a", "")).await).starts_with("-32602: Unknown")
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_completer_can_give_a_part_and_say_that_there_are_more() {
    let one = || Completion::new(["a".to_owned()]);
    for stage in stages() {
        for (found, total, has_more) in [
            (one().with_has_more(true), None, true),
            (one().with_total(500), Some(500), true),
            (one().with_total(0), Some(1), false),
            (Completion::new(vec![String::new(); 101]).with_has_more(false), Some(101), true),
        ] {
            let spec = ResourceSpec::new("a://{b}", "a");
            let spec = spec.complete("b", move |_| std::future::ready(Ok(found.clone())));
            let server = builder().with_resource(spec.handle(|_, _| async { Ok("") }));
            let params = completion("a://{b}", "b", "");
            let result = stage.start(server).await.result("completion/complete", params).await;
            let sent = &result["completion"];
            assert_eq!((sent["total"].as_i64(), &sent["hasMore"]), (total, &json!(has_more)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_with_nothing_to_complete_does_not_offer_it() {
    let prompt = || PromptSpec::new("plain");
    let write = |_, _| async { Ok("Hello.") };
    for stage in stateless() {
        let mut peer = stage.start(builder().with_prompt(prompt().handle(write))).await;
        assert!(peer.introduce().await["capabilities"]["completions"].is_null());
        let response = peer.request("completion/complete", completion("plain", "a", "")).await;
        assert_eq!(response["error"]["code"], -32601);
    }
    let stray = prompt().complete("city", |_| async { Ok(Vec::new()) }).handle(write);
    let refusal = builder().with_prompt(stray).build().unwrap_err();
    assert_eq!(refusal.to_string(), "prompt `plain`: it has no argument `city` to complete");
}

#[data]
#[serde(deny_unknown_fields)]
struct Search {
    query: String,
}

fn searcher(events: Events) -> ServerBuilder {
    let search = |Search { query }, cx: Context| async move {
        match &*query {
            "slow" => pass(9).await,
            "number" => return Ok(json!(5)),
            "fail" => return Err(Error::new("No index.")),
            _ => {}
        }
        cx.notify(Notification::new("com.example/searching", Params::default())).await;
        Ok(json!({ "hits": [query] }))
    };
    let seen = move |Search { query }, _| {
        assert_ne!(query, "panic");
        events.add("seen");
        async { Ok(()) }
    };
    let server =
        builder().timeout(seconds(5)).extension("com.example/search", json!({ "fuzzy": true }));
    server.method("com.example/search", search).notification("com.example/seen", seen)
}

#[tokio::test(start_paused = true)]
async fn a_custom_method_is_declared_and_served() {
    for stage in stages() {
        let mut peer = stage.start(searcher(Events::default())).await;
        let extensions = json!({ "com.example/search": { "fuzzy": true } });
        assert_eq!(peer.introduce().await["capabilities"]["extensions"], extensions);

        let params = json!({ "query": "cats", "_meta": { "progressToken": 1 } });
        let talk = peer.talk("com.example/search", params, agree).await;
        assert_eq!(talk.messages[0]["method"], "com.example/searching");
        let result = &talk.messages[1]["result"];
        assert_eq!(result["hits"], json!(["cats"]));
        assert_eq!(result["resultType"] == "complete", stage.is_stateless());

        for (method, query, expected) in [
            ("com.example/search", json!(5), "-32602: "),
            ("com.example/search", json!("fail"), "-32603: No index."),
            ("com.example/search", json!("number"), "-32603: Invalid result"),
            ("com.example/search", json!("slow"), "-32603: The call took longer"),
            (
                "com.example/serch",
                json!(""),
                "-32601: Method not found: `com.example/serch`. The nearest is `com.example/search`.",
            ),
        ] {
            let refusal = said(&peer.request(method, json!({ "query": query })).await);
            assert!(refusal.starts_with(expected), "{refusal}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_custom_notification_is_handled_and_never_answered() {
    for stage in stages() {
        let events = Events::default();
        let peer = stage.start(searcher(events.clone())).await;
        for query in [json!(5), json!("panic"), json!("cats")] {
            peer.notify("com.example/seen", json!({ "query": query })).await;
        }
        peer.notify("com.example/unknown", json!({})).await;
        assert!(peer.drain().await.is_empty());
        assert_eq!(events.take(), ["seen"]);
    }
}

#[test]
fn a_method_that_the_server_has_is_refused() {
    let (base, nothing) = (|| searcher(Events::default()), |_: Value, _| async { Ok(()) });
    for (server, refusal) in [
        (base().method("tools/call", nothing), "method `tools/call`: the server already has it"),
        (
            base().method("com.example/search", nothing),
            "method `com.example/search`: it is registered twice",
        ),
        (
            base().notification("notifications/cancelled", nothing),
            "notification `notifications/cancelled`: the server already has it",
        ),
    ] {
        assert_eq!(server.build().unwrap_err().to_string(), refusal);
    }
}

#[data]
#[serde(deny_unknown_fields)]
struct Forget {
    user: String,
}

/// An extension as another crate would ship it. It records what its layer and its handlers see.
struct Privacy(Arc<Mutex<Vec<String>>>);

impl From<Privacy> for Router {
    fn from(privacy: Privacy) -> Self {
        let log = privacy.0.clone();
        let layer = move |request: Request, cx, next: Next| {
            log.lock().unwrap().push(request.method.to_string());
            next.run(request, cx)
        };
        let forget = |Forget { user }, ask: Ask| async move {
            Ok(json!({ "forgotten": ask.confirm(format!("Forget {user}?")).await? }))
        };
        let seen = |Forget { user }, privacy: State<Privacy>| async move {
            privacy.0.lock().unwrap().push(user);
            Ok(())
        };
        Self::new()
            .extension("com.example/privacy", json!({ "days": 30 }))
            .method_with("privacy/forget", forget)
            .notification_with("notifications/privacy/seen", seen)
            .state(privacy)
            .layer(layer)
    }
}

#[tokio::test(start_paused = true)]
async fn an_extension_is_one_value_with_state_layers_and_input_requests() {
    for stage in since(Revision::V2025_06_18) {
        let log = Arc::default();
        let server = Server::builder("shop", "1").nest("ignored", Privacy(Arc::clone(&log)));
        let mut peer = stage.start(server).await;
        peer.notify("notifications/privacy/seen", json!({ "user": "bob" })).await;
        peer.drain().await;
        let talk = peer.talk("privacy/forget", json!({ "user": "ada" }), agree).await;
        assert_eq!(talk.asked(), [["Forget ada?"]]);
        assert_eq!(talk.messages.last().unwrap()["result"]["forgotten"], true);
        assert_eq!(
            log.lock().unwrap()[..3],
            ["notifications/privacy/seen", "bob", "privacy/forget"]
        );
        if stage.is_stateless() {
            let declared = peer.introduce().await["capabilities"]["extensions"].take();
            assert_eq!(declared, json!({ "com.example/privacy": { "days": 30 } }));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_extension_needs_the_scopes_of_its_router() {
    let log = Arc::default();
    let guarded = Router::from(Privacy(Arc::clone(&log))).scope("privacy");
    let server = Server::builder("shop", "1").live([List::Tools]).merge(guarded).build().unwrap();
    assert_eq!(Service::scopes(&server), ["privacy"]);
    let late = server.catalog().add(Privacy(Default::default())).unwrap_err();
    assert_eq!(late.to_string(), "method `privacy/forget`: only the builder can add an extension");

    let driver = Driver::new(server).unwrap().caller(Caller::new("bob"));
    let mut peer = Peer::connect(&driver, Revision::LATEST).ready().await;
    peer.notify("notifications/privacy/seen", json!({ "user": "bob" })).await;
    let refused = peer.request("privacy/forget", json!({ "user": "ada" })).await;
    assert_eq!(refused["error"]["data"], json!({ "scopes": ["privacy"] }));
    peer.drain().await;
    assert_eq!(*log.lock().unwrap(), [""; 0]);
}

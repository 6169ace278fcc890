//! A live catalog, and the notices of both eras.

use std::time::Duration;

use mcp_core::{CacheHint, PromptSpec, ResourceSpec, Revision, Tool, ToolSpec, prelude::*};
use serde_json::{Value, json};

use super::*;
use crate::{
    fixtures::builder,
    http::{Way, client},
    support::Peer,
};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// A tool that says `text` after a second.
pub fn saying(name: &str, text: &'static str) -> impl Tool {
    ToolSpec::new(name).handle(move |_, _| async move {
        pass(1).await;
        Ok(text)
    })
}

/// A tool, a prompt, a resource and a template, all named `name`.
pub fn items(name: &str, text: &'static str) -> Router {
    let handler = move |_, _| async move { Ok(text) };
    Router::new()
        .with_tool(saying(name, text))
        .with_prompt(PromptSpec::new(name).handle(handler))
        .with_resource(ResourceSpec::new(format!("{name}://fixed"), name).handle(handler))
        .with_resource(ResourceSpec::new(format!("{name}://item/{{id}}"), name).handle(handler))
}

pub fn live() -> mcp_core::ServerBuilder {
    builder().live([List::Tools, List::Prompts, List::Resources])
}

impl Peer {
    /// Listens for all lists and for `uris`, in the way of the revision. Gives a stream's id.
    pub async fn listen(&mut self, uris: &[&str]) -> Value {
        if !self.revision.is_stateless() {
            for uri in uris {
                self.result("resources/subscribe", json!({ "uri": uri })).await;
            }
            return Value::Null;
        }
        let filter = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
            "resourceSubscriptions": uris,
        });
        let (id, honoured) = self.listen_for(filter.clone()).await;
        assert_eq!(honoured, filter);
        id
    }

    /// Opens a stateless stream, and gives its id and what the server agreed to.
    pub async fn listen_for(&mut self, filter: Value) -> (Value, Value) {
        let id = self.begin("subscriptions/listen", json!({ "notifications": filter })).await;
        let mut first = self.next().await;
        assert_eq!(first["method"], "notifications/subscriptions/acknowledged", "{first}");
        assert_eq!(first["params"]["_meta"][SUBSCRIPTION], id);
        (id, first["params"]["notifications"].take())
    }

    /// The notices of the next second: the address that was updated, or the list that changed.
    pub async fn heard(&self) -> Vec<String> {
        let name = |notice: &Value| match text(&notice["method"]) {
            "notifications/resources/updated" => text(&notice["params"]["uri"]).to_owned(),
            method => method.replace("notifications/", "").replace("/list_changed", ""),
        };
        self.drain().await.iter().map(name).collect()
    }

    async fn names(&mut self) -> String {
        let mut names = Vec::new();
        for (method, list) in [
            ("tools/list", "tools"),
            ("prompts/list", "prompts"),
            ("resources/list", "resources"),
            ("resources/templates/list", "resourceTemplates"),
        ] {
            names.push(column(&self.result(method, json!({})).await[list], "name").concat());
        }
        names.join(" ")
    }
}

pub const NOTHING: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn clients_hear_and_see_what_is_added_replaced_and_removed() {
    for stage in stages() {
        let server = live().merge(items("a", "First.")).build().unwrap();
        let (catalog, mut peer) = (server.catalog(), stage.start(server).await);
        peer.listen(&[]).await;
        assert_eq!(peer.names().await, "a a a a");

        catalog.add(items("b", "Second.")).unwrap();
        assert_eq!(peer.heard().await, ["tools", "resources", "prompts"]);
        catalog.replace(items("a", "Third.")).unwrap();
        assert_eq!(peer.heard().await, ["tools", "resources", "prompts"]);
        assert_eq!(peer.names().await, "ab ab ab ab");
        assert_eq!(peer.agree_to("a").await.said(), "Third.");

        for (list, name, heard, left) in [
            (List::Tools, "a", "tools", "b ab ab ab"),
            (List::Prompts, "b", "prompts", "b a ab ab"),
            (List::Resources, "a://fixed", "resources", "b a b ab"),
            (List::Resources, "b://item/{id}", "resources", "b a b a"),
        ] {
            assert!(catalog.remove(list, name).unwrap());
            assert_eq!(peer.heard().await, [heard]);
            assert!(!catalog.remove(list, name).unwrap());
            assert_eq!(peer.names().await, left);
        }
        assert!(peer.agree_to("a").await.said().starts_with("-32602: Unknown tool `a`."));
        assert_eq!(peer.heard().await, NOTHING);
    }
}

#[tokio::test(start_paused = true)]
async fn a_handler_changes_the_catalog_and_a_running_call_keeps_its_handler() {
    #[tool]
    async fn swap(catalog: &Catalog) -> Result<&'static str> {
        catalog.replace(Router::new().with_tool(saying("a", "New.")))?;
        Ok("Swapped.")
    }

    for stage in stages() {
        let host = stage.host(live().tool::<swap>().with_tool(saying("a", "Old.")), |_| {});
        let (mut one, mut other) = (host.peer().await, host.peer().await);
        let swapping = async {
            tokio::time::sleep(Duration::from_millis(500)).await;
            other.agree_to("swap").await
        };
        assert_eq!(tokio::join!(one.agree_to("a"), swapping).0.said(), "Old.");
        assert_eq!(one.agree_to("a").await.said(), "New.");
    }
    let error = builder().tool::<swap>().build().unwrap_err().to_string();
    assert!(error.starts_with("tool `swap`: it takes the `Catalog`"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_refused_change_changes_nothing() {
    for stage in stages() {
        let server = builder().live([List::Tools]).merge(items("a", "")).build().unwrap();
        let (catalog, mut peer) = (server.catalog(), stage.start(server).await);
        let with_b = |other| Router::new().with_tool(saying("b", "")).with_tool(saying(other, ""));
        for (refusal, expected) in [
            (catalog.add(with_b("a")), "tool `a`: it is registered twice"),
            (catalog.replace(with_b("b")), "tool `b`: it is registered twice"),
            (catalog.add(with_b("no name")), "tool `no name`: "),
            (
                catalog.add(items("b", "")),
                "prompt `b`: the list cannot change: call `.live([List::Prompts])`",
            ),
            (catalog.remove(List::Prompts, "a").map(drop), "`a`: the list cannot change"),
        ] {
            let refusal = refusal.unwrap_err().to_string();
            assert!(refusal.starts_with(expected), "{refusal}");
        }
        assert_eq!(peer.heard().await, NOTHING);
        assert_eq!(peer.names().await, "a a a a");
    }
}

#[tokio::test(start_paused = true)]
async fn only_live_lists_are_declared_and_honoured() {
    for stage in stages() {
        let server = builder().live([List::Prompts]).merge(items("a", "")).build().unwrap();
        let (catalog, mut peer) = (server.catalog(), stage.start(server).await);
        let declared = &peer.introduce().await["capabilities"];
        assert_eq!((&declared["tools"], &declared["resources"]), (&json!({}), &json!({})));
        assert_eq!(declared["prompts"], json!({ "listChanged": true }));
        if stage.is_stateless() {
            let all = json!({ "toolsListChanged": true, "promptsListChanged": true, "resourceSubscriptions": ["a://fixed"] });
            assert_eq!(peer.listen_for(all).await.1, json!({ "promptsListChanged": true }));
        }
        let subscribed = peer.request("resources/subscribe", json!({ "uri": "a://fixed" })).await;
        assert_eq!(subscribed["error"]["code"], -32601);
        [List::Tools, List::Prompts].into_iter().for_each(|list| catalog.list_changed(list));
        catalog.resource_updated("a://fixed");
        assert_eq!(peer.heard().await, ["prompts"]);

        let declared = stage.start(live()).await.introduce().await;
        assert_eq!(
            declared["capabilities"]["resources"],
            json!({ "listChanged": true, "subscribe": true })
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscription_is_to_one_address_until_it_is_ended() {
    for stage in stages() {
        let server = live().build().unwrap();
        let (catalog, host) = (server.catalog(), stage.host(server, |_| {}));
        let (mut one, mut other) = (host.peer().await, host.peer().await);
        let id = one.listen(&["note://1"]).await;
        other.listen(&["note://2"]).await;
        ["note://1", "note://10", "note://"]
            .into_iter()
            .for_each(|uri| catalog.resource_updated(uri));
        let notice = one.next().await;
        assert_eq!(
            (&notice["params"]["uri"], &notice["params"]["_meta"][SUBSCRIPTION]),
            (&json!("note://1"), &id)
        );

        // This one waits for the pause after a notice, and the subscription ends before that does.
        catalog.resource_updated("note://1");
        match stage.is_stateless() {
            true => one.notify("notifications/cancelled", json!({ "requestId": id })).await,
            false => drop(one.result("resources/unsubscribe", json!({ "uri": "note://1" })).await),
        }
        assert_eq!(one.heard().await, NOTHING);
        ["note://1", "note://2"].into_iter().for_each(|uri| catalog.resource_updated(uri));
        assert_eq!(one.heard().await, NOTHING);
        assert_eq!(other.heard().await, ["note://2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn each_stateless_stream_gets_only_what_it_asked_for() {
    for stage in stateless() {
        let server = live().build().unwrap();
        let (catalog, mut peer) = (server.catalog(), stage.start(server).await);
        catalog.list_changed(List::Tools);
        assert_eq!(peer.heard().await, NOTHING);
        let tools = peer
            .listen_for(json!({ "toolsListChanged": true, "promptsListChanged": false }))
            .await
            .0;
        let prompts = peer.listen_for(json!({ "promptsListChanged": true })).await.0;
        for (list, expected) in [
            (List::Tools, json!([tools])),
            (List::Prompts, json!([prompts])),
            (List::Resources, json!([])),
        ] {
            catalog.list_changed(list);
            let notices = peer.drain().await;
            let ids: Value = notices
                .iter()
                .map(|notice| notice["params"]["_meta"][SUBSCRIPTION].clone())
                .collect();
            assert_eq!(ids, expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_burst_is_coalesced_and_its_last_change_is_told() {
    for stage in stages() {
        let server = live().build().unwrap();
        let (catalog, mut peer) = (server.catalog(), stage.start(server).await);
        peer.listen(&["note://1"]).await;
        // From 0 to 119 ms. Notices go at 0, 50, 100 and 150.
        for _ in 0..120 {
            catalog.resource_updated("note://1");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        assert_eq!(peer.within(Duration::from_millis(1)).await.len(), 3);
        assert_eq!(peer.heard().await, ["note://1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_listener_holds_up_nobody_and_misses_nothing() {
    const CHANGES: usize = 300;
    for stage in stages() {
        let server = live().build().unwrap();
        let (catalog, host) =
            (server.catalog(), stage.host(server, |limits| limits.unread_bytes = 1000));
        let (mut slow, mut quick) = (host.peer().await, host.peer().await);
        slow.listen(&["note://1", "note://2"]).await;
        quick.listen(&["note://1"]).await;
        for _ in 0..CHANGES {
            catalog.resource_updated("note://1");
            assert_eq!(quick.within(Duration::from_millis(60)).await.len(), 1);
        }
        catalog.resource_updated("note://2");
        let heard = slow.heard().await;
        assert!(heard.len() < CHANGES / 3, "{} were queued", heard.len());
        assert_eq!(heard.last().unwrap(), "note://2");
    }
}

#[tokio::test(start_paused = true)]
async fn a_notice_can_be_for_one_caller() {
    for stage in stages() {
        let server = live().build().unwrap();
        let (catalog, host) = (server.catalog(), stage.host(server, |_| {}));
        let mut peers = Vec::new();
        for host in [host.caller("ada"), host.caller("bo"), host] {
            peers.push(host.peer().await);
            peers.last_mut().unwrap().listen(&["note://1"]).await;
        }
        for (caller, hearer) in [(Caller::new("ada"), 0), (Caller::anonymous(), 2)] {
            catalog.only_for(&caller).list_changed(List::Tools);
            catalog.only_for(&caller).resource_updated("note://1");
            for (index, peer) in peers.iter().enumerate() {
                let expected = if index == hearer { &["tools", "note://1"][..] } else { &[] };
                assert_eq!(peer.heard().await, expected);
            }
        }
    }
}

pub fn is_ada(cx: &Context) -> bool {
    cx.caller().key() == Some("ada")
}

#[tokio::test(start_paused = true)]
async fn what_is_hidden_from_a_caller_does_not_exist_for_it() {
    for stage in stages() {
        let server =
            live().merge(items("a", "Open.")).merge(items("secret", "Secret.").visible_if(is_ada));
        let server = server.build().unwrap();
        let (catalog, host) = (server.catalog(), stage.host(server, |_| {}));
        for (caller, sees) in [("ada", true), ("bo", false)] {
            let mut peer = host.caller(caller).peer().await;
            assert_eq!(peer.names().await, [if sees { "asecret" } else { "a" }; 4].join(" "));
            for (method, params) in [
                ("tools/call", json!({ "name": "secret" })),
                ("prompts/get", json!({ "name": "secret" })),
                ("resources/read", json!({ "uri": "secret://fixed" })),
                ("resources/read", json!({ "uri": "secret://item/1" })),
            ] {
                let response = peer.request(method, params).await;
                assert_eq!(
                    (said(&response) == "Secret.", response["error"].is_null()),
                    (sees, sees)
                );
            }
            assert_eq!(peer.agree_to("secrets").await.said().contains("`secret`"), sees);
            let reference = json!({ "type": "ref/prompt", "name": "secret" });
            let params = json!({ "ref": reference, "argument": { "name": "a", "value": "" } });
            assert_eq!(peer.request("completion/complete", params).await["error"].is_null(), sees);

            peer.listen(&["secret://item/1"]).await;
            catalog.resource_updated("secret://item/1");
            assert_eq!(peer.heard().await.len(), usize::from(sees));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_depends_on_the_caller_is_never_publicly_cacheable() {
    #[resource("mine://", cache = CacheHint::public(seconds(9)), visible_if = is_ada)]
    async fn mine() -> &'static str {
        "Mine."
    }

    for stage in stateless() {
        let server =
            live().cache(CacheHint::public(seconds(9))).merge(items("a", "")).build().unwrap();
        let (catalog, host) = (server.catalog(), stage.host(server, |_| {}));
        let (mut ada, mut bo) = (host.caller("ada").peer().await, host.caller("bo").peer().await);
        let mut scope = async |method| bo.result(method, json!({})).await["cacheScope"].take();
        assert_eq!(scope("resources/list").await, "public");
        catalog.add(Router::new().resource::<mine>()).unwrap();
        assert_eq!(scope("resources/list").await, "private");
        assert_eq!(scope("tools/list").await, "public");
        assert_eq!(
            ada.result("resources/read", json!({ "uri": "mine://" })).await["cacheScope"],
            "private"
        );
        catalog.remove(List::Resources, "mine://").unwrap();
        assert_eq!(scope("resources/list").await, "public");
    }
}

#[tokio::test(start_paused = true)]
async fn subscriptions_are_bounded_however_short_their_addresses() {
    let refusal =
        "-32602: The subscriptions are larger than the limit of 128 bytes (`subscription_bytes`).";
    for stage in stages() {
        let mut peer = stage.host(live(), |limits| limits.subscription_bytes = 128).peer().await;
        peer.listen(&["a:1", "a:2"]).await;
        if stage.is_stateless() {
            let filter = json!({ "resourceSubscriptions": ["a:1", "a:2", "a:3"] });
            assert_eq!(
                said(
                    &peer.request("subscriptions/listen", json!({ "notifications": filter })).await
                ),
                refusal
            );
        } else {
            assert_eq!(
                said(&peer.request("resources/subscribe", json!({ "uri": "a:3" })).await),
                refusal
            );
            peer.result("resources/unsubscribe", json!({ "uri": "a:1" })).await;
            peer.listen(&["a:2", "a:3"]).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_end_of_input_and_a_shutdown_end_a_stream_with_its_result_alone() {
    for stage in stages() {
        let (host, started) = (stage.host(live(), |_| {}), tokio::time::Instant::now());
        let mut ends = Vec::new();
        if stage.way == Way::Memory {
            let mut peer = host.peer().await;
            ends.push((peer.listen(&["note://1"]).await, peer.finish().await));
            assert!(started.elapsed() < seconds(1));
        }
        let mut peer = host.peer().await;
        let id = peer.listen(&["note://1"]).await;
        host.stop();
        ends.push((id, peer.drain().await));
        for (id, end) in ends {
            assert_eq!(end.len(), usize::from(stage.is_stateless()), "{end:?}");
            for reply in end {
                assert_eq!((&reply["id"], &reply["result"]["_meta"][SUBSCRIPTION]), (&id, &id));
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_session_stream_rests_until_its_heartbeat() {
    let site = client::Site::mounted(live(), Default::default());
    let mut stream = site.session().await.request("GET", "/mcp").await;
    assert_eq!(stream.block().await.unwrap(), ":");
    let (mut heartbeat, mut polls) = (std::pin::pin!(stream.block()), 0);
    let counted = std::future::poll_fn(|cx| {
        polls += 1;
        assert!(polls <= 2, "it wakes itself");
        heartbeat.as_mut().poll(cx)
    });
    assert_eq!(counted.await.unwrap(), ":");
}

#[tokio::test]
async fn a_stream_on_a_socket_carries_a_notice_and_lets_the_server_stop() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        for connect in [client::Site::peer, client::Site::sse_peer] {
            let server = live().build().unwrap();
            let (catalog, site) =
                (server.catalog(), client::Site::start(server, Default::default()).await);
            let mut peer = connect(&site, revision).ready().await;
            peer.listen(&["note://1"]).await;
            catalog.resource_updated("note://1");
            assert_eq!(peer.next().await["params"]["uri"], "note://1");
            site.stop().await;
        }
    }
}

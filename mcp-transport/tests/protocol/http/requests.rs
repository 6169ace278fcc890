//! Which POSTs are served, on which revision, and with which status.

use mcp_core::{
    Revision,
    serde_json::{Value, json},
};
use mcp_transport::http::{Config, Endpoint};

use super::{Way, client::*, fixture::*};
use crate::support::{outcome, revisions};

#[tokio::test]
async fn every_revision_is_served_on_every_transport() {
    let (server, gate) = gated();
    let server = server.build().unwrap();
    let mounted = Site::mounted(server.clone(), Config::new());
    for revision in revisions() {
        let mut peers = vec![mounted.peer(revision), mounted.sse_peer(revision)];
        for way in Way::ALL {
            peers.push(way.connect(server.clone(), revision).await);
        }
        for peer in peers {
            let mut peer = peer.ready().await;
            assert_eq!(outcome(&peer.call("revision", json!({})).await), peer.revision.as_str());
            let text = "two\n\nlines\r\ndata: é";
            assert_eq!(outcome(&peer.call("echo", json!({ "text": text })).await), text);

            let id = peer.begin("tools/call", json!({ "name": "wait" })).await;
            gate.expect("started").await;
            peer.notify("notifications/cancelled", json!({ "requestId": id })).await;
            gate.expect("dropped").await;

            peer.begin("tools/call", hi()["params"].take()).await;
            assert_eq!(peer.finish().await.iter().map(outcome).collect::<Vec<_>>(), ["hi"]);
        }
    }
}

#[tokio::test]
async fn the_revision_is_the_metas_then_the_sessions_then_the_headers() {
    let site = site().await;
    let (ask, session) = (call("revision", json!({})), site.session().await);
    for (draft, revision) in [
        (session.post(&stateless(ask.clone())), "2026-07-28"),
        (session.post(&ask).header(VERSION, "2025-06-18"), "2025-11-25"),
        (site.post(&ask).header(VERSION, "2025-06-18"), "2025-06-18"),
        (site.post(&ask), "2025-03-26"),
        (site.post(&ask).header(SESSION, ""), "2025-03-26"),
    ] {
        let mut answer = draft.await;
        assert_eq!(answer.header(SESSION), None);
        assert_eq!(answer.summary().await, format!("200 {revision}"));
    }
    let ignored_session = site.post(&stateless(ask)).header(SESSION, "unknown");
    assert_eq!(ignored_session.summary().await, "200 2026-07-28");
}

#[tokio::test]
async fn accept_decides_the_form_of_the_reply() {
    const JSON: (u16, &str) = (200, "application/json");
    const EVENTS: (u16, &str) = (200, "text/event-stream");
    const REFUSED: (u16, &str) = (406, "application/json");
    let site = site().await;
    for (accept, (status, media_type)) in [
        (None, JSON),
        (Some(""), JSON),
        (Some("*/*"), JSON),
        (Some("application/*"), JSON),
        (Some("Application/JSON; q=0.5"), JSON),
        (Some("text/event-stream, application/json"), JSON),
        (Some("text/event-stream"), EVENTS),
        (Some("*/*, application/json;q=0"), EVENTS),
        (Some("text/html"), REFUSED),
        (Some("*/*;q=0"), REFUSED),
    ] {
        for message in [hi(), stateless(hi())] {
            let draft = site.post(&message).without("accept");
            let mut answer = accept.into_iter().fold(draft, |d, v| d.header("accept", v)).await;
            assert_eq!(answer.header("content-type"), Some(media_type), "{accept:?}");
            let expected = if status == 200 { "200 hi" } else { "406 -32600: `Accept` must" };
            assert_starts(answer.summary().await, expected);
        }
    }
}

#[tokio::test]
async fn only_the_json_content_type_is_taken() {
    let site = site().await;
    let with = |media_type| site.post(&hi()).header("content-type", media_type);
    for media_type in ["application/json; charset=utf-8", "Application/JSON"] {
        assert_eq!(with(media_type).summary().await, "200 hi");
    }
    let simple = ["text/plain", "application/x-www-form-urlencoded", "text/plain;application/json"];
    for draft in simple.map(with).into_iter().chain([site.post(&hi()).without("content-type")]) {
        let expected = "415 -32600: Send the header `Content-Type: application/json`.";
        assert_eq!(draft.summary().await, expected);
    }
}

#[tokio::test]
async fn each_error_has_its_status() {
    let site = site().await;
    let session = site.session().await;
    let fail = |code: i64| call("fail", json!({ "code": code }));
    let with_meta = |key: &str, value: Value| {
        let mut message = stateless(hi());
        message["params"]["_meta"][format!("io.modelcontextprotocol/{key}")] = value;
        site.post(&message)
    };
    let unknown = request("no/such", json!({}));
    for (draft, expected) in [
        (site.post(&hi()).body("{"), "400 -32700"),
        (site.post(&hi()).body(""), "400 -32700"),
        (site.post(&json!({ "jsonrpc": "2.0", "id": null, "method": "ping" })), "400 -32600"),
        (site.post(&hi()).body("[".repeat(200) + &"]".repeat(200)), "400 -32"),
        (site.post(&stateless(unknown.clone())), "404 -32601"),
        (site.post(&stateless(request("initialize", json!({})))), "404 -32601"),
        (session.post(&unknown), "200 -32601"),
        (site.post(&stateless(call("nothing", json!({})))), "200 -32602"),
        (site.post(&stateless(call("echo", json!({})))), "200 isError"),
        (site.post(&stateless(fail(-32021))), "400 -32021"),
        (site.post(&stateless(fail(-32603))), "200 -32603"),
        (session.post(&fail(-32600)), "200 -32600"),
        (with_meta("protocolVersion", json!("2099-01-01")), "400 -32022"),
        (with_meta("clientCapabilities", json!(null)), "400 -32602"),
        (site.post(&hi()).header(VERSION, "2026-07-28"), "400 -32602"),
        (session.post(&hi()).header(VERSION, "1999-01-01"), "400 -32022"),
        (session.request("GET", "/mcp").header(VERSION, "1999-01-01"), "400 -32022"),
    ] {
        assert_starts(draft.summary().await, expected);
    }
    let refusal = with_meta("protocolVersion", json!("2099-01-01")).await.message().await.unwrap();
    assert_eq!(refusal["id"], 1);
    assert_eq!(refusal["error"]["data"]["supported"][0], Revision::V2026_07_28.as_str());
}

#[tokio::test]
async fn notifications_and_responses_get_202_and_no_body() {
    let site = site().await;
    for site in [site.session().await, site.with(VERSION, "2026-07-28"), site] {
        for message in [
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
            json!({ "jsonrpc": "2.0", "id": 9, "result": {} }),
        ] {
            assert_eq!(site.post(&message).summary().await, "202");
        }
    }
}

#[tokio::test]
async fn a_batch_is_served_on_its_revision_only() {
    let site = site().await;
    let batch = json!([hi(), { "jsonrpc": "2.0", "method": "notifications/initialized" }, hi()]);
    let replies = site.post(&batch).await.message().await.unwrap();
    assert_eq!(replies.as_array().unwrap().iter().map(outcome).collect::<Vec<_>>(), ["hi", "hi"]);
    assert_eq!(site.post(&json!([batch[1]])).summary().await, "202");
    for revision in ["2025-06-18", "2026-07-28"] {
        assert_starts(site.post(&batch).header(VERSION, revision).summary().await, "400 -32600");
    }
}

#[tokio::test]
async fn a_batch_takes_no_stateless_member() {
    let listen = stateless(request("subscriptions/listen", json!({ "notifications": {} })));
    let batch = json!([stateless(hi()), listen, hi()]);
    let replies = site().await.post(&batch).await.message().await.unwrap();
    let refusal = "-32600: A stateless request cannot be in a batch. Send it on its own.";
    assert_eq!(
        replies.as_array().unwrap().iter().map(outcome).collect::<Vec<_>>(),
        [refusal, refusal, "hi"]
    );
}

#[tokio::test]
async fn an_error_that_came_through_the_question_mark_is_hidden() {
    let site = site().await;
    for peer in [site.peer(Revision::V2026_07_28), site.sse_peer(Revision::V2024_11_05)] {
        let told = outcome(&peer.ready().await.call("fail", json!({})).await);
        assert_starts(&told, "isError: The server met an internal error. Its log has the details");
        assert!(!told.contains("hunter2"));
    }
    let site = Site::start(server().show_errors(true), Config::new()).await;
    let told = site.post(&call("fail", json!({}))).summary().await;
    assert_eq!(told, "200 isError: the password is hunter2");
}

#[tokio::test]
async fn paths_methods_and_health() {
    let site = site().await;
    for path in ["/mcp/", "/mcp?team=a"] {
        assert_eq!(site.post(&hi()).path(path).summary().await, "200 hi");
    }
    let lost = site.post(&hi()).path("/mcp/more").summary().await;
    assert_eq!(lost, "404 Not found. This MCP server answers at /mcp.");
    for method in ["GET", "DELETE", "PUT"] {
        let answer = site.request(method, "/mcp").await;
        assert_eq!((answer.status, answer.header("allow")), (405, Some("POST")));
    }
    let probe = site.request("GET", "/health").header("host", "10.1.2.3:8080");
    assert_eq!(probe.summary().await, "200 ok");
    assert_eq!(site.request("HEAD", "/health").summary().await, "200");

    let config = Config::new().paths(["/", "/rpc"]).health_path(None);
    let site = Site::start(server(), config).await;
    for (path, status) in [("/", 200), ("/rpc", 200), ("/mcp", 404)] {
        assert_eq!(site.post(&hi()).path(path).await.status, status, "{path}");
    }
    assert_eq!(site.request("GET", "/health").await.status, 404);
}

#[tokio::test]
async fn a_wrong_setting_is_named() {
    let new = Config::new;
    for (config, expected) in [
        (new().paths(["mcp"]), r#""mcp" is not a path"#),
        (new().sse_path(Some("/a\nb")), r#""/a\nb" is not a path"#),
        (new().paths(["/sse/"]), r#"the path "/sse" is used twice"#),
        (new().allowed_origins(["app.example"]), r#"the allowed origin "app.example" is not"#),
        (new().allowed_origins(["https://*.example"]), "the allowed origin"),
        (new().allowed_origins(["https://app.example/page"]), "the allowed origin"),
        (new().allowed_hosts(["https://mcp.example"]), "the allowed host"),
        (new().allowed_hosts(["*", "*.example"]), "the allowed host"),
    ] {
        assert_starts(Endpoint::new(server(), config).unwrap_err().to_string(), expected);
    }
}

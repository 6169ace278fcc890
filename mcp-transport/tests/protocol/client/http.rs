//! What is particular to a client over HTTP.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use mcp_core::client::{Change, ClientError, Proxy};
use mcp_transport::connect::Http;
use serde_json::{Value, json};

use super::{demo::*, reach::*, scripted::*};

pub const STREAM: (&str, &str) = ("content-type", "text/event-stream");

pub fn response(status: u16, header: (&str, &str), body: impl Into<Body>) -> Option<Response> {
    Response::builder().status(status).header(header.0, header.1).body(body.into()).ok()
}

/// As [`scripted`], with sessions. A message also has its `path` and `headers`, and the `method`
/// of a request without a body is that of HTTP.
pub async fn site(
    script: impl Fn(&str, &Value, &Seen) -> Option<Response> + Send + Sync + 'static,
) -> (String, Seen) {
    let ((listener, origin), seen, script) = (listener().await, Seen::default(), Arc::new(script));
    let log = seen.clone();
    let handle = move |verb: Method, uri: Uri, headers: HeaderMap, body: String| {
        let mut message: Value = body.parse().unwrap_or(json!({ "method": verb.as_str() }));
        message["path"] = uri.path().into();
        for (name, value) in &headers {
            message["headers"][name.as_str()] = value.to_str().unwrap().into();
        }
        log.add(message.clone());
        let scripted = script(message["method"].as_str().unwrap_or(""), &message, &log);
        let session = ("mcp-session-id", &*log.count("initialize").to_string());
        std::future::ready(
            scripted
                .or_else(|| match usual(&message) {
                    Some(reply) => response(200, session, reply),
                    None => response(if verb == Method::GET { 405 } else { 202 }, session, ""),
                })
                .unwrap(),
        )
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
    (origin + "/mcp", seen)
}

#[tokio::test]
async fn the_revision_and_the_flavour_are_found_or_pinned() {
    let origin = serve(demo().0).await;
    let at = |path| Http::new(format!("{origin}{path}"));
    for (server, expected) in [
        (at("/mcp"), Some(NEW)),
        (at("/sse"), Some(OLD)),
        (at("/sse").sse_only(), Some(OLD)),
        (at("/sse").streamable_only(), None),
        (at("/nothing"), None),
    ] {
        let found = async { plain().connect(server).await?.server_info().await };
        assert_eq!(soon(found).await.ok().map(|server| server.revision), expected);
    }
    for status in [200, 202, 400, 404, 405, 500] {
        let refuse = move |method: &str, _: &Value, _: &Seen| {
            response(status, ("x", "y"), "").filter(|_| method == "server/discover")
        };
        let client = soon(plain().connect(Http::new(site(refuse).await.0))).await.unwrap();
        assert_eq!(client.server_info().await.unwrap().revision, OLD, "{status}");
    }
}

#[tokio::test]
async fn any_success_for_a_notification_and_empty_events_are_tolerated() {
    for status in [200, 202, 204] {
        let (url, seen) = site(move |method, call, _| match method {
            "notifications/roots/list_changed" => response(status, ("x", "y"), ""),
            "tools/call" => {
                let noise = ": hi\n\ndata:\n\nevent: other\ndata: 1\n\nid: 1\ndata: \n\n";
                response(200, STREAM, format!("{noise}data: {}\r\n\r\n", text(call, "done")))
            }
            _ => None,
        })
        .await;
        let client =
            plain().on_noise(|line, _| panic!("{line}")).connect(Http::new(url)).await.unwrap();
        let notice = mcp_core::jsonrpc::Notification::new(
            "notifications/roots/list_changed",
            Default::default(),
        );
        client.notify(notice).await.unwrap();
        assert_eq!(said(client.call_tool("read", ())).await, "done");
        client.close().await;
        let headers = &seen.of("DELETE")[0]["headers"];
        assert_eq!(
            [&headers["mcp-session-id"], &headers["mcp-protocol-version"]],
            ["1", "2025-11-25"]
        );
    }
}

#[tokio::test]
async fn a_handshake_stream_is_resumed_after_its_retry() {
    let (url, seen) = site(|method, message, seen| match method {
        "tools/call" => response(200, STREAM, "id: e1\nretry: 1200\ndata:\n\n"),
        "GET" if message["headers"]["last-event-id"] == "e1" => {
            response(200, STREAM, format!("data: {}\n\n", text(&seen.of("tools/call")[0], "done")))
        }
        _ => None,
    })
    .await;
    let (client, began) = (plain().connect(Http::new(url)).await.unwrap(), Instant::now());
    assert_eq!(said(client.call_tool("write", ())).await, "done");
    assert!(began.elapsed() >= Duration::from_millis(1200), "that is longer than the default");
    assert_eq!(seen.count("tools/call"), 1);
}

#[tokio::test]
async fn any_other_end_fails_the_call_at_once_with_the_status_and_an_excerpt() {
    let html = ("content-type", "text/html");
    for (revision, status, header, body, words, runs) in [
        (OLD, 200, STREAM, ": bye\n\n", "stream (HTTP 200 OK) ended before the reply", 1),
        (NEW, 200, STREAM, "id: 1\ndata:\n\n", "ended before the reply", 1),
        (OLD, 200, STREAM, "id: 1\nretry: 1\ndata:\n\n", "cannot be resumed", 1),
        (NEW, 200, html, "<h1>Sign in", "(HTTP 200 OK) is no reply: \"<h1>Sign in\"", 1),
        (NEW, 202, html, "", "(HTTP 202 Accepted) is no reply", 1),
        (NEW, 502, html, "No upstream", "HTTP 502 Bad Gateway: \"No upstream\"", 1),
        (NEW, 401, html, "Who?", "not authorized: http://127.0.0.1", 1),
        (NEW, 429, html, "Slower", "HTTP 429 Too Many Requests", 2),
    ] {
        let (url, seen) = site(move |method, request, _| match method {
            "server/discover" => response(200, ("x", "y"), discovered(request)),
            "tools/call" => response(status, header, body),
            _ => None,
        })
        .await;
        let client = plain().revision(revision).retries(1).connect(Http::new(url)).await.unwrap();
        assert_has(said(client.call_tool("write", ())).await, words);
        assert_eq!(seen.count("tools/call"), runs, "{words}");
    }
}

#[tokio::test]
async fn calls_that_meet_a_forgotten_session_share_a_new_one() {
    let (url, seen) = site(|method, call, _| {
        let is_forgotten = method == "tools/call" && call["headers"]["mcp-session-id"] == "1";
        response(404, ("x", "y"), "").filter(|_| is_forgotten)
    })
    .await;
    let client = plain().connect(Http::new(url)).await.unwrap();
    let write = || said(client.call_tool("write", ()));
    assert_eq!(<[_; 2]>::from(tokio::join!(write(), write())), ["done"; 2]);
    assert_eq!(seen.count("initialize"), 2);
    assert!(seen.of("initialize")[1]["headers"]["mcp-session-id"].is_null());
}

/// A server that was started again may adopt the session, but not its subscriptions.
#[tokio::test]
async fn subscriptions_are_sent_again_after_a_gap_in_the_sessions_stream() {
    let (url, seen) =
        site(|method, _, _| response(200, STREAM, "").filter(|_| method == "GET")).await;
    let (client, note) =
        (plain().connect(Http::new(url)).await.unwrap(), Change::Resource("x://1".into()));
    let mut changes = client.listen([note.clone()]).await.unwrap();
    assert_eq!(soon(changes.next()).await, Some(note));
    assert!(seen.count("resources/subscribe") >= 2);
    assert_eq!(seen.count("initialize"), 1);
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_their_origin() {
    let (elsewhere, leaked) = site(|_, _, _| None).await;
    for (status, to, is_followed) in
        [(307, "/v2", true), (308, "/v2", true), (302, "/v2", false), (307, &*elsewhere, false)]
    {
        let to = to.to_owned();
        let (url, seen) = site(move |_, message, _| {
            response(status, ("location", &to), "").filter(|_| message["path"] == "/mcp")
        })
        .await;
        match plain().connect(Http::new(url).bearer("hunter2")).await {
            Ok(_) => {
                assert_eq!(seen.of("initialize")[1]["headers"]["authorization"], "Bearer hunter2")
            }
            Err(error) => assert_has(error, "only 307 and 308 within the origin"),
        }
        assert_eq!(seen.all().iter().any(|message| message["path"] == "/v2"), is_followed);
    }
    let endpoint = format!("event: endpoint\ndata: {elsewhere}\n\n");
    let (url, _) = site(move |_, _, _| response(200, STREAM, endpoint.clone())).await;
    let refused = plain().connect(Http::new(url).bearer("hunter2").sse_only()).await;
    assert_has(refused.unwrap_err(), "names another origin");
    assert_eq!(leaked.all(), [Value::Null; 0]);
}

#[tokio::test]
async fn errors_repeat_no_secret() {
    let (url, _) = site(|_, _, _| response(503, ("x", "y"), "")).await;
    let (dropping, origin) = listener().await;
    tokio::spawn(async move { while dropping.accept().await.is_ok() {} });
    for (server, words) in [
        (Http::new(format!("{url}/hunter2?key=hunter2")), "HTTP 503"),
        (Http::new(url.replace("//", "//ada:hunter2@")), "HTTP 503"),
        (Http::new(format!("{origin}/hunter2")), "failed"),
        (Http::new(&url).bearer("hunter2\n"), "the header `Authorization`"),
        (Http::new(&url).header("X-Key: hunter2", ""), "the header `X-Key`"),
        (Http::new("hunter2"), "URL"),
    ] {
        let error: ClientError = plain().connect(server.clone()).await.unwrap_err();
        assert_has(&error, words);
        assert!(!format!("{error:?} {server:?}").contains("hunter2"), "{error} {server:?}");
    }
}

#[tokio::test]
async fn a_server_that_has_gone_back_to_handshakes_is_probed_again() {
    type Refusal = fn(&Value) -> String;
    let refusals: [Refusal; 3] = [
        |request| error(request, -32022, json!({ "supported": ["2025-11-25"] })),
        |request| error(request, -32000, Value::Null),
        |_| "No session".into(),
    ];
    for (refusal, is_pinned) in refusals.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (url, seen) = site(move |_, request, seen| match seen.all().len() {
            1 => response(200, ("x", "y"), discovered(request)),
            _ => response(400, ("x", "y"), refusal(request))
                .filter(|_| request["headers"]["mcp-protocol-version"] == "2026-07-28"),
        })
        .await;
        let client = if is_pinned { plain().revision(NEW) } else { plain() };
        let client = client.connect(Http::new(url)).await.unwrap();
        assert_eq!(soon(client.call_tool("write", ())).await.is_ok(), !is_pinned);
        assert_eq!(seen.count("tools/call"), if is_pinned { 1 } else { 2 });
    }
}

#[tokio::test]
async fn a_refused_call_is_not_repeated_unless_the_revision_has_changed() {
    type Refusal = fn(&Value) -> String;
    let refusals: [(u16, Refusal, Option<i64>, usize); 4] = [
        (400, |_| String::new(), None, 2),
        (400, |request| error(request, -32000, Value::Null), None, 2),
        (200, |request| error(request, -32022, json!({ "supported": [] })), Some(-32022), 2),
        (200, |request| error(request, -32022, Value::Null), Some(-32022), 1),
    ];
    for (status, refusal, expected, probes) in refusals {
        for does_probe_fail in [false, true] {
            let (url, seen) = site(move |method, request, seen| match method {
                "server/discover" if does_probe_fail && seen.count(method) > 1 => {
                    response(503, ("x", "y"), "")
                }
                "server/discover" => response(200, ("x", "y"), discovered(request)),
                _ => response(status, ("x", "y"), refusal(request)),
            })
            .await;
            let client = plain().connect(Http::new(url)).await.unwrap();
            let outcome = soon(client.call_tool("write", ())).await;
            match expected {
                Some(expected) => assert_eq!(code(outcome), expected),
                None => assert_eq!(loss(&outcome), (Some(400), true)),
            }
            assert_eq!((seen.count("tools/call"), seen.count("server/discover")), (1, probes));
        }
    }
}

#[tokio::test]
async fn the_retry_of_the_sessions_stream_holds_for_each_reopening() {
    let opened = Events::new();
    let told = opened.clone();
    let (url, _) = site(move |method, _, seen| {
        (method == "GET").then(|| told.tell("opened"))?;
        response(200, STREAM, if seen.count(method) == 1 { "retry: 700\ndata:\n\n" } else { "" })
    })
    .await;
    let (began, _client) = (Instant::now(), plain().connect(Http::new(url)).await.unwrap());
    for _ in 0..3 {
        opened.expect("opened").await;
    }
    assert!(began.elapsed() >= Duration::from_millis(1400));
}

#[tokio::test]
async fn the_user_agent_is_tenons_unless_it_is_set() {
    let (url, seen) = site(|_, _, _| None).await;
    for (server, agent) in [
        (Http::new(&url), concat!("tenon/", env!("CARGO_PKG_VERSION"))),
        (Http::new(&url).header("User-Agent", "mine"), "mine"),
    ] {
        plain().connect(server).await.unwrap();
        assert_eq!(seen.of("initialize").last().unwrap()["headers"]["user-agent"], agent);
    }
}

#[tokio::test]
async fn a_proxy_hides_a_tool_whose_headers_it_could_not_send() {
    let (url, _) = site(|method, request, _| {
        let tool = |name| {
            let marked = json!({ "a": { "type": "string", "x-mcp-header": name } });
            json!({ "name": name, "inputSchema": { "type": "object", "properties": marked } })
        };
        let reply = match method {
            "server/discover" => discovered(request),
            _ => result(request, json!({ "tools": [tool("good"), tool("not good")] })),
        };
        response(200, ("x", "y"), reply)
    })
    .await;
    let proxy = Proxy::for_client(plain().connect_lazily(Http::new(url)));
    let tools = open(plain(), proxy, (Way::Memory, NEW)).await.tools().into_vec().await.unwrap();
    assert_eq!(Vec::from_iter(tools.iter().map(|tool| &tool.name)), ["good"]);
}

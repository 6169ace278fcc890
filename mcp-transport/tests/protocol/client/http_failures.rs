//! How a client gets over what goes wrong on HTTP.

use std::{
    future::pending,
    time::{Duration, SystemTime},
};

use axum::{body::Body, response::Response};
use futures_util::stream::once;
use mcp_core::{
    client::{ClientError, Proxy},
    middleware::RateLimit,
};
use mcp_transport::connect::Http;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::Instant,
};

use super::{http::*, reach::*, scripted::*};
use crate::fixtures::builder;

const NONE: (&str, &str) = ("x", "y");

#[tokio::test]
async fn a_session_that_has_ended_is_replaced_whatever_the_refusal() {
    type Refusal = fn(&Value) -> String;
    let refusals: [(u16, Refusal); 5] = [
        (400, |_| String::new()),
        (400, |_| "Bad Request: No valid session ID provided".into()),
        (400, |request| error(request, -32600, Value::Null)),
        (401, |_| "Unauthorized: Session not found".into()),
        (410, |_| String::new()),
    ];
    for (status, refusal) in refusals {
        let (url, seen) = site(move |_, request, seen| {
            let has_ended =
                seen.count("tools/call") > 0 && request["headers"]["mcp-session-id"] == "1";
            response(status, NONE, refusal(request)).filter(|_| has_ended)
        })
        .await;
        let client = plain().connect(Http::new(url)).await.unwrap();
        assert_eq!(said(client.call_tool("write", ())).await, "done");
        assert_eq!([seen.count("initialize"), seen.count("tools/call")], [2, 2]);
    }
}

#[tokio::test]
async fn a_handlers_own_400_ends_no_session_and_is_not_repeated() {
    for ping_status in [200, 400] {
        let (url, seen) = site(move |method, request, _| match method {
            "tools/call" => response(400, NONE, "The database session is busy"),
            "ping" => response(ping_status, NONE, error(request, -32601, Value::Null)),
            _ => None,
        })
        .await;
        let client = plain().connect(Http::new(url)).await.unwrap();
        assert_eq!(loss(&client.call_tool("write", ()).await), (Some(400), true));
        client.tools().into_vec().await.unwrap();
        assert_eq!([seen.count("initialize"), seen.count("tools/call")], [1, 1]);
    }
}

/// Passes connections on to `url`, but closes one whose first request is the probe.
async fn closing_at_the_probe(url: &str) -> String {
    let (listener, origin) = listener().await;
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp").to_owned();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut head = vec![0; 4096];
            let length = client.read(&mut head).await.unwrap();
            if !String::from_utf8_lossy(&head).contains("server/discover") {
                let mut server = TcpStream::connect(&address).await.unwrap();
                server.write_all(&head[..length]).await.unwrap();
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        }
    });
    origin + "/mcp"
}

#[tokio::test]
async fn the_handshake_is_tried_whatever_becomes_of_the_probe() {
    let answers: [fn() -> Option<Response>; 5] = [
        || response(200, STREAM, Body::from_stream(once(pending::<std::io::Result<String>>()))),
        || response(200, STREAM, ""),
        || response(401, NONE, ""),
        || response(403, ("www-authenticate", "Bearer"), ""),
        || response(502, NONE, ""),
    ];
    let mut urls = vec![closing_at_the_probe(&site(|_, _, _| None).await.0).await];
    for answer in answers {
        urls.push(
            site(move |method, _, _| answer().filter(|_| method == "server/discover")).await.0,
        );
    }
    for url in urls {
        let client = plain().probe_time(Duration::from_millis(200)).connect(Http::new(url));
        let client = soon(client).await.unwrap();
        assert_eq!(client.server_info().await.unwrap().revision, OLD);
        assert_eq!(said(client.call_tool("write", ())).await, "done");
    }
}

#[tokio::test]
async fn a_slow_stateless_server_is_waited_for_after_it_has_refused_the_handshake() {
    let refused = tokio::sync::watch::Sender::new(false);
    let (url, _) = site(move |method, request, _| {
        let (mut was_refused, reply) = (refused.subscribe(), discovered(request));
        let late = async move {
            was_refused.wait_for(|it| *it).await.unwrap();
            std::io::Result::Ok(reply)
        };
        // The search for HTTP+SSE is the last step of a refused handshake.
        refused.send_modify(|it| *it |= method == "GET");
        match method {
            "server/discover" => response(200, NONE, Body::from_stream(once(late))),
            _ => response(400, NONE, ""),
        }
    })
    .await;
    let client = soon(plain().probe_time(Duration::ZERO).connect(Http::new(url))).await.unwrap();
    assert_eq!(client.server_info().await.unwrap().revision, NEW);
}

#[tokio::test]
async fn a_request_is_repeated_no_sooner_than_the_server_asks() {
    let waiting = async |status, refused: &'static str, has_error| {
        let (url, seen) = site(move |method, request, seen| {
            let body = if has_error { error(request, -32000, Value::Null) } else { String::new() };
            response(status, ("retry-after", "1"), body)
                .filter(|_| method == refused && seen.count(method) == 1)
        })
        .await;
        let began = Instant::now();
        let client = plain().connect(Http::new(url)).await.unwrap();
        client.tools().into_vec().await.unwrap();
        assert_eq!(said(client.call_tool("write", ())).await, "done");
        assert!(began.elapsed() >= Duration::from_secs(1), "{status} {refused}");
        assert_eq!(seen.count(refused), 2);
    };
    tokio::join!(
        waiting(429, "tools/call", false),
        waiting(429, "tools/call", true),
        waiting(503, "tools/list", false),
        waiting(429, "server/discover", false),
        waiting(503, "initialize", false),
    );
}

#[tokio::test]
async fn a_wait_that_the_call_has_no_time_for_is_in_its_error() {
    let date =
        |seconds| httpdate::fmt_http_date(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
    for (status, header, timeout, seconds) in [
        (429, "120".to_owned(), None, 120),
        (429, "20".to_owned(), Some(10), 20),
        (429, date(1090), None, 90),
        // It may have run, so it is not repeated.
        (503, "1".to_owned(), None, 1),
    ] {
        let (url, seen) = site(move |method, _, _| {
            let mut refusal = response(status, ("retry-after", &header), "")?;
            refusal.headers_mut().insert("date", date(1000).parse().unwrap());
            (method == "tools/call").then_some(refusal)
        })
        .await;
        let client = plain().connect(Http::new(url)).await.unwrap();
        let call = timeout.into_iter().fold(client.call_tool("write", ()), |call, seconds| {
            call.timeout(Duration::from_secs(seconds))
        });
        let error = soon(call).await.unwrap_err();
        assert_eq!(error.retry_after(), Some(Duration::from_secs(seconds)));
        assert_has(error, &format!("it asks for a pause of {seconds}s"));
        assert_eq!(seen.count("tools/call"), 1);
    }
}

#[tokio::test]
async fn a_tenon_servers_rate_limit_is_waited_out_if_there_is_time() {
    for (period, passes) in [(300, true), (3_600_000, false)] {
        let server = builder().layer(RateLimit::new(1, Duration::from_millis(period)));
        let client = open(plain(), server, (Way::Streamable, OLD)).await;
        let list = || client.request::<Value>("tools/list", ());
        list().await.unwrap();
        let wait = soon(list())
            .await
            .err()
            .map(|error| error.retry_after().unwrap().as_secs().div_ceil(600));
        assert_eq!(wait, (!passes).then_some(6));
    }
}

#[tokio::test]
async fn cookies_go_back_for_as_long_as_the_connection_lasts() {
    let (url, seen) = site(|method, request, _| {
        let mut reply =
            response(200, ("set-cookie", "replica=2; Path=/; HttpOnly"), usual(request)?)?;
        reply.headers_mut().append("set-cookie", "other=1; Domain=example.com".parse().unwrap());
        (method == "initialize").then_some(reply)
    })
    .await;
    for (server, first, later) in [
        (Http::new(&url), Value::Null, "replica=2"),
        (
            Http::new(&url).header("Cookie", "key=k; replica=1"),
            json!("key=k; replica=1"),
            "key=k; replica=2",
        ),
    ] {
        for _ in 0..2 {
            plain().connect(server.clone()).await.unwrap().call_tool("write", ()).await.unwrap();
            let cookie = |method| seen.of(method).last().unwrap()["headers"]["cookie"].clone();
            assert_eq!([cookie("initialize"), cookie("tools/call")], [first.clone(), later.into()]);
        }
    }
}

#[tokio::test]
async fn invalid_utf_8_costs_only_its_event_and_is_named() {
    type Events = fn(&Value) -> String;
    let rows: [(Events, _); 4] = [
        (|call| format!("id: 1\ndata: {}\n\n", text(call, "@")), "invalid utf-8"),
        (|_| "id: 1\nretry: 1\ndata: @\n\n".into(), "stream is not UTF-8, and no reply followed"),
        (|call| format!("data: @\n\ndata: {}\n\n", text(call, "café")), "café"),
        (
            |call| format!("\u{feff}data: {}\n\n", text(call, "é#").replace('#', r"\ud83d")),
            "é\u{fffd}",
        ),
    ];
    for (events, words) in rows {
        let (url, _) = site(move |method, call, _| {
            let bytes =
                events(call).into_bytes().into_iter().map(|it| if it == b'@' { 0xff } else { it });
            response(200, STREAM, bytes.collect::<Vec<_>>()).filter(|_| method == "tools/call")
        })
        .await;
        let client = plain().connect(Http::new(url)).await.unwrap();
        assert_has(said(client.call_tool("write", ())).await, words);
    }
}

#[tokio::test]
async fn a_proxy_says_that_a_call_has_not_run_if_its_server_never_started() {
    let absent = mcp_transport::connect::Process::new("no-such-server");
    let host = mcp_core::client::Host::builder(plain()).server("s", absent).start();
    let client = open(plain(), Proxy::for_host(host), (Way::Streamable, NEW)).await;
    let Err(ClientError::Tool(result)) = soon(client.call_tool("s__t", ())).await else { panic!() };
    assert_has(result.text(), "The proxy cannot start or reach its server. The call has not run.");
}

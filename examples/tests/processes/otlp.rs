//! The `otlp` example, with a collector on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use mcp_core::serde_json::{self, Value, json};

use crate::{
    host::{Host, example, request, text},
    request_logs::{PARENT, TRACE, stop},
    web::{Client, listen, tool},
};

/// The example, and the spans that it exports, each with its `service`.
fn exporting() -> (Command, Receiver<Value>) {
    let (listener, (sender, spans)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let mut command = example("otlp");
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    command.env_clear().env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    thread::spawn(move || {
        listener.incoming().for_each(|stream| collect(&stream.unwrap(), &sender))
    });
    (command, spans)
}

fn collect(mut stream: &TcpStream, spans: &Sender<Value>) {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map(|line| line.unwrap().to_lowercase());
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "post /v1/traces http/1.1");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let export: Value = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    for resource in export["resourceSpans"].as_array().unwrap() {
        for mut span in resource["scopeSpans"][0]["spans"].as_array().unwrap().clone() {
            span["service"] = json!(attribute(&resource["resource"], "service.name"));
            spans.send(span).unwrap();
        }
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
}

fn attribute<'a>(owner: &'a Value, key: &str) -> Option<&'a str> {
    let found = owner["attributes"].as_array()?.iter().find(|attribute| attribute["key"] == key)?;
    found["value"]["stringValue"].as_str()
}

/// The handler's span leads through the server and the proxy to `PARENT`, with its state.
#[track_caller]
fn assert_continues_parent(spans: &[Value]) {
    let (chain, beyond) = ancestry(spans, "compose");
    assert_eq!((chain.len(), beyond), (4, &json!("00f067aa0ba902b7")));
    assert!(
        chain.iter().all(|span| span["traceId"] == TRACE && span["traceState"] == "vendor=7"),
        "{chain:?}"
    );
}

/// The span `name` and its ancestors, and the parent that the last of them names.
fn ancestry<'a>(spans: &'a [Value], name: &str) -> (Vec<&'a Value>, &'a Value) {
    let parent = |child: &&Value| spans.iter().find(|span| span["spanId"] == child["parentSpanId"]);
    let chain: Vec<_> =
        std::iter::successors(spans.iter().find(|span| span["name"] == name), parent).collect();
    let beyond = &chain.last().unwrap_or_else(|| panic!("no {name} in {spans:?}"))["parentSpanId"];
    (chain, beyond)
}

#[test]
fn one_trace_runs_from_the_client_through_the_proxy_to_the_server() {
    let (mut command, spans) = exporting();
    let client = Host::start(&mut command);
    let trace = client.stdout.next().unwrap().replace("trace ", "");
    assert_eq!(client.stdout.next().unwrap(), "Hello Ada, from the help desk.");
    client.finish();
    let spans: Vec<_> = spans.try_iter().collect();
    let (chain, _) = ancestry(&spans, "compose");
    let (internal, server, client) = (1, 2, 3);
    assert_eq!(
        chain
            .iter()
            .map(|span| json!([span["service"], span["name"], span["kind"]]))
            .collect::<Value>(),
        json!([
            ["server", "compose", internal],
            ["server", "tools/call greet", server],
            ["proxy", "tools/call greet", client],
            ["proxy", "tools/call greet", server],
            ["client", "tools/call greet", client],
            ["client", "welcome", internal],
        ])
    );
    assert!(chain.iter().all(|span| span["traceId"] == trace), "{chain:?}");
    for span in &chain[1..5] {
        let keys = ["mcp.method.name", "gen_ai.tool.name", "mcp.protocol.version", "error.type"];
        assert_eq!(
            keys.map(|key| attribute(span, key)),
            [Some("tools/call"), Some("greet"), Some("2026-07-28"), None]
        );
    }
}

#[test]
fn a_foreign_parent_keeps_its_state_its_baggage_and_its_decision_to_sample() {
    let (mut command, spans) = exporting();
    let mut proxy = Host::start(command.arg("proxy"));
    let mut greet = |parent: &str, arguments: Value| {
        let meta = json!({ "traceparent": parent, "tracestate": "vendor=7", "baggage": "a=1, team=R%26D;x" });
        proxy.ask(&request(
            1,
            "tools/call",
            json!({ "name": "greet", "arguments": arguments, "_meta": meta }),
        ))
    };
    let (unsampled, failed) = ("1".repeat(32), "2".repeat(32));
    assert_eq!(text(&greet(PARENT, json!({ "name": "Ada" }))), "Hello Ada, from R&D.");
    greet(&format!("00-{unsampled}-00f067aa0ba902b7-00"), json!({ "name": "Bo" }));
    greet(&PARENT.replace(TRACE, &failed), json!({}));
    proxy.finish();
    let spans: Vec<_> = spans.try_iter().collect();
    assert_continues_parent(&spans);
    assert!(spans.iter().all(|span| span["traceId"] != unsampled));
    let failed = spans.iter().filter(|span| span["traceId"] == failed);
    let errors: Vec<_> = failed
        .map(|span| (attribute(span, "error.type"), span["status"]["code"].as_i64()))
        .collect();
    assert_eq!(errors, [(Some("tool_error"), Some(2)); 3]);
}

#[test]
fn a_request_without_a_parent_starts_a_trace_that_its_log_line_names() {
    let (mut command, spans) = exporting();
    let mut server = Host::start(command.arg("server"));
    server.call("greet", json!({ "name": "Ada" }));
    let log = server.finish();
    let trace = spans.try_recv().unwrap()["traceId"].to_string();
    assert!(log.concat().contains(&format!("trace_id={trace}")), "{trace}: {log:?}");
}

#[test]
fn a_trace_that_comes_in_headers_runs_through_the_proxy_too() {
    let (mut command, spans) = exporting();
    let (proxy, address) = listen(command.args(["proxy", "--http", "0"]));
    let headers = [&format!("traceparent: {PARENT}"), "tracestate: vendor=7", "baggage: team=ops"];
    let reply = Client::connect(address).post(&headers, &tool("greet", json!({ "name": "Ada" })));
    assert_eq!(reply.text(), "Hello Ada, from ops.");
    stop(proxy);
    let spans: Vec<_> = spans.try_iter().collect();
    assert_continues_parent(&spans);
}

#[test]
fn a_callers_mistake_is_an_error_only_for_the_client_and_a_read_names_its_uri() {
    let (mut command, spans) = exporting();
    let mut proxy = Host::start(command.arg("proxy"));
    proxy.ask(&request(1, "resources/read", json!({ "uri": "db://ada:pw@host/a@b?token=t" })));
    proxy.finish();
    let spans: Vec<_> = spans.try_iter().filter(|span| span["name"] == "resources/read").collect();
    assert_eq!(spans.len(), 3);
    for span in &spans {
        let is_client = span["kind"] == 3;
        let keys = ["mcp.resource.uri", "rpc.response.status_code", "error.type"];
        assert_eq!(
            keys.map(|key| attribute(span, key)),
            [Some("db://host/a@b"), Some("-32601"), is_client.then_some("-32601")]
        );
        assert_eq!(span["status"]["code"] == 2, is_client, "{span}");
    }
}

//! The span and the line of each request, and what stays out of the log.

use mcp_core::serde_json::{self, Value, json};
use rustix::process::Signal;

use crate::{
    host::*,
    web::{Client, listen, tool},
};

pub const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
pub const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";
const KEY: &str = "open-sesame-4711";
const JSON: [&str; 3] = ["--log-requests", "--log-format", "json"];

fn events(log: &[String], target: &str) -> Vec<Value> {
    let events = log.iter().map(|line| serde_json::from_str::<Value>(line).expect(line));
    events.filter(|event| event["target"] == target).collect()
}

/// These fields of each request that has ended.
fn ended(log: &[String], fields: &[&str]) -> Value {
    let ends = events(log, "mcp::request").into_iter().filter(|event| event["message"] == "ended");
    ends.map(|end| {
        fields.iter().map(|field| end["spans"]["request"][field].clone()).collect::<Value>()
    })
    .collect()
}

pub fn stop(mut server: Host) -> Vec<String> {
    server.signal(Signal::TERM);
    assert_eq!(server.exit_code(), Some(0));
    server.stderr.rest()
}

#[test]
fn requests_are_logged_only_on_request_or_from_debug_on() {
    let cases: [(&[&str], _, _); 8] = [
        (&[], "", false),
        (&["--log-requests"], "", true),
        (&[], "on", true),
        (&["--log-requests", "off"], "on", false),
        (&["--log-level", "debug"], "", true),
        (&["--log-level", "trace"], "", true),
        (&["--log-level", "debug"], "off", false),
        (&["--log-requests", "--log-level", "warn"], "", true),
    ];
    for (args, variable, is_logged) in cases {
        let mut host = Host::start(fixture("").args(args).env("MCP_LOG_REQUESTS", variable));
        host.call("echo", json!({ "text": "private" }));
        let log = host.finish();
        let start = r#"INFO request{id="1" method="tools/call" tool="echo" "#;
        let lines = log.iter().filter(|line| line.contains(start));
        assert_eq!(lines.count(), usize::from(is_logged), "{args:?}: {log:?}");
        assert!(!log.concat().contains("private"), "{args:?}: {log:?}");
    }
}

#[test]
fn every_way_to_end_has_one_line_with_its_outcome() {
    let mut host = Host::start(fixture("silent-panics").args(JSON));
    host.ask(&call(1, "sleep", json!({ "millis": 20 })));
    host.ask(&call(2, "echo", json!({})));
    host.ask(&call(3, "nothing", json!({})));
    host.ask(&call(4, "panic_plain", json!({})));
    host.ask("{\"jsonrpc\":\"2.0\",\"id\":\"early\",\"method\":\"tools/list\"}\n");
    host.ask("nonsense\n");
    host.send(&call(5, "sleep", json!({ "millis": 3_600_000 })));
    let params = json!({ "requestId": 5 });
    host.send(&format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params })
    ));
    let log = host.finish();
    assert_eq!(
        ended(&log, &["id", "method", "tool", "outcome", "code"]),
        json!([
            ["1", "tools/call", "sleep", "ok", null],
            ["2", "tools/call", "echo", "tool_error", null],
            ["3", "tools/call", "nothing", "error", -32602],
            ["4", "tools/call", "panic_plain", "panic", null],
            ["early", "tools/list", null, "error", -32002],
            ["5", "tools/call", "sleep", "cancelled", null],
        ])
    );
    assert!(ended(&log, &["duration_ms"])[0][0].as_f64().unwrap() >= 19.0);
    assert_eq!(events(&log, "mcp::request")[5]["code"], -32700);
    assert_eq!(
        events(&log, "mcp_core::protocol::jsonrpc::error")[0]["spans"]["request"]["id"],
        "4"
    );
}

#[test]
fn a_line_names_the_client_and_the_revision() {
    let client = json!({ "name": "my host", "version": "1" });
    let initialize = json!({ "protocolVersion": "2025-06-18", "clientInfo": client });
    let stateless = |revision| {
        json!({ "_meta": {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": "other", "version": "2" },
        } })
    };
    let mut host = Host::start(fixture("").args(JSON));
    let requests = [
        ("tools/list", json!({})),
        ("initialize", initialize),
        ("tools/list", json!({})),
        ("tools/list", stateless("2026-07-28")),
        ("tools/list", stateless("2999-01-01")),
    ];
    for (method, params) in requests {
        host.ask(&format!(
            "{}\n",
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
        ));
    }
    assert_eq!(
        ended(&host.finish(), &["client", "revision"]),
        json!([
            [null, null],
            ["my host", "2025-06-18"],
            ["my host", "2025-06-18"],
            ["other", "2026-07-28"],
            ["other", null],
        ])
    );
}

#[test]
fn a_handlers_events_are_inside_the_span_of_its_request() {
    let mut host = Host::start(fixture("").args(JSON));
    host.ask(&request(
        7,
        "tools/call",
        json!({ "name": "log", "_meta": { "traceparent": PARENT } }),
    ));
    let span = &events(&host.finish(), "test_fixture")[0]["spans"]["request"];
    assert_eq!([&span["id"], &span["tool"], &span["trace_id"]], ["7", "log", TRACE]);
}

#[test]
fn a_json_line_keeps_the_types_of_fields_and_the_text_of_a_caller() {
    let odd = "\"},\n\\\u{1b}é";
    let mut host = Host::start(fixture("").args(JSON));
    host.call("log_in_spans", json!({ "text": odd }));
    let mut event = events(&host.finish(), "test_fixture").remove(0);
    let time = event["timestamp"].take();
    humantime::parse_rfc3339(time.as_str().unwrap()).unwrap();
    assert_eq!(event["spans"]["request"].take()["tool"], "log_in_spans");
    let expected = json!({
        "timestamp": null, "level": "INFO", "target": "test_fixture", "message": format!("got {odd}"),
        "text": odd, "count": 2, "change": -1, "share": 0.5, "none": null, "is_new": true, "list": "[1]",
        "spans": { "request": null, "bare": {}, "step": { "late": 3 } },
    });
    assert_eq!(event, expected);
}

#[test]
fn a_callers_text_neither_starts_a_line_nor_fills_the_log() {
    let forged =
        format!("x\" outcome=\"ok\"}}\n INFO forged\u{1b}[2J\u{2028}{}", "é".repeat(10_000));
    let mut host = Host::start(fixture("").args(["--log-requests", "full"]));
    host.call(&forged, json!({}));
    let mut odd: Value = serde_json::from_str(&request(1, &forged, json!({}))).unwrap();
    odd["id"] = json!(forged);
    host.ask(&format!("{odd}\n"));
    let log = host.finish();
    assert_eq!(log.len(), 6, "{log:?}");
    for line in log {
        assert!(line.contains(" INFO request{id=") && line.len() < 5000, "{line}");
        assert!(
            !line.contains(['\u{1b}', '\u{2028}']) && !line.contains("outcome=\"ok\""),
            "{line}"
        );
    }
}

#[test]
fn full_logs_have_arguments_and_results_but_no_state_answers_or_meta() {
    let mut host =
        Host::start(fixture("").env("MCP_LOG_REQUESTS", "full").env("MCP_LOG_FORMAT", "json"));
    let params = json!({
        "name": "echo",
        "arguments": { "text": "hi" },
        "requestState": "secret",
        "inputResponses": { "password": { "action": "secret" } },
        "_meta": { "example.com/token": "secret" },
    });
    assert_eq!(text(&host.ask(&request(1, "tools/call", params))), "hi");
    host.call("nothing", json!({}));
    let log = host.finish();
    let payloads = events(&log, "mcp::payload");
    let shown =
        |index: usize, field| payloads[index][field].as_str().unwrap().parse::<Value>().unwrap();
    assert_eq!(shown(0, "params"), json!({ "name": "echo", "arguments": { "text": "hi" } }));
    assert_eq!(shown(1, "result"), json!({ "content": [{ "type": "text", "text": "hi" }] }));
    assert_eq!(shown(3, "error")["code"], -32602);
    assert!(!log.concat().contains("secret"), "{log:?}");
}

#[test]
fn the_trace_id_is_that_of_a_valid_traceparent_in_meta_or_else_in_the_headers() {
    let (server, address) = listen(fixture("").args(JSON).args(["--http", "0"]));
    let other = "1".repeat(32);
    let header = format!("traceparent: {}", PARENT.replace(TRACE, &other));
    let cases = [
        (json!(PARENT), TRACE),
        (json!(format!("01{}-more", &PARENT[2..])), TRACE),
        (json!(null), &other),
        (json!(7), &other),
        (json!(format!("{PARENT}-more")), &other),
        (json!(format!("ff{}", &PARENT[2..])), &other),
        (json!(PARENT.to_uppercase()), &other),
        (json!(PARENT.replace(TRACE, &"0".repeat(32))), &other),
        (json!(PARENT.replace("00f067aa0ba902b7", &"0".repeat(16))), &other),
    ];
    for (parent, _) in &cases {
        let mut message = tool("echo", json!({ "text": "hi" }));
        message["params"]["_meta"] = json!({ "traceparent": parent });
        assert_eq!(Client::connect(address).post(&[&header], &message).text(), "hi");
    }
    assert_eq!(ended(&stop(server), &["trace_id"]), json!(cases.map(|(_, trace)| [trace])));
}

#[test]
fn the_caller_is_logged_and_no_token_at_any_level() {
    let mut command = fixture("");
    command.env("FIXTURE_KEY", KEY).args(JSON).args([
        "--log-requests=full",
        "--log-level=trace",
        "--http=0",
    ]);
    let (server, address) = listen(&mut command);
    let hi = tool("echo", json!({ "text": "hi" })).to_string();
    for (target, header, status) in [
        ("POST /mcp".to_owned(), format!("Authorization: Bearer {KEY}"), 200),
        ("POST /mcp".to_owned(), format!("Authorization: Bearer {KEY}x"), 401),
        ("POST /mcp".to_owned(), format!("Authorization: Basic {KEY}"), 401),
        (format!("POST /mcp?access_token={KEY}"), format!("Cookie: {KEY}"), 401),
        ("POST /mcp".to_owned(), format!("Authorization : Bearer {KEY}"), 400),
    ] {
        assert_eq!(Client::connect(address).ask(&target, &[&header], &hi).status, status);
    }
    let log = stop(server);
    assert_eq!(ended(&log, &["caller", "outcome"]), json!([["ada", "ok"]]));
    assert_eq!(
        events(&log, "mcp::request").iter().filter(|event| event["status"] == 401).count(),
        3
    );
    assert!(!log.concat().contains(KEY), "{log:?}");
}

/// Neither program exports traces, and the proxy's HTTP client logs all that it can.
#[cfg(feature = "client")]
#[test]
fn a_trace_passes_a_proxy_whose_log_has_no_token() {
    let (server, address) = listen(fixture("").env("FIXTURE_KEY", KEY).args(JSON).arg("--http=0"));
    let mut command = tenon(&["gateway"]);
    command.args([
        "--url",
        &format!("http://{address}/mcp"),
        "--header",
        &format!("Authorization: Bearer {KEY}"),
    ]);
    let (proxy, address) = listen(command.args(JSON).args(["--log-level=trace", "--http=0"]));
    let (mut client, mut message) =
        (Client::connect(address), tool("echo", json!({ "text": "hi" })));
    assert_eq!(client.post(&[&format!("traceparent: {PARENT}")], &message).text(), "hi");
    message["params"]["_meta"] = json!({ "traceparent": PARENT });
    assert_eq!(client.post(&[], &message).text(), "hi");
    for log in [stop(proxy), stop(server)] {
        let ended = ended(&log, &["tool", "trace_id"]);
        let calls: Vec<_> =
            ended.as_array().unwrap().iter().filter(|end| end[0] == "echo").collect();
        assert_eq!(calls, [&json!(["echo", TRACE]); 2]);
        assert!(!log.concat().contains(KEY), "{log:?}");
    }
}

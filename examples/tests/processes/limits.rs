//! Each default limit on sizes and counts, just below and far above, in a process whose memory is
//! capped. Every wait has the time-out of `HANG`.

use mcp_core::serde_json::{Value, json};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};

use crate::{
    host::{Host, PING, call, fixture, path, pong, request, request_from, text},
    web::{Client, listen, message, stateless_headers, tool},
};

const MIB: usize = 1 << 20;
/// Less than the floods below send.
const MEMORY: u64 = 768 << 20;
const HOUR: u64 = 3_600_000;

fn capped(host: Host) -> Host {
    let cap = Rlimit { current: Some(MEMORY), maximum: Some(MEMORY) };
    prlimit(Some(Pid::from_child(&host.child)), Resource::Data, cap).unwrap();
    host
}

fn start() -> Host {
    capped(Host::start(&mut fixture("no-grace")))
}

/// A call of `sleep` whose line has exactly `bytes` bytes before its end.
fn padded(id: u64, millis: u64, bytes: usize) -> String {
    let line = call(id, "sleep", json!({ "millis": millis, "padding": "@" }));
    line.replace('@', &"x".repeat(bytes + 2 - line.len()))
}

#[track_caller]
fn assert_names(reply: &Value, limit: &str) {
    let message = reply["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(&format!("(`{limit}`)")), "{reply}");
}

/// Sends `count` more requests, each of which is refused. The server still answers after that.
fn flood(host: &mut Host, count: usize, line: &str, limit: &str) {
    for _ in 0..count {
        host.send(line);
    }
    for _ in 0..count {
        assert_names(&host.stdout.json(), limit);
    }
    assert_eq!(host.ask(PING), pong());
    println!("{limit}: peak of {} MiB", host.kibibytes("VmHWM") >> 10);
}

#[test]
#[ignore = "sends a gibibyte"]
fn message_bytes() {
    let mut host = start();
    assert_eq!(text(&host.ask(&padded(1, 0, 32 * MIB))), "slept");
    let part = " ".repeat(MIB);
    (0..1024).for_each(|_| host.send(&part));
    flood(&mut host, 1, PING, "message_bytes");
}

#[test]
#[ignore = "sends a gibibyte"]
fn held_bytes() {
    let mut host = start();
    for id in 1..=7 {
        host.send(&padded(id, HOUR, 32 * MIB));
    }
    assert_eq!(text(&host.ask(&padded(8, 0, 32 * MIB))), "slept");
    host.send(&padded(9, HOUR, 31 * MIB));
    flood(&mut host, 24, &padded(10, HOUR, 32 * MIB), "held_bytes");
}

#[test]
fn nesting() {
    let nested = |depth: usize| {
        let line = call(1, "sleep", json!({ "millis": 0, "padding": "@" }));
        line.replace("\"@\"", &("[".repeat(depth - 3) + &"]".repeat(depth - 3)))
    };
    let mut host = start();
    assert_eq!(text(&host.ask(&nested(128))), "slept");
    flood(&mut host, 1, &nested(1_000_000), "nesting");
}

#[test]
#[ignore = "sends 24 MB for each place"]
fn json_values() {
    let values = format!("[{}0]", r#"{"":0},"#.repeat(24_000_000 / 7));
    let mut host = start();
    let hello = message("initialize", json!({ "capabilities": { "experimental": "@" } }));
    let with_meta = request(1, "tools/list", json!({ "_meta": { "a": "@" } }));
    for line in [format!("{hello}\n"), with_meta] {
        flood(&mut host, 1, &line.replace("\"@\"", &values), "json_values");
    }
    let reply =
        host.ask(&call(1, "echo", json!({ "text": "", "x": "@" })).replace("\"@\"", &values));
    assert!(text(&reply).contains("(`json_values`)"), "{reply}");
    assert!(host.kibibytes("VmHWM") < 240_000);
}

#[test]
fn open_files() {
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "ulimit -n 128; exec \"$0\" --http 0"]).arg(path("test-fixture"));
    let (_host, address) = listen(command.stderr(std::process::Stdio::piped()));
    let headers = stateless_headers("subscriptions/listen", "");
    let body = request(1, "subscriptions/listen", json!({ "notifications": {} }));
    let open = |_| {
        let mut client = Client::connect(address);
        (client.ask("POST /mcp", &headers.each_ref().map(String::as_str), &body).status, client)
    };
    let streams: Vec<_> = (0..140).map(open).collect();
    assert_eq!(streams.iter().filter(|(status, _)| *status == 200).count(), 96);
    let health = Client::connect(address).ask("GET /health", &[], "").json();
    let cause = "96 connections is reached (the process may open 128 files; see `ulimit -n`)";
    assert!(health["error"]["message"].as_str().unwrap().contains(cause), "{health}");
}

#[test]
#[ignore = "sends 50,000 requests"]
fn calls() {
    let mut host = start();
    for id in 1..1024 {
        host.send(&padded(id, HOUR, 1000));
    }
    assert_eq!(text(&host.ask(&padded(1024, 0, 1000))), "slept");
    host.send(&padded(1025, HOUR, 1000));
    flood(&mut host, 50_000, &padded(1026, HOUR, 1000), "calls");
}

#[test]
fn parse_errors() {
    let mut host = start();
    host.send(&"?\n".repeat(10_000));
    (0..10).for_each(|_| assert_eq!(host.stdout.json()["error"]["code"], -32700));
    assert_eq!(host.ask(PING), pong());
}

#[test]
fn subscription_bytes() {
    let listen = |count| {
        let uris: Vec<_> = (0..count).map(|index| format!("note://{index}")).collect();
        request(
            1,
            "subscriptions/listen",
            json!({ "notifications": { "resourceSubscriptions": uris } }),
        )
    };
    let mut host = start();
    assert_eq!(host.ask(&listen(1024))["method"], "notifications/subscriptions/acknowledged");
    flood(&mut host, 1, &listen(90_000), "subscription_bytes");
}

#[test]
#[ignore = "starts 10,000 tasks"]
fn tasks() {
    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let (mut host, job) = (start(), request_from(tasks, 1, "tools/call", json!({ "name": "job" })));
    for _ in 0..10_000 {
        assert_eq!(host.ask(&job)["result"]["resultType"], "task");
    }
    flood(&mut host, 20_000, &job, "tasks");
}

#[test]
#[ignore = "opens 30,000 sessions"]
fn sessions() {
    let (host, address) = listen(fixture("").args(["--http", "0"]));
    let (host, mut client) = (capped(host), Client::connect(address));
    let set_level = message("logging/setLevel", json!({ "level": "debug" }));
    for index in 0..30_000 {
        let session = format!("Mcp-Session-Id: 1.2025-11-25.{index:032x}.e30");
        let reply = client.post(&[&session], &set_level).json();
        if index < 10_000 {
            assert_eq!(reply["result"], json!({}))
        } else {
            assert_names(&reply, "sessions")
        }
    }
    assert_eq!(client.post(&[], &tool("echo", json!({ "text": "hi" }))).text(), "hi");
    println!("sessions: peak of {} MiB", host.kibibytes("VmHWM") >> 10);
}

#[test]
#[ignore = "needs 10,000 descriptors"]
fn connections() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (host, address) = listen(fixture("").args(["--http", "0"]));
    let host = capped(host);
    let (headers, body) = (
        stateless_headers("subscriptions/listen", ""),
        request(1, "subscriptions/listen", json!({ "notifications": {} })),
    );
    let open = || {
        let mut client = Client::connect(address);
        let response = client.ask("POST /mcp", &headers.each_ref().map(String::as_str), &body);
        (client, response)
    };
    let mut listeners: Vec<_> = (0..10_000).map(|_| open()).collect();
    assert!(listeners.iter().all(|(_, response)| response.status == 200));
    for _ in 0..10_000 {
        assert_names(&open().1.json(), "connections");
    }
    assert_eq!(listeners[0].0.event()["method"], "notifications/subscriptions/acknowledged");
    println!("connections: peak of {} MiB", host.kibibytes("VmHWM") >> 10);
}

/// Fills every limit on memory, and then the connections, each of which has had a large request and
/// a large reply.
#[test]
#[ignore = "needs 10,000 descriptors and a gibibyte"]
fn all_at_once() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (host, address) = listen(fixture("live,endless-body-time").args(["--http", "0"]));
    let report = |what: &str| println!("{what}: peak of {} MiB", host.kibibytes("VmHWM") >> 10);
    let send = |client: &mut Client, method: &str, name: &str, body: &str| {
        let headers = stateless_headers(method, name);
        client.send("POST /mcp", &headers.each_ref().map(String::as_str), body);
    };
    let mut open = Vec::new();

    let tasks = json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } });
    let fill = json!({ "name": "fill", "arguments": { "bytes": 4 * MIB } });
    let (mut client, fill) = (Client::connect(address), request_from(tasks, 1, "tools/call", fill));
    for _ in 0..40 {
        send(&mut client, "tools/call", "fill", &fill);
        client.receive();
    }
    report("task_bytes");

    let (echo, long) = ("x".repeat(40_000), format!("X-Padding: {}", "x".repeat(60_000)));
    let echo = tool("echo", json!({ "text": echo }));
    let mut uris: Vec<_> = (0..64).map(|number| format!("note://{number:01000}")).collect();
    for index in 0..9_500 {
        let mut client = Client::connect(address);
        // So many long heads have room.
        let headers = if index < 350 { &[&*long][..] } else { &[] };
        assert_eq!(client.post(headers, &echo).status, 200);
        let topics = json!({ "notifications": { "resourceSubscriptions": uris } });
        send(&mut client, "subscriptions/listen", "", &request(1, "subscriptions/listen", topics));
        let response = client.receive();
        if response.status != 200 {
            assert_names(&response.json(), "session_bytes");
            uris.clear();
        }
        open.push(client);
    }
    assert!(uris.is_empty());
    report("connections and session_bytes");

    // The large replies below evict these, but may not be able to reuse their memory.
    let (mut client, fill) = (Client::connect(address), tool("fill", json!({ "bytes": 4000 })));
    let session = client.initialize(&[]);
    for _ in 0..25_000 {
        assert_eq!(client.post(&[&session, "Accept: text/event-stream"], &fill).status, 200);
        client.skip_stream();
    }
    report("reply_bytes, with events for replay");

    for _ in 0..20 {
        let mut client = Client::connect(address);
        send(&mut client, "tools/call", "fill", &call(1, "fill", json!({ "bytes": 16 * MIB })));
        client.wait_for_bytes();
        open.push(client);
    }
    report("reply_bytes");

    let transfer = call(1, "transfer", json!({ "note": "x".repeat(8 * MIB) }));
    loop {
        let mut client = Client::connect(address);
        send(&mut client, "tools/call", "sleep", &padded(1, 0, 9 * MIB));
        let reply = client.receive().json();
        if reply["result"].is_null() {
            break assert_names(&reply, "held_bytes");
        }
        send(&mut client, "tools/call", "transfer", &transfer);
        host.stderr.wait_for("debited");
        open.push(client);
    }
    report("held_bytes");
    assert!(host.kibibytes("VmHWM") < 1 << 20);
}

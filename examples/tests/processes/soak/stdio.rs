//! Both eras on one pipe.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::mpsc::{Receiver, sync_channel},
};

use mcp_core::serde_json::{self, Value, json};

use super::*;
use crate::host::{fixture, request_from};

const REQUESTS_IN_A_ROUND: usize = 50;

struct Pipes {
    host: Host,
    /// It has no buffer, so the server's output stays unread until the test takes it.
    output: Receiver<Value>,
    last_id: u64,
}

fn line(id: u64, is_stateless: bool, tool: &str, arguments: Value) -> String {
    let params = json!({ "name": tool, "arguments": arguments });
    if is_stateless {
        return request_from(json!({ "elicitation": {} }), id, "tools/call", params);
    }
    format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }))
}

fn cancellation(id: u64) -> String {
    format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } })
    )
}

/// A tool's text, or else an error's code or a result's type.
pub fn gist(reply: &Value) -> Value {
    let parts = ["/result/content/0/text", "/error/code", "/result/resultType"];
    parts.iter().find_map(|part| reply.pointer(part)).unwrap_or(reply).clone()
}

impl Pipes {
    fn next(&self) -> Value {
        self.output.recv_timeout(HANG).expect("a reply is missing")
    }
}

impl Subject for Pipes {
    /// The one that reads and writes.
    const IDLE_TASKS: usize = 1;

    fn host(&self) -> &Host {
        &self.host
    }

    fn round(&mut self, rng: &mut Rng) -> usize {
        let (mut lines, mut expected, mut cancelled, mut questions) =
            (String::new(), HashMap::new(), Vec::new(), 0);
        for id in self.last_id + 1..=self.last_id + REQUESTS_IN_A_ROUND as u64 {
            let is_stateless = rng.bool();
            let (tool, arguments, gist) = match rng.u8(..20) {
                0 | 1 => ("sleep", json!({ "millis": HOUR }), None),
                2 | 3 => ("sleep", json!({ "millis": rng.u8(..5) }), Some(json!("slept"))),
                4 => ("panic_async", json!({}), Some(json!(-32603))),
                5 => ("panic_plain", json!({}), Some(json!(-32603))),
                6 | 7 if is_stateless => ("confirm", json!({}), Some(json!("input_required"))),
                6 | 7 => ("confirm", json!({}), None),
                8 => ("missing", json!({}), Some(json!(-32602))),
                10 => ("sleep", json!({ "millis": "1", "extra": dense() }), Some(json!("slept"))),
                kind => {
                    let text = word(rng, if kind == 9 { LARGE_BYTES } else { 0 });
                    ("echo", json!({ "text": text }), Some(json!(text)))
                }
            };
            lines += &line(id, is_stateless, tool, arguments);
            match gist {
                Some(gist) => drop(expected.insert(id, gist)),
                None if tool == "sleep" && rng.bool() => lines += &cancellation(id),
                None => {
                    questions += usize::from(tool == "confirm");
                    cancelled.push(id);
                }
            }
        }
        self.last_id += REQUESTS_IN_A_ROUND as u64;

        let pause = Duration::from_millis(if rng.u8(..4) == 0 { 30 } else { 0 });
        let mut stdin = self.host.child.stdin.take().unwrap();
        let writer = thread::spawn(move || stdin.write_all(lines.as_bytes()).map(|()| stdin));
        thread::sleep(pause);
        while !expected.is_empty() || questions > 0 {
            let message = self.next();
            match message["method"].as_str() {
                Some("elicitation/create") => questions -= 1,
                // A reply that comes twice, or to a cancelled call, is not among them.
                _ => assert_eq!(
                    expected.remove(&message["id"].as_u64().unwrap()),
                    Some(gist(&message))
                ),
            }
        }
        self.host.child.stdin = Some(writer.join().unwrap().unwrap());
        cancelled.into_iter().for_each(|id| self.host.send(&cancellation(id)));
        REQUESTS_IN_A_ROUND
    }

    fn tasks(&mut self) -> usize {
        self.host.send(&line(0, true, "census", json!({})));
        let reply = self.next();
        assert_eq!(reply["id"], 0);
        gist(&reply).as_str().unwrap().parse().unwrap()
    }
}

#[test]
fn over_stdio() {
    let ((reader, writer), (sender, output)) = (std::io::pipe().unwrap(), sync_channel(0));
    let mut host = Host::start(fixture("silent-panics").stdout(writer).stderr(Stdio::null()));
    let mut lines = BufReader::new(reader).lines();
    thread::spawn(move || {
        lines.try_for_each(|line| sender.send(serde_json::from_str(&line.unwrap()).unwrap()))
    });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} } });
    host.send(&format!(
        "{}\n",
        json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params })
    ));
    let mut pipes = Pipes { host, output, last_id: 0 };
    pipes.next();

    soak("stdio", &mut pipes);
    pipes.host.child.stdin = None;
    assert_eq!(pipes.host.exit_code(), Some(0));
    assert_eq!(pipes.output.iter().collect::<Vec<_>>(), [Value::Null; 0]);
}

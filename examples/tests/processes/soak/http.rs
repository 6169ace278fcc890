//! Several clients at once, each with a session and without.

use std::net::SocketAddr;

use mcp_core::serde_json::{Value, json};

use super::{stdio::gist, *};
use crate::{
    host::{fixture, request_from},
    web::{Client, listen, stateless_headers, tool},
};

const CLIENTS: usize = 4;
const ACTS_OF_A_CLIENT: usize = 12;
const EVENTS: &str = "Accept: application/json, text/event-stream";

struct Site {
    host: Host,
    address: SocketAddr,
}

/// Sends a call, within `session` or else stateless.
fn begin(client: &mut Client, session: Option<&str>, name: &str, arguments: Value) {
    match session {
        Some(session) => {
            client.send("POST /mcp", &[session, EVENTS], &tool(name, arguments).to_string())
        }
        None => {
            let params = json!({ "name": name, "arguments": arguments });
            let body = request_from(json!({ "elicitation": {} }), 1, "tools/call", params);
            client.send(
                "POST /mcp",
                &stateless_headers("tools/call", name).each_ref().map(String::as_str),
                &body,
            );
        }
    }
}

fn misbehave(address: SocketAddr, rng: &mut Rng) {
    // A second reply to any request would be taken for that of the next one on this connection.
    let mut kept = Client::connect(address);
    let id = kept.initialize(&[]);
    for _ in 0..ACTS_OF_A_CLIENT {
        let session = rng.bool().then_some(&*id);
        let leave = |name, arguments| {
            let mut client = Client::connect(address);
            begin(&mut client, session, name, arguments);
            client
        };
        let mut expect = |name, arguments, pause, expected: Value| {
            begin(&mut kept, session, name, arguments);
            thread::sleep(Duration::from_millis(pause));
            assert_eq!(gist(&kept.receive().json()), expected);
        };
        let (short, large) = (word(rng, 0), word(rng, LARGE_BYTES));
        match rng.u8(..20) {
            0 => expect("panic_async", json!({}), 0, json!(-32603)),
            1 => expect("panic_plain", json!({}), 0, json!(-32603)),
            2 => expect("echo", json!({ "text": large }), 10, json!(large)),
            3 => drop(leave("echo", json!({ "text": large }))),
            // A stateless call is cancelled when its client leaves, and a session's runs on.
            4 => {
                drop(leave("sleep", json!({ "millis": if session.is_some() { 5 } else { HOUR } })))
            }
            5 => Client::connect(address).send_head("POST /mcp", &[], 100),
            6 => assert_eq!(Client::connect(address).ask("GET /mcp", &[&id], "").status, 200),
            7 | 8 if session.is_none() => expect("confirm", json!({}), 0, json!("input_required")),
            kind @ (7 | 8) => {
                let mut asked = leave("confirm", json!({}));
                assert_eq!(asked.receive().status, 200);
                assert_eq!(asked.event()["method"], "elicitation/create");
                // Otherwise it waits until the session is deleted.
                if kind == 7 {
                    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
                    assert_eq!(kept.post(&[&id], &cancel).status, 202);
                }
            }
            9 => expect("echo", json!({ "text": short, "extra": dense() }), 0, json!(short)),
            10 => {
                let (padding, echo) = (word(rng, 60_000), tool("echo", json!({ "text": short })));
                let long = format!("X-Padding: {padding}");
                assert_eq!(Client::connect(address).post(&[&long], &echo).text(), short);
            }
            // Its calls run on without their client.
            11 => {
                let calls = [("sleep", json!({ "millis": 5 })), ("echo", json!({ "text": large }))];
                let batch: Value = calls.map(|(name, arguments)| tool(name, arguments)).into();
                Client::connect(address).send("POST /mcp", &[], &batch.to_string());
            }
            _ => expect("echo", json!({ "text": short }), 0, json!(short)),
        }
    }
    assert_eq!(kept.ask("DELETE /mcp", &[&id], "").status, 204);
}

impl Subject for Site {
    /// The connection and the call that count them.
    const IDLE_TASKS: usize = 2;

    fn host(&self) -> &Host {
        &self.host
    }

    fn round(&mut self, rng: &mut Rng) -> usize {
        let address = self.address;
        thread::scope(|scope| {
            for mut rng in [(); CLIENTS].map(|()| rng.fork()) {
                scope.spawn(move || misbehave(address, &mut rng));
            }
        });
        CLIENTS * (ACTS_OF_A_CLIENT + 2)
    }

    fn tasks(&mut self) -> usize {
        let mut client = Client::connect(self.address);
        let count = client.post(&["Connection: close"], &tool("census", json!({}))).text();
        client.wait_for_end();
        count.parse().unwrap()
    }
}

#[test]
fn over_http() {
    let (host, address) = listen(fixture("silent-panics").args(["--http", "0"]));
    soak("HTTP", &mut Site { host, address });
}

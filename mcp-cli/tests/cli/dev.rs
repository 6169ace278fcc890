//! `tenon dev`, under a client that stays connected.

use std::{fs::File, io::Write, process::Command};

use serde_json::{Value, json};

use crate::{host::*, support::Folder};

const SERVING: &str = "tenon dev: serving the new version";

/// A handshake client, which keeps the notifications that come between its replies.
struct Session {
    host: Host,
    notifications: Vec<Value>,
}

impl Session {
    fn start(folder: &Folder, args: &[&str]) -> (Self, Value) {
        let host = Host::start(folder.tenon(&["dev"]).args(args));
        let mut session = Self { host, notifications: Vec::new() };
        let client = json!({ "name": "test", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        let mut reply = session.ask("initialize", hello);
        session.host.send("{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n");
        (session, reply["result"].take())
    }

    fn send(&mut self, id: u64, method: &str, params: Value) {
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.host.send(&format!("{request}\n"));
    }

    fn reply(&mut self) -> Value {
        loop {
            match self.host.stdout.json() {
                reply if reply.get("id").is_some() => return reply,
                notification => self.notifications.push(notification),
            }
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(1, method, params);
        self.reply()
    }

    fn add(&mut self) -> Value {
        self.ask("tools/call", json!({ "name": "add", "arguments": { "a": 1, "b": 2 } }))
    }

    fn tools(&mut self) -> Vec<String> {
        let reply = self.ask("tools/list", json!({}));
        let tools = reply["result"]["tools"].as_array().unwrap().iter();
        tools.map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Does what a host does: it lists the tools again after each notification.
    fn follow_until(&mut self, tool: &str) {
        let is_change = |it: &Value| it["method"] == "notifications/tools/list_changed";
        loop {
            while !self.notifications.drain(..).any(|it| is_change(&it)) {
                self.notifications.push(self.host.stdout.json());
            }
            if self.tools().iter().any(|name| name == tool) {
                return;
            }
        }
    }

    fn finish(mut self) {
        self.host.child.stdin = None;
        assert_eq!(self.host.exit_code(), Some(0));
    }
}

fn fifo(folder: &Folder, name: &str) -> String {
    assert!(Command::new("mkfifo").arg(folder.join(name)).status().unwrap().success());
    folder.join(name).to_str().unwrap().to_owned()
}

#[test]
fn an_edit_swaps_the_server_and_a_call_in_flight_finishes() {
    let (project, outside) = (Folder::with_project("test-fixture"), Folder::new());
    let (mut session, _) = Session::start(&project, &[]);
    let gate = fifo(&outside, "gate");
    let script = format!("cat {gate:?}");
    session.send(7, "tools/call", json!({ "name": "shell", "arguments": { "script": script } }));
    // This returns once the call has opened the other end.
    let mut gate = File::create(gate).unwrap();

    project.become_example("calculator");
    session.follow_until("calculate");
    assert_eq!(text(&session.add()), "3");
    gate.write_all(b"from the old server").unwrap();
    drop(gate);
    let late = session.reply();
    assert_eq!((&late["id"], text(&late)), (&json!(7), "from the old server"));
    session.finish();
}

#[test]
fn after_a_failed_build_the_last_good_server_goes_on() {
    let project = Folder::with_project("minimal");
    project.write("src/main.rs", "fn main() { first_fault }");
    let (mut session, _) = Session::start(&project, &[]);
    let refusal = session.add();
    assert!(text(&refusal).contains("cannot find value `first_fault`"), "{refusal}");
    assert_eq!(session.tools(), [""; 0]);

    project.become_example("minimal");
    session.follow_until("echo");
    project.write("src/main.rs", "fn main() { second_fault }");
    let error = "error[E0425]: cannot find value `second_fault` in this scope";
    session.host.stderr.wait_for(error);
    session.host.stderr.wait_for("tenon dev: the last good version goes on until the next change");
    assert_eq!(text(&session.add()), "3");
    let logged = session.notifications.last().unwrap();
    assert!(logged["params"]["data"].as_str().unwrap().contains(error), "{logged}");
    session.finish();
}

#[test]
fn the_handshake_waits_for_no_build_and_knows_the_last_server() {
    let (project, outside) = (Folder::with_project("calculator"), Folder::new());
    let (mut session, _) = Session::start(&project, &[]);
    session.add();
    session.finish();

    let gate = fifo(&outside, "gate");
    let once = "println!(\"cargo::rerun-if-changed=build.rs\")";
    project.write("build.rs", format!("fn main() {{ {once}; std::fs::read({gate:?}).unwrap(); }}"));
    let (mut session, hello) = Session::start(&project, &[]);
    assert_eq!(hello["serverInfo"]["name"], "calculator");
    assert_eq!(hello["capabilities"]["tools"]["listChanged"], true);
    assert_eq!(session.ask("ping", json!({}))["result"], json!({}));
    drop(File::create(gate).unwrap());
    session.follow_until("calculate");
    session.finish();
}

fn script(example: &str) -> String {
    format!("exec {:?}", path(example))
}

#[test]
fn a_command_restarts_when_its_code_changes() {
    let folder = Folder::new();
    folder.write("server.sh", ". ./lib/start.sh");
    folder.write("lib/start.sh", script("minimal"));
    let (mut session, _) = Session::start(&folder, &["--", "sh", "server.sh"]);
    assert_eq!(session.tools(), ["add", "echo"]);
    folder.write("lib/start.sh", "echo no key >&2; exit 3");
    session.host.stderr.wait_for("tenon dev: the last good version goes on until the next change");
    assert_eq!(text(&session.add()), "3");
    folder.write("lib/start.sh", script("calculator"));
    session.follow_until("calculate");
    session.finish();
}

#[test]
fn a_question_is_answered_on_the_server_that_asked_it() {
    let folder = Folder::new();
    folder.write("server.sh", script("test-fixture"));
    let mut host = Host::start(&mut folder.tenon(&["dev", "--", "sh", "server.sh"]));
    let round = |params| request_from(json!({ "elicitation": {} }), 1, "tools/call", params);
    let asked = host.ask(&round(json!({ "name": "confirm" })))["result"].take();
    host.stderr.wait_for(SERVING);
    folder.write("server.sh", script("minimal"));
    host.stderr.wait_for(SERVING);
    assert_eq!(text(&host.call("add", json!({ "a": 1, "b": 2 }))), "3");

    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({ key: { "action": "decline" } });
    let state = &asked["requestState"];
    let again = json!({ "name": "confirm", "requestState": state, "inputResponses": answers });
    assert_eq!(text(&host.ask(&round(again))), "false");
    host.finish();
}

#[test]
fn flags_go_to_the_front_or_to_the_projects_server() {
    let project = Folder::with_project("calculator");
    for args in [&["--tool-search"][..], &["--", "--tool-search"]] {
        let (mut session, _) = Session::start(&project, args);
        session.host.stderr.wait_for(SERVING);
        assert_eq!(session.tools()[0], "search_tools");
        session.finish();
    }
    Folder::new().run(&["dev"]).fails(2, "is not in a Cargo project");
}

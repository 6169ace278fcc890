//! The `notes` example.

mod access;
mod callers;
mod deleting;
mod export;
mod issuer;
mod metrics;
mod sign_in;
mod storage;
mod using;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use mcp_core::serde_json::{Value, json};

use crate::{
    host::{Host, call, example, request},
    web::message,
};

const SIGN_IN: [&str; 5] =
    ["PUBLIC_URL", "SIGN_IN_ISSUER", "SIGN_IN_CLIENT_ID", "SIGN_IN_CLIENT_SECRET", "SIGN_IN_ALLOW"];

/// An empty folder for the running test.
fn folder() -> PathBuf {
    let name = thread::current().name().unwrap().replace("::", "-");
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _was_there = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn notes_in(folder: &Path) -> Command {
    let mut command = example("notes");
    let others = ["NOTES_DB", "API_KEY", "OAUTH_ISSUER", "OAUTH_AUDIENCE", "MCP_SIGN_IN_DIR"];
    for name in others.into_iter().chain(SIGN_IN) {
        command.env_remove(name);
    }
    command.current_dir(folder);
    command
}

/// A server whose notes have these titles and texts, and ids from 1.
fn with_notes<T: AsRef<str>>(notes: impl IntoIterator<Item = (T, T)>) -> Host {
    let mut host = Host::start(&mut notes_in(&folder()));
    for (title, body) in notes {
        host.structured("create", json!({ "title": title.as_ref(), "body": body.as_ref() }));
    }
    host
}

/// The line of a request in a handshake session.
fn in_session(method: &str, params: Value) -> String {
    format!("{}\n", message(method, params))
}

/// One field of each object in a list.
fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

impl Host {
    fn shake_hands(&mut self, revision: &str, capabilities: Value) {
        let params = json!({ "protocolVersion": revision, "capabilities": capabilities });
        let reply = self.ask(&in_session("initialize", params));
        assert_eq!(reply["result"]["protocolVersion"], revision);
    }

    /// As `ask`, but it passes over notifications.
    #[track_caller]
    fn reply(&mut self, line: &str) -> Value {
        self.send(line);
        std::iter::repeat_with(|| self.stdout.json()).find(|it| it.get("id").is_some()).unwrap()
    }

    #[track_caller]
    fn structured(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.reply(&call(1, tool, arguments));
        reply["result"].get("structuredContent").unwrap_or_else(|| panic!("{reply}")).clone()
    }

    /// The ids that a search finds.
    #[track_caller]
    fn found(&mut self, query: &str) -> Value {
        column(&self.structured("search", json!({ "query": query }))["notes"], "id")
    }

    fn completions(&mut self, text: &str) -> Value {
        let params = json!({
            "ref": { "type": "ref/resource", "uri": "note://{id}" },
            "argument": { "name": "id", "value": text },
        });
        self.ask(&request(1, "completion/complete", params))["result"]["completion"].take()
    }
}

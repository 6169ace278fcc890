//! A client that writes raw JSON, so that no fault is hidden by sharing the server's types.
//!
//! The tests of `mcp-transport` use this file too. Each test program brings its own `Wire`.

use std::time::Duration;

use mcp_core::{
    IntoService, Revision,
    serde_json::{self, Value, json},
};

use crate::support::Wire;

/// Only a hang takes this long.
const HANG: Duration = Duration::from_secs(60);

/// Every revision, the newest first.
pub fn revisions() -> impl Iterator<Item = Revision> {
    Revision::ALL.iter().copied()
}

/// A connection to a server. Dropping it ends the server's input.
pub struct Peer {
    pub revision: Revision,
    /// What the client declares, in `initialize` or with each stateless request.
    pub capabilities: Value,
    /// What the client calls itself.
    pub name: &'static str,
    wire: Wire,
    last_id: u64,
}

impl Peer {
    /// Connects, and shakes hands if `revision` has a handshake.
    pub async fn start(server: impl IntoService, revision: Revision) -> Self {
        Self::new(Wire::to(server), revision).ready().await
    }

    /// A peer that has sent nothing yet.
    pub fn new(wire: Wire, revision: Revision) -> Self {
        Self { revision, capabilities: json!({}), name: "peer", wire, last_id: 0 }
    }

    /// Shakes hands if the revision has a handshake.
    pub async fn ready(mut self) -> Self {
        if !self.revision.is_stateless() {
            assert_eq!(self.introduce().await["protocolVersion"], self.revision.as_str());
            self.notify("notifications/initialized", json!({})).await;
        }
        self
    }

    /// The result of `initialize` or `server/discover`, whichever the revision has.
    pub async fn introduce(&mut self) -> Value {
        if self.revision.is_stateless() {
            return self.result("server/discover", json!({})).await;
        }
        let params = json!({
            "protocolVersion": self.revision.as_str(),
            "capabilities": self.capabilities,
            "clientInfo": self.client_info(),
        });
        self.result("initialize", params).await
    }

    /// A request with a fresh id, and with the `_meta` that the revision needs.
    pub fn envelope(&mut self, method: &str, mut params: Value) -> Value {
        if self.revision.is_stateless() {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = self.revision.as_str().into();
            meta["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            meta["io.modelcontextprotocol/clientInfo"] = self.client_info();
        }
        self.last_id += 1;
        json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params })
    }

    /// Sends one frame as it is.
    pub async fn send(&self, frame: impl Into<Vec<u8>>) {
        self.wire.send(frame.into()).await;
    }

    pub async fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string()).await
    }

    /// Sends a request and gives its id, without waiting.
    pub async fn begin(&mut self, method: &str, params: Value) -> Value {
        let request = self.envelope(method, params);
        self.send(request.to_string()).await;
        request["id"].clone()
    }

    /// The next frame, or `None` once the server has closed its end.
    pub async fn next_text(&self) -> Option<String> {
        let frame = tokio::time::timeout(HANG, self.wire.receive()).await;
        let frame = frame.expect("the server is silent")?;
        Some(String::from_utf8(frame).unwrap())
    }

    /// The next message, of any kind.
    pub async fn next(&self) -> Value {
        serde_json::from_str(&self.next_text().await.expect("the server has closed")).unwrap()
    }

    /// The whole response to a request, which must be the next message.
    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params).await;
        let response = self.next().await;
        assert_eq!(response["id"], id, "{response}");
        response
    }

    /// The result of a request that must not fail.
    pub async fn result(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.request(method, params).await;
        assert!(response.get("result").is_some(), "{response}");
        response["result"].take()
    }

    /// The whole response to `tools/call`.
    pub async fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": name, "arguments": arguments })).await
    }

    /// Ends the input, and gives all that the server still sends before it stops.
    pub async fn finish(self) -> Vec<Value> {
        self.wire.end_input().await;
        let mut rest = Vec::new();
        while let Some(frame) = self.next_text().await {
            rest.push(serde_json::from_str(&frame).unwrap());
        }
        self.wire.served().await;
        rest
    }

    fn client_info(&self) -> Value {
        json!({ "name": self.name, "version": "1" })
    }
}

/// A response in one line: a tool's `text`, `isError: text`, or `code: message`.
pub fn outcome(response: &Value) -> String {
    if let Some(error) = response.get("error") {
        return format!("{}: {}", error["code"], error["message"].as_str().unwrap());
    }
    let result = &response["result"];
    let text = result["content"][0]["text"].as_str();
    let text = text.unwrap_or_else(|| panic!("no text in {response}"));
    if result["isError"] == true { format!("isError: {text}") } else { text.to_owned() }
}

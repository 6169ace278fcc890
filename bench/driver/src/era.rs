//! What a client sends in each era of the protocol.

use serde_json::{Value, json};

use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Stateless,
}

pub const ERAS: &[Era] = &[Era::Handshake, Era::Stateless];

pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

impl Era {
    pub fn name(self) -> &'static str {
        match self {
            Self::Handshake => "handshake",
            Self::Stateless => "stateless",
        }
    }

    pub fn revision(self) -> &'static str {
        match self {
            Self::Handshake => "2025-11-25",
            Self::Stateless => "2026-07-28",
        }
    }

    /// Adds what a stateless request must say about its client.
    pub fn with_meta(self, params: &Value) -> Value {
        let mut params = params.clone();
        if self == Self::Stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.revision(),
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
        }
        params
    }

    pub fn render_params(self, params: &Value) -> String {
        let params = self.with_meta(params);
        // `Value` sorts its keys, but clients write `name` first, and order can affect speed.
        let members: Vec<_> = ["name", "arguments", "_meta"]
            .iter()
            .filter_map(|key| Some(format!("\"{key}\":{}", params.get(key)?)))
            .collect();
        format!("{{{}}}", members.join(","))
    }
}

fn client_info() -> Value {
    json!({ "name": "bench", "version": "1" })
}

pub fn initialize() -> String {
    let params = json!({
        "protocolVersion": Era::Handshake.revision(),
        "capabilities": {},
        "clientInfo": client_info(),
    });
    format!(r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{params}}}"#)
}

pub fn check_initialize_reply(reply: &[u8]) -> Result<()> {
    let reply: Value = serde_json::from_slice(reply)?;
    if reply["id"] != 0 || reply["result"]["protocolVersion"] != Era::Handshake.revision() {
        return Err(format!("wrong reply to initialize: {reply}").into());
    }
    Ok(())
}

//! Any bytes as a session id, as a sealed state, and as changes to a real state.
#![no_main]

use std::sync::LazyLock;

use mcp_core::{
    prelude::*,
    serde_json::{Value, json},
};
use mcp_transport::http::Endpoint;
use tenon_fuzz::{post, text};

#[tool]
async fn session(cx: &Context) -> String {
    cx.client_capabilities();
    cx.session_id().unwrap_or_default().to_owned()
}

#[tool]
async fn sure(ask: &Ask) -> Result<bool> {
    ask.confirm("Sure?").await
}

static SITE: LazyLock<Endpoint> = LazyLock::new(|| {
    tenon_fuzz::endpoint(Server::builder("fuzz", "1").tool::<session>().tool::<sure>())
});
static STATE: LazyLock<String> =
    LazyLock::new(|| round(None)["result"]["requestState"].as_str().unwrap().to_owned());

fn call(params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
}

fn round(state: Option<&str>) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
    });
    let headers = [
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "sure"),
    ];
    let headers = headers.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
    post(&SITE, headers, &call(json!({ "name": "sure", "requestState": state, "_meta": meta })))
        .unwrap()
        .1
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((status, reply)) =
        post(&SITE, [(&b"mcp-session-id"[..], bytes)], &call(json!({ "name": "session" })))
    {
        assert!(
            status == 404 || text(&reply["result"]).map(str::as_bytes) == Some(bytes),
            "{reply}"
        );
    }

    let mut changed = STATE.as_bytes().to_vec();
    changed.iter_mut().rev().zip(bytes).for_each(|(byte, change)| *byte ^= change & 0x0f);
    for state in [bytes, &changed].map(String::from_utf8_lossy) {
        if state != *STATE && !state.is_empty() {
            assert_eq!(round(Some(&state))["error"]["code"], -32602);
        }
    }
});
